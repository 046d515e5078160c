//! Decomposition: a `tfr.func` defines an operator in terms of others.
//!
//! A definition is interpreted for each node of its operator. All that depends on attributes alone, branches and loops
//! included, is computed then, so only `tf` operators remain.

mod expand;
mod library;
mod quantized;
mod scalars;
mod verify;

use expand::Expander;
use library::Library;
pub use library::is_tfr;
use litemill_ir::{Builder, Error, Graph, Result};

use crate::ops::{foreign, replace};

/// Replaces each operator of `graph` that a `tfr.func` of `definitions` defines, and drops `graph`'s own such functions.
pub fn decompose(graph: &mut Graph, definitions: &Graph) -> Result<()> {
    let library = Library::new(definitions)?;
    verify::verify(&library)?;
    graph.retain_functions(|function| !is_tfr(function));
    let is_defined = |g: &Graph, node| foreign(g, node).is_some_and(|op| library.defines(&op.name));
    let mut grids = quantized::Grids::of_arguments(graph, is_defined);
    let mut failures = Vec::new();
    for node in graph.all_nodes().into_iter().filter(|&node| is_defined(graph, node)).collect::<Vec<_>>() {
        let mut b = Builder::before(graph, node);
        match b.attempt(|b| Expander::new(&library, &grids, b.reborrow()).node(node)) {
            Ok(results) => {
                grids.hand_on(graph, node, &results);
                replace(graph, node, &results);
            }
            Err(error) => failures.push(error.at(graph.origin(node))),
        }
    }
    Error::collect(failures)
}
