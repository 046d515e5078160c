//! Keras's built-in layers, as they behave at inference.

pub mod activations;
mod attention;
mod audio;
mod cells;
mod convolution;
pub mod dense;
mod encoding;
pub mod images;
mod merging;
pub mod normalisation;
mod pooling;
mod recurrent;
pub mod reshaping;
mod structure;

use crate::table::Row;

pub const FAMILIES: &[&[Row]] = &[
    activations::ROWS,
    attention::ROWS,
    audio::ROWS,
    cells::ROWS,
    convolution::ROWS,
    dense::ROWS,
    encoding::ROWS,
    images::ROWS,
    merging::ROWS,
    normalisation::ROWS,
    pooling::ROWS,
    recurrent::ROWS,
    reshaping::ROWS,
    structure::ROWS,
];

/// What the files of layers have in common.
pub mod prelude {
    pub use itertools::Itertools;
    pub use litemill_ir::ops::*;
    pub use litemill_ir::{AttrValue, Builder, DType, Expr, Float, Result, Value, Values, bail, ensure, exprs};

    pub use super::activations::activate;
    pub use crate::call::Call;
    pub use crate::data::{Data, FromData, Masked};
    pub use crate::table::{Row, row, row_any};
}
