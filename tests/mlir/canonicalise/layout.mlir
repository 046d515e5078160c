// RUN: litemill opt %s --split-input-file --canonicalise | FileCheck %s
// Reshapes, transposes, products and reductions.

// CHECK-LABEL: @one_open_size
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @one_open_size(%x: tensor<?x2x3xf32>) -> tensor<?x6xf32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %c2 = mill.const dense<6> : tensor<i32>
  %pack = mill.pack(%gather, %c2) {axis = 0}
  %reshape = mill.reshape(%x, %pack)
  return %reshape
}

// -----

// CHECK-LABEL: @two_open_sizes
// CHECK: [[SHAPE:%.+]] = mill.shape(%x)
// CHECK: [[GATHER:%.+]] = mill.gather([[SHAPE]], {{%.+}}) {axis = 0}
// CHECK: [[SHAPE2:%.+]] = mill.shape(%x)
// CHECK: [[GATHER2:%.+]] = mill.gather([[SHAPE2]], {{%.+}}) {axis = 0}
// CHECK: [[PACK:%.+]] = mill.pack([[GATHER]], [[GATHER2]], {{%.+}}, {{%.+}}) {axis = 0}
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, [[PACK]])
// CHECK: return [[RESHAPE]]
func.func @two_open_sizes(%x: tensor<?x?x6xf32>) -> tensor<?x?x2x3xf32> {
  %shape = mill.shape(%x)
  %c = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c) {axis = 0}
  %shape2 = mill.shape(%x)
  %c2 = mill.const dense<1> : tensor<i32>
  %gather2 = mill.gather(%shape2, %c2) {axis = 0}
  %c3 = mill.const dense<2> : tensor<i32>
  %c4 = mill.const dense<3> : tensor<i32>
  %pack = mill.pack(%gather, %gather2, %c3, %c4) {axis = 0}
  %reshape = mill.reshape(%x, %pack)
  return %reshape
}

// -----

// CHECK-LABEL: @merge_reshapes
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @merge_reshapes(%x: tensor<?x2x3xf32>) -> tensor<?x1x6xf32> {
  %c = mill.const dense<[-1, 6]> : tensor<2xi32>
  %reshape = mill.reshape(%x, %c)
  %expand_dims = mill.expand_dims(%reshape) {axes = [1]}
  return %expand_dims
}

// -----

// CHECK-LABEL: @reshapes_cancel
// CHECK: return %x
func.func @reshapes_cancel(%x: tensor<?x?x3xf32>) -> tensor<?x?x3xf32> {
  %expand_dims = mill.expand_dims(%x) {axes = [1]}
  %squeeze = mill.squeeze(%expand_dims) {axes = [1]}
  return %squeeze
}

// -----

// CHECK-LABEL: @unit_axes_into_reshape
// CHECK: [[MUL:%.+]] = mill.mul(%s, %s)
// CHECK: [[MUL2:%.+]] = mill.mul(%s, %s)
// CHECK: [[FLOOR_DIV:%.+]] = mill.floor_div([[MUL]], [[MUL2]])
// CHECK: [[MUL3:%.+]] = mill.mul([[FLOOR_DIV]], {{%.+}})
// CHECK: [[GATHER:%.+]] = mill.gather([[MUL3]], {{%.+}}) {axis = 0}
// CHECK: [[GATHER2:%.+]] = mill.gather([[MUL3]], {{%.+}}) {axis = 0}
// CHECK: [[PACK:%.+]] = mill.pack([[GATHER]], {{%.+}}, [[GATHER2]]) {axis = 0}
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, [[PACK]])
// CHECK: return [[RESHAPE]]
func.func @unit_axes_into_reshape(%x: tensor<6x4xf32>, %s: tensor<2xi32>) -> tensor<?x1x?xf32> {
  %mul = mill.mul(%s, %s)
  %mul2 = mill.mul(%s, %s)
  %floor_div = mill.floor_div(%mul, %mul2)
  %c = mill.const dense<[3, 8]> : tensor<2xi32>
  %mul3 = mill.mul(%floor_div, %c)
  %reshape = mill.reshape(%x, %mul3)
  %expand_dims = mill.expand_dims(%reshape) {axes = [1]}
  return %expand_dims
}

// -----

