//! Compares a converted file with its source, both on litemill's own kernels: what `litemill verify` does.

mod inputs;
mod layers;
mod report;

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use litemill_ir::eval::{Interpreter, Observer};
use litemill_ir::kernels::{self, Noise, Rounding};
use litemill_ir::ops::Dequantize;
use litemill_ir::quant::{Quantization, Storage};
use litemill_ir::{DType, Error, Graph, Name, Result, Tensor, ensure};
use litemill_quantize::noise;
use litemill_tflite::signature_grids;
pub use report::{OutputCheck, Verification};

use crate::run::{Entry, compute_constants, entries, load};
use crate::{Calibration, Options};

/// The least signal-to-noise ratios, in decibels. Sums in another order leave more than 90 in float32.
const FLOAT32_SQNR: f64 = 70.0;
const FLOAT16_SQNR: f64 = 40.0;
const QUANTIZED_SQNR: f64 = 20.0;

const OUR_KERNELS: &str = "litemill's kernels";

/// How to compare two models.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct VerifyOptions {
    /// Chooses the part of the source that was converted.
    pub source: Options,
    /// The inputs to compare on, as for calibration. By default they are seeded random numbers.
    pub data: Option<Calibration>,
    /// The least signal-to-noise ratio of each output in decibels. By default it is 70, but 40 if the conversion made
    /// weights float16, and 20 if it quantized.
    pub min_sqnr: Option<f64>,
}

/// Runs the unoptimised `source` and the file `converted` on the same inputs, and measures how far each output is off.
///
/// An error that is too large is no failure of this call: see [`Verification::passed`].
///
/// # Errors
/// If a model can't be read or run, or if the two don't have the same signatures.
pub fn verify(source: impl AsRef<Path>, converted: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verification> {
    verify_on(source.as_ref(), converted.as_ref(), options, [None; 2])
}

/// Something other than litemill's kernels that runs a model.
pub trait Runtime {
    fn name(&self) -> &str;

    /// The `outputs` of one call of a signature. State carries over from call to call.
    fn call(&self, signature: &str, inputs: &[(&str, &Tensor)], outputs: &[&str]) -> Result<Vec<Tensor>>;
}

/// [`verify`], with `runtimes` for the source and the converted file. litemill's kernels stand in for a missing one,
/// and look for the layer at which an error starts.
///
/// # Errors
/// As [`verify`], or if a runtime fails.
pub fn verify_on(
    source: &Path,
    converted: &Path,
    options: &VerifyOptions,
    runtimes: [Option<&dyn Runtime>; 2],
) -> Result<Verification> {
    ensure!(options.min_sqnr.is_none_or(f64::is_finite), "`--min-sqnr` must be a finite number of decibels");
    let mut source = load(source, &options.source)?;
    let mut converted = load(converted, &Options::default())?;
    let suited = suited_sqnr(&source.graph, &converted.graph);
    let min_sqnr = options.min_sqnr.unwrap_or(suited);
    compute_constants(&mut source.graph);
    compute_constants(&mut converted.graph);
    let (source, converted) = (&source.graph, &converted.graph);

    let mut given = options.data.as_ref().map(|data| data.fitted_to(source)).transpose()?.into_iter().flatten();
    let (mut outputs, mut calls) = (Vec::new(), 0);
    for entry in entries(source) {
        let pair = Pair::new(Side::new(source, entry), converted)?;
        let inputs = match given.next() {
            Some(given) => given.inputs,
            None => inputs::seeded(&pair, suited > QUANTIZED_SQNR)?,
        };
        calls += inputs.len();
        outputs.extend(pair.check(&inputs, min_sqnr, runtimes).map_err(|error| match options.data {
            Some(_) => error,
            None => error.help("if random inputs don't suit the model, give real ones with `--data`"),
        })?);
    }
    let runtimes = runtimes.map(|runtime| runtime.map_or(OUR_KERNELS, Runtime::name).to_owned());
    Ok(Verification { runtimes, outputs, min_sqnr, calls, is_seeded: options.data.is_none() })
}

/// The bar for the precision that the conversion gave up.
fn suited_sqnr(source: &Graph, converted: &Graph) -> f64 {
    let stores = |g: &Graph, is_half: bool| {
        let mut grids = g.all_nodes().into_iter().filter_map(|node| g.op(node).get::<Dequantize>());
        grids.any(|op| (op.from.storage == Storage::Float16) == is_half)
    };
    let is_new = |is_half| stores(converted, is_half) && !stores(source, is_half);
    match (is_new(false), is_new(true)) {
        (true, _) => QUANTIZED_SQNR,
        (false, true) => FLOAT16_SQNR,
        (false, false) => FLOAT32_SQNR,
    }
}

/// One model's version of a signature.
struct Side<'g> {
    g: &'g Graph,
    entry: Entry<'g>,
    input_grids: BTreeMap<Name, Quantization>,
    output_grids: BTreeMap<Name, Quantization>,
}

impl<'g> Side<'g> {
    fn new(g: &'g Graph, entry: Entry<'g>) -> Self {
        let [input_grids, output_grids] = signature_grids(entry.function);
        Self { g, entry, input_grids, output_grids }
    }

