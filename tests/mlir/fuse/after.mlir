// RUN: litemill opt %s --split-input-file --fuse | FileCheck %s
// Constants and activations after a layer.

// CHECK-LABEL: @batch_norm_and_relu
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}activation = "relu6"{{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @batch_norm_and_relu(%x: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %w = mill.const dense<[[[[-1.0, 1.4], [-1.3, -0.6]]], [[[1.4, 1.5], [1.4, 0.6]]]]> : tensor<2x1x2x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %c2 = mill.const dense<[0.4, 1.5]> : tensor<2xf32>
  %add = mill.add(%conv, %c2)
  %c3 = mill.const dense<[-1.2, 1.2]> : tensor<2xf32>
  %mul = mill.mul(%add, %c3)
  %w2 = mill.const dense<[[[[-1.3, -0.3]]]]> : tensor<1x1x1x2xf32>
  %add2 = mill.add(%mul, %w2)
  %clamp = mill.clamp(%add2) {min = 0.0, max = 6.0}
  return %clamp
}

// -----

// CHECK-LABEL: @depthwise
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @depthwise(%x: tensor<1x3x3x2xf32>) -> tensor<1x2x3x4xf32> {
  %w = mill.const dense<[[[[0.9, 0.3, 1.0, 0.5]]], [[[-0.6, 1.0, 1.4, 0.8]]]]> : tensor<2x1x1x4xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %c2 = mill.const dense<[1.0, -1.4, 1.1, -0.3]> : tensor<4xf32>
  %mul = mill.mul(%conv, %c2)
  %c3 = mill.const dense<[-1.4, -1.1, 1.4, 1.0]> : tensor<4xf32>
  %add = mill.add(%mul, %c3)
  return %add
}

// -----

// CHECK-LABEL: @transposed_conv
// CHECK: [[CONV_TRANSPOSE:%.+]] = mill.conv_transpose(%x, {{%.+}}, {{%.+}}, {{%.+}}){{.*}}activation = "relu"{{.*}}padding = "valid"
// CHECK: return [[CONV_TRANSPOSE]]
func.func @transposed_conv(%x: tensor<1x2x2x1xf32>) -> tensor<1x4x4x2xf32> {
  %w = mill.const dense<[[[[-1.1], [0.8]], [[1.2], [1.2]]], [[[0.9], [1.0]], [[1.3], [1.3]]]]> : tensor<2x2x2x1xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %c2 = mill.const dense<[1, 4, 4, 2]> : tensor<4xi32>
  %conv_transpose = mill.conv_transpose(%x, %w, %c, %c2) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "valid"}
  %c3 = mill.const dense<[0.9, 1.5]> : tensor<2xf32>
  %mul = mill.mul(%conv_transpose, %c3)
  %c4 = mill.const dense<[-1.2, 1.5]> : tensor<2xf32>
  %add = mill.add(%mul, %c4)
  %clamp = mill.clamp(%add) {min = 0.0, max = inf}
  return %clamp
}

// -----

// CHECK-LABEL: @dense
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @dense(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1.1, 0.6]> : tensor<2xf32>
  %w = mill.const dense<[[1.2, 1.4, 0.3], [0.7, 0.3, 0.2]]> : tensor<2x3xf32>
  %c2 = mill.const dense<[0.6, -0.8]> : tensor<2xf32>
  %dense = mill.dense(%x, %w, %c2)
  %c3 = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%dense, %c3)
  %sub = mill.sub(%c, %mul)
  return %sub
}

// -----

// CHECK-LABEL: @scale_for_each_row
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: return [[MUL]]
func.func @scale_for_each_row(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {
  %w = mill.const dense<[[0.7, -1.4, 0.8], [1.0, 1.0, 0.6]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %w2 = mill.const dense<[[0.6], [0.3]]> : tensor<2x1xf32>
  %mul = mill.mul(%dense, %w2)
  return %mul
}

// -----

// CHECK-LABEL: @bias_that_raises_the_rank
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], {{%.+}})
// CHECK: return [[ADD]]
func.func @bias_that_raises_the_rank(%x: tensor<2x3xf32>) -> tensor<1x2x2xf32> {
  %w = mill.const dense<[[-1.3, -1.4, -1.4], [0.4, 0.3, 0.8]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %w2 = mill.const dense<[[[1.2, 1.1]]]> : tensor<1x1x2xf32>
  %add = mill.add(%dense, %w2)
  return %add
}

// -----

// CHECK-LABEL: @bias_that_widens
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], {{%.+}})
// CHECK: return [[ADD]]
func.func @bias_that_widens(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {
  %w = mill.const dense<[[0.7, 0.6, -0.8]]> : tensor<1x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<[0.2, 0.2]> : tensor<2xf32>
  %add = mill.add(%dense, %c2)
  return %add
}

// -----

// CHECK-LABEL: @second_user
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: [[CLAMP:%.+]] = mill.clamp([[DENSE]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: return [[MUL]], [[CLAMP]]
func.func @second_user(%x: tensor<?x3xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>) {
  %w = mill.const dense<[[1.1, 0.6, 1.0], [1.3, -1.3, 0.7]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<[0.6, -0.5]> : tensor<2xf32>
  %mul = mill.mul(%dense, %c2)
  %clamp = mill.clamp(%dense) {min = 0.0, max = inf}
  return %mul, %clamp
}

// -----

// CHECK-LABEL: @bias_after_activation
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}}) {activation = "relu"}
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], {{%.+}})
// CHECK: return [[ADD]]
func.func @bias_after_activation(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[-1.4, 0.9, 0.8], [1.0, 1.1, 0.6]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %clamp = mill.clamp(%dense) {min = 0.0, max = inf}
  %c2 = mill.const dense<[0.5, 0.2]> : tensor<2xf32>
  %add = mill.add(%clamp, %c2)
  return %add
}

