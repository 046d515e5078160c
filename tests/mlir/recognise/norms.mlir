// RUN: litemill opt %s --split-input-file --canonicalise --cse --recognise | FileCheck %s
// L2 and layer normalisation.

// CHECK-LABEL: @l2_norm
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 1.0e-12 : f32, kind = "l2"}
// CHECK: return [[NORMALIZE]]
func.func @l2_norm(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %square = mill.square(%x)
  %reduce = mill.reduce(%square) {reduction = "sum", axes = [1], keep_dims = true}
  %c = mill.const dense<1.0e-12> : tensor<f32>
  %max = mill.max(%reduce, %c)
  %rsqrt = mill.rsqrt(%max)
  %mul = mill.mul(%x, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @l2_norm_with_bound_on_length
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 4.0, kind = "l2"}
// CHECK: return [[NORMALIZE]]
func.func @l2_norm_with_bound_on_length(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %mul = mill.mul(%x, %x)
  %reduce = mill.reduce(%mul) {reduction = "sum", axes = [1], keep_dims = true}
  %sqrt = mill.sqrt(%reduce)
  %c = mill.const dense<2.0> : tensor<f32>
  %max = mill.max(%sqrt, %c)
  %div = mill.div(%x, %max)
  return %div
}

// -----

// CHECK-LABEL: @l2_norm_with_bound_on_inverse
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 4.0, kind = "l2"}
// CHECK: return [[NORMALIZE]]
func.func @l2_norm_with_bound_on_inverse(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %mul = mill.mul(%x, %x)
  %reduce = mill.reduce(%mul) {reduction = "sum", axes = [1], keep_dims = true}
  %rsqrt = mill.rsqrt(%reduce)
  %c = mill.const dense<0.5> : tensor<f32>
  %min = mill.min(%rsqrt, %c)
  %mul2 = mill.mul(%x, %min)
  return %mul2
}

// -----

