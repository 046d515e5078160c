//! Slices, and the index notation of `StridedSlice` and its relatives.

use litemill_ir::{Error, Tensor};

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Slice", "SLICE", |cx| {
        let [x, begin, size] = cx.take()?;
        let (begin, size) = (cx.cast(begin, DType::I32)?, cx.cast(size, DType::I32)?);
        cx.dynamic_slice(x, begin, size)
    }),
    op("StridedSlice", "SLICE, or STRIDED_SLICE", |cx| {
        let [x, begin, end, step] = cx.take()?;
        strided_slice(cx, x, [begin, end, step])
    })
    .limits("a known rank"),
];

/// One entry of an index such as `x[1, ::2, None]`, with its ellipsis spelled out.
enum Entry {
    Range([Expr; 3]),
    Index(Value),
    NewAxis,
}

/// Indexes `x` by `[begin, end, step]` and the masks among the node's attributes.
pub(super) fn strided_slice(cx: &mut Cx, x: Value, bounds: [Value; 3]) -> Result<Value> {
    let bounds = [narrowed(cx, bounds[0])?, narrowed(cx, bounds[1])?, narrowed(cx, bounds[2])?];
    let has_only_ranges = ["ellipsis", "new_axis", "shrink_axis"].iter().all(|name| mask(cx, name) == Ok(0));
    if has_only_ranges && is_opaque(cx, bounds[2]) {
        return slice_by_vectors(cx, x, bounds);
    }
    let mut ranges: [Vec<Expr>; 3] = Default::default();
    let (mut indexed, mut new_axes, mut result_rank) = (Vec::new(), Vec::new(), 0);
    for entry in entries(cx, cx.known_rank(x)?, bounds)? {
        result_rank += usize::from(!matches!(entry, Entry::Index(_)));
        let range = match entry {
            Entry::NewAxis => {
                new_axes.push(result_rank - 1);
                continue;
            }
            Entry::Range(range) => range,
            Entry::Index(index) => {
                indexed.push((ranges[0].len(), index));
                match cx.splat(index).map(|index| index as i64) {
                    Some(index) => [index, if index == -1 { Slice::END } else { index + 1 }, 1].map(Expr::Int),
                    None => whole_axis(),
                }
            }
        };
        ranges.iter_mut().zip(range).for_each(|(bounds, bound)| bounds.push(bound));
    }
    // Bounds that no mask changes are used as they are, rather than taken apart and packed again.
    let is_plain = new_axes.is_empty() && indexed.is_empty() && cx.size(bounds[0], 0) == Some(result_rank);
    let mut operands = vec![x];
    for ((range, given), masks) in
        ranges.into_iter().zip(bounds).zip([&["begin", "ellipsis"][..], &["end", "ellipsis"], &["ellipsis"]])
    {
        let is_unmasked = masks.iter().all(|name| mask(cx, name) == Ok(0));
        operands.push(if is_plain && is_unmasked { given } else { cx.vector(range)? });
    }
    let mut result = cx.apply(Slice {}, &operands)?;
    let mut unit_axes: Vec<usize> = Vec::new();
    for (axis, index) in indexed.into_iter().rev() {
        if cx.is_const(index) {
            unit_axes.push(axis);
            continue;
        }
        // Unlike a slice, a gather has a shape that does not depend on the index.
        let is_forward = cx.elements(index).is_some_and(|known| known.iter().all(litemill_ir::Dim::is_non_negative));
        let index = if is_forward { index } else { cx.emit(index.floor_mod(x.size(axis)))? };
        result = cx.gather(result, index, axis)?;
        unit_axes.iter_mut().for_each(|later| *later -= 1);
    }
    let result = cx.squeeze(result, unit_axes).map_err(|_| Error::new("an index is out of range"))?;
    cx.expand_dims(result, new_axes)
}

/// Whether nothing is known of the elements of `vector`, so that nothing is gained by taking it apart.
pub(super) fn is_opaque(b: &Builder, vector: Value) -> bool {
    b.elements(vector).is_some_and(|known| !known.is_empty() && !known.iter().any(litemill_ir::Dim::is_known))
}

