//! Searching, ranking and scanning.

use std::f64::consts::LN_2;

use super::idioms::*;
use super::prelude::*;

/// Up to this many sorted values, comparing with them all beats a loop.
const MAX_LINEAR_SEARCH: usize = 32;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("LowerBound", "SUM of comparisons, or a binary search in WHILE", |cx| search_sorted(cx, Comparison::Lt)),
    op("UpperBound", "SUM of comparisons, or a binary search in WHILE", |cx| search_sorted(cx, Comparison::Le)),
    op_many("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "UNIQUE, UNSORTED_SEGMENT_SUM", unique)
        .limits("a constant axis"),
    op_many("ListDiff", "EQUAL, WHERE, GATHER", list_difference),
    op("NthElement", "TOPK_V2", nth_element),
    op_many("ApproxTopK", "TOPK_V2, which is exact", approximate_top).limits("`aggregate_to_topk`"),
    op("InTopK InTopKV2", "GATHER, GREATER, SUM", in_top),
    op("CumulativeLogsumexp", "a scan in WHILE", cumulative_log_sum_exp),
    op("LinSpace", "RANGE and arithmetic", |cx| {
        let ([start, stop, count], b) = (cx.take()?, &mut cx.b);
        let (dtype, steps, gaps) = (b.dtype(start), b.iota(count)?, (count.cast(DType::I32) - 1).maximum(1));
        let spaced = start + steps.cast(dtype) * ((stop - start) / gaps.clone().cast(dtype));
        b.emit(steps.equal(gaps).select(stop, spaced))
    }),
    op_many("CTCGreedyDecoder", "ARG_MAX, CUMSUM, WHERE", greedy_decoder),
    op("PopulationCount", "BITCAST, GATHER from a table of bytes, SUM", count_bits),
];

/// Counts the sorted values that stand in `comparison` to each sought one.
fn search_sorted(cx: &mut Cx, comparison: Comparison) -> Result<Value> {
    let ([sorted, sought], b) = (cx.take()?, &mut cx.b);
    let (sorted, sought) = (b.with_rank(sorted, 2)?, b.with_rank(sought, 2)?);
    // An upper bound passes whatever the sought value is not below, which tells for NaN.
    let precedes = |x: Value, y: Value| if comparison == Comparison::Lt { x.less(y) } else { !y.less(x) };
    let found = if b.size(sorted, 1).is_some_and(|size| (1..=MAX_LINEAR_SEARCH).contains(&size)) {
        let (sorted, sought) = (b.expand_dims(sorted, [1])?, b.expand_dims(sought, [2])?);
        sum(b, precedes(sorted, sought).cast(DType::I32), 2)?
    } else {
        let shape = b.shape_of(sought)?;
        let initial = [b.full(DType::I32, 0.0, shape)?, b.emit(sorted.size(1) + 1)?];
        let halve = |b: &mut Builder, carried: &[Value]| {
            let (first, candidates) = (carried[0], carried[1]);
            let half = b.emit(candidates.floor_div(2))?;
            let probes = b.emit(first + (half - 1))?;
            let probed = b.apply(Gather { axis: 1, batch_dims: 1 }, &[sorted, probes])?;
            outputs([b.emit(precedes(probed, sought).select(first + half, first))?, b.emit(candidates - half)?])
        };
        b.while_loop(&initial, |b, carried| b.emit(carried[1].greater(1)), halve)?[0]
    };
    cx.cast_to_attr(found, "out_type", DType::I32)
}

