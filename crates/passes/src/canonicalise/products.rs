//! Matrix products.

use litemill_ir::ops::*;
use litemill_ir::quant::{Granularity, Quantization};
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, Dim, Graph, Result, Value, require};

use crate::axes::{matrix_swap, transposed};
use crate::matching::sole_user;

/// Whether `w` is one constant matrix of floats, not empty, whose rank does not raise that of a product with `x`.
fn is_weight_matrix(g: &Graph, w: Value, x: Value) -> bool {
    let Some([batch @ .., rows, columns]) = g.dims(w) else { return false };
    (g.is_const(w) || batch.is_empty() && g.dequantized(w).is_some_and(|(stored, _)| g.is_const(stored)))
        && g.dtype(w).is_float()
        && batch.iter().all(Dim::is_one)
        && ![rows, columns].contains(&&Dim::ZERO)
        && g.rank(x) >= g.rank(w)
}

fn swapped_if(b: &mut Builder, x: Value, is_swapped: bool) -> Result<Value> {
    if is_swapped { transposed(b, x, &matrix_swap(b.known_rank(x)?)) } else { Ok(x) }
}

/// `x · wᵀ`, after swapping the last two axes of each operand that asks for it.
fn dense(b: &mut Builder, (x, swap_x): (Value, bool), (w, swap_w): (Value, bool)) -> Result<Value> {
    let w = b.squeeze(w, 0..b.known_rank(w)? - 2)?;
    let operands = [swapped_if(b, x, swap_x)?, swapped_if(b, w, swap_w)?, b.zero(b.dtype(x))?];
    b.apply(Dense { activation: Activation::None }, &operands)
}

/// transpose(dequantize(W))  →  dequantize(transpose(W)), which a layer can take as it is stored.
pub fn transpose_stored_weights(g: &Graph, root: Value) -> Option<Edit> {
    let (Transpose { permutation }, [weights]) = g.def::<Transpose>(root)?;
    let (stored, from) = g.dequantized(weights).filter(|&(stored, _)| g.is_const(stored))?;
    let granularity = match from.granularity {
        Granularity::Tensor => Granularity::Tensor,
        Granularity::Axis(axis) => Granularity::Axis(permutation.iter().position(|&own| own == axis)?),
        Granularity::Blocks(_) => return None,
    };
    let (permutation, from) = (permutation.clone(), Quantization { granularity, ..from.clone() });
    replace(move |b| b.transpose(stored, permutation).and_then(|stored| b.dequantize(stored, from)))
}

/// x · W  →  dense(x, Wᵀ)
pub fn matmul_to_dense(g: &Graph, root: Value) -> Option<Edit> {
    let (&MatMul { transpose_x, transpose_y }, [x, w]) = g.def::<MatMul>(root)?;
    require!(is_weight_matrix(g, w, x));
    replace(move |b| dense(b, (x, transpose_x), (w, !transpose_y)))
}

/// W · x  →  dense(xᵀ, W)ᵀ, where the transposes cancel others or move no elements.
pub fn left_matmul_to_dense(g: &Graph, root: Value) -> Option<Edit> {
    let (&MatMul { transpose_x, transpose_y }, [w, x]) = g.def::<MatMul>(root)?;
    require!(is_weight_matrix(g, w, x));
    let is_free_before = transpose_y || g.sole_def::<Transpose>(x).is_some();
    let is_free_after = sole_user(g, root).is_some_and(|user| g.kind(user) == OpKind::Transpose);
    require!((is_free_before && is_free_after) || g.dims(root)?.last()?.is_one());
    replace(move |b| {
        let product = dense(b, (x, !transpose_y), (w, transpose_x))?;
        swapped_if(b, product, true)
    })
}

/// What `value` is with its last two axes exchanged.
fn unswapped(g: &Graph, value: Value) -> Option<Value> {
    let (Transpose { permutation }, [x]) = g.def::<Transpose>(value)?;
    (permutation.len() >= 2 && *permutation == matrix_swap(permutation.len())).then_some(x)
}

/// x · transpose(y)  →  x · yᵀ
pub fn transpose_into_matmul(g: &Graph, root: Value) -> Option<Edit> {
    let (op, [x, y]) = g.def::<MatMul>(root)?;
    let (plain_x, plain_y) = (unswapped(g, x), unswapped(g, y));
    require!(plain_x.is_some() || plain_y.is_some());
    let op =
        MatMul { transpose_x: op.transpose_x ^ plain_x.is_some(), transpose_y: op.transpose_y ^ plain_y.is_some() };
    replace(move |b| b.apply(op, &[plain_x.unwrap_or(x), plain_y.unwrap_or(y)]))
}

/// transpose(x · yᵀ)  →  y · xᵀ
pub fn transpose_of_matmul(g: &Graph, root: Value) -> Option<Edit> {
    let (op, [x, y]) = g.sole_def::<MatMul>(unswapped(g, root)?)?;
    // Runtimes copy a first operand to transpose it, and that may be larger than the product.
    require!(op.transpose_x || op.transpose_y);
    let op = MatMul { transpose_x: !op.transpose_y, transpose_y: !op.transpose_x };
    replace(move |b| b.apply(op, &[y, x]))
}
