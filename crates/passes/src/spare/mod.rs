//! Spares layers the positions that make no difference. This pays on every runtime, in floats and in integers.

mod needed;
mod order;
mod part;

use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

pub use self::needed::needed_part;
use self::order::*;

/// They part a layer from what follows it, so they run after fusing.
pub const RULES: &[Rule] = &[rule!(pool_before_layer: Pool | Reduce), rule!(layer_before_resize: Dense | Conv)];
