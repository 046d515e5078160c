//! Non-maximum suppression.

use super::idioms::*;
use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many(
        "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4",
        "TOPK_V2, NON_MAX_SUPPRESSION_V5, SLICE",
        |cx| suppress(cx).and_then(|[indices, _, count]| outputs([indices, count])),
    ),
    op_many("NonMaxSuppressionV5", "the same, or WHILE if it is soft", |cx| outputs(suppress(cx)?)),
    op("NonMaxSuppressionWithOverlaps", "ARG_MAX in WHILE", |cx| {
        let ([overlaps, scores, limit, most_overlap, least_score], b) = (cx.take()?, &mut cx.b);
        let (scores, limit) = (b.with_rank(scores, 1)?, b.emit(limit.minimum(scores.size(0)))?);
        let [indices, _, count] = pick_greedily(b, scores, limit, least_score, |b, best, scores| {
            Ok(b.gather(overlaps, best, 1)?.greater(most_overlap).select(f64::NEG_INFINITY, scores))
        })?;
        b.dynamic_slice(indices, [0], [count])
    }),
    op_many("CombinedNonMaxSuppression", "NON_MAX_SUPPRESSION_V5 for each class in WHILE, then TOPK_V2", combined),
];

/// The kept indices and their scores, each padded with zeros to the limit, and how many there are.
type Kept = [Value; 3];

/// The float32 thresholds on the overlap of two boxes, and on a box's score.
#[derive(Clone, Copy)]
struct Thresholds {
    overlap: Value,
    score: Value,
}

fn suppress(cx: &mut Cx) -> Result<Kept> {
    let (([boxes, scores, limit], given), is_padded) = (cx.take_first()?, cx.flag("pad_to_max_output_size")?);
    let (defaults, b) = ([cx.attr_or("iou_threshold", 0.5)?, f64::NEG_INFINITY, 0.0], &mut cx.b);
    let [overlap, score, sigma] =
        [0, 1, 2].map(|at| b.emit(given.get(at).map_or(defaults[at].into(), |x| x.cast(DType::F32))));
    let (thresholds, sigma, dtype) = (Thresholds { overlap: overlap?, score: score? }, sigma?, b.dtype(scores));
    let boxes = b.with_rank(boxes, 2).and_then(|boxes| b.cast(boxes, DType::F32))?;
    let scores = b.with_rank(scores, 1).and_then(|scores| b.cast(scores, DType::F32))?;
    let limit = if is_padded { limit } else { b.emit(limit.minimum(scores.size(0)))? };
    let [mut indices, mut scores, count] = match b.splat(sigma) {
        Some(0.0) => hard(b, boxes, scores, limit, thresholds)?,
        _ => soft(b, boxes, scores, limit, thresholds, sigma)?,
    };
    if !is_padded {
        (indices, scores) = (b.dynamic_slice(indices, [0], [count])?, b.dynamic_slice(scores, [0], [count])?);
    }
    Ok([indices, b.cast(scores, dtype)?, count])
}

/// The builtin differs from TensorFlow in three ways, which this makes up for: it breaks ties at random, it suppresses
/// at the threshold rather than above it, and it picks a box again and again unless that box suppresses itself.
fn hard(b: &mut Builder, boxes: Value, scores: Value, limit: Value, thresholds: Thresholds) -> Result<Kept> {
    // A last candidate that is never picked keeps every tensor from being empty, and pads the results.
    let (lowest, zero) = (b.emit(f64::NEG_INFINITY)?, b.emit(0.0)?);
    let (scores, boxes) = (b.pad(scores, [[0, 1]], lowest)?, b.pad(boxes, [[0, 1], [0, 0]], zero)?);
    let (total, eligible) = (b.emit(scores.size(0))?, b.emit(scores.greater(thresholds.score).select(scores, lowest))?);
    let [scores, order] = b.apply_n(TopK {}, &[eligible, total])?;
    let (boxes, places) = (b.gather(boxes, order, 0)?, b.iota(total)?);
    let priorities = b.emit(scores.greater(lowest).select((total - places).cast(DType::F32), 0))?;
    let boxes = set_apart(b, boxes, thresholds.overlap)?;
    let bits = b.apply(Bitcast { to: DType::I32 }, &[thresholds.overlap])?;
    let just_above =
        b.emit(Expr::apply(Bitcast { to: DType::F32 }, [bits + 1]).maximum(f64::from(f32::MIN_POSITIVE)).minimum(1))?;
    let [picked, _, count] = b.apply_n(Nms {}, &[boxes, priorities, limit, just_above, zero, zero])?;
    let slots = b.iota(limit)?;
    let is_kept = b.emit(slots.less(count))?;
    let picked = b.emit(is_kept.select(picked, 0))?;
    let [indices, scores] = [order, scores].map(|x| b.gather(x, picked, 0).and_then(|x| b.emit(is_kept.select(x, 0))));
    Ok([indices?, scores?, count])
}

