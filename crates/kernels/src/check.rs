//! Validation that every kernel shares.

use litemill_tensor::{DType, Error, Result, Sizes, Tensor};

/// Kernels refuse to make a tensor of more bytes than this.
pub const MAX_RESULT_BYTES: u64 = 8 << 30;

macro_rules! bail {
    ($($message:tt)*) => { return Err(litemill_tensor::Error(format!($($message)*))) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            bail!($($message)*);
        }
    };
}

/// The product of `sizes`. It saturates, since an empty tensor's other sizes can be anything.
pub(crate) fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// The element count of a result, if it is within the limit.
pub(crate) fn result_len(dtype: DType, shape: &[usize]) -> Result<usize> {
    let count = product(shape);
    ensure!(
        (count as u64).saturating_mul(dtype.size() as u64) <= MAX_RESULT_BYTES,
        "a {dtype} tensor of shape {shape:?} is larger than the limit of {} GiB",
        MAX_RESULT_BYTES >> 30
    );
    Ok(count)
}

/// An empty vector with room for a tensor of `shape`, each of whose elements takes `per_element` items.
fn reserve<T>(dtype: DType, shape: &[usize], per_element: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(result_len(dtype, shape)?.saturating_mul(per_element))
        .map_err(|_| Error(format!("there is no memory for a {dtype} tensor of shape {shape:?}")))?;
    Ok(items)
}

/// An empty vector with room for one item for each element of a result.
pub(crate) fn room_for<T>(dtype: DType, shape: &[usize]) -> Result<Vec<T>> {
    reserve(dtype, shape, 1)
}

/// An empty vector with room for the bytes of a result.
pub(crate) fn room_for_bytes(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    reserve(dtype, shape, dtype.size())
}

/// `value` for each element of a result.
pub(crate) fn filled<T: Clone>(value: T, dtype: DType, shape: &[usize]) -> Result<Vec<T>> {
    let mut items = room_for(dtype, shape)?;
    items.resize(product(shape), value);
    Ok(items)
}

pub(crate) fn same_dtype(x: &Tensor, y: &Tensor) -> Result<DType> {
    ensure!(x.dtype() == y.dtype(), "the operands' types differ: {} and {}", x.dtype(), y.dtype());
    Ok(x.dtype())
}

pub(crate) fn float_dtype(x: &Tensor) -> Result<DType> {
    ensure!(x.dtype().is_float(), "expected floats, found {}", x.dtype());
    Ok(x.dtype())
}

pub(crate) fn axis_size(x: &Tensor, axis: usize) -> Result<usize> {
    x.shape().get(axis).copied().ok_or_else(|| Error(format!("shape {:?} has no axis {axis}", x.shape())))
}

/// The size of the last axis.
pub(crate) fn row_len(x: &Tensor) -> Result<usize> {
    axis_size(x, x.rank().saturating_sub(1))
}

/// For each of `rank` axes, whether it is among `axes`, which must be distinct.
pub(crate) fn axis_mask(axes: &[usize], rank: usize) -> Result<Vec<bool>> {
    let mut mask = vec![false; rank];
    for &axis in axes {
        ensure!(axis < rank && !mask[axis], "{axes:?} are not distinct axes of a tensor of rank {rank}");
        mask[axis] = true;
    }
    Ok(mask)
}

pub(crate) fn one_per_axis<T>(what: &str, values: &[T], x: &Tensor) -> Result<()> {
    ensure!(values.len() == x.rank(), "{} {what} do not fit shape {:?}", values.len(), x.shape());
    Ok(())
}

/// `shape` with another `size` at `axis`.
pub(crate) fn resized(shape: &[usize], axis: usize, size: usize) -> Sizes {
    let mut shape = Sizes::from_slice(shape);
    shape[axis] = size;
    shape
}

/// The elements of an integer tensor.
pub fn integers(x: &Tensor) -> Result<Vec<i64>> {
    ensure!(x.dtype().is_integer(), "expected integers, found {}", x.dtype());
    x.to_i64s()
}

/// The elements of an integer tensor, none of which may be negative.
pub fn naturals(x: &Tensor) -> Result<Vec<usize>> {
    let natural = |value| usize::try_from(value).map_err(|_| Error(format!("expected a size, found {value}")));
    integers(x)?.into_iter().map(natural).collect()
}
