//! Reads a flatbuffer into the schema's tables. Every position is checked, so any bytes are safe to give it.

use std::cell::Cell;
use std::ops::Range;

use litemill_ir::{Error, Result, bail, ensure};

use super::{Appended, BuiltinOperator, FILE_IDENTIFIER, Model, OperatorCode};

/// Tables may be shared, so a small file could unfold into a huge one. They get this much memory for each byte.
const MEMORY_PER_BYTE: usize = 64;
const MEMORY_LIMITS: (usize, usize) = (1 << 20, 1 << 31);
const OFFSET_BYTES: usize = size_of::<u32>();

impl Model {
    /// The tables of the .tflite file `bytes`. No buffer's data is read or copied: each [`Buffer`](super::Buffer) gets
    /// the `offset` and `size` of its data in `bytes`, wherever the file keeps it. See [`Model::buffer_range`].
    ///
    /// The numbers by which tables refer to each other are as the file has them, and may point at nothing.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let memory = bytes.len().saturating_mul(MEMORY_PER_BYTE).clamp(MEMORY_LIMITS.0, MEMORY_LIMITS.1);
        let file = File { bytes, memory: Cell::new(memory) };
        let identifier = file.slice(OFFSET_BYTES, FILE_IDENTIFIER.len())?;
        ensure!(identifier == FILE_IDENTIFIER.as_bytes(), "this is no .tflite file: it lacks the mark `TFL3`");
        let mut model = Self::read(&file, 0)?;

        for buffer in &mut model.buffers {
            let inside = std::mem::take(&mut buffer.data).0.map(|at| file.vector(at as usize, 1)).transpose()?;
            match inside.filter(|data| !data.is_empty()) {
                Some(data) => (buffer.offset, buffer.size) = (data.start as u64, data.len() as u64),
                None if is_set(buffer.offset) => drop(file.outside(buffer.offset, buffer.size)?),
                None => (buffer.offset, buffer.size) = (0, 0),
            }
        }
        for operator in model.subgraphs.iter_mut().flat_map(|subgraph| &mut subgraph.operators) {
            let offset = std::mem::take(&mut operator.large_custom_options_offset);
            let size = std::mem::take(&mut operator.large_custom_options_size);
            if is_set(offset) {
                let options = file.outside(offset, size)?;
                file.spend(options.len())?;
                operator.custom_options = Some(options.to_vec());
            }
        }
        Ok(model)
    }

    /// Where the data of buffer `index` lies in the bytes that were [decoded](Self::decode). It is empty for no data.
    pub fn buffer_range(&self, index: u32) -> Result<Range<usize>> {
        match self.buffers.get(index as usize) {
            Some(buffer) => Ok(buffer.offset as usize..buffer.offset.saturating_add(buffer.size) as usize),
            None if index == 0 => Ok(0..0),
            None => bail!("the file is damaged: it refers to buffer {index}, but has {}", self.buffers.len()),
        }
    }
}

impl OperatorCode {
    /// The builtin, from whichever of its two fields the file's writer knew.
    pub fn builtin(&self) -> BuiltinOperator {
        self.builtin_code.max(BuiltinOperator(self.deprecated_builtin_code.into()))
    }

    /// The custom operator's name, or else the builtin's.
    pub fn name(&self) -> String {
        let custom = self.custom_code.clone().filter(|_| self.builtin() == BuiltinOperator::CUSTOM);
        custom.unwrap_or_else(|| self.builtin().to_string())
    }
}

/// Writers leave 1 in an offset that they never filled in.
fn is_set(offset: u64) -> bool {
    offset > 1
}

pub(super) struct File<'a> {
    bytes: &'a [u8],
    /// How many more bytes the tables may take.
    memory: Cell<usize>,
}

impl<'a> File<'a> {
    fn slice(&self, at: usize, length: usize) -> Result<&'a [u8]> {
        self.bytes.get(at..at.saturating_add(length)).ok_or_else(|| {
            let (end, size) = (at.saturating_add(length), self.bytes.len());
            Error::new(format!("the file is truncated or damaged: it has {size} bytes, but refers to byte {end}"))
                .help("copy or download the file again")
        })
    }

    fn outside(&self, offset: u64, size: u64) -> Result<&'a [u8]> {
        let fit = |number| usize::try_from(number).unwrap_or(usize::MAX);
        self.slice(fit(offset), fit(size))
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.memory.get().checked_sub(bytes);
        self.memory.set(left.ok_or_else(|| Error::new("the file is damaged: its tables unfold far past its size"))?);
        Ok(())
    }

    /// Where the offset at `at` points.
    fn follow(&self, at: usize) -> Result<usize> {
        Ok(at.saturating_add(u32::read(self, at)? as usize))
    }

    /// The bytes of the vector whose length stands at `at`.
    fn vector(&self, at: usize, element_bytes: usize) -> Result<Range<usize>> {
        let length = (u32::read(self, at)? as usize).saturating_mul(element_bytes);
        let start = at + OFFSET_BYTES;
        self.slice(start, length).map(|_| start..start + length)
    }

    /// The table that the offset at `at` points to.
    pub fn table(&self, at: usize) -> Result<Fields<'_>> {
        let start = self.follow(at)?;
        let vtable = start.checked_add_signed(-(i32::read(self, start)? as isize));
        let vtable = vtable.ok_or_else(|| Error::new("the file is damaged: a table refers to before its start"))?;
        let slots = self.slice(vtable, u16::read(self, vtable)?.into())?;
        Ok(Fields { file: self, start, slots: slots.get(OFFSET_BYTES..).unwrap_or_default().as_chunks().0 })
    }
}