// CHECK-LABEL: @l2_norm_with_added_epsilon
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[SQUARE]]) {axes = [1], keep_dims = true, reduction = "sum"}
// CHECK: [[ADD:%.+]] = mill.add([[REDUCE]], {{%.+}})
// CHECK: [[RSQRT:%.+]] = mill.rsqrt([[ADD]])
// CHECK: [[MUL:%.+]] = mill.mul(%x, [[RSQRT]])
// CHECK: return [[MUL]]
func.func @l2_norm_with_added_epsilon(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %square = mill.square(%x)
  %reduce = mill.reduce(%square) {reduction = "sum", axes = [1], keep_dims = true}
  %c = mill.const dense<0.5> : tensor<f32>
  %add = mill.add(%reduce, %c)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%x, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @l2_norm_along_rows
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[SQUARE]]) {axes = [0], keep_dims = true, reduction = "sum"}
// CHECK: [[MAX:%.+]] = mill.max([[REDUCE]], {{%.+}})
// CHECK: [[RSQRT:%.+]] = mill.rsqrt([[MAX]])
// CHECK: [[MUL:%.+]] = mill.mul(%x, [[RSQRT]])
// CHECK: return [[MUL]]
func.func @l2_norm_along_rows(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %square = mill.square(%x)
  %reduce = mill.reduce(%square) {reduction = "sum", axes = [0], keep_dims = true}
  %c = mill.const dense<1.0e-12> : tensor<f32>
  %max = mill.max(%reduce, %c)
  %rsqrt = mill.rsqrt(%max)
  %mul = mill.mul(%x, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @layer_norm
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: return [[NORMALIZE]]
func.func @layer_norm(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%sub, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @layer_norm_with_gain
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: [[MUL:%.+]] = mill.mul([[NORMALIZE]], {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[MUL]], {{%.+}})
// CHECK: return [[ADD]]
func.func @layer_norm_with_gain(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %c2 = mill.const dense<[0.5, 0.9, 0.7]> : tensor<3xf32>
  %mul = mill.mul(%rsqrt, %c2)
  %mul2 = mill.mul(%sub, %mul)
  %c3 = mill.const dense<[0.7, 0.5, 0.9]> : tensor<3xf32>
  %add2 = mill.add(%mul2, %c3)
  return %add2
}

// -----

// CHECK-LABEL: @layer_norm_by_power
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: return [[NORMALIZE]]
func.func @layer_norm_by_power(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %square = mill.square(%sub)
  %reduce2 = mill.reduce(%square) {reduction = "mean", axes = [1], keep_dims = true}
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %c2 = mill.const dense<-0.5> : tensor<f32>
  %pow = mill.pow(%add, %c2)
  %mul = mill.mul(%sub, %pow)
  return %mul
}

// -----

// CHECK-LABEL: @layer_norm_by_division
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: return [[NORMALIZE]]
func.func @layer_norm_by_division(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %square = mill.square(%sub)
  %reduce2 = mill.reduce(%square) {reduction = "mean", axes = [1], keep_dims = true}
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %sqrt = mill.sqrt(%add)
  %div = mill.div(%sub, %sqrt)
  return %div
}

// -----

// CHECK-LABEL: @batch_normalization_form
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: [[MUL:%.+]] = mill.mul([[NORMALIZE]], {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[MUL]], {{%.+}})
// CHECK: return [[ADD]]
func.func @batch_normalization_form(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [1], keep_dims = true}
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %c2 = mill.const dense<[0.8, 0.2, 0.5]> : tensor<3xf32>
  %mul = mill.mul(%rsqrt, %c2)
  %mul2 = mill.mul(%x, %mul)
  %c3 = mill.const dense<[0.3, 1.1, -0.4]> : tensor<3xf32>
  %mul3 = mill.mul(%reduce, %mul)
  %sub = mill.sub(%c3, %mul3)
  %add2 = mill.add(%mul2, %sub)
  return %add2
}

// -----

// CHECK-LABEL: @form_with_negated_mean
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: [[MUL:%.+]] = mill.mul([[NORMALIZE]], {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[MUL]], {{%.+}})
// CHECK: return [[ADD]]
func.func @form_with_negated_mean(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [1], keep_dims = true}
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %c2 = mill.const dense<[0.4, 0.6, -0.5]> : tensor<3xf32>
  %mul = mill.mul(%rsqrt, %c2)
  %mul2 = mill.mul(%x, %mul)
  %neg = mill.neg(%reduce)
  %mul3 = mill.mul(%neg, %mul)
  %c3 = mill.const dense<[0.4, 1.2, 1.0]> : tensor<3xf32>
  %add2 = mill.add(%mul3, %c3)
  %add3 = mill.add(%mul2, %add2)
  return %add3
}

// -----

// CHECK-LABEL: @fused_batch_norm_form
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%y, {{%.+}})
// CHECK: [[SQUEEZE:%.+]] = mill.squeeze([[RESHAPE]]) {axes = [3]}
// CHECK: [[NORMALIZE:%.+]] = mill.normalize([[SQUEEZE]]) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: [[EXPAND_DIMS:%.+]] = mill.expand_dims([[NORMALIZE]]) {axes = [3]}
// CHECK: return [[EXPAND_DIMS]]
func.func @fused_batch_norm_form(%y: tensor<?x3xf32>) -> tensor<1x?x3x1xf32> {
  %c = mill.const dense<[1, -1, 3, 1]> : tensor<4xi32>
  %reshape = mill.reshape(%y, %c)
  %reduce = mill.reduce(%reshape) {reduction = "mean", axes = [0, 2, 3], keep_dims = true}
  %squared_difference = mill.squared_difference(%reshape, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [0, 2, 3], keep_dims = true}
  %sub = mill.sub(%reshape, %reduce)
  %c2 = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c2)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%sub, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @moments_with_correction
