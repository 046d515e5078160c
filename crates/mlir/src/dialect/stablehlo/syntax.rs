//! The syntax of StableHLO's operators and attributes, which CHLO and MHLO share.

use itertools::Itertools;
use litemill_ir::{Attr, AttrValue, DType, Name, Result, Shape, Type};

use super::Layout;
use super::attributes::{CONV_PARTS, RENAMED_MEMBERS};
use crate::dialect::Syntax;
use crate::parse::Parser;
use crate::syntax::{Block, Operand, Operation, ValueName};

type Entries = Vec<(Name, Attr)>;

pub(crate) fn syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "constant" => constant,
        "compare" => compare,
        "composite" => composite,
        "convolution" => convolution,
        "custom_call" => custom_call,
        "get_tuple_element" => tuple_element,
        "optimization_barrier" => barrier,
        "reduce" => reduce,
        "return" => |parser, operation| parser.return_like(operation),
        "slice" => slice,
        "top_k" | "topk" => top_k,
        "while" => repeat,
        _ => plain,
    })
}

/// Shardy's annotations, which say nothing about values.
pub(crate) fn shardy_syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "mesh" => |parser, _| {
            parser.symbol()?;
            parser.expect("=")?;
            parser.skip_angles()?;
            parser.optional_dictionary().map(drop)
        },
        "sharding_constraint" | "reshard" => |parser, operation| {
            operation.operands.push(parser.operand()?);
            parser.skip_angles()?;
            ending(parser, operation)
        },
        _ => return None,
    })
}

/// What follows `#stablehlo` or `#stablehlo.name`. A case of an enumeration becomes its name, and members a dictionary.
pub(crate) fn attribute(parser: &mut Parser, name: &str) -> Result<Option<Attr>> {
    let (dialect, mnemonic) = name.split_once('.').unwrap_or((name, ""));
    let is_known = matches!(mnemonic, "" | "channel_handle" | "conv" | "dot" | "dot_algorithm" | "gather" | "scatter");
    if !matches!(dialect, "stablehlo" | "chlo" | "mhlo") || !is_known {
        return Ok(None);
    }
    parser.expect("<")?;
    let attr = match mnemonic {
        "" => parser.word("an enumeration").and_then(|_| value(parser))?,
        "conv" => Attr::Dict(convolution_layout(parser)?.into_iter().collect()),
        _ => Attr::Dict(members(parser)?.into_iter().collect()),
    };
    parser.expect(">").map(|()| Some(attr))
}

/// `name = value, …`, up to a `>`.
fn members(parser: &mut Parser) -> Result<Entries> {
    let mut entries = Vec::new();
    while !parser.at(">") {
        let name = parser.word("a member's name")?;
        let name = RENAMED_MEMBERS.iter().find(|(text, _)| *text == name).map_or(name, |(_, ours)| ours);
        parser.expect("=")?;
        entries.push((name.into(), parser.nested(value)?));
        parser.eat(",");
    }
    Ok(entries)
}

/// An attribute, in which the cases of enumerations are bare.
fn value(parser: &mut Parser) -> Result<Attr> {
    if parser.at("[") {
        Ok(Attr::List(parser.list("[]", value)?))
    } else if parser.peek_word().starts_with(char::is_uppercase) {
        Ok(Name::from(parser.word("a name")?).to_attr())
    } else if parser.at_number() {
        // A colon after it starts the operation's type, not the number's.
        parser.integer().map(Attr::Int)
    } else {
        parser.attribute()
    }
}

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or `raw` and members.
fn convolution_layout(parser: &mut Parser) -> Result<Entries> {
    if parser.eat_word("raw") {
        return members(parser);
    }
    let mut entries = Vec::new();
    for ((special, spatial), separator) in CONV_PARTS.into_iter().zip(["", "x", "->"]) {
        parser.expect(separator)?;
        let labels = parser.list("[]", Parser::number)?;
        let axis = |label: &str| labels.iter().position(|own| *own == label);
        for (letter, name) in special {
            let Some(axis) = axis(letter) else { return parser.expected(&format!("a layout with `{letter}` before")) };
            entries.push((name.into(), axis.to_attr()));
        }
        let numbered = labels.iter().enumerate().filter_map(|(axis, label)| Some((label.parse::<usize>().ok()?, axis)));
        entries.push((spatial.into(), numbered.sorted().map(|(_, axis)| axis).collect_vec().to_attr()));
    }
    Ok(entries)
}

