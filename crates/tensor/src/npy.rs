//! NumPy's `.npy` files, and the `.npz` archives of them.

use std::io::{Read, Seek, SeekFrom, Write};

use npyz::{Endianness, NpyHeader, Order, TypeChar};
use strum::VariantArray;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{Bytes, DType, Error, Result, Tensor, element_count, expands_too_far, max_expansion};

/// The most bytes that one array may have.
const MAX_BYTES: usize = u32::MAX as usize;
/// As in NumPy.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Reads a `.npy` file. Text becomes UTF-8 strings.
pub fn read_npy(mut reader: impl Read) -> Result<Tensor> {
    let header = header(&mut reader)?;
    let npyz::DType::Plain(element) = header.dtype() else { return Err(Error("the array holds records".into())) };
    let (kind, width) = (element.type_char(), element.num_bytes().unwrap_or(0));
    let is_text = matches!(kind, TypeChar::ByteStr | TypeChar::UnicodeStr);
    let is_match = |dtype: &DType| code(*dtype) == Some(kind) && (is_text || dtype.size() == width);
    let dtype = if is_text { Some(DType::Str) } else { DType::VARIANTS.iter().copied().find(is_match) };
    let dtype = dtype.ok_or_else(|| Error(format!("the array holds `{element}`, not numbers or strings")))?;

    let shape: Vec<usize> = header.shape().iter().map(|&size| size.try_into().unwrap_or(usize::MAX)).collect();
    if width == 0 {
        return Err(Error("the array's strings have no width".into()));
    }
    // An empty axis is no excuse, since the others may count samples.
    let extent = shape.iter().fold(width.max(dtype.size()), |bytes, &size| bytes.saturating_mul(size.max(1)));
    let count = element_count(&shape).filter(|_| extent <= MAX_BYTES);
    let count = count.ok_or_else(|| Error(format!("an array of shape {shape:?} is above the limit of 4 GiB")))?;
    let mut bytes = Vec::new();
    // One byte more lets an archive reach its entry's end, where it checks the sum.
    reader.take((count * width) as u64 + 1).read_to_end(&mut bytes).map_err(damaged)?;
    if bytes.len() != count * width {
        return Err(damaged(format!("its data is not that of a {dtype} array of shape {shape:?}")));
    }
    if element.endianness() == Endianness::Big {
        let unit = if is_text { size_of::<char>() } else { dtype.real().size() };
        bytes.chunks_mut(unit).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        bytes = row_major(&bytes, &shape, width);
    }
    if is_text {
        return Tensor::from_strings(
            &shape,
            (0..count).map(|at| string(&bytes[at * width..][..width], kind)).collect(),
        );
    }
    Tensor::from_bytes(dtype, &shape, bytes.into())
}

/// The library would allocate whatever length a file states, and takes exponential time on nested brackets.
fn header(reader: &mut impl Read) -> Result<NpyHeader> {
    const VERSION_END: usize = 8;
    let mut bytes = Vec::new();
    let mut read = |count: u64| reader.take(count).read_to_end(&mut bytes).map(|_| bytes.clone()).map_err(damaged);
    let length_bytes = if read(VERSION_END as u64)?.get(6) == Some(&1) { 2 } else { 4 };
    let start = read(length_bytes)?;
    let length = start.iter().skip(VERSION_END).rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > MAX_HEADER_BYTES {
        return Err(damaged(format!("its header passes the limit of {MAX_HEADER_BYTES} bytes")));
    }
    let whole = read(length)?;
    // An array of plain elements has one dictionary, and one shape in it.
    if whole[start.len()..].iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return Err(Error("the array holds records, or its header is damaged".into()));
    }
    NpyHeader::from_reader(&whole[..]).map_err(damaged)
}

/// Reads every array of a `.npz` file, with its name, in the file's order.
pub fn read_npz(mut reader: impl Read + Seek) -> Result<Vec<(String, Tensor)>> {
    let mut bytes_left = max_expansion(reader.seek(SeekFrom::End(0)).map_err(failure)?);
    let mut archive = ZipArchive::new(reader).map_err(damaged)?;
    let count = archive.len();
    let read = |index| {
        let entry = archive.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        let name = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        let size = entry.size();
        bytes_left = bytes_left.checked_sub(size).ok_or_else(|| failure(expands_too_far()))?;
        let tensor = read_npy(entry.take(size + 1)).map_err(|error| Error(format!("`{name}`: {error}")))?;
        Ok((name, tensor))
    };
    (0..count).map(read).collect()
}

