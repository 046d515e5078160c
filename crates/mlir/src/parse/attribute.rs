//! Attributes, aliases and locations.

use litemill_ir::{Attr, AttrValue, DType, Float, Name, Result, Tensor, Type};
use rustc_hash::FxHashSet;

use super::Parser;
use super::elements::encode;
use crate::syntax::{Location, Written};

/// Each use of an alias copies it, so aliases of aliases could otherwise grow exponentially.
const MAX_ALIAS_PARTS: usize = 256;

impl<'a> Parser<'a> {
    pub(crate) fn attribute(&mut self) -> Result<Attr> {
        let start = self.offset;
        self.attributes_read += 1;
        if self.at_number() {
            return self.number_attribute();
        }
        Ok(match self.peek_word() {
            _ if self.at("\"") => Attr::Str(self.string()?.into()),
            _ if self.at("[") => Attr::List(self.list("[]", Self::attribute)?),
            _ if self.at("{") => Attr::Dict(self.dictionary()?.into_iter().collect()),
            _ if self.at("@") => Attr::Symbol(self.symbol()?),
            _ if self.at("#") => self.hash_attribute()?,
            word @ ("true" | "false" | "unit") => Attr::Bool(self.advance(word.len()) != "false"),
            "dense" => self.nested(Self::typed_dense)?.0,
            "array" => self.nested(Self::array)?,
            "loc" => {
                self.location()?;
                Attr::Opaque(self.verbatim_from(start)?)
            }
            word @ ("affine_map" | "dense_resource" | "sparse" | "strided") => {
                self.advance(word.len());
                self.verbatim_from(start)?;
                self.eat(":").then(|| self.nested(Self::ty)).transpose()?;
                Attr::Opaque(self.verbatim_from(start)?)
            }
            _ => self.written_type()?.into_attr(),
        })
    }

    /// A number or a boolean, and the type of the value that it makes a constant of.
    pub(crate) fn typed_attribute(&mut self) -> Result<(Attr, Type)> {
        let (start, attribute) = (self.offset, self.attribute()?);
        let ty = match (&attribute, self.text[start..self.end].rsplit_once(':')) {
            (_, Some((_, written))) => Type::opaque(written.trim()),
            (Attr::Bool(_), None) => Type::opaque("i1"),
            _ => return self.expected("`:` and a type"),
        };
        Ok((attribute, ty))
    }

    /// `{name = value, …}`. A name without a value is true.
    pub(crate) fn dictionary(&mut self) -> Result<Vec<(Name, Attr)>> {
        let mut seen = FxHashSet::default();
        self.list("{}", |parser| {
            let (start, name) = (parser.offset, parser.name()?);
            if !seen.insert(name.clone()) {
                return Err(parser.error_at(start, format!("the attribute `{name}` is given twice")));
            }
            Ok((name, if parser.eat("=") { parser.attribute()? } else { Attr::Bool(true) }))
        })
    }

    pub(crate) fn optional_dictionary(&mut self) -> Result<Vec<(Name, Attr)>> {
        if self.at("{") { self.dictionary() } else { Ok(Vec::new()) }
    }

    fn number_attribute(&mut self) -> Result<Attr> {
        let (start, literal) = (self.offset, self.number()?);
        let ty = self.eat(":").then(|| self.written_type()).transpose()?;
        self.typed_number(start, literal, ty)
    }

    fn typed_number(&self, start: usize, literal: &str, ty: Option<Written>) -> Result<Attr> {
        let dtype = match ty {
            Some(Written::Element(dtype)) => dtype,
            _ if literal.contains(['.', 'n']) || literal.contains('e') && !literal.contains('x') => DType::F64,
            _ => DType::I64,
        };
        let read = || {
            let mut bytes = Vec::new();
            encode(literal, dtype, &mut bytes)?;
            let scalar = Tensor::from_bytes(dtype, &[], bytes.into())?;
            Ok(match dtype {
                DType::Bool => Attr::Bool(scalar.splat() != Some(0.0)),
                _ if dtype.is_float() => Attr::Float(Float(scalar.to_f64s()?[0])),
                _ => Attr::Int(scalar.to_i64s()?[0]),
            })
        };
        read().map_err(|error| self.lines.locate(start, error))
    }

