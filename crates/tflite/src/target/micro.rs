//! The reference kernels of TFLite Micro, after `tensorflow/lite/micro/kernels`.

use super::{Limit, Site, Table, row};
use crate::schema::{ActivationFunctionType, BuiltinOperator as B, ConcatenationOptions, Tensor, TensorType as T};
use crate::view::Call;

/// How many tensors CONCATENATION joins.
pub(crate) const MAX_PARTS: usize = 10;

const FLOAT: &[T] = &[T::FLOAT32];
const TO_INT8: &[T] = &[T::FLOAT32, T::INT8];
const TO_INT16: &[T] = &[T::FLOAT32, T::INT8, T::INT16];
const TO_INT32: &[T] = &[T::FLOAT32, T::INT8, T::INT16, T::INT32];
const TO_INT64: &[T] = &[T::FLOAT32, T::INT8, T::INT16, T::INT32, T::INT64];
const WITH_BOOL: &[T] = &[T::FLOAT32, T::INT8, T::INT16, T::INT32, T::INT64, T::BOOL];
const CAST_RESULTS: &[T] = &[T::FLOAT32, T::INT8, T::INT16, T::INT32, T::UINT32];
const UNTYPED: &[T] = &[];

/// The custom operators that come with it, and the resolver's method for each.
const CUSTOM: [(&str, &str); 2] =
    [("TFLite_Detection_PostProcess", "AddDetectionPostprocess"), ("CIRCULAR_BUFFER", "AddCircularBuffer")];

/// The method of `MicroMutableOpResolver` that registers the kernel for `call`, if Micro comes with one.
pub fn registration(call: Call) -> Option<String> {
    let name = call.name();
    let word = |word: &str| match word {
        "CUMSUM" => "CumSum".into(),
        "PADV2" => "PadV2".into(),
        "2D" | "LSTM" => word.into(),
        _ => word[..1].to_owned() + &word[1..].to_lowercase(),
    };
    match call.builtin() {
        B::CUSTOM => CUSTOM.iter().find(|(code, _)| *code == name).map(|&(_, method)| method.into()),
        B::BATCH_MATMUL => Some("AddBatchMatMul".into()),
        builtin => TABLE.row(builtin).map(|_| format!("Add{}", name.split('_').map(word).collect::<String>())),
    }
}

