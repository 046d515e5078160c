//! Maxima and minima with a number, as clamps.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{Graph, Value, require};

use crate::matching::with_number;

/// `value` as a tensor that is held between two numbers.
fn clamping(g: &Graph, value: Value) -> Option<(Value, f64, f64)> {
    require!(g.dtype(value).is_float());
    let found = match g.def::<Clamp>(value) {
        Some((clamp, [x])) => (x, clamp.min.0, clamp.max.0),
        None => with_number(g, value, BinaryFn::Max)
            .map(|(x, low)| (x, low, f64::INFINITY))
            .or_else(|| with_number(g, value, BinaryFn::Min).map(|(x, high)| (x, f64::NEG_INFINITY, high)))?,
    };
    (found.1 <= found.2).then_some(found)
}

/// max(x, 0)  →  relu(x), and min(max(x, a), b)  →  clamp(x, a, b)
pub fn merge_clamps(g: &Graph, root: Value) -> Option<Edit> {
    let (y, low, high) = clamping(g, root)?;
    let (x, low, high) = match clamping(g, y) {
        Some((x, inner_low, inner_high)) if low.max(inner_low) <= high.min(inner_high) => {
            let (low, high) = (low.max(inner_low), high.min(inner_high));
            // Any other clamp is two operators at run time.
            require!(g.has_one_use(y) || Activation::from_bounds(low, high).is_some());
            (x, low, high)
        }
        _ if g.def::<Binary>(root).is_some() && Activation::from_bounds(low, high).is_some() => (y, low, high),
        _ => return None,
    };
    replace(move |b| b.emit(x.clamped(low, high)))
}

/// relu(sigmoid(x))  →  sigmoid(x), and so for whatever lies within the bounds already.
pub fn needless_clamp(g: &Graph, root: Value) -> Option<Edit> {
    let (x, low, high) = clamping(g, root)?;
    let (least, most) = g.bounds(x);
    require!(low <= least && most <= high);
    replace_with(x)
}
