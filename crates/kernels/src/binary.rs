//! Elementwise functions of two or three tensors, which broadcast.

use std::cmp::Ordering;

use litemill_tensor::{Bool, Complex64, DType, Result, Tensor};
use num_traits::Float;

use crate::assemble::Assembly;
use crate::check::{float_dtype, room_for, same_dtype};
use crate::strided::{broadcast_strides, merge_axes, walk};
use crate::wide::{Domain, Wide, fits_f32, for_blocks, zip};
use crate::{BinaryFn, Comparison, UnaryFn, broadcast, broadcast_shapes, cast, unary};

/// The greater of two numbers, or NaN if either is.
pub(crate) fn maximum<T: Float>(a: T, b: T) -> T {
    if a < b || b.is_nan() { b } else { a }
}

/// The lesser of two numbers, or NaN if either is.
pub(crate) fn minimum<T: Float>(a: T, b: T) -> T {
    if b < a || b.is_nan() { b } else { a }
}

/// Applies `function` to each pair of elements.
pub fn binary(function: BinaryFn, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let dtype = same_dtype(x, y)?;
    let result = match Domain::of(dtype)? {
        Domain::Integer => of_integers(function, x, y),
        Domain::Real => of_reals(function, x, y),
        Domain::Complex => complex_function(function).map(|function| zip(x, y, dtype, &function)),
    };
    result.unwrap_or_else(|| bail!("there is no {function} of {dtype} values"))
}

fn of_reals(function: BinaryFn, x: &Tensor, y: &Tensor) -> Option<Result<Tensor>> {
    let dtype = x.dtype();
    macro_rules! vectorised {
        ($function:expr) => {
            if fits_f32(dtype) { zip_f32(x, y, $function) } else { zip::<f64>(x, y, dtype, &$function) }
        };
    }
    let in_f64 = |function: fn(f64, f64) -> f64| zip(x, y, dtype, &function);
    // The first step is rounded to the operands' type, as in TensorFlow: in float32, 1 // 0.1 is 10.
    let two_steps = |first, second| unary(second, &binary(first, x, y)?);
    Some(match function {
        BinaryFn::Add => vectorised!(|a, b| a + b),
        BinaryFn::Sub => vectorised!(|a, b| a - b),
        BinaryFn::Mul => vectorised!(|a, b| a * b),
        BinaryFn::Div => vectorised!(|a, b| a / b),
        BinaryFn::Max => vectorised!(maximum),
        BinaryFn::Min => vectorised!(minimum),
        BinaryFn::FloorDiv => two_steps(BinaryFn::Div, UnaryFn::Floor),
        BinaryFn::SquaredDifference => two_steps(BinaryFn::Sub, UnaryFn::Square),
        BinaryFn::Rem => in_f64(|a, b| a % b),
        BinaryFn::FloorMod => in_f64(floor_mod),
        BinaryFn::Pow => in_f64(libm::pow),
        BinaryFn::Atan2 => in_f64(libm::atan2),
        BinaryFn::Complex => zip(x, y, dtype.complex()?, &|a: Complex64, b| Complex64::new(a.re, b.re)),
        BinaryFn::And | BinaryFn::Or | BinaryFn::Xor | BinaryFn::ShiftLeft | BinaryFn::ShiftRight => return None,
    })
}

fn floor_mod<W: Wide + PartialOrd>(a: W, b: W) -> W {
    let remainder = a % b;
    if !remainder.is_zero() && (remainder < W::zero()) != (b < W::zero()) { remainder + b } else { remainder }
}

fn of_integers(function: BinaryFn, x: &Tensor, y: &Tensor) -> Option<Result<Tensor>> {
    use BinaryFn::*;
    let dtype = x.dtype();
    if dtype == DType::Bool && !matches!(function, And | Or | Xor | Max | Min) {
        return None;
    }
    let count = |count: i128| count.clamp(0, 8 * dtype.size() as i128 - 1);
    let apply: &dyn Fn(i128, i128) -> i128 = match function {
        Add => &|a, b| a + b,
        Sub => &|a, b| a - b,
        Mul => &i128::wrapping_mul,
        Div => &|a, b| a / b,
        Rem => &|a, b| a % b,
        FloorDiv => &|a, b| (a - floor_mod(a, b)) / b,
        FloorMod => &floor_mod,
        Pow => &wrapping_pow,
        Max => &Ord::max,
        Min => &Ord::min,
        SquaredDifference => &|a, b| (a - b).wrapping_mul(a - b),
        And => &|a, b| a & b,
        Or => &|a, b| a | b,
        Xor => &|a, b| a ^ b,
        ShiftLeft => &|a, b| a << count(b),
        ShiftRight => &|a, b| a >> count(b),
        Atan2 | Complex => return None,
    };
    Some(check_right_operand(function, x, y).and_then(|()| zip(x, y, dtype, apply)))
}

fn check_right_operand(function: BinaryFn, x: &Tensor, y: &Tensor) -> Result<()> {
    let (is_refused, complaint): (fn(&i128) -> bool, _) = match function {
        BinaryFn::Div | BinaryFn::Rem | BinaryFn::FloorDiv | BinaryFn::FloorMod => (|&b| b == 0, "divided by zero"),
        BinaryFn::Pow => (|&b| b < 0, "raised to a negative power"),
        _ => return Ok(()),
    };
    let mut found = false;
    for_blocks(y, &mut |block| found |= block.iter().any(is_refused))?;
    ensure!(!found || x.is_empty(), "an integer is {complaint}");
    Ok(())
}

