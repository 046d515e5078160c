//! Carries out a plan on a copy of the float graph.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::quant::{Flaw, IntegerKernel, Quantization, Scales, Storage};
use litemill_ir::{Builder, DType, Definition, Error, Expr, Graph, Node, Result, Value, exprs};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::grids::{Grids, carried_storage};
use crate::plan::{Job, Plan, float_results};
use crate::weights::Stored;
use crate::{Precision, boundary};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    File,
    /// The same numbers, but with weights as floats, so that the interpreter need not widen them on every call.
    Simulation,
}

pub(crate) struct Quantized {
    pub graph: Graph,
    /// The value that stands for each result of the float graph, where that is another.
    pub replacements: FxHashMap<Value, Value>,
}

pub(crate) fn apply(job: &Job, plan: &Plan, purpose: Purpose) -> Result<Quantized> {
    let g = job.g;
    let slots = plan
        .0
        .iter()
        .flat_map(|(&node, &precision)| job.schemes(node, precision).into_iter().map(move |it| (node, it)));
    let (slots, wanted): (Vec<_>, Vec<_>) =
        slots.map(|(node, (slot, scheme))| ((node, slot), (g.operands(node)[slot], scheme))).unzip();
    let stored = slots.into_iter().zip(job.weights.store_all(&wanted)?);
    let stored = stored.filter_map(|((node, slot), stored)| Some((node, slot, stored?))).collect_vec();
    let biases: Vec<_> = stored.par_iter().map(|(node, _, stored)| job.weights.corrected_bias(*node, stored)).collect();

    let nodes = plan.integer_nodes(job);
    let meanings = stored.iter().map(|(node, _, stored)| (*node, stored.meaning.clone())).collect();
    let grids = Grids::choose(job, plan, &nodes, &meanings);
    let mut rewriter = Rewriter {
        job,
        grids,
        purpose,
        graph: g.clone(),
        snapped: Snapped::default(),
        replacements: FxHashMap::default(),
    };
    for ((node, slot, stored), bias) in stored.into_iter().zip(biases) {
        if let Some(bias) = bias? {
            let bias = Builder::before(&mut rewriter.graph, node).tensor(bias);
            rewriter.graph.set_operand(node, 2, bias);
        }
        rewriter.store_weights(node, slot, &stored, plan.of(node))?;
    }
    for (node, storage, kernel) in &nodes {
        rewriter.make_integer(*node, *storage, kernel).map_err(|error| error.at(g.origin(*node)))?;
    }

    let Rewriter { mut graph, grids, replacements, .. } = rewriter;
    if purpose == Purpose::File {
        for node in g.all_nodes().into_iter().rev().filter(|&node| g.kind(node) == OpKind::While) {
            let grid = |(position, &result)| grids.of(result, carried_storage(g, plan, node, position)?).cloned();
            boundary::narrow_loop(&mut graph, node, &g.results(node).iter().enumerate().map(grid).collect_vec())?;
        }
    }
    graph.erase_all_dead();
    Ok(Quantized { graph, replacements })
}

/// The `Dequantize`s that put values on grids, each made once.
#[derive(Default)]
pub(crate) struct Snapped(FxHashMap<(Value, Quantization), Value>);

impl Snapped {
    /// `value` on `grid`, right where it is defined.
    pub fn get(&mut self, graph: &mut Graph, value: Value, grid: &Quantization) -> Result<Value> {
        if graph.dequantized(value).is_some_and(|(_, from)| from == grid) {
            return Ok(value);
        }
        let key = (value, grid.clone());
        if let Some(&snapped) = self.0.get(&key) {
            return Ok(snapped);
        }
        let mut b = after(graph, value)?;
        let stored = b.quantize(value, grid.clone())?;
        let snapped = b.dequantize(stored, grid.clone())?;
        self.0.insert(key, snapped);
        Ok(snapped)
    }
}

/// Puts `value` on `grid` for all its users, and gives what they now use.
pub(crate) fn snap_everywhere(graph: &mut Graph, value: Value, grid: &Quantization) -> Result<Value> {
    let uses = graph.uses(value).to_vec();
    let snapped = Snapped::default().get(graph, value, grid)?;
    uses.into_iter().for_each(|usage| graph.set_operand(usage.node, usage.slot as usize, snapped));
    Ok(snapped)
}

/// A builder that inserts just after the definition of `value`.
fn after(graph: &mut Graph, value: Value) -> Result<Builder<'_>> {
    let (next, origin) = match graph.definition(value) {
        Definition::Result(node, _) => (graph.next(node), graph.origin(node).clone()),
        Definition::Argument(region, _) => (graph.first(region), Default::default()),
    };
    let mut b = Builder::before(graph, next.ok_or_else(|| Error::new("a region has no end"))?);
    b.set_origin(origin);
    Ok(b)
}

struct Rewriter<'a> {
    job: &'a Job<'a>,
    grids: Grids,
    purpose: Purpose,
    graph: Graph,
    snapped: Snapped,
    replacements: FxHashMap<Value, Value>,
}

