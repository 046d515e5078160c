//! Common subexpression elimination.

use std::hash::BuildHasher;

use litemill_ir::ops::*;
use litemill_ir::{Graph, Node, Region, Result, Values};
use rustc_hash::FxBuildHasher;

use crate::scoped::Scoped;

/// Replaces each node with an earlier one, in its region or around it, that computes the same. Constants are compared
/// by value, and nodes with effects or regions are never merged.
pub fn cse(graph: &mut Graph) -> Result<()> {
    let bodies: Vec<Region> = graph.functions().iter().map(|function| function.body).collect();
    let mut seen = Scoped::default();
    bodies.into_iter().for_each(|body| merge_within(graph, body, &mut seen));
    Ok(())
}

/// `seen` holds one node for each hash, so that weights that start alike are not all compared with each other.
fn merge_within(graph: &mut Graph, region: Region, seen: &mut Scoped<u64, Node>) {
    let scope = seen.enter();
    let mut cursor = graph.first(region);
    while let Some(node) = cursor {
        cursor = graph.next(node);
        for at in 0..graph.regions(node).len() {
            merge_within(graph, graph.regions(node)[at], seen);
        }
        let is_opaque = matches!(graph.kind(node), OpKind::Yield | OpKind::Foreign) || !graph.regions(node).is_empty();
        if is_opaque || graph.has_effect(node) {
            continue;
        }
        let computed = computation(graph, node);
        let earlier = seen.first(FxBuildHasher.hash_one(&computed), node);
        if earlier != node && computation(graph, earlier) == computed {
            for at in 0..graph.results(node).len() {
                graph.replace_uses(graph.results(node)[at], graph.results(earlier)[at]);
            }
            graph.erase(node);
        }
    }
    seen.leave(scope);
}

/// The operator and its operands, sorted if their order does not matter.
fn computation(graph: &Graph, node: Node) -> (&Op, Values) {
    use BinaryFn::*;
    let (op, mut operands) = (graph.op(node), Values::from(graph.operands(node)));
    if let Op::Binary(Binary { function: Add | Mul | And | Or | Xor | SquaredDifference, .. })
    | Op::Compare(Compare { comparison: Comparison::Eq | Comparison::Ne }) = op
    {
        operands.sort_unstable();
    }
    (op, operands)
}