const NOT_HYBRID: Limit = (
    |site| site.data().is_some_and(|data| data.r#type == T::FLOAT32) == site.is(1, T::FLOAT32),
    "has no kernel for floats with integer weights",
);
const ONE_SCALE: Limit = (|site| site.call.tensors().all(has_one_scale), "has it only for one scale");
const INT32_INDICES: Limit = (|site| site.is(1, T::INT32), "needs int32 indices");
const PLAIN_LSTM: Limit = (
    |site| {
        let mut extras = (9..12).chain(16..18).chain(20..24);
        site.call.input(1).is_some() && extras.all(|slot| site.call.input(slot).is_none())
    },
    "has no LSTM with peepholes, a projection, coupled gates or normalisation",
);
const FEW_PARTS: Limit = (|site| site.call.inputs().count() <= MAX_PARTS, "joins ten tensors at most");
const NO_ACTIVATION: Limit = (
    |site| {
        ConcatenationOptions::of(&site.call.operator.builtin_options).fused_activation_function
            == ActivationFunctionType::NONE
    },
    "has it only without an activation",
);
/// Only operands of unequal shapes have a highest rank.
const BROADCASTS: Limit = (
    |site| site.shape(0) == site.shape(1) || site.shape(0).len().max(site.shape(1).len()) <= 4,
    "broadcasts only up to rank 4",
);
const HAS_ELEMENTS: Limit = (
    |site| site.call.tensors().all(|tensor| tensor.elements() > 0 || site.call.builtin() == B::RESHAPE),
    "has no tensors without elements",
);
const HAS_RANK: Limit = (
    |site| {
        site.call.tensors().all(|tensor| tensor.has_rank || !tensor.shape.is_empty() || !site.call.tables.states_ranks)
    },
    "needs fixed shapes",
);
const NO_STRINGS: Limit = (|site| site.call.tensors().all(|tensor| tensor.r#type != T::STRING), "has no strings");

fn has_one_scale(tensor: &Tensor) -> bool {
    tensor.quantization.as_ref().is_none_or(|quantization| quantization.scale.len() <= 1)
}

fn quantizes(site: Site) -> bool {
    site.gives(match site.data().map(|data| data.r#type) {
        Some(T::INT8) => &[T::INT8, T::UINT8, T::INT16, T::INT32],
        Some(T::INT16) => &[T::INT8, T::INT16, T::INT32],
        Some(T::UINT8) => &[T::INT8],
        _ => &[T::INT8, T::INT16],
    })
}

#[rustfmt::skip]
pub(super) static TABLE: Table = Table {
    runtime: "TFLite Micro",
    needs_fixed_shapes: true,
    max_rank: 6,
    unpacks_weights: false,
    limits: &[HAS_RANK, HAS_ELEMENTS, NO_STRINGS],
    rows: &[
        row(&[B::CEIL, B::COS, B::EXP, B::FLOOR, B::LOG, B::NEG, B::ROUND, B::SIN, B::SQRT, B::SQUARE, B::L2_POOL_2D], FLOAT),
        row(&[B::ADD_N, B::ELU, B::HARD_SWISH, B::LOG_SOFTMAX, B::CUMSUM, B::DEPTH_TO_SPACE, B::SPACE_TO_DEPTH,
              B::SPACE_TO_BATCH_ND, B::BATCH_TO_SPACE_ND, B::SVDF], TO_INT8),
        row(&[B::ABS, B::RSQRT, B::RELU, B::RELU6, B::LEAKY_RELU, B::LOGISTIC, B::TANH, B::SOFTMAX, B::AVERAGE_POOL_2D,
              B::MAX_POOL_2D], TO_INT16),
        row(&[B::L2_NORMALIZATION], TO_INT8).rank(4),
        row(&[B::PRELU], TO_INT8).rank(4),
        row(&[B::ADD, B::SUB, B::MUL, B::SQUARED_DIFFERENCE], TO_INT32).only(&[BROADCASTS]),
        row(&[B::DIV], &[T::FLOAT32, T::INT8, T::INT32]).only(&[BROADCASTS]),
        row(&[B::FLOOR_DIV, B::FLOOR_MOD], FLOAT).only(&[BROADCASTS]),
        row(&[B::MAXIMUM, B::MINIMUM], TO_INT64).rank(5),
        row(&[B::EQUAL, B::NOT_EQUAL], &[T::FLOAT32, T::INT8, T::INT32, T::INT64, T::BOOL]).only(&[BROADCASTS]),
        row(&[B::LESS, B::LESS_EQUAL, B::GREATER, B::GREATER_EQUAL], &[T::FLOAT32, T::INT8, T::INT32, T::INT64]).only(&[BROADCASTS]),
        row(&[B::LOGICAL_AND, B::LOGICAL_OR], &[T::BOOL]).only(&[BROADCASTS]),
        row(&[B::LOGICAL_NOT, B::REDUCE_ALL], &[T::BOOL]),
        row(&[B::SELECT_V2], TO_INT16).rank(5),
        row(&[B::CAST], &[T::FLOAT32, T::INT8, T::INT16, T::INT32, T::UINT32, T::BOOL])
            .only(&[(|site| site.gives(CAST_RESULTS), "casts only to float32 and to integers of up to 32 bits")]),
        row(&[B::QUANTIZE], &[T::FLOAT32, T::INT8, T::UINT8, T::INT16, T::INT32])
            .only(&[ONE_SCALE, (quantizes, "has no kernel between these types")]),
        row(&[B::DEQUANTIZE], &[T::INT8, T::UINT8, T::INT16]).only(&[ONE_SCALE]),

        row(&[B::CONV_2D, B::DEPTHWISE_CONV_2D, B::FULLY_CONNECTED, B::TRANSPOSE_CONV], TO_INT16).only(&[NOT_HYBRID]),
        row(&[B::BATCH_MATMUL], TO_INT16).rank(5).only(&[NOT_HYBRID]),
        row(&[B::UNIDIRECTIONAL_SEQUENCE_LSTM], TO_INT16).only(&[NOT_HYBRID, PLAIN_LSTM]),
        row(&[B::RESIZE_BILINEAR], TO_INT8).constants(&[1]),
        row(&[B::RESIZE_NEAREST_NEIGHBOR], TO_INT16).constants(&[1]),
        row(&[B::MEAN, B::SUM], TO_INT16).rank(5).constants(&[1]),
        row(&[B::REDUCE_MAX, B::REDUCE_MIN], TO_INT8).rank(5).constants(&[1]),
        row(&[B::ARG_MAX, B::ARG_MIN], TO_INT8).only(&[INT32_INDICES, (|site| site.gives(&[T::INT32]), "gives only int32 positions")]),

        row(&[B::RESHAPE, B::SQUEEZE, B::SHAPE, B::BROADCAST_ARGS], UNTYPED),
        row(&[B::EXPAND_DIMS], TO_INT16).constants(&[1]),
        row(&[B::TRANSPOSE], TO_INT16).rank(5).constants(&[1]),
        row(&[B::BROADCAST_TO], UNTYPED).rank(5).constants(&[1]),
        row(&[B::FILL], &[T::FLOAT32, T::INT8, T::INT32]).constants(&[0]),
        row(&[B::ZEROS_LIKE], &[T::FLOAT32, T::INT8, T::INT32, T::INT64]),
        row(&[B::CONCATENATION], WITH_BOOL).only(&[FEW_PARTS, NO_ACTIVATION]),
        row(&[B::PACK, B::DYNAMIC_UPDATE_SLICE], TO_INT64),
        row(&[B::UNPACK], TO_INT32),
        row(&[B::SPLIT], TO_INT32).constants(&[0]),
        row(&[B::SPLIT_V], TO_INT32).constants(&[2]),
        row(&[B::SLICE], WITH_BOOL).rank(5),
        row(&[B::STRIDED_SLICE], &[T::FLOAT32, T::INT8, T::INT16, T::INT32, T::BOOL]).rank(4).constants(&[1, 2, 3]),
        row(&[B::PAD, B::PADV2], TO_INT32).rank(5).constants(&[1]),
        row(&[B::MIRROR_PAD], TO_INT8).constants(&[1]),
        row(&[B::REVERSE_V2], &[T::FLOAT32, T::INT8, T::UINT8, T::INT16, T::INT32, T::INT64, T::BOOL]),
        row(&[B::GATHER, B::GATHER_ND], TO_INT8).only(&[INT32_INDICES]),
        row(&[B::EMBEDDING_LOOKUP], TO_INT8).only(&[ONE_SCALE]),

        row(&[B::IF, B::WHILE, B::CALL_ONCE, B::VAR_HANDLE, B::READ_VARIABLE, B::ASSIGN_VARIABLE], UNTYPED),
        row(&[B::CUSTOM], UNTYPED).only(&[(|site| registration(site.call).is_some(), "has no such operator")]),
    ],
};
