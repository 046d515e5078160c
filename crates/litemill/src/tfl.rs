//! The passes on the `tfl` dialect. They go through a .tflite file each way, so they share `convert`'s every rule.

use std::io::Write;

use litemill_ir::tensor::MappedFile;
use litemill_ir::{Error, Graph, Result};
use litemill_source::{Selection, Source};
use litemill_tflite::{Purpose, Transcript, from_dialect, has_dialect, is_mixed, lower_in_place};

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
    required(
        "tfl-quantize",
        "Quantizes tfl operators, by their trained ranges and as `--quantize` says",
        &[],
        quantize,
    ),
    required("lower-tfl", "Lowers tfl operators to core ones", &[], |graph, _| lower_tfl(graph, Purpose::Evaluate)),
];

/// Whether `graph` has operators of a dialect of TensorFlow's other than `tfl`.
fn has_tensorflow(graph: &Graph) -> bool {
    litemill_tf_passes::has_operators(graph, &["tf.", "tf_executor.", "tf_device.", "tfg."])
}

/// Lowers whichever of TensorFlow's dialects `graph` is in.
pub(crate) fn lower(graph: &mut Graph, manager: &mut PassManager, purpose: Purpose) -> Result<()> {
    lower_tfl(graph, purpose)?;
    if has_tensorflow(graph) {
        manager.run(graph, &["tf-flatten"])?;
        pipeline::lower(graph, manager)?;
    }
    Ok(())
}

/// Checks each `tfl` operator, by lowering it. One without a core form hides the types of what follows, which leaves
/// names and attributes to check.
pub(crate) fn verify(graph: &Graph) -> Result<()> {
    if !has_dialect(graph) {
        return Ok(());
    } else if is_mixed(graph) {
        return lower_in_place(&mut graph.clone(), mapped);
    }
    let transcript = from_dialect(graph)?;
    if transcript.has_opaque { Ok(()) } else { import(&transcript, Purpose::Evaluate).map(drop) }
}

fn lower_tfl(graph: &mut Graph, purpose: Purpose) -> Result<()> {
    if has_dialect(graph) && is_mixed(graph) {
        lower_in_place(graph, mapped)?;
    } else if has_dialect(graph) {
        *graph = import(&from_dialect(graph)?, purpose)?;
    }
    Ok(())
}

fn import(transcript: &Transcript, purpose: Purpose) -> Result<Graph> {
    let graph = litemill_tflite::import(&mapped(&transcript.bytes)?, &Default::default(), purpose);
    graph.map_err(|error| transcript.locate(&error))
}

fn legalize(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    lower(graph, manager, Purpose::Convert)?;
    manager.run(graph, &["inline", "lower-lists", "legalise"])?;
    select(graph)
}

fn optimize(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    lower(graph, manager, Purpose::Convert)?;
    pipeline::optimise(graph, manager)?;
    manager.run(graph, &["legalise", "clean-up", "cse"])?;
    select(graph)
}

fn quantize(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    lower(graph, manager, Purpose::Convert)?;
    pipeline::compile(graph, manager)?;
    select(graph)
}

/// Reads an MLIR module. TensorFlow's dialects come in the form that the other readers make, but for replicas.
pub(crate) fn read_module(source: &Source, selection: &Selection, purpose: Purpose) -> Result<Graph> {
    let mut graph = litemill_stablehlo::read(source, selection, |graph| {
        if has_dialect(graph) && is_mixed(graph) {
            lower_in_place(graph, mapped)?;
        }
        let is_flat = !has_tensorflow(graph) || has_dialect(graph) || litemill_tf_passes::bridge::is_replicated(graph);
        if is_flat { Ok(()) } else { litemill_tf_passes::run(graph, litemill_tf_passes::flatten) }
    })?;
    lower_tfl(&mut graph, purpose).map(|()| graph)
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
