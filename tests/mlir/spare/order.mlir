// RUN: litemill opt %s --split-input-file --spare | FileCheck %s
// Layers go on the smaller side of averages and resizes.

// CHECK-LABEL: @average
// CHECK: [[POOL:%.+]] = mill.pool(%x) {function
// CHECK: mill.conv([[POOL]]{{.*}}"relu"
func.func @average(%x: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %conv_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]]]]> : tensor<1x1x2x2xf32>
  %conv_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %conv = mill.conv(%x, %conv_w, %conv_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %y = mill.pool(%conv) {function = "average", window = [3, 3], strides = [2, 2], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @maximum
// CHECK: mill.conv(%x
func.func @maximum(%x: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %conv_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]]]]> : tensor<1x1x2x2xf32>
  %conv_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %conv = mill.conv(%x, %conv_w, %conv_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %y = mill.pool(%conv) {function = "max", window = [3, 3], strides = [2, 2], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @wide_filter
// CHECK: mill.conv(%x
func.func @wide_filter(%x: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %conv_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]], [[-0.7, -1.0], [-0.8, -0.3]]], [[[0.4, 0.9], [1.0, 0.5]], [[-0.2, -0.8], [-1.0, -0.7]]]]> : tensor<2x2x2x2xf32>
  %conv_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %conv = mill.conv(%x, %conv_w, %conv_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %y = mill.pool(%conv) {function = "average", window = [3, 3], strides = [2, 2], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @activation_between
// CHECK: mill.conv(%x
func.func @activation_between(%x: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %conv_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]]]]> : tensor<1x1x2x2xf32>
  %conv_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %conv = mill.conv(%x, %conv_w, %conv_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  %y = mill.pool(%conv) {function = "average", window = [3, 3], strides = [2, 2], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @second_user
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @second_user(%x: tensor<?x?x?x2xf32>) -> (tensor<?x?x?x2xf32>, tensor<?x?x?x2xf32>) {
  %conv_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]]]]> : tensor<1x1x2x2xf32>
  %conv_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %conv = mill.conv(%x, %conv_w, %conv_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %y = mill.pool(%conv) {function = "average", window = [3, 3], strides = [2, 2], padding = "same", activation = "relu"}
  return %y, %conv
}

// -----

// CHECK-LABEL: @mean_of_tokens
// CHECK: [[MEAN:%.+]] = mill.reduce(%x)
// CHECK: mill.dense([[MEAN]]
func.func @mean_of_tokens(%x: tensor<?x?x3xf32>) -> tensor<?x4xf32> {
  %dense_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4], [0.9, 1.0, 0.5]]> : tensor<4x3xf32>
  %dense_b = mill.const dense<[0.9, 0.4, -0.3, -0.8]> : tensor<4xf32>
  %dense = mill.dense(%x, %dense_w, %dense_b)
  %y = mill.reduce(%dense) {reduction = "mean", axes = [1]}
  return %y
}

// -----

// CHECK-LABEL: @mean_of_channels
// CHECK: mill.dense(%x
func.func @mean_of_channels(%x: tensor<?x?x3xf32>) -> tensor<?x?xf32> {
  %dense_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4], [0.9, 1.0, 0.5]]> : tensor<4x3xf32>
  %dense_b = mill.const dense<[0.9, 0.4, -0.3, -0.8]> : tensor<4xf32>
  %dense = mill.dense(%x, %dense_w, %dense_b)
  %y = mill.reduce(%dense) {reduction = "mean", axes = [2]}
  return %y
}

// -----

// CHECK-LABEL: @bilinear
// CHECK: mill.conv(%x{{.*}}{dilations
// CHECK: mill.resize
// CHECK: mill.clamp
func.func @bilinear(%x: tensor<?x3x4x3xf32>) -> tensor<?x6x7x2xf32> {
  %size = mill.const dense<[6, 7]> : tensor<2xi32>
  %resized = mill.resize(%x, %size) {interpolation = "bilinear", sampling = "half_pixel"}
  %y_w = mill.const dense<[[[[0.1, -0.5], [-1.0, -0.9], [-0.4, 0.3]]]]> : tensor<1x1x3x2xf32>
  %y_b = mill.const dense<[-0.8, -1.0]> : tensor<2xf32>
  %y = mill.conv(%resized, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @nearest
// CHECK: mill.conv(%x{{.*}}"relu"
// CHECK: mill.resize
// CHECK-NEXT: return
func.func @nearest(%x: tensor<?x3x4x3xf32>) -> tensor<?x6x7x2xf32> {
  %size = mill.const dense<[6, 7]> : tensor<2xi32>
  %resized = mill.resize(%x, %size) {interpolation = "nearest", sampling = "half_pixel"}
  %y_w = mill.const dense<[[[[0.1, -0.5], [-1.0, -0.9], [-0.4, 0.3]]]]> : tensor<1x1x3x2xf32>
  %y_b = mill.const dense<[-0.8, -1.0]> : tensor<2xf32>
  %y = mill.conv(%resized, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @shrinks
// CHECK: mill.resize(%x
func.func @shrinks(%x: tensor<?x3x4x3xf32>) -> tensor<?x2x2x2xf32> {
  %size = mill.const dense<[2, 2]> : tensor<2xi32>
  %resized = mill.resize(%x, %size) {interpolation = "bilinear", sampling = "half_pixel"}
  %y_w = mill.const dense<[[[[0.1, -0.5], [-1.0, -0.9], [-0.4, 0.3]]]]> : tensor<1x1x3x2xf32>
  %y_b = mill.const dense<[-0.8, -1.0]> : tensor<2xf32>
  %y = mill.conv(%resized, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @more_channels
// CHECK: mill.resize(%x
func.func @more_channels(%x: tensor<?x3x4x3xf32>) -> tensor<?x6x7x4xf32> {
  %size = mill.const dense<[6, 7]> : tensor<2xi32>
  %resized = mill.resize(%x, %size) {interpolation = "bilinear", sampling = "half_pixel"}
  %y_w = mill.const dense<[[[[0.1, -0.5, -1.0, -0.9], [-0.4, 0.3, 0.9, 1.0], [0.6, -0.0, -0.7, -1.0]]]]> : tensor<1x1x3x4xf32>
  %y_b = mill.const dense<[-0.8, -1.0, -0.8, -0.1]> : tensor<4xf32>
  %y = mill.conv(%resized, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}
