//! L2 and layer normalisation.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{Builder, Dim, Expr, Float, Graph, Result, Value, require};

use super::exponentials::row_reduction;
use crate::matching::*;

/// `value` as `y / sqrt(z)`, times a constant if it has one: `(y, z, constant)`.
fn over_root(g: &Graph, value: Value) -> Option<(Value, Value, Option<Value>)> {
    if let Some([y, root]) = binary(g, value, BinaryFn::Div) {
        return Some((y, unary(g, root, UnaryFn::Sqrt).filter(|_| g.has_one_use(root))?, None));
    }
    either(binary(g, value, BinaryFn::Mul)?, |y, factor| {
        let (z, gain) = inverse_root(g, factor).filter(|_| g.has_one_use(factor))?;
        Some((y, z, gain))
    })
}

/// `value` as `rsqrt(z)`, times a constant if it has one.
fn inverse_root(g: &Graph, value: Value) -> Option<(Value, Option<Value>)> {
    let (root, gain) = with_constant(g, value, BinaryFn::Mul).map_or((value, None), |(root, gain)| (root, Some(gain)));
    require!(gain.is_none() || g.has_one_use(root));
    let divided = || {
        let [one, length] = binary(g, root, BinaryFn::Div)?;
        unary(g, length, UnaryFn::Sqrt).filter(|_| number_beside(g, one, length) == Some(1.0))
    };
    Some((unary(g, root, UnaryFn::Rsqrt).or_else(divided)?, gain))
}

fn normalize(x: Value, kind: NormKind, epsilon: f64) -> Expr {
    Expr::apply(Normalize { kind, epsilon: Float(epsilon) }, [x.into()])
}

/// x / sqrt(max(sum(x²), ε))  →  l2_normalize(x), also with the bound on the root or on its inverse.
pub fn l2_norm(g: &Graph, root: Value) -> Option<Edit> {
    const LEAST_EPSILON: f64 = 1e-30;
    let bound_on_sum = || {
        let (x, bounded, None) = over_root(g, root)? else { return None };
        with_number(g, bounded, BinaryFn::Max).map(|(total, epsilon)| (x, total, epsilon))
    };
    let bound_on_root = || {
        let [x, bounded] = binary(g, root, BinaryFn::Div)?;
        let (length, least) = with_number(g, bounded, BinaryFn::Max)?;
        Some((x, unary(g, length, UnaryFn::Sqrt)?, least * least.abs()))
    };
    let bound_on_inverse = || {
        either(binary(g, root, BinaryFn::Mul)?, |x, bounded| {
            let (inverse, most) = with_number(g, bounded, BinaryFn::Min)?;
            Some((x, unary(g, inverse, UnaryFn::Rsqrt)?, 1.0 / (most * most.abs())))
        })
    };
    let (x, total, epsilon) = bound_on_sum().or_else(bound_on_root).or_else(bound_on_inverse)?;
    require!(unary(g, row_reduction(g, total, Reduction::Sum)?, UnaryFn::Square)? == x && g.has_one_use(total));
    require!(is_wide_float(g, x) && epsilon >= LEAST_EPSILON && epsilon.is_finite());
    replace(move |b| b.emit(normalize(x, NormKind::L2, epsilon)))
}

/// max(mean(c²) - mean(c)², 0)  →  mean(c²), where `c` is `x - mean(x)`. Its mean, which `tf.nn.moments` takes off
/// again, is only rounding error.
pub fn centred_variance(g: &Graph, root: Value) -> Option<Edit> {
    let (clamp, [difference]) = g.def::<Clamp>(root)?;
    let [variance, correction] = binary(g, difference, BinaryFn::Sub)?;
    let (average, [centred]) = g.def::<Reduce>(unary(g, correction, UnaryFn::Square)?)?;
    let [x, mean] = binary(g, centred, BinaryFn::Sub)?;
    let averaged = |value| g.def::<Reduce>(value).filter(|(op, _)| *op == average).map(|(_, [x])| x);
    require!(average.reduction == Reduction::Mean && average.keep_dims && is_wide_float(g, x));
    require!((clamp.min.0, clamp.max.0) == Activation::Relu.bounds());
    require!(averaged(mean)? == x && is_squared_distance(g, averaged(variance)?, x, mean));
    replace_with(variance)
}

