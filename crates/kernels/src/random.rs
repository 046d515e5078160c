//! Seeded random numbers. They follow the same distributions as a runtime's, but are not the same numbers.

use std::f64::consts::TAU;

use litemill_tensor::{DType, Result, Tensor};

use crate::check::{product, room_for};
use crate::wide::{load, store};
use crate::{Distribution, cast, softmax};

/// A stream of random numbers that depends only on its seed (SplitMix64).
#[derive(Debug, Clone)]
pub struct Generator(u64);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Any 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    /// A number in `0..bound`, or 0 if that is empty.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// A number in `0..1` with no more than `digits` binary digits.
    fn fraction(&mut self, digits: u32) -> f64 {
        (self.bits() >> (64 - digits)) as f64 / (1u64 << digits) as f64
    }

    /// A tensor of floats.
    pub fn floats(&mut self, distribution: Distribution, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        // With more digits than the type holds, a uniform number could round up to 1.
        let digits = match dtype {
            DType::BF16 => half::bf16::MANTISSA_DIGITS,
            DType::F16 => half::f16::MANTISSA_DIGITS,
            DType::F32 => f32::MANTISSA_DIGITS,
            DType::F64 => f64::MANTISSA_DIGITS,
            _ => bail!("there are no random {dtype} values"),
        };
        let mut values = room_for(dtype, shape)?;
        values.resize_with(product(shape), || match distribution {
            Distribution::Uniform => self.fraction(digits),
            Distribution::Normal => {
                let radius = (-2.0 * libm::log1p(-self.fraction(f64::MANTISSA_DIGITS))).sqrt();
                radius * libm::cos(TAU * self.fraction(f64::MANTISSA_DIGITS))
            }
        });
        store(dtype, shape, &values)
    }

    /// `count` class numbers for each row of `logits`.
    pub fn multinomial(&mut self, logits: &Tensor, count: usize, dtype: DType) -> Result<Tensor> {
        let &[rows, classes @ (1..)] = logits.shape() else { bail!("shape {:?} holds no classes", logits.shape()) };
        let mut picks = room_for(dtype, &[rows, count])?;
        for shares in load::<f64>(&softmax(&cast(logits, DType::F64)?, false)?)?.chunks_mut(classes) {
            (1..classes).for_each(|class| shares[class] += shares[class - 1]);
            picks.extend((0..count).map(|_| {
                let drawn = self.fraction(f64::MANTISSA_DIGITS) * shares[classes - 1];
                shares.partition_point(|&share| share <= drawn) as i128
            }));
        }
        store(dtype, &[rows, count], &picks)
    }
}
