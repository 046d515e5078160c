//! Copies of strided views, which is what transposing, slicing, broadcasting and reversing come to.

use std::mem::MaybeUninit;

use litemill_tensor::{Result, Tensor};
use rayon::prelude::*;

use crate::assemble::Assembly;
use crate::check::{product, room_for};

/// The side of the squares that a transposition moves: a cache line of four-byte elements.
const TILE: usize = 16;
/// Rows of the result that a transposition fills together, so that it reads several cache lines of each source page.
const BAND: usize = 128;
/// Elements worth handing to another thread.
const TASK: usize = 1 << 20;

/// One axis of a walk through `N` tensors at once.
#[derive(Clone, Copy)]
pub(crate) struct Axis<const N: usize> {
    pub size: usize,
    pub strides: [isize; N],
}

/// The distance between neighbours on each axis of a row-major tensor. An empty tensor's mean nothing.
pub(crate) fn strides_of(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

/// The strides that read a tensor of `shape` as if broadcast to `rank` axes.
pub(crate) fn broadcast_strides(shape: &[usize], rank: usize) -> Vec<isize> {
    let own = shape.iter().zip(strides_of(shape)).map(|(&size, stride)| if size == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - shape.len()).chain(own).collect()
}

/// The fewest axes that walk a non-empty `shape` in the same order: the outer ones, and the innermost.
pub(crate) fn merge_axes<const N: usize>(shape: &[usize], strides: [&[isize]; N]) -> (Vec<Axis<N>>, Axis<N>) {
    let mut axes: Vec<Axis<N>> = Vec::new();
    for (index, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != 1) {
        let strides = strides.map(|strides| strides[index]);
        match axes.last_mut() {
            Some(outer) if outer.strides == strides.map(|stride| stride * size as isize) => {
                *outer = Axis { size: outer.size * size, strides };
            }
            _ => axes.push(Axis { size, strides }),
        }
    }
    let inner = axes.pop().unwrap_or(Axis { size: 1, strides: [1; N] });
    (axes, inner)
}

/// Calls `visit` with the offsets of every position of `axes`, none of them empty, in row-major order.
pub(crate) fn walk<const N: usize>(axes: &[Axis<N>], start: [usize; N], visit: &mut dyn FnMut([usize; N])) {
    let mut position = vec![0; axes.len()];
    let mut offsets = start;
    'next: loop {
        visit(offsets);
        for (axis, index) in axes.iter().zip(&mut position).rev() {
            let wraps = *index + 1 == axis.size;
            let steps = if wraps { -(*index as isize) } else { 1 };
            *index = index.wrapping_add_signed(steps);
            offsets = std::array::from_fn(|n| offsets[n].wrapping_add_signed(steps.wrapping_mul(axis.strides[n])));
            if !wraps {
                continue 'next;
            }
        }
        return;
    }
}

/// The tensor of `shape` whose element at `i` is element `start + i · strides` of `x`, which the caller has checked
/// to be in range.
pub(crate) fn copy_view(x: &Tensor, start: usize, shape: &[usize], strides: &[isize]) -> Result<Tensor> {
    if shape.contains(&0) {
        return Assembly::new(x.dtype(), shape)?.finish();
    }
    crate::check::result_len(x.dtype(), shape)?;
    let (mut axes, inner) = merge_axes(shape, [strides]);
    if axes.is_empty() && inner.strides == [1] {
        return x.flat_slice(start..start + inner.size)?.reshaped(shape);
    }
    axes.push(inner);
    match x.dtype().size() {
        1 => copy_cells::<1>(x, start, shape, &axes),
        2 => copy_cells::<2>(x, start, shape, &axes),
        4 => copy_cells::<4>(x, start, shape, &axes),
        8 => copy_cells::<8>(x, start, shape, &axes),
        16 => copy_cells::<16>(x, start, shape, &axes),
        _ => {
            let mut strings = Assembly::new(x.dtype(), shape)?;
            walk(&axes, [start], &mut |[at]| strings.push(x, at, 1));
            strings.finish()
        }
    }
}

