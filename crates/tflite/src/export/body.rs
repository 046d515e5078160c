//! One subgraph in the making: its tensors and operators.

use litemill_ir::quant::Quantization;
use litemill_ir::tensor::Sizes;
use litemill_ir::{DType, Error, Graph, Kind, Name, Node, Op, Region, Result, Shape, Tensor, Type, Value, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::select::{Operand, Selection, select};
use super::{File, integer, layers, quantized, shapes};
use crate::schema::{self, BuiltinOperator as B, BuiltinOptions, CallOnceOptions, Operator, SubGraph, TensorType};
use crate::table::{MAX_DELEGATED_RANK, Version, row};

/// A tensor inside the model is named after the end of its source node's name, up to this many bytes.
const MAX_NAME_BYTES: usize = 32;

pub(super) struct Body<'f, 'g> {
    pub g: &'g Graph,
    pub file: &'f mut File<'g>,
    pub subgraph: SubGraph,
    /// The handle of each variable and table that has been used here.
    pub handles: FxHashMap<(B, Name), i32>,
    /// The tensor for each meaning of a quantized value, other than the one that it was made with.
    pub labelled: FxHashMap<(Value, Quantization), i32>,
    tensors: FxHashMap<Value, i32>,
    constants: FxHashMap<(u32, DType, Sizes), i32>,
    /// The tensors that the runtime may compute while it prepares: from constants and shapes alone.
    early: FxHashSet<i32>,
}

impl<'f, 'g> Body<'f, 'g> {
    pub fn new(file: &'f mut File<'g>, name: &str) -> Self {
        Self {
            g: file.graph,
            file,
            subgraph: SubGraph { name: name.into(), ..SubGraph::default() },
            handles: FxHashMap::default(),
            labelled: FxHashMap::default(),
            tensors: FxHashMap::default(),
            constants: FxHashMap::default(),
            early: FxHashSet::default(),
        }
    }

    /// The subgraph of a signature. Each input and output is a tensor of its own, with its name.
    pub fn entry(
        mut self,
        body: Region,
        inputs: &[Name],
        outputs: &[Name],
        initialiser: Option<i32>,
    ) -> Result<SubGraph> {
        self.take_inputs(self.g.arguments(body))?;
        for &input in self.g.arguments(body) {
            self.limit_rank(input)?;
        }
        if let Some(init_subgraph_index) = initialiser {
            self.emit(B::CALL_ONCE, DType::Bool, CallOnceOptions { init_subgraph_index }, vec![], vec![])?;
        }
        if !self.add_nodes(body) {
            return Ok(self.subgraph);
        }
        let mut taken: FxHashSet<i32> = self.subgraph.inputs.iter().copied().collect();
        for &value in self.g.yielded(body) {
            let mut tensor = self.tensor_of(value)?;
            if self.g.is_const(value) {
                tensor = self.push(self.subgraph.tensors[tensor as usize].clone());
            } else if !taken.insert(tensor) {
                tensor = self.copy(value)?;
            }
            self.subgraph.outputs.push(tensor);
        }
        let SubGraph { tensors, inputs: input_tensors, outputs: output_tensors, .. } = &mut self.subgraph;
        for (&tensor, name) in input_tensors.iter().zip(inputs).chain(output_tensors.iter().zip(outputs)) {
            tensors[tensor as usize].name = name.to_string();
        }
        self.finish()
    }

    /// Makes the runtime refuse more axes than XNNPACK has room for: that of LiteRT 1.2 would overwrite memory.
    fn limit_rank(&mut self, input: Value) -> Result<()> {
        if self.g.rank(input).is_some() || !self.g.ty(input).is_tensor() {
            return Ok(());
        }
        // The input's shape is written into a vector, which it must fit.
        let (room, start) = (Tensor::vector(vec![0; MAX_DELEGATED_RANK]), Tensor::vector(vec![0]));
        let inputs = vec![self.constant(&room)?, self.shape_of(input)?, self.constant(&start)?];
        let unused = self.new_tensor(&Type::of(&room), "rank_limit")?;
        self.emit(B::DYNAMIC_UPDATE_SLICE, DType::I32, BuiltinOptions::None, inputs, vec![unused])
    }

    pub fn take_inputs(&mut self, values: &[Value]) -> Result<()> {
        self.subgraph.inputs = values.iter().map(|&value| self.define(value)).collect::<Result<_>>()?;
        Ok(())
    }

    /// Adds the operators of `region`, and says whether the file is still free of failures.
    pub fn add_nodes(&mut self, region: Region) -> bool {
        let (g, count) = (self.g, self.g.nodes(region).count());
        self.subgraph.tensors.reserve(count);
        self.subgraph.operators.reserve(count / 2);
        self.tensors.reserve(count);
        for node in g.nodes(region) {
            let is_done = |result: &Value| g.is_const(*result) || self.tensors.contains_key(result);
            if !g.results(node).first().is_some_and(is_done)
                && let Err(error) = self.add_node(node)
            {
                self.file.failures.push(error.at(g.origin(node)));
                // Stand-ins let the later nodes be judged too.
                let stand_in = self.push(schema::Tensor::default());
                self.tensors.extend(g.results(node).iter().map(|&result| (result, stand_in)));
            }
        }
        self.file.failures.is_empty()
    }

    fn add_node(&mut self, node: Node) -> Result<()> {
        match self.g.op(node) {
            Op::Yield(_) => Ok(()),
            Op::If(_) => self.add_if(node),
            Op::While(_) => self.add_while(node),
            Op::Lstm(_) => self.add_lstm(node),
            Op::ReadVar(read) => self.add_read(node, &read.variable),
            Op::AssignVar(assign) => self.add_assign(node, &assign.variable),
            Op::TableFind(find) => self.add_find(node, &find.table),
            Op::Foreign(foreign) => self.add_custom(node, foreign),
            Op::Quantize(quantize) => self.add_quantize(node, &quantize.to),
            op if quantized::is_on_demand(op.kind()) => Ok(()),
            _ => {
                let Selection { builtin, version, operands, results, options, unused_results } =
                    integer::refine(self.g, node, select(self.g, node)?, self.file.target);
                let mut inputs: Vec<_> = operands.iter().map(|operand| self.operand(operand)).collect::<Result<_>>()?;
                if builtin == B::CONV_2D && layers::has_open_groups(self.g, node) {
                    // XNNPACK would count the groups once, from a stand-in shape. It declines a bias of rank 2.
                    inputs[2] = self.as_column(inputs[2])?;
                }
                let outputs = self.define_all(&results)?;
                for (&tensor, &result) in outputs.iter().zip(&results) {
                    if let (DType::F32, Some(meaning)) = (self.g.dtype(result), &unused_results) {
                        self.label(tensor, meaning)?;
                    }
                }
                self.add_operator(builtin, version, options, inputs, outputs);
                Ok(())
            }
        }
    }

    /// Adds an operator that computes on `dtype` and needs no later version for anything else.
    pub fn emit(
        &mut self,
        builtin: B,
        dtype: DType,
        options: impl Into<BuiltinOptions>,
        inputs: Vec<i32>,
        outputs: Vec<i32>,
    ) -> Result<()> {
        let version = super::kernel::version(builtin, dtype, &[])?;
        self.add_operator(builtin, version, options.into(), inputs, outputs);
        Ok(())
    }

    pub fn add_operator(
        &mut self,
        builtin: B,
        version: Version,
        options: BuiltinOptions,
        inputs: Vec<i32>,
        outputs: Vec<i32>,
    ) {
        if builtin == B::SHAPE || !inputs.is_empty() && inputs.iter().all(|input| self.early.contains(input)) {
            self.early.extend(&outputs);
        }
        let opcode_index = self.file.code(builtin, None, version);
        let operator = Operator { opcode_index, inputs, outputs, builtin_options: options, ..Operator::default() };
        self.subgraph.operators.push(operator);
    }

    /// Whether the runtime may compute `tensor` only once, while it prepares the subgraph.
    pub fn is_early(&self, tensor: i32) -> bool {
        self.early.contains(&tensor)
    }

    /// A new tensor that is written with the elements of `value` on every run.
    pub fn copy(&mut self, value: Value) -> Result<i32> {
        let (ty, source) = (self.g.ty(value), self.tensor_of(value)?);
        if self.is_early(source) && row(B::CAST).accepts(ty.dtype) {
            return self.cast_to_itself(source, ty);
        }
        let shape = match shapes::constant_shape(&ty.shape) {
            Some(sizes) => self.constant(&Tensor::vector(sizes))?,
            None => self.shape_of(value)?,
        };
        self.reshape(value, shape)
    }

    /// A copy of `value` whose shape the runtime takes to be unknown until it runs.
    pub fn dynamic_copy(&mut self, value: Value) -> Result<i32> {
        let shape = self.shape_of(value)?;
        let shape = self.cast_to_itself(shape, &shape_type(self.g.shape(value)))?;
        self.reshape(value, shape)
    }

    /// Unlike a reshape, a cast is never computed early.
    pub fn cast_to_itself(&mut self, source: i32, ty: &Type) -> Result<i32> {
        let copy = self.new_tensor(ty, "copy")?;
        self.emit(B::CAST, ty.dtype, BuiltinOptions::None, vec![source], vec![copy])?;
        Ok(copy)
    }

    pub fn shape_of(&mut self, value: Value) -> Result<i32> {
        let (source, shape) = (self.tensor_of(value)?, self.new_tensor(&shape_type(self.g.shape(value)), "shape")?);
        let options = schema::ShapeOptions { out_type: TensorType::INT32 };
        self.emit(B::SHAPE, self.g.dtype(value), options, vec![source], vec![shape])?;
        Ok(shape)
    }

    fn reshape(&mut self, value: Value, shape: i32) -> Result<i32> {
        let (source, copy) = (self.tensor_of(value)?, self.new_tensor(self.g.ty(value), "copy")?);
        self.subgraph.tensors[copy as usize].quantization = self.subgraph.tensors[source as usize].quantization.clone();
        self.emit(B::RESHAPE, self.g.dtype(value), BuiltinOptions::None, vec![source, shape], vec![copy])?;
        Ok(copy)
    }

    /// The vector `tensor` as a matrix with one column.
    fn as_column(&mut self, tensor: i32) -> Result<i32> {
        let mut column = self.subgraph.tensors[tensor as usize].clone();
        column.shape.push(1);
        column.shape_signature.iter_mut().for_each(|sizes| sizes.push(1));
        let is_constant = column.buffer != 0;
        let column = self.push(column);
        if !is_constant {
            let shape = self.constant(&Tensor::vector(vec![-1, 1]))?;
            self.emit(B::RESHAPE, DType::F32, BuiltinOptions::None, vec![tensor, shape], vec![column])?;
        }
        Ok(column)
    }

    fn operand(&mut self, operand: &Operand) -> Result<i32> {
        match operand {
            Operand::Value(value) => self.tensor_of(*value),
            Operand::Constant(tensor) => self.constant(tensor),
            Operand::Stored(value) => self.stored_tensor(*value),
            Operand::Bias(tensor, meaning) => self.quantized_constant(tensor, meaning),
            Operand::Absent => Ok(-1),
        }
    }

    /// The tensor that holds `value`. A constant is made here on its first use, wherever it was defined.
    pub fn tensor_of(&mut self, value: Value) -> Result<i32> {
        if let Some(&tensor) = self.tensors.get(&value) {
            return Ok(tensor);
        }
        if let Some(node) = self.g.node_of(value).filter(|&node| quantized::is_on_demand(self.g.kind(node))) {
            return self.on_demand(node);
        }
        let Some(sizes) = self.g.sizes(value).filter(|_| self.g.is_const(value)) else {
            bail!("a value is used where it is not defined");
        };
        let buffer = self.file.constants.buffer_of_value(self.g, value)?;
        let tensor = self.stored(buffer, self.g.dtype(value), sizes)?;
        self.tensors.insert(value, tensor);
        Ok(tensor)
    }

    pub fn tensors_of(&mut self, values: &[Value]) -> Result<Vec<i32>> {
        values.iter().map(|&value| self.tensor_of(value)).collect()
    }

    pub fn constant(&mut self, tensor: &Tensor) -> Result<i32> {
        let buffer = self.file.constants.buffer_of_tensor(tensor)?;
        self.stored(buffer, tensor.dtype(), tensor.shape().into())
    }

    fn stored(&mut self, buffer: u32, dtype: DType, sizes: Sizes) -> Result<i32> {
        let key = (buffer, dtype, sizes);
        if let Some(&tensor) = self.constants.get(&key) {
            return Ok(tensor);
        }
        let tensor = self.new_constant(&Type::tensor(dtype, key.2[..].into()), buffer)?;
        self.constants.insert(key, tensor);
        Ok(tensor)
    }

    pub fn new_constant(&mut self, ty: &Type, buffer: u32) -> Result<i32> {
        let tensor = self.new_tensor(ty, "const")?;
        self.subgraph.tensors[tensor as usize].buffer = buffer;
        self.early.insert(tensor);
        Ok(tensor)
    }

    /// Makes the tensor that will hold `value`.
    pub fn define(&mut self, value: Value) -> Result<i32> {
        let name = self.g.node_of(value).map_or("argument", |node| short_name(self.g.origin(node).name()));
        let tensor = self.new_tensor(self.g.ty(value), name)?;
        if let Some(meaning) = quantized::meaning(self.g, value) {
            self.label(tensor, meaning)?;
        }
        self.bind(value, tensor);
        Ok(tensor)
    }

    pub fn bind(&mut self, value: Value, tensor: i32) {
        self.tensors.insert(value, tensor);
    }

    pub fn define_all(&mut self, values: &[Value]) -> Result<Vec<i32>> {
        values.iter().map(|&value| self.define(value)).collect()
    }

    pub fn new_tensor(&mut self, ty: &Type, name: &str) -> Result<i32> {
        let r#type = match &ty.kind {
            Kind::Tensor => tensor_type(ty.dtype),
            Kind::Opaque(name) if name.contains("resource") => TensorType::RESOURCE,
            Kind::Opaque(name) if name.contains("variant") => TensorType::VARIANT,
            _ => bail!("LiteRT has no tensor that holds a {ty}"),
        };
        let size = |dim: &litemill_ir::Dim| dim.fixed().map_or(Ok(-1), i32::try_from);
        let sizes: Result<Vec<i32>, _> = ty.shape.dims().unwrap_or_default().iter().map(size).collect();
        let sizes = sizes.map_err(|_| Error::new(format!("{ty} has a size above LiteRT's limit of {}", i32::MAX)))?;
        Ok(self.push(schema::Tensor {
            shape: sizes.iter().map(|size| size.abs()).collect(),
            r#type,
            name: name.into(),
            shape_signature: sizes.contains(&-1).then_some(sizes),
            has_rank: ty.shape.rank().is_some(),
            ..Default::default()
        }))
    }

    pub fn push(&mut self, tensor: schema::Tensor) -> i32 {
        self.subgraph.tensors.push(tensor);
        self.subgraph.tensors.len() as i32 - 1
    }
}

