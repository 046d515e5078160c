//! Losses, and the gradients of elementwise and layout operators, for training on the device.

use super::arithmetic::{SELU_ALPHA, SELU_SCALE};
use super::idioms::*;
use super::layout::mirror_pad;
use super::prelude::*;
use super::slices::strided_slice;
use super::windows::is_channels_first;

const ARITHMETIC: &str = "arithmetic";
const SELECT: &str = "SELECT_V2";

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("SoftmaxCrossEntropyWithLogits", "LOG_SOFTMAX, SUM", cross_entropy),
    op_many("SparseSoftmaxCrossEntropyWithLogits", "LOG_SOFTMAX, GATHER", sparse_cross_entropy),
    op("ReluGrad", SELECT, |cx| chain(cx, |dy, x| x.greater(0).select(dy, 0))),
    op("Relu6Grad", SELECT, |cx| chain(cx, |dy, x| (x.greater(0) & x.less(6)).select(dy, 0))),
    op("LeakyReluGrad", SELECT, |cx| {
        let alpha: f64 = cx.attr_or("alpha", 0.2f32.into())?;
        chain(cx, |dy, x| x.greater(0).select(dy, dy * alpha))
    }),
    op("EluGrad", ARITHMETIC, |cx| chain(cx, |dy, y| dy * (y.minimum(0) + 1))),
    op("SeluGrad", SELECT, |cx| chain(cx, |dy, y| dy * y.less(0).select(y + SELU_SCALE * SELU_ALPHA, SELU_SCALE))),
    op("SoftplusGrad", "LOGISTIC, MUL", |cx| chain(cx, |dy, x| dy * x.sigmoid())),
    op("SoftsignGrad", ARITHMETIC, |cx| chain(cx, |dy, x| dy / (x.abs() + 1).square())),
    op("SigmoidGrad", ARITHMETIC, |cx| chain(cx, |y, dy| dy * (y * (1.0 - y)).conj())),
    op("TanhGrad", ARITHMETIC, |cx| chain(cx, |y, dy| dy * (1.0 - y.square()).conj())),
    op("SqrtGrad", ARITHMETIC, |cx| chain(cx, |y, dy| dy * 0.5 / y.conj())),
    op("RsqrtGrad", ARITHMETIC, |cx| chain(cx, |y, dy| dy * y.conj() * y.conj().square() * -0.5)),
    op("ReciprocalGrad InvGrad", ARITHMETIC, |cx| chain(cx, |y, dy| -dy * y.conj().square())),
    op("BiasAddGrad", "SUM", |cx| {
        let [gradient] = cx.take()?;
        let axes = all_but_channels(cx, gradient)?;
        cx.reduce(Reduction::Sum, gradient, axes, false)
    }),
    op_many("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", "SUM and arithmetic", batch_norm_gradient),
    op_many("BroadcastGradientArgs", "constants, or WHERE", broadcast_axes),
    op_many("ConcatOffset", "constants, or ADD", concat_offsets),
    op("StridedSliceGrad", "SCATTER_ND", |cx| {
        let [shape, begin, end, step, gradient] = cx.take()?;
        let sizes = entries(cx, shape)?;
        let positions = own_positions(cx, &sizes)?;
        let picked = strided_slice(cx, positions, [begin, end, step])?;
        add_at(cx, gradient, picked, &sizes)
    }),
    op("MirrorPadGrad", "MIRROR_PAD of the positions, SCATTER_ND", mirror_pad_gradient),
    op("LRNGrad", "AVERAGE_POOL_2D and arithmetic", response_gradient),
];

fn chain(cx: &mut Cx, formula: impl FnOnce(Value, Value) -> Expr) -> Result<Value> {
    let [first, second] = cx.take()?;
    cx.emit(formula(first, second))
}

fn cross_entropy(cx: &mut Cx) -> Result<Values> {
    let ([logits, labels], b) = (cx.take()?, &mut cx.b);
    let shapes = [b.shape_of(logits)?, b.shape_of(labels)?];
    let shape = b.apply(BroadcastShapes {}, &shapes)?;
    let logits = b.broadcast(logits, shape).and_then(|logits| b.with_rank(logits, 2))?;
    let (logs, chances) = (b.apply(Softmax { log: true }, &[logits])?, b.apply(Softmax { log: false }, &[logits])?);
    let likelihood = sum(b, labels * logs, 1)?;
    outputs([b.emit(-likelihood)?, b.emit(chances - labels)?])
}

fn sparse_cross_entropy(cx: &mut Cx) -> Result<Values> {
    let ([logits, labels], b) = (cx.take()?, &mut cx.b);
    let (logits, labels) = (b.with_rank(logits, 2)?, b.with_rank(labels, 1)?);
    let (logs, chances) = (b.apply(Softmax { log: true }, &[logits])?, b.apply(Softmax { log: false }, &[logits])?);
    let (labels, classes) = (widen(b, labels.cast(DType::I32), 2)?, b.iota(logits.size(1))?);
    let likelihood = b.apply(Gather { axis: 1, batch_dims: 1 }, &[logs, labels])?;
    let likelihood = b.squeeze(likelihood, [1])?;
    outputs([b.emit(-likelihood)?, b.emit(chances - labels.equal(classes).cast(b.dtype(logits)))?])
}

fn all_but_channels(cx: &Cx, x: Value) -> Result<Vec<usize>> {
    let rank = rank_from(cx, x, 1)?;
    let channels = if is_channels_first(cx)? { 1 } else { rank - 1 };
    Ok((0..rank).filter(|&axis| axis != channels).collect())
}

