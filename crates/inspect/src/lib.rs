//! Says what a model holds and costs, as a value, as text, as JSON and as an HTML page.
//!
//! All figures come from the tables of a `.tflite` file, whether that was read or is only planned.

mod analysis;
mod cost;
mod fit;
mod memory;
mod report;
mod tensors;
mod text;

use std::collections::BTreeMap;

pub use analysis::{Analysis, Layer, OperatorTotal, Subgraph};
pub use fit::{Fit, Miss};
use litemill_ir::Diagnostic;
use litemill_ir::steers;
use serde::Serialize;
pub use tensors::{Grid, SignatureInfo, TensorInfo};

/// All that is known of a model. It prints as a page of text.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Inspection {
    /// The name of the model's file or folder.
    pub model: String,
    /// The first is the default one.
    pub signatures: Vec<SignatureInfo>,
    /// How often each operator occurs in a source model, as its format spells them. `None` for a `.tflite` file.
    pub source_operators: Option<BTreeMap<String, usize>>,
    /// What stops a conversion with the given options.
    pub obstacles: Vec<Obstacle>,
    /// The given file, or the one that a conversion writes. With obstacles, it is the one that keeps them as Flex and
    /// custom operators, if there is such a file.
    pub file: Option<Analysis>,
    /// How that file suits the target, which is the CPU unless another is asked for.
    pub fit: Option<Fit>,
    /// What quantizing costs, if there was calibration data to measure it on.
    pub quantization_error: Option<QuantizationError>,
}

impl Inspection {
    /// One JSON object, with these fields' names.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("every key is a string");
        // JSON itself escapes only the control characters of ASCII.
        let escape = |part: &str| match part.chars().next_back().filter(|&last| steers(last)) {
            Some(last) => format!("{}\\u{:04x}", &part[..part.len() - last.len_utf8()], u32::from(last)),
            None => part.into(),
        };
        json.split_inclusive(steers).map(escape).collect()
    }
}

/// One reason that a model can't be converted.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Obstacle {
    /// The source node's type, or nothing if no node is at fault.
    pub operator: String,
    /// The source node's name, or nothing.
    pub node: String,
    /// The node with its function, or its line and column.
    pub place: String,
    pub cause: String,
    /// The way out.
    pub help: Option<String>,
}

impl From<&Diagnostic> for Obstacle {
    fn from(Diagnostic { message, help, origin }: &Diagnostic) -> Self {
        Self {
            operator: origin.op().into(),
            node: origin.name().into(),
            place: origin.to_string(),
            cause: message.clone(),
            help: help.clone(),
        }
    }
}

/// The error of a quantized model against the float one.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct QuantizationError {
    /// The ratio that each output was to reach.
    pub target_decibels: f64,
    pub outputs: Vec<Noise>,
    /// In the order in which they run. Each has the error of those before it too.
    pub layers: Vec<Noise>,
}

/// The error in one output or layer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Noise {
    pub name: String,
    /// An output's signature, or a layer's operator and precision.
    pub detail: String,
    /// The signal-to-noise ratio, or `None` if there is no error.
    pub decibels: Option<f64>,
}

impl Noise {
    /// JSON has no infinities, so a ratio with no signal left in it is given as this.
    const LOWEST_DECIBELS: f64 = -200.0;

    pub fn new(name: &str, detail: String, decibels: f64) -> Self {
        let decibels = (decibels != f64::INFINITY).then(|| decibels.max(Self::LOWEST_DECIBELS));
        Self { name: name.into(), detail, decibels }
    }
}

/// Adds up figures that a damaged file can make as large as it likes.
fn total(figures: impl IntoIterator<Item = u64>) -> u64 {
    figures.into_iter().fold(0, u64::saturating_add)
}
