//! An encoded protocol buffer with gaps for its large constants, which are filled only as it is written.

use std::io::Write;

use litemill_ir::{Error, Graph, Result, Value, ensure};
use prost::encoding::{WireType, encode_key, encode_varint};

pub(super) fn failure(error: std::io::Error) -> Error {
    Error::new(format!("can't write the output: {error}"))
}

/// The elements of `value` belong at `offset` of the encoded bytes.
struct Gap {
    offset: usize,
    value: Value,
    size: usize,
}

#[derive(Default)]
pub(super) struct Message {
    encoded: Vec<u8>,
    gaps: Vec<Gap>,
    gap_bytes: u64,
}

impl Message {
    /// Starts with the fields of `message`.
    pub fn of(message: &impl prost::Message) -> Self {
        Self { encoded: message.encode_to_vec(), ..Self::default() }
    }

    pub fn len(&self) -> u64 {
        self.encoded.len() as u64 + self.gap_bytes
    }

    pub fn number(mut self, tag: u32, number: i64) -> Self {
        encode_key(tag, WireType::Varint, &mut self.encoded);
        encode_varint(number as u64, &mut self.encoded);
        self
    }

    pub fn text(mut self, tag: u32, text: &str) -> Self {
        self.header(tag, text.len() as u64);
        self.encoded.extend(text.as_bytes());
        self
    }

    pub fn nested(mut self, tag: u32, inner: Self) -> Self {
        self.push(tag, inner);
        self
    }

    /// One entry of a map from strings to messages.
    pub fn entry(self, tag: u32, key: &str, value: Self) -> Self {
        self.nested(tag, Self::default().text(1, key).nested(2, value))
    }

    /// The `size` bytes of the constant `value`.
    pub fn elements(mut self, tag: u32, value: Value, size: usize) -> Self {
        self.header(tag, size as u64);
        self.gaps.push(Gap { offset: self.encoded.len(), value, size });
        self.gap_bytes += size as u64;
        self
    }

    pub fn push(&mut self, tag: u32, inner: Self) {
        self.header(tag, inner.len());
        let start = self.encoded.len();
        self.gaps.extend(inner.gaps.into_iter().map(|gap| Gap { offset: start + gap.offset, ..gap }));
        self.gap_bytes += inner.gap_bytes;
        self.encoded.extend(inner.encoded);
    }

    fn header(&mut self, tag: u32, length: u64) {
        encode_key(tag, WireType::LengthDelimited, &mut self.encoded);
        encode_varint(length, &mut self.encoded);
    }

    pub fn write(&self, graph: &Graph, mut out: impl Write, progress: impl Fn(u64)) -> Result<()> {
        let (mut start, mut filled) = (0, 0);
        for gap in &self.gaps {
            let tensor = graph.evaluate(gap.value)?;
            ensure!(tensor.bytes().len() == gap.size, "a constant does not have the size of its type");
            out.write_all(&self.encoded[start..gap.offset]).map_err(failure)?;
            out.write_all(tensor.bytes()).map_err(failure)?;
            tensor.release();
            (start, filled) = (gap.offset, filled + gap.size);
            progress((start + filled) as u64);
        }
        out.write_all(&self.encoded[start..]).and_then(|()| out.flush()).map_err(failure)
    }
}
