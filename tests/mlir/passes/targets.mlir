// RUN: litemill opt %s --fix-shapes --lower-tf --legalise --suit-target='runtime=micro' | FileCheck %s
// SIZES: 1

// CHECK: (%x: tensor<1x2xf32>)
// CHECK-NOT: mill.tile
// CHECK: return
func.func @an_open_batch(%x: tensor<?x2xf32>) -> tensor<?x4xf32> {
  %twice = mill.const dense<[1, 2]> : tensor<2xi32>
  %y = mill.tile(%x, %twice)
  return %y
}
