//! What rules ask of a loop.

use litemill_ir::ops::*;
use litemill_ir::{
    Builder, Copier, Definition, Dim, Graph, LoopPart, Node, Region, Result, Translate, Value, Values, require,
};
use rustc_hash::FxHashSet;

/// A `While`. A slot is the position of one of its carried values.
#[derive(Clone)]
pub(crate) struct Loop {
    pub node: Node,
    pub test: Region,
    pub body: Region,
    pub initial: Values,
    /// The body's arguments.
    pub given: Values,
    /// What the body yields.
    pub next: Values,
    pub results: Values,
}

/// What a list that a loop writes once on each trip, and never reads, holds at the end.
pub(crate) enum Collected {
    /// The value of each trip, in order, and nothing else.
    Every(Value),
    /// The value of the last trip, if there was one.
    Last(Value),
}

impl Loop {
    /// The loop that gives `result`.
    pub fn of(g: &Graph, result: Value) -> Option<Self> {
        let (_, initial) = g.def::<While>(result)?;
        let node = g.node_of(result)?;
        let &[test, body] = g.regions(node) else { return None };
        let (given, next, results) = (g.arguments(body).into(), g.yielded(body).into(), g.results(node).into());
        Some(Self { node, test, body, initial, given, next, results })
    }

    pub fn slots(&self) -> std::ops::Range<usize> {
        0..self.initial.len()
    }

    /// The slot of an argument of the test or the body, or of a result.
    pub fn slot_of(&self, g: &Graph, value: Value) -> Option<usize> {
        match g.definition(value) {
            Definition::Argument(region, slot) => [self.test, self.body].contains(&region).then_some(slot),
            Definition::Result(node, slot) => (node == self.node).then_some(slot),
        }
    }

    /// Whether a value that the test or the body uses directly is a constant or comes from before the loop.
    pub fn is_invariant(&self, g: &Graph, value: Value) -> bool {
        g.is_const(value) || !self.defines(g, value)
    }

    fn defines(&self, g: &Graph, value: Value) -> bool {
        g.region_of(value).is_some_and(|region| region == self.test || region == self.body)
    }

    /// The constant that each trip adds to an integer scalar.
    pub fn step(&self, g: &Graph, slot: usize) -> Option<i64> {
        let (add, [x, y]) = g.def::<Binary>(self.next[slot])?;
        require!(add.function == BinaryFn::Add && add.activation.is_none());
        let step = [[x, y], [y, x]].into_iter().find(|&[own, _]| own == self.given[slot])?[1];
        g.scalar_dim(step).fixed().filter(|_| g.rank(self.given[slot]) == Some(0))
    }

    /// Whether `value` is an argument that holds the number of the trip, from zero.
    pub fn is_counter(&self, g: &Graph, value: Value) -> bool {
        self.slot_of(g, value)
            .is_some_and(|slot| self.step(g, slot) == Some(1) && g.scalar_dim(self.initial[slot]) == Dim::ZERO)
    }

    /// How often the body runs, if the test only compares counters with bounds.
    pub fn trips(&self, g: &Graph) -> Dim {
        const MAX_BOUNDS: usize = 8;
        let mut pending = g.yielded(self.test).to_vec();
        let mut counts = Vec::new();
        for _ in 0..2 * MAX_BOUNDS {
            let Some(condition) = pending.pop() else { break };
            match g.def::<Binary>(condition) {
                Some((Binary { function: BinaryFn::And, .. }, sides)) => pending.extend(sides),
                _ => counts.push(self.trips_allowed_by(g, condition).unwrap_or(Dim::Unknown)),
            }
        }
        let is_whole = pending.is_empty() && !g.nodes(self.test).any(|node| g.has_effect(node));
        counts.into_iter().reduce(|a, b| a.minimum(&b)).filter(|_| is_whole).unwrap_or(Dim::Unknown)
    }

    fn trips_allowed_by(&self, g: &Graph, condition: Value) -> Option<Dim> {
        let [counter, bound] = less_than(g, condition)?;
        let slot = self.slot_of(g, counter)?;
        require!(self.step(g, slot)? == 1 && self.is_invariant(g, bound));
        Some((g.scalar_dim(bound) - g.scalar_dim(self.initial[slot])).maximum(&Dim::ZERO))
    }

