//! Quantizes a legal float graph, by putting `Quantize` and `Dequantize` around its operators.
//!
//! [`quantize`] gives each node a [`Precision`], runs the calibration samples, chooses grids and rounds the weights. It
//! then runs the result too, and raises the precision of the nodes that do the most damage until the outputs are
//! accurate enough. [`trained`] serves models that bring their own ranges. Of the runtime, it knows only a [`Target`].

mod boundary;
mod calibrate;
mod data;
mod fallback;
mod flow;
mod grids;
mod measure;
mod plan;
mod prepare;
mod recipe;
mod report;
mod rewrite;
mod settings;
pub mod trained;
mod twins;
mod weights;

use std::ops::ControlFlow;

pub use data::{Calibration, Calls, Sample};
use litemill_ir::quant::{IntegerKernel, Quantization, Storage};
use litemill_ir::{Error, Graph, Node, Result};
pub use measure::noise;
pub use recipe::Recipe;
pub use report::{LayerError, OutputError, Report};
pub use settings::{IoType, LayerRule, Pattern, Precision, Settings};

use crate::calibrate::{Runner, Statistics};
use crate::plan::{Job, Plan};
use crate::rewrite::Purpose;
use crate::twins::Twins;

/// The kernels that the runtime has.
#[derive(Clone, Copy)]
pub struct Target {
    /// How it computes a node on activations in some storage, if it can.
    pub integer_kernel: fn(&Graph, Node, Storage) -> Option<IntegerKernel>,
    /// Whether it computes a node's floats straight from such weights.
    pub has_hybrid_kernel: fn(&Graph, Node, &Quantization) -> bool,
    /// Whether a layer that computes in float can keep narrow weights at all.
    pub widens_weights: bool,
}

/// Hears, on the calling thread, how many of a step's samples are done and of how many. It can stop the work.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) -> ControlFlow<()> + Sync);

/// Quantizes `graph` as `settings` say. With calibration data, it gives the error that it measured.
///
/// # Errors
/// If the data does not fit the model, if `settings` can't be met, or if `progress` stops it.
pub fn quantize(graph: &mut Graph, settings: &Settings, target: Target, progress: Progress) -> Result<Option<Report>> {
    let mut samples = settings.calibration.as_ref().map(|data| data.fitted_to(graph)).transpose()?;
    settings.check_rules(graph)?;
    let twins = Twins::set_aside(graph, samples.as_mut())?;
    prepare::prepare(graph, settings, target, samples.is_some())?;
    let runner = samples.map(|samples| Runner::new(graph, samples, progress));
    let statistics = match &runner {
        Some(runner) => Statistics::gather(graph, runner, settings)?,
        None if settings.needs_ranges() && !trained::is_trained(graph) => {
            let error = Error::new("quantizing activations needs samples of the model's inputs");
            return Err(error.help("give them with `--calibration FILE.npz`, or use `--quantize dynamic`"));
        }
        None => Statistics::default(),
    };
    let job = Job::new(graph, settings, target, &statistics);
    let mut plan = Plan::requested(&job)?;
    let mut report = runner.map(|runner| fallback::settle(&job, &runner, &mut plan)).transpose()?;
    let mut quantized = rewrite::apply(&job, &plan, Purpose::File)?.graph;
    twins.restore(&mut quantized, report.as_mut())?;
    if settings.input_type.or(settings.output_type).is_some() {
        let [inputs, outputs] = [settings.input_type, settings.output_type].map(|given| given.map(IoType::storage));
        boundary::narrow_signatures(&mut quantized, inputs, outputs)?;
    }
    *graph = quantized;
    Ok(report)
}
