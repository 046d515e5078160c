//! The operators that arrange and pick elements.

use litemill_ir::Shape;

use super::prelude::*;

pub(super) fn raise(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let x = *cx.operands.first()?;
    Some(match op {
        Op::ShapeOf(_) => cx.direct("Shape T", []),
        Op::Reshape(_) => cx.direct("Reshape T Tshape", []),
        Op::ExpandDims(op) => match op.axes[..] {
            [axis] => cx.emit(axis).and_then(|axis| cx.tf("ExpandDims T Tdim", &[x, axis], [])),
            _ => one(op.axes.iter().try_fold(x, |x, &axis| cx.expand_dims(x, [axis]))),
        },
        Op::Squeeze(op) if op.axes.is_empty() => cx.formula(x),
        Op::Squeeze(op) => cx.direct("Squeeze T", [("squeeze_dims", op.axes.to_attr())]),
        Op::Transpose(op) => {
            cx.vector(&op.permutation[..]).and_then(|order| cx.tf("Transpose T Tperm", &[x, order], []))
        }
        Op::DynamicTranspose(_) => cx.direct("Transpose T Tperm", []),
        Op::Broadcast(_) if cx.rank(x) == Some(0) => cx.tf("Fill index_type T", &[cx.operands[1], x], []),
        Op::Broadcast(_) if cx.types[0].shape.rank() > Some(5) && cx.rank(x).is_some() => broadcast_by_tiling(cx),
        Op::Broadcast(_) => cx.direct("BroadcastTo T Tidx", []),
        Op::BroadcastShapes(_) => cx.direct("BroadcastArgs T", []),
        Op::Tile(_) => cx.direct("Tile T Tmultiples", []),
        Op::Concat(_) if cx.operands.len() == 1 => cx.formula(x),
        Op::Concat(op) => cx.emit(op.axis).and_then(|axis| {
            cx.tf("ConcatV2 T", &[&cx.operands[..], &[axis]].concat(), [("N", cx.operands.len().to_attr())])
        }),
        Op::Split(op) => cx
            .emit(op.axis)
            .and_then(|axis| cx.tf("SplitV T Tlen", &[x, cx.operands[1], axis], [("num_split", op.count.to_attr())])),
        Op::Pack(op) => cx.direct("Pack T", [("N", cx.operands.len().to_attr()), ("axis", op.axis.to_attr())]),
        Op::Slice(_) | Op::DynamicSlice(_) | Op::Pad(_) | Op::MirrorPad(_) if cx.rank(x) == Some(0) => cx.formula(x),
        Op::Slice(_) => cx.up_to_rank(8).and_then(|()| {
            let [_, begin, end, step] = cx.take();
            let [begin, end, step] = cx.indices([begin, end, step])?;
            cx.tf("StridedSlice T Index", &[x, begin, end, step], [])
        }),
        Op::DynamicSlice(_) => cx.up_to_rank(8).and_then(|()| {
            let [begin, size] = cx.indices([cx.operands[1], cx.operands[2]])?;
            cx.tf("Slice T Index", &[x, begin, size], [])
        }),
        Op::UpdateSlice(_) => update_slice(cx),
        Op::Pad(_) => cx.up_to_rank(6).and_then(|()| match cx.splat(cx.operands[2]).map(f64::to_bits) {
            Some(0) if !cx.dtype(x).is_complex() && is_spatial(cx, cx.operands[1]) => {
                cx.tf("Pad T Tpaddings", &cx.take::<2>(), [])
            }
            _ => cx.direct("PadV2 T Tpaddings", []),
        }),
        Op::MirrorPad(op) => cx
            .up_to_rank(5)
            .and_then(|()| cx.direct("MirrorPad T Tpaddings", [("mode", text(&op.mode.to_string().to_uppercase()))])),
        Op::Dilate(op) => one(dilate(cx, &op.factors)),
        Op::Reverse(op) => cx.up_to_rank(8).and_then(|()| {
            let axes = cx.vector(&op.axes[..])?;
            cx.tf("ReverseV2 T Tidx", &[x, axes], [])
        }),
        Op::ReverseSequence(op) => cx.up_to_rank(5).and_then(|()| {
            let axes = [("seq_dim", op.axis.to_attr()), ("batch_dim", op.batch_axis.to_attr())];
            cx.direct("ReverseSequence T Tlen", axes)
        }),
        Op::SpaceToBatch(_) => cx.direct("SpaceToBatchND T Tblock_shape Tpaddings", []),
        Op::BatchToSpace(_) => cx.direct("BatchToSpaceND T Tblock_shape Tcrops", []),
        Op::SpaceToDepth(SpaceToDepth { block: 1 }) | Op::DepthToSpace(DepthToSpace { block: 1 }) => cx.formula(x),
        Op::SpaceToDepth(op) => cx.direct("SpaceToDepth T", [("block_size", op.block.to_attr())]),
        Op::DepthToSpace(op) => cx.direct("DepthToSpace T", [("block_size", op.block.to_attr())]),
        _ => return None,
    })
}

