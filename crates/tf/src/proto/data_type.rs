//! TensorFlow's `DataType` numbers.

use litemill_ir::{Error, Result};
use litemill_tensor::DType;

pub const FLOAT: i32 = 1;
pub const RESOURCE: i32 = 20;
/// What is added to a type's number to make it a reference.
const REFERENCE: i32 = 100;

/// In the order of their numbers. A quantized type is the integer type that stores it.
const TYPES: [(&str, Option<DType>); 34] = [
    ("INVALID", None),
    ("FLOAT", Some(DType::F32)),
    ("DOUBLE", Some(DType::F64)),
    ("INT32", Some(DType::I32)),
    ("UINT8", Some(DType::U8)),
    ("INT16", Some(DType::I16)),
    ("INT8", Some(DType::I8)),
    ("STRING", Some(DType::Str)),
    ("COMPLEX64", Some(DType::C64)),
    ("INT64", Some(DType::I64)),
    ("BOOL", Some(DType::Bool)),
    ("QINT8", Some(DType::I8)),
    ("QUINT8", Some(DType::U8)),
    ("QINT32", Some(DType::I32)),
    ("BFLOAT16", Some(DType::BF16)),
    ("QINT16", Some(DType::I16)),
    ("QUINT16", Some(DType::U16)),
    ("UINT16", Some(DType::U16)),
    ("COMPLEX128", Some(DType::C128)),
    ("HALF", Some(DType::F16)),
    ("RESOURCE", None),
    ("VARIANT", None),
    ("UINT32", Some(DType::U32)),
    ("UINT64", Some(DType::U64)),
    ("FLOAT8_E5M2", None),
    ("FLOAT8_E4M3FN", None),
    ("FLOAT8_E4M3FNUZ", None),
    ("FLOAT8_E4M3B11FNUZ", None),
    ("FLOAT8_E5M2FNUZ", None),
    ("INT4", None),
    ("UINT4", None),
    ("INT2", None),
    ("UINT2", None),
    ("FLOAT4_E2M1FN", None),
];

fn row(number: i32) -> (&'static str, Option<DType>) {
    *TYPES.get((number % REFERENCE) as usize).unwrap_or(&TYPES[0])
}

pub fn name(number: i32) -> String {
    row(number).0.to_lowercase()
}

pub fn element(number: i32) -> Option<DType> {
    row(number).1
}

pub fn required_element(number: i32) -> Result<DType> {
    element(number).ok_or_else(|| Error::new(format!("tensors of the type {} are not supported", name(number))))
}

/// The number of a name such as `DT_FLOAT_REF`.
pub fn from_enum_name(name: &str) -> Option<i32> {
    let name = name.strip_prefix("DT_")?;
    let (name, offset) = name.strip_suffix("_REF").map_or((name, 0), |name| (name, REFERENCE));
    TYPES.iter().position(|row| row.0 == name).map(|number| number as i32 + offset)
}

/// The number of the plain, unquantized type.
pub fn number(dtype: DType) -> i32 {
    TYPES.iter().position(|&(name, known)| known == Some(dtype) && !name.starts_with('Q')).unwrap_or_default() as i32
}
