//! What the runtime can do, as data: for each builtin its element types, ranks and versions.
//!
//! The limits are those of LiteRT 1.2, the oldest runtime that our files run on. A type is listed only if the kernel
//! gives plain values of it their plain meaning: most arithmetic takes 8 and 16-bit integers for quantized ones.

pub mod quantized;

use std::fmt;
use std::sync::LazyLock;

use litemill_ir::DType::{self, *};

use crate::schema::BuiltinOperator as B;

/// XNNPACK takes on many float operators above this rank, and then fails the whole model.
pub const MAX_DELEGATED_RANK: usize = 6;

/// A release of TensorFlow Lite, in whose numbers `min_runtime_version` is stated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Runtime(pub u8, pub u8);

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.0", self.0, self.1)
    }
}

/// A version of an operator, and the first runtime that has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub number: u8,
    pub runtime: Runtime,
}

const fn v(number: u8, major: u8, minor: u8) -> Version {
    Version { number, runtime: Runtime(major, minor) }
}

/// Something about one use of an operator, other than its type, that takes a later version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// An operand has this rank.
    Rank(usize),
    Groups,
    Dilation,
    Bias,
    Activation,
    KeepDims,
    BatchDims,
    HalfPixel,
    AlignCorners,
    Int64Indices,
}

/// An element type that a builtin computes on.
#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    pub dtype: DType,
    pub version: Version,
}

/// Whether the runtime may put a builtin's result in the memory of an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    None,
    /// In that of the first, whose bytes stay as they are.
    View,
    /// In that of one of the first so many.
    Overwrites(usize),
}

/// All that is known of one builtin.
#[derive(Debug, Clone)]
pub struct Row {
    pub builtin: B,
    pub kernels: Vec<Kernel>,
    /// For an elementwise builtin, this limits only operands of unequal shapes.
    pub max_rank: usize,
    pub sharing: Sharing,
    features: Vec<(Feature, Version)>,
}

impl Row {
    pub fn accepts(&self, dtype: DType) -> bool {
        self.kernels.iter().any(|kernel| kernel.dtype == dtype)
    }

    /// The lowest version that computes on `dtype` and has all of `features`.
    pub fn version(&self, dtype: DType, features: &[Feature]) -> Option<Version> {
        let kernel = self.kernels.iter().find(|kernel| kernel.dtype == dtype)?;
        let needed = self.features.iter().filter(|(feature, _)| features.contains(feature));
        Some(needed.fold(kernel.version, |highest, &(_, version)| highest.join(version)))
    }

    fn on(mut self, dtypes: &[DType], version: Version) -> Self {
        self.kernels.extend(dtypes.iter().map(|&dtype| Kernel { dtype, version }));
        self
    }

    fn rank(self, max_rank: usize) -> Self {
        Self { max_rank, ..self }
    }

    fn with(mut self, feature: Feature, version: Version) -> Self {
        self.features.push((feature, version));
        self
    }
}

impl Version {
    /// What serves the users of both. A later version has not always come with a later runtime.
    pub fn join(self, other: Self) -> Self {
        Self { number: self.number.max(other.number), runtime: self.runtime.max(other.runtime) }
    }
}

/// The row of `builtin`, which has no kernels if litemill never writes it.
pub fn row(builtin: B) -> &'static Row {
    static NEWER: LazyLock<Row> = LazyLock::new(|| new(B::CUSTOM));
    ROWS.get(builtin.0 as usize).unwrap_or(&NEWER)
}

/// The rows of the builtins that litemill writes.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    ROWS.iter().filter(|row| !row.kernels.is_empty())
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut by_number: Vec<_> = (0..=B::RIGHT_SHIFT.0).map(|number| new(B(number))).collect();
    for row in [elementwise(), layout(), indexing(), reductions(), layers(), control()].into_iter().flatten() {
        let number = row.builtin.0 as usize;
        by_number[number] = row;
    }
    by_number
});

fn new(builtin: B) -> Row {
    let sharing = match builtin {
        B::RESHAPE | B::EXPAND_DIMS | B::SQUEEZE | B::BITCAST => Sharing::View,
        B::SOFTMAX | B::DYNAMIC_UPDATE_SLICE => Sharing::Overwrites(1),
        B::ADD | B::SUB | B::MUL | B::DIV => Sharing::Overwrites(2),
        _ => Sharing::None,
    };
    Row { builtin, kernels: Vec::new(), max_rank: usize::MAX, sharing, features: Vec::new() }
}

