//! Kernels that join tensors, part them, or set one inside another.

use litemill_tensor::{Result, Sizes, Tensor};

use crate::assemble::{Assembly, paste};
use crate::check::{axis_size, one_per_axis, product, resized, result_len, same_dtype};
use crate::layout::offset_of;
use crate::strided::strides_of;
use crate::{MirrorMode, block, broadcast, expand_dims, reverse};

/// Joins `parts`, whose shapes differ only along `axis`.
pub fn concat(parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let Some(first) = parts.first() else { bail!("there is nothing to concatenate") };
    let mut total = 0usize;
    for part in parts {
        same_dtype(first, part)?;
        total = total.saturating_add(axis_size(part, axis)?);
        let agree = resized(first.shape(), axis, 0) == resized(part.shape(), axis, 0);
        ensure!(agree, "cannot join shapes {:?} and {:?} along axis {axis}", first.shape(), part.shape());
    }
    Assembly::build(first.dtype(), &resized(first.shape(), axis, total), |result| {
        let rows = product(&first.shape()[..axis]);
        let runs: Vec<_> = parts.iter().filter(|part| !part.is_empty()).map(|part| (part, part.len() / rows)).collect();
        for row in 0..rows {
            runs.iter().for_each(|&(part, run)| result.push(part, row * run, run));
        }
    })
}

/// Stacks equal shapes along a new `axis`.
pub fn pack(parts: &[Tensor], axis: usize) -> Result<Tensor> {
    concat(&parts.iter().map(|part| expand_dims(part, &[axis])).collect::<Result<Vec<_>>>()?, axis)
}

/// Cuts `x` along `axis` into parts of `sizes`, one of which may be -1.
pub fn split(x: &Tensor, sizes: &[i64], axis: usize) -> Result<Vec<Tensor>> {
    let total = axis_size(x, axis)?;
    let known = sizes.iter().filter_map(|&size| usize::try_from(size).ok()).fold(0, usize::saturating_add);
    let fits = match sizes.iter().filter(|&&size| size < 0).collect::<Vec<_>>()[..] {
        [] => known == total,
        [-1] => known <= total,
        _ => false,
    };
    ensure!(fits, "cannot split a size of {total} into {sizes:?}");
    let mut begin = vec![0; x.rank()];
    let next_part = |&size: &i64| {
        let size = usize::try_from(size).unwrap_or(total - known);
        let part = block(x, &begin, &resized(x.shape(), axis, size));
        begin[axis] += size;
        part
    };
    sizes.iter().map(next_part).collect()
}

/// `x` with the block at `begin` replaced by `update`; `begin` is clamped so that the block fits.
pub fn update_slice(x: &Tensor, update: &Tensor, begin: &[i64]) -> Result<Tensor> {
    same_dtype(x, update)?;
    one_per_axis("offsets", begin, x)?;
    let fits = update.rank() == x.rank() && update.shape().iter().zip(x.shape()).all(|(inner, outer)| inner <= outer);
    ensure!(fits, "an update of shape {:?} does not fit in {:?}", update.shape(), x.shape());
    let clamped = |axis: usize| (begin[axis].max(0) as usize).min(x.shape()[axis] - update.shape()[axis]);
    let strides = strides_of(x.shape());
    paste(x, update, offset_of(&(0..x.rank()).map(clamped).collect::<Sizes>(), &strides), &strides)
}

fn background(x: &Tensor, value: &Tensor, shape: &[usize]) -> Result<Tensor> {
    same_dtype(x, value)?;
    broadcast(&value.reshaped(&[])?, shape)
}

fn padded_shape(x: &Tensor, amounts: &[[usize; 2]]) -> Result<Sizes> {
    one_per_axis("pairs of amounts", amounts, x)?;
    let padded = |(size, [before, after]): (&usize, &[usize; 2])| size.saturating_add(*before).saturating_add(*after);
    Ok(x.shape().iter().zip(amounts).map(padded).collect())
}

/// Surrounds `x` with the scalar `value`: `amounts[i]` before and after axis `i`.
pub fn pad(x: &Tensor, amounts: &[[usize; 2]], value: &Tensor) -> Result<Tensor> {
    let shape = padded_shape(x, amounts)?;
    let strides = strides_of(&shape);
    let begin: Sizes = amounts.iter().map(|[before, _]| *before).collect();
    paste(&background(x, value, &shape)?, x, offset_of(&begin, &strides), &strides)
}

/// Surrounds `x` with its own mirror images.
pub fn mirror_pad(x: &Tensor, amounts: &[[usize; 2]], mode: MirrorMode) -> Result<Tensor> {
    result_len(x.dtype(), &padded_shape(x, amounts)?)?;
    let edge = usize::from(mode == MirrorMode::Reflect);
    let mut result = x.clone();
    for (axis, &[before, after]) in amounts.iter().enumerate().filter(|(_, amounts)| **amounts != [0, 0]) {
        let size = x.shape()[axis];
        ensure!(
            before.max(after) <= size.saturating_sub(edge),
            "cannot {mode}-pad a size of {size} by {before} and {after}"
        );
        let mirrored = |start, count| {
            let begin = resized(&vec![0; x.rank()], axis, start);
            reverse(&block(&result, &begin, &resized(result.shape(), axis, count))?, &[axis])
        };
        result = concat(&[mirrored(edge, before)?, result.clone(), mirrored(size - edge - after, after)?], axis)?;
    }
    Ok(result)
}

/// Puts `factors[i] - 1` copies of the scalar `value` between neighbours on axis `i`.
pub fn dilate(x: &Tensor, factors: &[usize], value: &Tensor) -> Result<Tensor> {
    one_per_axis("factors", factors, x)?;
    ensure!(!factors.contains(&0), "a dilation cannot be zero");
    let spread =
        |(&size, &factor): (&usize, &usize)| size.saturating_sub(1).saturating_mul(factor).saturating_add(size.min(1));
    let shape: Sizes = x.shape().iter().zip(factors).map(spread).collect();
    let strides: Vec<isize> =
        strides_of(&shape).iter().zip(factors).map(|(stride, &factor)| stride.wrapping_mul(factor as isize)).collect();
    paste(&background(x, value, &shape)?, x, 0, &strides)
}

/// `x` with the main diagonal of its last two axes replaced.
pub fn set_diag(x: &Tensor, diagonal: &Tensor) -> Result<Tensor> {
    same_dtype(x, diagonal)?;
    let [batch @ .., rows, columns] = x.shape() else { bail!("shape {:?} holds no matrices", x.shape()) };
    let fits = diagonal.shape().split_last() == Some((rows.min(columns), batch));
    ensure!(fits, "shape {:?} is not that of the diagonal of {:?}", diagonal.shape(), x.shape());
    let mut strides = strides_of(x.shape());
    strides.truncate(batch.len());
    strides.push(columns.wrapping_add(1) as isize);
    paste(x, diagonal, 0, &strides)
}
