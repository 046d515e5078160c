// RUN: litemill opt %s --split-input-file --fold | FileCheck %s
// RUN: litemill opt %s --split-input-file --print-locations | FileCheck %s --check-prefix=KEPT

// CHECK-LABEL: @folds
// CHECK-NEXT: [[SUM:%.+]] = mill.const dense<[3.0, 5.0]>
// CHECK-NEXT: mill.mul(%x, [[SUM]])
// KEPT: mill.add({{.*}} loc("sum")
func.func @folds(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %a = mill.const dense<[1.0, 3.0]> : tensor<2xf32>
  %b = mill.const dense<2.0> : tensor<f32>
  %sum = mill.add(%a, %b) loc("sum")
  %y = mill.mul(%x, %sum)
  return %y
}

// -----

func.func @misfit(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error@+1 {{the shapes [2] and [3] don't broadcast}}
  %z = mill.add(%x, %y)
  return
}
