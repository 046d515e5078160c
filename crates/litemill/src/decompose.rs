//! Gathers the definitions that `tfr-decompose` applies.

use std::fs;

use litemill_ir::{Error, Graph, Result};
use litemill_tf_passes::tfr;

use crate::manager::PassManager;

/// Applies the definitions in `graph` itself, and those in the files that the options name.
pub(crate) fn decompose(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    let mut definitions = if graph.functions().iter().any(tfr::is_tfr) { graph.clone() } else { Graph::new() };
    for path in &manager.options.decompose {
        let (file, before) = (path.to_string_lossy(), definitions.functions().len());
        let content = fs::read(path).map_err(|error| Error::new(format!("can't read {file}: {error}")))?;
        litemill_mlir::read_into(&mut definitions, &file, &content.into(), "")?;
        litemill_ir::ensure!(definitions.functions()[before..].iter().any(tfr::is_tfr), "{file} holds no `tfr.func`");
    }
    tfr::decompose(graph, &definitions)
}
