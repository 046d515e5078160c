//! Puts the converted file in place without ever losing what was there.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use litemill_ir::{Error, Result};
use litemill_source::{Scratch, Source};
use walkdir::WalkDir;

use crate::c_array::BANNER;
use crate::formats::{Plan, Progress};
use crate::{Calibration, Options};

pub(crate) const MODEL_EXTENSIONS: [&str; 11] =
    [".tflite", ".keras", ".h5", ".hdf5", ".mlir", ".mlirbc", ".pb", ".pbtxt", ".zip", ".tar.gz", ".tgz"];

/// The file that `model` converts to unless one is named: its name with the format's extension, in the current folder.
pub fn default_output(model: &Path, options: &Options) -> PathBuf {
    // `.` and `saved_model.pb` say nothing, but their folder's name does.
    let whole = fs::canonicalize(model).unwrap_or_else(|_| model.into());
    let named = match model.file_name() {
        Some(name) if !is_saved_model_file(model) => Some(name),
        Some(_) => whole.parent().and_then(Path::file_name),
        None => whole.file_name(),
    };
    let name = named.map_or("model".into(), |name| name.to_string_lossy());
    let stem = MODEL_EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(&name);
    format!("{stem}{}", options.extension()).into()
}

fn is_saved_model_file(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem == "saved_model")
        && path.is_file()
        && path.extension().is_some_and(|extension| extension == "pb" || extension == "pbtxt")
}

/// Whether both paths lead to one regular file.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    // Comparing opens them, which would wait on a pipe.
    one.is_file() && other.is_file() && same_file::is_same_file(one, other).unwrap_or(false)
}

/// The files and folders that `options` read.
fn other_inputs(options: &Options) -> Vec<PathBuf> {
    let data = match options.quantization.settings().ok().flatten().and_then(|settings| settings.calibration) {
        Some(Calibration::Path(path)) => Some(path),
        _ => None,
    };
    options.decompose.iter().chain(&options.quantization.recipe).cloned().chain(data).collect()
}

/// Where a converted file is to go.
pub(crate) struct Output {
    path: PathBuf,
}

/// A whole file that is not in its place yet. Dropping it leaves no trace.
pub(crate) enum Written<'a> {
    Beside(Scratch, &'a Output),
    /// For a device or a pipe, which can't be renamed over.
    InMemory(Vec<u8>, &'a Output),
}

impl Output {
    /// Refuses a `path` that is a folder, part of `model`, or a file that `options` read.
    pub fn new(path: &Path, model: &Path, options: &Options) -> Result<Self> {
        Self::named_by("-o", path, model, options)
    }

    /// As [`new`](Self::new), for the path that `flag` gave.
    pub fn named_by(flag: &str, path: &Path, model: &Path, options: &Options) -> Result<Self> {
        // Following links replaces the file that they lead to, as writing to them would.
        let output =
            Self { path: if path.is_file() { fs::canonicalize(path).unwrap_or(path.into()) } else { path.into() } };
        if path.is_dir() {
            return Err(output.failure("it is a folder").help(format!("name a file with `{flag}`")));
        }
        let cause = match path.is_file() {
            true if output.is_part_of(model) => "it is part of the model being converted",
            true if other_inputs(options).iter().any(|input| output.is_part_of(input)) => "it is one of the inputs",
            _ => return Ok(output),
        };
        Err(output.failure(cause).help(format!("name another file with `{flag}`")))
    }

    /// Whether this file, which exists, is `input` or one of its files, under any name.
    fn is_part_of(&self, input: &Path) -> bool {
        let is_this = |path: &Path| is_same_file(path, &self.path);
        let folder = if is_saved_model_file(input) { input.with_file_name(".") } else { input.into() };
        if !folder.is_dir() {
            return is_this(input);
        }
        let mut entries = WalkDir::new(&folder).follow_links(true).into_iter().flatten();
        entries.any(|entry| is_this(entry.path()))
            && (!self.is_earlier_output() || Source::find(input).is_ok_and(|source| is_this(&source.path)))
    }

    fn is_earlier_output(&self) -> bool {
        let mut header = Vec::new();
        File::open(&self.path).and_then(|file| file.take(32).read_to_end(&mut header)).is_ok()
            && (header.get(4..8) == Some(b"TFL3")
                || [BANNER, "<!doctype html>"].iter().any(|it| header.starts_with(it.as_bytes())))
    }

    /// Whether `path` names this file, which need not exist yet.
    pub fn is_at(&self, path: &Path) -> bool {
        let resolved = |path: &Path| {
            let in_folder =
                || Some(fs::canonicalize(std::path::absolute(path).ok()?.parent()?).ok()?.join(path.file_name()?));
            fs::canonicalize(path).ok().or_else(in_folder)
        };
        resolved(path).is_some_and(|path| Some(path) == resolved(&self.path))
    }

    pub fn write(&self, plan: &dyn Plan, progress: Progress) -> Result<Written<'_>> {
        if self.is_stream() {
            return Ok(Written::InMemory(plan.to_vec()?, self));
        }
        let (file, scratch) = self.temporary_file().map_err(|error| self.failure(error))?;
        plan.write_to_file(&file, progress)?;
        Ok(Written::Beside(scratch, self))
    }

    pub fn write_bytes(&self, bytes: Vec<u8>) -> Result<Written<'_>> {
        if self.is_stream() {
            return Ok(Written::InMemory(bytes, self));
        }
        let scratch = self.temporary_file().and_then(|(mut file, scratch)| file.write_all(&bytes).map(|()| scratch));
        Ok(Written::Beside(scratch.map_err(|error| self.failure(error))?, self))
    }

    fn is_stream(&self) -> bool {
        self.path.exists() && !self.path.is_file()
    }

    fn temporary_file(&self) -> io::Result<(File, Scratch)> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Created as any other file is, so that it gets the usual permissions and an error without its own name.
        let create = || {
            Ok(tempfile::Builder::new().prefix(".litemill-").make_in(folder, |path| File::create_new(path))?.keep()?)
        };
        let (file, scratch) = Scratch::new(create, |path| fs::remove_file(path))?;
        if let Ok(earlier) = fs::metadata(&self.path) {
            file.set_permissions(earlier.permissions())?;
        }
        Ok((file, scratch))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("can't write {}: {cause}", self.path.display()))
    }
}

impl Written<'_> {
    pub fn commit(self) -> Result<()> {
        match self {
            Self::Beside(file, output) => {
                file.change(|path| fs::rename(path, &output.path)).map_err(|error| output.failure(error))
            }
            Self::InMemory(bytes, output) => fs::write(&output.path, bytes).map_err(|error| output.failure(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_output_is_named_after_the_model() {
        for (model, output) in [("a/net.pb", "net"), ("net.v2/", "net.v2"), ("net.tar.gz", "net"), ("a/net.zip", "net")]
        {
            assert_eq!(default_output(Path::new(model), &Options::default()), Path::new(&format!("{output}.tflite")));
        }
    }
}
