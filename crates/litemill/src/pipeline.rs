//! The order of the passes.

use std::collections::BTreeMap;

use litemill_ir::{Function, Graph, Name, OpKind, Result, Role};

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
        manager.run(graph, &["merge-layers", "tune"])?;
    }
    manager.run(graph, if has_limits { &["legalise", "suit-target"] } else { &["legalise"] })?;
    manager.run(graph, &["clean-up", "cse", "quantize-graph"])
}

/// As [`compile`], but signatures that are alike end up sharing one body, so no pass may follow.
pub(crate) fn compile_twins_once(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    // Calibration samples may differ between twins, and Micro picks among the signatures by itself.
    let is_calibrated = manager.quantization.as_ref().is_some_and(|settings| settings.calibration.is_some());
    let twins = graph.twins(|_| !is_calibrated && manager.options.target != Some(Target::Micro));
    if twins.is_empty() {
        return compile(graph, manager);
    }
    let entries = graph.functions().iter().filter(|function| function.is_entry());
    let keys: Vec<_> = entries.map(|function| function.name.clone()).collect();
    twins.iter().try_for_each(|twin| graph.set_role(&twin.name, Role::Internal))?;
    compile(graph, manager)?;

    let originals: BTreeMap<_, _> = twins.into_iter().map(|twin| (twin.name, twin.original)).collect();
    let entry =
        |name| Ok(Function { name: Name::clone(name), ..graph.function(originals.get(name).unwrap_or(name))?.clone() });
    let others = graph.functions().iter().filter(|it| !it.is_entry() && !originals.contains_key(&it.name));
    let functions = keys.iter().map(entry).chain(others.cloned().map(Ok)).collect::<Result<_>>()?;
    graph.set_functions(functions)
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
