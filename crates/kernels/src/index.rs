//! Kernels that pick elements by index, or find the indices of elements.

use std::collections::HashMap;
use std::hash::Hash;

use litemill_tensor::{Complex64, DType, Error, Result, Sizes, Tensor};

use crate::assemble::Assembly;
use crate::check::{axis_size, integers, naturals, product, resized, room_for, row_len, same_dtype};
use crate::layout::move_axis;
use crate::strided::strides_of;
use crate::wide::load;
use crate::{Comparison, cast, compare, zeros};

fn in_range(index: i64, size: usize) -> Result<usize> {
    let valid = usize::try_from(index).ok().filter(|&index| index < size);
    valid.ok_or_else(|| Error(format!("index {index} is out of range for a size of {size}")))
}

/// The runs of `x` numbered `rows`, each of `run` elements, as a tensor of `shape`.
pub(crate) fn take_rows(x: &Tensor, rows: &[usize], run: usize, shape: &[usize]) -> Result<Tensor> {
    Assembly::build(x.dtype(), shape, |result| rows.iter().for_each(|row| result.push(x, row * run, run)))
}

/// Picks along `axis`. The first `batch_dims` axes of `x` and `indices` are shared.
pub fn gather(x: &Tensor, indices: &Tensor, axis: usize, batch_dims: usize) -> Result<Tensor> {
    let size = axis_size(x, axis)?;
    let shared = batch_dims <= axis && indices.shape().starts_with(&x.shape()[..batch_dims]);
    ensure!(shared, "shapes {:?} and {:?} do not share {batch_dims} batch axes", x.shape(), indices.shape());
    let shape = [&x.shape()[..axis], &indices.shape()[batch_dims..], &x.shape()[axis + 1..]].concat();
    if shape.contains(&0) {
        return zeros(x.dtype(), &shape);
    }
    let picks = integers(indices)?.into_iter().map(|index| in_range(index, size)).collect::<Result<Vec<_>>>()?;
    let (outer, run) = (product(&x.shape()[batch_dims..axis]), product(&x.shape()[axis + 1..]));
    Assembly::build(x.dtype(), &shape, |result| {
        for (batch, picks) in picks.chunks(product(&indices.shape()[batch_dims..])).enumerate() {
            for row in batch * outer..(batch + 1) * outer {
                picks.iter().for_each(|pick| result.push(x, (row * size + pick) * run, run));
            }
        }
    })
}

/// Coordinates into the leading axes of a tensor, resolved.
pub(crate) struct Picks {
    /// The number of each picked slice.
    pub rows: Vec<usize>,
    /// The elements in a slice.
    pub run: usize,
    /// The shape of all picked slices together.
    pub shape: Vec<usize>,
}

impl Picks {
    pub(crate) fn new(indices: &Tensor, target: &[usize]) -> Result<Self> {
        let depth = row_len(indices)?;
        ensure!(depth <= target.len(), "{depth} coordinates are too many for shape {target:?}");
        let outer = &indices.shape()[..indices.rank() - 1];
        let shape = [outer, &target[depth..]].concat();
        let coordinates = integers(indices)?;
        let mut rows = Vec::new();
        if !shape.contains(&0) {
            rows = room_for(DType::I64, outer)?;
            for pick in 0..product(outer) {
                let mut position = coordinates[pick * depth..][..depth].iter().zip(target);
                rows.push(position.try_fold(0usize, |row, (&index, &size)| {
                    in_range(index, size).map(|index| row.wrapping_mul(size).wrapping_add(index))
                })?);
            }
        }
        Ok(Self { rows, run: product(&target[depth..]), shape })
    }
}

/// The last axis of `indices` holds coordinates into the leading axes of `x`.
pub fn gather_nd(x: &Tensor, indices: &Tensor) -> Result<Tensor> {
    let picks = Picks::new(indices, x.shape())?;
    take_rows(x, &picks.rows, picks.run, &picks.shape)
}

/// Reverses the first `lengths[i]` elements along `axis`, for each `i` along `batch_axis`.
pub fn reverse_sequence(x: &Tensor, lengths: &Tensor, axis: usize, batch_axis: usize) -> Result<Tensor> {
    let (size, batch) = (axis_size(x, axis)?, axis_size(x, batch_axis)?);
    let lengths = naturals(lengths)?;
    let fits = axis != batch_axis && lengths.len() == batch && lengths.iter().all(|&length| length <= size);
    ensure!(fits, "the lengths do not fit axes {batch_axis} and {axis} of shape {:?}", x.shape());
    let strides = strides_of(x.shape());
    let (step, batch_step) = (strides[axis] as usize, strides[batch_axis] as usize);
    Assembly::build(x.dtype(), x.shape(), |result| {
        let run = step.min(batch_step);
        for at in (0..x.len()).step_by(run) {
            let (index, length) = (at / step % size, lengths[at / batch_step % batch]);
            let source = if index < length { length - 1 - index } else { index };
            result.push(x, at - index * step + source * step, run);
        }
    })
}