// CHECK-LABEL: @tensordot
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: [[ADD:%.+]] = mill.add([[DENSE]], {{%.+}})
// CHECK: return [[ADD]]
func.func @tensordot(%x: tensor<?x?x3xf32>) -> tensor<?x?x2xf32> {
  %c = mill.const dense<[-1, 3]> : tensor<2xi32>
  %reshape = mill.reshape(%x, %c)
  %w = mill.const dense<[[-0.6, -0.5, -0.8], [1.1, 1.1, 0.8]]> : tensor<2x3xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%reshape, %w, %c2)
  %c3 = mill.const dense<[1.3, 0.9]> : tensor<2xf32>
  %add = mill.add(%dense, %c3)
  %shape = mill.shape(%x)
  %c4 = mill.const dense<0> : tensor<i32>
  %gather = mill.gather(%shape, %c4) {axis = 0}
  %shape2 = mill.shape(%x)
  %c5 = mill.const dense<1> : tensor<i32>
  %gather2 = mill.gather(%shape2, %c5) {axis = 0}
  %c6 = mill.const dense<2> : tensor<i32>
  %pack = mill.pack(%gather, %gather2, %c6) {axis = 0}
  %reshape2 = mill.reshape(%add, %pack)
  return %reshape2
}

// -----

// CHECK-LABEL: @heads_merge_first
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: [[DENSE:%.+]] = mill.dense([[RESHAPE]], {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @heads_merge_first(%x: tensor<?x4x2x2xf32>) -> tensor<?x4x3xf32> {
  %c = mill.const dense<[-1, 4]> : tensor<2xi32>
  %reshape = mill.reshape(%x, %c)
  %w = mill.const dense<[[0.6, 1.5, -0.4, -0.2], [0.5, 0.7, 0.8, 1.3], [1.4, 1.1, -0.7, 0.6]]> : tensor<3x4xf32>
  %c2 = mill.const dense<0.0> : tensor<f32>
  %dense = mill.dense(%reshape, %w, %c2)
  %c3 = mill.const dense<[-1, 4, 3]> : tensor<3xi32>
  %reshape2 = mill.reshape(%dense, %c3)
  return %reshape2
}

// -----

// CHECK-LABEL: @rows_of_another_length
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: [[SOFTMAX:%.+]] = mill.softmax([[RESHAPE]])
// CHECK: [[RESHAPE2:%.+]] = mill.reshape([[SOFTMAX]], {{%.+}})
// CHECK: return [[RESHAPE2]]
func.func @rows_of_another_length(%x: tensor<2x6xf32>) -> tensor<2x6xf32> {
  %c = mill.const dense<[4, 3]> : tensor<2xi32>
  %reshape = mill.reshape(%x, %c)
  %softmax = mill.softmax(%reshape)
  %c2 = mill.const dense<[2, 6]> : tensor<2xi32>
  %reshape2 = mill.reshape(%softmax, %c2)
  return %reshape2
}

// -----

// CHECK-LABEL: @elementwise_between_reshapes
// CHECK: [[TANH:%.+]] = mill.tanh(%x)
// CHECK: [[MUL:%.+]] = mill.mul([[TANH]], {{%.+}})
// CHECK: return [[MUL]]
func.func @elementwise_between_reshapes(%x: tensor<2x6xf32>) -> tensor<2x6xf32> {
  %c = mill.const dense<[4, 3]> : tensor<2xi32>
  %reshape = mill.reshape(%x, %c)
  %tanh = mill.tanh(%reshape)
  %c2 = mill.const dense<2.0> : tensor<f32>
  %mul = mill.mul(%tanh, %c2)
  %c3 = mill.const dense<[2, 6]> : tensor<2xi32>
  %reshape2 = mill.reshape(%mul, %c3)
  return %reshape2
}

// -----

// CHECK-LABEL: @merge_transposes
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%x) {permutation = [2, 0, 1]}
// CHECK: return [[TRANSPOSE]]
func.func @merge_transposes(%x: tensor<2x3x4xf32>) -> tensor<4x2x3xf32> {
  %transpose = mill.transpose(%x) {permutation = [1, 2, 0]}
  %transpose2 = mill.transpose(%transpose) {permutation = [1, 2, 0]}
  return %transpose2
}

// -----

// CHECK-LABEL: @transpose_of_unit_axes
// CHECK: [[RESHAPE:%.+]] = mill.reshape(%x, {{%.+}})
// CHECK: return [[RESHAPE]]
func.func @transpose_of_unit_axes(%x: tensor<?x1x1x4xf32>) -> tensor<?x4x1x1xf32> {
  %transpose = mill.transpose(%x) {permutation = [0, 3, 1, 2]}
  return %transpose
}

// -----

// CHECK-LABEL: @fixed_transpose
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%x) {permutation = [1, 0]}
// CHECK: return [[TRANSPOSE]]
func.func @fixed_transpose(%x: tensor<2x3xf32>) -> tensor<?x?xf32> {
  %c = mill.const dense<[1, 0]> : tensor<2xi32>
  %dynamic_transpose = mill.dynamic_transpose(%x, %c)
  return %dynamic_transpose
}

// -----

