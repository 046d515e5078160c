//! Fills in the zeros that a sparse constant leaves out.

use itertools::Itertools;
use litemill_ir::{Result, Tensor, ensure};

use super::damaged;
use crate::schema::{DimensionType, SparseIndexVector, SparsityParameters};

const MAX_DENSE_BYTES: usize = 1 << 30;

/// The tensor of `sizes` of which `stored` has the elements that `sparsity` lists.
pub(super) fn densify(stored: &Tensor, sizes: &[usize], sparsity: &SparsityParameters) -> Result<Tensor> {
    let (width, count) = (stored.dtype().size(), sizes.iter().product::<usize>());
    ensure!(count <= MAX_DENSE_BYTES / width, "a sparse tensor unfolds past the limit of {MAX_DENSE_BYTES} bytes");
    let positions = positions(sizes, sparsity, count).filter(|positions| positions.len() <= stored.len());
    let positions = positions.ok_or_else(|| damaged("a sparse tensor's indices don't fit its shape"))?;
    let mut dense = vec![0; count * width];
    for (position, element) in positions.into_iter().zip(stored.bytes().chunks(width)) {
        dense[position * width..][..width].copy_from_slice(element);
    }
    Ok(Tensor::from_bytes(stored.dtype(), sizes, dense.into())?)
}

/// Where each stored element lies among the `count` of the dense tensor.
fn positions(sizes: &[usize], sparsity: &SparsityParameters, count: usize) -> Option<Vec<usize>> {
    let SparsityParameters { traversal_order, block_map, dim_metadata } = sparsity;
    let levels = sizes.len() + block_map.len();
    if count == 0 || block_map.len() > sizes.len() || [traversal_order.len(), dim_metadata.len()] != [levels; 2] {
        return None;
    }
    // The size and the stride of each axis, counted in blocks, and then of each axis of a block.
    let mut axes =
        (0..sizes.len()).map(|axis| (sizes[axis], sizes[axis + 1..].iter().product::<usize>())).collect_vec();
    for &axis in block_map {
        let level = traversal_order.iter().position(|&listed| listed as usize == axes.len())?;
        let (block, (size, stride)) = (dim_metadata[level].dense_size as usize, *axes.get(axis as usize)?);
        axes[axis as usize] = (size.checked_div(block).filter(|&blocks| blocks > 0)?, stride * block);
        axes.push((block, stride));
    }
    let mut positions = vec![0];
    for (&axis, level) in traversal_order.iter().zip(dim_metadata) {
        let (size, stride) = *axes.get(axis as usize)?;
        let (segments, indices) = (numbers(&level.array_segments), numbers(&level.array_indices));
        let mut next = Vec::new();
        for (at, &start) in positions.iter().enumerate() {
            if level.format == DimensionType::DENSE {
                next.extend((0..size).map(|index| start + index * stride));
            } else {
                for &index in indices.get(*segments.get(at)?..*segments.get(at + 1)?)? {
                    next.push(start + Some(index).filter(|&index| index < size)? * stride);
                }
            }
            if next.len() > count {
                return None;
            }
        }
        positions = next;
    }
    positions.iter().all(|&position| position < count).then_some(positions)
}

fn numbers(vector: &SparseIndexVector) -> Vec<usize> {
    match vector {
        SparseIndexVector::None => Vec::new(),
        SparseIndexVector::Int32(vector) => vector.values.iter().map(|&number| number as usize).collect(),
        SparseIndexVector::Uint16(vector) => vector.values.iter().map(|&number| number.into()).collect(),
        SparseIndexVector::Uint8(vector) => vector.values.iter().map(|&number| number.into()).collect(),
    }
}
