//! Operators that read, write or find elements by index.

use super::*;
use crate::ops::*;

fn check_integers(cx: &Context, indices: Value) -> Result<()> {
    cx.check_dtype(indices, DType::is_integer, "integer indices")
}

impl Infer for Gather {
    fn infer(&self, cx: &Context, [x, indices]: [Value; 2]) -> Result<Types> {
        let Self { axis, batch_dims } = *self;
        check_integers(cx, indices)?;
        ensure!(batch_dims <= axis, "the axis {axis} is one of the {batch_dims} batch axes");
        cx.check_min_rank(x, axis + 1)?;
        cx.check_min_rank(indices, batch_dims)?;
        let (Some(dims), Some(picked)) = (cx.dims(x), cx.dims(indices)) else { return cx.like(x, Shape::Unranked) };
        let mut result: Dims =
            dims.iter().zip(&picked[..batch_dims]).map(|(a, b)| unify(a, b)).collect::<Result<_>>()?;
        result.extend([&dims[batch_dims..axis], &picked[batch_dims..], &dims[axis + 1..]].concat());
        cx.like(x, Shape::Ranked(result))
    }
}

/// The shape of what `indices` picks from a tensor of shape `whole`.
fn picked_shape(cx: &Context, whole: &Shape, indices: Value) -> Result<Shape> {
    check_integers(cx, indices)?;
    cx.check_min_rank(indices, 1)?;
    let (Some(dims), Some([lead @ .., depth])) = (whole.dims(), cx.dims(indices)) else { return Ok(Shape::Unranked) };
    let Some(depth) = depth.size() else { return Ok(Shape::Unranked) };
    ensure!(depth <= dims.len(), "indices of {depth} coordinates don't fit a tensor of shape {whole}");
    Ok(lead.iter().chain(&dims[depth..]).collect())
}

impl Infer for GatherNd {
    fn infer(&self, cx: &Context, [x, indices]: [Value; 2]) -> Result<Types> {
        cx.like(x, picked_shape(cx, cx.shape(x), indices)?)
    }
}

impl Infer for ScatterNd {
    fn infer(&self, cx: &Context, [indices, updates, shape]: [Value; 3]) -> Result<Types> {
        let shape = cx.shape_from(shape)?;
        unify_shapes(&picked_shape(cx, &shape, indices)?, cx.shape(updates))?;
        cx.like(updates, shape)
    }
}

impl Infer for SegmentReduce {
    fn infer(&self, cx: &Context, [x, ids, count]: [Value; 3]) -> Result<Types> {
        check_integers(cx, ids)?;
        let count = cx.int_scalar(count)?;
        let Some(lead) = cx.dims(ids) else { return cx.like(x, Shape::Unranked) };
        cx.check_min_rank(x, lead.len())?;
        cx.resized(x, |dims| {
            dims.drain(..lead.len()).zip(lead).try_for_each(|(a, b)| unify(&a, b).map(drop))?;
            dims.insert(0, count);
            Ok(())
        })
    }
}

impl Infer for OneHot {
    fn infer(&self, cx: &Context, [indices, depth, on, off]: [Value; 4]) -> Result<Types> {
        check_integers(cx, indices)?;
        cx.check_scalars(&[on, off])?;
        let (depth, mut shape) = (cx.int_scalar(depth)?, cx.shape(indices).clone());
        if let Shape::Ranked(dims) = &mut shape {
            check_axis(self.axis, dims.len() + 1)?;
            dims.insert(self.axis, depth);
        }
        tensor(cx.common_dtype(&[on, off])?, shape)
    }
}

impl Infer for NonZero {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        tensor(DType::I64, Shape::from_iter([None, cx.rank(x)]))
    }
}

impl Infer for Unique {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        let positions = Type::tensor(DType::I32, Shape::Ranked(cx.dims_of_rank(x, 1)?));
        Ok(smallvec![Type::tensor(cx.dtype(x), Shape::of_rank(1)), positions])
    }
}

impl Infer for TopK {
    fn infer(&self, cx: &Context, [x, k]: [Value; 2]) -> Result<Types> {
        cx.check_min_rank(x, 1)?;
        let (k, mut shape) = (cx.int_scalar(k)?, cx.shape(x).clone());
        if let Shape::Ranked(dims) = &mut shape
            && let Some(last) = dims.last_mut()
        {
            ensure!((&*last - &k).fixed().is_none_or(|spare| spare >= 0), "can't take the top {k} of {last}");
            *last = k;
        }
        Ok(smallvec![Type::tensor(cx.dtype(x), shape.clone()), Type::tensor(DType::I32, shape)])
    }
}

impl Infer for SetDiag {
    fn infer(&self, cx: &Context, [x, diagonal]: [Value; 2]) -> Result<Types> {
        cx.common_dtype(&[x, diagonal])?;
        cx.check_min_rank(x, 2)?;
        if let Some([batch @ .., rows, columns]) = cx.dims(x) {
            unify_shapes(&batch.iter().chain([&rows.minimum(columns)]).collect(), cx.shape(diagonal))?;
        }
        cx.same_as(x)
    }
}

impl Infer for Nms {
    fn infer(&self, cx: &Context, [boxes, scores, limit, iou, least, sigma]: [Value; 6]) -> Result<Types> {
        cx.check_float(boxes)?;
        cx.check_scalars(&[iou, least, sigma])?;
        let dtype = cx.common_dtype(&[boxes, scores, iou, least, sigma])?;
        unify_shapes(cx.shape(boxes), &Shape::from_iter([cx.dims_of_rank(scores, 1)?[0].clone(), Dim::Fixed(4)]))?;
        let kept = Shape::from_iter([cx.int_scalar(limit)?]);
        Ok(smallvec![Type::tensor(DType::I32, kept.clone()), Type::tensor(dtype, kept), Type::scalar(DType::I32)])
    }
}
