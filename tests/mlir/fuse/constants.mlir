// RUN: litemill opt %s --split-input-file --fuse | FileCheck %s
// Runs of arithmetic with constants.

// CHECK-LABEL: @scales
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: return [[MUL]]
func.func @scales(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[0.3, -0.9]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<3.0> : tensor<f32>
  %mul2 = mill.mul(%mul, %c2)
  %c3 = mill.const dense<[-1.2, 1.3]> : tensor<2xf32>
  %div = mill.div(%mul2, %c3)
  return %div
}

// -----

// CHECK-LABEL: @shifts
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: return [[ADD]]
func.func @shifts(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[0.5, 1.3]> : tensor<2xf32>
  %c2 = mill.const dense<0.5> : tensor<f32>
  %add = mill.add(%x, %c2)
  %sub = mill.sub(%c, %add)
  %c3 = mill.const dense<2.0> : tensor<f32>
  %sub2 = mill.sub(%c3, %sub)
  return %sub2
}

// -----

// CHECK-LABEL: @two_batch_norms
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[MUL]], {{%.+}})
// CHECK: return [[ADD]]
func.func @two_batch_norms(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1.3, -1.3]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<[-0.2, 0.8]> : tensor<2xf32>
  %add = mill.add(%mul, %c2)
  %c3 = mill.const dense<[0.5, -0.8]> : tensor<2xf32>
  %mul2 = mill.mul(%add, %c3)
  %c4 = mill.const dense<[0.6, 0.8]> : tensor<2xf32>
  %add2 = mill.add(%mul2, %c4)
  return %add2
}

// -----

// CHECK-LABEL: @shift_then_scale_is_no_longer
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul([[ADD]], {{%.+}})
// CHECK: return [[MUL]]
func.func @shift_then_scale_is_no_longer(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1.5, -1.2]> : tensor<2xf32>
  %add = mill.add(%x, %c)
  %c2 = mill.const dense<[-1.1, 0.9]> : tensor<2xf32>
  %mul = mill.mul(%add, %c2)
  return %mul
}

// -----

// CHECK-LABEL: @rounding_trick
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[ADD2:%.+]] = mill.add([[ADD]], {{%.+}})
// CHECK: return [[ADD2]]
func.func @rounding_trick(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<12582912.0> : tensor<f32>
  %add = mill.add(%x, %c)
  %c2 = mill.const dense<-12582912.0> : tensor<f32>
  %add2 = mill.add(%add, %c2)
  return %add2
}

// -----

// CHECK-LABEL: @epsilon_survives
// CHECK: [[SUB:%.+]] = mill.sub({{%.+}}, %x)
// CHECK: [[ADD:%.+]] = mill.add([[SUB]], {{%.+}})
// CHECK: [[LOG:%.+]] = mill.log([[ADD]])
// CHECK: return [[LOG]]
func.func @epsilon_survives(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<1.0> : tensor<f32>
  %sub = mill.sub(%c, %x)
  %c2 = mill.const dense<1.0e-07> : tensor<f32>
  %add = mill.add(%sub, %c2)
  %log = mill.log(%add)
  return %log
}

// -----

// CHECK-LABEL: @zero_must_stay_zero_under_a_root
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[SUB:%.+]] = mill.sub({{%.+}}, [[MUL]])
// CHECK: [[MUL2:%.+]] = mill.mul([[SUB]], {{%.+}})
// CHECK: [[SQRT:%.+]] = mill.sqrt([[MUL2]])
// CHECK: return [[SQRT]]
func.func @zero_must_stay_zero_under_a_root(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<0.1> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<1.0> : tensor<f32>
  %sub = mill.sub(%c2, %mul)
  %c3 = mill.const dense<3.0> : tensor<f32>
  %mul2 = mill.mul(%sub, %c3)
  %sqrt = mill.sqrt(%mul2)
  return %sqrt
}

// -----

// CHECK-LABEL: @product_would_overflow
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul([[MUL]], {{%.+}})
// CHECK: return [[MUL2]]
func.func @product_would_overflow(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<1.0e-30> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<1.0e+30> : tensor<f32>
  %mul2 = mill.mul(%mul, %c2)
  return %mul2
}

// -----

// CHECK-LABEL: @before_floor
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul([[MUL]], {{%.+}})
// CHECK: [[FLOOR:%.+]] = mill.floor([[MUL2]])
// CHECK: return [[FLOOR]]
func.func @before_floor(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<0.1> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<7.0> : tensor<f32>
  %mul2 = mill.mul(%mul, %c2)
  %floor = mill.floor(%mul2)
  return %floor
}

// -----

// CHECK-LABEL: @second_user
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul([[MUL]], {{%.+}})
// CHECK: return [[MUL2]], [[MUL]]
func.func @second_user(%x: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>) {
  %c = mill.const dense<2.0> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<3.0> : tensor<f32>
  %mul2 = mill.mul(%mul, %c2)
  return %mul2, %mul
}

// -----

// CHECK-LABEL: @integers_wrap_alike
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[MUL]], {{%.+}})
// CHECK: return [[ADD]]
func.func @integers_wrap_alike(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
  %c = mill.const dense<1> : tensor<i32>
  %sub = mill.sub(%x, %c)
  %c2 = mill.const dense<1073741824> : tensor<i32>
  %mul = mill.mul(%sub, %c2)
  %c3 = mill.const dense<3> : tensor<i32>
  %add = mill.add(%mul, %c3)
  %c4 = mill.const dense<2> : tensor<i32>
  %mul2 = mill.mul(%add, %c4)
  return %mul2
}

// -----

// CHECK-LABEL: @integer_division_stays
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[FLOOR_DIV:%.+]] = mill.floor_div([[MUL]], {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul([[FLOOR_DIV]], {{%.+}})
// CHECK: return [[MUL2]]
func.func @integer_division_stays(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
  %c = mill.const dense<2> : tensor<i32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<3> : tensor<i32>
  %floor_div = mill.floor_div(%mul, %c2)
  %c3 = mill.const dense<3> : tensor<i32>
  %mul2 = mill.mul(%floor_div, %c3)
  return %mul2
}

// -----

// CHECK-LABEL: @constants_together
// CHECK: [[ADD:%.+]] = mill.add(%x, %y)
// CHECK: [[ADD2:%.+]] = mill.add([[ADD]], {{%.+}})
// CHECK: return [[ADD2]]
func.func @constants_together(%x: tensor<3x2xf32>, %y: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %c = mill.const dense<[-1.2, 0.2]> : tensor<2xf32>
  %add = mill.add(%x, %c)
  %c2 = mill.const dense<[1.0, 1.2]> : tensor<2xf32>
  %add2 = mill.add(%y, %c2)
  %add3 = mill.add(%add, %add2)
  return %add3
}
