//! Modules, functions, calls and returns.

use litemill_ir::{Attr, AttrValue, Name, Result, Type};

use super::Syntax;
use crate::parse::Parser;
use crate::syntax::{Operation, ValueName};

pub(super) fn builtin_syntax(name: &str) -> Option<Syntax> {
    (name == "module").then_some(module)
}

pub(super) fn syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "func" => function,
        "call" => call,
        "return" => |parser, operation| parser.return_like(operation),
        _ => return None,
    })
}

pub(super) fn keyword_attributes(parser: &mut Parser, operation: &mut Operation) -> Result<()> {
    if parser.eat_word("attributes") {
        operation.attributes.extend(parser.dictionary()?);
    }
    Ok(())
}

fn module<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.at("@") {
        operation.set("sym_name", parser.symbol()?.to_attr());
    }
    keyword_attributes(parser, operation)?;
    operation.regions.push(parser.region(Vec::new())?);
    Ok(())
}

fn function<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    let arguments = signature(parser, operation)?;
    operation.regions.push(parser.region(arguments)?);
    Ok(())
}

/// All of a function that stands before its body. Gives its arguments.
pub(super) fn signature<'a>(
    parser: &mut Parser<'a>,
    operation: &mut Operation<'a>,
) -> Result<Vec<(ValueName<'a>, Type)>> {
    if let Some(visibility) = ["public", "private", "nested"].into_iter().find(|word| parser.eat_word(word)) {
        operation.set("sym_visibility", Name::from(visibility).to_attr());
    }
    operation.set("sym_name", parser.symbol()?.to_attr());
    // Bare types leave it to the body's block to name the arguments.
    let argument =
        |parser: &mut Parser<'a>| if parser.at("%") { parser.argument().map(Some) } else { parser.ty().map(|_| None) };
    let (arguments, names) = annotated(parser, operation, "arg_attrs", argument)?;
    let arguments = arguments.into_iter().flatten().collect();
    operation.name_arguments(&names);
    operation.result_types = Some(match parser.eat("->") {
        true if parser.at("(") => annotated(parser, operation, "res_attrs", Parser::ty)?.0,
        true => vec![parser.ty()?],
        false => Vec::new(),
    });
    keyword_attributes(parser, operation).map(|()| arguments)
}

/// Items in parentheses, and their locations' names. If any has attributes, all items' become the list `name`.
fn annotated<'a, T>(
    parser: &mut Parser<'a>,
    operation: &mut Operation,
    name: &str,
    item: fn(&mut Parser<'a>) -> Result<T>,
) -> Result<(Vec<T>, Vec<Option<Name>>)> {
    let mut dictionaries = Vec::new();
    let items = parser.list("()", |parser| {
        let item = item(parser)?;
        dictionaries.push(parser.optional_dictionary()?);
        Ok((item, parser.location()?.name))
    })?;
    if dictionaries.iter().any(|entries| !entries.is_empty()) {
        let dictionaries = dictionaries.into_iter().map(|entries| Attr::Dict(entries.into_iter().collect()));
        operation.set(name, Attr::List(dictionaries.collect()));
    }
    Ok(items.into_iter().unzip())
}

fn call<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("callee", Attr::Symbol(parser.symbol()?));
    parser.call_like(operation)?;
    if parser.eat(":") {
        [operation.operand_types, operation.result_types] = parser.function_type()?.map(Some);
    }
    Ok(())
}
