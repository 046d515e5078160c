//! Arithmetic, comparisons and conversions.

use litemill_ir::{Attr, Attrs, Tensor};

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    each("abs", |cx| cx.direct(UnaryFn::Abs)),
    each("ceil", |cx| cx.direct(UnaryFn::Ceil)),
    each("conj", |cx| cx.direct(UnaryFn::Conj)),
    each("floor", |cx| cx.direct(UnaryFn::Floor)),
    each("imag", |cx| cx.direct(UnaryFn::Imag)),
    each("is_finite", |cx| cx.direct(UnaryFn::IsFinite)),
    each("is_inf", |cx| cx.direct(UnaryFn::IsInf)),
    each("is_neg_inf", |cx| formula(cx, |x| x.equal(f64::NEG_INFINITY))),
    each("is_pos_inf", |cx| formula(cx, |x| x.equal(f64::INFINITY))),
    each("negate", |cx| cx.direct(UnaryFn::Neg)),
    each("not", |cx| cx.direct(UnaryFn::Not)),
    each("real", |cx| cx.direct(UnaryFn::Real)),
    each("round_nearest_even", |cx| cx.direct(UnaryFn::Round)),
    each("round_nearest_afz", |cx| {
        // Adding a half first would round the largest number below it up.
        let size = formula(cx, Value::abs)?;
        let whole = cx.emit(size.floor())?;
        formula(cx, |x| (size - whole).at_least(0.5).select(whole + 1.0, whole) * x.sign())
    }),
    each("sign", |cx| cx.direct(UnaryFn::Sign)),
    each("square", |cx| cx.direct(UnaryFn::Square)),
    each("add", |cx| numbers_or_truths(cx, BinaryFn::Add, BinaryFn::Or)),
    each("and", |cx| cx.direct(BinaryFn::And)),
    each("atan2", |cx| cx.direct(BinaryFn::Atan2)),
    each("complex", |cx| cx.direct(BinaryFn::Complex)),
    each("divide remainder", divide),
    each("maximum", |cx| cx.operands().and_then(|pair| extreme(cx, Extremum::Max, pair))),
    each("minimum", |cx| cx.operands().and_then(|pair| extreme(cx, Extremum::Min, pair))),
    each("multiply", |cx| numbers_or_truths(cx, BinaryFn::Mul, BinaryFn::And)),
    each("or", |cx| cx.direct(BinaryFn::Or)),
    each("power", power),
    each("subtract", |cx| cx.direct(BinaryFn::Sub)),
    each("xor", |cx| cx.direct(BinaryFn::Xor)),
    each("select", |cx| {
        let [condition, then, otherwise] = cx.operands()?;
        match super::raise::erfc_argument(cx, condition, [then, otherwise]) {
            Some(x) => cx.apply(UnaryFn::Erfc, &[x]),
            None => cx.direct(Select {}),
        }
    }),
    each("clamp", |cx| {
        let [least, x, greatest] = cx.operands()?;
        let raised = extreme(cx, Extremum::Max, [x, least])?;
        extreme(cx, Extremum::Min, [raised, greatest])
    }),
    each("compare", compare),
    each("convert", |cx| {
        let ([x], to) = (cx.operands()?, cx.declared_dtype()?);
        convert(cx, x, to)
    }),
    op("constant_like", constant_like),
    op_many(
        "broadcast_add broadcast_and broadcast_atan2 broadcast_compare broadcast_complex broadcast_divide \
         broadcast_maximum broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_polygamma \
         broadcast_power broadcast_remainder broadcast_select broadcast_shift_left broadcast_shift_right_arithmetic \
         broadcast_shift_right_logical broadcast_subtract broadcast_xor broadcast_zeta",
        broadcasting,
    )
    .suiting_scalars(),
];

/// Applies a formula of the one operand.
fn formula(cx: &mut Cx, formula: impl FnOnce(Value) -> Expr) -> Result<Value> {
    let [x] = cx.operands()?;
    cx.emit(formula(x))
}