// CHECK: [[NORMALIZE:%.+]] = mill.normalize(%x) {epsilon = 0.001 : f32, kind = "layer"}
// CHECK: return [[NORMALIZE]]
func.func @moments_with_correction(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %reduce3 = mill.reduce(%sub) {reduction = "mean", axes = [1], keep_dims = true}
  %square = mill.square(%reduce3)
  %sub2 = mill.sub(%reduce2, %square)
  %clamp = mill.clamp(%sub2) {min = 0.0, max = inf}
  %sub3 = mill.sub(%x, %reduce)
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%clamp, %c)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%sub3, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @correction_about_another_point
// CHECK: [[SQUARED_DIFFERENCE:%.+]] = mill.squared_difference(%x, %m)
// CHECK: [[REDUCE:%.+]] = mill.reduce([[SQUARED_DIFFERENCE]]) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[SUB:%.+]] = mill.sub(%x, %m)
// CHECK: [[REDUCE2:%.+]] = mill.reduce([[SUB]]) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[SQUARE:%.+]] = mill.square([[REDUCE2]])
// CHECK: [[SUB2:%.+]] = mill.sub([[REDUCE]], [[SQUARE]])
// CHECK: [[CLAMP:%.+]] = mill.clamp([[SUB2]]) {max = 0x7F800000 : f32, min = 0.0}
// CHECK: return [[CLAMP]]
func.func @correction_about_another_point(%x: tensor<2x3xf32>, %m: tensor<2x1xf32>) -> tensor<2x1xf32> {
  %squared_difference = mill.squared_difference(%x, %m)
  %reduce = mill.reduce(%squared_difference) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %m)
  %reduce2 = mill.reduce(%sub) {reduction = "mean", axes = [1], keep_dims = true}
  %square = mill.square(%reduce2)
  %sub2 = mill.sub(%reduce, %square)
  %clamp = mill.clamp(%sub2) {min = 0.0, max = inf}
  return %clamp
}

// -----

// CHECK-LABEL: @layer_norm_along_rows
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [0], keep_dims = true, reduction = "mean"}
// CHECK: [[SQUARED_DIFFERENCE:%.+]] = mill.squared_difference(%x, [[REDUCE]])
// CHECK: [[REDUCE2:%.+]] = mill.reduce([[SQUARED_DIFFERENCE]]) {axes = [0], keep_dims = true, reduction = "mean"}
// CHECK: [[SUB:%.+]] = mill.sub(%x, [[REDUCE]])
// CHECK: [[ADD:%.+]] = mill.add([[REDUCE2]], {{%.+}})
// CHECK: [[RSQRT:%.+]] = mill.rsqrt([[ADD]])
// CHECK: [[MUL:%.+]] = mill.mul([[SUB]], [[RSQRT]])
// CHECK: return [[MUL]]
func.func @layer_norm_along_rows(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [0], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [0], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%sub, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @variance_along_another_axis
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[SQUARED_DIFFERENCE:%.+]] = mill.squared_difference(%x, [[REDUCE]])
// CHECK: [[REDUCE2:%.+]] = mill.reduce([[SQUARED_DIFFERENCE]]) {axes = [0], keep_dims = true, reduction = "mean"}
// CHECK: [[SUB:%.+]] = mill.sub(%x, [[REDUCE]])
// CHECK: [[ADD:%.+]] = mill.add([[REDUCE2]], {{%.+}})
// CHECK: [[RSQRT:%.+]] = mill.rsqrt([[ADD]])
// CHECK: [[MUL:%.+]] = mill.mul([[SUB]], [[RSQRT]])
// CHECK: return [[MUL]]
func.func @variance_along_another_axis(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %squared_difference = mill.squared_difference(%x, %reduce)
  %reduce2 = mill.reduce(%squared_difference) {reduction = "mean", axes = [0], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%sub, %rsqrt)
  return %mul
}

// -----

// CHECK-LABEL: @uncentred_variance
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[SUB:%.+]] = mill.sub(%x, [[REDUCE]])
// CHECK: [[SQUARE:%.+]] = mill.square(%x)
// CHECK: [[REDUCE2:%.+]] = mill.reduce([[SQUARE]]) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: [[ADD:%.+]] = mill.add([[REDUCE2]], {{%.+}})
// CHECK: [[RSQRT:%.+]] = mill.rsqrt([[ADD]])
// CHECK: [[MUL:%.+]] = mill.mul([[SUB]], [[RSQRT]])
// CHECK: return [[MUL]]
func.func @uncentred_variance(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [1], keep_dims = true}
  %sub = mill.sub(%x, %reduce)
  %square = mill.square(%x)
  %reduce2 = mill.reduce(%square) {reduction = "mean", axes = [1], keep_dims = true}
  %c = mill.const dense<0.001> : tensor<f32>
  %add = mill.add(%reduce2, %c)
  %rsqrt = mill.rsqrt(%add)
  %mul = mill.mul(%sub, %rsqrt)
  return %mul
}
