//! `UNIDIRECTIONAL_SEQUENCE_LSTM`, which keeps its state in tensors of its own.

use itertools::Itertools;
use litemill_ir::ops::Lstm;
use litemill_ir::quant::{Quantization, Storage};
use litemill_ir::{DType, Node, Result, Shape, Tensor, Type, Value, bail};

use super::body::Body;
use super::lstm_kernel::{Gate, LstmKernel, gates};
use crate::schema::{self, ActivationFunctionType, BuiltinOperator as B, BuiltinOptions};
use crate::table::quantized;

const ABSENT: i32 = -1;

impl Body<'_, '_> {
    /// LiteRT gives state tensors their memory only when it allocates a whole subgraph, and overruns it if they grow
    /// after an operator with a dynamic shape. With an open batch size, the layer so gets a subgraph to itself, which an
    /// `IF` that always holds allocates anew for each size.
    pub(super) fn add_lstm(&mut self, node: Node) -> Result<()> {
        let (g, kernel) = (self.g, LstmKernel::of(self.g, node));
        let (outputs, last_cell) = (g.results(node)[0], g.results(node)[1]);
        if g.sizes(last_cell).is_some() {
            return self.add_layer(node, &kernel);
        }
        let sources = g.operands(node).iter().map(|&operand| super::quantized::source(g, operand));
        let given = sources.filter(|&value| !g.is_const(value)).unique().collect_vec();
        let wanted = if g.uses(last_cell).is_empty() { vec![outputs] } else { vec![outputs, last_cell] };
        let wanted = wanted.into_iter().map(|result| kernel.written(g, result)).collect_vec();
        let mut inner = Body::new(self.file, "lstm");
        inner.take_inputs(&given)?;
        inner.add_layer(node, &kernel)?;
        inner.subgraph.outputs = inner.tensors_of(&wanted)?;
        let subgraph = inner.subgraph;
        let index = self.file.add_subgraph(subgraph);
        let always = self.constant(&Tensor::from_i64s(DType::Bool, &[], [1])?)?;
        let (inputs, outputs) = ([vec![always], self.tensors_of(&given)?].concat(), self.define_all(&wanted)?);
        let options = schema::IfOptions { then_subgraph_index: index, else_subgraph_index: index };
        self.emit(B::IF, DType::Bool, options, inputs, outputs)
    }

    fn add_layer(&mut self, node: Node, kernel: &LstmKernel) -> Result<()> {
        let g = self.g;
        let Some((lstm, [x, hidden, cell, input, recurrent, bias, projection, scales])) = g.get::<Lstm>(node) else {
            bail!("an LSTM takes eight operands");
        };
        let cells = g.known_size(cell, 1)?;
        let cell_state = self.state(cell, kernel)?;
        let mut inputs = vec![self.activation(x, kernel)?];
        inputs.extend(self.gates(&gates(g, input, cells)?, kernel)?);
        inputs.extend(self.gates(&gates(g, recurrent, cells)?, kernel)?);
        // The peepholes.
        inputs.extend([ABSENT; 3]);
        inputs.extend(match kernel {
            LstmKernel::Integer { biases, .. } => self.gates(biases, kernel)?,
            _ => self.gates(&gates(g, bias, cells)?, kernel)?,
        });
        let [.., projection] = self.gates(&gates(g, projection, g.known_size(projection, 0)?)?, kernel)?;
        inputs.extend([projection, ABSENT, self.state(hidden, kernel)?, cell_state]);
        inputs.extend(self.gates(&gates(g, scales, cells)?, kernel)?);

        let options = schema::UnidirectionalSequenceLSTMOptions {
            fused_activation_function: ActivationFunctionType::TANH,
            cell_clip: lstm.cell_clip.0 as f32,
            time_major: true,
            asymmetric_quantize_inputs: matches!(kernel, LstmKernel::Hybrid { symmetric: false }),
            ..Default::default()
        };
        let (outputs, last_cell) = (kernel.written(g, g.results(node)[0]), g.results(node)[1]);
        let output = self.define(outputs)?;
        let version = match kernel {
            LstmKernel::Float => super::kernel::version(B::UNIDIRECTIONAL_SEQUENCE_LSTM, g.dtype(x), &[])?,
            LstmKernel::Hybrid { .. } => quantized::HYBRID_LSTM,
            LstmKernel::Integer { .. } => quantized::INTEGER_LSTM,
        };
        self.add_operator(B::UNIDIRECTIONAL_SEQUENCE_LSTM, version, options.into(), inputs, vec![output]);
        if let LstmKernel::Integer { output: grid, .. } = kernel {
            self.label(output, grid)?;
            self.add_intermediates(grid)?;
        }
        match g.uses(last_cell) {
            [] => Ok(()),
            _ => self.read_state(cell_state, outputs, kernel.written(g, last_cell), cells),
        }
    }

