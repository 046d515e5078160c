//! The values of a `TensorProto`.

use bytes::{Buf, Bytes};
use litemill_ir::{Error, Result};
use litemill_tensor::{DType, Sizes, Tensor, element_count};
use prost::encoding::decode_varint;

use super::{TensorProto, TensorShapeProto, data_type};

/// A tensor, of which only the first elements may be given: the last of those repeats.
pub struct Constant {
    pub shape: Sizes,
    /// A vector, which is empty only if the tensor is.
    pub leading: Tensor,
}

impl Constant {
    /// How many elements follow the leading ones.
    pub fn repeats(&self) -> usize {
        self.shape.iter().product::<usize>() - self.leading.len()
    }

    /// Writes out every element, unless a few bytes would become very many.
    pub fn into_tensor(self) -> Result<Tensor> {
        const MAX_REPEATS: usize = 1 << 20;
        let (repeats, dtype, bytes) = (self.repeats(), self.leading.dtype(), self.leading.bytes());
        Ok(match repeats {
            0 => self.leading.reshaped(&self.shape)?,
            MAX_REPEATS.. => return Err(Error::new(format!("a constant of the shape {:?} is too large", self.shape))),
            _ if dtype == DType::Str => {
                let strings = self.leading.strings()?;
                let repeated = strings.last().into_iter().cycle().take(repeats);
                Tensor::from_strings(&self.shape, strings.iter().chain(repeated).cloned().collect())?
            }
            _ => {
                let repeated = bytes[bytes.len() - dtype.size()..].repeat(repeats);
                Tensor::from_bytes(dtype, &self.shape, [bytes, &repeated].concat().into())?
            }
        })
    }
}

pub fn constant(proto: &TensorProto) -> Result<Constant> {
    let (dtype, shape) = (data_type::required_element(proto.dtype)?, sizes(proto.tensor_shape.as_ref())?);
    let (count, content) = (shape.iter().product(), &proto.tensor_content);
    let leading = match (content.is_empty(), dtype) {
        (true, _) => {
            let listed = listed(proto, dtype)?;
            listed.flat_slice(0..listed.len().min(count))?
        }
        (false, DType::Str) => string_lengths(content, &shape)
            .and_then(|(lengths, rest)| split_strings(rest, &lengths, &[count]))
            .ok_or_else(|| Error::new("the strings of a constant are corrupt"))?,
        (false, _) => Tensor::from_bytes(dtype, &[count], content.clone())?,
    };
    Ok(Constant { shape, leading })
}

/// The values in the list for `dtype`, or one zero if there are none.
fn listed(proto: &TensorProto, dtype: DType) -> Result<Tensor> {
    let integers = |dtype, values: &[i64]| Tensor::from_i64s(dtype, &[values.len()], values.iter().copied());
    let complex = |parts: Tensor| parts.flat_slice(0..parts.len() / 2 * 2)?.reinterpreted(dtype, &[parts.len() / 2]);
    let values = match dtype {
        DType::F32 => Tensor::vector(proto.float_val.clone()),
        DType::F64 => Tensor::vector(proto.double_val.clone()),
        DType::C64 => complex(Tensor::vector(proto.scomplex_val.clone()))?,
        DType::C128 => complex(Tensor::vector(proto.dcomplex_val.clone()))?,
        DType::F16 | DType::BF16 => {
            integers(DType::U16, &proto.half_val)?.reinterpreted(dtype, &[proto.half_val.len()])?
        }
        DType::I8 | DType::I16 | DType::I32 | DType::U8 | DType::U16 => integers(dtype, &proto.int_val)?,
        DType::I64 => integers(dtype, &proto.int64_val)?,
        DType::U32 => integers(dtype, &proto.uint32_val)?,
        DType::U64 => integers(dtype, &proto.uint64_val)?,
        DType::Bool => Tensor::from_i64s(dtype, &[proto.bool_val.len()], proto.bool_val.iter().map(|&b| b.into()))?,
        DType::Str => Tensor::from_strings(&[proto.string_val.len()], proto.string_val.clone())?,
    };
    Ok(match (values.is_empty(), dtype) {
        (false, _) => values,
        (true, DType::Str) => Tensor::from_strings(&[1], vec![Bytes::new()])?,
        (true, _) => integers(dtype, &[0])?,
    })
}

/// A shape that must be fully known, and whose elements can be counted.
pub fn sizes(shape: Option<&TensorShapeProto>) -> Result<Sizes> {
    let sizes =
        shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size.try_into().ok()).collect::<Option<Sizes>>();
    let is_countable = |sizes: &Sizes| element_count(sizes).is_some_and(|count| isize::try_from(count).is_ok());
    sizes.filter(is_countable).ok_or_else(|| Error::new("the shape of a constant is unknown or too large"))
}

/// The lengths with which a stored tensor of strings begins, and what follows them.
pub fn string_lengths(bytes: &Bytes, shape: &[usize]) -> Option<(Vec<usize>, Bytes)> {
    let mut rest = bytes.clone();
    let lengths = (0..element_count(shape)?).map(|_| decode_varint(&mut rest).ok()?.try_into().ok());
    Some((lengths.collect::<Option<_>>()?, rest))
}

pub fn split_strings(mut bytes: Bytes, lengths: &[usize], shape: &[usize]) -> Option<Tensor> {
    let strings = lengths.iter().map(|&length| (length <= bytes.remaining()).then(|| bytes.split_to(length)));
    Tensor::from_strings(shape, strings.collect::<Option<_>>()?).ok()
}

#[cfg(test)]
mod tests {
    use super::super::{Described, decode, text};
    use super::*;

    fn parse(dtype: &str, size: usize, values: &str) -> Result<Constant> {
        let text = format!("dtype: DT_{dtype} tensor_shape {{ dim {{ size: {size} }} }} {values}");
        constant(&decode(&text::to_binary(text.as_bytes(), TensorProto::schema())?.into())?)
    }

    #[test]
    fn a_list_is_cut_or_continued_to_fit_the_shape() {
        let values =
            |dtype, size, values| parse(dtype, size, values).unwrap().into_tensor().unwrap().to_f64s().unwrap();
        assert_eq!(values("INT8", 4, "int_val: [1, -2]"), [1.0, -2.0, -2.0, -2.0]);
        assert_eq!(values("FLOAT", 1, "float_val: [1, 2]"), [1.0]);
        assert_eq!(values("COMPLEX64", 2, ""), [0.0, 0.0]);
        assert_eq!(values("HALF", 2, "half_val: 15360"), [1.0, 1.0]);
    }

    #[test]
    fn a_huge_constant_is_not_written_out() {
        let huge = parse("FLOAT", 1 << 40, "float_val: 3").unwrap();
        assert_eq!((huge.leading.len(), huge.repeats()), (1, (1 << 40) - 1));
        assert!(huge.into_tensor().is_err());
    }

    #[test]
    fn packed_strings_are_split() {
        let packed = parse("STRING", 2, r#"tensor_content: "\001\002abc""#).unwrap();
        assert_eq!(packed.leading.strings().unwrap(), ["a", "bc"]);
        assert!(parse("STRING", 2, r#"tensor_content: "\001\003abc""#).is_err());
    }
}
