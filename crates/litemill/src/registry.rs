//! Every pass, by the name that `litemill opt` knows it by.

use std::sync::LazyLock;

use itertools::Itertools;
use litemill_ir::rewrite::{OnFailure, Rewriter, Rule};
use litemill_ir::{Error, Graph, Result};
use litemill_passes::{canonicalise, cleanup, control, fuse, lists, recognise, recurrent, spare, tune};

use crate::manager::PassManager;
use crate::{pipeline, tensorflow, tfl};

/// A step that changes a graph.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// The keys that it takes, as in `--name='key=value'`.
    pub options: &'static [&'static str],
    pub(crate) work: Work,
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    /// Optimising rules, applied together until none matches. Each can be turned off.
    Rules(fn() -> Vec<Rule>),
    /// An optimisation of the whole graph, which can be turned off as a rule can.
    Optional(fn(&mut Graph) -> Result<()>),
    Required(fn(&mut Graph, &mut PassManager) -> Result<()>),
    /// A pass on TensorFlow's dialects.
    TensorFlow(fn(&mut Graph) -> Result<()>),
}

const fn rules(name: &'static str, summary: &'static str, rules: fn() -> Vec<Rule>) -> Pass {
    Pass { name, summary, options: &["disable"], work: Work::Rules(rules) }
}

const fn optional(name: &'static str, summary: &'static str, run: fn(&mut Graph) -> Result<()>) -> Pass {
    Pass { name, summary, options: &[], work: Work::Optional(run) }
}

pub(crate) const fn required(
    name: &'static str,
    summary: &'static str,
    options: &'static [&'static str],
    run: fn(&mut Graph, &mut PassManager) -> Result<()>,
) -> Pass {
    Pass { name, summary, options, work: Work::Required(run) }
}

pub(crate) const EXPORT_STABLEHLO: &str = "export-stablehlo";
/// The passes after which a graph prints as StableHLO.
pub(crate) const STABLEHLO_PASSES: [&str; 3] = [EXPORT_STABLEHLO, "tf-stablehlo", "xla-legalize-tf"];

/// All passes.
pub static PASSES: LazyLock<Vec<Pass>> = LazyLock::new(|| FAMILIES.iter().flat_map(|(_, it)| *it).copied().collect());

/// The passes, under the headings of `docs/passes.md`.
pub(crate) const FAMILIES: &[(&str, &[Pass])] = &[
    ("Conversion", CONVERSION_PASSES),
    ("TensorFlow's graphs", tensorflow::GRAPH_PASSES),
    ("The device bridge", tensorflow::BRIDGE_PASSES),
    ("The tfl dialect", tfl::PASSES),
];