/// Whether `value` is `(x - y)²`.
fn is_squared_distance(g: &Graph, value: Value, x: Value, y: Value) -> bool {
    let square = || binary(g, unary(g, value, UnaryFn::Square)?, BinaryFn::Sub);
    binary(g, value, BinaryFn::SquaredDifference).or_else(square).is_some_and(|pair| pair == [x, y] || pair == [y, x])
}

/// A layer normalisation of `x`, along the last axis that is not one of `unit_axes`.
struct LayerNorm {
    x: Value,
    unit_axes: std::ops::Range<usize>,
    epsilon: f64,
    gain: Option<Value>,
}

impl LayerNorm {
    /// Checks that `mean` is the mean of each row of `x`, and `spread` its variance plus a number.
    fn of(g: &Graph, x: Value, mean: Value, spread: Value, gain: Option<Value>) -> Option<Self> {
        let (variance, epsilon) = with_number(g, spread, BinaryFn::Add)?;
        let (average, [averaged]) = g.def::<Reduce>(mean)?;
        let (second_average, [squares]) = g.sole_def::<Reduce>(variance)?;
        require!(averaged == x && average == second_average && average.reduction == Reduction::Mean);
        require!(average.keep_dims && is_wide_float(g, x) && g.has_one_use(spread) && epsilon > 0.0);
        require!(is_squared_distance(g, squares, x, mean));

        let dims = g.dims(x)?;
        let axis = dims.iter().rposition(|dim: &Dim| !dim.is_one())?;
        require!(average.axes.iter().filter(|&&axis| !dims[axis].is_one()).eq([&axis]));
        // Dropping unit axes is free only beside a reshape, which is how tf-keras writes it.
        require!(axis + 1 == dims.len() || reshaped_from(g, x).is_some());
        Some(Self { x, unit_axes: axis + 1..dims.len(), epsilon, gain })
    }

    fn build(self, b: &mut Builder) -> Result<Value> {
        let rows = b.squeeze(self.x, self.unit_axes.clone())?;
        let normalised = b.emit(normalize(rows, NormKind::Layer, self.epsilon))?;
        let y = b.expand_dims(normalised, self.unit_axes)?;
        self.gain.map_or(Ok(y), |gain| b.emit(y * gain))
    }
}

/// (x - mean(x)) / sqrt(variance(x) + ε)  →  layer_normalize(x)
pub fn layer_norm(g: &Graph, root: Value) -> Option<Edit> {
    let (centred, spread, gain) = over_root(g, root)?;
    let [x, mean] = binary(g, centred, BinaryFn::Sub)?;
    let norm = LayerNorm::of(g, x, mean, spread, gain)?;
    replace(move |b| norm.build(b))
}

/// `value` as `offset - mean * factor`, where the constant offset may be missing: `(mean, offset)`.
fn correction(g: &Graph, value: Value, factor: Value) -> Option<(Value, Option<Value>)> {
    let times_factor = |product| either(binary(g, product, BinaryFn::Mul)?, |a, b| (b == factor).then_some(a));
    if let Some([offset, product]) = binary(g, value, BinaryFn::Sub) {
        return Some((times_factor(product)?, Some(offset)));
    }
    let (negative, offset) = with_constant(g, value, BinaryFn::Add).map_or((value, None), |(x, c)| (x, Some(c)));
    Some((unary(g, times_factor(negative)?, UnaryFn::Neg)?, offset))
}

/// x * r + (β - mean(x) * r), with r = γ / sqrt(variance(x) + ε)  →  layer_normalize(x) * γ + β
pub fn expanded_layer_norm(g: &Graph, root: Value) -> Option<Edit> {
    let (norm, offset) = either(binary(g, root, BinaryFn::Add)?, |scaled, rest| {
        either(binary(g, scaled, BinaryFn::Mul)?, |x, factor| {
            let (spread, gain) = inverse_root(g, factor).filter(|_| g.uses(factor).len() == 2)?;
            let (mean, offset) =
                correction(g, rest, factor).filter(|_| g.has_one_use(rest) && g.has_one_use(scaled))?;
            Some((LayerNorm::of(g, x, mean, spread, gain)?, offset))
        })
    })?;
    replace(move |b| {
        let y = norm.build(b)?;
        offset.map_or(Ok(y), |offset| b.emit(y + offset))
    })
}
