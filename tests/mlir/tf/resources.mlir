// RUN: litemill opt %s --split-input-file --tf-resource-op-lifting | FileCheck %s
// RUN: litemill opt %s --split-input-file --tf-promote-resources-to-args | FileCheck %s --check-prefix=ARGS

// CHECK-COUNT-2: "tf.ReadVariableOp"
// CHECK-NEXT: [[C:%[0-9]+]]:2 = "tf_device.cluster"
// CHECK-NOT: resource
// CHECK: tf_device.return
// CHECK: "tf.AssignVariableOp"(%v, [[C]]#1)
// CHECK-NEXT: return
// ARGS: %v: tensor<2xf32> {tf.aliasing_output = 1}, %w: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
// ARGS-NOT: Variable
func.func @through_control_flow(%n: tensor<i32>, %p: tensor<i1>, %v: tensor<!tf_type.resource<tensor<2xf32>>>, %w: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  %0 = "tf_device.cluster"() ({
    %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %same = "tf.Identity"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<!tf_type.resource<tensor<2xf32>>>
    %loop:2 = "tf.WhileRegion"(%zero, %same) ({
    ^bb0(%i: tensor<i32>, %h: tensor<!tf_type.resource<tensor<2xf32>>>):
      %more = "tf.Less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tf.Yield"(%more) : (tensor<i1>) -> ()
    }, {
    ^bb0(%i: tensor<i32>, %h: tensor<!tf_type.resource<tensor<2xf32>>>):
      "tf.IfRegion"(%p) ({
        %old = "tf.ReadVariableOp"(%h) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
        %step = "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
        %new = "tf.AddV2"(%old, %step) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        "tf.AssignVariableOp"(%h, %new) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
        "tf.Yield"() : () -> ()
      }, {
        "tf.Yield"() : () -> ()
      }) : (tensor<i1>) -> ()
      %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "tf.Yield"(%next, %h) : (tensor<i32>, tensor<!tf_type.resource<tensor<2xf32>>>) -> ()
    }) : (tensor<i32>, tensor<!tf_type.resource<tensor<2xf32>>>) -> (tensor<i32>, tensor<!tf_type.resource<tensor<2xf32>>>)
    %y = "tf.ReadVariableOp"(%loop#1) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
    tf_device.return %y : tensor<2xf32>
  }) : () -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// NO-EVAL: the variable has no value until it becomes an argument
// CHECK-COUNT-1: "tf.VarHandleOp"
// ARGS: @handles(%x: tensor<2xf32>, %total: tensor<2xf32> {tf.aliasing_output = 1, tf.resource_name = "total"})
// ARGS-NEXT: return %total, %x
func.func @handles(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a = "tf.VarHandleOp"() {container = "", shared_name = "total"} : () -> tensor<!tf_type.resource<tensor<2xf32>>>
  %b = "tf.VarHandleOp"() {container = "", shared_name = "total"} : () -> tensor<!tf_type.resource<tensor<2xf32>>>
  %old = "tf.ReadVariableOp"(%a) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  "tf.AssignVariableOp"(%b, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  return %old : tensor<2xf32>
}

// -----

func.func @not_decomposed(%x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) {
  "tf_device.cluster"() ({
    // expected-error@+1 {{other than by reading or assigning}}
    "tf.AssignAddVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    tf_device.return
  }) : () -> ()
  return
}
