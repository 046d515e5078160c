//! Fourier transforms of any length, in double precision.

use std::f64::consts::PI;

use litemill_tensor::{Complex64, DType, Result, Tensor};

use crate::check::{resized, row_len};
use crate::layout::move_axis;
use crate::wide::{load, store};
use crate::{FftKind, block, cast, zeros};

/// A transform over the last `lengths.len()` axes, whose signal has `lengths`. An inverse divides by their product.
pub fn fft(kind: FftKind, x: &Tensor, lengths: &[usize]) -> Result<Tensor> {
    let Some((&length, leading)) = lengths.split_last() else { bail!("a transform needs an axis") };
    let half = if length == 0 { 0 } else { length / 2 + 1 };
    let (taken, given) = match kind {
        FftKind::RealForward => (length, half),
        FftKind::RealInverse => (half, length),
        FftKind::Forward | FftKind::Inverse => (length, length),
    };
    ensure!(x.shape().ends_with(&[leading, &[taken]].concat()), "shape {:?} is no signal of {lengths:?}", x.shape());
    let dtype = match (kind, x.dtype().complex()) {
        (FftKind::RealForward, Some(complex)) => complex,
        (FftKind::RealInverse, _) if x.dtype().is_complex() => x.dtype().real(),
        (FftKind::Forward | FftKind::Inverse, _) if x.dtype().is_complex() => x.dtype(),
        _ => bail!("there is no {kind} transform of {} values", x.dtype()),
    };
    let last = x.rank() - 1;
    let shape = resized(x.shape(), last, given);
    if x.is_empty() {
        return zeros(dtype, &shape);
    }

    let sign = if matches!(kind, FftKind::Forward | FftKind::RealForward) { -1.0 } else { 1.0 };
    let mut signal = cast(x, DType::C128)?;
    for axis in last - leading.len()..last {
        let rows = transform_rows(&move_axis(&signal, axis, last)?, x.shape()[axis], sign)?;
        signal = move_axis(&rows, last, axis)?;
    }
    cast(&block(&transform_rows(&signal, length, sign)?, &vec![0; x.rank()], &shape)?, dtype)
}

/// Transforms each row as a signal of `length`. A shorter row is the first half of a real signal's spectrum.
fn transform_rows(x: &Tensor, length: usize, sign: f64) -> Result<Tensor> {
    let plan = Plan::new(length, sign);
    let scale = if sign > 0.0 { 1.0 / length as f64 } else { 1.0 };
    let mut result = Vec::new();
    for row in load::<Complex64>(x)?.chunks(row_len(x)?) {
        let whole = (0..length).map(|at| row.get(at).copied().unwrap_or_else(|| row[length - at].conj())).collect();
        result.extend(plan.transform(whole).into_iter().map(|z| z * scale));
    }
    store(DType::C128, &resized(x.shape(), x.rank() - 1, length), &result)
}

fn unit(angle: f64) -> Complex64 {
    Complex64::new(libm::cos(angle), libm::sin(angle))
}

enum Plan {
    PowerOfTwo(Butterflies),
    /// Bluestein's: the signal times a chirp is convolved with the chirp's conjugate, whose spectrum is kept.
    Chirp {
        chirp: Vec<Complex64>,
        spectrum: Vec<Complex64>,
        forward: Butterflies,
        inverse: Butterflies,
    },
}

impl Plan {
    fn new(length: usize, sign: f64) -> Self {
        if length.is_power_of_two() {
            return Self::PowerOfTwo(Butterflies::new(length, sign));
        }
        let padded = (2 * length - 1).next_power_of_two();
        let phase = |at: usize| ((at as u64).pow(2) % (2 * length as u64)) as f64 / length as f64;
        let chirp: Vec<_> = (0..length).map(|at| unit(sign * PI * phase(at))).collect();
        let wrapped = |at: usize| chirp.get(at.min(padded - at)).map_or(Complex64::ZERO, |z| z.conj() / padded as f64);
        let (forward, inverse) = (Butterflies::new(padded, -1.0), Butterflies::new(padded, 1.0));
        let spectrum = forward.transform((0..padded).map(wrapped).collect());
        Self::Chirp { chirp, spectrum, forward, inverse }
    }

    fn transform(&self, signal: Vec<Complex64>) -> Vec<Complex64> {
        let times = |a: Vec<Complex64>, b: &[Complex64]| a.into_iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>();
        match self {
            Self::PowerOfTwo(butterflies) => butterflies.transform(signal),
            Self::Chirp { chirp, spectrum, forward, inverse } => {
                let mut padded = times(signal, chirp);
                padded.resize(spectrum.len(), Complex64::ZERO);
                times(inverse.transform(times(forward.transform(padded), spectrum)), chirp)
            }
        }
    }
}

/// The radix-2 transform, as the first half of its roots of unity.
struct Butterflies(Vec<Complex64>);

impl Butterflies {
    fn new(length: usize, sign: f64) -> Self {
        Self((0..length / 2).map(|at| unit(sign * 2.0 * PI * at as f64 / length as f64)).collect())
    }

    fn transform(&self, signal: Vec<Complex64>) -> Vec<Complex64> {
        let levels = signal.len().ilog2();
        let reversed = |at: usize| at.reverse_bits().unbounded_shr(usize::BITS - levels);
        let mut result: Vec<_> = (0..signal.len()).map(|at| signal[reversed(at)]).collect();
        for half in (0..levels).map(|level| 1 << level) {
            for pair in result.chunks_mut(2 * half) {
                let (evens, odds) = pair.split_at_mut(half);
                for ((even, odd), root) in evens.iter_mut().zip(odds).zip(self.0.iter().step_by(self.0.len() / half)) {
                    let turned = *odd * root;
                    (*even, *odd) = (*even + turned, *even - turned);
                }
            }
        }
        result
    }
}