/// The standard library's takes only 32 bits of exponent.
fn wrapping_pow(base: i128, exponent: i128) -> i128 {
    let high = base.wrapping_pow((exponent >> 32) as u32).wrapping_pow(1 << 16).wrapping_pow(1 << 16);
    high.wrapping_mul(base.wrapping_pow(exponent as u32))
}

fn complex_function(function: BinaryFn) -> Option<fn(Complex64, Complex64) -> Complex64> {
    Some(match function {
        BinaryFn::Add => |a, b| a + b,
        BinaryFn::Sub => |a, b| a - b,
        BinaryFn::Mul => |a, b| a * b,
        BinaryFn::Div => |a, b| a / b,
        BinaryFn::Pow => Complex64::powc,
        BinaryFn::SquaredDifference => |a, b| (a - b).norm_sqr().into(),
        _ => return None,
    })
}

/// Computes in float32, reading the operands in place however they are aligned.
fn zip_f32(x: &Tensor, y: &Tensor, function: impl Fn(f32, f32) -> f32) -> Result<Tensor> {
    let shape = broadcast_shapes(x.shape(), y.shape())?;
    let mut result: Vec<f32> = room_for(DType::F32, &shape)?;
    if !shape.contains(&0) {
        let (left, right) = (cast(x, DType::F32)?, cast(y, DType::F32)?);
        let (left, right) = (left.bytes().as_chunks().0, right.bytes().as_chunks().0);
        let strides = [x, y].map(|operand| broadcast_strides(operand.shape(), shape.len()));
        let (outer, inner) = merge_axes(&shape, [&strides[0], &strides[1]]);
        let read = |cell: &[u8; 4]| f32::from_le_bytes(*cell);
        walk(&outer, [0, 0], &mut |[i, j]| match inner.strides {
            [0, _] => {
                let a = read(&left[i]);
                result.extend(right[j..][..inner.size].iter().map(|b| function(a, read(b))));
            }
            [_, 0] => {
                let b = read(&right[j]);
                result.extend(left[i..][..inner.size].iter().map(|a| function(read(a), b)));
            }
            _ => {
                result.extend(left[i..][..inner.size].iter().zip(&right[j..]).map(|(a, b)| function(read(a), read(b))))
            }
        });
    }
    cast(&Tensor::new(&shape, result)?, x.dtype())
}

impl Comparison {
    /// Whether it holds of two values in this `order`; NaN is in none.
    fn holds(self, order: Option<Ordering>) -> bool {
        order.map_or(
            self == Self::Ne,
            match self {
                Self::Eq => Ordering::is_eq,
                Self::Ne => Ordering::is_ne,
                Self::Lt => Ordering::is_lt,
                Self::Le => Ordering::is_le,
                Self::Gt => Ordering::is_gt,
                Self::Ge => Ordering::is_ge,
            },
        )
    }
}

/// Compares each pair of elements. Complex numbers are only equal or not; strings are in the order of their bytes.
pub fn compare(comparison: Comparison, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    if same_dtype(x, y)? == DType::Str {
        let shape = broadcast_shapes(x.shape(), y.shape())?;
        let (x, y) = (broadcast(x, &shape)?, broadcast(y, &shape)?);
        let pairs = x.strings()?.iter().zip(y.strings()?);
        return Tensor::new(&shape, pairs.map(|(a, b)| Bool::from(comparison.holds(Some(a.cmp(b))))).collect());
    }
    match Domain::of(x.dtype())? {
        Domain::Integer => zip(x, y, DType::Bool, &|a: i128, b| comparison.holds(Some(a.cmp(&b))).into()),
        Domain::Real => zip(x, y, DType::Bool, &|a: f64, b| comparison.holds(a.partial_cmp(&b)).into()),
        Domain::Complex => {
            ensure!(matches!(comparison, Comparison::Eq | Comparison::Ne), "complex numbers have no order");
            zip(x, y, DType::Bool, &|a: Complex64, b| f64::from((a == b) == (comparison == Comparison::Eq)).into())
        }
    }
}

/// `x` where `condition` holds, else `y`.
pub fn select(condition: &Tensor, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let shape = broadcast_shapes(condition.shape(), &broadcast_shapes(x.shape(), y.shape())?)?;
    let (condition, x, y) = (broadcast(condition, &shape)?, broadcast(x, &shape)?, broadcast(y, &shape)?);
    let flags = condition.values::<Bool>()?;
    Assembly::build(same_dtype(&x, &y)?, &shape, |result| {
        let mut at = 0;
        for run in flags.chunk_by(|a, b| a == b) {
            result.push(if run[0].get() { &x } else { &y }, at, run.len());
            at += run.len();
        }
    })
}

/// `x` where it is positive, else `alpha * x`.
pub fn prelu(x: &Tensor, alpha: &Tensor) -> Result<Tensor> {
    same_dtype(x, alpha)?;
    match float_dtype(x)? {
        DType::F64 => zip(x, alpha, DType::F64, &|x: f64, alpha| if x > 0.0 { x } else { alpha * x }),
        _ => zip_f32(x, alpha, |x, alpha| if x > 0.0 { x } else { alpha * x }),
    }
}
