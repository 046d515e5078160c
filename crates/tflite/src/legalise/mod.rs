//! Rewrites core operators into other core operators, until the runtime has a kernel for each.
//!
//! A rule takes one step, and may leave operators that other rules take further. Each asks the
//! [table](crate::table) what the runtime accepts.

mod complex;
mod convolution;
mod elementwise;
mod empty;
mod fft;
mod floats;
mod gpu;
mod integers;
mod layout;
mod micro;
mod quantized;
mod ranks;
mod reduce;
mod site;
mod special;
mod tables;
mod types;
mod window;

use litemill_ir::rewrite::{OnFailure, Rewriter, Rule};
use litemill_ir::{Graph, Result, rule};

use self::convolution::conv3d_by_planes;
use litemill_passes::decompose::EMPTY_RULES;

use crate::target::Target;

/// The choices that legalising leaves to the user.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Computes all of a model's float64 arithmetic in float32, and not only what loses nothing by it.
    pub demote_float64: bool,
    /// The activations will be stored as integers, which have no NaN and no infinity.
    pub integer_activations: bool,
}

/// The rules, in the order in which they are tried on a node. Types come before forms, so that a decomposition is
/// cast once and not at each of its steps.
const RULE_SETS: &[&[Rule]] = &[
    EMPTY_RULES,
    tables::RULES,
    elementwise::ACTIVATION_RULES,
    special::RULES,
    fft::RULES,
    complex::RULES,
    quantized::RULES,
    types::RULES,
    integers::RULES,
    elementwise::RULES,
    layout::RULES,
    reduce::RULES,
    window::RULES,
    convolution::RULES,
    &ranks::rules::<{ usize::MAX }>(),
];

/// Decompositions that the runtime could do without, but that are faster on a CPU in float32.
pub const TUNING_RULES: &[Rule] = &[rule!(conv3d_by_planes: Conv)];

/// Brings `graph` within the runtime's limits. What no rule can mend is left for [`export`](crate::export()) to report.
///
/// # Errors
/// Lists the nodes whose rule lacks something, such as a rank, and the float64 ones that float32 could change.
pub fn legalise(graph: &mut Graph, options: Options) -> Result<()> {
    floats::compute_in_float32(graph, options.demote_float64)?;
    empty::guard_reductions(graph, options.integer_activations)?;
    Rewriter::new(RULE_SETS.iter().copied().flatten(), OnFailure::Report).run(graph).map(drop)
}

/// Rewrites a legal `graph` with fixed shapes toward what `target` takes, wherever that has an equivalent.
pub fn legalise_for(graph: &mut Graph, target: Target) -> Result<()> {
    const RANK_4: &[Rule] = &ranks::rules::<4>();
    let own = match target {
        Target::Cpu => return Ok(()),
        Target::Gpu => gpu::RULES,
        Target::Micro => micro::RULES,
    };
    Rewriter::new(RULE_SETS.iter().copied().flatten().chain(RANK_4).chain(own), OnFailure::Skip).run(graph).map(drop)
}