fn numbers_or_truths(cx: &mut Cx, on_numbers: BinaryFn, on_truths: BinaryFn) -> Result<Value> {
    let [x, _] = cx.operands()?;
    let function = if cx.dtype(x) == DType::Bool { on_truths } else { on_numbers };
    cx.direct(function)
}

pub(super) fn extreme(b: &mut Builder, extremum: Extremum, [x, y]: [Value; 2]) -> Result<Value> {
    let is_max = extremum == Extremum::Max;
    match b.dtype(x) {
        DType::Bool => b.emit(if is_max { x | y } else { x & y }),
        dtype if dtype.is_complex() => {
            b.emit(by_parts(if is_max { Comparison::Ge } else { Comparison::Le }, x, y).select(x, y))
        }
        // The runtime's kernels may drop a NaN. With a constant bound they are still used, since layers fuse those.
        dtype if dtype.is_float() && !is_bound(b, x, y) && !is_bound(b, y, x) => {
            b.emit((if is_max { x.greater(y) } else { x.less(y) } | x.not_equal(x)).select(x, y))
        }
        _ => b.emit(if is_max { x.maximum(y) } else { x.minimum(y) }),
    }
}

/// Whether `bound` is a constant, or a constant multiple of `x` as in a leaky ReLU.
fn is_bound(b: &Builder, x: Value, bound: Value) -> bool {
    let is_multiple = |(op, [left, right]): (&Binary, [Value; 2])| {
        op.function == BinaryFn::Mul && (left == x && b.is_const(right) || right == x && b.is_const(left))
    };
    b.is_const(bound) || b.def::<Binary>(bound).is_some_and(is_multiple)
}

/// Orders complex numbers by their real parts, and then by their imaginary ones.
fn by_parts(comparison: Comparison, x: Value, y: Value) -> Expr {
    let compared = |part: fn(Value) -> Expr| Expr::apply(comparison, [part(x), part(y)]);
    x.real().equal(y.real()).select(compared(Value::imag), compared(Value::real))
}

/// An integer divided by zero is -1 and leaves itself, and the least one divided by -1 wraps, as in XLA. The runtime
/// would stop at either.
fn divide(cx: &mut Cx) -> Result<Value> {
    let ([x, y], is_quotient) = (cx.operands()?, cx.name == "divide");
    let (function, dtype) = (if is_quotient { BinaryFn::Div } else { BinaryFn::Rem }, cx.dtype(x));
    if is_quotient && let Some(mean) = super::windows::mean_of_sum(cx, x, y) {
        return Ok(mean);
    }
    let is_size = |dims: litemill_ir::Dims| dims.iter().all(|dim| dim.fixed().is_none() && dim.is_non_negative());
    let is_harmless = cx.ints(y).is_some_and(|divisors| !divisors.iter().any(|divisor| matches!(divisor, 0 | -1)));
    if !dtype.is_integer() || is_harmless || cx.elements(y).is_some_and(is_size) {
        return cx.direct(function);
    }
    let is_zero = cx.emit(y.equal(0))?;
    let negates = cx.emit(if dtype.is_signed_integer() { y.equal(-1) } else { is_zero.into() })?;
    let result = Expr::apply(function, [x.into(), (is_zero | negates).select(1, y)]);
    cx.emit(if is_quotient { is_zero.select(-1, negates.select(-x, result)) } else { is_zero.select(x, result) })
}

/// An integer to a negative power is zero, unless it is 1 or -1.
fn power(cx: &mut Cx) -> Result<Value> {
    let [x, y] = cx.operands()?;
    if !cx.dtype(x).is_signed_integer() || cx.ints(y).is_some_and(|powers| powers.iter().all(|&power| power >= 0)) {
        return cx.direct(BinaryFn::Pow);
    }
    let is_negative = cx.emit(y.less(0))?;
    cx.emit((is_negative & x.abs().not_equal(1)).select(0, x.pow(is_negative.select(y.floor_mod(2), y))))
}

pub(super) fn direction(attributes: &Attrs) -> Result<Comparison> {
    let name: Name = attributes.required("comparison_direction")?;
    let Ok(comparison) = name.to_lowercase().parse() else { bail!("`{name}` is no comparison") };
    Ok(comparison)
}

