//! Where a file's bytes, multiply-adds and memory go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use litemill_tflite::schema::{self, BuiltinOptions};
use litemill_tflite::view::{Tables, present};
use serde::Serialize;

use crate::tensors::{TensorInfo, dtype};
use crate::{cost, memory, total};

/// What a `.tflite` file holds and costs. Each subgraph counts once, however often it runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Analysis {
    /// The size of the whole file.
    pub bytes: u64,
    /// What its writer says of it.
    pub description: String,
    /// The bytes of its constants, by element type.
    pub constant_bytes: BTreeMap<String, u64>,
    /// Those of the default signature's convolutions, matrix products and recurrent layers.
    pub multiply_adds: u64,
    /// The most that computed tensors take at once, if none shares another's memory.
    pub peak_activation_bytes: u64,
    /// Whether any size is open. All figures take those as 1.
    pub has_open_sizes: bool,
    /// Whether any tensor's integers stand for real numbers.
    pub is_quantized: bool,
    /// The commonest first.
    pub operators: Vec<OperatorTotal>,
    pub subgraphs: Vec<Subgraph>,
}

/// All uses of one operator.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OperatorTotal {
    pub operator: String,
    pub count: usize,
    pub constant_bytes: u64,
    /// In the default signature.
    pub multiply_adds: u64,
}

/// A signature, a branch, or a loop's condition or body. Tensors are referred to by their position in `tensors`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Subgraph {
    pub name: String,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// In the order in which they run.
    pub layers: Vec<Layer>,
    pub tensors: Vec<TensorInfo>,
}

/// One operator of a file.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Layer {
    /// That of its first result.
    pub name: String,
    /// The builtin's name, or the custom code.
    pub operator: String,
    pub options: String,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// Whether the default signature may run it.
    pub is_in_default: bool,
    /// The subgraphs that it runs.
    pub calls: Vec<usize>,
    /// Such as `int8`, or `float32 with int8 weights`.
    pub precision: String,
    /// Whether it computes in float among integer layers, or multiplies by float weights among quantized ones.
    pub is_left_in_float: bool,
    /// The bytes of the constants that no earlier layer reads.
    pub constant_bytes: u64,
    pub multiply_adds: u64,
    /// What computed tensors take while it runs.
    pub live_bytes: u64,
}

impl Layer {
    /// Its share of [`Analysis::multiply_adds`].
    pub(crate) fn default_multiply_adds(&self) -> u64 {
        if self.is_in_default { self.multiply_adds } else { 0 }
    }
}

impl Analysis {
    pub fn new(tables: &Tables) -> Self {
        let tensors = || tables.model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
        let mut constant_bytes = BTreeMap::new();
        for tensor in tensors().filter(|tensor| tables.stored_bytes(tensor) > 0).unique_by(|tensor| tensor.buffer) {
            let bytes: &mut u64 = constant_bytes.entry(dtype(tensor)).or_default();
            *bytes = bytes.saturating_add(tables.stored_bytes(tensor));
        }
        let mut walk = Walk {
            tables,
            is_quantized: tensors().any(schema::Tensor::is_quantized),
            has_integer_layers: tensors().any(|tensor| tensor.is_quantized() && tables.stored_bytes(tensor) == 0),
            counted_buffers: HashSet::new(),
        };
        let in_default: HashSet<_> =
            memory::callees_first(tables, 0..tables.model.subgraphs.len().min(1)).into_iter().collect();
        let subgraphs = tables.model.subgraphs.iter().zip(memory::live_bytes(tables));
        let subgraphs = subgraphs
            .enumerate()
            .map(|(at, (it, live))| walk.subgraph(it, live, in_default.contains(&at)))
            .collect_vec();
        let layers = || subgraphs.iter().flat_map(|subgraph| &subgraph.layers);
        let by_operator = layers().into_group_map_by(|layer| &layer.operator).into_iter();
        let operators = by_operator.map(|(operator, layers)| OperatorTotal {
            operator: operator.clone(),
            count: layers.len(),
            constant_bytes: total(layers.iter().map(|layer| layer.constant_bytes)),
            multiply_adds: total(layers.iter().map(|layer| layer.default_multiply_adds())),
        });
        Self {
            bytes: tables.file_bytes,
            description: tables.model.description.clone(),
            constant_bytes,
            multiply_adds: total(layers().map(Layer::default_multiply_adds)),
            peak_activation_bytes: layers().map(|layer| layer.live_bytes).max().unwrap_or(0),
            has_open_sizes: tensors().any(schema::Tensor::has_open_size),
            is_quantized: walk.is_quantized,
            operators: operators.sorted_by_key(|it| (Reverse(it.count), it.operator.clone())).collect(),
            subgraphs,
        }
    }

    /// The layers of every subgraph.
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.subgraphs.iter().flat_map(|subgraph| &subgraph.layers)
    }
}

struct Walk<'t> {
    tables: &'t Tables<'t>,
    is_quantized: bool,
    has_integer_layers: bool,
    counted_buffers: HashSet<u32>,
}

impl Walk<'_> {
    fn subgraph(&mut self, subgraph: &schema::SubGraph, live: Vec<u64>, is_in_default: bool) -> Subgraph {
        let tables = self.tables;
        // Weights that an operator unpacks belong to the layer that uses them.
        let mut stored = subgraph.tensors.iter().collect_vec();
        let mut layers = Vec::new();
        for (call, live_bytes) in tables.calls(subgraph).zip(live) {
            let mut constants = present(&call.operator.inputs).map(|tensor| stored[tensor]).collect_vec();
            constants.retain(|tensor| call.is_constant(tensor));
            if call.unpacks_weights()
                && let Some(packed) = constants.pop()
            {
                present(&call.operator.outputs).for_each(|tensor| stored[tensor] = packed);
            }
            let weights = constants.iter().copied().max_by_key(|tensor| tensor.elements());
            let multiply_adds = cost::multiply_adds(call);
            let has_float_weights = multiply_adds > 0 && weights.is_some_and(cost::is_float);
            let uncounted = constants.iter().filter(|tensor| self.counted_buffers.insert(tensor.buffer));
            layers.push(Layer {
                name: call.layer().into(),
                operator: call.name(),
                options: options(&call.operator.builtin_options),
                inputs: present(&call.operator.inputs).collect(),
                outputs: present(&call.operator.outputs).collect(),
                is_in_default,
                calls: call.callees().dedup().collect(),
                precision: cost::precision(call, weights),
                is_left_in_float: match self.has_integer_layers {
                    true => cost::computes_in_float(call),
                    false => self.is_quantized && has_float_weights,
                },
                constant_bytes: total(uncounted.map(|tensor| tables.stored_bytes(tensor))),
                multiply_adds,
                live_bytes,
            });
        }
        Subgraph {
            name: subgraph.name.clone(),
            inputs: present(&subgraph.inputs).collect(),
            outputs: present(&subgraph.outputs).collect(),
            layers,
            tensors: subgraph.tensors.iter().map(|tensor| TensorInfo::new(tables, tensor)).collect(),
        }
    }
}

/// The fields of an operator's options, as `padding: SAME, stride_w: 1`.
fn options(options: &BuiltinOptions) -> String {
    let text = format!("{options:?}");
    text.split_once("{ ").and_then(|(_, rest)| rest.rsplit_once(" }")).map_or("", |(fields, _)| fields).into()
}
