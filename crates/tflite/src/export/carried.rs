//! Writes back the operators that were [carried](crate::carried) from another file.

use litemill_ir::ops::Foreign;
use litemill_ir::tensor::Bytes;
use litemill_ir::{Error, Node, Result, Value, bail, ensure};

use super::body::Body;
use crate::carried::{OPERAND, OPERATOR, OWN};
use crate::schema::{BuiltinOperator as B, BuiltinOptions, Model, Operator, QuantizationDetails, SubGraph, Tensor};
use crate::table::{Runtime, Version};

impl Body<'_, '_> {
    pub(super) fn add_carried(&mut self, node: Node, foreign: &Foreign) -> Result<()> {
        let mut model = Model::decode(&foreign.attributes.required::<Bytes>(OPERATOR)?)?;
        let SubGraph { tensors, mut operators, .. } = model.subgraphs.pop().ok_or_else(malformed)?;
        let (mut operands, results) = (self.g.operands(node).iter(), self.g.results(node));
        let mut placed = Vec::new();
        for mut tensor in tensors {
            if let Some(QuantizationDetails::Blockwise(blocks)) = tensor.quantization.as_mut().map(|it| &mut it.details)
            {
                [blocks.scales, blocks.zero_points] = [at(&placed, blocks.scales)?, at(&placed, blocks.zero_points)?];
            }
            placed.push(match tensor.buffer {
                OWN => self.own_tensor(tensor),
                _ => self.given_tensor(tensor, *operands.next().ok_or_else(malformed)?)?,
            });
        }
        let (Some(operator), Some(code)) = (operators.pop(), model.operator_codes.pop()) else {
            let (&[result], &[tensor]) = (results, &placed[..]) else { return Err(malformed()) };
            self.bind(result, tensor);
            return Ok(());
        };

        let all = |indices: &[i32]| indices.iter().map(|&index| at(&placed, index)).collect::<Result<Vec<_>>>();
        let (inputs, outputs) = (all(&operator.inputs)?, all(&operator.outputs)?);
        let intermediates = operator.intermediates.as_deref().map(all).transpose()?;
        let is_result = |&tensor: &i32| self.subgraph.tensors.get(tensor as usize).is_some_and(|it| !it.is_variable);
        let written: Vec<i32> = outputs.iter().copied().filter(is_result).collect();
        ensure!(written.len() == results.len(), "the operator has {} results, not {}", written.len(), results.len());
        results.iter().zip(written).for_each(|(&result, tensor)| self.bind(result, tensor));

        let Ok(number) = code.version.try_into() else { bail!("no runtime has version {} of it", code.version) };
        let version = Version { number, runtime: runtime(&model.description) };
        if code.builtin() != B::CUSTOM {
            // This notes whether the runtime computes it early.
            self.add_operator(code.builtin(), version, BuiltinOptions::None, inputs.clone(), outputs.clone());
            self.subgraph.operators.pop();
        }
        let opcode_index = self.file.code(code.builtin(), code.custom_code, version);
        self.subgraph.operators.push(Operator { opcode_index, inputs, outputs, intermediates, ..operator });
        Ok(())
    }

    fn own_tensor(&mut self, tensor: Tensor) -> i32 {
        if !tensor.is_variable {
            return self.push(tensor);
        }
        let key = (B::LSTM, tensor.name.as_str().into());
        let state = self.handles.get(&key).copied().unwrap_or_else(|| self.push(tensor));
        self.handles.insert(key, state);
        state
    }

    fn given_tensor(&mut self, tensor: Tensor, value: Value) -> Result<i32> {
        if tensor.buffer != OPERAND || (self.g.is_const(value) && tensor.quantization.is_some()) {
            let buffer = self.file.constants.buffer_of_value(self.g, value)?;
            let constant = self.new_constant(self.g.ty(value), buffer)?;
            self.subgraph.tensors[constant as usize] = Tensor { buffer, ..tensor };
            return Ok(constant);
        }
        let given = self.tensor_of(value)?;
        let label = &mut self.subgraph.tensors[given as usize].quantization;
        *label = label.take().or(tensor.quantization);
        Ok(given)
    }
}

/// The tensor that stands at `index` of the carried ones. What is left out stays so.
fn at(placed: &[i32], index: i32) -> Result<i32> {
    usize::try_from(index).map_or(Ok(-1), |index| placed.get(index).copied().ok_or_else(malformed))
}

/// The release that the source file asked for or, if it named none, the oldest that litemill writes for.
fn runtime(asked: &str) -> Runtime {
    let mut parts = asked.split('.').map(str::parse);
    match (parts.next(), parts.next()) {
        (Some(Ok(major)), Some(Ok(minor))) => Runtime(major, minor),
        _ => Runtime(2, 19),
    }
}

fn malformed() -> Error {
    Error::new("the attribute `operator` does not fit the operator's operands and results")
}
