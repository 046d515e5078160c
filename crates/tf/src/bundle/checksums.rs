//! Checks weights against their checksums, apart from the conversion.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crc_fast::{CrcAlgorithm, Digest};
use litemill_ir::{Error, Result};
use litemill_tensor::MappedFile;

use litemill_source as source;

/// The checksums of the weights that a model uses. A conversion is sound only once they are verified.
#[derive(Debug, Default)]
pub struct Checksums(pub(super) BTreeMap<i32, Shard>);

/// A file of weights, and what has been taken from it.
#[derive(Debug)]
pub(super) struct Shard {
    pub path: PathBuf,
    pub file: MappedFile,
    /// By their start and end.
    runs: BTreeMap<(usize, usize), Expected>,
}

#[derive(Debug)]
struct Expected {
    key: String,
    checksum: u32,
}

impl Checksums {
    /// How many bytes they cover.
    pub fn size(&self) -> usize {
        self.0.values().flat_map(|shard| shard.runs.keys()).map(|(start, end)| end - start).sum()
    }

    /// Reads the weights a little at a time, so it takes no memory to speak of, and can run on another thread.
    pub fn verify(&self) -> Result<()> {
        for Shard { path, file, runs } in self.0.values() {
            for (&(start, end), expected) in runs {
                let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
                file.scan(&file.as_ref()[start..end], |piece| digest.update(piece));
                if masked(digest.finalize() as u32) != expected.checksum {
                    return Err(mismatch(path, &expected.key));
                }
            }
        }
        Ok(())
    }
}

impl Shard {
    /// Opens one of `count` shards.
    pub fn open(path: PathBuf, count: usize) -> Result<Self> {
        Ok(Self { file: source::map_part(&path)?.among(count), path, runs: BTreeMap::new() })
    }

    /// Notes the checksum of a `run` that lies in the file.
    pub fn expect(&mut self, run: Range<usize>, key: &str, checksum: u32) {
        self.runs.insert((run.start, run.end), Expected { key: key.into(), checksum });
    }
}

/// A CRC as checkpoints store it.
pub fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

pub(super) fn mismatch(path: &Path, key: &str) -> Error {
    source::damaged(path, &format!("the checksum of `{key}` does not match"))
}
