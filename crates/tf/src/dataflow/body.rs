//! The nodes of a graph or a function, and the names by which they refer to each other.

use litemill_ir::{Error, Result};
use rustc_hash::FxHashMap;

use super::Roots;
use crate::library::Library;
use crate::proto::{FunctionDef, NodeDef};

/// A node's position in its file.
pub type NodeId = usize;

/// Where a tensor comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Port {
    /// An argument of the function, or a tensor that is fed.
    Argument(usize),
    Output(NodeId, usize),
}

impl Port {
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Argument(_) => None,
            Self::Output(node, _) => Some(node),
        }
    }
}

pub struct Body<'a> {
    pub nodes: &'a [NodeDef],
    pub library: &'a Library,
    by_name: FxHashMap<&'a str, NodeId>,
    /// A function's arguments; a graph has none.
    arguments: Option<FxHashMap<&'a str, usize>>,
}

impl<'a> Body<'a> {
    pub fn of_graph(nodes: &'a [NodeDef], library: &'a Library) -> Result<Self> {
        let mut by_name = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
        for (id, node) in nodes.iter().enumerate() {
            if by_name.insert(&*node.name, id).is_some() {
                return Err(Error::new(format!("the graph has more than one node named `{}`", node.name))
                    .help("give each node a name of its own, or export the model again"));
            }
        }
        Ok(Self { nodes, library, by_name, arguments: None })
    }

    /// The body of `function`, with its results and the effects that it must have.
    pub fn of_function(function: &'a FunctionDef, library: &'a Library) -> Result<(Self, Roots)> {
        let arguments = function.signature.iter().flat_map(|signature| &signature.input_arg);
        let arguments = arguments.enumerate().map(|(position, argument)| (&*argument.name, position)).collect();
        let body = Self { arguments: Some(arguments), ..Self::of_graph(&function.node_def, library)? };

        let returned: FxHashMap<_, _> = function.ret.iter().map(|entry| (&entry.key, &entry.value)).collect();
        let results = function.signature.iter().flat_map(|signature| &signature.output_arg).map(|output| {
            let port = returned.get(&output.name).map(|name| body.port(name)).transpose()?.flatten();
            port.ok_or_else(|| Error::new(format!("a function does not compute its result `{}`", output.name)))
        });
        let results = results.collect::<Result<_>>()?;

        let mut effects: Vec<_> = function.control_ret.iter().filter_map(|entry| body.find(&entry.value)).collect();
        if function.control_ret.is_empty() {
            // Older functions list no effects, and run every node that is there only for its effect.
            let is_effect = |op| library.facts(op).is_some_and(|facts| facts.is_stateful() && !facts.has_outputs());
            effects.extend((0..body.nodes.len()).filter(|&node| is_effect(&body.nodes[node].op)));
        }
        Ok((body, Roots { results, effects }))
    }

    /// The error for a `node` that lies on a cycle.
    pub fn cycle(&self, node: NodeId) -> Error {
        let NodeDef { name, op, .. } = &self.nodes[node];
        Error::new(format!("the graph has a cycle: the node `{name}` ({op}) depends on itself"))
            .help("export the model again")
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The tensor `name`, if its node exists: `node` or `node:1` in a graph, `argument` or `node:output:1` in a function.
    pub fn port(&self, name: &str) -> Result<Option<Port>> {
        let (name, index) = split_index(name);
        let Some(arguments) = &self.arguments else {
            return Ok(self.find(name).map(|node| Port::Output(node, index)));
        };
        let Some((name, output)) = name.split_once(':') else {
            return Ok(arguments.get(name).copied().map(Port::Argument));
        };
        let Some(id) = self.find(name) else { return Ok(None) };
        let node = &self.nodes[id];
        let before = self.library.facts(&node.op).map_or(Ok(0), |facts| facts.position(output, node))?;
        Ok(Some(Port::Output(id, before + index)))
    }
}

fn split_index(name: &str) -> (&str, usize) {
    let indexed = name.rsplit_once(':').and_then(|(name, index)| Some((name, index.parse::<u16>().ok()?.into())));
    indexed.unwrap_or((name, 0))
}
