// RUN: litemill opt %s --split-input-file --tf-decompose-reduce-dataset | FileCheck %s
// NO-EVAL: datasets have no core form

// CHECK: [[IT:%.+]] = "tf.AnonymousIteratorV3"() {output_shapes = [#tf_type.shape<>], output_types = [i32]}
// CHECK-NEXT: "tf.MakeIterator"(%data, [[IT]])
// CHECK: [[LOOP:%[0-9]+]]:2 = "tf.WhileRegion"
// CHECK: [[NEXT:%.+]] = "tf.IteratorGetNextAsOptional"([[IT]])
// CHECK-NEXT: [[HAS:%.+]] = "tf.OptionalHasValue"([[NEXT]])
// CHECK-NEXT: "tf.IfRegion"([[HAS]])
// CHECK-NEXT: [[E:%.+]] = "tf.OptionalGetValue"([[NEXT]])
// CHECK-NEXT: "tf.StatefulPartitionedCall"({{%arg[0-9]+}}, [[E]], %scale) {{.*}}f = @step
// CHECK: return [[LOOP]]#1
func.func @main(%data: tensor<!tf_type.variant>, %x: tensor<2xf32>, %scale: tensor<f32>) -> tensor<2xf32> {
  %0 = "tf.ReduceDataset"(%data, %x, %scale) {f = @step} : (tensor<!tf_type.variant>, tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
func.func private @step(%state: tensor<2xf32>, %element: tensor<i32>, %scale: tensor<f32>) -> tensor<2xf32> {
  %0 = "tf.Mul"(%state, %scale) : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
