//! Tensors of a higher rank than their builtin takes. Adjacent axes merge, or are worked on one at a time.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all};
use litemill_ir::{Builder, DType, Dim, Expr, Graph, Result, Tensor, Value, Values, exprs, require, rule};

use super::site::{Site, pad_axis_with, product};
use crate::export::kernel::{builtin_of, data_slots};
use crate::export::shapes::{broadcast_rank, constant_shape};
use crate::table::{MAX_DELEGATED_RANK, row};

/// The rules for a runtime that takes no operator above the rank `LIMIT`, whatever its builtin.
pub(super) const fn rules<const LIMIT: usize>() -> [Rule; 7] {
    use OpKind::*;
    [
        rule!(unranked_elementwise: Binary | Compare | Select),
        Rule {
            function_name: "high_rank_elementwise",
            roots: &[Binary, Compare, Select],
            find: high_rank_elementwise::<LIMIT>,
        },
        Rule { function_name: "high_rank_matmul", roots: &[MatMul], find: high_rank_matmul::<LIMIT> },
        Rule { function_name: "high_rank_transpose", roots: &[Transpose], find: high_rank_transpose::<LIMIT> },
        Rule {
            function_name: "axis_by_axis",
            roots: &[Slice, DynamicSlice, Pad, Reverse, Broadcast],
            find: axis_by_axis::<LIMIT>,
        },
        Rule { function_name: "high_rank_floats", roots: &[], find: high_rank_floats::<LIMIT> },
        Rule { function_name: "high_rank_float_reduction", roots: &[Reduce], find: high_rank_float_reduction::<LIMIT> },
    ]
}

fn max_rank(g: &Graph, root: Value, limit: usize) -> Option<usize> {
    Some(row(builtin_of(g, g.node_of(root)?)?).max_rank.min(limit))
}

/// Runs of the first `count` axes of `result` along which each operand is either whole or of size one.
fn runs(g: &Graph, operands: &[Value], result: &[Dim], count: usize) -> Option<Vec<Vec<usize>>> {
    let shapes: Vec<&[Dim]> = operands.iter().map(|&operand| g.dims(operand)).collect::<Option<_>>()?;
    // An open size that is not known to be the result's could be either, so its axis is a run of its own.
    let pattern = |&axis: &usize| {
        let is_whole = |dims: &&[Dim]| match (axis + dims.len()).checked_sub(result.len()).map(|own| &dims[own]) {
            Some(dim) if !dim.is_one() => (*dim == result[axis]).then_some(true),
            _ => Some(false),
        };
        shapes.iter().map(is_whole).collect::<Option<Vec<_>>>().ok_or(axis)
    };
    let axes = (0..count).filter(|&axis| !result[axis].is_one());
    Some(axes.chunk_by(pattern).into_iter().map(|(_, run)| run.collect()).collect())
}

/// `x`, aligned at the back with `rank` axes, with one axis for each of `runs`.
fn merged(b: &mut Builder, x: Value, rank: usize, runs: &[Vec<usize>]) -> Result<Value> {
    let missing = rank - b.known_rank(x)?;
    if missing == rank {
        return Ok(x);
    }
    let size = |run: &Vec<usize>| Expr::product(run.iter().filter_map(|axis| Some(x.size(axis.checked_sub(missing)?))));
    b.reshape(x, runs.iter().map(size).collect_vec())
}

/// The shape that `shapes` broadcast to.
fn common_shape(b: &mut Builder, shapes: &[Value]) -> Result<Value> {
    shapes[1..].iter().try_fold(shapes[0], |common, &shape| b.apply(BroadcastShapes {}, &[common, shape]))
}

