// RUN: litemill opt %s --split-input-file --tf-tpu-cluster-formation | FileCheck %s
// RUN: litemill opt %s --split-input-file --tf-replicated-clustering-bridge-v2 | FileCheck %s --check-prefix=ALL

// CHECK: [[R:%[0-9]+]]:2 = tf_device.replicate([{{.*}}] as [[X:%arg[0-9]+]]: tensor<2xf32>, {{.*}} as [[P:%arg[0-9]+]]: tensor<2xf32>) {n = 2 : i32}
// CHECK-NEXT: "tf_device.cluster"
// CHECK: "tf.Mul"([[X]], [[P]]) :
// CHECK: {_replication_info = "c", _xla_compile_device_type = "TPU"}
// CHECK: return [[R]]#0, [[R]]#1
// ALL: tf_device.replicate
func.func @replicated_and_packed() -> (tensor<2xf32>, tensor<2xf32>)
    attributes {test.expected = [dense<[41.0, 602.0]> : tensor<2xf32>, dense<[43.0, 604.0]> : tensor<2xf32>]} {
  %a = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense<[3.0, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %c = "tf.Const"() {value = dense<[10.0, 100.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  %groups = "tf.Const"() {_replication_info = "c", _xla_compile_device_type = "TPU", value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %p = "tf.TPUReplicatedInput"(%c) {is_packed = true} : (tensor<2xf32>) -> tensor<2xf32>
  %x = "tf.TPUReplicatedInput"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %y = "tf.Mul"(%x, %p) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %s = "tf.CrossReplicaSum"(%y, %groups) {_tpu_replicate = "c"} : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<2xf32>
  %z = "tf.AddV2"(%s, %x) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %0:2 = "tf.TPUReplicatedOutput"(%z) : (tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xf32>
}

// -----

// Every replica starts from the same contents of a shared variable, so it takes one step, not two.
// CHECK: "tf.AssignSubVariableOp"
// ALL: "tf.ReadVariableOp"
// ALL-NEXT: tf_device.replicate
// ALL: tf_device.return
// ALL: "tf.AssignVariableOp"
func.func @shared_variable() -> tensor<2xf32> attributes {test.expected = [dense<[6.0, 4.0]> : tensor<2xf32>]} {
  %a = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense<[3.0, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %start = "tf.Const"() {value = dense<10.0> : tensor<2xf32>} : () -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  %groups = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> tensor<!tf_type.resource<tensor<2xf32>>>
  "tf.AssignVariableOp"(%v, %start) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %x = "tf.TPUReplicatedInput"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %s = "tf.CrossReplicaSum"(%x, %groups) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<2xf32>
  "tf.AssignSubVariableOp"(%v, %s) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// One device needs no replicas, and a user of the cluster moves after it.
// CHECK-NOT: tf_device.replicate
// CHECK: "tf_device.cluster"
// CHECK-NEXT: "tf.Neg"
// CHECK-NEXT: "tf.Abs"
// CHECK: "tf.Sin"
// ALL: "tf_device.cluster"
func.func @single(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = "tf.Neg"(%x) {_xla_compile_device_type = "CPU"} : (tensor<2xf32>) -> tensor<2xf32>
  %b = "tf.Sin"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  %c = "tf.Abs"(%a) {_xla_compile_device_type = "CPU"} : (tensor<2xf32>) -> tensor<2xf32>
  return %b, %c : tensor<2xf32>, tensor<2xf32>
}
