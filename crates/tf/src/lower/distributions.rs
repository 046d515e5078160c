//! Functions from statistics and signal processing that have no core operator.

use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

use super::prelude::*;

const APPROXIMATION: &str = "an approximation";

/// The Bessel function `I₀(x) exp(-x) / sqrt(t)` in `8t - 1`, where `t = 1 / (x + 4)`: a minimax fit.
const BESSEL_0: &[f64] = &[
    0.585488892,
    0.346479067,
    0.330084867,
    0.357946612,
    0.339786098,
    0.173911316,
    -0.062101583,
    -0.117309603,
    0.00579726413,
    0.0501174543,
    0.000419800547,
    -0.0106133325,
];
/// Likewise `I₁(x) exp(-x) / (x t sqrt(t))`.
const BESSEL_1: &[f64] = &[
    1.01116724,
    1.24948832,
    1.14047557,
    0.725367246,
    0.143605474,
    -0.234459147,
    -0.153453285,
    0.079752504,
    0.0763802938,
    -0.0218703518,
    -0.018715617,
    0.00224112269,
];

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Ndtri", APPROXIMATION, normal_quantile).limits("no float64"),
    op("BesselI0 BesselI0e BesselI1 BesselI1e", APPROXIMATION, bessel).limits("no float64"),
    op("TruncatedNormal", "RANDOM_UNIFORM and arithmetic", |cx| {
        /// `erf(2 / √2)`: the share of a normal distribution within two deviations.
        const KEPT: f64 = 0.954_499_736;
        let uniform = super::layout::random(cx, Distribution::Uniform)?;
        cx.emit(Expr::apply(UnaryFn::Erfinv, [uniform * (2.0 * KEPT) - KEPT]) * SQRT_2)
    }),
];

/// Applies a `formula` that is as accurate as float32 to the node's operand.
fn in_float32(cx: &mut Cx, formula: impl FnOnce(&mut Builder, Value) -> Result<Expr>) -> Result<Value> {
    let [x] = cx.take()?;
    let dtype = cx.dtype(x);
    ensure!(dtype != DType::F64, "its approximation is too coarse for float64");
    let x = cx.cast(x, DType::F32)?;
    let y = formula(cx, x)?;
    cx.emit(y.cast(dtype))
}

/// Rounding `2p - 1` would lose the tails, so there it takes a Newton step from Abramowitz and Stegun's 26.2.23.
fn normal_quantile(cx: &mut Cx) -> Result<Value> {
    in_float32(cx, |b, p| {
        let tail = b.emit(p.less(0.5).select(p, 1.0 - p))?;
        let t = b.emit((tail.log() * -2.0).sqrt())?;
        let guess = b.emit(
            t - t.polynomial(&[2.515517, 0.802853, 0.010328]) / t.polynomial(&[1.0, 1.432788, 0.189269, 0.001308]),
        )?;
        let excess = Expr::apply(UnaryFn::Erfc, [guess * FRAC_1_SQRT_2]) * 0.5 / tail - 1.0;
        let step = excess * ((guess.square() - t.square()) * 0.5).exp() * (2.0 * PI).sqrt();
        let far = b.emit(tail.equal(0).select(f64::INFINITY, guess + step))?;
        let central = Expr::apply(UnaryFn::Erfinv, [p * 2.0 - 1.0]) * SQRT_2;
        Ok(tail.less(0.1).select(p.less(0.5).select(-far, far), central))
    })
}

fn bessel(cx: &mut Cx) -> Result<Value> {
    let name = cx.name();
    in_float32(cx, |b, x| {
        let t = b.emit(1.0 / (x.abs() + 4.0))?;
        let centred = b.emit(t * 8.0 - 1.0)?;
        let series =
            if name.contains('0') { centred.polynomial(BESSEL_0) } else { x * t * centred.polynomial(BESSEL_1) };
        Ok(if name.ends_with('e') { series * t.sqrt() } else { series * t.sqrt() * x.abs().exp() })
    })
}
