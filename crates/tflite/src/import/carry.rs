//! Wraps an operator so that it is [carried](crate::carried) to the file that is written.

use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Builder, Error, Result, Shape, Type, Value, ensure};

use super::Importer;
use super::subgraph::Frame;
use crate::carried::{DIALECT, LABEL, OPERAND, OPERATOR, OWN, STORED};
use crate::schema::{
    BuiltinOperator as B, Model, Operator, OperatorCode, QuantizationDetails, SubGraph, Tensor, TensorType,
};

/// The builtins that name a subgraph in their options, and have no core form.
const WITH_SUBGRAPH: [B; 7] = [
    B::CALL,
    B::REDUCE_WINDOW,
    B::STABLEHLO_CUSTOM_CALL,
    B::STABLEHLO_REDUCE,
    B::STABLEHLO_REDUCE_WINDOW,
    B::STABLEHLO_SCATTER,
    B::STABLEHLO_SORT,
];
/// The last builtin whose options the schema declares.
const NEWEST: B = B::STABLEHLO_CASE;

/// The tensors of a carried operator, and the values that they are given.
#[derive(Default)]
struct Cargo {
    tensors: Vec<Tensor>,
    operands: Vec<Value>,
}

impl Cargo {
    fn add(&mut self, tensor: Tensor, source: u32) -> i32 {
        self.tensors.push(Tensor { buffer: source, ..tensor });
        self.tensors.len() as i32 - 1
    }
}

impl Importer<'_> {
    pub(super) fn carry(
        &self,
        b: &mut Builder,
        frame: &mut Frame,
        operator: &Operator,
        code: &OperatorCode,
    ) -> Result<()> {
        let builtin = code.builtin();
        if builtin > NEWEST || WITH_SUBGRAPH.contains(&builtin) {
            let error = Error::new("litemill can neither compute this operator nor write it back as it is");
            return Err(error.help("use the file as it is, or convert the model that it was made from"));
        }
        let mut cargo = Cargo::default();
        let inputs = operator.inputs.iter().map(|&index| self.load_input(b, frame, index, &mut cargo));
        let inputs = inputs.collect::<Result<_>>()?;
        let mut own = |indices: &[i32]| -> Result<Vec<i32>> {
            indices.iter().map(|&index| Ok(cargo.add(own_tensor(frame, index)?, OWN))).collect()
        };
        let (outputs, intermediates) =
            (own(&operator.outputs)?, operator.intermediates.as_deref().map(own).transpose()?);

        let (mut results, mut types) = (Vec::new(), Vec::new());
        for &index in &operator.outputs {
            let tensor = frame.tensor(index)?;
            if !tensor.is_variable {
                results.push(index);
                types.push(self.result_type(tensor, builtin)?);
            }
        }
        let is_random = matches!(builtin, B::RANDOM_UNIFORM | B::RANDOM_STANDARD_NORMAL | B::MULTINOMIAL);
        let has_effect = builtin == B::CUSTOM || is_random || cargo.tensors.iter().any(|tensor| tensor.is_variable);
        let operators = vec![Operator { opcode_index: 0, inputs, outputs, intermediates, ..operator.clone() }];
        let model = Model {
            operator_codes: vec![OperatorCode {
                custom_code: code.custom_code.clone().filter(|_| builtin == B::CUSTOM),
                ..*code
            }],
            subgraphs: vec![SubGraph { tensors: cargo.tensors, operators, ..Default::default() }],
            description: self.runtime()?,
            ..Default::default()
        };
        let node = b.foreign(foreign(&code.name(), &model, has_effect), &cargo.operands, &[], types);
        results.into_iter().zip(b.results(node)).try_for_each(|(index, &value)| frame.set(index, value))
    }

    fn load_input(&self, b: &mut Builder, frame: &Frame, index: i32, cargo: &mut Cargo) -> Result<i32> {
        if index == -1 {
            return Ok(index);
        }
        let mut tensor = own_tensor(frame, index)?;
        ensure!(tensor.r#type != TensorType::RESOURCE, "an operator that takes a resource can't be kept as it is");
        if tensor.is_variable {
            return Ok(cargo.add(tensor, OWN));
        }
        match tensor.quantization.as_mut().map(|parameters| &mut parameters.details) {
            Some(QuantizationDetails::Blockwise(blocks)) => {
                for list in [&mut blocks.scales, &mut blocks.zero_points].into_iter().filter(|list| **list >= 0) {
                    let listed = frame.tensor(*list)?;
                    cargo.operands.push(b.tensor(self.stored_bytes(listed)?));
                    *list = cargo.add(listed.clone(), STORED);
                }
            }
            Some(QuantizationDetails::MultiAxis(_)) => return Err(Error::new("scales on several axes are not read")),
            _ => {}
        }
        let is_stored = !frame.is_computed(index) && self.has_data(&tensor)?;
        cargo.operands.push(if is_stored {
            b.tensor(self.stored_bytes(&tensor)?)
        } else {
            self.value(b, frame, index)?
        });
        Ok(cargo.add(tensor, if is_stored { STORED } else { OPERAND }))
    }

    /// What is sure of a result's type. The runtime takes a file's shapes for mere hints.
    fn result_type(&self, tensor: &Tensor, builtin: B) -> Result<Type> {
        let mut ty = self.declared_type(tensor)?;
        let depends_on_data = matches!(builtin, B::CUSTOM | B::WHERE | B::UNIQUE | B::SKIP_GRAM);
        if ty.is_tensor() && tensor.shape.is_empty() && !tensor.has_rank {
            ty.shape = Shape::Unranked;
        } else if ty.is_tensor() && depends_on_data && !self.marks_ranks {
            ty.shape = Shape::of_rank(tensor.shape.len());
        }
        Ok(ty)
    }
}

fn own_tensor(frame: &Frame, index: i32) -> Result<Tensor> {
    let tensor = frame.tensor(index)?.clone();
    Ok(if tensor.is_variable { Tensor { name: frame.state_name(index), ..tensor } } else { tensor })
}

/// `value` with the quantization of `tensor`, and with nothing else known of it but its type.
pub(super) fn labelled(b: &mut Builder, value: Value, tensor: &Tensor) -> Value {
    let tensors = vec![Tensor { buffer: OPERAND, ..tensor.clone() }];
    let model = Model { subgraphs: vec![SubGraph { tensors, ..Default::default() }], ..Default::default() };
    let ty = b.ty(value).clone();
    let node = b.foreign(foreign(LABEL, &model, false), &[value], &[], [ty]);
    b.results(node)[0]
}

fn foreign(name: &str, model: &Model, has_effect: bool) -> Foreign {
    let attributes = [(OPERATOR, Attr::Str(model.encode().into()))].into_iter().collect();
    Foreign { name: format!("{DIALECT}.{name}").into(), attributes, has_effect }
}
