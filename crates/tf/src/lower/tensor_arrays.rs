//! TensorFlow 1's `TensorArray`, which is a handle and a `flow` number that orders the operators on it.
//!
//! Every change gives a new flow, so the flow becomes the list. The handle becomes a flag: whether the array may grow.

use super::lists;
use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("TensorArrayV3", "FILL", |cx| {
        let ([length], element_shape) = (cx.take()?, lists::shape_operand(cx, "element_shape")?);
        let grows = f64::from(cx.flag("dynamic_size")?);
        Ok([cx.scalar(DType::Bool, grows)?, lists::create(cx, "dtype", element_shape, length)?][..].into())
    })
    .limits("no gradients"),
    op("TensorArrayWriteV3", "DYNAMIC_UPDATE_SLICE", |cx| {
        let [handle, index, element, list] = cx.take()?;
        let grows = may_grow(cx, handle);
        lists::set(cx, list, index, element, grows)
    }),
    op("TensorArrayScatterV3", "a loop, unless the indices count up", |cx| {
        let [handle, indices, x, list] = cx.take()?;
        let grows = may_grow(cx, handle);
        lists::scatter(cx, list, indices, x, grows)
    }),
    op("TensorArraySplitV3", "RESHAPE, or a loop", |cx| {
        let [_, x, lengths, _] = cx.take()?;
        lists::split(cx, x, lengths)
    }),
    op("TensorArrayReadV3", "GATHER or SLICE", |cx| {
        let [_, index, list] = cx.take()?;
        cx.apply(ListGet {}, &[list, index])
    }),
    op("TensorArrayGatherV3", "GATHER, or removed", |cx| {
        let ([_, indices, list], declared) = (cx.take()?, lists::shape_operand(cx, "element_shape")?);
        lists::gather(cx, list, indices, declared)
    }),
    op_many("TensorArrayConcatV3", "RESHAPE, or GATHER_ND if the sizes differ", |cx| {
        let ([_, list], rest) = (cx.take()?, lists::shape_operand(cx, "element_shape_except0")?);
        let first = cx.vector([-1])?;
        let declared = if cx.rank(rest) == Some(1) { cx.concat(&[first, rest], 0)? } else { rest };
        lists::concat(cx, list, declared)
    }),
    op("TensorArraySizeV3", "a constant, or SHAPE", |cx| {
        let [_, list] = cx.take()?;
        cx.apply(ListLen {}, &[list])
    }),
    op_many("TensorArrayCloseV3", "dropped", |_| Ok(Values::new())),
];

/// Letting an array of fixed size grow only does without an error.
fn may_grow(cx: &Cx, handle: Value) -> bool {
    cx.splat(handle) != Some(0.0)
}
