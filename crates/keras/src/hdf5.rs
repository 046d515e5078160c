//! All that litemill asks of HDF5. Datasets stay mapped, and are not read.

use std::cell::Cell;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use hdf5_pure::{DType as Stored, Dataset, File, Group, Layout, ReadSeekSource};
use litemill_ir::tensor::{Bytes, MappedFile, expands_too_far, max_expansion};
use litemill_ir::{DType, Result, Tensor, bail, ensure};
use litemill_source::{damaged, truncated};

/// Groups can be linked in a cycle.
const MAX_GROUPS: usize = 1_000_000;
const MAX_PATH_BYTES: usize = 4096;

pub struct Hdf5 {
    file: File,
    content: Bytes,
    mapped: MappedFile,
    path: PathBuf,
    /// What is not stored in one piece has to be read, and may take this much more memory.
    bytes_left: Cell<u64>,
}

impl Hdf5 {
    /// Opens `content`, which is all or part of `mapped`.
    pub fn open(path: &Path, mapped: &MappedFile, content: Bytes) -> Result<Self> {
        if stated_length(&content).is_none_or(|length| length > content.len() as u64) {
            return Err(truncated(path));
        }
        let source =
            ReadSeekSource::new(Cursor::new(content.clone())).map_err(|error| damaged(path, &error.to_string()))?;
        let file = File::from_source(source).map_err(|error| damaged(path, &error.to_string()))?;
        let bytes_left = max_expansion(mapped.as_ref().len() as u64).into();
        Ok(Self { file, content, bytes_left, mapped: mapped.clone(), path: path.into() })
    }

    fn checked<T>(&self, outcome: std::result::Result<T, hdf5_pure::Error>) -> Result<T> {
        outcome.map_err(|error| damaged(&self.path, &error.to_string()))
    }

    /// The strings in the attribute `name` of a group; none if either is missing. A long list is stored in numbered parts.
    pub fn texts(&self, group: &str, name: &str) -> Result<Vec<String>> {
        let Ok(group) = (if group == "/" { Ok(self.file.root()) } else { self.file.group(group) }) else {
            return Ok(Vec::new());
        };
        let attributes = self.checked(group.attrs())?;
        let parts = (0..).map_while(|part| attributes.get(&format!("{name}{part}")));
        Ok(attributes
            .get(name)
            .into_iter()
            .chain(parts)
            .filter_map(|part| part.as_strings())
            .flatten()
            .cloned()
            .collect())
    }

    pub fn tensor(&self, path: &str) -> Result<Tensor> {
        self.tensor_of(&self.checked(self.file.dataset(path))?)
    }

    /// Every dataset with its path, but for those under the top-level group `skipped`.
    pub fn datasets(&self, skipped: &str) -> Result<Vec<(String, Result<Tensor>)>> {
        let mut found = Vec::new();
        let mut pending: Vec<(String, Group)> = vec![(String::new(), self.file.root())];
        for _ in 0..MAX_GROUPS {
            let Some((prefix, group)) = pending.pop() else { return Ok(found) };
            ensure!(prefix.len() < MAX_PATH_BYTES, "{} nests its groups too deeply", self.path.display());
            for name in self.checked(group.datasets())? {
                found.push((prefix.clone() + &name, self.tensor_of(&self.checked(group.dataset(&name))?)));
            }
            for name in self.checked(group.groups())?.into_iter().filter(|name| !prefix.is_empty() || name != skipped) {
                pending.push((format!("{prefix}{name}/"), self.checked(group.group(&name))?));
            }
        }
        bail!("{} has more than {MAX_GROUPS} groups", self.path.display())
    }

    fn tensor_of(&self, dataset: &Dataset) -> Result<Tensor> {
        let shape: Vec<usize> = self.checked(dataset.shape())?.into_iter().map(|size| size as usize).collect();
        let dtype = self.dtype(dataset)?;
        if let (false, Layout::Contiguous { address: Some(start), size }) =
            (dtype == DType::Str, self.checked(dataset.layout())?)
        {
            let end = start.checked_add(size).filter(|&end| end <= self.content.len() as u64);
            let bytes = self.content.slice(start as usize..end.ok_or_else(|| truncated(&self.path))? as usize);
            return Ok(Tensor::from_bytes(dtype, &shape, bytes)?.mapped_from(&self.mapped));
        }
        let bytes = shape.iter().try_fold(dtype.size() as u64, |bytes, &size| bytes.checked_mul(size as u64));
        let left = bytes.and_then(|bytes| self.bytes_left.get().checked_sub(bytes));
        self.bytes_left.set(left.ok_or_else(|| damaged(&self.path, &expands_too_far().to_string()))?);
        Ok(match dtype {
            DType::Str => Tensor::from_strings(
                &shape,
                self.checked(dataset.read_string())?.into_iter().map(Bytes::from).collect(),
            )?,
            _ => Tensor::from_bytes(dtype, &shape, self.checked(dataset.read_raw())?.into())?,
        })
    }

    fn dtype(&self, dataset: &Dataset) -> Result<DType> {
        Ok(match self.checked(dataset.dtype())? {
            Stored::F32 => DType::F32,
            Stored::F64 => DType::F64,
            Stored::I8 => DType::I8,
            Stored::I16 => DType::I16,
            Stored::I32 => DType::I32,
            Stored::I64 => DType::I64,
            Stored::U8 => DType::U8,
            Stored::U16 => DType::U16,
            Stored::U32 => DType::U32,
            Stored::U64 => DType::U64,
            Stored::String | Stored::VariableLengthString => DType::Str,
            Stored::Enum(_) => DType::Bool,
            // HDF5 has no bfloat16, so Keras stores it as opaque data and names it in an attribute.
            _ if self.checked(dataset.attrs())?.get("dtype").and_then(|name| name.as_str()) == Some("bfloat16") => {
                DType::BF16
            }
            Stored::Other(stored)
                if matches!(*stored, hdf5_pure::Datatype::FloatingPoint { .. }) && stored.type_size() == 2 =>
            {
                DType::F16
            }
            other => bail!("a weight has the type {other}, which is not supported"),
        })
    }
}

/// The length of the file, as its superblock has it.
fn stated_length(content: &[u8]) -> Option<u64> {
    let at = match content.get(8)? {
        0 => 40,
        1 => 44,
        _ => 28,
    };
    Some(u64::from_le_bytes(*content.get(at..)?.first_chunk()?))
}
