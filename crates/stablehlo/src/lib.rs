//! Reads StableHLO modules, and turns their operators into the core ones and back.
//!
//! [`read`] takes text, bytecode or a VHLO artifact, and gives one `Foreign` operator named `stablehlo.*` or `chlo.*`
//! for each operation, in the form that [`litemill_mlir::stablehlo`] describes. [`lower`] replaces those, and
//! [`export()`] makes them of core ones.

mod call_module;
mod export;
mod lower;
mod signature;

use litemill_ir::{Graph, Result};
use litemill_source::{Selection, Source};

pub use call_module::{CallBack, deserialise_modules, lower_module_call};
pub use export::{export, integer_kernel, serialise_modules};
pub use lower::lower;

/// Reads the module that `source` holds. Each public function that `selection` takes is a signature.
///
/// `prepare` sees the module first, for the sake of other dialects.
pub fn read(source: &Source, selection: &Selection, prepare: impl FnOnce(&mut Graph) -> Result<()>) -> Result<Graph> {
    let mut graph = Graph::new();
    litemill_mlir::read_into(&mut graph, &source.path.to_string_lossy(), &source.file.bytes(), "")?;
    prepare(&mut graph)?;
    signature::select(&mut graph, selection)?;
    Ok(graph)
}
