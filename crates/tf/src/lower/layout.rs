//! Shapes, sources, and the operators that rearrange elements.

use itertools::Itertools;

use super::prelude::*;
use super::windows::in_channels_last;
use litemill_ir::normalise_axis;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Shape", "SHAPE", |cx| typed_shape(cx, cx.take::<1>()?[0])),
    op_many("ShapeN", "SHAPE", |cx| cx.inputs.clone().into_iter().map(|x| typed_shape(cx, x)).collect()),
    op("Size", "SHAPE, REDUCE_PROD", |cx| {
        let shape = typed_shape(cx, cx.take::<1>()?[0])?;
        cx.reduce_all(Reduction::Prod, shape)
    }),
    op("Rank", "a constant, or SHAPE", |cx| {
        let shape = cx.direct(ShapeOf {})?;
        cx.emit(shape.size(0))
    }),
    op("BroadcastArgs", "BROADCAST_ARGS", |cx| cx.direct(BroadcastShapes {})),
    op("Range", "RANGE", |cx| {
        let bounds = cx.inputs.clone().into_iter().map(|bound| cx.as_scalar(bound)).collect::<Result<Values>>()?;
        cx.apply(Range {}, &bounds)
    }),
    op("Fill", "FILL", |cx| {
        let [shape, value] = cx.take()?;
        let (shape, value) = (as_vector(cx, shape)?, cx.as_scalar(value)?);
        cx.broadcast(value, shape)
    }),
    op("Empty", "FILL", |cx| {
        let ([shape], dtype) = (cx.take()?, cx.attr("dtype")?);
        let zero = cx.zero(dtype)?;
        cx.broadcast(zero, shape)
    }),
    op("ZerosLike", "FILL", |cx| {
        let [x] = cx.take()?;
        if cx.ty(x).is_tensor() { cx.zeros_like(x) } else { super::lists::zeros_like(cx, x) }
    }),
    op("OnesLike", "FILL", |cx| {
        let (shape, dtype) = (cx.direct(ShapeOf {})?, cx.dtype(cx.inputs[0]));
        cx.full(dtype, 1.0, shape)
    }),
    op("RandomUniform", "RANDOM_UNIFORM", |cx| random(cx, Distribution::Uniform)),
    op("RandomStandardNormal", "RANDOM_STANDARD_NORMAL", |cx| random(cx, Distribution::Normal)),
    op("Multinomial", "MULTINOMIAL", |cx| {
        let (dtype, [seed, seed2]) = (cx.attr_or("output_dtype", DType::I64)?, seeds(cx)?);
        cx.direct(Multinomial { dtype, seed, seed2 })
    }),
    op("Reshape", "RESHAPE", |cx| {
        let [x, shape] = cx.take()?;
        let shape = as_vector(cx, shape)?;
        cx.reshape(x, shape)
    }),
    op("ExpandDims", "RESHAPE, or EXPAND_DIMS", expand_dims),
    op("Squeeze", "RESHAPE, or SQUEEZE", squeeze),
    op("Transpose", "TRANSPOSE", transpose),
    op("ConjugateTranspose", "TRANSPOSE", |cx| {
        let transposed = transpose(cx)?;
        cx.emit(transposed.conj())
    }),
    op("BroadcastTo", "BROADCAST_TO", |cx| cx.direct(Broadcast {})),
    op("Tile", "TILE", |cx| cx.direct(Tile {})),
    op("Concat", "CONCATENATION", |cx| {
        let ([axis], parts) = cx.take_first()?;
        concat(cx, &parts, axis)
    }),
    op("ConcatV2", "CONCATENATION", |cx| {
        let mut parts = cx.inputs.clone();
        let Some(axis) = parts.pop() else { bail!("it has no inputs") };
        concat(cx, &parts, axis)
    }),
    op("Pack", "PACK", |cx| {
        let axis = cx.axis_of(best_known(cx, &cx.inputs)?, cx.attr_or("axis", 0)?, 1)?;
        cx.direct(Pack { axis })
    }),
    op_many("Unpack", "UNPACK", |cx| {
        let ([x], count) = (cx.take()?, cx.attr("num")?);
        let axis = cx.axis_of(x, cx.attr_or("axis", 0)?, 0)?;
        cx.unpack(x, axis, count)
    }),
    op_many("Split", "SPLIT", |cx| {
        let ([axis, x], count) = (cx.take()?, cx.attr("num_split")?);
        cx.along_axis(x, axis, |b, axis| b.split(x, axis, count))
    }),
    op_many("SplitV", "SPLIT_V", |cx| {
        let ([x, sizes, axis], count) = (cx.take()?, cx.attr("num_split")?);
        let sizes = cx.cast(sizes, DType::I32)?;
        cx.along_axis(x, axis, |b, axis| b.apply_many(Split { axis, count }, &[x, sizes]))
    }),
    op("Pad", "PAD", |cx| {
        let [x, amounts] = cx.take()?;
        let zero = cx.b.zero(cx.b.dtype(x))?;
        cx.apply(Pad {}, &[x, amounts, zero])
    }),
    op("PadV2", "PADV2", |cx| cx.direct(Pad {})),
    op("MirrorPad", "MIRROR_PAD", |cx| mirror_pad(cx).and_then(|pad| cx.direct(pad))),
    op("Reverse", "REVERSE_V2", |cx| {
        let [x, flags] = cx.take()?;
        let flags = cx.cast(flags, DType::I32)?;
        let flags = cx.const_ints(flags, "dims")?;
        cx.reverse(x, flags.into_iter().positions(|flag| flag != 0))
    })
    .limits("constant axes"),
    op("ReverseV2", "REVERSE_V2", reverse).limits("a fixed number of axes"),
    op("ReverseSequence", "REVERSE_SEQUENCE", |cx| {
        let (axis, batch_axis) = (cx.attr("seq_dim")?, cx.attr_or("batch_dim", 0)?);
        cx.direct(ReverseSequence { axis, batch_axis })
    }),
    op("SpaceToBatchND", "SPACE_TO_BATCH_ND, or a convolution's dilation", |cx| cx.direct(SpaceToBatch {})),
    op("BatchToSpaceND", "BATCH_TO_SPACE_ND, or a convolution's dilation", |cx| cx.direct(BatchToSpace {})),
    op("SpaceToBatch", "SPACE_TO_BATCH_ND", |cx| with_square_block(cx, SpaceToBatch {}.into())),
    op("BatchToSpace", "BATCH_TO_SPACE_ND", |cx| with_square_block(cx, BatchToSpace {}.into())),
    op("SpaceToDepth", "SPACE_TO_DEPTH", |cx| {
        let ([x], block) = (cx.take()?, cx.attr("block_size")?);
        in_channels_last(cx, x, |b, x| b.apply(SpaceToDepth { block }, &[x]))
    }),
    op("DepthToSpace", "DEPTH_TO_SPACE", |cx| {
        let ([x], block) = (cx.take()?, cx.attr("block_size")?);
        in_channels_last(cx, x, |b, x| b.apply(DepthToSpace { block }, &[x]))
    }),
];

