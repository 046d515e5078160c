// RUN: litemill opt %s --split-input-file --control | FileCheck %s

// CHECK-LABEL: @constant_condition
// CHECK-NEXT: [[Y:%.+]] = mill.cos(%x)
// CHECK-NEXT: return [[Y]]
func.func @constant_condition(%x: tensor<3xf32>) -> tensor<3xf32> {
  %no = mill.const dense<false> : tensor<i1>
  %y = mill.if(%no) ({
    %a = mill.sin(%x)
    mill.yield %a
  }, {
    %b = mill.cos(%x)
    mill.yield %b
  })
  return %y
}

// -----

// CHECK-LABEL: @unused_and_equal_results
// CHECK: [[Y:%.+]] = mill.if(%c)
// CHECK-NOT: mill.exp
// CHECK: return [[Y]], %x, [[Y]]
func.func @unused_and_equal_results(%x: tensor<3xf32>, %c: tensor<i1>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %y:4 = mill.if(%c) ({
    %a = mill.sin(%x)
    %unused = mill.exp(%x)
    mill.yield %a, %x, %a, %unused
  }, {
    %b = mill.cos(%x)
    mill.yield %b, %x, %b, %x
  })
  return %y#0, %y#1, %y#2
}