// CHECK-LABEL: @matmul_to_dense
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @matmul_to_dense(%x: tensor<?x?x3xf32>) -> tensor<?x?x2xf32> {
  %w = mill.const dense<[[1.3, -1.4], [0.9, 1.0], [0.4, -1.4]]> : tensor<3x2xf32>
  %matmul = mill.matmul(%x, %w)
  return %matmul
}

// -----

// CHECK-LABEL: @transposed_weights
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @transposed_weights(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w = mill.const dense<[[1.1, 1.4, 0.6], [1.4, -0.2, -1.2]]> : tensor<2x3xf32>
  %matmul = mill.matmul(%x, %w) {transpose_y = true}
  return %matmul
}

// -----

// CHECK-LABEL: @weights_that_raise_the_rank
// CHECK: [[MATMUL:%.+]] = mill.matmul(%x, {{%.+}})
// CHECK: return [[MATMUL]]
func.func @weights_that_raise_the_rank(%x: tensor<2x3xf32>) -> tensor<1x2x2xf32> {
  %w = mill.const dense<[[[-1.1, 0.7], [-1.2, 0.3], [0.5, 0.6]]]> : tensor<1x3x2xf32>
  %matmul = mill.matmul(%x, %w)
  return %matmul
}

// -----

// CHECK-LABEL: @batch_of_weights
// CHECK: [[MATMUL:%.+]] = mill.matmul(%x, {{%.+}})
// CHECK: return [[MATMUL]]
func.func @batch_of_weights(%x: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %w = mill.const dense<[[[1.5, 1.2], [-1.1, 0.4]], [[0.9, 1.4], [1.0, 0.5]]]> : tensor<2x2x2xf32>
  %matmul = mill.matmul(%x, %w)
  return %matmul
}

// -----

// CHECK-LABEL: @integer_matmul
// CHECK: [[MATMUL:%.+]] = mill.matmul(%x, {{%.+}})
// CHECK: return [[MATMUL]]
func.func @integer_matmul(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %c = mill.const dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %matmul = mill.matmul(%x, %c)
  return %matmul
}

// -----

// CHECK-LABEL: @left_matmul_between_transposes
// CHECK: [[DENSE:%.+]] = mill.dense(%x, {{%.+}}, {{%.+}})
// CHECK: return [[DENSE]]
func.func @left_matmul_between_transposes(%x: tensor<?x4x3xf32>) -> tensor<?x4x2xf32> {
  %w = mill.const dense<[[1.5, 0.2, -0.9], [1.1, 0.9, -1.2]]> : tensor<2x3xf32>
  %transpose = mill.transpose(%x) {permutation = [0, 2, 1]}
  %matmul = mill.matmul(%w, %transpose)
  %transpose2 = mill.transpose(%matmul) {permutation = [0, 2, 1]}
  return %transpose2
}

// -----

// CHECK-LABEL: @left_matmul_alone
// CHECK: [[MATMUL:%.+]] = mill.matmul({{%.+}}, %x)
// CHECK: return [[MATMUL]]
func.func @left_matmul_alone(%x: tensor<?x3x4xf32>) -> tensor<?x2x4xf32> {
  %w = mill.const dense<[[-1.0, 0.9, -0.9], [0.3, 0.2, 0.2]]> : tensor<2x3xf32>
  %matmul = mill.matmul(%w, %x)
  return %matmul
}

// -----

// CHECK-LABEL: @transpose_into_matmul
// CHECK: [[MATMUL:%.+]] = mill.matmul(%x, %y) {transpose_y = true}
// CHECK: return [[MATMUL]]
func.func @transpose_into_matmul(%x: tensor<2x3x4xf32>, %y: tensor<2x5x4xf32>) -> tensor<2x3x5xf32> {
  %transpose = mill.transpose(%y) {permutation = [0, 2, 1]}
  %matmul = mill.matmul(%x, %transpose)
  return %matmul
}

// -----

// CHECK-LABEL: @transpose_of_batch_axes
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose(%y) {permutation = [1, 0, 2]}
// CHECK: [[MATMUL:%.+]] = mill.matmul(%x, [[TRANSPOSE]])
// CHECK: return [[MATMUL]]
func.func @transpose_of_batch_axes(%x: tensor<2x3x4xf32>, %y: tensor<4x2x5xf32>) -> tensor<2x3x5xf32> {
  %transpose = mill.transpose(%y) {permutation = [1, 0, 2]}
  %matmul = mill.matmul(%x, %transpose)
  return %matmul
}

// -----