impl Rewriter<'_> {
    fn store_weights(&mut self, node: Node, slot: usize, stored: &Stored, precision: Precision) -> Result<()> {
        let mut b = Builder::before(&mut self.graph, node);
        let (operands, to) = (b.operands(node).to_vec(), stored.meaning.clone());
        let weights = match (self.purpose == Purpose::Simulation).then(|| stored.floats()).flatten() {
            Some(floats) => b.tensor(floats?),
            None => {
                let narrow = match &stored.tensor {
                    Some(tensor) => b.tensor(tensor.clone()),
                    None => b.apply(Quantize { to: to.clone(), rounding: stored.rounding }, &[operands[slot]])?,
                };
                b.dequantize(narrow, to)?
            }
        };
        b.graph_mut().set_operand(node, slot, weights);
        match (b.op(node), precision) {
            (Op::Dense(_) | Op::Conv(_) | Op::Lstm(_), Precision::Int4 | Precision::Dynamic)
                if b.def::<RoundDynamic>(operands[0]).is_none() =>
            {
                let span = b.op(node).get::<Conv>().map_or(1, |conv| conv.strides.len() + 1);
                let rounded = b.apply(RoundDynamic { span, symmetric: false }, &operands[..1])?;
                b.graph_mut().set_operand(node, 0, rounded);
            }
            (Op::Gather(Gather { axis: 0, batch_dims: 0 }), Precision::Int4 | Precision::WeightOnly)
                if b.rank(operands[1]).is_some() && self.purpose == Purpose::File =>
            {
                let (old, new) = (b.results(node)[0], look_up_flat(&mut b, weights, operands[1])?);
                self.graph.replace_uses(old, new);
            }
            _ => {}
        }
        Ok(())
    }

    fn make_integer(&mut self, node: Node, storage: Storage, kernel: &IntegerKernel) -> Result<()> {
        let (g, no_range) = (self.job.g, || Error::new("a tensor has no range"));
        let members = kernel.slots.iter().map(|&slot| g.operands(node)[slot]).chain(float_results(g, node));
        let shared = members
            .filter_map(|value| self.grids.of(value, storage))
            .next()
            .filter(|_| kernel.scales == Scales::Shared);
        for &slot in &kernel.slots {
            let (source, current) = (g.operands(node)[slot], self.graph.operands(node)[slot]);
            let is_weights = if g.is_const(source) {
                current != source
            } else {
                slot == 1 && matches!(kernel.scales, Scales::Layer { .. })
            };
            if !is_weights {
                let given = match kernel.scales {
                    // Each state starts on the grid of the result that it becomes.
                    Scales::Recurrent if slot > 0 => self.grids.written(g.results(node)[slot - 1], storage).cloned(),
                    _ => self.grids.of(source, storage).or(shared).cloned(),
                };
                let grid = given.or_else(|| Grids::of_constant(self.job, source, storage)).ok_or_else(no_range)?;
                let snapped = self.snapped.get(&mut self.graph, current, &grid)?;
                self.graph.set_operand(node, slot, snapped);
            }
        }
        if let (Some(Flaw::OperandStep(step)), Purpose::Simulation) = (kernel.flaw, self.purpose) {
            let (operand, grid) = (self.graph.operands(node)[0], Quantization::per_tensor(Storage::Int32, step, 0));
            let snapped = self.snapped.get(&mut self.graph, operand, &grid)?;
            self.graph.set_operand(node, 0, snapped);
        }
        for result in float_results(g, node) {
            let grid = self.grids.written(result, storage).ok_or_else(no_range)?;
            self.replacements.insert(result, snap_everywhere(&mut self.graph, result, grid)?);
        }
        if kernel.scales == Scales::Recurrent && self.purpose == Purpose::Simulation {
            let grid = self.grids.written(g.results(node)[0], storage).ok_or_else(no_range)?;
            round_each_step(&mut self.graph, node, grid)?;
        }
        Ok(())
    }
}

/// Rows of `table` by a vector of int32 indices, which is all that a hybrid lookup takes.
fn look_up_flat(b: &mut Builder, table: Value, indices: Value) -> Result<Value> {
    let shape: Vec<Expr> = b.size_exprs(indices)?.into_iter().chain(b.size_exprs(table)?.into_iter().skip(1)).collect();
    let narrow = b.cast(indices, DType::I32)?;
    let flat = b.reshape(narrow, [-1])?;
    let rows = b.gather(table, flat, 0)?;
    b.reshape(rows, shape)
}

/// Makes a loop of the LSTM `node`, so that each step sees its hidden state on `grid`, as in the integer kernel.
fn round_each_step(graph: &mut Graph, node: Node, grid: &Quantization) -> Result<()> {
    let (op, operands, results) = (graph.op(node).clone(), graph.operands(node).to_vec(), graph.results(node).to_vec());
    let (mut b, x) = (Builder::before(graph, node), operands[0]);
    let outputs = b.full(DType::F32, 0.0, exprs![x.size(0), x.size(1), operands[1].size(1)])?;
    let steps = b.emit(x.size(0))?;
    let last = b.for_loop(steps, &[outputs, operands[2], operands[1]], |b, step, carried| {
        let row = b.dynamic_slice(x, exprs![step, 0, 0], [1, -1, -1])?;
        let [output, cell] = b.apply_n(op.clone(), &[&[row, carried[2], carried[1]], &operands[3..]].concat())?;
        let stored = b.quantize(output, grid.clone())?;
        let output = b.dequantize(stored, grid.clone())?;
        Ok([b.update_slice(carried[0], output, exprs![step, 0, 0])?, cell, b.squeeze(output, [0])?]
            .into_iter()
            .collect())
    })?;
    results.into_iter().zip(last).for_each(|(old, new)| graph.replace_uses(old, new));
    Ok(())
}
