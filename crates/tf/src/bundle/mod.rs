//! TensorFlow's checkpoint format, the tensor bundle: an index, and shards that hold the tensors' bytes.

mod checksums;
mod index;
mod slices;

use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use litemill_ir::{Error, Result};
use litemill_tensor::{DType, Sizes, Tensor};

use checksums::Shard;
pub use checksums::{Checksums, masked};
pub use index::FOOTER_BYTES;
use slices::Block;

use crate::proto::{self, BundleEntryProto, BundleHeaderProto, data_type};
use litemill_source as source;

/// The advice when a graph and its checkpoint disagree.
pub const MISMATCHED: &str = "the `variables` folder may be another model's; copy or export the whole SavedModel again";

/// A SavedModel's checkpoint, which need not exist unless something is read from it.
pub struct Checkpoint {
    folder: PathBuf,
    bundle: Option<Bundle>,
}

impl Checkpoint {
    /// The checkpoint of the SavedModel in `folder`.
    pub fn of(folder: &Path) -> Self {
        Self { folder: folder.into(), bundle: None }
    }

    /// The tensor `key`, or the block of it that `slice` describes as the op `RestoreV2` does.
    /// It stays mapped unless it must be pieced together.
    pub fn read(&mut self, key: &str, slice: &str) -> Result<Tensor> {
        match &mut self.bundle {
            Some(bundle) => bundle.read(key, slice),
            unopened => unopened.insert(Bundle::open(&self.folder)?).read(key, slice),
        }
    }

    /// The checksums of all that was read.
    pub fn into_checksums(self) -> Checksums {
        self.bundle.map(|bundle| bundle.checksums).unwrap_or_default()
    }
}

/// An open checkpoint. Shards are opened when first needed.
struct Bundle {
    index_path: PathBuf,
    index: index::Index,
    shard_count: i32,
    /// Those of the tensors read so far, which reading does not check.
    checksums: Checksums,
}

impl Bundle {
    fn open(folder: &Path) -> Result<Self> {
        let index_path = folder.join("variables").join("variables.index");
        let index = index::read(&index_path)?;
        let header = index.get(&b""[..]).and_then(|header| proto::decode::<BundleHeaderProto>(header).ok());
        let header = header.ok_or_else(|| source::damaged(&index_path, "it has no header"))?;
        if header.endianness != 0 {
            return Err(Error::new(format!("{} was written on a big-endian machine", index_path.display()))
                .help("load the model in TensorFlow on a little-endian machine, and save it again"));
        }
        let shard_count = header.num_shards;
        Ok(Self { index_path, index, shard_count, checksums: Checksums::default() })
    }

    fn read(&mut self, key: &str, slice: &str) -> Result<Tensor> {
        let entry = self.entry(key.as_bytes(), key)?;
        if slice.is_empty() && entry.slices.is_empty() {
            return self.stored(&entry, key);
        }
        let (dtype, shape) = self.type_of(&entry, key)?;
        let wanted = if slice.is_empty() { Some(Block::whole(&shape)) } else { Block::parse(slice, &shape) };
        let wanted = wanted.ok_or_else(|| {
            Error::new(format!("`{key}` has the shape {shape:?} in the checkpoint, which has no slice `{slice}`"))
                .help(MISMATCHED)
        })?;

        let mut parts = Vec::new();
        if entry.slices.is_empty() {
            parts.push((Block::whole(&shape), self.stored(&entry, key)?));
        }
        for slice in &entry.slices {
            let block = Block::stored(slice, &shape).ok_or_else(|| self.malformed(key))?;
            if block.intersection(&wanted).element_count() > 0 {
                parts.push((block, self.stored(&self.entry(&slices::key(key, slice), key)?, key)?));
            }
        }
        let covered = parts.iter().map(|(block, _)| block.intersection(&wanted).element_count());
        if covered.fold(0, usize::saturating_add) != wanted.element_count()
            || parts.iter().any(|(block, part)| part.dtype() != dtype || part.shape() != block.shape())
        {
            return Err(self.malformed(key));
        }
        assemble(dtype, &wanted, &parts)
    }

