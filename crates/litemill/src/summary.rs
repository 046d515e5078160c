//! What a conversion made.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use litemill_inspect::Fit;
use litemill_ir::{DType, Dim, Graph, Name, Role, Value, printable};
use litemill_quantize::Report;

/// The signatures, operators and size of a converted file. It prints as a few lines.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    /// The first is the file's default one.
    pub signatures: Vec<Signature>,
    /// The keys of the signatures that are not converted by default, since they parse `tf.Example`s.
    pub left_out: Vec<String>,
    /// How often each operator occurs, by builtin name or custom code.
    pub operators: BTreeMap<String, usize>,
    pub bytes: u64,
    /// The oldest release of the format's runtime that has every operator version in the file.
    pub min_runtime_version: String,
    /// The error that quantizing caused, if there was calibration data to measure it on.
    pub quantization: Option<Report>,
    /// The operators of a .tflite input that quantizing left alone: those that are quantized, stateful, sparse or custom.
    pub not_quantized: BTreeMap<String, usize>,
    /// How the file suits [`Options::target`](crate::Options::target), if that is set.
    pub fit: Option<Fit>,
}

/// An entry point, with its inputs and outputs in the file's order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    pub key: String,
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TensorSpec {
    pub name: String,
    pub dtype: DType,
    /// `None` for an unknown rank, and within it for an open size.
    pub shape: Option<Vec<Option<usize>>>,
}

impl Summary {
    pub(crate) fn new(
        graph: &Graph,
        operators: BTreeMap<String, usize>,
        bytes: u64,
        min_runtime_version: String,
    ) -> Self {
        Self {
            signatures: signatures(graph),
            left_out: Vec::new(),
            operators,
            bytes,
            min_runtime_version,
            quantization: None,
            not_quantized: BTreeMap::new(),
            fit: None,
        }
    }
}

pub(crate) fn signatures(graph: &Graph) -> Vec<Signature> {
    let specs = |names: &[Name], values: &[Value]| {
        let spec = |(name, &value): (&Name, &Value)| TensorSpec {
            name: name.to_string(),
            dtype: graph.dtype(value),
            shape: graph.dims(value).map(|dims| dims.iter().map(Dim::size).collect()),
        };
        names.iter().zip(values).map(spec).collect()
    };
    let signatures = graph.functions().iter().filter_map(|function| match &function.role {
        Role::Entry { inputs, outputs } => Some(Signature {
            key: function.name.to_string(),
            inputs: specs(inputs, graph.arguments(function.body)),
            outputs: specs(outputs, graph.yielded(function.body)),
        }),
        _ => None,
    });
    signatures.collect()
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |size: &Option<usize>| size.map_or("?".into(), |size| size.to_string());
        let shape = self.shape.as_ref().map_or("*".into(), |sizes| sizes.iter().map(size).join(","));
        write!(f, "{}: {}[{shape}]", printable(&self.name), self.dtype)
    }
}

/// Writes a colon and the operators, the commonest first.
fn write_counts(f: &mut fmt::Formatter<'_>, operators: &BTreeMap<String, usize>) -> fmt::Result {
    let commonest_first = operators.iter().sorted_by_key(|&(_, count)| Reverse(count));
    for (at, (name, count)) in commonest_first.enumerate() {
        write!(f, "{} {count} {}", if at == 0 { ":" } else { "," }, printable(name))?;
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Signature { key, inputs, outputs } in &self.signatures {
            writeln!(f, "{}({}) -> {}", printable(key), inputs.iter().format(", "), outputs.iter().format(", "))?;
        }
        for key in &self.left_out {
            writeln!(f, "{} is left out: it parses tf.Example records, which needs Flex", printable(key))?;
        }
        let total: usize = self.operators.values().sum();
        write!(f, "{total} operator{}", if total == 1 { "" } else { "s" })?;
        write_counts(f, &self.operators)?;
        if !self.not_quantized.is_empty() {
            write!(f, "\nleft as they were, since they are quantized, stateful, sparse or custom")?;
            write_counts(f, &self.not_quantized)?;
        }
        self.fit.iter().try_for_each(|fit| write!(f, "\n{fit}"))?;
        self.quantization.iter().try_for_each(|report| write!(f, "\n{report}"))
    }
}
