//! The rules that may run on a legal graph: none makes an operator of a kind, type or rank that was not there.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace_with};
use litemill_ir::{Graph, Value, require, rule};

use crate::canonicalise::{merge_casts, merge_reshapes, merge_transposes, transpose_to_reshape};
use crate::fuse::fuse_activation;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(merge_reshapes: Reshape | ExpandDims | Squeeze),
        rule!(merge_transposes: Transpose),
        rule!(transpose_to_reshape: Transpose),
        rule!(cancel_casts: Cast),
        rule!(fuse_activation: Clamp),
    ]
}

/// A cast to a wider type and back  →  nothing. Any other merged cast might have no kernel.
fn cancel_casts(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [middle]) = g.def::<Cast>(root)?;
    let (_, [x]) = g.def::<Cast>(middle)?;
    require!(g.dtype(x) == g.dtype(root) && merge_casts(g, root).is_some());
    replace_with(x)
}