/// An earlier value that has the shape of `x` at run time, which a type without a rank can't show.
fn shape_source(g: &Graph, mut x: Value) -> Value {
    const MAX_STEPS: usize = 16;
    let earlier = |x: Value| match g.def::<Reshape>(x) {
        Some((_, [_, shape])) => g.def::<ShapeOf>(shape).map(|(_, [model])| model),
        None => {
            let node = g.node_of(x).filter(|&node| g.kind(node).is_elementwise())?;
            g.operands(node).iter().copied().filter(|&operand| g.rank(operand) != Some(0)).all_equal_value().ok()
        }
    };
    for _ in 0..MAX_STEPS {
        let Some(source) = earlier(x) else { break };
        x = source;
    }
    x
}

/// Operands of unknown rank become vectors. Past its highest rank a broadcasting kernel aborts.
fn unranked_elementwise(g: &Graph, root: Value) -> Option<Edit> {
    require!(g.operands(g.node_of(root)?).iter().any(|&operand| g.rank(operand).is_none()));
    // One that never broadcasts is past its limit at any rank, and the file checks its inputs against XNNPACK's.
    require!((1..MAX_DELEGATED_RANK).contains(&max_rank(g, root, usize::MAX)?));
    let mut site = Site::of(g, root)?;
    let sources = site.operands.iter().map(|&operand| shape_source(g, operand)).collect_vec();
    require!(!sources.iter().all_equal());
    let slots = (0..sources.len()).filter(|&slot| g.rank(sources[slot]) != Some(0)).collect_vec();
    let sources = slots.iter().map(|&slot| sources[slot]).unique().collect_vec();
    replace(move |b| {
        let shapes = sources.iter().map(|&source| b.shape_of(source)).collect::<Result<Values>>()?;
        let shape = common_shape(b, &shapes)?;
        for slot in slots {
            let operand = site.operands[slot];
            let whole = if sources.len() > 1 { b.broadcast(operand, shape)? } else { operand };
            site.operands[slot] = b.reshape(whole, [-1])?;
        }
        let result = site.build(b)?[0];
        b.reshape(result, shape)
    })
}

fn high_rank_elementwise<const LIMIT: usize>(g: &Graph, root: Value) -> Option<Edit> {
    let limit = max_rank(g, root, LIMIT)?;
    let rank = broadcast_rank(g, g.operands(g.node_of(root)?)).filter(|&rank| rank > limit)?;
    let mut site = Site::of(g, root)?;
    let runs = g.dims(root).and_then(|dims| runs(g, &site.operands, dims, rank)).filter(|runs| runs.len() <= limit);
    let sizes = constant_shape(g.shape(root));
    replace(move |b| {
        let shapes = site.operands.iter().map(|&operand| b.shape_of(operand)).collect::<Result<Values>>()?;
        let shape = common_shape(b, &shapes)?;
        for slot in 0..site.operands.len() {
            let operand = site.operands[slot];
            site.operands[slot] = match &runs {
                Some(runs) => merged(b, operand, rank, runs)?,
                None => {
                    // Vectors, in a way that shows their lengths to be equal.
                    let whole = b.broadcast(operand, shape)?;
                    if slot == 0 { b.reshape(whole, [-1])? } else { b.reshape_like(whole, site.operands[0])? }
                }
            };
        }
        let result = site.build(b)?[0];
        let shape = sizes.map_or(shape, |sizes| b.tensor(Tensor::vector(sizes)));
        b.reshape(result, shape)
    })
}

fn high_rank_matmul<const LIMIT: usize>(g: &Graph, root: Value) -> Option<Edit> {
    let (dims, limit) = (g.dims(root)?, max_rank(g, root, LIMIT)?);
    let rank = dims.len();
    require!(rank > limit);
    let mut site = Site::of(g, root)?;
    let mut runs = runs(g, &site.operands, dims, rank - 2)?;
    let must_broadcast = runs.len() + 2 > limit;
    if must_broadcast {
        runs = vec![(0..rank - 2).collect()];
    }
    runs.extend([vec![rank - 2], vec![rank - 1]]);
    replace(move |b| {
        let sizes = [b.size_exprs(site.operands[0])?, b.size_exprs(site.operands[1])?];
        let batches = sizes.iter().map(|sizes| b.vector(&sizes[..sizes.len() - 2])).collect::<Result<Values>>()?;
        let batch = common_shape(b, &batches)?;
        let with_batch = |b: &mut Builder, matrix: &[Expr]| {
            let matrix = b.vector(matrix)?;
            b.concat(&[batch, matrix], 0)
        };
        for (operand, sizes) in site.operands.iter_mut().zip(sizes) {
            if must_broadcast {
                let shape = with_batch(b, &sizes[sizes.len() - 2..])?;
                *operand = b.broadcast(*operand, shape)?;
            }
            *operand = merged(b, *operand, rank, &runs)?;
        }
        let result = site.build(b)?[0];
        let shape = with_batch(b, &[result.size(runs.len() - 2), result.size(runs.len() - 1)])?;
        b.reshape(result, shape)
    })
}

