//! Which builtin stands for each core operator, whatever form the operator is in.

use litemill_ir::ops::*;
use litemill_ir::{DType, Error, Graph, Node, Result};

use crate::schema::BuiltinOperator as B;
use crate::table::{Feature, Version, row};

pub(crate) const WAY_OUT: &str = "`--allow-flex` keeps such nodes as TensorFlow operators, for a runtime with Flex";
pub(crate) const DEMOTE: &str = "`--demote-float64` computes in float32 instead";

/// The builtin that computes `node`, or that it is brought into the form of, if there is one.
pub(crate) fn builtin_of(g: &Graph, node: Node) -> Option<B> {
    Some(match g.op(node) {
        Op::Unary(unary) => return unary_builtin(unary.function, g.dtype(g.operands(node)[0])),
        Op::Binary(binary) => return binary_builtin(binary.function, g.dtype(g.operands(node)[0])),
        Op::Compare(compare) => match compare.comparison {
            Comparison::Eq => B::EQUAL,
            Comparison::Ne => B::NOT_EQUAL,
            Comparison::Lt => B::LESS,
            Comparison::Le => B::LESS_EQUAL,
            Comparison::Gt => B::GREATER,
            Comparison::Ge => B::GREATER_EQUAL,
        },
        Op::Clamp(clamp) => return clamp_builtin(clamp),
        Op::Select(_) => B::SELECT_V2,
        Op::Cast(_) => B::CAST,
        Op::Bitcast(_) => B::BITCAST,
        Op::LeakyRelu(_) => B::LEAKY_RELU,
        Op::Prelu(_) => B::PRELU,
        Op::Gelu(_) => B::GELU,
        Op::Bucketize(_) => B::BUCKETIZE,

        Op::ShapeOf(_) => B::SHAPE,
        Op::Range(_) => B::RANGE,
        Op::Random(Random { distribution: Distribution::Uniform, .. }) => B::RANDOM_UNIFORM,
        Op::Random(Random { distribution: Distribution::Normal, .. }) => B::RANDOM_STANDARD_NORMAL,
        Op::Multinomial(_) => B::MULTINOMIAL,

        Op::Reshape(_) | Op::ExpandDims(_) | Op::Squeeze(_) => B::RESHAPE,
        Op::Transpose(_) | Op::DynamicTranspose(_) => B::TRANSPOSE,
        Op::Broadcast(_) => {
            let x = g.operands(node)[0];
            if g.rank(x) == Some(0) && row(B::FILL).accepts(g.dtype(x)) { B::FILL } else { B::BROADCAST_TO }
        }
        Op::BroadcastShapes(_) => B::BROADCAST_ARGS,
        Op::Tile(_) => B::TILE,
        Op::Concat(_) => B::CONCATENATION,
        Op::Split(_) => B::SPLIT_V,
        Op::Pack(_) => B::PACK,
        Op::Slice(_) => B::STRIDED_SLICE,
        Op::DynamicSlice(_) => B::SLICE,
        Op::UpdateSlice(_) => B::DYNAMIC_UPDATE_SLICE,
        Op::Pad(_) => B::PADV2,
        Op::MirrorPad(_) => B::MIRROR_PAD,
        Op::Reverse(_) => B::REVERSE_V2,
        Op::ReverseSequence(_) => B::REVERSE_SEQUENCE,
        Op::SpaceToBatch(_) => B::SPACE_TO_BATCH_ND,
        Op::BatchToSpace(_) => B::BATCH_TO_SPACE_ND,
        Op::SpaceToDepth(_) => B::SPACE_TO_DEPTH,
        Op::DepthToSpace(_) => B::DEPTH_TO_SPACE,

        Op::Gather(_) => B::GATHER,
        Op::GatherNd(_) => B::GATHER_ND,
        Op::ScatterNd(_) => B::SCATTER_ND,
        Op::SegmentReduce(segment) => match segment.reduction {
            Reduction::Sum => B::UNSORTED_SEGMENT_SUM,
            Reduction::Prod => B::UNSORTED_SEGMENT_PROD,
            Reduction::Max => B::UNSORTED_SEGMENT_MAX,
            Reduction::Min => B::UNSORTED_SEGMENT_MIN,
            _ => return None,
        },
        Op::OneHot(_) => B::ONE_HOT,
        Op::NonZero(_) => B::WHERE,
        Op::Unique(_) => B::UNIQUE,
        Op::TopK(_) => B::TOPK_V2,
        Op::SetDiag(_) => B::MATRIX_SET_DIAG,

        Op::Reduce(Reduce { reduction, .. }) | Op::DynamicReduce(DynamicReduce { reduction, .. }) => match reduction {
            Reduction::Sum => B::SUM,
            Reduction::Prod => B::REDUCE_PROD,
            Reduction::Max => B::REDUCE_MAX,
            Reduction::Min => B::REDUCE_MIN,
            Reduction::Mean => B::MEAN,
            Reduction::All => B::REDUCE_ALL,
            Reduction::Any => B::REDUCE_ANY,
        },
        Op::ArgReduce(ArgReduce { extremum: Extremum::Max, .. }) => B::ARG_MAX,
        Op::ArgReduce(ArgReduce { extremum: Extremum::Min, .. }) => B::ARG_MIN,
        Op::Cumulative(Cumulative { reduction: Reduction::Sum, .. }) => B::CUMSUM,
        Op::Pool(Pool { function: PoolFn::Max, .. }) => B::MAX_POOL_2D,
        Op::Pool(Pool { function: PoolFn::Average, .. }) => B::AVERAGE_POOL_2D,

        Op::MatMul(_) => B::BATCH_MATMUL,
        Op::Dense(_) => B::FULLY_CONNECTED,
        Op::Conv(conv) if conv.strides.len() == 3 => B::CONV_3D,
        Op::Conv(Conv { layout: FilterLayout::InWindowOut, .. }) => B::DEPTHWISE_CONV_2D,
        Op::Conv(_) => B::CONV_2D,
        Op::ConvTranspose(conv) if conv.strides.len() == 3 => B::CONV_3D_TRANSPOSE,
        Op::ConvTranspose(_) => B::TRANSPOSE_CONV,
        Op::Fft(Fft { kind: FftKind::RealForward, .. }) => B::RFFT2D,

        Op::Softmax(Softmax { log: false }) => B::SOFTMAX,
        Op::Softmax(Softmax { log: true }) => B::LOG_SOFTMAX,
        Op::Normalize(Normalize { kind: NormKind::L2, .. }) => B::L2_NORMALIZATION,
        Op::Lrn(_) => B::LOCAL_RESPONSE_NORMALIZATION,
        Op::Resize(Resize { interpolation: Interpolation::Bilinear, .. }) => B::RESIZE_BILINEAR,
        Op::Resize(Resize { interpolation: Interpolation::Nearest, .. }) => B::RESIZE_NEAREST_NEIGHBOR,
        Op::Nms(_) => B::NON_MAX_SUPPRESSION_V5,
        _ => return None,
    })
}

