// RUN: litemill opt %s --split-input-file --tf-flatten | FileCheck %s

// CHECK: mill.const dense<[1.5, -2.5]>
// CHECK: "tf.Cast"({{.*}}) {DstT = i32, SrcT = f32, mill.pure}
// CHECK: "tf.Unpack"({{.*}}) {T = i32, mill.pure, num = 2}
func.func @derived_attributes() -> tensor<i32> attributes {test.expected = [dense<-2> : tensor<i32>]} {
  %0 = "tf.Const"() {value = dense<[1.5, -2.5]> : tensor<2xf32>} : () -> tensor<2xf32>
  %1 = "tf.Cast"(%0) : (tensor<2xf32>) -> tensor<2xi32>
  %2:2 = "tf.Unpack"(%1) : (tensor<2xi32>) -> (tensor<i32>, tensor<i32>)
  return %2#1 : tensor<i32>
}
