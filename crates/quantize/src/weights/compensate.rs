//! Rounds a layer's weights one after the other, and lets those that remain make up for each error.
//!
//! The aim is the least error in the layer's *outputs* on the calibration data. That is a quadratic form in the weights'
//! errors, whose matrix is taken to be the Kronecker product of one over a window's taps and one over the channels:
//! far cheaper to gather and to factor than the whole, and less apt to fit the samples' accidents.

use itertools::Itertools;
use litemill_ir::kernels::{self, nearest};
use litemill_ir::quant::{Granularity, Quantization};
use litemill_ir::{Result, Tensor};

use crate::calibrate::{Correlation, Moments};

/// Errors are passed on one by one among this many channels, and then to all later ones in one matrix product.
const PANEL: usize = 32;
/// This part of the mean variance is added to each, so that a direction which the samples lack is not taken for free.
const DAMPING: f32 = 0.01;

/// In which order to round some weights, and how much of each one's error each later one takes on.
struct Feedback {
    order: Vec<usize>,
    /// Row `k` has a factor for each of the `k` earlier weights.
    factors: Vec<f32>,
}

impl Feedback {
    /// From the square matrix of the inputs' `products`. The less it can be trusted, the higher its `doubt`.
    fn new(products: &[f32], doubt: f32) -> Option<Self> {
        let size = products.len().isqrt();
        let variance = |at: usize| products[at * size + at];
        let mean = (0..size).map(variance).sum::<f32>() / size as f32;
        // The weights that matter most go first, while there are many left to make up for them.
        let order = (0..size).sorted_by(|&a, &b| variance(b).total_cmp(&variance(a))).collect_vec();
        let mut factors =
            order.iter().flat_map(|&a| order.iter().map(move |&b| products[a * size + b] / mean)).collect_vec();
        (0..size).for_each(|at| factors[at * size + at] = factors[at * size + at] * (1.0 + doubt) + DAMPING);
        // An LDLᵀ factorisation from the last row up, in the lower triangle.
        for last in (0..size).rev() {
            let (earlier, row) = factors.split_at_mut(last * size);
            let pivot = Some(row[last]).filter(|pivot| pivot.is_finite() && *pivot > 0.0)?;
            for (at, target) in earlier.chunks_mut(size).enumerate() {
                add_scaled(&mut target[..=at], &row[..=at], -row[at] / pivot);
            }
            row[..last].iter_mut().for_each(|factor| *factor /= pivot);
        }
        Some(Self { order, factors })
    }

    fn none(size: usize) -> Self {
        Self { order: (0..size).collect(), factors: vec![0.0; size * size] }
    }

    fn factors(&self, at: usize) -> &[f32] {
        &self.factors[at * self.order.len()..][..at]
    }
}

fn add_scaled(totals: &mut [f32], values: &[f32], factor: f32) {
    totals.iter_mut().zip(values).for_each(|(total, value)| *total += factor * value);
}

