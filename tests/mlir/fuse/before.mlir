// RUN: litemill opt %s --split-input-file --fuse | FileCheck %s
// Constants, padding and transposes before a layer.

// CHECK-LABEL: @scale_and_shift
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @scale_and_shift(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1.1, -0.8, 1.4]> : tensor<3xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[0.6, 0.3, 1.2]> : tensor<3xf32>
  %add = mill.add(%mul, %c2)
  %w = mill.const dense<[[0.9, -1.4, 0.7], [-0.2, 0.9, 0.7]]> : tensor<2x3xf32>
  %c3 = mill.const dense<[1.3, 0.5]> : tensor<2xf32>
  %dense = mill.dense(%add, %w, %c3)
  return %dense
}

// -----

// CHECK-LABEL: @standardised_pixels
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @standardised_pixels(%x: tensor<1x3x3x2xf32>) -> tensor<1x2x3x2xf32> {
  %c = mill.const dense<-127.5> : tensor<f32>
  %add = mill.add(%x, %c)
  %c2 = mill.const dense<0.0078> : tensor<f32>
  %mul = mill.mul(%add, %c2)
  %w = mill.const dense<[[[[-1.0, 0.6], [-0.3, 0.8]]], [[[-0.4, 1.4], [-1.2, 1.0]]]]> : tensor<2x1x2x2xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%mul, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @grouped
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @grouped(%x: tensor<1x3x3x4xf32>) -> tensor<1x3x2x4xf32> {
  %c = mill.const dense<[-1.3, 0.5, 1.0, 0.5]> : tensor<4xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[-0.7, 1.0, -0.7, 0.9]> : tensor<4xf32>
  %add = mill.add(%mul, %c2)
  %w = mill.const dense<[[[[1.0, -1.4, 1.1, 1.5], [0.5, 1.0, 0.8, 0.6]], [[1.5, 1.2, 0.7, -1.2], [0.5, 0.7, 0.9, 0.7]]]]> : tensor<1x2x2x4xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%add, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @grouped_with_outputs_first
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @grouped_with_outputs_first(%x: tensor<1x3x3x4xf32>) -> tensor<1x3x2x4xf32> {
  %c = mill.const dense<[0.8, 0.6, 0.3, -0.2]> : tensor<4xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[1.1, 1.5, -0.4, -0.3]> : tensor<4xf32>
  %add = mill.add(%mul, %c2)
  %w = mill.const dense<[[[[0.5, 0.8], [1.3, -0.6]]], [[[-0.3, -0.4], [1.3, 0.6]]], [[[-0.8, -0.4], [1.2, -1.3]]], [[[0.9, -0.7], [0.4, 1.5]]]]> : tensor<4x1x2x2xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%add, %w, %c3) {layout = "out_window_in", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @padding_keeps_the_shift_out
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[ADD]], {{%.+}}, {{%.+}}){{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @padding_keeps_the_shift_out(%x: tensor<1x3x3x2xf32>) -> tensor<1x3x3x1xf32> {
  %c = mill.const dense<[-0.8, 0.9]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[-1.0, 1.4]> : tensor<2xf32>
  %add = mill.add(%mul, %c2)
  %w = mill.const dense<[[[[0.4], [-0.2]], [[1.3], [0.9]]], [[[1.4], [-0.7]], [[1.0], [-0.9]]]]> : tensor<2x2x2x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%add, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  return %conv
}

// -----

// CHECK-LABEL: @transposed_conv
// CHECK: [[CONV_TRANSPOSE:%.+]] = mill.conv_transpose(%x, {{%.+}}, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV_TRANSPOSE]]
func.func @transposed_conv(%x: tensor<1x2x2x2xf32>) -> tensor<1x4x4x1xf32> {
  %c = mill.const dense<[-1.1, 0.8]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %w = mill.const dense<[[[[1.2, 1.2]], [[0.9, 1.0]]], [[[1.3, 1.3]], [[0.9, 1.5]]]]> : tensor<2x2x1x2xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %c3 = mill.const dense<[1, 4, 4, 1]> : tensor<4xi32>
  %conv_transpose = mill.conv_transpose(%mul, %w, %c2, %c3) {layout = "window_out_in", strides = [2, 2], dilations = [1, 1], padding = "valid"}
  return %conv_transpose
}

// -----

// CHECK-LABEL: @shift_that_cancels
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[ADD]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @shift_that_cancels(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<-2000.0> : tensor<f32>
  %add = mill.add(%x, %c)
  %w = mill.const dense<[[1.1, 1.0, -0.9], [-0.7, -0.9, 0.8]]> : tensor<2x3xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%add, %w, %c2)
  return %dense
}

// -----

// TOLERANCE: 1e-6
// CHECK-LABEL: @shift_that_a_scale_magnifies
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[ADD]], {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[MUL]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @shift_that_a_scale_magnifies(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<-1.0> : tensor<f32>
  %add = mill.add(%x, %c)
  %c2 = mill.const dense<1000.0> : tensor<f32>
  %mul = mill.mul(%add, %c2)
  %w = mill.const dense<[[-1.2, 0.7, 1.0], [-1.2, 0.2, -0.2]]> : tensor<2x3xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%mul, %w, %c3)
  return %dense
}

// -----

// CHECK-LABEL: @three_layers_share_an_input
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[DENSE2:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[DENSE3:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]], [[DENSE2]], [[DENSE3]]
func.func @three_layers_share_an_input(%x: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>) {
  %c = mill.const dense<[-1.3, 1.1]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[1.0, 0.6]> : tensor<2xf32>
  %add = mill.add(%mul, %c2)
  %w = mill.const dense<[[0.7, -1.2], [0.5, 1.2]]> : tensor<2x2xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%add, %w, %c3)
  %w2 = mill.const dense<[[-0.3, 1.5], [1.4, 0.2]]> : tensor<2x2xf32>
  %c4 = mill.const dense<0.0> : tensor<f32>
  %dense2 = mill.dense(%add, %w2, %c4)
  %w3 = mill.const dense<[[1.5, 0.3], [0.2, -1.5]]> : tensor<2x2xf32>
  %c5 = mill.const dense<0.0> : tensor<f32>
  %dense3 = mill.dense(%add, %w3, %c5)
  return %dense, %dense2, %dense3
}

