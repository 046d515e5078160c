//! The kernels on quantized tensors: their versions, and what they ask of scales.

use litemill_ir::quant::Storage::{self, *};
use litemill_ir::quant::{Granularity, Quantization, Scales};

use super::{Version, row, v};
use crate::schema::BuiltinOperator as B;

/// A kernel whose operands and results are all quantized.
#[derive(Debug, Clone, Copy)]
pub struct Integer {
    pub version: Version,
    pub scales: Scales,
    /// The builtin's own limit holds too.
    pub max_rank: usize,
}

pub const HYBRID_LSTM: Version = v(3, 2, 3);
pub const INTEGER_LSTM: Version = v(1, 2, 4);

/// XNNPACK fails to prepare a layer whose accumulator's step is 256 times its result's.
const LAYER_RATIO: f32 = 255.0;
/// Kernels that rescale shift their operands up first, and overflow or abort beyond about this.
const FREE: Scales = Scales::Free { max_ratio: 255.0 };
/// A product, or a function that is computed through a table, has no such limit.
const UNLIMITED: Scales = Scales::Free { max_ratio: f32::INFINITY };

/// The kernel of `builtin` for activations in `storage`.
#[rustfmt::skip]
pub fn integer(builtin: B, storage: Storage) -> Option<Integer> {
    // The versions are those for uint8, int8 and int16.
    let kernel = |scales, max_rank, versions: [Option<Version>; 3]| {
        let version = versions[[Uint8, Int8, Int16].iter().position(|&listed| listed == storage)?]?;
        Some(Integer { version, scales, max_rank })
    };
    let v = |number, major, minor| Some(v(number, major, minor));
    let layer = |axis| Scales::Layer { axis, max_ratio: LAYER_RATIO };
    // `zero_point` is the one for int8, and `steps` how many make a unit.
    let fixed = |steps: f32, zero_point: i64| match storage {
        Int16 => Scales::Result { scale: 1.0 / 32768.0, zero_point: 0 },
        _ => Scales::Result { scale: 1.0 / steps, zero_point: zero_point + if storage == Uint8 { 128 } else { 0 } },
    };
    const ANY: usize = usize::MAX;
    match builtin {
        B::FULLY_CONNECTED => kernel(layer(0), ANY, [v(1, 1, 5), v(4, 1, 14), v(7, 2, 3)]),
        B::CONV_2D => kernel(layer(0), ANY, [v(1, 1, 5), v(3, 1, 14), v(4, 2, 3)]),
        B::DEPTHWISE_CONV_2D => kernel(layer(3), ANY, [v(1, 1, 5), v(3, 1, 14), v(5, 2, 3)]),
        B::TRANSPOSE_CONV => kernel(layer(0), ANY, [v(1, 1, 9), v(2, 2, 2), v(3, 2, 3)]),
        B::BATCH_MATMUL => kernel(UNLIMITED, 5, [None, v(2, 2, 3), v(3, 2, 4)]),

        B::ADD => kernel(FREE, 5, [v(1, 1, 5), v(2, 1, 14), v(3, 2, 4)]),
        B::SUB => kernel(FREE, 5, [v(1, 1, 6), v(2, 1, 14), v(5, 2, 4)]),
        B::MUL => kernel(UNLIMITED, 5, [v(3, 1, 15), v(3, 1, 15), v(4, 2, 3)]),
        B::SQUARED_DIFFERENCE => kernel(FREE, 4, [None, v(2, 2, 5), None]),
        B::MEAN => kernel(FREE, ANY, [v(1, 1, 6), v(2, 1, 14), v(3, 2, 4)]),
        B::SUM => kernel(FREE, ANY, [v(1, 1, 10), v(2, 1, 15), None]),

        B::RELU => kernel(FREE, ANY, [v(2, 2, 1), v(2, 2, 1), v(3, 2, 5)]),
        B::RELU6 => kernel(FREE, ANY, [v(1, 1, 5), v(2, 1, 14), v(3, 2, 5)]),
        B::RELU_N1_TO_1 => kernel(FREE, ANY, [v(1, 1, 5), v(1, 1, 14), None]),
        B::RELU_0_TO_1 => kernel(FREE, ANY, [v(1, 2, 10), v(1, 2, 10), None]),
        B::LEAKY_RELU => kernel(FREE, ANY, [v(1, 1, 14), v(1, 2, 2), v(2, 2, 3)]),
        B::PRELU => kernel(FREE, 4, [v(1, 1, 8), v(1, 2, 3), None]),
        B::HARD_SWISH => kernel(Scales::Free { max_ratio: 64.0 }, ANY, [v(1, 1, 15), v(1, 1, 15), None]),
        B::ABS => kernel(FREE, ANY, [None, v(2, 2, 4), v(3, 2, 5)]),
        // The int16 kernels of these three interpolate in a table that is far too coarse where they are steep.
        B::RSQRT => kernel(UNLIMITED, ANY, [None, v(2, 2, 5), None]),
        B::EXP => kernel(UNLIMITED, ANY, [None, v(2, 2, 12), None]),
        B::LOG => kernel(UNLIMITED, ANY, [None, v(2, 2, 15), None]),
        B::GELU => kernel(UNLIMITED, ANY, [v(2, 2, 9), v(2, 2, 9), None]),
        B::ELU => kernel(UNLIMITED, ANY, [None, v(1, 2, 3), None]),

        B::LOGISTIC => kernel(fixed(256.0, -128), ANY, [v(1, 1, 14), v(2, 1, 14), v(3, 2, 3)]),
        B::TANH => kernel(fixed(128.0, 0), ANY, [v(1, 1, 14), v(2, 1, 14), v(3, 2, 3)]),
        B::SOFTMAX => kernel(fixed(256.0, -128), 4, [v(1, 1, 5), v(2, 1, 14), v(3, 2, 3)]),
        B::LOG_SOFTMAX => kernel(fixed(16.0, 127), 4, [v(1, 1, 14), v(2, 1, 14), None]),
        B::L2_NORMALIZATION => kernel(fixed(128.0, 0), 4, [v(1, 1, 5), v(2, 1, 14), None]),

        B::MAX_POOL_2D | B::AVERAGE_POOL_2D => kernel(Scales::Shared, ANY, [v(1, 1, 5), v(2, 1, 14), v(3, 2, 3)]),
        B::RESIZE_BILINEAR => kernel(Scales::Shared, ANY, [v(1, 1, 7), v(2, 1, 14), v(4, 2, 5)]),
        B::SHAPE | B::RESHAPE | B::EXPAND_DIMS | B::SQUEEZE | B::TRANSPOSE | B::BROADCAST_TO | B::FILL | B::TILE
        | B::CONCATENATION | B::SPLIT | B::SPLIT_V | B::PACK | B::UNPACK | B::SLICE | B::STRIDED_SLICE
        | B::DYNAMIC_UPDATE_SLICE | B::PAD | B::PADV2 | B::MIRROR_PAD | B::REVERSE_V2 | B::SPACE_TO_BATCH_ND
        | B::BATCH_TO_SPACE_ND | B::SPACE_TO_DEPTH | B::DEPTH_TO_SPACE | B::GATHER | B::GATHER_ND | B::SELECT_V2
        | B::MAXIMUM | B::MINIMUM | B::REDUCE_MAX | B::REDUCE_MIN | B::ARG_MAX | B::ARG_MIN | B::TOPK_V2
        | B::RESIZE_NEAREST_NEIGHBOR => kernel(Scales::Shared, ANY, [row(builtin).version(storage.dtype(), &[]); 3]),
        _ => None,
    }
}

