//! Numbers, and the `dense<…>` constants that are made of them.

use litemill_ir::tensor::{Bytes, bf16, f16};
use litemill_ir::{Attr, AttrValue, DType, Error, Result, Tensor, Type, bail, ensure};

use super::Parser;
use crate::constants::{Storage, written_out};

/// The elements of a constant, read before its type is known.
#[derive(Default)]
struct Literals<'a> {
    /// A complex number is two of them.
    numbers: Vec<&'a str>,
    strings: Vec<Bytes>,
}

impl<'a> Parser<'a> {
    pub(crate) fn at_number(&self) -> bool {
        self.rest().starts_with(|c: char| c == '-' || c.is_ascii_digit()) || matches!(self.peek_word(), "inf" | "nan")
    }

    /// A number or a boolean, as it is written.
    pub(crate) fn number(&mut self) -> Result<&'a str> {
        match self.run(0, |c| c.is_ascii_alphanumeric() || matches!(c, '.' | '+' | '-')) {
            0 => self.expected("a number"),
            length => Ok(self.advance(length)),
        }
    }

    /// `dense<elements> : type`.
    pub(crate) fn dense(&mut self) -> Result<Tensor> {
        let start = self.offset;
        written_out(&self.typed_dense()?.0).map_err(|error| self.lines.locate(start, error))
    }

    /// A constant, and its type as it is written: narrow elements are held in a wider type.
    pub(crate) fn typed_dense(&mut self) -> Result<(Attr, Type)> {
        let start = self.offset;
        self.expect("dense")?;
        self.expect("<")?;
        let mut literals = Literals::default();
        let written = if self.at(">") { Vec::new() } else { self.elements(&mut literals)? };
        self.expect(">")?;
        self.expect(":")?;
        let ty = self.ty()?;
        let Some(storage) = Storage::of(&ty) else {
            return Err(self.error_at(start, format!("a constant needs a fixed shape and a known type, not {ty}")));
        };
        Ok((self.tensor(literals, &written, &storage).map_err(|error| self.lines.locate(start, error))?, ty))
    }

    /// Reads one element or a nested list of them, and gives its shape.
    fn elements(&mut self, literals: &mut Literals<'a>) -> Result<Vec<usize>> {
        let start = self.offset;
        if self.at("[") {
            let rows = self.list("[]", |parser| parser.elements(literals))?;
            if rows.iter().any(|row| *row != rows[0]) {
                return Err(self.error_at(start, "the rows of this constant differ in shape"));
            }
            return Ok([rows.len()].into_iter().chain(rows.into_iter().next().unwrap_or_default()).collect());
        } else if self.at("\"") {
            literals.strings.push(self.string()?.into());
        } else if self.at("(") {
            literals.numbers.extend(self.list("()", Self::number)?);
        } else {
            literals.numbers.push(self.number()?);
        }
        Ok(Vec::new())
    }

    fn tensor(&mut self, literals: Literals, written: &[usize], storage: &Storage) -> Result<Attr> {
        let (dtype, shape) = (storage.dtype, &storage.shape[..]);
        let fits = written.is_empty() || written == shape || written.ends_with(&[0]) && shape.starts_with(written);
        ensure!(fits, "elements of shape {written:?} don't fit shape {shape:?}");
        let flat = match (&literals.strings[..], &literals.numbers[..]) {
            (strings, []) if dtype == DType::Str => Tensor::from_strings(&[strings.len()], literals.strings)?,
            ([text], []) if written.is_empty() => {
                let bytes = text.strip_prefix(b"0x").and_then(|digits| hex::decode(digits).ok());
                storage.vector(
                    bytes.ok_or_else(|| Error::new("expected \"0x\" and pairs of hexadecimal digits"))?.into(),
                )?
            }
            ([], numbers) => {
                let mut bytes = Vec::new();
                for number in numbers {
                    match storage.narrow.and_then(|narrow| narrow.parse(number)) {
                        Some(exact) => encode(&exact.to_string(), dtype, &mut bytes)?,
                        None => encode(number, dtype.real(), &mut bytes)?,
                    }
                }
                Tensor::from_bytes(dtype, &[bytes.len() / dtype.size()], bytes.into())?
            }
            _ => bail!("expected {dtype} elements, found strings"),
        };
        if written.is_empty() { self.constants.filled(flat, shape) } else { Ok(flat.reshaped(shape)?.to_attr()) }
    }
}

/// Appends the bytes of `literal` as a real number of type `dtype`. In hexadecimal, it gives a float's bits.
pub(super) fn encode(literal: &str, dtype: DType, bytes: &mut Vec<u8>) -> Result<()> {
    let width = 8 * dtype.size().min(8);
    let integer = || match literal.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => literal.parse().ok(),
    };
    let within = |least: i128| integer().filter(|value| (least..1 << width).contains(value)).map(|value| value as u64);
    let bits: Option<u64> = match dtype {
        DType::Bool => literal.parse::<bool>().ok().map(u64::from).or(within(0).filter(|&bit| bit <= 1)),
        // MLIR's integers have no sign of their own, so 255 is a fair way to write an 8-bit -1.
        _ if dtype.is_signed_integer() => within(-(1 << (width - 1))),
        _ if dtype.is_unsigned_integer() || dtype.is_float() && literal.starts_with("0x") => within(0),
        DType::F16 => literal.parse().ok().map(|value| f16::from_f32(value).to_bits().into()),
        DType::BF16 => literal.parse().ok().map(|value| bf16::from_f32(value).to_bits().into()),
        DType::F32 => literal.parse().ok().map(|value: f32| value.to_bits().into()),
        DType::F64 => literal.parse().ok().map(f64::to_bits),
        _ => None,
    };
    let bits = bits.ok_or_else(|| Error::new(format!("`{literal}` is no {dtype} value")))?;
    bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    Ok(())
}
