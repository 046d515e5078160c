//! Quantized tensors, and the operators that make and read them.
//!
//! A `Dequantize` is written only where something needs its floats, and a `RoundDynamic` never: it is either the work of
//! a hybrid kernel, or a rounding that a float kernel is spared.

use litemill_ir::ops::*;
use litemill_ir::quant::{Granularity, Quantization, Rounding, Storage};
use litemill_ir::{DType, Error, Graph, Node, Result, Tensor, Type, Value, kernels};

use super::body::{Body, tensor_type};
use crate::schema::{
    BlockwiseQuantization, BuiltinOperator as B, BuiltinOptions, QuantizationDetails, QuantizationParameters,
    TensorType,
};
use crate::table::quantized;

/// The value that a subgraph must be given so that it can have `value`.
pub(super) fn source(g: &Graph, mut value: Value) -> Value {
    while let Some(node) = g.node_of(value).filter(|&node| is_on_demand(g.kind(node))) {
        value = g.operands(node)[0];
    }
    value
}

pub(super) fn is_on_demand(kind: OpKind) -> bool {
    matches!(kind, OpKind::Dequantize | OpKind::RoundDynamic)
}

/// What the tensor that holds `value` is labelled with. A label changes what most kernels do, so only values that come
/// from outside a subgraph take that of their readers.
pub(super) fn meaning(g: &Graph, value: Value) -> Option<&Quantization> {
    match g.node_of(value).map(|node| g.op(node)) {
        Some(Op::Quantize(quantize)) => Some(&quantize.to),
        None | Some(Op::If(_) | Op::While(_) | Op::ReadVar(_) | Op::Foreign(_)) if g.dtype(value).is_integer() => {
            g.uses(value).iter().find_map(|usage| Some(&g.op(usage.node).get::<Dequantize>()?.from))
        }
        _ => None,
    }
}

impl Body<'_, '_> {
    pub(super) fn add_quantize(&mut self, node: Node, to: &Quantization) -> Result<()> {
        let (x, result) = (self.g.operands(node)[0], self.g.results(node)[0]);
        let from = self.g.dequantized(x).map(|(_, from)| from);
        if from == Some(to) {
            let tensor = self.stored_tensor(x)?;
            self.bind(result, tensor);
            return Ok(());
        }
        let (input, version) = match from.and_then(|from| quantized::requantize(from, to)) {
            Some(version) => (self.stored_tensor(x)?, version),
            None => (self.tensor_of(x)?, quantized::quantize(to).ok_or_else(|| no_kernel(B::QUANTIZE, to))?),
        };
        let output = self.define(result)?;
        self.add_operator(B::QUANTIZE, version, BuiltinOptions::None, vec![input], vec![output]);
        Ok(())
    }

    /// The float tensor for the result of `node`, which [`is_on_demand`].
    pub(super) fn on_demand(&mut self, node: Node) -> Result<i32> {
        let (g, value) = (self.g, self.g.results(node)[0]);
        let Some((stored, from)) = g.dequantized(value) else { return self.tensor_of(g.operands(node)[0]) };
        // Micro would widen a constant into its scarce memory, on every run.
        let stays_narrow = self.file.target.widens_weights() || !g.is_const(stored);
        let Some(version) = quantized::dequantize(from).filter(|_| stays_narrow) else {
            if g.is_const(stored) {
                return self.constant(&g.evaluate(value)?);
            }
            return Err(no_kernel(B::DEQUANTIZE, from));
        };
        let (input, output) = (self.stored_tensor(value)?, self.define(value)?);
        self.add_operator(B::DEQUANTIZE, version, BuiltinOptions::None, vec![input], vec![output]);
        Ok(output)
    }

    /// The tensor that `value`, a `Dequantize`, reads, with its label.
    pub(super) fn stored_tensor(&mut self, value: Value) -> Result<i32> {
        let g = self.g;
        let (stored, from) = g.dequantized(value).ok_or_else(|| Error::new("expected a quantized tensor"))?;
        if !g.is_const(stored) && meaning(g, stored) == Some(from) {
            return self.tensor_of(stored);
        }
        let key = (stored, from.clone());
        if let Some(&tensor) = self.labelled.get(&key) {
            return Ok(tensor);
        }
        let tensor = if g.is_const(stored) {
            let buffer = match from.storage {
                Storage::Int4 => self.file.constants.buffer_of_nibbles(g, stored)?,
                _ => self.file.constants.buffer_of_value(g, stored)?,
            };
            self.new_constant(g.ty(stored), buffer)?
        } else {
            self.copy(stored)?
        };
        self.label(tensor, from)?;
        self.labelled.insert(key, tensor);
        Ok(tensor)
    }

    pub(super) fn quantized_constant(&mut self, stored: &Tensor, meaning: &Quantization) -> Result<i32> {
        let buffer = self.file.constants.buffer_of_tensor(stored)?;
        let tensor = self.new_constant(&Type::of(stored), buffer)?;
        self.label(tensor, meaning)?;
        Ok(tensor)
    }

    /// A float tensor that the runtime makes of a `stored` one.
    pub(super) fn widened_constant(&mut self, stored: &Tensor, meaning: &Quantization) -> Result<i32> {
        let version = quantized::dequantize(meaning).ok_or_else(|| no_kernel(B::DEQUANTIZE, meaning))?;
        let input = self.quantized_constant(stored, meaning)?;
        let output = self.new_tensor(&Type::tensor(DType::F32, stored.shape().into()), "widened")?;
        self.add_operator(B::DEQUANTIZE, version, BuiltinOptions::None, vec![input], vec![output]);
        Ok(output)
    }

    /// Makes `tensor` one that is stored as `meaning` says.
    pub(super) fn label(&mut self, tensor: i32, meaning: &Quantization) -> Result<()> {
        let (scale, zero_point) = meaning.grids().unzip();
        let listed = |quantized_dimension| {
            let quantized_dimension = super::select::int(quantized_dimension);
            QuantizationParameters { scale, zero_point, quantized_dimension, ..Default::default() }
        };
        let parameters = match meaning.granularity {
            Granularity::Tensor => listed(0),
            Granularity::Axis(axis) => listed(axis),
            Granularity::Blocks(size) => self.blockwise(tensor, meaning, size)?,
        };
        let tensor = &mut self.subgraph.tensors[tensor as usize];
        let dtype = meaning.storage.dtype();
        tensor.r#type = if meaning.storage == Storage::Int4 { TensorType::INT4 } else { tensor_type(dtype) };
        tensor.quantization = (dtype != DType::F16).then_some(parameters);
        Ok(())
    }

    /// The scales of blocks are a float16 tensor of their own.
    fn blockwise(&mut self, tensor: i32, meaning: &Quantization, size: usize) -> Result<QuantizationParameters> {
        let rows = self.subgraph.tensors[tensor as usize].shape.first().map_or(1, |&rows| rows.max(1) as usize);
        let scales = Tensor::new(&[rows, meaning.scales.len() / rows], meaning.scales.to_vec())?;
        let scales = self.constant(&kernels::quantize(&scales, &Quantization::float16(), Rounding::Nearest)?)?;
        let details = BlockwiseQuantization { scales, zero_points: -1, block_size: super::select::int(size) };
        Ok(QuantizationParameters { details: QuantizationDetails::Blockwise(details), ..Default::default() })
    }
}

fn no_kernel(builtin: B, meaning: &Quantization) -> Error {
    Error::new(format!("LiteRT has no {builtin} kernel for {} with {} scales", meaning.storage, meaning.scales.len()))
}
