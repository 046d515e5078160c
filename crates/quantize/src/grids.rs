//! Chooses the grid of each quantized activation, so that every kernel's constraint on scales is met.

use std::collections::BTreeMap;

use litemill_ir::ops::*;
use litemill_ir::quant::{IntegerKernel, Quantization, Scales, Storage};
use litemill_ir::{DType, Graph, Node, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::calibrate::Spread;
use crate::plan::{Job, Plan, float_results};

/// Int16 has bits to spare, so its range leaves room for larger values than the samples held.
const INT16_HEADROOM: f32 = 2.0;

/// A value, as it is stored for kernels of one type.
type Key = (Value, Storage);

/// Values that must share a grid form a group.
#[derive(Default)]
pub(crate) struct Grids {
    groups: FxHashMap<Key, usize>,
    /// Each group that has been merged points to another.
    parents: Vec<usize>,
    chosen: Vec<Option<Quantization>>,
    /// The grid that a value is made on, where its kernel leaves no choice.
    imposed: FxHashMap<Key, Quantization>,
}

/// A loop's carried value that stays quantized from trip to trip.
pub(crate) fn carried_storage(g: &Graph, plan: &Plan, node: Node, position: usize) -> Option<Storage> {
    let yielded = g.yielded(*g.regions(node).get(1).filter(|_| g.kind(node) == OpKind::While)?)[position];
    plan.of(g.node_of(yielded)?).activations().filter(|_| g.dtype(yielded) == DType::F32)
}

impl Grids {
    /// `weights` has the grid of each integer node's weights.
    pub fn choose(
        job: &Job,
        plan: &Plan,
        nodes: &[(Node, Storage, IntegerKernel)],
        weights: &FxHashMap<Node, Quantization>,
    ) -> Self {
        let (g, mut grids) = (job.g, Self::default());
        // Constants take the grid of the group that uses them, and must fit in it.
        let (mut constants, mut inheritors) = (Vec::new(), FxHashSet::default());
        for (node, storage, kernel) in nodes {
            let operands = kernel.slots.iter().map(|&slot| g.operands(*node)[slot]);
            let (fixed, members): (Vec<_>, Vec<_>) =
                operands.chain(float_results(g, *node)).partition(|&value| g.is_const(value));
            members.iter().for_each(|&value| _ = grids.group((value, *storage)));
            let imposed = match (kernel.scales, weights.get(node)) {
                (Scales::Result { scale, zero_point }, _) => Quantization::per_tensor(*storage, scale, zero_point),
                (Scales::Shared, Some(table)) => table.clone(),
                (Scales::Shared, None) => {
                    grids.tie(&members, *storage);
                    inheritors.extend(float_results(g, *node).map(|result| (result, *storage)));
                    constants.extend(
                        members.first().into_iter().flat_map(|&at| fixed.iter().map(move |&it| (it, (at, *storage)))),
                    );
                    continue;
                }
                (Scales::Recurrent, _) => {
                    let cell = g.results(*node)[1];
                    grids.imposed.insert((cell, *storage), cell_grid(&job.spread(cell).unwrap_or_default()));
                    continue;
                }
                _ => continue,
            };
            grids.imposed.extend(float_results(g, *node).map(|result| ((result, *storage), imposed.clone())));
        }
        grids.tie_loops(g, plan);

        let mut sources: BTreeMap<usize, Vec<Key>> = BTreeMap::new();
        let mut keys: Vec<(usize, Key)> = grids.groups.iter().map(|(&key, &group)| (group, key)).collect();
        keys.sort_by_key(|&(group, _)| group);
        for (_, key) in keys {
            let members = sources.entry(grids.group(key)).or_default();
            members.extend((!inheritors.contains(&key) || is_output(g, key.0)).then_some(key));
        }
        for (constant, key) in constants {
            let is_mask = job.statistics.spreads.get(&constant).is_some_and(|spread| spread.masks.contains(&true));
            // The softmax's input has room for a mask already.
            let member = if is_mask {
                g.uses(constant).iter().find_map(|it| grids.member_beside(g, it.node, key))
            } else {
                Some(constant)
            };
            sources.entry(grids.group(key)).or_default().extend(member.map(|member| (member, key.1)));
        }
        grids.chosen = vec![None; grids.parents.len()];
        for (group, members) in sources {
            grids.chosen[group] = grids.for_group(job, &members);
        }
        (0..grids.parents.len()).for_each(|group| grids.parents[group] = grids.root(group));
        grids.respect_ratios(job, nodes, weights);
        grids
    }

    /// The grid on which kernels for `storage` read `value`.
    pub fn of(&self, value: Value, storage: Storage) -> Option<&Quantization> {
        self.chosen[self.parents[*self.groups.get(&(value, storage))?]].as_ref()
    }

    /// The grid on which a kernel for `storage` writes `value`.
    pub fn written(&self, value: Value, storage: Storage) -> Option<&Quantization> {
        self.imposed.get(&(value, storage)).or_else(|| self.of(value, storage))
    }

    /// The grid for a constant that has one of its own.
    pub fn of_constant(job: &Job, value: Value, storage: Storage) -> Option<Quantization> {
        job.spread(value).map(|spread| Quantization::spanning(storage, spread.min, spread.max))
    }

    fn root(&mut self, mut group: usize) -> usize {
        while self.parents[group] != group {
            self.parents[group] = self.parents[self.parents[group]];
            group = self.parents[group];
        }
        group
    }

    fn group(&mut self, key: Key) -> usize {
        let group = *self.groups.entry(key).or_insert(self.parents.len());
        if group == self.parents.len() {
            self.parents.push(group);
        }
        self.root(group)
    }

    fn tie(&mut self, values: &[Value], storage: Storage) {
        for pair in values.windows(2) {
            let (a, b) = (self.group((pair[0], storage)), self.group((pair[1], storage)));
            self.parents[a.max(b)] = a.min(b);
        }
    }

    /// The result of `node`, if it is in the group of `key`.
    fn member_beside(&mut self, g: &Graph, node: Node, key: Key) -> Option<Value> {
        let result = *g.results(node).first().filter(|&&result| self.groups.contains_key(&(result, key.1)))?;
        (self.group((result, key.1)) == self.group(key)).then_some(result)
    }

    fn tie_loops(&mut self, g: &Graph, plan: &Plan) {
        for node in g.all_nodes() {
            for (position, &result) in g.results(node).iter().enumerate() {
                let Some(storage) = carried_storage(g, plan, node, position) else { continue };
                let (test, body) = (g.regions(node)[0], g.regions(node)[1]);
                self.tie(
                    &[result, g.arguments(test)[position], g.arguments(body)[position], g.yielded(body)[position]],
                    storage,
                );
            }
        }
    }

    /// The grid for a group whose values come from `sources`.
    fn for_group(&self, job: &Job, sources: &[Key]) -> Option<Quantization> {
        let (g, storage) = (job.g, sources.first()?.1);
        let (mut spread, mut bounds) = (Spread::default(), (0f32, 0f32));
        for &(value, _) in sources {
            spread.merge(&job.spread(value).unwrap_or_default());
            spread.is_whole |= is_output(g, value);
            let (low, high) = telling_bounds(g, value);
            bounds = (bounds.0.min(low), bounds.1.max(high));
        }
        let given = sources.iter().filter_map(|key| {
            let trained = || g.dequantized(key.0).or_else(|| g.only_quantized(key.0)).map(|(_, grid)| grid);
            self.imposed.get(key).or_else(trained).filter(|grid| grid.storage == storage)
        });
        let spans_all = |grid: &&Quantization| {
            let reach = |end: i64| grid.uniform().map(|(scale, zero_point)| (end - zero_point) as f32 * scale);
            let (least, greatest) = storage.range();
            sources.len() == 1 || reach(least - 1) <= Some(spread.min) && reach(greatest + 1) >= Some(spread.max)
        };
        if let Some(grid) = given.filter(|grid| grid.uniform().is_some()).find(spans_all) {
            return Some(grid.clone());
        }
        let (min, max) = match storage {
            Storage::Int16 => (spread.min * INT16_HEADROOM, spread.max * INT16_HEADROOM),
            _ => spread.best_range(),
        };
        let (low, high) = if storage == Storage::Int16 { (bounds.0 * 2.0, bounds.1 * 2.0) } else { bounds };
        Some(Quantization::spanning(storage, min.max(low), max.min(high)))
    }

    /// Coarsens the results whose steps are too fine for their kernel to reach from its operands'.
    fn respect_ratios(
        &mut self,
        job: &Job,
        nodes: &[(Node, Storage, IntegerKernel)],
        weights: &FxHashMap<Node, Quantization>,
    ) {
        /// A group that is coarsened may hold the operand of an earlier node.
        const SWEEPS: usize = 4;
        let g = job.g;
        for (node, storage, kernel) in nodes.iter().cycle().take(SWEEPS * nodes.len()) {
            let step = |slot: &usize| {
                let value = g.operands(*node)[*slot];
                let own = || Self::of_constant(job, value, *storage);
                self.of(value, *storage).cloned().or_else(own).map_or(0.0, |grid| grid.scales[0])
            };
            let least = match (kernel.scales, weights.get(node)) {
                (Scales::Free { max_ratio }, _) if max_ratio.is_finite() => {
                    kernel.slots.iter().map(step).fold(0.0, f32::max) / max_ratio
                }
                (Scales::Layer { max_ratio, .. }, Some(weights)) => {
                    step(&0) * weights.scales.iter().copied().fold(0.0, f32::max) / max_ratio
                }
                _ => continue,
            };
            let group = self.group((g.results(*node)[0], *storage));
            if let Some(grid) = self.chosen[group].as_mut().filter(|grid| grid.scales[0] < least * 1.001) {
                grid.scales = [least * 1.002].into();
            }
        }
    }
}

/// The grid for an LSTM's cell state. Only its `last` value is seen, so there is room for four times as much.
fn cell_grid(last: &Spread) -> Quantization {
    let reach = (4.0 * last.max.max(-last.min)).log2().ceil().clamp(3.0, 6.0);
    Quantization::per_tensor(Storage::Int16, 2f32.powi(reach as i32 - 15), 0)
}

/// The greatest values of a model's output are often what it is run for, so they are never clipped.
fn is_output(g: &Graph, value: Value) -> bool {
    let ends_function = |node| g.parent(node).is_some_and(|region| g.owner(region).is_none());
    g.uses(value).iter().any(|usage| match g.kind(usage.node) {
        OpKind::Yield => ends_function(usage.node),
        kind => matches!(kind, OpKind::Softmax | OpKind::ArgReduce | OpKind::TopK | OpKind::Foreign),
    })
}

/// The interval outside which no user of `value` tells its elements apart in 8 bits.
fn telling_bounds(g: &Graph, value: Value) -> (f32, f32) {
    const ALL: f32 = f32::INFINITY;
    let bounds = g.uses(value).iter().map(|usage| match g.op(usage.node) {
        Op::Clamp(clamp) => (clamp.min.0 as f32, clamp.max.0 as f32),
        Op::Unary(Unary { function: UnaryFn::Sigmoid }) => (-7.0, 7.0),
        Op::Unary(Unary { function: UnaryFn::Tanh }) => (-3.5, 3.5),
        Op::Unary(Unary { function: UnaryFn::HardSwish }) => (-3.5, ALL),
        Op::Gelu(_) => (-4.0, ALL),
        _ => (-ALL, ALL),
    });
    bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((-ALL, ALL))
}
