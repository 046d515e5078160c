//! Rules that find a well-known function in the arithmetic that spells it. They expect a canonical graph, after CSE.

mod gates;
mod terms;

use gates::*;
use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[rule!(gelu: Binary), rule!(approximate_gelu: Binary), rule!(hard_swish: Binary)]
}
