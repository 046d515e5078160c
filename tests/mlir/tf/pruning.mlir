// RUN: litemill opt %s --split-input-file --tf-executor-graph-pruning | FileCheck %s

// CHECK-NOT: tf.Neg
// CHECK: tf.Abs
// CHECK: tf.Sin
func.func @unfetched(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    %a, %c0 = tf_executor.island wraps "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    %b, %c1 = tf_executor.island wraps "tf.Abs"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    %c, %c2 = tf_executor.island(%c1) wraps "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    tf_executor.fetch %c : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
}

// -----

// A graph that was imported without fetches stays whole.
// CHECK: tf.Placeholder
// NO-EVAL: it has no results
func.func @main() {
  tf_executor.graph {
    %x, %c0 = tf_executor.island wraps "tf.Placeholder"() : () -> tensor<2xf32>
    tf_executor.fetch
  }
  return
}
