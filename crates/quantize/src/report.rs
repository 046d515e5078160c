//! What quantizing cost, as measured on the calibration data.

use std::fmt;

use itertools::Itertools;
use litemill_ir::{Result, printable};

use crate::calibrate::Runner;
use crate::measure::{Measurement, Trial, total};
use crate::plan::{Job, Plan, computes, describe};
use crate::{Precision, Settings};

/// The error of a quantized model against the float one. litemill's own kernels compute both.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub outputs: Vec<OutputError>,
    /// In the order in which they run.
    pub layers: Vec<LayerError>,
    /// The ratio that each output was to reach.
    pub min_sqnr: f64,
    /// How many samples calibrated the model.
    pub samples: usize,
    /// How many of them it took to measure the outputs.
    pub measured_samples: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OutputError {
    pub signature: String,
    /// For an output that depends on a Flex or custom operator, the nodes that feed that operator are listed instead.
    pub name: String,
    /// The signal-to-noise ratio. For an output that is no float, 20 dB means that one element in a hundred differs.
    pub decibels: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LayerError {
    /// The source node's name.
    pub name: String,
    /// What it computes, such as `conv`.
    pub operator: String,
    pub precision: Precision,
    /// The precision that it had before it was raised to reach the target, if it was.
    pub raised_from: Option<Precision>,
    /// The signal-to-noise ratio of its result, with the error of all layers before it, on a few samples.
    pub decibels: f64,
}

impl Report {
    pub(crate) fn new(
        job: &Job,
        runner: &Runner,
        trial: &Trial,
        measured: &Measurement,
        [requested, plan]: [&Plan; 2],
    ) -> Result<Self> {
        let (g, mut outputs) = (job.g, Vec::new());
        for (signature, noises) in runner.signatures().zip(&measured.noises) {
            outputs.extend(runner.reach.names(signature).zip(noises).map(|(name, calls)| OutputError {
                signature: signature.to_string(),
                name: name.to_string(),
                decibels: total(calls).decibels(),
            }));
        }
        let nodes = g.all_nodes().into_iter().filter(|&node| computes(g, node)).collect_vec();
        let traced = trial.trace(&nodes)?;
        let layer = |node| {
            Some(LayerError {
                name: g.origin(node).name().into(),
                operator: describe(g, node),
                precision: plan.of(node),
                raised_from: Some(requested.of(node)).filter(|&requested| requested != plan.of(node)),
                decibels: traced.get(&node)?.decibels(),
            })
        };
        Ok(Self {
            outputs,
            layers: nodes.into_iter().filter_map(layer).collect(),
            min_sqnr: job.settings.min_sqnr.unwrap_or(Settings::DEFAULT_MIN_SQNR),
            samples: job.statistics.outputs.len(),
            measured_samples: measured.calls,
        })
    }

    /// Whether every output reaches [`min_sqnr`](Self::min_sqnr).
    pub fn meets_target(&self) -> bool {
        self.outputs.iter().all(|output| output.decibels >= self.min_sqnr)
    }

    /// The first layer whose result is below the target.
    pub fn first_noisy_layer(&self) -> Option<&LayerError> {
        self.layers.iter().find(|layer| layer.decibels < self.min_sqnr)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES_SHOWN: usize = 4;
        let has_one_signature = self.outputs.iter().map(|output| &output.signature).all_equal();
        let ratios = self.outputs.iter().map(|OutputError { signature, name, decibels }| {
            let name = printable(&if has_one_signature { name.clone() } else { format!("{signature}/{name}") });
            if *decibels == f64::INFINITY { format!("{name} exact") } else { format!("{name} {decibels:.1} dB") }
        });
        write!(f, "signal to noise on {} of {} samples: {}", self.measured_samples, self.samples, ratios.format(", "))?;
        let raised =
            self.layers.iter().filter(|layer| layer.raised_from.is_some()).sorted_by_key(|layer| layer.precision);
        for (precision, layers) in &raised.chunk_by(|layer| layer.precision) {
            let names = layers.map(|layer| printable(&layer.name)).unique().collect_vec();
            write!(
                f,
                "\nraised to {precision} to reach {} dB: {}",
                self.min_sqnr,
                names.iter().take(NAMES_SHOWN).format(", ")
            )?;
            if names.len() > NAMES_SHOWN {
                write!(f, " and {} more", names.len() - NAMES_SHOWN)?;
            }
        }
        if !self.meets_target() {
            write!(f, "\nwarning: this misses the target of {} dB", self.min_sqnr)?;
            if let Some(layer) = self.first_noisy_layer() {
                write!(f, ", first at {}", printable(&layer.name))?;
            }
        }
        Ok(())
    }
}