// -----

// CHECK-LABEL: @positive_scale_after_relu
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}}) {activation = "relu"}
// CHECK: return [[DENSE]]
func.func @positive_scale_after_relu(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[1.0, 1.2, 0.3], [0.5, 1.4, -1.0]]> : tensor<2x3xf32>
  %c = mill.const dense<[0.9, -0.5]> : tensor<2xf32>
  %dense = mill.dense(%x, %w, %c)
  %clamp = mill.clamp(%dense) {min = 0.0, max = inf}
  %c2 = mill.const dense<[0.5, 2.0]> : tensor<2xf32>
  %mul = mill.mul(%clamp, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @negative_scale_after_relu
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}}) {activation = "relu"}
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: return [[MUL]]
func.func @negative_scale_after_relu(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[0.9, -0.3, 1.4], [0.4, 0.8, 1.5]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %clamp = mill.clamp(%dense) {min = 0.0, max = inf}
  %c2 = mill.const dense<[0.5, -2.0]> : tensor<2xf32>
  %mul = mill.mul(%clamp, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @scale_after_relu6
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}}) {activation = "relu6"}
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: return [[MUL]]
func.func @scale_after_relu6(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[0.2, 0.3, 1.4], [0.9, 0.7, 0.6]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %clamp = mill.clamp(%dense) {min = 0.0, max = 6.0}
  %c2 = mill.const dense<2.0> : tensor<f32>
  %mul = mill.mul(%clamp, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @infinite_scale
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: return [[MUL]]
func.func @infinite_scale(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[0.2, -0.9, 0.9], [0.5, -0.7, 1.0]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<inf> : tensor<f32>
  %mul = mill.mul(%dense, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @mask_keeps_clear_of_the_bias
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], {{%.+}})
// CHECK: return [[ADD]]
func.func @mask_keeps_clear_of_the_bias(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[1.4, -0.9, 0.3], [0.6, 0.5, 1.1]]> : tensor<2x3xf32>
  %c = mill.const dense<[1.4, -0.6]> : tensor<2xf32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<[0.0, -1000000000.0]> : tensor<2xf32>
  %add = mill.add(%dense, %c2)
  return %add
}

// -----

// CHECK-LABEL: @shared_weights_stay
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[DENSE]], {{%.+}})
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[DENSE2:%.+]] = mill.dense([[TANH]], {{%.+}}, {{%.+}})
// CHECK: return [[MUL]], [[DENSE2]]
func.func @shared_weights_stay(%x: tensor<1x40xf32>) -> (tensor<1x40xf32>, tensor<1x40xf32>) {
  %c = mill.const dense<0.5> : tensor<40x40xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %c, %c2)
  %c3 = mill.const dense<2.0> : tensor<f32>
  %mul = mill.mul(%dense, %c3)
  %tanh = mill.tanh(%x)
  %c4 = mill.const dense<0.0> : tensor<f32>
  %dense2 = mill.dense(%tanh, %c, %c4)
  return %mul, %dense2
}

// -----

// CHECK-LABEL: @twins_are_scaled_alike
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}}) {activation = "relu"}
// CHECK: [[DENSE2:%.+]] = mill.dense(%y, {{%.+}}, {{%.+}}) {activation = "relu"}
// CHECK: return [[DENSE]], [[DENSE2]]
func.func @twins_are_scaled_alike(%x: tensor<1x40xf32>, %y: tensor<1x40xf32>) -> (tensor<1x40xf32>, tensor<1x40xf32>) {
  %c = mill.const dense<0.5> : tensor<40x40xf32>
  %c2 = mill.const dense<2.0> : tensor<f32>
  %c3 = mill.const dense<0.5> : tensor<f32>
  %c4 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %c, %c4)
  %add = mill.add(%dense, %c3)
  %mul = mill.mul(%add, %c2)
  %add2 = mill.add(%mul, %c3)
  %clamp = mill.clamp(%add2) {min = 0.0, max = inf}
  %c5 = mill.const dense<0.0> : tensor<f32>
  %dense2 = mill.dense(%y, %c, %c5)
  %add3 = mill.add(%dense2, %c3)
  %mul2 = mill.mul(%add3, %c2)
  %add4 = mill.add(%mul2, %c3)
  %clamp2 = mill.clamp(%add4) {min = 0.0, max = inf}
  return %clamp, %clamp2
}

