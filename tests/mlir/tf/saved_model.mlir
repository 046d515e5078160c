// RUN: litemill opt %s --tf-standard-pipeline | FileCheck %s
// RUN: litemill opt %s --tf-flatten | FileCheck %s --check-prefix=BOUND

// CHECK: "tf_saved_model.global_tensor"() {is_mutable, sym_name = "v"
// CHECK: tf_saved_model.bound_input = @v
// BOUND: mill.variable @v {initial = dense<[1.0, 2.0]>
// BOUND: @serve(%x: tensor<2xf32>) -> tensor<2xf32> attributes {{.*}}mill.outputs = ["y"]
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "v", type = tensor<2xf32>, value = dense<[1.0, 2.0]> : tensor<2xf32>}> : () -> ()
  func.func @serve(%arg0: tensor<2xf32> {tf_saved_model.index_path = ["x"]}, %arg1: tensor<!tf_type.resource<tensor<2xf32>>> {tf_saved_model.bound_input = @v})
      -> (tensor<2xf32> {tf_saved_model.index_path = ["y"]}) attributes {tf_saved_model.exported_names = ["serve"]} {
    %v = "tf.Cast"(%arg1) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<!tf_type.resource>
    "tf.AssignAddVariableOp"(%v, %arg0) : (tensor<!tf_type.resource>, tensor<2xf32>) -> ()
    %y = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> tensor<2xf32>
    return %y : tensor<2xf32>
  }
}
