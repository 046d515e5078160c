//! Factorisations and solvers. Each is a loop over the columns that works on a whole batch of matrices at once.

use super::idioms::*;
use crate::ops::*;
use crate::{Builder, Expr, Result, Value, ensure, exprs};

/// The numbers of rows and columns in the matrices of `x`.
pub fn matrix_sizes(b: &Builder, x: Value) -> Result<[Expr; 2]> {
    let rank = rank_from(b, x, 2)?;
    Ok([x.size(rank - 2), x.size(rank - 1)])
}

/// A column of the row numbers of `x`'s matrices, and a vector of their column numbers.
pub fn coordinates(b: &mut Builder, x: Value) -> Result<[Value; 2]> {
    let [rows, columns] = matrix_sizes(b, x)?;
    Ok([leading_iota(b, rows, 2)?, b.iota(columns)?])
}

/// The conjugate transpose of each matrix.
pub fn adjoint(b: &mut Builder, x: Value) -> Result<Value> {
    let rank = rank_from(b, x, 2)?;
    let transposed = b.move_axis(x, rank - 1, rank - 2)?;
    b.emit(transposed.conj())
}

/// The identity matrix with as many rows as those of `x`.
pub fn identity(b: &mut Builder, x: Value) -> Result<Value> {
    let [rows, _] = coordinates(b, x)?;
    let columns = b.squeeze(rows, [1])?;
    b.emit(rows.equal(columns).cast(b.dtype(x)))
}

/// Row `k` of each matrix, as a matrix.
pub fn row(b: &mut Builder, x: Value, k: Value) -> Result<Value> {
    let k = widen(b, k, 1)?;
    b.gather(x, k, rank_from(b, x, 2)? - 2)
}

/// Column `k` of each matrix, as a matrix.
pub fn column(b: &mut Builder, x: Value, k: Value) -> Result<Value> {
    let k = widen(b, k, 1)?;
    b.gather(x, k, rank_from(b, x, 2)? - 1)
}

/// LU with partial pivoting, of matrices that need not be square. It gives both factors in one
/// matrix, the order of the rows, and that order's sign.
pub fn eliminate(b: &mut Builder, x: Value) -> Result<[Value; 3]> {
    let ([rows, columns], [size, width], sizes) = (coordinates(b, x)?, matrix_sizes(b, x)?, b.size_exprs(x)?);
    let (axis, numbers) = (sizes.len() - 2, b.iota(size.clone())?);
    let initial = [x, b.broadcast(numbers, &sizes[..=axis])?, b.full(b.dtype(x), 1.0, &sizes[..axis])?];
    repeat(b, size.minimum(width), initial, |b, k, [x, order, sign]| {
        let candidates = b.gather(x, k, axis + 1)?;
        let best = arg_max(b, numbers.less(k).select(-1, candidates.abs()), axis)?;
        let chosen = widen(b, best, axis + 1)?;
        let swap = b.emit(numbers.equal(k).select(chosen, numbers.equal(chosen).select(k, numbers)))?;
        let [x, order] = [x, order].map(|x| b.apply(Gather { axis, batch_dims: axis }, &[x, swap]));
        let (x, order) = (x?, order?);
        let (top, left) = (row(b, x, k)?, column(b, x, k)?);
        let pivot = column(b, top, k)?;
        let factors = b.emit(left / pivot.equal(0).select(1, pivot))?;
        let reduced = columns.equal(k).select(factors, x - factors * top);
        Ok([
            b.emit((rows.greater(k) & columns.at_least(k)).select(reduced, x))?,
            order,
            b.emit(best.equal(k).select(sign, -sign))?,
        ])
    })
}

/// Solves with one triangle of `x`, and ignores the other. The batch axes broadcast.
pub fn substitute(b: &mut Builder, x: Value, right: Value, is_lower: bool) -> Result<Value> {
    let ([rows, _], [size, _], mut sizes) = (coordinates(b, x)?, matrix_sizes(b, x)?, b.size_exprs(x)?);
    sizes.pop();
    let shapes = [b.vector([sizes, exprs![1]].concat())?, b.shape_of(right)?];
    let shape = b.apply(BroadcastShapes {}, &shapes)?;
    let right = b.broadcast(right, shape)?;
    let [solution] = repeat(b, size.clone(), [right], |b, step, [right]| {
        let k = b.emit(if is_lower { step.into() } else { size.clone() - 1 - step })?;
        let (factors, known) = (column(b, x, k)?, row(b, right, k)?);
        let pivot = row(b, factors, k)?;
        let known = b.emit(known / pivot)?;
        let is_open = if is_lower { rows.greater(k) } else { rows.less(k) };
        Ok([b.emit(is_open.select(right - factors * known, rows.equal(k).select(known, right)))?])
    })?;
    Ok(solution)
}

