// RUN: litemill opt %s --split-input-file --tune | FileCheck %s
// Operators that the runtime would take one element at a time.

// SIZES: 4 7 2x4x6x5
// CHECK-LABEL: @reflect
// CHECK-NOT: mill.mirror_pad
func.func @reflect(%x: tensor<?x?x?x2xf32>) -> tensor<?x?x?x2xf32> {
  %amounts = mill.const dense<[[0, 0], [1, 3], [2, 0], [0, 0]]> : tensor<4x2xi32>
  %y = mill.mirror_pad(%x, %amounts) {mode = "reflect"}
  return %y
}

// -----

// SIZES: 3 7
// CHECK-LABEL: @symmetric
// CHECK-NOT: mill.mirror_pad
func.func @symmetric(%x: tensor<1x?x2xf32>) -> tensor<1x?x2xf32> {
  %amounts = mill.const dense<[[0, 0], [3, 2], [0, 0]]> : tensor<3x2xi32>
  %y = mill.mirror_pad(%x, %amounts) {mode = "symmetric"}
  return %y
}

// -----

// CHECK-LABEL: @pads_the_last_axis
// CHECK: mill.mirror_pad(%x
func.func @pads_the_last_axis(%x: tensor<1x?x2xf32>) -> tensor<1x?x4xf32> {
  %amounts = mill.const dense<[[0, 0], [0, 0], [1, 1]]> : tensor<3x2xi32>
  %y = mill.mirror_pad(%x, %amounts) {mode = "symmetric"}
  return %y
}

// -----

// CHECK-LABEL: @instance_mean
// CHECK: mill.reduce(%x) {axes = [1], keep_dims = true
// CHECK: mill.reduce(%x) {axes = [1, 3]
func.func @instance_mean(%x: tensor<?x?x4x1xf32>) -> (tensor<?x1x4x1xf32>, tensor<?x4xf32>) {
  %kept = mill.reduce(%x) {reduction = "mean", axes = [1, 3], keep_dims = true}
  %dropped = mill.reduce(%x) {reduction = "mean", axes = [1, 3]}
  return %kept, %dropped
}
