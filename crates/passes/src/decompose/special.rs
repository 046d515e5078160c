//! Functions of one float, in terms of those that every target has.
//!
//! Each formula keeps a small relative error at every magnitude, on LiteRT's plain kernels and on XNNPACK's too. Those have
//! habits to steer around: LOG is only absolutely accurate near 1, EXP turns NaN into 0, and SQRT turns ∞ into NaN.
//! The plain ADD, SUB, MUL and DIV turn ∞ into the greatest float, so an infinite answer may come out as a huge one.
//! The polynomials are minimax fits, with the constant term first.

use std::f64::consts::{LN_2, PI};

use litemill_ir::ops::UnaryFn;
use litemill_ir::{Builder, DType, Expr, Result, Value};

/// Builds a function of a value.
pub type Formula = fn(&mut Builder, Value) -> Result<Expr>;

/// Past this, `sqrt(x² ± 1)` is `|x|`.
fn large(dtype: DType) -> f64 {
    f64::from(if dtype == DType::F64 { 1 << 27 } else { 1 << 12 })
}

/// The formula for `function`, if it is a special one. Those with polynomials are only as accurate as float32.
pub fn special_function(function: UnaryFn) -> Option<Formula> {
    let formula: Formula = match function {
        UnaryFn::Expm1 => |_, x| Ok((x * 0.5).tanh() * (x.exp() + 1.0)),
        UnaryFn::Log1p => log1p,
        UnaryFn::Softplus => softplus,
        UnaryFn::Tan => |_, x| Ok(x.sin() / x.cos()),
        UnaryFn::Asin => |_, x| Ok(x.atan2(one_minus_square(x).sqrt())),
        UnaryFn::Acos => |_, x| Ok(one_minus_square(x).sqrt().atan2(x)),
        UnaryFn::Atan => |_, x| Ok(x.atan2(1.0)),
        UnaryFn::Sinh => |b, x| doubled_halves(b, x).map(|[sinh, cosh]| sinh * 0.5 * cosh),
        UnaryFn::Cosh => |b, x| doubled_halves(b, x).map(|[sinh, _]| sinh * 0.5 * sinh + 1.0),
        UnaryFn::Asinh => asinh,
        UnaryFn::Acosh => acosh,
        UnaryFn::Atanh => atanh,
        UnaryFn::Erf => erf,
        UnaryFn::Erfc => erfc,
        UnaryFn::Erfinv => erfinv,
        UnaryFn::Lgamma => lgamma,
        UnaryFn::Digamma => digamma,
        _ => return None,
    };
    Some(formula)
}

/// `1 - x²`, without cancellation near ±1.
fn one_minus_square(x: Value) -> Expr {
    (1.0 - x) * (x + 1.0)
}

fn log1p(_: &mut Builder, x: Value) -> Result<Expr> {
    // The maximum restores an infinity that the sum may have lost.
    let pade = x * (x * 3.0 + 6.0) / ((x + 6.0) * x + 6.0);
    Ok(x.abs().less(0.125).select(pade, (x + 1.0).maximum(x).log()))
}

/// `relu(x) + log(1 + e)`, where `e = exp(-|x|)`. It has no SELECT, so that a delegate can take a Mish layer whole.
fn softplus(b: &mut Builder, x: Value) -> Result<Expr> {
    /// `2 atanh(s) / s` in `s²`, up to `s = 1/3`.
    const SERIES: &[f64] = &[1.99999967, 0.666760107, 0.395892423, 0.342276044];
    let e = b.emit((-x.abs()).exp())?;
    let s = b.emit(e / (e + 2.0))?;
    let square = b.emit(s.square())?;
    Ok(x.clamped(0.0, f64::INFINITY) + s * square.polynomial(SERIES))
}

/// `2 sinh(x / 2)` and `2 cosh(x / 2)`, whose products overflow no sooner than the answer does.
fn doubled_halves(b: &mut Builder, x: Value) -> Result<[Value; 2]> {
    let half = b.emit(x * 0.5)?;
    let growth = b.emit(half.exp())?;
    let cosh = b.emit(growth + 1.0 / growth)?;
    Ok([b.emit(half.tanh() * cosh)?, cosh])
}

fn asinh(b: &mut Builder, x: Value) -> Result<Expr> {
    let size = b.emit(x.abs())?;
    let square = b.emit(x.square())?;
    let moderate = (size + square / ((square + 1.0).sqrt() + 1.0)).log1p();
    let y = b.emit(size.greater(large(b.dtype(x))).select(size.log() + LN_2, moderate))?;
    Ok(x.less(0.0).select(-y, y))
}

fn acosh(b: &mut Builder, x: Value) -> Result<Expr> {
    let excess = b.emit(x - 1.0)?;
    Ok(x.greater(large(b.dtype(x))).select(x.log() + LN_2, (excess + excess.sqrt() * (x + 1.0).sqrt()).log1p()))
}

