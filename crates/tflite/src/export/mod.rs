//! Turns a legal graph into the tables of a .tflite file.

mod aliases;
mod body;
mod carried;
mod constants;
mod control;
mod custom;
pub(crate) mod integer;
pub(crate) mod kernel;
pub(crate) mod layers;
mod lstm;
mod lstm_kernel;
mod quantized;
mod schedule;
pub(crate) mod select;
pub(crate) mod shapes;

use std::collections::BTreeMap;

use body::Body;
use constants::Constants;
pub(crate) use constants::string_buffer;
use itertools::Itertools;
use litemill_ir::tensor::Bytes;
use litemill_ir::{AttrValue, Attrs, Error, Graph, Name, Node, Op, Origin, Result, Role, ensure};
use litemill_stream::Payload;
use rustc_hash::FxHashMap;

use crate::Plan;
use crate::carried::{ATTACHED, METADATA, RUNTIME_METADATA, TENSOR_NAMES, attribute};
use crate::schema::{self, BuiltinOperator, Metadata, Model, OperatorCode, SignatureDef, SubGraph, TensorMap};
use crate::table::{Runtime, Version};
use crate::target::Target;

/// The length that the metadata `min_runtime_version` is padded to.
const RUNTIME_VERSION_BYTES: usize = 16;

/// Lays out the entry functions of `graph` as a file. The first becomes its default subgraph.
///
/// # Errors
/// Lists every node that the runtime has no kernel for; [`legalise`](crate::legalise()) leaves few.
pub fn export(graph: &Graph) -> Result<Plan<'_>> {
    export_for(graph, Target::Cpu)
}

/// As [`export`], with the kernels and the order of operators that suit `target`.
pub fn export_for(graph: &Graph, target: Target) -> Result<Plan<'_>> {
    let entries = graph.functions().iter().filter_map(|function| match &function.role {
        Role::Entry { inputs, outputs } => Some((function, inputs, outputs)),
        _ => None,
    });
    let entries = entries.collect_vec();
    ensure!(!entries.is_empty(), "the model has no signature to convert");

    let mut file = File::new(graph, target, entries.len());
    let state = State::used_by(graph, entries.iter().flat_map(|(function, ..)| graph.walk(function.body)));
    let initialiser = file.initialiser(&state);
    let mut signature_defs = Vec::new();
    // A body that signatures share is copied if it is one subgraph. Branches and loops can't have two callers.
    let mut whole = FxHashMap::default();
    for (index, (function, inputs, outputs)) in entries.into_iter().enumerate() {
        let count = file.subgraphs.len();
        let mut subgraph = match whole.get(&function.body) {
            Some(&twin) => SubGraph { name: function.name.to_string(), ..SubGraph::clone(&file.subgraphs[twin]) },
            None => Body::new(&mut file, &function.name).entry(function.body, inputs, outputs, initialiser)?,
        };
        if file.subgraphs.len() == count {
            whole.insert(function.body, index);
        }
        let kept_names: Vec<Name> = function.attributes.optional(TENSOR_NAMES)?.unwrap_or_default();
        for (&tensor, name) in subgraph.inputs.iter().chain(&subgraph.outputs).zip(kept_names) {
            subgraph.tensors[tensor as usize].name = name.to_string();
        }
        let named = |names: &[Name], tensors: &[i32]| {
            let map =
                |(name, &tensor): (&Name, &i32)| TensorMap { name: name.to_string(), tensor_index: tensor as u32 };
            names.iter().zip(tensors).map(map).collect()
        };
        signature_defs.push(SignatureDef {
            inputs: named(inputs, &subgraph.inputs),
            outputs: named(outputs, &subgraph.outputs),
            signature_key: function.name.to_string(),
            subgraph_index: index as u32,
        });
        file.subgraphs[index] = subgraph;
    }
    file.finish(signature_defs)
}

/// The variables and tables that a file reads, each with a node that does.
#[derive(Default)]
struct State {
    variables: BTreeMap<Name, Origin>,
    tables: BTreeMap<Name, Origin>,
}

impl State {
    fn used_by(graph: &Graph, nodes: impl Iterator<Item = Node>) -> Self {
        let mut state = Self::default();
        for node in nodes {
            match graph.op(node) {
                Op::ReadVar(read) => state.variables.insert(read.variable.clone(), graph.origin(node).clone()),
                Op::TableFind(find) => state.tables.insert(find.table.clone(), graph.origin(node).clone()),
                _ => None,
            };
        }
        state
    }
}

/// What all subgraphs share.
struct File<'g> {
    graph: &'g Graph,
    target: Target,
    subgraphs: Vec<SubGraph>,
    codes: Vec<OperatorCode>,
    code_numbers: FxHashMap<(BuiltinOperator, Option<String>), usize>,
    table_numbers: FxHashMap<Name, i32>,
    runtime: Runtime,
    constants: Constants,
    failures: Vec<Error>,
}

impl<'g> File<'g> {
    /// The first `entry_count` subgraphs are kept for the signatures.
    fn new(graph: &'g Graph, target: Target, entry_count: usize) -> Self {
        Self {
            graph,
            target,
            subgraphs: vec![SubGraph::default(); entry_count],
            codes: Vec::new(),
            code_numbers: FxHashMap::default(),
            table_numbers: graph.tables().keys().cloned().zip(0..).collect(),
            runtime: Runtime(1, 5),
            constants: Constants::default(),
            failures: Vec::new(),
        }
    }

    fn add_subgraph(&mut self, subgraph: SubGraph) -> i32 {
        self.subgraphs.push(subgraph);
        self.subgraphs.len() as i32 - 1
    }

    /// The number of an operator's code, which gets the highest version that any use needs.
    fn code(&mut self, builtin: BuiltinOperator, custom_code: Option<String>, version: Version) -> u32 {
        let number = *self.code_numbers.entry((builtin, custom_code.clone())).or_insert_with(|| {
            let deprecated_builtin_code = i8::try_from(builtin.0).unwrap_or(i8::MAX);
            self.codes.push(OperatorCode { deprecated_builtin_code, custom_code, version: 1, builtin_code: builtin });
            self.codes.len() - 1
        });
        self.codes[number].version = self.codes[number].version.max(version.number.into());
        self.runtime = self.runtime.max(version.runtime);
        number as u32
    }

    fn finish(self, signature_defs: Vec<SignatureDef>) -> Result<Plan<'g>> {
        Error::collect(self.failures)?;
        let mut payloads = self.constants.payloads;
        let mut runtime = self.runtime.to_string().into_bytes();
        runtime.resize(RUNTIME_VERSION_BYTES, 0);
        payloads.push(Payload::bytes(runtime));
        let mut metadata = vec![Metadata { name: RUNTIME_METADATA.into(), buffer: payloads.len() as u32 }];
        for (name, content) in attribute(self.graph, METADATA).and_then(Attrs::from_attr).unwrap_or_default().iter() {
            payloads.push(Payload::bytes(Bytes::from_attr(content).unwrap_or_default().into()));
            metadata.push(Metadata { name: name.to_string(), buffer: payloads.len() as u32 });
        }
        let attached = attribute(self.graph, ATTACHED).and_then(Bytes::from_attr).unwrap_or_default();
        let model = Model {
            version: schema::VERSION,
            operator_codes: self.codes,
            subgraphs: self.subgraphs,
            description: concat!("litemill ", env!("CARGO_PKG_VERSION")).into(),
            buffers: Vec::new(),
            metadata,
            signature_defs,
        };
        Plan::new(self.graph, model, payloads, attached, self.runtime)
    }
}
