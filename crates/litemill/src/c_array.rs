//! A converted model as C++ source, for devices without a file system.

use std::fs;
use std::path::Path;

use litemill_inspect::Fit;
use litemill_ir::{Error, Result};

use crate::Options;
use crate::output::Output;

/// How both files start, which tells them from files that a person wrote.
pub(crate) const BANNER: &str = "// Written by litemill.";
const BYTES_PER_LINE: usize = 16;

/// Where the array and its header are to go.
pub(crate) struct CArray {
    source: Output,
    header: Output,
    name: String,
}

impl CArray {
    /// The files for `path`, if it names C++ source.
    pub fn new(path: &Path, model: &Path, options: &Options) -> Result<Option<Self>> {
        if !path.extension().is_some_and(|extension| extension == "cc" || extension == "cpp") {
            return Ok(None);
        }
        let header = path.with_extension("h");
        // The user named the source, but may not have thought of the header.
        if header.is_file() && !fs::read(&header).is_ok_and(|text| text.starts_with(BANNER.as_bytes())) {
            let error =
                Error::new(format!("can't write {}: litemill did not write the file that is there", header.display()));
            return Err(error.help("remove it, or name another file with `-o`"));
        }
        let name = identifier(&path.file_stem().unwrap_or_default().to_string_lossy());
        Ok(Some(Self {
            source: Output::new(path, model, options)?,
            header: Output::new(&header, model, options)?,
            name,
        }))
    }

    pub fn write(&self, bytes: &[u8], fit: Option<&Fit>) -> Result<()> {
        let source = self.source.write_bytes(self.source_text(bytes))?;
        let header = self.header.write_bytes(self.header_text(fit).into_bytes())?;
        source.commit().and_then(|()| header.commit())
    }

    fn source_text(&self, bytes: &[u8]) -> Vec<u8> {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let (name, length) = (&self.name, bytes.len());
        let mut text =
            format!("{BANNER}\n\nalignas(16) extern const unsigned char {name}_tflite[] = {{\n").into_bytes();
        for line in bytes.chunks(BYTES_PER_LINE) {
            let digit = |nibble: u8| DIGITS[usize::from(nibble)];
            text.push(b' ');
            text.extend(line.iter().flat_map(|byte| [b' ', b'0', b'x', digit(byte >> 4), digit(byte & 15), b',']));
            text.push(b'\n');
        }
        text.extend(format!("}};\nextern const unsigned int {name}_tflite_len = {length};\n").bytes());
        text
    }

    fn header_text(&self, fit: Option<&Fit>) -> String {
        let name = &self.name;
        let mut text = format!(
            "{BANNER}\n#pragma once\n\nextern const unsigned char {name}_tflite[];\nextern const unsigned int {name}_tflite_len;\n"
        );
        if let Some(Fit { arena_bytes: Some(arena), registrations, .. }) = fit {
            let calls: String =
                registrations.iter().map(|method| format!("\n      && resolver.{method}() == 0")).collect();
            text += &format!(
                "\n// An estimate. The interpreter's arena_used_bytes() gives the figure for a device.\n\
                 constexpr unsigned long long {name}_arena_bytes = {arena};\n\
                 constexpr unsigned int {name}_operator_count = {};\n\n\
                 // Adds the model's operators to a tflite::MicroMutableOpResolver, and says whether it had room.\n\
                 template <class Resolver>\nbool {name}_register(Resolver& resolver) {{\n  return true{calls};\n}}\n",
                registrations.len()
            );
        }
        text
    }
}

/// The letters and digits of `stem`, as a name that C++ neither rejects nor reserves once it has a suffix.
fn identifier(stem: &str) -> String {
    let mut words: Vec<_> = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if !words.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) {
        words.insert(0, "model");
    }
    words.join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_gives_an_identifier() {
        for (stem, name) in [("kws", "kws"), ("my-net.v2", "my_net_v2"), ("3d */ x", "model_3d_x"), ("__é", "model")] {
            assert_eq!(identifier(stem), name);
        }
    }
}
