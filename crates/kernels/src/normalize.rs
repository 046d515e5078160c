//! Kernels that scale each row of floats by a statistic of that row.

use litemill_tensor::{Result, Tensor};

use crate::NormKind;
use crate::binary::maximum;
use crate::check::{float_dtype, row_len};
use crate::wide::{load, store};

fn map_rows(x: &Tensor, update: &mut dyn FnMut(&mut [f64])) -> Result<Tensor> {
    let mut values = load(x)?;
    values.chunks_mut(row_len(x)?.max(1)).for_each(update);
    store(float_dtype(x)?, x.shape(), &values)
}

fn sum_of_squares(row: &[f64]) -> f64 {
    row.iter().map(|x| x * x).sum()
}

/// The softmax over the last axis; with `log`, its logarithm.
pub fn softmax(x: &Tensor, log: bool) -> Result<Tensor> {
    map_rows(x, &mut |row| {
        let greatest = row.iter().copied().fold(f64::NEG_INFINITY, maximum);
        if log {
            let offset = libm::log(row.iter().map(|x| libm::exp(x - greatest)).sum());
            row.iter_mut().for_each(|x| *x = *x - greatest - offset);
        } else {
            row.iter_mut().for_each(|x| *x = libm::exp(*x - greatest));
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|x| *x /= total);
        }
    })
}

/// Normalises over the last axis.
pub fn normalize(kind: NormKind, x: &Tensor, epsilon: f64) -> Result<Tensor> {
    map_rows(x, &mut |row| {
        let square = match kind {
            NormKind::L2 => maximum(sum_of_squares(row), epsilon),
            NormKind::Layer => {
                let mean = row.iter().sum::<f64>() / row.len() as f64;
                row.iter_mut().for_each(|x| *x -= mean);
                sum_of_squares(row) / row.len() as f64 + epsilon
            }
        };
        let norm = square.sqrt();
        row.iter_mut().for_each(|x| *x /= norm);
    })
}

/// `x / (bias + alpha * sum(x²))^beta`, summing the channels within `radius`.
pub fn lrn(x: &Tensor, radius: usize, bias: f64, alpha: f64, beta: f64) -> Result<Tensor> {
    map_rows(x, &mut |row| {
        let original = row.to_vec();
        for (at, x) in row.iter_mut().enumerate() {
            let near = &original[at.saturating_sub(radius)..=at.saturating_add(radius).min(original.len() - 1)];
            *x /= libm::pow(bias + alpha * sum_of_squares(near), beta);
        }
    })
}
