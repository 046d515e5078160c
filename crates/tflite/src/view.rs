//! Reads a file's tables without following their numbers by hand.

use litemill_ir::{Result, ensure};

use crate::schema::{
    BuiltinOperator as B, BuiltinOptions, Model, Operator, OperatorCode, SubGraph, Tensor, TensorType,
};

/// The tables of a file that was read or is planned. Every number in them refers to something that is there.
pub struct Tables<'m> {
    pub model: &'m Model,
    pub file_bytes: u64,
    /// The size of each buffer, the first included, and its data if that is at hand.
    pub(crate) buffers: Vec<(u64, Option<&'m [u8]>)>,
    /// Whether the file tells scalars from tensors of unknown rank, as old ones do not.
    pub(crate) states_ranks: bool,
}

impl<'m> Tables<'m> {
    /// The tables that were decoded from `bytes`.
    ///
    /// # Errors
    /// If a table refers to a tensor, buffer, operator code or subgraph that the file lacks.
    pub fn of_file(model: &'m Model, bytes: &'m [u8]) -> Result<Self> {
        let data = |index| bytes.get(model.buffer_range(index).ok()?);
        let buffers = model.buffers.iter().zip(0..).map(|(buffer, index)| (buffer.size, data(index))).collect();
        let states_ranks = model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors).any(|tensor| tensor.has_rank);
        let tables = Self { model, file_bytes: bytes.len() as u64, buffers, states_ranks };
        for (index, subgraph) in model.subgraphs.iter().enumerate() {
            tables.check(subgraph).map_err(|error| error.context(format!("subgraph {index}")))?;
        }
        for signature in &model.signature_defs {
            let tensors = model.subgraphs.get(signature.subgraph_index as usize).map(|graph| graph.tensors.len());
            let mut named = signature.inputs.iter().chain(&signature.outputs);
            let is_whole = tensors.is_some_and(|count| named.all(|map| (map.tensor_index as usize) < count));
            ensure!(is_whole, "the signature `{}` refers to what is not there", signature.signature_key);
        }
        Ok(tables)
    }

    fn check(&self, subgraph: &SubGraph) -> Result<()> {
        let exists = |tensor: &i32| (*tensor as usize) < subgraph.tensors.len();
        ensure!(subgraph.inputs.iter().chain(&subgraph.outputs).all(exists), "an input or output is no tensor");
        let has_buffer = |tensor: &Tensor| tensor.buffer == 0 || (tensor.buffer as usize) < self.buffers.len();
        ensure!(subgraph.tensors.iter().all(has_buffer), "a tensor's buffer is missing");
        for operator in &subgraph.operators {
            ensure!((operator.opcode_index as usize) < self.model.operator_codes.len(), "an operator has no code");
            let mut tensors = operator.inputs.iter().chain(&operator.outputs);
            ensure!(tensors.all(|tensor| *tensor == -1 || exists(tensor)), "an operator's tensor is missing");
            let mut callees = Call { tables: self, subgraph, operator }.callees();
            ensure!(callees.all(|callee| callee < self.model.subgraphs.len()), "an operator's subgraph is missing");
        }
        Ok(())
    }

    /// How many bytes the file holds for `tensor`. Only a constant has any.
    pub fn stored_bytes(&self, tensor: &Tensor) -> u64 {
        if tensor.buffer == 0 { 0 } else { self.buffers[tensor.buffer as usize].0 }
    }

    /// The elements of an int32 constant, if they are at hand.
    pub(crate) fn int32s(&self, tensor: &Tensor) -> Option<Vec<i32>> {
        let data = self.buffers.get(tensor.buffer as usize)?.1.filter(|_| tensor.r#type == TensorType::INT32)?;
        Some(data.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect())
    }

    /// The operators of `subgraph`, in the order in which they run.
    pub fn calls<'t>(&'t self, subgraph: &'t SubGraph) -> impl Iterator<Item = Call<'t>> {
        subgraph.operators.iter().map(move |operator| Call { tables: self, subgraph, operator })
    }

    /// The operators of every subgraph.
    pub fn all_calls(&self) -> impl Iterator<Item = Call<'_>> {
        self.model.subgraphs.iter().flat_map(|subgraph| self.calls(subgraph))
    }
}

