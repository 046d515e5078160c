//! Transcendental functions. Those that are core operators are decomposed for the runtime by the legaliser.

use std::f64::consts::LN_2;

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    each("acos acosh asin asinh atan atanh digamma erf erfc lgamma log rsqrt sqrt tan tanh", |cx| {
        let Ok(function) = cx.name.parse::<UnaryFn>() else { bail!("there is no function `{}`", cx.name) };
        cx.direct(function)
    }),
    each("cosh sinh", hyperbolic),
    each("cosine", |cx| cx.direct(UnaryFn::Cos)),
    each("erf_inv", |cx| cx.direct(UnaryFn::Erfinv)),
    each("exponential", |cx| cx.direct(UnaryFn::Exp)),
    each("exponential_minus_one", |cx| cx.direct(UnaryFn::Expm1)),
    each("log_plus_one", |cx| cx.direct(UnaryFn::Log1p)),
    each("logistic", |cx| cx.direct(UnaryFn::Sigmoid)),
    each("sine", |cx| cx.direct(UnaryFn::Sin)),
    each("cbrt", |cx| in_float32(cx, |b, [x]| cube_root(b, x))),
    each("bessel_i1e", |cx| in_float32(cx, |b, [x]| scaled_bessel(b, x))),
    each("zeta", |cx| in_float32(cx, |b, [s, q]| zeta(b, s, q))),
    each("polygamma", |cx| in_float32(cx, |b, [n, x]| polygamma(b, n, x))),
];

/// Computes a real function of several steps in at least float32.
fn in_float32<const N: usize>(cx: &mut Cx, function: fn(&mut Builder, [Value; N]) -> Result<Value>) -> Result<Value> {
    let (mut operands, dtype) = (cx.operands()?, cx.declared_dtype()?);
    ensure!(dtype.is_float(), "expected real numbers, found {dtype}");
    for operand in &mut operands {
        *operand = cx.cast(*operand, dtype.max(DType::F32))?;
    }
    let result = function(cx, operands)?;
    cx.cast(result, dtype)
}

/// In float32, these are the formulas that define CHLO's, so that they round as XLA's do.
fn hyperbolic(cx: &mut Cx) -> Result<Value> {
    let ([x], is_even) = (cx.operands()?, cx.name == "cosh");
    if cx.dtype(x) != DType::F32 {
        return cx.direct(if is_even { UnaryFn::Cosh } else { UnaryFn::Sinh });
    }
    // Halving in the exponent overflows no sooner than the answer does.
    let [rising, falling] = [x - LN_2, -LN_2 - x].map(Expr::exp);
    if is_even {
        // The runtime's exponential of NaN may be a number.
        return cx.emit(x.equal(x).select(rising + falling, x));
    }
    let growth = cx.emit(x.expm1())?;
    cx.emit(x.abs().at_least(1.0).select(rising - falling, (growth + growth / (growth + 1.0)) * 0.5))
}

/// A third is not a float, so one of Newton's steps follows the power.
fn cube_root(b: &mut Builder, x: Value) -> Result<Value> {
    let root = b.emit(x.abs().pow(1.0 / 3.0) * x.sign())?;
    let step = b.emit((x / root.square() - root) / 3.0)?;
    b.emit(step.equal(step).select(root + step, root))
}

/// `exp(-|x|) · I₁(x)`, by the power series below 12 and the asymptotic one from there on.
fn scaled_bessel(b: &mut Builder, x: Value) -> Result<Value> {
    const SWITCH: f64 = 12.0;
    ensure!(b.dtype(x) == DType::F32, "its series are exact to float32 only");
    let size = b.emit(x.abs())?;
    let (square, inverse) = (b.emit(size.minimum(SWITCH).square() / 4.0)?, b.emit(0.125 / size.maximum(SWITCH))?);
    let near = (1..=19).rev().map(f64::from).fold(Expr::Float(1.0), |rest, k| rest * square / (k * (k + 1.0)) + 1.0);
    let ratio = |k: f64| ((2.0 * k - 1.0).powi(2) - 4.0) / k;
    let far = (1..=8).rev().map(f64::from).fold(Expr::Float(1.0), |rest, k| rest * inverse * ratio(k) + 1.0);
    let far = far * (size * std::f64::consts::TAU).rsqrt() * x.sign();
    b.emit(size.less(SWITCH).select(near * x * 0.5 * (-size).exp(), far))
}

/// Hurwitz's zeta function: nine terms of its sum, and Euler and Maclaurin's formula for the rest.
fn zeta(b: &mut Builder, s: Value, q: Value) -> Result<Value> {
    /// `(2k)! / B₂ₖ`.
    const DIVISORS: [f64; 6] = [12.0, -720.0, 30240.0, -1209600.0, 47900160.0, -1307674368000.0 / 691.0];
    let (power, end) = (b.emit(-s)?, b.emit(q + 9.0)?);
    let head = (1..9).fold(q.pow(power), |sum, k| sum + (q + f64::from(k)).pow(power));
    let (mut term, mut tail) = (b.emit(s / end)?, end / (s - 1.0) + 0.5);
    for (divisor, k) in DIVISORS.into_iter().zip((1..).map(f64::from)) {
        tail = tail + term / divisor;
        term = b.emit(term * (s + (2.0 * k - 1.0)) * (s + 2.0 * k) / end.square())?;
    }
    let (is_whole, last) = (b.emit(s.equal(s.floor()))?, b.emit(end.pow(power))?);
    let at_pole = s.floor_mod(2.0).equal(0.0).select(s * f64::INFINITY, f64::NAN);
    let regular =
        (q.at_most(0.0) & q.equal(q.floor())).select(at_pole, head + last.equal(0.0).select(0.0, last * tail));
    let is_undefined = s.less(1.0) | (q.at_most(0.0) & !is_whole);
    b.emit(s.equal(1.0).select(f64::INFINITY, is_undefined.select(f64::NAN, regular)))
}

fn polygamma(b: &mut Builder, n: Value, x: Value) -> Result<Value> {
    let s = b.emit(n + 1.0)?;
    let factorial = Expr::apply(UnaryFn::Lgamma, [s.into()]).exp();
    let derivative = (n.floor_mod(2.0) * 2.0 - 1.0) * factorial * zeta(b, s, x)?;
    let defined = n.equal(0.0).select(Expr::apply(UnaryFn::Digamma, [x.into()]), derivative);
    b.emit((n.less(0.0) | n.not_equal(n.floor())).select(f64::NAN, defined))
}
