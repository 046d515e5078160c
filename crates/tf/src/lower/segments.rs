//! Reductions over segments, and counts.

use litemill_ir::Float;

use super::idioms::*;
use super::prelude::*;
use super::ragged::row_ids;

const SUM: &str = "SCATTER_ND, or UNSORTED_SEGMENT_SUM";
const GATHERED: &str = "GATHER, UNSORTED_SEGMENT_SUM";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("UnsortedSegmentSum SegmentSumV2", SUM, |cx| unsorted(cx, Reduction::Sum)),
    op("UnsortedSegmentProd SegmentProdV2", "UNSORTED_SEGMENT_PROD", |cx| unsorted(cx, Reduction::Prod)),
    op("UnsortedSegmentMax SegmentMaxV2", "UNSORTED_SEGMENT_MAX", |cx| unsorted(cx, Reduction::Max)),
    op("UnsortedSegmentMin SegmentMinV2", "UNSORTED_SEGMENT_MIN", |cx| unsorted(cx, Reduction::Min)),
    op("SegmentSum", SUM, |cx| sorted(cx, Reduction::Sum)),
    op("SegmentMean", "UNSORTED_SEGMENT_SUM, DIV", |cx| sorted(cx, Reduction::Mean)),
    op("SegmentProd", "UNSORTED_SEGMENT_PROD", |cx| sorted(cx, Reduction::Prod)),
    op("SegmentMax", "UNSORTED_SEGMENT_MAX, SELECT_V2", |cx| sorted(cx, Reduction::Max)),
    op("SegmentMin", "UNSORTED_SEGMENT_MIN, SELECT_V2", |cx| sorted(cx, Reduction::Min)),
    op("SparseSegmentSum SparseSegmentSumWithNumSegments", GATHERED, |cx| gathered(cx, Divisor::One)),
    op("SparseSegmentMean SparseSegmentMeanWithNumSegments", GATHERED, |cx| gathered(cx, Divisor::Count)),
    op("SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", GATHERED, |cx| gathered(cx, Divisor::Root)),
    op("SparseSegmentSumGrad", GATHERED, |cx| gathered_gradient(cx, Divisor::One)),
    op("SparseSegmentMeanGrad", GATHERED, |cx| gathered_gradient(cx, Divisor::Count)),
    op("SparseSegmentSqrtNGrad", GATHERED, |cx| gathered_gradient(cx, Divisor::Root)),
    op("Bincount", SUM, |cx| {
        let [values, size, weights] = cx.take()?;
        let values = flatten(cx, values)?;
        count_bins(cx, values, size, weights, None)
    }),
    op("DenseBincount", SUM, |cx| {
        let [values, size, weights] = cx.take()?;
        let rows = match cx.known_rank(values)? {
            2 => Some((leading_iota(cx, values.size(0), 2)?, values.size(0))),
            _ => None,
        };
        count_bins(cx, values, size, weights, rows)
    }),
    op("RaggedBincount", SUM, |cx| {
        let [splits, values, size, weights] = cx.take()?;
        let rows = row_ids(cx, splits, values.size(0))?;
        count_bins(cx, values, size, weights, Some((rows, splits.size(0) - 1)))
    }),
    op("SparseBincount", SUM, |cx| {
        let [indices, values, shape, size, weights] = cx.take()?;
        let rows = match &entries(cx, shape)?[..] {
            [count, _] => Some((take(cx, indices, 0, 1)?, count.clone())),
            _ => None,
        };
        count_bins(cx, values, size, weights, rows)
    }),
    op("HistogramFixedWidth", "BUCKETIZE or arithmetic, SCATTER_ND", histogram)
        .limits("unless the range is constant, a value within rounding of an edge may fall on its other side"),
];

/// What a segment's sum is divided by.
#[derive(Clone, Copy, PartialEq)]
enum Divisor {
    One,
    Count,
    Root,
}

fn divide(b: &mut Builder, sums: Value, ids: Value, divisor: Divisor) -> Result<Value> {
    if divisor == Divisor::One {
        return Ok(sums);
    }
    let counts = occurrences(b, ids, sums.size(0))?.maximum(1).cast(b.dtype(sums));
    let divisor = widen(b, if divisor == Divisor::Root { counts.sqrt() } else { counts }, b.known_rank(sums)?)?;
    b.emit(sums / divisor)
}

fn unsorted(cx: &mut Cx, reduction: Reduction) -> Result<Value> {
    let [x, ids, count] = cx.take()?;
    let count = cx.as_scalar(count)?;
    segment(cx, reduction, x, ids, count)
}

