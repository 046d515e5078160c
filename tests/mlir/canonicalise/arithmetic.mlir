// RUN: litemill opt %s --split-input-file --canonicalise | FileCheck %s
// Algebraic identities, and those that only look like one.

// CHECK-LABEL: @neutral_operands
// CHECK: return %x
func.func @neutral_operands(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<1.0> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %c2 = mill.const dense<0.0> : tensor<f32>
  %add = mill.add(%mul, %c2)
  %c3 = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%add, %c3)
  %c4 = mill.const dense<0.0> : tensor<3xf32>
  %sub = mill.sub(%div, %c4)
  %c5 = mill.const dense<1.0> : tensor<f32>
  %pow = mill.pow(%sub, %c5)
  return %pow
}

// -----

// CHECK-LABEL: @ones_that_widen
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: return [[MUL]]
func.func @ones_that_widen(%x: tensor<?x1xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<1.0> : tensor<3xf32>
  %mul = mill.mul(%x, %c)
  return %mul
}

// -----

// CHECK-LABEL: @zeros_that_raise_the_rank
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: return [[ADD]]
func.func @zeros_that_raise_the_rank(%x: tensor<3xf32>) -> tensor<1x3xf32> {
  %c = mill.const dense<0.0> : tensor<1x3xf32>
  %add = mill.add(%x, %c)
  return %add
}

// -----

// CHECK-LABEL: @almost_ones
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: return [[MUL]]
func.func @almost_ones(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1.0, 0.5]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  return %mul
}

// -----

// CHECK-LABEL: @product_with_zero_keeps_nan
// CHECK: [[LOG:%.+]] = mill.log(%x)
// CHECK: [[MUL:%.+]] = mill.mul([[LOG]], {{%.+}})
// CHECK: return [[MUL]]
func.func @product_with_zero_keeps_nan(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %log = mill.log(%x)
  %c = mill.const dense<0.0> : tensor<f32>
  %mul = mill.mul(%log, %c)
  return %mul
}

// -----

// CHECK-LABEL: @subtract_constant
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: return [[ADD]]
func.func @subtract_constant(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[1.0, 2.0]> : tensor<2xf32>
  %sub = mill.sub(%x, %c)
  return %sub
}

// -----

// CHECK-LABEL: @divide_by_constant
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: return [[MUL]]
func.func @divide_by_constant(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[3.0, 7.0]> : tensor<2xf32>
  %div = mill.div(%x, %c)
  return %div
}

// -----

// CHECK-LABEL: @division_before_floor_stays
// CHECK: [[DIV:%.+]] = mill.div(%x, {{%.+}})
// CHECK: [[FLOOR:%.+]] = mill.floor([[DIV]])
// CHECK: return [[FLOOR]]
func.func @division_before_floor_stays(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<49.0> : tensor<f32>
  %div = mill.div(%x, %c)
  %floor = mill.floor(%div)
  return %floor
}

// -----

// CHECK-LABEL: @division_by_power_of_two_is_exact
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[FLOOR:%.+]] = mill.floor([[MUL]])
// CHECK: return [[FLOOR]]
func.func @division_by_power_of_two_is_exact(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<4.0> : tensor<f32>
  %div = mill.div(%x, %c)
  %floor = mill.floor(%div)
  return %floor
}

// -----

// CHECK-LABEL: @division_by_zero_stays
// CHECK: [[DIV:%.+]] = mill.div(%x, {{%.+}})
// CHECK: return [[DIV]]
func.func @division_by_zero_stays(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[0.0, 2.0]> : tensor<2xf32>
  %div = mill.div(%x, %c)
  return %div
}

// -----

// CHECK-LABEL: @integer_division_stays
// CHECK: [[DIV:%.+]] = mill.div(%x, {{%.+}})
// CHECK: return [[DIV]]
func.func @integer_division_stays(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
  %c = mill.const dense<3> : tensor<i32>
  %div = mill.div(%x, %c)
  return %div
}

// -----

// CHECK-LABEL: @small_powers
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[SQRT:%.+]] = mill.sqrt(%x)
// CHECK: [[SQRT2:%.+]] = mill.sqrt(%x)
// CHECK: [[DIV:%.+]] = mill.div({{%.+}}, [[SQRT2]])
// CHECK: [[DIV2:%.+]] = mill.div({{%.+}}, %x)
// CHECK: return [[SQUARE]], [[SQRT]], [[DIV]], [[DIV2]]
func.func @small_powers(%x: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>) {
  %c = mill.const dense<2.0> : tensor<f32>
  %pow = mill.pow(%x, %c)
  %c2 = mill.const dense<0.5> : tensor<f32>
  %pow2 = mill.pow(%x, %c2)
  %c3 = mill.const dense<-0.5> : tensor<f32>
  %pow3 = mill.pow(%x, %c3)
  %c4 = mill.const dense<-1.0> : tensor<f32>
  %pow4 = mill.pow(%x, %c4)
  return %pow, %pow2, %pow3, %pow4
}

