//! Reads TensorFlow's SavedModels and frozen graphs, and lowers their operators to the core ones.
//!
//! [`read`] chooses a model's signatures and imports what they need, with one `Foreign` operator named
//! `tf.<Op>` for each node. Weights stay mapped, and are not read.

mod bundle;
mod dataflow;
pub mod dialect;
pub mod export;
mod import;
mod library;
mod lower;
mod model;
mod node_def;
mod proto;
mod registry;
mod restore;
mod signature;

pub use bundle::Checksums;
use litemill_ir::{Graph, Result, bail};
pub use lower::{LowerModule, LowerOptions, Lowering, lower, lower_one, lowerings};

use bundle::Checkpoint;
use dataflow::{Body, Port};
use import::Importer;
use litemill_source::{Selection, Source};
use model::Definition;
use restore::Restored;

/// A model that has been read.
pub struct Model {
    pub graph: Graph,
    /// These must be verified before the result of a conversion is trusted.
    pub checksums: Checksums,
    /// The keys of the signatures that are not taken by default, since they parse `tf.Example`s.
    pub left_out: Vec<String>,
}

/// Reads the SavedModel or frozen graph in `source`, which must outlive the lowering, since that reads assets.
pub fn read(source: &Source, selection: &Selection) -> Result<Model> {
    let mut definition = Definition::read(source, &selection.tags)?;
    let mut checkpoint = Checkpoint::of(source.folder());
    let restored = restored(&definition)?;
    if definition.saved.as_ref().is_some_and(|saved| saved.signatures().next().is_none()) {
        signature::add_call_signature(&mut definition, &restored, &mut checkpoint)?;
    }
    let main = Body::of_graph(&definition.nodes, &definition.library)?;
    let (signatures, left_out) = signature::select(&definition, &main, selection)?;
    let graph = Importer::new(&definition, &main, &restored, &mut checkpoint, source.folder())?.import(signatures)?;
    source.file.release(source.file.as_ref());
    Ok(Model { graph, checksums: checkpoint.into_checksums(), left_out })
}

fn restored(definition: &Definition) -> Result<Restored> {
    let saver = definition.saved.as_ref().and_then(|saved| saved.saver_def.as_ref());
    let Some(name) = saver.map(|saver| &saver.restore_op_name).filter(|name| !name.is_empty()) else {
        return Ok(Restored::default());
    };
    let main = Body::of_graph(&definition.nodes, &definition.library)?;
    let Some(restore_op) = main.port(name)?.and_then(Port::node) else {
        bail!("the restore op `{name}` is not in the graph")
    };
    restore::restored(&main, restore_op)
}
