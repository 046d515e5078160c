//! Rules that move work into the operator beside it. They scatter constants, so they run after recognising.

mod activation;
mod after;
mod layer;
mod padding;
mod step;

pub(crate) use activation::fuse_activation;
use after::*;
use litemill_ir::rewrite::Rule;
use litemill_ir::rule;
use padding::*;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(bias_into_layer: Binary),
        rule!(scale_into_dense: Binary | Unary),
        rule!(scale_into_conv: Binary | Unary),
        rule!(fuse_activation: Clamp),
        rule!(pad_into_conv: Conv),
        rule!(pad_into_pool: Pool),
    ]
}
