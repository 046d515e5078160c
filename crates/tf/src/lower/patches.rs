//! Sliding windows that no builtin has: they are gathered by a table of pixel numbers.

use super::idioms::*;
use super::prelude::*;
use super::windows::{Placement, channels_last, spatial_part};

pub(super) const LOWERINGS: &[Lowering] = &[
    op("ExtractImagePatches ExtractVolumePatches", "GATHER", extract_patches),
    op("Dilation2D", "GATHER, ADD, REDUCE_MAX", |cx| {
        let [x, filter] = cx.take()?;
        let (windows, sums) = dilation_sums(cx, x, filter)?;
        let dilated = cx.reduce(Reduction::Max, sums, [2], false)?;
        windows.to_image(cx, dilated)
    }),
    op_many("MaxPoolWithArgmax", "GATHER, REDUCE_MAX, ARG_MAX", pool_with_positions),
];

/// The places of a window on a channels-last image. "Patches" are `[batch, place, tap, channel]`.
pub(super) struct Windows {
    /// The row-major number of the pixel under each tap at each place, or `pixel_count` for padding.
    pixels: Value,
    pub is_inside: Value,
    pixel_count: Expr,
    /// The image's shape, and how many places there are along each spatial axis.
    shape: Vec<Expr>,
    places: Vec<Expr>,
}

impl Windows {
    pub fn new(b: &mut Builder, shape: Vec<Expr>, window: &[Expr], placement: &Placement) -> Result<Self> {
        let Placement { strides, dilations, padding } = placement;
        ensure!(shape.len() == strides.len() + 2 && window.len() == strides.len(), "the window does not fit the rank");
        ensure!(!strides.contains(&0) && !dilations.contains(&0), "a stride or dilation can't be zero");
        let (mut pixels, mut places) = (b.full(DType::I32, 0.0, [1, 1])?, Vec::new());
        let spatial = &shape[1..shape.len() - 1];
        for (axis, (size, taps)) in spatial.iter().zip(window).enumerate() {
            let (stride, extent) = (strides[axis], (taps.clone() - 1) * dilations[axis] + 1);
            let fitting = |padded: Expr| (padded - extent.clone() + stride).floor_div(stride).maximum(0);
            let (count, before) = match padding {
                Padding::Valid => (fitting(size.clone()), Expr::Int(0)),
                Padding::Explicit(amounts) => {
                    let [before, after] = amounts[axis];
                    (fitting(size.clone() + before + after), before.into())
                }
                Padding::Same => {
                    let count = (size.clone() + (stride - 1)).floor_div(stride);
                    (count.clone(), ((count - 1) * stride + extent - size.clone()).maximum(0).floor_div(2))
                }
            };
            let count = b.emit(count)?;
            let (starts, steps) = (leading_iota(b, count, 3)?, b.iota(taps.clone())?);
            let along = b.emit(starts * stride + (steps * dilations[axis] - before))?;
            let outer = b.expand_dims(pixels, [1, 3])?;
            let is_inside = outer.at_least(0) & (along.at_least(0) & along.less(size.clone()));
            let grid = b.emit(is_inside.select(outer * size.clone() + along, -1))?;
            pixels = b.reshape(grid, [pixels.size(0) * count, pixels.size(1) * taps.clone()])?;
            places.push(count.into());
        }
        let (is_inside, pixel_count) = (b.emit(pixels.at_least(0))?, Expr::product(spatial.to_vec()));
        if *padding != Padding::Valid {
            pixels = b.emit(is_inside.select(pixels, pixel_count.clone()))?;
        }
        Ok(Self { pixels, is_inside, pixel_count, shape, places })
    }

    /// The windows of the node's attribute `window_name`, on an image of `shape`.
    pub fn of(cx: &mut Cx, shape: Vec<Expr>, window_name: &str) -> Result<Self> {
        let window = spatial_part(&channels_last(cx, cx.attr::<Vec<usize>>(window_name)?, shape.len())?, &1)?;
        let placement = placement_with_rates(cx, window.len())?;
        Self::new(cx, shape, &window.into_iter().map(Expr::from).collect::<Vec<_>>(), &placement)
    }

    fn batch(&self) -> Expr {
        self.shape[0].clone()
    }

    fn channels(&self) -> Expr {
        self.shape[self.shape.len() - 1].clone()
    }

    /// The patches of `x`, which read `fill` in the padding.
    pub fn patches(&self, b: &mut Builder, x: Value, fill: f64) -> Result<Value> {
        let mut flat = b.reshape(x, [self.batch(), self.pixel_count.clone(), self.channels()])?;
        if b.splat(self.is_inside) != Some(1.0) {
            let fill = b.scalar(b.dtype(x), fill)?;
            flat = b.pad(flat, [[0, 0], [0, 1], [0, 0]], fill)?;
        }
        b.gather(flat, self.pixels, 1)
    }