fn atanh(b: &mut Builder, x: Value) -> Result<Expr> {
    let square = b.emit(x.square())?;
    let series = x * square.polynomial(&[1.0, 1.0 / 3.0, 1.0 / 5.0]);
    Ok(square.less(1.0 / 64.0).select(series, ((x + 1.0).log() - (1.0 - x).log()) * 0.5))
}

fn erf(b: &mut Builder, x: Value) -> Result<Expr> {
    /// `atanh(erf(x)) / x` in `x²`. It keeps growing past the fitted range, so no clamp is needed.
    const SERIES: &[f64] =
        &[1.12837927, 0.102769056, -1.91830441e-4, -6.19785149e-4, 8.76375708e-5, -5.66852366e-6, 1.41855373e-7];
    let square = b.emit(x.square())?;
    Ok((x * square.polynomial(SERIES)).tanh())
}

fn erfc(b: &mut Builder, x: Value) -> Result<Expr> {
    /// `erfc(x) exp(x²) / t` in `t = 1 / (x + 2.5)`, for `x` in `0..10`.
    const SERIES: &[f64] =
        &[0.563650026, 1.43543447, 2.76511157, 11.6526514, -17.9684092, 120.705488, -178.242871, 78.1478646];
    let t = b.emit(1.0 / (x.abs() + 2.5))?;
    let tail = b.emit(t * t.polynomial(SERIES) * (-x.square()).exp())?;
    Ok(x.less(0.0).select(2.0 - tail, tail))
}

fn erfinv(b: &mut Builder, x: Value) -> Result<Expr> {
    /// `erfinv(x) / (x s)` in `9 / s - 3`, where `s = sqrt(5 - log(1 - x²))`.
    const SERIES: &[f64] = &[
        0.619593006,
        -0.250176609,
        -0.0105326919,
        0.0470346486,
        0.0113731266,
        -0.0191232539,
        -5.87940014e-3,
        9.2766483e-3,
        1.93422691e-3,
        -3.50449968e-3,
        -3.14380301e-4,
        6.62392398e-4,
    ];
    let room = b.emit(one_minus_square(x))?;
    let s = b.emit((5.0 - room.log()).sqrt())?;
    let t = b.emit(9.0 / s - 3.0)?;
    Ok(x * room.equal(0.0).select(f64::INFINITY, s * t.polynomial(SERIES)))
}

/// What the gamma functions' reflection formulas need of `x`.
struct Reflection {
    is_reflected: Value,
    /// `x` or `1 - x`, whichever is at least a half.
    argument: Value,
    is_integer: Value,
    /// `π x`, less a multiple of π.
    angle: Value,
}

fn reflect(b: &mut Builder, x: Value) -> Result<Reflection> {
    let (is_reflected, nearest) = (b.emit(x.less(0.5))?, b.emit(x.round())?);
    Ok(Reflection {
        is_reflected,
        argument: b.emit(is_reflected.select(1.0 - x, x))?,
        is_integer: b.emit(x.equal(nearest))?,
        angle: b.emit((x - nearest) * PI)?,
    })
}

fn lgamma(b: &mut Builder, x: Value) -> Result<Expr> {
    /// `lgamma(y) / ((y - 1) (y - 2))` in `log(y)`, for `y` in `0.5..5`.
    const SERIES: &[f64] =
        &[0.577215773, -0.245252883, 0.0328071874, -5.7623849e-4, -3.17280553e-5, 2.29995654e-5, -1.56572112e-5];
    let Reflection { is_reflected, argument: y, is_integer, angle } = reflect(b, x)?;
    let log = b.emit(y.log())?;
    let near_roots = (y - 1.0) * (y - 2.0) * log.polynomial(SERIES);
    let correction = (1.0 / 12.0 - (1.0 / 360.0) / y.square()) / y;
    let stirling = (y - 0.5) * (log - 1.0) + (correction + ((2.0 * PI).ln() - 1.0) / 2.0);
    let direct = b.emit(y.less(5.0).select(near_roots, stirling))?;
    let reflected = PI.ln() - angle.sin().abs().log() - direct;
    Ok(is_reflected.select(is_integer.select(f64::INFINITY, reflected), direct))
}

fn digamma(b: &mut Builder, x: Value) -> Result<Expr> {
    /// `(digamma(y + 1) + log(t)) / t²` in `t = 1 / (y + 0.5)`, for `y` from a half.
    const SERIES: &[f64] = &[0.0416343155, 4.13001383e-4, -9.25630541e-3, 4.4744055e-3, -7.75376517e-4];
    let Reflection { is_reflected, argument: y, is_integer, angle } = reflect(b, x)?;
    let shifted = b.emit(y + 0.5)?;
    let t = b.emit(1.0 / shifted)?;
    let direct = b.emit(shifted.maximum(y).log() + (t.square() * t.polynomial(SERIES) - 1.0 / y))?;
    let reflected = (is_integer & x.less(0.0)).select(f64::NAN, direct - angle.cos() * PI / angle.sin());
    Ok(is_reflected.select(reflected, direct))
}
