//! Operators that only arrange or sum elements, but that the runtime would take one element at a time.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

use crate::matching::fixed_amounts;

/// mirror_pad(x)  →  concat(mirrored edge, x, mirrored edge) on each axis, which copies whole runs.
pub fn mirror_pad_by_slices(g: &Graph, root: Value) -> Option<Edit> {
    let (pad, [x, amounts]) = g.def::<MirrorPad>(root)?;
    let amounts = fixed_amounts(g, amounts)?;
    require!(g.is_worth_tuning(x) && g.rank(x)? <= 4 && *amounts.last()? == [0, 0]);
    let skipped = i64::from(pad.mode == MirrorMode::Reflect);
    replace(move |b| {
        let mut padded = x;
        for (axis, [before, after]) in amounts.into_iter().enumerate() {
            let last = if skipped == 0 { Slice::END } else { -skipped };
            let edges = [(before, skipped, skipped + before as i64), (after, -skipped - after as i64, last)];
            let [start, end] = edges.map(|(amount, begin, end)| {
                (amount > 0).then(|| {
                    let edge = b.slice_axis(padded, axis, begin, end, 1)?;
                    b.reverse(edge, (amount > 1).then_some(axis))
                })
            });
            let parts: Vec<Value> =
                [start.transpose()?, Some(padded), end.transpose()?].into_iter().flatten().collect();
            padded = b.concat(&parts, axis)?;
        }
        Ok(padded)
    })
}

/// A reduction that keeps its axes, without those of size one. XNNPACK would call its kernel for each element of a last
/// such axis, which instance normalisation has.
pub fn reduce_without_unit_axes(g: &Graph, root: Value) -> Option<Edit> {
    let (reduce, [x]) = g.def::<Reduce>(root)?;
    let axes: Vec<usize> = reduce.axes.iter().copied().filter(|&axis| g.size(x, axis) != Some(1)).collect();
    require!(reduce.keep_dims && axes != reduce.axes && g.is_worth_tuning(x));
    let reduce = Reduce { axes, ..reduce.clone() };
    replace(move |b| b.apply(reduce, &[x]))
}
