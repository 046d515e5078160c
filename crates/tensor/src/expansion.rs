//! How far compressed data may expand.

use std::io;

const MAX_RATIO: u64 = 200;
const FREE_BYTES: u64 = 256 << 20;

/// The bytes that a compressed file of `size` bytes may expand to.
pub fn max_expansion(size: u64) -> u64 {
    FREE_BYTES.max(size.saturating_mul(MAX_RATIO))
}

/// The error for a file that passes [`max_expansion`].
pub fn expands_too_far() -> io::Error {
    io::Error::other(format!("it expands to more than {MAX_RATIO} times its size"))
}
