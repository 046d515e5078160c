//! Resizing by other filters than the builtin ones, and the gradients of resizing: weighted taps along each axis.

use std::f64::consts::PI;

use super::idioms::*;
use super::layers::sampling;
use super::prelude::*;

const FORWARD: &str = "GATHER, MUL and ADD for each tap, in WHILE if there are many";
const BACKWARD: &str = "MUL, UNSORTED_SEGMENT_SUM";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("ResizeArea", FORWARD, |cx| resize(cx, area_taps)),
    op("ResizeBicubic", FORWARD, |cx| resize(cx, cubic_taps)),
    op("ScaleAndTranslate", FORWARD, |cx| resize(cx, filter_taps)),
    op("ResizeBilinearGrad", BACKWARD, |cx| resize_gradient(cx, linear_taps)),
    op("ResizeNearestNeighborGrad", BACKWARD, |cx| resize_gradient(cx, nearest_taps)),
    op("ResizeBicubicGrad", BACKWARD, |cx| resize_gradient(cx, cubic_taps)),
    op("ScaleAndTranslateGrad", BACKWARD, |cx| resize_gradient(cx, filter_taps)),
];

/// One spatial axis of a resize, with its int32 sizes.
#[derive(Clone, Copy)]
struct Axis {
    /// 0 for the height, 1 for the width.
    number: usize,
    from: Value,
    to: Value,
}

/// For each tap and each output pixel, the input pixel (a float, which may lie outside) and its weight.
struct Taps {
    pixels: Value,
    weights: Value,
}

type Filter = fn(&mut Cx, Axis) -> Result<Taps>;

fn float(x: Value) -> Expr {
    x.cast(DType::F32)
}

impl Axis {
    /// Input pixels to an output pixel.
    fn scale(self, b: &mut Builder, sampling: Sampling) -> Result<Value> {
        let trim = if sampling == Sampling::AlignCorners { self.to.greater(1).cast(DType::I32) } else { Expr::Int(0) };
        b.emit((self.from - trim.clone()).cast(DType::F32) / (self.to - trim).cast(DType::F32))
    }

    fn outputs(self, b: &mut Builder) -> Result<Value> {
        b.iota(self.to).and_then(|pixels| b.cast(pixels, DType::F32))
    }

    /// Where each output pixel lies in the input.
    fn sources(self, b: &mut Builder, sampling: Sampling) -> Result<Value> {
        let (pixels, scale) = (self.outputs(b)?, self.scale(b, sampling)?);
        b.emit(if sampling == Sampling::HalfPixel { (pixels + 0.5) * scale - 0.5 } else { pixels * scale })
    }

    fn contains(self, pixels: Value) -> Expr {
        pixels.at_least(0) & pixels.less(float(self.from))
    }

    /// `pixels` as indices, with those outside moved to the edge.
    fn indices(self, b: &mut Builder, pixels: Value) -> Result<Value> {
        b.emit(pixels.maximum(0).minimum(float(self.from) - 1).cast(DType::I32))
    }
}

/// `count` consecutive pixels from each of `first`.
fn run_of_pixels(b: &mut Builder, first: Expr, count: impl Into<Expr>) -> Result<Value> {
    let steps = leading_iota(b, count, 2)?;
    b.emit(first + float(steps))
}

/// Scales each output pixel's weights to sum to one, unless they have no sum to speak of.
fn normalise(b: &mut Builder, weights: Expr) -> Result<Value> {
    let weights = b.emit(weights)?;
    let total = sum(b, weights, 0)?;
    b.emit(weights * total.abs().less(1000.0 * f64::from(f32::MIN_POSITIVE)).select(0, 1.0 / total))
}

