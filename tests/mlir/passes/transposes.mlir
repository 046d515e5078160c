// RUN: litemill opt %s --split-input-file --transposes --canonicalise | FileCheck %s
// Transposes cancel across whatever can work in any order of axes.

// CHECK-LABEL: @channels_first_block
// CHECK: [[CONV:%.+]] = mill.conv(%x, {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[MUL:%.+]] = mill.mul([[CONV]], {{%.+}})
// CHECK: [[CLAMP:%.+]] = mill.clamp([[MUL]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[CONV2:%.+]] = mill.conv([[CLAMP]], {{%.+}}, {{%.+}}){{.*}}padding = "valid"
// CHECK: [[ADD:%.+]] = mill.add([[CLAMP]], [[CONV2]])
// CHECK: return [[ADD]]
func.func @channels_first_block(%x: tensor<?x3x4x2xf32>) -> tensor<?x3x4x2xf32> {
  %w = mill.const dense<[[[[0.8, 0.2], [-0.9, 1.2]]]]> : tensor<1x1x2x2xf32>
  %c = mill.const dense<0.0> : tensor<f32>
  %conv = mill.conv(%x, %w, %c) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %transpose = mill.transpose(%conv) {permutation = [0, 3, 1, 2]}
  %w2 = mill.const dense<[[[-0.2]], [[-1.2]]]> : tensor<2x1x1xf32>
  %mul = mill.mul(%transpose, %w2)
  %clamp = mill.clamp(%mul) {min = 0.0, max = inf}
  %transpose2 = mill.transpose(%clamp) {permutation = [0, 2, 3, 1]}
  %w3 = mill.const dense<[[[[-1.5, -1.1], [1.3, 1.1]]]]> : tensor<1x1x2x2xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %conv2 = mill.conv(%transpose2, %w3, %c2) {layout = "window_in_out", strides = [1, 1], dilations = [1, 1], padding = "valid"}
  %transpose3 = mill.transpose(%conv2) {permutation = [0, 3, 1, 2]}
  %add = mill.add(%clamp, %transpose3)
  %transpose4 = mill.transpose(%add) {permutation = [0, 2, 3, 1]}
  return %transpose4
}

// -----

// CHECK-LABEL: @layout_operators
// CHECK: [[PAD:%.+]] = mill.pad(%x, {{%.+}}, {{%.+}})
// CHECK: [[SLICE:%.+]] = mill.slice([[PAD]], {{%.+}}, {{%.+}}, {{%.+}})
// CHECK: [[TILE:%.+]] = mill.tile([[SLICE]], {{%.+}})
// CHECK: [[SPLIT:%.+]]:2 = mill.split([[TILE]], {{%.+}}) {axis = 2, count = 2}
// CHECK: [[CONCAT:%.+]] = mill.concat([[SPLIT]]#1, [[SPLIT]]#0) {axis = 2}
// CHECK: return [[CONCAT]]
func.func @layout_operators(%x: tensor<2x3x4xf32>) -> tensor<8x3x4xf32> {
  %transpose = mill.transpose(%x) {permutation = [2, 0, 1]}
  %c = mill.const dense<[[1, 0], [0, 2], [0, 0]]> : tensor<3x2xi32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %pad = mill.pad(%transpose, %c, %c2)
  %c3 = mill.const dense<[1, 0, -1]> : tensor<3xi32>
  %c4 = mill.const dense<[2147483647, 4, -2147483647]> : tensor<3xi32>
  %c5 = mill.const dense<[1, 1, -1]> : tensor<3xi32>
  %slice = mill.slice(%pad, %c3, %c4, %c5)
  %c6 = mill.const dense<[1, 2, 1]> : tensor<3xi32>
  %tile = mill.tile(%slice, %c6)
  %c7 = mill.const dense<[1, 3]> : tensor<2xi32>
  %split:2 = mill.split(%tile, %c7) {axis = 0, count = 2}
  %concat = mill.concat(%split#1, %split#0) {axis = 0}
  %transpose2 = mill.transpose(%concat) {permutation = [1, 2, 0]}
  return %transpose2
}

// -----

// CHECK-LABEL: @axes_are_renamed
// CHECK: [[REVERSE:%.+]] = mill.reverse(%x) {axes = [2]}
// CHECK: [[CUMULATIVE:%.+]] = mill.cumulative([[REVERSE]]) {axis = 0, reduction = "sum"}
// CHECK: [[GATHER:%.+]] = mill.gather([[CUMULATIVE]], {{%.+}}) {axis = 1}
// CHECK: [[REDUCE:%.+]] = mill.reduce([[CUMULATIVE]]) {axes = [1], keep_dims = true, reduction = "max"}
// CHECK: [[SUB:%.+]] = mill.sub([[GATHER]], [[REDUCE]])
// CHECK: return [[SUB]]
func.func @axes_are_renamed(%x: tensor<2x3x4xf32>) -> tensor<2x2x4xf32> {
  %transpose = mill.transpose(%x) {permutation = [2, 0, 1]}
  %reverse = mill.reverse(%transpose) {axes = [0]}
  %cumulative = mill.cumulative(%reverse) {reduction = "sum", axis = 1}
  %c = mill.const dense<[2, 0]> : tensor<2xi32>
  %gather = mill.gather(%cumulative, %c) {axis = 2}
  %reduce = mill.reduce(%cumulative) {reduction = "max", axes = [2], keep_dims = true}
  %sub = mill.sub(%gather, %reduce)
  %transpose2 = mill.transpose(%sub) {permutation = [1, 2, 0]}
  return %transpose2
}

// -----

// CHECK-LABEL: @global_pool
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[TANH]]) {axes = [1, 2], reduction = "mean"}
// CHECK: return [[REDUCE]]
func.func @global_pool(%x: tensor<?x3x4x2xf32>) -> tensor<?x2xf32> {
  %transpose = mill.transpose(%x) {permutation = [0, 3, 1, 2]}
  %tanh = mill.tanh(%transpose)
  %reduce = mill.reduce(%tanh) {reduction = "mean", axes = [2, 3]}
  return %reduce
}

