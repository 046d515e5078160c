//! Builds a subgraph's operators in their order, where it is called.

use litemill_ir::ops::{AssignVar, ReadVar, RoundDynamic};
use litemill_ir::tensor::element_count;
use litemill_ir::{
    Builder, DType, Error, Name, Origin, Result, Tensor, Type, Value, Values, Variable, ensure, kernels,
};
use rustc_hash::FxHashSet;

use super::site::Site;
use super::tensors::{dtype, is_quantized, sizes};
use super::{Importer, Purpose, builtins, damaged, entry};
use crate::schema::{self, BuiltinOperator as B, FullyConnectedOptions, Operator, OperatorCode, SubGraph, TensorType};

/// A state is written out as zeros, of which the file holds none.
const MAX_STATE: usize = 1 << 24;

/// The steps that one call of `subgraph` takes.
pub(super) fn size(subgraph: &SubGraph) -> usize {
    1 + subgraph.tensors.len() + subgraph.operators.len()
}

/// One call of a subgraph.
pub(super) struct Frame<'m> {
    number: i32,
    pub subgraph: &'m SubGraph,
    /// The value of each tensor that was given or has been computed.
    values: Vec<Option<Value>>,
}

impl<'m> Frame<'m> {
    pub fn tensor(&self, index: i32) -> Result<&'m schema::Tensor> {
        entry(&self.subgraph.tensors, index, "tensor")
    }

    pub fn is_computed(&self, index: i32) -> bool {
        self.values.get(index as usize).is_some_and(Option::is_some)
    }

    pub fn set(&mut self, index: i32, value: Value) -> Result<()> {
        self.tensor(index)?;
        self.values[index as usize] = Some(value);
        Ok(())
    }

    /// What the tensor `index`, which keeps its elements between runs, is known by.
    pub fn state_name(&self, index: i32) -> String {
        format!("state_{}_{index}", self.number)
    }
}

impl<'m> Importer<'m> {
    /// The results of the subgraph `number` for `arguments`.
    pub(super) fn call(&mut self, b: &mut Builder, number: i32, arguments: &[Value]) -> Result<Values> {
        let SubGraph { inputs, outputs, .. } = entry(&self.model.subgraphs, number, "subgraph")?;
        if inputs.len() != arguments.len() {
            return Err(damaged(format!("subgraph {number} takes {} inputs, not {}", inputs.len(), arguments.len())));
        }
        self.part(b, number, inputs, arguments, outputs, false)
    }

    /// The tensors `outputs` of the subgraph `number`, when its tensors `inputs` hold `arguments`.
    pub(super) fn part(
        &mut self,
        b: &mut Builder,
        number: i32,
        inputs: &[i32],
        arguments: &[Value],
        outputs: &[i32],
        is_cut: bool,
    ) -> Result<Values> {
        let model = self.model;
        let subgraph = entry(&model.subgraphs, number, "subgraph")?;
        self.budget.enter(size(subgraph))?;
        let mut frame = Frame { number, subgraph, values: vec![None; subgraph.tensors.len()] };
        let feed = |frame: &mut Frame| inputs.iter().zip(arguments).try_for_each(|(&at, &value)| frame.set(at, value));
        feed(&mut frame)?;
        for operator in if is_cut { between(subgraph, inputs, outputs) } else { subgraph.operators.iter().collect() } {
            let code = entry(&model.operator_codes, operator.opcode_index, "operator code")?;
            let name = operator.outputs.first().and_then(|&output| frame.tensor(output).ok()).map_or("", |it| &it.name);
            let origin = Origin::new(name, code.name(), (number > 0).then(|| subgraph.name.as_str().into()));
            b.set_origin(origin.clone());
            self.operator(b, &mut frame, operator, code).map_err(|error| error.at(&origin))?;
            if is_cut {
                feed(&mut frame)?;
            }
        }
        self.budget.leave();
        self.values(b, &frame, outputs)
    }