// -----

// CHECK-LABEL: @cube
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[MUL:%.+]] = mill.mul([[SQUARE]], %x)
// CHECK: return [[MUL]]
func.func @cube(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<3.0> : tensor<f32>
  %pow = mill.pow(%x, %c)
  return %pow
}

// -----

// CHECK-LABEL: @mixed_powers_stay
// CHECK: [[POW:%.+]] = mill.pow(%x, {{%.+}})
// CHECK: return [[POW]]
func.func @mixed_powers_stay(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[2.0, 3.0]> : tensor<2xf32>
  %pow = mill.pow(%x, %c)
  return %pow
}

// -----

// CHECK-LABEL: @squared_difference
// CHECK: [[SQUARED_DIFFERENCE:%.+]] = mill.squared_difference(%x, %y)
// CHECK: return [[SQUARED_DIFFERENCE]]
func.func @squared_difference(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> tensor<?x2xf32> {
  %sub = mill.sub(%x, %y)
  %mul = mill.mul(%sub, %sub)
  return %mul
}

// -----

// CHECK-LABEL: @difference_with_another_user
// CHECK: [[SUB:%.+]] = mill.sub(%x, %y)
// CHECK: [[SQUARE:%.+]] = mill.square([[SUB]])
// CHECK: return [[SQUARE]], [[SUB]]
func.func @difference_with_another_user(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>) {
  %sub = mill.sub(%x, %y)
  %square = mill.square(%sub)
  return %square, %sub
}

// -----

// CHECK-LABEL: @reciprocal_root
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[SQUARE]]) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[ADD:%.+]] = mill.add([[REDUCE]], {{%.+}})
// CHECK: [[RSQRT:%.+]] = mill.rsqrt([[ADD]])
// CHECK: return [[RSQRT]]
func.func @reciprocal_root(%x: tensor<?x2xf32>) -> tensor<?x1xf32> {
  %mul = mill.mul(%x, %x)
  %reduce = mill.reduce(%mul) {reduction = "mean", axes = [1], keep_dims = true}
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce, %c)
  %sqrt = mill.sqrt(%add)
  %c2 = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%c2, %sqrt)
  return %div
}

// -----

// CHECK-LABEL: @reciprocal_root_of_zero
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[SQRT:%.+]] = mill.sqrt([[CLAMP]])
// CHECK: [[DIV:%.+]] = mill.div({{%.+}}, [[SQRT]])
// CHECK: return [[DIV]]
func.func @reciprocal_root_of_zero(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %sqrt = mill.sqrt(%clamp)
  %c = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%c, %sqrt)
  return %div
}

// -----

// CHECK-LABEL: @product_with_reciprocal
// CHECK: [[DIV:%.+]] = mill.div(%x, %y)
// CHECK: return [[DIV]]
func.func @product_with_reciprocal(%x: tensor<3x2xf32>, %y: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %c = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%c, %y)
  %mul = mill.mul(%x, %div)
  return %mul
}

// -----

// CHECK-LABEL: @small_reciprocal_stays
// CHECK: [[DIV:%.+]] = mill.div({{%.+}}, %y)
// CHECK: [[MUL:%.+]] = mill.mul(%x, [[DIV]])
// CHECK: return [[MUL]]
func.func @small_reciprocal_stays(%x: tensor<3x2xf32>, %y: tensor<2xf32>) -> tensor<3x2xf32> {
  %c = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%c, %y)
  %mul = mill.mul(%x, %div)
  return %mul
}

// -----

// CHECK-LABEL: @absorb_negation
// CHECK: [[SUB:%.+]] = mill.sub(%x, %y)
// CHECK: [[ADD:%.+]] = mill.add(%x, %y)
// CHECK: [[NEG:%.+]] = mill.neg(%x)
// CHECK: return [[SUB]], [[ADD]], [[NEG]]
func.func @absorb_negation(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>) {
  %neg = mill.neg(%y)
  %add = mill.add(%x, %neg)
  %neg2 = mill.neg(%y)
  %sub = mill.sub(%x, %neg2)
  %c = mill.const dense<0.0> : tensor<f32>
  %sub2 = mill.sub(%c, %x)
  return %add, %sub, %sub2
}

// -----

// CHECK-LABEL: @merge_unaries
// CHECK: [[ABS:%.+]] = mill.abs(%x)
// CHECK: [[SUB:%.+]] = mill.sub(%y, %x)
// CHECK: return %x, [[ABS]], [[SUB]]
func.func @merge_unaries(%x: tensor<?x2xf32>, %y: tensor<2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>) {
  %neg = mill.neg(%x)
  %neg2 = mill.neg(%neg)
  %neg3 = mill.neg(%x)
  %abs = mill.abs(%neg3)
  %abs2 = mill.abs(%abs)
  %sub = mill.sub(%x, %y)
  %neg4 = mill.neg(%sub)
  return %neg2, %abs2, %neg4
}

