//! Integer arithmetic and bit operations that have no builtin. Narrower types have been widened by now.

use litemill_ir::DType::{self, *};
use litemill_ir::ops::BinaryFn::*;
use litemill_ir::ops::{Binary, Bitcast, Reduction, Unary, UnaryFn};
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, Expr, Graph, Result, Tensor, Value, Values, require, rule};

use super::site::{as_int32, fits_int32};

pub(super) const RULES: &[Rule] = &[rule!(integer_unary: Unary), rule!(integer_binary: Binary)];

fn integer_unary(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [x]) = g.def::<Unary>(root)?;
    let dtype = g.dtype(x);
    require!(dtype.is_integer());
    let formula = match (unary.function, dtype) {
        (UnaryFn::Abs, U64) => x.into(),
        (UnaryFn::Abs, I64) => x.maximum(-x),
        (UnaryFn::Sign, U64) => x.not_equal(0).cast(U64),
        (UnaryFn::Sign, I64) => x.maximum(-1).minimum(1),
        (UnaryFn::Square, _) => x * x,
        (UnaryFn::Not, _) => Expr::Int(-1) - x,
        _ => return None,
    };
    replace(|b| b.emit(formula))
}

fn integer_binary(g: &Graph, root: Value) -> Option<Edit> {
    let (&Binary { function, .. }, [x, y]) = g.def::<Binary>(root)?;
    let dtype = g.dtype(x);
    require!(dtype.is_integer());
    let is_narrow = || fits_int32(g, x) && fits_int32(g, y);
    match (function, dtype) {
        (SquaredDifference, I64) => replace(move |b| b.emit((x - y).square())),
        (Div | FloorDiv, I64) if is_narrow() && g.splat(y) != Some(-1.0) => replace(move |b| {
            let operands = [as_int32(b, x)?, as_int32(b, y)?];
            let quotient = b.apply(function, &operands)?;
            b.cast(quotient, I64)
        }),
        (Div | FloorDiv, I64) => replace(move |b| {
            let (remainder, is_rounded_up) = remainder(b, x, y)?;
            let multiple = b.emit(x - remainder)?;
            let quotient = exact_quotient(b, multiple, y)?;
            b.emit(if function == Div { quotient.into() } else { quotient - is_rounded_up.cast(I64) })
        }),
        (Div | FloorDiv, U64) => replace(move |b| unsigned_quotient(b, x, y)),
        (Rem | FloorMod, U64) => replace(move |b| b.emit(x - x / y * y)),
        (Rem, _) => replace(move |b| Ok(remainder(b, x, y)?.0)),
        (Pow, _) => replace(move |b| power(b, x, y)),
        (And | Or | Xor, I64) => replace(move |b| {
            let halves = [b.apply(Bitcast { to: I32 }, &[x])?, b.apply(Bitcast { to: I32 }, &[y])?];
            let result = b.apply(function, &halves)?;
            b.apply(Bitcast { to: I64 }, &[result])
        }),
        (And, _) => replace(move |b| Ok(common_and_differing_bits(b, x, y)?.0)),
        (Or, _) => replace(move |b| {
            let (common, differing) = common_and_differing_bits(b, x, y)?;
            b.emit(common + differing)
        }),
        (ShiftLeft, _) => replace(move |b| {
            let factor = by_count(b, y, dtype, |count| 1 << count)?;
            b.emit(x * factor)
        }),
        (ShiftRight, I64 | U64) => replace(move |b| shift_right_64(b, x, y)),
        _ => None,
    }
}

/// The remainder with the sign of `x`, and where rounding the quotient toward zero rounds it up.
fn remainder(b: &mut Builder, x: Value, y: Value) -> Result<(Value, Value)> {
    let modulus = b.emit(x.floor_mod(y))?;
    let is_rounded_up = b.emit(modulus.not_equal(0) & x.less(0).not_equal(y.less(0)))?;
    Ok((b.emit(is_rounded_up.select(modulus - y, modulus))?, is_rounded_up))
}