    fn operator(
        &mut self,
        b: &mut Builder,
        frame: &mut Frame<'m>,
        operator: &Operator,
        code: &OperatorCode,
    ) -> Result<()> {
        let builtin = code.builtin();
        let results = match (self.control(b, frame, operator, builtin)?, self.purpose) {
            (Some(results), _) => results,
            (None, Purpose::Evaluate) => self.lower(b, frame, operator, builtin)?,
            (None, Purpose::Convert) => {
                let is_plain = self.is_plain(frame, operator, builtin)?;
                match is_plain.then(|| b.attempt(|b| self.lower(b, frame, operator, builtin))) {
                    Some(Ok(results)) => results,
                    // The core operators don't cover this use of the builtin, so the runtime's kernel goes on doing it.
                    _ => return self.carry(b, frame, operator, code),
                }
            }
        };
        if results.len() != operator.outputs.len() {
            return Err(damaged(format!("the operator has {} outputs, not {}", results.len(), operator.outputs.len())));
        }
        operator.outputs.iter().zip(results).try_for_each(|(&index, value)| self.write(b, frame, index, value))
    }

    /// Whether the core form of `operator` is exact, and would be written with the same kind of kernel.
    fn is_plain(&self, frame: &Frame, operator: &Operator, builtin: B) -> Result<bool> {
        for &index in operator.inputs.iter().chain(&operator.outputs).filter(|&&index| index != -1) {
            let tensor = frame.tensor(index)?;
            if is_quantized(tensor)
                || tensor.is_variable
                || tensor.sparsity.is_some()
                || tensor.r#type == TensorType::INT4
            {
                return Ok(false);
            }
        }
        Ok(match builtin {
            B::DEQUANTIZE => !operator.inputs.iter().any(|&input| frame.is_computed(input)),
            B::SPARSE_TO_DENSE => false,
            _ => true,
        })
    }