    /// Gives the integer kernel that was just added the tensors whose only purpose is their scale: the gates' sums,
    /// which it takes to be in steps of 2⁻¹², and the hidden state.
    fn add_intermediates(&mut self, hidden: &Quantization) -> Result<()> {
        let (sums, mut intermediates) = (Quantization::per_tensor(Storage::Int16, 2f32.powi(-12), 0), Vec::new());
        for grid in [&sums, &sums, &sums, &sums, hidden] {
            let tensor = self.new_tensor(&Type::tensor(grid.storage.dtype(), Shape::from_iter([0])), "intermediate")?;
            self.label(tensor, grid)?;
            intermediates.push(tensor);
        }
        if let Some(operator) = self.subgraph.operators.last_mut() {
            operator.intermediates = Some(intermediates);
        }
        Ok(())
    }

    fn activation(&mut self, value: Value, kernel: &LstmKernel) -> Result<i32> {
        if matches!(kernel, LstmKernel::Integer { .. }) { self.stored_tensor(value) } else { self.tensor_of(value) }
    }

    /// A tensor for each of the four gates, of which the first ones may be absent.
    fn gates(&mut self, given: &[Gate], kernel: &LstmKernel) -> Result<[i32; 4]> {
        let mut gates = [ABSENT; 4];
        for (gate, (tensor, meaning)) in gates.iter_mut().rev().zip(given.iter().rev()) {
            *gate = match (meaning, kernel) {
                (None, _) => self.constant(tensor)?,
                (Some(meaning), LstmKernel::Float) => self.widened_constant(tensor, meaning)?,
                (Some(meaning), _) => self.quantized_constant(tensor, meaning)?,
            };
        }
        Ok(gates)
    }

    /// A state tensor that every run first sets to `initial`. Left alone, it would carry over from the last run.
    fn state(&mut self, initial: Value, kernel: &LstmKernel) -> Result<i32> {
        let (g, source) = (self.g, self.activation(initial, kernel)?);
        let stored = g.dequantized(initial).filter(|_| matches!(kernel, LstmKernel::Integer { .. }));
        let state = self.cast_to_itself(source, g.ty(stored.map_or(initial, |(stored, _)| stored)))?;
        stored.map_or(Ok(()), |(_, meaning)| self.label(state, meaning))?;
        self.subgraph.tensors[state as usize].is_variable = true;
        Ok(state)
    }

    /// Copies `state` into `result`. A delegate may reorder operators that share no tensor, so the copy takes its
    /// shape from the layer's `outputs`.
    fn read_state(&mut self, state: i32, outputs: Value, result: Value, cells: usize) -> Result<()> {
        let sizes = |count: usize| Type::tensor(DType::I32, Shape::from_iter([count]));
        let (batch, shape) = (self.new_tensor(&sizes(1), "batch")?, self.new_tensor(&sizes(2), "shape")?);
        let one = self.constant(&Tensor::vector(vec![1]))?;
        let inputs = vec![self.shape_of(outputs)?, one, one];
        self.emit(B::SLICE, DType::I32, BuiltinOptions::None, inputs, vec![batch])?;
        let inputs = vec![batch, self.constant(&Tensor::vector(vec![cells as i32]))?];
        self.emit(B::CONCATENATION, DType::I32, schema::ConcatenationOptions::default(), inputs, vec![shape])?;
        let copy = self.define(result)?;
        self.emit(B::RESHAPE, self.g.dtype(result), BuiltinOptions::None, vec![state, shape], vec![copy])
    }
}