/// The fields of one table.
pub(super) struct Fields<'a> {
    file: &'a File<'a>,
    start: usize,
    slots: &'a [[u8; 2]],
}

impl Fields<'_> {
    /// The field in `slot`, if the table has it.
    pub fn get<T: Read>(&self, slot: usize) -> Result<Option<T>> {
        let offset = self.slots.get(slot).map(|&bytes| u16::from_le_bytes(bytes)).filter(|&offset| offset != 0);
        offset.map(|offset| T::read(self.file, self.start + usize::from(offset))).transpose()
    }
}

/// A type that a field or a vector's element can have.
pub(super) trait Read: Sized {
    /// How many bytes it takes where it stands.
    const BYTES: usize = OFFSET_BYTES;

    fn read(file: &File, at: usize) -> Result<Self>;
}

/// What a table's field is read as: a [`Read`] from its one slot, or a union from its two.
pub(super) trait ReadField: Sized {
    fn read_field(fields: &Fields, slot: usize) -> Result<Option<Self>>;
}

impl<T: Read> ReadField for T {
    fn read_field(fields: &Fields, slot: usize) -> Result<Option<Self>> {
        fields.get(slot)
    }
}

macro_rules! read_numbers {
    ($($number:ty),*) => {$(
        impl Read for $number {
            const BYTES: usize = size_of::<Self>();

            fn read(file: &File, at: usize) -> Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                bytes.copy_from_slice(file.slice(at, Self::BYTES)?);
                Ok(Self::from_le_bytes(bytes))
            }
        }
    )*};
}

read_numbers!(i8, u8, u16, i32, u32, i64, u64, f32);

impl Read for bool {
    const BYTES: usize = 1;

    fn read(file: &File, at: usize) -> Result<Self> {
        Ok(u8::read(file, at)? != 0)
    }
}

impl Read for String {
    fn read(file: &File, at: usize) -> Result<Self> {
        let text = file.vector(file.follow(at)?, 1)?;
        file.spend(text.len())?;
        Ok(Self::from_utf8_lossy(&file.bytes[text]).into_owned())
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(file: &File, at: usize) -> Result<Self> {
        let elements = file.vector(file.follow(at)?, T::BYTES)?.step_by(T::BYTES);
        file.spend(elements.len().saturating_mul(size_of::<T>()))?;
        let mut values = Self::with_capacity(elements.len());
        for at in elements {
            values.push(T::read(file, at)?);
        }
        Ok(values)
    }
}

impl<T: Read> Read for Option<T> {
    fn read(file: &File, at: usize) -> Result<Self> {
        T::read(file, at).map(Some)
    }
}

/// Until [`Model::decode`] resolves it, it holds where the vector's length stands in the file.
impl Read for Appended {
    fn read(file: &File, at: usize) -> Result<Self> {
        Ok(Self(Some(u32::try_from(file.follow(at)?).unwrap_or(u32::MAX))))
    }
}

#[cfg(test)]
mod tests {
    use super::super::*;

    fn model() -> Model {
        let quantization = QuantizationParameters { scale: vec![0.5], zero_point: vec![-3], ..Default::default() };
        let tensor =
            Tensor { shape: vec![2, 3], name: "x".into(), quantization: Some(quantization), ..Default::default() };
        let operator = Operator {
            inputs: vec![0, -1],
            builtin_options: Conv2DOptions { stride_w: 2, dilation_h_factor: 0, ..Default::default() }.into(),
            builtin_options_2: StablehloIotaOptions { iota_dimension: 7 }.into(),
            ..Default::default()
        };
        let subgraph = SubGraph { tensors: vec![tensor], operators: vec![operator], ..Default::default() };
        Model { version: VERSION, subgraphs: vec![subgraph], description: "text".into(), ..Default::default() }
    }

    #[test]
    fn decoding_undoes_encoding() {
        assert_eq!(Model::decode(&model().encode()).unwrap(), model());
    }

    #[test]
    fn a_buffer_past_the_end_is_named_as_truncation() {
        let buffers = vec![Buffer { offset: 16, size: u64::MAX, ..Default::default() }];
        let error = Model::decode(&Model { buffers, ..model() }.encode()).unwrap_err();
        assert!(error.to_string().contains("truncated"), "{error}");
    }

    #[test]
    fn damage_is_an_error_or_another_model() {
        let bytes = model().encode();
        for length in 0..bytes.len() / 2 {
            assert!(Model::decode(&bytes[..length]).unwrap_err().to_string().contains("truncated"));
        }
        let damaged = |(at, value): (usize, u8)| {
            let mut bytes = bytes.clone();
            bytes[at] = value;
            Model::decode(&bytes)
        };
        let refused = itertools::iproduct!(0..bytes.len(), [0, 0x7f, 0xff]).map(damaged).filter(Result::is_err).count();
        assert!(refused > bytes.len() / 2);
    }
}
