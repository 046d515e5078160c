//! How much memory the tensors that are computed take at once.

use std::collections::HashSet;
use std::ops::Range;

use litemill_tflite::lifetimes;
use litemill_tflite::schema::SubGraph;
use litemill_tflite::view::{Tables, present};

/// For each subgraph and each of its operators, the bytes that are live while it runs, with those of its callees.
pub(crate) fn live_bytes(tables: &Tables) -> Vec<Vec<u64>> {
    let subgraphs = &tables.model.subgraphs;
    let mut live: Vec<_> = subgraphs.iter().map(|subgraph| own_live_bytes(tables, subgraph)).collect();
    let mut peaks = vec![0; subgraphs.len()];
    for index in callees_first(tables, 0..subgraphs.len()) {
        for (call, bytes) in tables.calls(&subgraphs[index]).zip(&mut live[index]) {
            *bytes = bytes.saturating_add(call.callees().map(|callee| peaks[callee]).max().unwrap_or(0));
        }
        peaks[index] = live[index].iter().copied().max().unwrap_or(0);
    }
    live
}

fn own_live_bytes(tables: &Tables, subgraph: &SubGraph) -> Vec<u64> {
    let unpacking = tables.calls(subgraph).filter(|call| call.unpacks_weights());
    let weights: HashSet<_> = unpacking.flat_map(|call| present(&call.operator.outputs)).collect();
    let activations = lifetimes::lifetimes(tables, subgraph).filter(|(tensor, _)| !weights.contains(tensor));
    let lifetimes: Vec<_> = activations.map(|(_, lifetime)| lifetime).collect();
    let mut live = lifetimes::live_bytes(&lifetimes);
    live.resize(subgraph.operators.len(), 0);
    live
}

/// Each subgraph that `roots` lead to, once, after those that it calls, unless they call it in turn.
pub(crate) fn callees_first(tables: &Tables, roots: Range<usize>) -> Vec<usize> {
    let subgraphs = &tables.model.subgraphs;
    let (mut order, mut is_seen) = (Vec::new(), vec![false; subgraphs.len()]);
    let mut stack: Vec<_> = roots.map(|index| (index, false)).collect();
    while let Some((index, is_done)) = stack.pop() {
        if is_done {
            order.push(index);
        } else if !std::mem::replace(&mut is_seen[index], true) {
            stack.push((index, true));
            stack.extend(tables.calls(&subgraphs[index]).flat_map(|call| call.callees()).map(|callee| (callee, false)));
        }
    }
    order
}
