//! Colour spaces and adjustments.

use litemill_ir::Tensor;

use super::idioms::*;
use super::prelude::*;

const FORM: &str = "arithmetic, SELECT_V2";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("RGBToHSV", FORM, |cx| {
        let ([rgb], b) = (cx.take()?, &mut cx.b);
        let colour = Colour::of(b, rgb)?;
        let parts = [colour.hue, b.emit(colour.saturation())?, colour.value];
        b.concat(&parts, b.known_rank(rgb)? - 1)
    }),
    op("HSVToRGB", "arithmetic", |cx| {
        let [hsv] = cx.take()?;
        let [hue, saturation, value] = channels(cx, hsv)?;
        to_rgb(cx, hue, value * saturation, value)
    }),
    op("AdjustHue", FORM, |cx| {
        let ([rgb, turn], b) = (cx.take()?, &mut cx.b);
        let colour = Colour::of(b, rgb)?;
        let hue = b.emit(colour.hue + turn.cast(b.dtype(rgb)))?;
        let hue = b.emit(hue - hue.floor())?;
        to_rgb(b, hue, colour.chroma.into(), colour.value)
    }),
    op("AdjustSaturation", FORM, |cx| {
        let ([rgb, factor], b) = (cx.take()?, &mut cx.b);
        let colour = Colour::of(b, rgb)?;
        let saturation = (colour.saturation() * factor.cast(b.dtype(rgb))).clamped(0.0, 1.0);
        to_rgb(b, colour.hue, saturation * colour.value, colour.value)
    }),
    op("AdjustContrastv2", "MEAN and arithmetic", |cx| {
        let ([x, factor], b) = (cx.take()?, &mut cx.b);
        let rank = rank_from(b, x, 3)?;
        let mean = b.reduce(Reduction::Mean, x, [rank - 3, rank - 2], true)?;
        b.emit((x - mean) * factor.cast(b.dtype(x)) + mean)
    }),
];

/// The three channels, each with a last axis of size one.
fn channels(b: &mut Builder, x: Value) -> Result<[Value; 3]> {
    let (axis, sizes) = (rank_from(b, x, 1)? - 1, b.vector([1, 1, 1])?);
    b.apply_n(Split { axis, count: 3 }, &[x, sizes])
}

struct Colour {
    /// In `0..1`.
    hue: Value,
    /// The greatest channel less the least.
    chroma: Value,
    /// The greatest channel.
    value: Value,
}

impl Colour {
    fn of(b: &mut Builder, rgb: Value) -> Result<Self> {
        let [red, green, blue] = channels(b, rgb)?;
        let value = b.emit(red.maximum(green).maximum(blue))?;
        let chroma = b.emit(value - red.minimum(green).minimum(blue))?;
        let beyond_red = green.equal(value).select(blue - red + chroma * 2, red - green + chroma * 4);
        let hue = b.emit(red.equal(value).select(green - blue, beyond_red) / (chroma * 6))?;
        Ok(Self { hue: b.emit(chroma.greater(0).select(hue.less(0).select(hue + 1, hue), 0))?, chroma, value })
    }

    fn saturation(&self) -> Expr {
        self.value.greater(0).select(self.chroma / self.value, 0)
    }
}

/// Each channel falls short of `value` by a share of `chroma`, which grows with the distance from its own hue.
fn to_rgb(b: &mut Builder, hue: Value, chroma: Expr, value: Value) -> Result<Value> {
    let mut per_channel = |numbers: [f64; 3]| Tensor::from_f64s(b.dtype(hue), &[3], numbers).map(|row| b.tensor(row));
    let (centres, slopes, offsets) =
        (per_channel([3.0, 2.0, 4.0])?, per_channel([-1.0, 1.0, 1.0])?, per_channel([2.0, -1.0, -1.0])?);
    b.emit(value - chroma * ((hue * 6 - centres).abs() * slopes + offsets).clamped(0.0, 1.0))
}
