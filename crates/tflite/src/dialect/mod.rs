//! The `tfl` dialect: a .tflite file's operators as MLIR spells them.
//!
//! It has no meaning of its own. [`to_dialect`](crate::to_dialect) shows a file as it is, and [`from_dialect`] writes
//! the operators down as a file again, for the importer to read.

pub mod mixed;
pub(crate) mod numbered;
pub(crate) mod quantized;

use litemill_ir::ops::Foreign;
use litemill_ir::tensor::Bytes;
use litemill_ir::{
    Attr, AttrValue, Attrs, DType, Graph, Name, Node, Op, Origin, Region, Result, Role, Tensor, Type, Value,
};
use litemill_ir::{Error, bail, ensure};
use rustc_hash::FxHashMap;

use crate::carried::OPERATOR;
use crate::schema::{self as s, BuiltinOperator as B, BuiltinOptions, Model, SubGraph, TensorType};

pub(crate) const CONSTANT: &str = "tfl.pseudo_const";
pub(crate) const QUANTIZED_CONSTANT: &str = "tfl.pseudo_qconst";
/// Marks a constant that is a recurrent layer's state.
pub(crate) const IS_VARIABLE: &str = "tfl.is_variable";
/// The attributes that hold the types of the values inside an integer LSTM.
pub(crate) const INTERMEDIATES: [&str; 5] = [
    "input_to_input_intermediate",
    "input_to_forget_intermediate",
    "input_to_cell_intermediate",
    "input_to_output_intermediate",
    "effective_hidden_scale_intermediate",
];
pub(crate) const NO_VALUE: &str = "tfl.no_value";
pub(crate) const INIT_FUNCTION: &str = "session_init_function";
/// The options that the dialect leaves to the types of the results.
pub(crate) const IMPLIED: [&str; 3] = ["out_type", "output_type", "idx_out_type"];

const MAX_DEPTH: usize = 64;
const MAX_VISITS: usize = 1_000_000;

/// Whether `graph` has operators of the dialect. Those that are only carried from a file don't count.
pub fn has_dialect(graph: &Graph) -> bool {
    let is_own = |op: &Foreign| op.name.starts_with("tfl.") && op.attributes.get(OPERATOR).is_none();
    graph.all_nodes().into_iter().any(|node| graph.op(node).get().is_some_and(is_own))
}

/// A .tflite file that is only meant to be imported.
pub struct Transcript {
    pub bytes: Vec<u8>,
    /// Whether it has a custom operator or a recurrent layer, which may well have no core form.
    pub has_opaque: bool,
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
    let mut writer = Writer::new(graph);
    for function in graph.functions() {
        let Role::Entry { inputs, outputs } = &function.role else { continue };
        let index = writer.subgraph(function.body, &[])?;
        let subgraph = &writer.model.subgraphs[index as usize];
        let named = |names: &[Name], tensors: &[i32]| {
            let map =
                |(name, &tensor): (&Name, &i32)| s::TensorMap { name: name.to_string(), tensor_index: tensor as u32 };
            names.iter().zip(tensors).map(map).collect()
        };
        let given = inputs.iter().zip(graph.arguments(function.body)).filter(|(_, input)| is_given(graph, **input));
        let inputs: Vec<Name> = given.map(|(name, _)| name.clone()).collect();
        let (inputs, outputs) = (named(&inputs, &subgraph.inputs), named(outputs, &subgraph.outputs));
        let (signature_key, subgraph_index) = (function.name.to_string(), index as u32);
        writer.model.signature_defs.push(s::SignatureDef { inputs, outputs, signature_key, subgraph_index });
    }
    Ok(writer.finish())
}

struct Writer<'g> {
    g: &'g Graph,
    model: Model,
    data: Vec<u8>,
    origins: FxHashMap<String, Origin>,
    in_init: bool,
    depth: usize,
    visits: usize,
}

/// A subgraph that is being written, and the tensor of each value.
#[derive(Default)]
struct Frame {
    subgraph: SubGraph,
    tensors: FxHashMap<Value, i32>,
}

impl Frame {
    fn add(&mut self, tensor: s::Tensor) -> i32 {
        self.subgraph.tensors.push(tensor);
        self.subgraph.tensors.len() as i32 - 1
    }

    /// Makes the operands in which `builtin` keeps its state last from run to run, unless the caller gives them.
    fn mark_state(&mut self, builtin: B, inputs: &[i32]) -> Result<()> {
        for &slot in state_slots(builtin) {
            let Some(&index) = inputs.get(slot).filter(|&&index| index >= 0) else {
                bail!("it needs its state as operand {slot}");
            };
            if !self.subgraph.inputs.contains(&index) {
                let tensor = &mut self.subgraph.tensors[index as usize];
                (tensor.is_variable, tensor.buffer) = (true, 0);
            }
        }
        Ok(())
    }

    fn all(&self, values: &[Value]) -> Vec<i32> {
        values.iter().map(|value| self.tensors.get(value).copied().unwrap_or(-1)).collect()
    }
}

