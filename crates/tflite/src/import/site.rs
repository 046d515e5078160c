//! One use of a builtin, as its lowering sees it.

use litemill_ir::ops::Activation;
use litemill_ir::{Builder, DType, Error, Result, Value, bail};

use crate::schema::{ActivationFunctionType as A, BuiltinOperator, BuiltinOptions};

pub(super) struct Site<'a> {
    pub builtin: BuiltinOperator,
    pub options: &'a BuiltinOptions,
    pub inputs: Vec<Option<Value>>,
    /// The type of the first output.
    pub result: DType,
    pub result_count: usize,
}

impl Site<'_> {
    pub fn optional(&self, slot: usize) -> Option<Value> {
        self.inputs.get(slot).copied().flatten()
    }

    /// The first `N` inputs.
    pub fn take<const N: usize>(&self) -> Result<[Value; N]> {
        let values: Vec<Value> = (0..N).map_while(|slot| self.optional(slot)).collect();
        values.try_into().map_err(|_| Error::new(format!("the operator needs {N} inputs")))
    }

    pub fn all(&self) -> Vec<Value> {
        self.inputs.iter().copied().flatten().collect()
    }
}

pub(super) fn natural(number: impl Into<i64>) -> Result<usize> {
    let number = number.into();
    usize::try_from(number).map_err(|_| Error::new(format!("{number} can't be a size, a step or an axis")))
}

pub(super) fn naturals(numbers: &[i32]) -> Result<Vec<usize>> {
    numbers.iter().map(|&number| natural(number)).collect()
}

/// The elements of an operand that the core operator has as an attribute.
pub(super) fn known(b: &Builder, value: Value) -> Result<Vec<i64>> {
    Ok(b.evaluate(value)?.to_i64s()?)
}

pub(super) fn known_number(b: &Builder, value: Value) -> Result<i64> {
    match known(b, value)?[..] {
        [number] => Ok(number),
        _ => bail!("expected one number, found {}", b.ty(value)),
    }
}

/// The axis `number`, which may count from the back, of `x` once it has `added` more.
pub(super) fn axis(b: &Builder, x: Value, number: impl Into<i64>, added: usize) -> Result<usize> {
    let number = number.into();
    natural(if number < 0 { number + (b.known_rank(x)? + added) as i64 } else { number })
}

/// The distinct axes of `x` among `numbers`, ascending.
pub(super) fn axes(b: &Builder, x: Value, numbers: Vec<i64>) -> Result<Vec<usize>> {
    let axes = numbers.into_iter().map(|number| axis(b, x, number, 0));
    Ok(axes.collect::<Result<std::collections::BTreeSet<_>>>()?.into_iter().collect())
}

pub(super) fn activation(function: A) -> Result<Activation> {
    Ok(match function {
        A::NONE => Activation::None,
        A::RELU => Activation::Relu,
        A::RELU6 => Activation::Relu6,
        A::RELU_N1_TO_1 => Activation::Relu1,
        other => bail!("the fused activation {other} is not supported"),
    })
}