/// What an integer layer with activations in `storage` needs for such `weights`, if it takes them.
pub fn integer_weights(builtin: B, storage: Storage, weights: &Quantization, axis: usize) -> Option<Version> {
    let is_per_channel = weights.granularity == Granularity::Axis(axis);
    let is_signed = weights.is_symmetric() && (is_per_channel || weights.uniform().is_some());
    match (builtin, storage, weights.storage) {
        (_, Uint8, Uint8) if weights.uniform().is_some() => Some(v(1, 1, 5)),
        _ if !is_signed => None,
        (B::FULLY_CONNECTED, Int8 | Int16, Int8) if is_per_channel => Some(v(4, 2, 12)),
        (_, Int8 | Int16, Int8) => Some(v(1, 1, 5)),
        (B::FULLY_CONNECTED, Int8, Int4) => Some(v(10, 2, 11)),
        (B::CONV_2D | B::DEPTHWISE_CONV_2D, Int8, Int4) => Some(v(7, 2, 11)),
        _ => None,
    }
}

/// The version of `builtin` that computes floats from such `weights`, if there is one.
pub fn hybrid(builtin: B, weights: &Quantization) -> Option<Version> {
    use Granularity::*;
    /// XNNPACK, which alone is fast on blocks, takes only multiples of this size.
    const BLOCK: usize = 32;
    match (builtin, weights.storage, weights.granularity) {
        _ if !weights.is_symmetric() => None,
        (B::FULLY_CONNECTED, Int8, Tensor) => Some(v(9, 2, 3)),
        (B::FULLY_CONNECTED, Int8 | Int4, Axis(0)) => Some(v(12, 2, 17)),
        (B::CONV_2D, Int8, Tensor) => Some(v(2, 1, 14)),
        (B::CONV_2D, Int8, Axis(0)) => Some(v(5, 2, 4)),
        (B::EMBEDDING_LOOKUP, Int8, Tensor) => Some(v(3, 1, 14)),
        (B::EMBEDDING_LOOKUP, Int8 | Int4, Tensor | Axis(0)) => Some(v(4, 2, 18)),
        // A runtime from before blocks would take their scales for zero. It refuses these versions instead.
        (B::FULLY_CONNECTED, Int4, Blocks(size)) if size.is_multiple_of(BLOCK) => Some(v(14, 2, 21)),
        (B::EMBEDDING_LOOKUP, Int4, Blocks(size)) if size.is_multiple_of(BLOCK) => Some(v(5, 2, 21)),
        _ => None,
    }
}

