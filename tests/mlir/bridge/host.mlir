// RUN: litemill opt %s --split-input-file --tf-extract-outside-compilation --tf-extract-tpu-copy-with-dynamic-shape-op | FileCheck %s

// CHECK: "tf_device.parallel_execute"
// CHECK-NEXT: "tf_device.launch"
// CHECK: [[IN:%.+]] = "tf._XlaRecvAtHostV2"{{.*}}key = "host_compute_channel_0_args"
// CHECK-NEXT: "tf.Mul"([[IN]],
// CHECK-NEXT: "tf.AddV2"
// CHECK-NEXT: "tf._XlaSendFromHostV2"{{.*}}key = "host_compute_channel_0_retvals"
// CHECK: "tf.Cos"
// CHECK: {device = "TPU_REPLICATED_HOST_0"}
// CHECK: "tf_device.cluster"
// CHECK-COUNT-2: "tf._XlaHostComputeMlir"
func.func @two_trips(%a: tensor<2xf32>, %b: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0:2 = tf_device.replicate([%a, %b] as %x: tensor<2xf32>) {n = 2 : i32} {
    %1 = "tf_device.cluster"() ({
      %n = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      %k = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
      %m = "tf.Mul"(%n, %k) {_xla_outside_compilation = "0"} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
      %s = "tf.AddV2"(%m, %x) {_xla_outside_compilation = "0"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %t = "tf.Sub"(%s, %n) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %c = "tf.Cos"(%t) {_xla_outside_compilation = "1"} : (tensor<2xf32>) -> tensor<2xf32>
      tf_device.return %c : tensor<2xf32>
    }) : () -> tensor<2xf32>
    tf_device.return %1 : tensor<2xf32>
  }
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xf32>
}

// -----

// CHECK: [[HOST:%.+]] = "tf_device.launch"
// CHECK-NEXT: "tf.Neg"
// CHECK: "tf_device.launch"
// CHECK-NEXT: "tf.TPUCopyWithDynamicShape"([[HOST]], %size)
// CHECK: device:TPU:0
func.func @copy(%x: tensor<2xf32>, %size: tensor<i32>) -> tensor<2xf32> {
  %0 = "tf_device.launch"() ({
    %n = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    %c = "tf.TPUCopyWithDynamicShape"(%n, %size) {operandSegmentSizes = array<i32: 1, 1>} : (tensor<2xf32>, tensor<i32>) -> tensor<2xf32>
    tf_device.return %c : tensor<2xf32>
  }) {device = "/job:localhost/replica:0/task:0/device:CPU:0"} : () -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// CHECK: "tf_device.launch"
// CHECK: "tf.WhileRegion"() ({
// CHECK-NEXT: [[MORE:%.+]] = "tf._XlaRecvAtHostV2"{{.*}}key = "while_condition_channel_0"
// CHECK-NEXT: "tf.Yield"([[MORE]])
// CHECK: [[HOLDS:%.+]] = "tf._XlaRecvAtHostV2"{{.*}}key = "if_predicate_channel_1"
// CHECK-NEXT: "tf.IfRegion"([[HOLDS]])
// CHECK: "tf.Mul"
// CHECK: "tf_device.cluster"
// CHECK: "tf.XlaSendToHost"
// CHECK-NOT: "tf.Mul"
func.func @in_a_branch_in_a_loop(%x: tensor<2xf32>, %n: tensor<i32>) -> tensor<2xf32> {
  %0 = "tf_device.cluster"() ({
    %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %loop:2 = "tf.WhileRegion"(%one, %x) ({
    ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
      %more = "tf.Less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tf.Yield"(%more) : (tensor<i1>) -> ()
    }, {
    ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
      %is_first = "tf.LessEqual"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %z = "tf.IfRegion"(%is_first) ({
        %m = "tf.Mul"(%y, %x) {_xla_outside_compilation = "0"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        "tf.Yield"(%m) : (tensor<2xf32>) -> ()
      }, {
        %m = "tf.Sin"(%y) : (tensor<2xf32>) -> tensor<2xf32>
        "tf.Yield"(%m) : (tensor<2xf32>) -> ()
      }) {is_stateless = true} : (tensor<i1>) -> tensor<2xf32>
      %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "tf.Yield"(%next, %z) : (tensor<i32>, tensor<2xf32>) -> ()
    }) {is_stateless = true} : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<2xf32>)
    tf_device.return %loop#1 : tensor<2xf32>
  }) : () -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