// -----

// CHECK-LABEL: @root_of_square_stays
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[SQRT:%.+]] = mill.sqrt([[SQUARE]])
// CHECK: return [[SQRT]]
func.func @root_of_square_stays(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %square = mill.square(%x)
  %sqrt = mill.sqrt(%square)
  return %sqrt
}

// -----

// CHECK-LABEL: @widening_cast_cancels
// CHECK: return %x
func.func @widening_cast_cancels(%x: tensor<?xi32>) -> tensor<?xi32> {
  %cast = mill.cast(%x) {to = i64}
  %cast2 = mill.cast(%cast) {to = i32}
  return %cast2
}

// -----

// CHECK-LABEL: @truncating_cast_stays
// CHECK: [[CAST:%.+]] = mill.cast(%x) {to = i32}
// CHECK: [[CAST2:%.+]] = mill.cast([[CAST]]) {to = f32}
// CHECK: return [[CAST2]]
func.func @truncating_cast_stays(%x: tensor<?xf32>) -> tensor<?xf32> {
  %cast = mill.cast(%x) {to = i32}
  %cast2 = mill.cast(%cast) {to = f32}
  return %cast2
}

// -----

// CHECK-LABEL: @rounding_cast_stays
// CHECK: [[CAST:%.+]] = mill.cast(%x) {to = f16}
// CHECK: [[CAST2:%.+]] = mill.cast([[CAST]]) {to = f32}
// CHECK: return [[CAST2]]
func.func @rounding_cast_stays(%x: tensor<?xf32>) -> tensor<?xf32> {
  %cast = mill.cast(%x) {to = f16}
  %cast2 = mill.cast(%cast) {to = f32}
  return %cast2
}

// -----

// CHECK-LABEL: @cast_of_boolean
// CHECK: [[CAST:%.+]] = mill.cast(%x) {to = f32}
// CHECK: return [[CAST]]
func.func @cast_of_boolean(%x: tensor<?xi1>) -> tensor<?xf32> {
  %cast = mill.cast(%x) {to = i32}
  %cast2 = mill.cast(%cast) {to = f32}
  return %cast2
}

// -----

// CHECK-LABEL: @relu_from_maximum
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @relu_from_maximum(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<0.0> : tensor<f32>
  %max = mill.max(%c, %x)
  return %max
}

// -----

// CHECK-LABEL: @relu6_from_bounds
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 6.0, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @relu6_from_bounds(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<0.0> : tensor<f32>
  %max = mill.max(%x, %c)
  %c2 = mill.const dense<6.0> : tensor<f32>
  %min = mill.min(%max, %c2)
  return %min
}

// -----

// CHECK-LABEL: @bound_for_each_channel
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[MIN:%.+]] = mill.min([[CLAMP]], {{%.+}})
// CHECK: return [[MIN]]
func.func @bound_for_each_channel(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[6.0, 3.0]> : tensor<2xf32>
  %min = mill.min(%clamp, %c)
  return %min
}

// -----

// CHECK-LABEL: @bound_that_raises_the_rank
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[MIN:%.+]] = mill.min([[CLAMP]], {{%.+}})
// CHECK: return [[MIN]]
func.func @bound_that_raises_the_rank(%x: tensor<2xf32>) -> tensor<2x2xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<6.0> : tensor<2x1xf32>
  %min = mill.min(%clamp, %c)
  return %min
}

// -----

// CHECK-LABEL: @crossed_bounds
// CHECK: [[MAX:%.+]] = mill.max(%x, {{%.+}})
// CHECK: [[MIN:%.+]] = mill.min([[MAX]], {{%.+}})
// CHECK: return [[MIN]]
func.func @crossed_bounds(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<2.0> : tensor<f32>
  %max = mill.max(%x, %c)
  %c2 = mill.const dense<1.0> : tensor<f32>
  %min = mill.min(%max, %c2)
  return %min
}

// -----

// CHECK-LABEL: @needless_clamp
// CHECK: [[SIGMOID:%.+]] = mill.sigmoid(%x)
// CHECK: return [[SIGMOID]]
func.func @needless_clamp(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %sigmoid = mill.sigmoid(%x)
  %clamp = mill.clamp(%sigmoid) {min = 0.0, max = inf}
  return %clamp
}

// -----

// CHECK-LABEL: @needed_clamp
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[CLAMP:%.+]] = mill.clamp([[TANH]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @needed_clamp(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %tanh = mill.tanh(%x)
  %clamp = mill.clamp(%tanh) {min = 0.0, max = inf}
  return %clamp
}
