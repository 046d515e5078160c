//! How far one tensor is from another.

use std::ops::AddAssign;

use litemill_tensor::{DType, Result, Tensor};

/// The energy of a reference and of the error against it. Adding two gives that of both sets of elements.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Noise {
    pub signal: f64,
    pub error: f64,
}

impl Noise {
    /// Compares tensors of one shape and any real types. Equal infinities and NaNs count for nothing, and any other
    /// difference that is not finite counts as infinite.
    pub fn between(reference: &Tensor, actual: &Tensor) -> Result<Self> {
        let (expected, found) = (reference.shape(), actual.shape());
        ensure!(expected == found, "expected shape {expected:?}, found {found:?}");
        if (reference.dtype(), actual.dtype()) == (DType::F32, DType::F32) {
            let quick = Self::of_floats(&reference.values()?, &actual.values()?);
            if quick.signal.is_finite() && quick.error.is_finite() {
                return Ok(quick);
            }
        }
        let mut noise = Self::default();
        for (reference, actual) in reference.to_f64s()?.into_iter().zip(actual.to_f64s()?) {
            if reference.is_finite() && actual.is_finite() {
                noise += Self { signal: reference * reference, error: (actual - reference).powi(2) };
            } else if reference != actual && !(reference.is_nan() && actual.is_nan()) {
                noise.error = f64::INFINITY;
            }
        }
        Ok(noise)
    }

    fn of_floats(reference: &[f32], actual: &[f32]) -> Self {
        const LANES: usize = 4;
        let (mut signal, mut error) = ([0.0; LANES], [0.0; LANES]);
        for (reference, actual) in reference.chunks(LANES).zip(actual.chunks(LANES)) {
            for (lane, (&reference, &actual)) in reference.iter().zip(actual).enumerate() {
                signal[lane] += f64::from(reference).powi(2);
                error[lane] += f64::from(actual - reference).powi(2);
            }
        }
        Self { signal: signal.iter().sum(), error: error.iter().sum() }
    }

    /// The signal-to-noise ratio, which is infinite if there is no error.
    pub fn decibels(self) -> f64 {
        if self.error == 0.0 { f64::INFINITY } else { 10.0 * (self.signal / self.error).log10() }
    }
}

impl AddAssign for Noise {
    fn add_assign(&mut self, other: Self) {
        self.signal += other.signal;
        self.error += other.error;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_passes_over_equal_infinities_but_not_a_new_nan() {
        let ratio = |a: [f32; 2], b: [f32; 2]| {
            Noise::between(&Tensor::vector(a.to_vec()), &Tensor::vector(b.to_vec())).unwrap().decibels()
        };
        assert_eq!(ratio([10.0, f32::INFINITY], [11.0, f32::INFINITY]), 20.0);
        assert_eq!(ratio([1.0, 2.0], [1.0, 2.0]), f64::INFINITY);
        assert_eq!(ratio([1.0, 2.0], [1.0, f32::NAN]), f64::NEG_INFINITY);
    }
}
