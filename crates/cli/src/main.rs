//! The `litemill` executable.

use std::io::Write;

fn main() {
    keep_freed_memory();
    let status = litemill_cli::run(std::env::args_os().collect());
    let _ = std::io::stdout().flush();
    leave(status.into())
}

/// By default the allocator hands memory back after 10 ms, just before a conversion needs it again.
fn keep_freed_memory() {
    /// `mi_option_purge_delay`, which the bindings leave out.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    const MILLISECONDS: std::ffi::c_long = 1000;
    // SAFETY: it only stores a number, and no other thread runs yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, MILLISECONDS) }
}

/// Skips the allocator's exit handler, which hands each page back on its own: a third of a small conversion's time.
#[cfg(unix)]
fn leave(status: i32) -> ! {
    // SAFETY: every file is written and closed by now, so nothing is left for an exit handler to do.
    unsafe { libc::_exit(status) }
}

#[cfg(not(unix))]
use std::process::exit as leave;
