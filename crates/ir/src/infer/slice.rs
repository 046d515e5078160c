//! Slices and their updates.

use itertools::izip;

use super::*;
use crate::ops::*;

/// Where a slice's `bound` falls on an axis of `size`, clamped to `lowest..=size + lowest`.
fn position(bound: &Dim, size: &Dim, lowest: i64) -> Dim {
    let (first, last) = (Dim::Fixed(lowest), size + lowest);
    match bound {
        Dim::Fixed(Slice::END..) => last,
        Dim::Fixed(..=Slice::START) => first,
        Dim::Fixed(0) if lowest == 0 => first,
        Dim::Fixed(-1) if lowest == -1 => last,
        _ if bound.is_non_negative() => bound.minimum(&last),
        _ if (-bound - 1).is_non_negative() => (size + bound).maximum(&first),
        _ => Dim::Unknown,
    }
}

fn sliced_size(size: &Dim, begin: &Dim, end: &Dim, step: &Dim) -> Result<Dim> {
    let Some(step) = step.fixed() else { return Ok(Dim::Unknown) };
    ensure!(step != 0, "a slice's step can't be zero");
    let lowest = if step > 0 { 0 } else { -1 };
    let span = (position(end, size, lowest) - position(begin, size, lowest)) * step.signum();
    let length = span.ceil_div(step.saturating_abs());
    Ok(if length == *size { length } else { length.maximum(&Dim::ZERO) })
}

impl Infer for Slice {
    fn infer(&self, cx: &Context, [x, begin, end, step]: [Value; 4]) -> Result<Types> {
        let Some(rank) = cx.rank_from(x, begin) else { return cx.same_as(x) };
        let [begin, end, step] = [begin, end, step].map(|bounds| cx.int_vector_of(bounds, rank));
        let axes = izip!(cx.dims_of_rank(x, rank)?, begin?, end?, step?);
        cx.like(x, axes.map(|(size, begin, end, step)| sliced_size(&size, &begin, &end, &step)).collect::<Result<_>>()?)
    }
}

impl Infer for DynamicSlice {
    fn infer(&self, cx: &Context, [x, begin, size]: [Value; 3]) -> Result<Types> {
        let Some(rank) = cx.rank_from(x, begin) else { return cx.same_as(x) };
        let block = |(whole, begin, size): (Dim, Dim, Dim)| {
            let size = if size.fixed() == Some(-1) { &whole - &begin } else { size };
            let is_inside = [&begin, &(&whole - &begin - &size)].iter().all(|room| room.fixed().is_none_or(|n| n >= 0));
            ensure!(is_inside, "{size} elements from {begin} on don't lie within {whole}");
            Ok(size)
        };
        let axes = izip!(cx.dims_of_rank(x, rank)?, cx.int_vector_of(begin, rank)?, cx.int_vector_of(size, rank)?);
        cx.like(x, axes.map(block).collect::<Result<_>>()?)
    }
}

impl Infer for UpdateSlice {
    fn infer(&self, cx: &Context, [x, update, begin]: [Value; 3]) -> Result<Types> {
        cx.common_dtype(&[x, update])?;
        if let Some(dims) = cx.dims(x) {
            cx.int_vector_of(begin, dims.len())?;
            let fits = |(whole, part): (&Dim, Dim)| (whole - part).fixed().is_none_or(|room| room >= 0);
            let block = cx.dims_of_rank(update, dims.len())?;
            ensure!(dims.iter().zip(block).all(fits), "{} does not fit in {}", cx.shape(update), cx.shape(x));
        }
        cx.same_as(x)
    }
}
