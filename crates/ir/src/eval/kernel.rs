//! The kernel of each operator.

use litemill_kernels::{self as kernels, Sliding, Suppression, activate, integers, naturals};

use crate::ops::*;
use crate::{DType, Error, Op, Result, Tensor, bail, ensure};

/// Computes an operator that [is foldable](crate::OpKind::is_foldable).
pub fn apply(op: &Op, args: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(match (op, args) {
        (Op::Split(op), [x, sizes]) => {
            ensure!(sizes.len() == op.count, "{} sizes do not make {} parts", sizes.len(), op.count);
            kernels::split(x, &integers(sizes)?, op.axis)?
        }
        (Op::Unique(_), [x]) => <[_; 2]>::from(kernels::unique(x)?).into(),
        (Op::TopK(_), [x, k]) => <[_; 2]>::from(kernels::top_k(x, natural(k)?)?).into(),
        (Op::Nms(_), [boxes, scores, limit, iou_threshold, score_threshold, sigma]) => {
            let suppression = Suppression {
                limit: natural(limit)?,
                iou_threshold: float(iou_threshold)?,
                score_threshold: float(score_threshold)?,
                sigma: float(sigma)?,
            };
            kernels::nms(boxes, scores, suppression)?.into()
        }
        (Op::Lstm(op), [x, hidden, cell, input, recurrent, bias, projection, scales]) => {
            let weights =
                kernels::LstmWeights { input, recurrent, bias, projection, scales, cell_clip: op.cell_clip.0 };
            kernels::lstm(x, hidden, cell, &weights)?.into()
        }
        _ => vec![sole_result(op, args)?],
    })
}