/// A slice of the leading axes whose directions are known only at run time, with the masks applied to whole vectors.
fn slice_by_vectors(cx: &mut Cx, x: Value, mut bounds: [Value; 3]) -> Result<Value> {
    let (rank, count) = (cx.known_rank(x)?, cx.known_size(bounds[2], 0)?);
    ensure!(count <= rank.min(32), "{count} indices are too many for rank {rank}");
    let is_forward = cx.emit(bounds[2].greater(0))?;
    for (slot, name, forward) in [(0, "begin", Slice::START), (1, "end", Slice::END)] {
        let bits = mask(cx, name)?;
        let flags: Vec<i64> = (0..count).map(|at| bits >> at & 1).collect();
        if flags.contains(&1) {
            let is_left_out = cx.tensor(Tensor::from_i64s(DType::Bool, &[count], flags)?);
            bounds[slot] = cx.emit(is_left_out.select(is_forward.select(forward, -forward), bounds[slot]))?;
        }
    }
    if count < rank {
        for (bound, whole) in bounds.iter_mut().zip(whole_axis()) {
            let rest = cx.vector(vec![whole; rank - count])?;
            *bound = cx.concat(&[*bound, rest], 0)?;
        }
    }
    cx.apply(Slice {}, &[x, bounds[0], bounds[1], bounds[2]])
}

fn whole_axis() -> [Expr; 3] {
    [0, Slice::END, 1].map(Expr::Int)
}

fn mask(cx: &Cx, name: &str) -> Result<i64> {
    cx.attr_or(&format!("{name}_mask"), 0)
}

/// Bounds as int32. Any beyond its range lie beyond every axis too.
fn narrowed(b: &mut Builder, bounds: Value) -> Result<Value> {
    if let Some(known) = b.ints(bounds) {
        return Ok(
            b.tensor(Tensor::vector(known.into_iter().map(|n| n.clamp(Slice::START, Slice::END) as i32).collect()))
        );
    }
    let is_wide = b.dtype(bounds) == DType::I64;
    b.emit(if is_wide { bounds.minimum(Slice::END).maximum(Slice::START) } else { bounds.into() }.cast(DType::I32))
}

fn entries(cx: &mut Cx, rank: usize, [begin, end, step]: [Value; 3]) -> Result<Vec<Entry>> {
    let count = cx.known_size(begin, 0)?;
    ensure!(count <= 32, "an index has at most 32 entries, not {count}");
    let [begins, ends, ellipses, new_axes, indices] =
        ["begin", "end", "ellipsis", "new_axis", "shrink_axis"].map(|name| mask(cx, name));
    let (begins, ends, ellipses, new_axes, indices) = (begins?, ends?, ellipses?, new_axes?, indices?);
    let has = |mask: i64, at: usize| mask >> at & 1 == 1;
    let used = (0..count).filter(|&at| !has(ellipses | new_axes, at)).count();
    let Some(mut spare) = rank.checked_sub(used) else { bail!("{used} indices are too many for rank {rank}") };
    let mut whole_axes = || (0..std::mem::take(&mut spare)).map(|_| Entry::Range(whole_axis()));
    let mut entries = Vec::new();
    for at in 0..count {
        if has(ellipses, at) {
            entries.extend(whole_axes());
        } else if has(new_axes, at) {
            entries.push(Entry::NewAxis);
        } else if has(indices, at) {
            entries.push(Entry::Index(cx.element(begin, at)?));
        } else {
            let step = entry(cx, step, at)?;
            let by_direction = |cx: &Cx, forward: i64, backward: i64| match step.fixed(cx) {
                Some(step) => Expr::Int(if step > 0 { forward } else { backward }),
                None => step.clone().greater(0).select(forward, backward),
            };
            let begin = if has(begins, at) { by_direction(cx, 0, -1) } else { entry(cx, begin, at)? };
            let end = if has(ends, at) { by_direction(cx, Slice::END, Slice::START) } else { entry(cx, end, at)? };
            entries.push(Entry::Range([begin, end, step]));
        }
    }
    entries.extend(whole_axes());
    Ok(entries)
}

fn entry(b: &mut Builder, bounds: Value, at: usize) -> Result<Expr> {
    match b.elements(bounds).and_then(|known| known.get(at)?.fixed()) {
        Some(bound) => Ok(Expr::Int(bound)),
        None => b.element(bounds, at).map(Expr::Value),
    }
}
