//! Sparse tensors: int64 coordinates, their values, and a shape.

use super::idioms::*;
use super::prelude::*;
use super::scatter::{invert_permutation, scatter};
use litemill_ir::normalise_axis;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("SparseToDense", "a scatter of the positions, then GATHER", to_dense).limits("no strings"),
    op_many("SparseReorder", "TOPK_V2, GATHER", |cx| {
        let [indices, values, shape] = cx.take()?;
        outputs(reorder(cx, indices, values, shape)?)
    }),
    op_many("SparseReshape", "index arithmetic", reshape),
    op_many("SparseFillEmptyRows", "WHERE, TOPK_V2, GATHER", fill_empty_rows).limits("no strings"),
    op_many("SparseSlice", "WHERE, GATHER", |cx| cx.take().and_then(|operands| slice(cx, operands))),
    op_many("SparseConcat", "CONCATENATION, TOPK_V2, GATHER", concat).limits("no strings"),
    op_many("SparseAdd", "TOPK_V2, UNIQUE, UNSORTED_SEGMENT_SUM", add),
    op("SparseTensorDenseMatMul", "GATHER, MUL, UNSORTED_SEGMENT_SUM", matmul),
    op("SparseTensorDenseAdd", "SCATTER_ND, ADD", |cx| {
        let [indices, values, _, dense] = cx.take()?;
        scatter(cx, dense, indices, values, Some(BinaryFn::Add))
    }),
    op("SparseDenseCwiseAdd", "GATHER_ND, ADD", |cx| with_dense(cx, BinaryFn::Add)),
    op("SparseDenseCwiseMul", "GATHER_ND, MUL", |cx| with_dense(cx, BinaryFn::Mul)),
    op("SparseDenseCwiseDiv", "GATHER_ND, DIV", |cx| with_dense(cx, BinaryFn::Div)),
    op("SparseReduceSum", "UNSORTED_SEGMENT_SUM", |cx| reduce(cx, Reduction::Sum)).limits("constant axes"),
    op("SparseReduceMax", "UNSORTED_SEGMENT_MAX", |cx| reduce(cx, Reduction::Max)).limits("constant axes"),
    op("SparseSoftmax", "UNIQUE, UNSORTED_SEGMENT_MAX, UNSORTED_SEGMENT_SUM, EXP", softmax),
    op_many("SparseSplit", "WHERE and GATHER for each part", split),
];

/// The int64 row-major position of each entry, since a sparse tensor may have far more elements than int32 counts.
fn positions(b: &mut Builder, indices: Value, shape: Value) -> Result<Value> {
    let sizes: Vec<Expr> = scalars(b, shape)?.into_iter().map(Expr::Value).collect();
    let indices = b.with_rank(indices, 2)?;
    ravel(b, indices, &sizes)
}

fn pick(b: &mut Builder, indices: Value, values: Value, picked: Value) -> Result<[Value; 2]> {
    Ok([b.gather(indices, picked, 0)?, b.gather(values, picked, 0)?])
}

fn reorder(b: &mut Builder, indices: Value, values: Value, shape: Value) -> Result<[Value; 2]> {
    let positions = positions(b, indices, shape)?;
    let order = ascending_order(b, positions)?;
    pick(b, indices, values, order)
}

fn to_dense(cx: &mut Cx) -> Result<Value> {
    let ([indices, shape, values, default], b) = (cx.take()?, &mut cx.b);
    let (indices, sizes) = (widen(b, indices.cast(DType::I32), 2)?, entries(b, shape)?);
    let (ids, values) = (ravel(b, indices, &sizes)?, b.broadcast(values, [indices.size(0)])?);
    let flat = place(b, values, ids, Expr::product(sizes.clone()), default)?;
    b.reshape(flat, sizes)
}

fn reshape(cx: &mut Cx) -> Result<Values> {
    let ([indices, shape, wanted], b) = (cx.take()?, &mut cx.b);
    let (total, given) = (b.reduce_all(Reduction::Prod, shape)?, b.reduce_all(Reduction::Prod, wanted)?);
    let is_open = b.emit(wanted.less(0))?;
    let wanted = match b.splat(is_open) {
        Some(0.0) => wanted,
        _ => b.emit(is_open.select(total.floor_div((-given).maximum(1)), wanted))?,
    };
    let positions = positions(b, indices, shape)?;
    outputs([unravel(b, positions, wanted)?, wanted])
}

