// RUN: litemill opt %s --split-input-file --canonicalise --cse --recognise | FileCheck %s
// Dilated convolutions and upsampling.

// CHECK-LABEL: @dilated_conv
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}dilations = [2, 2]{{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @dilated_conv(%x: tensor<?x5x5x1xf32>) -> tensor<?x5x5x1xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[[2, 3], [2, 3]]> : tensor<2x2xi32>
  %space_to_batch = mill.space_to_batch(%x, %c, %c2)
  %w = mill.const dense<[[[[-1.0]], [[-1.4]], [[1.0]]], [[[-1.1]], [[-1.1]], [[-1.3]]], [[[-1.0]], [[1.4]], [[-0.3]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%space_to_batch, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %c4 = mill.const dense<[2, 2]> : tensor<2xi32>
  %c5 = mill.const dense<[[0, 1], [0, 1]]> : tensor<2x2xi32>
  %batch_to_space = mill.batch_to_space(%conv, %c4, %c5)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @bias_in_between
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}dilations = [2, 2]{{.*}}padding = "valid"
// CHECK: [[ADD:%.+]] = mill.add([[CONV]], {{%.+}})
// CHECK: [[CLAMP:%.+]] = mill.clamp([[ADD]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @bias_in_between(%x: tensor<1x6x6x1xf32>) -> tensor<1x4x4x2xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %space_to_batch = mill.space_to_batch(%x, %c, %c2)
  %w = mill.const dense<[[[[0.7, 0.8]], [[1.5, 1.2]]], [[[-0.6, 0.9]], [[-1.1, 1.1]]]]> : tensor<2x2x1x2xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%space_to_batch, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %c4 = mill.const dense<[0.7, 0.5]> : tensor<2xf32>
  %add = mill.add(%conv, %c4)
  %clamp = mill.clamp(%add) {min = 0.0, max = inf}
  %c5 = mill.const dense<[2, 2]> : tensor<2xi32>
  %c6 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %batch_to_space = mill.batch_to_space(%clamp, %c5, %c6)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @uneven_padding
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}dilations = [2, 2]
// CHECK: return [[CONV]]
func.func @uneven_padding(%x: tensor<1x4x4x1xf32>) -> tensor<1x6x5x1xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[[4, 0], [1, 3]]> : tensor<2x2xi32>
  %space_to_batch = mill.space_to_batch(%x, %c, %c2)
  %w = mill.const dense<[[[[0.7]], [[-0.5]]], [[[-0.4]], [[-1.1]]]]> : tensor<2x2x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%space_to_batch, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %c4 = mill.const dense<[2, 2]> : tensor<2xi32>
  %c5 = mill.const dense<[[0, 0], [1, 0]]> : tensor<2x2xi32>
  %batch_to_space = mill.batch_to_space(%conv, %c4, %c5)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @crop_beyond_the_padding
// CHECK: [[SPACE_TO_BATCH:%.+]] = mill.space_to_batch(%x, {{%.+}}, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[SPACE_TO_BATCH]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[BATCH_TO_SPACE:%.+]] = mill.batch_to_space([[CONV]], {{%.+}}, {{%.+}})
// CHECK: return [[BATCH_TO_SPACE]]
func.func @crop_beyond_the_padding(%x: tensor<1x6x6x1xf32>) -> tensor<1x3x4x1xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %space_to_batch = mill.space_to_batch(%x, %c, %c2)
  %w = mill.const dense<[[[[1.3]], [[0.8]]], [[[-0.3]], [[1.2]]]]> : tensor<2x2x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%space_to_batch, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %c4 = mill.const dense<[2, 2]> : tensor<2xi32>
  %c5 = mill.const dense<[[1, 0], [0, 0]]> : tensor<2x2xi32>
  %batch_to_space = mill.batch_to_space(%conv, %c4, %c5)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @same_padding_inside
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}dilations = [2, 2]{{.*}}padding = "same"
// CHECK: return [[CONV]]
func.func @same_padding_inside(%x: tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %space_to_batch = mill.space_to_batch(%x, %c, %c2)
  %w = mill.const dense<[[[[-0.9]], [[0.7]], [[-1.4]]], [[[-1.5]], [[-0.4]], [[-0.9]]], [[[0.4]], [[-0.2]], [[1.3]]]]> : tensor<3x3x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%space_to_batch, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "same"}
  %c4 = mill.const dense<[2, 2]> : tensor<2xi32>
  %c5 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %batch_to_space = mill.batch_to_space(%conv, %c4, %c5)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @constant_for_each_row
// CHECK: [[SPACE_TO_BATCH:%.+]] = mill.space_to_batch(%x, {{%.+}}, {{%.+}})
// CHECK: [[CONV:%.+]] = mill.conv([[SPACE_TO_BATCH]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[MUL:%.+]] = mill.mul([[CONV]], {{%.+}})
// CHECK: [[BATCH_TO_SPACE:%.+]] = mill.batch_to_space([[MUL]], {{%.+}}, {{%.+}})
// CHECK: return [[BATCH_TO_SPACE]]
func.func @constant_for_each_row(%x: tensor<1x6x6x1xf32>) -> tensor<1x4x4x1xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %space_to_batch = mill.space_to_batch(%x, %c, %c2)
  %w = mill.const dense<[[[[-0.3]], [[0.5]]], [[[0.5]], [[0.6]]]]> : tensor<2x2x1x1xf32>
  %c3 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%space_to_batch, %w, %c3) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %w2 = mill.const dense<[[[0.6]], [[1.4]]]> : tensor<2x1x1xf32>
  %mul = mill.mul(%conv, %w2)
  %c4 = mill.const dense<[2, 2]> : tensor<2xi32>
  %c5 = mill.const dense<[[0, 0], [0, 0]]> : tensor<2x2xi32>
  %batch_to_space = mill.batch_to_space(%mul, %c4, %c5)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @one_axis_of_open_size
// CHECK: [[EXPAND_DIMS:%.+]] = mill.expand_dims(%x) {axes = [1]}
// CHECK: [[CONV:%.+]] = mill.conv([[EXPAND_DIMS]], {{%.+}}, {{%.+}}){{.*}}dilations = [1, 2]{{.*}}padding = "same"
// CHECK: [[SQUEEZE:%.+]] = mill.squeeze([[CONV]]) {axes = [1]}
// CHECK: return [[SQUEEZE]]
func.func @one_axis_of_open_size(%x: tensor<?x?x2xf32>) -> tensor<?x?x1xf32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<1> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %neg = mill.neg(%gather)
  %c2 = mill.const dense<2> : tensor<i32>
  %floor_mod = mill.floor_mod(%neg, %c2)
  %c3 = mill.const dense<2> : tensor<i32>
  %add = mill.add(%floor_mod, %c3)
  %c4 = mill.const dense<2> : tensor<i32>
  %pack = mill.pack(%c4, %add) {axis = 0}
  %c5 = mill.const dense<[1, 2]> : tensor<2xi32>
  %reshape = mill.reshape(%pack, %c5)
  %c6 = mill.const dense<[2]> : tensor<1xi32>
  %space_to_batch = mill.space_to_batch(%x, %c6, %reshape)
  %expand_dims = mill.expand_dims(%space_to_batch) {axes = [1]}
  %w = mill.const dense<[[[[-1.0], [0.9]], [[1.1], [1.5]], [[0.8], [0.9]]]]> : tensor<1x3x2x1xf32>
  %c7 = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%expand_dims, %w, %c7) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %squeeze = mill.squeeze(%conv) {axes = [1]}
  %c8 = mill.const dense<0> : tensor<i32>
  %pack2 = mill.pack(%c8, %floor_mod) {axis = 0}
  %c9 = mill.const dense<[1, 2]> : tensor<2xi32>
  %reshape2 = mill.reshape(%pack2, %c9)
  %c10 = mill.const dense<[2]> : tensor<1xi32>
  %batch_to_space = mill.batch_to_space(%squeeze, %c10, %reshape2)
  return %batch_to_space
}

