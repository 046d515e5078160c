//! Files that tensors borrow their bytes from.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

/// Releasing interrupts the other threads, which a few pages are not worth.
#[cfg(unix)]
const LEAST_RELEASED_BYTES: usize = 64 << 10;

/// A file mapped read-only. Its pages count as the process's memory only between use and [`release`](Self::release).
#[derive(Debug, Clone)]
pub struct MappedFile(Arc<Mmap>);

impl MappedFile {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the map is only read, as plain bytes. As with every mapping, the file must not be cut short meanwhile.
        Ok(Self(Arc::new(unsafe { Mmap::map(file) }?)))
    }

    /// The whole file. Slices of it keep the map alive.
    pub fn bytes(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// Hands the pages under `part` back to the system, if it lies in this file. They load again when next read.
    pub fn release(&self, part: &[u8]) {
        #[cfg(unix)]
        if part.len() >= LEAST_RELEASED_BYTES && self.0.as_ptr_range().contains(&part.as_ptr()) {
            let offset = part.as_ptr().addr() - self.0.as_ptr().addr();
            // SAFETY: dropping clean pages of a shared, read-only file mapping changes no byte that a reader sees.
            // The call is only advice, so its failure is of no consequence.
            let _ = unsafe { self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, part.len()) };
        }
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
