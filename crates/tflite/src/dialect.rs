//! The `tfl` dialect: a .tflite file's operators as MLIR spells them.
//!
//! It has no meaning of its own. [`to_dialect`](crate::to_dialect) shows a file as it is, and [`from_dialect`] writes
//! the operators down as a file again, for the importer to read.

use litemill_ir::ops::Foreign;
use litemill_ir::tensor::Bytes;
use litemill_ir::{Attr, AttrValue, Attrs, DType, Graph, Name, Node, Origin, Region, Result, Role, Tensor, Value};
use litemill_ir::{Error, bail, ensure};
use rustc_hash::FxHashMap;

use crate::carried::OPERATOR;
use crate::schema::{self as s, BuiltinOperator as B, BuiltinOptions, Model, SubGraph, TensorType};

pub(crate) const CONSTANT: &str = "tfl.pseudo_const";
pub(crate) const NO_VALUE: &str = "tfl.no_value";
pub(crate) const INIT_FUNCTION: &str = "session_init_function";
/// The options that the dialect leaves to the types of the results.
pub(crate) const IMPLIED: [&str; 3] = ["out_type", "output_type", "idx_out_type"];

/// Whether `graph` has operators of the dialect. Those that are only carried from a file don't count.
pub fn has_dialect(graph: &Graph) -> bool {
    let is_own = |op: &Foreign| op.name.starts_with("tfl.") && op.attributes.get(OPERATOR).is_none();
    graph.all_nodes().into_iter().any(|node| graph.op(node).get().is_some_and(is_own))
}

/// A .tflite file that is only meant to be imported.
pub struct Transcript {
    pub bytes: Vec<u8>,
    /// Whether it has a custom operator, which has no core form.
    pub has_custom: bool,
    /// The operator behind each tensor's name.
    origins: FxHashMap<String, Origin>,
}

impl Transcript {
    /// An `error` of the importer's, at the operators of the text.
    pub fn locate(&self, error: &Error) -> Error {
        let placed = error
            .diagnostics()
            .iter()
            .map(|found| Error::new(&found.message).at(self.origins.get(found.origin.name()).unwrap_or(&found.origin)));
        Error::collect(placed).err().unwrap_or_else(|| error.clone())
    }
}

/// Writes down the entries of `graph`, which hold only `tfl` operators and constants.
///
/// # Errors
/// At the first operator that is no builtin, or whose attributes or regions don't fit it.
pub fn from_dialect(graph: &Graph) -> Result<Transcript> {
    let model = Model { buffers: vec![s::Buffer::default()], description: "litemill".into(), ..Model::default() };
    let mut writer = Writer { g: graph, model, data: Vec::new(), origins: FxHashMap::default(), in_init: false };
    for function in graph.functions() {
        let Role::Entry { inputs, outputs } = &function.role else { continue };
        let index = writer.subgraph(function.body, &[])?;
        let subgraph = &writer.model.subgraphs[index as usize];
        let named = |names: &[Name], tensors: &[i32]| {
            let map =
                |(name, &tensor): (&Name, &i32)| s::TensorMap { name: name.to_string(), tensor_index: tensor as u32 };
            names.iter().zip(tensors).map(map).collect()
        };
        let (inputs, outputs) = (named(inputs, &subgraph.inputs), named(outputs, &subgraph.outputs));
        let (signature_key, subgraph_index) = (function.name.to_string(), index as u32);
        writer.model.signature_defs.push(s::SignatureDef { inputs, outputs, signature_key, subgraph_index });
    }
    let Writer { mut model, data, origins, .. } = writer;
    // The data follows the tables, whose length does not depend on where it starts.
    let start = model.encode().len() as u64;
    model.buffers[1..].iter_mut().for_each(|buffer| buffer.offset += start - s::ALIGNMENT as u64);
    let has_custom = model.operator_codes.iter().any(|code| code.builtin_code == B::CUSTOM);
    Ok(Transcript { bytes: [model.encode(), data].concat(), has_custom, origins })
}

struct Writer<'g> {
    g: &'g Graph,
    model: Model,
    data: Vec<u8>,
    origins: FxHashMap<String, Origin>,
    in_init: bool,
}

