//! One step of arithmetic with a constant.

use litemill_ir::ops::*;
use litemill_ir::{Builder, Graph, Result, Value};

use crate::constants::magnitude;
use crate::matching::{feeds_step_function, unary};

/// A factor beyond this could overflow, or its inverse underflow, when it meets another constant first.
pub const MAX_SCALE: f64 = 1e12;

/// An offset up to this may be added at another point: where it cancels, the error stays near 10⁻⁶.
pub const MAX_SHIFT: f64 = 16.0;

/// Whether weights can be multiplied by `scale` with no fear of overflow, or of underflow in every channel.
pub fn is_moderate_scale(g: &Graph, scale: Value) -> bool {
    magnitude(g, scale).is_some_and(|most| most == 0.0 || (1.0 / MAX_SCALE..=MAX_SCALE).contains(&most))
}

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
        Self::with_activation(g, value).filter(|found| found.2.is_none()).map(|(x, step, _)| (x, step))
    }

    /// As [`of`](Self::of), for a step that may apply an activation to its result.
    pub fn with_activation(g: &Graph, value: Value) -> Option<(Value, Self, Activation)> {
        let Some((&Binary { function, activation }, [x, y])) = g.def::<Binary>(value) else {
            return unary(g, value, UnaryFn::Neg).map(|x| (x, Self::Negate, Activation::None));
        };
        let (x, step) = match (function, g.is_const(x), g.is_const(y)) {
            (BinaryFn::Mul, false, true) => (x, Self::Scale(y)),
            (BinaryFn::Mul, true, false) => (y, Self::Scale(x)),
            (BinaryFn::Add, false, true) => (x, Self::Shift(y)),
            (BinaryFn::Add, true, false) => (y, Self::Shift(x)),
            (BinaryFn::Sub, true, false) => (y, Self::From(x)),
            _ => return None,
        };
        Some((x, step, activation))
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
