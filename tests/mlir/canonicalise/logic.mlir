// RUN: litemill opt %s --split-input-file --canonicalise | FileCheck %s
// Comparisons, selections and broadcasts.

// CHECK-LABEL: @negated_integer_comparison
// CHECK: [[GE:%.+]] = mill.ge(%x, {{%.+}})
// CHECK: return [[GE]]
func.func @negated_integer_comparison(%x: tensor<?xi32>) -> tensor<?xi1> {
  %c = mill.const dense<2> : tensor<i32>
  %lt = mill.lt(%x, %c)
  %not = mill.not(%lt)
  return %not
}

// -----

// CHECK-LABEL: @negated_float_comparison_keeps_nan
// CHECK: [[LOG:%.+]] = mill.log(%x)
// CHECK: [[LT:%.+]] = mill.lt([[LOG]], {{%.+}})
// CHECK: [[NOT:%.+]] = mill.not([[LT]])
// CHECK: return [[NOT]]
func.func @negated_float_comparison_keeps_nan(%x: tensor<?xf32>) -> tensor<?xi1> {
  %log = mill.log(%x)
  %c = mill.const dense<1.0> : tensor<f32>
  %lt = mill.lt(%log, %c)
  %not = mill.not(%lt)
  return %not
}

// -----

// CHECK-LABEL: @negated_condition
// CHECK: [[SELECT:%.+]] = mill.select(%c, %y, %x)
// CHECK: return [[SELECT]]
func.func @negated_condition(%c: tensor<3xi1>, %x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %not = mill.not(%c)
  %select = mill.select(%not, %x, %y)
  return %select
}

// -----

// CHECK-LABEL: @constant_condition
// CHECK: return %x
func.func @constant_condition(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %c = mill.const dense<true> : tensor<3xi1>
  %select = mill.select(%c, %x, %y)
  return %select
}

// -----

// CHECK-LABEL: @constant_condition_that_widens
// CHECK: [[SELECT:%.+]] = mill.select({{%.+}}, %x, %y)
// CHECK: return [[SELECT]]
func.func @constant_condition_that_widens(%x: tensor<1xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %c = mill.const dense<true> : tensor<i1>
  %select = mill.select(%c, %x, %y)
  return %select
}

// -----

// CHECK-LABEL: @positions_are_never_negative
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[RANGE:%.+]] = mill.range({{%.+}}, [[GATHER]], {{%.+}})
// CHECK: return [[RANGE]]
func.func @positions_are_never_negative(%x: tensor<?xf32>) -> tensor<?xi32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %c2 = mill.const dense<0> : tensor<i32>
  %c3 = mill.const dense<1> : tensor<i32>
  %range = mill.range(%c2, %gather, %c3)
  %c4 = mill.const dense<0> : tensor<i32>
  %lt = mill.lt(%range, %c4)
  %c5 = mill.const dense<9> : tensor<i32>
  %add = mill.add(%range, %c5)
  %select = mill.select(%lt, %add, %range)
  return %select
}

// -----

// CHECK-LABEL: @tokens_may_be_negative
// CHECK: [[LT:%.+]] = mill.lt(%i, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add(%i, {{%.+}})
// CHECK: [[SELECT:%.+]] = mill.select([[LT]], [[ADD]], %i)
// CHECK: return [[SELECT]]
func.func @tokens_may_be_negative(%i: tensor<?xi32>) -> tensor<?xi32> {
  %c = mill.const dense<0> : tensor<i32>
  %lt = mill.lt(%i, %c)
  %c2 = mill.const dense<9> : tensor<i32>
  %add = mill.add(%i, %c2)
  %select = mill.select(%lt, %add, %i)
  return %select
}

// -----

// CHECK-LABEL: @boolean_round_trip
// CHECK: return %c
func.func @boolean_round_trip(%c: tensor<?xi1>) -> tensor<?xi1> {
  %cast = mill.cast(%c) {to = i32}
  %c2 = mill.const dense<0> : tensor<i32>
  %ne = mill.ne(%cast, %c2)
  return %ne
}

// -----

// CHECK-LABEL: @implicit_broadcast
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[MUL:%.+]] = mill.mul(%x, [[REDUCE]])
// CHECK: return [[MUL]]
func.func @implicit_broadcast(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %shape = mill.shape(%x)
  %broadcast = mill.broadcast(%reduce, %shape)
  %mul = mill.mul(%x, %broadcast)
  return %mul
}

// -----

// CHECK-LABEL: @tile_of_unit_axis
// CHECK: [[ADD:%.+]] = mill.add(%x, %y)
// CHECK: return [[ADD]]
func.func @tile_of_unit_axis(%x: tensor<2x3xf32>, %y: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %c = mill.const dense<[1, 3]> : tensor<2xi32>
  %tile = mill.tile(%y, %c)
  %add = mill.add(%x, %tile)
  return %add
}

// -----

// CHECK-LABEL: @tile_of_longer_axis
// CHECK: [[TILE:%.+]] = mill.tile(%y, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add(%x, [[TILE]])
// CHECK: return [[ADD]]
func.func @tile_of_longer_axis(%x: tensor<2x4xf32>, %y: tensor<2x2xf32>) -> tensor<2x4xf32> {
  %c = mill.const dense<[1, 2]> : tensor<2xi32>
  %tile = mill.tile(%y, %c)
  %add = mill.add(%x, %tile)
  return %add
}