// -----

// CHECK-LABEL: @bias_after_a_sum
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], %h)
// CHECK: return [[ADD]]
func.func @bias_after_a_sum(%x: tensor<?x3xf32>, %h: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[-1.3, 0.3, -1.3], [1.0, -1.0, 1.0]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %add = mill.add(%dense, %h)
  %c2 = mill.const dense<[1.5, 0.2]> : tensor<2xf32>
  %add2 = mill.add(%add, %c2)
  return %add2
}

// -----

// CHECK-LABEL: @sum_that_widens_the_layer
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], %h)
// CHECK: [[ADD2:%.+]] = mill.add([[ADD]], {{%.+}})
// CHECK: return [[ADD2]]
func.func @sum_that_widens_the_layer(%x: tensor<2x3xf32>, %h: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = mill.const dense<[[0.5, 0.3, -1.0]]> : tensor<1x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %add = mill.add(%dense, %h)
  %c2 = mill.const dense<[-0.7, 0.6]> : tensor<2xf32>
  %add2 = mill.add(%add, %c2)
  return %add2
}

// -----

// CHECK-LABEL: @scale_after_a_gate
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul(%h, [[DENSE]])
// CHECK: return [[MUL]]
func.func @scale_after_a_gate(%x: tensor<2x3xf32>, %h: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = mill.const dense<[[-0.8, 0.8, 1.0], [-0.4, 0.3, 0.5]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %mul = mill.mul(%h, %dense)
  %c2 = mill.const dense<[0.3, 0.5]> : tensor<2xf32>
  %mul2 = mill.mul(%mul, %c2)
  return %mul2
}

// -----

// CHECK-LABEL: @scale_after_a_sum
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add(%h, [[DENSE]])
// CHECK: [[MUL:%.+]] = mill.mul([[ADD]], {{%.+}})
// CHECK: return [[MUL]]
func.func @scale_after_a_sum(%x: tensor<2x3xf32>, %h: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = mill.const dense<[[-0.7, -0.7, 0.5], [-1.2, 1.0, 1.1]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %add = mill.add(%h, %dense)
  %c2 = mill.const dense<[1.0, 0.4]> : tensor<2xf32>
  %mul = mill.mul(%add, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @bias_for_each_head
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}}) {activation = "relu"}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[DENSE]], {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @bias_for_each_head(%x: tensor<?x3xf32>) -> tensor<?x2x2xf32> {
  %w = mill.const dense<[[-1.1, 0.7, 1.0], [1.3, 0.5, -0.5], [-0.8, 0.6, -1.3], [1.3, -1.3, -0.6]]> : tensor<4x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<[-1, 2, 2]> : tensor<3xi32>
  %reshape = mill.reshape(%dense, %c2)
  %w2 = mill.const dense<[[-0.6, -1.4], [-0.5, -1.2]]> : tensor<2x2xf32>
  %add = mill.add(%reshape, %w2)
  %clamp = mill.clamp(%add) {min = 0.0, max = inf}
  return %clamp
}

// -----

// CHECK-LABEL: @bias_across_rows
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[DENSE]], {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[RESHAPE]], {{%.+}})
// CHECK: return [[ADD]]
func.func @bias_across_rows(%x: tensor<2x3xf32>) -> tensor<4xf32> {
  %w = mill.const dense<[[-1.2, 1.4, 0.6], [-0.5, 0.5, 1.1]]> : tensor<2x3xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %c2 = mill.const dense<[4]> : tensor<1xi32>
  %reshape = mill.reshape(%dense, %c2)
  %c3 = mill.const dense<[-0.5, 0.2, -1.4, -1.1]> : tensor<4xf32>
  %add = mill.add(%reshape, %c3)
  return %add
}

// -----