// -----

// CHECK-LABEL: @residual_keeps_the_scale
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[MUL]], {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[MUL]], [[DENSE]])
// CHECK: return [[ADD]]
func.func @residual_keeps_the_scale(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[-0.3, 1.1]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %w = mill.const dense<[[-1.0, 0.8], [-1.3, -1.1]]> : tensor<2x2xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%mul, %w, %c2)
  %add = mill.add(%mul, %dense)
  return %add
}

// -----

// CHECK-LABEL: @batch_norm_before_pool_and_flatten
// CHECK: [[POOL:%.+]] = mill.pool(%x){{.*}}padding = "valid"
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[POOL]], {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[RESHAPE]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @batch_norm_before_pool_and_flatten(%x: tensor<?x2x4x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[0.5, 2.0]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[1.0, 0.2]> : tensor<2xf32>
  %add = mill.add(%mul, %c2)
  %pool = mill.pool(%add) {function = "max", window = [2, 2], strides = [2, 2], padding = "valid"}
  %c3 = mill.const dense<[-1, 4]> : tensor<2xi32>
  %reshape = mill.reshape(%pool, %c3)
  %w = mill.const dense<[[-0.5, 1.5, -0.4, 0.6], [0.9, 1.0, 1.5, -0.2]]> : tensor<2x4xf32>
  %c4 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%reshape, %w, %c4)
  return %dense
}

// -----

// CHECK-LABEL: @negative_scale_before_max_pool
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[POOL:%.+]] = mill.pool([[MUL]]){{.*}}padding = "valid"
// CHECK: return [[POOL]]
func.func @negative_scale_before_max_pool(%x: tensor<1x2x2x2xf32>) -> tensor<1x1x1x2xf32> {
  %c = mill.const dense<[0.5, -2.0]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %pool = mill.pool(%mul) {function = "max", window = [2, 2], strides = [2, 2], padding = "valid"}
  return %pool
}

// -----

// CHECK-LABEL: @scale_before_mean
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1, 2], reduction = "mean"}
// CHECK: [[DENSE:%.+]] = mill.dense([[REDUCE]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @scale_before_mean(%x: tensor<1x2x3x2xf32>) -> tensor<1x2xf32> {
  %c = mill.const dense<[0.5, 1.1]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %reduce = mill.reduce(%mul) {reduction = "mean", axes = [1, 2]}
  %w = mill.const dense<[[1.3, 0.5], [-0.4, 0.6]]> : tensor<2x2xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%reduce, %w, %c2)
  return %dense
}

// -----

// CHECK-LABEL: @transpose_before_flatten
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[RESHAPE]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @transpose_before_flatten(%x: tensor<?x2x3x2xf32>) -> tensor<?x1xf32> {
  %transpose = mill.transpose(%x) {permutation = [0, 3, 1, 2]}
  %c = mill.const dense<[-1, 12]> : tensor<2xi32>
  %reshape = mill.reshape(%transpose, %c)
  %w = mill.const dense<[[-0.6, 0.5, -0.2, 1.1, 0.7, 1.4, 1.0, -0.4, 1.0, 1.0, 1.3, -0.7]]> : tensor<1x12xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%reshape, %w, %c2)
  return %dense
}

// -----

// CHECK-LABEL: @transpose_of_the_batch
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%x) {permutation = [1, 0, 2]}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[TRANSPOSE]], {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[RESHAPE]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @transpose_of_the_batch(%x: tensor<2x2x3xf32>) -> tensor<2x1xf32> {
  %transpose = mill.transpose(%x) {permutation = [1, 0, 2]}
  %c = mill.const dense<[2, 6]> : tensor<2xi32>
  %reshape = mill.reshape(%transpose, %c)
  %w = mill.const dense<[[0.2, -1.1, 0.8, 0.8, -1.3, 1.0]]> : tensor<1x6xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%reshape, %w, %c2)
  return %dense
}

