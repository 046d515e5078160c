//! Fourier transforms and audio features.

use litemill_ir::{Attr, Dim, Float, Type};

use super::idioms::*;
use super::open_fft;
use super::prelude::*;

const FORM: &str = "RFFT2D at powers of two, else products with small matrices; WHILE at open lengths";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("FFT FFT2D FFT3D", FORM, |cx| complex_transform(cx, FftKind::Forward)),
    op("IFFT IFFT2D IFFT3D", FORM, |cx| complex_transform(cx, FftKind::Inverse)),
    op("RFFT RFFT2D RFFT3D", FORM, |cx| sized_transform(cx, FftKind::RealForward)),
    op("IRFFT IRFFT2D IRFFT3D", FORM, |cx| sized_transform(cx, FftKind::RealInverse)),
    op("AudioSpectrogram", "the stock runtime's AudioSpectrogram", spectrogram),
    op("Mfcc", "the stock runtime's Mfcc", cepstrum).limits("frequency limits in whole hertz"),
];

fn axis_count(cx: &Cx) -> usize {
    1 + usize::from(cx.name().ends_with("2D")) + 2 * usize::from(cx.name().ends_with("3D"))
}

fn complex_transform(cx: &mut Cx, kind: FftKind) -> Result<Value> {
    let ([x], count) = (cx.take()?, axis_count(cx));
    let (rank, sizes) = (rank_from(cx, x, count)?, cx.size_exprs(x)?);
    let lengths = sizes[rank - count..].iter().map(|size| cx.emit(size.clone())).collect::<Result<Values>>()?;
    transform(cx, x, kind, &lengths)
}

/// Crops or pads the input to fit the lengths that an operand gives.
fn sized_transform(cx: &mut Cx, kind: FftKind) -> Result<Value> {
    let ([mut x, lengths], count, b) = (cx.take()?, axis_count(cx), &mut cx.b);
    let (rank, lengths) =
        (rank_from(b, x, count)?, b.reshape(lengths, [count]).and_then(|lengths| scalars(b, lengths))?);
    for (axis, &length) in (rank - count..).zip(&lengths) {
        let is_half = kind == FftKind::RealInverse && axis == rank - 1;
        let size = b.emit(if is_half { length.floor_div(2) + 1 } else { length.into() })?;
        x = b.slice_axis(x, axis, 0, size, 1)?;
        x = b.pad_axis(x, axis, 0, size - x.size(axis))?;
    }
    transform(b, x, kind, &lengths)
}

fn transform(b: &mut Builder, mut x: Value, kind: FftKind, lengths: &[Value]) -> Result<Value> {
    if let Some(lengths) = lengths.iter().map(|&length| b.splat(length).map(|n| n as usize)).collect() {
        return b.apply(Fft { kind, lengths }, &[x]);
    }
    let (last, length) = (b.known_rank(x)? - 1, lengths[lengths.len() - 1]);
    let is_inverse = matches!(kind, FftKind::Inverse | FftKind::RealInverse);
    x = b.cast(x, b.dtype(x).complex().unwrap_or(b.dtype(x)))?;
    for axis in last + 1 - lengths.len()..=last {
        if kind == FftKind::RealInverse && axis == last {
            let bins = b.iota(length)?;
            let mirrored = take(b, x, bins.minimum(length - bins), last)?;
            x = b.emit(bins.greater(length - bins).select(mirrored.conj(), mirrored))?;
        }
        let lines = b.move_axis(x, axis, last)?;
        let rows = merge_leading(b, lines, last)?;
        let rows = open_fft::transform(b, rows, is_inverse)?;
        x = b.reshape_like(rows, lines).and_then(|lines| b.move_axis(lines, last, axis))?;
    }
    match kind {
        FftKind::RealForward => b.slice_axis(x, last, 0, length.floor_div(2) + 1, 1),
        FftKind::RealInverse => b.emit(x.real()),
        _ => Ok(x),
    }
}

/// A custom operator that every stock runtime registers under the node's own name.
fn stock_custom(cx: &mut Cx, operands: &[Value], attributes: Vec<(&str, Attr)>, shape: [Dim; 3]) -> Value {
    let name = format!("custom.{}", cx.name()).into();
    let foreign = Foreign { name, attributes: attributes.into_iter().collect(), has_effect: false };
    let node = cx.foreign(foreign, operands, &[], [Type::tensor(DType::F32, shape.into_iter().collect())]);
    cx.results(node)[0]
}

fn dim(cx: &Cx, x: Value, axis: usize) -> Dim {
    cx.dims(x).and_then(|dims| dims.get(axis)).cloned().unwrap_or(Dim::Unknown)
}

fn spectrogram(cx: &mut Cx) -> Result<Value> {
    let ([audio], window, stride) = (cx.take()?, cx.attr::<usize>("window_size")?, cx.attr::<usize>("stride")?);
    ensure!(window > 1 && stride > 0, "a window of {window} samples can't move by {stride}");
    let audio = cx.with_rank(audio, 2)?;
    let frames = (dim(cx, audio, 0) + stride - window).floor_div(stride as i64).maximum(&Dim::ZERO);
    let shape = [dim(cx, audio, 1), frames, (window.next_power_of_two() / 2 + 1).into()];
    let attributes = vec![
        ("window_size", Attr::Int(window as i64)),
        ("stride", Attr::Int(stride as i64)),
        ("magnitude_squared", Attr::Bool(cx.flag("magnitude_squared")?)),
    ];
    Ok(stock_custom(cx, &[audio], attributes, shape))
}

fn cepstrum(cx: &mut Cx) -> Result<Value> {
    let [spectrogram, sample_rate] = cx.take()?;
    let spectrogram = cx.with_rank(spectrogram, 3)?;
    let coefficients = cx.attr_or::<usize>("dct_coefficient_count", 13)?;
    let mut attributes = vec![
        ("dct_coefficient_count", Attr::Int(coefficients as i64)),
        ("filterbank_channel_count", Attr::Int(cx.attr_or("filterbank_channel_count", 40)?)),
    ];
    for (name, default) in [("lower_frequency_limit", 20.0), ("upper_frequency_limit", 4000.0)] {
        let hertz: f64 = cx.attr_or(name, default)?;
        ensure!(hertz.fract() == 0.0, "LiteRT would round its `{name}` of {hertz} down to whole hertz");
        attributes.push((name, Attr::Float(Float(hertz))));
    }
    let shape = [dim(cx, spectrogram, 0), dim(cx, spectrogram, 1), coefficients.into()];
    Ok(stock_custom(cx, &[spectrogram, sample_rate], attributes, shape))
}