// -----

// CHECK-LABEL: @upsampling_by_tiles
// CHECK: [[RESIZE:%.+]] = mill.resize(%x, {{%.+}}) {interpolation = "nearest", sampling = "half_pixel"}
// CHECK: return [[RESIZE]]
func.func @upsampling_by_tiles(%x: tensor<?x2x3x2xf32>) -> tensor<?x4x9x2xf32> {
  %expand_dims = mill.expand_dims(%x) {axes = [2]}
  %c = mill.const dense<[1, 1, 2, 1, 1]> : tensor<5xi32>
  %tile = mill.tile(%expand_dims, %c)
  %c2 = mill.const dense<[-1, 4, 3, 2]> : tensor<4xi32>
  %reshape = mill.reshape(%tile, %c2)
  %expand_dims2 = mill.expand_dims(%reshape) {axes = [3]}
  %c3 = mill.const dense<[1, 1, 1, 3, 1]> : tensor<5xi32>
  %tile2 = mill.tile(%expand_dims2, %c3)
  %c4 = mill.const dense<[-1, 4, 9, 2]> : tensor<4xi32>
  %reshape2 = mill.reshape(%tile2, %c4)
  return %reshape2
}

// -----

// CHECK-LABEL: @upsampling_by_broadcast
// CHECK: [[RESIZE:%.+]] = mill.resize(%x, {{%.+}}) {interpolation = "nearest", sampling = "half_pixel"}
// CHECK: return [[RESIZE]]
func.func @upsampling_by_broadcast(%x: tensor<1x2x3x2xf32>) -> tensor<1x4x6x2xf32> {
  %expand_dims = mill.expand_dims(%x) {axes = [2, 4]}
  %c = mill.const dense<[1, 2, 2, 3, 2, 2]> : tensor<6xi32>
  %broadcast = mill.broadcast(%expand_dims, %c)
  %c2 = mill.const dense<[1, 4, 6, 2]> : tensor<4xi32>
  %reshape = mill.reshape(%broadcast, %c2)
  return %reshape
}

