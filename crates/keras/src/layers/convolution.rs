//! Convolutions.

use super::prelude::*;

pub const ROWS: &[Row] = &[
    row("Conv1D Conv2D Conv3D", |cx| with_bias(cx, |cx, x| convolve(cx, x, "kernel"))).weights("kernel bias?use_bias"),
    row("DepthwiseConv1D DepthwiseConv2D", |cx| with_bias(cx, depthwise)).weights("depthwise bias?use_bias"),
    row("SeparableConv1D SeparableConv2D", |cx| with_bias(cx, separable)).weights("depthwise pointwise bias?use_bias"),
    row("Conv1DTranspose Conv2DTranspose Conv3DTranspose", |cx| with_bias(cx, transposed))
        .weights("kernel bias?use_bias"),
    row("LocallyConnected1D LocallyConnected2D", |cx| with_bias(cx, locally_connected)).weights("kernel bias?use_bias"),
];

/// The number of axes between the batch and the channels.
pub fn spatial_rank(b: &Builder, x: Value) -> Result<usize> {
    let rank = b.known_rank(x)?;
    ensure!(rank > 2, "its input {} has no spatial axis", b.shape(x));
    Ok(rank - 2)
}

/// The setting `padding`, for a window that spans `extents`.
pub fn padding(cx: &Call, extents: &[usize]) -> Result<Padding> {
    Ok(match &*cx.text_or("padding", "valid")?.to_lowercase() {
        "valid" => Padding::Valid,
        "same" => Padding::Same,
        "causal" => Padding::Explicit(extents.iter().map(|extent| [extent.saturating_sub(1), 0]).collect()),
        other => bail!("there is no padding `{other}`"),
    })
}

fn with_bias(cx: &mut Call, apply: fn(&mut Call, Value) -> Result<Value>) -> Result<Value> {
    let x = cx.float_input()?;
    let y = cx.in_channels_last(x, |cx, x| apply(cx, x).and_then(|y| cx.plus_weight(y, "bias")))?;
    activate(cx, y, "activation")
}

/// How the layer's settings move `filter`, whose leading axes are its window.
struct Window {
    strides: Vec<usize>,
    dilations: Vec<usize>,
    extents: Vec<usize>,
    padding: Padding,
}

impl Window {
    fn of(cx: &Call, filter: Value) -> Result<Self> {
        let rank = spatial_rank(cx, filter)?;
        let (strides, dilations) = (cx.per_axis("strides", rank, 1)?, cx.per_axis("dilation_rate", rank, 1usize)?);
        let extent =
            |axis: usize| Ok(cx.known_size(filter, axis)?.saturating_sub(1).saturating_mul(dilations[axis]) + 1);
        let extents = (0..rank).map(extent).collect::<Result<Vec<_>>>()?;
        Ok(Self { padding: padding(cx, &extents)?, strides, dilations, extents })
    }
}

fn apply(b: &mut Builder, x: Value, filter: Value, window: Window) -> Result<Value> {
    let Window { strides, dilations, padding, .. } = window;
    let bias = b.zero(b.dtype(x))?;
    b.apply(
        Conv { layout: FilterLayout::WindowInOut, strides, dilations, padding, activation: Activation::None },
        &[x, filter, bias],
    )
}

/// Convolves a channels-last `x` with the weight `name`, as the layer's settings say.
pub fn convolve(cx: &mut Call, x: Value, name: &str) -> Result<Value> {
    let filter = cx.weight(name, cx.dtype(x))?;
    let window = Window::of(cx, filter)?;
    apply(cx, x, filter, window)
}

/// Convolves a channels-last `x` with the weight `name` at every position, keeping its size.
pub fn convolve_in_place(cx: &mut Call, x: Value, name: &str) -> Result<Value> {
    let filter = cx.weight(name, cx.dtype(x))?;
    let ones = vec![1; spatial_rank(cx, filter)?];
    apply(
        cx,
        x,
        filter,
        Window { strides: ones.clone(), dilations: ones.clone(), extents: ones, padding: Padding::Same },
    )
}

fn depthwise(cx: &mut Call, x: Value) -> Result<Value> {
    let filter = cx.weight("depthwise", cx.dtype(x))?;
    let (window, rank) = (Window::of(cx, filter)?, spatial_rank(cx, filter)?);
    let shape = [&cx.size_exprs(filter)?[..rank], &[Expr::Int(1), filter.size(rank) * filter.size(rank + 1)]].concat();
    let filter = cx.reshape(filter, shape)?;
    apply(cx, x, filter, window)
}

fn separable(cx: &mut Call, x: Value) -> Result<Value> {
    let y = depthwise(cx, x)?;
    convolve_in_place(cx, y, "pointwise")
}

fn transposed(cx: &mut Call, x: Value) -> Result<Value> {
    let filter = cx.weight("kernel", cx.dtype(x))?;
    let Window { strides, dilations, extents, padding } = Window::of(cx, filter)?;
    let (rank, is_same) = (strides.len(), padding == Padding::Same);
    let extra = cx.per_axis::<Option<usize>>("output_padding", rank, None)?;
    let size = |axis: usize| {
        let (stride, extent) = (strides[axis], extents[axis]);
        match extra[axis] {
            None => x.size(axis + 1) * stride + if is_same { 0 } else { extent.saturating_sub(stride) },
            Some(extra) => (x.size(axis + 1) - 1) * stride + (if is_same { extent % 2 } else { extent }) + extra,
        }
    };
    let shape = [x.size(0)].into_iter().chain((0..rank).map(size)).chain([filter.size(rank)]).collect_vec();
    let operands = [x, filter, cx.b.zero(cx.b.dtype(x))?, cx.vector(shape)?];
    cx.apply(
        ConvTranspose { layout: FilterLayout::WindowOutIn, strides, dilations, padding, activation: Activation::None },
        &operands,
    )
}

/// A convolution with a kernel of its own at each position.
fn locally_connected(cx: &mut Call, x: Value) -> Result<Value> {
    ensure!(
        cx.setting_or("implementation", 1usize)? == 1 && !cx.is_channels_first(),
        "only its default layout is supported"
    );
    let rank = spatial_rank(cx, x)?;
    let (window, strides) = (cx.per_axis("kernel_size", rank, 1)?, cx.per_axis("strides", rank, 1)?);
    let patches =
        (0..rank).try_fold(x, |x, axis| super::audio::frames(cx, x, 1 + 2 * axis, window[axis], strides[axis]))?;
    let order = [0]
        .into_iter()
        .chain((0..rank).map(|axis| 1 + 2 * axis))
        .chain((1..=rank).map(|axis| 2 * axis))
        .chain([1 + 2 * rank]);
    let (patches, kernel) = (cx.transpose(patches, order)?, cx.weight("kernel", cx.dtype(x))?);
    let flat = cx.reshape(patches, exprs![x.size(0), kernel.size(0), kernel.size(1)])?;
    let y = cx.einsum("bpi,pio->bpo", &[flat, kernel])?;
    cx.reshape(y, (0..=rank).map(|axis| patches.size(axis)).chain([kernel.size(2)]).collect_vec())
}
