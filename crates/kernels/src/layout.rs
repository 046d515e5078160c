//! Kernels that rearrange one tensor's elements.

use litemill_tensor::{Bytes, DType, Error, Result, Sizes, Tensor};

use crate::check::{axis_mask, one_per_axis, product};
use crate::strided::{broadcast_strides, copy_view, strides_of};

/// Gives `x` a new shape, one of whose sizes may be -1.
pub fn reshape(x: &Tensor, shape: &[i64]) -> Result<Tensor> {
    let known: Sizes = shape.iter().filter_map(|&size| usize::try_from(size).ok()).collect();
    let open = shape.iter().filter(|&&size| size == -1).count();
    ensure!(open <= 1 && known.len() + open == shape.len(), "{shape:?} is not a shape");
    // As in TensorFlow, sizes of zero are left out on both sides, so that an empty batch can be reshaped.
    let nonzero = |sizes: &[usize]| product(&sizes.iter().map(|&size| size.max(1)).collect::<Sizes>());
    let missing = if known.contains(&0) { nonzero(x.shape()) } else { x.len() } / nonzero(&known);
    x.reshaped(&shape.iter().map(|&size| usize::try_from(size).unwrap_or(missing)).collect::<Sizes>())
}

/// Inserts axes of size one at the positions `axes` of the result.
pub fn expand_dims(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let mut sizes = x.shape().iter().copied();
    let is_new = axis_mask(axes, x.rank() + axes.len())?;
    x.reshaped(&is_new.into_iter().filter_map(|new| if new { Some(1) } else { sizes.next() }).collect::<Sizes>())
}

/// Removes `axes`, each of size one.
pub fn squeeze(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let removed = axis_mask(axes, x.rank())?;
    ensure!(axes.iter().all(|&axis| x.shape()[axis] == 1), "cannot squeeze axes {axes:?} of shape {:?}", x.shape());
    x.reshaped(&x.shape().iter().zip(removed).filter_map(|(&size, gone)| (!gone).then_some(size)).collect::<Sizes>())
}

/// Axis `i` of the result is axis `permutation[i]` of `x`. If only axes of size one move, the storage is shared.
pub fn transpose(x: &Tensor, permutation: &[usize]) -> Result<Tensor> {
    one_per_axis("axes", permutation, x)?;
    axis_mask(permutation, x.rank())?;
    let strides = strides_of(x.shape());
    let (shape, strides): (Sizes, Vec<isize>) =
        permutation.iter().map(|&axis| (x.shape()[axis], strides[axis])).unzip();
    copy_view(x, 0, &shape, &strides)
}

/// Moves axis `from` to position `to`. Both must be axes of `x`.
pub(crate) fn move_axis(x: &Tensor, from: usize, to: usize) -> Result<Tensor> {
    let mut permutation: Vec<usize> = (0..x.rank()).filter(|&axis| axis != from).collect();
    permutation.insert(to, from);
    transpose(x, &permutation)
}

/// The shape that tensors of shapes `a` and `b` broadcast to.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Sizes> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Sizes::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*size == other || *size == 1 || other == 1, "shapes {a:?} and {b:?} do not broadcast");
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

/// Repeats `x` along its missing axes and those of size one.
pub fn broadcast(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    if x.shape() == shape {
        return Ok(x.clone());
    }
    ensure!(*broadcast_shapes(x.shape(), shape)? == *shape, "cannot broadcast {:?} to {shape:?}", x.shape());
    copy_view(x, 0, shape, &broadcast_strides(x.shape(), shape.len()))
}

/// Zeros, or empty strings.
pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let zero = match dtype {
        DType::Str => Tensor::from_strings(&[], vec![Bytes::new()]),
        _ => Tensor::from_i64s(dtype, &[], [0]),
    };
    broadcast(&zero?, shape)
}

/// Repeats the whole of `x`, `multiples[i]` times along axis `i`.
pub fn tile(x: &Tensor, multiples: &[usize]) -> Result<Tensor> {
    one_per_axis("multiples", multiples, x)?;
    let pairs = || multiples.iter().zip(x.shape());
    let view: Sizes = pairs().flat_map(|(&multiple, &size)| [multiple, size]).collect();
    let strides: Vec<isize> = strides_of(x.shape()).into_iter().flat_map(|stride| [0, stride]).collect();
    let shape: Sizes = pairs().map(|(multiple, &size)| multiple.saturating_mul(size)).collect();
    copy_view(x, 0, &view, &strides)?.reshaped(&shape)
}

