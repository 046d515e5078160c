//! The executor dialect, in which islands run as soon as their operands and control tokens are there.

use itertools::Itertools;
use litemill_ir::{Builder, Graph, Node, Region, Result, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::effects::Order;
use crate::functions::bodies;
use crate::ops::*;

/// The first operator of `graph` that is TensorFlow 1's control flow, under which an island may not run at all.
fn dataflow_control(g: &Graph, graph: Node) -> Option<Node> {
    body(g, g.regions(graph)[0]).into_iter().find(|&node| name(g, node) != ISLAND)
}

fn islands(g: &Graph, graph: Node) -> Result<Vec<Node>> {
    match dataflow_control(g, graph) {
        Some(node) => Err(fault(g, node, "this is TensorFlow 1's control flow, which has no order to run in")
            .help("give `litemill opt` the GraphDef, whose reader turns it into branches and loops")),
        None => Ok(body(g, g.regions(graph)[0])),
    }
}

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
    let (islands, fetch) = (islands(g, graph)?, end(g, g.regions(graph)[0]));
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

/// Merges the islands of each graph that has nothing else.
pub fn coarsen(g: &mut Graph) -> Result<()> {
    for graph in all_named(g, &[GRAPH]) {
        if dataflow_control(g, graph).is_none() {
            open_islands(g, graph)?;
            close_island(g, graph);
        }
    }
    Ok(())
}

/// Erases the islands that no fetch depends on, which never run. One that describes a cluster stays.
pub fn prune(g: &mut Graph) -> Result<()> {
    crate::tfg::to_executor(g)?;
    for graph in all_named(g, &[GRAPH]) {
        for node in body(g, g.regions(graph)[0]).into_iter().rev() {
            let is_unused = g.results(node).iter().all(|&result| g.uses(result).is_empty());
            let describes = |&region: &Region| g.nodes(region).any(|it| name(g, it) == crate::bridge::METADATA);
            if name(g, node) == ISLAND && is_unused && !g.regions(node).iter().any(describes) {
                g.erase(node);
            }
        }
    }
    Ok(())
}

/// Gives each operator an island of its own, with the control edges that its effects need.
pub fn split(g: &mut Graph) -> Result<()> {
    for graph in all_named(g, &[GRAPH]) {
        let is_split = |island| g.regions(island).iter().all(|&region| body(g, region).len() == 1);
        if dataflow_control(g, graph).is_none() || !body(g, g.regions(graph)[0]).into_iter().all(is_split) {
            Splitter::default().graph(g, graph)?;
        }
    }
    Ok(())
}

#[derive(Default)]
struct Splitter {
    order: Order,
    /// The new island of each operator.
    islands: FxHashMap<Node, Node>,
    /// The new tokens that stand for each old one.
    tokens: FxHashMap<Value, Vec<Value>>,
}

impl Splitter {
    fn graph(&mut self, g: &mut Graph, graph: Node) -> Result<()> {
        let (old, fetch) = (islands(g, graph)?, end(g, g.regions(graph)[0]));
        old.iter().for_each(|&island| self.island(g, island));
        let (data, controls) = g.operands(fetch).split_at(g.results(graph).len());
        let effects = self.order.last_nodes().into_iter().map(|node| token(g, self.islands[&node]));
        let controls = self.renamed(controls).into_iter().chain(effects).unique();
        let operands = data.iter().copied().chain(controls).collect_vec();
        g.set_operands(fetch, &operands);
        old.into_iter().rev().for_each(|island| g.erase(island));
        Ok(())
    }

    fn renamed(&self, tokens: &[Value]) -> Vec<Value> {
        tokens.iter().filter_map(|token| self.tokens.get(token)).flatten().copied().unique().collect()
    }

    fn island(&mut self, g: &mut Graph, old: Node) {
        let (region, inherited) = (g.regions(old)[0], self.renamed(g.operands(old)));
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
    }
}
