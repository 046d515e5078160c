//! Rules that remove needless work, and leave one spelling for the rules that follow.

mod arithmetic;
mod blocks;
mod broadcasts;
mod clamps;
mod logic;
mod products;
mod reductions;
mod reshapes;
mod slices;

use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

pub(crate) use self::arithmetic::merge_casts;
use self::arithmetic::*;
use self::broadcasts::*;
use self::clamps::*;
use self::logic::*;
use self::products::*;
use self::reductions::*;
use self::reshapes::*;
pub(crate) use self::reshapes::{constant_reshape, merge_transposes};
use self::slices::*;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(neutral_operand: Binary),
        rule!(same_operands: Binary),
        rule!(decided_select: Select),
        rule!(implicit_broadcast: Binary | Compare | Select),
        rule!(absorb_negation: Binary),
        rule!(subtract_constant: Binary),
        rule!(sum_to_mean: Binary),
        rule!(divide_by_constant: Binary),
        rule!(small_power: Binary),
        rule!(product_to_square: Binary),
        rule!(reciprocal_root: Binary),
        rule!(product_with_reciprocal: Binary),
        rule!(squared_difference: Unary),
        rule!(merge_unaries: Unary),
        rule!(merge_casts: Cast),
        rule!(needless_clamp: Binary | Clamp),
        rule!(merge_clamps: Binary | Clamp),
        rule!(negated_comparison: Unary),
        rule!(negated_condition: Select),
        rule!(boolean_round_trip: Compare),
        rule!(broadcast_last: Unary | Binary | Compare | Select | Clamp | Cast),
        rule!(merge_broadcasts: Broadcast),
        rule!(shape_of_broadcast: ShapeOf),
        rule!(gather_of_fill: Gather),
        rule!(merge_reshapes: Reshape | ExpandDims | Squeeze),
        rule!(unit_axes_into_reshape: ExpandDims | Squeeze),
        rule!(reshapes_around_rows: Reshape | ExpandDims | Squeeze),
        rule!(reshape_into_reduction: Reshape | ExpandDims | Squeeze),
        rule!(squeeze_before_transpose: Reshape | Squeeze),
        rule!(constant_reshape: Reshape),
        rule!(fixed_transpose: DynamicTranspose),
        rule!(merge_transposes: Transpose),
        rule!(transpose_to_reshape: Transpose),
        rule!(merge_slices: Slice | DynamicSlice),
        rule!(slice_of_join: Slice | DynamicSlice),
        rule!(slice_of_pad: Slice | DynamicSlice),
        rule!(join_of_slices: Concat),
        rule!(split_of_join: Split),
        rule!(pack_to_concat: Pack),
        rule!(pack_of_gathers: Pack),
        rule!(merge_concats: Concat),
        rule!(merge_pads: Pad),
        rule!(merge_reverses: Reverse),
        rule!(needless_gather: Gather),
        rule!(fixed_reduction: DynamicReduce),
        rule!(needless_reduction: Reduce),
        rule!(merge_reductions: Reduce),
        rule!(transpose_stored_weights: Transpose),
        rule!(matmul_to_dense: MatMul),
        rule!(left_matmul_to_dense: MatMul),
        rule!(transpose_into_matmul: MatMul),
        rule!(transpose_of_matmul: Transpose),
    ]
}
