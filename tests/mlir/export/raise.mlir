// RUN: litemill opt %s --split-input-file --raise-tf --lower-tf | FileCheck %s
// Lowering again lets the values be compared. These are the forms that TensorFlow has no single kernel for.

// CHECK-LABEL: @dilated_depthwise
// CHECK: mill.space_to_batch
func.func @dilated_depthwise(%x: tensor<1x?x?x2xf32>, %w: tensor<3x2x1x4xf32>, %b: tensor<4xf32>) -> tensor<1x?x?x4xf32> {
  %y = mill.conv(%x, %w, %b) {layout = "window_in_out", strides = [2, 1], dilations = [2, 3], padding = "same", activation = "relu6"}
  return %y
}

// -----

// CHECK-LABEL: @padded_transposed_conv
func.func @padded_transposed_conv(%x: tensor<1x3x2xf32>, %w: tensor<3x2x4xf32>, %b: tensor<4xf32>) -> tensor<1x6x4xf32> {
  %shape = mill.const dense<[1, 6, 4]> : tensor<3xi32>
  %y = mill.conv_transpose(%x, %w, %b, %shape) {layout = "window_in_out", strides = [2], dilations = [2], padding = [[1, 2]]}
  return %y
}

// -----

// CHECK-LABEL: @padded_average
func.func @padded_average(%x: tensor<2x5x3xf32>) -> tensor<2x3x3xf32> {
  %y = mill.pool(%x) {function = "average", window = [3], strides = [2], padding = [[2, 1]]}
  return %y
}

// -----

// CHECK-LABEL: @running_maximum
// CHECK: mill.while
func.func @running_maximum(%x: tensor<2x?xi32>) -> tensor<2x?xi32> {
  %y = mill.cumulative(%x) {reduction = "max", axis = 1, exclusive = true, reverse = true}
  return %y
}

// -----

// CHECK-LABEL: @clamped_update
func.func @clamped_update(%x: tensor<4x3xf32>, %update: tensor<2x2xf32>, %begin: tensor<2xi32>, %fill: tensor<f32>) -> tensor<7x7xf32> {
  %y = mill.update_slice(%x, %update, %begin)
  %spread = mill.dilate(%y, %fill) {factors = [2, 3]}
  return %spread
}

// -----

// CHECK-LABEL: @lstm
// CHECK: mill.while
func.func @lstm(%x: tensor<?x2x1xf32>, %hidden: tensor<2x1xf32>, %cell: tensor<2x2xf32>) -> (tensor<?x2x1xf32>, tensor<2x2xf32>) {
  %w = mill.const dense<[[0.1], [-0.7], [0.4], [0.9], [-0.3], [0.6], [0.8], [-0.2]]> : tensor<8x1xf32>
  %bias = mill.const dense<[0.5, 0.1, -0.2, 0.3, 0.0, -0.4, 0.7, 0.2]> : tensor<8xf32>
  %projection = mill.const dense<[[0.5, -1.5]]> : tensor<1x2xf32>
  %y:2 = mill.lstm(%x, %hidden, %cell, %w, %w, %bias, %projection, %bias) {cell_clip = 0.9}
  return %y#0, %y#1
}
