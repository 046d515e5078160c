//! Where everything lies in a file: the tables, then each buffer's length and its aligned data.

use crate::schema::{ALIGNMENT, Appended, Buffer, Metadata, Model};

/// The size of the length that precedes a flatbuffer's vector.
pub(crate) const PREFIX: usize = size_of::<u32>();
/// A flatbuffer ends here at the latest.
const FLATBUFFER_LIMIT: u64 = i32::MAX as u64;
/// XNNPACK reads this far past the end of a buffer.
const TAIL: u64 = 16;
/// What the metadata `buffer_location` holds in a file whose buffers lie outside the flatbuffer.
pub(crate) const OUTSIDE: &[u8] = b"outside flatbuffers";

pub(crate) struct Layout {
    /// The first bytes of the file.
    pub tables: Vec<u8>,
    /// Where each buffer's data starts.
    pub starts: Vec<u64>,
    pub size: u64,
    /// Whether [`OUTSIDE`] was added as a last buffer.
    pub is_outside: bool,
}

impl Layout {
    /// Lays out `model` with buffers of `sizes` bytes, which take the numbers from 1 on.
    pub fn new(model: &mut Model, sizes: Vec<u64>) -> Self {
        Self::with_limit(model, sizes, FLATBUFFER_LIMIT)
    }

    fn with_limit(model: &mut Model, mut sizes: Vec<u64>, limit: u64) -> Self {
        let (offsets, length) = offsets_after_tables(&sizes);
        if length < limit {
            let inside =
                |&offset| Buffer { data: Appended(Some((offset - PREFIX as u64) as u32)), ..Buffer::default() };
            model.buffers = after_empty(offsets.iter().map(inside));
            let layout = Self::of(model.encode(), &sizes, false);
            if layout.size <= limit {
                return layout;
            }
        }

        sizes.push(OUTSIDE.len() as u64);
        model.metadata.push(Metadata { name: "buffer_location".into(), buffer: sizes.len() as u32 });
        let (offsets, _) = offsets_after_tables(&sizes);
        let mut encode = |start: u64| {
            let outside = |(offset, &size)| Buffer { offset: start + offset, size, ..Buffer::default() };
            model.buffers = after_empty(offsets.iter().copied().zip(&sizes).map(outside));
            model.encode()
        };
        // The offsets count from the start of the file, but the tables' length does not depend on them.
        let length = encode(0).len();
        Self::of(encode(length as u64), &sizes, true)
    }

    fn of(tables: Vec<u8>, sizes: &[u64], is_outside: bool) -> Self {
        let (offsets, length) = offsets_after_tables(sizes);
        let start = tables.len() as u64;
        Self { tables, starts: offsets.iter().map(|offset| start + offset).collect(), size: start + length, is_outside }
    }
}

/// Where each buffer's data starts, and where the file ends, counted from the end of the tables.
fn offsets_after_tables(sizes: &[u64]) -> (Vec<u64>, u64) {
    let mut end = 0;
    let place = |size: &u64| {
        let start = (end + PREFIX as u64).next_multiple_of(ALIGNMENT as u64);
        end = start + size;
        start
    };
    (sizes.iter().map(place).collect(), end + TAIL)
}

fn after_empty(buffers: impl Iterator<Item = Buffer>) -> Vec<Buffer> {
    [Buffer::default()].into_iter().chain(buffers).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number<const N: usize>(bytes: &[u8], at: usize) -> usize {
        bytes[at..at + N].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    fn follow(bytes: &[u8], at: usize) -> usize {
        at + number::<4>(bytes, at)
    }

    /// The position of a table's field.
    fn field(bytes: &[u8], table: usize, slot: usize) -> usize {
        let vtable = table.wrapping_add_signed(-(number::<4>(bytes, table) as i32 as isize));
        table + number::<2>(bytes, vtable + 4 + 2 * slot)
    }

    fn buffer_field(tables: &[u8], buffer: usize, slot: usize) -> usize {
        let buffers = follow(tables, field(tables, follow(tables, 0), 4));
        field(tables, follow(tables, buffers + 4 + 4 * buffer), slot)
    }

    #[test]
    fn buffers_point_at_aligned_data_after_the_tables() {
        let layout = Layout::new(&mut Model { description: "odd".into(), ..Model::default() }, vec![3, 0, 13, 64]);
        assert!(!layout.is_outside);
        for (index, &start) in layout.starts.iter().enumerate() {
            assert_eq!(start % 16, 0);
            assert_eq!(follow(&layout.tables, buffer_field(&layout.tables, index + 1, 0)) + PREFIX, start as usize);
        }
        assert_eq!(layout.size, layout.starts[3] + 64 + TAIL);
    }

    #[test]
    fn a_file_too_large_for_a_flatbuffer_has_offsets_from_its_start() {
        for (sizes, limit) in [(vec![5, 3 << 30, 7], FLATBUFFER_LIMIT), (vec![5, 900, 7], 1000)] {
            let layout = Layout::with_limit(&mut Model::default(), sizes.clone(), limit);
            assert!(layout.is_outside);
            for (index, size) in sizes.into_iter().enumerate() {
                let read = |slot| number::<8>(&layout.tables, buffer_field(&layout.tables, index + 1, slot)) as u64;
                assert_eq!((read(1), read(2)), (layout.starts[index], size));
            }
        }
    }
}
