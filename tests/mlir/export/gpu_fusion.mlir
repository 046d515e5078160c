// RUN: litemill opt %s --split-input-file --tf-gpu-op-fusion | FileCheck %s
// NO-EVAL: a random variance may be negative.

// CHECK-LABEL: @with_a_side_input
// CHECK-NEXT: "tf._FusedBatchNormEx"(%x, %c, %c, %c, %c, %side){{.*}}activation_mode = "Relu"{{.*}}num_side_inputs = 1
// CHECK-NEXT: return
func.func @with_a_side_input(%x: tensor<1x4x4x2xf32>, %c: tensor<2xf32>, %side: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %c) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %sum = "tf.AddV2"(%side, %n#0) : (tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  %y = "tf.Relu"(%sum) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

// -----

// CHECK-LABEL: @a_side_input_that_broadcasts
// CHECK-NOT: _FusedBatchNormEx
func.func @a_side_input_that_broadcasts(%x: tensor<1x4x4x2xf32>, %c: tensor<2xf32>) -> tensor<1x4x4x2xf32> {
  %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %c) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %sum = "tf.AddV2"(%n#0, %c) : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %y = "tf.Relu"(%sum) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y : tensor<1x4x4x2xf32>
}

// -----

// CHECK-LABEL: @a_second_user
// CHECK-NOT: _FusedBatchNormEx
func.func @a_second_user(%x: tensor<1x4x4x2xf32>, %c: tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>) {
  %n:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %c) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  %y = "tf.Relu"(%n#0) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
  return %y, %n#0 : tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>
}
