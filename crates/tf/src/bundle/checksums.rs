//! Checks weights against their checksums, apart from the conversion.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crc_fast::{CrcAlgorithm, Digest};
use litemill_ir::{Error, Result};

use litemill_source as source;

/// Small enough to stay in the processor's cache between being read and being summed.
const CHUNK_BYTES: usize = 128 << 10;

/// The checksums of the weights that a model uses. A conversion is sound only once they are verified.
#[derive(Debug, Default)]
pub struct Checksums {
    /// For each file, its runs by offset and size.
    files: BTreeMap<PathBuf, BTreeMap<(usize, usize), Expected>>,
}

#[derive(Debug)]
struct Expected {
    key: String,
    checksum: u32,
}

impl Checksums {
    pub(super) fn expect(&mut self, path: &Path, run: (usize, usize), key: &str, checksum: u32) {
        self.files.entry(path.into()).or_default().insert(run, Expected { key: key.into(), checksum });
    }

    /// Reads the weights through a small buffer, so it takes no memory to speak of, and can run on another thread.
    pub fn verify(&self) -> Result<()> {
        let mut buffer = vec![0; CHUNK_BYTES];
        for (path, runs) in &self.files {
            let unreadable = |error| source::unreadable(path, &error);
            let mut file = File::open(path).map_err(unreadable)?;
            for (&(offset, size), expected) in runs {
                if checksum(&mut file, offset, size, &mut buffer).map_err(unreadable)? != expected.checksum {
                    return Err(mismatch(path, &expected.key));
                }
            }
        }
        Ok(())
    }
}

fn checksum(file: &mut File, offset: usize, size: usize, buffer: &mut [u8]) -> io::Result<u32> {
    file.seek(SeekFrom::Start(offset as u64))?;
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    for start in (0..size).step_by(CHUNK_BYTES) {
        let chunk = &mut buffer[..CHUNK_BYTES.min(size - start)];
        file.read_exact(chunk)?;
        digest.update(chunk);
    }
    Ok(masked(digest.finalize() as u32))
}

/// A CRC as checkpoints store it.
pub(super) fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

pub(super) fn mismatch(path: &Path, key: &str) -> Error {
    source::damaged(path, &format!("the checksum of `{key}` does not match"))
}
