// RUN: litemill opt %s --split-input-file | FileCheck %s

// CHECK: module attributes {tf.versions = {producer = 27 : i32}}
// CHECK: @main(%arg0: tensor<2xf32> {tf._user_specified_name = "x"}, %arg1: tensor<!tf_type.resource<tensor<2xf32>>>)
// CHECK-NEXT: tf_executor.graph {
// CHECK-NEXT: [[W:%.+]] = tf_executor.island wraps "tf.AssignVariableOp"(%arg1, %arg0) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
// CHECK-NEXT: tf_executor.island([[W]]) {
// CHECK: "tf.LeakyRelu"({{.*}}) {alpha = 0.5 : f32}
// CHECK-NEXT: tf_executor.yield
// CHECK: tf_executor.fetch {{.*}} : tensor<2xf32>, !tf_executor.control
module attributes {tf.versions = {producer = 27 : i32}} {
  func.func @main(%arg0: tensor<2xf32> {tf._user_specified_name = "x"}, %arg1: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
    %0 = tf_executor.graph {
      %control = tf_executor.island wraps "tf.AssignVariableOp"(%arg1, %arg0) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
      %outputs, %control_0 = tf_executor.island(%control) {
        %1 = "tf.ReadVariableOp"(%arg1) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
        %2 = "tf.LeakyRelu"(%1) <{alpha = 5.000000e-01 : f32}> : (tensor<2xf32>) -> tensor<2xf32>
        tf_executor.yield %2 : tensor<2xf32>
      }
      tf_executor.fetch %outputs, %control_0 : tensor<2xf32>, !tf_executor.control
    }
    return %0 : tensor<2xf32>
  }
}

// -----

// Replicated inputs come before packed ones.
// CHECK: tf_device.replicate([%a, %b] as [[X:%.+]]: tensor<2xf32>, %c as [[P:%.+]]: tensor<2xf32>) {n = 2 : i32} {
// CHECK: tf_device.return
func.func @replicas(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0:2 = tf_device.replicate(%c as %p: tensor<2xf32>, [%a, %b] as %x: tensor<2xf32>) {n = 2 : i32} {
    %1 = "tf.Sub"(%x, %p) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    tf_device.return %1 : tensor<2xf32>
  }
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xf32>
}

// -----

// NO-EVAL: the loop never ends, or never starts
// CHECK: "tf_executor.NextIteration.Source"() : () -> (tensor<f32>, !tf_executor.token, !tf_executor.control)
// CHECK: "tf_executor.Enter"(%x) {frame_name = "loop", is_constant = false, parallel_iterations = 4}
// CHECK: "tf_executor.Merge"({{.*}}) : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<i32>, !tf_executor.control)
// CHECK: "tf_executor.Switch"({{.*}}) : (tensor<f32>, tensor<i1>) -> (tensor<f32>, tensor<f32>, !tf_executor.control)
func.func @dataflow(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %next, %token, %c0 = tf_executor.NextIteration.Source : tensor<f32>
    %in, %c1 = tf_executor.Enter %x frame "loop" parallel_iterations 4 : tensor<f32>
    %value, %index, %c2 = tf_executor.Merge %in, %next : tensor<f32>
    %more, %c3 = tf_executor.LoopCond %p : tensor<i1>
    %no, %yes, %c4 = tf_executor.Switch %value, %more : tensor<f32>
    tf_executor.NextIteration.Sink [%token] %yes : tensor<f32>
    %out, %c5 = tf_executor.Exit %no : tensor<f32>
    tf_executor.fetch %out : tensor<f32>
  }
  return %0 : tensor<f32>
}
