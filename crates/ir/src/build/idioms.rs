//! Small constructions that the decompositions of several families share.

use crate::ops::*;
use crate::{Builder, DType, Expr, Result, Value, Values, bail, ensure};

/// A loop of at most this many trips is written out, which delegates and constant folding can see through.
const MAX_UNROLLED_TRIPS: f64 = 4.0;

/// Up to this many, comparing every index with every place takes less time than sorting the indices.
const MAX_COMPARED_PAIRS: usize = 1024;

pub fn outputs<const N: usize>(values: [Value; N]) -> Result<Values> {
    Ok(values.into_iter().collect())
}

pub fn flatten(b: &mut Builder, x: Value) -> Result<Value> {
    match b.size_exprs(x) {
        Ok(sizes) => b.reshape(x, [Expr::product(sizes)]),
        Err(_) => b.reshape(x, [-1]),
    }
}

/// Merges the first `count` axes of `x` into one.
pub fn merge_leading(b: &mut Builder, x: Value, count: usize) -> Result<Value> {
    let sizes = b.size_exprs(x)?;
    let Some((leading, rest)) = sizes.split_at_checked(count) else { bail!("expected at least {count} axes") };
    b.reshape(x, [&[Expr::product(leading.to_vec())], rest].concat())
}

/// Gives `x` the sizes `leading` in place of its first axis.
pub fn split_leading(b: &mut Builder, x: Value, leading: Vec<Expr>) -> Result<Value> {
    let shape: Vec<Expr> = leading.into_iter().chain(b.size_exprs(x)?.into_iter().skip(1)).collect();
    b.reshape(x, shape)
}

/// Appends axes of size one to `x` until it has `rank`, so that it broadcasts along the leading axes.
pub fn widen(b: &mut Builder, x: impl Into<Expr>, rank: usize) -> Result<Value> {
    let x = b.emit(x)?;
    b.expand_dims(x, b.known_rank(x)?..rank)
}

/// `0, 1, … limit - 1` along the first of `rank` axes.
pub fn leading_iota(b: &mut Builder, limit: impl Into<Expr>, rank: usize) -> Result<Value> {
    let counted = b.iota(limit)?;
    widen(b, counted, rank)
}

/// The rank of `x`, which must be at least `least`.
pub fn rank_from(b: &Builder, x: Value, least: usize) -> Result<usize> {
    let rank = b.known_rank(x)?;
    ensure!(rank >= least, "expected an operand with at least {least} axes, found {}", b.ty(x));
    Ok(rank)
}

/// The elements of a short vector, as int32 scalars.
pub fn entries(b: &mut Builder, vector: Value) -> Result<Vec<Expr>> {
    let vector = b.cast(vector, DType::I32)?;
    Ok(scalars(b, vector)?.into_iter().map(Expr::Value).collect())
}

/// The elements of a vector that has one for each axis of some tensor.
pub fn scalars(b: &mut Builder, vector: Value) -> Result<Values> {
    const MAX_RANK: usize = 254;
    let count = b.known_size(vector, 0)?;
    ensure!(count <= MAX_RANK, "a tensor can't have {count} axes");
    (0..count).map(|at| b.element(vector, at)).collect()
}

/// The two elements of a vector, such as a height and a width.
pub fn pair(b: &mut Builder, vector: Value) -> Result<[Value; 2]> {
    Ok([b.element(vector, 0)?, b.element(vector, 1)?])
}

/// An operand of one element, as an int32 scalar.
pub fn int_scalar(b: &mut Builder, x: Value) -> Result<Value> {
    let x = b.reshape(x, [0; 0])?;
    b.cast(x, DType::I32)
}

pub fn take(b: &mut Builder, x: Value, indices: impl Into<Expr>, axis: usize) -> Result<Value> {
    let indices = b.emit(indices)?;
    b.gather(x, indices, axis)
}

pub fn sum(b: &mut Builder, x: impl Into<Expr>, axis: usize) -> Result<Value> {
    let x = b.emit(x)?;
    b.reduce(Reduction::Sum, x, [axis], false)
}

pub fn running_sum(b: &mut Builder, x: Value, axis: usize, exclusive: bool) -> Result<Value> {
    b.apply(Cumulative { reduction: Reduction::Sum, axis, exclusive, reverse: false }, &[x])
}

