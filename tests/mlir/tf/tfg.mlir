// RUN: litemill opt %s --split-input-file --tfe-legalize-tfg | FileCheck %s
// RUN: litemill opt %s --split-input-file --tfe-legalize-tfg --tf-executor-to-tfg | FileCheck %s --check-prefix=BACK

// A node may be written before those that it reads.
// CHECK-LABEL: func.func @f
// CHECK: [[N:%[0-9]+]]:2 = tf_executor.island wraps "tf.Neg"(%x) {T = f32, device = "/CPU:0"}
// CHECK-NEXT: tf_executor.island([[N]]#1) wraps "tf.AddV2"([[N]]#0, %x)
// BACK-LABEL: tfg.func @f(%x: tensor<2xf32> {tfg.name = "x"})
// BACK-NEXT: [[N:%[0-9]+]]:2 = Neg(%x) device("/CPU:0") name("neg") {T = f32} : (tensor<2xf32>) -> (tensor<2xf32>)
// BACK-NEXT: AddV2([[N]]#0, %x) {{\[}}[[N]]#1] name("sum")
// BACK-NEXT: return(
tfg.func @f(%x: tensor<2xf32> {tfg.name = "x"}) -> (tensor<2xf32> {tfg.name = "y"}) {
  %AddV2, %ctl = AddV2(%Neg, %x) [%ctl_0, %x.ctl] name("sum") {T = f32} : (tensor<2xf32>, tensor<2xf32>) -> (tensor<2xf32>)
  %Neg, %ctl_0 = Neg(%x) device("/CPU:0") name("neg") {T = f32} : (tensor<2xf32>) -> (tensor<2xf32>)
  return(%AddV2) : tensor<2xf32>
}

// -----

// NO-EVAL: it has no results
// CHECK: wraps "tf.PartitionedCall"({{.*}}) {f = @same}
// BACK: tfg.graph #tf_type.version<producer = 42, min_consumer = 33> {
// BACK: PartitionedCall({{.*}}) name("call") {{.*}}f = #tf_type.func<@same, {}>
tfg.graph #tf_type.version<producer = 42, min_consumer = 33> {
  %x, %ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %y, %ctl_0 = PartitionedCall(%x) name("call") {f = #tf_type.func<@same, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @same(%x: tensor<*xf32> {tfg.name = "x"}) -> (tensor<*xf32> {tfg.name = "y"}) {
  return(%x) : tensor<*xf32>
}

// -----

tfg.graph #tf_type.version<producer = 42, min_consumer = 33> {
  // expected-error@+1 {{depends on itself}}
  %a, %ctl = Neg(%b) name("a") : (tensor<*xf32>) -> (tensor<*xf32>)
  %b, %ctl_0 = Neg(%a) name("b") : (tensor<*xf32>) -> (tensor<*xf32>)
}