/// The offset of the element at `position`. It means nothing if the tensor is empty.
pub(crate) fn offset_of(position: &[usize], strides: &[isize]) -> usize {
    position.iter().zip(strides).fold(0, |sum, (&at, &stride)| sum.wrapping_add(at.wrapping_mul(stride as usize)))
}

/// Python's `x[begin:end:step]` on every axis.
pub fn slice(x: &Tensor, begin: &[i64], end: &[i64], step: &[i64]) -> Result<Tensor> {
    [begin, end, step].iter().try_for_each(|bounds| one_per_axis("bounds", bounds, x))?;
    ensure!(!step.contains(&0), "a slice's step cannot be zero");
    let (first, shape): (Sizes, Sizes) =
        (0..x.rank()).map(|axis| slice_extent(x.shape()[axis], begin[axis], end[axis], step[axis])).unzip();
    let strides = strides_of(x.shape());
    let steps: Vec<isize> =
        strides.iter().zip(step).map(|(stride, &step)| stride.wrapping_mul(step as isize)).collect();
    copy_view(x, offset_of(&first, &strides), &shape, &steps)
}

/// The first index, and how many there are, in `begin:end:step` on an axis of `size`.
fn slice_extent(size: usize, begin: i64, end: i64, step: i64) -> (usize, usize) {
    let (size, step) = (size as i128, i128::from(step));
    let (least, greatest) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let resolve = |bound: i64| (i128::from(bound) + if bound < 0 { size } else { 0 }).clamp(least, greatest);
    let span = (resolve(end) - resolve(begin)) * step.signum();
    (resolve(begin).max(0) as usize, (span.max(0) as u128).div_ceil(step.unsigned_abs()) as usize)
}

/// The block of `shape` at `begin`, which must lie inside `x`.
pub fn block(x: &Tensor, begin: &[usize], shape: &[usize]) -> Result<Tensor> {
    one_per_axis("offsets", begin, x)?;
    one_per_axis("sizes", shape, x)?;
    let fits = (0..x.rank()).all(|axis| begin[axis].checked_add(shape[axis]).is_some_and(|end| end <= x.shape()[axis]));
    ensure!(fits, "a block of shape {shape:?} at {begin:?} lies outside shape {:?}", x.shape());
    let strides = strides_of(x.shape());
    copy_view(x, offset_of(begin, &strides), shape, &strides)
}

/// As [`block`], but a size of -1 reaches the end of its axis.
pub fn dynamic_slice(x: &Tensor, begin: &[usize], sizes: &[i64]) -> Result<Tensor> {
    one_per_axis("offsets", begin, x)?;
    one_per_axis("sizes", sizes, x)?;
    let resolve = |(axis, &size): (usize, &i64)| match size {
        -1 => Ok(x.shape()[axis].saturating_sub(begin[axis])),
        _ => usize::try_from(size).map_err(|_| Error(format!("a slice cannot have size {size}"))),
    };
    block(x, begin, &sizes.iter().enumerate().map(resolve).collect::<Result<Sizes>>()?)
}

/// Reverses the order of the elements along each of `axes`.
pub fn reverse(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let bounds = |reversed| if reversed { (-1, i64::MIN, -1) } else { (0, i64::MAX, 1) };
    let (begin, end, step): (Vec<_>, Vec<_>, Vec<_>) = axis_mask(axes, x.rank())?.into_iter().map(bounds).collect();
    slice(x, &begin, &end, &step)
}

/// The same bytes as another type. A narrower one adds a last axis; a wider one consumes it.
pub fn bitcast(x: &Tensor, to: DType) -> Result<Tensor> {
    let from = x.dtype();
    let mut shape = Sizes::from_slice(x.shape());
    if to.size() < from.size() {
        shape.push(from.size() / to.size());
    } else if to.size() > from.size() {
        ensure!(shape.pop() == Some(to.size() / from.size()), "cannot read {from}{:?} as {to}", x.shape());
    }
    x.reinterpreted(to, &shape)
}
