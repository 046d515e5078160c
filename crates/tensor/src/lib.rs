//! Element types and tensors, in memory or mapped from a file.

mod dtype;
mod element;
mod expansion;
mod mapped;
mod npy;
mod tensor;

pub use bytes::Bytes;
pub use dtype::DType;
pub use element::{Bool, Element};
pub use expansion::{expands_too_far, max_expansion};
pub use half::{bf16, f16};
pub use mapped::MappedFile;
pub use npy::{read_npy, read_npz, write_npy, write_npz};
pub use num_complex::{Complex32, Complex64};
pub use tensor::{Sizes, Tensor, element_count};

/// Why a tensor could not be made or computed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;