// -----

// CHECK-LABEL: @upsampling_by_stacking
// CHECK: [[RESIZE:%.+]] = mill.resize(%x, {{%.+}}) {interpolation = "nearest", sampling = "half_pixel"}
// CHECK: return [[RESIZE]]
func.func @upsampling_by_stacking(%x: tensor<1x2x3x2xf32>) -> tensor<1x2x6x2xf32> {
  %pack = mill.pack(%x, %x) {axis = 3}
  %c = mill.const dense<[1, 2, 6, 2]> : tensor<4xi32>
  %reshape = mill.reshape(%pack, %c)
  return %reshape
}

// -----

// CHECK-LABEL: @repeated_images
// CHECK: [[PACK:%.+]] = mill.pack(%x, %x) {axis = 1}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[PACK]], {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @repeated_images(%x: tensor<1x2x3x2xf32>) -> tensor<1x4x3x2xf32> {
  %pack = mill.pack(%x, %x) {axis = 1}
  %c = mill.const dense<[1, 4, 3, 2]> : tensor<4xi32>
  %reshape = mill.reshape(%pack, %c)
  return %reshape
}

// -----

// CHECK-LABEL: @interleaved_images
// CHECK: [[PACK:%.+]] = mill.pack(%x, %y) {axis = 3}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[PACK]], {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @interleaved_images(%x: tensor<1x2x3x2xf32>, %y: tensor<1x2x3x2xf32>) -> tensor<1x2x6x2xf32> {
  %pack = mill.pack(%x, %y) {axis = 3}
  %c = mill.const dense<[1, 2, 6, 2]> : tensor<4xi32>
  %reshape = mill.reshape(%pack, %c)
  return %reshape
}
