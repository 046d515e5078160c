//! One island: what each order of axes would cost, and turning it to one.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, Dim, Graph, Node, Result, Use, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::member::{build_reordered, data_slots, order_after_dropping};
use crate::axes::{inverse, moves_only_unit_axes, permuted, raised, transposed};
use crate::constants::is_private;
use crate::matching::{reshaped_from, sole_user};

/// Costs are counted in elements moved. An operator costs this many however small it is.
const OPERATOR_COST: u64 = 4096;

/// The guess at an open size.
const OPEN_SIZE: u64 = 16;

/// How many of the commonest orders on its shores an island weighs.
const MAX_CANDIDATES: usize = 4;

pub struct Island {
    members: Vec<Node>,
    rank: usize,
    /// Data from outside, and whether only members use it.
    inputs: Vec<(Value, bool)>,
    /// Results of members, and their uses outside.
    outputs: Vec<(Value, Vec<Use>)>,
}

/// The cost of transposing a tensor of `dims`. Moving unit axes is a reshape, which merges with one beside it.
fn cost(dims: &[Dim], permutation: &[usize], is_beside_reshape: bool) -> u64 {
    if permutation.is_sorted() {
        0
    } else if moves_only_unit_axes(dims, permutation) {
        if is_beside_reshape { 0 } else { OPERATOR_COST }
    } else {
        let sizes = dims.iter().map(|dim| dim.size().map_or(OPEN_SIZE, |size| size as u64));
        OPERATOR_COST + sizes.fold(1, u64::saturating_mul).min(u32::MAX.into())
    }
}

fn permutation_of(op: &Op) -> Option<&[usize]> {
    op.get::<Transpose>().map(|transpose| &transpose.permutation[..])
}

/// Whether `value` broadcasts alike in every order of axes.
fn is_single(g: &Graph, value: Value) -> bool {
    g.shape(value).element_count() == Some(1)
}

impl Island {
    /// The island of `members`, unless turning another one has erased some.
    pub fn new(g: &Graph, members: Vec<Node>) -> Option<Self> {
        let slots = |&node: &Node| Some((node, g.parent(node).and_then(|_| data_slots(g, node))?.end));
        let data: FxHashMap<Node, usize> = members.iter().map(slots).collect::<Option<_>>()?;
        let is_inside = |usage: &Use| data.get(&usage.node).is_some_and(|&end| (usage.slot as usize) < end);
        let is_outside = |&value: &Value| g.node_of(value).is_none_or(|node| !data.contains_key(&node));
        let operands = members.iter().flat_map(|&node| &g.operands(node)[..data[&node]]).copied();
        let mut seen = FxHashSet::default();
        let inputs = operands.filter(|value| is_outside(value) && seen.insert(*value));
        let is_ours = |value| g.def::<Transpose>(value).is_some() && g.uses(value).iter().all(is_inside);
        let outside_uses = |value| g.uses(value).iter().copied().filter(|usage| !is_inside(usage)).collect_vec();
        let outputs = members.iter().flat_map(|&node| g.results(node)).map(|&value| (value, outside_uses(value)));
        Some(Self {
            rank: g.rank(g.results(*members.first()?)[0])?,
            inputs: inputs.map(|value| (value, is_ours(value))).collect(),
            outputs: outputs.filter(|(_, uses)| !uses.is_empty()).collect(),
            members,
        })
    }

    /// The order that would cost least, unless the island has it already.
    pub fn better_order(&self, g: &Graph) -> Option<Vec<usize>> {
        let undoing = self.inputs.iter().filter_map(|&(value, _)| permutation_of(g.op(g.node_of(value)?))).map(inverse);
        let uses = self.outputs.iter().flat_map(|(_, uses)| uses);
        let wanted = uses.filter_map(|usage| permutation_of(g.op(usage.node))).map(<[usize]>::to_vec);
        let counted = undoing.chain(wanted).filter(|order| order.len() == self.rank).sorted().dedup_with_count();
        let candidates = counted.sorted().rev().take(MAX_CANDIDATES).map(|(_, order)| order);
        let best = [(0..self.rank).collect()].into_iter().chain(candidates).min_by_key(|order| self.cost(g, order))?;
        (!best.is_sorted()).then_some(best)
    }

    fn cost(&self, g: &Graph, order: &[usize]) -> u64 {
        let inputs = self.inputs.iter().map(|&(value, is_ours)| self.input_cost(g, value, is_ours, order));
        inputs.chain(self.outputs.iter().map(|(value, uses)| output_cost(g, *value, uses, order))).sum()
    }

