//! Normalisations and rescaling.

use super::activations::along_last;
use super::prelude::*;

pub const ROWS: &[Row] = &[
    row("BatchNormalization BatchNormalizationV1 SyncBatchNormalization", |cx| in_float32(cx, batch))
        .weights("gamma?scale beta?center | moving_mean moving_variance")
        .keeps_mask(),
    row("LayerNormalization", |cx| in_float32(cx, layer))
        .weights("gamma?scale beta?center?rms_scaling!=true")
        .keeps_mask(),
    row("GroupNormalization", |cx| in_float32(cx, group)).weights("gamma?scale beta?center").keeps_mask(),
    row("RMSNormalization", |cx| in_float32(cx, root_mean_square)).weights("scale"),
    row("UnitNormalization", |cx| in_float32(cx, unit)).keeps_mask(),
    row("Normalization", standardise).weights("| mean?mean=none variance?mean=none count?mean=none").keeps_mask(),
    row("Rescaling", |cx| {
        let x = cx.float_input()?;
        let [scale, offset] = ["scale", "offset"].map(|key| cx.value_of(cx.layer.config.get(key), Some(cx.dtype(x))));
        cx.emit(x * scale? + offset?)
    })
    .keeps_mask(),
];

/// Keras normalises 16-bit floats in float32.
fn in_float32(cx: &mut Call, normalise: fn(&mut Call, Value) -> Result<Value>) -> Result<Value> {
    let x = cx.float_input()?;
    let dtype = cx.dtype(x);
    let wide = cx.cast(x, dtype.max(DType::F32))?;
    let y = normalise(cx, wide)?;
    cx.cast(y, dtype)
}

/// Shapes `weight`, which has the sizes of `x` along `axes`, to broadcast against `x`.
fn along(b: &mut Builder, weight: Value, x: Value, axes: &[usize]) -> Result<Value> {
    let spanned = axes.first().map_or(0..0, |&first| first..b.rank(x).unwrap_or(0));
    if b.shape(weight).element_count() == Some(1) {
        return b.reshape(weight, [0; 0]);
    }
    b.reshape(weight, spanned.map(|axis| if axes.contains(&axis) { x.size(axis) } else { Expr::Int(1) }).collect_vec())
}

/// The weight `name` along `axes`, or `neutral` if the layer has none.
fn weight_along(cx: &mut Call, name: &str, neutral: f64, x: Value, axes: &[usize]) -> Result<Value> {
    match cx.optional_weight(name, cx.dtype(x))? {
        Some(weight) => along(cx, weight, x, axes),
        None => cx.b.scalar(cx.b.dtype(x), neutral),
    }
}

fn scale_and_shift(cx: &mut Call, x: Value, axes: &[usize]) -> Result<Value> {
    let (gamma, beta) = (weight_along(cx, "gamma", 1.0, x, axes)?, weight_along(cx, "beta", 0.0, x, axes)?);
    cx.emit(x * gamma + beta)
}

fn variance(b: &mut Builder, x: Value, axes: &[usize]) -> Result<[Value; 2]> {
    let mean = b.reduce(Reduction::Mean, x, axes.to_vec(), true)?;
    let squares = b.apply(BinaryFn::SquaredDifference, &[x, mean])?;
    Ok([mean, b.reduce(Reduction::Mean, squares, axes.to_vec(), true)?])
}

fn standardised(b: &mut Builder, x: Value, axes: &[usize], epsilon: f64) -> Result<Value> {
    let rank = b.known_rank(x)?;
    if axes.iter().copied().eq(rank - axes.len().min(rank)..rank) {
        return along_last(b, x, axes, |b, x| {
            b.apply(Normalize { kind: NormKind::Layer, epsilon: Float(epsilon) }, &[x])
        });
    }
    let [mean, variance] = variance(b, x, axes)?;
    b.emit((x - mean) * (variance + epsilon).rsqrt())
}

