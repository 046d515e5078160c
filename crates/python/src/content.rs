//! A `bytes` object that a conversion writes straight into.

use std::sync::OnceLock;

use litemill::{Error, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// Python shares the objects for fewer bytes than this among all their users.
const LEAST_BYTES: usize = 2;

#[derive(Default)]
pub struct Content(OnceLock<Py<PyBytes>>);

impl Content {
    /// Makes the object, and lends its `size` zeros. It does so once.
    #[expect(clippy::mut_from_ref, reason = "the object is made here, and lent only once")]
    pub fn allocate(&self, size: usize) -> Result<&mut [u8]> {
        let start = Python::attach(|py| {
            // `bytes(size)` takes zeroed pages from the system without touching them.
            let object = py.get_type::<PyBytes>().call1((size,)).ok()?.cast_into::<PyBytes>().ok()?;
            // SAFETY: `object` is a live `bytes`.
            let start = unsafe { pyo3::ffi::PyBytes_AsString(object.as_ptr()) }.cast::<u8>();
            (size >= LEAST_BYTES && self.0.set(object.unbind()).is_ok()).then_some(start)
        });
        let start = start.ok_or_else(|| Error::new(format!("there is no memory for a model of {size} bytes")))?;
        // SAFETY: `self` keeps the object's `size` initialised bytes alive. Python can't see them until `into_bytes`,
        // which ends this borrow, and no second one is lent, since `set` succeeds only once.
        let zeros = unsafe { std::slice::from_raw_parts_mut(start, size) };
        #[cfg(target_os = "linux")]
        prefer_large_pages(zeros);
        Ok(zeros)
    }

    pub fn into_bytes(self, py: Python) -> Py<PyBytes> {
        self.0.into_inner().unwrap_or_else(|| PyBytes::new(py, &[]).unbind())
    }
}

/// Faulting small pages in one by one takes longer than all the rest of a conversion.
#[cfg(target_os = "linux")]
fn prefer_large_pages(memory: &mut [u8]) {
    const LARGE_PAGE_BYTES: usize = 2 << 20;
    if let Some(aligned) = memory.get_mut(memory.as_ptr().align_offset(LARGE_PAGE_BYTES)..) {
        // SAFETY: the range is ours, and this advice changes none of its bytes. Its failure is of no consequence.
        let _ = unsafe {
            rustix::mm::madvise(aligned.as_mut_ptr().cast(), aligned.len(), rustix::mm::Advice::LinuxHugepage)
        };
    }
}
