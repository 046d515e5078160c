//! The gradients of convolutions and pools.

use super::idioms::*;
use super::patches::{Windows, dilation_sums, least};
use super::prelude::*;
use super::windows::{
    Placement, channels_last, in_channels_last, is_channels_first, padding, spatial_part, window_sizes,
};

const PRODUCT: &str = "GATHER, BATCH_MATMUL";
const WINNERS: &str = "GATHER, ARG_MAX, SCATTER_ND";
const SPREAD: &str = "UNSORTED_SEGMENT_SUM over the windows";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Conv2DBackpropFilter", PRODUCT, |cx| filter_gradient(cx, 2, false)),
    op("Conv3DBackpropFilterV2", PRODUCT, |cx| filter_gradient(cx, 3, false)),
    op("DepthwiseConv2dNativeBackpropFilter", PRODUCT, |cx| filter_gradient(cx, 2, true)),
    op("DepthwiseConv2dNativeBackpropInput", SPREAD, depthwise_input_gradient),
    op("AvgPoolGrad AvgPool3DGrad", SPREAD, average_gradient),
    op("MaxPoolGrad", WINNERS, max_gradient),
    op("MaxPoolGradV2", WINNERS, max_gradient).limits("a constant window and strides"),
    op("Dilation2DBackpropInput", WINNERS, |cx| {
        let [x, filter, gradient] = cx.take()?;
        let ((windows, sums), b) = (dilation_sums(cx, x, filter)?, &mut cx.b);
        let winners = windows.winners(b, sums, true)?;
        add_at(b, gradient, winners, &(0..4).map(|axis| x.size(axis)).collect::<Vec<_>>())
    }),
    op("Dilation2DBackpropFilter", WINNERS, |cx| {
        let [x, filter, gradient] = cx.take()?;
        let ((_, sums), b) = (dilation_sums(cx, x, filter)?, &mut cx.b);
        let winners = arg_max(b, sums, 2)? * filter.size(2) + b.iota(filter.size(2))?;
        add_at(b, gradient, winners, &[0, 1, 2].map(|axis| filter.size(axis)))
    }),
    op("MaxPool3DGrad", SPREAD, volume_max_gradient),
    op("MaxPoolGradWithArgmax", "SCATTER_ND", |cx| {
        let ([x, gradient, winners], has_batch, b) = (cx.take()?, cx.flag("include_batch_in_index")?, &mut cx.b);
        let sizes = b.with_rank(x, 4).and_then(|x| b.size_exprs(x))?;
        let starts = leading_iota(b, x.size(0), 4)? * Expr::product(sizes[1..].to_vec());
        add_at(b, gradient, winners.cast(DType::I32) + if has_batch { Expr::Int(0) } else { starts }, &sizes)
    }),
];

/// An operand of `rank` in the node's `data_format`, with its channels last.
fn image(cx: &mut Cx, x: Value, rank: usize) -> Result<Value> {
    let x = cx.with_rank(x, rank)?;
    if is_channels_first(cx)? { cx.move_axis(x, 1, rank - 1) } else { Ok(x) }
}

fn in_data_format(cx: &mut Cx, x: Value) -> Result<Value> {
    let last = cx.known_rank(x)? - 1;
    if is_channels_first(cx)? { cx.move_axis(x, last, 1) } else { Ok(x) }
}

/// An operand that gives an image's `rank` sizes, with the channels last.
fn image_shape(cx: &mut Cx, sizes: Value, rank: usize) -> Result<Vec<Expr>> {
    let sizes = cx.reshape(sizes, [rank])?;
    let sizes = entries(cx, sizes)?;
    channels_last(cx, sizes, rank)
}

