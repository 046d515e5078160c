//! The part of a model that can be run here: all that does not depend on a Flex or custom operator.

use itertools::Itertools;
use litemill_ir::{Builder, Graph, Name, Node, OpKind, Region, Role, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each signature, its body and the values that are measured: its outputs, or else the last ones before an operator
/// that can't be run.
#[derive(Default)]
pub(crate) struct Reach(FxHashMap<Name, (Region, Vec<(Name, Value)>)>);

impl Reach {
    pub fn of(g: &Graph) -> Self {
        let mut reach = Self::default();
        for function in g.functions() {
            let Role::Entry { outputs, .. } = &function.role else { continue };
            let (mut beyond, mut ends) = (FxHashSet::default(), Vec::new());
            for node in g.nodes(function.body).filter(|&node| g.kind(node) != OpKind::Yield) {
                let inputs = g.inputs(node);
                if holds_foreign(g, node) || inputs.iter().any(|input| beyond.contains(input)) {
                    ends.extend(inputs.into_iter().filter(|&input| !beyond.contains(&input) && !g.is_const(input)));
                    beyond.extend(g.results(node).iter().copied());
                }
            }
            let outputs = outputs.iter().cloned().zip(g.yielded(function.body).iter().copied());
            let named =
                ends.into_iter().unique().filter_map(|end| Some((g.origin(g.node_of(end)?).name().into(), end)));
            let measured = outputs.filter(|(_, output)| !beyond.contains(output)).chain(named).collect();
            reach.0.insert(function.name.clone(), (function.body, measured));
        }
        reach
    }

    /// The names of the values that are measured for `signature`.
    pub fn names(&self, signature: &Name) -> impl Iterator<Item = &Name> {
        self.0.get(signature).into_iter().flat_map(|(_, measured)| measured).map(|(name, _)| name)
    }

    /// Makes a copy of the graph end at the measured values, or at their `replacements`.
    pub fn cut(&self, graph: &mut Graph, replacements: &FxHashMap<Value, Value>) {
        for (body, measured) in self.0.values() {
            graph.last(*body).into_iter().for_each(|end| graph.erase(end));
            let ends = measured.iter().map(|(_, value)| *replacements.get(value).unwrap_or(value)).collect_vec();
            Builder::at_end(graph, *body).finish(&ends);
            for node in graph.nodes(*body).collect_vec().into_iter().rev() {
                let is_unused = graph.results(node).iter().all(|&result| graph.uses(result).is_empty());
                if is_unused && holds_foreign(graph, node) || graph.is_dead(node) {
                    graph.erase(node);
                }
            }
        }
    }
}

fn holds_foreign(g: &Graph, node: Node) -> bool {
    let inner = g.regions(node).iter().flat_map(|&region| g.walk(region));
    inner.chain([node]).any(|node| g.kind(node) == OpKind::Foreign)
}
