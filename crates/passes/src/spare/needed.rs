//! Computes only the part of a tensor that is read: a language model's last token, or the pixels that a stride meets.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, Graph, Node, Result, Value, Values, require};
use rustc_hash::FxHashMap;

use super::part::Part;

/// How many operators before a tensor are looked at.
const MAX_NODES: usize = 96;

/// Moves each slice, and each stride that skips positions, up past the layers that nothing else needs.
pub fn needed_part(graph: &mut Graph) -> Result<()> {
    for node in graph.all_nodes() {
        // An erased node has no place.
        let Some(cone) = graph.parent(node).and_then(|_| Cone::ending_in(graph, node)) else { continue };
        let whole = graph.results(node)[0];
        let Ok(part) = Builder::before(graph, node).attempt(|b| cone.build(b)) else { continue };
        for user in graph.uses(whole).iter().map(|usage| usage.node).collect_vec() {
            let (old, new) = (graph.results(user)[0], reading_all(graph, user, part)?);
            let ty = graph.ty(old).clone();
            graph.assume_type(new, &ty);
            graph.replace_uses(old, new);
            graph.erase_dead([user]);
        }
    }
    Ok(())
}

/// What `user` computes, given only the `part` that it reads.
fn reading_all(graph: &mut Graph, user: Node, part: Value) -> Result<Value> {
    let Some((conv, [_, w, bias])) = graph.get::<Conv>(user) else { return Ok(part) };
    let conv = Conv { strides: vec![1; conv.strides.len()], ..conv.clone() };
    Builder::before(graph, user).apply(conv, &[part, w, bias])
}

/// Operators of whose results only one part is needed.
struct Cone {
    part: Part,
    /// Each with the operands of which it needs that part alone, and each before those that it uses.
    members: Vec<(Node, Vec<usize>)>,
}

impl Cone {
    /// The cone that computes the result of `last`, if it holds a layer.
    fn ending_in(g: &Graph, last: Node) -> Option<Self> {
        let &[whole] = g.results(last) else { return None };
        let part = Part::read_by(g, g.uses(whole).first()?)?;
        require!(g.uses(whole).iter().all(|usage| Part::read_by(g, usage).as_ref() == Some(&part)));
        let (mut members, mut pending) = (Vec::new(), vec![whole]);
        let mut partial_uses: FxHashMap<Value, usize> = FxHashMap::default();
        while let Some(value) = pending.pop().filter(|_| members.len() < MAX_NODES) {
            let node = g.node_of(value).filter(|&node| g.parent(node) == g.parent(last) && !g.is_const(value));
            let Some((node, slots)) = node.and_then(|node| Some((node, part.slots_of(g, node)?))) else { continue };
            for operand in slots.iter().map(|&slot| g.operands(node)[slot]) {
                let count = partial_uses.entry(operand).or_default();
                *count += 1;
                pending.extend((*count == g.uses(operand).len()).then_some(operand));
            }
            members.push((node, slots));
        }
        let has_layer = members.iter().any(|&(node, _)| matches!(g.kind(node), OpKind::Dense | OpKind::Conv));
        has_layer.then_some(Self { part, members })
    }

    /// The part of the last result.
    fn build(&self, b: &mut Builder) -> Result<Value> {
        let mut parts: FxHashMap<Value, Value> = FxHashMap::default();
        for (node, slots) in self.members.iter().rev() {
            let (op, mut operands) = (b.op(*node).clone(), Values::from(b.operands(*node)));
            b.set_origin(b.origin(*node).clone());
            let part = match op {
                Op::Conv(conv) if slots.is_empty() || !parts.contains_key(&operands[0]) => {
                    self.part.convolve(b, &conv, &operands)?
                }
                op => {
                    for &slot in slots {
                        let whole = operands[slot];
                        operands[slot] =
                            parts.get(&whole).map_or_else(|| self.part.take(b, whole), |&part| Ok(part))?;
                        parts.insert(whole, operands[slot]);
                    }
                    b.apply(op, &operands)?
                }
            };
            parts.insert(b.results(*node)[0], part);
        }
        Ok(parts[&b.results(self.members[0].0)[0]])
    }
}
