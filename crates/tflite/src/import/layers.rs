//! The core forms of the builtins that are a network's layers.

use litemill_ir::ops::*;
use litemill_ir::{Builder, Float, Result, Value, ensure, exprs};

use super::site::{Site, activation, known, natural, naturals};
use crate::schema::{self as s, ActivationFunctionType, BuiltinOperator as B};

/// The result of `site`, if it is a layer.
pub(super) fn lower(b: &mut Builder, site: &Site) -> Result<Option<Value>> {
    let ([x], options) = (site.take()?, site.options);
    Ok(Some(match site.builtin {
        B::FULLY_CONNECTED => {
            let (options, [x, w]) = (s::FullyConnectedOptions::of(options), site.take()?);
            ensure!(options.weights_format == 0, "shuffled weights are not supported");
            let is_flat = options.keep_num_dims
                || (b.rank(x) == Some(2) && b.size(x, 1).is_none_or(|it| Some(it) == b.size(w, 1)));
            let x = if is_flat { x } else { b.reshape(x, exprs![-1, w.size(1)])? };
            let bias = bias(b, site, 2, x)?;
            b.apply(Dense { activation: activation(options.fused_activation_function)? }, &[x, w, bias])?
        }
        B::CONV_2D => {
            let o = s::Conv2DOptions::of(options);
            let steps = [&[o.stride_h, o.stride_w][..], &[o.dilation_h_factor, o.dilation_w_factor]];
            convolution(b, site, FilterLayout::OutWindowIn, steps, o.padding, o.fused_activation_function)?
        }
        B::DEPTHWISE_CONV_2D => {
            let o = s::DepthwiseConv2DOptions::of(options);
            let steps = [&[o.stride_h, o.stride_w][..], &[o.dilation_h_factor, o.dilation_w_factor]];
            convolution(b, site, FilterLayout::InWindowOut, steps, o.padding, o.fused_activation_function)?
        }
        B::TRANSPOSE_CONV => {
            let o = s::TransposeConvOptions::of(options);
            let steps = [&[o.stride_h, o.stride_w][..], &[1, 1]];
            convolution(b, site, FilterLayout::OutWindowIn, steps, o.padding, o.fused_activation_function)?
        }
        B::CONV_3D | B::CONV_3D_TRANSPOSE => {
            let o = s::Conv3DOptions::of(options);
            let layout = if site.builtin == B::CONV_3D { FilterLayout::WindowInOut } else { FilterLayout::WindowOutIn };
            let dilations = [o.dilation_d_factor, o.dilation_h_factor, o.dilation_w_factor];
            let steps = [&[o.stride_d, o.stride_h, o.stride_w][..], &dilations];
            convolution(b, site, layout, steps, o.padding, o.fused_activation_function)?
        }
        B::MAX_POOL_2D => b.apply(pool(site, PoolFn::Max)?, &[x])?,
        B::AVERAGE_POOL_2D => b.apply(pool(site, PoolFn::Average)?, &[x])?,
        B::SOFTMAX => {
            let beta = s::SoftmaxOptions::of(options).beta;
            let x = if beta == 1.0 { x } else { b.emit(x * f64::from(beta))? };
            b.apply(Softmax { log: false }, &[x])?
        }
        B::L2_NORMALIZATION => b.apply(Normalize { kind: NormKind::L2, epsilon: Float(1e-12) }, &[x])?,
        B::LOCAL_RESPONSE_NORMALIZATION => {
            let options = s::LocalResponseNormalizationOptions::of(options);
            let [bias, alpha, beta] = [options.bias, options.alpha, options.beta].map(|number| Float(number.into()));
            b.apply(Lrn { radius: natural(options.radius)?, bias, alpha, beta }, &[x])?
        }
        B::RESIZE_BILINEAR => {
            let options = s::ResizeBilinearOptions::of(options);
            resize(b, site, Interpolation::Bilinear, options.align_corners, options.half_pixel_centers)?
        }
        B::RESIZE_NEAREST_NEIGHBOR => {
            let options = s::ResizeNearestNeighborOptions::of(options);
            resize(b, site, Interpolation::Nearest, options.align_corners, options.half_pixel_centers)?
        }
        B::RFFT2D => fourier(b, site)?,
        _ => return Ok(None),
    }))
}

fn bias(b: &mut Builder, site: &Site, slot: usize, x: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    match site.optional(slot) {
        None => b.zero(dtype),
        // The kernels count only its elements.
        Some(bias) if b.rank(bias) > Some(1) => b.reshape(bias, [-1]),
        Some(bias) => Ok(bias),
    }
}

fn padding(padding: s::Padding) -> Padding {
    if padding == s::Padding::SAME { Padding::Same } else { Padding::Valid }
}

fn convolution(
    b: &mut Builder,
    site: &Site,
    layout: FilterLayout,
    [strides, dilations]: [&[i32]; 2],
    edges: s::Padding,
    fused: ActivationFunctionType,
) -> Result<Value> {
    let (strides, dilations) = (naturals(strides)?, naturals(dilations)?);
    let (padding, activation) = (padding(edges), activation(fused)?);
    if matches!(site.builtin, B::TRANSPOSE_CONV | B::CONV_3D_TRANSPOSE) {
        let [shape, w, x] = site.take()?;
        let bias = bias(b, site, 3, x)?;
        return b.apply(ConvTranspose { layout, strides, dilations, padding, activation }, &[x, w, bias, shape]);
    }
    let [x, w] = site.take()?;
    let bias = bias(b, site, 2, x)?;
    b.apply(Conv { layout, strides, dilations, padding, activation }, &[x, w, bias])
}

fn pool(site: &Site, function: PoolFn) -> Result<Pool> {
    let o = s::Pool2DOptions::of(site.options);
    let (window, strides) = (naturals(&[o.filter_height, o.filter_width])?, naturals(&[o.stride_h, o.stride_w])?);
    Ok(Pool {
        function,
        window,
        strides,
        padding: padding(o.padding),
        activation: activation(o.fused_activation_function)?,
    })
}

fn resize(b: &mut Builder, site: &Site, interpolation: Interpolation, corners: bool, centres: bool) -> Result<Value> {
    let sampling = match (corners, centres) {
        (false, false) => Sampling::Asymmetric,
        (true, false) => Sampling::AlignCorners,
        (false, true) => Sampling::HalfPixel,
        (true, true) => litemill_ir::bail!("a resize can't align both corners and centres"),
    };
    b.apply(Resize { interpolation, sampling }, &site.take::<2>()?)
}

/// The kernel cuts its input, or pads it with zeros, to the lengths of the transform.
fn fourier(b: &mut Builder, site: &Site) -> Result<Value> {
    let [mut x, lengths] = site.take()?;
    let lengths = known(b, lengths)?.into_iter().map(natural).collect::<Result<Vec<_>>>()?;
    let (rank, dtype) = (b.known_rank(x)?, b.dtype(x));
    ensure!(lengths.len() == 2 && rank >= 2, "the transform is over two axes");
    for (axis, &length) in (rank - 2..).zip(&lengths) {
        if b.size(x, axis) != Some(length) {
            let (kept, zero) = (b.slice_axis(x, axis, 0, length, 1)?, b.zero(dtype)?);
            let after = |at| if at == axis { litemill_ir::Expr::from(length) - kept.size(axis) } else { 0.into() };
            x = b.pad(kept, (0..rank).map(|at| [litemill_ir::Expr::Int(0), after(at)]), zero)?;
        }
    }
    b.apply(Fft { kind: FftKind::RealForward, lengths }, &[x])
}
