//! The attributes, types and locations of MLIR's own dialects.

use litemill_ir::{Attr, DType, Result, Tensor};

use super::codes::{builtin_attribute as attribute, builtin_type, quant_type};
use super::entries::Entries;
use super::stream::{Stream, entry};
use crate::syntax::{Location, Written};

/// How many locations within locations are searched for a name.
const MAX_LOCATION_STEPS: usize = 4;

impl Entries<'_, '_> {
    pub fn builtin_attribute(&mut self, stream: &mut Stream) -> Result<Option<Attr>> {
        Ok(Some(match stream.number()? {
            attribute::ARRAY => self.array(stream)?,
            attribute::DICTIONARY => self.dictionary(stream)?,
            attribute::STRING | attribute::TYPED_STRING => self.string(stream)?,
            attribute::SYMBOL => Attr::Symbol(self.name(stream)?),
            attribute::TYPE => self.written_type(stream)?.into_attr(),
            attribute::UNIT => Attr::Bool(true),
            attribute::INTEGER | attribute::FLOAT => return self.number(stream),
            attribute::DENSE_ARRAY => return self.dense_array(stream),
            attribute::DENSE_ELEMENTS => {
                let ty = self.ty(stream)?;
                return self.elements(&ty, stream.blob()?.shared());
            }
            attribute::DENSE_RESOURCE => {
                let ty = self.ty(stream)?;
                let mut resource = entry(&self.tables.resources, stream.index()?, "resource")?.clone();
                let (alignment, size) = (resource.index()?, resource.index()?);
                resource.align(alignment)?;
                return self.elements(&ty, resource.take(size)?.shared());
            }
            _ => return Ok(None),
        }))
    }

    fn dense_array(&mut self, stream: &mut Stream) -> Result<Option<Attr>> {
        let Written::Element(dtype) = self.written_type(stream)? else { return Ok(None) };
        let items = Tensor::from_bytes(dtype, &[stream.index()?], stream.blob()?.shared())?;
        Ok(Some(Attr::List(match dtype {
            DType::Bool => items.to_i64s()?.into_iter().map(|item| Attr::Bool(item != 0)).collect(),
            _ if dtype.is_float() => items.to_f64s()?.iter().map(litemill_ir::AttrValue::to_attr).collect(),
            _ => items.to_i64s()?.into_iter().map(Attr::Int).collect(),
        })))
    }

    pub fn builtin_type(&mut self, stream: &mut Stream) -> Result<Option<Written>> {
        Ok(Some(match stream.number()? {
            builtin_type::INTEGER => {
                const UNSIGNED: u64 = 2;
                let both = stream.number()?;
                Written::named(&format!("{}{}", if both & 3 == UNSIGNED { "ui" } else { "i" }, both >> 2))
            }
            builtin_type::INDEX => Written::named("index"),
            builtin_type::BF16 => Written::Element(DType::BF16),
            builtin_type::F16 => Written::Element(DType::F16),
            builtin_type::F32 => Written::Element(DType::F32),
            builtin_type::F64 => Written::Element(DType::F64),
            builtin_type::COMPLEX => self.complex_type(stream)?,
            builtin_type::TENSOR => self.tensor_type(stream, false)?,
            builtin_type::ENCODED_TENSOR => self.tensor_type(stream, true)?,
            builtin_type::UNRANKED_TENSOR => self.unranked_type(stream)?,
            builtin_type::TUPLE => self.tuple_type(stream)?,
            _ => return Ok(None),
        }))
    }

    pub fn quant_type(&mut self, stream: &mut Stream) -> Result<Option<Written>> {
        match stream.number()? {
            quant_type::UNIFORM => self.quantized_type(stream, false),
            quant_type::PER_AXIS => self.quantized_type(stream, true),
            _ => Ok(None),
        }
    }

    /// What the location with the next index says of the source node.
    pub fn location(&mut self, stream: &mut Stream) -> Result<Location<'static>> {
        let (mut location, mut index) = (Location::default(), stream.index()?);
        for _ in 0..MAX_LOCATION_STEPS {
            let encoded = entry(&self.tables.attributes, index, "location")?;
            let content = &mut encoded.content.clone();
            match content.number()? {
                _ if encoded.is_text || encoded.dialect != "builtin" => break,
                attribute::NAME_LOCATION => location.note(self.name(content)?),
                attribute::CALL_SITE => {}
                attribute::FUSED_LOCATION if content.number()? > 0 => {}
                _ => break,
            }
            index = content.index()?;
        }
        Ok(location)
    }
}
