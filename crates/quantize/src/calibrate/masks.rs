//! Keeps the huge constants that mask a softmax's input from setting a scale.
//!
//! A masked score only has to lie well below the real ones. So the ranges on its way to the softmax are set from those,
//! and quantizing saturates the mask at their ends.

use litemill_ir::kernels::extent;
use litemill_ir::ops::*;
use litemill_ir::{DType, Graph, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Spread;

/// The mildest mask in common use is -10,000.
const HUGE: f32 = 5e3;
/// A score this far below another gets no weight beside it, even in int16.
const MARGIN: f32 = 12.0;

/// The float operands whose masks reach `value`.
fn sources(g: &Graph, value: Value) -> impl Iterator<Item = Value> {
    use BinaryFn::*;
    use OpKind as K;
    let node = g.node_of(value).filter(|&node| match g.op(node) {
        _ if g.is_const(value) => false,
        Op::Binary(binary) => matches!(binary.function, Add | Sub | Mul | Max | Min),
        op => {
            op.kind().is_reshape() || matches!(op.kind(), K::Select | K::Broadcast | K::Tile | K::Transpose | K::Slice)
        }
    });
    node.into_iter().flat_map(|node| g.operands(node)).copied().filter(|&operand| g.dtype(operand) == DType::F32)
}

/// `roots`, and all that their masks may come through.
fn upstream(g: &Graph, roots: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
    let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(sources(g, value));
        }
    }
    found
}

fn scores(g: &Graph) -> impl Iterator<Item = Value> {
    let softmaxes = g.all_nodes().into_iter().filter_map(|node| g.get::<Softmax>(node));
    softmaxes.filter(|(softmax, _)| !softmax.log).map(|(_, [x])| x)
}

/// The values that may hold a mask: those between a softmax and a huge constant or an input.
pub(super) fn find(g: &Graph) -> FxHashSet<Value> {
    let (candidates, mut masked) = (upstream(g, scores(g)), FxHashSet::default());
    masked.extend(candidates.iter().filter(|&&value| {
        let is_huge = |(min, max): (f32, f32)| max.max(-min) >= HUGE;
        let constant = g.constant(value).and_then(|tensor| tensor.values().ok());
        g.node_of(value).is_none() || constant.is_some_and(|values| is_huge(extent(&values)))
    }));
    for &value in g.all_nodes().into_iter().flat_map(|node| g.results(node)) {
        if candidates.contains(&value) && sources(g, value).any(|source| masked.contains(&source)) {
            masked.insert(value);
        }
    }
    masked
}

/// The spread of those `values` that are no masks.
pub(super) fn spread(values: &[f32]) -> Spread {
    let ((min, max), moderate) = (extent(values), values.iter().copied().filter(|x| x.abs() < HUGE));
    let mut spread = Spread::of(&moderate.collect::<Vec<_>>());
    spread.masks = [min <= -HUGE, max >= HUGE];
    spread
}

/// Makes room for the masks in the spreads of the `masked` values.
pub(super) fn tame(g: &Graph, masked: &FxHashSet<Value>, spreads: &mut FxHashMap<Value, Spread>) {
    let scores: FxHashSet<Value> = scores(g).filter(|score| spreads.get(score).is_some_and(|it| it.masks[0])).collect();
    // Added to the highest score, a mask this deep still lies below the lowest.
    let depth = scores.iter().map(|score| spreads[score].max - spreads[score].min + MARGIN).fold(0.0, f32::max);
    for &value in masked.iter().filter(|_| !scores.is_empty()) {
        if let Some(values) = g.constant(value).and_then(|tensor| tensor.values().ok()) {
            spreads.insert(value, spread(&values));
        }
        let Some(spread) = spreads.get_mut(&value).filter(|spread| spread.masks.contains(&true)) else { continue };
        let room = |side: usize| match spread.masks[side] {
            false => 0.0,
            true if scores.contains(&value) => MARGIN,
            true => depth,
        };
        (spread.min, spread.max, spread.is_whole) = (spread.min - room(0), spread.max + room(1), true);
    }
}
