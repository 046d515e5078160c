//! Ragged tensors, whose rows are runs of a flat tensor.

use litemill_ir::Name;

use super::idioms::*;
use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("RaggedRange", "CUMSUM, GATHER and arithmetic", range),
    op("RaggedTensorToTensor", "index arithmetic, GATHER", to_tensor).limits("no strings"),
    op_many("RaggedTensorToSparse", "index arithmetic", to_sparse),
    op_many("RaggedGather", "index arithmetic, GATHER", gather),
];

/// The int32 row of each of `count` values.
pub(super) fn row_ids(b: &mut Builder, splits: Value, count: Expr) -> Result<Value> {
    let splits = b.with_rank(splits, 1)?;
    let ends = b.slice_axis(splits, 0, 1, Slice::END, 1)?;
    let ends = b.emit(ends.less(count.clone().cast(b.dtype(ends))).select(ends, -1))?;
    let rows_ended = occurrences(b, ends, count)?;
    running_sum(b, rows_ended, 0, false)
}

/// One ragged axis, in int32.
struct Partition {
    /// Where each row starts, and then where the last ends.
    splits: Value,
    lengths: Value,
    /// The row of each value, and its place in that row.
    rows: Value,
    places: Value,
}

impl Partition {
    fn from_splits(b: &mut Builder, splits: Value) -> Result<Self> {
        let splits = b.with_rank(splits, 1).and_then(|splits| b.cast(splits, DType::I32))?;
        let (lengths, count) = (row_lengths(b, splits)?, take(b, splits, splits.size(0) - 1, 0)?);
        let (rows, positions) = (row_ids(b, splits, count.into())?, b.iota(count)?);
        let starts = b.gather(splits, rows, 0)?;
        Ok(Self { splits, lengths, rows, places: b.emit(positions - starts)? })
    }

    fn from_lengths(b: &mut Builder, lengths: Value) -> Result<Self> {
        let zero = b.vector([0])?;
        let lengths = b.concat(&[zero, lengths], 0)?;
        let splits = running_sum(b, lengths, 0, false)?;
        Self::from_splits(b, splits)
    }

    /// For each value, the element of `per_row` that belongs to its row.
    fn spread(&self, b: &mut Builder, per_row: Value) -> Result<Value> {
        b.gather(per_row, self.rows, 0)
    }
}

fn row_lengths(b: &mut Builder, splits: Value) -> Result<Value> {
    let (ends, starts) = (b.slice_axis(splits, 0, 1, Slice::END, 1)?, b.slice_axis(splits, 0, 0, -1, 1)?);
    b.emit((ends - starts).cast(DType::I32))
}

fn range(cx: &mut Cx) -> Result<Values> {
    let ([starts, limits, steps], b) = (cx.take()?, &mut cx.b);
    let lengths = match b.dtype(starts).is_integer() {
        true => -(starts - limits).floor_div(steps),
        false => ((limits - starts) / steps).ceil(),
    };
    let lengths = widen(b, lengths.cast(DType::I32).maximum(0), 1)?;
    let partition = Partition::from_lengths(b, lengths)?;
    let [starts, steps] = [starts, steps].map(|x| b.broadcast_like(x, lengths).and_then(|x| partition.spread(b, x)));
    let values = b.emit(starts? + partition.places.cast(b.dtype(limits)) * steps?)?;
    outputs([cx.cast_to_attr(partition.splits, "Tsplits", DType::I64)?, values])
}

