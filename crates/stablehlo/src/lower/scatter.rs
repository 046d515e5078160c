//! Scatters. A window that does not lie wholly within the operand is dropped, as XLA does and JAX relies on.

use litemill_ir::other_axes;

use super::prelude::*;
use super::regions::*;

pub(super) const LOWERINGS: &[Lowering] = &[op_many("scatter", scatter)];

fn scatter(cx: &mut Cx) -> Result<Values> {
    let ([region], operands) = (cx.bodies()?, cx.inputs.clone());
    let (inputs, [indices, updates @ ..]) = operands.split_at(operands.len() / 2) else { bail!("it has no indices") };
    ensure!(!inputs.is_empty(), "it has no input");
    let (inputs, updates) = (promoted(cx, region, inputs)?, promoted(cx, region, updates)?);
    if cx.shape(updates[0]).element_count() == Some(0) {
        return Ok(inputs);
    }
    let (x, vector_axis) = (inputs[0], cx.attr_or_default("index_vector_dim")?);
    let (rank, indices) = (cx.known_rank(x)?, cx.index_vectors(*indices, vector_axis)?);
    let batch_rank = cx.known_rank(indices)? - 1;
    let updates = updates.iter().map(|&update| as_blocks(cx, update, batch_rank, rank)).collect::<Result<Values>>()?;
    let lengths = (0..rank).map(|axis| updates[0].size(batch_rank + axis)).collect_vec();

    let indexed: Vec<usize> = cx.attr_or_default("scatter_dims_to_operand_dims")?;
    let batching: Vec<usize> = cx.attr_or_default("input_batching_dims")?;
    let plain = other_axes(rank, &[&indexed[..], &batching].concat())?;
    let room = cx.vector(indexed.iter().map(|&axis| x.size(axis) - lengths[axis].clone()).collect_vec())?;
    let starts = cx.clamp_indices(indices, room)?;
    let fits = starts.cast(cx.dtype(indices)).equal(indices);
    let fits = cx.emit(fits).and_then(|fits| cx.reduce(Reduction::All, fits, [batch_rank], false))?;
    let batch = (0..batch_rank).map(|axis| indices.size(axis)).collect_vec();
    if batching.is_empty() && rank > 0 && Expr::product(batch.clone()).fixed(cx) == Some(1) {
        let starts = cx.sizes_in(starts, indexed.len())?;
        let begin = (0..rank)
            .map(|axis| indexed.iter().position(|&own| own == axis).map_or(Expr::Int(0), |at| starts[at].clone()));
        let (begin, fits) = (cx.vector(begin.collect_vec())?, cx.reshape(fits, [0; 0])?);
        let blocks = map(cx, &updates, |b, update| b.squeeze(update, 0..batch_rank))?;
        return update_block(&mut cx.b, &inputs, begin, fits, &blocks, &mut |b, old, new| {
            cx.lowerer.join(b, region, old, new)
        });
    }

    // The axes that a window covers wholly stay as they are. All others become one, in which each row has an id.
    let is_whole =
        |&axis: &usize| cx.dims(x).map(|dims| &dims[axis]) == cx.dims(updates[0]).map(|dims| &dims[batch_rank + axis]);
    let (whole, partial): (Vec<_>, Vec<_>) = plain.into_iter().partition(is_whole);
    let merged = [&batching[..], &indexed, &partial].concat();
    let starts = with_implied_coordinates(cx, starts, vector_axis, batching.len(), partial.len())?;
    let (positions, _) = cx.block_positions(x, starts, &merged, &lengths)?;
    let added = batch_rank..cx.known_rank(positions)?;
    let fits = cx.expand_dims(fits, added)?;
    let count = Expr::product(cx.size_exprs(positions)?);
    let ids = cx.emit(fits.select(positions, -1)).and_then(|ids| cx.reshape(ids, [count.clone()]))?;

    let sizes = |axes: &[usize]| axes.iter().map(|&axis| x.size(axis)).collect_vec();
    let order = [&merged[..], &whole].concat();
    let as_rows = |b: &mut Builder, value: Value, lead: usize, count: Expr| {
        let value = b.transpose(value, (0..lead).chain(order.iter().map(|axis| lead + axis)))?;
        b.reshape(value, [vec![count], sizes(&whole)].concat())
    };
    let rows = map(cx, &inputs, |b, input| as_rows(b, input, 0, Expr::product(sizes(&merged))))?;
    let updates = map(cx, &updates, |b, update| as_rows(b, update, batch_rank, count.clone()))?;
    let is_unique = cx.attr_or_default("unique_indices")?;
    let results = scatter_rows(cx, region, &rows, ids, &updates, is_unique)?;
    map(cx, &results, |b, rows| b.reshape(rows, sizes(&order)).and_then(|result| b.put_axes(result, &order)))
}

/// `updates` with the axes of the indices' batch first, and then one for each of the operand's `rank` axes.
fn as_blocks(cx: &mut Cx, updates: Value, batch_rank: usize, rank: usize) -> Result<Value> {
    let window: Vec<usize> = cx.attr_or_default("update_window_dims")?;
    let inserted =
        [cx.attr_or_default::<Vec<usize>>("inserted_window_dims")?, cx.attr_or_default("input_batching_dims")?]
            .concat();
    let batch = other_axes(cx.known_rank(updates)?, &window)?;
    ensure!(
        batch.len() == batch_rank && window.len() + inserted.len() == rank,
        "its updates don't fit its other operands"
    );
    let ordered = cx.transpose(updates, [batch, window].concat())?;
    cx.expand_dims(ordered, inserted.iter().map(|axis| batch_rank + axis))
}