const FLOAT: &[DType] = &[F32];
const F32_I32: &[DType] = &[F32, I32];
const WIDE: &[DType] = &[F32, I32, I64];
/// What most kernels that move data began with.
const PLAIN: &[DType] = &[F32, I32, I64, U8];
const UP_TO_32_BITS: &[DType] = &[I8, I16, I32, U8, U16, U32];
const FIXED_SIZE: &[DType] = &[Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128];

#[rustfmt::skip]
fn elementwise() -> Vec<Row> {
    use Feature::Rank;
    let float = |builtin, major, minor| new(builtin).on(FLOAT, v(1, major, minor));
    let extreme = |builtin| {
        new(builtin).rank(5).on(PLAIN, v(1, 1, 14)).on(&[I8], v(2, 1, 14)).on(&[I16], v(4, 2, 3)).with(Rank(5), v(3, 2, 3))
    };
    let ordering = |builtin| new(builtin).rank(4).on(WIDE, v(1, 1, 14));
    let equality = |builtin| ordering(builtin).on(&[Bool], v(1, 1, 14)).on(&[Str], v(3, 2, 3));
    vec![
        new(B::ABS).on(FLOAT, v(1, 1, 13)).on(&[I16], v(4, 2, 6)).on(&[I32], v(5, 2, 12)),
        new(B::NEG).on(WIDE, v(1, 1, 9)),
        // The float kernel turns NaN into 0.
        new(B::SIGN).on(&[I32], v(2, 2, 12)),
        float(B::SQUARE, 1, 12), float(B::SQRT, 1, 10), float(B::RSQRT, 1, 10),
        float(B::EXP, 1, 7), float(B::LOG, 1, 14), float(B::SIN, 1, 9), float(B::COS, 1, 14),
        float(B::FLOOR, 1, 9), float(B::CEIL, 1, 14), float(B::ROUND, 1, 14),
        float(B::TANH, 1, 14), float(B::LOGISTIC, 1, 14), float(B::ELU, 1, 14), float(B::HARD_SWISH, 1, 15),
        float(B::RELU, 1, 5), float(B::RELU6, 1, 5), float(B::RELU_N1_TO_1, 1, 5),
        float(B::LEAKY_RELU, 1, 14), float(B::PRELU, 1, 8).rank(4), float(B::GELU, 2, 9),
        new(B::LOGICAL_NOT).on(&[Bool], v(1, 1, 11)),
        new(B::REAL).on(&[C64, C128], v(1, 2, 5)),
        new(B::IMAG).on(&[C64, C128], v(1, 2, 5)),
        new(B::COMPLEX_ABS).on(&[C64, C128], v(1, 2, 5)),
        new(B::BUCKETIZE).on(&[F32, F64, I32, I64], v(1, 2, 8)),
        // The version of a cast is the higher of those of its two types.
        new(B::CAST).on(&[F32, I16, I32, I64, U8, Bool], v(1, 1, 5)).on(&[U32], v(2, 2, 7)).on(&[I8], v(3, 2, 8))
            .on(&[U16], v(4, 2, 9)).on(&[F16, F64], v(5, 2, 12)).on(&[BF16], v(7, 2, 17)),
        new(B::BITCAST).on(FIXED_SIZE, v(1, 2, 13)),

        new(B::ADD).rank(6).on(F32_I32, v(1, 1, 5)).on(&[I64], v(4, 2, 6)),
        new(B::SUB).rank(6).on(F32_I32, v(1, 1, 6)).on(&[I64], v(4, 2, 4)).with(Rank(5), v(3, 2, 3)).with(Rank(6), v(3, 2, 3)),
        new(B::MUL).rank(6).on(F32_I32, v(1, 1, 5)).on(&[I64], v(5, 2, 6)),
        new(B::DIV).rank(5).on(F32_I32, v(1, 1, 6)).with(Rank(5), v(2, 2, 3)),
        // The float kernel fails on a zero divisor, and floors a quotient that it has not rounded to float32.
        new(B::FLOOR_DIV).rank(4).on(&[I32], v(1, 1, 14)).on(&[I8, I16], v(3, 2, 13)),
        new(B::FLOOR_MOD).rank(4).on(WIDE, v(1, 1, 13)).on(&[I8, I16], v(2, 2, 13)),
        new(B::POW).rank(4).on(FLOAT, v(1, 1, 10)),
        new(B::SQUARED_DIFFERENCE).rank(4).on(F32_I32, v(1, 1, 14)),
        new(B::ATAN2).rank(0).on(&[F32, F64], v(1, 2, 10)),
        extreme(B::MAXIMUM), extreme(B::MINIMUM),
        new(B::LOGICAL_AND).rank(4).on(&[Bool], v(1, 1, 11)),
        new(B::LOGICAL_OR).rank(4).on(&[Bool], v(1, 1, 11)),
        new(B::BITWISE_XOR).rank(4).on(UP_TO_32_BITS, v(1, 2, 13)),
        new(B::RIGHT_SHIFT).rank(4).on(UP_TO_32_BITS, v(1, 2, 13)),
        equality(B::EQUAL), equality(B::NOT_EQUAL),
        ordering(B::LESS), ordering(B::LESS_EQUAL), ordering(B::GREATER), ordering(B::GREATER_EQUAL),
        new(B::SELECT_V2).rank(5).on(&[F32, I8, I16, I32, I64, U8, Bool], v(1, 2, 2)).on(&[U32], v(2, 2, 12)),
    ]
}