fn sole_result(op: &Op, args: &[Tensor]) -> Result<Tensor> {
    let result = match (op, args) {
        (Op::Const(op), []) => Ok(op.value.clone()),
        (Op::ShapeOf(_), [x]) => Ok(size_vector(DType::I32, x.shape())?),
        (Op::Range(_), [start, limit, step]) => kernels::range(start, limit, step),

        (Op::Unary(op), [x]) => kernels::unary(op.function, x),
        (Op::Binary(op), [x, y]) => activate(kernels::binary(op.function, x, y)?, op.activation),
        (Op::Compare(op), [x, y]) => kernels::compare(op.comparison, x, y),
        (Op::Select(_), [condition, x, y]) => kernels::select(condition, x, y),
        (Op::Clamp(op), [x]) => kernels::clamp(x, op.min.0, op.max.0),
        (Op::Cast(op), [x]) => kernels::cast(x, op.to),
        (Op::Bitcast(op), [x]) => kernels::bitcast(x, op.to),
        (Op::LeakyRelu(op), [x]) => kernels::leaky_relu(x, op.alpha.0),
        (Op::Prelu(_), [x, alpha]) => kernels::prelu(x, alpha),
        (Op::Gelu(op), [x]) => kernels::gelu(x, op.approximate),
        (Op::Bucketize(op), [x]) => kernels::bucketize(x, &op.boundaries.iter().map(|at| at.0).collect::<Vec<_>>()),

        (Op::Reshape(_), [x, shape]) => kernels::reshape(x, &integers(shape)?),
        (Op::ExpandDims(op), [x]) => kernels::expand_dims(x, &op.axes),
        (Op::Squeeze(op), [x]) => kernels::squeeze(x, &op.axes),
        (Op::Transpose(op), [x]) => kernels::transpose(x, &op.permutation),
        (Op::DynamicTranspose(_), [x, permutation]) => kernels::transpose(x, &axes(permutation, x.rank())?),
        (Op::Broadcast(_), [x, shape]) => kernels::broadcast(x, &naturals(shape)?),
        (Op::BroadcastShapes(_), [a, b]) => {
            Ok(size_vector(a.dtype(), &kernels::broadcast_shapes(&naturals(a)?, &naturals(b)?)?)?)
        }
        (Op::Tile(_), [x, multiples]) => kernels::tile(x, &naturals(multiples)?),
        (Op::Concat(op), parts) => kernels::concat(parts, op.axis),
        (Op::Pack(op), parts) => kernels::pack(parts, op.axis),
        (Op::Slice(_), [x, begin, end, step]) => {
            kernels::slice(x, &integers(begin)?, &integers(end)?, &integers(step)?)
        }
        (Op::DynamicSlice(_), [x, begin, size]) => kernels::dynamic_slice(x, &naturals(begin)?, &integers(size)?),
        (Op::UpdateSlice(_), [x, update, begin]) => kernels::update_slice(x, update, &integers(begin)?),
        (Op::Pad(_), [x, amounts, value]) => kernels::pad(x, &pairs(amounts)?, value),
        (Op::MirrorPad(op), [x, amounts]) => kernels::mirror_pad(x, &pairs(amounts)?, op.mode),
        (Op::Dilate(op), [x, value]) => kernels::dilate(x, &op.factors, value),
        (Op::Reverse(op), [x]) => kernels::reverse(x, &op.axes),
        (Op::ReverseSequence(op), [x, lengths]) => kernels::reverse_sequence(x, lengths, op.axis, op.batch_axis),
        (Op::SpaceToBatch(_), [x, block, amounts]) => kernels::space_to_batch(x, &naturals(block)?, &pairs(amounts)?),
        (Op::BatchToSpace(_), [x, block, crops]) => kernels::batch_to_space(x, &naturals(block)?, &pairs(crops)?),
        (Op::SpaceToDepth(op), [x]) => kernels::space_to_depth(x, op.block),
        (Op::DepthToSpace(op), [x]) => kernels::depth_to_space(x, op.block),

        (Op::Gather(op), [x, indices]) => kernels::gather(x, indices, op.axis, op.batch_dims),
        (Op::GatherNd(_), [x, indices]) => kernels::gather_nd(x, indices),
        (Op::ScatterNd(_), [indices, updates, shape]) => kernels::scatter_nd(indices, updates, &naturals(shape)?),
        (Op::SegmentReduce(op), [x, ids, count]) => kernels::segment_reduce(op.reduction, x, ids, natural(count)?),
        (Op::OneHot(op), [indices, depth, on, off]) => kernels::one_hot(indices, natural(depth)?, on, off, op.axis),
        (Op::NonZero(_), [x]) => kernels::non_zero(x),
        (Op::SetDiag(_), [x, diagonal]) => kernels::set_diag(x, diagonal),

        (Op::Reduce(op), [x]) => kernels::reduce(op.reduction, x, &op.axes, op.keep_dims),
        (Op::DynamicReduce(op), [x, reduced]) => {
            let mut reduced = axes(reduced, x.rank())?;
            reduced.sort_unstable();
            reduced.dedup();
            kernels::reduce(op.reduction, x, &reduced, op.keep_dims)
        }
        (Op::ArgReduce(op), [x]) => kernels::arg_reduce(op.extremum, x, op.axis, op.dtype),
        (Op::Cumulative(op), [x]) => kernels::cumulative(op.reduction, x, op.axis, op.exclusive, op.reverse),
        (Op::Pool(op), [x]) => {
            activate(kernels::pool(op.function, x, &op.window, &op.strides, &op.padding)?, op.activation)
        }

        (Op::MatMul(op), [x, y]) => kernels::matmul(x, y, op.transpose_x, op.transpose_y),
        (Op::Dense(op), [x, w, bias]) => activate(kernels::dense(x, w, bias)?, op.activation),
        (Op::Conv(Conv { layout, strides, dilations, padding, activation }), [x, w, bias]) => {
            activate(kernels::conv(x, w, bias, *layout, Sliding { strides, dilations, padding })?, *activation)
        }
        (Op::ConvTranspose(ConvTranspose { layout, strides, dilations, padding, activation }), [x, w, bias, shape]) => {
            let sliding = Sliding { strides, dilations, padding };
            activate(kernels::conv_transpose(x, w, bias, &naturals(shape)?, *layout, sliding)?, *activation)
        }
        (Op::Fft(op), [x]) => kernels::fft(op.kind, x, &op.lengths),

        (Op::Softmax(op), [x]) => kernels::softmax(x, op.log),
        (Op::Normalize(op), [x]) => kernels::normalize(op.kind, x, op.epsilon.0),
        (Op::Lrn(op), [x]) => kernels::lrn(x, op.radius, op.bias.0, op.alpha.0, op.beta.0),
        (Op::Resize(op), [x, size]) => kernels::resize(x, exactly(naturals(size)?)?, op.interpolation, op.sampling),

        (Op::Quantize(op), [x]) => kernels::quantize(x, &op.to, op.rounding),
        (Op::Dequantize(op), [x]) => kernels::dequantize(x, &op.from),
        (Op::RoundDynamic(op), [x]) => kernels::round_dynamic(x, op.span, op.symmetric),

        _ => bail!("`{}` of {} operands can't be evaluated on its own", op.kind(), args.len()),
    };
    Ok(result?)
}

fn exactly<T, const N: usize>(values: Vec<T>) -> Result<[T; N]> {
    values.try_into().map_err(|values: Vec<T>| Error::new(format!("expected {N} elements, found {}", values.len())))
}

pub(super) fn natural(scalar: &Tensor) -> Result<usize> {
    exactly(naturals(scalar)?).map(|[value]| value)
}

fn float(scalar: &Tensor) -> Result<f32> {
    exactly(scalar.to_f64s()?).map(|[value]| value as f32)
}

fn pairs(amounts: &Tensor) -> Result<Vec<[usize; 2]>> {
    ensure!(matches!(amounts.shape(), [_, 2]), "expected pairs of amounts, found shape {:?}", amounts.shape());
    Ok(naturals(amounts)?.as_chunks().0.to_vec())
}

/// Axes of a tensor of `rank`, where negative ones count from the end.
fn axes(axes: &Tensor, rank: usize) -> Result<Vec<usize>> {
    let resolve = |axis: i64| {
        let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
        resolved.map_err(|_| Error::new(format!("a tensor of rank {rank} has no axis {axis}")))
    };
    integers(axes)?.into_iter().map(resolve).collect()
}

fn size_vector(dtype: DType, sizes: &[usize]) -> Result<Tensor> {
    let greatest = dtype.integer_range().map_or(0, |(_, greatest)| greatest);
    ensure!(sizes.iter().all(|&size| size as i128 <= greatest), "shape {sizes:?} does not fit in {dtype}");
    Ok(Tensor::from_i64s(dtype, &[sizes.len()], sizes.iter().map(|&size| size as i64))?)
}
