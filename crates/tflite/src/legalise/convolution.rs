//! Convolutions and dense layers.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Graph, Value, Values, require, rule};

use crate::export::layers::groups;

pub(super) const RULES: &[Rule] =
    &[rule!(filter_layout: Conv | ConvTranspose), rule!(bias_as_vector: Conv | ConvTranspose | Dense)];

/// Gives a filter the order of axes that its builtin wants.
fn filter_layout(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (mut op, mut operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    let (x, w) = (operands[0], operands[1]);
    let (wanted, rank, layout) = match &mut op {
        Op::Conv(conv) => {
            let rank = conv.strides.len() + 2;
            let is_depthwise = g.size(w, conv.layout.input_axis(rank)) == Some(1)
                && g.size(w, conv.layout.output_axis(rank)).is_some()
                && groups(g, conv, x, w).is_some_and(|groups| groups > 1);
            let wanted = match rank {
                5 => FilterLayout::WindowInOut,
                _ if is_depthwise => FilterLayout::InWindowOut,
                _ => FilterLayout::OutWindowIn,
            };
            (wanted, rank, &mut conv.layout)
        }
        Op::ConvTranspose(conv) => {
            let rank = conv.strides.len() + 2;
            (if rank == 5 { FilterLayout::WindowOutIn } else { FilterLayout::OutWindowIn }, rank, &mut conv.layout)
        }
        _ => return None,
    };
    require!(*layout != wanted);
    let permutation = std::mem::replace(layout, wanted).permutation_to(wanted, rank);
    replace(move |b| {
        operands[1] = b.transpose(w, permutation)?;
        b.apply(op, &operands)
    })
}

/// A scalar bias becomes a vector, unless it is zero and the builtin can do without one.
fn bias_as_vector(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (op, mut operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    let (w, bias) = (operands[1], operands[2]);
    require!(g.rank(bias) == Some(0) && (op.kind() == OpKind::Conv || g.splat(bias) != Some(0.0)));
    let output_axis = match &op {
        Op::Conv(Conv { layout, strides, .. }) | Op::ConvTranspose(ConvTranspose { layout, strides, .. }) => {
            layout.output_axis(strides.len() + 2)
        }
        _ => 0,
    };
    replace(move |b| {
        let vector = b.broadcast(bias, [w.size(output_axis)])?;
        // XNNPACK takes only a constant.
        operands[2] = if b.is_const(bias) && b.sizes(vector).is_some() { b.force_constant(vector)? } else { vector };
        b.apply(op, &operands)
    })
}
