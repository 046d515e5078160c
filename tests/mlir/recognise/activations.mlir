// RUN: litemill opt %s --split-input-file --canonicalise --cse --recognise | FileCheck %s
// Activations in their usual spellings, and functions that differ from them in one place.

// CHECK-LABEL: @gelu_with_erf
// CHECK: [[GELU:%.+]] = mill.gelu(%x)
// CHECK: return [[GELU]]
func.func @gelu_with_erf(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<1.4142135> : tensor<f32>
  %div = mill.div(%x, %c)
  %erf = mill.erf(%div)
  %c2 = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%erf, %c2)
  %c3 = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%c3, %add)
  %mul2 = mill.mul(%x, %mul)
  return %mul2
}

// -----

// CHECK-LABEL: @gelu_with_erfc
// CHECK: [[GELU:%.+]] = mill.gelu(%x)
// CHECK: return [[GELU]]
func.func @gelu_with_erfc(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %neg = mill.neg(%x)
  %c2 = mill.const dense<0.70710677> : tensor<f32>
  %mul2 = mill.mul(%neg, %c2)
  %erfc = mill.erfc(%mul2)
  %mul3 = mill.mul(%mul, %erfc)
  return %mul3
}

// -----

// CHECK-LABEL: @gelu_with_halved_gate
// CHECK: [[GELU:%.+]] = mill.gelu(%x)
// CHECK: return [[GELU]]
func.func @gelu_with_halved_gate(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.70710677> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %erf = mill.erf(%mul)
  %c2 = mill.const dense<0.5> : tensor<f32>
  %mul2 = mill.mul(%c2, %erf)
  %c3 = mill.const dense<0.5> : tensor<f32>
  %add = mill.add(%c3, %mul2)
  %mul3 = mill.mul(%x, %add)
  return %mul3
}

// -----

// CHECK-LABEL: @gelu_of_a_product
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[GELU:%.+]] = mill.gelu([[MUL]])
// CHECK: return [[GELU]]
func.func @gelu_of_a_product(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<2.0> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<0.5> : tensor<f32>
  %mul2 = mill.mul(%mul, %c2)
  %c3 = mill.const dense<0.70710677> : tensor<f32>
  %mul3 = mill.mul(%mul, %c3)
  %erf = mill.erf(%mul3)
  %c4 = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%erf, %c4)
  %mul4 = mill.mul(%mul2, %add)
  return %mul4
}

// -----

// CHECK-LABEL: @scaled_gelu
// CHECK: [[GELU:%.+]] = mill.gelu(%x)
// CHECK: [[MUL:%.+]] = mill.mul([[GELU]], {{%.+}})
// CHECK: return [[MUL]]
func.func @scaled_gelu(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.53> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<0.70710677> : tensor<f32>
  %mul2 = mill.mul(%x, %c2)
  %erf = mill.erf(%mul2)
  %c3 = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%erf, %c3)
  %mul3 = mill.mul(%mul, %add)
  return %mul3
}

// -----

// CHECK-LABEL: @gelu_with_another_slope
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[ERF:%.+]] = mill.erf([[MUL2]])
// CHECK: [[ADD:%.+]] = mill.add([[ERF]], {{%.+}})
// CHECK: [[MUL3:%.+]] = mill.mul([[MUL]], [[ADD]])
// CHECK: return [[MUL3]]
func.func @gelu_with_another_slope(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%x, %c)
  %c2 = mill.const dense<0.708> : tensor<f32>
  %mul2 = mill.mul(%x, %c2)
  %erf = mill.erf(%mul2)
  %c3 = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%erf, %c3)
  %mul3 = mill.mul(%mul, %add)
  return %mul3
}

// -----

