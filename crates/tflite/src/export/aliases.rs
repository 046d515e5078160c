//! Keeps the runtime from overwriting a tensor that is still needed.
//!
//! Its memory planner lets a view, such as a reshape, share its input's memory, and lets arithmetic overwrite an input
//! that nothing else reads. Along a chain of such sharing it counts the readers of the first tensor and of the last,
//! but not of those between, and so overwrites them too. One more reader of the last tensor prevents that.

use litemill_ir::{DType, Result, Shape, Type};

use super::body::Body;
use super::schedule::{has_effect, minimise_peak};
use crate::schema::{BuiltinOperator as B, ShapeOptions, SubGraph, Tensor, TensorType};
use crate::table::{Sharing, row};
use crate::target::Target;

impl Body<'_, '_> {
    /// The finished subgraph.
    pub(super) fn finish(mut self) -> Result<SubGraph> {
        if self.file.target == Target::Micro {
            let codes = &self.file.codes;
            minimise_peak(&mut self.subgraph, |operator| {
                has_effect(codes[operator.opcode_index as usize].builtin_code)
            });
        }
        let sharing = |code: u32| row(self.file.codes[code as usize].builtin_code).sharing;
        let mut endangered = endangered(&self.subgraph, sharing).into_iter().peekable();
        for (position, operator) in std::mem::take(&mut self.subgraph.operators).into_iter().enumerate() {
            while let Some((_, tensor)) = endangered.next_if(|&(writer, _)| writer == position) {
                let Tensor { has_rank, shape, .. } = &self.subgraph.tensors[tensor as usize];
                let shape = Shape::from_iter([has_rank.then_some(shape.len())]);
                let unused = self.new_tensor(&Type::tensor(DType::I32, shape), "unused")?;
                let options = ShapeOptions { out_type: TensorType::INT32 };
                self.emit(B::SHAPE, DType::I32, options, vec![tensor], vec![unused])?;
            }
            self.subgraph.operators.push(operator);
        }
        Ok(self.subgraph)
    }
}

/// The operators, by position, that could overwrite an input whose memory another tensor still needs.
fn endangered(subgraph: &SubGraph, sharing: impl Fn(u32) -> Sharing) -> Vec<(usize, i32)> {
    let count = subgraph.tensors.len();
    let mut readers = vec![0; count];
    let inputs = subgraph.operators.iter().flat_map(|operator| &operator.inputs);
    for tensor in inputs.chain(&subgraph.outputs).filter_map(|&tensor| usize::try_from(tensor).ok()) {
        readers[tensor] += 1;
    }
    // Whether a tensor may lie in an earlier one's memory, and whether that of one with readers that go uncounted.
    let (mut is_lodger, mut is_exposed) = (vec![false; count], vec![false; count]);
    let mut found = Vec::new();
    for (position, operator) in subgraph.operators.iter().enumerate() {
        let (slots, overwrites) = match sharing(operator.opcode_index) {
            Sharing::None => continue,
            Sharing::View => (1, false),
            Sharing::Overwrites(slots) => (slots, true),
        };
        // An operator that is carried from a damaged file may lack either.
        let Some(output) = operator.outputs.first().and_then(|&output| usize::try_from(output).ok()) else { continue };
        for input in operator.inputs.iter().take(slots).filter_map(|&input| usize::try_from(input).ok()) {
            let tensor = &subgraph.tensors[input];
            // The subgraph's inputs come first, and like its constants are never shared.
            if input < subgraph.inputs.len() || tensor.buffer != 0 {
                continue;
            }
            if !overwrites {
                is_lodger[output] = true;
                is_exposed[output] = is_exposed[input] || is_lodger[input] && readers[input] > 1;
            } else if readers[input] == 1 && may_be_as_large(tensor, &subgraph.tensors[output]) {
                is_lodger[output] |= !is_exposed[input];
                found.extend(is_exposed[input].then_some((position, input as i32)));
            }
        }
    }
    found
}

fn may_be_as_large(input: &Tensor, output: &Tensor) -> bool {
    let count = |tensor: &Tensor| {
        let sizes = tensor.shape.iter().map(|&size| f64::from(size));
        (tensor.has_rank && tensor.shape_signature.is_none()).then(|| sizes.product::<f64>())
    };
    count(input).zip(count(output)).is_none_or(|(input, output)| input == output)
}
