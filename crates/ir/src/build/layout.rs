//! Short ways to build the operators that arrange and reduce tensors.

use itertools::Itertools;

use super::{Builder, Expr};
use crate::ops::*;
use crate::{DType, Error, Result, Shape, Tensor, Value, Values, ensure, exprs};

/// Something that spells an integer vector: a value, numbers, or [`exprs!`] that mix numbers with sizes and scalars.
pub trait IntVector {
    fn build(self, b: &mut Builder) -> Result<Value>;
}

impl IntVector for Value {
    fn build(self, _: &mut Builder) -> Result<Value> {
        Ok(self)
    }
}

impl<T: Into<Expr>> IntVector for Vec<T> {
    fn build(self, b: &mut Builder) -> Result<Value> {
        let items = self.into_iter().map_into::<Expr>().collect_vec();
        if let Some(numbers) = items.iter().map(|item| item.fixed(b)).collect::<Option<Vec<_>>>() {
            let narrow =
                |n: i64| i32::try_from(n).map_err(|_| Error::new(format!("{n} is too large for a size or an index")));
            return Ok(b.tensor(Tensor::vector(numbers.into_iter().map(narrow).collect::<Result<_>>()?)));
        }
        let scalars = items.into_iter().map(|item| b.emit(item.cast(DType::I32))).collect::<Result<Values>>()?;
        b.pack(&scalars, 0)
    }
}

impl<T: Into<Expr>, const N: usize> IntVector for [T; N] {
    fn build(self, b: &mut Builder) -> Result<Value> {
        Vec::from(self).build(b)
    }
}

impl<T: Into<Expr> + Clone> IntVector for &[T] {
    fn build(self, b: &mut Builder) -> Result<Value> {
        self.to_vec().build(b)
    }
}

