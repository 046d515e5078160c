//! Reading images at computed coordinates.

use super::idioms::*;
use super::prelude::*;

const FORM: &str = "GATHER at computed coordinates, and arithmetic";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("CropAndResize", FORM, crop_and_resize),
    op("ImageProjectiveTransformV2 ImageProjectiveTransformV3", FORM, projective_transform),
];

/// The float32 values of `images[batch, y, x]`, where `fill` surrounds each image. The coordinates are floats, and
/// broadcast to rank 3.
fn sample(
    b: &mut Builder,
    images: Value,
    batch: Value,
    [y, x]: [Value; 2],
    fill: Value,
    is_nearest: bool,
) -> Result<Value> {
    let (height, width) = (images.size(1), images.size(2));
    let bordered = b.pad(images, [[0, 0], [0, 1], [0, 1], [0, 0]], fill)?;
    let pixels = merge_leading(b, bordered, 3)?;
    // Whatever lies outside, NaN included, reads the border.
    let index = |b: &mut Builder, coordinate: Expr, size: &Expr| {
        let (coordinate, size) = (b.emit(coordinate)?, b.emit(size.clone().cast(DType::F32))?);
        b.emit((coordinate.at_least(0) & coordinate.less(size)).select(coordinate, size).cast(DType::I32))
    };
    let row_start = |b: &mut Builder, y: Expr| {
        let row = index(b, y, &height)?;
        b.emit((batch * (height.clone() + 1) + row) * (width.clone() + 1))
    };
    let read = |b: &mut Builder, start: Value, column: Value| {
        take(b, pixels, start + column, 0).and_then(|picked| b.cast(picked, DType::F32))
    };
    if is_nearest {
        let (start, column) = (row_start(b, round_half_away(y))?, index(b, round_half_away(x), &width)?);
        return read(b, start, column);
    }
    let (top, left) = (b.emit(y.floor())?, b.emit(x.floor())?);
    let (down, across) = (widen(b, y - top, 4)?, widen(b, x - left, 4)?);
    let (up, back) = (b.emit(1.0 - down)?, b.emit(1.0 - across)?);
    let columns = [index(b, left.into(), &width)?, index(b, left + 1, &width)?];
    let mut blend_row = |y: Expr| -> Result<Expr> {
        let start = row_start(b, y)?;
        Ok(read(b, start, columns[0])? * back + read(b, start, columns[1])? * across)
    };
    let blended = blend_row(top.into())? * up + blend_row(top + 1)? * down;
    b.emit(blended)
}

fn crop_and_resize(cx: &mut Cx) -> Result<Value> {
    let ([images, boxes, batch, size], outside) = (cx.take()?, cx.attr_or::<f64>("extrapolation_value", 0.0)?);
    let (is_nearest, b) = (&*cx.text_or("method", "bilinear")? == "nearest", &mut cx.b);
    let (images, boxes, batch) = (b.with_rank(images, 4)?, b.with_rank(boxes, 2)?, b.with_rank(batch, 1)?);
    let (corners, counts) = (widen(b, boxes, 4).and_then(|boxes| b.unpack(boxes, 1, 4))?, pair(b, size)?);
    let [along_y, along_x] = [0, 1].map(|axis| -> Result<[Value; 2]> {
        let (start, end, count) = (corners[axis], corners[axis + 2], counts[axis]);
        let (last, steps) = (b.emit((images.size(axis + 1) - 1).cast(DType::F32))?, leading_iota(b, count, 2 - axis)?);
        // The operations keep TensorFlow's order, whose rounding decides whether a box's edge is inside the image.
        let spaced =
            start * last + steps.cast(DType::F32) * ((end - start) * last / (count - 1).maximum(1).cast(DType::F32));
        let coordinates = match b.splat(count) {
            Some(2.0..) => b.emit(spaced)?,
            _ => b.emit(count.greater(1).select(spaced, (start + end) * 0.5 * last))?,
        };
        Ok([coordinates, b.emit(coordinates.at_least(0) & coordinates.at_most(last))?])
    });
    let ([y, has_y], [x, has_x], batch, zero) = (along_y?, along_x?, widen(b, batch, 3)?, b.zero(b.dtype(images))?);
    let (crops, is_inside) = (sample(b, images, batch, [y, x], zero, is_nearest)?, widen(b, has_y & has_x, 4)?);
    b.emit(is_inside.select(crops, outside))
}

/// Brings a coordinate back onto an axis of `size` pixels, as the `fill_mode` says.
fn fold_coordinate(b: &mut Builder, mode: &str, at: Value, size: Expr) -> Result<Value> {
    let size = b.emit(size.cast(DType::F32))?;
    let folded = match mode {
        "CONSTANT" => return Ok(at),
        "NEAREST" => at.into(),
        "REFLECT" => {
            let within = b.emit(at - (at / (size * 2)).floor() * (size * 2))?;
            within.less(size).select(within, size * 2 - within - 1)
        }
        "WRAP" => {
            let turns = b.emit((at.abs() / (size - 1).maximum(1)).floor())?;
            at.less(0).select(at + size * (turns + 1), at.greater(size - 1).select(at - size * turns, at))
        }
        other => bail!("there is no fill mode `{other}`"),
    };
    b.emit(folded.maximum(0).minimum(size - 1))
}

fn projective_transform(cx: &mut Cx) -> Result<Value> {
    let (([images, transforms, size], fill), mode) = (cx.take_first()?, cx.text_or("fill_mode", "CONSTANT")?);
    let (is_nearest, dtype, b) = (&*cx.text_or("interpolation", "")? == "NEAREST", cx.dtype(images), &mut cx.b);
    let (images, transforms, [height, width]) = (b.with_rank(images, 4)?, b.with_rank(transforms, 2)?, pair(b, size)?);
    let fill = b.emit(fill.first().map_or(Expr::Float(0.0), |&fill| fill.into()).cast(dtype))?;
    let t = widen(b, transforms, 4).and_then(|transforms| b.unpack(transforms, 1, 8))?;
    let (rows, columns) = (leading_iota(b, height, 2)?, b.iota(width)?);
    let (rows, columns) = (b.cast(rows, DType::F32)?, b.cast(columns, DType::F32)?);
    let depth = b.emit(t[6] * columns + t[7] * rows + 1.0)?;
    let [y, x] = [(3, 1), (0, 2)].map(|(first, axis)| {
        let at = b.emit((t[first] * columns + t[first + 1] * rows + t[first + 2]) / depth)?;
        let at = fold_coordinate(b, &mode, at, images.size(axis))?;
        b.emit(depth.equal(0).select(-1, at))
    });
    let batch = leading_iota(b, images.size(0), 3)?;
    let warped = sample(b, images, batch, [y?, x?], fill, is_nearest)?;
    b.cast(warped, dtype)
}
