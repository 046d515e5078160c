//! Unpacks an archive into a temporary folder.

use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Component, Path};

use litemill_ir::tensor::{expands_too_far, max_expansion};
use litemill_ir::{Error, Result};

use super::{COPY_AGAIN, FileKind, Scratch};

const MAX_MEMBERS: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// Unpacks the regular files of `content`, an archive of the given `kind`. Links are left out.
pub fn unpack(path: &Path, content: &[u8], kind: FileKind) -> Result<Scratch> {
    let bytes_left = max_expansion(content.len() as u64);
    let unpacked = Scratch::folder_in(&std::env::temp_dir()).and_then(|folder| {
        let mut unpacker = Unpacker { folder: &folder, bytes_left, members_left: MAX_MEMBERS };
        match kind {
            FileKind::Zip => unpacker.zip(content),
            FileKind::Gzip => unpacker.tar(flate2::bufread::MultiGzDecoder::new(content)),
            _ => unpacker.tar(content),
        }?;
        Ok(folder)
    });
    unpacked.map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => super::truncated(path),
        ErrorKind::InvalidData | ErrorKind::InvalidInput => {
            Error::new(format!("{} is truncated or damaged: {error}", path.display())).help(COPY_AGAIN)
        }
        _ => Error::new(format!("cannot unpack {}: {error}", path.display()))
            .help("unpack it yourself, and convert the folder"),
    })
}

struct Unpacker<'a> {
    folder: &'a Scratch,
    bytes_left: u64,
    members_left: usize,
}

impl Unpacker<'_> {
    fn zip(&mut self, content: &[u8]) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(content))?;
        for index in 0..archive.len() {
            let member = archive.by_index(index)?;
            if member.is_file() {
                self.write(&member.enclosed_name().ok_or_else(escapes)?, member)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, content: impl Read) -> io::Result<()> {
        let mut archive = tar::Archive::new(content.take(self.bytes_left));
        let unpacked = archive.entries()?.try_for_each(|member| {
            let member = member?;
            let name = member.path()?.into_owned();
            if member.header().entry_type().is_file() { self.write(&name, member) } else { Ok(()) }
        });
        let mut rest = archive.into_inner();
        // The checksum of a gzip stream is checked only at its end.
        let finished = unpacked.and_then(|()| io::copy(&mut rest, &mut io::sink()));
        if rest.limit() == 0 { Err(expands_too_far()) } else { finished.map(drop) }
    }

    fn write(&mut self, name: &Path, member: impl Read) -> io::Result<()> {
        if !is_enclosed(name) {
            return Err(escapes());
        }
        if name.components().count() > MAX_DEPTH {
            return Err(io::Error::other(format!("its folders nest more than {MAX_DEPTH} deep")));
        }
        let too_many = || io::Error::other(format!("it holds more than {MAX_MEMBERS} files"));
        self.members_left = self.members_left.checked_sub(1).ok_or_else(too_many)?;
        let mut file = self.folder.change(|folder| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| File::create(path))
        })?;
        self.bytes_left -= io::copy(&mut member.take(self.bytes_left), &mut file)?;
        if self.bytes_left == 0 { Err(expands_too_far()) } else { Ok(()) }
    }
}

/// Whether the zip file `content` is a `.keras` file, which is read in place.
pub fn holds_keras_model(content: &[u8]) -> bool {
    let has_members = |archive: zip::ZipArchive<_>| {
        ["config.json", "metadata.json"].iter().all(|name| archive.index_for_name(name).is_some())
    };
    zip::ZipArchive::new(Cursor::new(content)).is_ok_and(has_members)
}

/// Whether the relative path `name` stays inside the folder that it starts from.
pub fn is_enclosed(name: &Path) -> bool {
    name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn escapes() -> io::Error {
    io::Error::other("the path of one of its files leads outside it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_stay_inside_the_folder_and_the_limits() {
        let folder = Scratch::folder_in(&std::env::temp_dir()).unwrap();
        let mut unpacker = Unpacker { folder: &folder, bytes_left: 10, members_left: 2 };
        let mut write = |name: &str, size| unpacker.write(Path::new(name), io::repeat(0).take(size));
        assert!(write("../escaped", 1).unwrap_err().to_string().contains("outside"));
        write("a/b", 4).unwrap();
        assert!(write("c", 7).unwrap_err().to_string().contains("expands"));
        assert!(write("d", 0).unwrap_err().to_string().contains("files"));
        assert!(folder.path().join("a/b").exists() && !folder.path().join("../escaped").exists());
    }
}
