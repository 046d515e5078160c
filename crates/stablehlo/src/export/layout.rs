//! Operators that arrange elements.

use litemill_passes::decompose::product;

use super::check::depends_on_values;
use super::prelude::*;

pub(super) fn range(b: &mut Builder, [start, limit, step]: [Value; 3], ty: &Type) -> Result<Value> {
    let is_count = b.splat(start) == Some(0.0) && b.splat(step) == Some(1.0);
    let count = match dims(ty)[0].fixed() {
        Some(count) => Expr::Int(count),
        None if ty.dtype.is_float() => ((limit - start) / step).ceil(),
        None if is_count => limit.maximum(0),
        None => ((limit - start + step - step.sign()) / step).maximum(0),
    };
    let steps = positions(b, vec![count.cast(DType::I32)], 0)?.cast(ty.dtype);
    b.emit(if is_count { steps } else { steps * step + start })
}

fn reshape_to(b: &mut Builder, x: Value, sizes: Vec<Expr>) -> Result<Value> {
    let dtype = b.dtype(x);
    hlo_sized(b, "reshape", &[x], attrs![], dtype, sizes)
}

pub(super) fn reshape(b: &mut Builder, x: Value, shape: Value, ty: &Type) -> Result<Value> {
    let (given, own) = (result_sizes(b, shape, ty)?, b.size_exprs(x)?);
    let size = |(axis, size): (usize, &Expr)| {
        or_rest(b, size.clone(), || {
            // As in TensorFlow, if another size is zero, the zeros on both sides are left out.
            let others = [&given[..axis], &given[axis + 1..]].concat();
            let without_zeros = |sizes: &[Expr]| Expr::product(sizes.iter().map(|size| size.clone().maximum(1)));
            product(&others).equal(0).select(without_zeros(&own), product(&own)) / without_zeros(&others)
        })
    };
    let sizes = given.iter().enumerate().map(size).try_collect()?;
    reshape_to(b, x, sizes)
}

pub(super) fn expand_dims(b: &mut Builder, x: Value, axes: &[usize]) -> Result<Value> {
    let mut sizes = b.size_exprs(x)?;
    axes.iter().for_each(|&axis| sizes.insert(axis, Expr::Int(1)));
    reshape_to(b, x, sizes)
}

pub(super) fn squeeze(b: &mut Builder, x: Value, axes: &[usize]) -> Result<Value> {
    let kept = (0..b.known_rank(x)?).filter(|axis| !axes.contains(axis));
    reshape_to(b, x, kept.map(|axis| x.size(axis)).collect())
}

pub(super) fn broadcast_shapes(b: &mut Builder, shapes: [Value; 2]) -> Result<Value> {
    let [x, y] = [entries(b, shapes[0])?, entries(b, shapes[1])?].map(|sizes| sizes.into_iter().rev());
    let sizes = x.zip_longest(y).map(|pair| pair.reduce(|x, y| x.clone().equal(1).select(y, x))).rev();
    let sizes = b.vector(sizes.collect_vec())?;
    b.emit(sizes.cast(b.dtype(shapes[0])))
}

pub(super) fn tile(b: &mut Builder, x: Value, multiples: Value) -> Result<Value> {
    let (multiples, sizes) = (entries(b, multiples)?, b.size_exprs(x)?);
    let spaced = b.expand_dims(x, (0..sizes.len()).map(|axis| 2 * axis))?;
    let repeated = stretch(b, spaced, multiples.iter().interleave(&sizes).cloned().collect())?;
    reshape_to(b, repeated, izip!(multiples, sizes).map(|(multiple, size)| multiple * size).collect())
}

pub(super) fn split(b: &mut Builder, x: Value, sizes: Value, axis: usize, types: &[Type]) -> Result<Values> {
    let fixed: Option<Vec<_>> = types.iter().map(|ty| dims(ty)[axis].fixed().map(Expr::Int)).collect();
    let sizes = fixed.map_or_else(|| entries(b, sizes), Ok)?;
    let mut rest = b.emit(x.size(axis))?;
    for size in &sizes {
        rest = b.emit(rest - size.clone().maximum(0))?;
    }
    let (mut start, mut parts) = (b.emit(0)?, Values::new());
    for size in sizes {
        let size = or_rest(b, size, || rest.into())?;
        let (begin, block) = (b.on_axis(x, axis, start, 0)?, b.on_axis(x, axis, size.clone(), -1)?);
        parts.push(b.dynamic_slice(x, begin, block)?);
        start = b.emit(start + size)?;
    }
    Ok(parts)
}

pub(super) fn pack(b: &mut Builder, parts: &[Value], axis: usize) -> Result<Value> {
    let parts = parts.iter().map(|&part| b.expand_dims(part, [axis])).collect::<Result<Values>>()?;
    b.concat(&parts, axis)
}

/// Where a Python slice's `bound` falls on an axis of `size`, clamped to `lowest..=size + lowest`.
fn position(bound: Expr, size: Expr, lowest: i64) -> Expr {
    let last = size.clone() + lowest;
    match bound {
        Expr::Int(Slice::END) => last,
        Expr::Int(Slice::START) => lowest.into(),
        Expr::Int(0) if lowest == 0 => bound,
        Expr::Int(0..) => last.minimum(bound),
        Expr::Int(_) => (size + bound).maximum(lowest),
        _ => bound.clone().less(0).select(size + bound.clone(), bound).maximum(lowest).minimum(last),
    }
}

