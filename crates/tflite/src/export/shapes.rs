//! Reshapes, slices and splits, each in the form that takes fewest operators and that XNNPACK runs.

use itertools::{Itertools, izip};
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

/// The rank in which elementwise `operands` broadcast, unless they are known to have one shape or have no known rank.
pub(crate) fn broadcast_rank(g: &Graph, operands: &[Value]) -> Option<usize> {
    let is_uniform = operands.iter().all(|&operand| g.same_shape(operand, operands[0]));
    operands.iter().filter_map(|&operand| g.rank(operand)).max().filter(|_| !is_uniform)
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
        self.results.iter().map(without_axis).collect::<Option<_>>().filter(|_| fits)
    }

    pub(super) fn slice(&mut self) -> BuiltinOptions {
        let g = self.g;
        let [begin, end, step] = [1, 2, 3].map(|slot| g.ints(self.value(slot)));
        let is_forward = |axis: usize| step.as_ref().and_then(|step| step.get(axis)).is_some_and(|&step| step > 0);
        let mask = |holds: &dyn Fn(usize) -> bool| {
            (0..i32::BITS as usize - 1).filter(|&axis| holds(axis)).map(|axis| 1 << axis).sum()
        };

        let mut options = s::StridedSliceOptions::default();
        if let Some((axes, result)) =
            self.squeezed(self.results[0]).filter(|(axes, _)| axes.iter().copied().all(is_forward))
        {
            options.shrink_axis_mask = mask(&|axis| axes.contains(&axis));
            self.results[0] = result;
        } else if let Some(operands) = self.block(begin.as_deref(), step.as_deref()) {
            self.builtin = B::SLICE;
            self.operands.splice(1.., operands);
            return BuiltinOptions::None;
        }

        // Delegates read a bound that is left out only from the masks.
        if let Some(end) = end {
            let is_open = |axis: usize| is_forward(axis) && end.get(axis).is_some_and(|&end| end >= Slice::END);
            options.end_mask = mask(&is_open);
            let bound = |(axis, &end): (usize, &i64)| if is_open(axis) { 0 } else { end as i32 };
            self.operands[2] = Operand::vector(end.iter().enumerate().map(bound));
        }
        options.into()
    }

    /// The start and the sizes of a slice with unit steps from a fixed shape. With an open size, SLICE would make its
    /// result dynamic, and so keep XNNPACK from the whole model.
    fn block(&self, begin: Option<&[i64]>, step: Option<&[i64]>) -> Option<[Operand; 2]> {
        let (whole, part) = (self.g.sizes(self.value(0))?, self.g.sizes(self.results[0])?);
        let start = |(&begin, &size): (&i64, &usize)| {
            let size = size as i64;
            (if begin < 0 { begin + size } else { begin }).clamp(0, size) as i32
        };
        let starts = izip!(begin?, &whole).map(start).collect_vec();
        step?
            .iter()
            .all(|&step| step == 1)
            .then(|| [Operand::vector(starts), Operand::vector(part.into_iter().map(int))])
    }
}
