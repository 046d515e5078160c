// RUN: litemill opt %s --split-input-file --inline | FileCheck %s

// CHECK-NOT: private
// CHECK-LABEL: @nested_calls
// CHECK-NEXT: [[ONCE:%.+]] = mill.tanh(%x)
// CHECK-NEXT: [[TWICE:%.+]] = mill.tanh([[ONCE]])
// CHECK-NEXT: return [[TWICE]]
func.func private @once(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = mill.tanh(%x)
  return %y
}
func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = func.call @once(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %z = func.call @once(%y) : (tensor<?xf32>) -> tensor<?xf32>
  return %z
}
func.func @nested_calls(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = func.call @twice(%x) : (tensor<3xf32>) -> tensor<?xf32>
  return %y
}

// -----

// CHECK-LABEL: @composite
// CHECK-NEXT: [[Y:%.+]] = mill.sin(%x)
// CHECK-NEXT: return [[Y]]
func.func @composite(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = mill.composite(%x) ({
  ^bb0(%a: tensor<3xf32>):
    %b = mill.sin(%a)
    mill.yield %b
  }) {name = "wave", attributes = {}}
  return %y
}
