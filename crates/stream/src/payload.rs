//! The parts of a file.

use litemill_ir::{Graph, Result, Tensor, Value, ensure};

/// Mapped weights pass through in pieces of this size, and smaller payloads are gathered up to it.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;

/// A run of bytes whose length is known before they are.
#[derive(Clone)]
pub enum Payload {
    /// Not strings.
    Ready(Tensor),
    /// A constant subgraph, whose result has `size` bytes.
    Deferred { value: Value, size: u64 },
    /// A constant of int4 elements, two to each of `size` bytes, the first in the low half.
    Nibbles { value: Value, size: u64 },
    /// A constant as `size` hexadecimal digits, two for each of its bytes.
    Digits { value: Value, size: u64 },
}

impl Payload {
    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self::Ready(Tensor::vector(bytes))
    }

    /// The bytes of the constant `value`.
    pub fn of(graph: &Graph, value: Value) -> Self {
        match graph.constant(value) {
            Some(tensor) => Self::Ready(tensor.clone()),
            None => Self::Deferred { value, size: graph.ty(value).byte_count().unwrap_or(0) as u64 },
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Ready(tensor) => tensor.bytes().len() as u64,
            Self::Deferred { size, .. } | Self::Nibbles { size, .. } | Self::Digits { size, .. } => *size,
        }
    }

    /// The same bytes, as payloads that threads can share out.
    pub(crate) fn divided(self) -> Vec<Self> {
        match self {
            Self::Ready(tensor) if tensor.bytes().len() > CHUNK_BYTES => chunks(&tensor).map(Self::Ready).collect(),
            whole => vec![whole],
        }
    }

    /// Calls `take` with its consecutive parts.
    pub fn stream(&self, graph: &Graph, mut take: impl FnMut(&Tensor) -> Result<()>) -> Result<()> {
        let mut size = 0;
        let mut counted = |part: &Tensor| {
            size += part.bytes().len() as u64;
            take(part)
        };
        match self {
            Self::Ready(tensor) => counted(tensor)?,
            Self::Deferred { value, .. } => graph.evaluate_in_bands(*value, counted)?,
            Self::Nibbles { value, .. } => {
                let pack = |pair: &[u8]| pair[0] & 0xf | pair.get(1).map_or(0, |high| high << 4);
                counted(&Tensor::vector(graph.evaluate(*value)?.bytes().chunks(2).map(pack).collect()))?;
            }
            Self::Digits { value, .. } => graph.evaluate_in_bands(*value, |band| {
                chunks(band).try_for_each(|chunk| {
                    let digits = hex::encode_upper(chunk.bytes());
                    chunk.release();
                    counted(&Tensor::vector(digits.into_bytes()))
                })
            })?,
        }
        ensure!(size == self.size(), "a constant came to {size} bytes, not {}", self.size());
        Ok(())
    }
}

/// The elements of `tensor`, a mebibyte at a time.
pub fn chunks(tensor: &Tensor) -> impl Iterator<Item = Tensor> {
    let step = CHUNK_BYTES / tensor.dtype().size();
    (0..tensor.len())
        .step_by(step)
        .filter_map(move |start| tensor.flat_slice(start..tensor.len().min(start + step)).ok())
}
