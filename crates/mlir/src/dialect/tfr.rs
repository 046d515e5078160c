//! The `tfr` dialect, and as much of `arith`, `scf` and `shape` as its functions use.

use litemill_ir::{Attr, AttrValue, Kind, Name, Result, Type};

use super::Syntax;
use crate::parse::Parser;
use crate::spelling::{TFR_ARGUMENTS, TFR_RESULTS};
use crate::syntax::{Block, Operation, ValueName};

pub(super) fn syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "func" => function,
        "return" => |parser, operation| parser.return_like(operation),
        "call" => |parser, operation| {
            operation.set("callee", Attr::Symbol(parser.symbol()?));
            call_like(parser, operation)
        },
        "constant" => |parser, operation| {
            operation.set("value", parser.attribute()?);
            arrow_and_type(parser, operation)
        },
        "equal" | "get_shape" | "get_element_type" | "get_length" => |parser, operation| {
            operation.operands = parser.separated(Parser::operand)?;
            arrow_and_type(parser, operation)
        },
        "get_element" => |parser, operation| {
            operation.operands.push(parser.operand()?);
            operation.operands.extend(parser.list("[]", Parser::operand)?);
            function_type(parser, operation)
        },
        "cast" | "constant_tensor" | "build_list" | "quant_act_range" | "quant_rescale" | "quant_raw_data"
        | "quant_qparam" | "quant_scale_factor" => call_like,
        _ => return None,
    })
}

fn call_like<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    parser.call_like(operation)?;
    function_type(parser, operation)
}

pub(super) fn function_type(parser: &mut Parser, operation: &mut Operation) -> Result<()> {
    parser.expect(":")?;
    [operation.operand_types, operation.result_types] = parser.function_type()?.map(Some);
    Ok(())
}

fn arrow_and_type(parser: &mut Parser, operation: &mut Operation) -> Result<()> {
    operation.attributes.extend(parser.optional_dictionary()?);
    parser.expect("->")?;
    operation.result_types = Some(vec![parser.ty()?]);
    Ok(())
}

/// A type of a signature without its attributes' names, and those names: `!tfr.tensor_list<N, T>`.
fn split_type(ty: Type) -> (Type, Vec<(Name, Attr)>) {
    let (kind, names) = match &ty.kind {
        Kind::Opaque(text) if text.starts_with("!tfr.") => text.split_once('<').unwrap_or((text, "")),
        _ => return (ty, Vec::new()),
    };
    let names: Vec<Name> = names.trim_end_matches('>').split_terminator(',').map(|name| name.trim().into()).collect();
    let facts =
        [("tfr.is_list".into(), Attr::Bool(kind == "!tfr.tensor_list")), ("tfr.derives".into(), names.to_attr())];
    (Type::opaque(kind), facts.into())
}

/// It becomes a private function, whose attributes hold a dictionary for each argument and result. One without a body
/// only declares an operator.
fn function<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    let _visibility = parser.eat_word("private") || parser.eat_word("public");
    operation.name = "func.func".into();
    operation.set("sym_visibility", Name::from("private").to_attr());
    operation.set("sym_name", parser.symbol()?.to_attr());
    let (mut arguments, mut described) = (Vec::new(), Vec::new());
    parser.list("()", |parser| {
        let (name, ty) =
            if parser.at("%") { parser.argument()? } else { (ValueName::Numbered(arguments.len()), parser.ty()?) };
        let (ty, facts) = split_type(ty);
        described.push(Attr::Dict(parser.optional_dictionary()?.into_iter().chain(facts).collect()));
        arguments.push((name, ty));
        parser.location().map(drop)
    })?;
    let results = if parser.eat("->") { parser.result_types()? } else { Vec::new() };
    let (types, facts): (Vec<_>, Vec<_>) = results.into_iter().map(split_type).unzip();
    if parser.eat_word("attributes") {
        parser.dictionary()?;
    }
    if let Some(fault) = signature_fault(&arguments, &described, &types) {
        return Err(parser.error_at(operation.offset, fault));
    }
    operation.set(TFR_ARGUMENTS, Attr::List(described));
    operation.set(TFR_RESULTS, Attr::List(facts.into_iter().map(|it| Attr::Dict(it.into_iter().collect())).collect()));
    if parser.at("{") {
        operation.result_types = Some(types);
        operation.regions.push(parser.region(arguments)?);
    } else {
        operation.set("tfr.is_declaration", Attr::Bool(true));
        operation.regions.push(Block { arguments, operations: Vec::new() });
    }
    Ok(())
}

