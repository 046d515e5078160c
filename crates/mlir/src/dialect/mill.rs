//! The core operators, variables and tables.

use litemill_ir::{AttrValue, Result};

use super::Syntax;
use crate::parse::Parser;
use crate::syntax::Operation;

pub(super) fn syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "const" => constant,
        "variable" | "table" => declaration,
        "yield" => |parser, operation| parser.return_like(operation),
        _ => operator,
    })
}

/// `dense<…> : type`.
fn constant<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("value", parser.dense()?.to_attr());
    Ok(())
}

/// `@name {attributes} : type`.
fn declaration<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("sym_name", parser.symbol()?.to_attr());
    operation.attributes.extend(parser.optional_dictionary()?);
    operation.result_types = parser.optional_types()?;
    Ok(())
}

/// `(operands) (regions) {attributes} : result types`.
fn operator<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    parser.call_like(operation)?;
    operation.result_types = parser.optional_types()?;
    Ok(())
}
