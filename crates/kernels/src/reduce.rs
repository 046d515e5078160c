//! Kernels that combine many elements into one.

use litemill_tensor::{Complex64, DType, Result, Sizes, Tensor, bf16, f16};

use crate::binary::{maximum, minimum};
use crate::check::{axis_mask, axis_size, filled, integers, product, result_len};
use crate::index::Picks;
use crate::layout::move_axis;
use crate::wide::{Wide, for_blocks, load, store};
use crate::{Extremum, Reduction, transpose, zeros};

/// The result for no elements, and the function that takes in one more.
type Fold<W> = (W, fn(W, W) -> W);

pub(crate) trait Reducible: Wide {
    fn fold(reduction: Reduction, dtype: DType) -> Option<Fold<Self>>;
    fn divided(self, count: usize) -> Self;
    /// The nearest finite value of `dtype`.
    fn finite(self, _dtype: DType) -> Self {
        self
    }
    /// The nearest value of `dtype`. The runtime keeps running totals in their own type, so we do too.
    fn rounded(self, _dtype: DType) -> Self {
        self
    }
}

impl Reducible for i128 {
    fn fold(reduction: Reduction, dtype: DType) -> Option<Fold<Self>> {
        Some(match (reduction, dtype.integer_range()) {
            (Reduction::All | Reduction::Min | Reduction::Prod, None) => (1, Ord::min),
            (Reduction::Any | Reduction::Max | Reduction::Sum, None) => (0, Ord::max),
            (Reduction::Sum | Reduction::Mean, Some(_)) => (0, Self::wrapping_add),
            (Reduction::Prod, Some(_)) => (1, Self::wrapping_mul),
            (Reduction::Max, Some((least, _))) => (least, Ord::max),
            (Reduction::Min, Some((_, greatest))) => (greatest, Ord::min),
            _ => return None,
        })
    }

    fn divided(self, count: usize) -> Self {
        self / count.max(1) as Self
    }
}

impl Reducible for f64 {
    fn fold(reduction: Reduction, _: DType) -> Option<Fold<Self>> {
        Some(match reduction {
            Reduction::Sum | Reduction::Mean => (0.0, |a, b| a + b),
            Reduction::Prod => (1.0, |a, b| a * b),
            Reduction::Max => (Self::NEG_INFINITY, maximum),
            Reduction::Min => (Self::INFINITY, minimum),
            Reduction::All | Reduction::Any => return None,
        })
    }

    fn divided(self, count: usize) -> Self {
        self / count as Self
    }

    fn finite(self, dtype: DType) -> Self {
        let greatest = match dtype {
            DType::F16 => f16::MAX.into(),
            DType::BF16 => bf16::MAX.into(),
            DType::F32 => f32::MAX.into(),
            _ => Self::MAX,
        };
        self.clamp(-greatest, greatest)
    }

    fn rounded(self, dtype: DType) -> Self {
        match dtype {
            DType::F16 => f16::from_f64(self).into(),
            DType::BF16 => bf16::from_f64(self).into(),
            DType::F32 => (self as f32).into(),
            _ => self,
        }
    }
}

impl Reducible for Complex64 {
    fn fold(reduction: Reduction, _: DType) -> Option<Fold<Self>> {
        Some(match reduction {
            Reduction::Sum | Reduction::Mean => (Self::ZERO, |a, b| a + b),
            Reduction::Prod => (Self::ONE, |a, b| a * b),
            _ => return None,
        })
    }

    fn divided(self, count: usize) -> Self {
        self / count as f64
    }

    fn rounded(self, dtype: DType) -> Self {
        Self::new(self.re.rounded(dtype.real()), self.im.rounded(dtype.real()))
    }
}

pub(crate) fn fold_of<W: Reducible>(reduction: Reduction, dtype: DType) -> Result<Fold<W>> {
    let Some(fold) = W::fold(reduction, dtype) else { bail!("there is no {reduction} of {dtype} values") };
    Ok(fold)
}

/// Reduces `axes`. Floats are accumulated in double precision, and NaN spreads.
pub fn reduce(reduction: Reduction, x: &Tensor, axes: &[usize], keep_dims: bool) -> Result<Tensor> {
    let reduced = axis_mask(axes, x.rank())?;
    let result_size = |(&size, &reduced): (&usize, &bool)| if reduced { keep_dims.then_some(1) } else { Some(size) };
    let shape: Sizes = x.shape().iter().zip(&reduced).filter_map(result_size).collect();
    let mut permutation: Vec<usize> = (0..x.rank()).collect();
    permutation.sort_by_key(|&axis| reduced[axis]);
    let rows = transpose(x, &permutation)?;
    let run = product(&rows.shape()[x.rank() - axes.len()..]);
    with_wide!(x.dtype(), W => reduce_rows::<W>(reduction, &rows, run, &shape))
}

fn reduce_rows<W: Reducible>(reduction: Reduction, x: &Tensor, run: usize, shape: &[usize]) -> Result<Tensor> {
    let (identity, combine) = fold_of::<W>(reduction, x.dtype())?;
    let mut totals = filled(identity, x.dtype(), shape)?;
    let mut seen = 0;
    for_blocks(x, &mut |block: &mut [W]| {
        let mut rest = &*block;
        while !rest.is_empty() {
            let (piece, total);
            (piece, rest) = rest.split_at(rest.len().min(run - seen % run));
            total = &mut totals[seen / run];
            *total = piece.iter().copied().fold(*total, combine);
            seen += piece.len();
        }
    })?;
    if reduction == Reduction::Mean {
        totals.iter_mut().for_each(|total| *total = total.divided(run));
    }
    store(x.dtype(), shape, &totals)
}

