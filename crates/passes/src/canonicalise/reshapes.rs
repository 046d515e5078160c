//! Chains of reshapes and transposes.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Dim, Expr, Graph, Value, require};

use crate::axes::{Reshaping, moves_only_unit_axes, transposed};
use crate::matching::{last_dim, reshaped_from};
use crate::rows::RowRun;

/// reshape(x, computed shape)  →  reshape(x, constant), if one size at most is open or only unit axes come or go.
pub fn constant_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, shape]) = g.def::<Reshape>(root)?;
    require!(!g.is_const(shape));
    let reshaping = Reshaping::find(g.dims(x), g.dims(root)?)?;
    replace(move |b| reshaping.apply(b, x))
}

/// reshape(reshape(x))  →  reshape(x)
pub fn merge_reshapes(g: &Graph, root: Value) -> Option<Edit> {
    let x = reshaped_from(g, reshaped_from(g, root)?)?;
    let reshaping = Reshaping::like(g, g.dims(x), root)?;
    replace(move |b| reshaping.apply(b, x))
}

/// `target` as formulas, with each open size taken from the shape that `model` was reshaped to.
fn target_from(g: &Graph, model: Value, target: &[Dim]) -> Option<Vec<Expr>> {
    let ((_, [_, shape]), dims) = (g.def::<Reshape>(model)?, g.dims(model)?);
    require!(!target.contains(&Dim::ZERO));
    let size = |dim: &Dim| match dim.fixed() {
        Some(size) => Some(size.into()),
        None => {
            let axis = dims.iter().position(|other| other == dim)?;
            Some(Expr::apply(Gather { axis: 0, batch_dims: 0 }, [shape.into(), axis.into()]))
        }
    };
    target.iter().map(size).collect()
}

/// squeeze(reshape(x, computed shape))  →  reshape(x, another computed shape), and so for `expand_dims`.
pub fn unit_axes_into_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let inner = reshaped_from(g, root)?;
    let (_, [x, _]) = g.sole_def::<Reshape>(inner)?;
    let target = target_from(g, inner, g.dims(root)?)?;
    replace(move |b| b.reshape(x, target))
}

/// reshape(dense(reshape(x)))  →  dense(x), and so for any run of operators that treat each row alike.
pub fn reshapes_around_rows(g: &Graph, root: Value) -> Option<Edit> {
    /// The runtime broadcasts well up to this rank.
    const MAX_RANK: usize = 5;
    let last = reshaped_from(g, root)?;
    let run = RowRun::ending_in(g, last);
    let (first, dims, root_dims) = (run.start, g.dims(reshaped_from(g, run.start)?)?, g.dims(root)?);
    let x = reshaped_from(g, first)?;
    require!(first != last);
    let with_last = |dims: &[Dim], value| Some([dims.split_last()?.1, &[last_dim(g, value)?.clone()]].concat());
    let suits = |dims: &[Dim], value| {
        (run.least_rank..=MAX_RANK).contains(&dims.len()) && (!run.needs_rows || dims.last() == last_dim(g, value))
    };
    if suits(dims, first) {
        let made = if run.needs_rows { with_last(dims, last)? } else { dims.to_vec() };
        require!(g.has_one_use(first) || made == root_dims);
        let reshaping = Reshaping::like(g, Some(&made), root)?;
        return replace(move |b| run.rebuild(b, x).and_then(|y| reshaping.apply(b, y)));
    }
    require!(suits(root_dims, last) && g.has_one_use(first));
    let wanted = if run.needs_rows { with_last(root_dims, first)? } else { root_dims.to_vec() };
    match Reshaping::find(Some(dims), &wanted) {
        Some(reshaping) => replace(move |b| reshaping.apply(b, x).and_then(|x| run.rebuild(b, x))),
        None => {
            let target = target_from(g, root, &wanted)?;
            replace(move |b| b.reshape(x, target).and_then(|x| run.rebuild(b, x)))
        }
    }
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
    let reshaping = Reshaping::find(g.dims(x), g.dims(root)?)?;
    replace(move |b| reshaping.apply(b, x))
}

/// A transpose whose permutation has become a constant  →  transpose
pub fn fixed_transpose(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, permutation]) = g.def::<DynamicTranspose>(root)?;
    let permutation: Vec<usize> = g.ints(permutation)?.into_iter().map(usize::try_from).try_collect().ok()?;
    replace(move |b| b.transpose(x, permutation))
}

/// squeeze(transpose(reshape(x)))  →  transpose(reshape(x)) of a lower rank, where both reshapes become one.
pub fn squeeze_before_transpose(g: &Graph, root: Value) -> Option<Edit> {
    let turned = reshaped_from(g, root)?;
    let (Transpose { permutation }, [x]) = g.sole_def::<Transpose>(turned)?;
    let (from, wide, narrow) = (g.dims(x)?, g.dims(turned)?, g.dims(root)?);
    let is_long = |dim: &&Dim| !dim.is_one();
    require!(narrow.len() < wide.len() && wide.iter().filter(is_long).eq(narrow.iter().filter(is_long)));
    // The reshape merges with one that is there, or passes through the softmax to merge with one before that.
    require!(reshaped_from(g, g.sole_def::<Softmax>(x).map_or(x, |(_, [logits])| logits)).is_some());
    let (dropped, kept) =
        (from.iter().positions(Dim::is_one).collect_vec(), narrow.iter().positions(Dim::is_one).collect_vec());
    // The axes of size one that stay don't move, and the others fill the remaining places.
    let places = narrow.iter().positions(|dim| !dim.is_one()).collect_vec();
    let moved = permutation.iter().copied().filter(|&axis| !from[axis].is_one()).collect_vec();
    let mut order = (0..narrow.len()).collect_vec();
    for (&place, axis) in places.iter().zip(&moved) {
        order[place] = places[moved.iter().filter(|&other| other < axis).count()];
    }
    replace(move |b| {
        let x = b.squeeze(x, dropped).and_then(|x| b.expand_dims(x, kept))?;
        b.transpose(x, order)
    })
}
