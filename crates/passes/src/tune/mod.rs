//! Rules that suit float32 work to LiteRT's CPU kernels, which are XNNPACK's on x86 and on Arm.
//!
//! Most add operators, so they are of no use to a quantized model, a microcontroller or a GPU.

mod channels;
mod depthwise;
mod layout;
mod loops;
mod norms;
mod siblings;
mod transposed;

use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

use self::channels::*;
use self::depthwise::*;
use self::layout::*;
use self::loops::*;
use self::norms::*;
pub use self::siblings::merge_layers;
use self::transposed::*;

/// In the order in which they are tried.
pub const RULES: &[Rule] = &[
    rule!(split_depthwise_multiplier: Conv),
    rule!(interleave_large_depthwise: Conv),
    rule!(tile_large_depthwise: Conv),
    rule!(transposed_conv_by_phases: ConvTranspose),
    rule!(widen_short_constant: Binary),
    rule!(scale_and_shift_at_once: Binary),
    rule!(mirror_pad_by_slices: MirrorPad),
    rule!(reduce_without_unit_axes: Reduce),
    rule!(reduce_positions_first: Reduce),
    rule!(widen_group_operand: Binary),
    rule!(layer_before_smoothing: Conv),
    rule!(loop_in_blocks: While),
];
