//! The grid for a weight tensor: chosen for float weights, or found again for those that were trained on one.

use litemill_ir::kernels::{extent, nearest};
use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::tensor::f16;
use litemill_ir::{Result, Tensor};

use super::Scheme;

/// The greatest magnitude in each group, unless a weight is not finite.
fn magnitudes(weights: &Tensor, granularity: Granularity) -> Result<Option<Vec<f32>>> {
    let (groups, run) = granularity.groups(weights.shape())?;
    let mut magnitudes = vec![0u32; groups];
    for (run, group) in weights.values::<f32>()?.chunks(run).zip((0..groups).cycle()) {
        // Magnitudes are ordered as their bits are, with infinity and NaN last.
        let greatest = run.iter().map(|weight| weight.abs().to_bits() as i32).fold(0, i32::max);
        magnitudes[group] = magnitudes[group].max(greatest as u32);
    }
    Ok(magnitudes.into_iter().map(|bits| Some(f32::from_bits(bits)).filter(|it| it.is_finite())).collect())
}

/// The finest symmetric grid that holds `weights` and has no scale below those in `floors`, which are for each group
/// or for all. There is none for weights that the storage can't hold.
pub(super) fn choose(
    weights: &Tensor,
    Scheme { storage, granularity, alike }: Scheme,
    floors: &[f32],
) -> Result<Option<Quantization>> {
    /// A dead channel's scale stays in proportion to the others, so that products of scales remain normal numbers.
    const LEAST_PART: f32 = 1e-6;
    /// Float16 has its full precision for the weights within a sixteenth of a greatest one of this size.
    const LEAST_FLOAT16: f32 = 1e-3;
    let Some(mut magnitudes) = magnitudes(weights, granularity)? else { return Ok(None) };
    magnitudes.chunks_mut(alike).filter(|run| run.len() > 1).for_each(|run| run.fill(extent(run).1));
    let (greatest, limit) = (extent(&magnitudes).1, storage.range().1 as f32);
    if storage == Storage::Float16 {
        return Ok((LEAST_FLOAT16..=limit).contains(&greatest).then(Quantization::float16));
    }
    let least = if greatest.is_normal() { greatest * LEAST_PART } else { LEAST_PART };
    let scale = |(group, magnitude): (usize, &f32)| {
        let floor = if floors.len() == magnitudes.len() { floors[group] } else { extent(floors).1 };
        let scale = (magnitude.max(least) / limit).max(floor).max(f32::MIN_POSITIVE);
        match granularity {
            // The file holds these scales as float16.
            Granularity::Blocks(_) => f16::from_f32(scale).to_f32().max(f16::MIN_POSITIVE_SUBNORMAL.to_f32()),
            _ => scale,
        }
    };
    let scales: Vec<f32> = magnitudes.iter().enumerate().map(scale).collect();
    Ok(scales.iter().all(|scale| scale.is_finite()).then(|| Quantization::symmetric(storage, granularity, scales)))
}

/// A symmetric int8 grid that `weights` lie on, with one scale or one for each index of `axis`.
pub(crate) fn recover(weights: &Tensor, axis: usize) -> Result<Option<Quantization>> {
    /// In steps. It covers the float rounding of a batch norm that was folded in.
    const TOLERANCE: f32 = 1e-3;
    let values = weights.values::<f32>()?;
    for granularity in [Granularity::Tensor, Granularity::Axis(axis)] {
        let Some(magnitudes) = magnitudes(weights, granularity)? else { break };
        let ((groups, run), greatest) = (granularity.groups(weights.shape())?, extent(&magnitudes).1);
        let scale_of = |(group, &magnitude): (usize, &f32)| {
            let members = || values.chunks(run).skip(group).step_by(groups).flatten();
            let holds_all =
                |scale: &f32| members().all(|weight| (nearest(weight / scale) - weight / scale).abs() < TOLERANCE);
            let magnitude = if magnitude == 0.0 { greatest } else { magnitude };
            (1..=i8::MAX).rev().map(|steps| magnitude / f32::from(steps)).find(holds_all)
        };
        if let Some(scales) = magnitudes.iter().enumerate().map(scale_of).collect::<Option<Vec<f32>>>() {
            return Ok(Some(Quantization::symmetric(Storage::Int8, granularity, scales)));
        }
    }
    Ok(None)
}
