//! The functions of one float that the runtime has no kernel for.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{DType, Graph, Value, require, rule};
use litemill_passes::decompose::special_function;

pub(super) const RULES: &[Rule] = &[rule!(mish: Binary), rule!(expand_special_function: Unary)];

/// The `x` of which `value` is `x * tanh(softplus(x))`, if nothing else needs those steps.
fn mish_input(g: &Graph, value: Value) -> Option<Value> {
    let (&Binary { function: BinaryFn::Mul, activation: Activation::None }, [a, b]) = g.def::<Binary>(value)? else {
        return None;
    };
    let before = |y, function| g.sole_def::<Unary>(y).filter(|(op, _)| op.function == function).map(|(_, [x])| x);
    let is_gate = |gate, x| before(gate, UnaryFn::Tanh).and_then(|y| before(y, UnaryFn::Softplus)) == Some(x);
    [(a, b), (b, a)].into_iter().find(|&(x, gate)| g.dtype(x) == DType::F32 && is_gate(gate, x)).map(|(x, _)| x)
}

/// With `p = sigmoid(x)`, Mish is `x / (2 / (p (2 - p)) - 1)`: a third of the steps, in which nothing cancels.
fn mish(g: &Graph, root: Value) -> Option<Edit> {
    let x = mish_input(g, root)?;
    replace(move |b| {
        let p = b.apply(UnaryFn::Sigmoid, &[x])?;
        b.emit(x / (2.0 / (p * (2.0 - p)) - 1.0))
    })
}

fn expand_special_function(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [x]) = g.def::<Unary>(root)?;
    let formula = special_function(unary.function)?;
    let after = |value: Value| g.results(g.uses(value).first()?.node).first().copied();
    let is_in_mish = unary.function == UnaryFn::Softplus
        && after(root).and_then(after).and_then(|product| mish_input(g, product)) == Some(x)
        && g.has_one_use(root);
    require!(g.dtype(x) == DType::F32 && !is_in_mish);
    replace(move |b| formula(b, x).and_then(|y| b.emit(y)))
}
