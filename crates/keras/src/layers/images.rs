//! Resizing, cropping and contrast.

use litemill_ir::{Attr, Name};

use super::prelude::*;
use super::structure::at_inference;

pub const ROWS: &[Row] = &[
    row("Resizing", |cx| on_images(cx, resizing)),
    row("CenterCrop", |cx| on_images(cx, center_crop)),
    row("RandomCrop", |cx| {
        let cx = at_inference(cx)?;
        if cx.is_keras_2() { on_images(cx, |cx, x| fill_frame(cx, x, "bilinear")) } else { cx.float_input() }
    }),
    row("AutoContrast", |cx| {
        let (x, range) = (cx.float_input()?, cx.per_axis("value_range", 2, 0.0)?);
        let (low, high) = (cx.reduce(Reduction::Min, x, [1, 2], true)?, cx.reduce(Reduction::Max, x, [1, 2], true)?);
        cx.emit(high.equal(low).select(x, (x - low) / (high - low) * (range[1] - range[0]) + range[0]))
    }),
];

/// `tf.image.resize` of a channels-last batch.
pub fn resize(cx: &mut Call, x: Value, size: Vec<Expr>, method: &str, antialias: bool) -> Result<Value> {
    let target = cx.vector(size)?;
    let op = match method {
        "nearest" => "ResizeNearestNeighbor",
        "area" => return cx.tensorflow("ResizeArea", [], &[x, target]),
        "bilinear" if !antialias => "ResizeBilinear",
        "bicubic" if !antialias => "ResizeBicubic",
        _ => {
            let kernel = Name::from(method.replace("bilinear", "triangle").replace("bicubic", "keyscubic"));
            let source = cx.vector(exprs![x.size(1), x.size(2)])?;
            let (scale, shift) =
                (cx.emit(target.cast(DType::F32) / source.cast(DType::F32))?, cx.full(DType::F32, 0.0, [2])?);
            let attributes = [("kernel_type", kernel.to_attr()), ("antialias", Attr::Bool(antialias))];
            return cx.tensorflow("ScaleAndTranslate", attributes, &[x, target, scale, shift]);
        }
    };
    cx.tensorflow(op, [("half_pixel_centers", Attr::Bool(true))], &[x, target])
}

fn on_images(cx: &mut Call, build: fn(&mut Call, Value) -> Result<Value>) -> Result<Value> {
    let x = cx.float_input()?;
    ensure!(cx.rank(x) == Some(4), "it takes a batch of images, not {}", cx.shape(x));
    let y = cx.in_channels_last(x, build)?;
    cx.b.cast(y, cx.b.dtype(x))
}

fn frame(cx: &Call) -> Result<[usize; 2]> {
    Ok([cx.setting("height")?, cx.setting("width")?])
}

/// The sizes that `x` would have if one of them were changed to give it the frame's proportions.
fn proportional(x: Value, [height, width]: [usize; 2]) -> [Expr; 2] {
    [(x.size(2) * height).floor_div(width), (x.size(1) * width).floor_div(height)]
}

fn middle(b: &mut Builder, x: Value, [height, width]: [Expr; 2]) -> Result<Value> {
    let begin = exprs![0, (x.size(1) - height.clone()).floor_div(2), (x.size(2) - width.clone()).floor_div(2), 0];
    b.dynamic_slice(x, begin, exprs![-1, height, width, -1])
}

/// Crops to the frame's proportions, and resizes to it.
fn fill_frame(cx: &mut Call, x: Value, method: &str) -> Result<Value> {
    let (frame, antialias) = (frame(cx)?, cx.flag("antialias")?);
    let [height, width] = proportional(x, frame);
    let cropped = middle(cx, x, [height.minimum(x.size(1)).maximum(1), width.minimum(x.size(2)).maximum(1)])?;
    resize(cx, cropped, frame.map(Expr::from).into(), method, antialias)
}

fn resizing(cx: &mut Call, mut x: Value) -> Result<Value> {
    let (frame, method, antialias) = (frame(cx)?, cx.text_or("interpolation", "bilinear")?, cx.flag("antialias")?);
    if cx.flag("crop_to_aspect_ratio")? {
        return fill_frame(cx, x, &method);
    }
    if cx.flag("pad_to_aspect_ratio")? {
        let [height, width] = proportional(x, frame);
        let margin =
            |axis, wanted: Expr| std::array::from_fn(|_| (wanted.clone() - x.size(axis)).maximum(0).floor_div(2));
        let (margins, fill) = (
            [[0, 0].map(Expr::Int), margin(1, height), margin(2, width), [0, 0].map(Expr::Int)],
            cx.setting_or("fill_value", 0.0)?,
        );
        let fill = cx.b.scalar(cx.b.dtype(x), fill)?;
        x = cx.pad(x, margins, fill)?;
    }
    resize(cx, x, frame.map(Expr::from).into(), &method, antialias)
}

/// An image that is smaller than the frame is resized instead.
fn center_crop(cx: &mut Call, x: Value) -> Result<Value> {
    let frame = frame(cx)?;
    let fits = cx.emit(x.size(1).at_least(frame[0]) & x.size(2).at_least(frame[1]))?;
    let (env, layer) = (cx.env, cx.layer);
    let cropped = cx.if_else(fits, |b, fits| {
        let y = if fits {
            middle(b, x, frame.map(Expr::from))?
        } else {
            fill_frame(&mut Call::new(env, layer, b), x, "bilinear")?
        };
        Ok([b.cast(y, b.dtype(x))?].into_iter().collect())
    })?;
    Ok(cropped[0])
}
