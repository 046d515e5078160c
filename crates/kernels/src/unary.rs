//! Elementwise functions of one tensor.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use litemill_tensor::{Complex64, DType, Result, Tensor};

use crate::check::float_dtype;
use crate::special::{digamma, erfinv};
use crate::wide::{Domain, fits_f32, map, map_blocks};
use crate::{Activation, UnaryFn};

/// Converts each element. Floats become integers toward zero, integers wrap, and a complex number gives its real part.
///
/// C leaves a float outside an integer type's range undefined. Here it wraps to 8 and 16 bits and saturates to more.
pub fn cast(x: &Tensor, to: DType) -> Result<Tensor> {
    let from = x.dtype();
    if from == to {
        return Ok(x.clone());
    }
    Domain::of(to)?;
    match Domain::of(from)? {
        Domain::Complex => map_blocks::<Complex64>(x, to, &mut |_| {}),
        Domain::Integer if to.is_integer() || from.size() == 8 => map_blocks::<i128>(x, to, &mut |_| {}),
        _ if from == DType::F32 || from.size() <= 2 => map_blocks::<f32>(x, to, &mut |_| {}),
        _ => map_blocks::<f64>(x, to, &mut |_| {}),
    }
}

/// Applies `function` to each element.
pub fn unary(function: UnaryFn, x: &Tensor) -> Result<Tensor> {
    use UnaryFn::*;
    let from = x.dtype();
    let to = match function {
        IsNan | IsInf | IsFinite => DType::Bool,
        Abs | Real | Imag => from.real(),
        _ => from,
    };
    let result = match Domain::of(from)? {
        Domain::Integer => integer_function(function, from).map(|function| map(x, to, function)),
        Domain::Real => in_f32(function, x).or_else(|| real_function(function).map(|function| map(x, to, function))),
        Domain::Complex => complex_function(function).map(|function| map(x, to, function)),
    };
    result.unwrap_or_else(|| bail!("there is no {function} of {from} values"))
}

/// The functions that networks apply to whole activations, where single precision is much faster.
fn in_f32(function: UnaryFn, x: &Tensor) -> Option<Result<Tensor>> {
    let dtype = Some(x.dtype()).filter(|&dtype| fits_f32(dtype))?;
    Some(match function {
        UnaryFn::Abs => map(x, dtype, f32::abs),
        UnaryFn::Neg => map(x, dtype, |x: f32| -x),
        UnaryFn::Square => map(x, dtype, |x: f32| x * x),
        UnaryFn::Sqrt => map(x, dtype, f32::sqrt),
        UnaryFn::Rsqrt => map(x, dtype, |x: f32| 1.0 / x.sqrt()),
        UnaryFn::Exp => map(x, dtype, libm::expf),
        UnaryFn::Sigmoid => map(x, dtype, |x: f32| 1.0 / (1.0 + libm::expf(-x))),
        UnaryFn::HardSwish => map(x, dtype, |x: f32| x * (x + 3.0).clamp(0.0, 6.0) / 6.0),
        _ => return None,
    })
}

/// These come from `libm` rather than the system's library, so that folded constants are the same on every machine.
fn real_function(function: UnaryFn) -> Option<fn(f64) -> f64> {
    use UnaryFn::*;
    Some(match function {
        Abs => f64::abs,
        Neg => |x| -x,
        Sign => |x| if x == 0.0 { 0.0 } else { x.signum() },
        Square => |x| x * x,
        Sqrt => f64::sqrt,
        Rsqrt => |x| 1.0 / x.sqrt(),
        Exp => libm::exp,
        Expm1 => libm::expm1,
        Log => libm::log,
        Log1p => libm::log1p,
        Sin => libm::sin,
        Cos => libm::cos,
        Tan => libm::tan,
        Asin => libm::asin,
        Acos => libm::acos,
        Atan => libm::atan,
        Sinh => libm::sinh,
        Cosh => libm::cosh,
        Tanh => libm::tanh,
        Asinh => libm::asinh,
        Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        Atanh => libm::atanh,
        Erf => libm::erf,
        Erfc => libm::erfc,
        Erfinv => erfinv,
        Lgamma => libm::lgamma,
        Digamma => digamma,
        Floor => f64::floor,
        Ceil => f64::ceil,
        Round => f64::round_ties_even,
        Sigmoid => |x| 1.0 / (1.0 + libm::exp(-x)),
        Softplus => |x| x.max(0.0) + libm::log1p(libm::exp(-x.abs())),
        Elu => |x| if x < 0.0 { libm::expm1(x) } else { x },
        HardSwish => |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        IsNan => |x| x.is_nan().into(),
        IsInf => |x| x.is_infinite().into(),
        IsFinite => |x| x.is_finite().into(),
        Real | Conj => |x| x,
        Imag => |_| 0.0,
        Not => return None,
    })
}

fn integer_function(function: UnaryFn, dtype: DType) -> Option<fn(i128) -> i128> {
    use UnaryFn::*;
    Some(match function {
        Not if dtype == DType::Bool => |x| 1 - x,
        _ if dtype == DType::Bool => return None,
        Not => |x| !x,
        Abs => i128::abs,
        Neg => |x| -x,
        Sign => i128::signum,
        Square => |x| x.wrapping_mul(x),
        Floor | Ceil | Round | Real | Conj => |x| x,
        IsNan | IsInf | Imag => |_| 0,
        IsFinite => |_| 1,
        _ => return None,
    })
}

