// RUN: litemill opt %s --split-input-file --shapes | FileCheck %s
// Each size comes from the earliest tensor that has it, once.

// CHECK-LABEL: @shape_of_a_later_tensor
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[BROADCAST:%.+]] = mill.broadcast({{%.+}}, [[SHAPE]])
// CHECK: return [[BROADCAST]], [[TANH]]
func.func @shape_of_a_later_tensor(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %tanh = mill.tanh(%x)
  %shape = mill.shape(%tanh)
  %c = mill.const dense<1.0> : tensor<f32>
  %broadcast = mill.broadcast(%c, %shape)
  return %broadcast, %tanh
}

// -----

// CHECK-LABEL: @sizes_in_a_run
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[CONCAT:%.+]] = mill.concat([[GATHER]], {{%.+}}) {axis = 0}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[TANH]], [[CONCAT]])
// CHECK: return [[RESHAPE]]
func.func @sizes_in_a_run(%x: tensor<?x?x4xf32>) -> tensor<?x?x2x2xf32> {
  %tanh = mill.tanh(%x)
  %shape = mill.shape(%tanh)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %shape2 = mill.shape(%tanh)
  %c2 = mill.const dense<1> : tensor<i32>
  %gather2 = mill.gather(%shape2, %c2) {axis = 0}
  %c3 = mill.const dense<2> : tensor<i32>
  %c4 = mill.const dense<2> : tensor<i32>
  %pack = mill.pack(%gather, %gather2, %c3, %c4) {axis = 0}
  %reshape = mill.reshape(%tanh, %pack)
  return %reshape
}

// -----

// CHECK-LABEL: @computed_once
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[CONCAT:%.+]] = mill.concat([[GATHER]], {{%.+}}) {axis = 0}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[TANH]], [[CONCAT]])
// CHECK: [[RESHAPE2:%.+]] = mill.reshape(%x, [[CONCAT]])
// CHECK: return [[RESHAPE]], [[RESHAPE2]]
func.func @computed_once(%x: tensor<?x?x4xf32>) -> (tensor<?x?x2x2xf32>, tensor<?x?x2x2xf32>) {
  %tanh = mill.tanh(%x)
  %shape = mill.shape(%tanh)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %shape2 = mill.shape(%tanh)
  %c2 = mill.const dense<1> : tensor<i32>
  %gather2 = mill.gather(%shape2, %c2) {axis = 0}
  %c3 = mill.const dense<2> : tensor<i32>
  %c4 = mill.const dense<2> : tensor<i32>
  %pack = mill.pack(%gather, %gather2, %c3, %c4) {axis = 0}
  %reshape = mill.reshape(%tanh, %pack)
  %shape3 = mill.shape(%x)
  %c5 = mill.const dense<0> : tensor<i32>
  %gather3 = mill.gather(%shape3, %c5) {axis = 0}
  %shape4 = mill.shape(%x)
  %c6 = mill.const dense<1> : tensor<i32>
  %gather4 = mill.gather(%shape4, %c6) {axis = 0}
  %c7 = mill.const dense<2> : tensor<i32>
  %c8 = mill.const dense<2> : tensor<i32>
  %pack2 = mill.pack(%gather3, %gather4, %c7, %c8) {axis = 0}
  %reshape2 = mill.reshape(%x, %pack2)
  return %reshape, %reshape2
}

// -----

// CHECK-LABEL: @product_of_sizes
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[GATHER2:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[MUL:%.+]] = mill.mul([[GATHER]], [[GATHER2]])
// CHECK: [[GATHER3:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[PACK:%.+]] = mill.pack([[MUL]], [[GATHER3]]) {axis = 0}
// CHECK: [[RESHAPE:%.+]] = mill.reshape([[TANH]], [[PACK]])
// CHECK: return [[RESHAPE]]
func.func @product_of_sizes(%x: tensor<?x?x?xf32>) -> tensor<?x?xf32> {
  %tanh = mill.tanh(%x)
  %shape = mill.shape(%tanh)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %shape2 = mill.shape(%tanh)
  %c2 = mill.const dense<1> : tensor<i32>
  %gather2 = mill.gather(%shape2, %c2) {axis = 0}
  %mul = mill.mul(%gather, %gather2)
  %shape3 = mill.shape(%tanh)
  %c3 = mill.const dense<2> : tensor<i32>
  %gather3 = mill.gather(%shape3, %c3) {axis = 0}
  %pack = mill.pack(%mul, %gather3) {axis = 0}
  %reshape = mill.reshape(%tanh, %pack)
  return %reshape
}

// -----

// CHECK-LABEL: @multiples_of_sizes
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[CONCAT:%.+]] = mill.concat([[GATHER]], {{%.+}}) {axis = 0}
// CHECK: [[MUL:%.+]] = mill.mul([[CONCAT]], {{%.+}})
// CHECK: return [[MUL]]
func.func @multiples_of_sizes(%x: tensor<?x?x?x2xf32>) -> tensor<4xi32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %shape2 = mill.shape(%x)
  %c2 = mill.const dense<1> : tensor<i32>
  %gather2 = mill.gather(%shape2, %c2) {axis = 0}
  %c3 = mill.const dense<2> : tensor<i32>
  %mul = mill.mul(%gather2, %c3)
  %shape3 = mill.shape(%x)
  %c4 = mill.const dense<2> : tensor<i32>
  %gather3 = mill.gather(%shape3, %c4) {axis = 0}
  %c5 = mill.const dense<2> : tensor<i32>
  %mul2 = mill.mul(%gather3, %c5)
  %c6 = mill.const dense<8> : tensor<i32>
  %pack = mill.pack(%gather, %mul, %mul2, %c6) {axis = 0}
  return %pack
}

// -----

// CHECK-LABEL: @two_open_sizes_differ
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[SHAPE2:%.+]] = mill.shape(%y)
// CHECK: return [[SHAPE]], [[SHAPE2]]
func.func @two_open_sizes_differ(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<1xi32>, tensor<1xi32>) {
  %shape = mill.shape(%x)
  %shape2 = mill.shape(%y)
  return %shape, %shape2
}

// -----

// CHECK-LABEL: @size_that_depends_on_values
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[NON_ZERO:%.+]] = mill.non_zero([[CLAMP]])
// CHECK: [[SHAPE:%.+]] = mill.shape([[NON_ZERO]])
// CHECK: return [[SHAPE]]
func.func @size_that_depends_on_values(%x: tensor<?xf32>) -> tensor<2xi32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %non_zero = mill.non_zero(%clamp)
  %shape = mill.shape(%non_zero)
  return %shape
}
