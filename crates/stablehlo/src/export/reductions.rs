//! Reductions over axes and windows, scans and sorting.

use litemill_ir::idioms::outputs;
use litemill_passes::decompose::{Slide, combiner, ones_over};

use super::layers::fixed_padding;
use super::prelude::*;

/// An integer vector up to this long is reduced element by element, which shape refinement can fold.
const MAX_UNROLLED: usize = 8;

/// The type in which the sum for a mean of `dtype` does not wrap.
fn sum_type(dtype: DType) -> DType {
    if dtype.is_integer() && dtype.size() < 8 { DType::I64 } else { dtype }
}

pub(super) fn reduce(b: &mut Builder, op: &Reduce, x: Value, ty: &Type) -> Result<Value> {
    let (axes, reduction) = (op.axes.clone(), for_type(op.reduction, ty.dtype));
    if op.keep_dims {
        let reduced = b.reduce(reduction, x, axes.clone(), false)?;
        return b.expand_dims(reduced, axes);
    } else if reduction == Reduction::Mean {
        let (count, wide) = (Expr::product(axes.iter().map(|&axis| x.size(axis))), sum_type(ty.dtype));
        let count = if wide.is_integer() { count.maximum(1) } else { count };
        let sum = b.cast(x, wide).and_then(|x| b.reduce(Reduction::Sum, x, axes, false))?;
        return b.emit((sum / count.cast(wide)).cast(ty.dtype));
    }
    let initial = b.neutral(reduction, ty.dtype)?;
    if let (Some(&[count @ ..=MAX_UNROLLED]), true) = (b.sizes(x).as_deref(), ty.dtype.is_signed_integer()) {
        let join = |total, at| b.element(x, at).and_then(|element| b.apply(combiner(reduction), &[total, element]));
        return (0..count).try_fold(initial, join);
    }
    hlo_reducing(b, "reduce", reduction, &[x, initial], attrs![dimensions: axes], ty)
}

/// The first element that equals the extreme of those that are numbers.
pub(super) fn arg_reduce(b: &mut Builder, &ArgReduce { extremum, axis, dtype }: &ArgReduce, x: Value) -> Result<Value> {
    let (own, sizes) = (b.dtype(x), b.size_exprs(x)?);
    let reduction = for_type(if extremum == Extremum::Max { Reduction::Max } else { Reduction::Min }, own);
    let numbers = match own.is_float() {
        true => b.neutral(reduction, own).and_then(|worst| b.emit(x.equal(x).select(x, worst)))?,
        false => x,
    };
    let (extreme, at) = (b.reduce(reduction, numbers, [axis], true)?, positions(b, sizes, axis)?);
    let candidates = b.emit(x.equal(extreme).select(at, i32::MAX))?;
    let first = b.reduce(Reduction::Min, candidates, [axis], false)?;
    b.emit(first.equal(i32::MAX).select(0, first).cast(dtype))
}

/// `stablehlo.reduce_window`, with one entry of `slides` and of `padding` for each axis from `first` on that has one.
pub(super) fn reduce_window(
    b: &mut Builder,
    reduction: Reduction,
    x: Value,
    first: usize,
    slides: &[Slide],
    padding: &[[usize; 2]],
) -> Result<Value> {
    let (dtype, mut sizes) = (b.dtype(x), dims(b.ty(x)).to_vec());
    let ones = vec![1usize; sizes.len()];
    let (mut window, mut strides, mut amounts) = (ones.clone(), ones.clone(), vec![[0, 0]; sizes.len()]);
    for (axis, slide, &[before, after]) in izip!(first.., slides, padding) {
        (window[axis], strides[axis], amounts[axis]) = (slide.size, slide.stride, [before, after]);
        sizes[axis] =
            (&sizes[axis] + before + after - slide.size + 1).ceil_div(slide.stride as i64).maximum(&Dim::ZERO);
    }
    let attributes = attrs![
        window_dimensions: window, window_strides: strides, base_dilations: ones, window_dilations: ones, padding: amounts
    ];
    let (initial, ty) = (b.neutral(reduction, dtype)?, Type::tensor(dtype, Shape::from_iter(sizes)));
    hlo_reducing(b, "reduce_window", reduction, &[x, initial], attributes, &ty)
}

