//! The `litemill` executable.

use std::io::Write;

fn main() {
    let status = litemill_cli::run(std::env::args_os().collect());
    let _ = std::io::stdout().flush();
    leave(status.into())
}

/// Skips the allocator's exit handler, which hands each page back on its own: a third of a small conversion's time.
#[cfg(unix)]
fn leave(status: i32) -> ! {
    // SAFETY: every file is written and closed by now, so nothing is left for an exit handler to do.
    unsafe { libc::_exit(status) }
}

#[cfg(not(unix))]
use std::process::exit as leave;
