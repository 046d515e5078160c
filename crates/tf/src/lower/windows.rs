//! Convolutions and pools, and the attributes that place their windows.

use super::prelude::*;
use super::slices::is_opaque;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Conv2D", "CONV_2D", |cx| convolution(cx, 2)),
    op("Conv3D", "CONV_3D", |cx| convolution(cx, 3)),
    op("Conv", "CONV_2D, or CONV_3D", general_convolution),
    op("DepthwiseConv2dNative", "DEPTHWISE_CONV_2D", depthwise_convolution),
    op("Conv2DBackpropInput", "TRANSPOSE_CONV", |cx| transposed_convolution(cx, 2)),
    op("Conv3DBackpropInputV2", "CONV_3D_TRANSPOSE", |cx| transposed_convolution(cx, 3)),
    op("MaxPool", "MAX_POOL_2D", |cx| pool(cx, PoolFn::Max)),
    op("MaxPoolV2", "MAX_POOL_2D", pool_by_operands).limits("a constant window and strides"),
    op("AvgPool", "AVERAGE_POOL_2D", |cx| pool(cx, PoolFn::Average)),
    op("MaxPool3D", "two MAX_POOL_2D", |cx| pool(cx, PoolFn::Max)),
    op("AvgPool3D", "two AVERAGE_POOL_2D", |cx| pool(cx, PoolFn::Average)),
    op("FusedPadConv2D", "MIRROR_PAD, CONV_2D", |cx| cx.take().and_then(|operands| padded_convolution(cx, operands))),
    op("FusedResizeAndPadConv2D", "RESIZE_BILINEAR, MIRROR_PAD, CONV_2D", |cx| {
        let [x, size, amounts, filter] = cx.take()?;
        let sampling = if cx.flag("resize_align_corners")? { Sampling::AlignCorners } else { Sampling::Asymmetric };
        let x = cx.apply(Resize { interpolation: Interpolation::Bilinear, sampling }, &[x, size])?;
        padded_convolution(cx, [x, amounts, filter])
    }),
];

/// Whether the node's `data_format` puts the channels right after the batch axis.
pub(super) fn is_channels_first(cx: &Cx) -> Result<bool> {
    match &*cx.text_or("data_format", "NHWC")? {
        "NWC" | "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(false),
        "NCW" | "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(true),
        other => bail!("the data format `{other}` is not supported"),
    }
}

/// Applies `build` to `x` with its channels last, and gives the result in the node's `data_format`.
pub(super) fn in_channels_last(
    cx: &mut Cx,
    x: Value,
    build: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    if !is_channels_first(cx)? {
        return build(cx, x);
    }
    let last = cx.known_rank(x)?.saturating_sub(1);
    let x = cx.move_axis(x, 1, last)?;
    let y = build(cx, x)?;
    cx.move_axis(y, last, 1)
}

/// Puts an attribute that has an entry for each of an image's `rank` axes in channels-last order.
pub(super) fn channels_last<T>(cx: &Cx, mut entries: Vec<T>, rank: usize) -> Result<Vec<T>> {
    ensure!(entries.len() == rank && rank > 2, "expected an attribute with {rank} entries, found {}", entries.len());
    if is_channels_first(cx)? {
        entries[1..].rotate_left(1);
    }
    Ok(entries)
}

/// The entries for the spatial axes, where those for the batch and the channels must be `neutral`.
pub(super) fn spatial_part<T: PartialEq + Clone>(entries: &[T], neutral: &T) -> Result<Vec<T>> {
    match entries {
        [batch, spatial @ .., channels] if batch == neutral && channels == neutral => Ok(spatial.to_vec()),
        _ => bail!("a window can't move along the batch or the channels"),
    }
}

/// How a node's window moves along the spatial axes.
pub(super) struct Placement {
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub padding: Padding,
}

