//! What the fuzz targets share. A refusal is a right answer; only a panic, a hang or runaway memory is a finding.

mod mutate;

use std::fs;
use std::path::PathBuf;

use litemill::Options;
pub use mutate::mutate;
use tempfile::TempDir;

/// Stands between the files of an input that holds several. `seeds.py` writes the same.
const SEPARATOR: &[u8] = b"\n--next file--\n";

/// The files of a SavedModel, in the order in which an input holds them.
pub const SAVED_MODEL: [&str; 4] =
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001", "assets/vocabulary"];

/// The first file of `input`, and the rest of it from the separator on.
pub fn split_first(input: &[u8]) -> (&[u8], &[u8]) {
    input.split_at(input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR).unwrap_or(input.len()))
}

/// A model on disk.
pub struct Model {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Model {
    /// The one file `name`.
    pub fn file(name: &str, content: &[u8]) -> Self {
        let model = Self::folder(&[name], content);
        Self { path: model.path.join(name), ..model }
    }

    /// A folder with the files of `input`, under as many of `names`.
    pub fn folder(names: &[&str], mut input: &[u8]) -> Self {
        let folder = TempDir::new().unwrap();
        for name in names {
            let ((content, rest), path) = (split_first(input), folder.path().join(name));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
            let Some(rest) = rest.strip_prefix(SEPARATOR) else { break };
            input = rest;
        }
        Self { path: folder.path().into(), _folder: folder }
    }

    /// Converts it, and spells out the summary or the error as the command does.
    pub fn convert(&self) {
        match litemill::convert(&self.path, &Options::default()) {
            Ok((_, summary)) => drop(summary.to_string()),
            Err(error) => drop(error.to_string()),
        }
    }
}