/// The lower factor of each positive definite matrix, of which only the lower triangle is read.
pub fn cholesky(b: &mut Builder, x: Value) -> Result<Value> {
    let ([rows, columns], [size, _]) = (coordinates(b, x)?, matrix_sizes(b, x)?);
    let [factor] = repeat(b, size, [x], |b, k, [x]| {
        let left = column(b, x, k)?;
        let pivot = row(b, left, k)?;
        let left = b.emit(rows.less(k).select(0, left / pivot.real().sqrt().cast(b.dtype(x))))?;
        let top = adjoint(b, left)?;
        Ok([b.emit(columns.greater(k).select(x - left * top, columns.equal(k).select(left, x)))?])
    })?;
    Ok(factor)
}

/// `x - scale · normal · normalᵀ · x`.
fn reflected(b: &mut Builder, x: Value, normal: Value, scale: Value) -> Result<Expr> {
    Ok(x - normal * scale * b.apply(MatMul { transpose_x: true, transpose_y: false }, &[normal, x])?)
}

/// QR as LAPACK gives it, with the same signs: the triangle, with the normal of a Householder reflection below each
/// element of its diagonal, and a vector of the reflections' scales.
pub fn reflections(b: &mut Builder, x: Value) -> Result<[Value; 2]> {
    ensure!(!b.dtype(x).is_complex(), "it is supported only for real numbers");
    let ([rows, columns], [height, width], sizes) = (coordinates(b, x)?, matrix_sizes(b, x)?, b.size_exprs(x)?);
    let (axis, count) = (sizes.len() - 2, b.emit(height.minimum(width))?);
    let (steps, scales) =
        (b.iota(count)?, b.full(b.dtype(x), 0.0, [&sizes[..axis], &[1.into(), count.into()]].concat())?);
    let [packed, scales] = repeat(b, count, [x, scales], |b, k, [x, scales]| {
        let left = column(b, x, k)?;
        let (head, tail) = (row(b, left, k)?, b.emit(rows.greater(k).select(left, 0))?);
        let energy = b.emit(tail.square()).and_then(|squares| b.reduce(Reduction::Sum, squares, [axis], true))?;
        let (length, is_done) = (b.emit((head.square() + energy).sqrt())?, b.emit(energy.equal(0))?);
        let lead = b.emit(is_done.select(1, head.less(0).select(head - length, head + length)))?;
        let (normal, scale) =
            (b.emit(rows.equal(k).select(1, tail / lead))?, b.emit(is_done.select(0, lead.abs() / length))?);
        let open = (rows.greater(k) & columns.equal(k)).select(normal, reflected(b, x, normal, scale)?);
        Ok([b.emit(columns.less(k).select(x, open))?, b.emit(steps.equal(k).select(scale, scales))?])
    })?;
    Ok([packed, b.squeeze(scales, [axis])?])
}

/// The first `width` columns of the product of what [`reflections`] gave.
pub fn orthogonal(b: &mut Builder, [packed, scales]: [Value; 2], width: Expr) -> Result<Value> {
    ensure!(!b.dtype(packed).is_complex(), "it is supported only for real numbers");
    let ([rows, _], mut sizes, columns) = (coordinates(b, packed)?, b.size_exprs(packed)?, b.iota(width.clone())?);
    let axis = sizes.len() - 2;
    sizes[axis + 1] = width;
    let identity = b.emit(rows.equal(columns).cast(b.dtype(packed))).and_then(|one| b.broadcast(one, sizes))?;
    let (count, scales) = (scales.size(axis), b.expand_dims(scales, [axis])?);
    let [product] = repeat(b, count.clone(), [identity], |b, step, [product]| {
        let k = b.emit(count.clone() - 1 - step)?;
        let (left, scale) = (column(b, packed, k)?, column(b, scales, k)?);
        let normal = b.emit(rows.greater(k).select(left, rows.equal(k).cast(b.dtype(left))))?;
        Ok([reflected(b, product, normal, scale).and_then(|next| b.emit(next))?])
    })?;
    Ok(product)
}