    fn input_cost(&self, g: &Graph, value: Value, is_ours: bool, order: &[usize]) -> u64 {
        let dims = g.dims(value).unwrap_or_default();
        if is_single(g, value) || is_private(g, value) {
            return 0;
        }
        if let Some((Transpose { permutation }, [source])) = g.def::<Transpose>(value)
            && let Some(source_dims) = g.dims(source).filter(|dims| dims.len() == self.rank)
        {
            let is_paid = !is_ours && order.is_sorted();
            let is_reshaped = reshaped_from(g, source).is_some();
            return if is_paid { 0 } else { cost(source_dims, &permuted(permutation, order), is_reshaped) };
        }
        let missing = self.rank - dims.len();
        let dims = std::iter::repeat_n(Dim::ONE, missing).chain(dims.iter().cloned()).collect_vec();
        let raising = if missing > 0 && !order.is_sorted() { OPERATOR_COST } else { 0 };
        raising + cost(&dims, order, missing > 0 || (reshaped_from(g, value).is_some() && g.has_one_use(value)))
    }

    /// Makes every member work on tensors that are transposed by `order`.
    pub fn reorder(self, graph: &mut Graph, order: &[usize]) -> Result<()> {
        let mut turned: FxHashMap<Value, Value> = FxHashMap::default();
        let mut outputs = self.outputs.iter().peekable();
        let mut leftovers = self.members.clone();
        for &node in &self.members {
            let b = &mut Builder::before(graph, node);
            let mut data = Values::from(&b.operands(node)[data_slots(b, node).unwrap_or_default()]);
            for value in &mut data {
                *value = match turned.get(value) {
                    Some(&known) => known,
                    None if is_single(b, *value) && b.kind(node).is_elementwise() => *value,
                    None => {
                        let full = raised(b, *value, self.rank)?;
                        *turned.entry(*value).or_insert(transposed(b, full, order)?)
                    }
                };
            }
            let results = build_reordered(b, node, &data, order)?;
            for (old, new) in Values::from(graph.results(node)).into_iter().zip(results) {
                turned.insert(old, new);
                if let Some((_, uses)) = outputs.next_if(|(value, _)| *value == old) {
                    leftovers.extend(reconnect(graph, node, new, uses, order)?);
                    leftovers.extend(uses.iter().map(|usage| usage.node));
                }
            }
        }
        graph.erase_dead(leftovers);
        Ok(())
    }
}

fn output_cost(g: &Graph, value: Value, uses: &[Use], order: &[usize]) -> u64 {
    let (dims, back) = (permuted(g.dims(value).unwrap_or_default(), order), inverse(order));
    let is_reshaped = |node| sole_user(g, g.results(node)[0]).is_some_and(|user| g.kind(user).is_reshape());
    let (mut total, mut restoring) = (0, 0);
    for &Use { node, .. } in uses {
        if let Some(permutation) = permutation_of(g.op(node)) {
            total += cost(&dims, &permuted(&back, permutation), is_reshaped(node));
        } else if let Some(left) = order_after_dropping(g, node, order) {
            let result = g.results(node)[0];
            let is_merged = sole_user(g, result).is_some_and(|user| g.kind(user) == OpKind::Transpose);
            let dims = permuted(g.dims(result).unwrap_or_default(), &left);
            total += if is_merged { 0 } else { cost(&dims, &inverse(&left), is_reshaped(node)) };
        } else if g.kind(node) != OpKind::ShapeOf {
            restoring = restoring.max(cost(&dims, &back, g.kind(node).is_reshape()));
        }
    }
    total + restoring
}

/// Serves the `uses` of a result of `member` from `turned`, which is that result transposed by `order`. Gives the
/// transpose that restores the result, which may be left unused.
fn reconnect(graph: &mut Graph, member: Node, turned: Value, uses: &[Use], order: &[usize]) -> Result<Option<Node>> {
    let back = inverse(order);
    let restored = Builder::before(graph, member).transpose(turned, back.iter().copied())?;
    for &Use { node, slot } in uses {
        let b = &mut Builder::before(graph, node);
        let result = if let Some(permutation) = permutation_of(b.op(node)) {
            let both = permuted(&back, permutation);
            b.transpose(turned, both)?
        } else if let Some(left) = order_after_dropping(b, node, order) {
            let reduced = build_reordered(b, node, &[turned], order)?[0];
            b.transpose(reduced, inverse(&left))?
        } else if b.kind(node) == OpKind::ShapeOf {
            let (shape, axes) = (b.shape_of(turned)?, b.vector(&back[..])?);
            b.gather(shape, axes, 0)?
        } else {
            graph.set_operand(node, slot as usize, restored);
            continue;
        };
        graph.replace_uses(graph.results(node)[0], result);
    }
    Ok(graph.node_of(restored))
}
