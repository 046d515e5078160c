//! A checkpoint's index, followed by the graph and the shard that it belongs to.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use litemill_fuzz::{Model, SAVED_MODEL, mutate, split_first};
use litemill_source::CHECKPOINT_INDEX_MAGIC as MAGIC;
use prost::encoding::encode_varint;

fuzz_target!(|input: &[u8]| {
    let ([graph, index, data, _], (first, rest)) = (SAVED_MODEL, split_first(input));
    // Checksums would stop nearly every change, so what is not a whole index is taken as one block of it.
    let first = if first.ends_with(&MAGIC) { first.to_vec() } else { index_of(first) };
    Model::folder(&[index, graph, data], &[&first, rest].concat()).convert();
});
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(buffer, size, max_size, seed) });

/// The index whose only block is `block`, which ends in the byte that says how it is compressed.
fn index_of(block: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let handle = append(&mut file, block);
    let handle = append(&mut file, &[&[0, 0, handle.len() as u8], &handle[..], &[0; 5]].concat());
    let mut footer = [&[0, 0], &handle[..]].concat();
    footer.resize(40, 0);
    [&file, &footer, &MAGIC[..]].concat()
}

/// Appends `block` and its checksum, and gives its handle.
fn append(file: &mut Vec<u8>, block: &[u8]) -> Vec<u8> {
    let mut handle = Vec::new();
    encode_varint(file.len() as u64, &mut handle);
    encode_varint(block.len().saturating_sub(1) as u64, &mut handle);
    file.extend(block);
    file.extend(crc_fast::crc32_iscsi(block).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes());
    handle
}