/// A subgraph that is being written, and the tensor of each value.
#[derive(Default)]
struct Frame {
    subgraph: SubGraph,
    tensors: FxHashMap<Value, i32>,
}

impl Frame {
    fn all(&self, values: &[Value]) -> Vec<i32> {
        values.iter().map(|value| self.tensors.get(value).copied().unwrap_or(-1)).collect()
    }
}

impl Writer<'_> {
    /// Adds a subgraph that takes the arguments of `region` and then `captures`, and gives its number.
    fn subgraph(&mut self, region: Region, captures: &[Value]) -> Result<i32> {
        let (g, index, mut frame) = (self.g, self.model.subgraphs.len(), Frame::default());
        self.model.subgraphs.push(SubGraph::default());
        for &input in g.arguments(region).iter().chain(captures) {
            let tensor = self.tensor(&mut frame, input, String::new(), 0)?;
            frame.subgraph.inputs.push(tensor);
        }
        for node in g.nodes(region).filter(|&node| Some(node) != g.last(region)) {
            self.node(&mut frame, node).map_err(|error| error.at(g.origin(node)))?;
        }
        frame.subgraph.outputs = frame.all(g.yielded(region));
        self.model.subgraphs[index] = frame.subgraph;
        Ok(index as i32)
    }

    fn tensor(&self, frame: &mut Frame, value: Value, name: String, buffer: u32) -> Result<i32> {
        let ty = self.g.ty(value);
        let r#type = if ty.to_string().starts_with("!tf_type.resource") {
            TensorType::RESOURCE
        } else {
            element(self.g, value)?
        };
        let size = |dim: &litemill_ir::Dim| dim.size().map_or(Ok(-1), i32::try_from);
        let sizes: Result<Vec<i32>, _> = ty.shape.dims().unwrap_or_default().iter().map(size).collect();
        let Ok(sizes) = sizes else { bail!("{ty} is too large for LiteRT") };
        let (shape, has_rank) = (sizes.iter().map(|size| size.abs()).collect(), ty.shape.rank().is_some());
        let tensor =
            s::Tensor { shape, r#type, buffer, name, shape_signature: Some(sizes), has_rank, ..Default::default() };
        let index = frame.subgraph.tensors.len() as i32;
        frame.subgraph.tensors.push(tensor);
        frame.tensors.insert(value, index);
        Ok(index)
    }

    fn constant(&mut self, frame: &mut Frame, results: &[Value], tensor: &Tensor) -> Result<()> {
        let fits = |&result: &Value| self.g.ty(result).without_symbols() == litemill_ir::Type::of(tensor);
        ensure!(results.len() == 1 && results.iter().all(fits), "its one result must have the type of its value");
        let offset = self.data.len();
        match tensor.dtype() {
            DType::Str => self.data.extend(crate::export::string_buffer(tensor)?),
            _ => self.data.extend_from_slice(tensor.bytes()),
        }
        let (size, offset) = ((self.data.len() - offset) as u64, (offset + s::ALIGNMENT) as u64);
        self.data.resize(self.data.len().next_multiple_of(s::ALIGNMENT), 0);
        self.model.buffers.push(s::Buffer { offset, size, ..Default::default() });
        self.tensor(frame, results[0], String::new(), self.model.buffers.len() as u32 - 1).map(drop)
    }

    fn node(&mut self, frame: &mut Frame, node: Node) -> Result<()> {
        let (g, results) = (self.g, self.g.results(node));
        let op = match (g.op(node).get::<Foreign>(), results.first().and_then(|&result| g.constant(result))) {
            (_, Some(tensor)) => return self.constant(frame, results, tensor),
            (Some(op), _) if matches!(&*op.name, CONSTANT | "tf.Const") => {
                return self.constant(frame, results, &op.attributes.required("value")?);
            }
            (Some(op), _) if *op.name == *NO_VALUE => return Ok(()),
            (op, _) => op,
        };
        let builtin = op.and_then(|op| B::named(&op.name.strip_prefix("tfl.")?.to_uppercase()));
        let (Some(op), Some(builtin)) = (op, builtin) else { bail!("it is no operator of the dialect `tfl`") };

        let (mut operands, mut outputs) = (g.operands(node).to_vec(), results.to_vec());
        let captures =
            g.captures(node).into_iter().filter(|value| frame.tensors.contains_key(value)).collect::<Vec<_>>();
        operands.extend(&captures);
        let builtin_options = match (builtin, g.regions(node)) {
            (B::IF, &[then, otherwise]) => s::IfOptions {
                then_subgraph_index: self.subgraph(then, &captures)?,
                else_subgraph_index: self.subgraph(otherwise, &captures)?,
            }
            .into(),
            (B::WHILE, &[test, body]) => {
                let (test, body) = (self.subgraph(test, &captures)?, self.subgraph(body, &captures)?);
                let SubGraph { inputs, outputs: next, .. } = &mut self.model.subgraphs[body as usize];
                next.extend(&inputs[inputs.len() - captures.len()..]);
                outputs.extend(&captures);
                s::WhileOptions { cond_subgraph_index: test, body_subgraph_index: body }.into()
            }
            (B::IF | B::WHILE, _) => bail!("it needs two regions"),
            (_, [_, ..]) => bail!("it can't have a region"),
            (B::CALL_ONCE, _) => {
                ensure!(!std::mem::replace(&mut self.in_init, true), "an initialiser can't call another");
                let body = g.function(&op.attributes.required::<Name>(INIT_FUNCTION)?)?.body;
                let init_subgraph_index = self.subgraph(body, &[])?;
                self.in_init = false;
                s::CallOnceOptions { init_subgraph_index }.into()
            }
            _ => options(builtin, &op.attributes, results.last().and_then(|&last| element(g, last).ok()))?,
        };
        let (inputs, name) = (frame.all(&operands), g.origin(node).to_string());
        let outputs =
            outputs.iter().map(|&output| self.tensor(frame, output, name.clone(), 0)).collect::<Result<_>>()?;
        self.origins.insert(name, g.origin(node).clone());
        let custom_code = op.attributes.optional::<Name>("custom_code")?.map(|code| code.to_string());
        let custom_options = op.attributes.optional::<Bytes>("custom_option").ok().flatten().map(Vec::from);
        let opcode_index = self.model.operator_codes.len() as u32;
        self.model.operator_codes.push(s::OperatorCode { builtin_code: builtin, custom_code, ..Default::default() });
        let operator =
            s::Operator { opcode_index, inputs, outputs, builtin_options, custom_options, ..Default::default() };
        frame.subgraph.operators.push(operator);
        Ok(())
    }
}