/// Writes a `.npy` file. Strings become padded bytes, and bfloat16, which NumPy lacks, float32.
pub fn write_npy(mut writer: impl Write, tensor: &Tensor) -> Result<()> {
    let Some(kind) = code(tensor.dtype()) else {
        return write_npy(writer, &Tensor::from_f64s(DType::F32, tensor.shape(), tensor.to_f64s()?)?);
    };
    let strings = tensor.strings().unwrap_or_default();
    let longest = strings.iter().map(Bytes::len).fold(1, usize::max);
    let width = if tensor.dtype() == DType::Str { longest } else { tensor.dtype().size() };
    let sizes: String = tensor.shape().iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '<{}{width}', 'fortran_order': False, 'shape': ({sizes})}}", kind.to_str());

    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let start = MAGIC.len() + size_of::<u16>();
    let length = (start + header.len() + 1).next_multiple_of(64) - start;
    let mut bytes = [MAGIC, &(length as u16).to_le_bytes(), format!("{header:0$}\n", length - 1).as_bytes()].concat();
    for string in strings {
        bytes.extend(string.iter().chain(std::iter::repeat(&0)).take(width));
    }
    writer.write_all(&bytes).and_then(|()| writer.write_all(tensor.bytes())).map_err(failure)
}

/// Writes a `.npz` file, without compression.
pub fn write_npz<'a>(writer: impl Write + Seek, arrays: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Result<()> {
    let mut archive = ZipWriter::new(writer);
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored).large_file(true);
    for (name, tensor) in arrays {
        archive.start_file(format!("{name}.npy"), options).map_err(failure)?;
        write_npy(&mut archive, tensor)?;
    }
    archive.finish().map(drop).map_err(failure)
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error(error.to_string())
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string();
    Error(format!("it is truncated or damaged: {}", cause.lines().next().unwrap_or_default()))
}

fn code(dtype: DType) -> Option<TypeChar> {
    Some(match dtype {
        DType::BF16 => return None,
        DType::Bool => TypeChar::Bool,
        DType::Str => TypeChar::ByteStr,
        _ if dtype.is_float() => TypeChar::Float,
        _ if dtype.is_complex() => TypeChar::Complex,
        _ if dtype.is_signed_integer() => TypeChar::Int,
        _ => TypeChar::Uint,
    })
}

/// Reorders elements of `width` bytes whose first axis varies fastest.
fn row_major(bytes: &[u8], shape: &[usize], width: usize) -> Vec<u8> {
    let source =
        |at: usize| shape.iter().rev().fold((at, 0), |(rest, from), size| (rest / size, from * size + rest % size));
    (0..bytes.len() / width).flat_map(|at| &bytes[source(at).1 * width..][..width]).copied().collect()
}

/// A string of bytes or of UTF-32, without the zeros that pad it.
fn string(padded: &[u8], kind: TypeChar) -> Bytes {
    let character = |bytes: &[u8; 4]| char::from_u32(u32::from_le_bytes(*bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let mut bytes = match kind {
        TypeChar::UnicodeStr => padded.as_chunks().0.iter().map(character).collect::<String>().into_bytes(),
        _ => padded.to_vec(),
    };
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    bytes.into()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn npy(header: &str, data: &[u8]) -> Result<Tensor> {
        read_npy(&[b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()[..])
    }

    #[test]
    fn arrays_come_back_from_an_archive() {
        let arrays = vec![
            ("x".to_owned(), Tensor::new(&[2, 1], vec![1.5f32, -2.0]).unwrap()),
            ("a/b:0".to_owned(), Tensor::scalar(crate::Bool::from(true))),
            ("none".to_owned(), Tensor::vector(Vec::<i64>::new())),
            ("words".to_owned(), Tensor::from_strings(&[2], vec!["".into(), "né".into()]).unwrap()),
        ];
        let mut file = Cursor::new(Vec::new());
        write_npz(&mut file, arrays.iter().map(|(name, tensor)| (&name[..], tensor))).unwrap();
        assert_eq!(read_npz(file).unwrap(), arrays);
    }

    #[test]
    fn other_orders_of_bytes_and_axes_are_undone() {
        let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}\n";
        let tensor = npy(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]).unwrap();
        assert_eq!(tensor, Tensor::new(&[2, 3], vec![1i16, 2, 3, 4, 5, 6]).unwrap());
        assert!(npy(header, &[0, 1]).unwrap_err().0.contains("truncated"));
        assert!(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}\n", &[]).is_err());
    }
}
