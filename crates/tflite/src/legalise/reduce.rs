//! Reductions, scans, normalisations and their indexed kin.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Expr, Graph, Value, Values, exprs, require, rule};
use litemill_passes::decompose::normalize;

use super::site::{combiner, pad_axis_with, product};
use crate::export::layers::is_builtin_epsilon;
use crate::schema::BuiltinOperator as B;
use crate::table::row;

pub(super) const RULES: &[Rule] = &[
    rule!(position_among_int64: ArgReduce),
    rule!(constant_axes: DynamicReduce),
    rule!(mean_of_uint64: Reduce),
    rule!(scan_by_doubling: Cumulative),
    rule!(general_normalize: Normalize),
    rule!(general_lrn: Lrn),
    rule!(one_segment_id: SegmentReduce),
    rule!(general_segments: SegmentReduce),
    rule!(one_scattered_element: ScatterNd),
    rule!(general_non_zero: NonZero),
];

/// The first element that equals the extreme.
fn position_among_int64(g: &Graph, root: Value) -> Option<Edit> {
    let (&ArgReduce { extremum, axis, dtype }, [x]) = g.def::<ArgReduce>(root)?;
    require!(g.dtype(x) == DType::I64);
    replace(move |b| {
        let extreme =
            b.reduce(if extremum == Extremum::Max { Reduction::Max } else { Reduction::Min }, x, [axis], true)?;
        let is_extreme = b.emit(x.equal(extreme))?;
        b.apply(ArgReduce { extremum: Extremum::Max, axis, dtype }, &[is_extreme])
    })
}

/// XNNPACK takes on a reduction whose axes are constant, but fails if they repeat.
fn constant_axes(g: &Graph, root: Value) -> Option<Edit> {
    let (&DynamicReduce { reduction, keep_dims }, [x, axes]) = g.def::<DynamicReduce>(root)?;
    let rank = g.rank(x)? as i64;
    let from_front = |axis: i64| usize::try_from(if axis < 0 { axis + rank } else { axis }).ok();
    let axes: Vec<usize> = g.ints(axes)?.into_iter().map(from_front).collect::<Option<_>>()?;
    replace(move |b| b.reduce(reduction, x, axes, keep_dims))
}

fn mean_of_uint64(g: &Graph, root: Value) -> Option<Edit> {
    let (reduce, [x]) = g.def::<Reduce>(root)?;
    require!(reduce.reduction == Reduction::Mean && g.dtype(x) == DType::U64);
    let Reduce { axes, keep_dims, .. } = reduce.clone();
    replace(move |b| {
        let count = Expr::product(axes.iter().map(|&axis| x.size(axis)));
        let sum = b.reduce(Reduction::Sum, x, axes, keep_dims)?;
        b.emit(sum / count.cast(DType::U64))
    })
}

/// Joins each element with the one 1, 2, 4, … places before it, which takes a logarithmic number of steps.
fn scan_by_doubling(g: &Graph, root: Value) -> Option<Edit> {
    let (&Cumulative { reduction, axis, exclusive, reverse }, [x]) = g.def::<Cumulative>(root)?;
    require!(reduction != Reduction::Sum && reduction != Reduction::Mean);
    let shifted = move |b: &mut Builder, running: Value, places: Expr| {
        let neutral = b.neutral(reduction, b.dtype(x))?;
        let (amounts, begin, end) = match reverse {
            true => ([0.into(), places.clone()], places, Slice::END.into()),
            false => ([places, 0.into()], 0.into(), x.size(axis)),
        };
        let padded = pad_axis_with(b, running, axis, amounts, neutral)?;
        let shifted = b.slice_axis(padded, axis, begin, end, 1)?;
        b.reshape_like(shifted, x)
    };
    let joined = move |b: &mut Builder, running: Value, places: Expr| {
        let earlier = shifted(b, running, places)?;
        b.apply(combiner(reduction), &[earlier, running])
    };
    replace(move |b| {
        let start = if exclusive { shifted(b, x, 1.into())? } else { x };
        if let Some(size) = b.size(x, axis) {
            let mut distances = (0..usize::BITS).map(|step| 1usize << step).take_while(|&places| places < size);
            return distances.try_fold(start, |running, places| joined(b, running, places.into()));
        }
        let (initial, size) = ([start, b.emit(1)?], b.emit(x.size(axis))?);
        let step = |b: &mut Builder, carried: &[Value]| {
            Ok(Values::from_slice(&[joined(b, carried[0], carried[1].into())?, b.emit(carried[1] * 2)?]))
        };
        Ok(b.while_loop(&initial, |b, carried| b.emit(carried[1].less(size)), step)?[0])
    })
}

