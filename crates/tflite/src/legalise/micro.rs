//! Equivalents that TFLite Micro has kernels for. Shapes are fixed here.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all};
use litemill_ir::{DType, Expr, Graph, Result, Value, require, rule};

use super::site::{Site, combiner, only_moves};
use crate::export::kernel::{builtin_of, clamp_builtin, data_slots};
use crate::schema::{BuiltinOperator as B, TensorType};
use crate::target::Target;
use crate::target::micro::MAX_PARTS;

pub(super) const RULES: &[Rule] = &[
    rule!(concatenate_in_groups: Concat),
    rule!(tile_as_broadcast: Tile),
    rule!(one_hot_by_comparison: OneHot),
    rule!(cast_to_bool_by_comparison: Cast),
    rule!(select_by_arithmetic: Select),
    rule!(move_booleans_as_bytes),
    rule!(integer_unary_by_arithmetic: Unary),
    rule!(floored_by_truncated_division: Binary),
    rule!(any_as_not_all: Reduce),
    rule!(reduce_by_halves: Reduce),
    rule!(narrow_positions_for_their_cast: Cast),
    rule!(clamp_by_extremes: Clamp),
    rule!(spelled_out_gelu: Gelu),
];

fn concatenate_in_groups(g: &Graph, root: Value) -> Option<Edit> {
    let Site { op: Op::Concat(Concat { axis }), operands } = Site::of(g, root)? else { return None };
    require!(operands.len() > MAX_PARTS);
    replace(move |b| {
        let groups = operands.chunks(MAX_PARTS).map(|parts| b.concat(parts, axis)).collect::<Result<Vec<_>>>()?;
        b.concat(&groups, axis)
    })
}

/// One axis at a time, in the view `[before, copies, rest]`.
fn tile_as_broadcast(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [mut x, _]) = g.def::<Tile>(root)?;
    let (from, to) = (g.sizes(x)?, g.sizes(root)?);
    require!(!to.contains(&0));
    replace(move |b| {
        for axis in (0..to.len()).filter(|&axis| from[axis] != to[axis]) {
            let (before, rest): (usize, usize) = (to[..axis].iter().product(), from[axis..].iter().product());
            x = b.reshape(x, [before, 1, rest])?;
            x = b.broadcast(x, [before, to[axis] / from[axis], rest])?;
        }
        b.reshape(x, to.to_vec())
    })
}

pub(super) fn one_hot_by_comparison(g: &Graph, root: Value) -> Option<Edit> {
    let ((&OneHot { axis }, [indices, _, on, off]), sizes) = (g.def::<OneHot>(root)?, g.sizes(root)?);
    require!(matches!(g.dtype(indices), DType::I32 | DType::I64));
    replace(move |b| {
        let positions = b.iota(sizes[axis])?;
        let positions = b.cast(positions, b.dtype(indices))?;
        let positions = b.expand_dims(positions, 1..sizes.len() - axis)?;
        let indices = b.expand_dims(indices, [axis])?;
        b.emit(indices.equal(positions).select(on, off))
    })
}

fn cast_to_bool_by_comparison(g: &Graph, root: Value) -> Option<Edit> {
    let (cast, [x]) = g.def::<Cast>(root)?;
    require!(cast.to == DType::Bool && g.dtype(x) != DType::Bool);
    let wide = if matches!(g.dtype(x), DType::I8 | DType::I16) { DType::I32 } else { g.dtype(x) };
    require!(matches!(wide, DType::F32 | DType::I32 | DType::I64));
    replace(move |b| b.emit(x.cast(wide).not_equal(0)))
}

fn select_by_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition, x, y]) = g.def::<Select>(root)?;
    let otherwise = Expr::apply(UnaryFn::Not, [condition.into()]);
    let formula = match g.dtype(root) {
        DType::I32 => condition.cast(DType::I32) * x + otherwise.cast(DType::I32) * y,
        DType::Bool => (condition & x) | (otherwise & y),
        _ => return None,
    };
    replace(|b| b.emit(formula))
}

fn move_booleans_as_bytes(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    require!(g.dtype(root) == DType::Bool && only_moves(g.op(node)));
    let takes = |dtype| builtin_of(g, node).is_some_and(|builtin| Target::Micro.takes(builtin, dtype));
    require!(takes(TensorType::INT8) && !takes(TensorType::BOOL));
    let (mut site, slots) = (Site::of(g, root)?, data_slots(g, node));
    replace_all(move |b| {
        for operand in &mut site.operands[slots] {
            *operand = b.cast(*operand, DType::I8)?;
        }
        site.build(b)?.into_iter().map(|moved| b.cast(moved, DType::Bool)).collect()
    })
}

