//! How each operator works on a tensor whose axes are in another order.

use std::ops::Range;

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, Graph, Node, Result, Value, Values, require};

use crate::axes::{inverse, permuted};

/// The operands of `node` that hold its data, if it keeps their rank and can work in any order of axes.
pub fn data_slots(g: &Graph, node: Node) -> Option<Range<usize>> {
    let operands = g.operands(node);
    let result = *g.results(node).first()?;
    require!(g.rank(result)? >= 2 && !g.is_const(result));
    let slots = match g.op(node) {
        op if op.kind().is_elementwise() => 0..operands.len(),
        Op::Concat(_) => 0..operands.len(),
        Op::Split(_) | Op::Reverse(_) | Op::Cumulative(_) | Op::Reduce(Reduce { keep_dims: true, .. }) => 0..1,
        Op::Gather(Gather { batch_dims: 0, .. }) if g.rank(operands[1]) == Some(1) => 0..1,
        op => {
            let per_axis = per_axis_slots(op);
            require!(!per_axis.is_empty() && operands[per_axis].iter().all(|&operand| g.is_const(operand)));
            0..1
        }
    };
    operands[slots.clone()].iter().all(|&operand| g.rank(operand).is_some()).then_some(slots)
}

/// The operands that have a row for each axis.
fn per_axis_slots(op: &Op) -> Range<usize> {
    match op {
        Op::Pad(_) | Op::MirrorPad(_) | Op::Tile(_) => 1..2,
        Op::DynamicSlice(_) => 1..3,
        Op::Slice(_) => 1..4,
        _ => 0..0,
    }
}

/// `op`, for an operand that has been transposed by `order`.
fn reordered_op(op: &Op, order: &[usize]) -> Op {
    let (mut op, position) = (op.clone(), inverse(order));
    match &mut op {
        Op::Concat(Concat { axis })
        | Op::Split(Split { axis, .. })
        | Op::Cumulative(Cumulative { axis, .. })
        | Op::ArgReduce(ArgReduce { axis, .. })
        | Op::Gather(Gather { axis, .. }) => *axis = position[*axis],
        Op::Reverse(Reverse { axes }) | Op::Reduce(Reduce { axes, .. }) | Op::Squeeze(Squeeze { axes }) => {
            *axes = permuted(&position, axes).into_iter().sorted().collect();
        }
        _ => {}
    }
    op
}

/// Builds `node` on `data`, which has been transposed by `order`.
pub fn build_reordered(b: &mut Builder, node: Node, data: &[Value], order: &[usize]) -> Result<Values> {
    let mut operands = Values::from(b.operands(node));
    operands[..data.len()].copy_from_slice(data);
    for slot in per_axis_slots(b.op(node)) {
        let rows = b.vector(order)?;
        operands[slot] = b.gather(operands[slot], rows, 0)?;
    }
    b.apply_many(reordered_op(b.op(node), order), &operands)
}

/// For a `node` that drops axes of an operand transposed by `order`: the order that this leaves its result in.
pub fn order_after_dropping(g: &Graph, node: Node, order: &[usize]) -> Option<Vec<usize>> {
    let dropped = match g.op(node) {
        Op::Reduce(Reduce { axes, keep_dims: false, .. }) | Op::Squeeze(Squeeze { axes }) => &axes[..],
        Op::ArgReduce(ArgReduce { axis, .. }) => std::slice::from_ref(axis),
        _ => return None,
    };
    let renumbered = |&axis: &usize| axis - dropped.iter().filter(|&&gone| gone < axis).count();
    Some(order.iter().filter(|axis| !dropped.contains(axis)).map(renumbered).collect())
}
