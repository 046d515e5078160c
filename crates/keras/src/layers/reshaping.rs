//! Layers that only rearrange.

use super::convolution::spatial_rank;
use super::prelude::*;

pub const ROWS: &[Row] = &[
    row("Flatten", |cx| {
        let x = cx.input()?;
        let x = if cx.is_channels_first() && cx.known_rank(x)? > 2 {
            cx.b.move_axis(x, 1, cx.b.known_rank(x)? - 1)?
        } else {
            x
        };
        let features = Expr::product(cx.size_exprs(x)?.into_iter().skip(1));
        cx.reshape(x, exprs![x.size(0), features])
    }),
    row("Reshape", |cx| {
        let (x, target) = (cx.input()?, cx.setting::<Vec<i64>>("target_shape")?);
        cx.reshape(x, [x.size(0)].into_iter().chain(target.into_iter().map(Expr::Int)).collect_vec())
    }),
    row("Permute", |cx| {
        let (x, order) = (cx.input()?, cx.setting::<Vec<usize>>("dims")?);
        cx.transpose(x, [0].into_iter().chain(order))
    }),
    row("RepeatVector", |cx| {
        let (x, count) = (cx.input()?, cx.setting::<usize>("n")?);
        let x = cx.expand_dims(x, [1])?;
        cx.tile(x, [1, count, 1])
    }),
    row("ZeroPadding1D ZeroPadding2D ZeroPadding3D", |cx| {
        with_margins(cx, "padding", |b, x, margins| {
            let zero = b.zero(b.dtype(x))?;
            b.pad(x, margins, zero)
        })
    }),
    row("Cropping1D Cropping2D Cropping3D", |cx| {
        with_margins(cx, "cropping", |b, x, margins| {
            let end = |[_, after]: &[usize; 2]| if *after == 0 { Slice::END } else { -(*after as i64) };
            let (begins, ends) =
                (margins.iter().map(|margin| margin[0]).collect_vec(), margins.iter().map(end).collect_vec());
            b.slice(x, begins, ends, vec![1; margins.len()])
        })
    }),
    row("UpSampling1D UpSampling2D UpSampling3D", upsample),
];

/// Applies `build` with what the setting `key` puts before and after each axis.
fn with_margins(
    cx: &mut Call,
    key: &str,
    build: fn(&mut Builder, Value, Vec<[usize; 2]>) -> Result<Value>,
) -> Result<Value> {
    let x = cx.input()?;
    let margins = match spatial_rank(cx, x)? {
        1 => vec![cx.setting(key)?],
        rank => cx.per_axis(key, rank, vec![0usize])?,
    };
    let pair = |margin: Vec<usize>| [margin.first(), margin.last()].map(|amount| amount.copied().unwrap_or(0));
    let margins = [[0; 2]].into_iter().chain(margins.into_iter().map(pair)).chain([[0; 2]]).collect();
    cx.in_channels_last(x, |cx, x| build(cx, x, margins))
}

/// Repeats each element of `x` along `axis`.
pub fn repeat(b: &mut Builder, x: Value, axis: usize, times: usize) -> Result<Value> {
    let mut shape = b.size_exprs(x)?;
    let spread = b.expand_dims(x, [axis + 1])?;
    let multiples = b.on_axis(spread, axis + 1, times, 1)?;
    let repeated = b.tile(spread, multiples)?;
    shape[axis] = x.size(axis) * times;
    b.reshape(repeated, shape)
}

fn upsample(cx: &mut Call) -> Result<Value> {
    let x = cx.input()?;
    let (factors, method) =
        (cx.per_axis("size", spatial_rank(cx, x)?, 2usize)?, cx.text_or("interpolation", "nearest")?);
    cx.in_channels_last(x, |cx, x| match factors[..] {
        [height, width] => {
            let resized = super::images::resize(cx, x, exprs![x.size(1) * height, x.size(2) * width], &method, false)?;
            cx.b.cast(resized, cx.b.dtype(x))
        }
        _ => (1..).zip(factors).try_fold(x, |x, (axis, factor)| repeat(cx, x, axis, factor)),
    })
}
