//! Activations, as layers and by name.

use super::prelude::*;
use crate::layer::is_builtin;

/// From this version on, the `Softmax` layer gives zeros for a row that is wholly masked.
pub const ZEROES_MASKED_WEIGHTS: (u32, u32) = (3, 10);

pub const ROWS: &[Row] = &[
    row("Activation", |cx| {
        let x = cx.input()?;
        activate(cx, x, "activation")
    })
    .keeps_mask(),
    row("ReLU", |cx| cx.input().and_then(|x| rectify(cx, x))).keeps_mask(),
    row("LeakyReLU", |cx| {
        let (x, alpha) = (cx.input()?, Float(cx.setting_or("negative_slope alpha", 0.3)?));
        cx.apply(LeakyRelu { alpha }, &[x])
    })
    .keeps_mask(),
    row("ELU", |cx| {
        let (x, layer) = (cx.input()?, cx.layer);
        by_name(cx, x, "elu", &layer.config)
    })
    .keeps_mask(),
    row("ThresholdedReLU", |cx| {
        let (x, theta) = (cx.input()?, cx.setting_or("theta", 1.0)?);
        cx.emit(x.greater(theta).select(x, 0))
    })
    .keeps_mask(),
    row("PReLU", |cx| {
        let x = cx.input()?;
        let alpha = cx.weight("alpha", cx.dtype(x))?;
        cx.apply(Prelu {}, &[x, alpha])
    })
    .weights("alpha")
    .keeps_mask(),
    row("Softmax", |cx| {
        let x = cx.input()?;
        let (axes, mask, zeroes_masked) = (cx.axes(x, &[-1])?, cx.mask(), cx.is_since(ZEROES_MASKED_WEIGHTS));
        masked_softmax(cx, x, &axes, mask, zeroes_masked)
    })
    .keeps_mask(),
];

/// Applies the activation in the layer's setting `key`.
pub fn activate(cx: &mut Call, x: Value, key: &str) -> Result<Value> {
    let setting = cx.layer.config.get(key);
    match setting {
        Data::None => Ok(x),
        Data::Text(name) => by_name(cx, x, name, &Data::None),
        _ if setting.class() == "function" => {
            let name = setting.get("config").text().filter(|_| setting.get("module").text().is_some_and(is_builtin));
            by_name(cx, x, name.unwrap_or("a function of your own"), &Data::None)
        }
        _ => {
            let layer = crate::layer::Layer::parse(setting)?;
            crate::table::check_known(&layer)?;
            let Data::Tensor(y) = cx.env.call(&mut cx.b, &layer, vec![x.into()], Data::None)? else {
                bail!("its activation does not give one tensor")
            };
            Ok(y.value)
        }
    }
}

/// One of `keras.activations`, with the `settings` that are not at their defaults.
pub fn by_name(cx: &mut Call, x: Value, name: &str, settings: &Data) -> Result<Value> {
    let number = |key, default: f64| f64::from_data(settings.get(key)).unwrap_or(default);
    let softplus = |x: Expr| Expr::apply(UnaryFn::Softplus, [x]);
    let axis = i64::from_data(settings.get("axis")).unwrap_or(-1);
    let formula = match name {
        "linear" => x.into(),
        "relu" => x.clamped(0.0, f64::INFINITY),
        "relu6" => x.clamped(0.0, 6.0),
        "hard_tanh" => x.clamped(-1.0, 1.0),
        "sigmoid" => x.sigmoid(),
        "tanh" => x.tanh(),
        "exponential" => x.exp(),
        "softplus" => softplus(x.into()),
        "log_sigmoid" => -softplus(-x),
        "mish" => x * softplus(x.into()).tanh(),
        "silu" | "swish" => x * x.sigmoid(),
        "hard_sigmoid" if cx.is_keras_2() => (x * 0.2 + 0.5).clamped(0.0, 1.0),
        "hard_sigmoid" => (x + 3.0).clamped(0.0, 6.0) / 6.0,
        "hard_silu" | "hard_swish" => Expr::apply(UnaryFn::HardSwish, [x.into()]),
        "gelu" => {
            let approximate = bool::from_data(settings.get("approximate")).unwrap_or(false);
            Expr::apply(Gelu { approximate }, [x.into()])
        }
        "leaky_relu" => {
            Expr::apply(LeakyRelu { alpha: Float(number("negative_slope", number("alpha", 0.2))) }, [x.into()])
        }
        "elu" => Expr::apply(LeakyRelu { alpha: Float(number("alpha", 1.0)) }, [Expr::apply(UnaryFn::Elu, [x.into()])]),
        "celu" => Expr::apply(UnaryFn::Elu, [x / number("alpha", 1.0)]) * number("alpha", 1.0),
        "selu" => return cx.tensorflow("Selu", [], &[x]),
        "softsign" => return cx.tensorflow("Softsign", [], &[x]),
        "hard_shrink" => x.abs().greater(number("threshold", 0.5)).select(x, 0),
        "soft_shrink" => x - x.clamped(-number("threshold", 0.5), number("threshold", 0.5)),
        "tanh_shrink" => x - x.tanh(),
        "squareplus" => (x + (x.square() + number("b", 4.0)).sqrt()) / 2.0,
        "sparse_plus" => x.less(1.0).select((x.maximum(-1.0) + 1.0).square() / 4.0, x),
        "sparse_sigmoid" => ((x + 1.0) / 2.0).clamped(0.0, 1.0),
        "glu" => {
            let axis = cx.axis(x, axis, 0)?;
            let halves = cx.split(x, axis, 2)?;
            halves[0] * halves[1].sigmoid()
        }
        "softmax" | "softmax_v2" | "log_softmax" | "log_softmax_v2" | "sparsemax" => {
            let axis = cx.axis(x, axis, 0)?;
            return along_last(cx, x, &[axis], |b, x| match name {
                "sparsemax" => sparsemax(b, x),
                _ => b.apply(Softmax { log: name.starts_with("log") }, &[x]),
            });
        }
        _ => bail!("the activation `{name}` is not built into Keras"),
    };
    cx.emit(formula)
}

