//! Dense layers and convolutions, seen alike: weights that map input channels to output channels, and a bias.

use litemill_ir::ops::*;
use litemill_ir::{Builder, Dim, Graph, Node, Result, Value, Values, require};

use crate::constants::{as_vector, is_private};
use crate::matching::{is_wide_float, last_dim};
use crate::windows::is_single_tap;

/// A `Dense`, `Conv` or `ConvTranspose` of floats whose weights and bias are constants.
#[derive(Clone)]
pub struct Layer {
    node: Node,
    pub x: Value,
    pub weights: Value,
    pub bias: Value,
    pub result: Value,
    pub activation: Activation,
    input_axis: usize,
    output_axis: usize,
}

impl Layer {
    /// The layer that computes `result`.
    pub fn of(g: &Graph, result: Value) -> Option<Self> {
        let node = g.node_of(result)?;
        let (input_axis, output_axis) = match g.op(node) {
            Op::Dense(_) => (1, 0),
            Op::Conv(Conv { layout, strides, .. }) | Op::ConvTranspose(ConvTranspose { layout, strides, .. }) => {
                (layout.input_axis(strides.len() + 2), layout.output_axis(strides.len() + 2))
            }
            _ => return None,
        };
        let &[x, weights, bias, ..] = g.operands(node) else { return None };
        require!(g.dtype(result).is_float() && g.is_const(bias));
        let activation = g.op(node).activation()?;
        Some(Self { node, x, weights, bias, result, activation, input_axis, output_axis })
    }

    pub fn op<'g>(&self, g: &'g Graph) -> &'g Op {
        g.op(self.node)
    }

    /// The axis of the weights along which the output channels lie.
    pub fn output_axis(&self) -> usize {
        self.output_axis
    }

    /// Whether the weights can be changed without storing them twice or losing digits.
    pub fn owns_weights(&self, g: &Graph) -> bool {
        is_wide_float(g, self.result) && is_private(g, self.weights)
    }

    /// Whether every output reads a full window of the input, and no padding.
    pub fn reads_no_padding(&self, g: &Graph) -> bool {
        match g.op(self.node) {
            Op::Conv(Conv { padding: Padding::Same, layout, .. }) => {
                g.dims(self.weights).is_some_and(|dims| dims[layout.window_axes(dims.len())].iter().all(Dim::is_one))
            }
            Op::Conv(Conv { padding, .. }) => *padding == Padding::Valid,
            op => op.kind() == OpKind::Dense,
        }
    }

    /// Whether each position of the result is made of that position of the input alone.
    pub fn is_pointwise(&self, g: &Graph) -> bool {
        match self.op(g) {
            Op::Conv(conv) => is_single_tap(g, conv, self.weights) && conv.strides.iter().all(|&stride| stride == 1),
            op => op.kind() == OpKind::Dense,
        }
    }

    /// How many groups the input channels form.
    pub fn groups(&self, g: &Graph) -> Option<usize> {
        last_dim(g, self.x)?.size()?.checked_div(g.size(self.weights, self.input_axis)?).filter(|&groups| groups > 0)
    }

    /// Multiplies each output channel by its element of `scale`.
    pub fn scale_outputs(&mut self, b: &mut Builder, scale: Value) -> Result<()> {
        let scale = as_vector(b, scale)?;
        let factor = self.along(b, scale, self.output_axis)?;
        self.weights = b.emit(self.weights * factor)?;
        if b.splat(self.bias) != Some(0.0) {
            self.bias = b.emit(self.bias * scale)?;
        }
        Ok(())
    }

    /// Adds its element of `shift` to each output channel.
    pub fn shift_outputs(&mut self, b: &mut Builder, shift: Value) -> Result<()> {
        let shift = as_vector(b, shift)?;
        self.bias = if b.splat(self.bias) == Some(0.0) { shift } else { b.emit(self.bias + shift)? };
        Ok(())
    }

    /// Gives the results that multiplying each input channel by its element of `scale` would.
    pub fn scale_inputs(&mut self, b: &mut Builder, scale: Value) -> Result<()> {
        let factor = self.over_inputs(b, scale)?;
        self.weights = b.emit(self.weights * factor)?;
        Ok(())
    }

    /// Gives the results that adding its element of `shift` to each input channel would, if no padding is read.
    pub fn shift_inputs(&mut self, b: &mut Builder, shift: Value) -> Result<()> {
        let factor = self.over_inputs(b, shift)?;
        let response = if self.op(b).kind() == OpKind::Dense {
            // One pass over the weights as they are stored, with no copy of them.
            let row = b.broadcast(factor, [1, b.known_size(self.weights, 1)?])?;
            let turned = b.def::<Transpose>(self.weights).filter(|(op, _)| op.permutation == [1, 0]);
            let (stored, transpose_y) = turned.map_or((self.weights, true), |(_, [w])| (w, false));
            b.apply(MatMul { transpose_x: false, transpose_y }, &[row, stored])?
        } else {
            let products = b.emit(self.weights * factor)?;
            let others = (0..b.known_rank(products)?).filter(|&axis| axis != self.output_axis);
            b.reduce(Reduction::Sum, products, others, false)?
        };
        self.shift_outputs(b, response)
    }

    /// `vector`, shaped to broadcast along one axis of the weights.
    fn along(&self, b: &mut Builder, vector: Value, axis: usize) -> Result<Value> {
        match b.rank(vector) {
            Some(0) => Ok(vector),
            _ => {
                let trailing = b.known_rank(self.weights)? - axis;
                b.expand_dims(vector, 1..trailing)
            }
        }
    }

    /// A constant with an element for each input channel, shaped to meet the weights that read that channel.
    fn over_inputs(&self, b: &mut Builder, constant: Value) -> Result<Value> {
        let vector = as_vector(b, constant)?;
        let groups = self.groups(b).unwrap_or(1);
        if groups == 1 || b.rank(vector) == Some(0) {
            return self.along(b, vector, self.input_axis);
        }
        let (inputs, outputs) = (self.input_axis, self.output_axis);
        let mut sizes = vec![1; b.known_rank(self.weights)?];
        (sizes[inputs], sizes[outputs]) = (b.known_size(self.weights, inputs)?, b.known_size(self.weights, outputs)?);
        let by_group = b.reshape(vector, [groups, 1, sizes[inputs]])?;
        let by_output = b.broadcast(by_group, [groups, sizes[outputs] / groups, sizes[inputs]])?;
        let ordered = if inputs < outputs { b.transpose(by_output, [2, 0, 1])? } else { by_output };
        b.reshape(ordered, sizes)
    }

    pub fn build(self, b: &mut Builder) -> Result<Value> {
        let mut operands = Values::from(b.operands(self.node));
        operands[..3].copy_from_slice(&[self.x, self.weights, self.bias]);
        let mut op = b.op(self.node).clone();
        op.activation_mut().into_iter().for_each(|activation| *activation = self.activation);
        b.apply(op, &operands)
    }
}
