//! Pools.

use litemill_ir::Tensor;

use super::convolution::{padding, spatial_rank};
use super::prelude::*;

pub const ROWS: &[Row] = &[
    row("MaxPooling1D MaxPooling2D MaxPooling3D", |cx| windowed(cx, PoolFn::Max)),
    row("AveragePooling1D AveragePooling2D AveragePooling3D", |cx| windowed(cx, PoolFn::Average)),
    row("GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D", |cx| global(cx, Reduction::Max, None)),
    row("GlobalAveragePooling1D", |cx| global(cx, Reduction::Mean, cx.mask())),
    row("GlobalAveragePooling2D GlobalAveragePooling3D", |cx| global(cx, Reduction::Mean, None)),
    row("AdaptiveMaxPooling1D AdaptiveMaxPooling2D AdaptiveMaxPooling3D", |cx| adaptive(cx, Reduction::Max)),
    row("AdaptiveAveragePooling1D AdaptiveAveragePooling2D AdaptiveAveragePooling3D", |cx| {
        adaptive(cx, Reduction::Mean)
    }),
];

fn windowed(cx: &mut Call, function: PoolFn) -> Result<Value> {
    let x = cx.input()?;
    let rank = spatial_rank(cx, x)?;
    let (window, strides) = (cx.per_axis("pool_size", rank, 2)?, cx.per_axis("strides pool_size", rank, 2)?);
    let pool = Pool { function, padding: padding(cx, &window)?, window, strides, activation: Activation::None };
    cx.in_channels_last(x, |cx, x| cx.apply(pool, &[x]))
}

fn global(cx: &mut Call, reduction: Reduction, mask: Option<Value>) -> Result<Value> {
    let (x, keep_dims) = (cx.input()?, cx.flag("keepdims")?);
    let axes = 1..=spatial_rank(cx, x)?;
    cx.in_channels_last(x, |cx, x| {
        let Some(mask) = mask else { return cx.reduce(reduction, x, axes, keep_dims) };
        let mask = cx.expand_dims(mask, [2]).and_then(|mask| cx.cast(mask, DType::Bool))?;
        let (kept, ones) = (cx.emit(mask.select(x, 0))?, cx.b.cast(mask, cx.b.dtype(x))?);
        let sum = cx.reduce(Reduction::Sum, kept, axes.clone(), keep_dims)?;
        let count = cx.reduce(Reduction::Sum, ones, axes, keep_dims)?;
        cx.emit(sum / count)
    })
}

/// Output `i` of `n` pools the elements from `⌊i·size/n⌋` up to `⌈(i+1)·size/n⌉`, one axis after the other.
fn adaptive(cx: &mut Call, reduction: Reduction) -> Result<Value> {
    const MAX_PICKS: usize = 1 << 22;
    let x = cx.input()?;
    let counts = cx.per_axis("output_size", spatial_rank(cx, x)?, 1usize)?;
    cx.in_channels_last(x, |cx, x| {
        (1..).zip(counts).try_fold(x, |x, (axis, count)| {
            let size = cx.known_size(x, axis)?;
            ensure!(count > 0 && size > 0 && count + size < MAX_PICKS, "it can't pool {size} elements to {count}");
            let spans = (0..count).map(|at| at * size / count..((at + 1) * size).div_ceil(count)).collect_vec();
            let width = spans.iter().map(ExactSizeIterator::len).max().unwrap_or(1);
            // A short span repeats its last element, which a maximum ignores and a mean gives no weight.
            let picks = || spans.iter().cartesian_product(0..width);
            let indices = picks().map(|(span, at)| (span.start + at).min(span.end - 1) as i32).collect();
            let indices = cx.tensor(Tensor::new(&[count, width], indices)?);
            let windows = cx.gather(x, indices, axis)?;
            if reduction == Reduction::Max {
                return cx.reduce(reduction, windows, [axis + 1], false);
            }
            let shares = picks().map(|(span, at)| if at < span.len() { 1.0 / span.len() as f64 } else { 0.0 });
            let shape = [vec![count, width], vec![1; cx.known_rank(x)? - axis - 1]].concat();
            let shares = Tensor::from_f64s(cx.dtype(x), &shape, shares)?;
            let shares = cx.tensor(shares);
            let weighted = cx.emit(windows * shares)?;
            cx.reduce(Reduction::Sum, weighted, [axis + 1], false)
        })
    })
}
