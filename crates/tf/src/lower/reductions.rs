//! Reductions and running totals.

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Sum", "SUM", |cx| reduce(cx, Reduction::Sum)),
    op("Prod", "REDUCE_PROD", |cx| reduce(cx, Reduction::Prod)),
    op("Max", "REDUCE_MAX", |cx| reduce(cx, Reduction::Max)),
    op("Min", "REDUCE_MIN", |cx| reduce(cx, Reduction::Min)),
    op("Mean", "MEAN", |cx| reduce(cx, Reduction::Mean)),
    op("All", "REDUCE_ALL", |cx| reduce(cx, Reduction::All)),
    op("Any", "REDUCE_ANY", |cx| reduce(cx, Reduction::Any)),
    op("EuclideanNorm", "SQUARE, SUM, SQRT", euclidean_norm),
    op("L2Loss", "SQUARE, SUM, MUL", |cx| {
        let squares = cx.direct(UnaryFn::Square)?;
        let sum = cx.reduce_all(Reduction::Sum, squares)?;
        cx.emit(sum * 0.5)
    }),
    op("ArgMax", "ARG_MAX", |cx| arg_reduce(cx, Extremum::Max)),
    op("ArgMin", "ARG_MIN", |cx| arg_reduce(cx, Extremum::Min)),
    op("Cumsum", "CUMSUM", |cx| cumulative(cx, Reduction::Sum)),
    op("Cumprod", "a scan of MUL", |cx| cumulative(cx, Reduction::Prod)),
];

fn reduce(cx: &mut Cx, reduction: Reduction) -> Result<Value> {
    let [x, axes] = cx.take()?;
    reduce_over(cx, reduction, x, axes)
}

fn reduce_over(cx: &mut Cx, reduction: Reduction, x: Value, axes: Value) -> Result<Value> {
    let keep_dims = cx.flag("keep_dims")?;
    match cx.ints(axes).filter(|axes| cx.rank(x).is_some() || axes.iter().all(|&axis| axis >= 0)) {
        Some(axes) => {
            let axes = axes.into_iter().map(|axis| cx.axis_of(x, axis, 0)).collect::<Result<Vec<_>>>()?;
            cx.reduce(reduction, x, axes, keep_dims)
        }
        None => {
            let axes = cx.cast(axes, DType::I32)?;
            cx.apply(DynamicReduce { reduction, keep_dims }, &[x, axes])
        }
    }
}

fn euclidean_norm(cx: &mut Cx) -> Result<Value> {
    let [x, axes] = cx.take()?;
    let dtype = cx.dtype(x);
    let squares = cx.emit(if dtype.is_complex() { x.real().square() + x.imag().square() } else { x.square() })?;
    let sum = reduce_over(cx, Reduction::Sum, squares, axes)?;
    let root_type = if dtype.is_integer() { DType::F32 } else { dtype.real() };
    cx.emit(sum.cast(root_type).sqrt().cast(dtype))
}

fn arg_reduce(cx: &mut Cx, extremum: Extremum) -> Result<Value> {
    let ([x, axis], dtype) = (cx.take()?, cx.attr_or("output_type", DType::I64)?);
    cx.one_along_axis(x, axis, |b, axis| b.apply(ArgReduce { extremum, axis, dtype }, &[x]))
}

fn cumulative(cx: &mut Cx, reduction: Reduction) -> Result<Value> {
    let ([x, axis], exclusive, reverse) = (cx.take()?, cx.flag("exclusive")?, cx.flag("reverse")?);
    cx.one_along_axis(x, axis, |b, axis| b.apply(Cumulative { reduction, axis, exclusive, reverse }, &[x]))
}