/// ReLU with all of Keras's settings.
pub fn rectify(cx: &mut Call, x: Value) -> Result<Value> {
    let (slope, threshold) = (cx.setting_or("negative_slope alpha", 0.0)?, cx.setting_or("threshold", 0.0)?);
    let top = cx.setting_or("max_value", f64::INFINITY)?;
    cx.emit(match (slope, threshold) {
        (0.0, 0.0) => x.clamped(0.0, top),
        _ => x.greater(threshold).select(x.clamped(0.0, top), (x - threshold) * slope),
    })
}

/// Projects the last axis onto the simplex.
fn sparsemax(b: &mut Builder, x: Value) -> Result<Value> {
    let last = b.known_rank(x)? - 1;
    let count = b.emit(x.size(last))?;
    let [sorted, _] = b.apply_n(TopK {}, &[x, count])?;
    let sums =
        b.apply(Cumulative { reduction: Reduction::Sum, axis: last, exclusive: false, reverse: false }, &[sorted])?;
    let ranks = (b.iota(count)? + 1).cast(b.dtype(x));
    let levels = b.emit((sums - 1.0) / ranks)?;
    let level = b.reduce(Reduction::Max, levels, [last], true)?;
    b.emit((x - level).maximum(0.0))
}

/// Applies `build`, which keeps the shape, with the ascending `axes` merged into a last one.
pub fn along_last(
    b: &mut Builder,
    x: Value,
    axes: &[usize],
    build: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    let (rank, sizes) = (b.known_rank(x)?, |axes: &[usize]| axes.iter().map(|&axis| x.size(axis)).collect_vec());
    let others = (0..rank).filter(|axis| !axes.contains(axis)).collect_vec();
    let order = [&others, axes].concat();
    let moved = b.transpose(x, order.clone())?;
    let merged = b.reshape(moved, [sizes(&others), vec![Expr::product(sizes(axes))]].concat())?;
    let result = build(b, merged)?;
    let result = b.reshape(result, sizes(&order))?;
    b.transpose(result, (0..order.len()).sorted_by_key(|&at| order[at]))
}

/// Softmax over `axes`, which gives no weight to what `mask` leaves out. If it leaves out everything, the weights are
/// zero with `zeroes_masked`, and otherwise all equal.
pub fn masked_softmax(
    b: &mut Builder,
    x: Value,
    axes: &[usize],
    mask: Option<Value>,
    zeroes_masked: bool,
) -> Result<Value> {
    let softmax = |b: &mut Builder, x| along_last(b, x, axes, |b, x| b.apply(Softmax { log: false }, &[x]));
    let Some(mask) = mask else { return softmax(b, x) };
    let lowest = if b.dtype(x) == DType::F16 { -65504.0 } else { -1e9 };
    let mask = b.cast(mask, DType::Bool)?;
    let scores = b.emit(mask.select(x, lowest))?;
    let weights = softmax(b, scores)?;
    if zeroes_masked { b.emit(mask.select(weights, 0)) } else { Ok(weights) }
}