pub(super) fn pool(b: &mut Builder, op: &Pool, x: Value) -> Result<Value> {
    let slides = izip!(&op.window, &op.strides).map(|(&size, &stride)| Slide { size, stride, dilation: 1 });
    let (slides, dtype) = (slides.collect_vec(), b.dtype(x));
    let pooled = |b: &mut Builder, reduction, x: Value| {
        let dtype = b.dtype(x);
        let outside = b.neutral(reduction, dtype)?;
        let (x, amounts) = fixed_padding(b, x, &slides, &op.padding, outside)?;
        reduce_window(b, reduction, x, 1, &slides, &amounts)
    };
    if op.function == PoolFn::Max {
        return pooled(b, Reduction::Max, x);
    }
    let sums = b.cast(x, sum_type(dtype)).and_then(|x| pooled(b, Reduction::Sum, x))?;
    let counts = match op.padding {
        Padding::Valid => Expr::product(op.window.iter().copied().map_into()).cast(sum_type(dtype)),
        _ => ones_over(b, x, sum_type(dtype)).and_then(|ones| pooled(b, Reduction::Sum, ones))?.into(),
    };
    b.emit((sums / counts).cast(dtype))
}

/// A window as long as the axis, which XLA knows for a scan. No window has an open size, so along such an axis each
/// element is joined with the one 1, 2, 4, … places before it.
pub(super) fn cumulative(b: &mut Builder, op: &Cumulative, mut x: Value) -> Result<Value> {
    let (&Cumulative { reduction, axis, exclusive, reverse }, dtype, rank) = (op, b.dtype(x), b.known_rank(x)?);
    let (reduction, forward) = (for_type(reduction, dtype), if reverse { -1i64 } else { 1 });
    if exclusive {
        let (mut margins, value) = (vec![no_margins(); rank], b.neutral(reduction, dtype)?);
        margins[axis] = (forward.into(), (-forward).into(), 0);
        x = pad(b, x, value, margins)?;
    }
    if let Some(size) = b.size(x, axis).map(|size| size.max(1)) {
        let amounts = if reverse { [0, size - 1] } else { [size - 1, 0] };
        return reduce_window(b, reduction, x, axis, &[Slide { size, stride: 1, dilation: 1 }], &[amounts]);
    }
    let (size, at, one) = (b.emit(x.size(axis))?, b.iota(x.size(axis))?, b.emit(1)?);
    let step = |b: &mut Builder, carried: &[Value]| {
        let (running, places) = (carried[0], carried[1]);
        let wanted = b.emit(at - places * forward)?;
        let sources = b.emit(wanted.maximum(0).minimum(size - 1))?;
        let (earlier, exists) = (b.gather(running, sources, axis)?, b.emit(sources.equal(wanted))?);
        let (joined, exists) = (b.apply(combiner(reduction), &[earlier, running])?, along(b, exists, axis, rank)?);
        let joined = b.emit(exists.select(joined, running))?;
        outputs([b.reshape_like(joined, x)?, b.emit(places * 2)?])
    };
    Ok(b.while_loop(&[x, one], |b, carried| b.emit(carried[1].less(size)), step)?[0])
}

/// A stable sort, in which NaN is the greatest.
pub(super) fn top_k(b: &mut Builder, x: Value, k: Value) -> Result<Values> {
    let (sizes, dtype) = (b.size_exprs(x)?, b.dtype(x));
    let axis = sizes.len() - 1;
    let operands = [x, positions(b, sizes, axis)?];
    let comes_first = b.new_region([dtype, dtype, DType::I32, DType::I32].map(Type::scalar), |b, pairs| {
        let (p, q) = (pairs[0], pairs[1]);
        outputs([b.emit(if dtype.is_float() { p.greater(q) | p.not_equal(p) & q.equal(q) } else { p.greater(q) })?])
    })?;
    let types = operands.iter().map(|&operand| b.ty(operand).clone()).collect();
    let sorted = hlo_node(b, "sort", &operands, attrs![dimension: axis, is_stable: true], &[comes_first], types);
    let block = b.on_axis(x, axis, k, -1)?;
    sorted.into_iter().map(|all| b.dynamic_slice(all, vec![0; axis + 1], block.clone())).collect()
}
