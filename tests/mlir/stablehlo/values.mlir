// RUN: litemill opt %s --split-input-file --lower-stablehlo | FileCheck %s
// Operators that JAX does not write. Their operands are constant, so the results show, as the specification has them.
// NO-EVAL: StableHLO operators are not evaluated until they are lowered

// CHECK-LABEL: @case_out_of_range_takes_the_last
// CHECK: dense<12> : tensor<i32>
func.func @case_out_of_range_takes_the_last() -> tensor<i32> {
  %index = stablehlo.constant dense<-1> : tensor<i32>
  %0 = "stablehlo.case"(%index) ({
    stablehlo.return %index : tensor<i32>
  }, {
    %c = stablehlo.constant dense<12> : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  return %0
}

// -----

// CHECK-LABEL: @negative_powers
// CHECK: dense<[0, 1, -1, 1, -8]> : tensor<5xi32>
func.func @negative_powers() -> tensor<5xi32> {
  %x = mhlo.constant dense<[2, 1, -1, -1, -2]> : tensor<5xi32>
  %y = mhlo.constant dense<[-1, -3, -3, -2, 3]> : tensor<5xi32>
  %0 = mhlo.power %x, %y : tensor<5xi32>
  return %0
}

// -----

// CHECK-LABEL: @sort_by_any_comparator
// CHECK: dense<[4, 2, 3, 1, 5]> : tensor<5xi32>
func.func @sort_by_any_comparator() -> tensor<5xi32> {
  %x = stablehlo.constant dense<[3, 4, 1, 2, 5]> : tensor<5xi32>
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %two = stablehlo.constant dense<2> : tensor<i32>
    %p = stablehlo.remainder %a, %two : tensor<i32>
    %q = stablehlo.remainder %b, %two : tensor<i32>
    %at_least = stablehlo.compare GE, %p, %q : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %less = stablehlo.not %at_least : tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<5xi32>) -> tensor<5xi32>
  return %0
}

// -----

// Looks like an arg max, but the last of equals wins.
// CHECK-LABEL: @last_extreme
// CHECK: dense<2> : tensor<i32>
func.func @last_extreme() -> tensor<i32> {
  %x = stablehlo.constant dense<[7, 1, 7]> : tensor<3xi32>
  %i = stablehlo.iota dim = 0 : tensor<3xi32>
  %least = stablehlo.constant dense<-2147483648> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0:2 = stablehlo.reduce(%x init: %least), (%i init: %zero) across dimensions = [0]
    : (tensor<3xi32>, tensor<3xi32>, tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>)
  reducer(%a: tensor<i32>, %b: tensor<i32>) (%j: tensor<i32>, %k: tensor<i32>) {
    %wins = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %value = stablehlo.select %wins, %a, %b : tensor<i1>, tensor<i32>
    %index = stablehlo.select %wins, %j, %k : tensor<i1>, tensor<i32>
    stablehlo.return %value, %index : tensor<i32>, tensor<i32>
  }
  return %0#1
}

// -----

// CHECK-LABEL: @tuples_and_broadcasting
// CHECK-DAG: 11, 12], [23, 24]]> : tensor<2x2xi32>
// CHECK-DAG: dense<[-3, 7]> : tensor<2xi32>
// CHECK: return %{{.+}}, %{{.+}} :
func.func @tuples_and_broadcasting() -> tuple<tensor<2x2xi32>, tensor<2xi32>> {
  %x = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %y = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %0 = chlo.broadcast_add %x, %y {broadcast_dimensions = array<i64: 0>} : (tensor<2x2xi32>, tensor<2xi32>) -> tensor<2x2xi32>
  %narrow = stablehlo.constant dense<"0x0D07"> : tensor<2xi4>
  %1 = stablehlo.convert %narrow : (tensor<2xi4>) -> tensor<2xi32>
  %2 = stablehlo.tuple %0, %1 : tuple<tensor<2x2xi32>, tensor<2xi32>>
  return %2
}

// -----

// CHECK-LABEL: @batch_norm
// CHECK-DAG: -1.0, 0.0], [3.0, 2.0]]> : tensor<2x2xf32>
// CHECK-DAG: dense<[2.0, 4.0]> : tensor<2xf32>
// CHECK-DAG: dense<[1.0, 4.0]> : tensor<2xf32>
func.func @batch_norm() -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %x = stablehlo.constant dense<[[1.0, 2.0], [3.0, 6.0]]> : tensor<2x2xf32>
  %scale = stablehlo.constant dense<[2.0, 1.0]> : tensor<2xf32>
  %offset = stablehlo.constant dense<1.0> : tensor<2xf32>
  %0:3 = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  return %0#0, %0#1, %0#2
}
