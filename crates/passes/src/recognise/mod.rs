//! Rules that find a well-known function in the arithmetic that spells it. They expect a canonical graph, after CSE.

mod dilation;
mod exponentials;
mod floors;
mod gates;
mod norms;
mod rectifiers;
mod resampling;
mod terms;
mod upsampling;

use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

use self::dilation::*;
use self::exponentials::*;
use self::floors::*;
use self::gates::*;
use self::norms::*;
use self::rectifiers::*;
use self::resampling::*;
use self::upsampling::*;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(gelu: Binary),
        rule!(approximate_gelu: Binary),
        rule!(hard_swish: Binary),
        rule!(prelu: Binary),
        rule!(leaky_relu: Binary),
        rule!(selected_relu: Select),
        rule!(selected_elu: Select),
        rule!(summed_elu: Binary),
        rule!(softplus: Select),
        rule!(floor_mod: Select),
        rule!(floor_div: Select),
        rule!(sigmoid: Binary),
        rule!(softmax: Binary),
        rule!(log_softmax: Binary | Unary),
        rule!(shifted_softmax: Softmax),
        rule!(l2_norm: Binary),
        rule!(centred_variance: Clamp),
        rule!(layer_norm: Binary),
        rule!(expanded_layer_norm: Binary),
        rule!(dilated_conv: BatchToSpace),
        rule!(nearest_upsampling: Reshape),
        rule!(gathered_resize: Gather),
        rule!(merge_upsamplings: Resize),
    ]
}
