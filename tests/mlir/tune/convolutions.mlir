// RUN: litemill opt %s --split-input-file --tune | FileCheck %s
// Transposed and 3-D convolutions, which XNNPACK would not take.

// CHECK-LABEL: @blocks
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.depth_to_space
func.func @blocks(%x: tensor<?x16x16x2xf32>) -> tensor<?x32x32x4xf32> {
  %sizes = mill.const dense<[32, 32, 4]> : tensor<3xi32>
  %shape = mill.shape(%x)
  %at = mill.const dense<[0]> : tensor<1xi32>
  %batch = mill.gather(%shape, %at) {axis = 0}
  %target = mill.concat(%batch, %sizes) {axis = 0}
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<32> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[2, 2, 4, 2]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[1.0, 0.8, 0.3, -0.4]> : tensor<4xf32>
  %y = mill.conv_transpose(%x, %y_w, %y_b, %target) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "valid", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @overlapping
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.depth_to_space
func.func @overlapping(%x: tensor<?x16x16x2xf32>) -> tensor<?x32x32x4xf32> {
  %sizes = mill.const dense<[32, 32, 4]> : tensor<3xi32>
  %shape = mill.shape(%x)
  %at = mill.const dense<[0]> : tensor<1xi32>
  %batch = mill.gather(%shape, %at) {axis = 0}
  %target = mill.concat(%batch, %sizes) {axis = 0}
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<96> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[3, 4, 4, 2]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[1.0, 0.8, 0.3, -0.4]> : tensor<4xf32>
  %y = mill.conv_transpose(%x, %y_w, %y_b, %target) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @wide
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.conv(%x
// CHECK: mill.depth_to_space
func.func @wide(%x: tensor<?x16x16x2xf32>) -> tensor<?x32x32x4xf32> {
  %sizes = mill.const dense<[32, 32, 4]> : tensor<3xi32>
  %shape = mill.shape(%x)
  %at = mill.const dense<[0]> : tensor<1xi32>
  %batch = mill.gather(%shape, %at) {axis = 0}
  %target = mill.concat(%batch, %sizes) {axis = 0}
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<240> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[5, 6, 4, 2]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[1.0, 0.8, 0.3, -0.4]> : tensor<4xf32>
  %y = mill.conv_transpose(%x, %y_w, %y_b, %target) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @gaps
// CHECK: mill.conv_transpose(%x
func.func @gaps(%x: tensor<?x16x16x2xf32>) -> tensor<?x32x32x4xf32> {
  %sizes = mill.const dense<[32, 32, 4]> : tensor<3xi32>
  %shape = mill.shape(%x)
  %at = mill.const dense<[0]> : tensor<1xi32>
  %batch = mill.gather(%shape, %at) {axis = 0}
  %target = mill.concat(%batch, %sizes) {axis = 0}
  %y_w = mill.const dense<[[[[-0.3, 0.4], [0.9, 1.0], [0.5, -0.2], [-0.8, -1.0]]]]> : tensor<1x1x4x2xf32>
  %y_b = mill.const dense<[0.7, 1.0, 0.8, 0.3]> : tensor<4xf32>
  %y = mill.conv_transpose(%x, %y_w, %y_b, %target) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @one_more_row
// CHECK: mill.conv_transpose(%x
func.func @one_more_row(%x: tensor<?x16x16x2xf32>) -> tensor<?x33x33x4xf32> {
  %sizes = mill.const dense<[33, 33, 4]> : tensor<3xi32>
  %shape = mill.shape(%x)
  %at = mill.const dense<[0]> : tensor<1xi32>
  %batch = mill.gather(%shape, %at) {axis = 0}
  %target = mill.concat(%batch, %sizes) {axis = 0}
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<32> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[2, 2, 4, 2]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[1.0, 0.8, 0.3, -0.4]> : tensor<4xf32>
  %y = mill.conv_transpose(%x, %y_w, %y_b, %target) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "valid", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @constant_shape
// CHECK: mill.conv_transpose(%x
func.func @constant_shape(%x: tensor<1x16x16x2xf32>) -> tensor<1x32x32x4xf32> {
  %sizes = mill.const dense<[32, 32, 4]> : tensor<3xi32>
  %shape = mill.shape(%x)
  %at = mill.const dense<[0]> : tensor<1xi32>
  %batch = mill.gather(%shape, %at) {axis = 0}
  %target = mill.concat(%batch, %sizes) {axis = 0}
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<72> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[3, 3, 4, 2]> : tensor<4xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[1.0, 0.8, 0.3, -0.4]> : tensor<4xf32>
  %y = mill.conv_transpose(%x, %y_w, %y_b, %target) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @volume
// CHECK: mill.conv({{.*}}strides = [1, 1]}
// CHECK: mill.conv({{.*}}strides = [1, 1]}
// CHECK: mill.conv({{.*}}strides = [1, 1]}
// CHECK-NOT: mill.conv(
func.func @volume(%x: tensor<?x8x16x16x2xf32>) -> tensor<?x4x16x16x4xf32> {
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %y_w_count = mill.const dense<144> : tensor<i32>
  %y_w_index = mill.range(%first, %y_w_count, %step)
  %y_w_angle = mill.cast(%y_w_index) {to = f32}
  %y_w_flat = mill.sin(%y_w_angle)
  %y_w_shape = mill.const dense<[3, 2, 3, 2, 4]> : tensor<5xi32>
  %y_w = mill.reshape(%y_w_flat, %y_w_shape)
  %y_b = mill.const dense<[0.4, -0.3, -0.8, -1.0]> : tensor<4xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [2, 1, 1], dilations = [1, 1, 1], padding = "same", activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @small_volume
// CHECK: mill.conv(%x
// CHECK-NOT: mill.conv(
func.func @small_volume(%x: tensor<1x3x3x3x2xf32>) -> tensor<1x3x3x3x1xf32> {
  %y_w = mill.const dense<[[[[[0.8], [1.0]], [[0.7], [-0.0]]], [[[-0.7], [-1.0]], [[-0.8], [-0.3]]]], [[[[0.4], [0.9]], [[1.0], [0.5]]], [[[-0.2], [-0.8]], [[-1.0], [-0.7]]]]]> : tensor<2x2x2x2x1xf32>
  %y_b = mill.const dense<[0.9]> : tensor<1xf32>
  %y = mill.conv(%x, %y_w, %y_b) {layout = "window_in_out", strides = [1, 1, 1], dilations = [1, 1, 1], padding = "same"}
  return %y
}
