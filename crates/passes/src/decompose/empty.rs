//! Tensors without elements, which many kernels divide by or read from.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all, replace_with};
use litemill_ir::tensor::Bytes;
use litemill_ir::{DType, Dim, Graph, Tensor, Value, Values, require, rule};

use super::activated;

/// Removes operators whose data or results have no elements.
pub const RULES: &[Rule] = &[
    rule!(empty_result),
    rule!(empty_part: Concat),
    rule!(empty_top: TopK),
    rule!(empty_update: UpdateSlice),
    rule!(made_from_nothing: Reduce | Pad | ScatterNd | MatMul | Dense),
];

fn is_empty(g: &Graph, value: Value) -> bool {
    g.dims(value).is_some_and(|dims| dims.contains(&Dim::ZERO))
}

/// Results of a fixed, empty shape are constants.
fn empty_result(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    require!(is_empty(g, root) && g.kind(node).is_foldable());
    let constant = |&result: &Value| match (g.dtype(result), g.sizes(result)?) {
        (DType::Str, sizes) => Tensor::from_strings(&sizes, Vec::new()).ok(),
        (dtype, sizes) => Tensor::from_bytes(dtype, &sizes, Bytes::new()).ok(),
    };
    let tensors: Vec<Tensor> = g.results(node).iter().map(constant).collect::<Option<_>>()?;
    replace_all(|b| Ok(tensors.into_iter().map(|tensor| b.tensor(tensor)).collect()))
}

fn empty_part(g: &Graph, root: Value) -> Option<Edit> {
    let (&Concat { axis }, parts) = g.def::<Concat>(root)?;
    let kept: Values = parts.iter().copied().filter(|&part| g.size(part, axis) != Some(0)).collect();
    require!(!kept.is_empty() && kept.len() < parts.len());
    replace(move |b| b.concat(&kept, axis))
}

fn empty_top(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, k]) = g.get::<TopK>(g.node_of(root)?)?;
    let last = g.rank(x)?.checked_sub(1).filter(|_| g.splat(k) == Some(0.0))?;
    replace_all(move |b| {
        let values = b.slice_axis(x, last, 0, 0, 1)?;
        let zero = b.zero(DType::I32)?;
        Ok([values, b.broadcast_like(zero, values)?][..].into())
    })
}

fn empty_update(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, update, _]) = g.def::<UpdateSlice>(root)?;
    require!(is_empty(g, update));
    replace_with(x)
}

/// An operator whose data is empty fills its result with one value.
fn made_from_nothing(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    require!(is_empty(g, g.operands(node)[usize::from(g.kind(node) == OpKind::ScatterNd)]));
    let (op, operands, dtype, sizes) =
        (g.op(node).clone(), Values::from(g.operands(node)), g.dtype(root), g.sizes(root)?);
    replace(move |b| {
        let value = match op {
            Op::Reduce(reduce) => b.neutral(reduce.reduction, dtype)?,
            Op::Pad(_) => operands[2],
            Op::Dense(dense) => activated(b, operands[2], dense.activation)?,
            _ => b.zero(dtype)?,
        };
        b.broadcast(value, &sizes[..])
    })
}