fn integer_unary_by_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [x]) = g.def::<Unary>(root)?;
    require!(g.dtype(x) == DType::I32);
    let formula = match unary.function {
        UnaryFn::Neg => Expr::Int(0) - x,
        UnaryFn::Abs => x.maximum(-x),
        UnaryFn::Sign => x.maximum(-1).minimum(1),
        _ => return None,
    };
    replace(|b| b.emit(formula))
}

fn floored_by_truncated_division(g: &Graph, root: Value) -> Option<Edit> {
    let (&Binary { function, .. }, [x, y]) = g.def::<Binary>(root)?;
    require!(g.dtype(x) == DType::I32 && matches!(function, BinaryFn::FloorDiv | BinaryFn::FloorMod));
    replace(move |b| {
        let quotient = b.emit(x / y)?;
        let remainder = b.emit(x - quotient * y)?;
        let excess = b.emit((remainder.sign() * y.sign()).less(0).cast(DType::I32))?;
        b.emit(if function == BinaryFn::FloorDiv { quotient - excess } else { remainder + excess * y })
    })
}

fn any_as_not_all(g: &Graph, root: Value) -> Option<Edit> {
    let (reduce, [x]) = g.def::<Reduce>(root)?;
    require!(reduce.reduction == Reduction::Any);
    let all = Reduce { reduction: Reduction::All, ..reduce.clone() };
    replace(move |b| b.emit(Expr::apply(UnaryFn::Not, [Expr::apply(all, [Expr::apply(UnaryFn::Not, [x.into()])])])))
}

/// Joins the two halves of an axis until one element is left.
fn reduce_by_halves(g: &Graph, root: Value) -> Option<Edit> {
    let (Reduce { reduction, axes, .. }, [mut x]) = g.def::<Reduce>(root)?;
    let (reduction, axes, from, to) = (*reduction, axes.clone(), g.sizes(x)?, g.sizes(root)?);
    require!(!from.contains(&0) && reduction != Reduction::Mean);
    require!(g.dtype(x) == DType::I32 || g.dtype(x) == DType::F32 && reduction == Reduction::Prod);
    replace(move |b| {
        for axis in axes {
            let (mut size, mut odd_ones) = (from[axis], Vec::new());
            while size > 1 {
                if size % 2 == 1 {
                    odd_ones.push(b.slice_axis(x, axis, size - 1, size, 1)?);
                }
                size /= 2;
                let halves = [b.slice_axis(x, axis, 0, size, 1)?, b.slice_axis(x, axis, size, 2 * size, 1)?];
                x = b.apply(combiner(reduction), &halves)?;
            }
            x = odd_ones.into_iter().try_fold(x, |x, odd| b.apply(combiner(reduction), &[x, odd]))?;
        }
        b.reshape(x, to.iter().copied().collect_vec())
    })
}

fn narrow_positions_for_their_cast(g: &Graph, root: Value) -> Option<Edit> {
    let (&Cast { to }, [positions]) = g.def::<Cast>(root)?;
    let (wide, [x]) = g.def::<ArgReduce>(positions)?;
    require!(wide.dtype == DType::I64);
    let narrow = ArgReduce { dtype: DType::I32, ..wide.clone() };
    replace(move |b| b.emit(Expr::apply(narrow, [x.into()]).cast(to)))
}

fn clamp_by_extremes(g: &Graph, root: Value) -> Option<Edit> {
    let (clamp, [x]) = g.def::<Clamp>(root)?;
    require!(clamp_builtin(clamp) == Some(B::RELU_N1_TO_1));
    replace(move |b| b.emit(Expr::Float(1.0).minimum(Expr::Float(-1.0).maximum(x))))
}

fn spelled_out_gelu(g: &Graph, root: Value) -> Option<Edit> {
    let (gelu, [x]) = g.def::<Gelu>(root)?;
    let gate = match gelu.approximate {
        true => ((x * x * 0.044715 + 1.0) * x * FRAC_2_PI.sqrt()).tanh(),
        false => Expr::apply(UnaryFn::Erf, [x * FRAC_1_SQRT_2]),
    };
    replace(move |b| b.emit((gate * 0.5 + 0.5) * x))
}
