// RUN: litemill opt %s --split-input-file --tf-tpu-cluster-formation --tf-extract-tpu-copy-with-dynamic-shape-op

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{its `_replication_info` is missing}}
  "tf.TPUReplicateMetadata"() {num_replicas = 2} : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{its `_replication_info` is missing}}
  %y = "tf.Neg"(%x) {_xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{its `_replication_info` is empty}}
  %y = "tf.Neg"(%x) {_replication_info = "", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{but no `_xla_compile_device_type`}}
  %y = "tf.Neg"(%x) {_replication_info = "c"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{describes its cluster `c`}}
  %y = "tf.Neg"(%x) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{it needs 2 inputs for 2 replicas, but has 3}}
  %r = "tf.TPUReplicatedInput"(%x, %x, %x) : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %y = "tf.Neg"(%r) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{it needs 1 inputs for 2 replicas, but has 2}}
  %r = "tf.TPUReplicatedInput"(%x, %x) {is_packed = true} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %y = "tf.Neg"(%r) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+2 {{it needs 2 outputs for 2 replicas, but has 1}}
  %y = "tf.Neg"(%x) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  %z = "tf.TPUReplicatedOutput"(%y) : (tensor<2xf32>) -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+2 {{must run between two operators}}
  %a = "tf.Neg"(%x) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  %r = "tf.Sin"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  %y = "tf.Neg"(%r) {_replication_info = "c", _xla_compile_device_type = "TPU"} : (tensor<2xf32>) -> tensor<2xf32>
  "tf.TPUReplicateMetadata"() {_replication_info = "c", _xla_compile_device_type = "TPU", num_replicas = 2} : () -> ()
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+1 {{`tf_device.launch` on a CPU}}
  %y = "tf.TPUCopyWithDynamicShape"(%x, %i) : (tensor<2xf32>, tensor<i32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %i: tensor<i32>) {
  // expected-error@+2 {{`tf_device.launch` on a CPU}}
  "tf_device.launch"() ({
    %y = "tf.TPUCopyWithDynamicShape"(%x, %i) : (tensor<2xf32>, tensor<i32>) -> tensor<2xf32>
    tf_device.return
  }) {device = "/device:TPU:0"} : () -> ()
  return
}
