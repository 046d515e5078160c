//! The executor dialect, in which islands run as soon as their operands and control tokens are there.

use itertools::Itertools;
use litemill_ir::{Builder, Definition, Graph, Node, Region, Result, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::dataflow::{self, SOURCE, has_control_flow, sink_of};
use crate::effects::Order;
use crate::functions::bodies;
use crate::ops::*;

/// The control token of an island.
pub(crate) fn token(g: &Graph, island: Node) -> Value {
    g.results(island)[g.results(island).len() - 1]
}

/// Moves `nodes` into an island before `anchor` that waits for `controls`.
pub(crate) fn island(g: &mut Graph, nodes: &[Node], results: &[Value], controls: &[Value], anchor: Node) -> Node {
    let island = enclose(g, nodes, results, op(ISLAND, []), anchor);
    g.set_operands(island, controls);
    g.add_result(island, control());
    island
}

/// Leaves the operators of the islands of `graph` directly in its region, which then fetches no token.
fn open_islands(g: &mut Graph, graph: Node) -> Result<()> {
    if has_control_flow(g, graph) {
        return dataflow::open(g, graph);
    }
    let (islands, fetch) = (body(g, g.regions(graph)[0]), end(g, g.regions(graph)[0]));
    let data = Values::from(&g.operands(fetch)[..g.results(graph).len()]);
    g.set_operands(fetch, &data);
    islands.iter().for_each(|&island| g.set_operands(island, &[]));
    islands.into_iter().for_each(|island| dissolve(g, island));
    Ok(())
}

/// Makes one island of all that stands in the region of `graph`.
fn close_island(g: &mut Graph, graph: Node) {
    let region = g.regions(graph)[0];
    let (nodes, fetch) = (body(g, region), end(g, region));
    let is_lasting = nodes.iter().any(|&node| crate::effects::Effects::of(g, node).are_lasting());
    let island = island(g, &nodes, &escaping(g, &nodes), &[], fetch);
    if is_lasting {
        g.add_operand(fetch, token(g, island));
    }
}

/// Replaces each executor graph with its operators, in order.
pub fn to_functional(g: &mut Graph) -> Result<()> {
    crate::tfg::to_executor(g)?;
    for graph in all_named(g, &[GRAPH]) {
        open_islands(g, graph)?;
        dissolve(g, graph);
    }
    Ok(())
}

/// Puts the body of each function into an executor graph of one island.
pub fn from_functional(g: &mut Graph) -> Result<()> {
    crate::tfg::to_executor(g)?;
    for region in bodies(g) {
        let (nodes, end) = (body(g, region), end(g, region));
        if nodes.iter().any(|&node| name(g, node) == GRAPH) {
            continue;
        }
        let (results, types) = (Values::from(g.yielded(region)), g.general_types(g.yielded(region)));
        let inner = g.add_region([]);
        let graph = Builder::before(g, end).foreign(op(GRAPH, []), &[], &[inner], types);
        nodes.iter().for_each(|&node| g.place(node, inner, None));
        Builder::at_end(g, inner).finish(&results);
        g.set_operands(end, &Values::from(g.results(graph)));
        close_island(g, graph);
    }
    Ok(())
}

/// Merges the islands of each graph. Where it has control flow, those merge that always run together.
pub fn coarsen(g: &mut Graph) -> Result<()> {
    crate::tfg::to_executor(g)?;
    for graph in all_named(g, &[GRAPH]) {
        if has_control_flow(g, graph) {
            merge_followers(g, graph);
        } else {
            open_islands(g, graph)?;
            close_island(g, graph);
        }
    }
    Ok(())
}

/// Moves each island that waits for nothing but one other into that.
fn merge_followers(g: &mut Graph, graph: Node) {
    let region = g.regions(graph)[0];
    for node in body(g, region).into_iter().filter(|&node| name(g, node) == ISLAND).collect_vec() {
        let sources = g.inputs(node).into_iter().filter_map(|value| g.node_of(value));
        let source = sources.filter(|&source| g.parent(source) == Some(region)).all_equal_value().ok();
        let Some(leader) = source.filter(|&source| name(g, source) == ISLAND) else { continue };
        let (into, from) = (g.regions(leader)[0], g.regions(node)[0]);
        for value in g.captures(node) {
            if let Definition::Result(_, slot) = g.definition(value)
                && g.node_of(value) == Some(leader)
            {
                replace_some_uses(g, value, g.yielded(into)[slot], |g, user| is_within(g, user, from));
            }
        }
        // The token stays last: the old one becomes the first new result, if there is any.
        let (yielded, mut results) = (splice(g, from, end(g, into)), Values::new());
        for value in yielded {
            let (last, new) = (token(g, leader), g.add_result(leader, control()));
            g.replace_uses(last, new);
            g.set_type(last, type_of(g, value));
            g.add_operand(end(g, into), value);
            results.push(last);
        }
        results.push(token(g, leader));
        replace(g, node, &results);
    }
    for island in body(g, region).into_iter().filter(|&node| name(g, node) == ISLAND).collect_vec() {
        let (end, token) = (end(g, g.regions(island)[0]), token(g, island));
        let kept = g.results(island).iter().map(|&result| result == token || !g.uses(result).is_empty()).collect_vec();
        g.keep_operands(end, &kept[..kept.len() - 1]);
        g.keep_results(island, &kept);
    }
}

/// Erases the nodes that no fetch depends on, which never run. An island that describes a cluster stays.
pub fn prune(g: &mut Graph) -> Result<()> {
    crate::tfg::to_executor(g)?;
    // A GraphDef that was imported without fetches does not say what is to run.
    let unchosen = g.function("main").ok().filter(|main| main.attributes.get("tf.entry_function").is_none());
    let unchosen = unchosen.map(|main| main.body);
    for graph in all_named(g, &[GRAPH]) {
        let region = g.regions(graph)[0];
        if g.parent(graph) == unchosen && g.yielded(region).is_empty() {
            continue;
        }
        let describes = |&region: &Region| g.nodes(region).any(|it| name(g, it) == crate::bridge::METADATA);
        let mut pending = g.nodes(region).filter(|&node| g.regions(node).iter().any(describes)).collect_vec();
        pending.push(end(g, region));
        let mut needed = FxHashSet::default();
        while let Some(node) = pending.pop() {
            if g.parent(node) == Some(region) && needed.insert(node) {
                pending.extend(g.inputs(node).into_iter().filter_map(|value| g.node_of(value)));
                pending.extend((name(g, node) == SOURCE).then(|| sink_of(g, node)).flatten());
            }
        }
        body(g, region).into_iter().rev().filter(|node| !needed.contains(node)).for_each(|node| g.erase(node));
    }
    Ok(())
}

/// Gives each operator an island of its own, with the control edges that its effects need.
pub fn split(g: &mut Graph) -> Result<()> {
    crate::tfg::to_executor(g)?;
    for graph in all_named(g, &[GRAPH]) {
        Splitter { has_control_flow: has_control_flow(g, graph), ..Splitter::default() }.graph(g, graph);
    }
    Ok(())
}

#[derive(Default)]
struct Splitter {
    /// An island then may not run, so only the tokens that it has order it, and all its parts wait for all its inputs.
    has_control_flow: bool,
    order: Order,
    /// The new island of each operator.
    islands: FxHashMap<Node, Node>,
    /// The new tokens that stand for each old one.
    tokens: FxHashMap<Value, Vec<Value>>,
}

impl Splitter {
    fn graph(&mut self, g: &mut Graph, graph: Node) {
        let (nodes, fetch) = (body(g, g.regions(graph)[0]), end(g, g.regions(graph)[0]));
        let mut old = Vec::new();
        for node in nodes {
            let is_single = g.regions(node).iter().all(|&region| match body(g, region)[..] {
                [only] => g.results(only) == g.yielded(region),
                ref others => others.is_empty(),
            });
            if self.has_control_flow && is_single {
                g.set_operands(node, &self.renamed(g.operands(node)));
            } else {
                self.island(g, node);
                old.push(node);
            }
        }
        let (data, controls) = g.operands(fetch).split_at(g.results(graph).len());
        let effects = self.order.last_nodes().into_iter().map(|node| token(g, self.islands[&node]));
        let controls = self.renamed(controls).into_iter().chain(effects).unique();
        let operands = data.iter().copied().chain(controls).collect_vec();
        g.set_operands(fetch, &operands);
        old.into_iter().rev().for_each(|island| g.erase(island));
    }

    fn renamed(&self, values: &[Value]) -> Vec<Value> {
        values.iter().flat_map(|value| self.tokens.get(value).cloned().unwrap_or_else(|| vec![*value])).collect()
    }

    fn island(&mut self, g: &mut Graph, old: Node) {
        let (region, mut inherited) = (g.regions(old)[0], self.renamed(g.operands(old)));
        if self.has_control_flow {
            inherited = gate(g, old, &inherited);
        }
        let (mut parts, mut is_part, mut is_awaited) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
        for node in body(g, region) {
            let sources: FxHashSet<Node> = g.inputs(node).into_iter().filter_map(|value| g.node_of(value)).collect();
            let earlier = self.order.add(g, node).iter().map(|node| self.islands[node]).collect_vec();
            let is_first = !sources.iter().chain(&earlier).any(|island| is_part.contains(island));
            let controls = earlier.iter().filter(|island| !sources.contains(island)).map(|&island| token(g, island));
            let controls = inherited.iter().copied().filter(|_| is_first).chain(controls).unique().collect_vec();
            is_awaited.extend(sources.into_iter().chain(earlier));

            let part = island(g, &[node], &Values::from(g.results(node)), &controls, old);
            self.islands.insert(node, part);
            is_part.insert(part);
            parts.push(part);
        }
        let last = parts.iter().filter(|part| !is_awaited.contains(part)).map(|&part| token(g, part)).collect_vec();
        self.tokens.insert(token(g, old), if parts.is_empty() { inherited } else { last });
        for (result, value) in Values::from(g.results(old)).into_iter().zip(Values::from(g.yielded(region))) {
            g.replace_uses(result, value);
        }
        if self.has_control_flow {
            self.order = Order::default();
        }
    }
}

/// Tokens that are there once `controls` and all inputs of the island `old` are. A `Switch`'s own token would not do,
/// since it does not tell which output is taken.
fn gate(g: &mut Graph, old: Node, controls: &[Value]) -> Vec<Value> {
    let mut tokens = controls.to_vec();
    for value in g.captures(old) {
        match g.node_of(value).filter(|&source| g.parent(source) == g.parent(old)) {
            Some(source) if name(g, source) == ISLAND => tokens.push(token(g, source)),
            Some(_) => {
                let ty = type_of(g, value);
                let pivot = Builder::before(g, old).foreign(op(IDENTITY, []), &[value], &[], [ty]);
                let pivot = island(g, &[pivot], &Values::from(g.results(pivot)), &[], old);
                tokens.push(token(g, pivot));
            }
            None => {}
        }
    }
    tokens
}
