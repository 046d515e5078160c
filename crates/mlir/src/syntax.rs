//! Operations in MLIR's generic form: what every dialect's syntax is parsed into.

use std::fmt;

use litemill_ir::{Attr, AttrValue, DType, Error, Kind, Name, Shape, Type};
use rustc_hash::FxHashMap;

use crate::print::{element_name, sizes, type_name};
use crate::source::Lines;
use crate::spelling::{ARGUMENT_NAMES, ELEMENT_TYPES, is_handle};

pub(crate) struct File<'a> {
    pub operations: Vec<Operation<'a>>,
    pub location_aliases: FxHashMap<&'a str, Location<'a>>,
    /// Bytecode has none.
    pub lines: Option<Lines>,
}

impl File<'_> {
    /// Places `error` at `offset`, unless it has a place.
    pub(crate) fn locate(&self, offset: usize, error: Error) -> Error {
        match &self.lines {
            Some(lines) => lines.locate(offset, error),
            None => error,
        }
    }
}

/// What a value is referred to by: its name in text, or a number where it has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ValueName<'a> {
    Named(&'a str),
    Numbered(usize),
}

impl fmt::Display for ValueName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "{name}"),
            Self::Numbered(number) => write!(f, "arg{number}"),
        }
    }
}

/// A type as a file has it. Only attributes and tensors' elements can be bare element types.
#[derive(Clone)]
pub(crate) enum Written {
    Element(DType),
    Value(Type),
}

impl Written {
    /// The element type that is `spelled` so, or else an opaque type.
    pub(crate) fn named(spelled: &str) -> Self {
        let signless = match spelled {
            "index" => "i64",
            _ if spelled.starts_with("si") => &spelled[1..],
            _ => spelled,
        };
        let element = ELEMENT_TYPES.iter().find(|(_, name)| *name == signless);
        element.map_or_else(|| Self::Value(Type::opaque(spelled)), |&(dtype, _)| Self::Element(dtype))
    }

    /// A tensor of this type.
    pub(crate) fn tensor(self, shape: Shape) -> Self {
        let is_single = shape.rank().is_none_or(|rank| rank == 0);
        Self::Value(match self {
            Self::Element(dtype) => Type::tensor(dtype, shape),
            // A tensor of one of TensorFlow's handles, such as a resource, is the handle.
            Self::Value(ty) if is_single && matches!(&ty.kind, Kind::Opaque(name) if is_handle(name)) => ty,
            Self::Value(ty) => {
                Type::opaque(format!("tensor<{}>", [sizes(&shape), vec![type_name(&ty)]].concat().join("x")))
            }
        })
    }

    /// As the type of a value, where a bare element type is opaque.
    pub(crate) fn into_value(self) -> Type {
        match self {
            Self::Element(dtype) => Type::opaque(element_name(dtype)),
            Self::Value(ty) => ty,
        }
    }

    pub(crate) fn into_attr(self) -> Attr {
        match self {
            Self::Element(dtype) => Attr::Type(dtype),
            Self::Value(ty) => Attr::Opaque(type_name(&ty).into()),
        }
    }
}

#[derive(Default)]
pub(crate) struct Operation<'a> {
    /// With its dialect: `func.call`.
    pub name: String,
    /// Where it starts in the text.
    pub offset: usize,
    /// Each name, and how many results it stands for.
    pub results: Vec<(ValueName<'a>, usize)>,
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

    /// Keeps what the locations of a function's arguments call them, if any has a name.
    pub(crate) fn name_arguments(&mut self, names: &[Option<Name>]) {
        if names.iter().any(Option::is_some) {
            self.set(
                ARGUMENT_NAMES,
                Attr::List(names.iter().map(|name| name.clone().unwrap_or_default().to_attr()).collect()),
            );
        }
    }
}

/// `%name`, or `%name#index`.
pub(crate) struct Operand<'a> {
    pub name: ValueName<'a>,
    pub index: usize,
    pub offset: usize,
}

/// A region, which here has exactly one block.
#[derive(Default)]
pub(crate) struct Block<'a> {
    pub arguments: Vec<(ValueName<'a>, Type)>,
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
    /// Takes a name from a location, which is an operator's if it ends in a colon.
    pub(crate) fn note(&mut self, name: Name) {
        match name.strip_suffix(':') {
            Some(op) => self.op.get_or_insert(op.into()),
            None => self.name.get_or_insert(name),
        };
    }

    /// Takes from `other` whatever this one does not say yet.
    pub(crate) fn complete(&mut self, other: &Self) {
        self.op = self.op.take().or_else(|| other.op.clone());
        self.name = self.name.take().or_else(|| other.name.clone());
        self.alias = self.alias.or(other.alias);
    }
}
