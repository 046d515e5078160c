//! Rewrites core operators into other core operators, until the runtime has a kernel for each.

mod convolution;

use litemill_ir::rewrite::{OnFailure, Rewriter, Rule};
use litemill_ir::{Graph, Result};

/// The choices that legalising leaves to the user.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Computes all of a model's float64 arithmetic in float32, and not only what loses nothing by it.
    pub demote_float64: bool,
}

/// The rules, in the order in which they are tried on a node.
const RULE_SETS: &[&[Rule]] = &[convolution::RULES];

/// Brings `graph` within the runtime's limits. What no rule can mend is left for [`export`](crate::export) to report.
pub fn legalise(graph: &mut Graph, _options: Options) -> Result<()> {
    Rewriter::new(RULE_SETS.iter().copied().flatten(), OnFailure::Report).run(graph).map(drop)
}