impl Placement {
    /// Reads `strides`, `dilations`, `padding` and `explicit_paddings`.
    pub fn of(cx: &Cx, spatial_rank: usize) -> Result<Self> {
        let rank = spatial_rank + 2;
        let dilations = Some(cx.attr_or("dilations", Vec::new())?).filter(|given| !given.is_empty());
        Ok(Self {
            strides: spatial_part(&channels_last(cx, cx.attr("strides")?, rank)?, &1)?,
            dilations: spatial_part(&channels_last(cx, dilations.unwrap_or_else(|| vec![1; rank]), rank)?, &1)?,
            padding: padding(cx, rank)?,
        })
    }

    /// Convolves a channels-last `x` with a filter in TensorFlow's layout.
    pub fn convolve(self, b: &mut Builder, x: Value, filter: Value) -> Result<Value> {
        let Self { strides, dilations, padding } = self;
        let bias = b.zero(b.dtype(x))?;
        let conv =
            Conv { layout: FilterLayout::WindowInOut, strides, dilations, padding, activation: Activation::None };
        b.apply(conv, &[x, filter, bias])
    }

    /// The gradient of an ungrouped [`convolve`](Self::convolve) for its input, which has `shape`.
    pub fn convolve_back(&self, b: &mut Builder, x: Value, filter: Value, shape: Value) -> Result<Value> {
        let (strides, dilations, padding) = (self.strides.clone(), self.dilations.clone(), self.padding.clone());
        let bias = b.zero(b.dtype(x))?;
        let conv = ConvTranspose {
            layout: FilterLayout::WindowOutIn,
            strides,
            dilations,
            padding,
            activation: Activation::None,
        };
        b.apply(conv, &[x, filter, bias, shape])
    }
}

pub(super) fn padding(cx: &Cx, rank: usize) -> Result<Padding> {
    match &*cx.text_or("padding", "")? {
        "VALID" => Ok(Padding::Valid),
        "SAME" => Ok(Padding::Same),
        "EXPLICIT" => {
            let amounts = cx.attr::<Vec<usize>>("explicit_paddings")?.as_chunks().0.to_vec();
            Ok(Padding::Explicit(spatial_part(&channels_last(cx, amounts, rank)?, &[0, 0])?))
        }
        other => bail!("there is no padding `{other}`"),
    }
}

fn convolve(cx: &mut Cx, x: Value, filter: Value, spatial_rank: usize) -> Result<Value> {
    let placement = Placement::of(cx, spatial_rank)?;
    let (x, filter) = (cx.with_rank(x, spatial_rank + 2)?, cx.with_rank(filter, spatial_rank + 2)?);
    in_channels_last(cx, x, |b, x| placement.convolve(b, x, filter))
}

fn convolution(cx: &mut Cx, spatial_rank: usize) -> Result<Value> {
    let [x, filter] = cx.take()?;
    convolve(cx, x, filter, spatial_rank)
}

fn padded_convolution(cx: &mut Cx, [x, amounts, filter]: [Value; 3]) -> Result<Value> {
    let pad = super::layout::mirror_pad(cx)?;
    let x = cx.apply(pad, &[x, amounts])?;
    convolve(cx, x, filter, 2)
}

/// `Conv` takes any number of batch axes.
fn general_convolution(cx: &mut Cx) -> Result<Value> {
    let [x, filter] = cx.take()?;
    let (spatial_rank, sizes) = (cx.known_rank(filter)?.saturating_sub(2), cx.size_exprs(x)?);
    let Some(batch_rank) = sizes.len().checked_sub(spatial_rank + 1) else { bail!("the filter has too many axes") };
    let (batch, image) = sizes.split_at(batch_rank);
    let x = cx.reshape(x, [&[Expr::product(batch.to_vec())], image].concat())?;
    let y = convolve(cx, x, filter, spatial_rank)?;
    let shape = [batch, &cx.size_exprs(y)?[1..]].concat();
    cx.reshape(y, shape)
}

