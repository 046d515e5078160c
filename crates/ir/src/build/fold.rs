//! Decides what need not be a node: small constants, known elements, and operators that change nothing.

use super::Builder;
use crate::graph::Fact;
use crate::infer::infer;
use crate::ops::*;
use crate::{DType, Dim, Graph, Node, Result, Tensor, Value, Values, eval};

/// Constants up to this size are computed at once. Larger ones wait until the file is written.
const EAGER_BYTES: usize = 16 << 10;

/// A constant may grow to this size, or to [`GROWTH`] times its operands. Beyond that it is cheaper to compute at run
/// time than to store.
const FREE_GROWTH_BYTES: usize = 64 << 10;
const GROWTH: usize = 2;

/// The runtime holds no larger tensor, so nothing is gained by folding one.
const MAX_CONSTANT_BYTES: usize = u32::MAX as usize;

impl Builder<'_> {
    /// The results of `op`, if they can be had without a node for it.
    pub(super) fn fold(&mut self, op: &Op, operands: &[Value], facts: &[Fact]) -> Option<Values> {
        if is_identity(self, op, operands, facts) {
            return Some(operands[..1].into());
        }
        let tensors = known_elements(facts).or_else(|| evaluate_small(self, op, operands, facts))?;
        Some(tensors.into_iter().map(|tensor| self.tensor(tensor)).collect())
    }
}

/// A `Dequantize` can be evaluated, but the point of it is that the file holds its operand.
fn may_fold(kind: OpKind) -> bool {
    kind.is_foldable() && kind != OpKind::Dequantize
}

/// Marks the results as constant if they can be computed when the file is written, and are worth storing.
pub(super) fn mark_constant(g: &Graph, op: &Op, operands: &[Value], facts: &mut [Fact]) {
    if !may_fold(op.kind()) || !operands.iter().all(|&operand| g.is_const(operand)) {
        return;
    }
    let given: usize = operands.iter().filter_map(|&operand| g.shape(operand).element_count()).sum();
    let is_worth_storing = |fact: &Fact| {
        fact.ty.byte_count().is_some_and(|bytes| {
            bytes <= FREE_GROWTH_BYTES
                || (bytes <= MAX_CONSTANT_BYTES && bytes / fact.ty.dtype.size() <= GROWTH * given)
        })
    };
    let is_const = op.kind() == OpKind::Const || facts.iter().all(is_worth_storing);
    facts.iter_mut().for_each(|fact| fact.is_const = is_const);
}

fn known_elements(facts: &[Fact]) -> Option<Vec<Tensor>> {
    let tensor = |fact: &Fact| {
        let elements = fact.elements.as_ref()?.iter().map(Dim::fixed).collect::<Option<Vec<_>>>()?;
        Tensor::from_i64s(fact.ty.dtype, &fact.ty.shape.sizes()?, elements).ok()
    };
    facts.first().and(facts.iter().map(tensor).collect())
}

fn evaluate_small(g: &Graph, op: &Op, operands: &[Value], facts: &[Fact]) -> Option<Vec<Tensor>> {
    let kind = op.kind();
    if !may_fold(kind) || kind == OpKind::Const || !operands.iter().all(|&operand| g.is_const(operand)) {
        return None;
    }
    let is_small = |bytes: Option<usize>| bytes.is_some_and(|bytes| bytes <= EAGER_BYTES);
    let is_free = kind.is_reshape() && g.constant(operands[0]).is_some();
    // With constant operands, a size stays open only if it depends on their elements: computing is how to learn it.
    let learns_shape = facts.iter().any(|fact| fact.ty.byte_count().is_none());
    let is_cheap = facts.iter().all(|fact| is_small(fact.ty.byte_count()))
        && operands.iter().all(|&operand| g.constant(operand).is_some() && is_small(g.ty(operand).byte_count()));
    if !(is_free || is_cheap || learns_shape && is_bounded(g, op, operands)) {
        return None;
    }
    let arguments = operands.iter().map(|&operand| g.evaluate(operand).ok()).collect::<Option<Vec<_>>>()?;
    eval::apply(op, &arguments).ok()
}

/// Whether a result whose shape is open stays in proportion to the constants that it is made from.
fn is_bounded(g: &Graph, op: &Op, operands: &[Value]) -> bool {
    const MAX_RANGE: f64 = (1 << 20) as f64;
    match op {
        Op::NonZero(_) | Op::Unique(_) | Op::DynamicReduce(_) | Op::DynamicTranspose(_) => true,
        Op::Range(_) => match [0, 1, 2].map(|slot| g.splat(operands[slot])) {
            [Some(start), Some(limit), Some(step)] => (limit - start) / step <= MAX_RANGE,
            _ => false,
        },
        _ => false,
    }
}

/// Whether the one result of `op` is its first operand.
fn is_identity(g: &Graph, op: &Op, operands: &[Value], facts: &[Fact]) -> bool {
    let (Some(&x), [Fact { ty, .. }]) = (operands.first(), facts) else { return false };
    let keeps_shape = || ty.shape.is_same(g.shape(x));
    match op {
        Op::Cast(Cast { to }) | Op::Bitcast(Bitcast { to }) => *to == g.dtype(x),
        Op::Unary(Unary { function: UnaryFn::Real | UnaryFn::Conj }) => !g.dtype(x).is_complex(),
        Op::ExpandDims(ExpandDims { axes })
        | Op::Squeeze(Squeeze { axes })
        | Op::Reverse(Reverse { axes })
        | Op::Reduce(Reduce { axes, .. }) => axes.is_empty(),
        Op::Transpose(Transpose { permutation }) => permutation.is_sorted(),
        Op::Dilate(Dilate { factors }) => factors.iter().all(|&factor| factor == 1),
        Op::Concat(_) => operands.len() == 1,
        Op::Split(Split { count, .. }) => *count == 1,
        Op::Slice(_) => g.splat(operands[3]) == Some(1.0) && keeps_shape() || g.rank(x) == Some(0),
        Op::Reshape(_) | Op::Broadcast(_) | Op::Tile(_) | Op::DynamicSlice(_) | Op::Pad(_) | Op::MirrorPad(_) => {
            keeps_shape()
        }
        Op::Binary(Binary { function, activation: Activation::None }) if ty.dtype == DType::I32 => {
            // Index arithmetic with its neutral element is common enough in lowerings to be dropped at once.
            let neutral = match function {
                BinaryFn::Add | BinaryFn::Sub => 0.0,
                BinaryFn::Mul | BinaryFn::FloorDiv => 1.0,
                _ => return false,
            };
            g.splat(operands[1]) == Some(neutral) && keeps_shape()
        }
        _ => false,
    }
}

impl Graph {
    /// Infers the results of `node` again, and gives values to replace them with if it now folds.
    pub fn refresh(&mut self, node: Node) -> Result<Option<Values>> {
        if matches!(self.kind(node), OpKind::Foreign | OpKind::Const | OpKind::Yield) {
            return Ok(None);
        }
        let (op, operands) = (self.op(node).clone(), Values::from(self.operands(node)));
        let mut facts = infer(self, &op, &operands, self.regions(node))?;
        for (fact, &result) in facts.iter_mut().zip(self.results(node)) {
            fact.ty = fact.ty.clone().completed_by(self.ty(result));
        }
        if let Some(results) = Builder::before(self, node).fold(&op, &operands, &facts) {
            return Ok(Some(results));
        }
        mark_constant(self, &op, &operands, &mut facts);
        for (fact, result) in facts.into_iter().zip(Values::from(self.results(node))) {
            self.set_fact(result, fact);
        }
        Ok(None)
    }
}