// -----

// CHECK-LABEL: @broadcast_that_sets_the_shape
// CHECK: [[BROADCAST:%.+]] = mill.broadcast(%y, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add(%x, [[BROADCAST]])
// CHECK: return [[ADD]]
func.func @broadcast_that_sets_the_shape(%x: tensor<2x1xf32>, %y: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %c = mill.const dense<[2, 3]> : tensor<2xi32>
  %broadcast = mill.broadcast(%y, %c)
  %add = mill.add(%x, %broadcast)
  return %add
}

// -----

// CHECK-LABEL: @open_size_may_be_one
// CHECK: [[SHAPE:%.+]] = mill.shape(%y)
// CHECK: [[BROADCAST:%.+]] = mill.broadcast(%z, [[SHAPE]])
// CHECK: [[ADD:%.+]] = mill.add(%x, [[BROADCAST]])
// CHECK: return [[ADD]]
func.func @open_size_may_be_one(%x: tensor<?xf32>, %y: tensor<?xf32>, %z: tensor<1xf32>) -> tensor<?xf32> {
  %shape = mill.shape(%y)
  %broadcast = mill.broadcast(%z, %shape)
  %add = mill.add(%x, %broadcast)
  return %add
}

// -----

// CHECK-LABEL: @mask_with_all_true
// CHECK: [[SELECT:%.+]] = mill.select(%m, %x, {{%.+}})
// CHECK: return [[SELECT]]
func.func @mask_with_all_true(%x: tensor<?x?xf32>, %m: tensor<?x1xi1>) -> tensor<?x?xf32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<true> : tensor<i1>
  %broadcast = mill.broadcast(%c, %shape)
  %and = mill.and(%broadcast, %m)
  %c2 = mill.const dense<0.0> : tensor<f32>
  %select = mill.select(%and, %x, %c2)
  return %select
}

// -----

// CHECK-LABEL: @filled_indices_are_not_negative
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[BROADCAST:%.+]] = mill.broadcast({{%.+}}, [[SHAPE]])
// CHECK: return [[BROADCAST]]
func.func @filled_indices_are_not_negative(%x: tensor<?x?xf32>) -> tensor<?x?xi32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<0> : tensor<i32>
  %broadcast = mill.broadcast(%c, %shape)
  %c2 = mill.const dense<0> : tensor<i32>
  %lt = mill.lt(%broadcast, %c2)
  %c3 = mill.const dense<2> : tensor<i32>
  %add = mill.add(%broadcast, %c3)
  %select = mill.select(%lt, %add, %broadcast)
  return %select
}

// -----

// CHECK-LABEL: @broadcast_last
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[BROADCAST:%.+]] = mill.broadcast({{%.+}}, [[SHAPE]])
// CHECK: return [[BROADCAST]]
func.func @broadcast_last(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<2.0> : tensor<f32>
  %broadcast = mill.broadcast(%c, %shape)
  %c2 = mill.const dense<3.0> : tensor<f32>
  %mul = mill.mul(%broadcast, %c2)
  %tanh = mill.tanh(%mul)
  return %tanh
}

// -----

// CHECK-LABEL: @merge_broadcasts
// CHECK: [[BROADCAST:%.+]] = mill.broadcast(%x, {{%.+}})
// CHECK: return [[BROADCAST]]
func.func @merge_broadcasts(%x: tensor<1xf32>) -> tensor<2x3xf32> {
  %c = mill.const dense<[3]> : tensor<1xi32>
  %broadcast = mill.broadcast(%x, %c)
  %c2 = mill.const dense<[2, 3]> : tensor<2xi32>
  %broadcast2 = mill.broadcast(%broadcast, %c2)
  return %broadcast2
}

// -----

// CHECK-LABEL: @shape_of_broadcast
// CHECK: [[ABS:%.+]] = mill.abs(%s)
// CHECK: return [[ABS]]
func.func @shape_of_broadcast(%s: tensor<2xi32>) -> tensor<2xi32> {
  %abs = mill.abs(%s)
  %c = mill.const dense<1.0> : tensor<f32>
  %broadcast = mill.broadcast(%c, %abs)
  %shape = mill.shape(%broadcast)
  return %shape
}

// -----

// CHECK-LABEL: @gather_of_fill
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[CONCAT:%.+]] = mill.concat([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[BROADCAST:%.+]] = mill.broadcast({{%.+}}, [[CONCAT]])
// CHECK: return [[BROADCAST]]
func.func @gather_of_fill(%x: tensor<?x?xf32>) -> tensor<?x?x3xf32> {
  %w = mill.const dense<[[-1.4, -1.0, 0.7], [-1.0, -0.6, 1.1]]> : tensor<2x3xf32>
  %shape = mill.shape(%x)
  %c = mill.const dense<1> : tensor<i32>
  %broadcast = mill.broadcast(%c, %shape)
  %gather = mill.gather(%w, %broadcast) {axis = 0}
  return %gather
}

// -----

// CHECK-LABEL: @same_operands
// CHECK-NOT: mill.or
// CHECK: mill.xor(%mask, %mask)
func.func @same_operands(%mask: tensor<?xi1>) -> tensor<?xi1> {
  %either = mill.or(%mask, %mask)
  %y = mill.xor(%either, %mask)
  return %y
}
