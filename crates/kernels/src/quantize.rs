//! Real numbers stored as integers on a grid: `real = scale * (stored - zero_point)`.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use litemill_tensor::{DType, Element, Result, Tensor, with_element};

use crate::check::{product, room_for};
use crate::{Rounding, Storage, balance, cast};

/// Which elements share a scale and a zero point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Granularity {
    Tensor,
    /// Those with one index along this axis.
    Axis(usize),
    /// Each run of this many along the last axis, whose size it divides.
    Blocks(usize),
}

impl Granularity {
    /// How many scales a tensor of `shape` has, and how many consecutive elements share one before the next takes over.
    pub fn groups(self, shape: &[usize]) -> Result<(usize, usize)> {
        Ok(match self {
            Self::Tensor => (1, product(shape).max(1)),
            Self::Axis(axis) => {
                ensure!(axis < shape.len(), "shape {shape:?} has no axis {axis}");
                (shape[axis], product(&shape[axis + 1..]).max(1))
            }
            Self::Blocks(size) => {
                let fits = size > 0 && shape.last().is_some_and(|last| last.is_multiple_of(size));
                ensure!(fits, "blocks of {size} do not divide the last axis of shape {shape:?}");
                (product(shape) / size, size)
            }
        })
    }
}

/// What the stored elements of a tensor mean. Clones share the lists.
#[derive(Debug, Clone)]
pub struct Quantization {
    pub storage: Storage,
    pub granularity: Granularity,
    /// One for each group, in row-major order.
    pub scales: Arc<[f32]>,
    /// One for each scale, or one for all.
    pub zero_points: Arc<[i64]>,
}

impl Quantization {
    pub fn per_tensor(storage: Storage, scale: f32, zero_point: i64) -> Self {
        Self { storage, granularity: Granularity::Tensor, scales: [scale].into(), zero_points: [zero_point].into() }
    }

    pub fn symmetric(storage: Storage, granularity: Granularity, scales: impl Into<Arc<[f32]>>) -> Self {
        Self { storage, granularity, scales: scales.into(), zero_points: [0].into() }
    }

    pub fn float16() -> Self {
        Self::per_tensor(Storage::Float16, 1.0, 0)
    }

    /// The finest grid that spans `min..=max` and has zero on it. For int16 it is symmetric, as kernels require.
    pub fn spanning(storage: Storage, min: f32, max: f32) -> Self {
        let (min, max, (least, greatest)) = (f64::from(min.min(0.0)), f64::from(max.max(0.0)), storage.range());
        let (least, greatest, is_symmetric) = (least as f64, greatest as f64, storage == Storage::Int16);
        let scale = if is_symmetric { max.max(-min) / greatest } else { (max - min) / (greatest - least) };
        let scale = if (scale as f32).is_normal() { scale } else { 1.0 };
        let zero_point = if is_symmetric { 0.0 } else { (least - min / scale).round().clamp(least, greatest) };
        Self::per_tensor(storage, scale as f32, zero_point as i64)
    }

    /// The scale and the zero point, if the whole tensor shares them.
    pub fn uniform(&self) -> Option<(f32, i64)> {
        if let ([scale], [zero_point]) = (&*self.scales, &*self.zero_points) {
            Some((*scale, *zero_point))
        } else {
            None
        }
    }

    pub fn is_symmetric(&self) -> bool {
        self.zero_points.iter().all(|&zero_point| zero_point == 0)
    }

    /// The scale and the zero point of each group.
    pub fn grids(&self) -> impl Iterator<Item = (f32, i64)> + Clone {
        self.scales.iter().copied().zip(self.zero_points.iter().copied().cycle())
    }

    /// Fails unless it is well formed, and fits a tensor of `shape` if that is known.
    pub fn check(&self, shape: Option<&[usize]>) -> Result<()> {
        let (scales, zero_points, (least, greatest)) =
            (self.scales.len(), self.zero_points.len(), self.storage.range());
        ensure!(zero_points == 1 || zero_points == scales, "{scales} scales have {zero_points} zero points");
        ensure!(self.scales.iter().all(|scale| scale.is_finite()), "a scale is not a finite number");
        let is_stored = |zero_point| (least..=greatest).contains(zero_point);
        ensure!(self.zero_points.iter().all(is_stored), "a zero point lies outside {}", self.storage);
        ensure!(self.storage != Storage::Float16 || self.uniform() == Some((1.0, 0)), "float16 has no scale");
        if let Some(shape) = shape.or((self.granularity == Granularity::Tensor).then_some(&[])) {
            let (groups, _) = self.granularity.groups(shape)?;
            ensure!(groups == scales, "a tensor of shape {shape:?} needs {groups} scales, not {scales}");
        }
        Ok(())
    }