/// The index of the first extreme element along `axis`, which is removed. As in TensorFlow, NaN is passed over.
pub fn arg_reduce(extremum: Extremum, x: &Tensor, axis: usize, dtype: DType) -> Result<Tensor> {
    fn first_extremes<W: Wide + PartialOrd>(extremum: Extremum, rows: &Tensor, size: usize) -> Result<Vec<i128>> {
        let beats = |a: W, b: W| if extremum == Extremum::Max { a > b } else { a < b };
        let first_extreme = |row: &[W]| {
            let numbers = (0..).zip(row).filter(|(_, value)| value.partial_cmp(value).is_some());
            numbers.reduce(|best, next| if beats(*next.1, *best.1) { next } else { best }).map_or(0, |(at, _)| at)
        };
        Ok(load(rows)?.chunks(size).map(first_extreme).collect())
    }

    let size = axis_size(x, axis)?;
    ensure!(size > 0, "an empty axis has no {extremum}imum");
    ensure!(dtype.is_integer() && !x.dtype().is_complex(), "cannot index {} values by {dtype}", x.dtype());
    let rows = move_axis(x, axis, x.rank() - 1)?;
    let find = if x.dtype().is_float() { first_extremes::<f64> } else { first_extremes::<i128> };
    store(dtype, &rows.shape()[..x.rank() - 1], &find(extremum, &rows, size)?)
}

/// The running reduction along `axis`: `exclusive` of each element itself, and from the end if `reverse`.
pub fn cumulative(reduction: Reduction, x: &Tensor, axis: usize, exclusive: bool, reverse: bool) -> Result<Tensor> {
    let size = axis_size(x, axis)?;
    ensure!(reduction != Reduction::Mean, "there is no running mean");
    let rows = move_axis(x, axis, x.rank() - 1)?;
    let scanned = with_wide!(x.dtype(), W => {
        let (identity, combine) = fold_of::<W>(reduction, x.dtype())?;
        let mut values = load::<W>(&rows)?;
        for row in values.chunks_mut(size.max(1)) {
            let mut total = identity;
            for step in 0..size {
                let value = &mut row[if reverse { size - 1 - step } else { step }];
                let next = combine(total, *value).rounded(x.dtype());
                *value = if exclusive { total } else { next };
                total = next;
            }
        }
        store(x.dtype(), rows.shape(), &values)?
    });
    move_axis(&scanned, x.rank() - 1, axis)
}

/// Zeros of `shape`, with `updates` added at `indices`, which are as in [`gather_nd`](crate::gather_nd).
pub fn scatter_nd(indices: &Tensor, updates: &Tensor, shape: &[usize]) -> Result<Tensor> {
    result_len(updates.dtype(), shape)?;
    let picks = Picks::new(indices, shape)?;
    ensure!(updates.shape() == picks.shape, "expected updates of shape {:?}, found {:?}", picks.shape, updates.shape());
    let rows: Vec<_> = picks.rows.into_iter().map(Some).collect();
    reduce_into_rows(Reduction::Sum, updates, &rows, picks.run, shape)
}

/// Row `i` of the `count` rows reduces the slices of `x` whose id is `i`; a negative id drops its slice.
pub fn segment_reduce(reduction: Reduction, x: &Tensor, ids: &Tensor, count: usize) -> Result<Tensor> {
    ensure!(reduction != Reduction::Mean, "there is no mean of segments");
    let Some(slice) = x.shape().strip_prefix(ids.shape()) else {
        bail!("ids of shape {:?} do not fit shape {:?}", ids.shape(), x.shape())
    };
    let rows: Vec<_> = integers(ids)?.into_iter().map(|id| usize::try_from(id).ok()).collect();
    if let Some(id) = rows.iter().flatten().find(|&&id| id >= count) {
        bail!("segment {id} is out of range for {count} segments");
    }
    reduce_into_rows(reduction, x, &rows, product(slice), &[&[count], slice].concat())
}

/// Combines the `i`th run of `x` into run `rows[i]` of the result.
fn reduce_into_rows(
    reduction: Reduction,
    x: &Tensor,
    rows: &[Option<usize>],
    run: usize,
    shape: &[usize],
) -> Result<Tensor> {
    if shape.contains(&0) {
        return zeros(x.dtype(), shape);
    }
    with_wide!(x.dtype(), W => {
        let (identity, combine) = fold_of::<W>(reduction, x.dtype())?;
        let mut totals = filled(identity.finite(x.dtype()), x.dtype(), shape)?;
        for (values, row) in load::<W>(x)?.chunks(run).zip(rows).filter_map(|(values, row)| Some((values, (*row)?))) {
            totals[row * run..].iter_mut().zip(values).for_each(|(total, &value)| *total = combine(*total, value).rounded(x.dtype()));
        }
        store(x.dtype(), shape, &totals)
    })
}