/// The version of DEQUANTIZE that reads `from`.
pub fn dequantize(from: &Quantization) -> Option<Version> {
    match (from.storage, from.granularity) {
        (Uint8, Granularity::Tensor) => Some(v(1, 1, 14)),
        (Int8, Granularity::Tensor) => Some(v(2, 1, 14)),
        (Int16 | Float16, Granularity::Tensor) => Some(v(3, 1, 15)),
        (Int8 | Uint8, Granularity::Axis(_)) => Some(v(5, 2, 7)),
        (Int4, Granularity::Tensor | Granularity::Axis(_)) => Some(v(6, 2, 18)),
        _ => None,
    }
}

/// The version of QUANTIZE that makes `to` of floats.
pub fn quantize(to: &Quantization) -> Option<Version> {
    match (to.storage, to.granularity) {
        (Int8 | Uint8, Granularity::Tensor) => Some(v(1, 1, 14)),
        (Int16, Granularity::Tensor) => Some(v(2, 1, 15)),
        (Int8 | Uint8, Granularity::Axis(_)) => Some(v(3, 2, 7)),
        _ => None,
    }
}

/// The version of QUANTIZE that makes `to` of `from`.
pub fn requantize(from: &Quantization, to: &Quantization) -> Option<Version> {
    let ratio = from.uniform()?.0 / to.uniform()?.0;
    match (from.storage, to.storage) {
        (Int8 | Uint8, Int8 | Uint8) | (Int16, Int8 | Int16) if ratio <= 4096.0 => quantize(to),
        (Int8 | Uint8, Int16) if ratio <= 65536.0 => quantize(to),
        _ => None,
    }
}
