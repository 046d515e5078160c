// RUN: litemill opt %s --split-input-file --needed-part | FileCheck %s
// Only the positions that are read are computed.

// CHECK-LABEL: @last_token
// CHECK: [[ROW:%.+]] = mill.slice(%x
// CHECK-NOT: mill.slice
// CHECK: mill.dense([[ROW]]
// CHECK: mill.add([[ROW]]
// CHECK-NOT: mill.slice
func.func @last_token(%x: tensor<?x?x3xf32>) -> tensor<?x?x3xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %sum = mill.add(%x, %hidden)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, -1, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2147483647, 2147483647, 2147483647]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @mask_and_offset
// CHECK-DAG: mill.slice(%mask
// CHECK-DAG: mill.slice(%x
// CHECK: mill.add({{%.+}}, %offset)
// CHECK-NOT: mill.slice
func.func @mask_and_offset(%x: tensor<2x6x3xf32>, %mask: tensor<6x1xf32>, %offset: tensor<2x1x3xf32>) -> tensor<2x1x3xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %masked = mill.mul(%hidden, %mask)
  %sum = mill.add(%masked, %offset)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, 0, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2, 1, 3]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @hidden_is_needed
// CHECK: mill.dense(%x
func.func @hidden_is_needed(%x: tensor<?x?x3xf32>) -> (tensor<?x?x3xf32>, tensor<?x?x3xf32>) {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %sum = mill.add(%x, %hidden)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, -1, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2147483647, 2147483647, 2147483647]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y, %hidden
}

// -----

