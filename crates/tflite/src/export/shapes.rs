//! Reshapes, slices and splits, each in the form that takes fewest operators and that XNNPACK runs.

use std::ops::Range;

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Dim, Graph, Result, Shape, Value, Values};

use super::select::{Draft, Operand, int};
use crate::schema::{self as s, BuiltinOperator as B, BuiltinOptions};
use crate::table::row;

/// The constant that makes RESHAPE give `shape`: its sizes, with -1 for the only open one.
pub(crate) fn constant_shape(shape: &Shape) -> Option<Vec<i32>> {
    let size = |dim: &Dim| dim.fixed().map_or(Some(-1), |size| size.try_into().ok());
    let sizes: Vec<i32> = shape.dims()?.iter().map(size).collect::<Option<_>>()?;
    match sizes.iter().filter(|&&size| size == -1).count() {
        0 => Some(sizes),
        1 if !sizes.contains(&0) => Some(sizes),
        _ => None,
    }
}

/// The rank in which elementwise `operands` broadcast, as far as it is known, unless they have one shape.
pub(crate) fn broadcast_rank(g: &Graph, operands: &[Value]) -> Option<usize> {
    let is_uniform = operands.iter().all(|&operand| g.same_shape(operand, operands[0]));
    operands.iter().map(|&operand| g.rank(operand).unwrap_or(1)).max().filter(|_| !is_uniform)
}

impl Draft<'_> {
    pub(super) fn expand_dims(&mut self, axes: &[usize]) -> Result<BuiltinOptions> {
        if let Some(sizes) = constant_shape(self.g.shape(self.results[0])) {
            return Ok(self.with(Operand::vector(sizes)));
        }
        self.builtin = B::EXPAND_DIMS;
        self.expect(axes.len() == 1, "a single axis")?;
        Ok(self.with(Operand::scalar(axes[0])))
    }

    pub(super) fn squeeze(&mut self, axes: &[usize]) -> BuiltinOptions {
        if let Some(sizes) = constant_shape(self.g.shape(self.results[0])) {
            return self.with(Operand::vector(sizes));
        }
        self.builtin = B::SQUEEZE;
        s::SqueezeOptions { squeeze_dims: axes.iter().copied().map(int).collect() }.into()
    }

    /// The axes and the result of the `Squeeze` that alone uses `value`.
    fn squeezed(&self, value: Value) -> Option<(Vec<usize>, Value)> {
        let g = self.g;
        let user = g.uses(value).first().filter(|_| g.has_one_use(value))?.node;
        Some((g.get::<Squeeze>(user)?.0.axes.clone(), g.results(user)[0]))
    }

    pub(super) fn split(&mut self, &Split { axis, count }: &Split) -> BuiltinOptions {
        let g = self.g;
        let is_even = g.splat(self.value(1)).is_some_and(|size| size > 0.0);
        if is_even && let Some(results) = self.unpacked(axis) {
            (self.builtin, self.results) = (B::UNPACK, results);
            self.operands.pop();
            return s::UnpackOptions { num: int(count), axis: int(axis) }.into();
        }
        if is_even && row(B::SPLIT).accepts(self.dtype) {
            self.builtin = B::SPLIT;
            self.operands = vec![Operand::scalar(axis), Operand::Value(self.value(0))];
            return s::SplitOptions { num_splits: int(count) }.into();
        }
        self.operands.push(Operand::scalar(axis));
        s::SplitVOptions { num_splits: int(count) }.into()
    }

    /// The parts of a split without `axis`, if that is all that is made of them.
    fn unpacked(&self, axis: usize) -> Option<Values> {
        let without_axis = |&part: &Value| match self.squeezed(part) {
            Some((axes, result)) => (axes == [axis]).then_some(result),
            None => self.g.uses(part).is_empty().then_some(part),
        };
        let fits = row(B::UNPACK).accepts(self.dtype) && self.g.splat(self.value(1)) == Some(1.0);
        // UNPACK fails on an empty tensor, which any open size may make.
        let has_elements = self.g.shape(self.value(0)).element_count().is_some_and(|count| count > 0);
        self.results.iter().map(without_axis).collect::<Option<_>>().filter(|_| fits && has_elements)
    }

    pub(super) fn slice(&mut self) -> BuiltinOptions {
        let (g, x) = (self.g, self.value(0));
        let [begin, end, step] = [1, 2, 3].map(|slot| g.ints(self.value(slot)));
        let is_forward = |axis: &usize| step.as_ref().and_then(|step| step.get(*axis)).is_some_and(|&step| step > 0);
        let mut options = s::StridedSliceOptions::default();
        if let Some((axes, result)) = self.squeezed(self.results[0]).filter(|(axes, _)| axes.iter().all(is_forward)) {
            options.shrink_axis_mask = mask(axes);
            self.results[0] = result;
            return options.into();
        }
        let is_block = step.is_some_and(|step| step.iter().all(|&step| step == 1));
        let (Some(begin), Some(end), true) = (begin, end, is_block) else { return options.into() };

        // XNNPACK runs such a slice without clamping its bounds, and takes an end of 0 for the end of the axis.
        let Some(spans) =
            (0..begin.len()).map(|axis| span(g.size(x, axis), begin[axis], end[axis])).collect::<Option<Vec<_>>>()
        else {
            // It leaves alone a slice with any bit in this mask, and the kernel reads only the bits of its axes.
            options.shrink_axis_mask = mask([begin.len()]);
            return options.into();
        };
        self.operands[1] = Operand::vector(spans.iter().map(|span| span.as_ref().map_or(0, |span| span.start)));
        if spans.iter().all(Option::is_some) {
            // Not with an open size, for which SLICE has a dynamic result that keeps XNNPACK from the whole model.
            self.builtin = B::SLICE;
            self.operands.splice(2.., [Operand::vector(spans.iter().flatten().map(|span| span.end - span.start))]);
            return BuiltinOptions::None;
        }
        self.operands[2] = Operand::vector(spans.iter().map(|span| span.as_ref().map_or(0, |span| span.end)));
        options.end_mask = mask(spans.iter().positions(Option::is_none));
        options.into()
    }
}

/// The elements that `begin:end` picks, if they are known not to be none: some of a fixed size, or all (`None`) of an
/// open one.
fn span(size: Option<usize>, begin: i64, end: i64) -> Option<Option<Range<i32>>> {
    let Some(size) = size.map(|size| size as i64) else { return (begin == 0 && end >= Slice::END).then_some(None) };
    let [start, end] = [begin, end].map(|bound| (if bound < 0 { bound + size } else { bound }).clamp(0, size) as i32);
    (start < end).then_some(Some(start..end))
}

fn mask(axes: impl IntoIterator<Item = usize>) -> i32 {
    axes.into_iter().fold(0, |mask, axis| mask | 1i32.unbounded_shl(axis as u32))
}
