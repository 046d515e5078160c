//! One step of arithmetic with a constant.

use litemill_ir::ops::*;
use litemill_ir::{Builder, Graph, Result, Value};

use crate::matching::{binary, feeds_step_function, unary, with_constant};

/// A factor beyond this could overflow, or its inverse underflow, when it meets another constant first.
pub const MAX_SCALE: f64 = 1e12;

/// An offset up to this may be added at another point: where it cancels, the error stays near 10⁻⁶.
pub const MAX_SHIFT: f64 = 16.0;

/// What is done to a run-time value `x`.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    /// `x * c`
    Scale(Value),
    /// `x + c`
    Shift(Value),
    /// `c - x`
    From(Value),
    /// `-x`
    Negate,
}

impl Step {
    /// `value` as a step, and what it is a step from.
    pub fn of(g: &Graph, value: Value) -> Option<(Value, Self)> {
        match g.op(g.node_of(value)?) {
            Op::Binary(Binary { function: BinaryFn::Mul, .. }) => {
                with_constant(g, value, BinaryFn::Mul).map(|(x, c)| (x, Self::Scale(c)))
            }
            Op::Binary(Binary { function: BinaryFn::Add, .. }) => {
                with_constant(g, value, BinaryFn::Add).map(|(x, c)| (x, Self::Shift(c)))
            }
            Op::Binary(_) => {
                binary(g, value, BinaryFn::Sub).filter(|&[c, _]| g.is_const(c)).map(|[c, x]| (x, Self::From(c)))
            }
            _ => unary(g, value, UnaryFn::Neg).map(|x| (x, Self::Negate)),
        }
    }

    pub fn constant(self) -> Option<Value> {
        match self {
            Self::Scale(c) | Self::Shift(c) | Self::From(c) => Some(c),
            Self::Negate => None,
        }
    }

    /// Whether doing it at another point could tip a tie in a step function after `result`. Ties come of round
    /// numbers, which a factor for each channel is not.
    pub fn may_break_tie(self, g: &Graph, result: Value) -> bool {
        matches!(self, Self::Scale(factor) if g.splat(factor).is_some()) && feeds_step_function(g, result)
    }

    /// The same step with what `change` makes of its constant.
    pub fn map(self, change: impl FnOnce(Value) -> Result<Value>) -> Result<Self> {
        Ok(match self {
            Self::Scale(c) => Self::Scale(change(c)?),
            Self::Shift(c) => Self::Shift(change(c)?),
            Self::From(c) => Self::From(change(c)?),
            Self::Negate => self,
        })
    }

    pub fn apply(self, b: &mut Builder, x: Value) -> Result<Value> {
        b.emit(match self {
            Self::Scale(c) => x * c,
            Self::Shift(c) => x + c,
            Self::From(c) => c - x,
            Self::Negate => -x,
        })
    }
}