    /// The outputs of a call, as the numbers that they stand for.
    fn call(&self, interpreter: &mut Interpreter, inputs: &[Tensor], observer: &mut Observer) -> Result<Vec<Tensor>> {
        self.real(interpreter.observe(&self.entry.function.name, inputs, observer)?)
    }

    fn call_on(&self, runtime: Option<&dyn Runtime>, ours: &mut Interpreter, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let Some(runtime) = runtime else { return self.call(ours, inputs, &mut |_, _| Ok(())) };
        let inputs = self.entry.inputs.iter().map(|name| &**name).zip(inputs).collect_vec();
        let names = self.entry.outputs.iter().map(|name| &**name).collect_vec();
        let outputs = runtime.call(&self.entry.function.name, &inputs, &names)?;
        ensure!(outputs.len() == names.len(), "{} gave {} outputs, not {}", runtime.name(), outputs.len(), names.len());
        self.real(outputs)
    }

    fn real(&self, outputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let real = |(output, name): (Tensor, &Name)| match self.output_grids.get(name) {
            Some(grid) => Ok(kernels::dequantize(&output, grid)?),
            None => Ok(output),
        };
        outputs.into_iter().zip(self.entry.outputs).map(real).collect()
    }
}

/// A signature in both models.
struct Pair<'g> {
    source: Side<'g>,
    converted: Side<'g>,
    /// The source's position of each of the converted file's inputs and outputs.
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

impl<'g> Pair<'g> {
    fn new(source: Side<'g>, converted: &'g Graph) -> Result<Self> {
        let key = &source.entry.function.name;
        let are_single = entries(source.g).count() == 1 && entries(converted).count() == 1;
        let Some(entry) = entries(converted).find(|entry| are_single || entry.function.name == *key) else {
            let error = Error::new(format!("the converted file has no signature `{key}`"));
            return Err(error.help("choose the signatures that were converted with `--signature`"));
        };
        let inputs = positions(entry.inputs, source.entry.inputs, "inputs")?;
        let outputs = positions(entry.outputs, source.entry.outputs, "outputs")?;
        Ok(Self { source, converted: Side::new(converted, entry), inputs, outputs })
    }

    /// The source's `inputs` as the converted file takes them.
    fn converted_inputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let input = |(&at, name): (&usize, &Name)| match self.converted.input_grids.get(name) {
            Some(grid) if inputs[at].dtype() == DType::F32 => {
                Ok(kernels::quantize(&inputs[at], grid, Rounding::Nearest)?)
            }
            _ => Ok(inputs[at].clone()),
        };
        self.inputs.iter().zip(self.converted.entry.inputs).map(input).collect()
    }

    fn check(
        &self,
        calls: &[Vec<Tensor>],
        min_sqnr: f64,
        runtimes: [Option<&dyn Runtime>; 2],
    ) -> Result<Vec<OutputCheck>> {
        let blank = |name: &Name| OutputCheck::new(&self.source.entry.function.name, name);
        let mut checks = self.outputs.iter().map(|&at| blank(&self.source.entry.outputs[at])).collect_vec();
        let (mut noises, mut worst) = (vec![Noise::default(); checks.len()], vec![(f64::INFINITY, 0); checks.len()]);
        let (mut source, mut converted) = (Interpreter::new(self.source.g), Interpreter::new(self.converted.g));
        for (call, inputs) in calls.iter().enumerate() {
            let expected = self.source.call_on(runtimes[0], &mut source, inputs);
            let expected = expected.map_err(|error| error.context("in the source"))?;
            let found = self.converted.call_on(runtimes[1], &mut converted, &self.converted_inputs(inputs)?);
            for (at, found) in found.map_err(|error| error.context("in the converted file"))?.iter().enumerate() {
                let expected = &expected[self.outputs[at]];
                if checks[at].observe(expected, found)? {
                    let noise = noise(expected, found)?;
                    noises[at] += noise;
                    if noise.decibels() < worst[at].0 {
                        worst[at] = (noise.decibels(), call);
                    }
                }
            }
        }
        let mut traced = BTreeMap::new();
        for (at, check) in checks.iter_mut().enumerate() {
            check.sqnr = noises[at].decibels();
            check.passed = check.mismatch.is_none() && check.sqnr >= min_sqnr;
            if !check.passed {
                let call = worst[at].1;
                let starts = traced.entry(call).or_insert_with(|| layers::starts(self, &calls[..=call], min_sqnr));
                check.starts_at = starts.clone()?[at].clone();
            }
        }
        Ok(checks)
    }
}

/// Where `theirs` has each of `ours`: by name or, if the names differ, by position.
fn positions(ours: &[Name], theirs: &[Name], what: &str) -> Result<Vec<usize>> {
    if ours.len() != theirs.len() {
        let (ours, theirs) = (ours.join(", "), theirs.join(", "));
        let error = Error::new(format!("the converted file has the {what} ({ours}), but the source has ({theirs})"));
        return Err(error.help("give the `--inputs` and `--outputs` that the file was converted with"));
    }
    let named = ours.iter().map(|name| theirs.iter().position(|other| other == name)).collect::<Option<Vec<_>>>();
    Ok(named.unwrap_or_else(|| (0..ours.len()).collect()))
}