/// `starts`, after its own place along each of the `batching` axes and before as many `zeros`.
fn with_implied_coordinates(
    cx: &mut Cx,
    starts: Value,
    vector_axis: usize,
    batching: usize,
    zeros: usize,
) -> Result<Value> {
    let (mut shape, mut parts) = (cx.size_exprs(starts)?, Vec::new());
    let last = shape.len() - 1;
    shape[last] = Expr::Int(1);
    for axis in cx.per_axis("scatter_indices_batching_dims", batching, 0usize)? {
        let axis = axis - usize::from(axis > vector_axis);
        let places =
            cx.iota(starts.size(axis)).and_then(|places| super::layout::align(cx, places, &[axis], last + 1))?;
        parts.push(cx.broadcast(places, &shape[..])?);
    }
    parts.push(starts);
    let starts = cx.concat(&parts, last)?;
    cx.pad_axis(starts, last, 0, zeros)
}

/// Joins the block at `begin` of each of `inputs` with its one of `updates`, if the scalar `fits` holds.
fn update_block(
    b: &mut Builder,
    inputs: &[Value],
    begin: Value,
    fits: Value,
    updates: &[Value],
    join: &mut Join,
) -> Result<Values> {
    let sizes = b.shape_of(updates[0])?;
    let old = map(b, inputs, |b, x| b.dynamic_slice(x, begin, sizes))?;
    let new = join(b, &old, updates)?;
    let write = |(&x, old, new): (&Value, Value, Value)| {
        b.emit(fits.select(new, old)).and_then(|block| b.update_slice(x, block, begin))
    };
    itertools::izip!(inputs, old, new).map(write).collect()
}

/// Joins row `ids[i]` of `rows` with row `i` of `updates`, for each `i` in turn. An id of -1 drops its update.
pub(super) fn scatter_rows(
    cx: &mut Cx,
    region: Region,
    rows: &[Value],
    ids: Value,
    updates: &[Value],
    is_unique: bool,
) -> Result<Values> {
    let (row_count, rank) = (cx.emit(rows[0].size(0))?, cx.known_rank(rows[0])?);
    let has_kernel = |_: &Vec<Reduction>| rows.iter().all(|&x| !cx.dtype(x).is_complex());
    if let Some(reductions) = reductions_of(cx, region).filter(has_kernel) {
        let one = |(reduction, &x, &update)| reduce_into(cx, reduction, x, [update, ids, row_count]);
        return itertools::izip!(reductions, rows, updates).map(one).collect();
    }
    let overwrites = cx.yielded(region) == &cx.arguments(region)[rows.len()..];
    if overwrites || is_unique {
        let turns = cx.iota(ids.size(0))?;
        let last_turns = cx.apply(SegmentReduce { reduction: Reduction::Max }, &[turns, ids, row_count])?;
        let is_hit = cx.emit(last_turns.at_least(0)).and_then(|is_hit| cx.expand_dims(is_hit, 1..rank))?;
        let last_turns = cx.emit(last_turns.maximum(0))?;
        // With no updates at all, there is still a row to gather.
        let may_be_empty = usize::from(cx.size(ids, 0).is_none());
        let picked = map(cx, updates, |b, update| {
            b.pad_axis(update, 0, 0, may_be_empty).and_then(|all| b.gather(all, last_turns, 0))
        })?;
        let new = cx.lowerer.join(&mut cx.b, region, rows, &picked)?;
        return new.into_iter().zip(rows).map(|(new, &old)| cx.emit(is_hit.select(new, old))).collect();
    }
    let count = cx.emit(ids.size(0))?;
    cx.b.for_loop(count, rows, |b, turn, rows| {
        let (id, turn) = (b.gather(ids, turn, 0)?, b.expand_dims(turn, [0])?);
        let (begin, fits) = (b.vector(b.on_axis(rows[0], 0, id.maximum(0), 0)?)?, b.emit(id.at_least(0))?);
        let blocks = map(b, updates, |b, update| b.gather(update, turn, 0))?;
        update_block(b, rows, begin, fits, &blocks, &mut |b, old, new| cx.lowerer.join(b, region, old, new))
    })
}

fn reduce_into(b: &mut Builder, reduction: Reduction, x: Value, [updates, ids, count]: [Value; 3]) -> Result<Value> {
    if reduction == Reduction::Sum && b.dtype(x).is_float() && b.splat(x) != Some(0.0) {
        // With the rows as the first updates, the sums round as XLA's do.
        let own_ids = b.iota(count)?;
        let operands = [b.concat(&[x, updates], 0)?, b.concat(&[own_ids, ids], 0)?, count];
        return b.apply(SegmentReduce { reduction }, &operands);
    }
    let mut segments = |reduction, terms: Expr| {
        b.emit(terms).and_then(|terms| b.apply(SegmentReduce { reduction }, &[terms, ids, count]))
    };
    let mut anywhere =
        |holds: Expr| Ok::<_, litemill_ir::Error>(segments(Reduction::Sum, holds.cast(DType::I32))?.greater(0));
    let result = match reduction {
        Reduction::Any => x | anywhere(updates.into())?,
        Reduction::All => x & !anywhere(!updates)?,
        _ => joined(reduction, x, segments(reduction, updates.into())?),
    };
    if !b.dtype(x).is_float() || !matches!(reduction, Reduction::Max | Reduction::Min) {
        return b.emit(result);
    }
    // A segment's extreme is never beyond the finite numbers on the neutral side, so it counts only if an update does.
    let neutral = if reduction == Reduction::Max { f64::NEG_INFINITY } else { f64::INFINITY };
    let counts = b.emit(updates.not_equal(neutral).cast(DType::I32))?;
    let hits = b.apply(SegmentReduce { reduction: Reduction::Sum }, &[counts, ids, count])?;
    b.emit(hits.greater(0).select(result, x))
}
