// RUN: litemill opt %s --split-input-file --tf-functional-control-flow-to-regions | FileCheck %s
// RUN: litemill opt %s --split-input-file --tf-functional-control-flow-to-regions --tf-region-control-flow-to-functional | FileCheck %s --check-prefix=BACK

// CHECK: "tf.ToBool"(%i)
// CHECK-NEXT: "tf.IfRegion"
// CHECK-NEXT: "tf.Neg"(%x)
// CHECK: "tf.CaseRegion"(%i)
// CHECK-NOT: func.func
// BACK: "tf.If"({{.*}}, %x) {else_branch = @tf.IfRegion_else, is_stateless = true, then_branch = @tf.IfRegion_then}
// BACK: "tf.Case"(%i, {{.*}}) {branches = [
func.func @branches(%i: tensor<i32>, %x: tensor<2xf32>) -> tensor<*xf32> {
  %0 = "tf.StatelessIf"(%i, %x) {then_branch = @negate, else_branch = @square} : (tensor<i32>, tensor<2xf32>) -> tensor<*xf32>
  %1 = "tf.Case"(%i, %0) {branches = [@square, @negate, @square], is_stateless = true} : (tensor<i32>, tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
func.func private @square(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Square"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// -----

// What a loop's regions use from outside is carried, but for constants.
// CHECK: "tf.WhileRegion"
// BACK: "tf.While"({{%[0-9]+}}, %x, %n, %x) {body = @tf.WhileRegion_body, cond = @tf.WhileRegion_cond
// BACK: func.func private @tf.WhileRegion_body
// BACK-NEXT: "tf.Const"
func.func @loop(%n: tensor<i32>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %0:2 = "tf.WhileRegion"(%one, %x) ({
  ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
    %more = "tf.Less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>, %y: tensor<2xf32>):
    %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %sum = "tf.AddV2"(%y, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%next, %sum) : (tensor<i32>, tensor<2xf32>) -> ()
  }) {is_stateless = true} : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<2xf32>)
  return %0#1 : tensor<2xf32>
}

// -----

func.func @recursion(%p: tensor<i1>) {
  // expected-error@+1 {{functions recurse}}
  "tf.If"(%p, %p) {then_branch = @recursion, else_branch = @recursion} : (tensor<i1>, tensor<i1>) -> ()
  return
}