/// An operand, or `keyword = value`.
fn item<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.at("%") {
        operation.operands.push(parser.operand()?);
        return Ok(());
    }
    let layout = operation.name.split_once('.').and_then(|(_, name)| Layout::of(name));
    let keyword = parser.peek_word();
    let field = layout.and_then(|layout| layout.fields().find(|field| field.keyword == keyword));
    let is_known = field.is_some()
        || matches!(keyword, "batching_dims" | "contracting_dims" | "algorithm" | "format" | "dim_numbers" | "window");
    if !is_known || !parser.eat_word(keyword) {
        return parser.expected("an operand or an attribute's keyword");
    }
    parser.expect("=")?;
    match (field, keyword) {
        (Some(field), _) => operation.set(field.name, value(parser)?),
        (_, "dim_numbers") => operation.attributes.extend(convolution_layout(parser)?),
        (_, "window") => drop(parser.list("{}", |parser| item(parser, operation))?),
        (_, "algorithm") => {
            parser.expect("<")?;
            operation.attributes.extend(members(parser)?);
            parser.expect(">")?;
        }
        (_, "format") => {
            let bits = parser.peek_word().strip_prefix('e').and_then(|rest| rest.split_once('m'));
            let Some((Ok(exponent), Ok(mantissa))) = bits.map(|(e, m)| (e.parse(), m.parse())) else {
                return parser.expected("a format such as `e5m10`");
            };
            parser.word("a format")?;
            operation.set("exponent_bits", Attr::Int(exponent));
            operation.set("mantissa_bits", Attr::Int(mantissa));
        }
        _ => {
            let role = keyword.trim_end_matches("_dims");
            operation.set(&format!("lhs_{role}_dimensions"), value(parser)?);
            parser.expect("x")?;
            operation.set(&format!("rhs_{role}_dimensions"), value(parser)?);
        }
    }
    Ok(())
}

/// `{attributes} : types`, where the types are a function's, or `operands -> results`, or end in the result's.
fn ending<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.attributes.extend(parser.optional_dictionary()?);
    parser.expect(":")?;
    if parser.at("(") {
        [operation.operand_types, operation.result_types] = parser.function_type()?.map(Some);
        return Ok(());
    }
    let mut types = parser.separated(Parser::ty)?;
    operation.result_types =
        Some(if parser.eat("->") { parser.result_types()? } else { types.split_off(types.len() - 1) });
    Ok(())
}

/// `%a, %b, keyword = value {attributes} : types`.
fn plain<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if !parser.at("{") && !parser.at(":") {
        parser.separated(|parser| item(parser, operation))?;
    }
    ending(parser, operation)
}

fn constant<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.at("(") {
        parser.call_like(operation)?;
        return ending(parser, operation);
    }
    operation.attributes.extend(parser.optional_dictionary()?);
    let (value, ty) = parser.typed_dense()?;
    operation.result_types = Some(vec![ty]);
    operation.set("value", value);
    Ok(())
}

fn compare<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("comparison_direction", value(parser)?);
    while parser.eat(",") {
        if parser.at("%") { item(parser, operation)? } else { operation.set("compare_type", value(parser)?) }
    }
    ending(parser, operation)
}

fn composite<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("name", parser.name()?.to_attr());
    if parser.at("%") {
        operation.operands = parser.separated(Parser::operand)?;
    }
    if parser.at("(") {
        operation.regions = parser.list("()", |parser| parser.region(Vec::new()))?;
    }
    ending(parser, operation)
}

fn convolution<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.operands = parser.list("()", Parser::operand)?;
    plain(parser, operation)
}

fn custom_call<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("call_target_name", parser.symbol()?.to_attr());
    operation.operands = parser.list("()", Parser::operand)?;
    ending(parser, operation)
}

