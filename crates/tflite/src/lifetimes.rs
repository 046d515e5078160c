//! When each computed tensor needs memory.

use crate::schema::SubGraph;
use crate::view::{Tables, present};

/// A tensor needs `bytes` from the operator at `first` through that at `last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetime {
    pub bytes: u64,
    pub first: usize,
    pub last: usize,
}

/// The tensors of `subgraph` that are no constants, by number, with their lifetimes. State lives throughout.
pub fn lifetimes(tables: &Tables, subgraph: &SubGraph) -> impl Iterator<Item = (usize, Lifetime)> {
    let end = subgraph.operators.len().saturating_sub(1);
    let mut spans = vec![None; subgraph.tensors.len()];
    let mut touch = |tensor: usize, at: usize| spans[tensor] = Some((spans[tensor].map_or(at, |(first, _)| first), at));
    present(&subgraph.inputs).for_each(|tensor| touch(tensor, 0));
    for (at, operator) in subgraph.operators.iter().enumerate() {
        present(&operator.inputs).chain(present(&operator.outputs)).for_each(|tensor| touch(tensor, at));
    }
    present(&subgraph.outputs).for_each(|tensor| touch(tensor, end));
    subgraph.tensors.iter().zip(spans).enumerate().filter_map(move |(number, (tensor, span))| {
        let (first, last) = if tensor.is_variable { (0, end) } else { span? };
        (tables.stored_bytes(tensor) == 0).then(|| (number, Lifetime { bytes: tensor.bytes(), first, last }))
    })
}

/// How many bytes are live at each step, until the last of `lifetimes` ends.
pub fn live_bytes(lifetimes: &[Lifetime]) -> Vec<u64> {
    let steps = lifetimes.iter().map(|lifetime| lifetime.last + 1).max().unwrap_or(0);
    let mut changes = vec![0_i128; steps + 1];
    for lifetime in lifetimes {
        changes[lifetime.first] += i128::from(lifetime.bytes);
        changes[lifetime.last + 1] -= i128::from(lifetime.bytes);
    }
    let running = changes.into_iter().scan(0, |live, change| {
        *live += change;
        Some(u64::try_from(*live).unwrap_or(u64::MAX))
    });
    running.take(steps).collect()
}
