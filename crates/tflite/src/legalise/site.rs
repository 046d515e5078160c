//! What the rules share.

use litemill_ir::ops::*;
use litemill_ir::tensor::{bf16, f16};
use litemill_ir::{Builder, DType, Expr, Graph, Result, Tensor, Value, Values};
pub(super) use litemill_passes::decompose::{activated, combiner, product};

/// A copy of a node, which an edit can change and build again.
pub(super) struct Site {
    pub op: Op,
    pub operands: Values,
}

impl Site {
    pub fn of(g: &Graph, root: Value) -> Option<Self> {
        let node = g.node_of(root)?;
        Some(Self { op: g.op(node).clone(), operands: g.operands(node).into() })
    }

    pub fn build(self, b: &mut Builder) -> Result<Values> {
        b.apply_many(self.op, &self.operands)
    }
}

/// The reduction of an operator that has results which reduce no elements, even if its input has some.
pub(super) fn reduction_with_gaps(op: &Op) -> Option<Reduction> {
    match op {
        Op::SegmentReduce(SegmentReduce { reduction })
        | Op::Cumulative(Cumulative { reduction, exclusive: true, .. }) => Some(*reduction),
        _ => None,
    }
}

/// Puts the finite bound of `dtype` where a `reduction` in a wider type has left the bound of that.
pub(super) fn within_type(b: &mut Builder, x: Value, reduction: Reduction, dtype: DType) -> Result<Value> {
    let (least, greatest) = match dtype {
        DType::Bool => (0.0, 1.0),
        DType::F16 => (f16::MIN.to_f64(), f16::MAX.to_f64()),
        DType::BF16 => (bf16::MIN.to_f64(), bf16::MAX.to_f64()),
        _ => dtype.integer_range().map_or((f64::MIN, f64::MAX), |(least, greatest)| (least as f64, greatest as f64)),
    };
    match reduction {
        Reduction::Max => b.emit(x.maximum(least)),
        Reduction::Min => b.emit(x.minimum(greatest)),
        _ => Ok(x),
    }
}

/// `x` with the scalar `value` before and after one axis.
pub(super) fn pad_axis_with(
    b: &mut Builder,
    x: Value,
    axis: usize,
    [before, after]: [Expr; 2],
    value: Value,
) -> Result<Value> {
    let (before, after) = (b.on_axis(x, axis, before, 0)?, b.on_axis(x, axis, after, 0)?);
    b.pad(x, before.into_iter().zip(after).map(<[Expr; 2]>::from), value)
}

/// Whether every integer or boolean of type `narrow` is one of type `wide`.
pub(super) fn holds(wide: DType, narrow: DType) -> bool {
    let narrow = if narrow == DType::Bool { Some((0, 1)) } else { narrow.integer_range() };
    matches!((wide.integer_range(), narrow), (Some(wide), Some(narrow)) if wide.0 <= narrow.0 && narrow.1 <= wide.1)
}

/// Whether each element of the integer `x` is known to be an int32.
pub(super) fn fits_int32(g: &Graph, x: Value) -> bool {
    let is_small =
        |tensor: &Tensor| tensor.to_i64s().is_ok_and(|all| all.into_iter().all(|n| i32::try_from(n).is_ok()));
    holds(DType::I32, g.dtype(x))
        || g.def::<Cast>(x).is_some_and(|(_, [source])| holds(DType::I32, g.dtype(source)))
        || g.def::<ArgReduce>(x).is_some()
        || g.dtype(x) == DType::I64 && g.constant(x).is_some_and(is_small)
}

/// The integer `x` as int32, taken from before the cast that widened it if there is one.
pub(super) fn as_int32(b: &mut Builder, x: Value) -> Result<Value> {
    let source = b.def::<Cast>(x).map(|(_, [source])| source).filter(|&source| holds(b.dtype(x), b.dtype(source)));
    b.cast(source.unwrap_or(x), DType::I32)
}

/// Whether `op` only picks and arranges its data, so that any type of the same size or wider can carry it.
pub(super) fn only_moves(op: &Op) -> bool {
    use OpKind::*;
    op.kind().is_reshape()
        || matches!(op, Op::Resize(resize) if resize.interpolation == Interpolation::Nearest)
        || matches!(
            op.kind(),
            Select
                | Transpose
                | DynamicTranspose
                | Broadcast
                | Tile
                | Concat
                | Split
                | Pack
                | Slice
                | DynamicSlice
                | UpdateSlice
                | Pad
                | MirrorPad
                | Dilate
                | Reverse
                | ReverseSequence
                | SpaceToBatch
                | BatchToSpace
                | SpaceToDepth
                | DepthToSpace
                | Gather
                | GatherNd
                | OneHot
                | SetDiag
        )
}