// CHECK-LABEL: @gelu_with_another_operand
// CHECK: [[MUL:%.+]] = mill.mul(%y, {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[ERF:%.+]] = mill.erf([[MUL2]])
// CHECK: [[ADD:%.+]] = mill.add([[ERF]], {{%.+}})
// CHECK: [[MUL3:%.+]] = mill.mul([[MUL]], [[ADD]])
// CHECK: return [[MUL3]]
func.func @gelu_with_another_operand(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %c = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%y, %c)
  %c2 = mill.const dense<0.70710677> : tensor<f32>
  %mul2 = mill.mul(%x, %c2)
  %erf = mill.erf(%mul2)
  %c3 = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%erf, %c3)
  %mul3 = mill.mul(%mul, %add)
  return %mul3
}

// -----

// CHECK-LABEL: @gelu_with_tanh
// CHECK: [[GELU:%.+]] = mill.gelu(%x) {approximate = true}
// CHECK: return [[GELU]]
func.func @gelu_with_tanh(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %c2 = mill.const dense<3.0> : tensor<f32>
  %pow = mill.pow(%x, %c2)
  %c3 = mill.const dense<0.044715> : tensor<f32>
  %mul2 = mill.mul(%c3, %pow)
  %add = mill.add(%x, %mul2)
  %c4 = mill.const dense<0.7978846> : tensor<f32>
  %mul3 = mill.mul(%c4, %add)
  %tanh = mill.tanh(%mul3)
  %c5 = mill.const dense<1.0> : tensor<f32>
  %add2 = mill.add(%c5, %tanh)
  %mul4 = mill.mul(%mul, %add2)
  return %mul4
}

// -----

// CHECK-LABEL: @gelu_with_factored_cubic
// CHECK: [[GELU:%.+]] = mill.gelu(%x) {approximate = true}
// CHECK: return [[GELU]]
func.func @gelu_with_factored_cubic(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %c2 = mill.const dense<0.7978846> : tensor<f32>
  %mul2 = mill.mul(%x, %c2)
  %c3 = mill.const dense<0.044715> : tensor<f32>
  %mul3 = mill.mul(%c3, %x)
  %mul4 = mill.mul(%mul3, %x)
  %c4 = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%c4, %mul4)
  %mul5 = mill.mul(%mul2, %add)
  %tanh = mill.tanh(%mul5)
  %c5 = mill.const dense<1.0> : tensor<f32>
  %add2 = mill.add(%c5, %tanh)
  %mul6 = mill.mul(%mul, %add2)
  return %mul6
}

// -----

// CHECK-LABEL: @gelu_with_a_square
// CHECK: [[MUL:%.+]] = mill.mul({{%.+}}, %x)
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[MUL2:%.+]] = mill.mul({{%.+}}, [[SQUARE]])
// CHECK: [[ADD:%.+]] = mill.add(%x, [[MUL2]])
// CHECK: [[MUL3:%.+]] = mill.mul({{%.+}}, [[ADD]])
// CHECK: [[TANH:%.+]] = mill.tanh([[MUL3]])
// CHECK: [[ADD2:%.+]] = mill.add({{%.+}}, [[TANH]])
// CHECK: [[MUL4:%.+]] = mill.mul([[MUL]], [[ADD2]])
// CHECK: return [[MUL4]]
func.func @gelu_with_a_square(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.5> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %square = mill.square(%x)
  %c2 = mill.const dense<0.044715> : tensor<f32>
  %mul2 = mill.mul(%c2, %square)
  %add = mill.add(%x, %mul2)
  %c3 = mill.const dense<0.7978846> : tensor<f32>
  %mul3 = mill.mul(%c3, %add)
  %tanh = mill.tanh(%mul3)
  %c4 = mill.const dense<1.0> : tensor<f32>
  %add2 = mill.add(%c4, %tanh)
  %mul4 = mill.mul(%mul, %add2)
  return %mul4
}

// -----