fn unique(cx: &mut Cx) -> Result<Values> {
    let (([x], rest), dtype) = (cx.take_first()?, cx.attr_or("out_idx", DType::I32)?);
    let axes = rest.first().map(|&axis| cx.const_ints(axis, "axis")).transpose()?.unwrap_or_default();
    let (axis, b) = (cx.axis_of(x, axes.first().copied().unwrap_or(0), 0)?, &mut cx.b);
    let x = if axes.is_empty() { b.with_rank(x, 1)? } else { x };
    let [values, positions] = if b.known_rank(x)? == 1 && b.dtype(x) != DType::Str {
        b.apply_n(Unique {}, &[x])?
    } else {
        // Each slice stands for the first that equals it.
        let (slices, rank) = (b.move_axis(x, axis, 0)?, b.known_rank(x)?);
        let rows = b.expand_dims(slices, [1])?;
        let equal = b.emit(rows.equal(slices))?;
        let (equal, own) = (b.reduce(Reduction::All, equal, 2..=rank, false)?, b.iota(x.size(axis))?);
        let candidates = b.emit(equal.select(own, x.size(axis)))?;
        let firsts = b.reduce(Reduction::Min, candidates, [1], false)?;
        let firsts = b.emit(firsts.minimum(own))?;
        let [kept, positions] = b.apply_n(Unique {}, &[firsts])?;
        [b.gather(x, kept, axis)?, positions]
    };
    let counts = occurrences(b, positions, values.size(axis))?;
    outputs([values, b.cast(positions, dtype)?, b.cast(counts, dtype)?])
}

fn list_difference(cx: &mut Cx) -> Result<Values> {
    let ([x, excluded], b) = (cx.take()?, &mut cx.b);
    let (x, excluded) = (b.with_rank(x, 1)?, b.with_rank(excluded, 1)?);
    let column = widen(b, x, 2)?;
    let matches = sum(b, column.equal(excluded).cast(DType::I32), 1)?;
    let kept = positions_where(b, matches.equal(0))?;
    outputs([b.gather(x, kept, 0)?, cx.cast_to_attr(kept, "out_idx", DType::I32)?])
}

fn nth_element(cx: &mut Cx) -> Result<Value> {
    let ([x, n], is_descending, b) = (cx.take()?, cx.flag("reverse")?, &mut cx.b);
    let last = rank_from(b, x, 1)? - 1;
    let count = b.emit(if is_descending { n + 1 } else { x.size(last) - n })?;
    let [top, _] = b.apply_n(TopK {}, &[x, count])?;
    take(b, top, count - 1, last)
}

fn approximate_top(cx: &mut Cx) -> Result<Values> {
    let ([x], count, is_max) = (cx.take()?, cx.attr::<usize>("k")?, cx.attr_or("is_max_k", true)?);
    ensure!(cx.attr_or("aggregate_to_topk", true)?, "its results depend on the device without `aggregate_to_topk`");
    let (axis, b) = (cx.axis_of(x, cx.attr_or("reduction_dimension", -1)?, 0)?, &mut cx.b);
    let (last, oriented) = (rank_from(b, x, 1)? - 1, |x: Value| if is_max { x.into() } else { -x });
    let rows = b.move_axis(x, axis, last)?;
    let operands = [b.emit(oriented(rows))?, b.emit(count)?];
    let [top, indices] = b.apply_n(TopK {}, &operands)?;
    let top = b.emit(oriented(top))?;
    outputs([b.move_axis(top, last, axis)?, b.move_axis(indices, last, axis)?])
}

fn in_top(cx: &mut Cx) -> Result<Value> {
    let ([predictions, targets], rest) = cx.take_first()?;
    let k = rest.first().map_or_else(|| cx.attr::<usize>("k").map(Expr::from), |k| Ok(k.cast(DType::I32)))?;
    let b = &mut cx.b;
    let (predictions, targets) = (b.with_rank(predictions, 2)?, b.with_rank(targets, 1)?);
    let is_class = b.emit(targets.at_least(0) & targets.less(predictions.size(1).cast(b.dtype(targets))))?;
    let targets = widen(b, is_class.select(targets, 0), 2)?;
    let scores = b.apply(Gather { axis: 1, batch_dims: 1 }, &[predictions, targets])?;
    let better = sum(b, predictions.greater(scores).cast(DType::I32), 1)?;
    let is_finite = b.apply(UnaryFn::IsFinite, &[predictions])?;
    let is_finite = b.reduce(Reduction::All, is_finite, [1], false)?;
    b.emit(is_class & is_finite & better.less(k))
}

