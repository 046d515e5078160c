//! Reductions.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{Dim, Graph, Value, require};

use crate::matching::*;

/// A reduction whose axes have become a constant  →  reduce
pub fn fixed_reduction(g: &Graph, root: Value) -> Option<Edit> {
    let (&DynamicReduce { reduction, keep_dims }, [x, axes]) = g.def::<DynamicReduce>(root)?;
    let (axes, rank) = (g.ints(axes)?, g.rank(x)? as i64);
    require!(axes.iter().all(|axis| (-rank..rank).contains(axis)));
    replace(move |b| b.reduce(reduction, x, axes.iter().map(|axis| axis.rem_euclid(rank) as usize), keep_dims))
}

/// A reduction of single elements  →  x, or squeeze(x)
pub fn needless_reduction(g: &Graph, root: Value) -> Option<Edit> {
    let (Reduce { axes, keep_dims, .. }, [x]) = g.def::<Reduce>(root)?;
    require!(axes.iter().all(|&axis| g.size(x, axis) == Some(1)));
    let axes = axes.clone();
    if *keep_dims { replace_with(x) } else { replace(move |b| b.squeeze(x, axes)) }
}

/// expand_dims(reduce(x))  →  reduce(x) that keeps its axes, and the reverse for `squeeze`.
pub fn reshape_into_reduction(g: &Graph, root: Value) -> Option<Edit> {
    let (reduce, [x]) = g.sole_def::<Reduce>(reshaped_from(g, root)?)?;
    let reduce = Reduce { keep_dims: !reduce.keep_dims, ..reduce.clone() };
    let dims = g.dims(x)?.iter().enumerate().filter_map(|(axis, dim)| match reduce.axes.contains(&axis) {
        true => reduce.keep_dims.then_some(&Dim::ONE),
        false => Some(dim),
    });
    require!(dims.eq(g.dims(root)?));
    replace(move |b| b.apply(reduce, &[x]))
}

/// sum(sum(x))  →  sum(x), and so for the other reductions.
pub fn merge_reductions(g: &Graph, root: Value) -> Option<Edit> {
    let (outer, [y]) = g.def::<Reduce>(root)?;
    let (inner, [x]) = g.sole_def::<Reduce>(y)?;
    let (reduction, keep_dims) = (outer.reduction, outer.keep_dims);
    require!(inner.reduction == reduction && inner.keep_dims == keep_dims);
    // The mean of integers is rounded each time.
    require!(reduction != Reduction::Mean || is_wide_float(g, x));
    let left = (0..g.rank(x)?).filter(|axis| keep_dims || !inner.axes.contains(axis)).collect_vec();
    let axes = outer.axes.iter().map(|&axis| left[axis]).chain(inner.axes.iter().copied()).collect_vec();
    replace(move |b| b.reduce(reduction, x, axes, keep_dims))
}

/// sum(x) / count  →  mean(x)
pub fn sum_to_mean(g: &Graph, root: Value) -> Option<Edit> {
    let [sum, divisor] = binary(g, root, BinaryFn::Div)?;
    let (reduce @ Reduce { reduction: Reduction::Sum, .. }, [x]) = g.sole_def::<Reduce>(sum)? else { return None };
    require!(is_wide_float(g, x) && fits_within(g, divisor, sum) && !feeds_step_function(g, root));
    let dims = g.dims(x)?;
    let count = Dim::product(reduce.axes.iter().map(|&axis| &dims[axis]));
    // The mean of nothing is not NaN on every runtime, so a count that may be zero stays a division.
    require!(g.splat(divisor)? == count.size().filter(|&count| count > 0)? as f64);
    let mean = Reduce { reduction: Reduction::Mean, ..reduce.clone() };
    replace(move |b| b.apply(mean, &[x]))
}
