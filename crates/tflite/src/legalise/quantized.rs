//! The `Quantize`s and `Dequantize`s that the runtime has no kernel for, as arithmetic.

use litemill_ir::ops::*;
use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Graph, Result, Tensor, Value, require, rule};

use crate::table::quantized;

pub(super) const RULES: &[Rule] =
    &[rule!(quantize_by_arithmetic: Quantize), rule!(dequantize_by_arithmetic: Dequantize)];

/// The scales and zero points of `x` as float constants that broadcast against it.
fn grid(b: &mut Builder, x: Value, meaning: &Quantization) -> Result<[Value; 2]> {
    let (shape, repeats) = match meaning.granularity {
        Granularity::Tensor => (Vec::new(), 1),
        Granularity::Axis(axis) => ([vec![meaning.scales.len()], vec![1; b.known_rank(x)? - axis - 1]].concat(), 1),
        Granularity::Blocks(size) => {
            ((0..b.known_rank(x)?).map(|axis| b.known_size(x, axis)).collect::<Result<_>>()?, size)
        }
    };
    let grids =
        meaning.grids().flat_map(|(scale, zero_point)| std::iter::repeat_n((scale, zero_point as f32), repeats));
    let (scales, zero_points) = grids.unzip();
    Ok([b.tensor(Tensor::new(&shape, scales)?), b.tensor(Tensor::new(&shape, zero_points)?)])
}

fn quantize_by_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let (Quantize { to, .. }, [x]) = g.def::<Quantize>(root)?;
    require!(quantized::quantize(to).is_none());
    let to = to.clone();
    replace(move |b| {
        if to.storage == Storage::Float16 {
            return b.cast(x, DType::F16);
        }
        let ([scales, zero_points], (least, greatest)) = (grid(b, x, &to)?, to.storage.range());
        // The greatest int32 rounds up as a float, and would overflow on its way back.
        let high = if greatest > 1 << f32::MANTISSA_DIGITS { (greatest as f32).next_down() } else { greatest as f32 };
        b.emit(((x / scales).round() + zero_points).clamped(least as f64, high.into()).cast(to.storage.dtype()))
    })
}

/// Only a constant can be packed as int4, and the exporter widens one that it has no kernel for.
fn dequantize_by_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let (x, from) = g.dequantized(root)?;
    require!(!g.is_const(x) && (quantized::dequantize(from).is_none() || from.storage == Storage::Int4));
    let from = from.clone();
    replace(move |b| {
        let [scales, zero_points] = grid(b, x, &from)?;
        b.emit((x.cast(DType::F32) - zero_points) * scales)
    })
}
