//! MLIR text and bytecode for litemill's intermediate representation.
//!
//! Text is parsed into generic operations, with one hook for each dialect that has a syntax of its own. Those are then
//! built into a [`Graph`]: `mill` operators as core ones, and any other dialect's as foreign ones.

mod build;
pub mod bytecode;
mod constants;
mod dialect;
mod narrow;
mod parse;
mod print;
mod source;
mod spelling;
mod syntax;
pub mod write;

use litemill_ir::tensor::Bytes;
use litemill_ir::{Attr, AttrValue, Graph, Name, Result, as_text};

pub use constants::{SPLAT_ELEMENT, SPLAT_SHAPE};
pub use dialect::stablehlo;
pub use narrow::Narrow;
pub use print::{PrintOptions, print, type_name};
pub use source::Source;
pub use spelling::{
    ARGUMENT_NAMES, EXECUTOR_CONTROL, NUM_REPLICAS, SAVED_MODEL_SYMBOLS, TFG_CONTROL, TFG_DEVICE, TFG_NAME,
    TFG_VERSION, TFR_ARGUMENTS, TFR_RESULTS, TFRT_CHAIN, TFRT_TENSOR,
};

/// Reads a module, or the functions, variables and tables of one. Nothing is folded.
pub fn parse(source: Source) -> Result<Graph> {
    let mut graph = Graph::new();
    let file = parse::Parser::new(source).file()?;
    if let [module] = &file.operations[..]
        && module.name == "builtin.module"
    {
        graph.set_attributes(module.attributes.iter().filter(|(key, _)| &**key != "sym_name").cloned().collect());
    }
    build::build(&mut graph, &file).map(|()| graph)
}

/// Reads the type that `text` starts with.
pub fn parse_type(text: &str) -> Result<litemill_ir::Type> {
    parse::Parser::new(Source::new("a type", text)).ty()
}

/// Adds the module in `content`, which is text or bytecode, to `graph`, with `prefix` before each function's name.
/// Errors call it `file`.
pub fn read_into(graph: &mut Graph, file: &str, content: &Bytes, prefix: &str) -> Result<()> {
    let mut parsed = if content.starts_with(bytecode::codes::MAGIC) {
        bytecode::read(content).map_err(|error| error.context(file))?
    } else {
        let text = as_text(content).map_err(|error| error.context(file))?;
        parse::Parser::new(Source::new(file, text)).file()?
    };
    if !prefix.is_empty() {
        parsed.operations.iter_mut().for_each(|operation| rename_symbols(operation, prefix));
    }
    build::build(graph, &parsed)
}

fn rename_symbols(operation: &mut syntax::Operation, prefix: &str) {
    fn rename(attr: &mut Attr, prefix: &str) {
        match attr {
            Attr::Symbol(name) => *name = format!("{prefix}{name}").into(),
            Attr::List(items) => items.iter_mut().for_each(|item| rename(item, prefix)),
            _ => {}
        }
    }
    for (key, attr) in &mut operation.attributes {
        if &**key == "sym_name" {
            *attr = Attr::Symbol(Name::from_attr(attr).unwrap_or_default());
        }
        rename(attr, prefix);
    }
    operation
        .regions
        .iter_mut()
        .flat_map(|block| &mut block.operations)
        .for_each(|inner| rename_symbols(inner, prefix));
}

#[cfg(test)]
mod tests;
