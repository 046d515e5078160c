//! The strings, types and attributes of an artifact, each stored once and referred to by its index.

use std::hash::Hash;

use itertools::Itertools;
use litemill_ir::{Attr, AttrValue, DType, Error, Graph, Name, Result, Shape, Tensor, Type, Value, bail};
use litemill_stream::Payload;
use rustc_hash::FxHashMap;

use super::is_streamed;
use super::text::matrix;
use crate::bytecode::codes::{
    DYNAMIC, VHLO_ELEMENTS, VHLO_NAMED_TYPES, builtin_attribute, builtin_type, vhlo_attribute as attribute, vhlo_type,
};
use crate::stablehlo::{Field, Kind, Quantized, Version};

/// The dialects, in the order of their indices.
pub(super) const DIALECTS: [&str; 2] = ["builtin", "vhlo"];
pub(super) const BUILTIN: u64 = 0;
pub(super) const VHLO: u64 = 1;

const PER_AXIS_SINCE: Version = Version(0, 18);

/// Appends each of `numbers`. The trailing zeros of its first byte count the bytes that follow.
pub(super) fn put(bytes: &mut Vec<u8>, numbers: impl IntoIterator<Item = u64>) {
    for number in numbers {
        let length = (number | 1).ilog2() as usize / 7 + 1;
        if length > 8 {
            bytes.push(0);
            bytes.extend(number.to_le_bytes());
        } else {
            bytes.extend(&((number << 1 | 1) << (length - 1)).to_le_bytes()[..length]);
        }
    }
}

pub(super) fn encoded(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    put(&mut bytes, numbers);
    bytes
}

/// A count, and then the items.
pub(super) fn list(items: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut items = Vec::from_iter(items);
    items.insert(0, items.len() as u64);
    items
}

