//! `UNIDIRECTIONAL_SEQUENCE_LSTM`, which keeps its state in tensors of its own.

use itertools::Itertools;
use litemill_ir::ops::Lstm;
use litemill_ir::{DType, Node, Result, Shape, Tensor, Type, Value, bail};

use super::body::Body;
use crate::schema::{self, ActivationFunctionType, BuiltinOperator as B, BuiltinOptions};

const ABSENT: i32 = -1;

impl Body<'_, '_> {
    /// LiteRT gives state tensors their memory only when it allocates a whole subgraph, and overruns it if they grow
    /// after an operator with a dynamic shape. With an open batch size, the layer so gets a subgraph to itself, which an
    /// `IF` that always holds allocates anew for each size.
    pub(super) fn add_lstm(&mut self, node: Node) -> Result<()> {
        let g = self.g;
        let (outputs, last_cell) = (g.results(node)[0], g.results(node)[1]);
        if g.sizes(last_cell).is_some() {
            return self.add_layer(node);
        }
        let given = g.operands(node).iter().copied().filter(|&value| !g.is_const(value)).unique().collect_vec();
        let wanted = if g.uses(last_cell).is_empty() { vec![outputs] } else { vec![outputs, last_cell] };
        let mut inner = Body::new(self.file, "lstm");
        inner.take_inputs(&given)?;
        inner.add_layer(node)?;
        inner.subgraph.outputs = inner.tensors_of(&wanted)?;
        let subgraph = inner.subgraph;
        let index = self.file.add_subgraph(subgraph);
        let always = self.constant(&Tensor::from_i64s(DType::Bool, &[], [1])?)?;
        let (inputs, outputs) = ([vec![always], self.tensors_of(&given)?].concat(), self.define_all(&wanted)?);
        let options = schema::IfOptions { then_subgraph_index: index, else_subgraph_index: index };
        self.emit(B::IF, DType::Bool, options, inputs, outputs)
    }

    fn add_layer(&mut self, node: Node) -> Result<()> {
        let g = self.g;
        let Some((lstm, [x, hidden, cell, input, recurrent, bias, projection, scales])) = g.get::<Lstm>(node) else {
            bail!("an LSTM takes eight operands");
        };
        let cells = g.known_size(cell, 1)?;
        let is_given = |value: Value| g.size(value, 0) != Some(0);
        let cell_state = self.state(cell)?;
        let mut inputs = vec![self.tensor_of(x)?];
        inputs.extend(self.gates(input, cells)?);
        inputs.extend(self.gates(recurrent, cells)?);
        // The peepholes.
        inputs.extend([ABSENT; 3]);
        inputs.extend(self.gates(bias, cells)?);
        inputs.extend([if is_given(projection) { self.tensor_of(projection)? } else { ABSENT }, ABSENT]);
        inputs.extend([self.state(hidden)?, cell_state]);
        inputs.extend(if is_given(scales) { self.gates(scales, cells)? } else { [ABSENT; 4] });

        let options = schema::UnidirectionalSequenceLSTMOptions {
            fused_activation_function: ActivationFunctionType::TANH,
            cell_clip: lstm.cell_clip.0 as f32,
            time_major: true,
        };
        let (outputs, last_cell) = (g.results(node)[0], g.results(node)[1]);
        let output = self.define(outputs)?;
        self.emit(B::UNIDIRECTIONAL_SEQUENCE_LSTM, g.dtype(x), options, inputs, vec![output])?;
        if g.uses(last_cell).is_empty() { Ok(()) } else { self.read_state(cell_state, outputs, last_cell, cells) }
    }

    /// One constant for each of the four gates, of which the first may be absent.
    fn gates(&mut self, weights: Value, cells: usize) -> Result<[i32; 4]> {
        let all = self.g.evaluate(weights)?;
        let shape = [&[cells], &all.shape()[1..]].concat();
        let (run, mut gates) = (shape.iter().product::<usize>(), [ABSENT; 4]);
        for (gate, at) in gates.iter_mut().rev().zip((0..all.shape()[0] / cells).rev()) {
            *gate = self.constant(&all.flat_slice(at * run..(at + 1) * run)?.reshaped(&shape)?)?;
        }
        Ok(gates)
    }

    /// A state tensor that every run first sets to `initial`. Left alone, it would carry over from the last run.
    fn state(&mut self, initial: Value) -> Result<i32> {
        let source = self.tensor_of(initial)?;
        let state = self.cast_to_itself(source, self.g.ty(initial))?;
        self.subgraph.tensors[state as usize].is_variable = true;
        Ok(state)
    }

    /// Copies `state` into `result`. A delegate may reorder operators that share no tensor, so the copy takes its
    /// shape from the layer's `outputs`.
    fn read_state(&mut self, state: i32, outputs: Value, result: Value, cells: usize) -> Result<()> {
        let sizes = |count: usize| Type::tensor(DType::I32, Shape::from_iter([count]));
        let (batch, shape) = (self.new_tensor(&sizes(1), "batch")?, self.new_tensor(&sizes(2), "shape")?);
        let inputs = vec![self.shape_of(outputs)?, self.constant(&Tensor::vector(vec![1]))?];
        self.emit(B::GATHER, DType::I32, schema::GatherOptions::default(), inputs, vec![batch])?;
        let inputs = vec![batch, self.constant(&Tensor::vector(vec![cells as i32]))?];
        self.emit(B::CONCATENATION, DType::I32, schema::ConcatenationOptions::default(), inputs, vec![shape])?;
        let copy = self.define(result)?;
        self.emit(B::RESHAPE, self.g.dtype(result), BuiltinOptions::None, vec![state, shape], vec![copy])
    }
}
