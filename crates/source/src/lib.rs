//! Finds the model that a path stands for, by what is there and not by its name.

mod archive;
mod kind;
mod scratch;
mod selection;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use litemill_ir::tensor::MappedFile;
use litemill_ir::{Error, Result};

pub use archive::is_enclosed;
pub use kind::{CHECKPOINT_INDEX_MAGIC, Encoding, FileKind, is_truncated, without_byte_order_mark};
pub use scratch::{Scratch, remove_temporary_files};
pub use selection::{Selection, positions};

/// The way out for a damaged file.
pub const COPY_AGAIN: &str = "copy or download it again";
const GRAPH_FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];
/// How many folders may wrap a model.
const MAX_WRAPPERS: usize = 8;

/// The file that holds a model's graph.
pub struct Source {
    pub path: PathBuf,
    pub file: MappedFile,
    pub kind: FileKind,
    /// The folder that an archive was unpacked into, which is removed when this is dropped.
    _unpacked: Option<Scratch>,
}

impl Source {
    /// Looks into folders and archives, and returns whatever file stands for the model, of any kind.
    pub fn find(path: &Path) -> Result<Self> {
        let source = if path.is_dir() { Self::in_folder(path, path)? } else { Self::open(path.into())? };
        if !matches!(source.kind, FileKind::Zip | FileKind::Gzip | FileKind::Tar) {
            return Ok(source);
        }
        let folder = archive::unpack(&source.path, source.file.as_ref(), source.kind)?;
        let inner = Self::in_folder(folder.path(), path)?;
        if !inner.kind.is_model() {
            let name = inner.path.strip_prefix(folder.path()).unwrap_or(&inner.path);
            return Err(inner.kind.refusal(format!("{} in {}", name.display(), path.display())));
        }
        Ok(Self { _unpacked: Some(folder), ..inner })
    }

    fn open(path: PathBuf) -> Result<Self> {
        let file = map(&path)?;
        Ok(Self { kind: FileKind::of(file.as_ref()), path, file, _unpacked: None })
    }

    /// `given` is the path that the user knows `folder` by.
    fn in_folder(folder: &Path, given: &Path) -> Result<Self> {
        let mut folder = folder.to_path_buf();
        for _ in 0..MAX_WRAPPERS {
            if let Some(graph) = GRAPH_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file()) {
                return Self::open(graph);
            }
            if folder.join("config.json").is_file() && folder.join("metadata.json").is_file() {
                return Ok(Self { kind: FileKind::KerasFolder, ..Self::open(folder.join("config.json"))? });
            }
            let entries = visible_entries(&folder).map_err(|error| unreadable(&folder, &error))?;
            let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|path| path.is_dir());
            let version = |path: &&PathBuf| path.file_name()?.to_str()?.parse::<u64>().ok();
            let newest = folders.iter().filter(|path| version(path).is_some()).max_by_key(version);
            let has = |wanted| files.iter().any(|file| file.extension().is_some_and(|extension| extension == wanted));
            folder = match (newest, &folders[..], &files[..]) {
                (Some(inner), ..) => inner.clone(),
                (None, [], [only]) => return Self::open(only.clone()),
                _ if has("index") => return Err(FileKind::Checkpoint.refusal(given.display())),
                _ if has("safetensors") => return Err(FileKind::Safetensors.refusal(given.display())),
                (None, [inner], _) if !inner.ends_with("variables") => inner.clone(),
                _ => break,
            };
        }
        Err(Error::new(format!("{} holds no saved_model.pb", given.display()))
            .help("give the folder that `tf.saved_model.save` or `model.export` wrote, or a frozen graph's file"))
    }

    /// The folder of the file.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

/// What `folder` holds, but for hidden files and what macOS adds to archives.
fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX");
    names.sort();
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

/// Maps the regular file at `path`.
pub fn map(path: &Path) -> Result<MappedFile> {
    let mapped = fs::metadata(path).and_then(|metadata| match metadata.is_file() {
        true => MappedFile::new(&File::open(path)?),
        false => Err(io::Error::other("it is not a regular file")),
    });
    mapped.map_err(|error| unreadable(path, &error))
}

/// The folder of `file`, and that of the file that it links to: caches of models are made of such links.
pub fn folders_of(file: &Path) -> Vec<PathBuf> {
    let linked = file.is_symlink().then(|| fs::canonicalize(file));
    [std::path::absolute(file)].into_iter().chain(linked).filter_map(|file| Some(file.ok()?.parent()?.into())).collect()
}

/// Maps a file that a model names, and whose content would end up in the output. It must lie in one of `folders`.
pub fn map_asset(path: &Path, folders: &[PathBuf], way_out: &str) -> Result<MappedFile> {
    let Ok(real) = fs::canonicalize(path) else { return map_part(path) };
    if !folders.iter().flat_map(fs::canonicalize).any(|folder| real.starts_with(folder)) {
        return Err(Error::new(format!("{} leads outside the model's folder", path.display())).help(way_out));
    }
    map_part(path)
}

/// Maps a file of a model other than its graph, and refuses what was downloaded in its place.
pub fn map_part(path: &Path) -> Result<MappedFile> {
    /// Reading a large file's start to rule this out would only cost memory.
    const MAX_POINTER_BYTES: usize = 1024;
    if !path.exists() {
        return Err(Error::new(format!("{} is missing", path.display()))
            .help("copy the whole SavedModel folder, with its `variables` and `assets`"));
    }
    let file = map(path)?;
    if file.as_ref().len() <= MAX_POINTER_BYTES && FileKind::of(file.as_ref()) == FileKind::LfsPointer {
        return Err(FileKind::LfsPointer.refusal(path.display()));
    }
    Ok(file)
}

/// Says what stands at `path` in the place of `wanted`, which is no model, if that can be told.
pub fn mistaken(path: &Path, wanted: &str) -> Option<Error> {
    use FileKind::*;
    match FileKind::of(map(path).ok()?.as_ref()) {
        kind @ (LfsPointer | WebPage | Utf16 | Zeros | Empty) => Some(kind.refusal(path.display())),
        kind if kind.is_model() => Some(Error::new(format!("{} is a model, not {wanted}", path.display()))),
        _ => None,
    }
}

pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot read {}: {error}", path.display())).help("check the path and its permissions")
}

pub fn truncated(path: &Path) -> Error {
    Error::new(format!("{} is truncated", path.display())).help(COPY_AGAIN)
}

pub fn damaged(path: &Path, cause: &str) -> Error {
    Error::new(format!("{} is damaged: {cause}", path.display())).help(COPY_AGAIN)
}
