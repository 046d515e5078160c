//! The table of StableHLO's and CHLO's operators that have a core form.

use std::sync::LazyLock;

use super::*;

const FAMILIES: &[&[Lowering]] = &[
    bits::LOWERINGS,
    control::LOWERINGS,
    custom_calls::LOWERINGS,
    elementwise::LOWERINGS,
    indexing::LOWERINGS,
    layout::LOWERINGS,
    linear::LOWERINGS,
    quantized::LOWERINGS,
    random::LOWERINGS,
    reductions::LOWERINGS,
    scatter::LOWERINGS,
    solvers::LOWERINGS,
    sort::LOWERINGS,
    special::LOWERINGS,
    windows::LOWERINGS,
];

/// How some operators convert.
#[derive(Clone, Copy)]
pub(super) struct Lowering {
    /// Without their dialect, and separated by spaces.
    names: &'static str,
    pub manner: Manner,
    /// Whether it may be among the operators of a scalar region, although it is not elementwise.
    pub suits_scalars: bool,
    lower: Lower,
}

/// What a lowering is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// Its operands as they are.
    Stored,
    /// Floats in place of quantized operands. It gives floats for quantized results too.
    Whole,
    /// Likewise, and each operand as it was before it was broadcast.
    Elementwise,
}

#[derive(Clone, Copy)]
enum Lower {
    One(fn(&mut Cx) -> Result<Value>),
    Many(fn(&mut Cx) -> Result<Values>),
}

/// A row for operators with one result.
pub(super) const fn op(names: &'static str, lower: fn(&mut Cx) -> Result<Value>) -> Lowering {
    Lowering { names, manner: Manner::Whole, suits_scalars: false, lower: Lower::One(lower) }
}

/// A row for elementwise operators, whose lowering must broadcast as the core operators do.
pub(super) const fn each(names: &'static str, lower: fn(&mut Cx) -> Result<Value>) -> Lowering {
    Lowering { manner: Manner::Elementwise, ..op(names, lower) }
}

/// A row for operators with any number of results.
pub(super) const fn op_many(names: &'static str, lower: fn(&mut Cx) -> Result<Values>) -> Lowering {
    Lowering { names, manner: Manner::Whole, suits_scalars: false, lower: Lower::Many(lower) }
}

impl Lowering {
    pub const fn on_stored(self) -> Self {
        Self { manner: Manner::Stored, ..self }
    }

    pub const fn suiting_scalars(self) -> Self {
        Self { suits_scalars: true, ..self }
    }

    pub fn apply(&self, cx: &mut Cx) -> Result<Values> {
        match self.lower {
            Lower::One(lower) => lower(cx).map(|result| [result][..].into()),
            Lower::Many(lower) => lower(cx),
        }
    }
}

fn rows() -> impl Iterator<Item = (&'static str, &'static Lowering)> {
    FAMILIES.iter().copied().flatten().flat_map(|row| row.names.split_whitespace().map(move |name| (name, row)))
}

pub(super) fn find(name: &str) -> Option<&'static Lowering> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Lowering>> = LazyLock::new(|| rows().collect());
    BY_NAME.get(name).copied()
}

#[test]
fn each_operator_has_one_row() {
    assert!(rows().map(|(name, _)| name).all_unique());
}
