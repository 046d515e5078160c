//! Files that tensors borrow their bytes from.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use memmap2::Mmap;

/// Releasing interrupts the other threads, which a few pages are not worth.
#[cfg(unix)]
const LEAST_RELEASED_BYTES: usize = 64 << 10;
/// Nor is the start of a model, which is all of most.
const KEPT_BYTES: usize = 64 << 20;

/// A file mapped read-only. Its pages count as the process's memory only between use and [`release`](Self::release).
#[derive(Debug, Clone)]
pub struct MappedFile(Arc<Mapping>);

#[derive(Debug)]
struct Mapping {
    map: Mmap,
    /// Pages before this offset are never released.
    kept: AtomicUsize,
}

impl MappedFile {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the map is only read, as plain bytes. As with every mapping, the file must not be cut short meanwhile.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Self(Arc::new(Mapping { map, kept: AtomicUsize::new(KEPT_BYTES) })))
    }

    /// Notes that the model lies in `count` such files, which together should take no more memory than one.
    pub fn among(self, count: usize) -> Self {
        self.0.kept.store(KEPT_BYTES / count.max(1), Ordering::Relaxed);
        self
    }

    /// The whole file. Slices of it keep the map alive.
    pub fn bytes(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// Hands the pages under `part` back to the system, if it lies in this file. They load again when next read.
    pub fn release(&self, part: &[u8]) {
        #[cfg(unix)]
        if let Mapping { map, kept } = &*self.0
            && map.as_ptr_range().contains(&part.as_ptr())
        {
            let offset = part.as_ptr().addr() - map.as_ptr().addr();
            let start = offset.max(kept.load(Ordering::Relaxed));
            let length = (offset + part.len()).saturating_sub(start);
            if length < LEAST_RELEASED_BYTES {
                return;
            }
            // SAFETY: dropping clean pages of a shared, read-only file mapping changes no byte that a reader sees.
            // The call is only advice, so its failure is of no consequence.
            let _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, length) };
        }
    }

    /// Shows `visit` all of `part`, a piece at a time, and leaves little of it in memory.
    pub fn scan(&self, part: &[u8], mut visit: impl FnMut(&[u8])) {
        const PIECE_BYTES: usize = 4 << 20;
        for piece in part.chunks(PIECE_BYTES) {
            visit(piece);
            self.release(piece);
        }
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0.map
    }
}