/// `x` in a form whose plain order is the one that a comparison with `attributes` means.
pub(super) fn ordered(b: &mut Builder, x: Value, attributes: &Attrs) -> Result<Value> {
    let is_total = attributes.optional::<Name>("compare_type")?.as_deref() == Some("TOTALORDER");
    if is_total { totally_ordered(b, x) } else { Ok(x) }
}

/// Floats as integers in the order -NaN, -∞, …, -0, 0, …, ∞, NaN. Other numbers stay as they are.
pub(super) fn totally_ordered(b: &mut Builder, x: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    if !dtype.is_float() {
        return Ok(x);
    }
    let bits = b.cast(x, dtype.max(DType::F32)).and_then(|x| super::bits::signed_bits(b, x))?;
    let greatest = if dtype == DType::F64 { i64::MAX } else { i32::MAX.into() };
    b.emit(bits.less(0).select(bits ^ greatest, bits))
}

fn compare(cx: &mut Cx) -> Result<Value> {
    let ([x, y], comparison, attributes) = (cx.operands()?, direction(cx.attributes)?, cx.attributes);
    let (x, y) = (ordered(cx, x, attributes)?, ordered(cx, y, attributes)?);
    let is_order = !matches!(comparison, Comparison::Eq | Comparison::Ne);
    match cx.dtype(x) {
        DType::Bool if is_order => cx.emit(Expr::apply(comparison, [x.cast(DType::I32), y.cast(DType::I32)])),
        dtype if dtype.is_complex() && is_order => cx.emit(by_parts(comparison, x, y)),
        _ => cx.apply(comparison, &[x, y]),
    }
}

/// A float beyond an integer type's range becomes its end, and NaN zero, as in XLA. The runtime's cast is undefined there.
pub(super) fn convert(b: &mut Builder, x: Value, to: DType) -> Result<Value> {
    let from = b.dtype(x).real();
    let Some((least, greatest)) = to.integer_range().filter(|_| from.is_float()) else { return b.cast(x, to) };
    let x = b.emit(x.real().cast(from.max(DType::F32)))?;
    let number = b.emit(x.equal(x).select(x, 0.0))?;
    b.emit(match to.size() {
        ..=2 => number.clamped(least as f64, greatest as f64).cast(to),
        _ => x.at_least((greatest + 1) as f64).select(greatest as i64, number.maximum(least as f64).cast(to)),
    })
}

fn constant_like(cx: &mut Cx) -> Result<Value> {
    let ([model], dtype) = (cx.operands()?, cx.declared_dtype()?);
    let value = match cx.attributes.get("value") {
        Some(Attr::Int(number)) => Tensor::from_i64s(dtype, &[], [*number])?,
        Some(Attr::Bool(truth)) => Tensor::from_i64s(dtype, &[], [i64::from(*truth)])?,
        _ => Tensor::from_f64s(dtype, &[], [cx.attr("value")?])?,
    };
    let (value, shape) = (cx.tensor(value), cx.shape_of(model)?);
    cx.spread(value, shape)
}

/// CHLO's operators that broadcast for themselves, as the core ones do once their operands' axes are in place.
fn broadcasting(cx: &mut Cx) -> Result<Values> {
    if let Some(axes) = cx.attributes.optional::<Vec<usize>>("broadcast_dimensions")? {
        let ranks = cx.inputs.iter().map(|&x| cx.known_rank(x)).collect::<Result<Vec<_>>>()?;
        let rank = ranks.iter().copied().max().unwrap_or(0);
        for at in ranks.iter().positions(|&own| own < rank && own == axes.len()) {
            cx.inputs[at] = super::layout::align(&mut cx.b, cx.inputs[at], &axes, rank)?;
        }
    }
    cx.name = cx.name.trim_start_matches("broadcast_");
    let Some(row) = super::table::find(cx.name) else { bail!("there is no operator `{}`", cx.name) };
    row.apply(cx)
}
