//! Follows floats through the graph, to find where rounding does more harm than a few samples show.

use litemill_ir::ops::*;
use litemill_ir::{DType, Graph, Name, Node, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::weights;

type Values = FxHashSet<Value>;

/// What a graph does with its floats that rounding can upset.
#[derive(Default)]
pub(crate) struct Hazards {
    /// These must stay float: coordinates and counts that a decision depends on, and what grows from call to call.
    pub exact: Values,
    /// Whether a decision is taken on what a layer has computed, so that one step can change the result by much.
    pub decides_on_noise: bool,
}

impl Hazards {
    pub fn of(g: &Graph) -> Self {
        let (flow, nodes) = (Flow::of(g), g.all_nodes());
        let made_by = |value: Value, test: fn(&Graph, Node) -> bool| g.node_of(value).is_some_and(|node| test(g, node));
        let operands_of = |test: fn(&Graph, Node) -> bool| {
            nodes.iter().filter(move |&&node| test(g, node)).flat_map(|&node| g.operands(node)).copied()
        };

        let products = nodes.iter().filter(|&&node| is_layer(g, node)).flat_map(|&node| g.results(node)).copied();
        let noisy = reach(&flow.forward, products, |value| !made_by(value, decides));
        let mut exact =
            reach(&flow.backward, operands_of(decides), |value| is_float(g, value) && !noisy.contains(&value));

        let totals: FxHashSet<&Name> = nodes.iter().filter_map(|&node| accumulated(g, node)).collect();
        let reads_total = |&&node: &&Node| g.op(node).get::<ReadVar>().is_some_and(|it| totals.contains(&it.variable));
        let reads = nodes.iter().filter(reads_total).map(|&node| g.results(node)[0]);
        exact.extend(reach(&flow.forward, reads, |value| !made_by(value, ends_growth)));

        let decides_on_noise = operands_of(decides).chain(operands_of(ranks)).any(|value| noisy.contains(&value));
        Self { exact, decides_on_noise }
    }
}

fn is_float(g: &Graph, value: Value) -> bool {
    g.dtype(value) == DType::F32 && !g.is_const(value)
}

fn is_layer(g: &Graph, node: Node) -> bool {
    weights::slot(g, node).is_some()
}

/// Whether the result of `node` jumps when an operand passes some number.
fn decides(g: &Graph, node: Node) -> bool {
    match g.op(node) {
        Op::Unary(unary) => matches!(unary.function, UnaryFn::Floor | UnaryFn::Ceil | UnaryFn::Round | UnaryFn::Sign),
        Op::Binary(binary) => matches!(binary.function, BinaryFn::Rem | BinaryFn::FloorDiv | BinaryFn::FloorMod),
        Op::Cast(cast) => !cast.to.is_float() && !cast.to.is_complex(),
        op => {
            use OpKind::*;
            matches!(op.kind(), Compare | Bitcast | Bucketize | NonZero | Unique)
        }
    }
}

/// Whether `node` picks the best of some scores.
fn ranks(g: &Graph, node: Node) -> bool {
    matches!(g.kind(node), OpKind::ArgReduce | OpKind::TopK | OpKind::Nms)
}

/// Whether `node` has a bounded result, or is a layer, which is what quantizing is for.
fn ends_growth(g: &Graph, node: Node) -> bool {
    match g.op(node) {
        Op::Unary(unary) => matches!(unary.function, UnaryFn::Sigmoid | UnaryFn::Tanh | UnaryFn::Sin | UnaryFn::Cos),
        op => op.kind() == OpKind::Normalize || is_layer(g, node),
    }
}

/// The variable that `node` assigns its own value to, plus or minus something.
fn accumulated(g: &Graph, node: Node) -> Option<&Name> {
    /// A sum is looked into as far as this many terms.
    const TERMS: usize = 32;
    let (AssignVar { variable }, [value]) = g.get::<AssignVar>(node)?;
    let mut terms = vec![(value, false)];
    for at in 0..TERMS {
        let (term, is_in_sum) = *terms.get(at)?;
        let Some(node) = g.node_of(term) else { continue };
        match g.op(node) {
            Op::ReadVar(read) if is_in_sum && read.variable == *variable => return Some(variable),
            Op::Binary(Binary { function: BinaryFn::Add | BinaryFn::Sub, .. }) => {
                terms.extend(g.operands(node).iter().map(|&operand| (operand, true)));
            }
            op if op.kind().is_reshape() => terms.push((g.operands(node)[0], is_in_sum)),
            _ => {}
        }
    }
    None
}

/// A value, or a place where values meet, so that many sources and many users need few edges.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Value(Value),
    Node(Node),
    Variable(Name),
}

type Edges = FxHashMap<Place, Vec<Place>>;

/// Which floats each float is computed from, through loops, branches and variables too.
#[derive(Default)]
struct Flow {
    forward: Edges,
    backward: Edges,
}

impl Flow {
    fn of(g: &Graph) -> Self {
        let mut flow = Self::default();
        let floats = |values| {
            <[Value]>::iter(values).map(|&value| is_float(g, value).then_some(Place::Value(value))).collect::<Vec<_>>()
        };
        for node in g.all_nodes() {
            let (operands, results) = (floats(g.operands(node)), floats(g.results(node)));
            let middle = match (g.op(node), g.regions(node)) {
                (Op::While(_), &[test, body]) => {
                    for sources in [&operands, &floats(g.yielded(body))] {
                        for users in [&results, &floats(g.arguments(test)), &floats(g.arguments(body))] {
                            flow.link_pairs(sources, users);
                        }
                    }
                    continue;
                }
                (Op::If(_), branches) => {
                    branches.iter().for_each(|&branch| flow.link_pairs(&floats(g.yielded(branch)), &results));
                    continue;
                }
                (Op::ReadVar(ReadVar { variable }) | Op::AssignVar(AssignVar { variable }), _) => {
                    Place::Variable(variable.clone())
                }
                _ => Place::Node(node),
            };
            operands.iter().flatten().for_each(|operand| flow.link(operand, &middle));
            results.iter().flatten().for_each(|result| flow.link(&middle, result));
        }
        flow
    }

    fn link(&mut self, from: &Place, to: &Place) {
        self.forward.entry(from.clone()).or_default().push(to.clone());
        self.backward.entry(to.clone()).or_default().push(from.clone());
    }

    fn link_pairs(&mut self, sources: &[Option<Place>], users: &[Option<Place>]) {
        let pairs = sources.iter().zip(users).filter_map(|(from, to)| from.as_ref().zip(to.as_ref()));
        pairs.for_each(|(from, to)| self.link(from, to));
    }
}

/// The values that `edges` lead to from `roots`, on paths all of whose values `pass`.
fn reach(edges: &Edges, roots: impl Iterator<Item = Value>, pass: impl Fn(Value) -> bool) -> Values {
    let (mut seen, mut found) = (FxHashSet::default(), Values::default());
    let mut pending: Vec<Place> = roots.map(Place::Value).collect();
    while let Some(place) = pending.pop() {
        match place {
            Place::Value(value) if !pass(value) => continue,
            Place::Value(value) => found.extend([value]),
            _ => {}
        }
        if let Some(next) = edges.get(&place).filter(|_| seen.insert(place.clone())) {
            pending.extend_from_slice(next);
        }
    }
    found
}
