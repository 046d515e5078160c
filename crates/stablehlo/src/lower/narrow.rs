//! Integers of less than a byte, and floats of one. An operator computes in the type that holds them, and its result
//! is then wrapped or rounded.

use litemill_mlir::Narrow;

use super::prelude::*;

/// These would see the bits of the holder.
const ON_BITS: &str = "bitcast_convert count_leading_zeros next_after popcnt reduce_precision shift_left \
                       shift_right_arithmetic shift_right_logical";

/// These make no new numbers.
const MOVING: &str = "broadcast_in_dim case composite concatenate constant dynamic_broadcast_in_dim dynamic_reshape \
                      dynamic_slice dynamic_update_slice gather if pad reshape reverse select slice transpose while";

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|own| own == name.trim_start_matches("broadcast_") || own == name)
}

/// Runs `lower` with holders in place of narrow results.
pub(super) fn in_holders(cx: &mut Cx, lower: impl FnOnce(&mut Cx) -> Result<Values>) -> Result<Values> {
    let is_narrow = |&value: &Value| Narrow::of(cx.ty(value)).is_some();
    if !cx.b.operands(cx.node).iter().chain(cx.results(cx.node)).any(is_narrow) {
        return lower(cx);
    }
    ensure!(!is_among(ON_BITS, cx.name), "the bits of float8, and of integers of less than a byte, can't be read");
    let mut elements = Vec::new();
    for ty in &mut cx.declared {
        elements.push(Narrow::of(ty).map(|(shape, element)| {
            *ty = litemill_ir::Type::tensor(element.holder(), shape);
            element
        }));
    }
    let saturates = cx.name == "convert" && cx.inputs.iter().any(|&x| cx.dtype(x).real().is_float());
    let (moves, mut results) = (is_among(MOVING, cx.name), lower(cx)?);
    for (x, element) in results.iter_mut().zip(elements).filter(|_| !moves) {
        *x = match element {
            None => *x,
            Some(element @ Narrow::Integer { .. }) => {
                let ([least, greatest], wide) = (element.range().map(|end| end as i64), x.cast(DType::I32));
                let fitted = match saturates {
                    true => wide.maximum(least).minimum(greatest),
                    false => (wide - least).floor_mod(greatest - least + 1) + least,
                };
                cx.emit(fitted.cast(element.holder()))?
            }
            Some(element @ Narrow::Float { mantissa_bits, has_infinity }) => {
                rounded(cx, *x, element, mantissa_bits, has_infinity)?
            }
        };
    }
    Ok(results)
}

/// The nearest number of the float type `element`, and of two the even one.
fn rounded(b: &mut Builder, x: Value, element: Narrow, mantissa_bits: u32, has_infinity: bool) -> Result<Value> {
    const BINADE: i32 = 1 << (f32::MANTISSA_DIGITS - 1);
    let ([_, greatest], finest) = (element.range(), element.decode(1));
    let bits = b.emit(x.abs().minimum(2.0 * greatest)).and_then(|size| super::bits::signed_bits(b, size))?;
    let power = Expr::apply(Bitcast { to: DType::F32 }, [bits - bits.floor_mod(BINADE)]);
    let step = b.emit((power / f64::from(1 << mantissa_bits)).maximum(finest))?;
    let nearest = b.emit((x / step).round() * step)?;
    b.emit(nearest.abs().at_most(greatest).select(nearest, x * if has_infinity { f64::INFINITY } else { f64::NAN }))
}
