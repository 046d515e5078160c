//! Matrix products, biases, normalisations and resizing.

use litemill_ir::{Float, Name};

use super::prelude::*;
use super::windows::is_channels_first;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("MatMul SparseMatMul", "FULLY_CONNECTED, or BATCH_MATMUL", matmul),
    op("BatchMatMul BatchMatMulV2 BatchMatMulV3", "FULLY_CONNECTED, or BATCH_MATMUL", batch_matmul),
    op("Einsum XlaEinsum", "FULLY_CONNECTED or BATCH_MATMUL, with TRANSPOSE", |cx| {
        let equation: Name = cx.attr("equation")?;
        cx.b.einsum(&equation, &cx.inputs)
    })
    .limits("known ranks"),
    op("BiasAdd BiasAddV1", "a layer's bias, or ADD", |cx| {
        let [x, bias] = cx.take()?;
        let bias = along_channels(cx, bias, x)?;
        cx.emit(x + bias)
    }),
    op_many("_FusedBatchNormEx", "a layer's weights, or MUL and ADD; RELU", |cx| {
        let (own, side_inputs) = cx.take_first::<5>()?;
        cx.inputs = own[..].into();
        let mut results = batch_norm(cx)?;
        let sum = side_inputs.iter().fold(Expr::from(results[0]), |sum, &side| sum + side);
        results[0] = match &*cx.text_or("activation_mode", "Identity")? {
            "Identity" => cx.emit(sum)?,
            "Relu" => cx.emit(sum.clamped(0.0, f64::INFINITY))?,
            other => bail!("there is no activation `{other}`"),
        };
        Ok(results)
    }),
    op_many("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "a layer's weights, or MUL and ADD", batch_norm),
    op("BatchNormWithGlobalNormalization", "a layer's weights, or MUL and ADD", |cx| {
        let ([x, mean, variance, offset, scale], epsilon) = (cx.take()?, cx.attr("variance_epsilon")?);
        let scale = if cx.flag("scale_after_normalization")? { scale.into() } else { Expr::Float(1.0) };
        normalise(cx, x, [mean, variance], scale, offset, epsilon)
    }),
    op("Softmax", "SOFTMAX", |cx| cx.direct(Softmax { log: false })),
    op("LogSoftmax", "LOG_SOFTMAX", |cx| cx.direct(Softmax { log: true })),
    op("LRN", "LOCAL_RESPONSE_NORMALIZATION", |cx| {
        let (radius, bias) = (cx.attr_or("depth_radius", 5)?, cx.attr_or("bias", Float(1.0))?);
        let (alpha, beta) = (cx.attr_or("alpha", Float(1.0))?, cx.attr_or("beta", Float(0.5))?);
        cx.direct(Lrn { radius, bias, alpha, beta })
    }),
    op("ResizeBilinear", "RESIZE_BILINEAR", |cx| resize(cx, Interpolation::Bilinear)),
    op("ResizeNearestNeighbor", "RESIZE_NEAREST_NEIGHBOR", |cx| resize(cx, Interpolation::Nearest)),
];

fn matmul(cx: &mut Cx) -> Result<Value> {
    let [x, y] = cx.take()?;
    let (transpose_x, transpose_y) = (cx.flag("transpose_a")?, cx.flag("transpose_b")?);
    let dtype = if cx.name() == "SparseMatMul" { DType::F32 } else { cx.dtype(x) };
    let mut matrix = |x| cx.with_rank(x, 2).and_then(|x| cx.cast(x, dtype));
    let operands = [matrix(x)?, matrix(y)?];
    cx.apply(MatMul { transpose_x, transpose_y }, &operands)
}

fn batch_matmul(cx: &mut Cx) -> Result<Value> {
    let [x, y] = cx.take()?;
    let (transpose_x, transpose_y, dtype) = (cx.flag("adj_x")?, cx.flag("adj_y")?, cx.attr_or("Tout", cx.dtype(x))?);
    let mut operand = |x: Value, is_adjoint| cx.emit(if is_adjoint { x.conj() } else { x.into() }.cast(dtype));
    let operands = [operand(x, transpose_x)?, operand(y, transpose_y)?];
    cx.apply(MatMul { transpose_x, transpose_y }, &operands)
}

