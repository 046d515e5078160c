// RUN: litemill opt %s --split-input-file --merge-layers --dce | FileCheck %s
// Layers that read one input.

// CHECK-LABEL: @gates
// CHECK: mill.dense
// CHECK-NOT: mill.dense
// CHECK: mill.split
func.func @gates(%x: tensor<1x2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
  %w = mill.const dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = mill.const dense<[0.5, -1.0]> : tensor<2xf32>
  %first = mill.dense(%x, %w, %b)
  %v = mill.const dense<[[-1.0, 0.5], [2.0, -3.0]]> : tensor<2x2xf32>
  %c = mill.const dense<[2.0, 3.0]> : tensor<2xf32>
  %second = mill.dense(%x, %v, %c)
  return %first, %second : tensor<1x2xf32>, tensor<1x2xf32>
}

// -----

// CHECK-LABEL: @read_as_a_bias
// CHECK-NOT: mill.split
func.func @read_as_a_bias(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %w = mill.const dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = mill.const dense<[0.5, -1.0]> : tensor<2xf32>
  %first = mill.dense(%x, %w, %b)
  %v = mill.const dense<[[-1.0, 0.5], [2.0, -3.0]]> : tensor<2x2xf32>
  %second = mill.dense(%y, %v, %x)
  return %first, %second : tensor<2xf32>, tensor<2xf32>
}
