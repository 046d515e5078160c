//! What operators read and write besides their operands, and the order that this puts them in.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use litemill_ir::{Definition, Graph, Name, Node, Result, Value};
use rustc_hash::FxHashSet;

use crate::ops::*;

/// The operators that leave the variable which they are given as it is.
pub const READERS: [&str; 5] =
    [READ, "tf.ResourceGather", "tf.ResourceGatherNd", "tf.VariableShape", "tf.VarIsInitializedOp"];

/// The `shared_name` with which TensorFlow asks for a variable that nothing else shares.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// Some state. Different ones don't overlap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Named(Name),
    /// An entry's argument, or an anonymous variable.
    Handle(Value),
    Generators,
    Collectives,
}

/// The variable that the `tf.VarHandleOp` `node` stands for.
pub fn variable_of(g: &Graph, node: Node) -> State {
    let given = |key| optional::<Name>(g, node, key).filter(|name| !name.is_empty() && **name != *ANONYMOUS);
    match (given("symbol"), given("container"), given("shared_name")) {
        (Some(name), ..) | (_, None, Some(name)) => State::Named(name),
        (_, Some(container), Some(name)) => State::Named(format!("{container}/{name}").into()),
        _ => State::Handle(g.results(node)[0]),
    }
}

/// What `handle` stands for, unless it might be any resource.
fn state_of(g: &Graph, mut handle: Value) -> Option<State> {
    loop {
        handle = match g.definition(handle) {
            Definition::Argument(region, _) => {
                let is_entry = g.functions().iter().any(|function| function.body == region && function.is_entry());
                return is_entry.then_some(State::Handle(handle));
            }
            Definition::Result(node, slot) => match name(g, node) {
                HANDLE => return Some(variable_of(g, node)),
                IDENTITY | "tf.IdentityN" | "tf.Cast" => *g.operands(node).get(slot)?,
                ISLAND | CLUSTER | LAUNCH => *g.yielded(g.regions(node)[0]).get(slot)?,
                _ => return None,
            },
        }
    }
}

/// What a node does, with the nodes in its regions.
#[derive(Default)]
pub struct Effects {
    reads: BTreeSet<State>,
    writes: BTreeSet<State>,
    /// It may read anything.
    reads_unknown: bool,
    /// It may read or write anything.
    is_unknown: bool,
}

impl Effects {
    pub fn of(g: &Graph, node: Node) -> Self {
        let mut effects = Self::default();
        let inner = g.regions(node).iter().flat_map(|&region| g.walk(region));
        inner.chain([node]).filter(|&node| g.regions(node).is_empty()).for_each(|node| effects.add(g, node));
        effects
    }

    fn add(&mut self, g: &Graph, node: Node) {
        let Some(op) = foreign(g, node) else { return self.is_unknown |= g.has_effect(node) };
        let is_stateful = match &*op.name {
            HANDLE | crate::bridge::PROGRAM_KEY | crate::bridge::ORDINAL => false,
            "tf.If" | "tf.Case" | "tf.While" => !flag(g, node, "is_stateless"),
            _ => litemill_tf::dialect::is_stateful(op).unwrap_or(op.has_effect),
        };
        let handles = g.operands(node).iter().filter(|&&operand| is_resource(g, operand));
        let states: Option<Vec<State>> = handles.map(|&handle| state_of(g, handle)).collect();
        match states {
            _ if !is_stateful => {}
            None if READERS.contains(&&*op.name) => self.reads_unknown = true,
            Some(states) if READERS.contains(&&*op.name) => self.reads.extend(states),
            // What a function does is not told by its arguments.
            _ if g.callees(node).next().is_some() => self.is_unknown = true,
            Some(states) if !states.is_empty() => self.writes.extend(states),
            Some(_) if crate::bridge::is_collective(&op.name) => _ = self.writes.insert(State::Collectives),
            Some(_) if op.name.contains("Random") => _ = self.writes.insert(State::Generators),
            _ => self.is_unknown = true,
        }
    }

    /// Whether it must run even if its results are unused.
    pub fn are_lasting(&self) -> bool {
        self.is_unknown || !self.writes.is_empty()
    }

