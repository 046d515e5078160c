//! Cancels transposes across everything that lies between them.
//!
//! Operators that can work in any order of axes form *islands*, between those that can't. Each island takes the order
//! that leaves the cheapest transposes on its shores. That is how a channels-first network becomes channels-last.

mod island;
mod member;

use island::Island;
use itertools::Itertools;
use litemill_ir::{Graph, Node, OpKind, Result};
use member::data_slots;

/// Turning one island can make it worth turning its neighbour.
const MAX_ROUNDS: usize = 4;

/// Gives each group of operators that work in any order of axes the order that needs the fewest transposes.
pub fn transposes(graph: &mut Graph) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let mut has_changed = false;
        for members in islands(graph) {
            let Some(island) = Island::new(graph, members) else { continue };
            if let Some(order) = island.better_order(graph) {
                island.reorder(graph, &order)?;
                has_changed = true;
            }
        }
        if !has_changed {
            break;
        }
    }
    Ok(())
}

/// The members of each island that touches a transpose, in the graph's order.
fn islands(g: &Graph) -> Vec<Vec<Node>> {
    let nodes = g.all_nodes();
    let is_transpose = |&node: &Node| g.kind(node) == OpKind::Transpose && !g.is_const(g.results(node)[0]);
    let mut island_of = vec![None; g.node_capacity()];
    let mut count = 0;
    for transpose in nodes.iter().copied().filter(is_transpose) {
        let users = g.uses(g.results(transpose)[0]).iter().map(|usage| usage.node);
        for start in g.node_of(g.operands(transpose)[0]).into_iter().chain(users) {
            if island_of[start.index()].is_none() && data_slots(g, start).is_some() {
                flood(g, start, count, &mut island_of);
                count += 1;
            }
        }
    }
    let mut islands = vec![Vec::new(); count];
    for node in nodes {
        if let Some(island) = island_of[node.index()] {
            islands[island].push(node);
        }
    }
    islands
}

/// Marks all that is joined to `start` by data, or by sharing the result of a transpose.
fn flood(g: &Graph, start: Node, island: usize, island_of: &mut [Option<usize>]) {
    let place = |node| (g.parent(node), g.results(node).first().and_then(|&result| g.rank(result)));
    let is_alike = |node| place(node) == place(start);
    let mut shared = rustc_hash::FxHashSet::default();
    let mut pending = vec![start];
    island_of[start.index()] = Some(island);
    while let Some(node) = pending.pop() {
        let data = &g.operands(node)[data_slots(g, node).unwrap_or_default()];
        let producers = data.iter().filter_map(|&value| g.node_of(value)).collect_vec();
        let transposes = producers.iter().copied().filter(|&n| g.kind(n) == OpKind::Transpose && shared.insert(n));
        let uses = transposes.chain([node]).flat_map(|node| g.results(node)).flat_map(|&value| g.uses(value));
        let users =
            uses.filter(|usage| usage.slot == 0 || g.kind(usage.node) != OpKind::Gather).map(|usage| usage.node);
        for next in users.chain(producers.iter().copied()) {
            if island_of[next.index()].is_none() && is_alike(next) && data_slots(g, next).is_some() {
                island_of[next.index()] = Some(island);
                pending.push(next);
            }
        }
    }
}
