//! Uniform quantized types. A lowered value of one is the integer tensor that stores it, and an operator on such
//! values dequantizes, computes in floats and quantizes, as the specification defines it.

use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::{Tensor, Type};
use litemill_mlir::Narrow;
use litemill_mlir::stablehlo::Quantized;

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] =
    &[op("uniform_quantize uniform_dequantize", |cx| cx.operands().map(|[x]| x)).suiting_scalars()];

/// The type that a value of the source type `ty` is lowered to.
pub(super) fn stored_type(ty: &Type) -> Type {
    let held = || Narrow::of(ty).map(|(shape, it)| Type::tensor(it.holder(), shape));
    let stored = Quantized::of(ty).map(|(shape, it)| Type::tensor(it.storage(), shape));
    stored.or_else(held).unwrap_or_else(|| ty.without_symbols())
}

/// Runs `lower` with floats in place of quantized operands and results.
pub(super) fn in_floats(cx: &mut Cx, lower: impl FnOnce(&mut Cx) -> Result<Values>) -> Result<Values> {
    let sources = Values::from(cx.b.operands(cx.node));
    if cx.declared.iter().all(Type::is_tensor) && sources.iter().all(|&x| cx.ty(x).is_tensor()) {
        return lower(cx);
    }
    let (given, wanted) = (cx.general_types(&sources), cx.declared.clone());
    for (x, ty) in cx.inputs.iter_mut().zip(&given) {
        *x = cx.lowerer.exact.get(x).copied().map_or_else(|| load(&mut cx.b, *x, ty), Ok)?;
    }
    for ty in cx.declared.iter_mut().filter(|ty| !ty.is_tensor() && cx.name != "custom_call") {
        let Some((shape, quantized)) = Quantized::of(ty) else { bail!("litemill can't compute with {ty}") };
        *ty = Type::tensor(quantized.expressed, shape);
    }
    let mut results = lower(cx)?;
    let makes_nan = matches!(cx.name, "divide" | "log" | "log_plus_one" | "power" | "remainder" | "rsqrt" | "sqrt");
    if let (&[x], [ty]) = (&results[..], &wanted[..])
        && (makes_nan || cx.name == "uniform_quantize" && cx.is_const(x))
        && let Some((_, quantized)) = Quantized::of(ty)
    {
        // NaN is stored as 0, like any NaN that becomes an integer. Elsewhere the runtime's kernel decides.
        let [scales, zero_points] = parameters(cx, x, &quantized)?;
        results[0] = cx.emit(x.equal(x).select(x, (-zero_points * scales).cast(quantized.expressed)))?;
    }
    let stored = results.iter().zip(&wanted).map(|(&x, ty)| store(cx, x, ty)).collect::<Result<Values>>()?;
    if matches!(cx.name, "convolution" | "dot" | "dot_general")
        && wanted.first().is_some_and(|ty| accumulates(&given, ty))
    {
        cx.lowerer.exact.insert(stored[0], results[0]);
    }
    Ok(stored)
}

/// Whether `result` is the int32 accumulator of a product of `operands`, which rounds nothing. Passing over it lets
/// the product and the rescaling after it be one integer kernel.
fn accumulates(operands: &[Type], result: &Type) -> bool {
    let [x, y] = operands else { return false };
    let [Some((_, x)), Some((_, y)), Some((_, sum))] = [x, y, result].map(Quantized::of) else { return false };
    let is_product = |(y, sum): (&f64, &f64)| (x.scales[0] * y / sum - 1.0).abs() < 1e-6;
    sum.bits == 32
        && x.axis.is_none()
        && y.scales.len() == sum.scales.len()
        && y.scales.iter().zip(&sum.scales).all(is_product)
}

/// The core form of `quantized`, if the runtime has kernels for its storage.
fn grid(quantized: &Quantized) -> Option<Quantization> {
    let storage = match quantized.storage() {
        DType::I8 => Storage::Int8,
        DType::U8 => Storage::Uint8,
        DType::I16 if quantized.zero_points.iter().all(|&zero_point| zero_point == 0) => Storage::Int16,
        _ => return None,
    };
    let (least, greatest) = storage.range();
    quantized.zero_points.iter().all(|zero_point| (least..=greatest).contains(zero_point)).then(|| Quantization {
        storage,
        granularity: quantized.axis.map_or(Granularity::Tensor, Granularity::Axis),
        scales: quantized.scales.iter().map(|&scale| scale as f32).collect(),
        zero_points: quantized.zero_points[..].into(),
    })
}

/// The scales and the zero points as float32, ready to broadcast against `x`.
fn parameters(b: &mut Builder, x: Value, quantized: &Quantized) -> Result<[Value; 2]> {
    let mut along_axis = |numbers: Vec<f64>| {
        let vector = b.tensor(Tensor::from_f64s(DType::F32, &[numbers.len()], numbers)?);
        match quantized.axis {
            Some(axis) => b.known_rank(x).and_then(|rank| super::layout::align(b, vector, &[axis], rank)),
            None => b.squeeze(vector, [0]),
        }
    };
    Ok([
        along_axis(quantized.scales.clone())?,
        along_axis(quantized.zero_points.iter().map(|&it| it as f64).collect())?,
    ])
}

/// The numbers that `x` stands for, if its source type `ty` is quantized.
pub(super) fn load(b: &mut Builder, x: Value, ty: &Type) -> Result<Value> {
    let Some((_, quantized)) = Quantized::of(ty) else { return Ok(x) };
    let numbers = match grid(&quantized) {
        Some(grid) => b.dequantize(x, grid)?,
        None => {
            let [scales, zero_points] = parameters(b, x, &quantized)?;
            b.emit((x.cast(DType::F32) - zero_points) * scales)?
        }
    };
    b.cast(numbers, quantized.expressed)
}

/// The numbers `x` as they are stored, if the source type `ty` is quantized.
pub(super) fn store(b: &mut Builder, x: Value, ty: &Type) -> Result<Value> {
    let Some((_, quantized)) = Quantized::of(ty) else { return Ok(x) };
    let (x, [least, greatest]) = (b.cast(x, DType::F32)?, quantized.range);
    let [scales, zero_points] = parameters(b, x, &quantized)?;
    let Some(grid) = grid(&quantized) else {
        let rounded = b.emit((x / scales + zero_points).round().clamped(least as f64, greatest as f64))?;
        return super::elementwise::convert(b, rounded, quantized.storage());
    };
    let bound = |end: i64| (end as f64 - zero_points) * scales;
    let is_narrow = (least, greatest) != grid.storage.range();
    let x = if is_narrow { b.emit(x.maximum(bound(least)).minimum(bound(greatest)))? } else { x };
    b.quantize(x, grid)
}