/// Each round doubles the run of elements that each position covers.
fn cumulative_log_sum_exp(cx: &mut Cx) -> Result<Value> {
    let ([x, axis], exclusive, reverse) = (cx.take()?, cx.flag("exclusive")?, cx.flag("reverse")?);
    cx.one_along_axis(x, axis, |b, axis| {
        let (positions, rank) = (b.iota(x.size(axis))?, b.known_rank(x)?);
        let shifted = |b: &mut Builder, x: Value, shift: Value| {
            let sources = b.emit(if reverse { positions + shift } else { positions - shift })?;
            let is_inside = b.emit(sources.at_least(0) & sources.less(x.size(axis)))?;
            let (moved, is_inside) =
                (take(b, x, is_inside.select(sources, 0), axis)?, widen(b, is_inside, rank - axis)?);
            b.emit(is_inside.select(moved, f64::NEG_INFINITY))
        };
        let one = b.emit(1)?;
        let initial = [if exclusive { shifted(b, x, one)? } else { x }, one];
        let double = |b: &mut Builder, carried: &[Value]| {
            let (own, other) = (carried[0], shifted(b, carried[0], carried[1])?);
            let gain = Expr::apply(UnaryFn::Softplus, [-(own - other).abs()]);
            outputs([b.emit(own.maximum(other) + own.equal(other).select(LN_2, gain))?, b.emit(carried[1] * 2)?])
        };
        Ok(b.while_loop(&initial, |b, carried| b.emit(carried[1].less(x.size(axis))), double)?[0])
    })
}

fn greedy_decoder(cx: &mut Cx) -> Result<Values> {
    let ([logits, lengths], merges) = (cx.take()?, cx.flag("merge_repeated")?);
    let (blank, b) = (cx.attr_or::<i64>("blank_index", -1)?, &mut cx.b);
    let logits = b.transpose(logits, [1, 0, 2])?;
    let blank = if blank < 0 { logits.size(2) + blank } else { blank.into() };
    let (classes, steps, lengths) = (arg_max(b, logits, 2)?, b.iota(logits.size(1))?, widen(b, lengths, 2)?);
    let is_live = b.emit(steps.less(lengths))?;
    let mut is_kept = is_live & classes.not_equal(blank);
    if merges {
        let previous = take(b, classes, (steps - 1).maximum(0), 1)?;
        is_kept = is_kept & (steps.equal(0) | classes.not_equal(previous));
    }
    let is_kept = b.emit(is_kept)?;
    let kept = b.cast(is_kept, DType::I32)?;
    let (places, found) = (running_sum(b, kept, 1, true)?, b.apply(NonZero {}, &[is_kept])?);
    let (places, values) = (b.apply(GatherNd {}, &[places, found])?, b.apply(GatherNd {}, &[classes, found])?);
    let columns = [take(b, found, 0, 1)?, b.cast(places, DType::I64)?];
    let counts = sum(b, kept, 1)?;
    let longest = greatest(b, counts)?;
    let (shape, best) = (b.vector(exprs![logits.size(0), longest])?, b.reduce(Reduction::Max, logits, [2], false)?);
    let cost = sum(b, is_live.select(-best, 0), 1)?;
    outputs([b.pack(&columns, 1)?, b.cast(values, DType::I64)?, b.cast(shape, DType::I64)?, widen(b, cost, 2)?])
}

fn count_bits(cx: &mut Cx) -> Result<Value> {
    let ([x], b) = (cx.take()?, &mut cx.b);
    let table = b.vector((0..=u8::MAX).map(|byte| byte.count_ones() as i32).collect::<Vec<_>>())?;
    let (bytes, rank) = (b.apply(Bitcast { to: DType::U8 }, &[x])?, b.known_rank(x)?);
    let counts = take(b, table, bytes.cast(DType::I32), 0)?;
    let total = b.reduce(Reduction::Sum, counts, rank..b.known_rank(bytes)?, false)?;
    b.cast(total, DType::U8)
}