    fn entry(&self, key: &[u8], name: &str) -> Result<BundleEntryProto> {
        let missing = || Error::new(format!("{} has no `{name}`", self.index_path.display())).help(MISMATCHED);
        proto::decode(self.index.get(key).ok_or_else(missing)?).map_err(|_| self.malformed(name))
    }

    fn type_of(&self, entry: &BundleEntryProto, key: &str) -> Result<(DType, Sizes)> {
        let shape = proto::sizes(entry.shape.as_ref()).map_err(|_| self.malformed(key))?;
        Ok((data_type::required_element(entry.dtype)?, shape))
    }

    fn stored(&mut self, entry: &BundleEntryProto, key: &str) -> Result<Tensor> {
        let (dtype, shape) = self.type_of(entry, key)?;
        let (Ok(offset), Ok(size)) = (usize::try_from(entry.offset), usize::try_from(entry.size)) else {
            return Err(self.malformed(key));
        };
        let shard = match self.checksums.0.entry(entry.shard_id) {
            Entry::Occupied(shard) => shard.into_mut(),
            Entry::Vacant(shard) => {
                let extension = format!("data-{:05}-of-{:05}", entry.shard_id, self.shard_count);
                shard.insert(Shard::open(self.index_path.with_extension(extension), self.shard_count as usize)?)
            }
        };
        let content = shard.file.bytes();
        let end = offset.checked_add(size).filter(|&end| end <= content.len());
        let run = offset..end.ok_or_else(|| source::truncated(&shard.path))?;
        let bytes = content.slice(run.clone());
        if dtype == DType::Str {
            return strings(&bytes, &shape, entry.crc32c).ok_or_else(|| checksums::mismatch(&shard.path, key));
        }
        shard.expect(run, key, entry.crc32c);
        let tensor = Tensor::from_bytes(dtype, &shape, bytes).map(|tensor| tensor.mapped_from(&shard.file));
        tensor.map_err(|_| self.malformed(key))
    }

    fn malformed(&self, key: &str) -> Error {
        source::damaged(&self.index_path, &format!("its entry for `{key}` is malformed"))
    }
}

/// Reads a tensor of strings, if it matches `checksum`. That sums the lengths as 32-bit numbers, not as stored.
fn strings(bytes: &Bytes, shape: &[usize], checksum: u32) -> Option<Tensor> {
    const LENGTHS_CHECKSUM_BYTES: usize = 4;
    let (lengths, rest) = proto::string_lengths(bytes, shape)?;
    let mut summed: Vec<u8> = lengths.iter().flat_map(|&length| (length as u32).to_le_bytes()).collect();
    summed.extend(&rest);
    if checksums::masked(crc_fast::crc32_iscsi(&summed)) != checksum || rest.len() < LENGTHS_CHECKSUM_BYTES {
        return None;
    }
    proto::split_strings(rest.slice(LENGTHS_CHECKSUM_BYTES..), &lengths, shape)
}

/// The block `wanted` of a tensor, from `parts` that cover it.
fn assemble(dtype: DType, wanted: &Block, parts: &[(Block, Tensor)]) -> Result<Tensor> {
    if let Some((_, part)) = parts.iter().find(|(block, _)| block == wanted) {
        return Ok(part.clone());
    }
    if dtype == DType::Str {
        let mut strings = vec![Bytes::new(); wanted.element_count()];
        for (block, part) in parts {
            wanted.copy_from(&mut strings, block, part.strings()?, 1);
        }
        return Ok(Tensor::from_strings(&wanted.shape(), strings)?);
    }
    let mut bytes = vec![0; wanted.element_count() * dtype.size()];
    for (block, part) in parts {
        wanted.copy_from(&mut bytes, block, part.bytes(), dtype.size());
        part.release();
    }
    Ok(Tensor::from_bytes(dtype, &wanted.shape(), bytes.into())?)
}