    /// The image in which each pixel sums the elements of `patches` that lie on it.
    pub fn spread(&self, b: &mut Builder, patches: impl Into<Expr>) -> Result<Value> {
        let patches = b.emit(patches)?;
        let patches =
            b.broadcast(patches, [self.batch(), self.pixels.size(0), self.pixels.size(1), self.channels()])?;
        let patches = b.transpose(patches, [1, 2, 0, 3])?;
        let sums =
            segment(b, Reduction::Sum, patches, self.is_inside.select(self.pixels, -1), self.pixel_count.clone())?;
        let sums = b.transpose(sums, [1, 0, 2])?;
        b.reshape(sums, &self.shape[..])
    }

    /// Gives `[batch, place, channel]` its spatial axes.
    fn to_image(&self, b: &mut Builder, x: Value) -> Result<Value> {
        b.reshape(x, [&[self.batch()], &self.places[..], &[x.size(2)]].concat())
    }

    /// An image with a pixel for each place, as patches of one tap.
    pub fn by_place(&self, b: &mut Builder, x: Value) -> Result<Value> {
        b.reshape(x, exprs![self.batch(), self.pixels.size(0), 1, x.size(self.shape.len() - 1)])
    }

    /// The row-major position in the image of each patch's first greatest element, with or without its batch axis.
    pub fn winners(&self, b: &mut Builder, patches: Value, with_batch: bool) -> Result<Value> {
        let (taps, places) = (arg_max(b, patches, 2)?, leading_iota(b, self.pixels.size(0), 2)?);
        let table = flatten(b, self.pixels)?;
        let mut pixels = take(b, table, places * self.pixels.size(1) + taps, 0)?.minimum(self.pixel_count.clone() - 1);
        if with_batch {
            pixels = pixels + leading_iota(b, self.batch(), 3)? * self.pixel_count.clone();
        }
        let channels = b.iota(self.channels())?;
        b.emit(pixels * self.channels() + channels)
    }
}

/// Patches and morphology call their dilations `rates`.
fn placement_with_rates(cx: &Cx, spatial_rank: usize) -> Result<Placement> {
    let mut placement = Placement::of(cx, spatial_rank)?;
    if let Some(rates) = cx.attrs().optional::<Vec<usize>>("rates")? {
        placement.dilations = spatial_part(&channels_last(cx, rates, spatial_rank + 2)?, &1)?;
    }
    Ok(placement)
}

/// The least value of the type of `x`.
pub(super) fn least(b: &Builder, x: Value) -> f64 {
    b.dtype(x).integer_range().map_or(f64::NEG_INFINITY, |(least, _)| least as f64)
}

fn extract_patches(cx: &mut Cx) -> Result<Value> {
    let ([x], rank) = (cx.take()?, if cx.name() == "ExtractImagePatches" { 4 } else { 5 });
    let x = cx.with_rank(x, rank)?;
    let windows = Windows::of(cx, cx.size_exprs(x)?, "ksizes")?;
    let patches = windows.patches(cx, x, 0.0)?;
    let patches = cx.reshape(patches, [patches.size(0), patches.size(1), patches.size(2) * patches.size(3)])?;
    windows.to_image(cx, patches)
}

/// Each patch plus the filter, with the least value in the padding.
pub(super) fn dilation_sums(cx: &mut Cx, x: Value, filter: Value) -> Result<(Windows, Value)> {
    let (placement, b) = (placement_with_rates(cx, 2)?, &mut cx.b);
    let (x, filter) = (b.with_rank(x, 4)?, b.with_rank(filter, 3)?);
    let windows = Windows::new(b, b.size_exprs(x)?, &[filter.size(0), filter.size(1)], &placement)?;
    let (patches, filter) = (windows.patches(b, x, 0.0)?, merge_leading(b, filter, 2)?);
    let is_inside = widen(b, windows.is_inside, 3)?;
    let sums = b.emit(is_inside.select(patches + filter, least(b, x)))?;
    Ok((windows, sums))
}

fn pool_with_positions(cx: &mut Cx) -> Result<Values> {
    let ([x], with_batch) = (cx.take()?, cx.flag("include_batch_in_index")?);
    let x = cx.with_rank(x, 4)?;
    let (windows, b) = (Windows::of(cx, cx.size_exprs(x)?, "ksize")?, &mut cx.b);
    let patches = windows.patches(b, x, least(b, x))?;
    let (pooled, winners) = (b.reduce(Reduction::Max, patches, [2], false)?, windows.winners(b, patches, with_batch)?);
    let (pooled, winners) = (windows.to_image(b, pooled)?, windows.to_image(b, winners)?);
    outputs([pooled, cx.cast_to_attr(winners, "Targmax", DType::I64)?])
}
