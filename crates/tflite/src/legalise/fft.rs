//! Fourier transforms of every kind and length, from RFFT2D and small matrices.
//!
//! Each step leaves simpler transforms, which the rule then meets again. No table is much longer than the signal.

use std::f64::consts::TAU;

use litemill_ir::ops::{Fft, FftKind};
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Graph, Result, Tensor, Value, ensure, exprs, require, rule};

use super::complex::{join, parts};

pub(super) const RULES: &[Rule] = &[rule!(expand_fourier_transform: Fft)];

/// Up to this length, a transform is a product with its matrix.
const MAX_MATRIX_LENGTH: usize = 48;

/// The longest transform that needs tables: their size in the file follows it.
const MAX_TABLE_LENGTH: usize = 1 << 22;

fn expand_fourier_transform(g: &Graph, root: Value) -> Option<Edit> {
    let (fft, [x]) = g.def::<Fft>(root)?;
    let Fft { kind, lengths } = fft.clone();
    require!(g.dtype(x).real() == DType::F32);
    let (&length, outer) = lengths.split_last()?;
    let fits_builtin = kind == FftKind::RealForward && length > 1 && length.is_power_of_two();
    require!(!(fits_builtin && matches!(outer, [height] if height.is_power_of_two())));
    let outer = outer.to_vec();
    replace(move |b| match kind {
        _ if !outer.is_empty() => axis_by_axis(b, x, kind, outer, length),
        FftKind::RealForward if fits_builtin => {
            let axis = b.known_rank(x)? - 1;
            let rows = b.expand_dims(x, [axis])?;
            let spectrum = b.apply(Fft { kind, lengths: vec![1, length] }, &[rows])?;
            b.squeeze(spectrum, [axis])
        }
        FftKind::RealForward => {
            let signal = b.cast(x, DType::C64)?;
            let spectrum = transform(b, signal, FftKind::Forward, length)?;
            b.slice_axis(spectrum, b.known_rank(x)? - 1, 0, length / 2 + 1, 1)
        }
        FftKind::RealInverse => {
            let spectrum = whole_spectrum(b, x, length)?;
            let signal = transform(b, spectrum, FftKind::Inverse, length)?;
            b.emit(signal.real())
        }
        FftKind::Inverse => {
            // Swapping the parts before and after a forward transform reverses its direction.
            let swapped = join(b, x.imag(), x.real())?;
            let y = transform(b, swapped, FftKind::Forward, length)?;
            join(b, y.imag() * (1.0 / length as f64), y.real() * (1.0 / length as f64))
        }
        FftKind::Forward => forward(b, x, length),
    })
}

fn transform(b: &mut Builder, x: Value, kind: FftKind, length: usize) -> Result<Value> {
    b.apply(Fft { kind, lengths: vec![length] }, &[x])
}

/// The last axis is the real one, so it comes first going forward and last going back.
fn axis_by_axis(b: &mut Builder, x: Value, kind: FftKind, outer: Vec<usize>, length: usize) -> Result<Value> {
    let (last, count) = (b.known_rank(x)? - 1, outer.len());
    let is_forward = matches!(kind, FftKind::Forward | FftKind::RealForward);
    let x = if is_forward { transform(b, x, kind, length)? } else { x };
    let x = b.move_axis(x, last, last - count)?;
    let x =
        b.apply(Fft { kind: if is_forward { FftKind::Forward } else { FftKind::Inverse }, lengths: outer }, &[x])?;
    let x = b.move_axis(x, last - count, last)?;
    if is_forward { Ok(x) } else { transform(b, x, kind, length) }
}

/// The spectrum of a real signal of `length`, from its first half.
fn whole_spectrum(b: &mut Builder, half: Value, length: usize) -> Result<Value> {
    if length <= 2 {
        return Ok(half);
    }
    let axis = b.known_rank(half)? - 1;
    let mirrored = b.slice_axis(half, axis, (length - 1) / 2, 0, -1)?;
    let mirrored = b.emit(mirrored.conj())?;
    b.concat(&[half, mirrored], axis)
}