// CHECK-LABEL: @hard_swish
// CHECK: [[HARD_SWISH:%.+]] = mill.hard_swish(%x)
// CHECK: return [[HARD_SWISH]]
func.func @hard_swish(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<3.0> : tensor<f32>
  %add = mill.add(%x, %c)
  %clamp = mill.clamp(%add) {min = 0.0, max = 6.0}
  %mul = mill.mul(%x, %clamp)
  %c2 = mill.const dense<6.0> : tensor<f32>
  %div = mill.div(%mul, %c2)
  return %div
}

// -----

// CHECK-LABEL: @hard_swish_by_hard_sigmoid
// CHECK: [[HARD_SWISH:%.+]] = mill.hard_swish(%x)
// CHECK: return [[HARD_SWISH]]
func.func @hard_swish_by_hard_sigmoid(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<6.0> : tensor<f32>
  %div = mill.div(%x, %c)
  %c2 = mill.const dense<0.5> : tensor<f32>
  %add = mill.add(%div, %c2)
  %clamp = mill.clamp(%add) {min = 0.0, max = 1.0}
  %mul = mill.mul(%x, %clamp)
  return %mul
}

// -----

// CHECK-LABEL: @hard_swish_with_another_offset
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[CLAMP:%.+]] = mill.clamp([[ADD]]) {max = 6.0, min = 0.0}
// CHECK: [[MUL:%.+]] = mill.mul([[CLAMP]], {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul(%x, [[MUL]])
// CHECK: return [[MUL2]]
func.func @hard_swish_with_another_offset(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<2.8> : tensor<f32>
  %add = mill.add(%x, %c)
  %clamp = mill.clamp(%add) {min = 0.0, max = 6.0}
  %c2 = mill.const dense<6.0> : tensor<f32>
  %div = mill.div(%clamp, %c2)
  %mul = mill.mul(%x, %div)
  return %mul
}

// -----

// CHECK-LABEL: @hard_swish_with_a_vector
// CHECK: [[ADD:%.+]] = mill.add(%x, {{%.+}})
// CHECK: [[CLAMP:%.+]] = mill.clamp([[ADD]]) {max = 6.0, min = 0.0}
// CHECK: [[MUL:%.+]] = mill.mul([[CLAMP]], {{%.+}})
// CHECK: [[MUL2:%.+]] = mill.mul(%x, [[MUL]])
// CHECK: return [[MUL2]]
func.func @hard_swish_with_a_vector(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[3.0, 2.0]> : tensor<2xf32>
  %add = mill.add(%x, %c)
  %clamp = mill.clamp(%add) {min = 0.0, max = 6.0}
  %c2 = mill.const dense<6.0> : tensor<f32>
  %div = mill.div(%clamp, %c2)
  %mul = mill.mul(%x, %div)
  return %mul
}

// -----

// CHECK-LABEL: @prelu
// CHECK: [[PRELU:%.+]] = mill.prelu(%x, {{%.+}})
// CHECK: return [[PRELU]]
func.func @prelu(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[1.2, 1.2, 0.5]> : tensor<3xf32>
  %neg = mill.neg(%x)
  %clamp2 = mill.clamp(%neg) {min = 0.0, max = inf}
  %mul = mill.mul(%c, %clamp2)
  %add = mill.add(%clamp, %mul)
  return %add
}

// -----

// CHECK-LABEL: @prelu_with_magnitude
// CHECK: [[PRELU:%.+]] = mill.prelu(%x, {{%.+}})
// CHECK: return [[PRELU]]
func.func @prelu_with_magnitude(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[-0.2, 0.7, 1.0]> : tensor<3xf32>
  %abs = mill.abs(%x)
  %sub = mill.sub(%x, %abs)
  %mul = mill.mul(%c, %sub)
  %c2 = mill.const dense<0.5> : tensor<f32>
  %mul2 = mill.mul(%mul, %c2)
  %add = mill.add(%clamp, %mul2)
  return %add
}

// -----

