//! The syntax of `tf_executor`, `tf_device` and `tfl`. That of `tf` is the generic one.

use litemill_ir::{Attr, AttrValue, DType, Result, Type};

use super::Syntax;
use crate::parse::Parser;
use crate::spelling::EXECUTOR_CONTROL;
use crate::syntax::{Block, Operand, Operation, ValueName};

pub(super) fn executor_syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "graph" => graph,
        "island" => island,
        "fetch" | "yield" => |parser, operation| parser.return_like(operation),
        "Switch"
        | "_SwitchN"
        | "Merge"
        | "Enter"
        | "Exit"
        | "LoopCond"
        | "ControlTrigger"
        | "NextIteration.Source"
        | "NextIteration.Sink" => dataflow,
        _ => return None,
    })
}

pub(super) fn device_syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "replicate" => replicate,
        "return" => |parser, operation| parser.return_like(operation),
        _ => return None,
    })
}

/// TensorFlow's tools write folded constants as `arith.constant dense<…> : type`.
pub(super) fn dense_constant(parser: &mut Parser, operation: &mut Operation) -> Result<()> {
    let value = parser.dense()?;
    (operation.name, operation.result_types) = ("tf.Const".into(), Some(vec![Type::of(&value)]));
    operation.set("value", value.to_attr());
    Ok(())
}

/// `%a, %b {attributes} : type` if all have one type, or else the generic form without quotes.
pub(super) fn tfl_operator<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.at("(") {
        parser.call_like(operation)?;
    } else {
        operation.operands = parser.separated(Parser::operand)?;
        operation.attributes.extend(parser.optional_dictionary()?);
    }
    parser.expect(":")?;
    if parser.at("(") {
        [operation.operand_types, operation.result_types] = parser.function_type()?.map(Some);
    } else {
        operation.result_types = Some(vec![parser.ty()?]);
    }
    Ok(())
}

/// The types that are written for what `block` yields.
fn yielded(block: &Block) -> Vec<Type> {
    let end = block.operations.last().filter(|last| super::is_terminator(&last.name));
    end.and_then(|end| end.operand_types.clone()).unwrap_or_default()
}

fn graph<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    let block = parser.region(Vec::new())?;
    let control = Type::opaque(EXECUTOR_CONTROL);
    operation.result_types = Some(yielded(&block).into_iter().filter(|ty| *ty != control).collect());
    operation.regions.push(block);
    operation.attributes.extend(parser.optional_dictionary()?);
    Ok(())
}

/// `(controls) { region }`, or `(controls) wraps operation`.
fn island<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.at("(") {
        operation.operands = parser.list("()", Parser::operand)?;
    }
    let block = if parser.eat_word("wraps") {
        let mut inner = parser.nested(Parser::operation)?;
        let (name, offset, types) = (ValueName::Numbered(inner.offset), inner.offset, inner.result_types.clone());
        let count = types.as_ref().map_or(0, Vec::len);
        inner.results = vec![(name, count)];
        operation.location = inner.location.clone();
        let operands = (0..count).map(|index| Operand { name, index, offset }).collect();
        let name = "tf_executor.yield".into();
        let end = Operation { name, offset, operands, operand_types: types, ..Operation::default() };
        Block { arguments: Vec::new(), operations: vec![inner, end] }
    } else {
        parser.region(Vec::new())?
    };
    operation.result_types = Some([yielded(&block), vec![Type::opaque(EXECUTOR_CONTROL)]].concat());
    operation.regions.push(block);
    operation.attributes.extend(parser.optional_dictionary()?);
    Ok(())
}

/// TensorFlow 1's control flow: `operands keywords : type {attributes}`, where one type may stand for all.
fn dataflow<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    const MAX_OUTPUTS: i64 = 1 << 16;
    if parser.at("[") {
        operation.operands = parser.list("[]", Parser::operand)?;
    }
    if parser.at("%") {
        operation.operands.extend(parser.separated(Parser::operand)?);
    }
    let mut outputs = 2;
    if parser.eat_word("of") {
        outputs = parser.integer()?;
        if !(0..=MAX_OUTPUTS).contains(&outputs) {
            return parser.expected(&format!("at most {MAX_OUTPUTS} outputs"));
        }
        operation.set("num_outs", Attr::Int(outputs));
        if parser.at("(") {
            operation.operands.extend(parser.list("()", Parser::operand)?);
        }
    }
    if parser.eat_word("frame") {
        operation.set("frame_name", parser.name()?.to_attr());
        let iterations = if parser.eat_word("parallel_iterations") { parser.integer()? } else { 10 };
        operation.set("parallel_iterations", Attr::Int(iterations));
        operation.set("is_constant", Attr::Bool(parser.eat_word("constant")));
    }
    let control = Type::opaque(EXECUTOR_CONTROL);
    operation.result_types = Some(match parser.eat(":") {
        false => vec![control],
        true if parser.at("(") => {
            let [_, results] = parser.function_type()?;
            results
        }
        true => match (operation.name.trim_start_matches("tf_executor."), parser.ty()?) {
            ("Switch" | "_SwitchN", ty) => [vec![ty; outputs as usize], vec![control]].concat(),
            ("Merge", ty) => vec![ty, Type::scalar(DType::I32), control],
            ("NextIteration.Source", ty) => vec![ty, Type::opaque("!tf_executor.token"), control],
            ("NextIteration.Sink", _) => Vec::new(),
            (_, ty) => vec![ty, control],
        },
    });
    operation.attributes.extend(parser.optional_dictionary()?);
    Ok(())
}

/// `([%a, %b] as %replicated: type, %c as %packed: type) {n = 2} { region }`. Replicated inputs come first.
fn replicate<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    const MAX_RESULTS: usize = 1 << 20;
    let input = |parser: &mut Parser<'a>| {
        let is_packed = !parser.at("[");
        let operands = if is_packed { vec![parser.operand()?] } else { parser.list("[]", Parser::operand)? };
        parser.expect("as")?;
        Ok((is_packed, operands, parser.argument()?))
    };
    let mut inputs = if parser.at("(") { parser.list("()", input)? } else { Vec::new() };
    inputs.sort_by_key(|(is_packed, ..)| *is_packed);
    operation.attributes.extend(parser.dictionary()?);
    operation.attributes.retain(|(key, _)| !matches!(&**key, "operandSegmentSizes" | "operand_segment_sizes"));
    let count = operation.attributes.iter().find(|(key, _)| &**key == "n").and_then(|(_, n)| usize::from_attr(n));
    let Some(count) = count else {
        return Err(parser.error_at(operation.offset, "it needs a number of replicas, `n`"));
    };
    let mut arguments = Vec::new();
    for (is_packed, operands, argument) in inputs {
        if !is_packed && operands.len() != count {
            let message = format!("`%{}` has {} inputs for {count} replicas", argument.0, operands.len());
            return Err(parser.error_at(operation.offset, message));
        }
        operation.operands.extend(operands);
        arguments.push(argument);
    }
    let block = parser.region(arguments)?;
    let types = yielded(&block);
    if types.len().saturating_mul(count) > MAX_RESULTS {
        return Err(parser.error_at(operation.offset, format!("it has more than {MAX_RESULTS} results")));
    }
    operation.result_types = Some(types.into_iter().flat_map(|ty| vec![ty; count]).collect());
    operation.regions.push(block);
    Ok(())
}