    /// The core form of `operator`. Where it is quantized, that is on the numbers which its tensors stand for.
    fn lower(&self, b: &mut Builder, frame: &Frame, operator: &Operator, builtin: B) -> Result<Values> {
        let is_raw = matches!(builtin, B::CAST | B::BITCAST | B::RESHAPE | B::SQUEEZE | B::EXPAND_DIMS | B::DENSIFY);
        let grid = |index: i32| if is_raw { Ok(None) } else { self.grid(frame.subgraph, frame.tensor(index)?) };
        let mut inputs = Vec::new();
        for &index in &operator.inputs {
            let stored = (index != -1).then(|| self.value(b, frame, index)).transpose()?;
            inputs.push(match stored {
                Some(stored) => Some(grid(index)?.map_or(Ok(stored), |grid| b.dequantize(stored, grid))?),
                None => None,
            });
        }
        if let (B::FULLY_CONNECTED | B::CONV_2D, &[x, w, ..], Some(Some(input))) =
            (builtin, &operator.inputs[..], inputs.first_mut())
            && let (None, Some(weights)) = (grid(x)?, grid(w)?)
        {
            // A hybrid kernel rounds its input as well.
            let is_symmetric = !FullyConnectedOptions::of(&operator.builtin_options).asymmetric_quantize_inputs;
            let (span, symmetric) =
                if builtin == B::CONV_2D { (3, weights.uniform().is_some()) } else { (1, is_symmetric) };
            *input = b.apply(RoundDynamic { span, symmetric }, &[*input])?;
        }
        let first = operator.outputs.first().map(|&output| frame.tensor(output)).transpose()?;
        let result = first.map_or(Ok(DType::F32), |tensor| dtype(tensor.r#type))?;
        let site =
            Site { builtin, options: &operator.builtin_options, inputs, result, result_count: operator.outputs.len() };
        let mut results = builtins::lower(b, &site)?;

        let stored = |b: &mut Builder, value: Value, index: i32| match grid(index)? {
            Some(grid) => b.quantize(value, grid),
            None => b.cast(value, dtype(frame.tensor(index)?.r#type)?),
        };
        // A recurrent layer gives its new states after its outputs.
        let is_state = |&&index: &&i32| frame.tensor(index).is_ok_and(|tensor| tensor.is_variable);
        let states = results.split_off(operator.outputs.len().min(results.len()));
        for (state, &index) in states.into_iter().zip(operator.inputs.iter().filter(is_state)) {
            let state = stored(b, state, index)?;
            b.apply_many(AssignVar { variable: frame.state_name(index).into() }, &[state])?;
        }
        results.into_iter().zip(&operator.outputs).map(|(value, &index)| stored(b, value, index)).collect()
    }

    pub(super) fn values(&self, b: &mut Builder, frame: &Frame, indices: &[i32]) -> Result<Values> {
        indices.iter().map(|&index| self.value(b, frame, index)).collect()
    }

    /// What the tensor `index` holds by now.
    pub(super) fn value(&self, b: &mut Builder, frame: &Frame, index: i32) -> Result<Value> {
        let tensor = frame.tensor(index)?;
        if let Some(value) = frame.values[index as usize].filter(|_| !tensor.is_variable) {
            return Ok(value);
        }
        if tensor.is_variable {
            let variable = self.state(b, frame, index)?;
            return b.apply(ReadVar { variable }, &[]);
        }
        if !self.has_data(tensor)? && !tensor.shape.contains(&0) {
            let error = Error::new(format!("the tensor `{}` is read, but nothing gives it a value", tensor.name));
            return Err(error.help("name it in `--inputs`, or check that the file is whole"));
        }
        Ok(b.tensor(self.elements(tensor)?))
    }

    fn write(&self, b: &mut Builder, frame: &mut Frame, index: i32, value: Value) -> Result<()> {
        if !frame.tensor(index)?.is_variable {
            return frame.set(index, value);
        }
        let variable = self.state(b, frame, index)?;
        b.apply_many(AssignVar { variable }, &[value]).map(drop)
    }

    /// The variable that stands for the tensor `index`, which keeps its elements between runs and starts at zero.
    fn state(&self, b: &mut Builder, frame: &Frame, index: i32) -> Result<Name> {
        let (tensor, name) = (frame.tensor(index)?, Name::from(frame.state_name(index)));
        ensure!(self.purpose == Purpose::Evaluate, "the state `{}` can't be passed to or from a subgraph", tensor.name);
        if b.variable(&name).is_err() {
            let sizes = sizes(tensor)?;
            let is_small = element_count(&sizes).is_some_and(|count| count <= MAX_STATE);
            ensure!(is_small, "the state `{}` passes the limit of {MAX_STATE} elements", tensor.name);
            let zeros = kernels::zeros(DType::F32, &sizes)?;
            let initial: Tensor = match self.grid(frame.subgraph, tensor)? {
                Some(grid) => kernels::quantize(&zeros, &grid, kernels::Rounding::Nearest)?,
                None => kernels::cast(&zeros, dtype(tensor.r#type)?)?,
            };
            let ty = Type::tensor(initial.dtype(), self.declared_type(tensor)?.shape);
            b.graph_mut().variables_mut().insert(name.clone(), Variable { ty, initial: Some(initial) });
        }
        Ok(name)
    }
}

/// The operators that lead from the tensors `inputs` to `outputs`, and those that change state.
fn between<'m>(subgraph: &'m SubGraph, inputs: &[i32], outputs: &[i32]) -> Vec<&'m Operator> {
    let (given, mut needed): (FxHashSet<_>, FxHashSet<_>) =
        (inputs.iter().collect(), outputs.iter().copied().collect());
    let mut operators = Vec::new();
    for operator in subgraph.operators.iter().rev() {
        if operator.outputs.is_empty() || operator.outputs.iter().any(|it| needed.contains(it) && !given.contains(it)) {
            needed.extend(&operator.inputs);
            operators.push(operator);
        }
    }
    operators.reverse();
    operators
}
