//! The options of builtin operators. Tables without fields are left out, as the runtime never looks for them.

use litemill_ir::Result;

use super::decode::{Fields, File, Read, ReadField};
use super::encode::{Builder, Field, Offset, Table, put_offset, tables, union};
use super::settings::options;
use super::{ActivationFunctionType, MirrorPadMode, Padding, TensorType};

options! {
    /// The settings of one operator.
    BuiltinOptions;

    1 => Conv2D(Conv2DOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 fused_activation_function: ActivationFunctionType,
        4 dilation_w_factor: i32 = 1, 5 dilation_h_factor: i32 = 1, 6 quantized_bias_type: TensorType,
    }
    2 => DepthwiseConv2D(DepthwiseConv2DOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 depth_multiplier: i32,
        4 fused_activation_function: ActivationFunctionType, 5 dilation_w_factor: i32 = 1, 6 dilation_h_factor: i32 = 1,
    }
    3 => ConcatEmbeddings(ConcatEmbeddingsOptions) {
        0 num_channels: i32, 1 num_columns_per_channel: Vec<i32>, 2 embedding_dim_per_channel: Vec<i32>,
    }
    4 => LSHProjection(LSHProjectionOptions) { 0 r#type: i8 }
    5 => Pool2D(Pool2DOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 filter_width: i32, 4 filter_height: i32,
        5 fused_activation_function: ActivationFunctionType,
    }
    6 => SVDF(SVDFOptions) {
        0 rank: i32, 1 fused_activation_function: ActivationFunctionType, 2 asymmetric_quantize_inputs: bool,
    }
    7 => RNN(RNNOptions) { 0 fused_activation_function: ActivationFunctionType, 1 asymmetric_quantize_inputs: bool }
    8 => FullyConnected(FullyConnectedOptions) {
        0 fused_activation_function: ActivationFunctionType, 1 weights_format: i8, 2 keep_num_dims: bool,
        3 asymmetric_quantize_inputs: bool, 4 quantized_bias_type: TensorType,
    }
    9 => Softmax(SoftmaxOptions) { 0 beta: f32 }
    10 => Concatenation(ConcatenationOptions) { 0 axis: i32, 1 fused_activation_function: ActivationFunctionType }
    11 => Add(AddOptions) { 0 fused_activation_function: ActivationFunctionType, 1 pot_scale_int16: bool = true }
    12 => L2Norm(L2NormOptions) { 0 fused_activation_function: ActivationFunctionType }
    13 => LocalResponseNormalization(LocalResponseNormalizationOptions) {
        0 radius: i32, 1 bias: f32, 2 alpha: f32, 3 beta: f32,
    }
    14 => LSTM(LSTMOptions) {
        0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 2 proj_clip: f32, 3 kernel_type: i8,
        4 asymmetric_quantize_inputs: bool,
    }
    15 => ResizeBilinear(ResizeBilinearOptions) { 2 align_corners: bool, 3 half_pixel_centers: bool }
    16 => Call(CallOptions) { 0 subgraph: u32 }
    17 => Reshape(ReshapeOptions) { 0 new_shape: Vec<i32> }
    18 => SkipGram(SkipGramOptions) { 0 ngram_size: i32, 1 max_skip_size: i32, 2 include_all_ngrams: bool }
    19 => SpaceToDepth(SpaceToDepthOptions) { 0 block_size: i32 }
    20 => EmbeddingLookupSparse(EmbeddingLookupSparseOptions) { 0 combiner: i8 }
    21 => Mul(MulOptions) { 0 fused_activation_function: ActivationFunctionType }
    23 => Gather(GatherOptions) { 0 axis: i32, 1 batch_dims: i32 }
    27 => Reducer(ReducerOptions) { 0 keep_dims: bool }
    28 => Sub(SubOptions) { 0 fused_activation_function: ActivationFunctionType, 1 pot_scale_int16: bool = true }
    29 => Div(DivOptions) { 0 fused_activation_function: ActivationFunctionType }
    30 => Squeeze(SqueezeOptions) { 0 squeeze_dims: Vec<i32> }
    31 => SequenceRNN(SequenceRNNOptions) {
        0 time_major: bool, 1 fused_activation_function: ActivationFunctionType, 2 asymmetric_quantize_inputs: bool,
    }
    32 => StridedSlice(StridedSliceOptions) {
        0 begin_mask: i32, 1 end_mask: i32, 2 ellipsis_mask: i32, 3 new_axis_mask: i32, 4 shrink_axis_mask: i32,
        5 offset: bool,
    }
    35 => Split(SplitOptions) { 0 num_splits: i32 }
    37 => Cast(CastOptions) { 0 in_data_type: TensorType, 1 out_data_type: TensorType }
    40 => ArgMax(ArgMaxOptions) { 0 output_type: TensorType }
    49 => TransposeConv(TransposeConvOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 fused_activation_function: ActivationFunctionType,
        4 quantized_bias_type: TensorType,
    }
    50 => SparseToDense(SparseToDenseOptions) { 0 validate_indices: bool }
    55 => Shape(ShapeOptions) { 0 out_type: TensorType }
    57 => ArgMin(ArgMinOptions) { 0 output_type: TensorType }
    58 => FakeQuant(FakeQuantOptions) { 0 min: f32, 1 max: f32, 2 num_bits: i32, 3 narrow_range: bool }
    59 => Pack(PackOptions) { 0 values_count: i32, 1 axis: i32 }
    61 => OneHot(OneHotOptions) { 0 axis: i32 }
    64 => Unpack(UnpackOptions) { 0 num: i32, 1 axis: i32 }
    69 => BidirectionalSequenceLSTM(BidirectionalSequenceLSTMOptions) {
        0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 2 proj_clip: f32, 3 merge_outputs: bool,
        4 time_major: bool = true, 5 asymmetric_quantize_inputs: bool,
    }
    70 => BidirectionalSequenceRNN(BidirectionalSequenceRNNOptions) {
        0 time_major: bool, 1 fused_activation_function: ActivationFunctionType, 2 merge_outputs: bool,
        3 asymmetric_quantize_inputs: bool,
    }
    71 => UnidirectionalSequenceLSTM(UnidirectionalSequenceLSTMOptions) {
        0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 2 proj_clip: f32, 3 time_major: bool,
        4 asymmetric_quantize_inputs: bool, 5 diagonal_recurrent_tensors: bool,
    }
    74 => ResizeNearestNeighbor(ResizeNearestNeighborOptions) { 0 align_corners: bool, 1 half_pixel_centers: bool }
    75 => LeakyRelu(LeakyReluOptions) { 0 alpha: f32 }
    77 => MirrorPad(MirrorPadOptions) { 0 mode: MirrorPadMode }
    79 => SplitV(SplitVOptions) { 0 num_splits: i32 }
    80 => Unique(UniqueOptions) { 0 idx_out_type: TensorType = TensorType::INT32 }
    87 => ReverseSequence(ReverseSequenceOptions) { 0 seq_dim: i32, 1 batch_dim: i32 }
    92 => If(IfOptions) { 0 then_subgraph_index: i32, 1 else_subgraph_index: i32 }
    93 => While(WhileOptions) { 0 cond_subgraph_index: i32, 1 body_subgraph_index: i32 }
    94 => DepthToSpace(DepthToSpaceOptions) { 0 block_size: i32 }
    101 => BatchMatMul(BatchMatMulOptions) { 0 adj_x: bool, 1 adj_y: bool, 2 asymmetric_quantize_inputs: bool }
    102 => Cumsum(CumsumOptions) { 0 exclusive: bool, 1 reverse: bool }
    103 => CallOnce(CallOnceOptions) { 0 init_subgraph_index: i32 }
    106 => Conv3D(Conv3DOptions) {
        0 padding: Padding, 1 stride_d: i32, 2 stride_w: i32, 3 stride_h: i32,
        4 fused_activation_function: ActivationFunctionType, 5 dilation_d_factor: i32 = 1, 6 dilation_w_factor: i32 = 1,
        7 dilation_h_factor: i32 = 1,
    }
    107 => Hashtable(HashtableOptions) { 0 table_id: i32, 1 key_dtype: TensorType, 2 value_dtype: TensorType }
    111 => VarHandle(VarHandleOptions) { 0 container: String, 1 shared_name: String }
    114 => Random(RandomOptions) { 0 seed: i64, 1 seed2: i64 }
    115 => Bucketize(BucketizeOptions) { 0 boundaries: Vec<f32> }
    116 => Gelu(GeluOptions) { 0 approximate: bool }
}

union! {
    /// The settings of the operators that came after [`BuiltinOptions`] ran out of tags.
    BuiltinOptions2;

    1 => StablehloConcatenate(StablehloConcatenateOptions) { 0 dimension: i64 }
    2 => StablehloBroadcastInDim(StablehloBroadcastInDimOptions) { 0 broadcast_dimensions: Vec<i64> }
    3 => StablehloSlice(StablehloSliceOptions) {
        0 start_indices: Vec<i64>, 1 limit_indices: Vec<i64>, 2 strides: Vec<i64>,
    }
    4 => StablehloConvolution(StablehloConvolutionOptions) {
        0 window_strides: Vec<i64>, 1 padding: Vec<i64>, 2 lhs_dilation: Vec<i64>, 3 rhs_dilation: Vec<i64>,
        4 window_reversal: Vec<bool>, 5 input_batch_dimension: i64, 6 input_feature_dimension: i64,
        7 input_spatial_dimensions: Vec<i64>, 8 kernel_input_feature_dimension: i64,
        9 kernel_output_feature_dimension: i64, 10 kernel_spatial_dimensions: Vec<i64>, 11 output_batch_dimension: i64,
        12 output_feature_dimension: i64, 13 output_spatial_dimensions: Vec<i64>, 14 feature_group_count: i64,
        15 batch_group_count: i64, 16 precision_config: Vec<u32>,
    }
    5 => StablehloCustomCall(StablehloCustomCallOptions) {
        0 call_target_name: String, 1 has_side_effect: bool, 2 backend_config: String, 3 api_version: i32,
        4 called_computations: Vec<i32>, 5 custom_attributes: Vec<u8>,
    }
    6 => StablehloReduce(StablehloReduceOptions) { 0 dimensions: Vec<i64>, 1 body_subgraph_index: i32 }
    7 => StablehloScatter(StablehloScatterOptions) {
        0 indices_are_sorted: bool, 1 update_window_dims: Vec<i64>, 2 inserted_window_dims: Vec<i64>,
        3 scatter_dims_to_operand_dims: Vec<i64>, 4 index_vector_dim: i64, 5 unique_indices: bool,
        6 update_computation_subgraph_index: i32,
    }
    8 => StablehloCompare(StablehloCompareOptions) { 0 comparison_direction: u32, 1 compare_type: u32 }
    9 => StablehloDynamicSlice(StablehloDynamicSliceOptions) { 0 slice_sizes: Vec<i64> }
    10 => StablehloPad(StablehloPadOptions) {
        0 edge_padding_low: Vec<i64>, 1 edge_padding_high: Vec<i64>, 2 interior_padding: Vec<i64>,
    }
    11 => StablehloIota(StablehloIotaOptions) { 0 iota_dimension: i64 }
    12 => StablehloDotGeneral(StablehloDotGeneralOptions) {
        0 lhs_batching_dimensions: Vec<i64>, 1 rhs_batching_dimensions: Vec<i64>,
        2 lhs_contracting_dimensions: Vec<i64>, 3 rhs_contracting_dimensions: Vec<i64>, 4 precision_config: Vec<u32>,
    }
    13 => StablehloReduceWindow(StablehloReduceWindowOptions) {
        0 window_dimensions: Vec<i64>, 1 window_strides: Vec<i64>, 2 base_dilations: Vec<i64>,
        3 window_dilations: Vec<i64>, 4 padding: Vec<i64>, 5 body_subgraph_index: i32,
    }
    14 => StablehloSort(StablehloSortOptions) { 0 dimension: i64, 1 is_stable: bool, 2 comparator_subgraph_index: i32 }
    15 => StablehloWhile(StablehloWhileOptions) { 0 cond_subgraph_index: i32, 1 body_subgraph_index: i32 }
    16 => StablehloGather(StablehloGatherOptions) {
        0 offset_dims: Vec<i64>, 1 collapsed_slice_dims: Vec<i64>, 2 start_index_map: Vec<i64>, 3 index_vector_dim: i64,
        4 slice_sizes: Vec<i64>, 5 indices_are_sorted: bool,
    }
    17 => StablehloTranspose(StablehloTransposeOptions) { 0 permutation: Vec<i64> }
    19 => StablehloRngBitGenerator(StablehloRngBitGeneratorOptions) { 0 algorithm: i8 }
    20 => ReduceWindow(ReduceWindowOptions) { 0 reduce_function: i32 }
    21 => StableHLOComposite(StableHLOCompositeOptions) {
        0 name: String, 1 decomposition_subgraph_index: i32, 2 composite_attributes: Vec<u8>,
        3 composite_attributes_format: i8, 4 version: i32,
    }
    23 => StablehloCase(StablehloCaseOptions) { 0 branch_subgraph_indices: Vec<i32> }
}

union! {
    /// A quantization that one list of scales can't describe.
    QuantizationDetails;

    1 => Custom(CustomQuantization) { 0 custom: Vec<u8> }
    2 => Blockwise(BlockwiseQuantization) { 0 scales: i32, 1 zero_points: i32, 2 block_size: i32 }
    3 => MultiAxis(MultiAxisQuantization) {
        0 scales: i32, 1 zero_points: i32, 2 block_size: i32, 3 quantized_dimensions: Vec<i32>,
    }
}

union! {
    /// The positions of a sparse tensor's elements, in the narrowest type that holds them.
    SparseIndexVector;

    1 => Int32(Int32Vector) { 0 values: Vec<i32> }
    2 => Uint16(Uint16Vector) { 0 values: Vec<u16> }
    3 => Uint8(Uint8Vector) { 0 values: Vec<u8> }
}
