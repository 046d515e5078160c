//! Python's `//` and `%` by a positive number, which JAX makes of a division toward zero and a correction.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

use crate::matching::*;

/// `root` as `y + step` where a dividend is negative and leaves a remainder, and `y` elsewhere. It gives `y`, `step`,
/// the test that the dividend is negative, and the remainder.
fn corrected(g: &Graph, root: Value) -> Option<(Value, f64, Value, Value)> {
    let (_, [condition, stepped, y]) = g.def::<Select>(root)?;
    let (_, step) = with_number(g, stepped, BinaryFn::Add).filter(|&(from, _)| from == y)?;
    either(binary(g, condition, BinaryFn::And)?, |is_negative, is_inexact| {
        let rest =
            compared(g, is_inexact, Comparison::Ne, 0.0).filter(|&rest| binary(g, rest, BinaryFn::Rem).is_some())?;
        Some((y, step, is_negative, rest))
    })
}

/// select(r < 0 && r != 0, r + n, r), where r = x rem n  →  floor_mod(x, n)
pub fn floor_mod(g: &Graph, root: Value) -> Option<Edit> {
    let (y, step, is_negative, rest) = corrected(g, root)?;
    let [x, divisor] = binary(g, rest, BinaryFn::Rem)?;
    // JAX compares the signs of the remainder and the divisor.
    let is_negative = compared(g, is_negative, Comparison::Ne, 0.0).unwrap_or(is_negative);
    require!(y == rest && compared(g, is_negative, Comparison::Lt, 0.0)? == rest);
    require!(step > 0.0 && step < f64::from(i32::MAX) && g.splat(divisor)? == step);
    replace(move |b| b.emit(x.floor_mod(divisor)))
}

/// select(sign(x) != 1 && x rem n != 0, x / n - 1, x / n)  →  floor_div(x, n)
pub fn floor_div(g: &Graph, root: Value) -> Option<Edit> {
    let (quotient, -1.0, is_negative, rest) = corrected(g, root)? else { return None };
    let [x, divisor] = binary(g, quotient, BinaryFn::Div)?;
    require!(g.dtype(x).is_integer() && g.splat(divisor)? > 0.0 && binary(g, rest, BinaryFn::Rem)? == [x, divisor]);
    require!(unary(g, compared(g, is_negative, Comparison::Ne, 1.0)?, UnaryFn::Sign)? == x);
    replace(move |b| b.emit(x.floor_div(divisor)))
}
