//! The rules that may run on a legal graph: none makes an operator of a kind, type or rank that was not there.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_with};
use litemill_ir::{Graph, Value, require, rule};

use crate::axes::{Reshaping, constant_target, moves_only_unit_axes};
use crate::canonicalise::{constant_reshape, merge_casts, merge_transposes};
use crate::fuse::fuse_activation;
use crate::matching::reshaped_from;

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(merge_transposes: Transpose),
        rule!(one_reshape: Reshape | ExpandDims | Squeeze | Transpose),
        rule!(drop_computed_shape: Reshape),
        rule!(cancel_casts: Cast),
        rule!(fuse_activation: Clamp),
    ]
}

/// Two reshapes, or a transpose of unit axes  →  a `Reshape`, which unlike its relatives takes every type and rank.
fn one_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let x = match g.def::<Transpose>(root) {
        Some((transpose, [x])) => moves_only_unit_axes(g.dims(x)?, &transpose.permutation).then_some(x)?,
        None => reshaped_from(g, reshaped_from(g, root)?)?,
    };
    if g.same_shape(x, root) {
        return replace_with(x);
    }
    let reshaping = Reshaping::like(g, None, root)?;
    replace(move |b| reshaping.apply(b, x))
}

/// reshape(x, computed shape)  →  reshape(x, constant), if one size at most is open.
fn drop_computed_shape(g: &Graph, root: Value) -> Option<Edit> {
    constant_target(g.dims(root)?).and_then(|_| constant_reshape(g, root))
}

/// A cast to a wider type and back  →  nothing. Any other merged cast might have no kernel.
fn cancel_casts(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [middle]) = g.def::<Cast>(root)?;
    let (_, [x]) = g.def::<Cast>(middle)?;
    require!(g.dtype(x) == g.dtype(root) && merge_casts(g, root).is_some());
    replace_with(x)
}