fn batch_norm_gradient(cx: &mut Cx) -> Result<Values> {
    let ([gradient, x, scale, mean, variance], _) = cx.take_first()?;
    let (epsilon, is_training) = (cx.attr_or::<f64>("epsilon", 1e-4f32.into())?, cx.attr_or("is_training", true)?);
    let (axes, dtype, b) = (all_but_channels(cx, x)?, cx.dtype(x), &mut cx.b);
    let inner = b.dtype(scale);
    let [scale, mean, variance] = [scale, mean, variance].map(|vector| b.expand_dims(vector, axes.clone()));
    let (gradient, precision) = (b.cast(gradient, inner)?, b.emit((variance? + epsilon).rsqrt())?);
    let normal = b.emit((x.cast(inner) - mean?) * precision)?;
    let weighted = b.emit(gradient * normal)?;
    let [of_scale, of_offset] = [weighted, gradient].map(|terms| b.reduce(Reduction::Sum, terms, axes.clone(), true));
    let (of_scale, of_offset) = (of_scale?, of_offset?);
    let count = Expr::product(axes.iter().map(|&axis| x.size(axis))).cast(inner);
    let centred = match is_training {
        true => gradient - of_offset / count.clone() - normal * (of_scale / count),
        false => gradient.into(),
    };
    let (of_x, reserved) = (b.emit((centred * (scale? * precision)).cast(dtype))?, b.full(inner, 0.0, [0])?);
    outputs([of_x, b.squeeze(of_scale, axes.clone())?, b.squeeze(of_offset, axes)?, reserved, reserved])
}

/// The axes of size one in each shape, once both have one rank. Equal shapes have none.
fn broadcast_axes(cx: &mut Cx) -> Result<Values> {
    let (shapes @ [x, y], b) = (cx.take()?, &mut cx.b);
    let (dtype, rank) = (b.dtype(x), b.emit(x.size(0).maximum(y.size(0)))?);
    if b.elements(x).is_some_and(|dims| dims.iter().all(|dim| dim.is_known()) && b.elements(y) == Some(dims)) {
        return outputs([b.full(dtype, 0.0, [0])?; 2]);
    }
    let one = b.scalar(dtype, 1.0)?;
    let [x, y] = shapes.map(|shape| b.pad(shape, [[rank - shape.size(0), Expr::Int(0)]], one));
    let padded @ [x, y] = [x?, y?];
    let mut may_differ = b.emit(shapes[0].size(0).not_equal(shapes[1].size(0)))?;
    if b.splat(may_differ) != Some(1.0) {
        let differences = sum(b, x.not_equal(y).cast(DType::I32), 0)?;
        may_differ = b.emit(may_differ | differences.greater(0))?;
    }
    padded
        .into_iter()
        .map(|shape| positions_where(b, shape.equal(1) & may_differ).and_then(|axes| b.cast(axes, dtype)))
        .collect()
}

fn concat_offsets(cx: &mut Cx) -> Result<Values> {
    let (([axis, first], _), b) = (cx.take_first()?, &mut cx.b);
    let axes = b.iota(first.size(0))?;
    let step = b.emit(axes.equal(axis.floor_mod(first.size(0))).cast(b.dtype(first)))?;
    let mut offsets = Values::from_elem(b.zeros_like(first)?, 1);
    for (at, &shape) in cx.inputs[1..cx.inputs.len() - 1].iter().enumerate() {
        offsets.push(b.emit(offsets[at] + shape * step)?);
    }
    Ok(offsets)
}

fn mirror_pad_gradient(cx: &mut Cx) -> Result<Value> {
    let ([gradient, amounts], pad, b) = (cx.take()?, mirror_pad(cx)?, &mut cx.b);
    let (padded, added) = (b.shape_of(gradient)?, sum(b, amounts.cast(DType::I32), 1)?);
    let sizes = b.emit(padded - added).and_then(|shape| entries(b, shape))?;
    let positions = own_positions(b, &sizes)?;
    let sources = b.apply(pad, &[positions, amounts])?;
    add_at(b, gradient, sources, &sizes)
}

fn response_gradient(cx: &mut Cx) -> Result<Value> {
    let ([gradient, x, y], radius) = (cx.take()?, cx.attr_or::<usize>("depth_radius", 5)?);
    let (bias, alpha, beta): (f64, f64, f64) =
        (cx.attr_or("bias", 1.0)?, cx.attr_or("alpha", 1.0)?, cx.attr_or("beta", 0.5)?);
    let sum_nearby = |b: &mut Builder, terms: Expr| -> Result<Expr> {
        let terms = b.emit(terms).and_then(|terms| b.pad_axis(terms, 3, radius, radius))?;
        let lines = merge_leading(b, terms, 3).and_then(|lines| b.expand_dims(lines, [1, 3]))?;
        let (window, strides) = (vec![1, 2 * radius + 1], vec![1, 1]);
        let pool =
            Pool { function: PoolFn::Average, window, strides, padding: Padding::Valid, activation: Activation::None };
        let means = b.apply(pool, &[lines])?;
        Ok(b.reshape_like(means, x)? * (2 * radius + 1))
    };
    let norm = sum_nearby(cx, x.square()).and_then(|energy| cx.emit(energy * alpha + bias))?;
    let shared = sum_nearby(cx, gradient * y / norm)?;
    cx.emit(gradient * norm.pow(-beta) - x * shared * (2.0 * alpha * beta))
}
