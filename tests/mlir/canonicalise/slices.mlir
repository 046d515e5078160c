// RUN: litemill opt %s --split-input-file --canonicalise | FileCheck %s
// Taking tensors apart, and putting them together again.

// CHECK-LABEL: @merge_slices
// CHECK: [[SLICE:%.+]] = mill.slice(%x, {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: return [[SLICE]]
func.func @merge_slices(%x: tensor<?x9xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1, 1]> : tensor<2xi32>
  %c2 = mill.const dense<[2147483647, 2147483647]> : tensor<2xi32>
  %c3 = mill.const dense<[1, 2]> : tensor<2xi32>
  %slice = mill.slice(%x, %c, %c2, %c3)
  %c4 = mill.const dense<[0, -1]> : tensor<2xi32>
  %c5 = mill.const dense<[2147483647, -2147483647]> : tensor<2xi32>
  %c6 = mill.const dense<[1, -2]> : tensor<2xi32>
  %slice2 = mill.slice(%slice, %c4, %c5, %c6)
  return %slice2
}

// -----

// CHECK-LABEL: @slices_of_an_open_axis
// CHECK: [[SLICE:%.+]] = mill.slice(%x, {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: [[SLICE2:%.+]] = mill.slice([[SLICE]], {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: return [[SLICE2]]
func.func @slices_of_an_open_axis(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1, 0]> : tensor<2xi32>
  %c2 = mill.const dense<[2147483647, 2]> : tensor<2xi32>
  %c3 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice = mill.slice(%x, %c, %c2, %c3)
  %c4 = mill.const dense<[0, 0]> : tensor<2xi32>
  %c5 = mill.const dense<[-1, 2]> : tensor<2xi32>
  %c6 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice2 = mill.slice(%slice, %c4, %c5, %c6)
  return %slice2
}

// -----

// CHECK-LABEL: @block_of_slice
// CHECK: [[SLICE:%.+]] = mill.slice(%x, {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: return [[SLICE]]
func.func @block_of_slice(%x: tensor<6x4xf32>) -> tensor<2x3xf32> {
  %c = mill.const dense<[-1, 0]> : tensor<2xi32>
  %c2 = mill.const dense<[-2147483647, 4]> : tensor<2xi32>
  %c3 = mill.const dense<[-1, 1]> : tensor<2xi32>
  %slice = mill.slice(%x, %c, %c2, %c3)
  %c4 = mill.const dense<[1, 1]> : tensor<2xi32>
  %c5 = mill.const dense<[2, -1]> : tensor<2xi32>
  %dynamic_slice = mill.dynamic_slice(%slice, %c4, %c5)
  return %dynamic_slice
}

// -----

// CHECK-LABEL: @slice_within_one_part
// CHECK: return %y
func.func @slice_within_one_part(%x: tensor<?x2xf32>, %y: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %concat = mill.concat(%x, %y) {axis = 1}
  %c = mill.const dense<[0, 2]> : tensor<2xi32>
  %c2 = mill.const dense<[2147483647, 5]> : tensor<2xi32>
  %c3 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice = mill.slice(%concat, %c, %c2, %c3)
  return %slice
}

// -----

// CHECK-LABEL: @slice_across_parts
// CHECK: [[CONCAT:%.+]] = mill.concat(%x, %y) {axis = 1}
// CHECK: [[SLICE:%.+]] = mill.slice([[CONCAT]], {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: return [[SLICE]]
func.func @slice_across_parts(%x: tensor<2x2xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %concat = mill.concat(%x, %y) {axis = 1}
  %c = mill.const dense<[0, 1]> : tensor<2xi32>
  %c2 = mill.const dense<[2147483647, 4]> : tensor<2xi32>
  %c3 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice = mill.slice(%concat, %c, %c2, %c3)
  return %slice
}

// -----

// CHECK-LABEL: @element_of_pack
// CHECK: return %y
func.func @element_of_pack(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %pack = mill.pack(%x, %y) {axis = 0}
  %c = mill.const dense<[1, 0]> : tensor<2xi32>
  %c2 = mill.const dense<[2, 3]> : tensor<2xi32>
  %c3 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice = mill.slice(%pack, %c, %c2, %c3)
  %squeeze = mill.squeeze(%slice) {axes = [0]}
  return %squeeze
}

// -----

// CHECK-LABEL: @crop_of_padding
// CHECK: return %x
func.func @crop_of_padding(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<[[0, 0], [1, 2]]> : tensor<2x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %c3 = mill.const dense<[0, 1]> : tensor<2xi32>
  %c4 = mill.const dense<[2147483647, 4]> : tensor<2xi32>
  %c5 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice = mill.slice(%pad, %c3, %c4, %c5)
  return %slice
}

// -----