/// Gives each box that can suppress nothing an area of its own, beyond all the others.
fn set_apart(b: &mut Builder, boxes: Value, most_overlap: Value) -> Result<Value> {
    let corners = b.split(boxes, 1, 4)?;
    let is_idle = ((corners[2] - corners[0]) * (corners[3] - corners[1])).equal(0) | most_overlap.at_least(1);
    let extents = b.emit(boxes.abs())?;
    let (far, rows) = (b.reduce_all(Reduction::Max, extents)? * 2 + 1, leading_iota(b, boxes.size(0), 2)?);
    let [along_y, along_x, height] = [[1, 0, 1, 0], [0, 1, 0, 2], [0, 0, 1, 0]].map(|row| b.vector(row));
    let apart = (rows * along_y? + height?).cast(DType::F32) + far * along_x?.cast(DType::F32);
    b.emit(is_idle.select(apart, boxes))
}

/// Picks the best of the scores above `least_score`, lets `lower(_, best, scores)` lower the rest, and goes on.
fn pick_greedily(
    b: &mut Builder,
    scores: Value,
    limit: Value,
    least_score: Value,
    lower: impl Fn(&mut Builder, Value, Value) -> Result<Expr>,
) -> Result<Kept> {
    let (positions, slots) = (b.iota(scores.size(0))?, b.iota(limit)?);
    let live = b.emit(scores.greater(least_score).select(scores, f64::NEG_INFINITY))?;
    let initial = [b.full(DType::I32, 0.0, [limit])?, b.full(DType::F32, 0.0, [limit])?, b.emit(0)?, live];
    let has_more = |b: &mut Builder, carried: &[Value]| {
        let left = sum(b, carried[3].greater(least_score).cast(DType::I32), 0)?;
        b.emit(carried[2].less(limit) & left.greater(0))
    };
    let pick = |b: &mut Builder, carried: &[Value]| {
        let (count, live) = (carried[2], carried[3]);
        let (best, is_next) = (arg_max(b, live, 0)?, b.emit(slots.equal(count))?);
        let (score, lowered) = (b.gather(live, best, 0)?, lower(b, best, live)?);
        let live = (live.greater(least_score) & positions.not_equal(best)).select(lowered, f64::NEG_INFINITY);
        outputs([
            b.emit(is_next.select(best, carried[0]))?,
            b.emit(is_next.select(score, carried[1]))?,
            b.emit(count + 1)?,
            b.emit(live)?,
        ])
    };
    let results = b.while_loop(&initial, has_more, pick)?;
    Ok([results[0], results[1], results[2]])
}