fn fill_empty_rows(cx: &mut Cx) -> Result<Values> {
    let ([indices, values, shape, default], b) = (cx.take()?, &mut cx.b);
    let (indices, row_count) = (b.with_rank(indices, 2)?, b.element(shape, 0)?);
    let rows = take(b, indices, 0, 1)?;
    let counts = occurrences(b, rows, row_count)?;
    let is_empty = b.emit(counts.equal(0))?;
    let (empty_rows, axes) = (b.apply(NonZero {}, &[is_empty])?, b.iota(shape.size(0))?);
    let added = b.emit(empty_rows * axes.equal(0).cast(DType::I64))?;
    let defaults = b.broadcast(default, [empty_rows.size(0)])?;
    let (all_indices, all_values) = (b.concat(&[indices, added], 0)?, b.concat(&[values, defaults], 0)?);
    let rows = take(b, all_indices, 0, 1)?;
    let order = ascending_order(b, rows)?;
    let ([all_indices, all_values], places) = (pick(b, all_indices, all_values, order)?, invert_permutation(b, order)?);
    let places = b.slice_axis(places, 0, 0, indices.size(0), 1)?;
    outputs([all_indices, all_values, is_empty, b.cast(places, DType::I64)?])
}

fn slice(b: &mut Builder, [indices, values, shape, start, size]: [Value; 5]) -> Result<Values> {
    let indices = b.with_rank(indices, 2).and_then(|indices| b.emit(indices - start))?;
    let outside = sum(b, (indices.less(0) | indices.at_least(size)).cast(DType::I32), 1)?;
    let inside = positions_where(b, outside.equal(0))?;
    let [indices, values] = pick(b, indices, values, inside)?;
    outputs([indices, values, b.emit(size.minimum(shape - start).maximum(0))?])
}

fn concat(cx: &mut Cx) -> Result<Values> {
    let (count, axis, b) = (cx.inputs.len() / 3, cx.attr("concat_dim")?, &mut cx.b);
    ensure!(count > 0, "expected at least 3 inputs");
    let (indices, values, shapes) = (&cx.inputs[..count], &cx.inputs[count..2 * count], &cx.inputs[2 * count..]);
    let rank = b.known_size(shapes[0], 0)?;
    let (axis, axes) = (normalise_axis(axis, rank)?, b.iota(rank)?);
    let is_joined = b.emit(axes.equal(axis))?;
    let (mut offset, mut moved) = (b.zeros_like(shapes[0])?, Values::new());
    for (&indices, &shape) in indices.iter().zip(shapes) {
        moved.push(b.emit(indices + offset)?);
        offset = b.emit(offset + is_joined.select(shape, 0))?;
    }
    let (indices, values, shape) =
        (b.concat(&moved, 0)?, b.concat(values, 0)?, b.emit(is_joined.select(offset, shapes[0]))?);
    let [indices, values] = reorder(b, indices, values, shape)?;
    outputs([indices, values, shape])
}

fn add(cx: &mut Cx) -> Result<Values> {
    let ([x_indices, x_values, shape, y_indices, y_values, _, threshold], b) = (cx.take()?, &mut cx.b);
    let (indices, values) = (b.concat(&[x_indices, y_indices], 0)?, b.concat(&[x_values, y_values], 0)?);
    let [indices, values] = reorder(b, indices, values, shape)?;
    let positions = positions(b, indices, shape)?;
    let [distinct, ids] = b.apply_n(Unique {}, &[positions])?;
    let (sums, terms) =
        (segment(b, Reduction::Sum, values, ids, distinct.size(0))?, occurrences(b, ids, distinct.size(0))?);
    let indices = last_positions(b, ids, distinct.size(0)).and_then(|last| b.gather(indices, last, 0))?;
    // The threshold drops only entries that both operands have.
    let kept = positions_where(b, terms.equal(1) | sums.abs().at_least(threshold))?;
    let [indices, values] = pick(b, indices, sums, kept)?;
    outputs([indices, values, shape])
}

