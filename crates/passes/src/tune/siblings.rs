//! Layers that read one input, as one layer whose result is cut up again.
//!
//! The arithmetic stays the same and the cutting is a copy, so this pays only where the kernels would idle.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Graph, Node, Result, Value, Values, require};
use rustc_hash::FxHashSet;

use crate::fuse::Layer;
use crate::matching::last_dim;

/// XNNPACK splits a tensor into no more parts.
const MAX_SIBLINGS: usize = 4;

/// The siblings are looked for among at most this many users.
const MAX_USERS: usize = 16;

/// The kernels compute this many outputs at once on Arm, and a multiple of it on x86.
const TILE: usize = 8;

/// With fewer weights for each output, copying a result costs much of what computing it did.
const MIN_DEPTH: usize = 64;

/// On one row, layers with this many weights in all take little longer than their calls do.
const MAX_CHEAP_WEIGHTS: usize = 64 << 10;

/// Merges layers that leave their last tile of outputs mostly empty, and the small gates of a recurrent cell.
pub fn merge_layers(graph: &mut Graph) -> Result<()> {
    let mut passed = vec![false; graph.node_capacity()];
    for node in graph.all_nodes() {
        if let Some(siblings) = siblings(graph, node, &passed).filter(|siblings| pays(graph, siblings) == Some(true)) {
            for sibling in &siblings[1..] {
                hoist(graph, [sibling.weights, sibling.bias], node, &mut passed);
            }
            let parts = merged(&mut Builder::before(graph, node), &siblings)?;
            for (sibling, part) in siblings.iter().zip(parts) {
                graph.replace_uses(sibling.result, part);
            }
            let replaced = siblings.iter().filter_map(|sibling| graph.node_of(sibling.result)).collect_vec();
            graph.erase_dead(replaced);
        }
        passed[node.index()] = true;
    }
    Ok(())
}

/// The layer of `node`, and the later ones that differ from it only in their weights.
fn siblings(g: &Graph, node: Node, passed: &[bool]) -> Option<Vec<Layer>> {
    require!(matches!(g.kind(node), OpKind::Dense | OpKind::Conv) && g.parent(node).is_some());
    let mergeable = |node: Node| {
        let layer = Layer::of(g, g.results(node)[0])?;
        (layer.owns_weights(g) && layer.groups(g)? == 1 && g.dtype(layer.x) == DType::F32).then_some(layer)
    };
    let users = g.uses(g.operands(node)[0]);
    require!((2..=MAX_USERS).contains(&users.len()));
    let first = mergeable(node)?;
    let is_later = |other: Node| other != node && passed.get(other.index()) == Some(&false);
    let is_alike = |&other: &Node| is_later(other) && g.parent(other) == g.parent(node) && g.op(other) == g.op(node);
    let window = |layer: &Layer| {
        let mut sizes = g.sizes(layer.weights)?;
        sizes.remove(layer.output_axis());
        Some(sizes)
    };
    let others = users.iter().map(|usage| usage.node).filter(is_alike).sorted_by_key(|other| other.index());
    let others = others.filter_map(mergeable).filter(|other| window(other) == window(&first));
    let siblings = [first.clone()].into_iter().chain(others).take(MAX_SIBLINGS).collect_vec();
    (siblings.len() > 1).then_some(siblings)
}

fn pays(g: &Graph, siblings: &[Layer]) -> Option<bool> {
    let widths: Vec<usize> = siblings.iter().map(|layer| last_dim(g, layer.result)?.size()).collect::<Option<_>>()?;
    let (first, width) = (&siblings[0], widths.iter().sum::<usize>());
    let depth = g.shape(first.weights).element_count()?.checked_div(widths[0])?;
    let (apart, together) = (widths.iter().map(|width| width.div_ceil(TILE)).sum::<usize>(), width.div_ceil(TILE));
    let saves_tiles = depth >= MIN_DEPTH && together * 8 <= apart * 7;
    let is_one_row = g.dims(first.result)?.iter().rev().skip(1).all(|size| size.is_one());
    Some(
        !widths.contains(&0)
            && (saves_tiles || is_one_row && widths.iter().all_equal() && depth * width <= MAX_CHEAP_WEIGHTS),
    )
}

/// Moves the nodes that compute `constants` before `node`, unless they stand there already.
fn hoist(graph: &mut Graph, constants: [Value; 2], node: Node, passed: &mut [bool]) {
    let Some(region) = graph.parent(node) else { return };
    let mut pending = constants.map(|constant| (constant, false)).to_vec();
    let mut seen = FxHashSet::default();
    while let Some((value, has_operands)) = pending.pop() {
        let Some(source) = graph.node_of(value).filter(|source| passed.get(source.index()) == Some(&false)) else {
            continue;
        };
        if has_operands {
            graph.place(source, region, Some(node));
            passed[source.index()] = true;
        } else if seen.insert(source) {
            pending.push((value, true));
            pending.extend(graph.operands(source).iter().map(|&operand| (operand, false)));
        }
    }
}

/// What each of `siblings` gives, as parts of one layer's result.
fn merged(b: &mut Builder, siblings: &[Layer]) -> Result<Values> {
    let (mut whole, mut biases, mut widths) = (siblings[0].clone(), Values::new(), Vec::new());
    let axis = b.known_rank(whole.result)? - 1;
    for layer in siblings {
        widths.push(b.known_size(layer.result, axis)?);
        biases.push(b.broadcast(layer.bias, [layer.weights.size(layer.output_axis())])?);
    }
    whole.weights = b.concat(&siblings.iter().map(|layer| layer.weights).collect_vec(), whole.output_axis())?;
    whole.bias = b.concat(&biases, 0)?;
    let whole = whole.build(b)?;
    if widths.iter().all_equal() {
        return b.split(whole, axis, widths.len());
    }
    // XNNPACK has no SPLIT_V.
    let mut end = 0;
    let part = |width: usize| {
        end += width;
        b.slice_axis(whole, axis, end - width, end, 1)
    };
    widths.into_iter().map(part).collect()
}
