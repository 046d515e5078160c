//! Slices and gathers. A start that would leave the operand is clamped.

use litemill_ir::GatherAxes;
use litemill_passes::matching::{binary, either};

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("slice", |cx| {
        let [x] = cx.operands()?;
        let [begin, end, step] = ["start_indices", "limit_indices", "strides"].map(|name| cx.attr::<Vec<usize>>(name));
        cx.slice(x, begin?, end?, step?)
    }),
    op("real_dynamic_slice", |cx| {
        let [x, begin, end, step] = cx.operands()?;
        // JAX adds the sizes to the start. They follow from shapes even where the start does not.
        let sizes =
            binary(cx, end, BinaryFn::Add).and_then(|sum| either(sum, |from, sizes| (from == begin).then_some(sizes)));
        let [begin, end, step] = [begin, end, step].map(|bounds| cx.cast(bounds, DType::I32));
        let (begin, end, step) = (begin?, end?, step?);
        let sizes = cx.emit(sizes.map_or(end - begin, |sizes| sizes.cast(DType::I32)))?;
        if cx.splat(step) == Some(1.0) { cx.dynamic_slice(x, begin, sizes) } else { cx.slice(x, begin, end, step) }
    }),
    op("dynamic_slice", |cx| {
        let (inputs, sizes) = (cx.inputs.clone(), cx.attr::<Vec<usize>>("slice_sizes")?);
        let Some((&x, starts)) = inputs.split_first() else { bail!("it has no operand") };
        let sizes = sizes.into_iter().map_into().collect_vec();
        let begin = clamped_starts(cx, x, starts, &sizes)?;
        cx.dynamic_slice(x, begin, sizes)
    }),
    op("dynamic_update_slice", |cx| {
        let inputs = cx.inputs.clone();
        let [x, update, ref starts @ ..] = inputs[..] else { bail!("expected an operand and an update") };
        // The core operator clamps too, but another type must be clamped before it is narrowed.
        let begin = match starts.iter().all(|&start| cx.dtype(start) == DType::I32) {
            true => starts.iter().copied().map_into().collect(),
            false => cx.size_exprs(update).and_then(|sizes| clamped_starts(cx, x, starts, &sizes))?,
        };
        if starts.is_empty() { Ok(update) } else { cx.update_slice(x, update, begin) }
    }),
    op("gather", |cx| {
        let ([x, indices], sizes) = (cx.operands()?, cx.attr::<Vec<usize>>("slice_sizes")?);
        gather(cx, x, indices, &sizes.into_iter().map_into().collect_vec())
    }),
    op("dynamic_gather", |cx| {
        let [x, indices, sizes] = cx.operands()?;
        let sizes = cx.known_rank(x).and_then(|rank| cx.sizes_in(sizes, rank))?;
        gather(cx, x, indices, &sizes)
    }),
    op("torch_index_select", |cx| {
        let ([x, indices], axis, batch_dims) = (cx.operands()?, cx.attr("dim")?, cx.attr("batch_dims")?);
        let last = cx.emit(x.size(axis) - 1)?;
        let indices = cx.clamp_indices(indices, last)?;
        cx.apply(Gather { axis, batch_dims }, &[x, indices])
    }),
];

/// The scalars `starts`, moved so that a block of `sizes` lies within `x`.
fn clamped_starts(b: &mut Builder, x: Value, starts: &[Value], sizes: &[Expr]) -> Result<Vec<Expr>> {
    ensure!(starts.len() == sizes.len(), "expected {} starts, found {}", sizes.len(), starts.len());
    let clamp = |(axis, (&start, size)): (usize, (&Value, &Expr))| {
        let room = b.emit(x.size(axis) - size.clone())?;
        let is_decided = b.splat(room) == Some(0.0) || b.splat(start) == Some(0.0);
        if is_decided { Ok(Expr::Int(0)) } else { b.clamp_indices(start, room).map(Expr::Value) }
    };
    starts.iter().zip(sizes).enumerate().map(clamp).collect()
}

fn gather(cx: &mut Cx, x: Value, indices: Value, sizes: &[Expr]) -> Result<Value> {
    let axes = GatherAxes {
        offset: cx.attr_or_default("offset_dims")?,
        collapsed: cx.attr_or_default("collapsed_slice_dims")?,
        indexed: cx.attr_or_default("start_index_map")?,
        batching: [cx.attr_or_default("operand_batching_dims")?, cx.attr_or_default("start_indices_batching_dims")?],
        index_vector: cx.attr_or_default("index_vector_dim")?,
    };
    cx.gather_general(x, indices, sizes, &axes)
}