/// An axis that is read backward is reversed first.
pub(super) fn slice(b: &mut Builder, x: Value, [begin, end, step]: [Value; 3], ty: &Type) -> Result<Value> {
    let steps = b.ints(step).ok_or_else(depends_on_values)?;
    let (mut starts, mut limits) = (Vec::new(), Vec::new());
    for (axis, begin, end, &step) in izip!(0.., entries(b, begin)?, entries(b, end)?, &steps) {
        let [start, limit] = [begin, end].map(|bound| match step > 0 {
            true => position(bound, x.size(axis), 0),
            false => x.size(axis) - 1 - position(bound, x.size(axis), -1),
        });
        limits.push(if matches!(start, Expr::Int(0)) { limit } else { limit.maximum(start.clone()) });
        starts.push(start);
    }
    let x = b.reverse(x, steps.iter().positions(|&step| step < 0))?;
    let strides = steps.iter().map(|step| step.saturating_abs().min(Slice::END)).collect_vec();
    let (start, limit) = (b.vector(starts)?, b.vector(limits)?);
    if let (Some(start), Some(limit)) = (b.ints(start), b.ints(limit)) {
        return hlo(b, "slice", &[x], attrs![start_indices: start, limit_indices: limit, strides: strides], ty);
    }
    match ty.shape.sizes().filter(|_| strides.iter().all(|&stride| stride == 1)) {
        Some(sizes) => b.dynamic_slice(x, start, &sizes[..]),
        None => b
            .vector(strides)
            .and_then(|strides| hlo(b, "real_dynamic_slice", &[x, start, limit, strides], attrs![], ty)),
    }
}

fn emit_all(b: &mut Builder, formulas: Vec<Expr>) -> Result<Vec<Value>> {
    formulas.into_iter().map(|formula| b.emit(formula)).collect()
}

pub(super) fn block(b: &mut Builder, x: Value, [begin, size]: [Value; 2], ty: &Type) -> Result<Value> {
    let starts = entries(b, begin)?;
    let Some(sizes) = ty.shape.sizes() else {
        let given = izip!(0.., result_sizes(b, size, ty)?, &starts);
        let sizes: Vec<_> =
            given.map(|(axis, size, start)| or_rest(b, size, || x.size(axis) - start.clone())).try_collect()?;
        let (strides, start, sizes) = (b.vector(vec![1; sizes.len()])?, b.vector(starts)?, b.vector(sizes)?);
        // Shape refinement makes a `dynamic_slice` of exactly this sum.
        let limit = b.emit(start + sizes)?;
        return hlo(b, "real_dynamic_slice", &[x, start, limit, strides], attrs![], ty);
    };
    if let Some(start) = starts.iter().map(|start| start.fixed(b)).collect::<Option<Vec<_>>>() {
        let limit = izip!(&start, &sizes).map(|(start, &size)| start + size as i64).collect_vec();
        let attributes = attrs![start_indices: start, limit_indices: limit, strides: vec![1i64; sizes.len()]];
        return hlo(b, "slice", &[x], attributes, ty);
    }
    let operands = [vec![x], emit_all(b, starts)?].concat();
    hlo(b, "dynamic_slice", &operands, attrs![slice_sizes: sizes.to_vec()], ty)
}

pub(super) fn update_slice(b: &mut Builder, x: Value, update: Value, begin: Value) -> Result<Value> {
    let (starts, ty) = (entries(b, begin)?, b.ty(x).clone());
    let operands = [vec![x, update], emit_all(b, starts)?].concat();
    hlo(b, "dynamic_update_slice", &operands, attrs![], &ty)
}

pub(super) fn pad_edges(b: &mut Builder, x: Value, amounts: Value, value: Value) -> Result<Value> {
    let margins = entries(b, amounts)?.into_iter().tuples().map(|(low, high)| (low, high, 0)).collect();
    pad(b, x, value, margins)
}

pub(super) fn dilate(b: &mut Builder, x: Value, value: Value, factors: &[usize]) -> Result<Value> {
    pad(b, x, value, factors.iter().map(|factor| (Expr::Int(0), Expr::Int(0), factor.saturating_sub(1))).collect())
}

pub(super) fn space_to_depth(b: &mut Builder, x: Value, block: usize) -> Result<Value> {
    let (height, width) = (x.size(1).floor_div(block), x.size(2).floor_div(block));
    let cut = b.reshape(x, exprs![x.size(0), height.clone(), block, width.clone(), block, x.size(3)])?;
    let moved = b.transpose(cut, [0, 1, 3, 2, 4, 5])?;
    b.reshape(moved, [x.size(0), height, width, x.size(3) * block * block])
}

pub(super) fn depth_to_space(b: &mut Builder, x: Value, block: usize) -> Result<Value> {
    let channels = x.size(3).floor_div(block.saturating_mul(block));
    let cut = b.reshape(x, exprs![x.size(0), x.size(1), x.size(2), block, block, channels.clone()])?;
    let moved = b.transpose(cut, [0, 1, 3, 2, 4, 5])?;
    b.reshape(moved, [x.size(0), x.size(1) * block, x.size(2) * block, channels])
}
