//! Runs a quantized graph, and compares it with the float one.

use std::hash::BuildHasher;

use litemill_ir::kernels::{self, Noise};
use litemill_ir::ops::{Comparison, Quantize};
use litemill_ir::quant::Storage;
use litemill_ir::{Builder, Graph, Node, Result, Tensor, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::calibrate::{Call, Runner};
use crate::plan::{Job, Plan, float_results};
use crate::rewrite::{Purpose, Quantized, apply};

/// A measurement takes at least this many samples of each signature, and at least this many products.
const LEAST_SAMPLES: usize = 12;
const LEAST_WORK: f64 = 1e10;
/// It takes more until the standard error of each ratio is below this part, which is 0.4 dB.
const TOLERANCE: f64 = 0.1;
/// The error inside the model is followed on this many samples of each signature.
const TRACED_SAMPLES: usize = 2;
/// A model that takes decisions is measured at most this many more times, with kernels that round a little differently.
const VARIATIONS: u64 = 7;

pub(crate) struct Measurement {
    /// For each signature and each of its outputs, the noise of every run.
    pub noises: Vec<Vec<Vec<Noise>>>,
    /// How many different calls were run.
    pub calls: usize,
}

pub(crate) fn total(calls: &[Noise]) -> Noise {
    let mut total = Noise::default();
    calls.iter().for_each(|&noise| total += noise);
    total
}

impl Measurement {
    /// The energy of the error over that of the signal, for the worst output.
    pub fn damage(&self) -> f64 {
        self.noises.iter().flatten().map(|calls| damage_at(total(calls).decibels())).fold(0.0, f64::max)
    }

    fn is_settled(&self) -> bool {
        self.noises.iter().flatten().all(|calls| {
            let all = total(calls);
            let deviations = calls.iter().map(|call| (call.error / all.error - call.signal / all.signal).powi(2));
            // Without any error so far, the samples that have one may be yet to come.
            deviations.sum::<f64>().sqrt() < TOLERANCE
        })
    }
}

pub(crate) fn damage_at(decibels: f64) -> f64 {
    10f64.powf(-decibels / 10.0)
}

/// How far `actual` is from `reference`.
///
/// For what is no float, such as a class number, each element that differs is an error as large as the signal.
pub fn noise(reference: &Tensor, actual: &Tensor) -> Result<Noise> {
    let is_float = reference.dtype().is_float();
    if reference.shape() != actual.shape() {
        let signal = if is_float { Noise::between(reference, reference)?.signal } else { reference.len() as f64 };
        return Ok(Noise { signal, error: signal.max(f64::MIN_POSITIVE) });
    }
    if is_float {
        return Ok(Noise::between(reference, actual)?);
    }
    if reference.dtype().is_complex() {
        let parts = |x: &Tensor| x.reinterpreted(x.dtype().real(), &[2 * x.len()]);
        return Ok(Noise::between(&parts(reference)?, &parts(actual)?)?);
    }
    let differences = kernels::compare(Comparison::Ne, reference, actual)?.to_f64s()?;
    Ok(Noise { signal: reference.len() as f64, error: differences.iter().sum() })
}

/// `graph` with each result scaled by up to half a step at the end of its range, before it is rounded. The runtime's
/// kernels differ from each other by that much, since they rescale with short multipliers and break ties differently.
fn varied(graph: &Graph, seed: u64) -> Result<Graph> {
    let mut varied = graph.clone();
    for node in graph.all_nodes() {
        let Some((Quantize { to, .. }, [x])) = graph.get::<Quantize>(node) else { continue };
        if !graph.is_const(x) && graph.node_of(x).is_some() && matches!(to.storage, Storage::Int8 | Storage::Int16) {
            let (least, greatest) = to.storage.range();
            let share = (FxBuildHasher.hash_one((seed, node.index())) >> 16) as u16;
            let gain = 1.0 + (f64::from(share) / f64::from(u16::MAX) - 0.5) / (greatest - least + 1) as f64;
            let scaled = Builder::before(&mut varied, node).emit(x * gain)?;
            varied.set_operand(node, 0, scaled);
        }
    }
    Ok(varied)
}

/// A plan that has been carried out, to be measured.
pub(crate) struct Trial<'a> {
    job: &'a Job<'a>,
    runner: &'a Runner<'a>,
    quantized: Quantized,
}

