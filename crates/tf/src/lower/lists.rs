//! `TensorList` operators, which are what TensorFlow 2's `TensorArray`, `map_fn`, `scan` and recurrent layers use.

use itertools::Itertools;
use litemill_ir::{Attr, Dim, Error, Graph, Shape, Translate};

use super::prelude::*;

const READ: &str = "GATHER or SLICE";
const WRITE: &str = "DYNAMIC_UPDATE_SLICE";
const NO_NESTING: &str = "elements are tensors of one known rank";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("TensorListReserve", "FILL", |cx| {
        let [element_shape, length] = cx.take()?;
        create(cx, "element_dtype", element_shape, length)
    })
    .limits(NO_NESTING),
    op("EmptyTensorList", "FILL", |cx| {
        let ([element_shape, _], length) = (cx.take()?, cx.emit(0)?);
        create(cx, "element_dtype", element_shape, length)
    })
    .limits(NO_NESTING),
    op("TensorListFromTensor", "removed", |cx| {
        let [x, declared] = cx.take()?;
        let x = with_declared(cx, x, 1, declared)?;
        cx.apply(ListFromTensor {}, &[x])
    }),
    op("TensorListSplit", "RESHAPE, or a loop", |cx| {
        let [x, _, lengths] = cx.take()?;
        split(cx, x, lengths)
    }),
    op("TensorListScatter TensorListScatterV2", "a loop, unless the indices count up", |cx| {
        let ([x, indices, element_shape], least) = cx.take_first()?;
        let length = cx.emit(least.first().map_or(Expr::Int(0), |least| least.maximum(0)))?;
        let list = create(cx, "element_dtype", element_shape, length)?;
        scatter(cx, list, indices, x, true)
    }),
    op("TensorListScatterIntoExistingList", "a loop, unless the indices count up", |cx| {
        let [list, x, indices] = cx.take()?;
        scatter(cx, list, indices, x, true)
    }),
    op("TensorListSetItem", WRITE, |cx| {
        let ([list, index, element], grows) = (cx.take()?, cx.flag("resize_if_index_out_of_bounds")?);
        let index = cx.as_scalar(index)?;
        set(cx, list, index, element, grows)
    }),
    op("TensorListPushBack", "PAD and DYNAMIC_UPDATE_SLICE", |cx| {
        let [list, element] = cx.take()?;
        push(cx, list, element)
    }),
    op("TensorListConcatLists", "a loop", |cx| {
        let [first, second] = cx.take()?;
        let count = cx.apply(ListLen {}, &[second])?;
        fold(cx, count, first, |b, index, list| {
            let element = b.apply(ListGet {}, &[second, index])?;
            push(b, list, element)
        })
    })
    .limits("two single lists"),
    op("TensorListResize", "PAD or SLICE", |cx| cx.direct(ListResize {})),
    op("TensorListLength", "a constant, or SHAPE", |cx| cx.direct(ListLen {})),
    op("TensorListElementShape", "a constant", element_shape).limits("a list that is made in the same function"),
    op("TensorListGetItem", READ, |cx| {
        let [list, index, declared] = cx.take()?;
        let index = cx.as_scalar(index)?;
        get(cx, list, index, declared)
    }),
    op_many("TensorListPopBack", READ, |cx| {
        let [list, declared] = cx.take()?;
        let length = cx.apply(ListLen {}, &[list])?;
        let last = cx.emit(length - 1)?;
        let element = get(cx, list, last, declared)?;
        Ok([cx.apply(ListResize {}, &[list, last])?, element][..].into())
    }),
    op("TensorListStack", "removed, or SLICE", |cx| {
        let [list, declared] = cx.take()?;
        stack(cx, list, declared)
    }),
    op("TensorListGather", "GATHER", |cx| {
        let [list, indices, declared] = cx.take()?;
        gather(cx, list, indices, declared)
    }),
    op_many("TensorListConcat", "RESHAPE, or GATHER_ND if the sizes differ", |cx| {
        let ([list], declared) = (cx.take()?, shape_operand(cx, "element_shape")?);
        concat(cx, list, declared)
    }),
    op_many("TensorListConcatV2", "RESHAPE, or GATHER_ND if the sizes differ", |cx| {
        let [list, declared, leading] = cx.take()?;
        let is_even = cx.size(list, 0).is_some_and(|size| cx.splat(leading) == Some(size as f64));
        ensure!(is_even || cx.size(leading, 0) == Some(0), "it gives unset elements sizes of their own");
        concat(cx, list, declared)
    })
    .limits("no `leading_dims` that differ"),
];