fn general_normalize(g: &Graph, root: Value) -> Option<Edit> {
    let (&Normalize { kind, epsilon }, [x]) = g.def::<Normalize>(root)?;
    let fits = g.rank(x).is_some_and(|rank| rank <= row(B::L2_NORMALIZATION).max_rank);
    require!(!(kind == NormKind::L2 && fits && is_builtin_epsilon(epsilon.0)));
    spelled_out_normalize(g, root)
}

pub(super) fn spelled_out_normalize(g: &Graph, root: Value) -> Option<Edit> {
    let (&Normalize { kind, epsilon }, [x]) = g.def::<Normalize>(root)?;
    replace(move |b| normalize(b, x, kind, epsilon.0))
}

fn general_lrn(g: &Graph, root: Value) -> Option<Edit> {
    let (lrn, [x]) = g.def::<Lrn>(root)?;
    let (lrn, rank) = (lrn.clone(), g.rank(x).filter(|&rank| rank != 4)?);
    replace(move |b| {
        let image = b.reshape(x, exprs![-1, 1, 1, x.size(rank - 1)])?;
        let result = b.apply(lrn, &[image])?;
        b.reshape_like(result, x)
    })
}

fn one_segment_id(g: &Graph, root: Value) -> Option<Edit> {
    let (segment, [x, id, count]) = g.def::<SegmentReduce>(root)?;
    require!(g.rank(id) == Some(0));
    let segment = segment.clone();
    replace(move |b| {
        let operands = [b.expand_dims(x, [0])?, b.expand_dims(id, [0])?, count];
        b.apply(segment, &operands)
    })
}

/// A sum is a scatter. Any other reduction runs over all slices for each segment, with those of the others masked.
fn general_segments(g: &Graph, root: Value) -> Option<Edit> {
    let (&SegmentReduce { reduction }, [x, ids, count]) = g.def::<SegmentReduce>(root)?;
    // The builtin's result is dynamic unless its ids are constant, which keeps XNNPACK from the whole model.
    let stays_static =
        reduction == Reduction::Sum && g.sizes(root).is_some() && g.rank(ids).is_some() && !g.is_const(ids);
    require!(g.dtype(x) == DType::I64 || stays_static);
    replace(move |b| {
        let rest = b.size_exprs(x)?.split_off(b.known_rank(ids)?);
        let ids = b.reshape(ids, [-1, 1])?;
        let rows = b.reshape(x, [ids.size(0), product(&rest)])?;
        let neutral = b.neutral(reduction, b.dtype(x))?;
        let reduced = if reduction == Reduction::Sum {
            // A dropped slice goes to a spare row.
            let operands = [b.emit(ids.less(0).select(count, ids))?, rows, b.vector([count + 1, product(&rest)])?];
            let sums = b.apply(ScatterNd {}, &operands)?;
            b.slice_axis(sums, 0, 0, -1, 1)?
        } else {
            let segments = b.iota(count)?;
            let segments = b.expand_dims(segments, [1, 2])?;
            let masked = b.emit(segments.equal(ids).select(rows, neutral))?;
            b.reduce(reduction, masked, [1], false)?
        };
        b.reshape(reduced, [exprs![count], rest].concat())
    })
}

/// SCATTER_ND takes no scalar.
fn one_scattered_element(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [indices, update, shape]) = g.def::<ScatterNd>(root)?;
    require!(g.rank(update) == Some(0));
    replace(move |b| {
        let operands = [b.expand_dims(indices, [0])?, b.expand_dims(update, [0])?, shape];
        b.apply(ScatterNd {}, &operands)
    })
}

/// WHERE takes no scalar, float64 or string.
fn general_non_zero(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x]) = g.def::<NonZero>(root)?;
    let is_scalar = g.rank(x) == Some(0);
    require!(is_scalar || matches!(g.dtype(x), DType::F64 | DType::Str));
    replace(move |b| {
        let zero = b.zero(b.dtype(x))?;
        let flags = b.emit(if b.dtype(x) == DType::Str { x.not_equal(zero) } else { x.cast(DType::Bool) })?;
        let flags = b.expand_dims(flags, is_scalar.then_some(0))?;
        let found = b.apply(NonZero {}, &[flags])?;
        if is_scalar { b.slice_axis(found, 1, 1, 1, 1) } else { Ok(found) }
    })
}
