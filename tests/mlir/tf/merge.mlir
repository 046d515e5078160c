// RUN: litemill opt %s --split-input-file --tf-merge-control-flow | FileCheck %s

// The second may use the first's results, and a user of the first moves after both.
// CHECK: "tf.IfRegion"(%p)
// CHECK-NEXT: [[N:%.+]] = "tf.Neg"(%x)
// CHECK-NEXT: "tf.Neg"([[N]])
// CHECK-NOT: tf.IfRegion
// CHECK: "tf.Sin"
func.func @merged(%p: tensor<i1>, %x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = "tf.IfRegion"(%p) ({
    %t = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  %s = "tf.Sin"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  %b = "tf.IfRegion"(%p) ({
    %t = "tf.Neg"(%a) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%a) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  return %s, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

// CHECK-COUNT-3: "tf.IfRegion"
func.func @work_between_or_another_condition(%p: tensor<i1>, %q: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %a = "tf.IfRegion"(%p) ({
    %t = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  %b = "tf.IfRegion"(%q) ({
    %t = "tf.Neg"(%a) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  %c = "tf.IfRegion"(%p) ({
    %t = "tf.Neg"(%b) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  return %c : tensor<2xf32>
}

// -----

// CHECK-COUNT-2: "tf.IfRegion"
func.func @write_between(%p: tensor<i1>, %x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = "tf.IfRegion"(%p) ({
    %t = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  %b = "tf.IfRegion"(%p) ({
    %t = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
    "tf.Yield"(%t) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