// CHECK-LABEL: @transpose_of_matmul
// CHECK: [[MATMUL:%.+]] = mill.matmul(%y, %x) {transpose_y = true}
// CHECK: return [[MATMUL]]
func.func @transpose_of_matmul(%x: tensor<3x4xf32>, %y: tensor<5x4xf32>) -> tensor<5x3xf32> {
  %matmul = mill.matmul(%x, %y) {transpose_y = true}
  %transpose = mill.transpose(%matmul) {permutation = [1, 0]}
  return %transpose
}

// -----

// CHECK-LABEL: @transpose_of_plain_matmul
// CHECK: [[MATMUL:%.+]] = mill.matmul(%x, %y)
// CHECK: [[TRANSPOSE:%.+]] = mill.transpose([[MATMUL]]) {permutation = [1, 0]}
// CHECK: return [[TRANSPOSE]]
func.func @transpose_of_plain_matmul(%x: tensor<3x4xf32>, %y: tensor<4x5xf32>) -> tensor<5x3xf32> {
  %matmul = mill.matmul(%x, %y)
  %transpose = mill.transpose(%matmul) {permutation = [1, 0]}
  return %transpose
}

// -----

// CHECK-LABEL: @fixed_reduction
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], reduction = "sum"}
// CHECK: return [[REDUCE]]
func.func @fixed_reduction(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %c = mill.const dense<[-1, 1]> : tensor<2xi32>
  %dynamic_reduce = mill.dynamic_reduce(%x, %c) {reduction = "sum"}
  return %dynamic_reduce
}

// -----

// CHECK-LABEL: @needless_reduction
// CHECK: return %x
func.func @needless_reduction(%x: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %reduce = mill.reduce(%x) {reduction = "max", axes = [1], keep_dims = true}
  return %reduce
}

// -----

// CHECK-LABEL: @reshape_into_reduction
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], keep_dims = true, reduction = "sum"}
// CHECK: return [[REDUCE]]
func.func @reshape_into_reduction(%x: tensor<?x3x2xf32>) -> tensor<?x1x2xf32> {
  %reduce = mill.reduce(%x) {reduction = "sum", axes = [1]}
  %expand_dims = mill.expand_dims(%reduce) {axes = [1]}
  return %expand_dims
}

// -----

// CHECK-LABEL: @axis_returns_elsewhere
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], reduction = "sum"}
// CHECK: [[EXPAND_DIMS:%.+]] = mill.expand_dims([[REDUCE]]) {axes = [2]}
// CHECK: return [[EXPAND_DIMS]]
func.func @axis_returns_elsewhere(%x: tensor<2x3x2xf32>) -> tensor<2x2x1xf32> {
  %reduce = mill.reduce(%x) {reduction = "sum", axes = [1]}
  %expand_dims = mill.expand_dims(%reduce) {axes = [2]}
  return %expand_dims
}

// -----

// CHECK-LABEL: @merge_reductions
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [0, 2], reduction = "mean"}
// CHECK: return [[REDUCE]]
func.func @merge_reductions(%x: tensor<2x3x4xf32>) -> tensor<3xf32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [0]}
  %reduce2 = mill.reduce(%reduce) {reduction = "mean", axes = [1]}
  return %reduce2
}

// -----

// CHECK-LABEL: @integer_means_round_twice
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [0], keep_dims = true, reduction = "mean"}
// CHECK: [[REDUCE2:%.+]] = mill.reduce([[REDUCE]]) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: return [[REDUCE2]]
func.func @integer_means_round_twice(%x: tensor<2x3x4xi32>) -> tensor<1x1x4xi32> {
  %reduce = mill.reduce(%x) {reduction = "mean", axes = [0], keep_dims = true}
  %reduce2 = mill.reduce(%reduce) {reduction = "mean", axes = [1], keep_dims = true}
  return %reduce2
}

// -----

// CHECK-LABEL: @sum_to_mean
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], keep_dims = true, reduction = "mean"}
// CHECK: return [[REDUCE]]
func.func @sum_to_mean(%x: tensor<?x3xf32>) -> tensor<?x1xf32> {
  %reduce = mill.reduce(%x) {reduction = "sum", axes = [1], keep_dims = true}
  %c = mill.const dense<3.0> : tensor<f32>
  %div = mill.div(%reduce, %c)
  return %div
}

// -----

// CHECK-LABEL: @sum_over_another_count
// CHECK: [[REDUCE:%.+]] = mill.reduce(%x) {axes = [1], keep_dims = true, reduction = "sum"}
// CHECK: [[MUL:%.+]] = mill.mul([[REDUCE]], {{%.+}})
// CHECK: return [[MUL]]
func.func @sum_over_another_count(%x: tensor<?x3xf32>) -> tensor<?x1xf32> {
  %reduce = mill.reduce(%x) {reduction = "sum", axes = [1], keep_dims = true}
  %c = mill.const dense<4.0> : tensor<f32>
  %div = mill.div(%reduce, %c)
  return %div
}
