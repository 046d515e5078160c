//! What the operators before a value say about its elements.

use super::{Graph, Value};
use crate::ops::*;

/// How many operators before a value are looked at.
const MAX_STEPS: usize = 4;

impl Graph {
    /// An interval that holds every element of `value`, NaN aside.
    pub fn bounds(&self, mut value: Value) -> (f64, f64) {
        for _ in 0..MAX_STEPS {
            let Some(node) = self.node_of(value) else { break };
            match self.op(node) {
                Op::Clamp(Clamp { min, max }) if min.0 <= max.0 => return (min.0, max.0),
                Op::Unary(Unary { function: UnaryFn::Sigmoid }) | Op::Softmax(Softmax { log: false }) => {
                    return (0.0, 1.0);
                }
                Op::Unary(Unary { function: UnaryFn::Abs | UnaryFn::Square | UnaryFn::Exp })
                | Op::Binary(Binary { function: BinaryFn::SquaredDifference, activation: Activation::None })
                    if self.dtype(value).is_float() =>
                {
                    return (0.0, f64::INFINITY);
                }
                Op::ArgReduce(_) | Op::ShapeOf(_) | Op::NonZero(_) => return (0.0, f64::INFINITY),
                Op::Range(_) => match [0, 2].map(|slot| self.splat(self.operands(node)[slot])) {
                    [Some(start), Some(step)] if step > 0.0 => return (start, f64::INFINITY),
                    _ => break,
                },
                Op::Const(constant) => return constant.value.splat().map_or(Activation::None.bounds(), |n| (n, n)),
                Op::Broadcast(_) | Op::Tile(_) => {}
                Op::Pool(Pool { function: PoolFn::Max, activation: Activation::None, .. }) | Op::Transpose(_) => {}
                op if op.kind().is_reshape() => {}
                op => return op.activation().unwrap_or_default().bounds(),
            }
            value = self.operands(node)[0];
        }
        Activation::None.bounds()
    }

    /// Whether an epsilon keeps the floats of `value` from zero, and from the subnormal numbers that a CPU may take for it.
    pub fn is_positive(&self, value: Value) -> bool {
        let is_large_enough = |value| self.bounds(value).0 >= f32::MIN_POSITIVE.into();
        let Some((binary, [x, y])) = self.def::<Binary>(value) else { return is_large_enough(value) };
        [[x, y], [y, x]].into_iter().any(|[other, epsilon]| match binary.function {
            BinaryFn::Max => is_large_enough(epsilon),
            BinaryFn::Add => is_large_enough(epsilon) && self.is_sum_of_magnitudes(other),
            _ => false,
        })
    }

    /// Whether `value` is not negative, or is a reduction of what is not.
    fn is_sum_of_magnitudes(&self, mut value: Value) -> bool {
        let passes_sign_on = |kind: OpKind| kind.is_reshape() || matches!(kind, OpKind::Reduce | OpKind::DynamicReduce);
        for _ in 0..MAX_STEPS {
            let Some(node) = self.node_of(value).filter(|&node| passes_sign_on(self.kind(node))) else { break };
            value = self.operands(node)[0];
        }
        self.bounds(value).0 >= 0.0
    }
}