fn high_rank_transpose<const LIMIT: usize>(g: &Graph, root: Value) -> Option<Edit> {
    let ((transpose, [x]), limit) = (g.def::<Transpose>(root)?, max_rank(g, root, LIMIT)?);
    let permutation = transpose.permutation.clone();
    require!(permutation.len() > limit);
    let kept = (0..permutation.len()).filter(|&axis| g.size(x, axis) != Some(1)).collect_vec();
    let places = permutation.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect_vec();
    // Axes that stay side by side, in the order of the result.
    let runs =
        places.chunk_by(|a, b| a + 1 == *b).map(|run| run.iter().map(|&place| kept[place]).collect_vec()).collect_vec();
    replace(move |b| {
        let size = |runs: &[Vec<usize>]| Expr::product(runs.iter().flatten().map(|&axis| x.size(axis)));
        let (mut order, mut moved) = (runs.iter().cloned().sorted().collect_vec(), x);
        let position = |order: &[Vec<usize>], run| order.partition_point(|other| other < run);
        if runs.len() <= limit {
            moved = b.reshape(x, order.chunks(1).map(size).collect_vec())?;
            moved = b.transpose(moved, runs.iter().map(|run| position(&order, run)))?;
        } else {
            // Each run in turn passes those that should follow it; they stay in their first order.
            for (done, run) in runs.iter().enumerate() {
                let at = position(&order, run);
                if at > 0 {
                    moved =
                        b.reshape(moved, [&runs[..done], &order[..at], &order[at..=at], &order[at + 1..]].map(size))?;
                    moved = b.transpose(moved, [0, 2, 1, 3])?;
                }
                order.remove(at);
            }
        }
        b.reshape(moved, permutation.iter().map(|&axis| x.size(axis)).collect_vec())
    })
}

/// Applies an operator that treats each axis by itself to one at a time, in the view `[before, axis, after]`.
fn axis_by_axis<const LIMIT: usize>(g: &Graph, root: Value) -> Option<Edit> {
    let rank = g.rank(root).filter(|&rank| Some(rank) > max_rank(g, root, LIMIT))?;
    let Site { op, operands, .. } = Site::of(g, root)?;
    let wanted = g.dims(root)?.to_vec();
    replace(move |b| {
        let mut x = if op.kind() == OpKind::Broadcast { operands[0] } else { b.with_rank(operands[0], rank)? };
        x = b.expand_dims(x, 0..rank - b.known_rank(x)?)?;
        let (given, mut sizes) = (x, b.size_exprs(x)?);
        for axis in 0..rank {
            let is_idle = match &op {
                Op::Reverse(reverse) => !reverse.axes.contains(&axis),
                Op::Slice(_) if b.ints(operands[3]).is_none_or(|steps| steps[axis] < 0) => false,
                _ => b.dims(given).is_some_and(|dims| dims[axis] == wanted[axis]),
            };
            if is_idle {
                continue;
            }
            let (before, after) = (product(&sizes[..axis]), product(&sizes[axis + 1..]));
            let view = b.reshape(x, [before.clone(), sizes[axis].clone(), after.clone()])?;
            let entries =
                operands[1..].iter().filter(|_| op.kind() != OpKind::Pad).map(|&vector| b.element(vector, axis));
            x = match (&op, &entries.collect::<Result<Values>>()?[..]) {
                (Op::Slice(_), &[begin, end, step]) => {
                    b.slice(view, exprs![0, begin, 0], exprs![Slice::END, end, Slice::END], exprs![1, step, 1])?
                }
                (Op::DynamicSlice(_), &[begin, size]) => {
                    b.dynamic_slice(view, exprs![0, begin, 0], exprs![-1, size, -1])?
                }
                (Op::Broadcast(_), &[size]) => b.broadcast(view, exprs![before, size, after])?,
                (Op::Pad(_), _) => {
                    let row = b.element(operands[1], axis)?;
                    let amounts = [b.element(row, 0)?.into(), b.element(row, 1)?.into()];
                    pad_axis_with(b, view, 1, amounts, operands[2])?
                }
                _ => b.reverse(view, [1])?,
            };
            sizes[axis] = x.size(1);
        }
        b.reshape(x, sizes)
    })
}