    /// Gives `each` every run of `x` that has one scale and zero point, and collects what it appends.
    fn map_runs<A: Element, B: Element>(
        &self,
        x: &Tensor,
        each: impl Fn(&[A], f32, i64, &mut Vec<B>),
    ) -> Result<Tensor> {
        self.check(Some(x.shape()))?;
        let ((_, run), mut result) = (self.granularity.groups(x.shape())?, room_for(B::DTYPE, x.shape())?);
        for (values, (scale, zero_point)) in x.values::<A>()?.chunks(run).zip(self.grids().cycle()) {
            each(values, scale, zero_point, &mut result);
        }
        Tensor::new(x.shape(), result)
    }
}

impl PartialEq for Quantization {
    fn eq(&self, other: &Self) -> bool {
        let bits = |(scale, zero_point): (f32, i64)| (scale.to_bits(), zero_point);
        (self.storage, self.granularity) == (other.storage, other.granularity)
            && self.grids().map(bits).eq(other.grids().map(bits))
    }
}

impl Eq for Quantization {}

impl Hash for Quantization {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.storage, self.granularity, self.scales.first().map(|scale| scale.to_bits())).hash(state);
    }
}

impl Storage {
    /// The type of a tensor in memory. Int4 takes a byte for each element there.
    pub fn dtype(self) -> DType {
        match self {
            Self::Int4 | Self::Int8 => DType::I8,
            Self::Uint8 => DType::U8,
            Self::Int16 => DType::I16,
            Self::Uint16 => DType::U16,
            Self::Int32 => DType::I32,
            Self::Int64 => DType::I64,
            Self::Float16 => DType::F16,
        }
    }

    /// The storage that fills `dtype`.
    pub fn of(dtype: DType) -> Option<Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().rfind(|storage| storage.dtype() == dtype)
    }

    /// The least and the greatest stored value.
    pub fn range(self) -> (i64, i64) {
        match (self, self.dtype().integer_range()) {
            (Self::Int4, _) => (-8, 7),
            (_, Some((least, greatest))) => (least as i64, greatest as i64),
            (_, None) => (-65504, 65504),
        }
    }
}

/// The integer nearest to `x`, for `|x|` below 2²². Unlike `round_ties_even`, it vectorises on every processor.
#[inline(always)]
pub fn nearest(x: f32) -> f32 {
    const NO_FRACTION: f32 = (3 << 22) as f32;
    (x + NO_FRACTION) - NO_FRACTION
}

/// Stores the float32 tensor `x`. What lies beyond the storage's range becomes its end.
pub fn quantize(x: &Tensor, to: &Quantization, rounding: Rounding) -> Result<Tensor> {
    let (least, greatest) = to.storage.range();
    macro_rules! narrow {
        ($type:ty) => {
            to.map_runs(x, |run: &[f32], scale, zero_point, stored: &mut Vec<$type>| {
                let (low, high) = ((least - zero_point) as f32, (greatest - zero_point) as f32);
                let steps = run.iter().map(|x| nearest((x / scale).clamp(low, high)));
                stored.extend(steps.map(|steps| (steps as i32 + zero_point as i32) as $type));
            })
        };
    }
    match to.storage.dtype() {
        DType::I8 if rounding == Rounding::Balanced => balance::quantize(x, to),
        DType::I8 => narrow!(i8),
        DType::U8 => narrow!(u8),
        DType::I16 => narrow!(i16),
        DType::F16 => {
            let mut halves = vec![half::f16::ZERO; x.len()];
            half::slice::HalfFloatSliceExt::convert_from_f32_slice(&mut halves[..], &x.values()?);
            Tensor::new(x.shape(), halves)
        }
        dtype => {
            let wide = to.map_runs(x, |run: &[f32], scale, zero_point, stored: &mut Vec<i64>| {
                let steps = run.iter().map(|&x| (f64::from(x) / f64::from(scale)).round_ties_even() as i64);
                stored.extend(steps.map(|steps| steps.saturating_add(zero_point).clamp(least, greatest)));
            });
            cast(&wide?, dtype)
        }
    }
}

