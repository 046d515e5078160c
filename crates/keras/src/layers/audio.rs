//! Spectrograms.

use std::f64::consts::{LN_10, TAU};

use litemill_ir::Tensor;

use super::dense::contract;
use super::prelude::*;

pub const ROWS: &[Row] = &[
    row("MelSpectrogram", mel_spectrogram),
    row("STFTSpectrogram", stft_spectrogram).weights("real_kernel?mode!=imag imag_kernel?mode!=real"),
];

/// The tables of a spectrogram hold at most this many numbers.
const MAX_TABLE: usize = 1 << 24;
const EPSILON: f64 = 1e-7;

/// Replaces `axis` with two: the windows of `length` that start every `step`, and their elements.
pub fn frames(b: &mut Builder, x: Value, axis: usize, length: usize, step: usize) -> Result<Value> {
    ensure!(step > 0, "a stride can't be zero");
    let (starts, offsets) = (b.iota((x.size(axis) - length).floor_div(step) + 1)?, b.iota(length)?);
    let starts = b.expand_dims(starts, [1])?;
    let indices = b.emit(starts * step + offsets)?;
    b.gather(x, indices, axis)
}

fn mel_spectrogram(cx: &mut Call) -> Result<Value> {
    let (x, dtype) = (cx.raw_input()?, cx.layer.compute_dtype()?);
    let (x, axis) = (cx.cast(x, DType::F32)?, cx.axis(x, -1, 0)?);
    let (length, step) = (cx.setting::<usize>("fft_length")?, cx.setting("sequence_stride")?);
    let margins = cx.amounts((0..=axis).map(|at| [if at == axis { length / 2 } else { 0 }; 2]))?;
    let centred = cx.apply(MirrorPad { mode: MirrorMode::Reflect }, &[x, margins])?;
    let (pieces, window) = (frames(cx, centred, axis, length, step)?, window(cx, length)?);
    let window = cx.tensor(window);
    let pieces = cx.emit(pieces * window)?;
    let spectrum = cx.apply(Fft { kind: FftKind::RealForward, lengths: vec![length] }, &[pieces])?;
    let (exponent, bank) = (cx.setting_or("mag_exp", 2.0)?, mel_bank(cx, length / 2 + 1)?);
    let (power, bank) = (cx.emit(spectrum.abs().pow(exponent))?, cx.tensor(bank));
    let mut bands = contract(cx, power, bank, 1)?;
    if cx.setting_or("power_to_db", true)? {
        let (least, range) = (cx.setting_or("min_power", 1e-10)?, cx.setting_or("top_db", 80.0)?);
        let reference = cx.setting_or("ref_power", 1f64)?.abs().max(least);
        let decibels = cx.emit((bands.maximum(least).log() - reference.ln()) * (10.0 / LN_10))?;
        let loudest = cx.reduce_all(Reduction::Max, decibels)?;
        bands = cx.emit(decibels.maximum(loudest - range))?;
    }
    let bands = cx.move_axis(bands, axis, axis + 1)?;
    cx.cast(bands, dtype)
}

/// The periodic window of `sequence_length`, in the middle of `length` zeros.
fn window(cx: &Call, length: usize) -> Result<Tensor> {
    let used = cx.setting_or("sequence_length", length)?;
    ensure!(
        (1..=length).contains(&used) && length <= MAX_TABLE,
        "a window of {used} does not fit a transform of {length}"
    );
    let level = match cx.setting::<Option<String>>("window")?.as_deref() {
        Some("hann") => 0.5,
        Some("hamming") => 0.54,
        None => 1.0,
        Some(other) => bail!("there is no window `{other}`"),
    };
    // TensorFlow makes a window periodic only if its length is even.
    let (start, period) = ((length - used) / 2, (used - used % 2).max(1) as f64);
    let weight = |at: usize| match at.checked_sub(start).filter(|&at| at < used) {
        Some(at) => level - (1.0 - level) * (TAU * at as f64 / period).cos(),
        None => 0.0,
    };
    Ok(Tensor::from_f64s(DType::F32, &[length], (0..length).map(weight))?)
}

