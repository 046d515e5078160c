//! Reads TensorFlow's SavedModels and frozen graphs, and lowers their operators to the core ones.
//!
//! [`read`] finds the model, chooses its signatures and imports what they need, with one `Foreign` operator named
//! `tf.<Op>` for each node. Weights stay mapped, and are not read.

mod bundle;
mod dataflow;
mod import;
mod library;
mod lower;
mod model;
mod proto;
mod registry;
mod restore;
mod signature;
mod source;

use std::path::Path;

pub use bundle::Checksums;
use litemill_ir::{Graph, Result, bail};
pub use lower::{LowerOptions, Lowering, lower, lowerings};

use bundle::Checkpoint;
use dataflow::{Body, Port};
use import::Importer;
use model::Definition;
use restore::Restored;
use source::Source;

/// Which part of a model to read. Whatever is left empty takes its default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Names of a signature's inputs or of the graph's tensors (`node` or `node:1`), in the order wanted.
    pub inputs: Vec<String>,
    /// Likewise for the outputs.
    pub outputs: Vec<String>,
    /// The shapes of inputs, by name, with `None` for a size that stays open.
    pub shapes: Vec<(String, Vec<Option<usize>>)>,
    /// The keys of a SavedModel's signatures; all by default.
    pub signatures: Vec<String>,
    /// The tags of a SavedModel's graph; `serve` by default.
    pub tags: Vec<String>,
}

/// A model that has been read.
pub struct Model {
    pub graph: Graph,
    /// These must be verified before the result of a conversion is trusted. They also keep the files of an archive
    /// unpacked, so they must outlive the lowering, which reads assets.
    pub checksums: Checksums,
}

/// Reads the SavedModel or frozen graph at `path`: a file, a folder, a folder of numbered versions, or an archive.
pub fn read(path: &Path, selection: &Selection) -> Result<Model> {
    let source = Source::find(path)?;
    let mut definition = Definition::read(&source, &selection.tags)?;
    let mut checkpoint = Checkpoint::of(source.folder());
    let restored = restored(&definition)?;
    if definition.saved.as_ref().is_some_and(|saved| saved.signatures().next().is_none()) {
        signature::add_call_signature(&mut definition, &restored, &mut checkpoint)?;
    }
    let main = Body::of_graph(&definition.nodes, &definition.library)?;
    let signatures = signature::select(&definition, &main, selection)?;
    let graph = Importer::new(&definition, &main, &restored, &mut checkpoint, source.folder())?.import(signatures)?;
    source.file.release(source.file.as_ref());
    Ok(Model { graph, checksums: checkpoint.into_checksums(source.unpacked) })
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
