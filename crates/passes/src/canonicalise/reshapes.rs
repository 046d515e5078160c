//! Chains of reshapes and transposes.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

use crate::axes::{Reshaping, moves_only_unit_axes, transposed};
use crate::matching::reshaped_from;

/// reshape(x, computed shape)  →  reshape(x, constant), if one size at most is open or only unit axes come or go.
pub fn constant_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, shape]) = g.def::<Reshape>(root)?;
    require!(!g.is_const(shape));
    let reshaping = Reshaping::find(g, x, g.dims(root)?)?;
    replace(move |b| reshaping.apply(b, x))
}

/// reshape(reshape(x))  →  reshape(x)
pub fn merge_reshapes(g: &Graph, root: Value) -> Option<Edit> {
    let x = reshaped_from(g, reshaped_from(g, root)?)?;
    if let Some(reshaping) = g.dims(root).and_then(|dims| Reshaping::find(g, x, dims)) {
        return replace(move |b| reshaping.apply(b, x));
    }
    let (_, [_, shape]) = g.def::<Reshape>(root)?;
    replace(move |b| b.reshape(x, shape))
}

/// transpose(transpose(x))  →  transpose(x)
pub fn merge_transposes(g: &Graph, root: Value) -> Option<Edit> {
    let (outer, [inner]) = g.def::<Transpose>(root)?;
    g.def::<Transpose>(inner)?;
    let permutation = outer.permutation.clone();
    replace(move |b| transposed(b, inner, &permutation))
}

/// A transpose that moves only axes of size one  →  reshape
pub fn transpose_to_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let (transpose, [x]) = g.def::<Transpose>(root)?;
    require!(moves_only_unit_axes(g.dims(x)?, &transpose.permutation));
    let reshaping = Reshaping::find(g, x, g.dims(root)?)?;
    replace(move |b| reshaping.apply(b, x))
}

/// A transpose whose permutation has become a constant  →  transpose
pub fn fixed_transpose(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, permutation]) = g.def::<DynamicTranspose>(root)?;
    let permutation: Vec<usize> = g.ints(permutation)?.into_iter().map(usize::try_from).try_collect().ok()?;
    replace(move |b| b.transpose(x, permutation))
}
