//! Operators that read or write elements by index.

use litemill_ir::tensor::{bf16, f16};
use litemill_passes::decompose::search;

use super::prelude::*;

/// Up to this many elements are picked from an integer vector one by one, which shape refinement can fold.
const MAX_SINGLE_PICKS: usize = 8;

/// Indices that hold any position.
fn widened(b: &mut Builder, indices: Value) -> Result<Value> {
    if b.dtype(indices).size() < 4 { b.cast(indices, DType::I32) } else { Ok(indices) }
}

/// `stablehlo.gather` of whole slices, at coordinates into the axes `picked` that lie along `vector_axis` of `indices`.
fn gather_slices(
    b: &mut Builder,
    [x, indices]: [Value; 2],
    picked: Vec<usize>,
    vector_axis: usize,
    slice_axes: Vec<usize>,
    ty: &Type,
) -> Result<Value> {
    let size = |axis| if picked.contains(&axis) { x.size(axis).minimum(1) } else { x.size(axis) };
    let sizes = (0..b.known_rank(x)?).map(size).collect_vec();
    let sizes = b.vector(sizes)?;
    let attributes = attrs![
        offset_dims: slice_axes, collapsed_slice_dims: picked, start_index_map: picked, index_vector_dim: vector_axis
    ];
    match b.ints(sizes) {
        Some(sizes) => hlo(b, "gather", &[x, indices], attributes.with("slice_sizes", sizes.to_attr()), ty),
        None => hlo(b, "dynamic_gather", &[x, indices, sizes], attributes, ty),
    }
}

pub(super) fn gather(b: &mut Builder, op: &Gather, x: Value, indices: Value, ty: &Type) -> Result<Value> {
    let (&Gather { axis, batch_dims }, rank) = (op, b.known_rank(indices)?);
    let is_few = b.shape(indices).element_count().is_some_and(|count| count <= MAX_SINGLE_PICKS);
    match (is_few.then(|| b.ints(indices)).flatten().as_deref(), b.def::<ShapeOf>(x)) {
        (Some(&[at @ (0..)]), Some((_, [source]))) if rank == 0 && Some(at as usize) < b.rank(source) => {
            return size(b, source, at as usize);
        }
        (Some(&[at]), _) if rank == 0 => {
            let (begin, sizes) = (b.on_axis(x, axis, at, 0)?, b.on_axis(x, axis, 1, -1)?);
            return b.dynamic_slice(x, begin, sizes).and_then(|row| b.squeeze(row, [axis]));
        }
        (Some(picks @ [_, ..]), _) if b.rank(x) == Some(1) && ty.dtype.is_integer() => {
            let picks = picks.iter().map(|&at| b.emit(at).and_then(|at| b.gather(x, at, 0)));
            let picks = picks.collect::<Result<Values>>()?;
            return b.pack(&picks, 0).and_then(|picks| b.reshape_like(picks, indices));
        }
        _ => {}
    }
    // Batching axes came to StableHLO late, so each element's own position is made part of its index.
    let mut indices = widened(b, indices)?;
    if batch_dims > 0 {
        let (sizes, dtype, mut parts) = (b.size_exprs(indices)?, b.dtype(indices), Vec::new());
        for axis in 0..batch_dims {
            parts.push(positions(b, sizes.clone(), axis).and_then(|own| b.cast(own, dtype))?);
        }
        indices = b.pack(&[parts, vec![indices]].concat(), rank)?;
    }
    let slice_axes = (batch_dims..axis).chain(axis + rank - batch_dims..dims(ty).len()).collect();
    gather_slices(b, [x, indices], (0..batch_dims).chain([axis]).collect(), rank, slice_axes, ty)
}

pub(super) fn gather_nd(b: &mut Builder, x: Value, indices: Value, ty: &Type) -> Result<Value> {
    let last = b.known_rank(indices)? - 1;
    let (depth, indices) = (b.known_size(indices, last)?, widened(b, indices)?);
    gather_slices(b, [x, indices], (0..depth).collect(), last, (last..dims(ty).len()).collect(), ty)
}

/// Reduces the slices of `updates` into `initial`, at `depth` coordinates along `vector_axis` of `indices`. A slice
/// whose index is out of range is dropped.
fn scatter(
    b: &mut Builder,
    reduction: Reduction,
    [initial, indices, updates]: [Value; 3],
    [depth, vector_axis]: [usize; 2],
    ty: &Type,
) -> Result<Value> {
    let (picked, indices) = ((0..depth).collect_vec(), widened(b, indices)?);
    let attributes = attrs![
        update_window_dims: (vector_axis..b.known_rank(updates)?).collect_vec(),
        inserted_window_dims: picked,
        scatter_dims_to_operand_dims: picked,
        index_vector_dim: vector_axis,
    ];
    hlo_reducing(b, "scatter", reduction, &[initial, indices, updates], attributes, ty)
}

