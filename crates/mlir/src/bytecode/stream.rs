//! The numbers, blobs and sections that bytecode is made of.

use std::ops::Range;

use litemill_ir::tensor::Bytes;
use litemill_ir::{Error, Result, ensure};

/// A part of a file that is read from its front.
#[derive(Clone)]
pub(super) struct Stream<'a> {
    file: &'a Bytes,
    rest: Range<usize>,
}

impl<'a> Stream<'a> {
    pub fn new(file: &'a Bytes) -> Self {
        Self { file, rest: 0..file.len() }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.file[self.rest.clone()]
    }

    /// The rest, without a copy.
    pub fn shared(&self) -> Bytes {
        self.file.slice(self.rest.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn take(&mut self, length: usize) -> Result<Self> {
        ensure!(length <= self.rest.len(), "it is truncated");
        let start = self.rest.start;
        self.rest.start += length;
        Ok(Self { file: self.file, rest: start..start + length })
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest()[0])
    }

    /// The first byte's trailing zeros count the bytes that follow it.
    pub fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let extra = first.trailing_zeros() as usize;
        let mut bytes = [0; 16];
        bytes[0] = first;
        bytes[1..=extra].copy_from_slice(self.take(extra)?.rest());
        Ok((u128::from_le_bytes(bytes) >> (extra + 1).min(8)) as u64)
    }

    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.number()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn index(&mut self) -> Result<usize> {
        Ok(self.number()?.try_into().unwrap_or(usize::MAX))
    }

    /// An index, and the flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        let both = self.index()?;
        Ok((both >> 1, both & 1 == 1))
    }

    /// A count, then that many items, each of at least a byte.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.index()?).map(|_| item(self)).collect()
    }

    /// A length, then that many bytes.
    pub fn blob(&mut self) -> Result<Self> {
        let length = self.index()?;
        self.take(length)
    }

    /// Text that ends in a zero byte.
    pub fn terminated_text(&mut self) -> Result<&'a str> {
        let length = self.rest().iter().position(|&byte| byte == 0).unwrap_or(self.rest.len());
        let text = self.take(length)?.rest();
        self.byte()?;
        str::from_utf8(text).map_err(|_| Error::new("a text is not UTF-8"))
    }

    /// Skips the padding up to a multiple of `alignment` in the file.
    pub fn align(&mut self, alignment: usize) -> Result<()> {
        ensure!(alignment.is_power_of_two(), "{alignment} is no alignment");
        self.take(self.rest.start.wrapping_neg() % alignment).map(drop)
    }

    /// A section's id and content.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let (id, length) = (self.byte()?, self.index()?);
        if id & IS_ALIGNED != 0 {
            let alignment = self.index()?;
            self.align(alignment)?;
        }
        Ok((id & !IS_ALIGNED, self.take(length)?))
    }
}

/// Entry `index` of a table of `what`.
pub(super) fn entry<'t, T>(table: &'t [T], index: usize, what: &str) -> Result<&'t T> {
    table.get(index).ok_or_else(|| Error::new(format!("there is no {what} {index}")))
}
