// RUN: litemill opt %s --split-input-file --tf-fold | FileCheck %s
// RUN: litemill opt %s --split-input-file --tf-standard-pipeline | FileCheck %s --check-prefix=ALL
// RUN: litemill opt %s --split-input-file --tf-inline | FileCheck %s --check-prefix=INLINE

// A function that is called with different constants stays as it is.
// CHECK: "tf.Const"() {value = dense<[4, 9]> : tensor<2xi32>}
// CHECK-NOT: tf.IfRegion
// CHECK: "tf.Abs"(%x)
// CHECK: private @negate
// CHECK-NEXT: "tf.Neg"
// ALL-NOT: Call
// ALL: dense<-1.0>
// ALL: dense<-2.0>
// ALL-NOT: func.func
// INLINE-COUNT-2: "tf.Neg"
// INLINE-NOT: func.func
func.func @main(%x: tensor<2x3xf32>) -> (tensor<*xi32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %s = "tf.Shape"(%x) : (tensor<2x3xf32>) -> tensor<*xi32>
  %q = "tf.Mul"(%s, %s) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi32>
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %two = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %p = "tf.Greater"(%one, %two) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %y = "tf.IfRegion"(%p) ({
    "tf.Yield"(%x) : (tensor<2x3xf32>) -> ()
  }, {
    %abs = "tf.Abs"(%x) : (tensor<2x3xf32>) -> tensor<*xf32>
    "tf.Yield"(%abs) : (tensor<*xf32>) -> ()
  }) : (tensor<i1>) -> tensor<*xf32>
  %a = "tf.StatefulPartitionedCall"(%one) {f = @negate} : (tensor<f32>) -> tensor<*xf32>
  %b = "tf.StatefulPartitionedCall"(%two) {f = @negate} : (tensor<f32>) -> tensor<*xf32>
  return %q, %y, %a, %b : tensor<*xi32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}
func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