impl Builder<'_> {
    /// An int32 vector, unless `items` is a value already.
    pub fn vector(&mut self, items: impl IntVector) -> Result<Value> {
        items.build(self)
    }

    pub fn cast(&mut self, x: Value, to: DType) -> Result<Value> {
        self.apply(Cast { to }, &[x])
    }

    pub fn shape_of(&mut self, x: Value) -> Result<Value> {
        self.apply(ShapeOf {}, &[x])
    }

    /// The size of `x` along each axis, as formulas to build other shapes from.
    pub fn size_exprs(&self, x: Value) -> Result<Vec<Expr>> {
        Ok((0..self.known_rank(x)?).map(|axis| x.size(axis)).collect())
    }

    /// Element `index` of a vector, as a scalar.
    pub fn element(&mut self, vector: Value, index: usize) -> Result<Value> {
        let index = self.emit(index)?;
        self.gather(vector, index, 0)
    }

    pub fn gather(&mut self, x: Value, indices: Value, axis: usize) -> Result<Value> {
        self.apply(Gather { axis, batch_dims: 0 }, &[x, indices])
    }

    /// The int32 vector `0, 1, … limit - 1`.
    pub fn iota(&mut self, limit: impl Into<Expr>) -> Result<Value> {
        let operands = [self.emit(0)?, self.emit(limit.into().cast(DType::I32))?, self.emit(1)?];
        self.apply(Range {}, &operands)
    }

    pub fn reshape(&mut self, x: Value, shape: impl IntVector) -> Result<Value> {
        let shape = shape.build(self)?;
        self.apply(Reshape {}, &[x, shape])
    }

    pub fn reshape_like(&mut self, x: Value, model: Value) -> Result<Value> {
        let shape = self.shape_of(model)?;
        self.reshape(x, shape)
    }

    /// `x`, which must have `rank` at run time, with a type that says so.
    pub fn with_rank(&mut self, x: Value, rank: usize) -> Result<Value> {
        self.with_shape(x, &Shape::of_rank(rank))
    }

    /// `x`, which must have the rank and the fixed sizes of `shape` at run time, with a type that says so.
    pub fn with_shape(&mut self, x: Value, shape: &Shape) -> Result<Value> {
        let Some(both) = self.shape(x).unify(shape) else {
            return Err(Error::new(format!("expected a tensor of shape {shape}, found {}", self.ty(x))));
        };
        match both.dims() {
            Some(dims) if both != *self.shape(x) => {
                let sizes = dims.iter().enumerate().map(|(axis, dim)| dim.fixed().map_or(x.size(axis), Expr::Int));
                self.reshape(x, sizes.collect_vec())
            }
            _ => Ok(x),
        }
    }

    pub fn expand_dims(&mut self, x: Value, axes: impl IntoIterator<Item = usize>) -> Result<Value> {
        self.apply(ExpandDims { axes: axes.into_iter().sorted().collect() }, &[x])
    }

    pub fn squeeze(&mut self, x: Value, axes: impl IntoIterator<Item = usize>) -> Result<Value> {
        self.apply(Squeeze { axes: axes.into_iter().sorted().collect() }, &[x])
    }

    pub fn transpose(&mut self, x: Value, permutation: impl IntoIterator<Item = usize>) -> Result<Value> {
        self.apply(Transpose { permutation: permutation.into_iter().collect() }, &[x])
    }

    /// Makes axis `from` axis `to`, and keeps the order of the others.
    pub fn move_axis(&mut self, x: Value, from: usize, to: usize) -> Result<Value> {
        let rank = self.known_rank(x)?;
        ensure!(from.max(to) < rank, "axis {} is out of range for rank {rank}", from.max(to));
        let mut order = (0..rank).filter(|&axis| axis != from).collect_vec();
        order.insert(to, from);
        self.transpose(x, order)
    }

    pub fn broadcast(&mut self, x: Value, shape: impl IntVector) -> Result<Value> {
        let shape = shape.build(self)?;
        self.apply(Broadcast {}, &[x, shape])
    }

    pub fn broadcast_like(&mut self, x: Value, model: Value) -> Result<Value> {
        let shape = self.shape_of(model)?;
        self.broadcast(x, shape)
    }

    /// A tensor of `shape` whose elements are all `number`.
    pub fn full(&mut self, dtype: DType, number: f64, shape: impl IntVector) -> Result<Value> {
        let scalar = self.scalar(dtype, number)?;
        self.broadcast(scalar, shape)
    }

    pub fn zeros_like(&mut self, model: Value) -> Result<Value> {
        let zero = self.zero(self.dtype(model))?;
        self.broadcast_like(zero, model)
    }

    pub fn tile(&mut self, x: Value, multiples: impl IntVector) -> Result<Value> {
        let multiples = multiples.build(self)?;
        self.apply(Tile {}, &[x, multiples])
    }

    pub fn concat(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        self.apply(Concat { axis }, parts)
    }

    pub fn pack(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        self.apply(Pack { axis }, parts)
    }

    /// Cuts `x` into `count` equal parts along `axis`.
    pub fn split(&mut self, x: Value, axis: usize, count: usize) -> Result<Values> {
        let size = self.emit(x.size(axis).floor_div(count))?;
        let sizes = self.broadcast(size, [count])?;
        self.apply_many(Split { axis, count }, &[x, sizes])
    }

    /// The `count` slices of `x` along `axis`, without that axis.
    pub fn unpack(&mut self, x: Value, axis: usize, count: usize) -> Result<Values> {
        if count == 0 {
            return Ok(Values::new());
        }
        let sizes = self.full(DType::I32, 1.0, [count])?;
        let parts = self.apply_many(Split { axis, count }, &[x, sizes])?;
        parts.into_iter().map(|part| self.squeeze(part, [axis])).collect()
    }

    pub fn slice(
        &mut self,
        x: Value,
        begin: impl IntVector,
        end: impl IntVector,
        step: impl IntVector,
    ) -> Result<Value> {
        let operands = [x, begin.build(self)?, end.build(self)?, step.build(self)?];
        self.apply(Slice {}, &operands)
    }

    /// Python's `begin:end:step` on one axis, and everything on the others.
    pub fn slice_axis(
        &mut self,
        x: Value,
        axis: usize,
        begin: impl Into<Expr>,
        end: impl Into<Expr>,
        step: i64,
    ) -> Result<Value> {
        let begin = self.on_axis(x, axis, begin, 0)?;
        let end = self.on_axis(x, axis, end, Slice::END)?;
        let step = self.on_axis(x, axis, step, 1)?;
        self.slice(x, begin, end, step)
    }

    /// One entry for each axis of `x`: `chosen` at `axis`, and `others` elsewhere.
    pub fn on_axis(&self, x: Value, axis: usize, chosen: impl Into<Expr>, others: i64) -> Result<Vec<Expr>> {
        let mut entries = vec![Expr::Int(others); self.known_rank(x)?];
        ensure!(axis < entries.len(), "axis {axis} is out of range for rank {}", entries.len());
        entries[axis] = chosen.into();
        Ok(entries)
    }

    pub fn dynamic_slice(&mut self, x: Value, begin: impl IntVector, size: impl IntVector) -> Result<Value> {
        let operands = [x, begin.build(self)?, size.build(self)?];
        self.apply(DynamicSlice {}, &operands)
    }

    pub fn update_slice(&mut self, x: Value, update: Value, begin: impl IntVector) -> Result<Value> {
        let begin = begin.build(self)?;
        self.apply(UpdateSlice {}, &[x, update, begin])
    }

    /// The `[rows, 2]` matrix of what goes before and after each axis.
    pub fn amounts<T: Into<Expr>>(&mut self, rows: impl IntoIterator<Item = [T; 2]>) -> Result<Value> {
        let flat = rows.into_iter().flatten().collect_vec();
        let rows = flat.len() / 2;
        let flat = self.vector(flat)?;
        self.reshape(flat, [rows, 2])
    }

    /// Surrounds `x` with the scalar `value`.
    pub fn pad<T: Into<Expr>>(
        &mut self,
        x: Value,
        amounts: impl IntoIterator<Item = [T; 2]>,
        value: Value,
    ) -> Result<Value> {
        let amounts = self.amounts(amounts)?;
        self.apply(Pad {}, &[x, amounts, value])
    }

    /// Adds zeros before and after one axis.
    pub fn pad_axis(
        &mut self,
        x: Value,
        axis: usize,
        before: impl Into<Expr>,
        after: impl Into<Expr>,
    ) -> Result<Value> {
        let (before, after) = (self.on_axis(x, axis, before, 0)?, self.on_axis(x, axis, after, 0)?);
        let zero = self.zero(self.dtype(x))?;
        self.pad(x, before.into_iter().zip(after).map(<[Expr; 2]>::from), zero)
    }

    pub fn reverse(&mut self, x: Value, axes: impl IntoIterator<Item = usize>) -> Result<Value> {
        self.apply(Reverse { axes: axes.into_iter().sorted().collect() }, &[x])
    }

    pub fn reduce(
        &mut self,
        reduction: Reduction,
        x: Value,
        axes: impl IntoIterator<Item = usize>,
        keep_dims: bool,
    ) -> Result<Value> {
        self.apply(Reduce { reduction, axes: axes.into_iter().sorted().dedup().collect(), keep_dims }, &[x])
    }

    /// Reduces every element of `x`, whatever its rank, to a scalar.
    pub fn reduce_all(&mut self, reduction: Reduction, x: Value) -> Result<Value> {
        let x = if self.rank(x).is_some() { x } else { self.reshape(x, exprs![-1])? };
        self.reduce(reduction, x, 0..self.known_rank(x)?, false)
    }

    pub fn matmul(&mut self, x: Value, y: Value) -> Result<Value> {
        self.apply(MatMul { transpose_x: false, transpose_y: false }, &[x, y])
    }
}
