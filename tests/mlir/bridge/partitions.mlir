// RUN: litemill opt %s --split-input-file --tf-tpu-reorder-replicate-partitioned-inputs --tf-tpu-resource-partition | FileCheck %s

// CHECK: [[FIRST:%.+]] = "tf.TPUReplicatedInput"(%a, %c)
// CHECK-NEXT: [[SECOND:%.+]] = "tf.TPUReplicatedInput"(%b, %d)
// CHECK-NEXT: "tf.TPUPartitionedInputV2"([[FIRST]], [[SECOND]])
func.func @inputs(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>, %d: tensor<2xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  %p = "tf.TPUPartitionedInputV2"(%a, %b) {partition_dims = [2]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %q = "tf.TPUPartitionedInputV2"(%c, %d) {partition_dims = [2]} : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %x = "tf.TPUReplicatedInput"(%p, %q) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %y = "tf.Neg"(%x) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<4xf32>) -> tensor<4xf32>
  %0:2 = "tf.TPUReplicatedOutput"(%y) : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %0#0, %0#1 : tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK: [[A:%.+]] = "tf.ReadVariableOp"([[V:%[0-9]+]])
// CHECK-NEXT: [[B:%.+]] = "tf.ReadVariableOp"
// CHECK-NEXT: "tf.TPUPartitionedInputV2"([[A]], [[B]])
// CHECK: [[PARTS:%[0-9]+]]:2 = "tf.TPUPartitionedOutputV2"
// CHECK-NEXT: "tf.AssignVariableOp"([[V]], [[PARTS]]#0)
func.func @variables() -> (tensor<4xf32>, tensor<2xf32>)
    attributes {test.expected = [dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>, dense<[-3.0, -4.0]> : tensor<2xf32>]} {
  %a = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense<[3.0, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> tensor<!tf_type.resource<tensor<2xf32>>>
  %w = "tf.VarHandleOp"() {shared_name = "w"} : () -> tensor<!tf_type.resource<tensor<2xf32>>>
  "tf.AssignVariableOp"(%v, %a) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  "tf.AssignVariableOp"(%w, %b) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %whole = "tf.TPUPartitionedInputV2"(%v, %w) {partition_dims = [2]} : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<!tf_type.resource<tensor<4xf32>>>
  %old = "tf.ReadVariableOp"(%whole) : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
  %new = "tf.Neg"(%old) : (tensor<4xf32>) -> tensor<4xf32>
  "tf.AssignVariableOp"(%whole, %new) : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
  %part = "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  return %old, %part : tensor<4xf32>, tensor<2xf32>
}
