// RUN: litemill opt %s --split-input-file | FileCheck %s
// Every spelling of an operator is read into one form, with flat attributes.
// NO-EVAL: StableHLO operators are not evaluated until they are lowered

// CHECK-LABEL: @gather
// CHECK-COUNT-2: "stablehlo.gather"(%x, %i) {collapsed_slice_dims = [0], index_vector_dim = 1, offset_dims = [1], slice_sizes = [1, 3], start_index_map = [0]}
func.func @gather(%x: tensor<4x3xf32>, %i: tensor<2xi32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %0 = "stablehlo.gather"(%x, %i) <{
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 3>
  }> : (tensor<4x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %1 = "mhlo.gather"(%x, %i) {
    dimension_numbers = #mhlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = dense<[1, 3]> : tensor<2xi64>
  } : (tensor<4x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  return %0, %1
}

// -----

// CHECK-LABEL: @convolution
// CHECK: input_feature_dimension = 1, input_spatial_dimensions = [3, 2]
// CHECK-SAME: window_reversal = [true, false], window_strides = [2, 1]
func.func @convolution(%x: tensor<1x2x4x4xf32>, %w: tensor<1x1x2x2xf32>) -> tensor<1x2x4x2xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 1, 0]x[0, 1, i, o]->[b, 0, 1, f],
    window = {stride = [2, 1], reverse = [1, 0]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x2x4x4xf32>, tensor<1x1x2x2xf32>) -> tensor<1x2x4x2xf32>
  return %0
}
