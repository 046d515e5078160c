//! Infers the types of an operator's results. It rejects operands that can't fit, so it is also the verifier.

mod control;
mod elements;
mod elementwise;
mod index;
mod layout;
mod linear;
mod list;
mod quant;
mod reduce;
mod slice;

use std::ops::Deref;

use smallvec::{SmallVec, smallvec};

use crate::graph::Fact;
use crate::ops::OpVariant;
use crate::{DType, Dim, Dims, Error, Graph, Op, Region, Result, Shape, Type, Value, bail, ensure};

/// Integer tensors up to this size have their elements tracked: enough for the pad amounts of any rank in use.
pub(crate) const MAX_TRACKED_ELEMENTS: usize = 32;

/// The highest rank that TensorFlow allows.
const MAX_RANK: usize = 254;

pub(crate) type Types = SmallVec<[Type; 1]>;
pub(crate) type Facts = SmallVec<[Fact; 1]>;

pub(crate) trait Infer: OpVariant {
    fn infer(&self, cx: &Context, operands: Self::Operands) -> Result<Types>;
}

pub(crate) struct Context<'a> {
    graph: &'a Graph,
    regions: &'a [Region],
}

impl Deref for Context<'_> {
    type Target = Graph;
    fn deref(&self) -> &Graph {
        self.graph
    }
}

/// What is known of the results of `op`, except whether they are constant.
pub(crate) fn infer(graph: &Graph, op: &Op, operands: &[Value], regions: &[Region]) -> Result<Facts> {
    let kind = op.kind();
    if kind.takes_only_tensors()
        && let Some(&other) = operands.iter().find(|&&operand| !graph.ty(operand).is_tensor())
    {
        bail!("`{kind}` takes tensors, not a {}", graph.ty(other));
    }
    ensure!(regions.is_empty() || kind.has_regions(), "`{kind}` has no regions");
    let types = op.infer(&Context { graph, regions }, operands)?;
    for ty in &types {
        let dims = ty.shape.dims().unwrap_or_default();
        ensure!(dims.len() <= MAX_RANK, "a rank of {} is above the limit of {MAX_RANK}", dims.len());
        ensure!(
            dims.iter().all(|dim| dim.fixed().is_none_or(|size| size >= 0)),
            "the shape {} has a negative size",
            ty.shape
        );
    }
    let mut elements = elements::of_results(graph, op, operands, &types).into_iter().flatten();
    Ok(types.into_iter().map(|ty| Fact { elements: elements.next(), ..ty.into() }).collect())
}

fn tensor(dtype: DType, shape: Shape) -> Result<Types> {
    Ok(smallvec![Type::tensor(dtype, shape)])
}

fn mismatch(a: &impl std::fmt::Display, b: &impl std::fmt::Display) -> Error {
    Error::new(format!("the sizes {a} and {b} must be equal"))
}

fn unify(a: &Dim, b: &Dim) -> Result<Dim> {
    a.unify(b).ok_or_else(|| mismatch(a, b))
}

fn unify_shapes(a: &Shape, b: &Shape) -> Result<Shape> {
    a.unify(b).ok_or_else(|| mismatch(a, b))
}

fn broadcast(a: &Shape, b: &Shape) -> Result<Shape> {
    a.broadcast(b).ok_or_else(|| Error::new(format!("the shapes {a} and {b} don't broadcast")))
}

fn check_axis(axis: usize, rank: usize) -> Result<()> {
    ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
    Ok(())
}

fn check_ascending(axes: &[usize], rank: Option<usize>) -> Result<()> {
    ensure!(axes.is_sorted_by(|a, b| a < b), "the axes {axes:?} must ascend");
    axes.last().map_or(Ok(()), |&last| check_axis(last, rank.unwrap_or(MAX_RANK)))
}

