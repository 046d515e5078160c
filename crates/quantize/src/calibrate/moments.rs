//! How a layer's inputs vary together: across channels, and across the pixels of a window.

use std::ops::Range;

use litemill_ir::ops::{Conv, FilterLayout};
use litemill_ir::{Result, Tensor, kernels};

/// Channels are related to each other within runs of at most this many, which keeps time and memory linear in them.
const MAX_RUN: usize = 512;
/// About this many rows of an input are looked at, over all samples.
const ROWS: usize = 3072;
/// Rows wait until there are enough for a product to be quick.
const BATCH: usize = 256;
const MAX_TAPS: usize = 64;

/// Sums over the rows of a layer's input.
pub(crate) struct Moments {
    pub rows: usize,
    /// For each channel.
    pub sums: Vec<f32>,
    /// For each run of channels, the square matrix of their products, if those are wanted.
    pub products: Vec<(Range<usize>, Vec<f32>)>,
    waiting: Vec<f32>,
}

impl Moments {
    pub fn new(channels: usize, has_products: bool) -> Self {
        let length = channels.div_ceil(channels.div_ceil(MAX_RUN));
        let runs = (0..channels).step_by(length).map(|start| start..channels.min(start + length));
        let products =
            runs.filter(|_| has_products).map(|run| (run.clone(), vec![0.0; run.len() * run.len()])).collect();
        Self { rows: 0, sums: vec![0.0; channels], products, waiting: Vec::new() }
    }

    pub fn add(&mut self, rows: &[f32]) -> Result<()> {
        self.waiting.extend(rows);
        if self.waiting.len() >= BATCH * self.sums.len() || self.products.is_empty() { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let (waiting, channels) = (std::mem::take(&mut self.waiting), self.sums.len());
        let count = waiting.len() / channels;
        self.rows += count;
        waiting.chunks(channels).for_each(|row| add_into(&mut self.sums, row));
        for (run, products) in self.products.iter_mut().filter(|_| count > 0) {
            let columns: Vec<&[f32]> = waiting.chunks(channels).map(|row| &row[run.clone()]).collect();
            let columns = Tensor::new(&[count, run.len()], columns.concat())?;
            add_into(products, &kernels::matmul(&columns, &columns, true, false)?.values()?);
        }
        Ok(())
    }
}

fn add_into(totals: &mut [f32], values: &[f32]) {
    totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
}

/// Appends the share of rows that falls to sample number `index` of `count`.
pub(super) fn pick_rows(values: &[f32], channels: usize, index: usize, count: usize, picked: &mut Vec<f32>) {
    let (rows, share) = (values.len() / channels, ROWS.div_ceil(count));
    // Each trip of a loop brings more rows.
    if picked.len() >= ROWS * channels {
        return;
    }
    if rows <= share {
        return picked.extend(values);
    }
    // Steps of the golden ratio cover an image evenly, whatever its width.
    const STEP: f64 = 0.618_033_988_749_895;
    for turn in index * share..(index + 1) * share {
        let row = ((turn as f64 * STEP).fract() * rows as f64) as usize;
        picked.extend(&values[row * channels..][..channels]);
    }
}

/// For each pair of a window's taps, the sum of the products of the pixels under them.
#[derive(Default)]
pub(crate) struct Correlation(pub Vec<f32>);

impl Correlation {
    /// That of the images `values`, without each channel's mean, if the window has several taps but not too many.
    pub fn of(values: &[f32], shape: &[usize], filter: &[usize], conv: &Conv) -> Option<Self> {
        let (&[_, height, width, channels], &[_, tall, wide, _]) = (shape, filter) else { return None };
        let taps = tall * wide;
        if !(2..=MAX_TAPS).contains(&taps) || conv.layout != FilterLayout::OutWindowIn || values.is_empty() {
            return None;
        }
        let mut image = values[..height * width * channels].to_vec();
        let mut means = vec![0.0; channels];
        image.chunks(channels).for_each(|pixel| add_into(&mut means, pixel));
        means.iter_mut().for_each(|sum| *sum /= -((height * width) as f32));
        image.chunks_mut(channels).for_each(|pixel| add_into(pixel, &means));

        let at_distance = |down: usize, across: isize| {
            let (down, shift) = (down * conv.dilations[0], across.unsigned_abs() * conv.dilations[1]);
            let (length, shift) = (width.saturating_sub(shift) * channels, shift.min(width) * channels);
            let (upper, lower) = if across < 0 { (shift, 0) } else { (0, shift) };
            let rows = image.chunks(width * channels);
            rows.clone()
                .zip(rows.skip(down))
                .map(|(a, b)| dot(&a[upper..][..length], &b[lower..][..length]))
                .sum::<f32>()
        };
        let across = 2 * wide - 1;
        let by_distance: Vec<f32> =
            (0..tall * across).map(|at| at_distance(at / across, (at % across) as isize + 1 - wide as isize)).collect();
        let pair = |at: usize| {
            let (first, second) = ((at / taps).min(at % taps), (at / taps).max(at % taps));
            by_distance[(second / wide - first / wide) * across + second % wide + wide - 1 - first % wide]
        };
        Some(Self((0..taps * taps).map(pair).collect()))
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.resize(other.0.len(), 0.0);
        add_into(&mut self.0, &other.0);
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest), mut totals) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>(), [0.0; LANES]);
    for (a, b) in a.iter().zip(b) {
        (0..LANES).for_each(|lane| totals[lane] += a[lane] * b[lane]);
    }
    totals.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