/// A list of unset elements, whose type is in the attribute `dtype`.
pub(super) fn create(cx: &mut Cx, dtype: &str, element_shape: Value, length: Value) -> Result<Value> {
    ensure!(!matches!(cx.attrs().get(dtype), Some(Attr::Opaque(_))), "a list can hold only tensors");
    let (dtype, length) = (cx.attr(dtype)?, cx.as_scalar(length)?);
    let element_shape = cx.cast(element_shape, DType::I32)?;
    cx.apply(ListNew { dtype }, &[element_shape, length])
}

/// The shape in the attribute `name`, as the list operators take one.
pub(super) fn shape_operand(cx: &mut Cx, name: &str) -> Result<Value> {
    let shape = cx.attr_or(name, Shape::Unranked)?;
    spelled(cx, &shape)
}

fn spelled(b: &mut Builder, shape: &Shape) -> Result<Value> {
    match shape.dims() {
        Some(dims) => b.vector(dims.iter().map(|dim| dim.fixed().unwrap_or(-1)).collect_vec()),
        None => b.emit(-1),
    }
}

/// The rank and the fixed sizes that a `declared` element shape gives, after `leading` other axes.
fn declared_shape(g: &Graph, leading: usize, declared: Value) -> Shape {
    let Some(sizes) = g.elements(declared).filter(|_| g.rank(declared) == Some(1)) else { return Shape::Unranked };
    std::iter::repeat_n(None, leading).chain(sizes.iter().map(Dim::size)).collect()
}

fn with_declared(b: &mut Builder, x: Value, leading: usize, declared: Value) -> Result<Value> {
    b.with_shape(x, &declared_shape(b, leading, declared))
}

/// Whether all of a list's elements are known to have one shape.
fn is_uniform(g: &Graph, list: Value) -> bool {
    g.dims(list).is_some_and(|dims| dims.iter().all(Dim::is_known))
}

/// `list`, which takes its elements' shape from what a reader `declared` if it has no elements to take it from.
fn completed(b: &mut Builder, list: Value, declared: Value) -> Result<Value> {
    let has_symbols = b.dims(list).unwrap_or_default().iter().any(|dim| matches!(dim, Dim::Open(_)));
    if !b.ty(list).is_unset_list() || b.rank(declared) != Some(1) || is_uniform(b, list) || has_symbols {
        return Ok(list);
    }
    let own = spelled(b, &b.shape(list).clone())?;
    let element_shape = b.emit(declared.cast(DType::I32).maximum(own))?;
    let length = b.apply(ListLen {}, &[list])?;
    b.apply(ListNew { dtype: b.dtype(list) }, &[element_shape, length])
}

/// Applies `step(_, index, list)` for each index below `count`.
fn fold(
    b: &mut Builder,
    count: Value,
    list: Value,
    mut step: impl FnMut(&mut Builder, Value, Value) -> Result<Value>,
) -> Result<Value> {
    Ok(b.for_loop(count, &[list], |b, index, carried| Ok([step(b, index, carried[0])?][..].into()))?[0])
}

fn at_least(b: &mut Builder, list: Value, length: Expr) -> Result<Value> {
    let held = b.apply(ListLen {}, &[list])?;
    let length = b.emit(held.maximum(length))?;
    b.apply(ListResize {}, &[list, length])
}

pub(super) fn set(b: &mut Builder, list: Value, index: Value, element: Value, grows: bool) -> Result<Value> {
    let list = if grows { at_least(b, list, index + 1)? } else { list };
    b.apply(ListSet {}, &[list, index, element])
}