fn matmul(cx: &mut Cx) -> Result<Value> {
    let ([indices, values, shape, dense], adjoint_a, adjoint_b) =
        (cx.take()?, cx.flag("adjoint_a")?, cx.flag("adjoint_b")?);
    let (outer, b) = (usize::from(adjoint_a), &mut cx.b);
    let (indices, dense) = (b.with_rank(indices, 2)?, b.with_rank(dense, 2)?);
    let dense = if adjoint_b { b.transpose(dense, [1, 0]).and_then(|dense| b.emit(dense.conj()))? } else { dense };
    let (rows, inner, count) = (take(b, indices, outer, 1)?, take(b, indices, 1 - outer, 1)?, b.element(shape, outer)?);
    let (factors, picked) =
        (widen(b, if adjoint_a { values.conj() } else { values.into() }, 2)?, b.gather(dense, inner, 0)?);
    segment(b, Reduction::Sum, picked * factors, rows, count)
}

/// Combines each entry with the element of a dense tensor that broadcasts to it.
fn with_dense(cx: &mut Cx, function: BinaryFn) -> Result<Value> {
    let ([indices, values, shape, dense], b) = (cx.take()?, &mut cx.b);
    let missing = scalars(b, shape)?.len().saturating_sub(b.known_rank(dense)?);
    let dense = b.expand_dims(dense, 0..missing)?;
    let sizes = b.shape_of(dense)?;
    let indices = b.emit(indices.cast(DType::I32).minimum(sizes - 1))?;
    let picked = b.apply(GatherNd {}, &[dense, indices])?;
    b.apply(function, &[values, picked])
}

fn reduce(cx: &mut Cx, reduction: Reduction) -> Result<Value> {
    let ([indices, values, shape, axes], keep_dims) = (cx.take()?, cx.flag("keep_dims")?);
    let (axes, b) = (cx.const_ints(axes, "axes")?, &mut cx.b);
    let mut sizes = entries(b, shape)?;
    let axes = axes.into_iter().map(|axis| normalise_axis(axis, sizes.len())).collect::<Result<Vec<_>>>()?;
    axes.iter().for_each(|&axis| sizes[axis] = Expr::Int(1));
    let (kept, count) = (b.vector(&sizes[..])?, Expr::product(sizes.clone()));
    let indices = b.emit(indices.cast(DType::I32).minimum(kept - 1))?;
    let ids = ravel(b, indices, &sizes)?;
    let mut flat = segment(b, reduction, values, ids, count.clone())?;
    if reduction == Reduction::Max {
        flat = occurrences(b, ids, count).and_then(|terms| b.emit(terms.equal(0).select(0, flat)))?;
    }
    let reduced = b.reshape(flat, sizes)?;
    if keep_dims { Ok(reduced) } else { b.squeeze(reduced, axes) }
}

/// The first parts take what an even split leaves over.
fn split(cx: &mut Cx) -> Result<Values> {
    const MAX_PARTS: usize = 4096;
    let ([axis, indices, values, shape], count, b) = (cx.take()?, cx.attr::<usize>("num_split")?, &mut cx.b);
    ensure!((1..=MAX_PARTS).contains(&count), "`num_split` must be from 1 to {MAX_PARTS}, not {count}");
    let axes = b.iota(shape.size(0))?;
    let is_cut = b.emit(axes.equal(axis.cast(DType::I32).floor_mod(shape.size(0))))?;
    let (each, spare) = (b.emit(shape.floor_div(count))?, b.emit(shape.floor_mod(count))?);
    let start = |part: usize| each * part + spare.minimum(part);
    let parts = (0..count).map(|part| {
        let (begin, size) = (is_cut.select(start(part), 0), is_cut.select(start(part + 1) - start(part), shape));
        let (begin, size) = (b.emit(begin)?, b.emit(size)?);
        slice(b, [indices, values, shape, begin, size])
    });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    Ok((0..3).flat_map(|component| parts.iter().map(move |part| part[component])).collect())
}

/// Over the entries that differ only in their last coordinate. The result is in row-major order.
fn softmax(cx: &mut Cx) -> Result<Value> {
    let ([indices, values, shape], b) = (cx.take()?, &mut cx.b);
    let [indices, values] = reorder(b, indices, values, shape)?;
    let row_starts = positions(b, indices, shape)? - take(b, indices, shape.size(0) - 1, 1)?;
    let row_starts = b.emit(row_starts)?;
    let [rows, ids] = b.apply_n(Unique {}, &[row_starts])?;
    let of_row = |b: &mut Builder, reduction, x| {
        segment(b, reduction, x, ids, rows.size(0)).and_then(|all| b.gather(all, ids, 0))
    };
    let powers = of_row(b, Reduction::Max, values).and_then(|greatest| b.emit((values - greatest).exp()))?;
    of_row(b, Reduction::Sum, powers).and_then(|total| b.emit(powers / total))
}
