//! Every core operator: its operands, attributes and meaning.
//!
//! Shapes, bounds and amounts are operands, of type int32 or int64; axes are attributes, counted from the front.
//! Elementwise operators broadcast as NumPy does. Images are `[batch, spatial…, channels]`. An index that is out of
//! range is an error unless an operator says otherwise. Operators marked `effect` keep their order among themselves.

use super::*;
use crate::quant::{Quantization, Rounding};

ops! {
    // Sources.

    Const "const" () { value: Tensor } [];
    /// The sizes of `x`, as an int32 vector.
    ShapeOf "shape" (x) {} [];
    /// `start, start + step, …`, short of `limit`. The operands are scalars.
    Range "range" (start, limit, step) {} [];
    Random "random" (shape) { distribution: Distribution, dtype: DType, seed: i64, seed2: i64 } [effect];
    /// `count` class numbers for each row of `logits`.
    Multinomial "multinomial" (logits, count) { dtype: DType, seed: i64, seed2: i64 } [effect];

    // Elementwise.

    Unary "unary" (x) { function: UnaryFn } [elementwise];
    Binary "binary" (x, y) { function: BinaryFn, activation: Activation } [elementwise];
    Compare "compare" (x, y) { comparison: Comparison } [elementwise];
    Select "select" (condition, x, y) {} [elementwise];
    /// `min(max(x, min), max)` on floats. ReLU is `0..∞`.
    Clamp "clamp" (x) { min: Float, max: Float } [elementwise];
    /// Floats become integers toward zero, integers wrap, and a complex number gives its real part.
    Cast "cast" (x) { to: DType } [elementwise];
    /// The same bytes as another type. A narrower one adds a last axis; a wider one consumes it.
    Bitcast "bitcast" (x) { to: DType } [];
    /// `x` where it is positive, else `alpha * x`.
    LeakyRelu "leaky_relu" (x) { alpha: Float } [elementwise];
    /// `x` where it is positive, else `alpha * x`.
    Prelu "prelu" (x, alpha) {} [elementwise];
    Gelu "gelu" (x) { approximate: bool } [elementwise];
    /// How many of the sorted `boundaries` are at most `x`, as int32.
    Bucketize "bucketize" (x) { boundaries: Vec<Float> } [elementwise];

    // Layout.

    /// One size may be -1.
    Reshape "reshape" (x, shape) {} [];
    /// Inserts axes of size one at the ascending positions `axes` of the result.
    ExpandDims "expand_dims" (x) { axes: Vec<usize> } [];
    /// Removes the ascending `axes`, each of size one.
    Squeeze "squeeze" (x) { axes: Vec<usize> } [];
    /// Axis `i` of the result is axis `permutation[i]` of `x`.
    Transpose "transpose" (x) { permutation: Vec<usize> } [];
    /// `Transpose` by a permutation that is known only at run time.
    DynamicTranspose "dynamic_transpose" (x, permutation) {} [];
    Broadcast "broadcast" (x, shape) {} [];
    /// The shape that tensors of shapes `a` and `b` broadcast to.
    BroadcastShapes "broadcast_shapes" (a, b) {} [];
    Tile "tile" (x, multiples) {} [];
    Concat "concat" (..parts) { axis: usize } [];
    /// `count` results, whose sizes along `axis` are `sizes`; one may be -1.
    Split "split" (x, sizes) { axis: usize, count: usize } [];
    /// Stacks equal shapes along a new `axis`.
    Pack "pack" (..parts) { axis: usize } [];
    /// Python's `x[begin:end:step]` on every axis: a negative bound counts from the end, then bounds are clamped.
    /// [`Slice::END`] and [`Slice::START`] stand for a bound that is left out.
    Slice "slice" (x, begin, end, step) {} [];
    /// The block of shape `size` at `begin`, which must lie inside `x`. A size of -1 reaches the end.
    DynamicSlice "dynamic_slice" (x, begin, size) {} [];
    /// `x` with the block at `begin` replaced by `update`; `begin` is clamped so that the block fits.
    UpdateSlice "update_slice" (x, update, begin) {} [];
    /// `amounts` is `[rank, 2]` and not negative; `value` is a scalar.
    Pad "pad" (x, amounts, value) {} [];
    MirrorPad "mirror_pad" (x, amounts) { mode: MirrorMode } [];
    /// Puts `factors[i] - 1` copies of the scalar `value` between neighbours on axis `i`.
    Dilate "dilate" (x, value) { factors: Vec<usize> } [];
    Reverse "reverse" (x) { axes: Vec<usize> } [];
    /// Reverses the first `lengths[i]` elements along `axis`, for each `i` along `batch_axis`.
    ReverseSequence "reverse_sequence" (x, lengths) { axis: usize, batch_axis: usize } [];
    /// TensorFlow's `SpaceToBatchND`.
    SpaceToBatch "space_to_batch" (x, block, amounts) {} [];
    /// TensorFlow's `BatchToSpaceND`.
    BatchToSpace "batch_to_space" (x, block, crops) {} [];
    SpaceToDepth "space_to_depth" (x) { block: usize } [];
    DepthToSpace "depth_to_space" (x) { block: usize } [];

    // Indexing.

    /// Picks along `axis`. The first `batch_dims` axes of `x` and `indices` are shared.
    Gather "gather" (x, indices) { axis: usize, batch_dims: usize } [];
    /// The last axis of `indices` holds coordinates into the leading axes of `x`.
    GatherNd "gather_nd" (x, indices) {} [];
    /// Zeros of `shape`, with `updates` added at `indices`, which are as in `GatherNd`.
    ScatterNd "scatter_nd" (indices, updates, shape) {} [];
    /// Row `i` of the `count` rows reduces the slices of `x` whose id is `i`. The shape of `ids` is a prefix of
    /// `x`'s, and a negative id drops its slice. `reduction` is `Sum`, `Prod`, `Max` or `Min`; in the last two an
    /// empty row holds the type's least or greatest *finite* value.
    SegmentReduce "segment_reduce" (x, ids, count) { reduction: Reduction } [];
    /// An index out of range gives a row of `off`. `depth`, `on` and `off` are scalars.
    OneHot "one_hot" (indices, depth, on, off) { axis: usize } [];
    /// The int64 coordinates `[count, rank]` of the elements that are not zero, in row-major order.
    NonZero "non_zero" (x) {} [];
    /// A vector's distinct values in order of appearance, and each element's int32 position among them.
    Unique "unique" (x) {} [];
    /// The `k` greatest values along the last axis, descending, and their int32 indices; the first of equals wins.
    TopK "top_k" (x, k) {} [];
    /// `x` with the main diagonal of its last two axes replaced.
    SetDiag "set_diag" (x, diagonal) {} [];

    // Reductions.

    /// `axes` ascend.
    Reduce "reduce" (x) { reduction: Reduction, axes: Vec<usize>, keep_dims: bool } [];
    /// `Reduce` over `axes` that are known only at run time; they may be negative or repeat.
    DynamicReduce "dynamic_reduce" (x, axes) { reduction: Reduction, keep_dims: bool } [];
    /// The index of the first extreme element along `axis`, which is removed.
    ArgReduce "arg_reduce" (x) { extremum: Extremum, axis: usize, dtype: DType } [];
    /// Running `Sum`, `Prod`, `Max` or `Min`.
    Cumulative "cumulative" (x) { reduction: Reduction, axis: usize, exclusive: bool, reverse: bool } [];
    /// `window` and `strides` have one entry for each spatial axis. Padding is ignored, not read as zero.
    Pool "pool" (x) {
        function: PoolFn, window: Vec<usize>, strides: Vec<usize>, padding: Padding, activation: Activation
    } [];

    // Linear layers. A `bias` is a scalar, or a vector with one element for each output channel.

    /// Multiplies the matrices in the last two axes; the other axes broadcast.
    MatMul "matmul" (x, y) { transpose_x: bool, transpose_y: bool } [];
    /// `x · wᵀ + bias` over the last axis of `x`; `w` is `[outputs, inputs]`.
    Dense "dense" (x, w, bias) { activation: Activation } [];
    /// A convolution over any number of spatial axes. It has `channels of x / inputs of w` groups, each making a
    /// consecutive run of the outputs, so a depthwise filter has one input.
    Conv "conv" (x, w, bias) {
        layout: FilterLayout, strides: Vec<usize>, dilations: Vec<usize>, padding: Padding, activation: Activation
    } [];
    /// The gradient of an ungrouped `Conv` for its input, whose shape is `shape`. The filter's "inputs" are the
    /// channels of `x` and its "outputs" those of the result.
    ConvTranspose "conv_transpose" (x, w, bias, shape) {
        layout: FilterLayout, strides: Vec<usize>, dilations: Vec<usize>, padding: Padding, activation: Activation
    } [];
    /// A Fourier transform over the last `lengths.len()` axes, whose signal has `lengths`. The input has exactly
    /// the sizes that this implies. An inverse divides by the product of the lengths.
    Fft "fft" (x) { kind: FftKind, lengths: Vec<usize> } [];

    // Neural-network blocks.

    /// Over the last axis; with `log`, its logarithm.
    Softmax "softmax" (x) { log: bool } [];
    /// Over the last axis.
    Normalize "normalize" (x) { kind: NormKind, epsilon: Float } [];
    /// `x / (bias + alpha * sum(x²))^beta`, summing the channels within `radius`.
    Lrn "lrn" (x) { radius: usize, bias: Float, alpha: Float, beta: Float } [];
    /// Resamples an image of rank 4 to `size`, which is `[height, width]`. The element type stays.
    Resize "resize" (x, size) { interpolation: Interpolation, sampling: Sampling } [];
    /// A long short-term memory layer on `[time, batch, inputs]`, from the states `[batch, outputs]` and
    /// `[batch, cells]`. It gives each step's output and the last cell state. The weights are constants, as
    /// [`LstmWeights`](crate::kernels::LstmWeights) describes them.
    Lstm "lstm" (x, hidden, cell, input_weights, recurrent_weights, bias, projection, scales) { cell_clip: Float } [];
    /// Non-maximum suppression of `[n, 4]` boxes, soft if `sigma` is positive. It gives the kept int32 indices and
    /// their scores, both padded to `limit` with unspecified values, and how many were kept.
    Nms "nms" (boxes, scores, limit, iou_threshold, score_threshold, sigma) {} [];

    // Quantization; see [`quant`](crate::quant).

    /// Stores float32 numbers on a grid. What lies beyond it becomes its end.
    Quantize "quantize" (x) { to: Quantization, rounding: Rounding } [];
    /// The float32 numbers that `x` stands for. It is never folded, so that a constant stays small in the file.
    Dequantize "dequantize" (x) { from: Quantization } [];
    /// Lets a layer round each slice of its input, over the last `span` axes, to an int8 grid that just spans it.
    RoundDynamic "round_dynamic" (x) { span: usize, symmetric: bool } [];

    // Control flow. Regions may use the values that are visible where their operator stands.

    /// Runs its first region if the boolean scalar `condition` holds, else its second. They take no arguments.
    If "if" (condition) {} [regions];
    /// Runs its second region on the carried values for as long as its first yields true for them.
    While "while" (..initial) {} [regions];
    Call "call" (..arguments) { callee: Name } [any_kind];
    /// A block that a source marked as `name`. Its region takes the operands, and computes the results.
    Composite "composite" (..arguments) { name: Name, attributes: Attrs } [regions];
    /// Ends every region, and gives its results.
    Yield "yield" (..results) {} [any_kind];

    // State. Variables and tables are the graph's symbols, shared by all its functions.

    ReadVar "read_var" () { variable: Name } [effect];
    AssignVar "assign_var" (value) { variable: Name } [effect];
    /// The value of each of `keys` in a constant table, or the scalar `default`.
    TableFind "table_find" (keys, default) { table: Name } [];

    // Lists of tensors. A list is a value: each operator gives a new one.

    /// A list of `length` elements, which read as zeros until they are set. `element_shape` is a vector with -1
    /// for an unknown size, or the scalar -1 for an unknown rank.
    ListNew "list_new" (element_shape, length) { dtype: DType } [any_kind];
    /// The slices of `x` along its first axis.
    ListFromTensor "list_from_tensor" (x) {} [any_kind];
    ListGet "list_get" (list, index) {} [any_kind];
    ListSet "list_set" (list, index, element) {} [any_kind];
    /// Drops elements from the end, or adds unset ones.
    ListResize "list_resize" (list, length) {} [any_kind];
    ListLen "list_len" (list) {} [any_kind];
    /// The elements along a new first axis.
    ListStack "list_stack" (list) {} [any_kind];
    /// The elements joined along their first axis, and the int32 size of each along it.
    ListConcat "list_concat" (list) {} [any_kind];

    // Escape.

    /// An operator of another dialect, such as `tf.Conv2D`. Nothing is known of it but its result types.
    Foreign "foreign" (..operands) { name: Name, attributes: Attrs, has_effect: bool } [regions];
}