    /// `array<i64: 1, 2>`.
    fn array(&mut self) -> Result<Attr> {
        self.expect("array")?;
        self.expect("<")?;
        let ty = self.written_type()?;
        let item = |parser: &mut Self| {
            let (start, literal) = (parser.offset, parser.number()?);
            parser.typed_number(start, literal, Some(ty.clone()))
        };
        let items = if self.eat(":") { self.separated(item)? } else { Vec::new() };
        self.expect(">")?;
        Ok(Attr::List(items))
    }

    /// An alias, or a dialect's own attribute.
    fn hash_attribute(&mut self) -> Result<Attr> {
        let (start, name) = (self.offset, self.sigil_name("#")?);
        if let Some((aliased, parts)) = self.attribute_aliases.get(name) {
            self.attributes_read += parts;
            return Ok(aliased.clone());
        } else if let Some(attr) = crate::stablehlo::syntax::attribute(self, name)? {
            return Ok(attr);
        } else if name == "tf_type.func" {
            return self.nested(crate::dialect::tfg::function_attribute);
        } else if name == "tf_type.shape" {
            self.expect("<")?;
            let shape = self.shape()?;
            return self.expect(">").map(|()| shape.to_attr());
        } else if name == "tf_type" && self.at("<") {
            // A constant of one of TensorFlow's own types is followed by its type.
            self.skip_angles()?;
            self.eat(":").then(|| self.nested(Self::ty)).transpose()?;
        } else if !name.contains('.') && !self.at("<") {
            return Err(self.error_at(start, format!("the attribute alias `#{name}` is not defined")));
        }
        Ok(Attr::Opaque(self.verbatim_from(start)?))
    }

    /// `#name = attribute`, `#name = location` or `!name = type`.
    pub(super) fn alias(&mut self) -> Result<()> {
        let (start, is_type) = (self.offset, self.at("!"));
        let name = self.sigil_name(if is_type { "!" } else { "#" })?;
        self.expect("=")?;
        if is_type {
            let ty = self.written_type()?;
            self.type_aliases.insert(name, ty);
        } else if self.peek_word() == "loc" {
            let location = self.location()?;
            self.location_aliases.insert(name, location);
        } else {
            let (before, attr) = (self.attributes_read, self.attribute()?);
            let parts = self.attributes_read - before;
            if parts > MAX_ALIAS_PARTS {
                return Err(self.error_at(start, format!("an alias may have at most {MAX_ALIAS_PARTS} parts")));
            }
            self.attribute_aliases.insert(name, (attr, parts));
        }
        Ok(())
    }

    /// `loc(…)`, if it is there.
    pub(crate) fn location(&mut self) -> Result<Location<'a>> {
        let mut location = Location::default();
        if self.eat_word("loc") {
            self.list("()", |parser| parser.location_into(&mut location))?;
        }
        Ok(location)
    }

    fn location_into(&mut self, location: &mut Location<'a>) -> Result<()> {
        if self.at("#") {
            let alias = self.sigil_name("#")?;
            let undefined = Location { alias: Some(alias), ..Location::default() };
            location.complete(self.location_aliases.get(alias).unwrap_or(&undefined));
        } else if self.eat_word("fused") {
            if self.at("<") {
                self.skip_angles()?;
            }
            self.list("[]", |parser| parser.location_into(location))?;
        } else if self.eat_word("callsite") {
            self.list("()", |parser| {
                parser.location_into(location)?;
                parser.expect("at")?;
                parser.location_into(&mut Location::default())
            })?;
        } else if !self.eat_word("unknown") {
            let name = self.name()?;
            if self.at(":") {
                // A line and column, or a range of them, in a file that errors have no use for.
                self.advance(self.run(0, |c| c.is_ascii_digit() || ": to".contains(c)));
                return Ok(());
            }
            location.note(name);
            if self.at("(") {
                self.list("()", |parser| parser.location_into(location))?;
            }
        }
        Ok(())
    }
}