// CHECK-LABEL: @leaky_relu_with_minimum
// CHECK: [[LEAKY_RELU:%.+]] = mill.leaky_relu(%x) {alpha = 0.1 : f32}
// CHECK: return [[LEAKY_RELU]]
func.func @leaky_relu_with_minimum(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<0.0> : tensor<f32>
  %min = mill.min(%x, %c)
  %c2 = mill.const dense<0.1> : tensor<f32>
  %mul = mill.mul(%c2, %min)
  %add = mill.add(%clamp, %mul)
  return %add
}

// -----

// CHECK-LABEL: @prelu_that_widens
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[NEG:%.+]] = mill.neg(%x)
// CHECK: [[CLAMP2:%.+]] = mill.clamp([[NEG]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[MUL:%.+]] = mill.mul({{%.+}}, [[CLAMP2]])
// CHECK: [[ADD:%.+]] = mill.add([[CLAMP]], [[MUL]])
// CHECK: return [[ADD]]
func.func @prelu_that_widens(%x: tensor<?x1xf32>) -> tensor<?x3xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[1.3, 0.2, 0.3]> : tensor<3xf32>
  %neg = mill.neg(%x)
  %clamp2 = mill.clamp(%neg) {min = 0.0, max = inf}
  %mul = mill.mul(%c, %clamp2)
  %add = mill.add(%clamp, %mul)
  return %add
}

// -----

// CHECK-LABEL: @prelu_of_two_operands
// CHECK: [[CLAMP:%.+]] = mill.clamp(%x) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[NEG:%.+]] = mill.neg(%y)
// CHECK: [[CLAMP2:%.+]] = mill.clamp([[NEG]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: [[MUL:%.+]] = mill.mul({{%.+}}, [[CLAMP2]])
// CHECK: [[ADD:%.+]] = mill.add([[CLAMP]], [[MUL]])
// CHECK: return [[ADD]]
func.func @prelu_of_two_operands(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %clamp = mill.clamp(%x) {min = 0.0, max = inf}
  %c = mill.const dense<[-0.9, 1.0, 0.2]> : tensor<3xf32>
  %neg = mill.neg(%y)
  %clamp2 = mill.clamp(%neg) {min = 0.0, max = inf}
  %mul = mill.mul(%c, %clamp2)
  %add = mill.add(%clamp, %mul)
  return %add
}

// -----

// CHECK-LABEL: @leaky_relu
// CHECK: [[LEAKY_RELU:%.+]] = mill.leaky_relu(%x) {alpha = 0.2 : f32}
// CHECK: return [[LEAKY_RELU]]
func.func @leaky_relu(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.2> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %max = mill.max(%mul, %x)
  return %max
}

// -----

// CHECK-LABEL: @steep_leaky_relu
// CHECK: [[LEAKY_RELU:%.+]] = mill.leaky_relu(%x) {alpha = 1.5}
// CHECK: return [[LEAKY_RELU]]
func.func @steep_leaky_relu(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<1.5> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %min = mill.min(%mul, %x)
  return %min
}

// -----

// CHECK-LABEL: @steep_maximum
// CHECK: [[MUL:%.+]] = mill.mul({{%.+}}, %x)
// CHECK: [[MAX:%.+]] = mill.max([[MUL]], %x)
// CHECK: return [[MAX]]
func.func @steep_maximum(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<1.5> : tensor<f32>
  %mul = mill.mul(%c, %x)
  %max = mill.max(%mul, %x)
  return %max
}

// -----

// CHECK-LABEL: @slopes_on_both_sides_of_one
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[MAX:%.+]] = mill.max([[MUL]], %x)
// CHECK: return [[MAX]]
func.func @slopes_on_both_sides_of_one(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = mill.const dense<[0.5, 1.5]> : tensor<2xf32>
  %mul = mill.mul(%x, %c)
  %max = mill.max(%mul, %x)
  return %max
}

// -----

