//! What the user can ask for.

use std::str::FromStr;

use litemill_ir::quant::Storage;
use litemill_ir::{Error, Graph, Node, Result};
use regex_lite::Regex;
use serde::Deserialize;

use crate::Calibration;

/// How a layer's weights are stored, and what it computes in.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Precision {
    /// As `Dynamic`, but matrices are stored in 4 bits, with a scale for each block.
    Int4,
    /// Int8 weights and activations.
    Int8,
    /// Int8 weights and int16 activations.
    Int16x8,
    /// Int8 weights. A layer rounds its float input to int8 as it runs.
    Dynamic,
    /// Int8 weights, which are widened for float kernels.
    WeightOnly,
    /// Float16 weights, which are widened for float kernels.
    Float16,
    Float32,
}

impl Precision {
    /// What activations are stored as, unless they are floats.
    pub fn activations(self) -> Option<Storage> {
        match self {
            Self::Int8 => Some(Storage::Int8),
            Self::Int16x8 => Some(Storage::Int16),
            _ => None,
        }
    }

    /// The cheapest precision that is more accurate.
    pub(crate) fn raised(self) -> Self {
        match self {
            Self::Int4 | Self::Int8 => Self::Dynamic,
            Self::Int16x8 | Self::Dynamic => Self::WeightOnly,
            Self::WeightOnly => Self::Float16,
            Self::Float16 | Self::Float32 => Self::Float32,
        }
    }
}

/// The type that a model's float inputs and outputs are given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum IoType {
    Int8,
    Uint8,
    Int16,
}

impl IoType {
    pub(crate) fn storage(self) -> Storage {
        match self {
            Self::Int8 => Storage::Int8,
            Self::Uint8 => Storage::Uint8,
            Self::Int16 => Storage::Int16,
        }
    }
}

/// A regular expression that is searched for in the names of source nodes.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Regex::new(text).map(Self).map_err(|error| Error::new(format!("`{text}` is no regular expression: {error}")))
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// The precision of the layers whose names match.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LayerRule {
    #[serde(rename = "match")]
    pub pattern: Pattern,
    pub precision: Precision,
}

impl LayerRule {
    fn matches(&self, g: &Graph, node: Node) -> bool {
        self.pattern.0.is_match(g.origin(node).name())
    }
}

/// How to quantize a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// For the layers that no rule names.
    pub precision: Precision,
    /// The first that matches a layer holds.
    pub rules: Vec<LayerRule>,
    pub calibration: Option<Calibration>,
    pub input_type: Option<IoType>,
    pub output_type: Option<IoType>,
    /// Gives each weight tensor one scale.
    pub per_tensor: bool,
    /// The least signal-to-noise ratio of an output, in decibels, if not [`Self::DEFAULT_MIN_SQNR`].
    pub min_sqnr: Option<f64>,
    /// Lets no operator compute in float.
    pub integer_only: bool,
}

impl Settings {
    pub const DEFAULT_MIN_SQNR: f64 = 20.0;

    pub(crate) fn precision_of(&self, g: &Graph, node: Node) -> Precision {
        self.rules.iter().find(|rule| rule.matches(g, node)).map_or(self.precision, |rule| rule.precision)
    }

    /// Every precision that some layer may be given.
    pub fn precisions(&self) -> impl Iterator<Item = Precision> {
        self.rules.iter().map(|rule| rule.precision).chain([self.precision])
    }

    pub(crate) fn needs_ranges(&self) -> bool {
        self.precisions().any(|precision| precision.activations().is_some())
    }

    /// Fails if a rule matches nothing, which is most likely a slip.
    pub(crate) fn check_rules(&self, g: &Graph) -> Result<()> {
        let nodes: Vec<Node> = g.all_nodes().into_iter().filter(|&node| crate::plan::computes(g, node)).collect();
        let Some(idle) = self.rules.iter().find(|rule| !nodes.iter().any(|&node| rule.matches(g, node))) else {
            return Ok(());
        };
        let layers = nodes.iter().filter(|&&node| crate::weights::slot(g, node).is_some());
        let names: Vec<_> = layers.take(3).map(|&node| format!("`{}`", g.origin(node).name())).collect();
        let error = Error::new(format!("no layer's name matches `{}`", idle.pattern.0));
        Err(if names.is_empty() {
            error
        } else {
            error.help(format!("layers have names such as {}", names.join(", ")))
        })
    }
}
