//! The order of the passes.

use litemill_ir::{Graph, OpKind, Result};

use crate::Target;
use crate::manager::PassManager;
use crate::registry::EXPORT_STABLEHLO;
use crate::target::fuse_lstm;

/// Takes a graph as it was read to one that can be exported.
pub(crate) fn compile(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    let has_limits = manager.options.target.is_some_and(Target::needs_fixed_shapes);
    if has_limits {
        manager.run(graph, &["fix-shapes"])?;
    }
    lower(graph, manager)?;
    manager.run(graph, &["trained-ranges"])?;
    optimise(graph, manager)?;
    if runs_in_float_on_cpu(graph, manager) {
        manager.run(graph, &["tune"])?;
    }
    manager.run(graph, if has_limits { &["legalise", "suit-target"] } else { &["legalise"] })?;
    manager.run(graph, &["clean-up", "cse", "quantize-graph"])
}

/// Takes a graph as it was read to StableHLO's operators.
pub(crate) fn compile_for_stablehlo(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    if manager.options.signatures.is_empty() {
        // Only `main` is specialised to its inputs, and XLA refuses a module with open sizes in any function.
        let mut is_first = true;
        graph.retain_functions(|function| !function.is_entry() || std::mem::take(&mut is_first));
    }
    if litemill_tf_passes::bridge::is_replicated(graph) {
        manager.run(graph, &["tf-scale-out", "tf-flatten"])?;
    }
    lower(graph, manager)?;
    // XLA takes no quantized types, so fake quantization stays arithmetic unless they are asked for.
    let [before, after]: [&[&str]; 2] =
        if manager.quantization.is_some() { [&["trained-ranges"], &["quantize-graph"]] } else { [&[], &[]] };
    manager.run(graph, before)?;
    optimise(graph, manager)?;
    manager.run(graph, after)?;
    manager.run(graph, &[EXPORT_STABLEHLO])
}

fn runs_in_float_on_cpu(graph: &Graph, manager: &PassManager) -> bool {
    let has_trained_ranges = graph.all_nodes().into_iter().any(|node| graph.kind(node) == OpKind::Quantize);
    manager.options.target.unwrap_or_default() == Target::Cpu && manager.quantization.is_none() && !has_trained_ranges
}

/// Takes a graph as it was read to core operators.
pub(crate) fn lower(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    if litemill_tflite::is_imported(graph) {
        return Ok(());
    }
    if !manager.options.decompose.is_empty() {
        manager.run(graph, &["tfr-decompose"])?;
    }
    manager.run(graph, &["lower-stablehlo", "deserialise-xla", "lower-tf"])
}

/// Improves a graph of core operators, without regard to the runtime's limits.
pub(crate) fn optimise(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    // Marked cells are found before they are inlined.
    fuse_lstm(graph, manager)?;
    manager.run(graph, &["inline", "shapes", "control", "cse", "recognise", "transposes", "fuse"])?;
    if graph.all_nodes().into_iter().any(|node| !graph.regions(node).is_empty() || graph.takes_lists(node)) {
        // Recurrent layers are found, and then taken apart, while their lists still show what each trip does.
        manager.run(graph, &["control"])?;
        fuse_lstm(graph, manager)?;
        manager.run(graph, &["project", "lower-lists", "shapes", "cse", "control"])?;
    }
    manager.run(graph, &["needed-part", "spare", "shapes", "cse"])
}