/// A new `axis` of size `depth` that holds the scalar `on` at each index and `off` elsewhere.
pub fn one_hot(indices: &Tensor, depth: usize, on: &Tensor, off: &Tensor, axis: usize) -> Result<Tensor> {
    ensure!(axis <= indices.rank(), "cannot insert axis {axis} into shape {:?}", indices.shape());
    let (on, off, hot) = (on.reshaped(&[])?, off.reshaped(&[])?, integers(indices)?);
    let rows = Assembly::build(same_dtype(&on, &off)?, &[indices.shape(), &[depth]].concat(), |result| {
        for index in hot {
            (0..depth).for_each(|at| result.push(if at as i64 == index { &on } else { &off }, 0, 1));
        }
    })?;
    move_axis(&rows, indices.rank(), axis)
}

/// The int64 coordinates `[count, rank]` of the elements that are not zero.
pub fn non_zero(x: &Tensor) -> Result<Tensor> {
    let mask = compare(Comparison::Ne, x, &zeros(x.dtype(), &[])?)?;
    let found = || mask.bytes().iter().enumerate().filter(|&(_, &set)| set != 0);
    let (shape, strides) = ([found().count(), x.rank()], strides_of(x.shape()));
    let mut coordinates = room_for(DType::I64, &shape)?;
    for (at, _) in found() {
        coordinates.extend(strides.iter().zip(x.shape()).map(|(&stride, size)| (at / stride as usize % size) as i64));
    }
    Tensor::new(&shape, coordinates)
}

/// A vector's distinct values in order of appearance, and each element's int32 position among them.
pub fn unique(x: &Tensor) -> Result<(Tensor, Tensor)> {
    ensure!(x.rank() == 1, "expected a vector, found shape {:?}", x.shape());
    let (firsts, positions) = if x.dtype().is_float() || x.dtype().is_complex() {
        // Adding zero makes -0 and 0 one key; the index keeps every NaN apart.
        let key =
            |(at, z): (usize, Complex64)| ((z.re + 0.0).to_bits(), (z.im + 0.0).to_bits(), z.is_nan().then_some(at));
        number_distinct(load(x)?.into_iter().enumerate().map(key))
    } else {
        number_distinct(element_keys(x)?.into_iter())
    };
    Ok((take_rows(x, &firsts, 1, &[firsts.len()])?, Tensor::vector(positions)))
}

/// Where each distinct key first appears, and each key's number among the distinct ones.
fn number_distinct<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> (Vec<usize>, Vec<i32>) {
    let (mut numbers, mut firsts) = (HashMap::new(), Vec::new());
    let number = |(at, key)| {
        *numbers.entry(key).or_insert_with(|| {
            firsts.push(at);
            (firsts.len() - 1) as i32
        })
    };
    let positions = keys.enumerate().map(number).collect();
    (firsts, positions)
}

/// Each element's bytes.
fn element_keys(x: &Tensor) -> Result<Vec<&[u8]>> {
    Ok(match x.dtype() {
        DType::Str => x.strings()?.iter().map(|string| &string[..]).collect(),
        dtype => x.bytes().chunks(dtype.size()).collect(),
    })
}

/// For each of `queries`, the element of `values` whose element of `keys` equals it, or else the scalar `default`.
pub fn table_find(keys: &Tensor, values: &Tensor, queries: &Tensor, default: &Tensor) -> Result<Tensor> {
    same_dtype(keys, queries)?;
    ensure!(keys.len() == values.len(), "a table has {} keys but {} values", keys.len(), values.len());
    let rows: HashMap<&[u8], usize> = element_keys(keys)?.into_iter().zip(0..).collect();
    let (default, wanted) = (default.reshaped(&[])?, element_keys(queries)?);
    Assembly::build(same_dtype(values, &default)?, queries.shape(), |result| {
        for key in wanted {
            match rows.get(key) {
                Some(&row) => result.push(values, row, 1),
                None => result.push(&default, 0, 1),
            }
        }
    })
}

/// The `k` greatest values along the last axis, descending, and their int32 indices. NaN is the greatest.
pub fn top_k(x: &Tensor, k: usize) -> Result<(Tensor, Tensor)> {
    let size = row_len(x)?;
    ensure!(k <= size && !x.dtype().is_complex(), "cannot take the top {k} of {size} {} values", x.dtype());
    let shape: Sizes = resized(x.shape(), x.rank() - 1, k);
    let picks = if x.dtype().is_float() {
        let orderable = |value: f64| if value.is_nan() { f64::INFINITY.to_bits() + 1 } else { value.abs().to_bits() };
        let rank = |value: f64| i128::from(orderable(value)) * if value < 0.0 { -1 } else { 1 };
        greatest_of_rows(&load(x)?.into_iter().map(rank).collect::<Vec<_>>(), size, k)
    } else {
        greatest_of_rows(&load(x)?, size, k)
    };
    let indices = Tensor::new(&shape, picks.iter().map(|pick| (pick % size) as i64).collect())?;
    Ok((take_rows(x, &picks, 1, &shape)?, cast(&indices, DType::I32)?))
}

fn greatest_of_rows(ranks: &[i128], size: usize, k: usize) -> Vec<usize> {
    let mut picks = Vec::new();
    for start in (0..ranks.len()).step_by(size.max(1)) {
        let mut row: Vec<usize> = (start..start + size).collect();
        row.sort_by_key(|&at| std::cmp::Reverse(ranks[at]));
        picks.extend_from_slice(&row[..k]);
    }
    picks
}