/// TensorFlow fuses a `Pad` into the convolution after it, and loses what that adds to the batch or the channels.
fn is_spatial(b: &Builder, amounts: Value) -> bool {
    matches!(b.ints(amounts).as_deref(), Some([0, 0, .., 0, 0]))
}

/// `BroadcastTo` has a limit on ranks, and `Tile` has none.
fn broadcast_by_tiling(cx: &mut Site) -> Result<Values> {
    let [x, shape] = cx.take();
    let added = cx.types[0].shape.rank().unwrap_or(0).saturating_sub(cx.known_rank(x)?);
    let x = cx.expand_dims(x, 0..added)?;
    let sizes = cx.shape_of(x)?;
    let multiples = cx.emit(sizes.equal(1).select(shape.cast(DType::I32), 1))?;
    one(cx.tile(x, multiples))
}

fn update_slice(cx: &mut Site) -> Result<Values> {
    let [x, update, begin] = cx.take();
    if cx.rank(x) == Some(0) {
        return cx.formula(update);
    }
    cx.up_to_rank(8)?;
    let (whole, part) = (cx.shape_of(x)?, cx.shape_of(update)?);
    let last = (whole - part).cast(cx.dtype(begin));
    let begin = cx.emit(begin.minimum(last).maximum(0).cast(DType::I32))?;
    let (end, count) = (cx.emit(begin + part)?, cx.shape_of(begin)?);
    let step = cx.full(DType::I32, 1.0, count)?;
    cx.tf("TensorStridedSliceUpdate T Index", &[x, begin, end, step, update], [])
}

/// Gives each element a row of its own, pads the rows, joins them again, and drops the last row's padding.
fn dilate(cx: &mut Site, factors: &[usize]) -> Result<Value> {
    let [mut x, value] = cx.take();
    for (axis, &factor) in factors.iter().enumerate().filter(|&(_, &factor)| factor > 1) {
        let mut sizes = cx.size_exprs(x)?;
        sizes[axis] = x.size(axis) * factor;
        let rows = cx.expand_dims(x, [axis + 1])?;
        let amounts = (0..=factors.len()).map(|at| [0, if at == axis + 1 { factor - 1 } else { 0 }]);
        let padded = cx.pad(rows, amounts, value)?;
        let joined = cx.reshape(padded, sizes)?;
        x = cx.slice_axis(joined, axis, 0, 1 - factor as i64, 1)?;
    }
    Ok(x)
}

pub(super) fn raise_indexing(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let x = *cx.operands.first()?;
    Some(match op {
        Op::Gather(op) => cx.indices([cx.operands[1]]).and_then(|[indices]| {
            let axis = cx.emit(op.axis)?;
            cx.tf("GatherV2 Tparams Tindices Taxis", &[x, indices, axis], [("batch_dims", op.batch_dims.to_attr())])
        }),
        Op::GatherNd(_) => check_depth(cx, cx.operands[1]).and_then(|()| {
            let [indices] = cx.indices([cx.operands[1]])?;
            cx.tf("GatherNd Tparams Tindices", &[x, indices], [])
        }),
        Op::ScatterNd(_) => check_depth(cx, x).and_then(|()| {
            let [indices, shape] = cx.indices([x, cx.operands[2]])?;
            cx.tf("ScatterNd Tindices T", &[indices, cx.operands[1], shape], [])
        }),
        Op::SegmentReduce(op) => cx.indices([cx.operands[1], cx.operands[2]]).and_then(|[ids, count]| {
            cx.tf(&format!("UnsortedSegment{:?} T Tindices Tnumsegments", op.reduction), &[x, ids, count], [])
        }),
        Op::OneHot(op) => cx.indices([x]).and_then(|[indices]| {
            let [_, depth, on, off] = cx.take();
            let depth = cx.cast(depth, DType::I32)?;
            cx.tf("OneHot TI _ T", &[indices, depth, on, off], [("axis", op.axis.to_attr())])
        }),
        Op::NonZero(_) if *cx.shape(x) == Shape::scalar() => cx.reshape(x, [1]).and_then(|row| {
            let found = cx.apply(NonZero {}, &[row])?;
            one(cx.slice_axis(found, 1, 0, 0, 1))
        }),
        Op::NonZero(_) => cx.up_to_rank(8).and_then(|()| cx.direct("Where T", [])),
        Op::Unique(_) => cx.direct("Unique T", []),
        Op::TopK(_) => cx.b.cast(cx.operands[1], DType::I32).and_then(|k| cx.tf("TopKV2 T", &[x, k], [])),
        Op::SetDiag(_) => cx.direct("MatrixSetDiag T", []),
        _ => return None,
    })
}

fn check_depth(cx: &Site, indices: Value) -> Result<()> {
    let depth = cx.dims(indices).and_then(|dims| dims.last()?.size());
    ensure!(depth <= Some(7), "TensorFlow's kernel for it takes at most 7 coordinates");
    Ok(())
}
