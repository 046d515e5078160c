// RUN: litemill opt %s --split-input-file --tf-replicate-to-island --tf-replica-id-to-device-ordinal | FileCheck %s

// CHECK: [[FIRST:%[0-9]+]]:3 = tf_executor.island {
// CHECK: "tf.Sub"(%a, %c)
// CHECK: {device = "/device:TPU:1"}
// CHECK: [[SECOND:%[0-9]+]]:3 = tf_executor.island {
// CHECK: "tf.Sub"(%b, %c)
// CHECK: {device = "/device:TPU:0"}
// CHECK: tf_executor.fetch [[FIRST]]#0, [[SECOND]]#0, [[SECOND]]#1
func.func @islands(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<i32>) {
  %0:4 = tf_device.replicate([%a, %b] as %x: tensor<2xf32>, %c as %p: tensor<2xf32>)
      {n = 2 : i32, devices = {TPU_REPLICATED_CORE_0 = ["/device:TPU:1", "/device:TPU:0"]}} {
    %1 = "tf_device.launch"() ({
      %2 = "tf.Sub"(%x, %p) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      tf_device.return %2 : tensor<2xf32>
    }) {device = "TPU_REPLICATED_CORE_0"} : () -> tensor<2xf32>
    %id = "tf.XlaReplicaId"() : () -> tensor<i32>
    tf_device.return %1, %id : tensor<2xf32>, tensor<i32>
  }
  return %0#0, %0#1, %0#3 : tensor<2xf32>, tensor<2xf32>, tensor<i32>
}

// -----

// NO-EVAL: it feeds a device
// CHECK: dense<3> : tensor<i64>
// CHECK: "tf.InfeedEnqueue"(%x) {_xla_replica_id = 0, device_ordinal = 3}
// CHECK: dense<10> : tensor<i64>
// CHECK: "tf.InfeedEnqueue"(%x) {_xla_replica_id = 1, device_ordinal = 10}
// CHECK: wraps "tf.NoOp"
module attributes {tf.devices = ["/task:0/device:CPU:0", "/task:0/device:TPU:10", "/task:0/device:TPU:3"]} {
  func.func @ordinals(%x: tensor<2xf32>) {
    tf_device.replicate {n = 2 : i32, devices = {TPU_REPLICATED_CORE_0 = ["/device:TPU:3", "/device:TPU:10"]}} {
      %0 = "tf._TPUDeviceOrdinalPlaceholder"() {logical_core = 0} : () -> tensor<i64>
      "tf.InfeedEnqueue"(%x) {device_ordinal = -1} : (tensor<2xf32>) -> ()
      tf_device.return
    }
    return
  }
}

// -----

func.func @no_devices() {
  tf_device.replicate {n = 2 : i32} {
    // expected-error@+1 {{must list TPU devices}}
    %0 = "tf._TPUDeviceOrdinalPlaceholder"() {logical_core = 0} : () -> tensor<i64>
    tf_device.return
  }
  return
}
