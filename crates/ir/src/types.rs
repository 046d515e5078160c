//! What is known of a value before the model runs.

use std::fmt;

use itertools::Itertools;
use litemill_tensor::Sizes;
use smallvec::SmallVec;

use crate::{DType, Dim, Name, Result, Tensor, ensure};

pub type Dims = SmallVec<[Dim; 4]>;

/// Counts `axis`, which may be negative, from the front.
pub fn normalise_axis(axis: i64, rank: usize) -> Result<usize> {
    let signed_rank = rank as i64;
    ensure!((-signed_rank..signed_rank).contains(&axis), "axis {axis} is out of range for rank {rank}");
    Ok(axis.rem_euclid(signed_rank) as usize)
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    Unranked,
    Ranked(Dims),
}

impl Shape {
    pub fn scalar() -> Self {
        Self::Ranked(Dims::new())
    }

    /// `rank` unknown sizes.
    pub fn of_rank(rank: usize) -> Self {
        std::iter::repeat_n(Dim::Unknown, rank).collect()
    }

    pub fn dims(&self) -> Option<&[Dim]> {
        if let Self::Ranked(dims) = self { Some(dims) } else { None }
    }

    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }

    /// The sizes, if all are fixed.
    pub fn sizes(&self) -> Option<Sizes> {
        self.dims()?.iter().map(Dim::size).collect()
    }

    /// The number of elements, if it is fixed.
    pub fn element_count(&self) -> Option<usize> {
        self.dims()?.iter().try_fold(1usize, |count, dim| count.checked_mul(dim.size()?))
    }

    /// What two shapes that must be equal are known to be, or nothing if they differ.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Unranked, shape) | (shape, Self::Unranked) => Some(shape.clone()),
            (Self::Ranked(a), Self::Ranked(b)) if a.len() == b.len() => {
                a.iter().zip(b).map(|(a, b)| a.unify(b)).collect()
            }
            _ => None,
        }
    }

    /// What is known of a shape that is one of these two.
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Ranked(a), Self::Ranked(b)) if a.len() == b.len() => {
                a.iter().zip(b).map(|(a, b)| a.join(b)).collect()
            }
            _ => Self::Unranked,
        }
    }

    /// The shape that these two broadcast to, or nothing if they can't.
    pub fn broadcast(&self, other: &Self) -> Option<Self> {
        let (Self::Ranked(a), Self::Ranked(b)) = (self, other) else { return Some(Self::Unranked) };
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let (lead, rest) = long.split_at(long.len() - short.len());
        lead.iter().cloned().map(Some).chain(rest.iter().zip(short).map(|(a, b)| a.broadcast(b))).collect()
    }

    /// Whether the two are certain to be equal at run time.
    pub fn is_same(&self, other: &Self) -> bool {
        self == other && self.dims().is_some_and(|dims| dims.iter().all(Dim::is_known))
    }
}

impl<D: Into<Dim>> FromIterator<D> for Shape {
    fn from_iter<I: IntoIterator<Item = D>>(dims: I) -> Self {
        Self::Ranked(dims.into_iter().map(Into::into).collect())
    }
}