fn signed(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

/// Numbers its items in the order in which they first come.
pub(super) struct Numbered<T>(FxHashMap<T, u64>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Numbered<T> {
    pub fn index(&mut self, item: T) -> u64 {
        let next = self.0.len() as u64;
        *self.0.entry(item).or_insert(next)
    }

    pub fn into_items(self) -> Vec<T> {
        self.0.into_iter().sorted_by_key(|&(_, index)| index).map(|(item, _)| item).collect()
    }
}

/// An encoded attribute or type.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub dialect: u64,
    pub head: Vec<u8>,
    /// A large constant whose bytes follow.
    pub tail: Option<Value>,
}

pub(super) struct Entries {
    pub strings: Numbered<Vec<u8>>,
    pub attributes: Numbered<Entry>,
    pub types: Numbered<Entry>,
    version: Version,
}

impl Entries {
    pub fn new(version: Version) -> Self {
        Self { strings: Numbered::default(), attributes: Numbered::default(), types: Numbered::default(), version }
    }

    fn add_attribute(&mut self, dialect: u64, code: u64, rest: &[u64]) -> u64 {
        self.attributes.index(Entry { dialect, head: encoded([&[code], rest].concat()), tail: None })
    }

    fn add_type(&mut self, code: u64, rest: &[u64]) -> u64 {
        self.types.index(Entry { dialect: VHLO, head: encoded([&[code], rest].concat()), tail: None })
    }

    pub fn unknown_location(&mut self) -> u64 {
        self.add_attribute(BUILTIN, builtin_attribute::UNKNOWN_LOCATION, &[])
    }

    /// A number for the module itself, which is no VHLO operation.
    pub fn builtin_i32(&mut self, number: usize) -> u64 {
        const SIGNLESS_32: u64 = 32 << 2;
        let ty = Entry { dialect: BUILTIN, head: encoded([builtin_type::INTEGER, SIGNLESS_32]), tail: None };
        let ty = self.types.index(ty);
        self.add_attribute(BUILTIN, builtin_attribute::INTEGER, &[ty, signed(number as i64)])
    }

    /// The dictionary that holds an operation's `attributes`.
    pub fn named(&mut self, attributes: Vec<(&str, u64)>) -> u64 {
        let mut numbers = vec![attributes.len() as u64];
        for (name, attr) in attributes.into_iter().sorted() {
            let string = self.strings.index(name.into());
            numbers.extend([self.add_attribute(BUILTIN, builtin_attribute::STRING, &[string]), attr]);
        }
        self.add_attribute(BUILTIN, builtin_attribute::DICTIONARY, &numbers)
    }

    fn element_type(&mut self, dtype: DType) -> Result<u64> {
        if dtype.is_complex() {
            let part = self.element_type(dtype.real())?;
            return Ok(self.add_type(vhlo_type::COMPLEX, &[part]));
        }
        let Some(&(code, _)) = VHLO_ELEMENTS.iter().find(|row| row.1 == dtype) else {
            bail!("StableHLO has no type {dtype}")
        };
        Ok(self.add_type(code, &[]))
    }

    fn quantized_type(&mut self, it: &Quantized) -> Result<u64> {
        let name = format!("i{}", it.bits);
        let storage = match VHLO_NAMED_TYPES.iter().find(|row| row.1 == name) {
            Some(&(code, _)) => self.add_type(code, &[]),
            None => self.element_type(Quantized { is_signed: true, ..it.clone() }.storage())?,
        };
        let head = [it.is_signed.into(), storage, self.element_type(it.expressed)?];
        let scales = it.scales.iter().map(|scale| signed(scale.to_bits() as i64)).collect_vec();
        let (zero_points, range) = (it.zero_points.iter().copied().map(signed).collect_vec(), it.range.map(signed));
        let Some(axis) = it.axis else {
            return Ok(self.add_type(vhlo_type::UNIFORM, &[&head[..], &scales, &zero_points, &range].concat()));
        };
        if self.version < PER_AXIS_SINCE {
            return Err(Error::new(format!("StableHLO {} has no scales for each channel", self.version))
                .help(format!("give `--stablehlo-version {PER_AXIS_SINCE}` or a later one, or `--per-tensor`")));
        }
        let rest = [&head[..], &[axis as u64], &range, &list(scales), &list(zero_points)].concat();
        Ok(self.add_type(vhlo_type::PER_AXIS, &rest))
    }

    pub fn ty(&mut self, ty: &Type) -> Result<u64> {
        let (shape, element) = match Quantized::of(ty) {
            Some((shape, quantized)) => (shape, self.quantized_type(&quantized)?),
            None if ty.is_tensor() => (ty.shape.clone(), self.element_type(ty.dtype)?),
            None => bail!("StableHLO has no type {ty}"),
        };
        let Shape::Ranked(dims) = shape else { bail!("StableHLO has no tensors of unknown rank") };
        let sizes = list(dims.iter().map(|dim| signed(dim.fixed().unwrap_or(DYNAMIC))));
        Ok(self.add_type(vhlo_type::TENSOR, &[&sizes[..], &[element]].concat()))
    }

    /// The count and the types of `values`.
    pub fn types_of(&mut self, g: &Graph, values: &[Value]) -> Result<Vec<u64>> {
        values.iter().map(|&value| self.ty(g.ty(value))).collect::<Result<Vec<_>>>().map(list)
    }

    pub fn function_type(&mut self, g: &Graph, arguments: &[Value], results: &[Value]) -> Result<u64> {
        let both = [self.types_of(g, arguments)?, self.types_of(g, results)?].concat();
        let ty = self.add_type(vhlo_type::FUNCTION, &both);
        Ok(self.add_attribute(VHLO, attribute::TYPE, &[ty]))
    }

    pub fn constant(&mut self, g: &Graph, value: Value) -> Result<u64> {
        if !is_streamed(g, value) {
            return self.tensor(&g.evaluate(value)?);
        }
        let head = encoded([attribute::TENSOR, self.ty(g.ty(value))?, Payload::of(g, value).size()]);
        Ok(self.attributes.index(Entry { dialect: VHLO, head, tail: Some(value) }))
    }

    /// A splat is stored as one element, and booleans as bits.
    fn tensor(&mut self, tensor: &Tensor) -> Result<u64> {
        let splat = tensor.bytes().chunks(tensor.dtype().size()).all_equal_value().ok();
        let bits = |flags: &[u8]| flags.iter().rev().fold(0, |bits: u8, flag| bits << 1 | flag);
        let bytes = match (tensor.dtype(), splat) {
            (DType::Bool, Some(flag)) => vec![flag[0].wrapping_neg()],
            (DType::Bool, None) => tensor.bytes().chunks(8).map(bits).collect(),
            (_, splat) => splat.unwrap_or(tensor.bytes()).to_vec(),
        };
        let head = [encoded([attribute::TENSOR, self.ty(&Type::of(tensor))?, bytes.len() as u64]), bytes].concat();
        Ok(self.attributes.index(Entry { dialect: VHLO, head, tail: None }))
    }

    pub fn attribute(&mut self, attr: &Attr) -> Result<u64> {
        let (code, rest) = match attr {
            Attr::Bool(flag) => (attribute::BOOLEAN, vec![u64::from(*flag)]),
            Attr::Int(number) => (attribute::INTEGER, vec![self.element_type(DType::I64)?, signed(*number)]),
            Attr::Str(text) => (attribute::STRING, vec![self.strings.index(text.to_vec())]),
            Attr::Tensor(tensor) => return self.tensor(tensor),
            Attr::List(items) => {
                (attribute::ARRAY, list(items.iter().map(|item| self.attribute(item)).collect::<Result<Vec<_>>>()?))
            }
            Attr::Dict(entries) => {
                let mut numbers = vec![entries.iter().len() as u64];
                for (name, attr) in entries.iter() {
                    numbers.extend([self.attribute(&name.to_attr())?, self.attribute(attr)?]);
                }
                (attribute::DICTIONARY, numbers)
            }
            _ => bail!("VHLO has no attribute {attr:?}"),
        };
        Ok(self.add_attribute(VHLO, code, &rest))
    }

    /// An operator's attribute. VHLO leaves none out, so an absent one is written as false, zero, empty or the first case.
    pub fn field(&mut self, field: &Field, attr: Option<&Attr>) -> Result<u64> {
        let absent = match field.kind {
            Kind::Bool | Kind::Unit => Attr::Bool(false),
            Kind::I64 => Attr::Int(0),
            _ => Attr::List(Vec::new()),
        };
        let given = attr.unwrap_or(&absent);
        let malformed = || Error::new(format!("`{}` can't be {given:?}", field.name));
        match field.kind {
            Kind::Ints => self.tensor(&Tensor::vector(Vec::<i64>::from_attr(given).ok_or_else(malformed)?)),
            Kind::Bools => {
                let flags = Vec::<bool>::from_attr(given).ok_or_else(malformed)?;
                self.tensor(&Tensor::from_i64s(DType::Bool, &[flags.len()], flags.into_iter().map(i64::from))?)
            }
            Kind::Rows => self.tensor(&matrix(given)?),
            Kind::Choice(choices) => {
                let position = |name: Name| choices.cases.iter().position(|case| **case == *name);
                let case = attr.map_or(Some(0), |attr| Name::from_attr(attr).and_then(position));
                Ok(self.add_attribute(VHLO, choices.vhlo_code, &[case.ok_or_else(malformed)? as u64]))
            }
            _ => self.attribute(given),
        }
    }
}
