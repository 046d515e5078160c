//! Passes on TensorFlow's dialects: `tf`, `tf_executor`, `tfg`, `tf_device`, `tfr` and `tfrt`. No plain conversion runs them.
//!
//! Their operators are the IR's foreign ones. Every pass but those that read `tfr` and `tfrt` goes through [`run`], and
//! takes any graph that [`verify`] accepts: one that needs another form first converts to it.

pub mod bridge;
pub mod control;
mod dataflow;
pub mod dataset;
pub mod decompose;
mod effects;
pub mod executor;
mod flatten;
pub mod functions;
mod normalise;
mod ops;
mod present;
mod quantized;
pub mod resources;
mod saved_model;
pub mod shapes;
pub mod tfg;
pub mod tfr;
pub mod tfrt;
mod verify;

use litemill_ir::{Graph, Result};

pub use effects::erase_unused;
pub use flatten::flatten;
pub use present::present;
pub use verify::verify;

/// Runs `pass` on `graph`, in the one spelling that passes expect, and leaves types as TensorFlow's parser needs them.
pub fn run(graph: &mut Graph, pass: fn(&mut Graph) -> Result<()>) -> Result<()> {
    verify(graph)?;
    normalise::normalise(graph)?;
    pass(graph)?;
    normalise::match_yields(graph);
    Ok(())
}

/// Whether `graph` has an operator whose name starts with one of `prefixes`.
pub fn has_operators(graph: &Graph, prefixes: &[&str]) -> bool {
    graph.all_nodes().into_iter().any(|node| prefixes.iter().any(|prefix| ops::name(graph, node).starts_with(prefix)))
}
