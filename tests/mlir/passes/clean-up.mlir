// RUN: litemill opt %s --split-input-file --clean-up | FileCheck %s
// After legalising, nothing may become an operator that the runtime lacks.

// CHECK-LABEL: @reshapes_merge
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @reshapes_merge(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %c = mill.const dense<[6]> : tensor<1xi32>
  %reshape = mill.reshape(%x, %c)
  %c2 = mill.const dense<[3, 2]> : tensor<2xi32>
  %reshape2 = mill.reshape(%reshape, %c2)
  return %reshape2
}

// -----

// CHECK-LABEL: @unit_axes_come_one_at_a_time
// CHECK: [[EXPAND_DIMS:%.+]] = mill.expand_dims(%x) {axes = [1]}
// CHECK: [[EXPAND_DIMS2:%.+]] = mill.expand_dims([[EXPAND_DIMS]]) {axes = [1]}
// CHECK: return [[EXPAND_DIMS2]]
func.func @unit_axes_come_one_at_a_time(%x: tensor<?x?xf32>) -> tensor<?x1x1x?xf32> {
  %expand_dims = mill.expand_dims(%x) {axes = [1]}
  %expand_dims2 = mill.expand_dims(%expand_dims) {axes = [1]}
  return %expand_dims2
}

// -----

// CHECK-LABEL: @casts_cancel
// CHECK: return %x
func.func @casts_cancel(%x: tensor<3xi8>) -> tensor<3xi8> {
  %cast = mill.cast(%x) {to = i32}
  %cast2 = mill.cast(%cast) {to = i8}
  return %cast2
}

// -----

// CHECK-LABEL: @casts_by_way_of_another_type
// CHECK: [[CAST:%.+]] = mill.cast(%x) {to = i32}
// CHECK: [[CAST2:%.+]] = mill.cast([[CAST]]) {to = f16}
// CHECK: return [[CAST2]]
func.func @casts_by_way_of_another_type(%x: tensor<3xi8>) -> tensor<3xf16> {
  %cast = mill.cast(%x) {to = i32}
  %cast2 = mill.cast(%cast) {to = f16}
  return %cast2
}

// -----

// CHECK-LABEL: @activation
// CHECK: [[ADD:%.+]] = mill.add(%x, %x) {activation = "relu"}
// CHECK: return [[ADD]]
func.func @activation(%x: tensor<3xf32>) -> tensor<3xf32> {
  %add = mill.add(%x, %x)
  %clamp = mill.clamp(%add) {min = 0.0, max = inf}
  return %clamp
}

// -----

// CHECK-LABEL: @computed_shapes
// CHECK: [[FLAT:%.+]] = mill.const dense<[-1, 6]>
// CHECK: mill.reshape(%x, [[FLAT]])
// CHECK: [[SHAPE:%.+]] = mill.concat
// CHECK: mill.reshape(%y, [[SHAPE]])
func.func @computed_shapes(%x: tensor<?x2x3xf32>, %y: tensor<?x?x6xf32>) -> (tensor<?x6xf32>, tensor<?x?x2x3xf32>) {
  %first = mill.const dense<[0]> : tensor<1xi32>
  %six = mill.const dense<[6]> : tensor<1xi32>
  %x_shape = mill.shape(%x)
  %batch = mill.gather(%x_shape, %first) {axis = 0}
  %flat = mill.concat(%batch, %six) {axis = 0}
  %one_open = mill.reshape(%x, %flat)
  %leading = mill.const dense<[0, 1]> : tensor<2xi32>
  %block = mill.const dense<[2, 3]> : tensor<2xi32>
  %y_shape = mill.shape(%y)
  %open = mill.gather(%y_shape, %leading) {axis = 0}
  %blocks = mill.concat(%open, %block) {axis = 0}
  %two_open = mill.reshape(%y, %blocks)
  return %one_open, %two_open
}