fn push(b: &mut Builder, list: Value, element: Value) -> Result<Value> {
    let end = b.apply(ListLen {}, &[list])?;
    set(b, list, end, element, true)
}

pub(super) fn get(b: &mut Builder, list: Value, index: Value, declared: Value) -> Result<Value> {
    let list = completed(b, list, declared)?;
    let element = b.apply(ListGet {}, &[list, index])?;
    // TensorFlow holds only an unset element to the declared sizes.
    declared_shape(b, 0, declared).rank().map_or(Ok(element), |rank| b.with_rank(element, rank))
}

fn stack(b: &mut Builder, list: Value, declared: Value) -> Result<Value> {
    let list = completed(b, list, declared)?;
    let stacked = b.apply(ListStack {}, &[list])?;
    with_declared(b, stacked, 1, declared)
}

pub(super) fn concat(b: &mut Builder, list: Value, declared: Value) -> Result<Values> {
    let list = completed(b, list, declared)?;
    let [joined, lengths] = b.apply_n(ListConcat {}, &[list])?;
    let mut shape = declared_shape(b, 0, declared);
    if let Shape::Ranked(dims) = &mut shape {
        dims.iter_mut().take(1).for_each(|first| *first = Dim::Unknown);
    }
    Ok([b.with_shape(joined, &shape)?, b.cast(lengths, DType::I64)?][..].into())
}

/// Whether `indices` is `0, 1, 2, …`.
fn counts_up(g: &Graph, indices: Value) -> bool {
    match g.def::<Range>(indices) {
        Some((_, [start, _, step])) => g.splat(start) == Some(0.0) && g.splat(step) == Some(1.0),
        None => g.ints(indices).is_some_and(|indices| indices.iter().zip(0..).all(|(&index, at)| index == at)),
    }
}

pub(super) fn gather(b: &mut Builder, list: Value, indices: Value, declared: Value) -> Result<Value> {
    let indices = b.with_rank(indices, 1)?;
    if counts_up(b, indices) && b.dims(indices).and_then(<[Dim]>::first) == b.ty(list).length() {
        return stack(b, list, declared);
    }
    if is_uniform(b, list) {
        let stacked = stack(b, list, declared)?;
        return b.gather(stacked, indices, 0);
    }
    // Only the elements that are picked need have one shape.
    let (count, element_shape) = (b.emit(indices.size(0))?, b.cast(declared, DType::I32)?);
    let picked = b.apply(ListNew { dtype: b.dtype(list) }, &[element_shape, count])?;
    let picked = fold(b, count, picked, |b, at, picked| {
        let index = b.gather(indices, at, 0)?;
        let element = get(b, list, index, declared)?;
        set(b, picked, at, element, false)
    })?;
    stack(b, picked, declared)
}

/// `list` with the rows of `x` at `indices`. The last of equal indices wins.
pub(super) fn scatter(b: &mut Builder, list: Value, indices: Value, x: Value, grows: bool) -> Result<Value> {
    if counts_up(b, indices)
        && let Some((_, [declared, length])) = b.def::<ListNew>(list)
    {
        let x = with_declared(b, x, 1, declared)?;
        let rows = b.apply(ListFromTensor {}, &[x])?;
        let is_full = b.ty(rows).length() == b.ty(list).length();
        return if is_full { Ok(rows) } else { at_least(b, rows, length.into()) };
    }
    let list = match grows {
        true => {
            let greatest = b.reduce_all(Reduction::Max, indices)?;
            at_least(b, list, greatest + 1)?
        }
        false => list,
    };
    let count = b.emit(indices.size(0))?;
    fold(b, count, list, |b, at, list| {
        let (index, element) = (b.gather(indices, at, 0)?, b.gather(x, at, 0)?);
        set(b, list, index, element, false)
    })
}

