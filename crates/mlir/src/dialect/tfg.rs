//! The syntax of `tfg`. A graph or function becomes a `func.func` that holds one `tfg.graph` operator, whose nodes
//! are sorted so that each stands after those that it reads.

use litemill_ir::{Attr, AttrValue, Name, Result, Type};
use rustc_hash::FxHashMap;

use super::{Syntax, func};
use crate::parse::Parser;
use crate::spelling::{TFG_CONTROL, TFG_DEVICE, TFG_NAME, TFG_SINK, TFG_SOURCE, TFG_VERSION};
use crate::syntax::{Block, Operand, Operation, ValueName};

pub(super) fn syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "graph" => graph,
        "func" => function,
        _ => return None,
    })
}

fn graph<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    operation.set("sym_name", Name::from("main").to_attr());
    operation.set(TFG_VERSION, parser.attribute()?);
    func::keyword_attributes(parser, operation)?;
    body(parser, operation, Vec::new())
}

fn function<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.peek_word() == "generic" {
        return Err(parser.error_at(operation.offset, "a generic function has no types to work with"));
    }
    let arguments = func::signature(parser, operation)?;
    body(parser, operation, arguments)
}

fn body<'a>(
    parser: &mut Parser<'a>,
    function: &mut Operation<'a>,
    arguments: Vec<(ValueName<'a>, Type)>,
) -> Result<()> {
    parser.expect("{")?;
    let (mut nodes, mut sinks) = (Vec::new(), Vec::new());
    while !parser.eat("}") {
        let mut node = node(parser)?;
        sinks.extend(split_back_edge(&mut node));
        nodes.push(node);
    }
    let end = nodes.pop_if(|last| last.name == "tfg.return");
    let types = end.as_ref().and_then(|end| end.result_types.clone()).unwrap_or_default();
    let mut operations = sorted(parser, nodes)?;
    operations.extend(sinks.into_iter().chain(end));

    let (name, offset) = (ValueName::Numbered(0), function.offset);
    let operands = (0..types.len()).map(|index| Operand { name, index, offset }).collect();
    let graph = Operation {
        name: "tfg.graph".into(),
        offset,
        results: vec![(name, types.len())],
        regions: vec![Block { arguments: Vec::new(), operations }],
        result_types: Some(types),
        ..Operation::default()
    };
    let end = Operation { name: "func.return".into(), offset, operands, ..Operation::default() };
    function.name = "func.func".into();
    function.regions.push(Block { arguments, operations: vec![graph, end] });
    Ok(())
}

/// `results = Op(operands) [controls] device("…") name("…") {attributes} : (types) -> (types)`.
fn node<'a>(parser: &mut Parser<'a>) -> Result<Operation<'a>> {
    let mut node = parser.assigned()?;
    node.name = format!("tfg.{}", parser.word("a node")?.trim_start_matches("tfg."));
    if parser.at("(") {
        node.operands = parser.list("()", Parser::operand)?;
    }
    if parser.at("[") {
        let controls = parser.list("[]", |parser| Ok((parser.operand()?, parser.optional_dictionary()?).0))?;
        // An argument's token is `%name.ctl`. It is there from the start, so waiting for it means nothing.
        let is_argument = |control: &Operand| matches!(control.name, ValueName::Named(name) if name.ends_with(".ctl"));
        node.operands.extend(controls.into_iter().filter(|control| !is_argument(control)));
    }
    for (word, key) in [("device", TFG_DEVICE), ("name", TFG_NAME)] {
        if parser.eat_word(word) {
            parser.expect("(")?;
            node.set(key, parser.name()?.to_attr());
            parser.expect(")")?;
        }
    }
    node.attributes.extend(parser.optional_dictionary()?);
    node.result_types = Some(if node.name == "tfg.return" {
        parser.optional_types()?.unwrap_or_default()
    } else {
        // A node without results may list only its operands' types.
        let [_, results] = match parser.eat(":") {
            true if parser.at("(") => parser.function_type()?,
            true => [parser.separated(Parser::ty)?, Vec::new()],
            false => Default::default(),
        };
        [results, vec![Type::opaque(TFG_CONTROL)]].concat()
    });
    node.location = parser.location()?;
    let name = node.attributes.iter().find(|(key, _)| **key == *TFG_NAME).and_then(|(_, name)| Name::from_attr(name));
    node.location.name = node.location.name.take().or(name);
    Ok(node)
}

/// Makes a source of a loop's `NextIteration`, and gives the sink that takes over its operands, after its value.
fn split_back_edge<'a>(node: &mut Operation<'a>) -> Option<Operation<'a>> {
    let &(name, _) = node.results.first().filter(|_| node.name == "tfg.NextIteration")?;
    node.name = TFG_SOURCE.into();
    let own = Operand { name, index: 0, offset: node.offset };
    Some(Operation {
        name: TFG_SINK.into(),
        offset: node.offset,
        operands: [own].into_iter().chain(std::mem::take(&mut node.operands)).collect(),
        result_types: Some(vec![Type::opaque(TFG_CONTROL)]),
        location: node.location.clone(),
        ..Operation::default()
    })
}

/// What follows `#tf_type.func`: `<@name, {attributes}>`. The attributes only specialise a generic function.
pub(crate) fn function_attribute(parser: &mut Parser) -> Result<Attr> {
    parser.expect("<")?;
    let name = parser.symbol()?;
    parser.expect(",")?;
    parser.dictionary()?;
    parser.expect(">").map(|()| Attr::Symbol(name))
}

/// `nodes` in their own order, but for those that must move up to stand before a reader.
fn sorted<'a>(parser: &Parser, nodes: Vec<Operation<'a>>) -> Result<Vec<Operation<'a>>> {
    let names = nodes.iter().zip(0..).flat_map(|(node, at)| node.results.iter().map(move |(name, _)| (*name, at)));
    let definitions: FxHashMap<ValueName, usize> = names.collect();
    let (mut places, mut is_entered, mut placed) = (vec![None; nodes.len()], vec![false; nodes.len()], 0);
    let mut pending: Vec<(usize, usize)> = (0..nodes.len()).rev().map(|at| (at, 0)).collect();
    while let Some((at, slot)) = pending.pop() {
        if places[at].is_some() {
            continue;
        } else if slot == 0 && std::mem::replace(&mut is_entered[at], true) {
            return Err(parser.error_at(nodes[at].offset, "this node depends on itself"));
        }
        match nodes[at].operands.get(slot) {
            Some(operand) => {
                pending.push((at, slot + 1));
                pending.extend(definitions.get(&operand.name).map(|&source| (source, 0)));
            }
            None => (places[at], placed) = (Some(placed), placed + 1),
        }
    }
    let mut nodes: Vec<_> = places.into_iter().zip(nodes).collect();
    nodes.sort_by_key(|(place, _)| *place);
    Ok(nodes.into_iter().map(|(_, node)| node).collect())
}