/// The rank of the first operand of a float operator, if it is too high for XNNPACK or above `limit`.
fn undelegable_rank(g: &Graph, root: Value, limit: usize) -> Option<usize> {
    let x = *g.operands(g.node_of(root)?).first()?;
    g.rank(x)
        .filter(|&rank| rank > MAX_DELEGATED_RANK.min(limit) && g.dtype(x) == DType::F32 && g.dtype(root) == DType::F32)
}

/// An operator that works along one axis, or on each element, sees its data as `[before, axis, after]`.
fn high_rank_floats<const LIMIT: usize>(g: &Graph, root: Value) -> Option<Edit> {
    let (rank, node) = (undelegable_rank(g, root, LIMIT)?, g.node_of(root)?);
    let mut site = Site::of(g, root)?;
    let (axis, slots) = match &mut site.op {
        Op::Concat(Concat { axis }) | Op::Split(Split { axis, .. }) => {
            (std::mem::replace(axis, 1), data_slots(g, node))
        }
        Op::Dense(_) | Op::Softmax(_) => (rank - 1, 0..1),
        op if op.kind().is_elementwise() && builtin_of(g, node).is_some() => (rank - 1, data_slots(g, node)),
        _ => return None,
    };
    replace_all(move |b| {
        let sizes = b.size_exprs(site.operands[0])?;
        let (before, after) = (&sizes[..axis], &sizes[axis + 1..]);
        for slot in slots {
            let x = site.operands[slot];
            let view = [product(before), x.size(axis), product(after)];
            site.operands[slot] = match slot > 0 && site.op.kind().is_elementwise() {
                true => b.reshape_like(x, site.operands[0])?,
                false => b.reshape(x, &view[..if after.is_empty() { 2 } else { 3 }])?,
            };
        }
        site.build(b)?
            .into_iter()
            .map(|result| b.reshape(result, [before, &[result.size(1)], after].concat()))
            .collect()
    })
}

/// Each run of reduced axes becomes the middle one of three, from the last run to the first.
fn high_rank_float_reduction<const LIMIT: usize>(g: &Graph, root: Value) -> Option<Edit> {
    undelegable_rank(g, root, LIMIT)?;
    let (reduce, [x]) = g.def::<Reduce>(root)?;
    let Reduce { reduction, axes, keep_dims } = reduce.clone();
    replace(move |b| {
        let (mut sizes, mut x) = (b.size_exprs(x)?, x);
        for run in axes.chunk_by(|a, b| a + 1 == *b).rev() {
            let run = run[0]..run[0] + run.len();
            x = b.reshape(x, [&sizes[..run.start], &sizes[run.clone()], &sizes[run.end..]].map(product))?;
            x = b.reduce(reduction, x, [1], false)?;
            let ones = vec![Expr::Int(1); if keep_dims { run.len() } else { 0 }];
            sizes.splice(run, ones);
        }
        b.reshape(x, sizes)
    })
}