fn element(g: &Graph, value: Value) -> Result<TensorType> {
    let is_own = |&stored: &TensorType| crate::import::dtype(stored).is_ok_and(|dtype| dtype == g.dtype(value));
    let stored = (0..=TensorType::BFLOAT16.0).map(TensorType).find(is_own).filter(|_| g.ty(value).is_tensor());
    stored.ok_or_else(|| Error::new(format!("the dialect `tfl` is not read with values of {}", g.ty(value))))
}

/// The options of `builtin`, whose table is mostly named after it.
fn options(builtin: B, attributes: &Attrs, result: Option<TensorType>) -> Result<BuiltinOptions> {
    let table = match builtin {
        B::AVERAGE_POOL_2D | B::MAX_POOL_2D | B::L2_POOL_2D => "Pool2D".into(),
        B::MEAN | B::SUM | B::REDUCE_PROD | B::REDUCE_MAX | B::REDUCE_MIN | B::REDUCE_ANY | B::REDUCE_ALL => {
            "Reducer".into()
        }
        B::RANDOM_UNIFORM | B::RANDOM_STANDARD_NORMAL | B::MULTINOMIAL => "Random".into(),
        B::L2_NORMALIZATION => "L2Norm".into(),
        B::CONV_3D_TRANSPOSE => "Conv3D".into(),
        _ => builtin.to_string().replace('_', ""),
    };
    let mut attributes = attributes.clone();
    if attributes.get("weights_format") == Some(&Name::from("DEFAULT").to_attr()) {
        attributes = attributes.with("weights_format", Attr::Int(0));
    }
    for (key, result) in IMPLIED.into_iter().zip(result.iter().cycle()) {
        attributes = attributes.with(key, Name::from(result.to_string()).to_attr());
    }
    BuiltinOptions::from_attributes(&table, &attributes.without(&["key_dtype", "value_dtype"]))
}
