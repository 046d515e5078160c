//! MLIR text for litemill's intermediate representation.
//!
//! Text is parsed into generic operations, with one hook for each dialect that has a syntax of its own. Those are then
//! built into a [`Graph`](litemill_ir::Graph): `mill` operators as core ones, and any other dialect's as foreign ones.

mod build;
mod dialect;
mod parse;
mod print;
mod source;
mod spelling;
mod syntax;

pub use print::{PrintOptions, print};
pub use source::Source;

/// Reads a module, or the functions, variables and tables of one. Nothing is folded.
pub fn parse(source: Source) -> litemill_ir::Result<litemill_ir::Graph> {
    build::build(&parse::Parser::new(source).file()?)
}

#[cfg(test)]
mod tests;