impl Context<'_> {
    /// A tensor of the element type of `x`.
    fn like(&self, x: Value, shape: Shape) -> Result<Types> {
        tensor(self.dtype(x), shape)
    }

    fn same_as(&self, x: Value) -> Result<Types> {
        Ok(smallvec![self.ty(x).clone()])
    }

    /// A tensor like `x`, with the sizes that `change` makes of its sizes; unranked if `x` is.
    fn resized(&self, x: Value, change: impl FnOnce(&mut Dims) -> Result<()>) -> Result<Types> {
        let mut shape = self.shape(x).clone();
        if let Shape::Ranked(dims) = &mut shape {
            change(dims)?;
        }
        self.like(x, shape)
    }

    /// The sizes of an operand that must have `rank`.
    fn dims_of_rank(&self, x: Value, rank: usize) -> Result<Dims> {
        let Some(dims) = self.dims(x) else { return Ok(smallvec![Dim::Unknown; rank]) };
        ensure!(dims.len() == rank, "expected an operand of rank {rank}, found {}", self.ty(x));
        Ok(dims.into())
    }

    fn check_min_rank(&self, x: Value, least: usize) -> Result<()> {
        ensure!(self.rank(x).is_none_or(|rank| rank >= least), "expected rank {least} or more, found {}", self.ty(x));
        Ok(())
    }

    fn check_scalars(&self, values: &[Value]) -> Result<()> {
        values.iter().try_for_each(|&value| self.dims_of_rank(value, 0).map(drop))
    }

    /// The element type that all `values`, of which there is at least one, must share.
    fn common_dtype(&self, values: &[Value]) -> Result<DType> {
        let Some((&first, rest)) = values.split_first() else { bail!("expected at least one operand") };
        let dtype = self.dtype(first);
        match rest.iter().find(|&&value| self.dtype(value) != dtype) {
            Some(&other) => bail!("the operands' types {dtype} and {} must be equal", self.dtype(other)),
            None => Ok(dtype),
        }
    }

    fn check_dtype(&self, x: Value, test: fn(DType) -> bool, expected: &str) -> Result<()> {
        ensure!(test(self.dtype(x)), "expected {expected}, found {}", self.dtype(x));
        Ok(())
    }

    fn check_float(&self, x: Value) -> Result<()> {
        self.check_dtype(x, DType::is_float, "floats")
    }

    fn check_index(&self, x: Value) -> Result<()> {
        self.check_dtype(x, |dtype| matches!(dtype, DType::I32 | DType::I64), "int32 or int64")
    }

    /// What is known of an integer scalar.
    fn int_scalar(&self, x: Value) -> Result<Dim> {
        self.check_index(x)?;
        self.check_scalars(&[x])?;
        Ok(self.scalar_dim(x))
    }

    /// What is known of an integer vector, if its length is.
    fn int_vector(&self, x: Value) -> Result<Option<Dims>> {
        self.check_index(x)?;
        let length = self.dims_of_rank(x, 1)?[0].size();
        Ok(self.elements(x).or_else(|| match self.ints(x) {
            Some(ints) => Some(ints.into_iter().map(Dim::Fixed).collect()),
            None => length.filter(|&length| length <= MAX_RANK).map(|length| smallvec![Dim::Unknown; length]),
        }))
    }

    /// What is known of an integer vector that must have `length` elements.
    fn int_vector_of(&self, x: Value, length: usize) -> Result<Dims> {
        let elements = self.int_vector(x)?.unwrap_or_else(|| smallvec![Dim::Unknown; length]);
        ensure!(elements.len() == length, "expected {length} integers, found {}", elements.len());
        Ok(elements)
    }

    /// The shape that an integer vector spells.
    fn shape_from(&self, x: Value) -> Result<Shape> {
        Ok(self.int_vector(x)?.map_or(Shape::Unranked, Shape::Ranked))
    }

    /// The rank of `x`, or else the first size of `per_axis`, which has a row for each axis of `x`.
    fn rank_from(&self, x: Value, per_axis: Value) -> Option<usize> {
        self.rank(x).or(self.size(per_axis, 0).filter(|&rank| rank <= MAX_RANK))
    }

    /// The sum of each row of a `[rows, 2]` matrix of amounts that are not negative.
    fn amount_sums(&self, amounts: Value, rows: usize) -> Result<Dims> {
        self.check_index(amounts)?;
        unify_shapes(self.shape(amounts), &Shape::from_iter([rows, 2]))?;
        let Some(elements) = self.elements(amounts) else { return Ok(smallvec![Dim::Unknown; rows]) };
        ensure!(elements.iter().all(|amount| amount.fixed().is_none_or(|n| n >= 0)), "an amount is negative");
        Ok(elements.chunks_exact(2).map(|pair| &pair[0] + &pair[1]).collect())
    }
}