fn signature_fault(arguments: &[(ValueName, Type)], described: &[Attr], results: &[Type]) -> Option<&'static str> {
    let is_list = |ty: &&Type| **ty == Type::opaque("!tfr.tensor_list");
    let is_data = |ty: &Type| is_list(&ty) || *ty == Type::opaque("!tfr.tensor");
    let is_named =
        |described: &Attr| matches!(described, Attr::Dict(it) if matches!(it.get("tfr.name"), Some(Attr::Str(_))));
    let types = || arguments.iter().map(|(_, ty)| ty);
    let faults = [
        (types().skip_while(|ty| is_data(ty)).any(is_data), "tensors and lists must come before attributes"),
        (types().filter(is_list).count() > 1, "only one argument may be a `!tfr.tensor_list`"),
        (
            types().zip(described).any(|(ty, it)| !is_data(ty) && !is_named(it)),
            "an attribute argument needs a `tfr.name`",
        ),
        (!results.iter().all(is_data), "a result must be a `!tfr.tensor` or a `!tfr.tensor_list`"),
        (results.iter().filter(is_list).count() > 1, "only one result may be a `!tfr.tensor_list`"),
    ];
    faults.into_iter().find_map(|(is_found, fault)| is_found.then_some(fault))
}

pub(super) fn arith_syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "constant" => |parser, operation| {
            if parser.peek_word() == "dense" {
                return super::tensorflow::dense_constant(parser, operation);
            }
            let (value, ty) = parser.typed_attribute()?;
            operation.set("value", value);
            operation.result_types = Some(vec![ty]);
            Ok(())
        },
        "cmpi" | "cmpf" => |parser, operation| {
            operation.set("predicate", parser.name()?.to_attr());
            parser.expect(",")?;
            binary(parser, operation)?;
            operation.result_types = Some(vec![Type::opaque("i1")]);
            Ok(())
        },
        "addi" | "subi" | "muli" | "divsi" | "andi" | "ori" | "addf" | "subf" | "mulf" | "divf" => binary,
        "index_cast" | "extsi" | "sitofp" | "extf" => |parser, operation| conversion(parser, operation, "to"),
        _ => return None,
    })
}

pub(super) fn shape_syntax(name: &str) -> Option<Syntax> {
    (name == "to_extent_tensor").then_some(|parser, operation| conversion(parser, operation, "->"))
}

fn binary<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.operands = parser.separated(Parser::operand)?;
    parser.expect(":")?;
    let ty = parser.ty()?;
    (operation.operand_types, operation.result_types) = (Some(vec![ty.clone(); 2]), Some(vec![ty]));
    Ok(())
}

fn conversion<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>, separator: &str) -> Result<()> {
    parser.return_like(operation)?;
    parser.expect(separator)?;
    operation.result_types = Some(vec![parser.ty()?]);
    Ok(())
}

pub(super) fn scf_syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "yield" => |parser, operation| parser.return_like(operation),
        "if" => |parser, operation| {
            operation.operands.push(parser.operand()?);
            operation.result_types = parser.eat("->").then(|| parser.result_types()).transpose()?;
            let then = parser.region(Vec::new())?;
            let otherwise = if parser.eat_word("else") { parser.region(Vec::new())? } else { Block::default() };
            operation.regions = vec![then, otherwise];
            Ok(())
        },
        "for" => counted_loop,
        _ => return None,
    })
}

/// `%i = %start to %limit step %step iter_args(%a = %x, …) -> types { … }`
fn counted_loop<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    let mut names = vec![parser.operand()?.name];
    for word in ["=", "to", "step"] {
        parser.expect(word)?;
        operation.operands.push(parser.operand()?);
    }
    let mut types = Vec::new();
    if parser.eat_word("iter_args") {
        parser.list("()", |parser| {
            names.push(parser.operand()?.name);
            parser.expect("=")?;
            parser.operand().map(|initial| operation.operands.push(initial))
        })?;
        parser.expect("->")?;
        types = parser.result_types()?;
    }
    let arguments = names.into_iter().zip([Type::opaque("index")].into_iter().chain(types.clone())).collect();
    operation.regions.push(parser.region(arguments)?);
    operation.result_types = Some(types);
    Ok(())
}
