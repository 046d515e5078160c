//! Decodes attributes and types when they are first used, and the parts that several dialects share.

use itertools::Itertools;
use litemill_ir::tensor::{Bytes, bf16, f16};
use litemill_ir::{Attr, AttrValue, DType, Dim, Error, Float, Name, Result, Shape, Type, bail, ensure};

use super::MAX_DEPTH;
use super::codes::DYNAMIC;
use super::stream::{Stream, entry};
use super::tables::{Encoded, Tables};
use crate::constants::Constants;
use crate::parse::Parser;
use crate::print::type_name;
use crate::source::Source;
use crate::stablehlo::Quantized;
use crate::syntax::Written;

/// Each use of an entry copies it, so a small file could otherwise stand for a huge one.
const PARTS_PER_BYTE: usize = 16;
const FREE_PARTS: usize = 1 << 20;
const MAX_RANK: usize = 64;

pub(super) struct Entries<'t, 'a> {
    pub tables: &'t Tables<'a>,
    /// Each with how many parts it is made of.
    attributes: Vec<Option<(Attr, usize)>>,
    types: Vec<Option<Written>>,
    names: Vec<Option<Name>>,
    constants: Constants,
    parts_left: usize,
    /// The attributes that have been handed out, counting those within others.
    copies: usize,
    depth: usize,
}

impl<'t, 'a> Entries<'t, 'a> {
    pub fn new(tables: &'t Tables<'a>, file_size: usize) -> Self {
        Self {
            tables,
            attributes: vec![None; tables.attributes.len()],
            types: vec![None; tables.types.len()],
            names: vec![None; tables.attributes.len()],
            constants: Constants::default(),
            parts_left: file_size.saturating_mul(PARTS_PER_BYTE).saturating_add(FREE_PARTS),
            copies: 0,
            depth: 0,
        }
    }

    pub fn spend(&mut self, parts: usize) -> Result<()> {
        ensure!(parts <= self.parts_left, "its attributes and types unfold to far more than its size");
        self.parts_left -= parts;
        Ok(())
    }