/// The int64 quotient of a `multiple` of `y`. Each float32 division finds some twenty more of its bits.
fn exact_quotient(b: &mut Builder, multiple: Value, y: Value) -> Result<Value> {
    /// Keeps the first estimate from rounding up to 2^63.
    const SHORT: f64 = 1.0 - 1.0 / (1 << 20) as f64;
    const REFINEMENTS: usize = 3;
    let divisor = b.cast(y, F32)?;
    let mut quotient = b.emit((multiple.cast(F32) / divisor * SHORT).cast(I64))?;
    for _ in 0..REFINEMENTS {
        quotient = b.emit(quotient + ((multiple - quotient * y).cast(F32) / divisor).round().cast(I64))?;
    }
    Ok(quotient)
}

/// Half of `x` is an int64. Twice its quotient falls short by at most one.
fn unsigned_quotient(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let divisor = b.cast(y, I64)?;
    let half = shifted_right(x, 1).cast(I64);
    let estimate = b.emit(divisor.less(0).select(0, half / divisor * 2).cast(U64))?;
    b.emit(estimate + (x - estimate * y).at_least(y).cast(U64))
}

fn shifted_right(x: impl Into<Expr>, count: i64) -> Expr {
    Expr::apply(ShiftRight, [x.into(), count.into()])
}

/// `x & y` and `x ^ y` of int32. A sum is its operands' differing bits plus twice their common ones; halving both
/// first keeps it from overflowing, and the lowest bit is that of the product.
fn common_and_differing_bits(b: &mut Builder, x: Value, y: Value) -> Result<(Value, Value)> {
    let differing = b.emit(x ^ y)?;
    let upper = shifted_right(x, 1) + shifted_right(y, 1) - shifted_right(differing, 1);
    Ok((b.emit(upper + (x * y).floor_mod(2))?, differing))
}

/// `entry(count)` for each shift count in `counts`, clamped as a shift does.
fn by_count(b: &mut Builder, counts: Value, dtype: DType, entry: fn(usize) -> i64) -> Result<Value> {
    let bits = 8 * dtype.size();
    let table = b.tensor(Tensor::from_i64s(dtype, &[bits], (0..bits).map(entry))?);
    let counts = b.emit(counts.maximum(0).minimum(bits - 1).cast(I32))?;
    b.gather(table, counts, 0)
}

fn shift_right_64(b: &mut Builder, x: Value, counts: Value) -> Result<Value> {
    let signed = b.cast(x, I64)?;
    // 2^63 is no int64, but a shift by 62 differs from one by 63 only in its lowest bit.
    let divisor = by_count(b, counts, I64, |count| 1 << count.min(62))?;
    let shifted = b.emit(counts.at_least(63).select(signed.less(0).cast(I64) * -1, signed.floor_div(divisor)))?;
    if b.dtype(x) == I64 {
        return Ok(shifted);
    }
    // Adding 2^(64 - count) clears the copies of the sign.
    let excess = by_count(b, counts, I64, |count| 1i64.unbounded_shl(64 - count as u32))?;
    b.emit(signed.less(0).select(shifted + excess, shifted).cast(U64))
}

/// By repeated squaring, which wraps as the type does; POW goes through floats.
fn power(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    if let Some(exponent) = b.splat(y).filter(|&exponent| exponent >= 1.0 && b.rank(y) == Some(0)) {
        let exponent = exponent as u64;
        return (0..exponent.ilog2()).rev().try_fold(x, |power, bit| {
            b.emit(if exponent >> bit & 1 == 1 { power * power * x } else { power * power })
        });
    }
    let step = |b: &mut Builder, carried: &[Value]| -> Result<Values> {
        let (result, base, exponent) = (carried[0], carried[1], carried[2]);
        let next = [exponent.floor_mod(2).equal(1).select(result * base, result), base * base, exponent.floor_div(2)];
        next.into_iter().map(|formula| b.emit(formula)).collect()
    };
    let has_bits_left = |b: &mut Builder, carried: &[Value]| {
        let is_left = b.emit(carried[2].greater(0))?;
        b.reduce_all(Reduction::Any, is_left)
    };
    let (one, both) = (b.scalar(dtype, 1.0)?, b.emit(x + y)?);
    let initial = [b.broadcast_like(one, both)?, x, b.emit(y.abs())?];
    let result = b.while_loop(&initial, has_bits_left, step)?[0];
    // Only 1 and -1 have a reciprocal that does not round to zero.
    b.emit(if dtype.is_signed_integer() { (y.less(0) & x.abs().not_equal(1)).select(0, result) } else { result.into() })
}