impl<'a> Trial<'a> {
    pub fn new(job: &'a Job<'a>, runner: &'a Runner<'a>, plan: &Plan) -> Result<Self> {
        let mut quantized = apply(job, plan, Purpose::Simulation)?;
        runner.reach.cut(&mut quantized.graph, &quantized.replacements);
        Ok(Self { job, runner, quantized })
    }

    /// On `count` samples of each signature.
    pub fn glance(&self, count: usize) -> Result<Measurement> {
        let mut measurement = self.empty();
        self.extend(&mut measurement, &self.quantized.graph, &self.runner.calls(count))?;
        Ok(measurement)
    }

    /// On as many samples as it takes to know each output's ratio.
    pub fn measure(&self) -> Result<Measurement> {
        let calls = self.runner.calls(usize::MAX);
        let least =
            (LEAST_SAMPLES * self.runner.signatures().count()).max((LEAST_WORK / self.job.statistics.work) as usize);
        // A decision that goes the other way is rare and costly, so no part of the samples stands for the rest.
        let (graph, decides) = (&self.quantized.graph, self.job.hazards.decides_on_noise);
        let least = if self.runner.has_state() || decides { calls.len() } else { least };
        let mut measurement = self.empty();
        while measurement.calls < calls.len() && (measurement.calls == 0 || !measurement.is_settled()) {
            let done = measurement.calls;
            measurement.calls = least.max(done + done / 2).min(calls.len());
            let part = &calls[done..measurement.calls];
            self.extend(&mut measurement, graph, part)?;
        }
        let affordable = (LEAST_WORK / (self.job.statistics.work * calls.len() as f64)) as u64;
        for seed in (0..VARIATIONS.min(affordable)).filter(|_| decides) {
            self.extend(&mut measurement, &varied(graph, seed)?, &calls)?;
        }
        Ok(measurement)
    }

    fn empty(&self) -> Measurement {
        Measurement { noises: self.runner.signatures().map(|_| Vec::new()).collect(), calls: 0 }
    }

    fn extend(&self, measurement: &mut Measurement, graph: &Graph, calls: &[Call]) -> Result<()> {
        let references = &self.job.statistics.outputs;
        self.runner.for_each(
            [graph],
            calls,
            |session, call| {
                let outputs = session.run(0, call, &mut |_, _| Ok(()))?;
                references[&call].iter().zip(&outputs).map(|(reference, actual)| noise(reference, actual)).collect()
            },
            |call, noises: Vec<Noise>| {
                let outputs = &mut measurement.noises[call.signature];
                outputs.resize(noises.len(), Vec::new());
                outputs.iter_mut().zip(noises).for_each(|(calls, noise)| calls.push(noise));
                Ok(())
            },
        )
    }

    /// The noise that has built up by the result of each of `nodes`. In a loop, that is on its last trip.
    pub fn trace(&self, nodes: &[Node]) -> Result<FxHashMap<Node, Noise>> {
        let (g, Quantized { graph, replacements }) = (self.job.g, &self.quantized);
        let results = nodes.iter().filter_map(|&node| Some((float_results(g, node).next()?, node)));
        let exact: FxHashMap<Value, Node> = results.collect();
        let rounded = exact.iter().map(|(value, &node)| (*replacements.get(value).unwrap_or(value), node)).collect();
        let mut traced: FxHashMap<Node, Noise> = FxHashMap::default();
        self.runner.for_each(
            [&self.runner.reference, graph],
            &self.runner.calls(TRACED_SAMPLES),
            |session, call| {
                let mut kept = [FxHashMap::default(), FxHashMap::default()];
                for (at, watched) in [&exact, &rounded].into_iter().enumerate() {
                    session.run(at, call, &mut |value, tensor| {
                        kept[at].extend(watched.get(&value).map(|&node| (node, tensor.clone())));
                        Ok(())
                    })?;
                }
                let pairs = kept[0].iter().filter_map(|(node, reference)| Some((*node, reference, kept[1].get(node)?)));
                pairs.map(|(node, reference, actual)| Ok((node, noise(reference, actual)?))).collect()
            },
            |_, noises: Vec<(Node, Noise)>| {
                noises.into_iter().for_each(|(node, noise)| *traced.entry(node).or_default() += noise);
                Ok(())
            },
        )?;
        Ok(traced)
    }
}
