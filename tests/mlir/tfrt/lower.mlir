// RUN: litemill opt %s --split-input-file --tf-to-tfrt | FileCheck %s

// CHECK-LABEL: @equal_operators_share_a_kernel
// CHECK-SAME: (%chain: !tfrt.chain, %x: !tfrt_fallback.tf_tensor)
// CHECK-COUNT-2: "tfrt_fallback_async.executeop"{{.*}}op_key = 0, op_name = "tf.Tanh"
// CHECK: return %chain
// CHECK-LABEL: @_tfrt_fallback_init
// CHECK-NEXT: "tfrt_fallback_async.createop"{{.*}}num_args = 1{{.*}}op_key = 0
// CHECK-NEXT: return
func.func @equal_operators_share_a_kernel(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.Tanh"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  %1 = "tf.Tanh"(%0) : (tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// -----

// CHECK-LABEL: @effects_are_chained
// CHECK: [[HANDLE:%.+]]:2 = "tfrt_fallback_async.executeop.seq"(%chain){{.*}}"tf.VarHandleOp"
// CHECK: [[WRITTEN:%.+]] = "tfrt_fallback_async.executeop.seq"([[HANDLE]]#0, [[HANDLE]]#1, %x){{.*}}"tf.AssignVariableOp"
// CHECK: [[READ:%.+]]:2 = "tfrt_fallback_async.executeop.seq"([[WRITTEN]], [[HANDLE]]#1){{.*}}"tf.ReadVariableOp"
// CHECK: return [[READ]]#0, [[READ]]#1
mill.variable @v {initial = dense<1.0> : tensor<f32>} : tensor<f32>
func.func @effects_are_chained(%x: tensor<f32>) -> tensor<f32> {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "v", symbol = "v"} : () -> tensor<!tf_type.resource<tensor<f32>>>
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> ()
  %y = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: @control_flow
// CHECK: "tfrt.while"
// CHECK: "tfrt.cond"
func.func @control_flow(%x: tensor<i32>) -> tensor<i32> {
  %0 = "tf.While"(%x) {cond = @is_small, body = @grow, is_stateless = true} : (tensor<i32>) -> tensor<i32>
  %1 = "tf.If"(%x, %0) {then_branch = @grow, else_branch = @negate, is_stateless = true} : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %1 : tensor<i32>
}
func.func private @is_small(%x: tensor<i32>) -> tensor<i1> {
  %limit = "tf.Const"() {value = dense<20> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Less"(%x, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
  return %0 : tensor<i1>
}
func.func private @grow(%x: tensor<i32>) -> tensor<i32> {
  %step = "tf.Const"() {value = dense<7> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.AddV2"(%x, %step) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}
func.func private @negate(%x: tensor<i32>) -> tensor<i32> {
  %0 = "tf.Neg"(%x) : (tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

// -----

// NO-EVAL: the harness has no allocator to pass in.
// CHECK: "tfrt_fallback_async.executeop.allocator"(%memory, %x)
func.func @with_an_allocator(%x: tensor<f32>, %memory: !tfrt_fallback.tf_allocator) -> tensor<f32> {
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// CHECK-COUNT-2: "tfrt.cond"
func.func @a_case_becomes_branches(%i: tensor<i32>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %y = "tf.CaseRegion"(%i) ({
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }, {
    %n = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%n) : (tensor<2xf32>) -> ()
  }, {
    %s = "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%s) : (tensor<2xf32>) -> ()
  }) {is_stateless = true} : (tensor<i32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
