//! Rounds weights so that their errors cancel.
//!
//! A layer's inputs are alike at neighbouring pixels, and share a mean across channels. So the roundings nearest to a
//! half are flipped until the errors of each window, and then of each output channel, sum to at most half a step.

use litemill_tensor::{Result, Tensor};

use crate::check::{product, room_for};
use crate::{Granularity, Quantization, nearest};

/// Stores `x`, a `[rows, window…, columns]` filter or a matrix, in a signed type of one byte or less.
pub(crate) fn quantize(x: &Tensor, to: &Quantization) -> Result<Tensor> {
    to.check(Some(x.shape()))?;
    ensure!(to.is_symmetric(), "balanced rounding needs zero points of zero");
    let [_, inner @ .., columns] = x.shape() else { bail!("balanced rounding needs a matrix or a filter") };
    let ((groups, run), length) = (to.granularity.groups(x.shape())?, product(inner).saturating_mul(*columns));
    // Where the columns are the output channels, their errors never meet in one sum.
    let sums_columns = to.granularity != Granularity::Axis(x.rank() - 1);
    let limit = to.storage.range().1 as f32;
    let (mut stored, mut row) = (room_for::<i8>(to.storage.dtype(), x.shape())?, Row::new(*columns, limit));
    for (index, weights) in x.values::<f32>()?.chunks(length.max(1)).enumerate() {
        row.clear();
        for (at, weights) in weights.chunks(run).enumerate() {
            row.extend(weights, to.scales[(index * length / run + at) % groups]);
        }
        row.balance_windows();
        if sums_columns {
            row.balance_columns();
        }
        stored.extend(row.steps.iter().map(|&steps| steps as i8));
    }
    Tensor::new(x.shape(), stored)
}

/// The weights of one row, as `[taps, columns]`, in units of their scales.
struct Row {
    columns: usize,
    limit: f32,
    steps: Vec<i32>,
    /// How far each rounded weight lies above the true one.
    errors: Vec<f32>,
    /// The sum of each column's errors.
    sums: Vec<f32>,
    candidates: Vec<(f32, usize)>,
}

impl Row {
    fn new(columns: usize, limit: f32) -> Self {
        Self { columns, limit, steps: Vec::new(), errors: Vec::new(), sums: Vec::new(), candidates: Vec::new() }
    }

    fn clear(&mut self) {
        self.steps.clear();
        self.errors.clear();
    }

    /// Both neighbours of a weight lie within the limit, so no flip can leave it.
    fn extend(&mut self, weights: &[f32], scale: f32) {
        let (start, limit) = (self.errors.len(), self.limit);
        self.errors.extend(weights.iter().map(|weight| (weight / scale).clamp(-limit, limit)));
        self.steps.extend(self.errors[start..].iter_mut().map(|exact| {
            let rounded = nearest(*exact);
            *exact = rounded - *exact;
            whole(rounded)
        }));
    }

    fn balance_windows(&mut self) {
        self.sums.clear();
        self.sums.extend(&self.errors[..self.columns]);
        if self.errors.len() == self.columns {
            return;
        }
        for tap in self.errors.chunks(self.columns).skip(1) {
            self.sums.iter_mut().zip(tap).for_each(|(sum, error)| *sum += error);
        }
        for column in 0..self.columns {
            while self.sums[column].abs() > 0.5 {
                self.flip(column, self.sums[column].signum());
            }
        }
    }

    fn balance_columns(&mut self) {
        let total: f32 = self.sums.iter().sum();
        let (sign, count) = (total.signum(), nearest(total.abs()) as usize);
        if count == 0 {
            return;
        }
        // The sums are spread evenly up to a half, so a narrow band below it nearly always holds enough of them.
        for least in [0.5 - 3.0 * (count + 2) as f32 / self.columns as f32, 0.0] {
            let sums = self.sums.iter().enumerate().map(|(column, sum)| (sum * sign, column));
            self.candidates.clear();
            self.candidates.extend(sums.filter(|&(sum, _)| sum > least.max(0.0)));
            if self.candidates.len() >= count {
                break;
            }
        }
        self.candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        for at in 0..count.min(self.candidates.len()) {
            self.flip(self.candidates[at].1, sign);
        }
    }

    /// Rounds the other way that weight of `column` whose error is greatest in the direction of `sign`.
    fn flip(&mut self, column: usize, sign: f32) {
        let (mut at, mut best) = (column, 0);
        while let Some(error) = self.errors.get(at) {
            // Positive floats are ordered as their bits are, and an integer maximum needs no branch.
            best = best.max(i64::from((error * sign).to_bits() as i32) << 32 | at as i64);
            at += self.columns;
        }
        let at = best as u32 as usize;
        self.steps[at] -= sign as i32;
        self.errors[at] -= sign;
        self.sums[column] -= sign;
    }
}

/// A small whole number as an integer, read from its bits: a saturating `as` would not vectorise.
#[inline(always)]
fn whole(x: f32) -> i32 {
    const OFFSET: f32 = (3 << 22) as f32;
    ((x + OFFSET).to_bits() as i32).wrapping_sub(OFFSET.to_bits() as i32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Storage;

    #[test]
    fn errors_cancel_in_each_window_and_each_row() {
        let weights: Vec<f32> =
            (0..4 * 9 * 16).map(|at| (at * at % 251) as f32 - 125.0 + (at % 7) as f32 * 0.07).collect();
        let to = Quantization::symmetric(Storage::Int8, Granularity::Axis(0), [1.0; 4]);
        let stored = quantize(&Tensor::new(&[4, 3, 3, 16], weights.clone()).unwrap(), &to).unwrap();
        let errors: Vec<f32> =
            stored.values::<i8>().unwrap().iter().zip(weights).map(|(&q, w)| f32::from(q) - w).collect();
        assert!(errors.iter().all(|error| error.abs() < 1.0));
        for row in errors.chunks(9 * 16) {
            assert!(row.iter().sum::<f32>().abs() <= 0.501);
            assert!((0..16).all(|column| row[column..].iter().step_by(16).sum::<f32>().abs() < 1.0));
        }
    }
}