fn filter_gradient(cx: &mut Cx, spatial_rank: usize, is_depthwise: bool) -> Result<Value> {
    let ([x, shape, gradient], rank, placement) = (cx.take()?, spatial_rank + 2, Placement::of(cx, spatial_rank)?);
    let (x, gradient, b) = (image(cx, x, rank)?, image(cx, gradient, rank)?, &mut cx.b);
    let sizes = b.reshape(shape, [rank]).and_then(|shape| entries(b, shape))?;
    let windows = Windows::new(b, b.size_exprs(x)?, &sizes[..spatial_rank], &placement)?;
    let inputs = if is_depthwise { Expr::Int(1) } else { sizes[spatial_rank].clone() };
    let groups = b.emit(x.size(rank - 1).floor_div(inputs.clone()))?;
    let patches = windows.patches(b, x, 0.0)?;
    let samples = patches.size(0) * patches.size(1);
    let patches = b.reshape(patches, exprs![samples.clone(), patches.size(2), groups, inputs])?;
    let gradient = b.reshape(gradient, exprs![samples, groups, gradient.size(rank - 1).floor_div(groups)])?;
    let filter = b.einsum("stgi,sgo->tigo", &[patches, gradient])?;
    b.reshape(filter, sizes)
}

fn depthwise_input_gradient(cx: &mut Cx) -> Result<Value> {
    let ([shape, filter, gradient], placement) = (cx.take()?, Placement::of(cx, 2)?);
    let (shape, filter, gradient) = (image_shape(cx, shape, 4)?, cx.with_rank(filter, 4)?, cx.with_rank(gradient, 4)?);
    in_channels_last(cx, gradient, |b, gradient| {
        let windows = Windows::new(b, shape, &[filter.size(0), filter.size(1)], &placement)?;
        let (gradient, filter) = (windows.by_place(b, gradient)?, merge_leading(b, filter, 2)?);
        let gradient =
            b.reshape(gradient, exprs![gradient.size(0), gradient.size(1), 1, filter.size(1), filter.size(2)])?;
        let shares = sum(b, gradient * filter, 4)?;
        windows.spread(b, shares)
    })
}

fn average_gradient(cx: &mut Cx) -> Result<Value> {
    let ([shape, gradient], rank) = (cx.take()?, if cx.name() == "AvgPoolGrad" { 4 } else { 5 });
    let (shape, gradient) = (image_shape(cx, shape, rank)?, cx.with_rank(gradient, rank)?);
    let windows = Windows::of(cx, shape, "ksize")?;
    in_channels_last(cx, gradient, |b, gradient| {
        let counts = sum(b, windows.is_inside.cast(b.dtype(gradient)), 1)?;
        let shares = windows.by_place(b, gradient)? / widen(b, counts, 3)?;
        windows.spread(b, shares)
    })
}

/// Unlike its 2-D sibling, TensorFlow's kernel gives the gradient to every element that is about the greatest.
fn volume_max_gradient(cx: &mut Cx) -> Result<Value> {
    const TIE: f64 = 1e-5;
    let [x, pooled, gradient] = cx.take()?;
    let (x, pooled, gradient) = (image(cx, x, 5)?, image(cx, pooled, 5)?, image(cx, gradient, 5)?);
    let (windows, b) = (Windows::of(cx, cx.size_exprs(x)?, "ksize")?, &mut cx.b);
    let is_greatest = (windows.patches(b, x, least(b, x))? - windows.by_place(b, pooled)?).abs().less(TIE);
    let shares = is_greatest.select(windows.by_place(b, gradient)?, 0);
    let result = windows.spread(b, shares)?;
    in_data_format(cx, result)
}

fn max_gradient(cx: &mut Cx) -> Result<Value> {
    let ([x, _, gradient], given) = cx.take_first()?;
    let (x, gradient) = (image(cx, x, 4)?, image(cx, gradient, 4)?);
    let sizes = cx.size_exprs(x)?;
    let windows = match given[..] {
        [window, strides] => {
            let [window, strides] =
                [window, strides].map(|entries| spatial_part(&channels_last(cx, window_sizes(cx, entries)?, 4)?, &1));
            let placement = Placement { strides: strides?, dilations: vec![1; 2], padding: padding(cx, 4)? };
            Windows::new(cx, sizes.clone(), &window?.into_iter().map(Expr::from).collect::<Vec<_>>(), &placement)?
        }
        _ => Windows::of(cx, sizes.clone(), "ksize")?,
    };
    let patches = windows.patches(cx, x, f64::NEG_INFINITY)?;
    let winners = windows.winners(cx, patches, true)?;
    let result = add_at(cx, gradient, winners, &sizes)?;
    in_data_format(cx, result)
}