/// A vector with an element for each channel, shaped to broadcast against `x` in the node's `data_format`.
fn along_channels(cx: &mut Cx, vector: Value, x: Value) -> Result<Value> {
    let spatial_rank = if is_channels_first(cx)? { cx.known_rank(x)?.saturating_sub(2) } else { 0 };
    cx.expand_dims(vector, 1..=spatial_rank)
}

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, with one product and one sum on `x`.
fn normalise(
    cx: &mut Cx,
    x: Value,
    [mean, variance]: [Value; 2],
    scale: Expr,
    offset: Value,
    epsilon: f64,
) -> Result<Value> {
    let factor = cx.emit((variance + epsilon).rsqrt() * scale)?;
    let shift = cx.emit(offset - mean * factor)?;
    let (factor, shift) = (along_channels(cx, factor, x)?, along_channels(cx, shift, x)?);
    cx.emit(x * factor + shift)
}

fn batch_norm(cx: &mut Cx) -> Result<Values> {
    let [input, scale, offset, mean, variance] = cx.take()?;
    let (epsilon, dtype) = (cx.attr_or("epsilon", 1e-4f32.into())?, cx.dtype(input));
    let x = cx.b.cast(input, cx.b.dtype(scale))?;
    let (y, running, used) = match cx.attr_or("is_training", true)? {
        true => batch_norm_of_batch(cx, x, [scale, offset, mean, variance], epsilon)?,
        false => {
            (normalise(cx, x, [mean, variance], scale.into(), offset, epsilon)?, [mean, variance], [mean, variance])
        }
    };
    let reserved = cx.zero(DType::F32)?;
    Ok([cx.cast(y, dtype)?].into_iter().chain(running).chain(used).chain([reserved]).collect())
}

/// Normalises by the batch's own moments. It also gives the updated running moments, and the batch's.
fn batch_norm_of_batch(
    cx: &mut Cx,
    x: Value,
    [scale, offset, old_mean, old_variance]: [Value; 4],
    epsilon: f64,
) -> Result<(Value, [Value; 2], [Value; 2])> {
    let rank = cx.rank(x).unwrap_or(cx.text_or("data_format", "NHWC")?.len());
    let (x, channels) = (cx.with_rank(x, rank)?, if is_channels_first(cx)? { 1 } else { rank.saturating_sub(1) });
    let axes: Vec<usize> = (0..rank).filter(|&axis| axis != channels).collect();
    let mean = cx.reduce(Reduction::Mean, x, axes.clone(), true)?;
    let squares = cx.apply(BinaryFn::SquaredDifference, &[x, mean])?;
    let variance = cx.reduce(Reduction::Mean, squares, axes.clone(), true)?;
    let (scale, offset) = (along_channels(cx, scale, x)?, along_channels(cx, offset, x)?);
    let y = cx.emit((x - mean) * (variance + epsilon).rsqrt() * scale + offset)?;

    let (mean, variance) = (cx.squeeze(mean, axes.clone())?, cx.squeeze(variance, axes.clone())?);
    let count = Expr::product(axes.into_iter().map(|axis| x.size(axis))).cast(cx.dtype(x));
    let unbiased = cx.emit(variance * (count.clone() / (count - 1.0).maximum(1.0)))?;
    let running = match cx.attr_or("exponential_avg_factor", 1.0)? {
        1.0 => [mean, unbiased],
        rate => {
            [cx.emit(old_mean * (1.0 - rate) + mean * rate)?, cx.emit(old_variance * (1.0 - rate) + unbiased * rate)?]
        }
    };
    Ok((y, running, [mean, variance]))
}

/// Where a resizing node's output pixels lie.
pub(super) fn sampling(cx: &Cx) -> Result<Sampling> {
    match (cx.flag("align_corners")?, cx.flag("half_pixel_centers")?) {
        (false, false) => Ok(Sampling::Asymmetric),
        (true, false) => Ok(Sampling::AlignCorners),
        (false, true) => Ok(Sampling::HalfPixel),
        (true, true) => bail!("`align_corners` and `half_pixel_centers` exclude each other"),
    }
}

fn resize(cx: &mut Cx, interpolation: Interpolation) -> Result<Value> {
    let ([x, size], sampling) = (cx.take()?, sampling(cx)?);
    let x = cx.with_rank(x, 4)?;
    let x = if interpolation == Interpolation::Bilinear { cx.cast(x, DType::F32)? } else { x };
    cx.apply(Resize { interpolation, sampling }, &[x, size])
}
