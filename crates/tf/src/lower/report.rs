//! Reports the nodes that could not be lowered.

use litemill_ir::{Error, Graph, Node, Op, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::table;

pub(super) fn no_lowering() -> Error {
    Error::new("litemill has no conversion for this operator")
}

/// Fails with the `failures` that are still in `graph`. A known operator after a failed one most likely failed only
/// for want of its operands' types, so it is left out.
pub(super) fn remaining_failures(graph: &Graph, mut failures: FxHashMap<Node, Error>, ways_out: &str) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    let mut after_failure: FxHashSet<Value> = FxHashSet::default();
    let mut errors = Vec::new();
    for node in graph.all_nodes() {
        let follows_failure = graph.operands(node).iter().any(|operand| after_failure.contains(operand));
        let failure = failures.remove(&node);
        if follows_failure || failure.is_some() {
            after_failure.extend(graph.results(node));
            after_failure.extend(graph.regions(node).iter().flat_map(|&region| graph.arguments(region)));
        }
        let is_known = matches!(graph.op(node), Op::Foreign(op) if table::find(&op.name).is_some());
        errors.extend(failure.filter(|_| !(follows_failure && is_known)).map(|error| error.help(ways_out)));
    }
    Error::collect(errors)
}