/// The int32 index of the first greatest element along `axis`.
pub fn arg_max(b: &mut Builder, x: impl Into<Expr>, axis: usize) -> Result<Value> {
    let x = b.emit(x)?;
    b.apply(ArgReduce { extremum: Extremum::Max, axis, dtype: DType::I32 }, &[x])
}

/// The greatest of zero and the elements of a vector, which may be empty.
pub fn greatest(b: &mut Builder, vector: impl Into<Expr>) -> Result<Value> {
    let (vector, zero) = (b.emit(vector.into().cast(DType::I32))?, b.vector([0])?);
    let padded = b.concat(&[vector, zero], 0)?;
    b.reduce_all(Reduction::Max, padded)
}

/// The int32 positions at which a vector of booleans holds.
pub fn positions_where(b: &mut Builder, mask: impl Into<Expr>) -> Result<Value> {
    let mask = b.emit(mask)?;
    let found = b.apply(NonZero {}, &[mask])?;
    let found = b.squeeze(found, [1])?;
    b.cast(found, DType::I32)
}

/// The order that sorts a vector of integers that are not negative. Equal ones keep theirs.
pub fn ascending_order(b: &mut Builder, keys: Value) -> Result<Value> {
    let operands = [b.emit(-keys)?, b.emit(keys.size(0))?];
    let [_, order] = b.apply_n(TopK {}, &operands)?;
    Ok(order)
}

pub fn segment(
    b: &mut Builder,
    reduction: Reduction,
    x: impl Into<Expr>,
    ids: impl Into<Expr>,
    count: impl Into<Expr>,
) -> Result<Value> {
    let operands = [b.emit(x)?, b.emit(ids.into().cast(DType::I32))?, b.emit(count.into().cast(DType::I32))?];
    b.apply(SegmentReduce { reduction }, &operands)
}

/// How often each number below `count` is among `ids`, as int32.
pub fn occurrences(b: &mut Builder, ids: Value, count: impl Into<Expr>) -> Result<Value> {
    let one = b.emit(1)?;
    let ones = b.broadcast_like(one, ids)?;
    segment(b, Reduction::Sum, ones, ids, count)
}

/// Where each number below `count` last stands in the vector `ids`, or a negative number if nowhere.
pub fn last_positions(b: &mut Builder, ids: Value, count: impl Into<Expr>) -> Result<Value> {
    let count = b.emit(count)?;
    if b.is_const(ids) || !b.is_const(count) || b.size(ids, 0).is_none() {
        let positions = b.iota(ids.size(0))?;
        return segment(b, Reduction::Max, positions, ids, count);
    }
    if let Some((slots, length)) = b.splat(count).map(|slots| slots as usize).zip(b.size(ids, 0))
        && (1..=MAX_COMPARED_PAIRS).contains(&slots.saturating_mul(length))
    {
        let (numbers, positions) = (leading_iota(b, slots, 2)?, b.iota(length)?);
        let marks = b.emit(numbers.equal(ids.cast(DType::I32)).select(positions, -1))?;
        return b.reduce(Reduction::Max, marks, [1], false);
    }
    // A segment's maximum would be a dynamic tensor, and keep XNNPACK from the whole model. Sorting finds the last of
    // each run instead. Slot zero takes the dropped ids.
    let operands = [b.emit((ids.cast(DType::I32) + 1).maximum(0))?, b.emit(ids.size(0))?];
    let [slots, order] = b.apply_n(TopK {}, &operands)?;
    let next = b.pad_axis(slots, 0, 0, 1).and_then(|padded| b.slice_axis(padded, 0, 1, Slice::END, 1))?;
    let marks = b.emit(slots.equal(next).select(0, order + 1))?;
    let marks = add_at(b, marks, slots, &[count + 1]).and_then(|marks| b.slice_axis(marks, 0, 1, Slice::END, 1))?;
    b.emit(marks - 1)
}

/// `rows`, with row `i` replaced by `updates[winners[i]]` unless that index is negative.
pub fn overwrite(b: &mut Builder, rows: Value, winners: Value, updates: Value) -> Result<Value> {
    let (both, kept) = (b.concat(&[rows, updates], 0)?, b.iota(rows.size(0))?);
    take(b, both, winners.less(0).select(kept, winners + rows.size(0)), 0)
}