#[rustfmt::skip]
fn layout() -> Vec<Row> {
    use Feature::Rank;
    let any = |builtin, version| new(builtin).on(FIXED_SIZE, version).on(&[Str], version);
    let pad = |builtin, minor| {
        new(builtin).rank(5).on(PLAIN, v(1, 1, minor)).on(&[I8], v(2, 1, 14)).on(&[I16], v(3, 2, 4)).with(Rank(5), v(4, 2, 6))
    };
    let batch_space = |builtin| {
        new(builtin).on(PLAIN, v(1, 1, 6)).on(&[I8], v(2, 1, 14)).on(&[I16], v(4, 2, 12)).with(Rank(3), v(3, 2, 3))
    };
    vec![
        any(B::SHAPE, v(1, 1, 10)),
        any(B::RESHAPE, v(1, 1, 5)),
        new(B::EXPAND_DIMS).on(FIXED_SIZE, v(1, 1, 10)),
        new(B::SQUEEZE).rank(8).on(FIXED_SIZE, v(1, 1, 6)).on(&[Str], v(2, 2, 5)),
        new(B::RANGE).on(F32_I32, v(1, 1, 13)).on(&[I64], v(2, 2, 14)),
        new(B::TRANSPOSE).rank(6).on(PLAIN, v(1, 1, 6)).on(&[I8], v(2, 1, 14)).on(&[Bool], v(3, 1, 15)).on(&[I16], v(5, 2, 4))
            .with(Rank(5), v(4, 2, 3)).with(Rank(6), v(6, 2, 12)),
        new(B::FILL).on(WIDE, v(1, 1, 13)).on(&[Bool, Str], v(2, 2, 3)).on(&[I8, I16], v(3, 2, 5)),
        new(B::BROADCAST_TO).rank(8).on(&[F32, I32, I64, U8, U32, Bool], v(2, 2, 5)).on(&[I8, I16], v(3, 2, 5)),
        new(B::BROADCAST_ARGS).on(&[I32, I64], v(1, 2, 6)),
        new(B::TILE).on(&[F32, I32, I64, U8, Bool], v(1, 1, 11)).on(&[Str], v(2, 2, 2)).on(&[I8], v(3, 2, 8)),
        new(B::CONCATENATION).on(&[F32, I32, I64, U8, Bool], v(1, 1, 5)).on(&[I8], v(2, 1, 14)).on(&[I16], v(3, 2, 3))
            .on(&[U32], v(4, 2, 14)),
        new(B::SPLIT).on(&[F32, U8], v(1, 1, 5)).on(&[I8], v(2, 1, 14)).on(&[I32], v(3, 1, 14)).on(&[I16], v(4, 2, 3)),
        new(B::SPLIT_V).on(&[F32, I16, I32, I64, U8], v(1, 1, 14)).on(&[I8], v(2, 2, 3)),
        new(B::PACK).on(PLAIN, v(1, 1, 11)).on(&[I8], v(2, 1, 14)).on(&[I16], v(3, 2, 3)).on(&[U32], v(4, 2, 13)),
        new(B::UNPACK).on(F32_I32, v(1, 1, 11)).on(&[I8, U8], v(2, 1, 14)).on(&[I16], v(4, 2, 3)),
        new(B::SLICE).rank(5).on(&[F32, I32, I64, U8, Bool], v(1, 1, 14)).on(&[I8], v(2, 1, 14)).on(&[Str], v(3, 1, 14))
            .on(&[I16], v(4, 2, 4)).on(&[U32], v(6, 2, 14)).with(Rank(5), v(5, 2, 5)),
        new(B::STRIDED_SLICE).rank(5).on(&[F32, I16, I32, I64, U8], v(1, 1, 6)).on(&[I8], v(2, 1, 14)).on(&[Bool], v(3, 2, 1))
            .on(&[Str], v(5, 2, 5)).on(&[U32], v(7, 2, 14)).with(Rank(5), v(4, 2, 2)),
        new(B::DYNAMIC_UPDATE_SLICE).on(&[F32, I8, I32, I64, Bool], v(1, 2, 9)).with(Feature::Int64Indices, v(2, 2, 17)),
        pad(B::PAD, 5), pad(B::PADV2, 9),
        new(B::MIRROR_PAD).on(PLAIN, v(1, 1, 14)).on(&[I8], v(2, 2, 3)).on(&[I16], v(3, 2, 12)),
        new(B::REVERSE_V2).rank(8).on(&[F32, I16, I32, I64, U8], v(1, 1, 14)).on(&[Bool], v(2, 2, 2)).on(&[I8], v(3, 2, 5)),
        new(B::REVERSE_SEQUENCE).on(&[F32, I16, I32, I64, U8], v(1, 1, 14)),
        batch_space(B::SPACE_TO_BATCH_ND), batch_space(B::BATCH_TO_SPACE_ND),
        new(B::SPACE_TO_DEPTH).on(PLAIN, v(1, 1, 5)).on(&[I8], v(2, 1, 14)),
        new(B::DEPTH_TO_SPACE).on(PLAIN, v(1, 2, 1)).on(&[I8], v(2, 2, 5)),
    ]
}

