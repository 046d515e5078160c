//! What one operator computes: how much, and in which precision.

use litemill_tflite::schema::{BuiltinOperator as B, BuiltinOptions, Tensor, TensorType};
use litemill_tflite::view::Call;

use crate::tensors::dtype;
use crate::total;

/// The multiply-adds of a convolution, a matrix product or a recurrent layer. Other operators count as none.
pub(crate) fn multiply_adds(call: Call) -> u64 {
    positions_and_products(call).map_or(0, |(positions, products)| positions.saturating_mul(products))
}

/// At how many positions an operator does how many products.
fn positions_and_products(call: Call) -> Option<(u64, u64)> {
    let (x, weights, output) = (call.input(0)?, call.input(1), call.outputs().next()?);
    Some(match call.builtin() {
        B::CONV_2D | B::DEPTHWISE_CONV_2D | B::CONV_3D => (rows(output)?, weights?.elements()),
        B::TRANSPOSE_CONV | B::CONV_3D_TRANSPOSE => (rows(call.input(2)?)?, weights?.elements()),
        B::FULLY_CONNECTED => (output.elements(), size_from_end(weights?, 0)?),
        B::BATCH_MATMUL => {
            let is_transposed = matches!(&call.operator.builtin_options, BuiltinOptions::BatchMatMul(it) if it.adj_x);
            (output.elements(), size_from_end(x, is_transposed.into())?)
        }
        B::LSTM
        | B::RNN
        | B::SVDF
        | B::UNIDIRECTIONAL_SEQUENCE_LSTM
        | B::UNIDIRECTIONAL_SEQUENCE_RNN
        | B::BIDIRECTIONAL_SEQUENCE_LSTM
        | B::BIDIRECTIONAL_SEQUENCE_RNN => {
            let matrices = call.inputs().skip(1).filter(|input| input.shape.len() == 2 && !input.is_variable);
            (rows(x)?, total(matrices.map(Tensor::elements)))
        }
        _ => return None,
    })
}

fn size_from_end(tensor: &Tensor, axis: usize) -> Option<u64> {
    tensor.shape.iter().nth_back(axis).map(|size| size.unsigned_abs().into())
}

/// The product of all sizes but the last.
fn rows(tensor: &Tensor) -> Option<u64> {
    tensor.elements().checked_div(size_from_end(tensor, 0)?)
}

pub(crate) fn is_float(tensor: &Tensor) -> bool {
    matches!(tensor.r#type, TensorType::FLOAT16 | TensorType::BFLOAT16 | TensorType::FLOAT32 | TensorType::FLOAT64)
}

/// Whether an operator does float arithmetic, as opposed to changing between integers and floats or calling others.
pub(crate) fn computes_in_float(call: Call) -> bool {
    !matches!(call.builtin(), B::QUANTIZE | B::DEQUANTIZE | B::DENSIFY | B::SHAPE)
        && call.callees().next().is_none()
        && call.tensors().any(is_float)
}

/// The type of an operator's data, and that of its stored `weights` if they are narrowed to another.
pub(crate) fn precision(call: Call, weights: Option<&Tensor>) -> String {
    let is_real = |tensor: &&Tensor| is_float(tensor) || tensor.is_quantized();
    let Some(data) = call.outputs().chain(call.inputs()).find(is_real).or(call.outputs().next()) else {
        return String::new();
    };
    match weights.filter(|weights| is_real(weights) && weights.r#type != data.r#type) {
        Some(weights) => format!("{} with {} weights", dtype(data), dtype(weights)),
        None => dtype(data),
    }
}
