//! Files, operations and regions.

use litemill_ir::{Result, Type};

use super::Parser;
use crate::dialect;
use crate::syntax::{Block, File, Operand, Operation, ValueName};

impl<'a> Parser<'a> {
    pub(crate) fn file(mut self) -> Result<File<'a>> {
        let mut operations = Vec::new();
        while !self.rest().is_empty() {
            if self.at("#") || self.at("!") { self.alias()? } else { operations.push(self.operation()?) }
        }
        Ok(File { operations, location_aliases: self.location_aliases, lines: Some(self.lines) })
    }

    /// The start of an operation: the names of its results, if it has any.
    pub(crate) fn assigned(&mut self) -> Result<Operation<'a>> {
        let mut operation = Operation { offset: self.offset, ..Operation::default() };
        if self.at("%") {
            operation.results = self.separated(|parser| {
                Ok((ValueName::Named(parser.sigil_name("%")?), if parser.eat(":") { parser.natural()? } else { 1 }))
            })?;
            self.expect("=")?;
        }
        Ok(operation)
    }

    pub(crate) fn operation(&mut self) -> Result<Operation<'a>> {
        let mut operation = self.assigned()?;
        if self.at("\"") {
            operation.name = self.name()?.to_string();
            self.call_like(&mut operation)?;
            self.expect(":")?;
            [operation.operand_types, operation.result_types] = self.function_type()?.map(Some);
        } else {
            let start = self.offset;
            operation.name = dialect::qualified(self.word("an operation")?);
            let syntax = dialect::syntax_of(&operation.name).map_err(|error| self.lines.locate(start, error))?;
            syntax(self, &mut operation)?;
        }
        let location = self.location()?;
        operation.location.complete(&location);
        crate::stablehlo::normalise(&mut operation).map_err(|error| self.lines.locate(operation.offset, error))?;
        Ok(operation)
    }

    /// `(operands) <{properties}> (regions) {attributes}`, of which all but the first may be left out.
    pub(crate) fn call_like(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        operation.operands = self.list("()", Self::operand)?;
        if self.eat("<") {
            operation.attributes.extend(self.dictionary()?);
            self.expect(">")?;
        }
        if self.eat("(") {
            operation.regions = self.separated(|parser| parser.region(Vec::new()))?;
            self.expect(")")?;
        }
        operation.attributes.extend(self.optional_dictionary()?);
        Ok(())
    }

    /// `%a, %b : types`. The types may be left out, and so may everything.
    pub(crate) fn return_like(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.at("%") {
            operation.operands = self.separated(Self::operand)?;
            operation.operand_types = self.optional_types()?;
        }
        Ok(())
    }

    /// `: a, b`, if it is there.
    pub(crate) fn optional_types(&mut self) -> Result<Option<Vec<Type>>> {
        self.eat(":").then(|| self.separated(Self::ty)).transpose()
    }

    pub(crate) fn operand(&mut self) -> Result<Operand<'a>> {
        let (offset, name) = (self.offset, ValueName::Named(self.sigil_name("%")?));
        Ok(Operand { name, index: if self.eat("#") { self.natural()? } else { 0 }, offset })
    }

    /// `%name: type`.
    pub(crate) fn argument(&mut self) -> Result<(ValueName<'a>, Type)> {
        let name = ValueName::Named(self.sigil_name("%")?);
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    /// `{ operations }`. Its `arguments` are those that its operation has declared, or else those of its label.
    pub(crate) fn region(&mut self, arguments: Vec<(ValueName<'a>, Type)>) -> Result<Block<'a>> {
        let mut block = Block { arguments, operations: Vec::new() };
        self.expect("{")?;
        if block.arguments.is_empty() && self.at("^") {
            self.sigil_name("^")?;
            if self.at("(") {
                block.arguments = self.list("()", |parser| Ok((parser.argument()?, parser.location()?).0))?;
            }
            self.expect(":")?;
        }
        while !self.eat("}") {
            if self.at("^") {
                return Err(self.error_at(self.offset, "a region may have only one block"));
            }
            block.operations.push(self.nested(Self::operation)?);
        }
        Ok(block)
    }
}