fn copy_cells<const N: usize>(x: &Tensor, start: usize, shape: &[usize], axes: &[Axis<1>]) -> Result<Tensor> {
    let (source, _) = x.bytes().as_chunks::<N>();
    let count = product(shape);
    let mut cells = room_for::<[u8; N]>(x.dtype(), shape)?;
    let target = &mut cells.spare_capacity_mut()[..count];

    let Axis { size, strides: [stride] } = axes[0];
    let row = count / size;
    let rows_per_task = TASK.div_ceil(row).next_multiple_of(if stride == 1 { BAND } else { 1 });
    let fill_task = |(task, target): (usize, &mut [MaybeUninit<[u8; N]>])| {
        let mut axes = axes.to_vec();
        axes[0].size = target.len() / row;
        fill(source, start.wrapping_add_signed((task * rows_per_task) as isize * stride), &axes, target);
    };
    if rows_per_task >= size {
        fill_task((0, target));
    } else {
        target.par_chunks_mut(rows_per_task * row).enumerate().for_each(fill_task);
    }
    // SAFETY: the tasks partition the first `count` cells, and `fill` writes every cell that it is given.
    unsafe { cells.set_len(count) };
    Tensor::from_bytes(x.dtype(), shape, cells.into_flattened().into())
}

/// Writes all of `target`, which has one cell for each position of `axes`.
fn fill<T: Copy>(source: &[T], start: usize, axes: &[Axis<1>], target: &mut [MaybeUninit<T>]) {
    let sizes: Vec<usize> = axes.iter().map(|axis| axis.size).collect();
    let with_target = |(axis, to): (&Axis<1>, isize)| Axis { size: axis.size, strides: [axis.strides[0], to] };
    let mut outer: Vec<Axis<2>> = axes.iter().zip(strides_of(&sizes)).map(with_target).collect();
    let Some(Axis { size: width, strides: [step, _] }) = outer.pop() else { return };

    if let Some(contiguous) = outer.iter().position(|axis| axis.strides[0] == 1).filter(|_| step > 1) {
        let Axis { size: height, strides: [_, pitch] } = outer.remove(contiguous);
        let plane = Plane { height, width, source_pitch: step as usize, target_pitch: pitch as usize };
        return walk(&outer, [start, 0], &mut |[from, to]| plane.transpose(&source[from..], &mut target[to..]));
    }
    walk(&outer, [start, 0], &mut |[from, to]| {
        let row = &mut target[to..to + width];
        match step {
            0 => row.fill(MaybeUninit::new(source[from])),
            1 => _ = row.write_copy_of_slice(&source[from..from + width]),
            _ => {
                for (index, cell) in row.iter_mut().enumerate() {
                    cell.write(source[from.wrapping_add_signed(index as isize * step)]);
                }
            }
        }
    });
}

/// A matrix of the result whose columns are contiguous in the source.
struct Plane {
    height: usize,
    width: usize,
    source_pitch: usize,
    target_pitch: usize,
}

impl Plane {
    fn transpose<T: Copy>(&self, source: &[T], target: &mut [MaybeUninit<T>]) {
        let mut tile = [[source[0]; TILE]; TILE];
        for band in (0..self.height).step_by(BAND) {
            for left in (0..self.width).step_by(TILE) {
                for top in (band..self.height.min(band + BAND)).step_by(TILE) {
                    let source = &source[left * self.source_pitch + top..];
                    let target = &mut target[top * self.target_pitch + left..];
                    let (height, width) = (TILE.min(self.height - top), TILE.min(self.width - left));
                    if (height, width) == (TILE, TILE) {
                        self.move_tile(source, &mut tile, target);
                    } else {
                        self.move_edge(source, height, width, target);
                    }
                }
            }
        }
    }

    /// Goes through `tile` so that each cache line is used at once: with a pitch that is a power of two, the lines
    /// of a column would evict each other.
    fn move_tile<T: Copy>(&self, source: &[T], tile: &mut [[T; TILE]; TILE], target: &mut [MaybeUninit<T>]) {
        for (index, column) in tile.iter_mut().enumerate() {
            column.copy_from_slice(&source[index * self.source_pitch..][..TILE]);
        }
        for row in 0..TILE {
            for (cell, column) in target[row * self.target_pitch..][..TILE].iter_mut().zip(&*tile) {
                cell.write(column[row]);
            }
        }
    }

    fn move_edge<T: Copy>(&self, source: &[T], height: usize, width: usize, target: &mut [MaybeUninit<T>]) {
        for row in 0..height {
            for (column, cell) in target[row * self.target_pitch..][..width].iter_mut().enumerate() {
                cell.write(source[column * self.source_pitch + row]);
            }
        }
    }
}
