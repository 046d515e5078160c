//! How far a tensor's values reach, and the range that loses least of them.

use std::collections::BTreeMap;

use litemill_ir::kernels::extent;

/// A bin holds the floats that agree in all but this many low bits, so there are 32 to an octave.
const BIN_SHIFT: u32 = 18;
/// A range is never cut to less than this part of the extent, so only the values beyond that are counted.
const LEAST_PART: f32 = 0.25;
const BINS: usize = 2 * 32 + 2;
/// Clipping errs in one direction and on the strongest features, while rounding errors average out in the next layer.
const CLIPPING_WEIGHT: f64 = 4.0;

#[derive(Debug, Clone, Default)]
pub(crate) struct Spread {
    /// At most zero.
    pub min: f32,
    /// At least zero.
    pub max: f32,
    /// Zero is always on the grid, so only these are rounded.
    nonzero: u64,
    /// How many magnitudes fall in each bin, below zero and above it.
    tails: [BTreeMap<u32, u64>; 2],
    /// Whether masks were passed over, below zero and above it.
    pub masks: [bool; 2],
    /// Whether the range must not be cut.
    pub is_whole: bool,
}

impl Spread {
    pub fn of(values: &[f32]) -> Self {
        let (min, max) = extent(values);
        let nonzero = values.chunks(1 << 16).map(|chunk| chunk.iter().map(|&x| u32::from(x != 0.0)).sum::<u32>());
        let mut spread = Self { min, max, nonzero: nonzero.map(u64::from).sum(), ..Self::default() };
        let (low, high) = (min * LEAST_PART, max * LEAST_PART);
        let (first, mut counts) = ([bin(low), bin(high)], [[0; BINS]; 2]);
        let is_outer = |x: f32| (x < low) | (x > high);
        // Most chunks have no such value, and asking a whole chunk vectorises.
        for chunk in values.chunks(16).filter(|chunk| chunk.iter().fold(false, |any, &x| any | is_outer(x))) {
            for &x in chunk {
                let side = usize::from(x > 0.0);
                counts[side][(bin(x).wrapping_sub(first[side]) as usize).min(BINS - 1)] += u64::from(is_outer(x));
            }
        }
        for ((tail, first), counts) in spread.tails.iter_mut().zip(first).zip(counts) {
            tail.extend((first..).zip(counts).filter(|&(_, count)| count > 0));
        }
        spread
    }

    pub fn whole(min: f32, max: f32) -> Self {
        Self { min, max, is_whole: true, ..Self::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.nonzero += other.nonzero;
        self.is_whole |= other.is_whole;
        for side in 0..2 {
            self.masks[side] |= other.masks[side];
            for (&bin, count) in &other.tails[side] {
                *self.tails[side].entry(bin).or_default() += count;
            }
        }
    }

    pub fn is_finite(&self) -> bool {
        (self.max - self.min).is_finite()
    }

    /// The range for a grid of 256 points that has the least squared error, from rounding and clipping together.
    pub fn best_range(&self) -> (f32, f32) {
        let extents = [-self.min, self.max];
        let mut ends = extents;
        for side in [1, 0, 1].into_iter().filter(|_| !self.is_whole) {
            let tail = self.tails[side].range(bin(extents[side] * LEAST_PART)..);
            let cost = |end: f32| {
                let step = f64::from(end + ends[1 - side]) / 255.0;
                let beyond =
                    |(&bin, &count)| f64::from((middle(bin).min(extents[side]) - end).max(0.0)).powi(2) * count as f64;
                self.nonzero as f64 * step * step / 12.0 + CLIPPING_WEIGHT * tail.clone().map(beyond).sum::<f64>()
            };
            let candidates =
                (bin(extents[side] * LEAST_PART)..=bin(extents[side])).map(|bin| middle(bin).min(extents[side]));
            let costs = [extents[side]].into_iter().chain(candidates).map(|end| (cost(end), end));
            ends[side] = costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(ends[side], |(_, end)| end);
        }
        (-ends[0], ends[1])
    }
}

fn bin(x: f32) -> u32 {
    x.abs().to_bits() >> BIN_SHIFT
}

fn middle(bin: u32) -> f32 {
    f32::from_bits(bin << BIN_SHIFT | 1 << (BIN_SHIFT - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_outlier_is_clipped_but_an_even_spread_is_not() {
        let even: Vec<f32> = (0..4_000_000).map(|at| (at % 2001) as f32 / 1000.0 - 1.0).collect();
        let mut spread = Spread::of(&even);
        assert_eq!(spread.best_range(), (-1.0, 1.0));
        spread.merge(&Spread::of(&[4.0]));
        let (min, max) = spread.best_range();
        assert!(min == -1.0 && (1.0..2.0).contains(&max), "{min}..{max}");
    }
}