/// An operator, with its tensors.
#[derive(Clone, Copy)]
pub struct Call<'t> {
    pub tables: &'t Tables<'t>,
    pub subgraph: &'t SubGraph,
    pub operator: &'t Operator,
}

impl<'t> Call<'t> {
    fn code(self) -> &'t OperatorCode {
        &self.tables.model.operator_codes[self.operator.opcode_index as usize]
    }

    pub fn builtin(self) -> B {
        self.code().builtin()
    }

    /// The builtin's name, or the custom code.
    pub fn name(self) -> String {
        self.code().name()
    }

    /// The name of its first result, which is all the name that an operator has.
    pub fn layer(self) -> &'t str {
        self.outputs().next().map_or("", |tensor| &tensor.name)
    }

    pub fn input(self, slot: usize) -> Option<&'t Tensor> {
        self.subgraph.tensors.get(*self.operator.inputs.get(slot)? as usize)
    }

    /// Those that are not left out.
    pub fn inputs(self) -> impl Iterator<Item = &'t Tensor> {
        present(&self.operator.inputs).map(move |tensor| &self.subgraph.tensors[tensor])
    }

    pub fn outputs(self) -> impl Iterator<Item = &'t Tensor> {
        present(&self.operator.outputs).map(move |tensor| &self.subgraph.tensors[tensor])
    }

    pub fn tensors(self) -> impl Iterator<Item = &'t Tensor> {
        self.inputs().chain(self.outputs())
    }

    pub fn is_constant(self, tensor: &Tensor) -> bool {
        self.tables.stored_bytes(tensor) > 0
    }

    /// Whether it only unpacks stored weights, which a runtime does once.
    pub fn unpacks_weights(self) -> bool {
        matches!(self.builtin(), B::DEQUANTIZE | B::DENSIFY) && self.inputs().all(|input| self.is_constant(input))
    }

    /// The subgraphs that it runs.
    pub fn callees(self) -> impl Iterator<Item = usize> + use<> {
        let callees = match &self.operator.builtin_options {
            BuiltinOptions::If(options) => vec![options.then_subgraph_index, options.else_subgraph_index],
            BuiltinOptions::While(options) => vec![options.cond_subgraph_index, options.body_subgraph_index],
            BuiltinOptions::CallOnce(options) => vec![options.init_subgraph_index],
            _ => Vec::new(),
        };
        callees.into_iter().map(|callee| callee as usize)
    }
}

/// The numbers in a list of tensors, but for those that are left out.
pub fn present(tensors: &[i32]) -> impl Iterator<Item = usize> + '_ {
    tensors.iter().filter_map(|&tensor| usize::try_from(tensor).ok())
}

impl Tensor {
    /// With 1 for each open size.
    pub fn elements(&self) -> u64 {
        self.shape.iter().fold(1, |count: u64, size| count.saturating_mul(size.unsigned_abs().into()))
    }

    /// The memory that its elements take. That of strings and resources shows only at run time, and counts as none.
    pub fn bytes(&self) -> u64 {
        use TensorType as T;
        let bits = match self.r#type {
            T::INT4 => 4,
            T::BOOL | T::INT8 | T::UINT8 => 8,
            T::FLOAT16 | T::BFLOAT16 | T::INT16 | T::UINT16 => 16,
            T::FLOAT32 | T::INT32 | T::UINT32 => 32,
            T::FLOAT64 | T::INT64 | T::UINT64 | T::COMPLEX64 => 64,
            T::COMPLEX128 => 128,
            _ => 0,
        };
        self.elements().saturating_mul(bits).div_ceil(8)
    }

    pub fn has_open_size(&self) -> bool {
        self.shape_signature.as_ref().is_some_and(|sizes| sizes.contains(&-1))
    }

    /// Whether its integers stand for real numbers.
    pub fn is_quantized(&self) -> bool {
        self.quantization.as_ref().is_some_and(|it| !it.scale.is_empty() || it.details != Default::default())
    }
}