fn depthwise_convolution(cx: &mut Cx) -> Result<Value> {
    let [x, filter] = cx.take()?;
    let filter = cx.with_rank(filter, 4)?;
    // The merged filter no longer says how many groups there are, so the input's type must.
    let mut sizes = [None; 4];
    sizes[if is_channels_first(cx)? { 1 } else { 3 }] = cx.size(filter, 2);
    let x = cx.with_shape(x, &sizes.into_iter().collect())?;
    let filter = cx.reshape(filter, exprs![filter.size(0), filter.size(1), 1, filter.size(2) * filter.size(3)])?;
    convolve(cx, x, filter, 2)
}

fn transposed_convolution(cx: &mut Cx, spatial_rank: usize) -> Result<Value> {
    let ([sizes, filter, x], rank) = (cx.take()?, spatial_rank + 2);
    let placement = Placement::of(cx, spatial_rank)?;
    let (x, filter) = (cx.with_rank(x, rank)?, cx.with_rank(filter, rank)?);
    let count = cx.size(sizes, 0).unwrap_or(rank).min(rank + 1);
    if count == rank && is_opaque(cx, sizes) && !is_channels_first(cx)? {
        let shape = cx.cast(sizes, DType::I32)?;
        return placement.convolve_back(cx, x, filter, shape);
    }
    let mut given = (0..count).map(|at| cx.element(sizes, at)).collect::<Result<Vec<_>>>()?;
    // The sizes are those of the spatial axes alone, or of all axes.
    let mut groups = 1;
    if count != spatial_rank {
        given = channels_last(cx, given, rank)?;
        if let (Some(channels), Some(per_group @ 1..)) = (cx.splat(given[rank - 1]), cx.size(filter, rank - 2)) {
            groups = channels as usize / per_group;
        }
        given = given[1..rank - 1].to_vec();
    }
    in_channels_last(cx, x, |b, x| {
        let shape = [x.size(0)].into_iter().chain(given.into_iter().map(Expr::Value)).chain([filter.size(rank - 2)]);
        let shape = b.vector(shape.collect::<Vec<_>>())?;
        let pairs = b.split(x, rank - 1, groups)?.into_iter().zip(b.split(filter, rank - 1, groups)?);
        let parts = pairs.map(|(x, filter)| placement.convolve_back(b, x, filter, shape));
        let parts = parts.collect::<Result<Values>>()?;
        b.concat(&parts, rank - 1)
    })
}

fn pool(cx: &mut Cx, function: PoolFn) -> Result<Value> {
    let ([x], window, strides) = (cx.take()?, cx.attr("ksize")?, cx.attr("strides")?);
    pool_with(cx, function, x, window, strides)
}

/// An operand that gives a window or its strides.
pub(super) fn window_sizes(cx: &Cx, sizes: Value) -> Result<Vec<usize>> {
    Ok(cx.const_ints(sizes, "window and strides")?.into_iter().map(|n| n.clamp(0, i32::MAX.into()) as usize).collect())
}

fn pool_by_operands(cx: &mut Cx) -> Result<Value> {
    let [x, window, strides] = cx.take()?;
    let (window, strides) = (window_sizes(cx, window)?, window_sizes(cx, strides)?);
    pool_with(cx, PoolFn::Max, x, window, strides)
}

fn pool_with(cx: &mut Cx, function: PoolFn, x: Value, window: Vec<usize>, strides: Vec<usize>) -> Result<Value> {
    let rank = window.len();
    let (mut window, mut strides) = (channels_last(cx, window, rank)?, channels_last(cx, strides, rank)?);
    // A window over the channels treats them as one more spatial axis.
    let pools_channels = window[rank - 1] != 1 || strides[rank - 1] != 1;
    let unit_axes = rank..rank + usize::from(pools_channels);
    window.resize(unit_axes.end, 1);
    strides.resize(unit_axes.end, 1);
    let (window, strides) = (spatial_part(&window, &1)?, spatial_part(&strides, &1)?);
    let pool = Pool { function, window, strides, padding: padding(cx, rank)?, activation: Activation::None };
    let x = cx.with_rank(x, rank)?;
    in_channels_last(cx, x, |b, x| {
        let x = b.expand_dims(x, unit_axes.clone())?;
        let pooled = b.apply(pool, &[x])?;
        b.squeeze(pooled, unit_axes)
    })
}
