//! Rules that remove needless work, and leave one spelling for the rules that follow.

mod arithmetic;
mod clamps;
mod products;
mod reshapes;

pub(crate) use arithmetic::merge_casts;
use arithmetic::*;
use clamps::*;
use litemill_ir::rewrite::Rule;
use litemill_ir::rule;
use products::*;
use reshapes::*;
pub(crate) use reshapes::{merge_reshapes, merge_transposes, transpose_to_reshape};

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(neutral_operand: Binary),
        rule!(absorb_negation: Binary),
        rule!(subtract_constant: Binary),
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
        rule!(merge_reshapes: Reshape | ExpandDims | Squeeze),
        rule!(constant_reshape: Reshape),
        rule!(fixed_transpose: DynamicTranspose),
        rule!(merge_transposes: Transpose),
        rule!(transpose_to_reshape: Transpose),
        rule!(matmul_to_dense: MatMul),
        rule!(left_matmul_to_dense: MatMul),
        rule!(transpose_into_matmul: MatMul),
        rule!(transpose_of_matmul: Transpose),
    ]
}
