//! A checkpoint's index, which is a sorted table in LevelDB's format.

use std::path::Path;

use bytes::Bytes;
use litemill_ir::Result;
use prost::encoding::decode_varint;
use rustc_hash::FxHashMap;

use super::checksums::masked;
use litemill_source::{self as source, CHECKPOINT_INDEX_MAGIC as MAGIC};

pub const FOOTER_BYTES: usize = 48;
/// Keys share prefixes, so without a limit a small file could spell out gigabytes of them.
const MAX_KEY_BYTES: usize = 4096;
/// The most that Snappy can expand its input.
const MAX_EXPANSION: usize = 32;

pub type Index = FxHashMap<Vec<u8>, Bytes>;

pub fn read(path: &Path) -> Result<Index> {
    let content = source::map_part(path)?.bytes();
    if content.len() < FOOTER_BYTES || !content.ends_with(&MAGIC) {
        return Err(source::truncated(path));
    }
    parse(&content).map_err(|cause| source::damaged(path, cause))
}

type Parsed<T> = std::result::Result<T, &'static str>;
const MALFORMED: &str = "one of its blocks is malformed";

fn parse(content: &Bytes) -> Parsed<Index> {
    let mut footer = &content[content.len() - FOOTER_BYTES..];
    let _metadata = handle(&mut footer)?;
    let mut index = Index::default();
    let mut read_up_to = 0;
    for (_, location) in entries(&block(content, handle(&mut footer)?)?)? {
        let (offset, size) = handle(&mut &location[..])?;
        if offset < read_up_to {
            return Err(MALFORMED);
        }
        index.extend(entries(&block(content, (offset, size))?)?);
        read_up_to = offset + size;
    }
    Ok(index)
}

fn number(bytes: &mut &[u8]) -> Parsed<usize> {
    decode_varint(bytes).ok().and_then(|number| number.try_into().ok()).ok_or(MALFORMED)
}

/// The offset and size of a block.
fn handle(bytes: &mut &[u8]) -> Parsed<(usize, usize)> {
    Ok((number(bytes)?, number(bytes)?))
}

fn block(content: &Bytes, (offset, size): (usize, usize)) -> Parsed<Bytes> {
    let rest = content.get(offset..).ok_or(MALFORMED)?;
    let &[compression, a, b, c, d] = rest.get(size..).and_then(<[u8]>::first_chunk).ok_or(MALFORMED)?;
    if masked(crc_fast::crc32_iscsi(&rest[..=size])) != u32::from_le_bytes([a, b, c, d]) {
        return Err("the checksum of one of its blocks does not match");
    }
    let stored = &rest[..size];
    match compression {
        0 => Ok(content.slice_ref(stored)),
        1 if snap::raw::decompress_len(stored).is_ok_and(|length| length / MAX_EXPANSION <= size) => {
            snap::raw::Decoder::new().decompress_vec(stored).map(Bytes::from).map_err(|_| MALFORMED)
        }
        _ => Err(MALFORMED),
    }
}

fn entries(block: &Bytes) -> Parsed<Vec<(Vec<u8>, Bytes)>> {
    let (rest, &restarts) = block.split_last_chunk().ok_or(MALFORMED)?;
    let restart_bytes = (u32::from_le_bytes(restarts) as usize).saturating_mul(4);
    let mut rest = &rest[..rest.len().checked_sub(restart_bytes).ok_or(MALFORMED)?];
    let (mut key, mut entries) = (Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (shared, added, value_size) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        if shared > key.len() || added > MAX_KEY_BYTES - shared {
            return Err(MALFORMED);
        }
        key.truncate(shared);
        key.extend(rest.split_off(..added).ok_or(MALFORMED)?);
        entries.push((key.clone(), block.slice_ref(rest.split_off(..value_size).ok_or(MALFORMED)?)));
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Appends a block with one restart point, and returns its handle.
    fn add_block(file: &mut Vec<u8>, entries: &[u8], compression: u8) -> [u8; 2] {
        let mut block = [entries, &[0, 0, 0, 0, 1, 0, 0, 0]].concat();
        if compression == 1 {
            block = snap::raw::Encoder::new().compress_vec(&block).unwrap();
        }
        let handle = [file.len() as u8, block.len() as u8];
        block.push(compression);
        file.extend([&block[..], &masked(crc_fast::crc32_iscsi(&block)).to_le_bytes()].concat());
        handle
    }

    #[test]
    fn compressed_blocks_and_shared_prefixes_are_read() {
        let mut file = Vec::new();
        let [offset, size] = add_block(&mut file, b"\0\x03\x01abcX\x02\x01\x01dY", 1);
        let handle = add_block(&mut file, &[0, 1, 2, b'z', offset, size], 0);
        file.extend([&[0, 0][..], &handle, &[0; 36], &MAGIC].concat());
        let index = parse(&file.clone().into()).unwrap();
        assert_eq!((&index[&b"abc"[..]][..], &index[&b"abd"[..]][..]), (&b"X"[..], &b"Y"[..]));

        file[3] ^= 1;
        assert!(parse(&file.into()).unwrap_err().contains("checksum"));
    }
}