// CHECK-LABEL: @some_channels
// CHECK: mill.dense(%x
func.func @some_channels(%x: tensor<?x?x3xf32>) -> tensor<?x?x1xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %sum = mill.add(%x, %hidden)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, 0, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2147483647, 2147483647, 1]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @nearly_all
// CHECK: mill.dense(%x
func.func @nearly_all(%x: tensor<?x?x3xf32>) -> tensor<?x?x3xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %sum = mill.add(%x, %hidden)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, 1, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2147483647, 2147483647, 2147483647]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @reversed_too
// CHECK: mill.dense(%x
func.func @reversed_too(%x: tensor<2x6x3xf32>) -> tensor<2x1x3xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %sum = mill.add(%x, %hidden)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[-1, 0, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[-2147483647, 1, 3]> : tensor<3xi32>
  %y_step = mill.const dense<[-1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @open_size_may_be_one
// CHECK: mill.dense(%x
func.func @open_size_may_be_one(%x: tensor<?x?x3xf32>, %other: tensor<?x?x3xf32>) -> tensor<?x?x3xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %sum = mill.add(%other, %hidden)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, -1, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2147483647, 2147483647, 2147483647]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @mixes_positions
// CHECK: mill.dense(%x
func.func @mixes_positions(%x: tensor<?x?x3xf32>) -> tensor<?x?x3xf32> {
  %hidden_w = mill.const dense<[[0.8, 1.0, 0.7], [-0.0, -0.7, -1.0], [-0.8, -0.3, 0.4]]> : tensor<3x3xf32>
  %hidden_b = mill.const dense<[0.9, 0.4, -0.3]> : tensor<3xf32>
  %hidden = mill.dense(%x, %hidden_w, %hidden_b) {activation = "relu"}
  %mean = mill.reduce(%hidden) {reduction = "mean", axes = [1], keep_dims = true}
  %sum = mill.sub(%hidden, %mean)
  %normal = mill.normalize(%sum) {kind = "layer", epsilon = 0.001}
  %y_begin = mill.const dense<[0, -1, 0]> : tensor<3xi32>
  %y_end = mill.const dense<[2147483647, 2147483647, 2147483647]> : tensor<3xi32>
  %y_step = mill.const dense<[1, 1, 1]> : tensor<3xi32>
  %y = mill.slice(%normal, %y_begin, %y_end, %y_step)
  return %y
}

// -----

// CHECK-LABEL: @residual_block
// CHECK: mill.conv(%x{{.*}}strides = [2, 2]
// CHECK: mill.conv(%x{{.*}}strides = [2, 2]
// CHECK: mill.add
// CHECK-NOT: strides = [2, 2]
func.func @residual_block(%x: tensor<?x?x?x2xf32>) -> (tensor<?x?x?x2xf32>, tensor<?x?x?x2xf32>) {
  %inner_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]], [[-0.7, -1.0], [-0.8, -0.3]]], [[[0.4, 0.9], [1.0, 0.5]], [[-0.2, -0.8], [-1.0, -0.7]]], [[[-0.1, 0.6], [1.0, 0.9]], [[0.4, -0.3], [-0.9, -1.0]]]]> : tensor<3x2x2x2xf32>
  %inner_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %inner = mill.conv(%x, %inner_w, %inner_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  %outer_w = mill.const dense<[[[[-0.8, -1.0], [-0.8, -0.1]]]]> : tensor<1x1x2x2xf32>
  %outer_b = mill.const dense<[-1.0, -0.5]> : tensor<2xf32>
  %outer = mill.conv(%inner, %outer_w, %outer_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %sum = mill.add(%x, %outer) {activation = "relu"}
  %y_w = mill.const dense<[[[[1.0, 0.7], [-0.0, -0.7]]]]> : tensor<1x1x2x2xf32>
  %y_b = mill.const dense<[0.4, -0.3]> : tensor<2xf32>
  %y = mill.conv(%sum, %y_w, %y_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  %z_w = mill.const dense<[[[[-1.0, -0.8], [-0.1, 0.6]]]]> : tensor<1x1x2x2xf32>
  %z_b = mill.const dense<[-0.5, 0.1]> : tensor<2xf32>
  %z = mill.conv(%sum, %z_w, %z_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  return %y, %z
}

// -----

// CHECK-LABEL: @window_reads_all
// CHECK: mill.conv(%x{{.*}}strides = [1, 1]
func.func @window_reads_all(%x: tensor<?x?x?x2xf32>) -> (tensor<?x?x?x2xf32>, tensor<?x?x?x2xf32>) {
  %inner_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]], [[-0.7, -1.0], [-0.8, -0.3]]], [[[0.4, 0.9], [1.0, 0.5]], [[-0.2, -0.8], [-1.0, -0.7]]], [[[-0.1, 0.6], [1.0, 0.9]], [[0.4, -0.3], [-0.9, -1.0]]]]> : tensor<3x2x2x2xf32>
  %inner_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %inner = mill.conv(%x, %inner_w, %inner_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  %outer_w = mill.const dense<[[[[-0.8, -1.0], [-0.8, -0.1]]]]> : tensor<1x1x2x2xf32>
  %outer_b = mill.const dense<[-1.0, -0.5]> : tensor<2xf32>
  %outer = mill.conv(%inner, %outer_w, %outer_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %sum = mill.add(%x, %outer) {activation = "relu"}
  %y_w = mill.const dense<[[[[1.0, 0.7], [-0.0, -0.7]]]]> : tensor<1x1x2x2xf32>
  %y_b = mill.const dense<[0.4, -0.3]> : tensor<2xf32>
  %y = mill.conv(%sum, %y_w, %y_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  %first = mill.const dense<0> : tensor<i32>
  %step = mill.const dense<1> : tensor<i32>
  %z_w_count = mill.const dense<36> : tensor<i32>
  %z_w_index = mill.range(%first, %z_w_count, %step)
  %z_w_angle = mill.cast(%z_w_index) {to = f32}
  %z_w_flat = mill.sin(%z_w_angle)
  %z_w_shape = mill.const dense<[3, 3, 2, 2]> : tensor<4xi32>
  %z_w = mill.reshape(%z_w_flat, %z_w_shape)
  %z_b = mill.const dense<[0.1, 0.8]> : tensor<2xf32>
  %z = mill.conv(%sum, %z_w, %z_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  return %y, %z
}

// -----

// CHECK-LABEL: @strides_differ
// CHECK: mill.conv(%x{{.*}}strides = [1, 1]
func.func @strides_differ(%x: tensor<?x?x?x2xf32>) -> (tensor<?x?x?x2xf32>, tensor<?x?x?x2xf32>) {
  %inner_w = mill.const dense<[[[[0.8, 1.0], [0.7, -0.0]], [[-0.7, -1.0], [-0.8, -0.3]]], [[[0.4, 0.9], [1.0, 0.5]], [[-0.2, -0.8], [-1.0, -0.7]]], [[[-0.1, 0.6], [1.0, 0.9]], [[0.4, -0.3], [-0.9, -1.0]]]]> : tensor<3x2x2x2xf32>
  %inner_b = mill.const dense<[0.9, 0.4]> : tensor<2xf32>
  %inner = mill.conv(%x, %inner_w, %inner_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same", activation = "relu"}
  %outer_w = mill.const dense<[[[[-0.8, -1.0], [-0.8, -0.1]]]]> : tensor<1x1x2x2xf32>
  %outer_b = mill.const dense<[-1.0, -0.5]> : tensor<2xf32>
  %outer = mill.conv(%inner, %outer_w, %outer_b) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %sum = mill.add(%x, %outer) {activation = "relu"}
  %y_w = mill.const dense<[[[[1.0, 0.7], [-0.0, -0.7]]]]> : tensor<1x1x2x2xf32>
  %y_b = mill.const dense<[0.4, -0.3]> : tensor<2xf32>
  %y = mill.conv(%sum, %y_w, %y_b) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "same"}
  %z_w = mill.const dense<[[[[-1.0, -0.8], [-0.1, 0.6]]]]> : tensor<1x1x2x2xf32>
  %z_b = mill.const dense<[-0.5, 0.1]> : tensor<2xf32>
  %z = mill.conv(%sum, %z_w, %z_b) {layout = "window_in_out", strides = [2, 1], dilations = [1, 1], padding = "same"}
  return %y, %z
}
