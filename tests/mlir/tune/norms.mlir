// RUN: litemill opt %s --split-input-file --tune | FileCheck %s
// Group normalisation, and the norms that only look like it.

// CHECK-LABEL: @groups
// CHECK: mill.reduce(%x) {axes = [1], keep_dims = true
// CHECK: axes = [3], keep_dims = true
// CHECK: mill.mul
// CHECK: mill.sub(%x
func.func @groups(%x: tensor<?x128x8x4xf32>) -> tensor<?x128x8x4xf32> {
  %mean = mill.reduce(%x) {reduction = "mean", axes = [1, 3], keep_dims = true}
  %y = mill.sub(%x, %mean)
  return %y
}

// -----

// CHECK-LABEL: @drops_its_axes
// CHECK: mill.reduce(%x) {axes = [1], keep_dims = true
// CHECK: axes = [1, 3]
func.func @drops_its_axes(%x: tensor<?x128x8x4xf32>) -> tensor<?x8xf32> {
  %y = mill.reduce(%x) {reduction = "max", axes = [1, 3]}
  return %y
}

// -----

// CHECK-LABEL: @layer_norm
// CHECK: mill.reduce(%x) {axes = [3]
// CHECK-NOT: mill.mul
func.func @layer_norm(%x: tensor<?x128x8x4xf32>) -> tensor<?x128x8x4xf32> {
  %mean = mill.reduce(%x) {reduction = "mean", axes = [3], keep_dims = true}
  %y = mill.sub(%x, %mean)
  return %y
}