pub(super) fn scatter_nd(b: &mut Builder, [indices, updates, shape]: [Value; 3], ty: &Type) -> Result<Value> {
    let (last, zero, sizes) = (b.known_rank(indices)? - 1, b.zero(ty.dtype)?, result_sizes(b, shape, ty)?);
    let (depth, zeros) = (b.known_size(indices, last)?, stretch(b, zero, sizes)?);
    scatter(b, Reduction::Sum, [zeros, indices, updates], [depth, last], ty)
}

pub(super) fn segment_reduce(
    b: &mut Builder,
    reduction: Reduction,
    [x, ids, count]: [Value; 3],
    ty: &Type,
) -> Result<Value> {
    let greatest = match ty.dtype {
        DType::F16 => f16::MAX.to_f64(),
        DType::BF16 => bf16::MAX.to_f64(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    let empty = match reduction {
        Reduction::Max if ty.dtype.is_float() => b.scalar(ty.dtype, -greatest)?,
        Reduction::Min if ty.dtype.is_float() => b.scalar(ty.dtype, greatest)?,
        _ => b.neutral(for_type(reduction, ty.dtype), ty.dtype)?,
    };
    let rank = b.known_rank(ids)?;
    let sizes = [vec![count.cast(DType::I32)], b.size_exprs(x)?.split_off(rank)].concat();
    let initial = stretch(b, empty, sizes)?;
    scatter(b, reduction, [initial, ids, x], [1, rank], ty)
}

pub(super) fn one_hot(b: &mut Builder, axis: usize, [indices, depth, on, off]: [Value; 4]) -> Result<Value> {
    let mut sizes = b.size_exprs(indices)?;
    sizes.insert(axis, depth.cast(DType::I32));
    let (classes, indices) = (positions(b, sizes, axis)?, widened(b, indices)?);
    let indices = b.expand_dims(indices, [axis])?;
    b.emit(classes.cast(b.dtype(indices)).equal(indices).select(on, off))
}

pub(super) fn set_diag(b: &mut Builder, x: Value, diagonal: Value) -> Result<Value> {
    let axis = b.known_rank(x)? - 2;
    let plane = vec![x.size(axis), x.size(axis + 1)];
    let (rows, columns) = (positions(b, plane.clone(), 0)?, positions(b, plane, 1)?);
    let diagonal = b.pad_axis(diagonal, axis, 0, x.size(axis) - diagonal.size(axis))?;
    let diagonal = b.expand_dims(diagonal, [axis + 1])?;
    b.emit(rows.equal(columns).select(diagonal, x))
}

pub(super) fn mirror_pad(b: &mut Builder, mut x: Value, amounts: Value, mode: MirrorMode) -> Result<Value> {
    let edge = i64::from(mode == MirrorMode::Symmetric);
    for (axis, (before, after)) in entries(b, amounts)?.into_iter().tuples().enumerate() {
        if !matches!((&before, &after), (Expr::Int(0), Expr::Int(0))) {
            let places = b.iota(x.size(axis) + before.clone() + after)?;
            let at = b.emit(places - before)?;
            let sources = b.emit(at.maximum(Expr::Int(-edge) - at).minimum(x.size(axis) * 2 + (edge - 2) - at))?;
            x = b.gather(x, sources, axis)?;
        }
    }
    Ok(x)
}

pub(super) fn reverse_sequence(b: &mut Builder, op: &ReverseSequence, x: Value, lengths: Value) -> Result<Value> {
    let leading = [op.batch_axis, op.axis];
    let order = leading.into_iter().chain(litemill_ir::other_axes(b.known_rank(x)?, &leading)?).collect_vec();
    let x = b.transpose(x, order.clone())?;
    let (at, lengths) = (positions(b, vec![x.size(0), x.size(1)], 1)?, b.expand_dims(lengths, [1])?);
    let lengths = b.cast(lengths, DType::I32)?;
    let sources = b.emit(at.less(lengths).select(lengths - 1 - at, at))?;
    let reversed = b.apply(Gather { axis: 1, batch_dims: 1 }, &[x, sources])?;
    b.transpose(reversed, (0..order.len()).sorted_by_key(|&axis| order[axis]))
}

pub(super) fn table_find(b: &mut Builder, table: &str, keys: Value, default: Value) -> Result<Value> {
    let table = b.table(table)?.clone();
    if table.keys.is_empty() { b.broadcast_like(default, keys) } else { search(b, &table, keys, default) }
}
