//! Operators on the bits of integers and floats.

use litemill_ir::Tensor;

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    each("shift_left shift_right_arithmetic shift_right_logical", shift),
    each("popcnt", |cx| count_shifts(cx, |shifted| shifted.floor_mod(2).not_equal(0))),
    each("count_leading_zeros", |cx| count_shifts(cx, |shifted| shifted.equal(0))),
    each("reduce_precision", reduce_precision),
    each("next_after", next_after),
    op("bitcast_convert", |cx| {
        let ([x], Some(ty)) = (cx.operands()?, cx.declared.first()) else { bail!("it has no result") };
        let to = super::quantized::stored_type(ty);
        let is_bytewise = |dtype| dtype != DType::Bool;
        ensure!(to.is_tensor() && is_bytewise(to.dtype) == is_bytewise(cx.dtype(x)), "a byte can't be cut into {to}");
        cx.apply(Bitcast { to: to.dtype }, &[x])
    })
    .on_stored()
    .suiting_scalars(),
];

/// The signed or unsigned integer type that is as wide as `dtype`.
pub(super) fn integer_like(dtype: DType, is_signed: bool) -> DType {
    let [signed, unsigned] = match dtype.size() {
        1 => [DType::I8, DType::U8],
        2 => [DType::I16, DType::U16],
        4 => [DType::I32, DType::U32],
        _ => [DType::I64, DType::U64],
    };
    if is_signed { signed } else { unsigned }
}

pub(super) fn signed_bits(b: &mut Builder, x: Value) -> Result<Value> {
    b.apply(Bitcast { to: integer_like(b.dtype(x), true) }, &[x])
}

/// A count that is negative, or at least the width, shifts every bit out.
fn shift(cx: &mut Cx) -> Result<Value> {
    let [x, count] = cx.operands()?;
    let (dtype, width) = (cx.dtype(x), 8 * cx.dtype(x).size());
    let is_within = cx.emit(count.at_least(0) & count.less(width))?;
    let right = |is_signed, count: Expr| {
        let like = integer_like(dtype, is_signed);
        Expr::apply(BinaryFn::ShiftRight, [x.cast(like), count.cast(like)]).cast(dtype)
    };
    let shifted = match cx.name {
        "shift_right_arithmetic" => return cx.emit(right(true, is_within.select(count, width - 1))),
        "shift_left" => Expr::apply(BinaryFn::ShiftLeft, [x.into(), count.into()]),
        _ => right(false, count.into()),
    };
    cx.emit(is_within.select(shifted, 0))
}

/// For how many counts below its width the operand, shifted right, passes `test`.
fn count_shifts(cx: &mut Cx, test: fn(Expr) -> Expr) -> Result<Value> {
    let [x] = cx.operands()?;
    let (dtype, rank) = (cx.dtype(x), cx.known_rank(x)?);
    let (like, width) = (integer_like(dtype, true), 8 * dtype.size());
    let (column, counts) = (cx.expand_dims(x, [rank])?, cx.tensor(Tensor::from_i64s(like, &[width], 0..width as i64)?));
    let passes =
        cx.emit(test(Expr::apply(BinaryFn::ShiftRight, [column.cast(like), counts.into()])).cast(DType::I32))?;
    let total = cx.reduce(Reduction::Sum, passes, [rank], false)?;
    cx.cast(total, dtype)
}

/// Rounds the mantissa, a half to even, and then takes what the exponent can't reach to infinity or zero.
fn reduce_precision(cx: &mut Cx) -> Result<Value> {
    let ([x], exponent, mantissa) =
        (cx.operands()?, cx.attr::<usize>("exponent_bits")?, cx.attr::<usize>("mantissa_bits")?);
    let dtype = cx.dtype(x);
    let (own_exponent, own_mantissa): (usize, usize) = match dtype {
        DType::F16 => (5, 10),
        DType::BF16 => (8, 7),
        DType::F32 => (8, 23),
        DType::F64 => (11, 52),
        _ => bail!("expected floats, found {dtype}"),
    };
    ensure!(exponent > 0, "an exponent needs a bit");
    let mut y = x;
    if mantissa < own_mantissa {
        let (bits, unit) = (signed_bits(cx, x)?, 1i64 << (own_mantissa - mantissa));
        let raised = cx.emit(bits + (unit / 2 - 1) + bits.floor_div(unit).floor_mod(2))?;
        let rounded = Expr::apply(Bitcast { to: dtype }, [raised - raised.floor_mod(unit)]);
        // Without a mantissa there is no NaN.
        y = cx.emit(x.equal(x).select(rounded, if mantissa == 0 { Expr::Float(f64::INFINITY) } else { x.into() }))?;
    }
    if exponent < own_exponent {
        let (size, highest) = (cx.emit(y.abs())?, (1 << (exponent - 1)) - 1);
        let flushed = size.less(2f64.powi(1 - highest)).select(y * 0.0, y);
        y = cx.emit(size.at_least(2f64.powi(highest + 1)).select(y * f64::INFINITY, flushed))?;
    }
    Ok(y)
}

/// Neighbouring floats have neighbouring bits.
fn next_after(cx: &mut Cx) -> Result<Value> {
    let [x, y] = cx.operands()?;
    let (bits, dtype) = (signed_bits(cx, x)?, cx.dtype(x));
    let Some((sign, _)) = cx.dtype(bits).integer_range() else { bail!("expected floats, found {dtype}") };
    let stepped = x.less(y).equal(x.greater(0.0)).select(bits + 1, bits - 1);
    let next = x.equal(0.0).select(y.less(0.0).select(bits * 0 + (sign as i64 + 1), 1), stepped);
    cx.emit((x.less(y) | x.greater(y)).select(Expr::apply(Bitcast { to: dtype }, [next]), x.equal(x).select(y, x)))
}
