//! The `tfrt_fallback_async` dialect, and the chains, calls and control flow of `tfrt` itself.

use litemill_ir::{Attr, AttrValue, Result, Type};

use super::Syntax;
use super::tfr::function_type;
use crate::parse::Parser;
use crate::spelling::{TFRT_CHAIN, TFRT_TENSOR};
use crate::syntax::Operation;

/// An operator may have this many results.
const MAX_RESULTS: i64 = 1 << 16;

pub(super) fn syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "return" => |parser, operation| parser.return_like(operation),
        "new.chain" => |_, operation| gives(operation, TFRT_CHAIN),
        "merge.chains" => |parser, operation| parser.return_like(operation).and_then(|()| gives(operation, TFRT_CHAIN)),
        "call" => |parser, operation| callees(parser, operation, &["callee"]),
        "cond" => |parser, operation| {
            operation.operands.push(parser.operand()?);
            callees(parser, operation, &["a_true_fn", "b_false_fn"])
        },
        "while" => |parser, operation| {
            operation.operands.push(parser.operand()?);
            callees(parser, operation, &["body_fn"])
        },
        _ => return None,
    })
}

fn gives(operation: &mut Operation, ty: &str) -> Result<()> {
    operation.result_types = Some(vec![Type::opaque(ty)]);
    Ok(())
}

/// `@f @g(arguments) : type`, where the type leaves out the condition.
fn callees<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>, names: &[&str]) -> Result<()> {
    for name in names {
        operation.set(name, Attr::Symbol(parser.symbol()?));
    }
    let condition = vec![Type::opaque("i1"); operation.operands.len()];
    operation.operands.extend(parser.list("()", Parser::operand)?);
    if parser.eat_word("parallel_iterations") {
        parser.list("()", Parser::integer)?;
    }
    function_type(parser, operation)?;
    operation.operand_types = operation.operand_types.take().map(|types| [condition, types].concat());
    Ok(())
}

pub(super) fn fallback_syntax(name: &str) -> Option<Syntax> {
    Some(match name {
        "const_dense_tensor" => |parser, operation| {
            operation.set("value", parser.attribute()?);
            parser.optional_dictionary()?;
            gives(operation, TFRT_TENSOR)
        },
        "predicate" => |parser, operation| {
            operation.operands.push(parser.operand()?);
            parser.optional_dictionary()?;
            gives(operation, "i1")
        },
        "createop" => |parser, operation| {
            kernel(parser, operation)?;
            operation.set("num_args", keyword(parser, "num_args")?);
            gives(operation, TFRT_CHAIN)
        },
        "executeop" | "executeop.seq" | "executeop.allocator" | "executeop.seq.allocator" => execute,
        _ => return None,
    })
}

/// `word(attribute)`
fn keyword(parser: &mut Parser, word: &str) -> Result<Attr> {
    parser.expect(word)?;
    parser.expect("(")?;
    let attribute = parser.attribute()?;
    parser.expect(")").map(|()| attribute)
}

/// `(chain, allocator) key(0) cost(1) device("…") "tf.Op"(operands) {attributes} {functions}`
fn kernel<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    if parser.at("(") {
        operation.operands = parser.list("()", Parser::operand)?;
    }
    operation.set("op_key", keyword(parser, "key")?);
    if parser.peek_word() == "cost" {
        operation.set("_tfrt_cost", keyword(parser, "cost")?);
    }
    operation.set("device", keyword(parser, "device")?);
    operation.set("op_name", parser.name()?.to_attr());
    operation.operands.extend(parser.list("()", Parser::operand)?);
    let attributes = parser.optional_dictionary()?.into_iter().chain(parser.optional_dictionary()?);
    operation.set("op_attrs", Attr::Dict(attributes.collect()));
    Ok(())
}

fn execute<'a>(parser: &mut Parser<'a>, operation: &mut Operation<'a>) -> Result<()> {
    kernel(parser, operation)?;
    let count = if parser.eat(":") { parser.integer()? } else { 0 };
    if !(0..=MAX_RESULTS).contains(&count) {
        return Err(parser.error_at(operation.offset, format!("an operator can't have {count} results")));
    }
    let chain = operation.name.contains(".seq").then(|| Type::opaque(TFRT_CHAIN));
    operation.result_types = Some(chain.into_iter().chain(vec![Type::opaque(TFRT_TENSOR); count as usize]).collect());
    Ok(())
}
