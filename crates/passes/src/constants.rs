//! What rules may learn of constants without reading weights.

use litemill_ir::{Builder, Graph, Node, OpKind, Result, Value, Values};

use crate::matching::sole_user;

/// A constant up to this size may be stored twice.
const SMALL_BYTES: usize = 4 << 10;

/// A constant up to this size may be read to decide on a rewrite.
const READABLE_BYTES: usize = 256 << 10;

/// How many nodes of an unevaluated constant are looked at.
const MAX_NODES: usize = 24;

pub fn is_small(g: &Graph, value: Value) -> bool {
    g.ty(value).byte_count().is_some_and(|bytes| bytes <= SMALL_BYTES)
}

/// Whether `test` holds for `value` and for those that it is computed from, as far as `descend` leads.
fn holds_throughout(g: &Graph, value: Value, descend: impl Fn(Value) -> bool, test: impl Fn(Value) -> bool) -> bool {
    let mut pending = Values::from_elem(value, 1);
    for _ in 0..MAX_NODES {
        let Some(value) = pending.pop() else { return true };
        if descend(value) {
            let Some(node) = g.node_of(value).filter(|_| test(value)) else { return false };
            pending.extend_from_slice(g.operands(node));
        }
    }
    false
}

/// The elements of a constant, if they are cheap to get.
pub fn numbers(g: &Graph, value: Value) -> Option<Vec<f64>> {
    let is_readable = |value| g.ty(value).byte_count().is_some_and(|bytes| bytes <= READABLE_BYTES);
    let is_cheap =
        g.is_const(value) && !g.dtype(value).is_complex() && holds_throughout(g, value, |_| true, is_readable);
    is_cheap.then(|| g.evaluate(value).ok()?.to_f64s().ok())?
}

/// The least and the greatest magnitude among a constant's elements, if they are cheap to get and none is NaN.
pub fn magnitudes(g: &Graph, value: Value) -> Option<(f64, f64)> {
    let widen = |(least, most): (f64, f64), n: f64| (!n.is_nan()).then(|| (least.min(n.abs()), most.max(n.abs())));
    numbers(g, value)?.into_iter().try_fold((f64::INFINITY, 0.0), widen)
}

/// The greatest of the [`magnitudes`].
pub fn magnitude(g: &Graph, value: Value) -> Option<f64> {
    magnitudes(g, value).map(|(_, most)| most)
}

/// Whether `node` is on the way from weights to a bias, and so does not keep them in the file.
fn is_summary(g: &Graph, node: Node) -> bool {
    let &[result] = g.results(node) else { return false };
    let is_reduced = || sole_user(g, result).is_some_and(|user| g.kind(user) == OpKind::Reduce);
    g.is_const(result) && (g.kind(node) == OpKind::MatMul || is_reduced())
}

/// Whether `value` is a constant that its user can swap for a changed copy without making the file much larger.
pub fn is_private(g: &Graph, value: Value) -> bool {
    const MAX_USES: usize = 4;
    let has_one_holder = |value| {
        let uses = g.uses(value);
        uses.len() <= MAX_USES && uses.iter().filter(|usage| !is_summary(g, usage.node)).count() <= 1
    };
    g.is_const(value) && holds_throughout(g, value, |value| !is_small(g, value), has_one_holder)
}

/// A constant that varies along its last axis at most, as a scalar or a vector.
pub fn as_vector(b: &mut Builder, value: Value) -> Result<Value> {
    match b.shape(value).element_count() {
        Some(1) if b.rank(value) != Some(0) => b.reshape(value, [0; 0]),
        _ if b.rank(value) <= Some(1) => Ok(value),
        _ => b.reshape(value, [-1]),
    }
}
