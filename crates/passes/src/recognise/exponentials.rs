//! Sigmoid and softmax.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

use crate::axes::moves_only_unit_axes;
use crate::matching::*;

/// y / (1 + exp(-x))  →  y * sigmoid(x)
pub fn sigmoid(g: &Graph, root: Value) -> Option<Edit> {
    let [top, bottom] = binary(g, root, BinaryFn::Div)?;
    let (power, 1.0) = with_number(g, bottom, BinaryFn::Add)? else { return None };
    let exponent = unary(g, power, UnaryFn::Exp)?;
    require!(g.dtype(root).is_float() && g.has_one_use(bottom));
    if top == power {
        return replace(move |b| b.emit(exponent.sigmoid()));
    }
    let (negated, is_one) = (unary(g, exponent, UnaryFn::Neg), number_beside(g, top, bottom) == Some(1.0));
    require!(g.has_one_use(power) && (negated.is_some() || is_one));
    let curve = negated.map_or((-exponent).sigmoid(), Value::sigmoid);
    replace(move |b| b.emit(if is_one { curve } else { curve * top }))
}

/// What `value` is the `reduction` of, along the last axis, which it keeps.
pub fn row_reduction(g: &Graph, value: Value, reduction: Reduction) -> Option<Value> {
    let (op, [x]) = g.def::<Reduce>(value)?;
    let last = g.rank(x)?.checked_sub(1)?;
    (op.reduction == reduction && op.keep_dims && op.axes == [last] && g.dtype(x).is_float()).then_some(x)
}

/// exp(x) / sum(exp(x))  →  softmax(x)
pub fn softmax(g: &Graph, root: Value) -> Option<Edit> {
    let [powers, total] = binary(g, root, BinaryFn::Div)?;
    let x = unary(g, powers, UnaryFn::Exp)?;
    require!(row_reduction(g, total, Reduction::Sum)? == powers);
    replace(move |b| b.apply(Softmax { log: false }, &[x]))
}

/// x - log(sum(exp(x)))  →  log_softmax(x), and log(softmax(x))  →  log_softmax(x)
pub fn log_softmax(g: &Graph, root: Value) -> Option<Edit> {
    let x = match binary(g, root, BinaryFn::Sub) {
        Some([x, logarithm]) => {
            let powers = row_reduction(g, unary(g, logarithm, UnaryFn::Log)?, Reduction::Sum)?;
            unary(g, powers, UnaryFn::Exp).filter(|&exponent| exponent == x && g.has_one_use(logarithm))?
        }
        None => g.sole_def::<Softmax>(unary(g, root, UnaryFn::Log)?).filter(|(softmax, _)| !softmax.log)?.1[0],
    };
    replace(move |b| b.apply(Softmax { log: true }, &[x]))
}

/// softmax(x - max(x))  →  softmax(x), which subtracts the maximum itself.
pub fn shifted_softmax(g: &Graph, root: Value) -> Option<Edit> {
    let (&Softmax { log }, [shifted]) = g.def::<Softmax>(root)?;
    let [x, greatest] = binary(g, shifted, BinaryFn::Sub)?;
    // Under `vmap`, JAX gives both other axes of size one than they had in the reduction.
    let relaid_from = |&value: &Value| match g.def::<Transpose>(value) {
        Some((transpose, [x])) => moves_only_unit_axes(g.dims(x)?, &transpose.permutation).then_some(x),
        None => reshaped_from(g, value),
    };
    let source = |value| std::iter::successors(Some(value), relaid_from).take(4).last().unwrap_or(value);
    let (reduce, [rows]) = g.def::<Reduce>(source(greatest))?;
    let ([leading @ .., length], [others @ .., one]) = (g.dims(x)?, g.dims(greatest)?) else { return None };
    require!(reduce.reduction == Reduction::Max && reduce.axes == [g.rank(rows)?.checked_sub(1)?]);
    require!(source(rows) == source(x) && g.dims(rows)?.last() == Some(length) && leading == others && one.is_one());
    replace(move |b| b.apply(Softmax { log }, &[x]))
}
