// RUN: litemill opt %s --split-input-file --tf-scale-out | FileCheck %s
// NO-EVAL: one replica can't run alone; `tests/test_replicas.py` runs such programs on XLA

// CHECK: module attributes {mhlo.num_replicas = 2}
// CHECK-NEXT: @step(%a: tensor<2xf32>, %v: tensor<2xf32> {tf.aliasing_output = 1}) -> ({{.*}}, {{.*}})
// CHECK-NEXT: "collective.all_reduce"(%a) {combine = "Add", groups = {{\[\[}}0, 1]]
func.func @step(%a: tensor<2xf32>, %b: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> (tensor<2xf32>, tensor<2xf32>) {
  %groups = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0:2 = tf_device.replicate([%a, %b] as %x: tensor<2xf32>) {n = 2 : i32} {
    %s = "tf.CrossReplicaSum"(%x, %groups) : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<2xf32>
    "tf.AssignSubVariableOp"(%v, %s) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    tf_device.return %s : tensor<2xf32>
  }
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xf32>
}

// -----

// expected-error@+4 {{must hold each of 2 replicas once}}
func.func @groups(%a: tensor<2xf32>, %b: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> (tensor<2xf32>, tensor<2xf32>) {
  %groups = "tf.Const"() {value = dense<[[0, 2]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0:2 = tf_device.replicate([%a, %b] as %x: tensor<2xf32>) {n = 2 : i32} {
    %s = "tf.CrossReplicaSum"(%x, %groups) : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<2xf32>
    "tf.AssignSubVariableOp"(%v, %s) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    tf_device.return %s : tensor<2xf32>
  }
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xf32>
}

// -----

func.func @joined_on_the_host(%a: tensor<2xf32>, %b: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  %groups = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0:2 = tf_device.replicate([%a, %b] as %x: tensor<2xf32>) {n = 2 : i32} {
    %s = "tf.CrossReplicaSum"(%x, %groups) : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<2xf32>
    "tf.AssignSubVariableOp"(%v, %s) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    tf_device.return %s : tensor<2xf32>
  }
  // expected-error@+1 {{on the host}}
  %1 = "tf.AddV2"(%0#0, %0#1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