impl<'g> Writer<'g> {
    fn new(g: &'g Graph) -> Self {
        let model = Model { buffers: vec![s::Buffer::default()], description: "litemill".into(), ..Model::default() };
        Self { g, model, data: Vec::new(), origins: FxHashMap::default(), in_init: false, depth: 0, visits: 0 }
    }

    fn finish(self) -> Transcript {
        let Self { mut model, data, origins, .. } = self;
        // The data follows the tables, whose length does not depend on where it starts.
        let start = model.encode().len() as u64;
        model.buffers[1..].iter_mut().for_each(|buffer| buffer.offset += start - s::ALIGNMENT as u64);
        let is_opaque = |builtin| builtin == B::CUSTOM || !state_slots(builtin).is_empty();
        let has_opaque = model.operator_codes.iter().any(|code| is_opaque(code.builtin_code));
        Transcript { bytes: [model.encode(), data].concat(), has_opaque, origins }
    }

    /// Adds a subgraph that takes the arguments of `region` and then `captures`, and gives its number.
    fn subgraph(&mut self, region: Region, captures: &[Value]) -> Result<i32> {
        let g = self.g;
        let inputs = [g.arguments(region), captures].concat();
        self.framed(&inputs, g.yielded(region), |writer, frame| writer.nodes(frame, region))
    }

