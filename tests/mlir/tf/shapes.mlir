// RUN: litemill opt %s --split-input-file --tf-shape-inference | FileCheck %s

// A function's types cover all of its calls.
// CHECK: "tf.PartitionedCall"(%x) {{.*}} -> tensor<2x3xf32>
// CHECK: "tf.If"{{.*}} -> tensor<4x3xf32>
// CHECK: @negate(%arg0: tensor<?x3xf32>) -> tensor<?x3xf32>
// CHECK: @square(%arg0: tensor<4x3xf32>) -> tensor<4x3xf32>
func.func @calls(%p: tensor<i1>, %x: tensor<2x3xf32>, %y: tensor<4x3xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.PartitionedCall"(%x) {f = @negate} : (tensor<2x3xf32>) -> tensor<*xf32>
  %1 = "tf.If"(%p, %y) {then_branch = @negate, else_branch = @square} : (tensor<i1>, tensor<4x3xf32>) -> tensor<*xf32>
  return %0, %1 : tensor<*xf32>, tensor<*xf32>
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

// CHECK: "tf.ReadVariableOp"{{.*}} -> tensor<2xf32>
// CHECK: "tf.Reshape"{{.*}} -> tensor<?x3xf32>
// CHECK: "tf.Cast"{{.*}} -> tensor<?x3xi32>
func.func @through_shapes(%x: tensor<?x3xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> (tensor<*xi32>, tensor<*xf32>) {
  %r = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<*xf32>
  %s = "tf.Shape"(%x) : (tensor<?x3xf32>) -> tensor<*xi32>
  %y = "tf.Reshape"(%x, %s) : (tensor<?x3xf32>, tensor<*xi32>) -> tensor<*xf32>
  %z = "tf.Cast"(%y) : (tensor<*xf32>) -> tensor<*xi32>
  return %z, %r : tensor<*xi32>, tensor<*xf32>
}

// -----

// A value that grows in a loop keeps only its rank.
// CHECK: (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<?xf32>)
func.func @growing(%x: tensor<2xf32>) -> tensor<*xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %0:2 = "tf.WhileRegion"(%zero, %x) ({
  ^bb0(%i: tensor<*xi32>, %y: tensor<*xf32>):
    %more = "tf.LessEqual"(%i, %two) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi1>
    "tf.Yield"(%more) : (tensor<*xi1>) -> ()
  }, {
  ^bb0(%i: tensor<*xi32>, %y: tensor<*xf32>):
    %next = "tf.AddV2"(%i, %two) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
    %longer = "tf.ConcatV2"(%y, %x, %zero) : (tensor<*xf32>, tensor<2xf32>, tensor<i32>) -> tensor<*xf32>
    "tf.Yield"(%next, %longer) : (tensor<*xi32>, tensor<*xf32>) -> ()
  }) {shape_invariant} : (tensor<i32>, tensor<2xf32>) -> (tensor<*xi32>, tensor<*xf32>)
  return %0#1 : tensor<*xf32>
}

// -----

func.func @contradiction(%x: tensor<2xf32>) -> tensor<5xi32> {
  // expected-error@+1 {{is declared as}}
  %0 = "tf.Shape"(%x) : (tensor<2xf32>) -> tensor<5xi32>
  return %0 : tensor<5xi32>
}
