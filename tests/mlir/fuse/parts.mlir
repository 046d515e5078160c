// RUN: litemill opt %s --split-input-file --fuse | FileCheck %s
// Work after a concatenation.

// CHECK-LABEL: @into_both
// CHECK: mill.concat
// CHECK-NEXT: return
func.func @into_both(%x: tensor<?x2xf32>) -> tensor<?x3xf32> {
  %v = mill.const dense<[[1.0, -2.0]]> : tensor<1x2xf32>
  %w = mill.const dense<[[0.5, 3.0], [-1.0, 0.25]]> : tensor<2x2xf32>
  %bias = mill.const dense<0.5> : tensor<f32>
  %c = mill.const dense<[2.0, -3.0, 0.5]> : tensor<3xf32>
  %a = mill.dense(%x, %v, %bias)
  %b = mill.dense(%x, %w, %bias)
  %joined = mill.concat(%a, %b) {axis = 1}
  %scaled = mill.mul(%joined, %c)
  %y = mill.add(%scaled, %c) {activation = "relu"}
  return %y
}

// -----

// CHECK-LABEL: @one_part_is_no_layer
// CHECK: mill.concat
// CHECK: mill.mul
func.func @one_part_is_no_layer(%x: tensor<?x2xf32>) -> tensor<?x3xf32> {
  %v = mill.const dense<[[1.0, -2.0]]> : tensor<1x2xf32>
  %bias = mill.const dense<0.5> : tensor<f32>
  %c = mill.const dense<[2.0, -3.0, 0.5]> : tensor<3xf32>
  %a = mill.dense(%x, %v, %bias)
  %joined = mill.concat(%a, %x) {axis = 1}
  %y = mill.mul(%joined, %c)
  return %y
}

// -----

// CHECK-LABEL: @rectified_already
// CHECK: mill.concat
// CHECK-NEXT: return
func.func @rectified_already(%x: tensor<?x2xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>) {
  %a = mill.sigmoid(%x)
  %b = mill.add(%x, %a) {activation = "relu6"}
  %joined = mill.concat(%a, %b) {axis = 1}
  %y = mill.clamp(%joined) {min = 0.0, max = 6.0}
  return %joined, %y
}