fn sorted(cx: &mut Cx, reduction: Reduction) -> Result<Value> {
    let ([x, ids], b) = (cx.take()?, &mut cx.b);
    let ids = b.with_rank(ids, 1)?;
    let count = greatest(b, ids + 1)?;
    let reduced = segment(b, if reduction == Reduction::Mean { Reduction::Sum } else { reduction }, x, ids, count)?;
    match reduction {
        Reduction::Mean => divide(b, reduced, ids, Divisor::Count),
        Reduction::Max | Reduction::Min => {
            let sizes = occurrences(b, ids, count)?;
            let is_empty = widen(b, sizes.equal(0), b.known_rank(x)?)?;
            b.emit(is_empty.select(0, reduced))
        }
        _ => Ok(reduced),
    }
}

fn gathered(cx: &mut Cx, divisor: Divisor) -> Result<Value> {
    let (([x, indices, ids], count), b) = (cx.take_first()?, &mut cx.b);
    let (indices, ids) = (b.with_rank(indices, 1)?, b.with_rank(ids, 1)?);
    let count = match count.first() {
        Some(&count) => count,
        None => greatest(b, ids + 1)?,
    };
    let rows = b.gather(x, indices, 0)?;
    let sums = segment(b, Reduction::Sum, rows, ids, count)?;
    divide(b, sums, ids, divisor)
}

fn gathered_gradient(cx: &mut Cx, divisor: Divisor) -> Result<Value> {
    let ([gradient, indices, ids, count], b) = (cx.take()?, &mut cx.b);
    let shares = divide(b, gradient, ids, divisor)?;
    let rows = b.gather(shares, ids, 0)?;
    segment(b, Reduction::Sum, rows, indices, count)
}

/// Counts `values` below `size`: all together, or apart for each of `rows`, which gives each value's row and how many
/// rows there are.
fn count_bins(cx: &mut Cx, values: Value, size: Value, weights: Value, rows: Option<(Value, Expr)>) -> Result<Value> {
    let (is_binary, dtype, b) = (cx.flag("binary_output")?, cx.dtype(weights), &mut cx.b);
    let (is_counted, size) = (values.less(size.cast(b.dtype(values))), int_scalar(b, size)?);
    let (bins, shape) = match rows {
        Some((rows, count)) => (rows.cast(DType::I32) * size + values.cast(DType::I32), vec![count, size.into()]),
        None => (values.cast(DType::I32), exprs![size]),
    };
    let (bins, count) = (b.emit(is_counted.select(bins, -1))?, Expr::product(shape.clone()));
    let totals = if is_binary || b.shape(weights).element_count() == Some(0) {
        let counts = occurrences(b, bins, count)?;
        b.emit(if is_binary { counts.minimum(1) } else { counts.into() }.cast(dtype))?
    } else {
        let weights = b.reshape_like(weights, bins)?;
        segment(b, Reduction::Sum, weights, bins, count)?
    };
    b.reshape(totals, shape)
}

fn histogram(cx: &mut Cx) -> Result<Value> {
    let ([values, range, count], dtype, b) = (cx.take()?, cx.attr_or("dtype", DType::I32)?, &mut cx.b);
    let ([low, high], values, count) = (pair(b, range)?, flatten(b, values)?, int_scalar(b, count)?);
    if let Some(boundaries) = bin_edges(b, [low, high, count]) {
        let bins = b.apply(Bucketize { boundaries }, &[values])?;
        return occurrences(b, bins, count).and_then(|counts| b.cast(counts, dtype));
    }
    let offsets = values.maximum(low).minimum(high) - low;
    // Scaling before the division keeps whole numbers exact at the edges of their bins.
    let bins = if b.dtype(values).is_integer() {
        (offsets.cast(DType::I64) * count.cast(DType::I64)).floor_div((high - low).cast(DType::I64))
    } else {
        offsets.cast(DType::F32) * count.cast(DType::F32) / (high - low).cast(DType::F32)
    };
    let bins = b.emit(bins.cast(DType::I32).minimum(count - 1))?;
    let counts = occurrences(b, bins, count)?;
    b.cast(counts, dtype)
}

/// The least float32 in each bin but the first, as TensorFlow finds bins in float64. Data often lie on the edges.
fn bin_edges(b: &Builder, operands: [Value; 3]) -> Option<Vec<Float>> {
    const MAX_BINS: f64 = 4096.0;
    const MAX_EXACT_INTEGER: f64 = (1 << 24) as f64;
    let [Some(low), Some(high), Some(count @ ..=MAX_BINS)] = operands.map(|operand| b.splat(operand)) else {
        return None;
    };
    let dtype = b.dtype(operands[0]);
    let is_exact = if dtype.is_integer() { high.max(-low) <= MAX_EXACT_INTEGER } else { dtype != DType::F64 };
    let step = high / count - low / count;
    let edge = |bin: i32| {
        let (mut below, mut within) = (low as f32, high as f32);
        loop {
            let middle = below.midpoint(within);
            if middle == below || middle == within {
                return Float(within.into());
            }
            let is_below = (f64::from(middle) - low) / step < f64::from(bin);
            (below, within) = if is_below { (middle, within) } else { (below, middle) };
        }
    };
    (is_exact && step.is_normal() && step > 0.0).then(|| (1..count as i32).map(edge).collect())
}
