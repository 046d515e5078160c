//! LiteRT's GPU delegate, after `tools/versioning/gpu_compatibility.cc`.

use super::cpu::{PLAIN_SLICE, UNIT_BETA};
use super::{Limit, Site, Table, row};
use crate::schema::{BuiltinOperator as B, MirrorPadMode, MirrorPadOptions, OneHotOptions, TensorType as T};

const FLOAT: &[T] = &[T::FLOAT32, T::FLOAT16];
const ANY: &[T] = &[T::FLOAT32, T::FLOAT16, T::INT8, T::UINT8, T::INT32, T::BOOL];

const COMPUTED_INPUT: Limit = (|site| !site.is_constant(0), "needs its first operand to be computed");
const IMAGE: Limit = (|site| site.shape(0).len() >= 3, "has it only for ranks 3 and 4");
const REFLECTS: Limit = (
    |site| MirrorPadOptions::of(&site.call.operator.builtin_options).mode == MirrorPadMode::REFLECT,
    "mirrors only without repeating the edge",
);
const INDEX_VECTOR: Limit =
    (|site| site.is(1, T::INT32) && site.shape(1).len() == 1, "needs a vector of int32 indices");

fn casts(site: Site) -> bool {
    match site.data().map(|data| data.r#type) {
        Some(T::BOOL) => site.gives(FLOAT),
        Some(T::FLOAT16) => site.gives(&[T::BOOL]),
        Some(T::FLOAT32) => site.gives(&[T::BOOL, T::FLOAT32, T::INT32]),
        _ => site.gives(&[T::FLOAT32, T::INT32]),
    }
}

fn selects(site: Site) -> bool {
    let fits = |slot| match site.shape(slot) {
        [] | [1] => true,
        shape => {
            site.call.outputs().all(|output| output.shape == shape) && (shape.len() != 2 || site.is_constant(slot))
        }
    };
    fits(1) && fits(2)
}

fn is_one_hot_row(site: Site) -> bool {
    let is_last = OneHotOptions::of(&site.call.operator.builtin_options).axis == -1;
    is_last && site.is(0, T::INT32) && site.shape(0).iter().rev().skip(1).take(2).all(|&size| size == 1)
}

#[rustfmt::skip]
pub(super) static TABLE: Table = Table {
    runtime: "the GPU delegate",
    needs_fixed_shapes: true,
    max_rank: 4,
    unpacks_weights: true,
    limits: &[],
    rows: &[
        row(&[B::ABS, B::CEIL, B::COS, B::ELU, B::EXP, B::FLOOR, B::GELU, B::HARD_SWISH, B::LOG, B::LOGICAL_NOT,
              B::LOGISTIC, B::NEG, B::ROUND, B::RSQRT, B::SIGN, B::SIN, B::SQRT, B::SQUARE, B::TANH, B::QUANTIZE,
              B::AVERAGE_POOL_2D, B::MAX_POOL_2D, B::DEPTH_TO_SPACE, B::SPACE_TO_DEPTH, B::BITCAST,
              B::FULLY_CONNECTED], ANY).only(&[COMPUTED_INPUT]),
        row(&[B::ADD, B::SUB, B::MUL, B::DIV, B::ATAN2, B::FLOOR_DIV, B::FLOOR_MOD, B::MAXIMUM, B::MINIMUM, B::POW,
              B::SQUARED_DIFFERENCE, B::RIGHT_SHIFT, B::EQUAL, B::NOT_EQUAL, B::GREATER, B::GREATER_EQUAL, B::LESS,
              B::LESS_EQUAL, B::LOGICAL_AND, B::LOGICAL_OR, B::RELU, B::RELU6, B::RELU_N1_TO_1, B::LEAKY_RELU, B::PRELU,
              B::BATCH_MATMUL, B::CONCATENATION, B::PACK, B::SPLIT, B::SPLIT_V, B::DEQUANTIZE, B::LSTM], ANY),
        row(&[B::CONV_2D, B::DEPTHWISE_CONV_2D], ANY).constants(&[2]),
        row(&[B::TRANSPOSE_CONV], ANY).constants(&[0, 3]),
        row(&[B::RESHAPE, B::TRANSPOSE, B::TILE, B::REVERSE_V2, B::TOPK_V2, B::RESIZE_BILINEAR,
              B::RESIZE_NEAREST_NEIGHBOR, B::MEAN, B::SUM, B::REDUCE_ALL, B::REDUCE_ANY, B::REDUCE_MAX, B::REDUCE_MIN,
              B::REDUCE_PROD], ANY).constants(&[1]).only(&[COMPUTED_INPUT]),
        row(&[B::ADD_N], ANY).only(&[(|site| site.call.inputs().count() == 2, "adds only two operands")]),
        row(&[B::SOFTMAX], ANY).only(&[UNIT_BETA]),
        row(&[B::CUMSUM], FLOAT).constants(&[1]),
        row(&[B::CAST], &[T::FLOAT32, T::FLOAT16, T::INT32, T::BOOL]).only(&[(casts, "has no cast between these types")]),
        row(&[B::SELECT, B::SELECT_V2], ANY).only(&[(selects, "selects only among scalars, and whole tensors that are no matrices")]),
        row(&[B::ONE_HOT], FLOAT).constants(&[2, 3]).only(&[(is_one_hot_row, "has it only for a row of int32 indices")]),
        row(&[B::GATHER], ANY).only(&[INDEX_VECTOR]),
        row(&[B::EMBEDDING_LOOKUP], &[T::FLOAT32, T::INT8, T::INT4]),
        row(&[B::DYNAMIC_UPDATE_SLICE], ANY).only(&[(|site| site.is(2, T::INT32), "needs int32 indices")]),
        row(&[B::SLICE], ANY).constants(&[1, 2]).only(&[IMAGE]),
        row(&[B::STRIDED_SLICE], ANY).constants(&[1, 2, 3]).only(&[IMAGE, PLAIN_SLICE]),
        row(&[B::PAD, B::PADV2], ANY).constants(&[1, 2]).only(&[IMAGE]),
        row(&[B::MIRROR_PAD], ANY).constants(&[1]).only(&[IMAGE, REFLECTS]),
    ],
};
