// RUN: litemill opt %s --split-input-file --tf-shape-inference | FileCheck %s

// What the evaluator makes of collectives.
// CHECK: "tf.CollectivePermute"{{.*}} -> tensor<2xf32>
func.func @exchanges() -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) attributes {test.expected = [
    dense<0.0> : tensor<2xf32>, dense<[1.0, 2.0]> : tensor<2xf32>, dense<[1.0, 3.0]> : tensor<2xf32>, dense<[2.0, 4.0]> : tensor<2xf32>,
    dense<[2.0, 3.0]> : tensor<2xf32>]} {
  %a = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense<[3.0, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %row = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0:6 = tf_device.replicate([%a, %b] as %x: tensor<2xf32>) {n = 2 : i32} {
    %p = "tf.CollectivePermute"(%x, %row) : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<*xf32>
    %t = "tf.AllToAll"(%x, %row) {concat_dimension = 0, split_count = 2, split_dimension = 0} : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<*xf32>
    %m = "tf.XlaAllReduce"(%x, %row) {mode = "CrossReplica", reduce_op = "Mean"} : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<*xf32>
    tf_device.return %p, %t, %m : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  }
  return %0#0, %0#1, %0#2, %0#3, %0#5 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}
