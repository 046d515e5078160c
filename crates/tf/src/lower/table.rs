//! The table of TensorFlow's operators that have a core form.

use std::sync::LazyLock;

use litemill_ir::{Result, Value, Values};
use rustc_hash::FxHashMap;

use super::context::Cx;
use super::*;

const FAMILIES: &[&[Lowering]] = &[
    arithmetic::LOWERINGS,
    colour::LOWERINGS,
    control::LOWERINGS,
    cudnn::LOWERINGS,
    diagonals::LOWERINGS,
    distributions::LOWERINGS,
    escape::LOWERINGS,
    gradients::LOWERINGS,
    indexing::LOWERINGS,
    layers::LOWERINGS,
    layout::LOWERINGS,
    linear_algebra::LOWERINGS,
    lists::LOWERINGS,
    optimisers::LOWERINGS,
    patches::LOWERINGS,
    quantization::LOWERINGS,
    ragged::LOWERINGS,
    reductions::LOWERINGS,
    resampling::LOWERINGS,
    rnn_cells::LOWERINGS,
    scatter::LOWERINGS,
    search::LOWERINGS,
    segments::LOWERINGS,
    signal::LOWERINGS,
    slices::LOWERINGS,
    sparse::LOWERINGS,
    suppression::LOWERINGS,
    tables::LOWERINGS,
    tensor_arrays::LOWERINGS,
    text::LOWERINGS,
    uniform::LOWERINGS,
    variables::LOWERINGS,
    warping::LOWERINGS,
    window_gradients::LOWERINGS,
    windows::LOWERINGS,
    xla::LOWERINGS,
];

/// How some of TensorFlow's operators convert.
#[derive(Clone, Copy)]
pub struct Lowering {
    names: &'static str,
    /// The builtin operators that it usually becomes, or a few words on how it is decomposed.
    pub form: &'static str,
    /// What it refuses, if anything.
    pub limits: &'static str,
    lower: Lower,
}

#[derive(Clone, Copy)]
enum Lower {
    One(fn(&mut Cx) -> Result<Value>),
    Many(fn(&mut Cx) -> Result<Values>),
}

/// A row for operators with one output. Spaces separate their `names`.
pub(super) const fn op(names: &'static str, form: &'static str, lower: fn(&mut Cx) -> Result<Value>) -> Lowering {
    Lowering { names, form, limits: "", lower: Lower::One(lower) }
}

/// A row for operators with any other number of outputs.
pub(super) const fn op_many(names: &'static str, form: &'static str, lower: fn(&mut Cx) -> Result<Values>) -> Lowering {
    Lowering { names, form, limits: "", lower: Lower::Many(lower) }
}

impl Lowering {
    /// TensorFlow's names for the operators.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split_whitespace()
    }

    pub(super) const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }

    pub(super) fn apply(&self, cx: &mut Cx) -> Result<Values> {
        match self.lower {
            Lower::One(lower) => Ok([lower(cx)?].into_iter().collect()),
            Lower::Many(lower) => lower(cx),
        }
    }
}

/// Every row of the table.
pub fn lowerings() -> impl Iterator<Item = &'static Lowering> {
    FAMILIES.iter().copied().flatten()
}

/// The row for a foreign operator, such as `tf.Conv2D`.
pub(super) fn find(name: &str) -> Option<&'static Lowering> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Lowering>> =
        LazyLock::new(|| lowerings().flat_map(|row| row.names().map(move |name| (name, row))).collect());
    BY_NAME.get(name.strip_prefix("tf.")?).copied()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    #[test]
    fn no_operator_has_two_rows() {
        assert_eq!(super::lowerings().flat_map(super::Lowering::names).duplicates().collect_vec(), [""; 0]);
    }
}