fn unary_builtin(function: UnaryFn, dtype: DType) -> Option<B> {
    use UnaryFn::*;
    Some(match function {
        Abs if dtype.is_complex() => B::COMPLEX_ABS,
        Abs => B::ABS,
        Neg => B::NEG,
        Sign => B::SIGN,
        Square => B::SQUARE,
        Sqrt => B::SQRT,
        Rsqrt => B::RSQRT,
        Exp => B::EXP,
        Log => B::LOG,
        Sin => B::SIN,
        Cos => B::COS,
        Tanh => B::TANH,
        Floor => B::FLOOR,
        Ceil => B::CEIL,
        Round => B::ROUND,
        Sigmoid => B::LOGISTIC,
        Elu => B::ELU,
        HardSwish => B::HARD_SWISH,
        Not => B::LOGICAL_NOT,
        Real => B::REAL,
        Imag => B::IMAG,
        _ => return None,
    })
}

fn binary_builtin(function: BinaryFn, dtype: DType) -> Option<B> {
    use BinaryFn::*;
    Some(match function {
        Add => B::ADD,
        Sub => B::SUB,
        Mul => B::MUL,
        Div => B::DIV,
        FloorDiv => B::FLOOR_DIV,
        FloorMod => B::FLOOR_MOD,
        Pow => B::POW,
        Max => B::MAXIMUM,
        Min => B::MINIMUM,
        SquaredDifference => B::SQUARED_DIFFERENCE,
        Atan2 => B::ATAN2,
        And => B::LOGICAL_AND,
        Or => B::LOGICAL_OR,
        Xor if dtype == DType::Bool => B::NOT_EQUAL,
        Xor => B::BITWISE_XOR,
        ShiftRight => B::RIGHT_SHIFT,
        Rem | ShiftLeft | Complex => return None,
    })
}

pub(crate) fn clamp_builtin(clamp: &Clamp) -> Option<B> {
    match (clamp.min.0, clamp.max.0) {
        (0.0, f64::INFINITY) => Some(B::RELU),
        (0.0, 6.0) => Some(B::RELU6),
        (-1.0, 1.0) => Some(B::RELU_N1_TO_1),
        _ => None,
    }
}

/// The operands of `node` that hold its data, as opposed to indices, sizes and conditions. They share one type.
pub(crate) fn data_slots(g: &Graph, node: Node) -> std::ops::Range<usize> {
    use OpKind::*;
    match g.kind(node) {
        Random => 0..0,
        ScatterNd => 1..2,
        Select => 1..3,
        OneHot => 2..4,
        UpdateSlice => 0..2,
        ConvTranspose => 0..3,
        Range | Binary | Compare | Prelu | BroadcastShapes | Concat | Pack | SetDiag | MatMul | Dense | Conv
        | Dilate => 0..g.operands(node).len(),
        _ => 0..g.operands(node).len().min(1),
    }
}

/// The element type that picks the kernel for `node`.
pub(crate) fn kernel_type(g: &Graph, node: Node) -> Option<DType> {
    let data = data_slots(g, node).next().map(|slot| &g.operands(node)[slot]);
    data.or(g.results(node).first()).map(|&value| g.dtype(value))
}

/// The version that `builtin` needs, or why it can't compute on `dtype`.
pub(crate) fn version(builtin: B, dtype: DType, features: &[Feature]) -> Result<Version> {
    row(builtin).version(dtype, features).ok_or_else(|| no_kernel(&builtin.to_string(), dtype))
}

pub(crate) fn no_kernel(operator: &str, dtype: DType) -> Error {
    let help = if dtype.real() == DType::F64 { DEMOTE } else { WAY_OUT };
    Error::new(format!("LiteRT has no {operator} kernel for {dtype}")).help(help)
}