/// The list of consecutive runs of the rows of `x`.
pub(super) fn split(b: &mut Builder, x: Value, lengths: Value) -> Result<Value> {
    let (lengths, rank) = (b.cast(lengths, DType::I32)?, b.known_rank(x)?);
    ensure!(rank > 0, "a scalar can't be split");
    let (count, rest) = (b.emit(lengths.size(0))?, b.size_exprs(x)?.split_off(1));
    if let Some(length) = b.splat(lengths) {
        let runs = b.reshape(x, [exprs![count, length as i64], rest].concat())?;
        return b.apply(ListFromTensor {}, &[runs]);
    }
    let starts =
        b.apply(Cumulative { reduction: Reduction::Sum, axis: 0, exclusive: true, reverse: false }, &[lengths])?;
    let element_shape = b.vector([exprs![-1], rest.clone()].concat())?;
    let list = b.apply(ListNew { dtype: b.dtype(x) }, &[element_shape, count])?;
    fold(b, count, list, |b, at, list| {
        let (start, length) = (b.gather(starts, at, 0)?, b.gather(lengths, at, 0)?);
        let run = b.dynamic_slice(x, b.on_axis(x, 0, start, 0)?, [exprs![length], rest.clone()].concat())?;
        set(b, list, at, run, false)
    })
}

/// A list of zeros in the shape of each element, which a gradient starts from.
pub(super) fn zeros_like(b: &mut Builder, list: Value) -> Result<Value> {
    let length = b.apply(ListLen {}, &[list])?;
    if b.ty(list).is_unset_list() {
        return Ok(list);
    }
    if is_uniform(b, list) {
        let stacked = b.apply(ListStack {}, &[list])?;
        let zeros = b.zeros_like(stacked)?;
        return b.apply(ListFromTensor {}, &[zeros]);
    }
    fold(b, length, list, |b, at, zeros| {
        let element = b.apply(ListGet {}, &[list, at])?;
        let element = b.zeros_like(element)?;
        set(b, zeros, at, element, false)
    })
}

/// The sums of two lists' elements, where an unset one counts as zero.
pub(super) fn add(b: &mut Builder, first: Value, second: Value) -> Result<Value> {
    for [list, other] in [[first, second], [second, first]] {
        if b.ty(other).is_unset_list() {
            return Ok(list);
        }
        // The gradient of reading one element.
        if let Some((_, [rest, index, term])) = b.def::<ListSet>(other)
            && b.ty(rest).is_unset_list()
            && !b.ty(list).is_unset_list()
        {
            let element = b.apply(ListGet {}, &[list, index])?;
            let sum = b.emit(element + term)?;
            return set(b, list, index, sum, false);
        }
    }
    ensure!(is_uniform(b, first) && is_uniform(b, second), "it adds lists whose elements may differ in shape");
    let (first, second) = (b.apply(ListStack {}, &[first])?, b.apply(ListStack {}, &[second])?);
    let sums = b.emit(first + second)?;
    b.apply(ListFromTensor {}, &[sums])
}

/// The shape that the list was declared with, which is all that TensorFlow tells, whatever it holds.
fn element_shape(cx: &mut Cx) -> Result<Value> {
    // A gradient only hands the shape on to other lists, for which any true one serves.
    if cx.origin(cx.node).name().contains("_grad/") {
        let [list] = cx.take()?;
        let shape = cx.shape(list).clone();
        let known = spelled(cx, &shape)?;
        return cx.cast_to_attr(known, "shape_type", DType::I32);
    }
    let unknown = || Error::new("the shape that its list was declared with is known only at run time");
    let mut list = *cx.operands(cx.node).first().ok_or_else(unknown)?;
    let declared = loop {
        let (op, operands) = cx.def::<Foreign>(list).ok_or_else(unknown)?;
        let slot = match op.name.trim_start_matches("tf.").trim_start_matches("TensorList") {
            "Reserve" | "EmptyTensorList" => 0,
            "FromTensor" | "Split" => 1,
            "Scatter" | "ScatterV2" => 2,
            "Identity" | "SetItem" | "PushBack" | "PopBack" | "Resize" | "ScatterIntoExistingList" => {
                list = *operands.first().ok_or_else(unknown)?;
                continue;
            }
            _ => return Err(unknown()),
        };
        break *operands.get(slot).ok_or_else(unknown)?;
    };
    let declared = cx.lowerer.mapping().get(declared);
    cx.cast_to_attr(declared, "shape_type", DType::I32)
}
