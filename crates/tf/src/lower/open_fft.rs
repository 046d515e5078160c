//! Fourier transforms whose length is known only at run time, which the core operator can't express.

use std::f64::consts::PI;

use super::idioms::*;
use super::prelude::*;

/// Transforms each row of a complex matrix, by Bluestein's convolution with a chirp at a power of two.
pub(super) fn transform(b: &mut Builder, rows: Value, is_inverse: bool) -> Result<Value> {
    let (length, real, one) = (b.emit(rows.size(1))?, b.dtype(rows).real(), b.emit(1)?);
    let is_short = |b: &mut Builder, size: &[Value]| b.emit(size[0].less(length * 2));
    let padded = b.while_loop(&[one], is_short, |b, size| outputs([b.emit(size[0] * 2)?]))?[0];
    let positions = b.iota(padded)?;
    let distances = b.emit(positions.minimum(padded - positions).cast(DType::I64))?;
    let turns = (distances * distances).floor_mod((length * 2).cast(DType::I64)).cast(real) / length.cast(real);
    let kernel = phase(b, turns * if is_inverse { -PI } else { PI })?;
    let chirp = b.emit(kernel.conj())?;
    let signal = b.pad_axis(rows, 1, 0, padded - length).and_then(|signal| b.emit(signal * chirp))?;

    let both = b.expand_dims(kernel, [0]).and_then(|kernel| b.concat(&[kernel, signal], 0))?;
    let spectra = power_of_two(b, both)?;
    let product = b.slice_axis(spectra, 0, 1, Slice::END, 1)? * take(b, spectra, 0, 0)?;
    let product = b.emit(product.conj())?;
    let convolved = power_of_two(b, product)?;
    let scale = if is_inverse { padded.cast(real) * length.cast(real) } else { padded.cast(real) };
    let result = b.emit(convolved.conj() * chirp / scale.cast(b.dtype(rows)))?;
    b.dynamic_slice(result, [0, 0], [rows.size(0), rows.size(1)])
}

fn phase(b: &mut Builder, angles: Expr) -> Result<Value> {
    let angles = b.emit(angles)?;
    b.emit(angles.cos().with_imag(angles.sin()))
}

/// Stockham's algorithm. Each round merges pairs of transforms, which lie along the middle axis.
fn power_of_two(b: &mut Builder, rows: Value) -> Result<Value> {
    let (initial, real) = (b.expand_dims(rows, [1])?, b.dtype(rows).real());
    let merge = |b: &mut Builder, carried: &[Value]| {
        let (halves, bins) = (b.split(carried[0], 2, 2)?, leading_iota(b, carried[0].size(1), 2)?);
        let twiddles = phase(b, bins.cast(real) * -PI / carried[0].size(1).cast(real))?;
        let turned = b.emit(halves[1] * twiddles)?;
        let parts = [b.emit(halves[0] + turned)?, b.emit(halves[0] - turned)?];
        outputs([b.concat(&parts, 1)?])
    };
    let merged = b.while_loop(&[initial], |b, carried| b.emit(carried[0].size(2).greater(1)), merge)?[0];
    b.reshape_like(merged, rows)
}