fn to_tensor(cx: &mut Cx) -> Result<Value> {
    let (([shape, values, default], tensors), kinds) = (cx.take_first()?, cx.attr::<Vec<Name>>("row_partition_types")?);
    let b = &mut cx.b;
    let wanted = if b.known_rank(shape)? == 0 { Vec::new() } else { entries(b, shape)? };
    let size_at = |b: &mut Builder, axis: usize, natural: Value| match wanted.get(axis) {
        Some(&Expr::Value(size)) if b.splat(size).is_some_and(|size| size >= 0.0) => Ok(size),
        Some(size) => b.emit(size.clone().less(0).select(natural, size.clone())),
        None => Ok(natural),
    };
    let mut described = kinds.iter().map(|kind| &**kind).zip(tensors).peekable();
    let row_count = match described.peek() {
        Some(&("FIRST_DIM_SIZE", count)) => described.next().map_or(Ok(count), |_| int_scalar(b, count))?,
        Some(&("ROW_SPLITS", splits)) => b.emit(splits.size(0) - 1)?,
        _ => bail!("its first partition does not give the number of rows"),
    };
    let (rows, mut sizes) = (b.iota(row_count)?, exprs![size_at(b, 0, row_count)?]);
    // Where each row of the axes so far goes, or -1 if it is cut off.
    let mut targets = b.emit(rows.less(sizes[0].clone()).select(rows, -1))?;
    for (kind, tensor) in described {
        let partition = match kind {
            "ROW_SPLITS" => Partition::from_splits(b, tensor)?,
            "VALUE_ROWIDS" => occurrences(b, tensor, targets.size(0)).and_then(|n| Partition::from_lengths(b, n))?,
            other => bail!("there is no partition `{other}`"),
        };
        let (longest, parents) = (greatest(b, partition.lengths)?, partition.spread(b, targets)?);
        let (size, places) = (size_at(b, sizes.len(), longest)?, partition.places);
        targets = b.emit((parents.at_least(0) & places.less(size)).select(parents * size + places, -1))?;
        sizes.push(size.into());
    }
    let flat = place(b, values, targets, Expr::product(sizes.clone()), default)?;
    split_leading(b, flat, sizes)
}

fn to_sparse(cx: &mut Cx) -> Result<Values> {
    let (Some((&values, nested @ [outermost, ..])), b) = (cx.inputs.split_last(), &mut cx.b) else {
        bail!("expected row splits and values")
    };
    let mut sizes = vec![outermost.size(0) - 1];
    let mut indices = leading_iota(b, sizes[0].clone(), 2)?;
    let mut add_axis = |b: &mut Builder, partition: Partition| {
        let columns = [partition.spread(b, indices)?, widen(b, partition.places, 2)?];
        indices = b.concat(&columns, 1)?;
        greatest(b, partition.lengths).map(Expr::Value)
    };
    for &splits in nested {
        sizes.push(Partition::from_splits(b, splits).and_then(|partition| add_axis(b, partition))?);
    }
    let dense = b.size_exprs(values)?;
    for axis in 1..dense.len() {
        let size = b.emit(dense[axis].clone())?;
        let lengths = b.broadcast(size, [Expr::product(dense[..axis].to_vec())])?;
        Partition::from_lengths(b, lengths).and_then(|partition| add_axis(b, partition))?;
        sizes.push(size.into());
    }
    let shape = b.vector(sizes)?;
    outputs([b.cast(indices, DType::I64)?, flatten(b, values)?, b.cast(shape, DType::I64)?])
}

fn gather(cx: &mut Cx) -> Result<Values> {
    let ([nested @ .., values, indices], b) = (&cx.inputs[..], &mut cx.b) else { bail!("expected at least 2 inputs") };
    let (sizes, dtype) = (b.size_exprs(*indices)?, nested.first().map_or(DType::I64, |&splits| b.dtype(splits)));
    let mut results = Values::new();
    for axis in 1..sizes.len() {
        let rows = b.iota(Expr::product(sizes[..axis].to_vec()) + 1)?;
        results.push(b.emit((rows * sizes[axis].clone()).cast(dtype))?);
    }
    let mut picked = flatten(b, *indices)?;
    for &splits in nested {
        let lengths = row_lengths(b, splits)?;
        let (lengths, starts) = (b.gather(lengths, picked, 0)?, b.gather(splits, picked, 0)?);
        let partition = Partition::from_lengths(b, lengths)?;
        let starts = partition.spread(b, starts)?;
        picked = b.emit(starts.cast(DType::I32) + partition.places)?;
        results.push(b.cast(partition.splits, dtype)?);
    }
    results.push(b.gather(*values, picked, 0)?);
    Ok(results)
}