    fn nested<T>(&mut self, decode: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_DEPTH, "attributes or types nest deeper than the limit of {MAX_DEPTH}");
        self.depth += 1;
        let decoded = decode(self);
        self.depth -= 1;
        decoded
    }

    pub fn attribute_at(&mut self, index: usize) -> Result<Attr> {
        if let Some((attr, parts)) = entry(&self.attributes, index, "attribute")?.clone() {
            self.copies += parts;
            return self.spend(parts).map(|()| attr);
        }
        let (Encoded { dialect, is_text, content }, before) = (&self.tables.attributes[index], self.copies);
        let stream = &mut content.clone();
        let decoded = self.nested(|entries| match *dialect {
            _ if *is_text => Parser::new(Source::new("an attribute", stream.terminated_text()?)).attribute().map(Some),
            "builtin" => entries.builtin_attribute(stream),
            "vhlo" => entries.vhlo_attribute(stream),
            "stablehlo" | "chlo" => super::hlo::stablehlo_attribute(dialect, stream),
            _ => Ok(None),
        })?;
        let attr = decoded.unwrap_or_else(|| Attr::Opaque(format!("#{dialect}.unread").into()));
        // A list that is spelled out, and not made of other entries, has at most an element for each byte.
        let is_flat = self.copies == before && matches!(attr, Attr::List(_) | Attr::Dict(_));
        self.copies += if is_flat { content.rest().len() } else { 1 };
        let parts = self.copies - before;
        self.attributes[index] = Some((attr.clone(), parts));
        Ok(attr)
    }

    pub fn attribute(&mut self, stream: &mut Stream) -> Result<Attr> {
        self.attribute_at(stream.index()?)
    }

    /// A string attribute, as text.
    pub fn name(&mut self, stream: &mut Stream) -> Result<Name> {
        let index = stream.index()?;
        if let Some(name) = entry(&self.names, index, "attribute")? {
            return Ok(name.clone());
        }
        let name = Name::from_attr(&self.attribute_at(index)?).ok_or_else(|| Error::new("a name is no text"))?;
        self.spend(name.len())?;
        Ok(self.names[index].insert(name).clone())
    }

    pub fn written_type_at(&mut self, index: usize) -> Result<Written> {
        if let Some(written) = entry(&self.types, index, "type")? {
            return Ok(written.clone());
        }
        let Encoded { dialect, is_text, content } = &self.tables.types[index];
        let stream = &mut content.clone();
        let decoded = self.nested(|entries| match *dialect {
            _ if *is_text => Parser::new(Source::new("a type", stream.terminated_text()?)).written_type().map(Some),
            "builtin" => entries.builtin_type(stream),
            "vhlo" => entries.vhlo_type(stream),
            "quant" => entries.quant_type(stream),
            "stablehlo" if stream.number()? == 0 => Ok(Some(Written::named("!stablehlo.token"))),
            _ => Ok(None),
        })?;
        let written = decoded.unwrap_or_else(|| Written::named(&format!("!{dialect}.unread")));
        self.spend(type_name(&written.clone().into_value()).len())?;
        Ok(self.types[index].insert(written).clone())
    }

    pub fn written_type(&mut self, stream: &mut Stream) -> Result<Written> {
        self.written_type_at(stream.index()?)
    }

    pub fn ty(&mut self, stream: &mut Stream) -> Result<Type> {
        self.written_type(stream).map(Written::into_value)
    }

    pub fn string(&self, stream: &mut Stream) -> Result<Attr> {
        Ok(Attr::Str(entry(&self.tables.strings, stream.index()?, "string")?.shared()))
    }

    pub fn array(&mut self, stream: &mut Stream) -> Result<Attr> {
        stream.list(|stream| self.attribute(stream)).map(Attr::List)
    }

    pub fn dictionary(&mut self, stream: &mut Stream) -> Result<Attr> {
        let entries = stream.list(|stream| Ok((self.name(stream)?, self.attribute(stream)?)))?;
        Ok(Attr::Dict(entries.into_iter().collect()))
    }

    /// A type, then an integer's or a float's bits.
    pub fn number(&mut self, stream: &mut Stream) -> Result<Option<Attr>> {
        let Written::Element(dtype) = self.written_type(stream)? else { return Ok(None) };
        let bits = if dtype.size() == 1 { stream.byte()?.into() } else { stream.signed()? };
        let unused = 64usize.saturating_sub(8 * dtype.size());
        Ok(Some(match dtype {
            DType::Bool => Attr::Bool(bits != 0),
            DType::F16 => f16::from_bits(bits as u16).to_f64().to_attr(),
            DType::BF16 => bf16::from_bits(bits as u16).to_f64().to_attr(),
            DType::F32 => Attr::Float(Float(f32::from_bits(bits as u32).into())),
            DType::F64 => f64::from_bits(bits as u64).to_attr(),
            _ if dtype.is_signed_integer() => Attr::Int(bits << unused >> unused),
            _ => Attr::Int(bits),
        }))
    }

    /// A constant of type `ty`, unless no core type holds its elements.
    pub fn elements(&mut self, ty: &Type, bytes: Bytes) -> Result<Option<Attr>> {
        self.constants.of_bytes(ty, bytes)
    }

    /// Sizes, then the element type. An encoding before them holds only bounds, which change no value.
    pub fn tensor_type(&mut self, stream: &mut Stream, has_encoding: bool) -> Result<Written> {
        has_encoding.then(|| stream.number()).transpose()?;
        let dims = stream.list(|stream| match stream.signed()? {
            DYNAMIC => Ok(Dim::Unknown),
            size @ 0.. => Ok(Dim::Fixed(size)),
            size => bail!("{size} is no size"),
        })?;
        ensure!(dims.len() <= MAX_RANK, "a tensor has more than {MAX_RANK} axes");
        Ok(self.written_type(stream)?.tensor(dims.into_iter().collect()))
    }

    pub fn unranked_type(&mut self, stream: &mut Stream) -> Result<Written> {
        Ok(self.written_type(stream)?.tensor(Shape::Unranked))
    }

    pub fn complex_type(&mut self, stream: &mut Stream) -> Result<Written> {
        Ok(Written::named(&format!("complex<{}>", type_name(&self.ty(stream)?))))
    }

    pub fn tuple_type(&mut self, stream: &mut Stream) -> Result<Written> {
        let members = stream.list(|stream| {
            let name = type_name(&self.ty(stream)?);
            self.spend(name.len()).map(|()| name)
        })?;
        Ok(Written::named(&format!("tuple<{}>", members.iter().join(", "))))
    }

    pub fn quantized_type(&mut self, stream: &mut Stream, is_per_axis: bool) -> Result<Option<Written>> {
        let is_signed = stream.number()? & 1 == 1;
        let bits = type_name(&self.ty(stream)?).trim_start_matches(['u', 's', 'i']).parse();
        let (Ok(bits @ 1..=32), Written::Element(expressed)) = (bits, self.written_type(stream)?) else {
            return Ok(None);
        };
        let scale = |stream: &mut Stream| Ok(f64::from_bits(stream.signed()? as u64));
        let range = |stream: &mut Stream| Ok::<_, Error>([stream.signed()?, stream.signed()?]);
        let (axis, range, scales, zero_points) = if is_per_axis {
            (Some(stream.index()?), range(stream)?, stream.list(scale)?, stream.list(Stream::signed)?)
        } else {
            let (scale, zero_point) = (scale(stream)?, stream.signed()?);
            (None, range(stream)?, vec![scale], vec![zero_point])
        };
        let quantized = Quantized { is_signed, bits, range, expressed, axis, scales, zero_points };
        Ok(Some(Written::named(&quantized.to_string())))
    }
}