/// The float32 numbers that `x` stands for.
pub fn dequantize(x: &Tensor, from: &Quantization) -> Result<Tensor> {
    ensure!(x.dtype() == from.storage.dtype(), "expected {}, found {}", from.storage, x.dtype());
    if from.storage == Storage::Float16 {
        return cast(x, DType::F32);
    }
    with_element!(x.dtype(), T => from.map_runs(x, |run: &[T], scale, zero_point, reals: &mut Vec<f32>| {
        if size_of::<T>() <= 2 {
            reals.extend(run.iter().map(|x| (x.to_i64() as i32 - zero_point as i32) as f32 * scale));
        } else {
            reals.extend(run.iter().map(|x| (x.to_i64().saturating_sub(zero_point) as f64 * f64::from(scale)) as f32));
        }
    }), Str => bail!("expected numbers, found strings"))
}

/// The least and the greatest of `values` and zero. NaN is passed over.
pub fn extent(values: &[f32]) -> (f32, f32) {
    const LANES: usize = 8;
    let widen = |(min, max): (f32, f32), &x: &f32| (if x < min { x } else { min }, if x > max { x } else { max });
    let ((lanes, rest), mut min, mut max) = (values.as_chunks::<LANES>(), [0.0; LANES], [0.0; LANES]);
    for chunk in lanes {
        for lane in 0..LANES {
            (min[lane], max[lane]) = widen((min[lane], max[lane]), &chunk[lane]);
        }
    }
    rest.iter().chain(&min).chain(&max).fold((0.0, 0.0), widen)
}

/// Rounds each slice over the last `span` axes to an int8 grid of its own, as a hybrid kernel does with its input.
pub fn round_dynamic(x: &Tensor, span: usize, symmetric: bool) -> Result<Tensor> {
    let first = x.rank().saturating_sub(span);
    let mut values = x.values::<f32>()?.into_owned();
    for slice in values.chunks_mut(product(&x.shape()[first..]).max(1)) {
        let (min, max) = extent(slice);
        let scale = if symmetric { max.max(-min) / 127.0 } else { (max - min) / 255.0 };
        if scale.is_normal() {
            slice.iter_mut().for_each(|x| *x = nearest(*x / scale) * scale);
        }
    }
    Tensor::new(x.shape(), values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_granularity_picks_its_scales() {
        let x = Tensor::new(&[2, 4], vec![8f32; 8]).unwrap();
        for (granularity, scales, expected) in [
            (Granularity::Tensor, vec![4.0], [2i8; 8]),
            (Granularity::Axis(0), vec![1.0, 2.0], [7, 7, 7, 7, 4, 4, 4, 4]),
            (Granularity::Axis(1), vec![2.0, 4.0, 8.0, -0.5], [4, 2, 1, -8, 4, 2, 1, -8]),
            (Granularity::Blocks(2), vec![2.0, 4.0, 8.0, 64.0], [4, 4, 2, 2, 1, 1, 0, 0]),
        ] {
            let to = Quantization::symmetric(Storage::Int4, granularity, scales);
            assert_eq!(*quantize(&x, &to, Rounding::Nearest).unwrap().values::<i8>().unwrap(), expected);
        }
        let too_few = Quantization::symmetric(Storage::Int8, Granularity::Axis(1), [1.0, 2.0]);
        assert!(quantize(&x, &too_few, Rounding::Nearest).is_err());
    }

    #[test]
    fn values_on_the_grid_come_back_in_every_storage() {
        let x = Tensor::vector(vec![-1.5f32, 0.0, 0.5, 2.0]);
        for &storage in <Storage as strum::VariantArray>::VARIANTS {
            let grid = Quantization::per_tensor(storage, 0.5, 3);
            let grid = if storage == Storage::Float16 { Quantization::float16() } else { grid };
            assert_eq!(dequantize(&quantize(&x, &grid, Rounding::Nearest).unwrap(), &grid).unwrap(), x, "{storage}");
        }
    }
}
