//! Temporary files and folders, listed so that a signal can remove them too.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

type Remove = fn(&Path) -> io::Result<()>;

/// The oldest first, so a folder stands before its files.
static LIVING: Mutex<Vec<(PathBuf, Remove)>> = Mutex::new(Vec::new());

fn living() -> MutexGuard<'static, Vec<(PathBuf, Remove)>> {
    LIVING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A path that is removed when this is dropped, or by [`remove_temporary_files`].
pub struct Scratch(PathBuf);

impl Scratch {
    /// What `create` makes, which also gives its path. Once it is renamed, nothing is left to `remove`.
    pub fn new<T>(create: impl FnOnce() -> io::Result<(T, PathBuf)>, remove: Remove) -> io::Result<(T, Self)> {
        let mut living = living();
        let (created, path) = create()?;
        living.push((path.clone(), remove));
        Ok((created, Self(path)))
    }

    /// A new folder in `parent`, which is removed with all that it holds.
    pub fn folder_in(parent: &Path) -> io::Result<Self> {
        let create = || Ok(((), tempfile::TempDir::with_prefix_in(".litemill-", parent)?.keep()));
        Self::new(create, |folder| std::fs::remove_dir_all(folder)).map(|((), folder)| folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Does `change`, which adds to the path or renames it, unless it is being removed.
    pub fn change<T>(&self, change: impl FnOnce(&Path) -> T) -> T {
        let _living = living();
        change(&self.0)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        for (path, remove) in living().extract_if(.., |(path, _)| *path == self.0) {
            let _ = remove(&path);
        }
    }
}

/// Removes the temporary files of all conversions, for a process that a signal is about to end.
///
/// A thread that then wants another one waits for ever, so the caller must end the process.
pub fn remove_temporary_files() {
    let living = living();
    for (path, remove) in living.iter().rev() {
        let _ = remove(path);
    }
    std::mem::forget(living);
}
