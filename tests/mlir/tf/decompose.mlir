// RUN: litemill opt %s --split-input-file --tf-device-decompose-resource-ops | FileCheck %s

// CHECK: [[OLD:%.+]] = "tf.ReadVariableOp"(%v)
// CHECK-NEXT: [[NEW:%.+]] = "tf.AddV2"([[OLD]], %x)
// CHECK-NEXT: "tf.AssignVariableOp"(%v, [[NEW]])
// CHECK-NOT: tf.Resource
// CHECK: "tf.Shape"
func.func @updates(%v: tensor<!tf_type.resource<tensor<2xf32>>>, %x: tensor<2xf32>, %s: tensor<f32>) -> (tensor<2xf32>, tensor<1xi32>) {
  %i = "tf.Const"() {value = dense<[1, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %nd = "tf.Const"() {value = dense<[[1], [0]]> : tensor<2x1xi32>} : () -> tensor<2x1xi32>
  "tf.AssignAddVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  "tf.ResourceScatterAdd"(%v, %i, %s) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xi32>, tensor<f32>) -> ()
  "tf.ResourceScatterNdMax"(%v, %nd, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2x1xi32>, tensor<2xf32>) -> ()
  %y = "tf.ResourceGather"(%v, %i) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xi32>) -> tensor<2xf32>
  "tf.AssignSubVariableOp"(%v, %y) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %shape = "tf.VariableShape"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<1xi32>
  return %y, %shape : tensor<2xf32>, tensor<1xi32>
}

// -----

// CHECK-NOT: tf.Resource
func.func @gradientdescent(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyGradientDescent"(%v0, %rate, %g) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<2xf32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @adagradv2(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %epsilon = "tf.Const"() {value = dense<0.8> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyAdagradV2"(%v0, %v1, %rate, %epsilon, %g) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @rmsprop(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %v2: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %decay = "tf.Const"() {value = dense<0.8> : tensor<f32>} : () -> tensor<f32>
  %momentum = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  %epsilon = "tf.Const"() {value = dense<0.6> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyRMSProp"(%v0, %v1, %v2, %rate, %decay, %momentum, %epsilon, %g) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @momentum(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %momentum = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyMomentum"(%v0, %v1, %rate, %g, %momentum) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @kerasmomentum(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %momentum = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyKerasMomentum"(%v0, %v1, %rate, %g, %momentum) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @adam(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %v2: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %power1 = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %power2 = "tf.Const"() {value = dense<0.8> : tensor<f32>} : () -> tensor<f32>
  %rate = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  %beta1 = "tf.Const"() {value = dense<0.6> : tensor<f32>} : () -> tensor<f32>
  %beta2 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %epsilon = "tf.Const"() {value = dense<0.4> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyAdam"(%v0, %v1, %v2, %power1, %power2, %rate, %beta1, %beta2, %epsilon, %g) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @momentum_nesterov(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %momentum = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyMomentum"(%v0, %v1, %rate, %g, %momentum) {use_nesterov = true} : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @kerasmomentum_nesterov(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %rate = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %momentum = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyKerasMomentum"(%v0, %v1, %rate, %g, %momentum) {use_nesterov = true} : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
  return
}

// -----

// CHECK-NOT: tf.Resource
func.func @adam_nesterov(%v0: tensor<!tf_type.resource<tensor<2xf32>>>, %v1: tensor<!tf_type.resource<tensor<2xf32>>>, %v2: tensor<!tf_type.resource<tensor<2xf32>>>, %g: tensor<2xf32>) {
  %power1 = "tf.Const"() {value = dense<0.9> : tensor<f32>} : () -> tensor<f32>
  %power2 = "tf.Const"() {value = dense<0.8> : tensor<f32>} : () -> tensor<f32>
  %rate = "tf.Const"() {value = dense<0.7> : tensor<f32>} : () -> tensor<f32>
  %beta1 = "tf.Const"() {value = dense<0.6> : tensor<f32>} : () -> tensor<f32>
  %beta2 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %epsilon = "tf.Const"() {value = dense<0.4> : tensor<f32>} : () -> tensor<f32>
  "tf.ResourceApplyAdam"(%v0, %v1, %v2, %power1, %power2, %rate, %beta1, %beta2, %epsilon, %g) {use_nesterov = true} : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<2xf32>>>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
  return
}