// -----

// CHECK-LABEL: @reduction_leaves_another_order
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[TANH]]) {axes = [1], reduction = "sum"}
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose([[REDUCE]]) {permutation = [1, 0]}
// CHECK: return [[TRANSPOSE]]
func.func @reduction_leaves_another_order(%x: tensor<20x30x4xf32>) -> tensor<4x20xf32> {
  %transpose = mill.transpose(%x) {permutation = [2, 1, 0]}
  %tanh = mill.tanh(%transpose)
  %reduce = mill.reduce(%tanh) {reduction = "sum", axes = [1]}
  return %reduce
}

// -----

// CHECK-LABEL: @two_become_one
// CHECK: [[ADD:%.+]] = mill.add(%x, %y)
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose([[ADD]]) {permutation = [2, 0, 1]}
// CHECK: return [[TRANSPOSE]]
func.func @two_become_one(%x: tensor<2x3x4xf32>, %y: tensor<2x3x4xf32>) -> tensor<4x2x3xf32> {
  %transpose = mill.transpose(%x) {permutation = [2, 0, 1]}
  %transpose2 = mill.transpose(%y) {permutation = [2, 0, 1]}
  %add = mill.add(%transpose, %transpose2)
  return %add
}

// -----

// CHECK-LABEL: @different_orders
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%x) {permutation = [2, 0, 1]}
// CHECK: [[TRANSPOSE2:%.+]] = mill.transpose(%y) {permutation = [1, 2, 0]}
// CHECK: [[ADD:%.+]] = mill.add([[TRANSPOSE]], [[TRANSPOSE2]])
// CHECK: return [[ADD]]
func.func @different_orders(%x: tensor<3x3x3xf32>, %y: tensor<3x3x3xf32>) -> tensor<3x3x3xf32> {
  %transpose = mill.transpose(%x) {permutation = [2, 0, 1]}
  %transpose2 = mill.transpose(%y) {permutation = [1, 2, 0]}
  %add = mill.add(%transpose, %transpose2)
  return %add
}

// -----

// CHECK-LABEL: @operand_of_lower_rank
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%y, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul(%x, [[RESHAPE]])
// CHECK: return [[MUL]]
func.func @operand_of_lower_rank(%x: tensor<20x30xf32>, %y: tensor<20xf32>) -> tensor<20x30xf32> {
  %transpose = mill.transpose(%x) {permutation = [1, 0]}
  %mul = mill.mul(%transpose, %y)
  %transpose2 = mill.transpose(%mul) {permutation = [1, 0]}
  return %transpose2
}

// -----

// CHECK-LABEL: @softmax_pins_its_axis
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%x) {permutation = [1, 0]}
// CHECK: [[SOFTMAX:%.+]] = mill.softmax([[TRANSPOSE]])
// CHECK: [[TRANSPOSE2:%.+]] = mill.transpose([[SOFTMAX]]) {permutation = [1, 0]}
// CHECK: return [[TRANSPOSE2]]
func.func @softmax_pins_its_axis(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %transpose = mill.transpose(%x) {permutation = [1, 0]}
  %softmax = mill.softmax(%transpose)
  %transpose2 = mill.transpose(%softmax) {permutation = [1, 0]}
  return %transpose2
}

// -----

// CHECK-LABEL: @both_orders_are_needed
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose([[TANH]]) {permutation = [1, 0]}
// CHECK: return [[TANH]], [[TRANSPOSE]]
func.func @both_orders_are_needed(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<3x2xf32>) {
  %transpose = mill.transpose(%x) {permutation = [1, 0]}
  %tanh = mill.tanh(%transpose)
  %transpose2 = mill.transpose(%tanh) {permutation = [1, 0]}
  return %transpose2, %tanh
}

// -----

// CHECK-LABEL: @shape_of_a_member
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[SHAPE:%.+]] = mill.shape([[TANH]])
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: return [[TANH]], [[GATHER]]
func.func @shape_of_a_member(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<2xi32>) {
  %transpose = mill.transpose(%x) {permutation = [1, 0]}
  %tanh = mill.tanh(%transpose)
  %transpose2 = mill.transpose(%tanh) {permutation = [1, 0]}
  %shape = mill.shape(%tanh)
  return %transpose2, %shape
}
