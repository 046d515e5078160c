//! The passes on the `tfl` dialect. They go through a .tflite file each way, so they share `convert`'s every rule.

use std::io::Write;

use litemill_ir::tensor::MappedFile;
use litemill_ir::{Error, Graph, Result};
use litemill_tflite::{Purpose, Transcript, from_dialect, has_dialect};

use crate::manager::PassManager;
use crate::pipeline;
use crate::registry::{Pass, required};

pub(crate) const PASSES: &[Pass] = &[
    required(
        "tfl-legalize-tf",
        "Turns TensorFlow's dialects, or core operators, into tfl operators",
        &["allow-flex", "allow-custom-ops", "demote-float64"],
        legalize,
    ),
    required(
        "tfl-optimize",
        "Optimises tfl operators with the rules of `convert`",
        &["disable", "disable-fuse-mul-and-fc"],
        optimize,
    ),
    required("lower-tfl", "Lowers tfl operators to core ones", &[], |graph, _| lower_tfl(graph)),
];

/// Whether `graph` has operators of a dialect of TensorFlow's other than `tfl`.
fn has_tensorflow(graph: &Graph) -> bool {
    litemill_tf_passes::has_operators(graph, &["tf.", "tf_executor.", "tf_device.", "tfg."])
}

/// Lowers whichever of TensorFlow's dialects `graph` is in.
pub(crate) fn lower(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    if has_dialect(graph) {
        lower_tfl(graph)
    } else if has_tensorflow(graph) {
        manager.run(graph, &["tf-flatten"]).and_then(|()| pipeline::lower(graph, manager))
    } else {
        Ok(())
    }
}

/// Checks each `tfl` operator, by lowering it. Custom operators hide the types of what follows, which leaves names
/// and attributes to check.
pub(crate) fn verify(graph: &Graph) -> Result<()> {
    match has_dialect(graph).then(|| from_dialect(graph)).transpose()? {
        Some(transcript) if !transcript.has_custom => import(&transcript).map(drop),
        _ => Ok(()),
    }
}

fn lower_tfl(graph: &mut Graph) -> Result<()> {
    if has_dialect(graph) {
        *graph = import(&from_dialect(graph)?)?;
    }
    Ok(())
}

fn import(transcript: &Transcript) -> Result<Graph> {
    let graph = litemill_tflite::import(&mapped(&transcript.bytes)?, &Default::default(), Purpose::Evaluate);
    graph.map_err(|error| transcript.locate(&error))
}

fn legalize(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    lower(graph, manager)?;
    manager.run(graph, &["inline", "lower-lists", "legalise"])?;
    select(graph)
}

fn optimize(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    lower(graph, manager)?;
    pipeline::optimise(graph, manager)?;
    manager.run(graph, &["legalise", "clean-up", "cse"])?;
    select(graph)
}

/// Replaces a legal graph with the operators that the exporter picks for it.
fn select(graph: &mut Graph) -> Result<()> {
    let file = mapped(&litemill_tflite::export(graph)?.stream().to_vec()?)?;
    litemill_tflite::to_dialect(&file).map(|shown| *graph = shown)
}

fn mapped(bytes: &[u8]) -> Result<MappedFile> {
    let map = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes).and_then(|()| MappedFile::new(&file))
    };
    map().map_err(|error| Error::new(format!("can't write a temporary file: {error}")))
}