impl From<&[usize]> for Shape {
    fn from(sizes: &[usize]) -> Self {
        sizes.iter().copied().collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unranked => write!(f, "[*]"),
            Self::Ranked(dims) => write!(f, "[{}]", dims.iter().format(",")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Tensor,
    /// The type's `dtype` and `shape` are the elements', and a size that may differ among them is unknown.
    /// While `is_unset`, no element has been stored, and `shape` is only what the list was declared with.
    List {
        length: Dim,
        is_unset: bool,
    },
    /// A foreign type, as MLIR spells it: `!tf_type.resource`. The type's `dtype` and `shape` mean nothing.
    Opaque(Name),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Type {
    pub dtype: DType,
    pub shape: Shape,
    pub kind: Kind,
}

impl Type {
    pub fn tensor(dtype: DType, shape: Shape) -> Self {
        Self { dtype, shape, kind: Kind::Tensor }
    }

    pub fn scalar(dtype: DType) -> Self {
        Self::tensor(dtype, Shape::scalar())
    }

    pub fn opaque(name: impl Into<Name>) -> Self {
        Self { dtype: DType::Bool, shape: Shape::Unranked, kind: Kind::Opaque(name.into()) }
    }

    pub fn of(tensor: &Tensor) -> Self {
        Self::tensor(tensor.dtype(), tensor.shape().into())
    }

    pub fn is_tensor(&self) -> bool {
        self.kind == Kind::Tensor
    }

    /// Whether it is a list in which no element has been stored.
    pub fn is_unset_list(&self) -> bool {
        matches!(self.kind, Kind::List { is_unset: true, .. })
    }

    /// A list's length, if it is a list.
    pub fn length(&self) -> Option<&Dim> {
        if let Kind::List { length, .. } = &self.kind { Some(length) } else { None }
    }

    /// A tensor's size in bytes, if it is fixed.
    pub fn byte_count(&self) -> Option<usize> {
        self.shape.element_count().filter(|_| self.is_tensor())?.checked_mul(self.dtype.size())
    }

    /// Whether one value could have both types.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self.dtype == other.dtype
            && match (&self.kind, &other.kind) {
                (Kind::Tensor, Kind::Tensor) => self.shape.unify(&other.shape).is_some(),
                (Kind::List { .. }, Kind::List { .. }) => true,
                (ours, theirs) => ours == theirs,
            }
    }

    /// What is known of a value that has one of these two types, or nothing if no type covers both.
    pub fn join(&self, other: &Self) -> Option<Self> {
        let (kind, shape) = match (&self.kind, &other.kind) {
            _ if self.dtype != other.dtype => return None,
            (Kind::List { length: a, is_unset: a_unset }, Kind::List { length: b, is_unset: b_unset }) => {
                let shape = match (a_unset, b_unset) {
                    (true, false) => other.shape.clone(),
                    (false, true) => self.shape.clone(),
                    _ => self.shape.join(&other.shape),
                };
                (Kind::List { length: a.join(b), is_unset: *a_unset && *b_unset }, shape)
            }
            (ours, theirs) if ours == theirs => (ours.clone(), self.shape.join(&other.shape)),
            _ => return None,
        };
        Some(Self { dtype: self.dtype, shape, kind })
    }

    /// Makes each open size unknown.
    pub fn without_symbols(&self) -> Self {
        let shape = self.shape.dims().map_or(Shape::Unranked, |dims| dims.iter().map(Dim::size).collect());
        let kind = match &self.kind {
            Kind::List { length, is_unset } => Kind::List { length: length.size().into(), is_unset: *is_unset },
            other => other.clone(),
        };
        Self { dtype: self.dtype, shape, kind }
    }

    /// Gives each unknown size a symbol of its own.
    pub(crate) fn with_symbols(mut self) -> Self {
        let dims = match (&mut self.kind, &mut self.shape) {
            (Kind::Tensor, Shape::Ranked(dims)) => &mut dims[..],
            (Kind::List { length, .. }, _) => std::slice::from_mut(length),
            _ => &mut [],
        };
        for dim in dims.iter_mut().filter(|dim| !dim.is_known()) {
            *dim = Dim::fresh();
        }
        self
    }

    /// This type, completed by what an `earlier` type of the same value says.
    pub(crate) fn completed_by(mut self, earlier: &Self) -> Self {
        match (&mut self.kind, &earlier.kind) {
            (Kind::Tensor, Kind::Tensor) => self.shape = self.shape.unify(&earlier.shape).unwrap_or(self.shape),
            (Kind::List { length, .. }, Kind::List { length: known, .. }) if !length.is_known() => {
                *length = known.clone()
            }
            _ => {}
        }
        self
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Tensor => write!(f, "{}{}", self.dtype, self.shape),
            Kind::List { .. } => write!(f, "list of {}{}", self.dtype, self.shape),
            Kind::Opaque(name) => write!(f, "{name}"),
        }
    }
}
