//! Types.

use litemill_ir::{Attr, Dim, Dims, Kind, Result, Shape, Type};

use super::Parser;
use crate::syntax::Written;

impl Parser<'_> {
    /// The type of a value. One that is neither a tensor nor a list is opaque.
    pub(crate) fn ty(&mut self) -> Result<Type> {
        let start = self.offset;
        Ok(match self.written_type()? {
            Written::Element(_) => Type::opaque(self.verbatim_from(start)?),
            Written::Value(ty) => ty,
        })
    }

    /// One type, or any number in parentheses.
    pub(crate) fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.at("(") { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// `(operands) -> results`.
    pub(crate) fn function_type(&mut self) -> Result<[Vec<Type>; 2]> {
        let operands = self.list("()", Self::ty)?;
        self.expect("->")?;
        Ok([operands, self.nested(Self::result_types)?])
    }

    pub(crate) fn written_type(&mut self) -> Result<Written> {
        let start = self.offset;
        if self.eat_word("tensor") {
            return self.nested(|parser| parser.tensor_type(start));
        } else if self.eat("!mill.list") {
            return self.nested(Self::list_type).map(Written::Value);
        } else if self.at("(") {
            self.function_type()?;
        } else if self.at("!") {
            let name = self.sigil_name("!")?;
            if let Some(aliased) = self.type_aliases.get(name) {
                return Ok(aliased.clone());
            } else if !name.contains('.') && !self.at("<") {
                return Err(self.error_at(start, format!("the type alias `!{name}` is not defined")));
            }
        } else if is_builtin_type(self.peek_word()) {
            self.word("a type")?;
        } else {
            return self.expected("a type");
        }
        Ok(Written::named(&self.verbatim_from(start)?))
    }

    fn tensor_type(&mut self, start: usize) -> Result<Written> {
        self.expect("<")?;
        let shape = self.shape()?;
        let element = self.written_type()?;
        let encoding = self.eat(",").then(|| self.attribute()).transpose()?;
        self.expect(">")?;
        // Bounds on open sizes change no value, but another encoding may.
        let are_bounds = |text: &str| text.contains("hlo.bounds<") || text.contains("hlo.type_extensions<");
        Ok(match encoding {
            None => element.tensor(shape),
            Some(Attr::Opaque(text)) if are_bounds(&text) => element.tensor(shape),
            Some(_) => Written::Value(Type::opaque(self.verbatim_from(start)?)),
        })
    }

    /// Sizes, each followed by `x` unless it is the last thing before `>`.
    pub(super) fn shape(&mut self) -> Result<Shape> {
        let end_size = |parser: &mut Self| if parser.at(">") { Ok(()) } else { parser.expect("x") };
        if self.eat("*") {
            return end_size(self).map(|()| Shape::Unranked);
        }
        let mut dims = Dims::new();
        while self.rest().starts_with(|c: char| c == '?' || c.is_ascii_digit()) {
            dims.push(self.dim()?);
            end_size(self)?;
        }
        Ok(Shape::Ranked(dims))
    }

    fn dim(&mut self) -> Result<Dim> {
        if self.eat("?") { Ok(Dim::Unknown) } else { self.natural().map(Dim::from) }
    }

    /// `<length, element>`, with `, unset` before the bracket if no element has been stored.
    fn list_type(&mut self) -> Result<Type> {
        self.expect("<")?;
        let length = self.dim()?;
        self.expect(",")?;
        let start = self.offset;
        let element = self.ty()?;
        if !element.is_tensor() {
            return Err(self.error_at(start, "a list's elements are tensors"));
        }
        let is_unset = self.eat(",").then(|| self.expect("unset")).transpose()?.is_some();
        self.expect(">")?;
        Ok(Type { kind: Kind::List { length, is_unset }, ..element })
    }
}

fn is_builtin_type(word: &str) -> bool {
    let width = ["i", "si", "ui", "f", "bf", "tf"].iter().filter_map(|prefix| word.strip_prefix(prefix));
    matches!(word, "complex" | "index" | "memref" | "none" | "tuple" | "vector")
        || width.into_iter().any(|width| width.starts_with(|c: char| c.is_ascii_digit()))
}
