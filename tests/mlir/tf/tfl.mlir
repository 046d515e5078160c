// RUN: litemill opt %s --split-input-file --tfl-legalize-tf | FileCheck %s --check-prefix=LEGAL
// RUN: litemill opt %s --split-input-file --tfl-legalize-tf --tfl-optimize | FileCheck %s
// RUN: litemill opt %s --split-input-file --tfl-legalize-tf --tfl-optimize='disable-fuse-mul-and-fc=true' | FileCheck %s --check-prefix=APART
// RUN: litemill opt %s --split-input-file --tfl-legalize-tf --lower-tfl | FileCheck %s --check-prefix=CORE

// LEGAL: "tfl.mul"
// LEGAL: "tfl.relu"
// CHECK: "tfl.fully_connected"(%x, {{.*}}fused_activation_function = "RELU"
// CHECK-NEXT: return
// APART: "tfl.fully_connected"
// APART: "tfl.mul"
// CORE-NOT: "tfl.
// CORE: mill.mul
func.func @layer(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %s = "tf.Const"() {value = dense<[0.5, 3.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %1 = "tf.Mul"(%0, %s) : (tensor<1x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  %2 = "tf.Relu"(%1) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
}

// -----

// LEGAL: "tfl.while"
// CHECK: "tfl.while"
// CHECK: "tfl.yield"
// APART: "tfl.while"
// CORE: mill.while
func.func @loop(%n: tensor<i32>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %one = arith.constant dense<1> : tensor<i32>
  %0:2 = "tfl.while"(%one, %x) ({
  ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
    %more = "tfl.less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tfl.yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
    %next = tfl.add %i, %one {fused_activation_function = "NONE"} : tensor<i32>
    %sum = tfl.sub(%y, %x) <{fused_activation_function = "RELU6"}> : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    "tfl.yield"(%next, %sum) : (tensor<i32>, tensor<2xf32>) -> ()
  }) : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<2xf32>)
  return %0#1 : tensor<2xf32>
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{no operator of the dialect `tfl`}}
  %0 = "tfl.frobnicate"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{`fused_activation_function` can't be}}
  %0 = "tfl.add"(%x, %x) {fused_activation_function = "SOFT"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{takes the operands (x, y)}}
  %0 = "tfl.mul"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}