fn typed_shape(cx: &mut Cx, x: Value) -> Result<Value> {
    let shape = cx.shape_of(x)?;
    cx.cast_to_attr(shape, "out_type", DType::I32)
}

/// A vector of an operand that TensorFlow also accepts as a scalar.
fn as_vector(b: &mut Builder, x: Value) -> Result<Value> {
    b.reshape(x, [-1])
}

fn seeds(cx: &Cx) -> Result<[i64; 2]> {
    Ok([cx.attr_or("seed", 0)?, cx.attr_or("seed2", 0)?])
}

/// The padding that the node's `mode` names.
pub(super) fn mirror_pad(cx: &Cx) -> Result<MirrorPad> {
    match &*cx.text_or("mode", "")? {
        "REFLECT" => Ok(MirrorPad { mode: MirrorMode::Reflect }),
        "SYMMETRIC" => Ok(MirrorPad { mode: MirrorMode::Symmetric }),
        other => bail!("there is no mode `{other}`"),
    }
}

pub(super) fn random(cx: &mut Cx, distribution: Distribution) -> Result<Value> {
    let (dtype, [seed, seed2]) = (cx.attr("dtype")?, seeds(cx)?);
    cx.direct(Random { distribution, dtype, seed, seed2 })
}

/// One of `values`, which share a rank, for which that rank is known if it is for any.
fn best_known(cx: &Cx, values: &[Value]) -> Result<Value> {
    let Some(&value) = values.iter().find_or_first(|&&value| cx.rank(value).is_some()) else {
        bail!("it has no inputs")
    };
    Ok(value)
}

