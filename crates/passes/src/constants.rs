//! What rules may learn of constants without reading weights.

use litemill_ir::{Builder, Graph, Result, Value, Values};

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

/// Whether `value` is a constant that its user can swap for a changed copy without making the file much larger.
pub fn is_private(g: &Graph, value: Value) -> bool {
    const MAX_USES: usize = 4;
    let has_one_holder = |value| {
        // A bias that is computed from weights does not keep them in the file.
        let is_summary = |&result: &Value| g.is_const(result) && g.rank(result) < g.rank(value).min(Some(2));
        let holds = |node| g.results(node).is_empty() || !g.results(node).iter().all(is_summary);
        g.uses(value).len() <= MAX_USES && g.uses(value).iter().filter(|usage| holds(usage.node)).count() <= 1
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
