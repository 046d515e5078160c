//! How far a model's calls and loops may grow when they are built again. `docs/limits.md` states the figures.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::{Attr, Error, Graph, Name, Node, Op, Region, Result};

/// The nodes that a model may have, with its calls inlined.
pub const MAX_NODES: usize = 4_000_000;

/// How deep calls and regions may nest together. Each level takes a few frames of the stack.
const MAX_DEPTH: usize = 200;

/// A loop's body is built again until its types settle, so nested loops multiply the steps of the nodes in them.
const FREE_STEPS: usize = 300_000;
const STEPS_PER_NODE: usize = 100;
const MAX_STEPS: usize = 5 * MAX_NODES;

/// Refuses a model that has `count` nodes with its calls inlined, if those are too many.
pub fn check_nodes(count: usize) -> Result<()> {
    let error = || Error::new(format!("with its calls inlined, the model passes the limit of {MAX_NODES} nodes"));
    if count <= MAX_NODES { Ok(()) } else { Err(error().help("write repeated calls as a loop")) }
}

/// The work and the nesting that are left to something that builds a model's nodes again. Once either has run out,
/// every further step fails, so that the search for other failures ends at once.
#[derive(Debug, Default)]
pub struct Budget {
    steps: usize,
    depth: usize,
    failure: Option<Error>,
}

impl Budget {
    /// For a model of so many `nodes`.
    pub fn new(nodes: usize) -> Self {
        let steps = nodes.saturating_mul(STEPS_PER_NODE).saturating_add(FREE_STEPS).min(MAX_STEPS);
        Self { steps, depth: 0, failure: None }
    }

    /// For the functions with these `bodies`, which are refused before any work if they are too large.
    pub fn of(graph: &Graph, bodies: impl IntoIterator<Item = Region>) -> Result<Self> {
        let nodes = graph.inlined_size(bodies);
        check_nodes(nodes).map(|()| Self::new(nodes))
    }

    /// Takes `steps` and, unless that fails, goes a level deeper until [`leave`](Self::leave).
    pub fn enter(&mut self, steps: usize) -> Result<()> {
        if self.steps < steps {
            let error = Error::new("nested loops or calls pass the limit of work for a model of this size");
            self.failure.get_or_insert(error.help("nest fewer loops, and write repeated calls as a loop"));
        } else if self.depth == MAX_DEPTH {
            let error = Error::new(format!("calls and regions are recursive, or nest more than {MAX_DEPTH} deep"));
            self.failure.get_or_insert(error.help("write the recursion as a loop"));
        }
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        self.steps -= steps;
        self.depth += 1;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    pub fn is_spent(&self) -> bool {
        self.failure.is_some()
    }
}

impl Graph {
    /// The functions that `node` names.
    pub fn callees(&self, node: Node) -> impl Iterator<Item = &Name> {
        let (called, attributes) = match self.op(node) {
            Op::Call(call) => (Some(&call.callee), None),
            Op::Foreign(op) => (None, Some(op.attributes.iter())),
            _ => (None, None),
        };
        let attributes = attributes.into_iter().flatten().map(|(_, attr)| attr);
        let items =
            attributes.flat_map(|attr| if let Attr::List(items) = attr { items } else { std::slice::from_ref(attr) });
        items.filter_map(|item| if let Attr::Symbol(name) = item { Some(name) } else { None }).chain(called)
    }

    /// The nodes of `bodies`, counting a function at each of its calls but for those that close a cycle.
    fn inlined_size(&self, bodies: impl IntoIterator<Item = Region>) -> usize {
        let mut sizes = FxHashMap::<Region, usize>::default();
        let sum = |sizes: &FxHashMap<Region, usize>, own, callees: &[Region]| {
            callees.iter().map(|callee| sizes[callee]).fold(own, usize::saturating_add)
        };
        let roots = Vec::from_iter(bodies);
        let mut pending: Vec<_> = roots.iter().map(|&body| (body, None::<(usize, Vec<Region>)>)).collect();
        while let Some((body, walked)) = pending.pop() {
            if let Some((own, callees)) = walked {
                sizes.insert(body, sum(&sizes, own, &callees));
            } else if let Entry::Vacant(size) = sizes.entry(body) {
                size.insert(0);
                let nodes = self.walk(body);
                let names = nodes.iter().flat_map(|&node| self.callees(node));
                let callees: Vec<_> = names.filter_map(|name| Some(self.function(name).ok()?.body)).collect();
                pending.push((body, Some((nodes.len(), callees.clone()))));
                pending.extend(callees.into_iter().map(|callee| (callee, None)));
            }
        }
        sum(&sizes, 0, &roots)
    }
}
