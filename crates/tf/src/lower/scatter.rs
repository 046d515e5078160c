//! Operators that write into a tensor, or deal its rows out anew.

use super::idioms::*;
use super::indexing::check_index_policy;
use super::prelude::*;
use super::slices::strided_slice;

const IN_RANGE: &str = "indices must be in range";
const OVERWRITE: &str = "a scatter of the positions, then GATHER";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("TensorScatterUpdate", OVERWRITE, |cx| tensor_scatter(cx, None)).limits(IN_RANGE),
    op("TensorScatterAdd ScatterNdNonAliasingAdd", "SCATTER_ND, ADD", |cx| tensor_scatter(cx, Some(BinaryFn::Add)))
        .limits(IN_RANGE),
    op("TensorScatterSub", "SCATTER_ND, SUB", |cx| tensor_scatter(cx, Some(BinaryFn::Sub))).limits(IN_RANGE),
    op("TensorScatterMax", "UNSORTED_SEGMENT_MAX", |cx| tensor_scatter(cx, Some(BinaryFn::Max))).limits(IN_RANGE),
    op("TensorScatterMin", "UNSORTED_SEGMENT_MIN", |cx| tensor_scatter(cx, Some(BinaryFn::Min))).limits(IN_RANGE),
    op("InplaceUpdate", OVERWRITE, |cx| update_rows(cx, None)),
    op("InplaceAdd", "SCATTER_ND, ADD", |cx| update_rows(cx, Some(BinaryFn::Add))),
    op("InplaceSub", "SCATTER_ND, SUB", |cx| update_rows(cx, Some(BinaryFn::Sub))),
    op("TensorStridedSliceUpdate", OVERWRITE, |cx| {
        let [x, begin, end, step, update] = cx.take()?;
        update_strided_slice(cx, x, [begin, end, step], update)
    }),
    op_many("DynamicPartition", "WHERE and GATHER for each part", partition),
    op("DynamicStitch ParallelDynamicStitch", OVERWRITE, stitch),
    op("InvertPermutation", "SCATTER_ND", |cx| {
        let [permutation] = cx.take()?;
        let inverse = invert_permutation(cx, permutation)?;
        cx.b.cast(inverse, cx.b.dtype(permutation))
    }),
    op("Roll", "SLICE and CONCATENATION, or GATHER", roll),
    op("UnravelIndex", "FLOOR_DIV, FLOOR_MOD", |cx| {
        let ([positions, shape], b) = (cx.take()?, &mut cx.b);
        let coordinates = unravel(b, positions, shape)?;
        b.move_axis(coordinates, b.known_rank(positions)?, 0)
    }),
];

/// `x` with `updates` at `indices`, as in `GatherNd`. They replace what is there, unless `combine` says how to merge
/// them with it.
pub(super) fn scatter(
    b: &mut Builder,
    x: Value,
    indices: Value,
    updates: Value,
    combine: Option<BinaryFn>,
) -> Result<Value> {
    let indices = b.cast(indices, DType::I32)?;
    if let Some(function @ (BinaryFn::Add | BinaryFn::Sub)) = combine {
        let shape = b.shape_of(x)?;
        let sums = b.apply(ScatterNd {}, &[indices, updates, shape])?;
        return b.apply(function, &[x, sums]);
    }
    let outer = rank_from(b, indices, 1)? - 1;
    let depth = b.known_size(indices, outer)?;
    if combine.is_none() && b.shape(indices).element_count() == Some(depth) && b.dtype(x) != DType::Str {
        // One block, as a decoder writes to its cache, which the runtime can do in place.
        let (sizes, start) = (b.size_exprs(x)?, flatten(b, indices)?);
        let rest = sizes.get(depth..).unwrap_or_default();
        let block = b.reshape(updates, [&vec![Expr::Int(1); depth], rest].concat())?;
        let start = b.pad_axis(start, 0, 0, rest.len())?;
        return b.update_slice(x, block, start);
    }
    let (rows, updates) = (merge_leading(b, x, depth)?, merge_leading(b, updates, outer)?);
    let ids = ravel(b, indices, &b.size_exprs(x)?[..depth])?;
    let ids = flatten(b, ids)?;
    let rows = match combine {
        None => last_positions(b, ids, rows.size(0)).and_then(|winners| overwrite(b, rows, winners, updates))?,
        Some(function) => {
            let reduction = if function == BinaryFn::Max { Reduction::Max } else { Reduction::Min };
            let extremes = segment(b, reduction, updates, ids, rows.size(0))?;
            // An empty segment's value is finite, and would replace an infinity.
            let counts = occurrences(b, ids, rows.size(0))?;
            let is_untouched = widen(b, counts.equal(0), b.known_rank(rows)?)?;
            b.emit(is_untouched.select(rows, Expr::apply(function, [rows.into(), extremes.into()])))?
        }
    };
    b.reshape_like(rows, x)
}