fn expand_dims(cx: &mut Cx) -> Result<Value> {
    let [x, axis] = cx.take()?;
    if let Ok(axis) = cx.const_int(axis, "axis").and_then(|axis| cx.axis_of(x, axis, 1)) {
        return cx.expand_dims(x, [axis]);
    }
    ensure!(!cx.is_const(axis) || cx.rank(x).is_none(), "its axis is out of range for {}", cx.ty(x));
    // Picks the new shape from the old one followed by a 1.
    let (shape, axis, one) = (cx.shape_of(x)?, cx.as_scalar(axis)?, cx.vector([1])?);
    let (sizes, rank) = (cx.concat(&[shape, one], 0)?, cx.emit(shape.size(0))?);
    let (axis, at) = (cx.emit(axis.cast(DType::I32).floor_mod(rank + 1))?, cx.iota(rank + 1)?);
    // There is a row for each axis, so that all but the last step is constant if the shape is.
    let axes = cx.expand_dims(at, [1])?;
    let picks = cx.emit(at.equal(axes).select(rank, at - at.greater(axes).cast(DType::I32)))?;
    let shapes = cx.gather(sizes, picks, 0)?;
    let shape = cx.gather(shapes, axis, 0)?;
    cx.reshape(x, shape)
}

fn squeeze(cx: &mut Cx) -> Result<Value> {
    let ([x], listed) = (cx.take()?, cx.attr_or("squeeze_dims", Vec::<i64>::new())?);
    let axes = match cx.sizes(x) {
        Some(sizes) if listed.is_empty() => Ok(sizes.iter().positions(|&size| size == 1).collect()),
        None if listed.is_empty() => return keep_axes(cx, x, |_, shape| Ok(shape.not_equal(1))),
        _ => listed.iter().map(|&axis| cx.axis_of(x, axis, 0)).collect::<Result<Vec<_>>>(),
    };
    if cx.rank(x).is_some() || axes.is_ok() {
        return cx.squeeze(x, axes?.into_iter().unique());
    }
    keep_axes(cx, x, |b, shape| {
        let (at, rank) = (b.iota(shape.size(0))?, b.emit(shape.size(0))?);
        let differs = listed.iter().map(|&axis| at.not_equal(Expr::from(axis).floor_mod(rank)));
        Ok(differs.reduce(|a, b| a & b).unwrap_or(at.at_least(0)))
    })
}

/// Reshapes `x` to those of its sizes that a mask over its shape picks at run time.
fn keep_axes(b: &mut Builder, x: Value, mask: impl FnOnce(&mut Builder, Value) -> Result<Expr>) -> Result<Value> {
    let shape = b.shape_of(x)?;
    let mask = mask(b, shape)?;
    let mask = b.emit(mask)?;
    let kept = b.apply(NonZero {}, &[mask])?;
    let shape = b.apply(GatherNd {}, &[shape, kept])?;
    b.reshape(x, shape)
}

fn transpose(cx: &mut Cx) -> Result<Value> {
    let [x, permutation] = cx.take()?;
    let Some(order) = cx.ints(permutation) else { return cx.direct(DynamicTranspose {}) };
    let order = order.iter().map(|&axis| normalise_axis(axis, order.len())).collect::<Result<Vec<_>>>()?;
    let x = cx.with_rank(x, order.len())?;
    cx.transpose(x, order)
}

fn concat(cx: &mut Cx, parts: &[Value], axis: Value) -> Result<Value> {
    let model = best_known(cx, parts)?;
    cx.one_along_axis(model, axis, |b, axis| b.concat(parts, axis))
}

fn reverse(cx: &mut Cx) -> Result<Value> {
    let [x, axes] = cx.take()?;
    if let Some(axes) = cx.ints(axes) {
        let axes = axes.into_iter().map(|axis| cx.axis_of(x, axis, 0)).collect::<Result<Vec<_>>>()?;
        return cx.reverse(x, axes);
    }
    (0..cx.known_size(axes, 0)?).try_fold(x, |x, at| {
        let axis = cx.element(axes, at)?;
        cx.one_along_axis(x, axis, |b, axis| b.reverse(x, [axis]))
    })
}

fn with_square_block(cx: &mut Cx, op: Op) -> Result<Value> {
    let ([x, amounts], size) = (cx.take()?, cx.attr::<usize>("block_size")?);
    let block = cx.vector(exprs![size, size])?;
    cx.apply(op, &[x, block, amounts])
}
