//! Tensors put together from runs of other tensors' elements, whatever their type.

use litemill_tensor::{Bytes, DType, Result, Sizes, Tensor};

use crate::check::{room_for, room_for_bytes};
use crate::strided::{merge_axes, strides_of, walk};

/// A tensor in the making. Callers check that their sources have its type, and that runs are in range.
pub(crate) struct Assembly {
    dtype: DType,
    shape: Sizes,
    elements: Elements,
}

enum Elements {
    Fixed(Vec<u8>),
    Strings(Vec<Bytes>),
}

impl Assembly {
    pub(crate) fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        let elements = match dtype {
            DType::Str => Elements::Strings(room_for(dtype, shape)?),
            _ => Elements::Fixed(room_for_bytes(dtype, shape)?),
        };
        Ok(Self { dtype, shape: shape.into(), elements })
    }

    /// Makes a tensor with `fill`, which is not called if there is nothing to fill.
    pub(crate) fn build(dtype: DType, shape: &[usize], fill: impl FnOnce(&mut Self)) -> Result<Tensor> {
        let mut assembly = Self::new(dtype, shape)?;
        if !shape.contains(&0) {
            fill(&mut assembly);
        }
        assembly.finish()
    }

    /// Appends `count` elements of `source`, from `start` on.
    pub(crate) fn push(&mut self, source: &Tensor, start: usize, count: usize) {
        let size = self.dtype.size();
        match &mut self.elements {
            Elements::Fixed(bytes) => bytes.extend_from_slice(&source.bytes()[start * size..][..count * size]),
            Elements::Strings(all) => all.extend_from_slice(&source.strings().unwrap_or_default()[start..][..count]),
        }
    }

    /// Replaces the elements from `at` on with `count` of `source`, from `start` on.
    fn overwrite(&mut self, at: usize, source: &Tensor, start: usize, count: usize) {
        let size = self.dtype.size();
        match &mut self.elements {
            Elements::Fixed(bytes) => {
                bytes[at * size..][..count * size].copy_from_slice(&source.bytes()[start * size..][..count * size]);
            }
            Elements::Strings(all) => {
                all[at..][..count].clone_from_slice(&source.strings().unwrap_or_default()[start..][..count]);
            }
        }
    }

    pub(crate) fn finish(self) -> Result<Tensor> {
        match self.elements {
            Elements::Fixed(bytes) => Tensor::from_bytes(self.dtype, &self.shape, bytes.into()),
            Elements::Strings(strings) => Tensor::from_strings(&self.shape, strings),
        }
    }
}

/// `base` with element `i` of `patch` at offset `start + i · strides`, which the caller has checked to be in range.
pub(crate) fn paste(base: &Tensor, patch: &Tensor, start: usize, strides: &[isize]) -> Result<Tensor> {
    if patch.is_empty() {
        return Ok(base.clone());
    }
    let (mut axes, inner) = merge_axes(patch.shape(), [&strides_of(patch.shape()), strides]);
    let run = if inner.strides == [1, 1] {
        inner.size
    } else {
        axes.push(inner);
        1
    };
    Assembly::build(base.dtype(), base.shape(), |result| {
        result.push(base, 0, base.len());
        walk(&axes, [0, start], &mut |[from, to]| result.overwrite(to, patch, from, run));
    })
}
