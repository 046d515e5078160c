//! Clamps that the operator before them can apply.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{DType, Graph, Node, Value, Values, require};

use crate::axes::rebuilt;

/// How many reshapes and transposes may lie between an operator and its activation.
const MAX_MOVES: usize = 3;

/// Whether every runtime applies the activation of `node`.
pub(super) fn takes_activation(g: &Graph, node: Node) -> bool {
    match g.op(node) {
        _ if g.dtype(g.results(node)[0]) != DType::F32 => false,
        Op::Binary(Binary { function, .. }) => {
            matches!(function, BinaryFn::Add | BinaryFn::Sub | BinaryFn::Mul | BinaryFn::Div)
        }
        op => op.activation().is_some(),
    }
}

/// relu(conv(x))  →  conv(x) with the activation relu, also across reshapes and transposes.
pub fn fuse_activation(g: &Graph, root: Value) -> Option<Edit> {
    let (clamp, [mut y]) = g.def::<Clamp>(root)?;
    let mut moves = Vec::new();
    let node = loop {
        let node = g.node_of(y).filter(|_| g.has_one_use(y))?;
        if moves.len() == MAX_MOVES || !(g.kind(node).is_reshape() || g.kind(node) == OpKind::Transpose) {
            break node;
        }
        moves.push((y, g.operands(node)[0]));
        y = g.operands(node)[0];
    };
    require!(takes_activation(g, node) && clamp.min.0 <= clamp.max.0);
    let (mut op, operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    let activation = op.activation_mut()?;
    let (low, high) = activation.bounds();
    *activation = Activation::from_bounds(low.max(clamp.min.0), high.min(clamp.max.0))?;
    replace(move |b| {
        let fused = b.apply(op, &operands)?;
        moves.into_iter().try_rfold(fused, |new, (value, old)| rebuilt(b, value, old, new))
    })
}
