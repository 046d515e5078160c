//! Makes tensors of the elements that text and bytecode store.

use litemill_ir::tensor::{Bool, Bytes, Sizes, element_count};
use litemill_ir::{Attr, AttrValue, DType, Error, Result, Tensor, Type, kernels};

use crate::Narrow;

/// How much memory the constants that one file writes as a single element may take together.
const MAX_SPLAT_BYTES: usize = 128 << 20;
const SMALL_BYTES: usize = 256;

/// Past that, such a constant is a dictionary with its element under this key, and its sizes under [`SPLAT_SHAPE`].
pub const SPLAT_ELEMENT: &str = "splat";
/// See [`SPLAT_ELEMENT`].
pub const SPLAT_SHAPE: &str = "shape";

/// The constants of one file.
#[derive(Default)]
pub(crate) struct Constants {
    splat_bytes: usize,
}

/// How the elements of a constant are held.
pub(crate) struct Storage {
    pub dtype: DType,
    pub shape: Sizes,
    pub narrow: Option<Narrow>,
}

impl Storage {
    /// Nothing, unless `ty` has a fixed shape and elements that a core type holds.
    pub(crate) fn of(ty: &Type) -> Option<Self> {
        match Narrow::of(ty) {
            Some((shape, narrow)) => Some(Self { dtype: narrow.holder(), shape: shape.sizes()?, narrow: Some(narrow) }),
            None => Some(Self { dtype: ty.dtype, shape: ty.shape.sizes().filter(|_| ty.is_tensor())?, narrow: None }),
        }
    }

    /// The elements that `bytes` hold, as a vector. Booleans may be packed, the first in the lowest bit.
    pub(crate) fn vector(&self, bytes: Bytes) -> Result<Tensor> {
        let count = element_count(&self.shape).unwrap_or(usize::MAX);
        if let Some(narrow) = self.narrow {
            let numbers: Vec<f64> = (0..=u8::MAX).map(|byte| narrow.decode(byte)).collect();
            return Ok(Tensor::from_f64s(
                self.dtype,
                &[bytes.len()],
                bytes.iter().map(|&byte| numbers[usize::from(byte)]),
            )?);
        }
        Ok(match self.dtype {
            DType::Bool if bytes.len() == count.div_ceil(8) => {
                Tensor::vector((0..count).map(|at| Bool::from(bytes[at / 8] >> (at % 8) & 1 == 1)).collect())
            }
            DType::Bool => Tensor::vector(bytes.iter().map(|&byte| Bool::from(byte != 0)).collect()),
            dtype => Tensor::from_bytes(dtype, &[bytes.len() / dtype.size()], bytes)?,
        })
    }
}

impl Constants {
    /// The constant of type `ty` that `bytes` hold, unless no core type holds its elements.
    pub(crate) fn of_bytes(&mut self, ty: &Type, bytes: Bytes) -> Result<Option<Attr>> {
        Storage::of(ty).map(|storage| self.filled(storage.vector(bytes)?, &storage.shape)).transpose()
    }

    /// A tensor of `shape` with the elements of `flat`, or with its one element throughout.
    pub(crate) fn filled(&mut self, flat: Tensor, shape: &[usize]) -> Result<Attr> {
        if flat.len() != 1 {
            return Ok(flat.reshaped(shape)?.to_attr());
        }
        let element = flat.reshaped(&[])?;
        let bytes = shape.iter().fold(flat.dtype().size(), |bytes, &size| bytes.saturating_mul(size));
        // The smallest are always written out, since they may be an operator's settings.
        if bytes > MAX_SPLAT_BYTES.saturating_sub(self.splat_bytes).max(SMALL_BYTES) {
            let entries = [(SPLAT_ELEMENT, element.to_attr()), (SPLAT_SHAPE, shape.to_vec().to_attr())];
            return Ok(Attr::Dict(entries.into_iter().collect()));
        }
        self.splat_bytes += bytes;
        Ok(kernels::broadcast(&element, shape)?.to_attr())
    }
}

/// The tensor of a `constant` that must have been written out.
pub(crate) fn written_out(constant: &Attr) -> Result<Tensor> {
    Tensor::from_attr(constant).ok_or_else(|| {
        Error::new(format!("splat constants pass the limit of {} MiB", MAX_SPLAT_BYTES >> 20))
            .help("broadcast a scalar")
    })
}
