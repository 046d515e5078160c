//! Models that were trained with fake quantization, which become integer operators with their trained ranges.
//!
//! An importer wraps each fake quantization's float arithmetic in a [`FAKE_QUANT`] composite. Before optimising,
//! [`claim`] turns those on activations into `Quantize` and `Dequantize`. Those on weights are inlined and folded like any
//! constant, and after legalising [`complete`] finds their grids again in the values.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::quant::{FAKE_QUANT, Quantization, Scales, Storage};
use litemill_ir::{Builder, Graph, Node, Result, Value};

use crate::plan::{computes, float_results};
use crate::rewrite::{Snapped, snap_everywhere};
use crate::{Target, weights};

/// Whether `g` quantizes some activation.
pub(crate) fn is_trained(g: &Graph) -> bool {
    g.all_nodes().into_iter().any(|node| g.kind(node) == OpKind::Quantize && computes(g, node))
}

/// Turns the fake quantizations of activations into real ones, if weights have them too: without integer kernels to
/// gain, the float arithmetic serves better, since it also rounds halves as the source does.
pub fn claim(graph: &mut Graph) -> Result<()> {
    let marked = |node| {
        let (composite, operands) =
            graph.get::<Composite>(node).filter(|(composite, _)| *composite.name == *FAKE_QUANT)?;
        Some((node, *operands.first()?, composite.attributes.optional::<Quantization>("grid").ok()?))
    };
    let marked = graph.all_nodes().into_iter().filter_map(marked).collect_vec();
    let is_product =
        |node| matches!(graph.kind(node), OpKind::Dense | OpKind::Conv | OpKind::ConvTranspose | OpKind::MatMul);
    if !marked.iter().any(|&(_, x, _)| graph.is_const(x)) || !graph.all_nodes().into_iter().any(is_product) {
        return Ok(());
    }
    for (node, _, grid) in marked {
        let x = graph.operands(node)[0];
        if let Some(grid) = grid.filter(|_| !graph.is_const(x)) {
            let mut b = Builder::before(graph, node);
            let stored = b.quantize(x, grid.clone())?;
            let snapped = b.dequantize(stored, grid)?;
            graph.replace_uses(graph.results(node)[0], snapped);
            graph.erase(node);
        }
    }
    Ok(())
}

/// Stores the weights that lie on a grid, and carries grids across the operators that have none of their own.
pub fn complete(graph: &mut Graph, target: Target) -> Result<()> {
    if !is_trained(graph) {
        return Ok(());
    }
    let nodes = graph.all_nodes().into_iter().filter(|&node| computes(graph, node)).collect_vec();
    nodes.iter().try_for_each(|&node| store_weights(graph, node))?;
    let mut spreader = Spreader { target, snapped: Snapped::default() };
    nodes.iter().try_for_each(|&node| spreader.forward(graph, node))?;
    nodes.iter().rev().try_for_each(|&node| spreader.backward(graph, node))?;
    graph.erase_all_dead();
    Ok(())
}

fn store_weights(graph: &mut Graph, node: Node) -> Result<()> {
    let Some(slot) = weights::slot(graph, node) else { return Ok(()) };
    let weights = graph.operands(node)[slot.operand];
    let Some(grid) = weights::recover(&graph.evaluate(weights)?, slot.axis)? else { return Ok(()) };
    let snapped = Snapped::default().get(graph, weights, &grid)?;
    graph.set_operand(node, slot.operand, snapped);
    Ok(())
}

struct Spreader {
    target: Target,
    snapped: Snapped,
}

/// Whether `node` gives new numbers, which would be rounded, and not only some of those that it is given.
fn averages(g: &Graph, node: Node) -> bool {
    matches!(
        g.op(node),
        Op::Pool(Pool { function: PoolFn::Average, .. })
            | Op::Resize(Resize { interpolation: Interpolation::Bilinear, .. })
    )
}

/// Whether the results of `node` are rounded anyway before anything but a reshape sees them.
fn is_rounded_next(g: &Graph, node: Node) -> bool {
    let mut value = g.results(node)[0];
    while let [usage] = g.uses(value)
        && g.kind(usage.node).is_reshape()
    {
        value = g.results(usage.node)[0];
    }
    g.only_quantized(value).is_some()
}

impl Spreader {
    /// Gives the results of `node` the grid that its kernel makes them on, if its operands are quantized.
    fn forward(&mut self, graph: &mut Graph, node: Node) -> Result<()> {
        let (g, operands) = (&*graph, graph.operands(node));
        let Some(first) = operands.iter().find_map(|&operand| Some(g.dequantized(operand)?.1)) else { return Ok(()) };
        let Some(kernel) = (self.target.integer_kernel)(g, node, first.storage) else { return Ok(()) };
        let mut grids = kernel.slots.iter().map(|&slot| g.dequantized(operands[slot]).map(|(_, grid)| grid));
        let grid = match kernel.scales {
            Scales::Shared if first.uniform().is_some() && grids.all(|grid| grid == Some(first)) => first.clone(),
            Scales::Result { scale, zero_point } => Quantization::per_tensor(first.storage, scale, zero_point),
            _ => return Ok(()),
        };
        let is_exact = kernel.scales == Scales::Shared && !averages(g, node);
        if is_exact || is_rounded_next(g, node) {
            for result in float_results(g, node).collect_vec() {
                if graph.only_quantized(result).is_none_or(|(_, to)| *to != grid) {
                    snap_everywhere(graph, result, &grid)?;
                }
            }
        }
        Ok(())
    }

    /// Rounds the operands of a `node` that only moves or picks them, if its result is rounded: it comes to the same.
    fn backward(&mut self, graph: &mut Graph, node: Node) -> Result<()> {
        let &[result] = graph.results(node) else { return Ok(()) };
        let Some(grid) = graph.only_quantized(result).map(|(_, grid)| grid.clone()) else { return Ok(()) };
        let kernel = (self.target.integer_kernel)(graph, node, grid.storage);
        let Some(kernel) = kernel.filter(|kernel| kernel.scales == Scales::Shared && !averages(graph, node)) else {
            return Ok(());
        };
        // A uint8 concatenation rescales by itself.
        for slot in kernel.slots.into_iter().filter(|_| grid.uniform().is_some() && grid.storage != Storage::Uint8) {
            let operand: Value = graph.operands(node)[slot];
            let snapped = self.snapped.get(graph, operand, &grid)?;
            graph.set_operand(node, slot, snapped);
        }
        Ok(())
    }
}