fn tensor_scatter(cx: &mut Cx, combine: Option<BinaryFn>) -> Result<Value> {
    check_index_policy(cx)?;
    let [x, indices, updates] = cx.take()?;
    // A vector of indices names rows.
    let indices = widen(cx, indices, 2)?;
    scatter(cx, x, indices, updates, combine)
}

fn update_rows(cx: &mut Cx, combine: Option<BinaryFn>) -> Result<Value> {
    let [x, rows, updates] = cx.take()?;
    let indices = widen(cx, rows.floor_mod(x.size(0)), 2)?;
    scatter(cx, x, indices, updates, combine)
}

/// `x`, with the elements that [`strided_slice`] would pick replaced by `update`, which broadcasts.
fn update_strided_slice(cx: &mut Cx, x: Value, bounds: [Value; 3], update: Value) -> Result<Value> {
    let sizes = cx.size_exprs(x)?;
    let positions = own_positions(cx, &sizes)?;
    let (picked, b) = (strided_slice(cx, positions, bounds)?, &mut cx.b);
    let update = b.broadcast_like(update, picked)?;
    let (flat, picked, update) = (flatten(b, x)?, flatten(b, picked)?, flatten(b, update)?);
    let marks = b.iota(picked.size(0)).and_then(|positions| b.emit(positions + 1))?;
    let winners = add_at(b, marks, picked, &[flat.size(0)]).and_then(|marks| b.emit(marks - 1))?;
    let flat = overwrite(b, flat, winners, update)?;
    b.reshape(flat, sizes)
}

fn partition(cx: &mut Cx) -> Result<Values> {
    let ([x, parts], count) = (cx.take()?, cx.attr::<usize>("num_partitions")?);
    let (count, b) = (count.min(cx.results(cx.node).len()), &mut cx.b);
    let (rows, parts) = (merge_leading(b, x, b.known_rank(parts)?)?, flatten(b, parts)?);
    (0..count).map(|part| positions_where(b, parts.equal(part)).and_then(|picked| b.gather(rows, picked, 0))).collect()
}

fn stitch(cx: &mut Cx) -> Result<Value> {
    let ((indices, data), b) = (cx.inputs.split_at(cx.inputs.len() / 2), &mut cx.b);
    let ids = indices.iter().map(|&ids| flatten(b, ids)).collect::<Result<Values>>()?;
    let rows = indices.iter().zip(data).map(|(&ids, &rows)| merge_leading(b, rows, b.known_rank(ids)?));
    let rows = rows.collect::<Result<Values>>()?;
    let (ids, rows) = (b.concat(&ids, 0)?, b.concat(&rows, 0)?);
    let count = greatest(b, ids + 1)?;
    // TensorFlow leaves a row that no index names unspecified.
    let winners = last_positions(b, ids, count)?;
    take(b, rows, winners.maximum(0), 0)
}

/// The inverse, as int32.
pub(super) fn invert_permutation(b: &mut Builder, permutation: Value) -> Result<Value> {
    let positions = b.iota(permutation.size(0))?;
    add_at(b, positions, permutation, &[permutation.size(0)])
}

fn roll(cx: &mut Cx) -> Result<Value> {
    let ([mut x, shifts, axes], b) = (cx.take()?, &mut cx.b);
    let (rank, shifts, axes) = (rank_from(b, x, 1)?, flatten(b, shifts)?, flatten(b, axes)?);
    for axis in 0..rank {
        let is_named = b.emit(axes.floor_mod(rank).equal(axis))?;
        if b.splat(is_named) == Some(0.0) {
            continue;
        }
        let (shift, size) = (sum(b, is_named.select(shifts, 0), 0)?, x.size(axis).maximum(1));
        let first = b.emit((-shift).floor_mod(size.clone().cast(b.dtype(shift))).cast(DType::I32))?;
        x = match b.splat(first) {
            Some(0.0) => x,
            Some(_) if b.dtype(x) != DType::Str => {
                let parts = [b.slice_axis(x, axis, first, Slice::END, 1)?, b.slice_axis(x, axis, 0, first, 1)?];
                b.concat(&parts, axis)?
            }
            _ => {
                let positions = b.iota(x.size(axis))?;
                take(b, x, (positions + first).floor_mod(size), axis)?
            }
        };
    }
    Ok(x)
}
