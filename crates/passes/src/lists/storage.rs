//! How tensors hold a list.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Expr, Result, Shape, Value, ensure, exprs};

/// A list is a buffer with one row for each element, and zeros where none is set.
pub(super) struct Layout {
    pub dtype: DType,
    /// The sizes that all elements share.
    pub element: Shape,
    /// Sizes may differ, or are not known when the list is made. The buffer then widens to fit each element, and a
    /// table has a row for each: its sizes plus one, or zeros while it is unset.
    pub is_padded: bool,
    /// The list is changed, and may have no elements.
    pub may_be_empty: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub buffer: Value,
    /// The table of a padded list.
    pub sizes: Option<Value>,
}

impl Layout {
    /// How many rows of zeros follow the elements. LiteRT checks that a write fits even in a loop that never runs.
    fn spare_rows(&self) -> i64 {
        i64::from(self.may_be_empty || self.is_padded)
    }

    fn rank(&self) -> usize {
        self.element.rank().unwrap_or(0)
    }

    /// Where the row `index` of a buffer begins.
    fn start(&self, index: impl Into<Expr>) -> Vec<Expr> {
        [vec![index.into()], vec![Expr::Int(0); self.rank()]].concat()
    }

    pub fn length(&self, buffer: Value) -> Expr {
        buffer.size(0) - self.spare_rows()
    }

    /// A list of unset elements. A size that `sizes` lacks starts as what the `declared` shape says, or as zero.
    pub fn create(&self, b: &mut Builder, length: Value, sizes: Vec<Option<Expr>>, declared: Value) -> Result<Stored> {
        let rows = b.emit(length.cast(DType::I32) + self.spare_rows())?;
        let mut shape = exprs![rows];
        for (axis, size) in sizes.into_iter().enumerate() {
            shape.push(match size {
                Some(size) => size,
                None if b.rank(declared) == Some(1) => b.element(declared, axis)?.maximum(0),
                None => Expr::Int(0),
            });
        }
        let zero = b.zero(self.dtype)?;
        let table = self.is_padded.then(|| b.full(DType::I32, 0.0, exprs![rows, self.rank()]));
        Ok(Stored { buffer: b.broadcast(zero, shape)?, sizes: table.transpose()? })
    }

    pub fn unstack(&self, b: &mut Builder, x: Value) -> Result<Stored> {
        let Some(rank) = self.element.rank() else { return Ok(Stored { buffer: x, sizes: None }) };
        let x = b.with_rank(x, rank + 1)?;
        let table = self.is_padded.then(|| {
            let row = b.vector((1..=rank).map(|axis| x.size(axis) + 1).collect_vec())?;
            b.broadcast(row, exprs![x.size(0), rank])
        });
        Stored { buffer: x, sizes: table.transpose()? }.map(|rows| append_rows(b, rows, self.spare_rows()))
    }

    pub fn set(&self, b: &mut Builder, list: Stored, index: Value, element: Value) -> Result<Stored> {
        let Stored { mut buffer, mut sizes } = list;
        let element = b.with_rank(element, self.rank())?;
        if let Some(table) = &mut sizes {
            let lack = |axis: usize| match self.fixed(axis) {
                Some(_) => Expr::Int(0),
                None => (element.size(axis) - buffer.size(axis + 1)).maximum(0),
            };
            let added = [Expr::Int(0)].into_iter().chain((0..self.rank()).map(lack)).collect_vec();
            let zero = b.zero(self.dtype)?;
            buffer = b.pad(buffer, added.into_iter().map(|after| [Expr::Int(0), after]), zero)?;
            let shape = b.shape_of(element)?;
            let row = b.emit(shape + 1)?;
            let row = b.expand_dims(row, [0])?;
            *table = b.update_slice(*table, row, exprs![index, 0])?;
        }
        let row = b.expand_dims(element, [0])?;
        Ok(Stored { buffer: b.update_slice(buffer, row, self.start(index))?, sizes })
    }