fn batch(cx: &mut Call, x: Value) -> Result<Value> {
    let is_virtual = cx.setting::<Option<usize>>("virtual_batch_size")?.is_some();
    // Keras 2 saves the axes of virtual batches with one more axis in front.
    let real = |axis: i64| cx.axis(x, axis - i64::from(is_virtual && axis > 0), 0);
    let mut axes: Vec<usize> = cx.setting_or("axis", vec![-1])?.into_iter().map(real).try_collect()?;
    axes.sort_unstable();
    let epsilon = cx.setting_or("epsilon", 1e-3)?;
    if cx.flag("training")? && *cx.layer.config.get("trainable") != Data::Bool(false) {
        let is_plain = cx.mask().is_none() && !is_virtual && !cx.flag("renorm")?;
        ensure!(is_plain, "it is called with `training=True`, and has a mask, `renorm` or virtual batches");
        let others = (0..cx.known_rank(x)?).filter(|axis| !axes.contains(axis)).collect_vec();
        let y = standardised(cx, x, &others, epsilon)?;
        return scale_and_shift(cx, y, &axes);
    }
    let mut weight = |name, neutral| weight_along(cx, name, neutral, x, &axes);
    let (gamma, beta) = (weight("gamma", 1.0)?, weight("beta", 0.0)?);
    let (mean, variance) = (weight("moving_mean", 0.0)?, weight("moving_variance", 1.0)?);
    let factor = cx.emit((variance + epsilon).rsqrt() * gamma)?;
    cx.emit(x * factor + (beta - mean * factor))
}

fn layer(cx: &mut Call, x: Value) -> Result<Value> {
    let (axes, epsilon) = (cx.axes(x, &[-1])?, cx.setting_or("epsilon", 1e-3)?);
    let y = match cx.flag("rms_scaling")? {
        true => variance(cx, x, &axes).and_then(|[_, variance]| cx.emit(x * (variance + epsilon).rsqrt()))?,
        false => standardised(cx, x, &axes, epsilon)?,
    };
    scale_and_shift(cx, y, &axes)
}

fn group(cx: &mut Call, x: Value) -> Result<Value> {
    ensure!(!cx.is_keras_2() || cx.mask().is_none(), "a mask is not supported");
    let (axis, rank) = (cx.axis(x, cx.setting_or("axis", -1)?, 0)?, cx.known_rank(x)?);
    let groups = match cx.setting_or("groups", 32i64)? {
        -1 => x.size(axis),
        count => count.into(),
    };
    let mut shape = cx.size_exprs(x)?;
    shape.splice(axis..=axis, [groups.clone(), x.size(axis).floor_div(groups)]);
    let (grouped, epsilon) = (cx.reshape(x, shape)?, cx.setting_or("epsilon", 1e-3)?);
    let y = standardised(cx, grouped, &(1..=rank).filter(|&other| other != axis).collect_vec(), epsilon)?;
    let y = cx.reshape_like(y, x)?;
    scale_and_shift(cx, y, &[axis])
}

fn root_mean_square(cx: &mut Call, x: Value) -> Result<Value> {
    let (axes, epsilon, squares) = (cx.axes(x, &[-1])?, cx.setting_or("epsilon", 1e-6)?, cx.emit(x.square())?);
    let (mean, scale) = (cx.reduce(Reduction::Mean, squares, axes, true)?, cx.weight("scale", cx.dtype(x))?);
    cx.emit(x * (mean + epsilon).rsqrt() * scale)
}

/// Scales `x` to length 1 along `axes`, unless its squared length is below `epsilon`.
pub fn unit_length(b: &mut Builder, x: Value, axes: &[usize], epsilon: f64) -> Result<Value> {
    let squares = b.emit(x.square())?;
    let sum = b.reduce(Reduction::Sum, squares, axes.to_vec(), true)?;
    b.emit(x * sum.maximum(epsilon).rsqrt())
}

fn unit(cx: &mut Call, x: Value) -> Result<Value> {
    let (axes, epsilon) = (cx.axes(x, &[-1])?, if cx.is_keras_2() { 1e-12 } else { 1e-24 });
    unit_length(cx, x, &axes, epsilon)
}

fn standardise(cx: &mut Call) -> Result<Value> {
    const LEAST_DEVIATION: f64 = 1e-7;
    let x = cx.float_input()?;
    let (axes, dtype) = (cx.axes(x, &[])?, cx.dtype(x));
    let mut moment = |name| {
        let given =
            cx.optional_weight(name, dtype)?.map_or_else(|| cx.value_of(cx.layer.config.get(name), Some(dtype)), Ok)?;
        along(cx, given, x, &axes)
    };
    let (mean, deviation) = (moment("mean")?, moment("variance")?.sqrt().maximum(LEAST_DEVIATION));
    let formula = if cx.flag("invert")? { x * deviation + mean } else { (x - mean) / deviation };
    cx.emit(formula)
}
