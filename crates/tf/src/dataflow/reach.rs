//! The part of a body that some results and effects need.

use litemill_ir::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Body, NodeId, Port};

/// What a body is run for.
#[derive(Debug, Default)]
pub struct Roots {
    pub results: Vec<Port>,
    pub effects: Vec<NodeId>,
}

#[derive(Debug, Default)]
pub struct Edges {
    pub data: SmallVec<[Port; 2]>,
    pub control: SmallVec<[NodeId; 2]>,
}

impl Edges {
    /// The nodes that must run first.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.data.iter().filter_map(|port| port.node()).chain(self.control.iter().copied())
    }
}

pub struct Reached<'a> {
    pub body: &'a Body<'a>,
    pub roots: Roots,
    /// The nodes that are needed, in the file's order.
    pub nodes: Vec<NodeId>,
    /// The inputs of each node of the body; none unless it is needed.
    pub edges: Vec<Edges>,
    /// For each node of the body, one more than its last output that is read.
    pub outputs_read: Vec<usize>,
}

impl<'a> Reached<'a> {
    /// Follows inputs back from `roots`. The tensor `feeds[i]` becomes argument `i`, and is not looked behind.
    pub fn new(body: &'a Body<'a>, mut roots: Roots, feeds: &[Port]) -> Result<Self> {
        let fed: FxHashMap<Port, usize> = feeds.iter().copied().zip(0..).collect();
        let fed_nodes: FxHashSet<NodeId> = feeds.iter().filter_map(|port| port.node()).collect();
        let mut outputs_read = vec![0; body.nodes.len()];
        let mut read = |port: Port| {
            let port = fed.get(&port).map_or(port, |&position| Port::Argument(position));
            if let Port::Output(node, index) = port {
                outputs_read[node] = outputs_read[node].max(index + 1);
            }
            port
        };

        roots.results.iter_mut().for_each(|port| *port = read(*port));
        let mut pending: Vec<_> = roots.results.iter().filter_map(|port| port.node()).collect();
        pending.extend(&roots.effects);
        let mut edges: Vec<_> = body.nodes.iter().map(|_| Edges::default()).collect();
        let mut is_needed = vec![false; body.nodes.len()];
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut is_needed[id], true) {
                continue;
            }
            let node = &body.nodes[id];
            for input in &node.input {
                let missing = || {
                    Error::new(format!("the node `{}` reads `{input}`, which is not in the graph", node.name))
                        .help("export the model again, or cut the graph after that node with --inputs")
                };
                match input.strip_prefix('^').map(|name| (name, body.find(name))) {
                    None => edges[id].data.push(read(body.port(input)?.ok_or_else(missing)?)),
                    Some((_, Some(before))) => {
                        edges[id].control.extend(Some(before).filter(|n| !fed_nodes.contains(n)))
                    }
                    // A node may wait for an argument, which is there from the start.
                    Some((name, None)) => _ = body.port(name)?.ok_or_else(missing)?,
                }
            }
            pending.extend(edges[id].nodes());
        }
        let nodes = (0..body.nodes.len()).filter(|&id| is_needed[id]).collect();
        Ok(Self { body, roots, nodes, edges, outputs_read })
    }

    /// The data input of `node` at `position`.
    pub fn input(&self, node: NodeId, position: usize) -> Result<Port> {
        let missing = || Error::new(format!("the node `{}` has too few inputs", self.body.nodes[node].name));
        self.edges[node].data.get(position).copied().ok_or_else(missing)
    }
}