#[rustfmt::skip]
fn indexing() -> Vec<Row> {
    vec![
        new(B::GATHER).on(&[F32, I32, I64, U8, Str], v(1, 1, 6)).on(&[I8], v(2, 1, 14)).on(&[Bool], v(3, 1, 15))
            .on(&[I16], v(4, 2, 4)).with(Feature::BatchDims, v(5, 2, 5)),
        new(B::GATHER_ND).on(&[F32, I8, I32, I64, U8], v(1, 1, 14)).on(&[Str], v(2, 2, 3)).on(&[I16], v(3, 2, 5))
            .on(&[Bool], v(5, 2, 16)),
        new(B::SCATTER_ND).on(&[F32, I8, I32, I64, U8, Bool], v(1, 2, 1)),
        new(B::UNSORTED_SEGMENT_SUM).on(F32_I32, v(1, 2, 10)),
        new(B::UNSORTED_SEGMENT_PROD).on(F32_I32, v(1, 2, 10)),
        new(B::UNSORTED_SEGMENT_MAX).on(F32_I32, v(1, 2, 10)),
        new(B::UNSORTED_SEGMENT_MIN).on(F32_I32, v(1, 2, 11)),
        new(B::ONE_HOT).on(&[F32, I8, I32, I64, U8, Bool], v(1, 1, 11)),
        new(B::WHERE).on(&[Bool], v(1, 1, 14)).on(&[F32, I8, I32, I64, U8, U32], v(2, 2, 8)),
        new(B::UNIQUE).on(&[F32, I8, I16, I32, I64, U8], v(1, 1, 14)),
        new(B::TOPK_V2).on(PLAIN, v(1, 1, 7)).on(&[I8], v(2, 1, 14)).on(&[I16], v(3, 2, 13)),
        new(B::MATRIX_SET_DIAG).on(&[F32, I8, I16, I32, I64, U8], v(1, 1, 14)),
    ]
}

