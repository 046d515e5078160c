//! Reductions and running ones.

use super::prelude::*;

pub(super) fn raise(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let x = *cx.operands.first()?;
    Some(match *op {
        Op::Reduce(Reduce { reduction, ref axes, keep_dims }) => {
            cx.vector(&axes[..]).and_then(|axes| reduce(cx, reduction, axes, keep_dims))
        }
        Op::DynamicReduce(DynamicReduce { reduction, keep_dims }) => {
            distinct_axes(cx).and_then(|axes| reduce(cx, reduction, axes, keep_dims))
        }
        Op::ArgReduce(ArgReduce { extremum, axis, dtype: DType::I32 | DType::I64 }) => {
            cx.up_to_rank(7).and_then(|()| {
                let axis = cx.emit(axis)?;
                cx.tf(&format!("Arg{extremum:?} T Tidx -> output_type"), &[x, axis], [])
            })
        }
        Op::ArgReduce(ArgReduce { extremum, axis, dtype }) => {
            cx.formula(Expr::apply(ArgReduce { extremum, axis, dtype: DType::I64 }, [x.into()]).cast(dtype))
        }
        Op::Cumulative(ref op @ Cumulative { reduction: Reduction::Max | Reduction::Min, .. }) => {
            one(running_extreme(cx, x, op))
        }
        Op::Cumulative(Cumulative { reduction, axis, exclusive, reverse }) => cx.emit(axis).and_then(|axis| {
            let form = if reduction == Reduction::Sum { "Cumsum T Tidx" } else { "Cumprod T Tidx" };
            cx.tf(form, &[x, axis], [("exclusive", Attr::Bool(exclusive)), ("reverse", Attr::Bool(reverse))])
        }),
        _ => return None,
    })
}

fn reduce(cx: &mut Site, reduction: Reduction, axes: Value, keep_dims: bool) -> Result<Values> {
    let typed = if matches!(reduction, Reduction::All | Reduction::Any) { "_" } else { "T" };
    cx.tf(&format!("{reduction:?} {typed} Tidx"), &[cx.operands[0], axes], [("keep_dims", Attr::Bool(keep_dims))])
}

/// TensorFlow fails on an axis that is named twice.
fn distinct_axes(cx: &mut Site) -> Result<Value> {
    let [x, axes] = cx.take();
    if cx.shape(axes).element_count().is_some_and(|count| count <= 1) {
        return Ok(axes);
    }
    let (shape, axes) = (cx.shape_of(x)?, cx.reshape(axes, [-1])?);
    let axes = cx.emit(axes.cast(DType::I32).floor_mod(shape.size(0).maximum(1)))?;
    Ok(cx.apply_many(Unique {}, &[axes])?[0])
}

/// Each trip doubles how far back every element has looked.
fn running_extreme(b: &mut Builder, x: Value, op: &Cumulative) -> Result<Value> {
    let (axis, is_maximum) = (op.axis, op.reduction == Reduction::Max);
    let mut x = if op.reverse { b.reverse(x, [axis])? } else { x };
    if op.exclusive {
        let (first, rank) =
            (b.neutral(if is_maximum { Reduction::Max } else { Reduction::Min }, b.dtype(x))?, b.known_rank(x)?);
        let longer = b.pad(x, (0..rank).map(|at| [usize::from(at == axis), 0]), first)?;
        x = b.slice_axis(longer, axis, 0, -1, 1)?;
    }
    let (size, distance) = (b.emit(x.size(axis))?, b.emit(1)?);
    let places = b.iota(size)?;
    let carried = b.while_loop(
        &[x, distance],
        |b, carried| b.emit(carried[1].less(size)),
        |b, carried| {
            let sources = b.emit((places - carried[1]).maximum(0))?;
            let earlier = b.gather(carried[0], sources, axis)?;
            let both = b.apply(if is_maximum { BinaryFn::Max } else { BinaryFn::Min }, &[carried[0], earlier])?;
            Ok([both, b.emit(carried[1] * 2)?][..].into())
        },
    )?;
    if op.reverse { b.reverse(carried[0], [axis]) } else { Ok(carried[0]) }
}