/// `exp(-2πi k / period)` for each `k` that `step` gives for a row-major position.
fn roots_of_unity(b: &mut Builder, shape: &[usize], period: usize, step: impl Fn(usize) -> usize) -> Result<Value> {
    let angles = || (0..shape.iter().product()).map(|at| -TAU * (step(at) % period) as f64 / period as f64);
    let re = b.tensor(Tensor::from_f64s(DType::F32, shape, angles().map(f64::cos))?);
    let im = b.tensor(Tensor::from_f64s(DType::F32, shape, angles().map(f64::sin))?);
    join(b, re, im)
}

fn forward(b: &mut Builder, x: Value, length: usize) -> Result<Value> {
    if length == 1 {
        return Ok(x);
    }
    if length > MAX_MATRIX_LENGTH && length.is_power_of_two() {
        return from_real_transforms(b, x, length);
    }
    ensure!(length <= MAX_TABLE_LENGTH, "a Fourier transform longer than {MAX_TABLE_LENGTH} must be a power of two");
    let rows = b.reshape(x, exprs![-1, length])?;
    let rows = if length <= MAX_MATRIX_LENGTH {
        let matrix = roots_of_unity(b, &[length, length], length, |at| (at / length) * (at % length))?;
        b.matmul(rows, matrix)?
    } else if let Some(factor) = (2..=length.isqrt()).rev().find(|&factor| length.is_multiple_of(factor)) {
        cooley_tukey(b, rows, factor, length / factor)?
    } else {
        bluestein(b, rows, length)?
    };
    b.reshape_like(rows, x)
}

fn from_real_transforms(b: &mut Builder, x: Value, length: usize) -> Result<Value> {
    let [re, im] = parts(b, x)?;
    let [of_re, of_im] = [re, im].map(|part| {
        let half = transform(b, part, FftKind::RealForward, length)?;
        whole_spectrum(b, half, length)
    });
    let (of_re, of_im) = (of_re?, of_im?);
    join(b, of_re.real() - of_im.imag(), of_re.imag() + of_im.real())
}

/// Lays each row out as a grid, and transforms its columns and then its rows.
fn cooley_tukey(b: &mut Builder, rows: Value, height: usize, width: usize) -> Result<Value> {
    let grid = b.reshape(rows, exprs![-1, height, width])?;
    let columns = b.transpose(grid, [0, 2, 1])?;
    let columns = transform(b, columns, FftKind::Forward, height)?;
    let twiddles = roots_of_unity(b, &[width, height], width * height, |at| (at / height) * (at % height))?;
    let columns = b.emit(columns * twiddles)?;
    let grid = b.transpose(columns, [0, 2, 1])?;
    let grid = transform(b, grid, FftKind::Forward, width)?;
    b.transpose(grid, [0, 2, 1])
}

/// A transform of prime length, as a convolution with a chirp at a power of two.
fn bluestein(b: &mut Builder, rows: Value, length: usize) -> Result<Value> {
    let padded = (2 * length - 1).next_power_of_two();
    let chirp = roots_of_unity(b, &[length], 2 * length, |at| at * at)?;
    let kernel = roots_of_unity(b, &[padded], 2 * length, |at| at.min(padded - at).pow(2))?;
    let kernel = b.emit(kernel.conj())?;
    let kernel = transform(b, kernel, FftKind::Forward, padded)?;
    let signal = b.emit(rows * chirp)?;
    let signal = b.pad_axis(signal, 1, 0, padded - length)?;
    let spectrum = transform(b, signal, FftKind::Forward, padded)?;
    let spectrum = b.emit(spectrum * kernel)?;
    let convolved = transform(b, spectrum, FftKind::Inverse, padded)?;
    let convolved = b.slice_axis(convolved, 1, 0, length, 1)?;
    b.emit(convolved * chirp)
}