// -----

// CHECK-LABEL: @scale_before_padding
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[PAD]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @scale_before_padding(%x: tensor<1x2x2x2xf32>) -> tensor<1x3x4x1xf32> {
  %c = mill.const dense<[0.6, -0.8]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[[0, 0], [2, 0], [2, 0], [0, 0]]> : tensor<4x2xi32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%mul, %c2, %c3)
  %w = mill.const dense<[[[[-1.2], [-0.2]]], [[[0.6], [-0.6]]]]> : tensor<2x1x2x1xf32>
  %c4 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c4) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @padding_of_one_axis
// CHECK: [[EXPAND_DIMS:%.+]] = mill.expand_dims(%x) {axes = [1]}
// CHECK: [[CONV:%.+]] = mill.conv([[EXPAND_DIMS]], {{%.+}}, {{%.+}}){{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @padding_of_one_axis(%x: tensor<?x?x1xf32>) -> tensor<?x1x?x1xf32> {
  %c = mill.const dense<[[0, 0], [1, 1], [0, 0]]> : tensor<3x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %expand_dims = mill.expand_dims(%pad) {axes = [1]}
  %w = mill.const dense<[[[[1.3]], [[0.4]], [[0.9]]]]> : tensor<1x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%expand_dims, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @same_padding
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @same_padding(%x: tensor<?x?x?x1xf32>) -> tensor<?x?x?x1xf32> {
  %c = mill.const dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %w = mill.const dense<[[[[-0.9]], [[1.1]], [[1.0]]], [[[-1.4]], [[-0.5]], [[1.4]]], [[[-1.4]], [[-0.7]], [[-0.2]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @same_padding_with_stride
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @same_padding_with_stride(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32> {
  %c = mill.const dense<[[0, 0], [0, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %w = mill.const dense<[[[[1.2]], [[1.2]], [[1.5]]], [[[1.0]], [[0.6]], [[0.7]]], [[[0.9]], [[0.5]], [[1.4]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c3) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @padding_on_the_wrong_side
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[PAD]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @padding_on_the_wrong_side(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32> {
  %c = mill.const dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %w = mill.const dense<[[[[0.7]], [[-0.8]], [[0.9]]], [[[0.7]], [[0.8]], [[-0.8]]], [[[0.7]], [[0.6]], [[0.2]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c3) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @stride_with_open_size
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[PAD]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @stride_with_open_size(%x: tensor<1x?x?x1xf32>) -> tensor<1x?x?x1xf32> {
  %c = mill.const dense<[[0, 0], [0, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %w = mill.const dense<[[[[-0.2]], [[0.5]], [[0.8]]], [[[1.2]], [[0.6]], [[0.6]]], [[[1.5]], [[0.3]], [[-1.1]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c3) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @even_window_with_open_size
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @even_window_with_open_size(%x: tensor<1x?x?x1xf32>) -> tensor<1x?x?x1xf32> {
  %c = mill.const dense<[[0, 0], [0, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %w = mill.const dense<[[[[1.1]], [[1.4]]], [[[-1.4]], [[0.2]]]]> : tensor<2x2x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c3) {layout = "window_in_out", strides = [2, 2], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @padding_with_a_value
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[PAD]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: return [[CONV]]
func.func @padding_with_a_value(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  %c = mill.const dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.5> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %w = mill.const dense<[[[[-0.5]], [[-1.1]], [[-1.3]]], [[[-0.3]], [[-1.4]], [[1.1]]], [[[0.4]], [[-1.3]], [[-0.5]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%pad, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  return %conv
}

// -----

// CHECK-LABEL: @zeros_never_win_after_relu
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[POOL:%.+]] = mill.pool([[CLAMP]]){{.*}}padding = "same"
// CHECK: return [[POOL]]
func.func @zeros_never_win_after_relu(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%clamp, %c, %c2)
  %pool = mill.pool(%pad) {function = "max", window = [3, 3], strides = [1, 1], padding = "valid"}
  return %pool
}

// -----

// CHECK-LABEL: @zeros_may_win
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[POOL:%.+]] = mill.pool([[PAD]]){{.*}}padding = "valid"
// CHECK: return [[POOL]]
func.func @zeros_may_win(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  %c = mill.const dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %pool = mill.pool(%pad) {function = "max", window = [3, 3], strides = [1, 1], padding = "valid"}
  return %pool
}

// -----

// CHECK-LABEL: @zeros_count_in_an_average
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[PAD:%.+]] = mill.pad([[CLAMP]], {{%.+}}, {{%.+}})
// CHECK: [[POOL:%.+]] = mill.pool([[PAD]]){{.*}}padding = "valid"
// CHECK: return [[POOL]]
func.func @zeros_count_in_an_average(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%clamp, %c, %c2)
  %pool = mill.pool(%pad) {function = "average", window = [3, 3], strides = [1, 1], padding = "valid"}
  return %pool
}
