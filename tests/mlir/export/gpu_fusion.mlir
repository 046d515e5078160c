// RUN: litemill opt %s --split-input-file --tf-gpu-op-fusion | FileCheck %s

// CHECK-LABEL: @with_a_side_input
// CHECK: "tf._FusedBatchNormEx"(%x, %c, %c, %c, %0, %side){{.*}}activation_mode = "Relu"{{.*}}num_side_inputs = 1
// CHECK-NEXT: return
func.func @with_a_side_input(%x: tensor<1x4x4x2xf32>, %c: tensor<2xf32>, %side: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %v = "tf.Const"() {value = dense<[0.5, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %v) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %sum = "tf.AddV2"(%side, %n#0) : (tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  %y = "tf.Relu"(%sum) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

// -----

// CHECK-LABEL: @a_side_input_that_broadcasts
// CHECK-NOT: _FusedBatchNormEx
func.func @a_side_input_that_broadcasts(%x: tensor<1x4x4x2xf32>, %c: tensor<2xf32>) -> tensor<1x4x4x2xf32> {
  %v = "tf.Const"() {value = dense<[0.5, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %v) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %sum = "tf.AddV2"(%n#0, %c) : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %y = "tf.Relu"(%sum) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

// -----

// CHECK-LABEL: @a_second_user
// CHECK-NOT: _FusedBatchNormEx
func.func @a_second_user(%x: tensor<1x4x4x2xf32>, %c: tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>) {
  %v = "tf.Const"() {value = dense<[0.5, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %v) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %y = "tf.Relu"(%n#0) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y, %n#0 : tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>
}
