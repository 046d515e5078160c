//! Rules that move work into the operator beside it. They scatter constants, so they run after recognising.

mod activation;
mod after;
mod before;
mod chains;
mod layer;
mod padding;
mod parts;
mod route;
mod step;

use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

pub(crate) use self::activation::fuse_activation;
use self::after::*;
use self::before::*;
use self::chains::*;
pub(crate) use self::layer::Layer;
use self::padding::*;
use self::parts::*;
pub(crate) use self::step::Step;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(bias_into_layer: Binary),
        rule!(scale_into_dense: Binary | Unary),
        rule!(scale_into_conv: Binary | Unary),
        rule!(step_into_table: Binary | Unary),
        rule!(step_into_parts: Binary | Unary),
        rule!(merge_constants: Binary | Unary),
        rule!(constants_together: Binary),
        rule!(fuse_activation: Clamp),
        rule!(activation_into_parts: Clamp),
        rule!(pad_into_conv: Conv),
        rule!(pad_into_pool: Pool),
        rule!(shift_before_layer: Dense | Conv),
        rule!(scale_before_layer: Dense | Conv | ConvTranspose),
        rule!(scale_past_shift: Conv | ConvTranspose),
        rule!(step_past_pool: Pool | Reduce),
        rule!(step_past_reshape: Reshape | ExpandDims | Squeeze),
        rule!(scale_past_pad: Pad),
        rule!(transpose_into_dense: Dense),
    ]
}
