//! The three ways in which a Keras model is stored: a zip file, a folder, and one HDF5 file.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use crc_fast::{CrcAlgorithm, Digest};
use litemill_ir::tensor::{Bytes, MappedFile, expands_too_far, max_expansion};
use litemill_ir::{Error, Result};
use litemill_source::{FileKind, Source, damaged, folders_of, map_asset, map_part, truncated};
use zip::{CompressionMethod, ZipArchive};

use crate::data::Data;
use crate::hdf5::Hdf5;
use crate::weights::Store;

const WEIGHTS: &str = "model.weights.h5";

pub struct Container {
    pub config: Data,
    /// The major and minor version of the Keras that saved it.
    pub version: (u32, u32),
    pub weights: Store,
    pub checksum: Checksum,
    members: Option<Members>,
}

/// The checksum of weights that are mapped from a zip file. Other containers have none.
#[derive(Default)]
pub struct Checksum(Option<(PathBuf, MappedFile, Bytes, u32)>);

impl Checksum {
    /// Reads the weights a little at a time, so it takes no memory to speak of, and can run on another thread.
    pub fn verify(&self) -> Result<()> {
        let Some((path, file, content, expected)) = &self.0 else { return Ok(()) };
        let mut digest = Digest::new(CrcAlgorithm::Crc32IsoHdlc);
        file.scan(content, |piece| digest.update(piece));
        match digest.finalize() == u64::from(*expected) {
            true => Ok(()),
            false => Err(damaged(path, &format!("the checksum of {WEIGHTS} does not match"))),
        }
    }
}

enum Members {
    Folder(PathBuf),
    Zip(PathBuf, MappedFile, ZipArchive<Cursor<Bytes>>),
}

impl Container {
    pub fn open(source: &Source) -> Result<Self> {
        let (path, file) = (&source.path, &source.file);
        let members = match source.kind {
            FileKind::Hdf5 => return Self::from_hdf5(Hdf5::open(path, file, file.bytes())?, path),
            FileKind::KerasFolder => Members::Folder(source.folder().into()),
            _ => {
                let archive = ZipArchive::new(Cursor::new(file.bytes())).map_err(|_| truncated(path))?;
                Members::Zip(path.clone(), file.clone(), archive)
            }
        };
        let json = |name| Data::parse(&members.read(name)?).map_err(|cause| damaged(path, &format!("{name}: {cause}")));
        let version = parse_version(json("metadata.json")?.get("keras_version").text().unwrap_or_default());
        let config = json("config.json")?;
        let (file, content, checksum) = members.mapped(WEIGHTS)?;
        // A flipped bit can also make the weights unreadable, and is then the cause to name.
        let weights = Hdf5::open(path, &file, content).and_then(|hdf5| Store::by_path(&hdf5));
        let weights = weights.or_else(|error| checksum.verify().and(Err(error)))?;
        Ok(Self { config, version, weights, checksum, members: Some(members) })
    }

    fn from_hdf5(hdf5: Hdf5, path: &Path) -> Result<Self> {
        let Some(config) = hdf5.texts("/", "model_config")?.pop() else {
            return Err(Error::new(format!("{} holds only weights, and not the model's architecture", path.display()))
                .help("build the model in Keras, call `load_weights`, and convert what `model.save` writes"));
        };
        let config = Data::parse(config.as_bytes()).map_err(|cause| damaged(path, &cause))?;
        let version = parse_version(&hdf5.texts("/", "keras_version")?.concat());
        Ok(Self { config, version, weights: Store::ByOrder(hdf5), checksum: Checksum::default(), members: None })
    }

    /// The file `name` that was saved with the layer at `path`.
    pub fn asset(&self, path: &str, name: &str) -> Result<Bytes> {
        let members = self.members.as_ref().ok_or_else(|| {
            Error::new(format!("an .h5 file does not hold its {name}")).help("save the model as a `.keras` file")
        })?;
        let name = format!("assets/{path}/{name}");
        match members {
            Members::Folder(folder) => {
                let folders = folders_of(&folder.join("config.json"));
                Ok(map_asset(&folder.join(name), &folders, "put the file itself in the place of the link")?.bytes())
            }
            Members::Zip(..) => members.read(&name),
        }
    }
}

fn parse_version(version: &str) -> (u32, u32) {
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    (numbers.next().unwrap_or(2), numbers.next().unwrap_or(0))
}

impl Members {
    fn read(&self, name: &str) -> Result<Bytes> {
        let (_, content, checksum) = self.mapped(name)?;
        checksum.verify().map_err(|_| damaged(self.path(), &format!("the checksum of {name} does not match")))?;
        Ok(content)
    }

    fn path(&self) -> &Path {
        let (Self::Folder(path) | Self::Zip(path, ..)) = self;
        path
    }

    /// A member's bytes, which lie in the file that is also given unless they were compressed.
    fn mapped(&self, name: &str) -> Result<(MappedFile, Bytes, Checksum)> {
        let (path, file, mut archive) = match self {
            Self::Folder(folder) => {
                let file = map_part(&folder.join(name))?;
                return Ok((file.clone(), file.bytes(), Checksum::default()));
            }
            Self::Zip(path, file, archive) => (path, file, archive.clone()),
        };
        let unreadable = |error: io::Error| damaged(path, &format!("{name}: {error}"));
        let member = archive.by_name(name).map_err(|error| unreadable(error.into()))?;
        if member.compression() != CompressionMethod::Stored {
            let (limit, mut content) = (max_expansion(file.as_ref().len() as u64), Vec::new());
            if member.take(limit).read_to_end(&mut content).map_err(unreadable)? as u64 == limit {
                return Err(unreadable(expands_too_far()));
            }
            return Ok((file.clone(), content.into(), Checksum::default()));
        }
        let start = member.data_start().unwrap_or(u64::MAX);
        let end = start.checked_add(member.size()).filter(|&end| end <= file.as_ref().len() as u64);
        let content = file.bytes().slice(start as usize..end.ok_or_else(|| truncated(path))? as usize);
        Ok((file.clone(), content.clone(), Checksum(Some((path.clone(), file.clone(), content, member.crc32())))))
    }
}