fn tuple_element<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.operands.push(parser.operand()?);
    parser.expect("[")?;
    operation.set("index", Attr::Int(parser.integer()?));
    parser.expect("]")?;
    ending(parser, operation)
}

fn barrier<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.attributes.extend(parser.optional_dictionary()?);
    parser.eat("()");
    parser.return_like(operation)?;
    operation.result_types = operation.operand_types.clone();
    Ok(())
}

/// `%x [start:limit:stride, …]`.
fn slice<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.operands.push(parser.operand()?);
    let ranges = parser.list("[]", |parser| {
        let start = parser.integer()?;
        parser.expect(":")?;
        Ok([start, parser.integer()?, if parser.eat(":") { parser.integer()? } else { 1 }])
    })?;
    for (at, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
        operation.set(name, ranges.iter().map(|range| range[at]).collect_vec().to_attr());
    }
    ending(parser, operation)
}

fn top_k<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    parser.list("()", |parser| item(parser, operation))?;
    ending(parser, operation)
}

/// `(%argument = %initial, …) : types cond { … } do { … }`.
fn repeat<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    let names = parser.list("()", |parser| {
        let name = parser.operand()?.name;
        parser.expect("=")?;
        operation.operands.push(parser.operand()?);
        Ok(name)
    })?;
    let types = parser.optional_types()?.unwrap_or_default();
    if parser.eat_word("attributes") {
        operation.attributes.extend(parser.dictionary()?);
    }
    for keyword in ["cond", "do"] {
        parser.expect(keyword)?;
        operation.regions.push(parser.region(names.iter().copied().zip(types.iter().cloned()).collect())?);
    }
    (operation.operand_types, operation.result_types) = (Some(types.clone()), Some(types));
    Ok(())
}

/// `(%x init: %y), … across dimensions = […] : types`, with `applies OP` before `across` or a `reducer` at the end.
fn reduce<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    let pairs = parser.separated(|parser| {
        parser.expect("(")?;
        let input = parser.operand()?;
        parser.expect("init")?;
        parser.expect(":")?;
        let initial = parser.operand()?;
        parser.expect(")").map(|()| (input, initial))
    })?;
    let (inputs, initial): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    operation.operands = inputs.into_iter().chain(initial).collect();
    let applied = parser.eat_word("applies").then(|| parser.word("an operator")).transpose()?;
    ["across", "dimensions", "="].into_iter().try_for_each(|word| parser.expect(word))?;
    operation.set("dimensions", value(parser)?);
    ending(parser, operation)?;
    let body = match applied {
        Some(name) => applying(name, operation)?,
        None => {
            parser.expect("reducer")?;
            let (mut left, mut right) = (Vec::new(), Vec::new());
            while parser.at("(") {
                let mut pair = parser.list("()", |parser| Ok((parser.argument()?, parser.location()?).0))?.into_iter();
                left.extend(pair.next());
                right.extend(pair);
            }
            parser.region([left, right].concat())?
        }
    };
    operation.regions.push(body);
    Ok(())
}

/// The region of `reduction` that only applies the operator `name`.
fn applying<'a>(name: &str, reduction: &Operation) -> Result<Block<'a>> {
    let initial = reduction.operand_types.as_ref().and_then(|types| types.last().cloned());
    let ty = initial.unwrap_or(Type::tensor(DType::Bool, Shape::Unranked));
    let offset = reduction.offset;
    let operand = |number| Operand { name: ValueName::Numbered(number), index: 0, offset };
    let mut applied =
        Operation { name: name.into(), offset, operands: vec![operand(0), operand(1)], ..Default::default() };
    (applied.results, applied.result_types) = (vec![(ValueName::Numbered(2), 1)], Some(vec![ty.clone()]));
    super::normalise(&mut applied)?;
    let end = Operation { name: "stablehlo.return".into(), offset, operands: vec![operand(2)], ..Default::default() };
    Ok(Block {
        arguments: [0, 1].map(|at| (ValueName::Numbered(at), ty.clone())).into(),
        operations: vec![applied, end],
    })
}
