//! The relatives of ReLU: leaky, parametric, exponential and smooth.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{DType, Expr, Float, Graph, Value, require};

use super::terms::Product;
use crate::constants::{is_private, numbers};
use crate::matching::*;

/// `coefficient * constant`
struct Slope {
    coefficient: f64,
    constant: Option<Value>,
}

impl Slope {
    /// `value` as a constant times the one run-time factor, which `is_base` picks.
    fn of(g: &Graph, value: Value, x: Value, is_base: impl Fn(Value) -> bool) -> Option<(Self, Value)> {
        let Product { coefficient, factors } = Product::of(g, value, |value| is_base(value) || g.is_const(value));
        let (base, constant) = match factors[..] {
            [base] => (base, None),
            [a, b] => either([a, b], |base, constant| is_private(g, constant).then_some((base, Some(constant))))?,
            _ => return None,
        };
        require!(is_base(base) && coefficient.is_finite() && constant.is_none_or(|c| fits_within(g, c, x)));
        Some((Self { coefficient, constant }, base))
    }

    fn is_always(&self, g: &Graph, test: impl Fn(f64) -> bool) -> Option<bool> {
        let factors = self.constant.map_or(Some(vec![1.0]), |constant| numbers(g, constant))?;
        Some(factors.into_iter().all(|factor| test(factor * self.coefficient)))
    }

    fn below_zero(self, g: &Graph, x: Value) -> Option<Edit> {
        require!(g.dtype(x) == DType::F32);
        let formula = match self.constant {
            Some(constant) => Expr::apply(Prelu {}, [x.into(), constant * self.coefficient]),
            None => Expr::apply(LeakyRelu { alpha: Float((self.coefficient as f32).into()) }, [x.into()]),
        };
        replace(move |b| b.emit(formula))
    }
}

fn rectified(g: &Graph, value: Value) -> Option<Value> {
    let (clamp, [x]) = g.def::<Clamp>(value)?;
    ((clamp.min.0, clamp.max.0) == Activation::Relu.bounds()).then_some(x)
}

/// The number that `min(x, 0)` is multiplied by to give `value`.
fn negative_part(g: &Graph, value: Value, x: Value) -> Option<f64> {
    if let Some(negated) = rectified(g, value) {
        return (unary(g, negated, UnaryFn::Neg) == Some(x)).then_some(-1.0);
    }
    if let Some([whole, magnitude]) = binary(g, value, BinaryFn::Sub) {
        return (whole == x && unary(g, magnitude, UnaryFn::Abs) == Some(x)).then_some(2.0);
    }
    (with_number(g, value, BinaryFn::Min) == Some((x, 0.0))).then_some(1.0)
}

/// relu(x) - a * relu(-x)  →  prelu(x, a), also with `min(x, 0)` or `(x - |x|) / 2`.
pub fn prelu(g: &Graph, root: Value) -> Option<Edit> {
    let parts = |above, below, sign: f64| {
        let x = rectified(g, above)?;
        let (slope, base) = Slope::of(g, below, x, |value| negative_part(g, value, x).is_some())?;
        Slope { coefficient: slope.coefficient * sign * negative_part(g, base, x)?, ..slope }.below_zero(g, x)
    };
    match binary(g, root, BinaryFn::Sub) {
        Some([above, below]) => parts(above, below, -1.0),
        None => either(binary(g, root, BinaryFn::Add)?, |above, below| parts(above, below, 1.0)),
    }
}

/// max(x, a * x)  →  leaky_relu(x, a) if `a` is at most 1, and so for `min` if it is at least 1.
pub fn leaky_relu(g: &Graph, root: Value) -> Option<Edit> {
    let larger = binary(g, root, BinaryFn::Max);
    either(larger.or_else(|| binary(g, root, BinaryFn::Min))?, |x, scaled| {
        let (slope, _) = Slope::of(g, scaled, x, |value| value == x)?;
        require!(slope.is_always(g, |a| a.is_finite() && if larger.is_some() { a <= 1.0 } else { a >= 1.0 })?);
        slope.below_zero(g, x)
    })
}

/// select(x > 0, x, a * x)  →  leaky_relu(x, a)
pub fn selected_relu(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition, then, otherwise]) = g.def::<Select>(root)?;
    let (compare, [x, zero]) = g.def::<Compare>(condition)?;
    let (above, below) = match compare.comparison {
        Comparison::Gt | Comparison::Ge => (then, otherwise),
        Comparison::Lt | Comparison::Le => (otherwise, then),
        Comparison::Eq | Comparison::Ne => return None,
    };
    require!(above == x && number_beside(g, zero, x)? == 0.0);
    Slope::of(g, below, x, |value| value == x)?.0.below_zero(g, x)
}

/// select(x > 0, x, a * expm1(x))  →  leaky_relu(elu(x), a), also if the exponent is kept from being positive.
pub fn selected_elu(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition, x, below]) = g.def::<Select>(root)?;
    require!(compared(g, condition, Comparison::Gt, 0.0)? == x && g.dtype(x) == DType::F32);
    let (curve, alpha) = with_number(g, below, BinaryFn::Mul).unwrap_or((below, 1.0));
    let exponent = unary(g, curve, UnaryFn::Expm1)?;
    let is_guarded = |(_, [test, zero, rest]): (&Select, [Value; 3])| {
        test == condition && rest == x && number_beside(g, zero, x) == Some(0.0)
    };
    require!(alpha.is_finite() && (exponent == x || g.def::<Select>(exponent).is_some_and(is_guarded)));
    let elu = Expr::apply(UnaryFn::Elu, [x.into()]);
    replace(move |b| b.emit(if alpha == 1.0 { elu } else { Expr::apply(LeakyRelu { alpha: Float(alpha) }, [elu]) }))
}

/// relu(x) + expm1(min(x, 0))  →  elu(x)
pub fn summed_elu(g: &Graph, root: Value) -> Option<Edit> {
    either(binary(g, root, BinaryFn::Add)?, |above, below| {
        let x = rectified(g, above)?;
        require!(with_number(g, unary(g, below, UnaryFn::Expm1)?, BinaryFn::Min)? == (x, 0.0));
        replace(move |b| b.apply(UnaryFn::Elu, &[x]))
    })
}

/// select(x != x, x, relu(x) + log1p(exp(-|x|)))  →  softplus(x)
pub fn softplus(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [is_nan, x, sum]) = g.def::<Select>(root)?;
    require!(g.def::<Compare>(is_nan).is_some_and(|(op, pair)| op.comparison == Comparison::Ne && pair == [x, x]));
    either(binary(g, sum, BinaryFn::Add)?, |above, bend| {
        let steps = [UnaryFn::Log1p, UnaryFn::Exp, UnaryFn::Neg, UnaryFn::Abs];
        let source = steps.into_iter().try_fold(bend, |value, function| unary(g, value, function))?;
        require!(rectified(g, above)? == x && (source == x || unary(g, x, UnaryFn::Neg) == Some(source)));
        replace(move |b| b.apply(UnaryFn::Softplus, &[x]))
    })
}
