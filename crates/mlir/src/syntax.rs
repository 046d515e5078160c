//! Operations in MLIR's generic form: what every dialect's syntax is parsed into.

use litemill_ir::{Attr, Name, Type};
use rustc_hash::FxHashMap;

use crate::source::Lines;

pub(crate) struct File<'a> {
    pub operations: Vec<Operation<'a>>,
    pub location_aliases: FxHashMap<&'a str, Location<'a>>,
    pub lines: Lines,
}

#[derive(Default)]
pub(crate) struct Operation<'a> {
    /// With its dialect: `func.call`.
    pub name: String,
    /// Where it starts in the text.
    pub offset: usize,
    /// Each name, and how many results it stands for.
    pub results: Vec<(&'a str, usize)>,
    pub operands: Vec<Operand<'a>>,
    pub regions: Vec<Block<'a>>,
    /// Properties count as attributes.
    pub attributes: Vec<(Name, Attr)>,
    /// Nothing where the text leaves them out, as for `result_types`.
    pub operand_types: Option<Vec<Type>>,
    /// Of a function, the types that it returns.
    pub result_types: Option<Vec<Type>>,
    pub location: Location<'a>,
}

impl Operation<'_> {
    pub(crate) fn set(&mut self, name: &str, attr: Attr) {
        self.attributes.push((name.into(), attr));
    }
}

/// `%name`, or `%name#index`.
pub(crate) struct Operand<'a> {
    pub name: &'a str,
    pub index: usize,
    pub offset: usize,
}

/// A region, which here has exactly one block.
#[derive(Default)]
pub(crate) struct Block<'a> {
    pub arguments: Vec<(&'a str, Type)>,
    pub operations: Vec<Operation<'a>>,
}

/// What a location says of the source node, in TensorFlow's convention: `fused["Op:", "name@function"]`.
#[derive(Clone, Default)]
pub(crate) struct Location<'a> {
    pub op: Option<Name>,
    pub name: Option<Name>,
    /// An alias that is defined later in the file.
    pub alias: Option<&'a str>,
}

impl Location<'_> {
    /// Takes from `other` whatever this one does not say yet.
    pub(crate) fn complete(&mut self, other: &Self) {
        self.op = self.op.take().or_else(|| other.op.clone());
        self.name = self.name.take().or_else(|| other.name.clone());
        self.alias = self.alias.or(other.alias);
    }
}