    /// The tensor whose rows, all of them in order, are what `value` is on each trip.
    pub fn scanned(&self, g: &Graph, value: Value) -> Option<Value> {
        let (gather, [x, index]) = g.def::<Gather>(value)?;
        require!(gather.axis == 0 && self.is_counter(g, index) && self.is_invariant(g, x));
        (*g.dims(x)?.first()? == self.trips(g)).then_some(x)
    }

    pub fn collected(&self, g: &Graph, slot: usize) -> Option<Collected> {
        let (_, [list, index, element]) = g.sole_def::<ListSet>(self.next[slot])?;
        require!(list == self.given[slot] && g.has_one_use(list) && g.uses(g.arguments(self.test)[slot]).is_empty());
        let length = g.ty(self.initial[slot]).length()?;
        if length.is_one() && g.scalar_dim(index) == Dim::ZERO {
            return Some(Collected::Last(element));
        }
        (self.is_counter(g, index) && *length == self.trips(g)).then_some(Collected::Every(element))
    }

    /// Builds `values`, which must not depend on the trip, at `b`, with the nodes of the loop that they need.
    pub fn copy_out(&self, b: &mut Builder, values: &[Value]) -> Result<Values> {
        let (mut needed, mut pending) = (FxHashSet::default(), values.to_vec());
        while let Some(value) = pending.pop() {
            if let Some(node) = b.node_of(value).filter(|&node| self.defines(b, value) && needed.insert(node)) {
                pending.extend(b.operands(node));
            }
        }
        let mut copier = Copier::default();
        let nodes: Vec<Node> = b.nodes(self.test).chain(b.nodes(self.body)).filter(|n| needed.contains(n)).collect();
        let mut b = b.reborrow();
        for node in nodes {
            let operands = copier.mapping().get_all(b.operands(node));
            b.set_origin(b.origin(node).clone());
            let results = copier.copy(&mut b, node, &operands)?;
            copier.mapping().insert_all(b.results(node), &results);
        }
        Ok(copier.mapping().get_all(values))
    }

    /// Builds the loop again from `initial`. Where `change` gives results for a node, they replace it.
    pub fn rebuild(
        &self,
        b: &mut Builder,
        initial: &[Value],
        change: impl FnMut(&mut Builder, Node, &[Value]) -> Option<Result<Values>>,
    ) -> Result<Values> {
        let mut rebuild = Rebuild { copier: Copier::default(), change };
        b.loop_from_parts(initial, |b, part, carried| rebuild.region(b, self.region(part), carried))
    }

    /// Builds one trip at `b`, on `carried`, with a `change` as in [`rebuild`](Self::rebuild).
    pub fn copy_body(
        &self,
        b: &mut Builder,
        carried: &[Value],
        change: impl FnMut(&mut Builder, Node, &[Value]) -> Option<Result<Values>>,
    ) -> Result<Values> {
        Rebuild { copier: Copier::default(), change }.region(b, self.body, carried)
    }

    pub fn region(&self, part: LoopPart) -> Region {
        if part == LoopPart::Test { self.test } else { self.body }
    }
}

struct Rebuild<F> {
    copier: Copier,
    change: F,
}

impl<F: FnMut(&mut Builder, Node, &[Value]) -> Option<Result<Values>>> Translate for Rebuild<F> {
    fn mapping(&mut self) -> &mut litemill_ir::Mapping {
        self.copier.mapping()
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        (self.change)(b, node, operands).unwrap_or_else(|| self.copy(b, node, operands))
    }
}

/// `[x, y]` if `condition` is `x < y`.
pub(super) fn less_than(g: &Graph, condition: Value) -> Option<[Value; 2]> {
    match g.def::<Compare>(condition)? {
        (Compare { comparison: Comparison::Lt }, [x, y]) | (Compare { comparison: Comparison::Gt }, [y, x]) => {
            Some([x, y])
        }
        _ => None,
    }
}

/// What two values share only if they are equal.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Identity {
    Value(Value),
    SmallConstant(litemill_ir::Tensor),
}

impl Identity {
    pub fn of(g: &Graph, value: Value) -> Self {
        const MAX_ELEMENTS: usize = 64;
        let small = g.constant(value).filter(|tensor| tensor.len() <= MAX_ELEMENTS);
        small.cloned().map_or(Self::Value(value), Self::SmallConstant)
    }
}