fn complex_function(function: UnaryFn) -> Option<fn(Complex64) -> Complex64> {
    use UnaryFn::*;
    Some(match function {
        Abs => |z| z.norm().into(),
        Neg => |z| -z,
        Sign => |z| if z == Complex64::ZERO { z } else { z / z.norm() },
        Square => |z| z * z,
        Sqrt => complex_sqrt,
        Rsqrt => |z| z.sqrt().inv(),
        Exp => Complex64::exp,
        Expm1 => |z| 2.0 * (z / 2.0).exp() * (z / 2.0).sinh(),
        Log => Complex64::ln,
        Log1p => |z| Complex64::new(libm::log1p(2.0 * z.re + z.norm_sqr()) / 2.0, (z + 1.0).arg()),
        Sin => Complex64::sin,
        Cos => Complex64::cos,
        Tan => Complex64::tan,
        Asin => complex_asin,
        Acos => complex_acos,
        Atan => Complex64::atan,
        Sinh => Complex64::sinh,
        Cosh => Complex64::cosh,
        Tanh => Complex64::tanh,
        Asinh => |z| {
            let turned = complex_asin(Complex64::new(-z.im, z.re));
            Complex64::new(turned.im, -turned.re)
        },
        Acosh => complex_acosh,
        Atanh => Complex64::atanh,
        Sigmoid => |z| (1.0 + (-z).exp()).inv(),
        Real => |z| z.re.into(),
        Imag => |z| z.im.into(),
        Conj => |z| z.conj(),
        _ => return None,
    })
}

/// `min(max(x, min), max)`; NaN stays.
pub fn clamp(x: &Tensor, min: f64, max: f64) -> Result<Tensor> {
    fn between<T: PartialOrd + Copy>(min: T, max: T) -> impl Fn(T) -> T {
        move |x| {
            let raised = if x < min { min } else { x };
            if raised > max { max } else { raised }
        }
    }

    match Domain::of(x.dtype())? {
        Domain::Real if fits_f32(x.dtype()) => map(x, x.dtype(), between(min as f32, max as f32)),
        Domain::Real => map(x, x.dtype(), between(min, max)),
        Domain::Integer => map(x, x.dtype(), between(min as i128, max as i128)),
        Domain::Complex => bail!("complex numbers have no order"),
    }
}

/// Clamps `x` to the bounds of `activation`.
pub fn activate(x: Tensor, activation: Activation) -> Result<Tensor> {
    let (min, max) = activation.bounds();
    if activation.is_none() { Ok(x) } else { clamp(&x, min, max) }
}

/// `x` where it is positive, else `alpha * x`.
pub fn leaky_relu(x: &Tensor, alpha: f64) -> Result<Tensor> {
    crate::prelu(x, &Tensor::from_f64s(float_dtype(x)?, &[], [alpha])?)
}

/// `x` times the normal distribution's share below `x`, or the usual approximation of that by `tanh`.
pub fn gelu(x: &Tensor, approximate: bool) -> Result<Tensor> {
    let exact = |x: f64| 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2);
    // (1 + tanh(u)) / 2 is the logistic function of 2u.
    let by_tanh = |x: f64| x / (1.0 + libm::exp(-2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)));
    map(x, float_dtype(x)?, if approximate { by_tanh } else { exact })
}

/// How many of the sorted `boundaries` are at most each element, as int32.
pub fn bucketize(x: &Tensor, boundaries: &[f64]) -> Result<Tensor> {
    ensure!(!x.dtype().is_complex(), "complex numbers have no order");
    map(x, DType::I32, |x: f64| boundaries.partition_point(|&boundary| boundary <= x || x.is_nan()) as f64)
}

/// The root with a real part that is not negative. Halving the angle would lose the smaller part's last digits.
fn complex_sqrt(z: Complex64) -> Complex64 {
    let larger = (z.re.abs() / 2.0 + libm::hypot(z.re, z.im) / 2.0).sqrt();
    if !larger.is_normal() {
        return z.sqrt();
    }
    let smaller = z.im / (2.0 * larger);
    if z.re >= 0.0 { Complex64::new(larger, smaller) } else { Complex64::new(smaller.abs(), larger.copysign(z.im)) }
}

/// `√(1 - z)` and `√(1 + z)`, with the sign of a zero kept, since it picks the side of a branch cut.
fn roots_around_one(z: Complex64) -> (Complex64, Complex64) {
    (complex_sqrt(Complex64::new(1.0 - z.re, -z.im)), complex_sqrt(Complex64::new(1.0 + z.re, z.im)))
}

/// Kahan's formula. The one with a logarithm cancels for large arguments.
fn complex_asin(z: Complex64) -> Complex64 {
    let (below, above) = roots_around_one(z);
    Complex64::new(z.re.atan2((below * above).re), (below.conj() * above).im.asinh())
}

/// Kahan's formula.
fn complex_acos(z: Complex64) -> Complex64 {
    let (below, above) = roots_around_one(z);
    Complex64::new(2.0 * libm::atan2(below.re, above.re), libm::asinh((above.conj() * below).im))
}

/// The arc cosine, turned by a right angle toward the positive reals.
fn complex_acosh(z: Complex64) -> Complex64 {
    let angle = complex_acos(z);
    Complex64::new(angle.im.abs(), angle.re.copysign(z.im))
}