/// Stores `weights`, which are `[outputs, window…, channels]`, unless the statistics are of no use.
pub(super) fn round(
    weights: &Tensor,
    to: &Quantization,
    moments: &Moments,
    correlation: Option<&Correlation>,
) -> Result<Option<Tensor>> {
    let (outputs, channels) = (weights.shape()[0], moments.sums.len());
    let taps = weights.len() / outputs / channels;
    let window = correlation.and_then(|it| Feedback::new(&it.0, 0.0));
    if window.is_none() && taps > 1 {
        return Ok(None);
    }
    let window = window.unwrap_or_else(|| Feedback::none(1));
    // With the outputs last, each step works on all of them at once.
    let exact = kernels::transpose(&weights.reshaped(&[outputs, taps * channels])?, &[1, 0])?;
    let (exact, mut stored) = (exact.values::<f32>()?, vec![0i8; weights.len()]);
    let block = if let Granularity::Blocks(size) = to.granularity { size } else { channels };
    let blocks = channels / block;
    let scale = |at: usize| to.scales[(at % outputs * blocks + at / outputs) % to.scales.len()];
    let (scales, limit) = ((0..blocks * outputs).map(scale).collect_vec(), to.storage.range().1 as f32);

    for (run, products) in &moments.products {
        let doubt = 0.25 * run.len() as f32 / moments.rows as f32;
        let Some(feedback) = Feedback::new(products, doubt) else { return Ok(None) };
        let mut errors_of_taps: Vec<Vec<f32>> = Vec::new();
        for (turn, tap) in window.order.iter().enumerate() {
            let start = |at: usize| (tap * channels + run.start + feedback.order[at]) * outputs;
            let own = (0..run.len()).map(|at| &exact[start(at)..][..outputs]).collect_vec().concat();
            let mut targets = own.clone();
            errors_of_taps
                .iter()
                .zip(window.factors(turn))
                .for_each(|(errors, &by)| add_scaled(&mut targets, errors, by));
            let rounded = round_channels(&targets, &feedback, |at, row| {
                let scales = &scales[(run.start + feedback.order[at]) / block * outputs..];
                for ((weight, scale), stored) in row.iter_mut().zip(scales).zip(&mut stored[start(at)..]) {
                    let steps = nearest((*weight / scale).clamp(-limit, limit));
                    (*weight, *stored) = (steps * scale, steps as i8);
                }
            })?;
            errors_of_taps.push(own.iter().zip(rounded).map(|(own, rounded)| own - rounded).collect());
        }
    }
    let stored = kernels::transpose(&Tensor::new(&[taps * channels, outputs], stored)?, &[1, 0])?;
    Ok(Some(stored.reshaped(weights.shape())?))
}

/// Passes the rows of `targets` through `snap`, which moves one to the grid, each with the errors of those before it.
fn round_channels(targets: &[f32], feedback: &Feedback, mut snap: impl FnMut(usize, &mut [f32])) -> Result<Vec<f32>> {
    let (count, mut rows) = (feedback.order.len(), targets.to_vec());
    let width = targets.len() / count;
    for first in (0..count).step_by(PANEL) {
        let (end, mut errors) = (count.min(first + PANEL), Vec::with_capacity(PANEL * width));
        for at in first..end {
            let row = &mut rows[at * width..][..width];
            errors
                .chunks(width)
                .zip(&feedback.factors(at)[first..])
                .for_each(|(errors, &by)| add_scaled(row, errors, by));
            snap(at, row);
            errors.extend(targets[at * width..].iter().zip(&*row).map(|(target, rounded)| target - rounded));
        }
        let factors = (end..count).map(|at| &feedback.factors(at)[first..end]).collect_vec().concat();
        let (factors, errors) =
            (Tensor::new(&[count - end, end - first], factors)?, Tensor::new(&[end - first, width], errors)?);
        add_scaled(&mut rows[end * width..], &kernels::matmul(&factors, &errors, false, false)?.values()?, 1.0);
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use litemill_ir::kernels::Noise;
    use litemill_ir::quant::{Rounding, Storage};

    use super::*;

    #[test]
    fn related_inputs_give_far_less_error_than_plain_rounding() {
        let numbers = |shape: [usize; 2], seed: f32| {
            let number = |at: usize| ((at as f32 * 0.731 + seed).sin() * 4375.5).fract();
            Tensor::new(&shape, (0..shape[0] * shape[1]).map(number).collect()).unwrap()
        };
        let inputs = kernels::matmul(&numbers([600, 6], 1.0), &numbers([6, 80], 2.0), false, false).unwrap();
        let (weights, mut moments) = (numbers([8, 80], 3.0), Moments::new(80, true));
        moments.add(&inputs.values().unwrap()).unwrap();
        let to = Quantization::symmetric(Storage::Int8, Granularity::Axis(0), [0.01; 8]);
        let outputs = |weights: &Tensor| kernels::matmul(&inputs, weights, false, true).unwrap();
        let ratio = |stored: Tensor| {
            Noise::between(&outputs(&weights), &outputs(&kernels::dequantize(&stored, &to).unwrap()))
                .unwrap()
                .decibels()
        };
        let plain = ratio(kernels::quantize(&weights, &to, Rounding::Nearest).unwrap());
        assert!(ratio(round(&weights, &to, &moments, None).unwrap().unwrap()) > plain + 6.0);
    }
}