// CHECK-LABEL: @selected_relu
// CHECK: [[LEAKY_RELU:%.+]] = mill.leaky_relu(%x) {alpha = 1.5}
// CHECK: return [[LEAKY_RELU]]
func.func @selected_relu(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.0> : tensor<f32>
  %gt = mill.gt(%x, %c)
  %c2 = mill.const dense<1.5> : tensor<f32>
  %mul = mill.mul(%x, %c2)
  %select = mill.select(%gt, %x, %mul)
  return %select
}

// -----

// CHECK-LABEL: @selected_at_another_threshold
// CHECK: [[GT:%.+]] = mill.gt(%x, {{%.+}})
// CHECK: [[MUL:%.+]] = mill.mul(%x, {{%.+}})
// CHECK: [[SELECT:%.+]] = mill.select([[GT]], %x, [[MUL]])
// CHECK: return [[SELECT]]
func.func @selected_at_another_threshold(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c = mill.const dense<0.3> : tensor<f32>
  %gt = mill.gt(%x, %c)
  %c2 = mill.const dense<0.2> : tensor<f32>
  %mul = mill.mul(%x, %c2)
  %select = mill.select(%gt, %x, %mul)
  return %select
}

// -----

// CHECK-LABEL: @sigmoid
// CHECK: [[SIGMOID:%.+]] = mill.sigmoid(%x)
// CHECK: return [[SIGMOID]]
func.func @sigmoid(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %neg = mill.neg(%x)
  %exp = mill.exp(%neg)
  %c = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%exp, %c)
  %c2 = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%c2, %add)
  return %div
}

// -----

// CHECK-LABEL: @swish
// CHECK: [[SIGMOID:%.+]] = mill.sigmoid(%x)
// CHECK: [[MUL:%.+]] = mill.mul([[SIGMOID]], %x)
// CHECK: return [[MUL]]
func.func @swish(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %neg = mill.neg(%x)
  %exp = mill.exp(%neg)
  %c = mill.const dense<1.0> : tensor<f32>
  %add = mill.add(%exp, %c)
  %div = mill.div(%x, %add)
  return %div
}

// -----

// CHECK-LABEL: @sigmoid_with_another_one
// CHECK: [[NEG:%.+]] = mill.neg(%x)
// CHECK: [[EXP:%.+]] = mill.exp([[NEG]])
// CHECK: [[ADD:%.+]] = mill.add([[EXP]], {{%.+}})
// CHECK: [[DIV:%.+]] = mill.div({{%.+}}, [[ADD]])
// CHECK: return [[DIV]]
func.func @sigmoid_with_another_one(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %neg = mill.neg(%x)
  %exp = mill.exp(%neg)
  %c = mill.const dense<0.8> : tensor<f32>
  %add = mill.add(%exp, %c)
  %c2 = mill.const dense<1.0> : tensor<f32>
  %div = mill.div(%c2, %add)
  return %div
}

// -----

// CHECK-LABEL: @softmax
// CHECK: [[SOFTMAX:%.+]] = mill.softmax(%x)
// CHECK: return [[SOFTMAX]]
func.func @softmax(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "max", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %exp = mill.exp(%sub)
  %reduce2 = mill.reduce(%exp) {reduction = "sum", axes = [1], keep_dims = true}
  %div = mill.div(%exp, %reduce2)
  return %div
}

// -----

// CHECK-LABEL: @softmax_along_rows
// CHECK: [[EXP:%.+]] = mill.exp(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[EXP]]) {axes = [0], keep_dims = true, reduction = "sum"}
// CHECK: [[DIV:%.+]] = mill.div([[EXP]], [[REDUCE]])
// CHECK: return [[DIV]]
func.func @softmax_along_rows(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %exp = mill.exp(%x)
  %reduce = mill.reduce(%exp) {reduction = "sum", axes = [0], keep_dims = true}
  %div = mill.div(%exp, %reduce)
  return %div
}

// -----