fn shape_type(shape: &Shape) -> Type {
    Type::tensor(DType::I32, Shape::from_iter([shape.rank()]))
}

/// The last parts of a path such as `model/block1/conv/BiasAdd`.
fn short_name(name: &str) -> &str {
    let tail = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
    match tail.split_once('/') {
        _ if name.is_empty() => "value",
        Some((_, whole_parts)) if tail.len() < name.len() && !whole_parts.is_empty() => whole_parts,
        _ => tail,
    }
}

pub(super) fn tensor_type(dtype: DType) -> TensorType {
    match dtype {
        DType::Bool => TensorType::BOOL,
        DType::I8 => TensorType::INT8,
        DType::I16 => TensorType::INT16,
        DType::I32 => TensorType::INT32,
        DType::I64 => TensorType::INT64,
        DType::U8 => TensorType::UINT8,
        DType::U16 => TensorType::UINT16,
        DType::U32 => TensorType::UINT32,
        DType::U64 => TensorType::UINT64,
        DType::F16 => TensorType::FLOAT16,
        DType::BF16 => TensorType::BFLOAT16,
        DType::F32 => TensorType::FLOAT32,
        DType::F64 => TensorType::FLOAT64,
        DType::C64 => TensorType::COMPLEX64,
        DType::C128 => TensorType::COMPLEX128,
        DType::Str => TensorType::STRING,
    }
}
