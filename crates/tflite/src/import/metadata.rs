//! The metadata and the attached files, which the graph keeps for the file that is written from it.

use std::io::Cursor;

use litemill_ir::tensor::Bytes;
use litemill_ir::{Attr, Attrs, Result};
use litemill_source::Selection;
use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

use super::{Importer, Purpose, damaged};
use crate::carried::{ATTACHED, METADATA, RUNTIME_METADATA};

/// These describe the layout of the file, or refer to its tensors and operators by number.
const OUTDATED: [&str; 5] =
    [RUNTIME_METADATA, "buffer_location", "OfflineMemoryAllocation", "model_control_dependencies", "debug_metadata"];
/// This describes the inputs and outputs in their order.
const DESCRIPTION: &str = "TFLITE_METADATA";

impl Importer<'_> {
    pub(super) fn kept_attributes(&self, selection: &Selection) -> Result<Attrs> {
        if self.purpose == Purpose::Evaluate {
            return Ok(Attrs::default());
        }
        let is_cut = !selection.inputs.is_empty() || !selection.outputs.is_empty();
        let is_outdated = |name: &str| OUTDATED.contains(&name) || (is_cut && name == DESCRIPTION);
        let kept = self.model.metadata.iter().filter(|entry| !is_outdated(&entry.name));
        let metadata = kept.map(|entry| Ok((entry.name.as_str(), Attr::Str(self.buffer(entry.buffer)?))));
        let metadata = (METADATA, Attr::Dict(metadata.collect::<Result<_>>()?));
        let attached = attached(self.file.as_ref()).map_err(|error| damaged(format!("its attached files: {error}")))?;
        Ok([metadata].into_iter().chain(attached.map(|archive| (ATTACHED, Attr::Str(archive)))).collect())
    }

    /// The release that the file asks for, or nothing.
    pub(super) fn runtime(&self) -> Result<String> {
        const MAX_BYTES: usize = 16;
        let entry = self.model.metadata.iter().find(|entry| entry.name == RUNTIME_METADATA);
        let text = self.buffer(entry.map_or(0, |entry| entry.buffer))?;
        Ok(String::from_utf8_lossy(&text[..text.len().min(MAX_BYTES)]).into())
    }
}

/// The zip archive at the end of `file`, as one that stands alone.
fn attached(file: &[u8]) -> ZipResult<Option<Bytes>> {
    const END_MARK: &[u8] = b"PK\x05\x06";
    const END_BYTES: usize = 22;
    // An archive ends in this record, whose last field is the length of the comment that follows it.
    let is_end =
        |(record, comment): (&[u8], u16)| record.starts_with(END_MARK) && record.ends_with(&comment.to_le_bytes());
    if !file.windows(END_BYTES).rev().zip(0..=u16::MAX).any(is_end) {
        return Ok(None);
    }
    let (mut archive, mut copy) = (ZipArchive::new(Cursor::new(file))?, ZipWriter::new(Cursor::new(Vec::new())));
    for index in 0..archive.len() {
        copy.raw_copy_file(archive.by_index_raw(index)?)?;
    }
    Ok(Some(copy.finish()?.into_inner().into()))
}
