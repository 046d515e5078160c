//! Permutations, and reshapes whose target is given as symbolic sizes.

use itertools::Itertools;
use litemill_ir::ops::{Reshape, Transpose};
use litemill_ir::{Builder, Dim, Graph, Result, Value};

/// The permutation that undoes `permutation`.
pub fn inverse(permutation: &[usize]) -> Vec<usize> {
    (0..permutation.len()).sorted_by_key(|&axis| permutation[axis]).collect()
}

/// `items` in the order that a transpose by `permutation` gives. Of two permutations, it is one and then the other.
pub fn permuted<T: Clone>(items: &[T], permutation: &[usize]) -> Vec<T> {
    permutation.iter().map(|&axis| items[axis].clone()).collect()
}

/// The permutation that exchanges the last two of `rank` axes.
pub fn matrix_swap(rank: usize) -> Vec<usize> {
    (0..rank - 2).chain([rank - 1, rank - 2]).collect()
}

/// Whether transposing a tensor of `dims` leaves its elements in their order.
pub fn moves_only_unit_axes(dims: &[Dim], permutation: &[usize]) -> bool {
    permutation.iter().filter(|&&axis| !dims[axis].is_one()).is_sorted()
}

/// Transposes `x`, or what `x` is a transpose of, so that weights that are turned twice are not copied.
pub fn transposed(b: &mut Builder, x: Value, permutation: &[usize]) -> Result<Value> {
    match b.def::<Transpose>(x) {
        Some((first, [source])) if first.permutation.len() == permutation.len() => {
            let both = permuted(&first.permutation, permutation);
            b.transpose(source, both)
        }
        _ => b.transpose(x, permutation.iter().copied()),
    }
}

/// `x` with as many leading axes of size one as give it `rank`.
pub fn raised(b: &mut Builder, x: Value, rank: usize) -> Result<Value> {
    let missing = rank.saturating_sub(b.known_rank(x)?);
    b.expand_dims(x, 0..missing)
}

/// A constant target for a reshape to `dims`: at most one is open, and it becomes -1.
pub fn constant_target(dims: &[Dim]) -> Option<Vec<i64>> {
    let open = dims.iter().filter(|dim| dim.fixed().is_none()).count();
    let is_determined = open == 0 || (open == 1 && !dims.contains(&Dim::ZERO));
    is_determined.then(|| dims.iter().map(|dim| dim.fixed().unwrap_or(-1)).collect())
}

/// The axes to remove from `long` to get `short`, if they are all of size one.
pub fn extra_unit_axes(long: &[Dim], short: &[Dim]) -> Option<Vec<usize>> {
    let mut rest = short.iter().peekable();
    let extra = long.iter().positions(|dim| rest.next_if_eq(&dim).is_none()).collect_vec();
    (rest.next().is_none() && extra.iter().all(|&axis| long[axis].is_one())).then_some(extra)
}

/// One operator that gives a tensor other sizes.
#[derive(Debug, Clone)]
pub enum Reshaping {
    To(Vec<i64>),
    Insert(Vec<usize>),
    Remove(Vec<usize>),
    /// To a shape that the graph computes already.
    Computed(Value),
}

impl Reshaping {
    /// The way from the sizes `dims`, if they are known, to `target`, which hold as many elements.
    pub fn find(dims: Option<&[Dim]>, target: &[Dim]) -> Option<Self> {
        match dims {
            Some(dims) if dims == target => Some(Self::Insert(Vec::new())),
            dims => constant_target(target)
                .map(Self::To)
                .or_else(|| extra_unit_axes(target, dims?).map(Self::Insert))
                .or_else(|| extra_unit_axes(dims?, target).map(Self::Remove)),
        }
    }

    /// The way from `dims` to the sizes of `model`, which is the result of a reshape.
    pub fn like(g: &Graph, dims: Option<&[Dim]>, model: Value) -> Option<Self> {
        let computed = || g.def::<Reshape>(model).map(|(_, [_, shape])| Self::Computed(shape));
        g.dims(model).and_then(|target| Self::find(dims, target)).or_else(computed)
    }

    pub fn apply(self, b: &mut Builder, x: Value) -> Result<Value> {
        match self {
            Self::To(target) => b.reshape(x, target),
            Self::Insert(axes) => b.expand_dims(x, axes),
            Self::Remove(axes) => b.squeeze(x, axes),
            Self::Computed(shape) => b.reshape(x, shape),
        }
    }
}

/// Builds the node that computes `value` again, with `new` wherever it had the operand `old`.
pub fn rebuilt(b: &mut Builder, value: Value, old: Value, new: Value) -> Result<Value> {
    let Some(node) = b.node_of(value) else { return Ok(value) };
    let operands = b.operands(node).iter().map(|&operand| if operand == old { new } else { operand }).collect_vec();
    b.apply(b.op(node).clone(), &operands)
}
