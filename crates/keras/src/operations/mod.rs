//! The operators and functions that a Functional model holds as layers: Keras 3's `keras.ops`, and TensorFlow's
//! functions and nodes in Keras 2. Rows go by the last part of a name, in small letters without underscores.

mod arithmetic;
mod layout;
mod nodes;

pub use nodes::tensorflow_node;

use crate::layers::prelude::*;

pub const FAMILIES: &[&[Row]] = &[arithmetic::ROWS, layout::ROWS];

/// The names that the first argument goes by.
const FIRST: &str = "x x1 input tensor input_tensor inputs features logits a t value values params indices";

/// An argument that is a tensor or a constant.
fn operand(cx: &mut Call, position: usize, names: &str) -> Result<Value> {
    let data = cx.argument(position, names).clone();
    cx.value_of(&data, None)
}

fn first(cx: &mut Call) -> Result<Value> {
    operand(cx, 0, FIRST)
}

/// Gives `arguments` one type. Tensors decide it, but a float constant makes integers float.
fn promoted(cx: &mut Call, arguments: &[Data]) -> Result<Values> {
    let widest = |a: DType, b: DType| {
        if [a.min(b), a.max(b)] == [DType::F16, DType::BF16] { DType::F32 } else { promote_integers(a, b) }
    };
    let of_tensors = arguments.iter().flat_map(Data::tensors).map(|tensor| cx.dtype(tensor.value)).reduce(widest);
    let constants =
        arguments.iter().filter(|data| data.tensors().is_empty()).map(|data| crate::call::constant(data, None));
    let of_constants = constants.map_ok(|tensor| tensor.dtype()).collect::<Result<Vec<_>>>()?.into_iter().max();
    let class = |dtype: DType| (dtype != DType::Bool, dtype >= DType::F16);
    let dtype = match (of_tensors, of_constants) {
        (Some(strong), Some(weak)) if class(weak) > class(strong) => Some(weak),
        (strong, weak) => strong.or(weak),
    };
    arguments.iter().map(|data| cx.value_of(data, dtype)).collect()
}

/// The wider of two types, where a signed and an unsigned integer need a signed one that holds both.
fn promote_integers(a: DType, b: DType) -> DType {
    let (low, high) = (a.min(b), a.max(b));
    match high {
        DType::U8 if low.is_signed_integer() => low.max(DType::I16),
        DType::U16 if low.is_signed_integer() => low.max(DType::I32),
        DType::U32 | DType::U64 if low.is_signed_integer() => DType::I64,
        _ => high,
    }
}

/// `x`, as float32 if it is no float.
fn floating(b: &mut Builder, x: Value) -> Result<Value> {
    b.cast(x, if b.dtype(x).real().is_float() { b.dtype(x) } else { DType::F32 })
}

fn dtype_setting(cx: &Call, default: DType) -> Result<DType> {
    // In Keras 2 the layer has a `dtype` of its own, which is not the function's.
    cx.accept("dtype");
    let given = if cx.layer.config.has("function") { cx.kwargs.get("dtype") } else { cx.named("dtype") };
    given.text().map_or(Ok(default), crate::layer::dtype_named)
}
