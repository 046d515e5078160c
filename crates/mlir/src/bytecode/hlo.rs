//! The attributes and types of VHLO, StableHLO and CHLO.

use litemill_ir::{Attr, AttrValue, Name, Result};

use super::codes::{VHLO_ELEMENTS, VHLO_NAMED_TYPES, vhlo_attribute as attribute, vhlo_type};
use super::entries::Entries;
use super::stream::{Stream, entry};
use crate::stablehlo::Kind;
use crate::stablehlo::attributes::*;
use crate::syntax::Written;

fn case(choices: Option<&Choices>, stream: &mut Stream) -> Result<Option<Attr>> {
    let Some(Choices { cases, mnemonic, .. }) = choices else { return Ok(None) };
    Ok(Some(Name::from(*entry(cases, stream.index()?, mnemonic)?).to_attr()))
}

pub(super) fn stablehlo_attribute(dialect: &str, stream: &mut Stream) -> Result<Option<Attr>> {
    let code = stream.number()?;
    if dialect == "chlo" {
        return case([&COMPARISON_DIRECTION, &COMPARISON_TYPE].get(code as usize).copied(), stream);
    }
    let groups = [&CHANNEL, &CONV, &DOT, &GATHER, &SCATTER];
    let Some(group) = groups.into_iter().find(|group| group.stablehlo_code == code) else {
        return case(ALL_CHOICES.into_iter().find(|choices| choices.stablehlo_code == code), stream);
    };
    let members = group.members().map(|field| {
        let is_list = matches!(field.kind, Kind::Ints);
        Ok((field.name, if is_list { stream.list(Stream::signed)?.to_attr() } else { Attr::Int(stream.signed()?) }))
    });
    Ok(Some(Attr::Dict(members.collect::<Result<_>>()?)))
}

impl Entries<'_, '_> {
    pub fn vhlo_attribute(&mut self, stream: &mut Stream) -> Result<Option<Attr>> {
        Ok(Some(match stream.number()? {
            attribute::ARRAY => self.array(stream)?,
            attribute::BOOLEAN => Attr::Bool(stream.number()? != 0),
            attribute::API_VERSION => Attr::Int(stream.number()? as i64),
            attribute::DICTIONARY => self.dictionary(stream)?,
            attribute::FLOAT | attribute::INTEGER => return self.number(stream),
            attribute::STRING => self.string(stream)?,
            attribute::TYPE => self.written_type(stream)?.into_attr(),
            attribute::TENSOR => {
                let ty = self.ty(stream)?;
                return self.elements(&ty, stream.blob()?.shared());
            }
            code => return case(ALL_CHOICES.into_iter().find(|choices| choices.vhlo_code == code), stream),
        }))
    }

    pub fn vhlo_type(&mut self, stream: &mut Stream) -> Result<Option<Written>> {
        Ok(Some(match stream.number()? {
            vhlo_type::COMPLEX => self.complex_type(stream)?,
            vhlo_type::INDEX => Written::named("index"),
            vhlo_type::TENSOR => self.tensor_type(stream, false)?,
            vhlo_type::ENCODED_TENSOR => self.tensor_type(stream, true)?,
            vhlo_type::UNRANKED_TENSOR => self.unranked_type(stream)?,
            vhlo_type::TUPLE => self.tuple_type(stream)?,
            vhlo_type::UNIFORM => return self.quantized_type(stream, false),
            vhlo_type::PER_AXIS => return self.quantized_type(stream, true),
            code => {
                let core = VHLO_ELEMENTS.iter().find(|row| row.0 == code).map(|row| Written::Element(row.1));
                return Ok(core.or(VHLO_NAMED_TYPES.iter().find(|row| row.0 == code).map(|row| Written::named(row.1))));
            }
        }))
    }
}
