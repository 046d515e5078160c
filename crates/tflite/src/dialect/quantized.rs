//! Tensors of `!quant.uniform` types, to and from those of a file.

use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::{DType, Result, Shape, Tensor, Type, bail, ensure};
use litemill_mlir::stablehlo::Quantized;

use crate::schema::{QuantizationParameters, TensorType};

/// The type of a tensor whose integers are a `stored` on `grid`. Of weights, `least` is the least integer.
pub(crate) fn spell(stored: &Type, grid: &Quantization, least: Option<i64>) -> Result<Type> {
    let axis = match grid.granularity {
        Granularity::Tensor => None,
        Granularity::Axis(axis) => Some(axis),
        Granularity::Blocks(_) => bail!("the dialect `tfl` is not written with weights that are quantized in blocks"),
    };
    let bits = if grid.storage == Storage::Int4 { 4 } else { 8 * stored.dtype.size().min(4) as u32 };
    let is_signed = stored.dtype.is_signed_integer();
    ensure!(stored.dtype.size() <= 4, "MLIR has no quantized type that is stored as {}", stored.dtype);
    let mut range = Quantized::full_range(is_signed, bits);
    range[0] += i64::from(least.is_some_and(|least| least > range[0]));
    let (scales, zero_points) = grid.grids().map(|(scale, zero_point)| (f64::from(scale), zero_point)).unzip();
    let element = Quantized { is_signed, bits, range, expressed: DType::F32, axis, scales, zero_points };
    let plain = litemill_mlir::type_name(&Type::tensor(DType::I8, stored.shape.clone()));
    Ok(Type::opaque(format!("{}{element}>", plain.trim_end_matches("i8>"))))
}

/// How a file declares a tensor of `ty`, if that is quantized.
pub(super) fn read(ty: &Type) -> Result<Option<(Shape, TensorType, QuantizationParameters)>> {
    let Some((shape, element)) = Quantized::of(ty) else { return Ok(None) };
    let stored = match (element.is_signed, element.bits) {
        (true, 4) => TensorType::INT4,
        (true, 8) => TensorType::INT8,
        (false, 8) => TensorType::UINT8,
        (true, 16) => TensorType::INT16,
        (true, 32) => TensorType::INT32,
        _ => bail!("LiteRT has no tensors of {element}"),
    };
    let parameters = QuantizationParameters {
        scale: element.scales.iter().map(|&scale| scale as f32).collect(),
        zero_point: element.zero_points,
        quantized_dimension: element.axis.unwrap_or(0).try_into().unwrap_or(i32::MAX),
        ..Default::default()
    };
    Ok(Some((shape, stored, parameters)))
}

/// The buffer of a constant of `ty` with the integers `value`, if `ty` is quantized. Their own sign does not count.
pub(super) fn stored_bytes(ty: &Type, value: &Tensor) -> Result<Option<Vec<u8>>> {
    let Some((shape, element)) = Quantized::of(ty) else { return Ok(None) };
    let fits = value.dtype().is_integer() && value.dtype().size() == element.storage().size();
    ensure!(fits && shape == value.shape().into(), "its value is not the integers that store its result");
    let pack = |pair: &[u8]| pair[0] & 15 | pair.get(1).map_or(0, |high| high << 4);
    Ok(Some(if element.bits == 4 { value.bytes().chunks(2).map(pack).collect() } else { value.bytes().into() }))
}