#[rustfmt::skip]
fn reductions() -> Vec<Row> {
    let extreme = |builtin| new(builtin).on(PLAIN, v(1, 1, 11)).on(&[I8], v(2, 1, 14)).on(&[I16], v(3, 2, 5));
    let position = |builtin| new(builtin).on(&[F32, I32, U8], v(1, 1, 9)).on(&[I8], v(2, 1, 14)).on(&[Bool], v(3, 2, 9));
    vec![
        new(B::SUM).on(WIDE, v(1, 1, 10)),
        new(B::MEAN).on(WIDE, v(1, 1, 6)),
        new(B::REDUCE_PROD).on(WIDE, v(1, 1, 11)),
        extreme(B::REDUCE_MAX), extreme(B::REDUCE_MIN),
        new(B::REDUCE_ANY).on(&[Bool], v(1, 1, 11)),
        new(B::REDUCE_ALL).on(&[Bool], v(1, 2, 6)),
        position(B::ARG_MAX), position(B::ARG_MIN),
        new(B::CUMSUM).on(WIDE, v(1, 2, 4)),
    ]
}

#[rustfmt::skip]
fn layers() -> Vec<Row> {
    use Feature::*;
    let float = |builtin, major, minor| new(builtin).on(FLOAT, v(1, major, minor));
    vec![
        float(B::FULLY_CONNECTED, 1, 5).with(KeepDims, v(5, 2, 0)),
        float(B::BATCH_MATMUL, 2, 3).rank(5),
        float(B::CONV_2D, 1, 5).with(Groups, v(6, 2, 9)),
        float(B::DEPTHWISE_CONV_2D, 1, 5).with(Dilation, v(2, 1, 12)),
        float(B::TRANSPOSE_CONV, 1, 9).with(Bias, v(3, 2, 3)).with(Activation, v(4, 2, 13)),
        float(B::CONV_3D, 2, 5), float(B::CONV_3D_TRANSPOSE, 2, 6),
        float(B::MAX_POOL_2D, 1, 5), float(B::AVERAGE_POOL_2D, 1, 5),
        float(B::SOFTMAX, 1, 5), float(B::LOG_SOFTMAX, 1, 14),
        float(B::L2_NORMALIZATION, 1, 5).rank(4),
        float(B::LOCAL_RESPONSE_NORMALIZATION, 1, 5),
        float(B::RESIZE_BILINEAR, 1, 7).with(HalfPixel, v(3, 2, 2)),
        // The uint8 kernel finds its pixels in fixed point, and so picks others.
        float(B::RESIZE_NEAREST_NEIGHBOR, 1, 14).on(&[I8], v(2, 1, 14)).on(&[I16], v(4, 2, 4))
            .with(HalfPixel, v(3, 2, 3)).with(AlignCorners, v(3, 2, 3)),
        float(B::NON_MAX_SUPPRESSION_V5, 2, 1),
        float(B::UNIDIRECTIONAL_SEQUENCE_LSTM, 1, 14),
        float(B::RFFT2D, 2, 5),
        float(B::RANDOM_UNIFORM, 2, 8), float(B::RANDOM_STANDARD_NORMAL, 2, 8), float(B::MULTINOMIAL, 2, 8),
    ]
}

/// An operator with no data of its own is listed under `bool`.
#[rustfmt::skip]
fn control() -> Vec<Row> {
    let untyped = |builtin, major, minor| new(builtin).on(&[Bool], v(1, major, minor));
    vec![
        untyped(B::IF, 1, 15), untyped(B::WHILE, 1, 15), untyped(B::CALL_ONCE, 2, 5), untyped(B::CUSTOM, 1, 5),
        untyped(B::VAR_HANDLE, 2, 6),
        new(B::READ_VARIABLE).on(FIXED_SIZE, v(1, 2, 6)),
        new(B::ASSIGN_VARIABLE).on(FIXED_SIZE, v(1, 2, 6)),
        untyped(B::HASHTABLE, 2, 5),
        new(B::HASHTABLE_IMPORT).on(&[Str, I64], v(1, 2, 5)),
        new(B::HASHTABLE_FIND).on(&[Str, I64], v(1, 2, 5)),
    ]
}
