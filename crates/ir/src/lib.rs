//! litemill's intermediate representation: an SSA graph of a few core operators, with regions and symbols.
//!
//! A [`Builder`] infers each result's [`Type`] as it adds an operator, and folds what is small and constant. Large
//! constant subgraphs stay as nodes until [`Graph::evaluate`] is asked for them. [`rewrite`] applies rules.

mod attr;
mod build;
mod dim;
mod error;
pub mod eval;
mod graph;
mod infer;
pub mod limits;
pub mod ops;
pub mod order;
pub mod quant;
pub mod rewrite;
mod types;
mod verify;

pub use attr::{Attr, AttrValue, Attrs, Float, Name};
pub use build::{
    Builder, ConvolutionAxes, Copier, Expr, GatherAxes, IntVector, LoopPart, Mapping, Translate, idioms, matrices,
    other_axes,
};
pub use dim::Dim;
pub use error::{Diagnostic, Error, Origin, Position, Result, as_text, printable, steers};
pub use graph::{Definition, Function, Graph, Node, Region, Role, Table, Twin, Use, Value, Values, Variable};
pub use litemill_kernels as kernels;
pub use litemill_tensor::{self as tensor, DType, Tensor};
pub use ops::{Op, OpKind};
pub use types::{Dims, Kind, Shape, Type, normalise_axis};
