//! Activations of the form `x * gate(x)`: GELU and hard-swish.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Expr, Graph, Value, require};

use super::terms::{Product, is_near, multiples};
use crate::matching::*;

/// `gate = weight * activation(x) / x`
struct Gate {
    x: Value,
    weight: f64,
}

/// Replaces a product that has a gate and its argument among its factors.
fn gated(g: &Graph, root: Value, activation: Op, as_gate: impl Fn(&Graph, Value) -> Option<Gate>) -> Option<Edit> {
    require!(g.dtype(root).is_float() && matches!(g.def::<Binary>(root)?.0.function, BinaryFn::Mul | BinaryFn::Div));
    let factors = Product::of(g, root, |value| value != root && !g.has_one_use(value)).factors;
    let (gate, Gate { x, weight }) = factors.iter().find_map(|&factor| Some((factor, as_gate(g, factor)?)))?;
    let mut product = Product::of(g, root, |value| value == x || value == gate);
    product.take(gate)?;
    product.take(x)?;
    require!(product.factors.is_empty() && g.has_one_use(gate));
    let scale = product.coefficient * weight;
    // The product may go on, and only then come to the right constant.
    let is_continued = sole_user(g, root)
        .and_then(|user| Product::one_level(g, *g.results(user).first()?))
        .is_some_and(|next| next.factors.len() == 1);
    require!(is_near(scale, 1.0) || !is_continued);
    let result = Expr::apply(activation, [x.into()]);
    replace(move |b| b.emit(if is_near(scale, 1.0) { result } else { result * scale }))
}

/// What `value` is `scale` times.
fn unscaled(g: &Graph, value: Value, scale: f64) -> Option<Value> {
    multiples(g, value).find(|&(_, found)| is_near(found, scale)).map(|(x, _)| x)
}

/// `value` as `weight * (1 + function(argument))`.
fn one_plus(g: &Graph, value: Value, function: UnaryFn) -> Option<(Value, f64)> {
    let (curve, weight) = with_number(g, value, BinaryFn::Add)?;
    Some((unary(g, unscaled(g, curve, weight)?, function)?, weight))
}

/// `1 + erf(x / √2)`, or `erfc(-x / √2)`.
fn erf_gate(g: &Graph, gate: Value) -> Option<Gate> {
    match unary(g, gate, UnaryFn::Erfc) {
        Some(argument) => Some(Gate { x: unscaled(g, argument, -FRAC_1_SQRT_2)?, weight: 2.0 }),
        None => {
            let (argument, weight) = one_plus(g, gate, UnaryFn::Erf)?;
            Some(Gate { x: unscaled(g, argument, FRAC_1_SQRT_2)?, weight: 2.0 * weight })
        }
    }
}

/// The coefficients of `value` as a cubic in `x`, from the constant one up.
fn cubic(g: &Graph, value: Value, x: Value, depth: usize) -> Option<[f64; 4]> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(number) = number_beside(g, value, x) {
        return Some([number, 0.0, 0.0, 0.0]);
    }
    let inner = |value| cubic(g, value, x, depth.checked_sub(1)?);
    if let Some([a, b]) = binary(g, value, BinaryFn::Add) {
        let (a, b) = (inner(a)?, inner(b)?);
        return Some(std::array::from_fn(|power| a[power] + b[power]));
    }
    if let Some([base, exponent]) = binary(g, value, BinaryFn::Pow) {
        return (base == x && number_beside(g, exponent, x)? == 3.0).then_some([0.0, 0.0, 0.0, 1.0]);
    }
    let Product { coefficient, factors } = Product::one_level(g, value)?;
    factors.into_iter().try_fold([coefficient, 0.0, 0.0, 0.0], |a, factor| {
        let b = inner(factor)?;
        let term = |power: usize| (power.saturating_sub(3)..=power.min(3)).map(|at| a[at] * b[power - at]).sum::<f64>();
        (4..=6).all(|power| term(power) == 0.0).then(|| std::array::from_fn(term))
    })
}

/// `1 + tanh(√(2 / π) * (x + 0.044715 * x³))`
fn tanh_gate(g: &Graph, gate: Value) -> Option<Gate> {
    const SLOPE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    const MAX_DEPTH: usize = 6;
    let (argument, weight) = one_plus(g, gate, UnaryFn::Tanh)?;
    let is_argument = |&x: &Value| {
        let expected = [0.0, SLOPE, 0.0, SLOPE * 0.044715];
        cubic(g, argument, x, MAX_DEPTH)
            .is_some_and(|found| found.into_iter().zip(expected).all(|(a, b)| is_near(a, b)))
    };
    // Every path up from the argument passes through `x`.
    let upward = |&value: &Value| g.operands(g.node_of(value)?).iter().copied().find(|&operand| !g.is_const(operand));
    let x = std::iter::successors(Some(argument), upward).take(MAX_DEPTH + 1).find(is_argument)?;
    Some(Gate { x, weight: 2.0 * weight })
}

/// `relu6(x + 3)`, or `clamp(x / 6 + 1 / 2, 0, 1)`.
fn hard_gate(g: &Graph, gate: Value) -> Option<Gate> {
    let (clamp, [line]) = g.def::<Clamp>(gate)?;
    let top = clamp.max.0;
    require!(clamp.min.0 == 0.0 && top > 0.0 && top.is_finite());
    multiples(g, line).find_map(|(sum, scale)| {
        let (term, offset) = with_number(g, sum, BinaryFn::Add)?;
        require!(is_near(offset * scale, top / 2.0));
        Some(Gate { x: unscaled(g, term, top / 6.0 / scale)?, weight: top })
    })
}

/// x * (1 + erf(x / √2)) / 2  →  gelu(x)
pub fn gelu(g: &Graph, root: Value) -> Option<Edit> {
    gated(g, root, Gelu { approximate: false }.into(), erf_gate)
}

/// x * (1 + tanh(…)) / 2  →  gelu(x), approximate
pub fn approximate_gelu(g: &Graph, root: Value) -> Option<Edit> {
    gated(g, root, Gelu { approximate: true }.into(), tanh_gate)
}

/// x * relu6(x + 3) / 6  →  hard_swish(x)
pub fn hard_swish(g: &Graph, root: Value) -> Option<Edit> {
    gated(g, root, UnaryFn::HardSwish.into(), hard_gate)
}
