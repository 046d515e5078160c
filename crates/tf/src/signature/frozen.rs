//! The one signature of a frozen graph.

use itertools::Itertools;
use litemill_ir::{Error, Result};

use super::names::{listed, natural_key};
use super::{Chooser, DEFAULT_KEY, Endpoint, Signature};
use crate::dataflow::{NodeId, Port, Reached, Roots};
use crate::import::{is_placeholder, result_types};

impl Chooser<'_> {
    pub(super) fn frozen(&self) -> Result<Signature> {
        if let Some(key) = self.selection.signatures.iter().find(|key| *key != DEFAULT_KEY) {
            return Err(
                Error::new(format!("a frozen graph has no signature `{key}`")).help("use --inputs and --outputs")
            );
        }
        let all_placeholders = || self.placeholders(0..self.graph.nodes.len());
        let list = |endpoints: Vec<Endpoint>| listed(endpoints.iter().map(|endpoint| &*endpoint.name));

        let hint = || format!("the graph ends in {}", list(self.sinks().unwrap_or_default()));
        let outputs = match &self.selection.outputs[..] {
            [] => self.sinks()?,
            names => names.iter().map(|name| self.tensor(name, hint)).try_collect()?,
        };
        if outputs.is_empty() {
            return Err(Error::new("the graph has no evident output").help("name its outputs with --outputs"));
        }
        let hint = || format!("the graph's placeholders are {}", list(all_placeholders()));
        let inputs = match &self.selection.inputs[..] {
            [] if self.selection.outputs.is_empty() => all_placeholders(),
            [] => self.needed_placeholders(&outputs)?,
            names => names.iter().map(|name| self.tensor(name, hint)).try_collect()?,
        };
        self.signature(DEFAULT_KEY, inputs, outputs)
    }

    pub(super) fn needed_placeholders(&self, outputs: &[Endpoint]) -> Result<Vec<Endpoint>> {
        let roots = Roots { results: outputs.iter().map(|output| output.port).collect(), effects: Vec::new() };
        Ok(self.placeholders(Reached::new(self.graph, roots, &[])?.nodes))
    }

    fn placeholders(&self, among: impl IntoIterator<Item = NodeId>) -> Vec<Endpoint> {
        self.by_name(among.into_iter().filter(|&id| is_placeholder(&self.graph.nodes[id])).map(|id| (id, 0)))
    }

    /// The outputs of the nodes that nothing reads, but for what graphs are usually littered with.
    fn sinks(&self) -> Result<Vec<Endpoint>> {
        let nodes = self.graph.nodes;
        let source = |input: &str| self.graph.port(input.trim_start_matches('^')).ok()??.node();
        let mut is_read = vec![false; nodes.len()];
        nodes.iter().flat_map(|node| &node.input).filter_map(|input| source(input)).for_each(|id| is_read[id] = true);

        let mut sinks = Vec::new();
        for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| !is_read[id]) {
            let first_input = node.input.first().and_then(|input| source(input)).map(|input| &*nodes[input].op);
            let is_litter = match &*node.op {
                // The pivots of a conditional, and a saver's file name.
                "Identity" => first_input == Some("Switch") || node.name.ends_with("/control_dependency"),
                "Assign" | "Switch" | "VarIsInitializedOp" | "IsVariableInitialized" => true,
                op => node.input.is_empty() || op.ends_with("Summary"),
            };
            if !is_litter {
                let count = result_types(node, self.graph.library.facts(&node.op), 1)?.len();
                sinks.extend((0..count).map(|index| (id, index)));
            }
        }
        Ok(self.by_name(sinks))
    }

    fn by_name(&self, outputs: impl IntoIterator<Item = (NodeId, usize)>) -> Vec<Endpoint> {
        let endpoints = outputs.into_iter().map(|(id, index)| {
            let name = &self.graph.nodes[id].name;
            Endpoint {
                name: if index == 0 { name.clone() } else { format!("{name}:{index}") },
                port: Port::Output(id, index),
            }
        });
        endpoints.sorted_by_cached_key(|endpoint| natural_key(&endpoint.name)).collect()
    }
}
