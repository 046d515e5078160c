// RUN: litemill opt %s --split-input-file --tf-executor-to-functional-conversion | FileCheck %s
// RUN: litemill opt %s --split-input-file --tf-executor-graph-pruning --tf-executor-island-coarsening | FileCheck %s --check-prefix=MERGED
// RUN: litemill opt %s --split-input-file --tf-executor-island-coarsening --tf-executor-break-up-islands | FileCheck %s --check-prefix=SPLIT
// RUN: litemill opt %s --split-input-file --tf-executor-to-tfg | FileCheck %s --check-prefix=TFG
// RUN: litemill opt %s --split-input-file --tf-to-tfrt | FileCheck %s --check-prefix=TFRT

// CHECK: "tf.IfRegion"
// CHECK: "tf.Neg"
// CHECK-NEXT: "tf.Square"
// CHECK-NOT: tf_executor
// MERGED: tf_executor.Switch
// MERGED: "tf.Neg"
// MERGED-NEXT: "tf.Square"
// MERGED-NOT: tf.Sin
// MERGED: tf_executor.Merge
// TFG: Switch(
// SPLIT: tf_executor.Merge
// TFRT: tfrt_fallback_async.executeop
func.func @branch() -> (tensor<2xf32>, tensor<i32>) attributes {test.expected = [dense<[4.0, 9.0]> : tensor<2xf32>, dense<1> : tensor<i32>]} {
  %0:2 = tf_executor.graph {
    %x, %c0 = tf_executor.island wraps "tf.Const"() {value = dense<[2.0, 3.0]> : tensor<2xf32>} : () -> tensor<2xf32>
    %i, %c1 = tf_executor.island wraps "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %p, %c2 = tf_executor.island wraps "tf.LessEqual"(%i, %i) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %no, %yes, %c3 = tf_executor.Switch %x, %p : tensor<2xf32>
    %n, %c4 = tf_executor.island wraps "tf.Neg"(%yes) : (tensor<2xf32>) -> tensor<2xf32>
    %s, %c5 = tf_executor.island wraps "tf.Square"(%n) : (tensor<2xf32>) -> tensor<2xf32>
    %unused, %c6 = tf_executor.island wraps "tf.Sin"(%no) : (tensor<2xf32>) -> tensor<2xf32>
    %y, %which, %c7 = tf_executor.Merge %no, %s : tensor<2xf32>
    tf_executor.fetch %y, %which : tensor<2xf32>, tensor<i32>
  }
  return %0#0, %0#1 : tensor<2xf32>, tensor<i32>
}

// -----

// CHECK: "tf.WhileRegion"
// CHECK: "tf.Less"
// CHECK: "tf.Mul"
// MERGED: NextIteration.Sink
// TFG: = NextIteration(
// SPLIT: tf_executor.Merge
// TFRT: tfrt_fallback_async.executeop
func.func @loop() -> tensor<i32> attributes {test.expected = [dense<81> : tensor<i32>]} {
  %0 = tf_executor.graph {
    %next, %token, %c0 = tf_executor.NextIteration.Source : tensor<i32>
    %three, %c1 = tf_executor.island wraps "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
    %first, %c2 = tf_executor.Enter %three frame "loop" : tensor<i32>
    %factor, %c3 = tf_executor.Enter %three frame "loop" constant : tensor<i32>
    %value, %index, %c4 = tf_executor.Merge %first, %next : tensor<i32>
    %limit, %c5 = tf_executor.island(%c4) wraps "tf.Const"() {value = dense<50> : tensor<i32>} : () -> tensor<i32>
    %less, %c6 = tf_executor.island wraps "tf.Less"(%value, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %more, %c7 = tf_executor.LoopCond %less : tensor<i1>
    %no, %yes, %c8 = tf_executor.Switch %value, %more : tensor<i32>
    %product, %c9 = tf_executor.island wraps "tf.Mul"(%yes, %factor) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tf_executor.NextIteration.Sink [%token] %product : tensor<i32>
    %last, %c10 = tf_executor.Exit %no : tensor<i32>
    tf_executor.fetch %last : tensor<i32>
  }
  return %0 : tensor<i32>
}

// -----

// The constant belongs to the branch only because its island does.
// CHECK: "tf.IfRegion"
// MERGED: tf_executor.Merge
// TFG: Identity(
// SPLIT: tf_executor.Merge
// TFRT: tfrt_fallback_async.executeop
func.func @an_island_of_several(%x: tensor<2xf32>, %p: tensor<i1>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    %no, %yes, %c0 = tf_executor.Switch %x, %p : tensor<2xf32>
    %k, %c1 = tf_executor.island {
      %n = "tf.Neg"(%yes) : (tensor<2xf32>) -> tensor<2xf32>
      %one = "tf.Const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
      tf_executor.yield %one : tensor<2xf32>
    }
    %y, %which, %c2 = tf_executor.Merge %no, %k : tensor<2xf32>
    tf_executor.fetch %y : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
}

// -----

// CHECK: "tf.WhileRegion"
// MERGED: NextIteration.Source
// TFG: = NextIteration({{.*}}) name("next")
// SPLIT: tf_executor.Merge
// TFRT: tfrt_fallback_async.executeop
tfg.func @doubling(%x: tensor<i32>, %limit: tensor<i32>) -> (tensor<i32>) {
  %one, %c0 = Const name("one") {value = dense<1> : tensor<i32>} : () -> (tensor<i32>)
  %first, %c1 = Enter(%one) name("first") {frame_name = "loop"} : (tensor<i32>) -> (tensor<i32>)
  %bound, %c2 = Enter(%limit) name("bound") {frame_name = "loop", is_constant = true} : (tensor<i32>) -> (tensor<i32>)
  %value:2, %c3 = Merge(%first, %next) name("value") : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>)
  %less, %c4 = Less(%value#0, %bound) name("less") : (tensor<i32>, tensor<i32>) -> (tensor<i1>)
  %more, %c5 = LoopCond(%less) name("more") : (tensor<i1>) -> (tensor<i1>)
  %side:2, %c6 = Switch(%value#0, %more) name("side") : (tensor<i32>, tensor<i1>) -> (tensor<i32>, tensor<i32>)
  %sum, %c7 = AddV2(%side#1, %side#1) name("sum") : (tensor<i32>, tensor<i32>) -> (tensor<i32>)
  %next, %c8 = NextIteration(%sum) name("next") : (tensor<i32>) -> (tensor<i32>)
  %last, %c9 = Exit(%side#0) name("last") : (tensor<i32>) -> (tensor<i32>)
  return(%last) : tensor<i32>
}
