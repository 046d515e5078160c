//! XLA's general gather, and the arithmetic on indices that its scatter shares.

use itertools::Itertools;

use super::general::other_axes;
use super::{Builder, Expr};
use crate::ops::*;
use crate::{DType, Result, Value, ensure};

/// Which axes of a gather's tensors play which part.
#[derive(Debug, Clone)]
pub struct GatherAxes {
    /// The axes of the result that run within a slice.
    pub offset: Vec<usize>,
    /// The axes of a slice that have size one, and are dropped.
    pub collapsed: Vec<usize>,
    /// The operand's axis for each coordinate of an index.
    pub indexed: Vec<usize>,
    /// The axes of the operand, and those of the indices, along which both run together.
    pub batching: [Vec<usize>; 2],
    /// The axis of the indices that holds those coordinates. It may be one past the last.
    pub index_vector: usize,
}

impl Builder<'_> {
    /// `indices` with the coordinates of each, which lie along `axis` or are alone if that is its rank, last.
    pub fn index_vectors(&mut self, indices: Value, axis: usize) -> Result<Value> {
        match self.known_rank(indices)? {
            rank if rank == axis => self.expand_dims(indices, [axis]),
            rank => self.move_axis(indices, axis, rank.saturating_sub(1)),
        }
    }

    /// Integers of any type as int32, each moved into `0..=greatest`, which is int32 too.
    pub fn clamp_indices(&mut self, indices: Value, greatest: Value) -> Result<Value> {
        let wide = match self.dtype(indices) {
            dtype @ (DType::I64 | DType::U64) => dtype,
            DType::U32 => DType::I64,
            _ => DType::I32,
        };
        self.emit(indices.cast(wide).minimum(greatest.cast(wide)).maximum(0).cast(DType::I32))
    }

    /// The positions of blocks' elements, if the `axes` of `x` were merged into one.
    ///
    /// The last axis of `starts` has a coordinate for each of `axes`, and `lengths` has one entry for every axis of `x`.
    /// In place of that last axis, the result has those of `axes` along which a block is not of length one: it names them.
    pub fn block_positions(
        &mut self,
        x: Value,
        starts: Value,
        axes: &[usize],
        lengths: &[Expr],
    ) -> Result<(Value, Vec<usize>)> {
        let batch_rank = self.known_rank(starts)?.saturating_sub(1);
        let stride = |at: usize| Expr::product(axes[at + 1..].iter().map(|&axis| x.size(axis)));
        let first = match axes.len() {
            1 => self.squeeze(starts, [batch_rank])?,
            count => {
                let strides = self.vector((0..count).map(stride).collect_vec())?;
                let terms = self.emit(starts * strides)?;
                self.reduce(Reduction::Sum, terms, [batch_rank], false)?
            }
        };
        let long = axes.iter().positions(|&axis| lengths[axis].fixed(self) != Some(1)).collect_vec();
        let mut offsets = Expr::Int(0);
        for (done, &at) in long.iter().enumerate() {
            let steps = self.iota(lengths[axes[at]].clone())?;
            offsets = self.expand_dims(steps, 1..long.len() - done)? * stride(at) + offsets;
        }
        let first = self.expand_dims(first, batch_rank..batch_rank + long.len())?;
        Ok((self.emit(first + offsets)?, long.into_iter().map(|at| axes[at]).collect()))
    }

    /// The slice of `sizes` at each of `indices`, which are clamped so that it fits.
    pub fn gather_general(&mut self, x: Value, indices: Value, sizes: &[Expr], axes: &GatherAxes) -> Result<Value> {
        let GatherAxes { offset, collapsed, indexed, batching: [shared, shared_indices], index_vector } = axes;
        let rank = self.known_rank(x)?;
        ensure!(sizes.len() == rank, "a slice of {} axes does not fit rank {rank}", sizes.len());
        ensure!(shared.len() == shared_indices.len(), "the batching axes don't pair up");
        let plain = other_axes(rank, &[&shared[..], indexed].concat())?;
        let kept = other_axes(rank, &[&shared[..], collapsed].concat())?;

        // The shared axes go first in both, and the indexed ones become one, where the first of them stands.
        let indices = self.index_vectors(indices, *index_vector)?;
        let batch_rank = self.known_rank(indices)? - 1;
        let shared_indices = shared_indices.iter().map(|&axis| axis - usize::from(axis > *index_vector)).collect_vec();
        let own_indices = other_axes(batch_rank, &shared_indices)?;
        let indices = self.transpose(indices, [&shared_indices[..], &own_indices, &[batch_rank]].concat())?;
        let room = self.vector(indexed.iter().map(|&axis| x.size(axis) - sizes[axis].clone()).collect_vec())?;
        let starts = self.clamp_indices(indices, room)?;
        let (positions, long) = self.block_positions(x, starts, indexed, sizes)?;

        let (before, after) = plain.split_at(plain.partition_point(|axis| Some(axis) < indexed.iter().min()));
        let block = (0..rank).map(|axis| if plain.contains(&axis) { sizes[axis].clone() } else { x.size(axis) });
        let x = self.dynamic_slice(x, vec![0; rank], block.collect_vec())?;
        let rows = self.transpose(x, [shared, before, indexed, after].concat())?;
        let lengths = |axes: &[usize]| axes.iter().map(|&axis| x.size(axis)).collect_vec();
        let rows = self.reshape(
            rows,
            [lengths(shared), lengths(before), vec![Expr::product(lengths(indexed))], lengths(after)].concat(),
        )?;
        let slices =
            self.apply(Gather { axis: shared.len() + before.len(), batch_dims: shared.len() }, &[rows, positions])?;

        ensure!(offset.len() == kept.len(), "the result has {} axes of a slice, not {}", kept.len(), offset.len());
        let batch_places = other_axes(batch_rank + kept.len(), offset)?;
        let of_batch = |axes: &[usize]| axes.iter().map(|&axis| Some(batch_places[axis])).collect_vec();
        let of_slice =
            |axes: &[usize]| axes.iter().map(|axis| Some(offset[kept.binary_search(axis).ok()?])).collect_vec();
        let places =
            [of_batch(&shared_indices), of_slice(before), of_batch(&own_indices), of_slice(&long), of_slice(after)]
                .concat();
        let slices = self.squeeze(slices, places.iter().positions(Option::is_none))?;
        let places = places.into_iter().flatten().collect_vec();
        let slices = self.transpose(slices, (0..places.len()).sorted_by_key(|&axis| places[axis]))?;
        self.expand_dims(slices, other_axes(batch_rank + kept.len(), &places)?)
    }
}