    pub fn are_none(&self) -> bool {
        !self.are_lasting() && !self.reads_unknown && self.reads.is_empty()
    }

    /// Whether two runs that start from the same variables may give different results.
    pub fn may_vary(&self) -> bool {
        self.is_unknown || self.writes.contains(&State::Generators)
    }
}

#[derive(Default)]
struct Accesses {
    write: Option<Node>,
    reads_since: Vec<Node>,
}

impl Accesses {
    fn latest(&self) -> impl Iterator<Item = Node> {
        self.reads_since.iter().copied().chain(self.write.filter(|_| self.reads_since.is_empty()))
    }
}

/// Follows nodes in the order in which they run.
#[derive(Default)]
pub struct Order {
    /// The last node of unknown effects, and what has been accessed since.
    barrier: Option<Node>,
    states: BTreeMap<State, Accesses>,
}

impl Order {
    /// Adds `node`, and gives the earlier nodes that it must wait for directly.
    pub fn add(&mut self, g: &Graph, node: Node) -> Vec<Node> {
        let effects = Effects::of(g, node);
        if effects.is_unknown || effects.reads_unknown {
            let earlier = self.last_nodes();
            *self = Self { barrier: Some(node), states: BTreeMap::new() };
            return earlier;
        }
        let (mut earlier, barrier) = (Vec::new(), self.barrier);
        let untouched = || Accesses { write: barrier, reads_since: Vec::new() };
        for state in effects.reads.difference(&effects.writes) {
            let accesses = self.states.entry(state.clone()).or_insert_with(untouched);
            earlier.extend(accesses.write);
            accesses.reads_since.push(node);
        }
        for state in effects.writes {
            let before = self.states.insert(state, Accesses { write: Some(node), reads_since: Vec::new() });
            earlier.extend(before.unwrap_or_else(untouched).latest());
        }
        earlier.into_iter().unique().collect()
    }

    /// The nodes after which all effects so far are done.
    pub fn last_nodes(&self) -> Vec<Node> {
        let barrier = self.barrier.filter(|_| self.states.is_empty());
        self.states.values().flat_map(Accesses::latest).chain(barrier).unique().collect()
    }
}

/// Reorders a region so that `members`, which are in its order, stand together. If another node must run between two
/// of them, it changes nothing, and gives that node.
pub fn bring_together(g: &mut Graph, members: &[Node]) -> Result<(), Node> {
    let (Some(&first), Some(anchor)) = (members.first(), members.last().and_then(|&last| g.next(last))) else {
        return Ok(());
    };
    let is_member: FxHashSet<Node> = members.iter().copied().collect();
    let (mut order, mut later, mut is_later) = (Order::default(), Vec::new(), FxHashSet::default());
    for node in std::iter::successors(Some(first), |&node| g.next(node)).take_while(|&node| node != anchor) {
        let mut needed = order.add(g, node);
        needed.extend(g.inputs(node).into_iter().filter_map(|value| g.node_of(value)));
        match (is_member.contains(&node), needed.iter().find(|&node| is_later.contains(node))) {
            (true, Some(&between)) => return Err(between),
            (false, follows) if follows.is_some() || needed.iter().any(|node| is_member.contains(node)) => {
                later.push(node);
                is_later.insert(node);
            }
            _ => {}
        }
    }
    move_before(g, &[members, &later].concat(), anchor);
    Ok(())
}

/// Erases the `tf` operators whose results are unused and that change nothing.
pub fn erase_unused(g: &mut Graph) -> Result<()> {
    for node in g.all_nodes().into_iter().rev() {
        if name(g, node).starts_with("tf.")
            && name(g, node) != crate::bridge::METADATA
            && g.results(node).iter().all(|&result| g.uses(result).is_empty())
            && ancestors(g, node).nth(1).is_none_or(|owner| name(g, owner) != ISLAND || name(g, node) != "tf.NoOp")
            && !Effects::of(g, node).are_lasting()
        {
            g.erase(node);
        }
    }
    Ok(())
}