    fn nodes(&mut self, frame: &mut Frame, region: Region) -> Result<()> {
        let g = self.g;
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "calls and regions nest more than {MAX_DEPTH} deep");
        for node in g.nodes(region).filter(|&node| Some(node) != g.last(region)) {
            self.visits += 1;
            ensure!(self.visits <= MAX_VISITS, "with its calls inlined, it has over {MAX_VISITS} operators");
            self.node(frame, node).map_err(|error| error.at(g.origin(node)))?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Writes the function `body` in the place of its `call`.
    fn inline(&mut self, frame: &mut Frame, call: Node, body: Region) -> Result<()> {
        let g = self.g;
        frame.tensors.extend(g.arguments(body).iter().copied().zip(frame.all(g.operands(call))));
        self.nodes(frame, body)?;
        frame.tensors.extend(g.results(call).iter().copied().zip(frame.all(g.yielded(body))));
        Ok(())
    }

    /// Adds a subgraph from `inputs` to `outputs`, which `fill` writes, and gives its number.
    fn framed(
        &mut self,
        inputs: &[Value],
        outputs: &[Value],
        fill: impl FnOnce(&mut Self, &mut Frame) -> Result<()>,
    ) -> Result<i32> {
        let (index, mut frame) = (self.model.subgraphs.len(), Frame::default());
        self.model.subgraphs.push(SubGraph::default());
        for &input in inputs.iter().filter(|&&input| is_given(self.g, input)) {
            let tensor = self.tensor(&mut frame, input, String::new(), 0)?;
            frame.subgraph.inputs.push(tensor);
        }
        fill(self, &mut frame)?;
        frame.subgraph.outputs = frame.all(outputs);
        self.model.subgraphs[index] = frame.subgraph;
        Ok(index as i32)
    }

    fn tensor(&self, frame: &mut Frame, value: Value, name: String, buffer: u32) -> Result<i32> {
        let index = frame.add(s::Tensor { buffer, name, ..declared(self.g.ty(value))? });
        frame.tensors.insert(value, index);
        Ok(index)
    }

    fn constant(&mut self, frame: &mut Frame, results: &[Value], tensor: &Tensor) -> Result<()> {
        let &[result] = results else { bail!("it has one result") };
        let (ty, offset) = (self.g.ty(result), self.data.len());
        match quantized::stored_bytes(ty, tensor)? {
            Some(bytes) => self.data.extend(bytes),
            None if !ty.is_compatible(&Type::of(tensor)) => bail!("its result must have the type of its value"),
            None if tensor.dtype() == DType::Str => self.data.extend(crate::export::string_buffer(tensor)?),
            None => self.data.extend_from_slice(tensor.bytes()),
        }
        let (size, offset) = ((self.data.len() - offset) as u64, (offset + s::ALIGNMENT) as u64);
        self.data.resize(self.data.len().next_multiple_of(s::ALIGNMENT), 0);
        self.model.buffers.push(s::Buffer { offset, size, ..Default::default() });
        let (buffer, own) = (self.model.buffers.len() as u32 - 1, Type::of(tensor));
        let index = frame.add(s::Tensor { buffer, ..declared(if ty.is_tensor() { &own } else { ty })? });
        frame.tensors.insert(result, index);
        Ok(())
    }

    fn node(&mut self, frame: &mut Frame, node: Node) -> Result<()> {
        let (g, results) = (self.g, self.g.results(node));
        if let Op::Call(call) = g.op(node) {
            return self.inline(frame, node, g.function(&call.callee)?.body);
        }
        let op = match (g.op(node).get::<Foreign>(), results.first().and_then(|&result| g.constant(result))) {
            (_, Some(tensor)) => return self.constant(frame, results, tensor),
            (Some(op), _) if matches!(&*op.name, CONSTANT | QUANTIZED_CONSTANT | "tf.Const") => {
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
            // An LSTM's region is for calibration, and empty otherwise.
            (_, regions) if builtin != B::LSTM && !regions.is_empty() => bail!("it can't have a region"),
            (B::CALL_ONCE, _) => {
                ensure!(!std::mem::replace(&mut self.in_init, true), "an initialiser can't call another");
                let body = g.function(&op.attributes.required::<Name>(INIT_FUNCTION)?)?.body;
                let init_subgraph_index = self.subgraph(body, &[])?;
                self.in_init = false;
                s::CallOnceOptions { init_subgraph_index }.into()
            }
            _ => options(
                builtin,
                &op.attributes,
                results.last().and_then(|&last| declared(g.ty(last)).ok().map(|it| it.r#type)),
            )?,
        };
        let (inputs, name) = (frame.all(&operands), g.origin(node).to_string());
        frame.mark_state(builtin, &inputs)?;
        let inner = INTERMEDIATES.iter().filter_map(|key| match op.attributes.get(key)? {
            Attr::Opaque(text) => Some(litemill_mlir::parse_type(text).and_then(|ty| declared(&ty))),
            _ => None,
        });
        let inner: Vec<_> = inner.map(|tensor| Ok(frame.add(tensor?))).collect::<Result<_>>()?;
        let intermediates = Some(inner).filter(|inner| !inner.is_empty());
        let outputs =
            outputs.iter().map(|&output| self.tensor(frame, output, name.clone(), 0)).collect::<Result<_>>()?;
        self.origins.insert(name, g.origin(node).clone());
        let custom_code = op.attributes.optional::<Name>("custom_code")?.map(|code| code.to_string());
        let custom_options = op.attributes.optional::<Bytes>("custom_option").ok().flatten().map(Vec::from);
        let opcode_index = self.model.operator_codes.len() as u32;
        self.model.operator_codes.push(s::OperatorCode { builtin_code: builtin, custom_code, ..Default::default() });
        let operator = s::Operator {
            opcode_index,
            inputs,
            outputs,
            builtin_options,
            custom_options,
            intermediates,
            ..Default::default()
        };
        frame.subgraph.operators.push(operator);
        Ok(())
    }
}

/// Whether `value` is more than an operand that is left out.
fn is_given(g: &Graph, value: Value) -> bool {
    *g.ty(value) != Type::opaque("none")
}

/// The operands in which `builtin` keeps its state.
fn state_slots(builtin: B) -> &'static [usize] {
    match builtin {
        B::LSTM | B::UNIDIRECTIONAL_SEQUENCE_LSTM => &[18, 19],
        B::BIDIRECTIONAL_SEQUENCE_LSTM => &[35, 36, 37, 38],
        B::RNN | B::UNIDIRECTIONAL_SEQUENCE_RNN | B::SVDF => &[4],
        B::BIDIRECTIONAL_SEQUENCE_RNN => &[4, 8],
        _ => &[],
    }
}

/// A tensor of the type `ty`, without a name or elements.
fn declared(ty: &Type) -> Result<s::Tensor> {
    let is_own = |&stored: &TensorType| crate::import::dtype(stored).is_ok_and(|dtype| dtype == ty.dtype);
    let plain = (0..=TensorType::BFLOAT16.0).map(TensorType).find(is_own).filter(|_| ty.is_tensor());
    let (shape, r#type, quantization) = match (plain, quantized::read(ty)?) {
        (Some(stored), _) => (ty.shape.clone(), stored, None),
        (_, Some((shape, stored, parameters))) => (shape, stored, Some(parameters)),
        _ if ty.to_string().starts_with("!tf_type.resource") => (ty.shape.clone(), TensorType::RESOURCE, None),
        _ => bail!("the dialect `tfl` is not read with values of {ty}"),
    };
    let size = |dim: &litemill_ir::Dim| dim.size().map_or(Ok(-1), i32::try_from);
    let sizes: Result<Vec<i32>, _> = shape.dims().unwrap_or_default().iter().map(size).collect();
    let Ok(sizes) = sizes else { bail!("{ty} is too large for LiteRT") };
    let (has_rank, shape) = (shape.rank().is_some(), sizes.iter().map(|size| size.abs()).collect());
    Ok(s::Tensor { shape, r#type, quantization, shape_signature: Some(sizes), has_rank, ..Default::default() })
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
    let mut attributes: Attrs = attributes.iter().map(|(key, attr)| (key.clone(), numbered::read(key, attr))).collect();
    for (key, result) in IMPLIED.into_iter().zip(result.iter().cycle()) {
        attributes = attributes.with(key, Name::from(result.to_string()).to_attr());
    }
    BuiltinOptions::from_attributes(&table, &attributes.without(&["key_dtype", "value_dtype"]))
}
