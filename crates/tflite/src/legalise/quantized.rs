//! The `Quantize`s and `Dequantize`s that the runtime has no kernel for, as arithmetic.

use litemill_ir::ops::*;
use litemill_ir::quant::Storage;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Graph, Value, require, rule};

use crate::table::quantized;

pub(super) const RULES: &[Rule] =
    &[rule!(quantize_by_arithmetic: Quantize), rule!(dequantize_by_arithmetic: Dequantize)];

fn quantize_by_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let (Quantize { to, .. }, [x]) = g.def::<Quantize>(root)?;
    require!(quantized::quantize(to).is_none());
    let to = to.clone();
    replace(move |b| b.quantize_by_arithmetic(x, &to))
}

/// Only a constant can be packed as int4, and the exporter widens one that it has no kernel for.
fn dequantize_by_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let (x, from) = g.dequantized(root)?;
    require!(!g.is_const(x) && (quantized::dequantize(from).is_none() || from.storage == Storage::Int4));
    let from = from.clone();
    replace(move |b| b.dequantize_by_arithmetic(x, &from))
}
