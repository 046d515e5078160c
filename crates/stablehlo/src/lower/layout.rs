//! Constants, and the operators that arrange elements.

use litemill_ir::Attr;
use litemill_ir::{Tensor, other_axes};
use litemill_mlir::{SPLAT_ELEMENT, SPLAT_SHAPE};

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("constant", constant).on_stored().suiting_scalars(),
    op("iota", |cx| {
        let sizes = cx.declared_sizes()?;
        let shape = cx.vector(sizes)?;
        iota(cx, shape)
    }),
    op("dynamic_iota", |cx| cx.operands().and_then(|[shape]| iota(cx, shape))),
    op("reshape", |cx| {
        let ([x], sizes) = (cx.operands()?, cx.declared_sizes()?);
        if cx.lowerer.is_vectorised { only_scalar(x, &sizes) } else { cx.reshape(x, sizes) }
    })
    .suiting_scalars(),
    op("dynamic_reshape", |cx| {
        let [x, shape] = cx.operands()?;
        let shape = cx.cast(shape, DType::I32)?;
        cx.reshape(x, shape)
    }),
    op("broadcast", |cx| {
        let ([x], leading) = (cx.operands()?, cx.attr::<Vec<usize>>("broadcast_sizes")?);
        let (source, shape) = (cx.unspread(x), leading.into_iter().map_into().chain(cx.size_exprs(x)?).collect_vec());
        cx.spread(source, shape)
    }),
    op("broadcast_in_dim", |cx| {
        let ([x], sizes) = (cx.operands()?, cx.declared_sizes()?);
        if cx.lowerer.is_vectorised {
            return only_scalar(x, &sizes);
        }
        let shape = cx.vector(sizes)?;
        broadcast_in_dim(cx, x, shape)
    })
    .suiting_scalars(),
    op("dynamic_broadcast_in_dim", |cx| cx.operands().and_then(|[x, shape]| broadcast_in_dim(cx, x, shape))),
    op("transpose", |cx| cx.attr("permutation").and_then(|permutation| cx.direct(Transpose { permutation }))),
    op("concatenate", |cx| cx.attr("dimension").and_then(|axis| cx.direct(Concat { axis }))),
    op("reverse", |cx| {
        let ([x], axes) = (cx.operands()?, cx.attr::<Vec<usize>>("dimensions")?);
        cx.reverse(x, axes)
    }),
    op("pad", |cx| {
        let [x, value] = cx.operands()?;
        let (before, after): (Vec<_>, Vec<_>) = (cx.attr("edge_padding_low")?, cx.attr("edge_padding_high")?);
        let between: Vec<_> = cx.attr("interior_padding")?;
        cx.pad_general(x, value, &before, &after, &between)
    }),
    op("dynamic_pad", dynamic_pad),
    op("get_dimension_size", |cx| {
        let ([x], axis) = (cx.operands()?, cx.attr("dimension")?);
        cx.emit(x.size(axis))
    }),
    op("set_dimension_size", |cx| {
        let ([x, size], axis) = (cx.operands()?, cx.attr("dimension")?);
        cx.slice_axis(x, axis, 0, size, 1)
    }),
];

fn only_scalar(x: Value, sizes: &[usize]) -> Result<Value> {
    ensure!(sizes.is_empty(), "a comparator or a reducer may hold only scalars");
    Ok(x)
}

fn constant(cx: &mut Cx) -> Result<Value> {
    if let Some(Attr::Dict(splat)) = cx.attributes.get("value") {
        let element = cx.tensor(splat.required(SPLAT_ELEMENT)?);
        return cx.spread(element, splat.required::<Vec<usize>>(SPLAT_SHAPE)?);
    }
    let Ok(value) = cx.attr::<Tensor>("value") else { bail!("its elements are of a type that litemill can't hold") };
    let (bytes, size) = (value.bytes(), value.dtype().size());
    if value.rank() == 0 || bytes.len() < size || bytes[size..] != bytes[..bytes.len() - size] {
        return Ok(cx.tensor(value));
    }
    // A copy, so that the whole is not kept for its first element.
    let element = cx.tensor(Tensor::from_bytes(value.dtype(), &[], bytes[..size].to_vec().into())?);
    cx.spread(element, value.shape())
}

fn iota(cx: &mut Cx, shape: Value) -> Result<Value> {
    let (axis, dtype, rank) = (cx.attr("iota_dimension")?, cx.declared_dtype()?, cx.known_size(shape, 0)?);
    ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
    let shape = cx.cast(shape, DType::I32)?;
    let size = cx.element(shape, axis)?;
    let counted = cx.iota(size).and_then(|counted| cx.cast(counted, dtype))?;
    let source = align(cx, counted, &[axis], rank)?;
    let result = cx.spread(source, shape)?;
    cx.lowerer.iotas.insert(result, axis);
    Ok(result)
}

/// Arranges `x` so that broadcasting it to `rank` makes its axis `i` axis `places[i]`.
pub(super) fn align(b: &mut Builder, x: Value, places: &[usize], rank: usize) -> Result<Value> {
    const MAX_RANK: usize = 254;
    ensure!(rank <= MAX_RANK, "a tensor can't have {rank} axes");
    let first = places.iter().copied().min().unwrap_or(rank);
    let added = other_axes(rank, places)?.into_iter().filter_map(|axis| axis.checked_sub(first));
    let x = b.transpose(x, (0..places.len()).sorted_by_key(|&axis| places[axis]))?;
    b.expand_dims(x, added)
}

fn broadcast_in_dim(cx: &mut Cx, x: Value, shape: Value) -> Result<Value> {
    let (places, source): (Vec<usize>, _) = (cx.attr("broadcast_dimensions")?, cx.unspread(x));
    ensure!(places.len() == cx.known_rank(x)?, "{places:?} are not one place for each axis of {}", cx.ty(x));
    let (own, rank) = (&places[places.len().saturating_sub(cx.known_rank(source)?)..], cx.known_size(shape, 0)?);
    let (source, shape) = (align(cx, source, own, rank)?, cx.cast(shape, DType::I32)?);
    cx.spread(source, shape)
}

fn dynamic_pad(cx: &mut Cx) -> Result<Value> {
    let [x, value, before, after, between] = cx.operands()?;
    let gaps = cx.ints(between).and_then(|gaps| gaps.into_iter().map(|gap| u16::try_from(gap).ok()).collect());
    let Some::<Vec<u16>>(gaps) = gaps else { bail!("its interior padding must be a constant below 65536") };
    let x = cx.apply(Dilate { factors: gaps.iter().map(|&gap| usize::from(gap) + 1).collect() }, &[x, value])?;
    let (before, after) = (cx.sizes_in(before, gaps.len())?, cx.sizes_in(after, gaps.len())?);
    pad_or_crop(cx, x, value, before.into_iter().zip(after).map_into().collect())
}

/// Pads by amounts that are known only at run time, and may be negative.
pub(super) fn pad_or_crop(b: &mut Builder, x: Value, value: Value, amounts: Vec<[Expr; 2]>) -> Result<Value> {
    let padded = b.pad(x, amounts.iter().map(|pair| pair.clone().map(|amount| amount.maximum(0))), value)?;
    let begin = amounts.iter().map(|[before, _]| (-before.clone()).maximum(0)).collect_vec();
    let sizes = amounts.into_iter().enumerate().map(|(axis, [before, after])| x.size(axis) + before + after);
    b.dynamic_slice(padded, begin, sizes.collect_vec())
}
