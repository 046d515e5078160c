//! Group normalisation, whose last axis holds the few channels of one group. XNNPACK calls a kernel for each run of
//! elements that it can treat alike, which is then one group of one pixel.

use itertools::izip;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Dim, Graph, Value, Values, require};

use crate::matching::last_dim;

/// A longer run makes the cost of a call small.
const MAX_RUN: usize = 64;

/// With fewer positions, the extra operator costs as much as it saves.
const MIN_POSITIONS: usize = 16;

/// Whether axes of these sizes hold many positions. An open batch is most often 1.
fn are_many<'a>(axes: impl Iterator<Item = (usize, &'a Dim)>) -> bool {
    let size = |(axis, dim): (usize, &Dim)| dim.size().unwrap_or(if axis == 0 { 1 } else { MIN_POSITIONS });
    axes.map(size).fold(1, usize::saturating_mul) >= MIN_POSITIONS
}

/// The size of the last axis of `value`, if that is short.
fn short_run(g: &Graph, value: Value) -> Option<usize> {
    last_dim(g, value)?.size().filter(|run| (2..=MAX_RUN).contains(run) && g.is_worth_tuning(value))
}

/// A reduction over positions and each group's channels  →  one over positions, and then one over channels.
pub fn reduce_positions_first(g: &Graph, root: Value) -> Option<Edit> {
    let (reduce, [x]) = g.def::<Reduce>(root)?;
    let (dims, (&last, positions)) = (g.dims(x)?, reduce.axes.split_last()?);
    require!(last + 1 == dims.len() && *positions.last()? + 1 < last && !dims[last - 1].is_one());
    require!(short_run(g, x).is_some() && are_many(positions.iter().map(|&axis| (axis, &dims[axis]))));
    let (reduce, positions) = (reduce.clone(), positions.to_vec());
    replace(move |b| {
        let by_channel = b.reduce(reduce.reduction, x, positions, true)?;
        let axes = if reduce.keep_dims { vec![last] } else { reduce.axes };
        b.reduce(reduce.reduction, by_channel, axes, reduce.keep_dims)
    })
}

/// x - mean[1, groups, 1]  →  x - mean[1, groups, channels], so that a run is a whole pixel.
pub fn widen_group_operand(g: &Graph, root: Value) -> Option<Edit> {
    let (op, operands) = g.def::<Binary>(root)?;
    let slot = operands.iter().position(|&operand| last_dim(g, operand).is_some_and(Dim::is_one))?;
    let (run, narrow) = (short_run(g, root)?, operands[slot]);
    let ([positions @ .., groups, _], [own @ .., own_groups, _]) = (g.dims(root)?, g.dims(narrow)?) else {
        return None;
    };
    require!(groups == own_groups && !groups.is_one() && own.len() == positions.len());
    let repeated = izip!(positions.iter().enumerate(), own).filter(|(_, size)| size.is_one());
    require!(are_many(repeated.map(|(axis, _)| axis)) && g.same_shape(operands[1 - slot], root));
    let (op, mut operands) = (op.clone(), Values::from_slice(&operands));
    replace(move |b| {
        // XNNPACK has no BROADCAST_TO.
        let ones = b.full(b.dtype(narrow), 1.0, [run])?;
        operands[slot] = b.emit(narrow * ones)?;
        b.apply(op, &operands)
    })
}
