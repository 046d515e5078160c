//! The options of builtin operators. Tables without fields are left out, as the runtime never looks for them.

use super::encode::{Builder, Field, Offset, Table, put_offset, tables, union};
use super::{ActivationFunctionType, MirrorPadMode, Padding, TensorType};

union! {
    /// The settings of one operator.
    BuiltinOptions;

    1 => Conv2D(Conv2DOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 fused_activation_function: ActivationFunctionType,
        4 dilation_w_factor: i32 = 1, 5 dilation_h_factor: i32 = 1,
    }
    2 => DepthwiseConv2D(DepthwiseConv2DOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 depth_multiplier: i32,
        4 fused_activation_function: ActivationFunctionType, 5 dilation_w_factor: i32 = 1, 6 dilation_h_factor: i32 = 1,
    }
    5 => Pool2D(Pool2DOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 filter_width: i32, 4 filter_height: i32,
        5 fused_activation_function: ActivationFunctionType,
    }
    8 => FullyConnected(FullyConnectedOptions) {
        0 fused_activation_function: ActivationFunctionType, 2 keep_num_dims: bool, 3 asymmetric_quantize_inputs: bool,
    }
    9 => Softmax(SoftmaxOptions) { 0 beta: f32 }
    10 => Concatenation(ConcatenationOptions) { 0 axis: i32, 1 fused_activation_function: ActivationFunctionType }
    11 => Add(AddOptions) { 0 fused_activation_function: ActivationFunctionType, 1 pot_scale_int16: bool = true }
    12 => L2Norm(L2NormOptions) { 0 fused_activation_function: ActivationFunctionType }
    13 => LocalResponseNormalization(LocalResponseNormalizationOptions) {
        0 radius: i32, 1 bias: f32, 2 alpha: f32, 3 beta: f32,
    }
    15 => ResizeBilinear(ResizeBilinearOptions) { 2 align_corners: bool, 3 half_pixel_centers: bool }
    19 => SpaceToDepth(SpaceToDepthOptions) { 0 block_size: i32 }
    21 => Mul(MulOptions) { 0 fused_activation_function: ActivationFunctionType }
    23 => Gather(GatherOptions) { 0 axis: i32, 1 batch_dims: i32 }
    27 => Reducer(ReducerOptions) { 0 keep_dims: bool }
    28 => Sub(SubOptions) { 0 fused_activation_function: ActivationFunctionType, 1 pot_scale_int16: bool = true }
    29 => Div(DivOptions) { 0 fused_activation_function: ActivationFunctionType }
    30 => Squeeze(SqueezeOptions) { 0 squeeze_dims: Vec<i32> }
    32 => StridedSlice(StridedSliceOptions) { 0 begin_mask: i32, 1 end_mask: i32, 4 shrink_axis_mask: i32 }
    35 => Split(SplitOptions) { 0 num_splits: i32 }
    40 => ArgMax(ArgMaxOptions) { 0 output_type: TensorType }
    49 => TransposeConv(TransposeConvOptions) {
        0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 fused_activation_function: ActivationFunctionType,
    }
    55 => Shape(ShapeOptions) { 0 out_type: TensorType }
    57 => ArgMin(ArgMinOptions) { 0 output_type: TensorType }
    59 => Pack(PackOptions) { 0 values_count: i32, 1 axis: i32 }
    61 => OneHot(OneHotOptions) { 0 axis: i32 }
    64 => Unpack(UnpackOptions) { 0 num: i32, 1 axis: i32 }
    71 => UnidirectionalSequenceLSTM(UnidirectionalSequenceLSTMOptions) {
        0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 3 time_major: bool,
        4 asymmetric_quantize_inputs: bool,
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
    101 => BatchMatMul(BatchMatMulOptions) { 0 adj_x: bool, 1 adj_y: bool }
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
    /// A quantization that one list of scales can't describe.
    QuantizationDetails;

    2 => Blockwise(BlockwiseQuantization) { 0 scales: i32, 1 zero_points: i32, 2 block_size: i32 }
}