/// Triangles that are evenly spaced on the mel scale, as a `[bins, bands]` matrix.
fn mel_bank(cx: &Call, bins: usize) -> Result<Tensor> {
    let (bands, nyquist) = (cx.setting::<usize>("num_mel_bins")?, cx.setting::<f64>("sampling_rate")? / 2.0);
    ensure!(bins * bands <= MAX_TABLE, "{bands} bands of {bins} frequencies are too many");
    let mel = |hertz: f64| 1127.0 * (hertz / 700.0).ln_1p();
    let (low, high) = (mel(cx.setting_or("min_freq", 20.0)?), mel(cx.setting_or("max_freq", nyquist)?));
    let weight = |(bin, band): (usize, usize)| {
        let place = (mel(nyquist * bin as f64 / (bins - 1) as f64) - low) / (high - low) * (bands + 1) as f64;
        if bin == 0 { 0.0 } else { (1.0 - (place - (band + 1) as f64).abs()).max(0.0) }
    };
    Ok(Tensor::from_f64s(DType::F32, &[bins, bands], (0..bins).cartesian_product(0..bands).map(weight))?)
}

fn stft_spectrogram(cx: &mut Call) -> Result<Value> {
    let (x, is_channels_first) = (cx.float_input()?, cx.is_channels_first());
    let x = if is_channels_first { x } else { cx.transpose(x, [0, 2, 1])? };
    let signals = cx.reshape(x, exprs![x.size(0) * x.size(1), x.size(2), 1])?;
    let step = cx.setting_or("frame_step", cx.setting::<usize>("frame_length")? / 2)?;
    let padding = super::convolution::padding(cx, &[1])?;
    let conv = Conv {
        layout: FilterLayout::WindowInOut,
        strides: vec![step],
        dilations: vec![1],
        padding,
        activation: Activation::None,
    };
    let mut part = |name| -> Result<Value> {
        let dtype = cx.dtype(x);
        let operands = [signals, cx.weight(name, dtype)?, cx.zero(dtype)?];
        cx.apply(conv.clone(), &operands)
    };
    let (real, imaginary) = (part("real_kernel"), part("imag_kernel"));
    let power = || Ok::<_, litemill_ir::Error>(real.clone()?.square() + imaginary.clone()?.square());
    let spectrum = match &*cx.text_or("mode", "log")? {
        "real" => real?,
        "imag" => imaginary?,
        "angle" => cx.emit(imaginary?.atan2(real?))?,
        "stft" => cx.concat(&[real?, imaginary?], 2)?,
        "magnitude" => cx.emit(power()?.maximum(EPSILON).sqrt())?,
        "log" => cx.emit(power()?.maximum(EPSILON).sqrt().log())?,
        "psd" => {
            let power = cx.emit(power()?)?;
            let bins = cx.iota(power.size(2))?;
            cx.emit((bins.greater(0) & bins.less(power.size(2) - 1)).select(power * 2.0, power))?
        }
        other => bail!("there is no mode `{other}`"),
    };
    let [batch, channels, time, bins] = [x.size(0), x.size(1), spectrum.size(1), spectrum.size(2)];
    let y = cx.reshape(spectrum, [&batch, &channels, &time, &bins].map(Expr::clone))?;
    let (order, shape) = match (cx.flag("expand_dims")?, is_channels_first) {
        (true, true) => return Ok(y),
        (true, false) => return cx.transpose(y, [0, 2, 3, 1]),
        (false, true) => ([0, 1, 3, 2], [batch, channels * bins, time]),
        (false, false) => ([0, 2, 1, 3], [batch, time, channels * bins]),
    };
    let y = cx.transpose(y, order)?;
    cx.reshape(y, shape)
}