/// The builtin always applies the overlap threshold too, which TensorFlow does only if `sigma` is zero.
fn soft(
    b: &mut Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    thresholds: Thresholds,
    sigma: Value,
) -> Result<Kept> {
    let corners = b.split(boxes, 1, 2)?;
    let (low, high) = (b.emit(corners[0].minimum(corners[1]))?, b.emit(corners[0].maximum(corners[1]))?);
    let area =
        |b: &mut Builder, sides: Expr| b.emit(sides).and_then(|sides| b.reduce(Reduction::Prod, sides, [1], false));
    let areas = area(b, high - low)?;
    pick_greedily(b, scores, limit, thresholds.score, |b, best, scores| {
        let sides = high.minimum(b.gather(high, best, 0)?) - low.maximum(b.gather(low, best, 0)?);
        let (shared, own) = (area(b, sides.maximum(0))?, b.gather(areas, best, 0)?);
        let overlaps = b.emit(shared.greater(0).select(shared / (areas + own - shared), 0))?;
        let decayed = scores * (overlaps.square() * (-0.5 / sigma)).exp();
        Ok(sigma.greater(0).select(decayed, overlaps.greater(thresholds.overlap).select(f64::NEG_INFINITY, scores)))
    })
}

fn combined(cx: &mut Cx) -> Result<Values> {
    let [boxes, scores, per_class, in_total, overlap, score] = cx.take()?;
    let (pads_per_class, clips, b) = (cx.flag("pad_per_class")?, cx.attr_or("clip_boxes", true)?, &mut cx.b);
    let (boxes, scores) = (b.transpose(boxes, [0, 2, 1, 3])?, b.transpose(scores, [0, 2, 1])?);
    let (batch, classes, box_sets) = (scores.size(0), b.emit(scores.size(1))?, b.emit(boxes.size(1))?);
    let (boxes, scores) = (merge_leading(b, boxes, 2)?, merge_leading(b, scores, 2)?);
    let limit = b.emit(per_class.minimum(scores.size(1)).minimum(in_total))?;
    let (shape, slots) = (exprs![scores.size(0), limit], b.iota(limit)?);
    let initial =
        [b.full(DType::F32, f64::NEG_INFINITY, &shape[..])?, b.full(DType::F32, 0.0, [shape, exprs![4]].concat())?];
    let [kept_scores, kept_boxes] = repeat(b, scores.size(0), initial, |b, at, [kept_scores, kept_boxes]| {
        let boxes = take(b, boxes, at.floor_div(classes) * box_sets + at.floor_mod(box_sets), 0)?;
        let scores = b.gather(scores, at, 0)?;
        let [indices, scores, count] = hard(b, boxes, scores, limit, Thresholds { overlap, score })?;
        let (scores, boxes) =
            (b.emit(slots.less(count).select(scores, f64::NEG_INFINITY))?, b.gather(boxes, indices, 0)?);
        let (scores, boxes) = (b.expand_dims(scores, [0])?, b.expand_dims(boxes, [0])?);
        Ok([b.update_slice(kept_scores, scores, exprs![at, 0])?, b.update_slice(kept_boxes, boxes, exprs![at, 0, 0])?])
    })?;

    let wanted = b.emit(if pads_per_class { in_total.minimum(per_class * classes) } else { in_total.into() })?;
    let (found, lowest) = (b.emit(classes * limit)?, b.emit(f64::NEG_INFINITY)?);
    let (scores, boxes) =
        (b.reshape(kept_scores, exprs![batch.clone(), found])?, b.reshape(kept_boxes, exprs![batch, found, 4])?);
    let missing = b.emit((wanted - found).maximum(0))?;
    let (scores, boxes) = (
        b.pad(scores, [[0, 0].map(Expr::Int), [Expr::Int(0), missing.into()]], lowest)?,
        b.pad_axis(boxes, 1, 0, missing)?,
    );
    let [scores, picked] = b.apply_n(TopK {}, &[scores, wanted])?;
    let (boxes, is_kept) =
        (b.apply(Gather { axis: 1, batch_dims: 1 }, &[boxes, picked])?, b.emit(scores.greater(lowest))?);
    let boxes = widen(b, is_kept, 3)?.select(if clips { boxes.clamped(0.0, 1.0) } else { boxes.into() }, 0);
    let classes = is_kept.select(picked.floor_div(limit.maximum(1)), 0).cast(DType::F32);
    outputs([
        b.emit(boxes)?,
        b.emit(is_kept.select(scores, 0))?,
        b.emit(classes)?,
        sum(b, is_kept.cast(DType::I32), 1)?,
    ])
}