// CHECK-LABEL: @softmax_without_kept_axis
// CHECK: [[EXP:%.+]] = mill.exp(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[EXP]]) {axes = [1], reduction = "sum"}
// CHECK: [[DIV:%.+]] = mill.div([[EXP]], [[REDUCE]])
// CHECK: return [[DIV]]
func.func @softmax_without_kept_axis(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %exp = mill.exp(%x)
  %reduce = mill.reduce(%exp) {reduction = "sum", axes = [1]}
  %div = mill.div(%exp, %reduce)
  return %div
}

// -----

// CHECK-LABEL: @maximum_along_rows
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [0], keep_dims = true, reduction = "max"}
// CHECK: [[SUB:%.+]] = mill.sub(%x, [[REDUCE]])
// CHECK: [[SOFTMAX:%.+]] = mill.softmax([[SUB]])
// CHECK: return [[SOFTMAX]]
func.func @maximum_along_rows(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "max", axes = [0], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %softmax = mill.softmax(%sub)
  return %softmax
}

// -----

// CHECK-LABEL: @log_softmax
// CHECK: [[SOFTMAX:%.+]] = mill.softmax(%x) {log = true}
// CHECK: return [[SOFTMAX]]
func.func @log_softmax(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "max", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %exp = mill.exp(%sub)
  %reduce2 = mill.reduce(%exp) {reduction = "sum", axes = [1], keep_dims = true}
  %log = mill.log(%reduce2)
  %sub2 = mill.sub(%sub, %log)
  return %sub2
}

// -----

// CHECK-LABEL: @log_of_softmax
// CHECK: [[SOFTMAX:%.+]] = mill.softmax(%x) {log = true}
// CHECK: return [[SOFTMAX]]
func.func @log_of_softmax(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %softmax = mill.softmax(%x)
  %log = mill.log(%softmax)
  return %log
}

// -----

// CHECK-LABEL: @exponential_units
// CHECK: [[ELU:%.+]] = mill.elu(%x)
// CHECK: [[SOFTPLUS:%.+]] = mill.softplus(%x)
// CHECK: [[OTHER:%.+]] = mill.select(
// CHECK: return [[ELU]], [[SOFTPLUS]], [[OTHER]]
func.func @exponential_units(%x: tensor<?x3xf32>, %y: tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<?x3xf32>, tensor<?x3xf32>) {
  %zero = mill.const dense<0.0> : tensor<f32>
  %positive = mill.gt(%x, %zero)
  %safe = mill.select(%positive, %zero, %x)
  %curve = mill.expm1(%safe)
  %elu = mill.select(%positive, %x, %curve)
  %relu = mill.max(%x, %zero)
  %size = mill.abs(%x)
  %fall = mill.neg(%size)
  %power = mill.exp(%fall)
  %bend = mill.log1p(%power)
  %sum = mill.add(%relu, %bend)
  %nan = mill.ne(%x, %x)
  %softplus = mill.select(%nan, %x, %sum)
  %another = mill.expm1(%y)
  %other = mill.select(%positive, %x, %another)
  return %elu, %softplus, %other
}

// -----

// A correction by another number than the divisor is no floor.
// CHECK-LABEL: @floors
// CHECK: [[FLOOR:%.+]] = mill.floor_mod(%x,
// CHECK: [[OTHER:%.+]] = mill.select(
// CHECK: return [[FLOOR]], [[OTHER]]
func.func @floors(%x: tensor<9xi32>) -> (tensor<9xi32>, tensor<9xi32>) {
  %zero = mill.const dense<0> : tensor<i32>
  %three = mill.const dense<3> : tensor<i32>
  %four = mill.const dense<4> : tensor<i32>
  %rest = mill.rem(%x, %three)
  %negative = mill.lt(%rest, %zero)
  %inexact = mill.ne(%rest, %zero)
  %both = mill.and(%negative, %inexact)
  %raised = mill.add(%rest, %three)
  %floor = mill.select(%both, %raised, %rest)
  %higher = mill.add(%rest, %four)
  %other = mill.select(%both, %higher, %rest)
  return %floor, %other
}