/// `count` rows of `default`, but for `values[i]` at `ids[i]`. A negative id drops its value.
pub fn place(b: &mut Builder, values: Value, ids: Value, count: Expr, default: Value) -> Result<Value> {
    let row_shape: Vec<Expr> = [Expr::Int(1)].into_iter().chain(b.size_exprs(values)?.into_iter().skip(1)).collect();
    let default = b.broadcast(default, row_shape)?;
    let (choices, winners) = (b.concat(&[default, values], 0)?, last_positions(b, ids, count)?);
    take(b, choices, (winners + 1).maximum(0), 0)
}

/// The distance between neighbours along each axis of a row-major tensor of `sizes`.
pub fn strides(b: &mut Builder, sizes: &[Expr], dtype: DType) -> Result<Value> {
    let mut strides = vec![b.scalar(dtype, 1.0)?];
    for size in sizes.iter().skip(1).rev() {
        strides.insert(0, b.emit(strides[0] * size.clone().cast(dtype))?);
    }
    let strides = b.pack(&strides, 0)?;
    b.slice_axis(strides, 0, 0, sizes.len(), 1)
}

/// The row-major positions of the `coordinates` along a last axis, in a tensor of `sizes`.
pub fn ravel(b: &mut Builder, coordinates: Value, sizes: &[Expr]) -> Result<Value> {
    let (strides, rank) = (strides(b, sizes, b.dtype(coordinates))?, rank_from(b, coordinates, 1)?);
    sum(b, coordinates * strides, rank - 1)
}

/// The inverse of [`ravel`], for a tensor whose sizes are the vector `shape`.
pub fn unravel(b: &mut Builder, positions: Value, shape: Value) -> Result<Value> {
    let (dtype, rank) = (b.dtype(positions), b.known_rank(positions)?);
    let shape = b.emit(shape.cast(dtype).maximum(1))?;
    let sizes: Vec<Expr> = scalars(b, shape)?.into_iter().map(Expr::Value).collect();
    let (strides, positions) = (strides(b, &sizes, dtype)?, widen(b, positions, rank + 1)?);
    b.emit(positions.floor_div(strides).floor_mod(shape))
}

/// A tensor of `sizes` that holds each element's row-major position.
pub fn own_positions(b: &mut Builder, sizes: &[Expr]) -> Result<Value> {
    let positions = b.iota(Expr::product(sizes.to_vec()))?;
    b.reshape(positions, sizes)
}

/// Zeros of `sizes`, with each of `values` added at its row-major position.
pub fn add_at(b: &mut Builder, values: Value, positions: impl Into<Expr>, sizes: &[Expr]) -> Result<Value> {
    let positions = b.emit(positions.into().cast(DType::I32))?;
    let (values, positions) = (flatten(b, values)?, flatten(b, positions)?);
    // SCATTER_ND divides by the size, so one that may be zero gets a spare element.
    let count = b.emit(Expr::product(sizes.to_vec()))?;
    let needs_spare = b.splat(count).is_none_or(|count| count == 0.0);
    let operands = [widen(b, positions, 2)?, values, b.vector([count + usize::from(needs_spare)])?];
    let flat = b.apply(ScatterNd {}, &operands)?;
    let flat = if needs_spare { b.slice_axis(flat, 0, 0, -1, 1)? } else { flat };
    b.reshape(flat, sizes)
}

/// To the nearest integer, and a half away from zero.
pub fn round_half_away(x: Value) -> Expr {
    x.less(0.0).select((x - 0.5).ceil(), (x + 0.5).floor())
}

/// Applies `body(_, index, carried)` for each int32 `index` below `count`.
pub fn repeat<const N: usize>(
    b: &mut Builder,
    count: impl Into<Expr>,
    initial: [Value; N],
    mut body: impl FnMut(&mut Builder, Value, [Value; N]) -> Result<[Value; N]>,
) -> Result<[Value; N]> {
    let as_array = |values: &[Value]| std::array::from_fn(|at| values[at]);
    let count = b.emit(count)?;
    match b.splat(count).filter(|&trips| trips <= MAX_UNROLLED_TRIPS) {
        Some(trips) => (0..trips as i64).try_fold(initial, |carried, index| {
            let index = b.emit(index)?;
            body(b, index, carried)
        }),
        None => Ok(as_array(&b.for_loop(count, &initial, |b, at, carried| outputs(body(b, at, as_array(carried))?))?)),
    }
}