// CHECK-LABEL: @channels_first_scale
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose([[CONV]]) {permutation = [0, 3, 1, 2]}
// CHECK: return [[TRANSPOSE]]
func.func @channels_first_scale(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x2xf32> {
  %w = mill.const dense<[[[[0.4, 1.2]]]]> : tensor<1x1x1x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %transpose = mill.transpose(%conv) {permutation = [0, 3, 1, 2]}
  %w2 = mill.const dense<[[[-0.5]], [[0.6]]]> : tensor<2x1x1xf32>
  %mul = mill.mul(%transpose, %w2)
  return %mul
}

// -----

// CHECK-LABEL: @scale_along_the_width
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose([[CONV]]) {permutation = [0, 3, 1, 2]}
// CHECK: [[MUL:%.+]] = mill.mul([[TRANSPOSE]], {{%.+}})
// CHECK: return [[MUL]]
func.func @scale_along_the_width(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x2xf32> {
  %w = mill.const dense<[[[[0.2, 1.3]]]]> : tensor<1x1x1x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %transpose = mill.transpose(%conv) {permutation = [0, 3, 1, 2]}
  %c2 = mill.const dense<[0.6, 1.4]> : tensor<2xf32>
  %mul = mill.mul(%transpose, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @attention_scale
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[MATMUL:%.+]] = mill.matmul([[DENSE]], %k) {transpose_y = true}
// CHECK: return [[MATMUL]]
func.func @attention_scale(%x: tensor<3x2xf32>, %k: tensor<4x2xf32>) -> tensor<3x4xf32> {
  %w = mill.const dense<[[1.0, 0.4], [1.3, 0.7]]> : tensor<2x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%x, %w, %c)
  %matmul = mill.matmul(%dense, %k) {transpose_y = true}
  %c2 = mill.const dense<0.4> : tensor<f32>
  %mul = mill.mul(%matmul, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @batch_norm_after_pool
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[POOL:%.+]] = mill.pool([[CONV]]){{.*}}padding = "valid"
// CHECK: return [[POOL]]
func.func @batch_norm_after_pool(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x2xf32> {
  %w = mill.const dense<[[[[0.7, -0.6]]]]> : tensor<1x1x1x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %pool = mill.pool(%conv) {function = "max", window = [2, 2], strides = [2, 2], padding = "valid"}
  %c2 = mill.const dense<[0.5, 2.0]> : tensor<2xf32>
  %mul = mill.mul(%pool, %c2)
  %c3 = mill.const dense<[1.4, 0.5]> : tensor<2xf32>
  %add = mill.add(%mul, %c3)
  return %add
}

// -----

// CHECK-LABEL: @negative_scale_after_max_pool
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[POOL:%.+]] = mill.pool([[CONV]]){{.*}}padding = "valid"
// CHECK: [[MUL:%.+]] = mill.mul([[POOL]], {{%.+}})
// CHECK: return [[MUL]]
func.func @negative_scale_after_max_pool(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x2xf32> {
  %w = mill.const dense<[[[[1.2, -0.6]]]]> : tensor<1x1x1x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %pool = mill.pool(%conv) {function = "max", window = [2, 2], strides = [2, 2], padding = "valid"}
  %c2 = mill.const dense<[0.5, -2.0]> : tensor<2xf32>
  %mul = mill.mul(%pool, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @scale_into_table
// CHECK: [[GATHER:%.+]] = mill.gather({{%.+}}, %i) {axis = 0}
// CHECK: return [[GATHER]]
func.func @scale_into_table(%i: tensor<?xi32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[0.4, 0.9], [0.3, -0.5], [0.8, 0.2], [1.1, -0.3]]> : tensor<4x2xf32>
  %gather = mill.gather(%w, %i) {axis = 0}
  %c = mill.const dense<3.0> : tensor<f32>
  %mul = mill.mul(%gather, %c)
  %c2 = mill.const dense<[1.2, 0.4]> : tensor<2xf32>
  %add = mill.add(%mul, %c2)
  return %add
}

// -----

// CHECK-LABEL: @activation_of_sum
// CHECK: [[ADD:%.+]] = mill.add(%x, %y) {activation = "relu1"}
// CHECK: return [[ADD]]
func.func @activation_of_sum(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> tensor<?x2xf32> {
  %add = mill.add(%x, %y)
  %clamp = mill.clamp(%add) {min = -1.0, max = 1.0}
  return %clamp
}

// -----

// CHECK-LABEL: @other_clamp
// CHECK: [[ADD:%.+]] = mill.add(%x, %y)
// CHECK: [[CLAMP:%.+]] = mill.clamp([[ADD]]) {max = 5.0, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @other_clamp(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> tensor<?x2xf32> {
  %add = mill.add(%x, %y)
  %clamp = mill.clamp(%add) {min = 0.0, max = 5.0}
  return %clamp
}

// -----

// CHECK-LABEL: @maximum_has_no_activation
// CHECK: [[MAX:%.+]] = mill.max(%x, %y)
// CHECK: [[CLAMP:%.+]] = mill.clamp([[MAX]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @maximum_has_no_activation(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> tensor<?x2xf32> {
  %max = mill.max(%x, %y)
  %clamp = mill.clamp(%max) {min = 0.0, max = inf}
  return %clamp
}
