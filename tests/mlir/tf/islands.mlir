// RUN: litemill opt %s --split-input-file --tf-functional-to-executor-conversion | FileCheck %s --check-prefix=ONE
// RUN: litemill opt %s --split-input-file --tf-functional-to-executor-conversion --tf-executor-break-up-islands | FileCheck %s
// RUN: litemill opt %s --split-input-file --tf-functional-to-executor-conversion --tf-executor-split-into-island-per-op --tf-executor-island-coarsening | FileCheck %s --check-prefix=ONE
// RUN: litemill opt %s --split-input-file --tf-functional-to-executor-conversion --tf-executor-break-up-islands --tf-executor-graph-pruning --tf-executor-to-functional-conversion | FileCheck %s --check-prefix=PLAIN

// Reads wait for the last write of their variable, and a write for those reads. Another variable is independent.
// CHECK: [[W:%[0-9]+]] = tf_executor.island wraps "tf.AssignVariableOp"(%v, %x)
// CHECK-NEXT: [[A:%[0-9]+]]:2 = tf_executor.island([[W]]) wraps "tf.ReadVariableOp"(%v)
// CHECK-NEXT: [[B:%[0-9]+]]:2 = tf_executor.island([[W]]) wraps "tf.ReadVariableOp"(%v)
// CHECK-NEXT: [[O:%[0-9]+]] = tf_executor.island wraps "tf.AssignAddVariableOp"(%w, %x)
// CHECK-NEXT: tf_executor.island wraps "tf.Neg"
// CHECK-NEXT: [[L:%[0-9]+]] = tf_executor.island([[B]]#1) wraps "tf.AssignSubVariableOp"(%v, [[A]]#0)
// CHECK-NEXT: tf_executor.fetch [[B]]#0, [[O]], {{.*}}[[L]] :
// ONE: tf_executor.graph {
// ONE-NEXT: tf_executor.island {
// ONE-NOT: tf_executor.island
// ONE: tf_executor.fetch {{.*}} : tensor<2xf32>, !tf_executor.control
// PLAIN-NOT: tf_executor
// PLAIN: "tf.AssignSubVariableOp"
func.func @effects(%x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>, %w: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %a = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  %b = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  "tf.AssignAddVariableOp"(%w, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %unused = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  "tf.AssignSubVariableOp"(%v, %a) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  return %b : tensor<2xf32>
}

// -----

// NO-EVAL: nothing is known of the operator
// An operator of unknown effects waits for everything, and everything for it.
// CHECK: [[A:%[0-9]+]]:2 = tf_executor.island wraps "tf.ReadVariableOp"(%v)
// CHECK-NEXT: [[U:%[0-9]+]] = tf_executor.island([[A]]#1) wraps "tf.Mystery"
// CHECK-NEXT: tf_executor.island([[U]]) wraps "tf.ReadVariableOp"(%w)
// ONE-COUNT-1: tf_executor.island
// PLAIN: "tf.Mystery"
func.func @unknown(%v: tensor<!tf_type.resource<tensor<2xf32>>>, %w: tensor<!tf_type.resource<tensor<2xf32>>>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  "tf.Mystery"() : () -> ()
  %b = "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