const CONVERSION_PASSES: &[Pass] = &[
    required(
        "lower-stablehlo",
        "Lowers stablehlo and chlo operators to core ones, and inlines calls",
        &[],
        |graph, _| litemill_stablehlo::lower(graph),
    ),
    required("deserialise-xla", "Adds the functions that each XlaCallModule holds, for lower-tf", &[], |graph, _| {
        litemill_stablehlo::deserialise_modules(graph)
    }),
    required(
        "lower-tf",
        "Lowers tf operators to core ones, and inlines calls",
        &["allow-flex", "allow-custom-ops"],
        lower_tf,
    ),
    rules("fold", "Folds constants and removes dead code, as every set of rules also does", Vec::new),
    rules("canonicalise", "Simplifies arithmetic and layout", || canonicalise::rules().into()),
    rules("control", "Simplifies branches, loops and lists, and canonicalises", || {
        [control::RULES, lists::RULES, canonicalise::rules()].concat()
    }),
    rules("lstm", "Makes one operator of each LSTM layer", || recurrent::RULES.into()),
    rules("project", "Moves a recurrent layer's product with its input before the loop", || control::PROJECTION.into()),
    required("lower-lists", "Turns lists into tensors", &[], |graph, _| lists::lower(graph)),
    rules("recognise", "Finds activations and norms that are spelled out", || recognise::rules().into()),
    rules("fuse", "Moves constants, padding and activations into layers, and canonicalises", || {
        [fuse::rules(), canonicalise::rules()].concat()
    }),
    optional("needed-part", "Computes only the positions that a slice or a stride reads", spare::needed_part),
    rules("spare", "Puts layers on the smaller side of pools and resizes", || spare::RULES.into()),
    optional("merge-layers", "Makes one layer of narrow ones that read one input", tune::merge_layers),
    rules("tune", "Suits float32 work to LiteRT's CPU kernels", || {
        [tune::RULES, litemill_tflite::legalise::TUNING_RULES].concat()
    }),
    rules("clean-up", "Merges what legalising left, within the runtime's limits", || cleanup::rules().into()),
    optional("cse", "Computes equal values once", litemill_passes::cse),
    optional("transposes", "Moves transposes until they cancel", litemill_passes::transposes),
    optional(
        "shapes",
        "Computes each run-time size once, from the earliest tensor that has it",
        litemill_passes::shapes,
    ),
    required("inline", "Inlines calls and composites", &[], |graph, _| litemill_passes::inline(graph)),
    optional("dce", "Removes dead code", |graph| {
        graph.erase_all_dead();
        Ok(())
    }),
    required("legalise", "Rewrites what LiteRT has no kernel for", &["demote-float64"], legalise),
    required(
        "fix-shapes",
        "Makes the inputs' open batch size 1, and refuses other open sizes",
        &[],
        crate::target::fix_signatures,
    ),
    required("suit-target", "Rewrites a legal graph toward what a target takes", &["runtime"], |graph, manager| {
        litemill_tflite::legalise_for(graph, manager.options.target.unwrap_or_default())
    }),
    optional(
        "trained-ranges",
        "Turns a trained model's fake quantization into real one",
        litemill_quantize::trained::claim,
    ),
    required(
        "quantize-graph",
        "Quantizes a legal graph, by its trained ranges and as the options say",
        &[],
        crate::quantize::quantize,
    ),
    required(EXPORT_STABLEHLO, "Turns core operators into stablehlo ones", &["demote-float64"], |graph, manager| {
        litemill_stablehlo::export(graph, manager.options.demote_float64)
    }),
    required(
        "tf-stablehlo",
        "Turns TensorFlow's dialects into stablehlo operators",
        &["demote-float64"],
        tf_to_stablehlo,
    ),
    required("xla-legalize-tf", "The same as `tf-stablehlo`: it gives no mhlo", &["demote-float64"], tf_to_stablehlo),
    required("serialise-xla", "Makes one XlaCallModule of each signature", &["demote-float64"], |graph, manager| {
        litemill_stablehlo::serialise_modules(graph, manager.options.artifact_version(), manager.options.demote_float64)
    }),
    required("tfr-decompose", "Replaces each operator that a tfr.func defines", &[], crate::decompose::decompose),
    required("tf-to-tfrt", "Lowers tf operators to TFRT's fallback form", &[], |graph, _| {
        litemill_tf_passes::run(graph, litemill_tf_passes::tfrt::lower)
    }),
    required("tfrt-to-tf", "Checks TFRT's fallback form, and turns it back into tf operators", &[], |graph, _| {
        litemill_tf_passes::tfrt::restore(graph)
    }),
    required("raise-tf", "Turns core operators into tf ones", &["allow-custom-ops"], |graph, manager| {
        litemill_tf::export::raise(graph, manager.options.allow_custom_ops)
    }),
    required("tf-gpu-op-fusion", "Fuses batch norm, side input and ReLU into _FusedBatchNormEx", &[], |graph, _| {
        litemill_tf::export::fuse_for_gpu(graph)
    }),
    required(
        "optimise",
        "Runs all that `convert` does between lowering and legalising",
        &["disable"],
        pipeline::optimise,
    ),
    required("compile", "Runs all that `convert` does between reading and writing", &["disable"], pipeline::compile),
];

fn lower_tf(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    let (allow_flex, allow_custom_ops) = (manager.options.allow_flex, manager.options.allow_custom_ops);
    let kept = manager.kept.iter().cloned().collect();
    let lower_module = Some(litemill_stablehlo::lower_module_call as litemill_tf::LowerModule);
    let (ways_out, assets) = (manager.options.to.ways_out(), manager.options.assets.clone());
    litemill_tf::lower(
        graph,
        &litemill_tf::LowerOptions { allow_flex, allow_custom_ops, kept, ways_out, lower_module, assets },
    )
}

fn tf_to_stablehlo(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    tfl::lower(graph, manager, litemill_tflite::Purpose::Evaluate)?;
    manager.run(graph, &["inline", "lower-lists", EXPORT_STABLEHLO])
}

fn legalise(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    let mut precisions = manager.quantization.iter().flat_map(|settings| settings.precisions());
    let integer_activations = precisions.any(|precision| precision.activations().is_some());
    let options = litemill_tflite::Options { demote_float64: manager.options.demote_float64, integer_activations };
    litemill_tflite::legalise(graph, options)
}

impl Pass {
    pub(crate) fn find(name: &str) -> Result<&'static Self> {
        PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| {
            let names = PASSES.iter().map(|pass| pass.name).join(", ");
            Error::new(format!("there is no pass `{name}`")).help(format!("the passes are {names}"))
        })
    }

    pub(crate) fn run(&self, graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
        let options = &manager.options;
        match self.work {
            Work::Rules(rules) => {
                let mut rules = rules();
                rules.retain(|rule| options.disabled_rules.is_empty() || options.is_enabled(&rule.name()));
                Rewriter::new(&rules, OnFailure::Skip).run(graph).map(drop)
            }
            Work::Optional(run) if options.is_enabled(self.name) => run(graph),
            Work::Optional(_) => Ok(()),
            Work::Required(run) => run(graph, manager),
            Work::TensorFlow(run) => litemill_tf_passes::run(graph, run),
        }
    }
}

/// The names that [`Options::disabled_rules`](crate::Options::disabled_rules) takes, sorted.
pub fn rule_names() -> Vec<String> {
    let names = |pass: &Pass| match pass.work {
        Work::Rules(rules) => rules().iter().map(Rule::name).collect(),
        Work::Optional(_) => vec![pass.name.into()],
        Work::Required(_) | Work::TensorFlow(_) => Vec::new(),
    };
    PASSES.iter().flat_map(names).sorted().dedup().collect()
}

#[cfg(test)]
mod manual;
