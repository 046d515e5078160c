//! The XNNPACK delegate of LiteRT 2.4, after `delegates/xnnpack/xnnpack_delegate.cc`.

use super::{Limit, Table, row};
use crate::schema::{BuiltinOperator as B, SoftmaxOptions, StridedSliceOptions, TensorType as T};
use crate::table::MAX_DELEGATED_RANK;

const FLOAT: &[T] = &[T::FLOAT32, T::FLOAT16];
const REAL: &[T] = &[T::FLOAT32, T::FLOAT16, T::INT8, T::UINT8];

const QUANTIZED: Limit = (
    |site| site.data().is_none_or(|data| FLOAT.contains(&data.r#type) || data.is_quantized()),
    "takes integers only if they are quantized",
);
const HAS_BIAS: Limit = (|site| site.call.input(2).is_some(), "needs a bias");
pub(super) const PLAIN_SLICE: Limit = (
    |site| {
        let options = StridedSliceOptions::of(&site.call.operator.builtin_options);
        options.shrink_axis_mask | options.ellipsis_mask | options.new_axis_mask == 0
    },
    "takes no slice that drops, adds or skips axes",
);
const UNIT_STRIDES: Limit = (
    |site| {
        site.call
            .input(3)
            .and_then(|strides| site.call.tables.int32s(strides))
            .is_none_or(|all| all.iter().all(|&it| it == 1))
    },
    "takes only strides of 1",
);
pub(super) const UNIT_BETA: Limit =
    (|site| SoftmaxOptions::of(&site.call.operator.builtin_options).beta == 1.0, "takes only a beta of 1");

#[rustfmt::skip]
pub(super) static TABLE: Table = Table {
    runtime: "XNNPACK",
    needs_fixed_shapes: false,
    max_rank: MAX_DELEGATED_RANK,
    unpacks_weights: true,
    limits: &[QUANTIZED],
    rows: &[
        row(&[B::ABS, B::CEIL, B::COS, B::EXP, B::FLOOR, B::GELU, B::HARD_SWISH, B::LOG, B::NEG, B::RELU, B::RELU6,
              B::RELU_N1_TO_1, B::ROUND, B::RSQRT, B::SIN, B::SQRT, B::SQUARE, B::DIV, B::MAXIMUM, B::MINIMUM,
              B::SQUARED_DIFFERENCE, B::AVERAGE_POOL_2D], FLOAT),
        row(&[B::ADD, B::SUB, B::MUL, B::LOGISTIC, B::TANH, B::LEAKY_RELU, B::BATCH_MATMUL, B::FULLY_CONNECTED,
              B::MAX_POOL_2D, B::CONCATENATION, B::DEPTH_TO_SPACE, B::SPACE_TO_DEPTH, B::READ_VARIABLE,
              B::ASSIGN_VARIABLE], REAL),
        row(&[B::VAR_HANDLE], &[]),
        row(&[B::ELU], &[T::FLOAT32, T::FLOAT16, T::INT8]),
        row(&[B::PRELU], FLOAT).constants(&[1]),
        row(&[B::SOFTMAX], FLOAT).only(&[UNIT_BETA]),
        row(&[B::QUANTIZE], REAL).only(&[(|site| site.gives(REAL), "quantizes only to 8 bits")]),
        row(&[B::DEQUANTIZE], &[T::INT8, T::UINT8]),
        row(&[B::CONV_2D, B::DEPTHWISE_CONV_2D], REAL).constants(&[1, 2]).only(&[HAS_BIAS]),
        row(&[B::TRANSPOSE_CONV], REAL).constants(&[0, 1, 3]),
        row(&[B::RESHAPE, B::EXPAND_DIMS, B::TRANSPOSE, B::PAD, B::RESIZE_BILINEAR, B::MEAN, B::SUM, B::REDUCE_MAX,
              B::REDUCE_MIN], REAL).constants(&[1]),
        row(&[B::SPLIT], REAL).constants(&[0]),
        row(&[B::SLICE], REAL).constants(&[1, 2]),
        row(&[B::STRIDED_SLICE], REAL).constants(&[1, 2, 3]).only(&[PLAIN_SLICE, UNIT_STRIDES]),
    ],
};
