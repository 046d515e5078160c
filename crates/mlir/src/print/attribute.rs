//! The text of types, attributes and constants.

use itertools::Itertools;
use litemill_ir::tensor::{bf16, f16};
use litemill_ir::{Attr, Attrs, DType, Kind, Shape, Tensor, Type};

use super::PrintOptions;
use crate::spelling::{ELEMENT_TYPES, UNITS, is_word};

/// A constant with more elements is written in hexadecimal, as MLIR does, or left out.
const MAX_LISTED_ELEMENTS: usize = 100;

pub(crate) fn element_name(dtype: DType) -> &'static str {
    ELEMENT_TYPES.iter().find(|(candidate, _)| *candidate == dtype).map_or("", |(_, name)| name)
}

pub(crate) fn sizes(shape: &Shape) -> Vec<String> {
    shape.dims().map_or(vec!["*".into()], |dims| dims.iter().map(ToString::to_string).collect())
}

/// `ty` as MLIR spells it.
pub fn type_name(ty: &Type) -> String {
    let tensor =
        || format!("tensor<{}>", sizes(&ty.shape).into_iter().chain([element_name(ty.dtype).into()]).join("x"));
    match &ty.kind {
        Kind::Tensor => tensor(),
        Kind::List { length, is_unset } => {
            format!("!mill.list<{length}, {}{}>", tensor(), if *is_unset { ", unset" } else { "" })
        }
        Kind::Opaque(name) => name.to_string(),
    }
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'\\' => text += "\\\\",
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => text += &format!("\\{byte:02X}"),
        }
    }
    text + "\""
}

pub(crate) fn word_or_quoted(name: &str) -> String {
    if is_word(name) { name.into() } else { quoted(name.as_bytes()) }
}

impl PrintOptions {
    pub(crate) fn dictionary(self, attributes: &Attrs) -> String {
        let mut entries = attributes.iter().map(|(name, attr)| match &**name {
            unit if UNITS.contains(&unit) && *attr == Attr::Bool(true) => unit.into(),
            _ => format!("{} = {}", word_or_quoted(name), self.attribute(attr)),
        });
        format!("{{{}}}", entries.join(", "))
    }

    pub(crate) fn attribute(self, attr: &Attr) -> String {
        match attr {
            Attr::Bool(value) => value.to_string(),
            Attr::Int(value) => value.to_string(),
            Attr::Float(value) => float_attribute(value.0),
            Attr::Str(bytes) => quoted(bytes),
            Attr::Type(dtype) => element_name(*dtype).into(),
            Attr::Shape(shape) => format!("#tf_type.shape<{}>", sizes(shape).join("x")),
            Attr::Tensor(tensor) => self.dense(tensor),
            Attr::Symbol(name) => format!("@{}", word_or_quoted(name)),
            Attr::List(items) => format!("[{}]", items.iter().map(|item| self.attribute(item)).join(", ")),
            Attr::Dict(attributes) => self.dictionary(attributes),
            Attr::Opaque(text) => text.to_string(),
        }
    }

    pub(crate) fn dense(self, tensor: &Tensor) -> String {
        let (ty, dtype, bytes) = (type_name(&Type::of(tensor)), tensor.dtype(), tensor.bytes());
        let is_large = tensor.len() > MAX_LISTED_ELEMENTS;
        let element = |index: usize| match tensor.strings() {
            Ok(strings) => quoted(&strings[index]),
            Err(_) => number(dtype, &bytes[index * dtype.size()..][..dtype.size()]),
        };
        let is_splat = || match tensor.strings() {
            Ok(strings) => strings.iter().all_equal(),
            Err(_) => bytes.chunks(dtype.size()).all_equal(),
        };
        let elements = match tensor.len() {
            0 => String::new(),
            _ if is_splat() => element(0),
            _ if is_large && self.elide_constants => return format!("dense_resource<__elided__> : {ty}"),
            _ if is_large && !matches!(dtype, DType::Str | DType::Bool) => {
                format!("\"0x{}\"", hex::encode_upper(bytes))
            }
            count => tensor
                .shape()
                .iter()
                .rev()
                .fold((0..count).map(element).collect_vec(), |items, &size| {
                    items.chunks(size).map(|row| format!("[{}]", row.join(", "))).collect()
                })
                .concat(),
        };
        format!("dense<{elements}> : {ty}")
    }
}

/// `value` as a float32 attribute, if it is one exactly.
pub(super) fn single(value: f64) -> Option<String> {
    let is_exact = f64::from(value as f32).to_bits() == value.to_bits();
    is_exact.then(|| number(DType::F32, &(value as f32).to_le_bytes()) + " : f32")
}

/// A float32 keeps its own, shorter digits.
fn float_attribute(value: f64) -> String {
    let (double, single) =
        (number(DType::F64, &value.to_le_bytes()), number(DType::F32, &(value as f32).to_le_bytes()));
    match value.is_finite() {
        _ if f64::from(value as f32).to_bits() == value.to_bits() && single != double => single + " : f32",
        true => double,
        false => double + " : f64",
    }
}

/// One element, in the fewest digits that give its bits back. MLIR has no word for infinity or NaN, only their bits.
fn number(dtype: DType, bytes: &[u8]) -> String {
    if dtype.is_complex() {
        return format!("({})", bytes.chunks(dtype.size() / 2).map(|part| number(dtype.real(), part)).join(","));
    }
    let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    let spare = 64 - 8 * bytes.len();
    let digits = match dtype {
        DType::Bool => return (bits != 0).to_string(),
        DType::F16 => format!("{:?}", f16::from_bits(bits as u16).to_f32()),
        DType::BF16 => format!("{:?}", bf16::from_bits(bits as u16).to_f32()),
        DType::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        DType::F64 => format!("{:?}", f64::from_bits(bits)),
        _ if dtype.is_signed_integer() => return ((bits << spare) as i64 >> spare).to_string(),
        _ => return bits.to_string(),
    };
    match &*digits {
        "inf" | "-inf" | "NaN" => format!("0x{bits:X}"),
        _ if digits.contains('.') => digits,
        _ => digits.replace('e', ".0e"),
    }
}
