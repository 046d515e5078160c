//! Moves work from every trip of a loop to before it.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace_all};
use litemill_ir::{Builder, Dim, Graph, Mapping, Node, Result, Value, Values, require};
use rustc_hash::{FxHashMap, FxHashSet};

use super::view::Loop;

/// Computes once what is the same on every trip.
pub(super) fn hoist_loop_invariants(g: &Graph, root: Value) -> Option<Edit> {
    let repeat = Loop::of(g, root)?;
    let always_runs = Dim::ONE.is_at_most(&repeat.trips(g));
    // The values of the loop's own nodes that depend on a tensor from before it, and on no argument.
    let mut movable: FxHashSet<Value> = FxHashSet::default();
    let mut hoisted = Values::new();
    for (region, is_reached) in [(repeat.test, true), (repeat.body, always_runs)] {
        for node in g.nodes(region) {
            let operands = g.operands(node);
            if g.kind(node).is_foldable()
                && operands.iter().all(|&operand| repeat.is_invariant(g, operand) || movable.contains(&operand))
                && operands.iter().any(|&operand| !g.is_const(operand))
                && (is_reached || never_fails(g, node))
            {
                movable.extend(g.results(node));
                if region == repeat.test || !g.results(node).iter().any(|&result| is_made_of_sizes(g, result)) {
                    hoisted.extend_from_slice(g.results(node));
                }
            }
        }
    }
    require!(!hoisted.is_empty());
    replace_all(move |b| {
        let mut outside = Mapping::default();
        outside.insert_all(&hoisted, &repeat.copy_out(b, &hoisted)?);
        repeat.rebuild(b, &repeat.initial, |b, node, _| {
            let results = outside.get_all(b.results(node));
            (results[..] != *b.results(node)).then_some(Ok(results))
        })
    })
}

/// LiteRT works such a value out before a body runs, but not if it is passed in, which makes its users' shapes dynamic.
fn is_made_of_sizes(g: &Graph, value: Value) -> bool {
    let is_shape = g.def::<ShapeOf>(value).is_some();
    is_shape || g.elements(value).is_some_and(|elements| elements.iter().any(Dim::is_known))
}

/// Whether `node` is harmless on any operands of its types, and its result in proportion to them.
fn never_fails(g: &Graph, node: Node) -> bool {
    use BinaryFn::{Div, FloorDiv, FloorMod, Pow, Rem};
    let operands = g.operands(node);
    let is_fixed = operands.iter().all(|&operand| g.sizes(operand).is_some());
    match g.op(node) {
        Op::Binary(Binary { function: Div | FloorDiv | FloorMod | Pow | Rem, .. })
            if g.dtype(operands[0]).is_integer() =>
        {
            false
        }
        op if op.kind().is_elementwise() => {
            let fits = |&operand: &Value| g.rank(operand) == Some(0) || g.same_shape(operand, g.results(node)[0]);
            is_fixed || operands.iter().all(fits)
        }
        Op::ShapeOf(_) | Op::ExpandDims(_) | Op::Transpose(_) | Op::Reverse(_) => g.rank(operands[0]).is_some(),
        Op::Slice(_) | Op::Reshape(_) => is_fixed && g.sizes(g.results(node)[0]).is_some(),
        Op::MatMul(_) | Op::Dense(_) | Op::Conv(_) | Op::Concat(_) | Op::Pack(_) | Op::Squeeze(_) => is_fixed,
        _ => false,
    }
}

/// for t: dense(x[t], w)  →  y = dense(x, w); for t: y[t]
///
/// One large product is much faster than one for each step of a recurrent layer.
pub(super) fn project_before_loop(g: &Graph, root: Value) -> Option<Edit> {
    let repeat = Loop::of(g, root)?;
    let projections: Vec<_> = g.nodes(repeat.body).filter_map(|node| Projection::at(g, &repeat, node)).collect();
    require!(!projections.is_empty());
    replace_all(move |b| {
        let mut projected = FxHashMap::default();
        for projection in &projections {
            projected.insert(projection.node, (projection, projection.build(b, &repeat)?));
        }
        // What each row that is read, and each concatenation, has as its operands in the new body.
        let mut latest: FxHashMap<Node, Values> = FxHashMap::default();
        repeat.rebuild(b, &repeat.initial, |b, node, operands| {
            latest.insert(node, operands.into());
            let (projection, (all, rest)) = projected.get(&node)?;
            Some(b.gather(*all, latest[&projection.read][1], 0).and_then(|row| {
                let (Some(join), Some(weights)) = (projection.join, *rest) else { return Ok([row][..].into()) };
                let (state, zero) = (b.concat(&latest[&join][1..], b.known_rank(row)? - 1)?, b.zero(b.dtype(row))?);
                let recurrent = b.apply(Dense { activation: Activation::None }, &[state, weights, zero])?;
                let activation = projection.activation;
                b.apply_many(Binary { function: BinaryFn::Add, activation }, &[row, recurrent])
            }))
        })
    })
}

/// A `Dense` of a row of `x`, or of that row joined to other values, as TensorFlow 1's cells have it.
struct Projection {
    node: Node,
    activation: Activation,
    x: Value,
    read: Node,
    join: Option<Node>,
}

impl Projection {
    fn at(g: &Graph, repeat: &Loop, node: Node) -> Option<Self> {
        let (&Dense { activation }, [input, weights, bias]) = g.get::<Dense>(node)?;
        require!(repeat.is_invariant(g, weights) && repeat.is_invariant(g, bias));
        let last = g.rank(input)?.checked_sub(1)?;
        let joined = g.def::<Concat>(input).filter(|(concat, parts)| concat.axis == last && parts.len() > 1);
        let row = joined.as_ref().map_or(input, |(_, parts)| parts[0]);
        require!(g.size(row, last).is_some());
        let join = joined.and(g.node_of(input));
        Some(Self { node, activation, x: repeat.scanned(g, row)?, read: g.node_of(row)?, join })
    }

    /// The product for all rows, and the weights that remain for the other values.
    fn build(&self, b: &mut Builder, repeat: &Loop) -> Result<(Value, Option<Value>)> {
        let operands = [self.x, b.operands(self.node)[1], b.operands(self.node)[2]];
        let operands = repeat.copy_out(b, &operands)?;
        if self.join.is_none() {
            return Ok((b.apply(Dense { activation: self.activation }, &operands)?, None));
        }
        let (x, weights, bias) = (operands[0], operands[1], operands[2]);
        let width = b.known_size(x, b.known_rank(x)? - 1)?;
        let (own, rest) = (b.slice_axis(weights, 1, 0, width, 1)?, b.slice_axis(weights, 1, width, Slice::END, 1)?);
        Ok((b.apply(Dense { activation: Activation::None }, &[x, own, bias])?, Some(rest)))
    }
}