// CHECK-LABEL: @crop_that_keeps_padding
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[SLICE:%.+]] = mill.slice([[PAD]], {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: return [[SLICE]]
func.func @crop_that_keeps_padding(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %c = mill.const dense<[[0, 0], [1, 2]]> : tensor<2x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %c3 = mill.const dense<[0, 0]> : tensor<2xi32>
  %c4 = mill.const dense<[2147483647, 3]> : tensor<2xi32>
  %c5 = mill.const dense<[1, 1]> : tensor<2xi32>
  %slice = mill.slice(%pad, %c3, %c4, %c5)
  return %slice
}

// -----

// CHECK-LABEL: @concat_of_split
// CHECK: return %x
func.func @concat_of_split(%x: tensor<?x5xf32>) -> tensor<?x5xf32> {
  %c = mill.const dense<[2, 3]> : tensor<2xi32>
  %split:2 = mill.split(%x, %c) {axis = 1, count = 2}
  %concat = mill.concat(%split#0, %split#1) {axis = 1}
  return %concat
}

// -----

// CHECK-LABEL: @concat_in_another_order
// CHECK: [[SPLIT:%.+]]:2 = mill.split(%x, {{%.+}}) {axis = 1, count = 2}
// CHECK: [[CONCAT:%.+]] = mill.concat([[SPLIT]]#1, [[SPLIT]]#0) {axis = 1}
// CHECK: return [[CONCAT]]
func.func @concat_in_another_order(%x: tensor<2x5xf32>) -> tensor<2x5xf32> {
  %c = mill.const dense<[2, 3]> : tensor<2xi32>
  %split:2 = mill.split(%x, %c) {axis = 1, count = 2}
  %concat = mill.concat(%split#1, %split#0) {axis = 1}
  return %concat
}

// -----

// CHECK-LABEL: @concat_along_another_axis
// CHECK: [[SPLIT:%.+]]:2 = mill.split(%x, {{%.+}}) {axis = 1, count = 2}
// CHECK: [[CONCAT:%.+]] = mill.concat([[SPLIT]]#0, [[SPLIT]]#1) {axis = 0}
// CHECK: return [[CONCAT]]
func.func @concat_along_another_axis(%x: tensor<2x4xf32>) -> tensor<4x2xf32> {
  %c = mill.const dense<[2, 2]> : tensor<2xi32>
  %split:2 = mill.split(%x, %c) {axis = 1, count = 2}
  %concat = mill.concat(%split#0, %split#1) {axis = 0}
  return %concat
}

// -----

// CHECK-LABEL: @adjacent_slices
// CHECK: [[SLICE:%.+]] = mill.slice(%x, {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: return [[SLICE]]
func.func @adjacent_slices(%x: tensor<6xf32>) -> tensor<4xf32> {
  %c = mill.const dense<[1]> : tensor<1xi32>
  %c2 = mill.const dense<[3]> : tensor<1xi32>
  %c3 = mill.const dense<[1]> : tensor<1xi32>
  %slice = mill.slice(%x, %c, %c2, %c3)
  %c4 = mill.const dense<[3]> : tensor<1xi32>
  %c5 = mill.const dense<[5]> : tensor<1xi32>
  %c6 = mill.const dense<[1]> : tensor<1xi32>
  %slice2 = mill.slice(%x, %c4, %c5, %c6)
  %concat = mill.concat(%slice, %slice2) {axis = 0}
  return %concat
}

// -----

// CHECK-LABEL: @split_of_concat
// CHECK: return %x, %y
func.func @split_of_concat(%x: tensor<2x2xf32>, %y: tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x3xf32>) {
  %concat = mill.concat(%x, %y) {axis = 1}
  %c = mill.const dense<[2, 3]> : tensor<2xi32>
  %split:2 = mill.split(%concat, %c) {axis = 1, count = 2}
  return %split#0, %split#1
}

// -----

// CHECK-LABEL: @split_at_another_place
// CHECK: [[CONCAT:%.+]] = mill.concat(%x, %y) {axis = 1}
// CHECK: [[SPLIT:%.+]]:2 = mill.split([[CONCAT]], {{%.+}}) {axis = 1, count = 2}
// CHECK: return [[SPLIT]]#0, [[SPLIT]]#1
func.func @split_at_another_place(%x: tensor<2x2xf32>, %y: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2xf32>) {
  %concat = mill.concat(%x, %y) {axis = 1}
  %c = mill.const dense<[3, 2]> : tensor<2xi32>
  %split:2 = mill.split(%concat, %c) {axis = 1, count = 2}
  return %split#0, %split#1
}

// -----

// CHECK-LABEL: @pack_of_unpack
// CHECK: return %x
func.func @pack_of_unpack(%x: tensor<?x2x3xf32>) -> tensor<?x2x3xf32> {
  %c = mill.const dense<[1, 1]> : tensor<2xi32>
  %split:2 = mill.split(%x, %c) {axis = 1, count = 2}
  %squeeze = mill.squeeze(%split#0) {axes = [1]}
  %squeeze2 = mill.squeeze(%split#1) {axes = [1]}
  %pack = mill.pack(%squeeze, %squeeze2) {axis = 1}
  return %pack
}

// -----

// CHECK-LABEL: @pack_along_another_axis
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%x) {permutation = [0, 2, 1]}
// CHECK: return [[TRANSPOSE]]
func.func @pack_along_another_axis(%x: tensor<4x2x3xf32>) -> tensor<4x3x2xf32> {
  %c = mill.const dense<[1, 1]> : tensor<2xi32>
  %split:2 = mill.split(%x, %c) {axis = 1, count = 2}
  %squeeze = mill.squeeze(%split#0) {axes = [1]}
  %squeeze2 = mill.squeeze(%split#1) {axes = [1]}
  %pack = mill.pack(%squeeze, %squeeze2) {axis = 2}
  return %pack
}

// -----

// CHECK-LABEL: @pack_of_gathers
// CHECK: [[GATHER:%.+]] = mill.gather(%x, {{%.+}}) {axis = 0}
// CHECK: return [[GATHER]]
func.func @pack_of_gathers(%x: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %c = mill.const dense<2> : tensor<i32>
  %gather = mill.gather(%x, %c) {axis = 0}
  %c2 = mill.const dense<0> : tensor<i32>
  %gather2 = mill.gather(%x, %c2) {axis = 0}
  %pack = mill.pack(%gather, %gather2) {axis = 0}
  return %pack
}

// -----

// CHECK-LABEL: @gathers_packed_along_another_axis
// CHECK: [[GATHER:%.+]] = mill.gather(%x, {{%.+}}) {axis = 0}
// CHECK: [[GATHER2:%.+]] = mill.gather(%x, {{%.+}}) {axis = 0}
// CHECK: [[PACK:%.+]] = mill.pack([[GATHER]], [[GATHER2]]) {axis = 1}
// CHECK: return [[PACK]]
func.func @gathers_packed_along_another_axis(%x: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %c = mill.const dense<2> : tensor<i32>
  %gather = mill.gather(%x, %c) {axis = 0}
  %c2 = mill.const dense<0> : tensor<i32>
  %gather2 = mill.gather(%x, %c2) {axis = 0}
  %pack = mill.pack(%gather, %gather2) {axis = 1}
  return %pack
}

// -----

// CHECK-LABEL: @merge_concats
// CHECK: [[CONCAT:%.+]] = mill.concat(%x, %y, %x) {axis = 1}
// CHECK: return [[CONCAT]]
func.func @merge_concats(%x: tensor<2x2xf32>, %y: tensor<2x3xf32>) -> tensor<2x7xf32> {
  %concat = mill.concat(%x, %y) {axis = 1}
  %concat2 = mill.concat(%concat, %x) {axis = 1}
  return %concat2
}

// -----

// CHECK-LABEL: @concats_along_two_axes
// CHECK: [[CONCAT:%.+]] = mill.concat(%x, %x) {axis = 0}
// CHECK: [[CONCAT2:%.+]] = mill.concat([[CONCAT]], %y) {axis = 1}
// CHECK: return [[CONCAT2]]
func.func @concats_along_two_axes(%x: tensor<2x2xf32>, %y: tensor<4x3xf32>) -> tensor<4x5xf32> {
  %concat = mill.concat(%x, %x) {axis = 0}
  %concat2 = mill.concat(%concat, %y) {axis = 1}
  return %concat2
}

// -----

// CHECK-LABEL: @merge_pads
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: return [[PAD]]
func.func @merge_pads(%x: tensor<?x2xf32>) -> tensor<?x5xf32> {
  %c = mill.const dense<[[1, 0], [0, 1]]> : tensor<2x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %c3 = mill.const dense<[[0, 2], [1, 1]]> : tensor<2x2xi32>
  %c4 = mill.const dense<0.0> : tensor<f32>
  %pad2 = mill.pad(%pad, %c3, %c4)
  return %pad2
}

// -----

// CHECK-LABEL: @pads_with_two_values
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[PAD2:%.+]] = mill.pad([[PAD]], {{%.+}}, {{%.+}})
// CHECK: return [[PAD2]]
func.func @pads_with_two_values(%x: tensor<?x2xf32>) -> tensor<?x5xf32> {
  %c = mill.const dense<[[1, 0], [0, 1]]> : tensor<2x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%x, %c, %c2)
  %c3 = mill.const dense<[[0, 2], [1, 1]]> : tensor<2x2xi32>
  %c4 = mill.const dense<1.0> : tensor<f32>
  %pad2 = mill.pad(%pad, %c3, %c4)
  return %pad2
}

// -----

// CHECK-LABEL: @merge_reverses
// CHECK: [[REVERSE:%.+]] = mill.reverse(%x) {axes = [0]}
// CHECK: return [[REVERSE]]
func.func @merge_reverses(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %reverse = mill.reverse(%x) {axes = [0, 1]}
  %reverse2 = mill.reverse(%reverse) {axes = [1]}
  return %reverse2
}

// -----

// CHECK-LABEL: @gather_of_everything
// CHECK: return %x
func.func @gather_of_everything(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<[0, 1, 2]> : tensor<3xi32>
  %gather = mill.gather(%x, %c) {axis = 1}
  return %gather
}

// -----

// CHECK-LABEL: @gather_in_another_order
// CHECK: [[GATHER:%.+]] = mill.gather(%x, {{%.+}}) {axis = 1}
// CHECK: return [[GATHER]]
func.func @gather_in_another_order(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<[0, 2, 1]> : tensor<3xi32>
  %gather = mill.gather(%x, %c) {axis = 1}
  return %gather
}