/// The cubic convolution kernel whose slope at 1 is `a`, at distances up to 2.
fn keys_cubic(x: Value, a: f64) -> Expr {
    x.less(1).select((x * (a + 2.0) - (a + 3.0)) * x * x + 1.0, ((x * a - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a)
}

fn nearest_taps(cx: &mut Cx, axis: Axis) -> Result<Taps> {
    let (sampling, b) = (sampling(cx)?, &mut cx.b);
    let (outputs, scale) = (axis.outputs(b)?, axis.scale(b, sampling)?);
    let nearest = match sampling {
        Sampling::Asymmetric => outputs * scale,
        Sampling::AlignCorners => outputs * scale + 0.5,
        Sampling::HalfPixel => (outputs + 0.5) * scale,
    };
    Ok(Taps { pixels: run_of_pixels(b, nearest.floor(), 1)?, weights: b.full(DType::F32, 1.0, [1, 1])? })
}

fn linear_taps(cx: &mut Cx, axis: Axis) -> Result<Taps> {
    let (sampling, b) = (sampling(cx)?, &mut cx.b);
    let sources = axis.sources(b, sampling)?;
    let pixels = run_of_pixels(b, sources.floor(), 2)?;
    Ok(Taps { pixels, weights: b.emit(1.0 - (pixels - sources).abs())? })
}

fn cubic_taps(cx: &mut Cx, axis: Axis) -> Result<Taps> {
    /// TensorFlow looks its weights up at this many offsets within a pixel.
    const OFFSETS: f64 = 1024.0;
    let (sampling, b) = (sampling(cx)?, &mut cx.b);
    let sources = axis.sources(b, sampling)?;
    let (pixels, offsets) =
        (run_of_pixels(b, sources.floor() - 1, 4)?, ((sources - sources.floor()) * OFFSETS).round() / OFFSETS);
    let distances = b.emit((pixels - sources.floor() - offsets).abs())?;
    let weights = match sampling {
        Sampling::HalfPixel => normalise(b, axis.contains(pixels).select(keys_cubic(distances, -0.5), 0))?,
        _ => b.emit(keys_cubic(distances, -0.75))?,
    };
    Ok(Taps { pixels, weights })
}

fn area_taps(cx: &mut Cx, axis: Axis) -> Result<Taps> {
    let (sampling, b) = (sampling(cx)?, &mut cx.b);
    let (outputs, scale) = (axis.outputs(b)?, axis.scale(b, sampling)?);
    let (starts, ends) = (b.emit(outputs * scale)?, (outputs + 1) * scale);
    let pixels = run_of_pixels(b, starts.floor(), scale.ceil() + scale.not_equal(scale.ceil()).cast(DType::F32))?;
    Ok(Taps { pixels, weights: b.emit(((pixels + 1).minimum(ends) - pixels.maximum(starts)).maximum(0) / scale)? })
}

/// A filter's weight at each distance within a radius.
type Kernel = fn(Value, f64) -> Expr;

/// The radius and the kernel of the filter `name`.
fn filter_kernel(name: &str) -> Result<(f64, Kernel)> {
    let lanczos = |x: Value, radius: f64| {
        x.at_most(1e-3).select(1.0, (x * PI).sin() * (x * (PI / radius)).sin() * (radius / (PI * PI)) / x.square())
    };
    Ok(match &*name.to_lowercase() {
        "lanczos1" => (1.0, lanczos),
        "lanczos3" => (3.0, lanczos),
        "lanczos5" => (5.0, lanczos),
        "gaussian" => (1.5, |x, _| (x.square() * -2.0).exp()),
        "box" => (1.0, |x, _| x.less(0.5).select(1.0, x.equal(0.5).select(0.5, 0.0))),
        "triangle" => (1.0, |x, _| 1.0 - x),
        "keyscubic" => (2.0, |x, _| keys_cubic(x, -0.5)),
        "mitchellcubic" => (2.0, |x, _| {
            let outer = ((x * (-7.0 / 18.0) + 2.0) * x - 10.0 / 3.0) * x + 16.0 / 9.0;
            x.less(1).select((x * (7.0 / 6.0) - 2.0) * x * x + 8.0 / 9.0, outer)
        }),
        other => bail!("there is no resampling filter `{other}`"),
    })
}

fn filter_taps(cx: &mut Cx, axis: Axis) -> Result<Taps> {
    let ([_, _, scales, shifts], antialias) = (cx.take()?, cx.attr_or("antialias", true)?);
    let ((radius, kernel), b) = (filter_kernel(&cx.text_or("kernel_type", "lanczos3")?)?, &mut cx.b);
    let (scale, shift, outputs) = (b.element(scales, axis.number)?, b.element(shifts, axis.number)?, axis.outputs(b)?);
    let step = b.emit(1.0 / scale)?;
    let width = b.emit(if antialias { step.maximum(1) } else { Expr::Float(1.0) })?;
    let centres = b.emit((outputs + 0.5) * step - step * shift)?;
    let count = ((width * (2.0 * radius)).floor() + 1).minimum(float(axis.from));
    let pixels = run_of_pixels(b, (centres - width * radius - 0.5).ceil().maximum(0), count)?;
    let distances = b.emit(((pixels + 0.5 - centres) * (1.0 / width)).abs())?;
    let is_on_image = centres.at_least(0) & centres.at_most(float(axis.from));
    let counts = is_on_image & axis.contains(pixels) & distances.less(radius);
    Ok(Taps { pixels, weights: normalise(b, counts.select(kernel(distances, radius), 0))? })
}

fn resize(cx: &mut Cx, filter: Filter) -> Result<Value> {
    let ([x, size], _) = cx.take_first()?;
    let mut x = cx.with_rank(x, 4).and_then(|x| cx.cast(x, DType::F32))?;
    for (number, to) in pair(cx, size)?.into_iter().enumerate() {
        let axis = Axis { number, from: cx.emit(x.size(number + 1))?, to };
        let (Taps { pixels, weights }, b) = (filter(cx, axis)?, &mut cx.b);
        let (indices, weights) = (axis.indices(b, pixels)?, widen(b, weights, 4 - number)?);
        let term = |b: &mut Builder, tap: Expr| {
            let (indices, weights) = (take(b, indices, tap.clone(), 0)?, take(b, weights, tap, 0)?);
            b.gather(x, indices, number + 1).map(|picked| picked * weights)
        };
        let first = term(b, Expr::Int(0)).and_then(|term| b.emit(term))?;
        [x] = repeat(b, pixels.size(0) - 1, [first], |b, tap, [total]| {
            let term = term(b, tap + 1)?;
            Ok([b.emit(total + term)?])
        })?;
    }
    Ok(x)
}

/// The second operand is the original image, or its height and width.
fn resize_gradient(cx: &mut Cx, filter: Filter) -> Result<Value> {
    let ([gradient, original], _) = cx.take_first()?;
    let (sizes, dtype) = match cx.name() {
        "ResizeNearestNeighborGrad" => (pair(cx, original)?, cx.dtype(gradient)),
        _ => ([cx.emit(original.size(1))?, cx.emit(original.size(2))?], cx.dtype(original)),
    };
    let mut x = cx.with_rank(gradient, 4).and_then(|x| cx.cast(x, DType::F32))?;
    for (number, from) in sizes.into_iter().enumerate() {
        let axis = Axis { number, from, to: cx.emit(x.size(number + 1))? };
        let (Taps { pixels, weights }, b) = (filter(cx, axis)?, &mut cx.b);
        let (lines, indices, weights) =
            (b.move_axis(x, number + 1, 0)?, axis.indices(b, pixels)?, widen(b, weights, 5)?);
        let sums = segment(b, Reduction::Sum, lines * weights, indices, from)?;
        x = b.move_axis(sums, 0, number + 1)?;
    }
    cx.cast(x, dtype)
}
