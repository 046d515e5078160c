//! Uniform quantized types. Operators compute in floats between `uniform_dequantize` and `uniform_quantize`, which is
//! how the specification defines the quantized ones, and what compilers fuse.

use litemill_ir::quant::{Granularity, IntegerKernel, Quantization, Scales, Storage};
use litemill_mlir::stablehlo::Quantized;

use super::prelude::*;

/// How the quantizer may store the operands and results of `node`. StableHLO bounds no scale.
pub fn integer_kernel(g: &Graph, node: Node, _: Storage) -> Option<IntegerKernel> {
    let (op, operands) = (g.op(node), g.operands(node));
    let is_fixed = |&x: &Value| g.is_const(g.dequantized(x).map_or(x, |(stored, _)| stored));
    let scales = match op {
        Op::Dense(_) | Op::Conv(_) | Op::ConvTranspose(_) => {
            let axis = match op {
                Op::Conv(Conv { layout, .. }) | Op::ConvTranspose(ConvTranspose { layout, .. }) => {
                    layout.output_axis(g.rank(operands[1])?)
                }
                _ => 0,
            };
            let scales = Scales::Layer { axis, max_ratio: f32::INFINITY };
            let is_layer = g.dtype(operands[0]) == DType::F32 && operands[1..3].iter().all(is_fixed);
            return is_layer.then(|| IntegerKernel { slots: vec![0, 1], scales, flaw: None });
        }
        Op::Transpose(_) | Op::Slice(_) | Op::DynamicSlice(_) | Op::Split(_) | Op::Gather(_) => Scales::Shared,
        Op::Resize(_) | Op::Pool(_) | Op::Reshape(_) | Op::ExpandDims(_) | Op::Squeeze(_) => Scales::Shared,
        Op::Quantize(_) | Op::Dequantize(_) | Op::Cast(_) | Op::Bitcast(_) | Op::ShapeOf(_) => return None,
        Op::Lstm(_) | Op::Nms(_) | Op::Range(_) | Op::Fft(_) => return None,
        _ if op.kind().is_foldable() => Scales::Free { max_ratio: f32::INFINITY },
        _ => return None,
    };
    let slots = operands.iter().positions(|&x| g.dtype(x) == DType::F32).collect_vec();
    (!slots.is_empty()).then_some(IntegerKernel { slots, scales, flaw: None })
}

/// The quantized type of a tensor with the shape of `x`, unless StableHLO has none for `grid`.
fn quantized_type(g: &Graph, x: Value, grid: &Quantization) -> Option<Type> {
    let (dtype, (least, greatest)) = (grid.storage.dtype(), grid.storage.range());
    let element = Quantized {
        is_signed: dtype.is_signed_integer(),
        bits: 8 * dtype.size() as u32,
        range: [least, greatest],
        expressed: DType::F32,
        axis: if let Granularity::Axis(axis) = grid.granularity { Some(axis) } else { None },
        scales: grid.scales.iter().map(|&scale| scale.into()).collect(),
        zero_points: grid.grids().map(|(_, zero_point)| zero_point).collect(),
    };
    let sizes = g.dims(x)?.iter().map(|dim| dim.size().map_or("?x".into(), |size| format!("{size}x"))).join("");
    let exists = element.bits <= 32 && element.scales.iter().all(|&scale| scale > 0.0);
    exists.then(|| Type::opaque(format!("tensor<{sizes}{element}>")))
}

/// Applies `convert` to `x` with each block as a row, since a type has scales only along an axis.
fn by_rows(
    b: &mut Builder,
    x: Value,
    grid: &Quantization,
    size: usize,
    convert: fn(&mut Builder, Value, &Quantization) -> Result<Value>,
) -> Result<Value> {
    let rows = b.reshape(x, [grid.scales.len(), size])?;
    let converted = convert(b, rows, &Quantization { granularity: Granularity::Axis(0), ..grid.clone() })?;
    b.reshape_like(converted, x)
}

fn no_type(grid: &Quantization) -> Error {
    Error::new(format!(
        "StableHLO has no quantized type for this {}: it needs positive scales, and 32 bits at most",
        grid.storage
    ))
}

pub(super) fn quantize(b: &mut Builder, x: Value, to: &Quantization) -> Result<Value> {
    let stored = Type::tensor(to.storage.dtype(), b.shape(x).clone());
    if to.storage == Storage::Float16 {
        return hlo(b, "convert", &[x], attrs![], &stored);
    } else if let Granularity::Blocks(size) = to.granularity {
        return by_rows(b, x, to, size, quantize);
    }
    let ty = quantized_type(b, x, to).ok_or_else(|| no_type(to))?;
    let quantized = hlo(b, "uniform_quantize", &[x], attrs![], &ty)?;
    hlo(b, "bitcast_convert", &[quantized], attrs![], &stored)
}

pub(super) fn dequantize(b: &mut Builder, x: Value, from: &Quantization) -> Result<Value> {
    let real = Type::tensor(DType::F32, b.shape(x).clone());
    if from.storage == Storage::Float16 {
        return hlo(b, "convert", &[x], attrs![], &real);
    } else if let Granularity::Blocks(size) = from.granularity {
        return by_rows(b, x, from, size, dequantize);
    }
    let last = b.known_rank(x)?.saturating_sub(1);
    if let (Granularity::Axis(axis), true) = (from.granularity, b.is_const(x))
        && axis != last
    {
        // StableHLO's own passes take a weight's scales only along its last axis.
        let moved = b.move_axis(x, axis, last)?;
        let numbers = dequantize(b, moved, &Quantization { granularity: Granularity::Axis(last), ..from.clone() })?;
        return b.move_axis(numbers, last, axis);
    }
    let quantized = match (quantized_type(b, x, from), hlo_operands(b, x, "bitcast_convert")) {
        (Some(ty), Some(&[source])) if *b.ty(source) == ty => source,
        (Some(ty), _) => hlo(b, "bitcast_convert", &[x], attrs![], &ty)?,
        (None, _) if b.is_const(x) => {
            let numbers = litemill_ir::kernels::dequantize(&b.evaluate(x)?, from)?;
            return Ok(b.tensor(numbers));
        }
        (None, _) => return Err(no_type(from)),
    };
    hlo(b, "uniform_dequantize", &[quantized], attrs![], &real)
}