    pub fn resize(&self, b: &mut Builder, list: Stored, length: Value, only_grows: bool) -> Result<Stored> {
        let length = b.cast(length, DType::I32)?;
        list.map(|rows| {
            // A spare row holds zeros, so it may stay as an unset element.
            let kept = if only_grows { rows } else { b.slice_axis(rows, 0, 0, length, 1)? };
            let added = b.emit(length + self.spare_rows() - kept.size(0))?;
            append_rows(b, kept, added)
        })
    }

    pub fn get(&self, b: &mut Builder, list: Stored, index: Value) -> Result<Value> {
        let Some(table) = list.sizes else { return b.gather(list.buffer, index, 0) };
        let (row, greatest) = (b.gather(table, index, 0)?, greatest_sizes(b, list.buffer, table)?);
        let sizes = b.emit(row.greater(0).select(row - 1, greatest))?;
        let block = self.rows_of(b, list.buffer, index.into(), 1.into(), sizes)?;
        b.squeeze(block, [0])
    }

    pub fn stack(&self, b: &mut Builder, list: Stored) -> Result<Value> {
        match list.sizes {
            Some(table) => {
                let sizes = greatest_sizes(b, list.buffer, table)?;
                self.rows_of(b, list.buffer, 0.into(), self.length(list.buffer), sizes)
            }
            None if self.spare_rows() == 0 => Ok(list.buffer),
            None => b.slice_axis(list.buffer, 0, 0, -1, 1),
        }
    }

    /// The elements joined along their first axis, and the size of each along it.
    pub fn concat(&self, b: &mut Builder, list: Stored) -> Result<[Value; 2]> {
        ensure!(self.rank() > 0, "only elements of a known rank, and no scalars, can be concatenated");
        let stacked = self.stack(b, list)?;
        let longest = b.emit(stacked.size(1))?;
        let Some(table) = list.sizes.filter(|_| self.fixed(0).is_none()) else {
            let shape = [vec![stacked.size(0) * longest], b.size_exprs(stacked)?.split_off(2)].concat();
            return Ok([b.reshape(stacked, shape)?, b.broadcast(longest, [stacked.size(0)])?]);
        };
        let column = b.slice(table, [0, 0], [-1, 1], [1, 1])?;
        let (lengths, positions) = (b.emit(column.greater(0).select(column - 1, longest))?, b.iota(longest)?);
        let is_used = b.emit(positions.less(lengths))?;
        let used = b.apply(NonZero {}, &[is_used])?;
        Ok([b.apply(GatherNd {}, &[stacked, used])?, b.squeeze(lengths, [1])?])
    }

    fn fixed(&self, axis: usize) -> Option<i64> {
        self.element.dims()?.get(axis)?.fixed()
    }

    /// `count` rows of a padded buffer from `first` on, cut to the vector `sizes`.
    fn rows_of(&self, b: &mut Builder, buffer: Value, first: Expr, count: Expr, sizes: Value) -> Result<Value> {
        let mut block = vec![count];
        for axis in 0..self.rank() {
            block.push(match self.fixed(axis) {
                Some(size) => Expr::Int(size),
                None => b.element(sizes, axis)?.into(),
            });
        }
        b.dynamic_slice(buffer, self.start(first), block)
    }
}

impl Stored {
    /// Makes one change to the rows of both the buffer and the table.
    fn map(self, mut change: impl FnMut(Value) -> Result<Value>) -> Result<Self> {
        Ok(Self { buffer: change(self.buffer)?, sizes: self.sizes.map(change).transpose()? })
    }
}

fn append_rows(b: &mut Builder, rows: Value, count: impl Into<Expr>) -> Result<Value> {
    b.pad_axis(rows, 0, 0, count)
}

/// The greatest size of the set elements along each axis, or the buffer's if none is set. Unset elements take it.
fn greatest_sizes(b: &mut Builder, buffer: Value, table: Value) -> Result<Value> {
    let greatest = b.reduce(Reduction::Max, table, [0], false)?;
    let held = b.size_exprs(buffer)?.split_off(1);
    let held = b.vector(held)?;
    b.emit(greatest.greater(0).select(greatest - 1, held))
}
