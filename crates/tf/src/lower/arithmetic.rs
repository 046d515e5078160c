//! Elementwise arithmetic, comparisons and casts.

use litemill_ir::Float;

use super::prelude::*;

pub(super) const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
pub(super) const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

/// Rows for operators that are a core operator under another name.
macro_rules! direct {
    ($($names:literal $form:literal $op:expr;)* @ $($others:expr,)*) => {
        &[$(op($names, $form, |cx| cx.direct($op)),)* $($others),*]
    };
}

pub(super) const LOWERINGS: &[Lowering] = direct! {
    "Abs" "ABS" UnaryFn::Abs;
    "ComplexAbs" "COMPLEX_ABS" UnaryFn::Abs;
    "Neg" "NEG" UnaryFn::Neg;
    "Sign" "SIGN" UnaryFn::Sign;
    "Square" "SQUARE" UnaryFn::Square;
    "Sqrt" "SQRT" UnaryFn::Sqrt;
    "Rsqrt" "RSQRT" UnaryFn::Rsqrt;
    "Exp" "EXP" UnaryFn::Exp;
    "Expm1" "EXP, corrected near zero" UnaryFn::Expm1;
    "Log" "LOG" UnaryFn::Log;
    "Log1p" "LOG, corrected near zero" UnaryFn::Log1p;
    "Sin" "SIN" UnaryFn::Sin;
    "Cos" "COS" UnaryFn::Cos;
    "Tan" "SIN, COS, DIV" UnaryFn::Tan;
    "Asin" "ATAN2 and arithmetic" UnaryFn::Asin;
    "Acos" "ATAN2 and arithmetic" UnaryFn::Acos;
    "Atan" "ATAN2" UnaryFn::Atan;
    "Sinh" "EXP and arithmetic" UnaryFn::Sinh;
    "Cosh" "EXP and arithmetic" UnaryFn::Cosh;
    "Tanh" "TANH" UnaryFn::Tanh;
    "Asinh" "LOG and arithmetic" UnaryFn::Asinh;
    "Acosh" "LOG and arithmetic" UnaryFn::Acosh;
    "Atanh" "LOG and arithmetic" UnaryFn::Atanh;
    "Erf" "GELU where it spells one, else an approximation" UnaryFn::Erf;
    "Erfc" "GELU where it spells one, else an approximation" UnaryFn::Erfc;
    "Erfinv" "an approximation" UnaryFn::Erfinv;
    "Lgamma" "an approximation" UnaryFn::Lgamma;
    "Digamma" "an approximation" UnaryFn::Digamma;
    "Floor" "FLOOR" UnaryFn::Floor;
    "Ceil" "CEIL" UnaryFn::Ceil;
    "Sigmoid" "LOGISTIC" UnaryFn::Sigmoid;
    "Softplus" "EXP, LOG and arithmetic" UnaryFn::Softplus;
    "Elu" "ELU" UnaryFn::Elu;
    "LogicalNot" "LOGICAL_NOT" UnaryFn::Not;
    "Invert" "BITWISE_XOR" UnaryFn::Not;
    "IsNan" "NOT_EQUAL" UnaryFn::IsNan;
    "IsInf" "ABS, EQUAL" UnaryFn::IsInf;
    "IsFinite" "ABS, LESS" UnaryFn::IsFinite;
    "Real" "REAL" UnaryFn::Real;
    "Imag" "IMAG" UnaryFn::Imag;
    "Conj" "arithmetic on the parts" UnaryFn::Conj;
    "Add AddV2" "ADD" BinaryFn::Add;
    "Sub" "SUB" BinaryFn::Sub;
    "Mul" "MUL" BinaryFn::Mul;
    "Div RealDiv" "DIV" BinaryFn::Div;
    "Mod TruncateMod" "FLOOR_MOD and arithmetic" BinaryFn::Rem;
    "FloorDiv" "FLOOR_DIV" BinaryFn::FloorDiv;
    "FloorMod" "FLOOR_MOD" BinaryFn::FloorMod;
    "Pow" "POW" BinaryFn::Pow;
    "Maximum" "MAXIMUM" BinaryFn::Max;
    "Minimum" "MINIMUM" BinaryFn::Min;
    "SquaredDifference" "SQUARED_DIFFERENCE" BinaryFn::SquaredDifference;
    "Atan2" "ATAN2" BinaryFn::Atan2;
    "LogicalAnd" "LOGICAL_AND" BinaryFn::And;
    "LogicalOr" "LOGICAL_OR" BinaryFn::Or;
    "BitwiseAnd" "BITWISE_XOR and arithmetic" BinaryFn::And;
    "BitwiseOr" "BITWISE_XOR and arithmetic" BinaryFn::Or;
    "BitwiseXor" "BITWISE_XOR" BinaryFn::Xor;
    "LeftShift" "MUL by a power of two" BinaryFn::ShiftLeft;
    "RightShift" "RIGHT_SHIFT" BinaryFn::ShiftRight;
    "Complex" "arithmetic on the parts" BinaryFn::Complex;
    "Less" "LESS" Comparison::Lt;
    "LessEqual" "LESS_EQUAL" Comparison::Le;
    "Greater" "GREATER" Comparison::Gt;
    "GreaterEqual" "GREATER_EQUAL" Comparison::Ge;
    "SelectV2" "SELECT_V2" Select {};
    @
    op("Equal", "EQUAL", |cx| equality(cx, Comparison::Eq)),
    op("NotEqual", "NOT_EQUAL", |cx| equality(cx, Comparison::Ne)),
    op("Select", "SELECT_V2", select_rows),
    op("Round Rint", "ROUND", |cx| formula(cx, |dtype, [x]| if dtype.is_integer() { x.into() } else { x.round() })),
    op("Reciprocal Inv", "DIV", |cx| formula(cx, |_, [x]| 1.0 / x)),
    op("TruncateDiv", "DIV", truncated_division),
    op("AddN AccumulateNV2", "ADD", |cx| {
        let ([first], rest) = cx.take_first()?;
        rest.into_iter().try_fold(first, |sum, term| {
            if cx.ty(sum).is_tensor() { cx.emit(sum + term) } else { super::lists::add(cx, sum, term) }
        })
    }),
    op("DivNoNan", "DIV, SELECT_V2", |cx| formula(cx, |_, [x, y]| y.equal(0).select(0, x / y))),
    op("MulNoNan", "MUL, SELECT_V2", |cx| formula(cx, |_, [x, y]| y.equal(0).select(0, x * y))),
    op("Xdivy", "DIV, SELECT_V2", |cx| formula(cx, |_, [x, y]| x.equal(0).select(0, x / y))),
    op("Xlogy", "LOG, MUL, SELECT_V2", |cx| formula(cx, |_, [x, y]| x.equal(0).select(0, x * y.log()))),
    op("Xlog1py", "LOG, MUL, SELECT_V2", |cx| formula(cx, |_, [x, y]| x.equal(0).select(0, x * y.log1p()))),
    op("ClipByValue", "MINIMUM, MAXIMUM", |cx| formula(cx, |_, [x, low, high]| x.minimum(high).maximum(low))),
    op("ApproximateEqual", "SUB, ABS, LESS", |cx| {
        let tolerance = cx.attr_or("tolerance", 1e-5)?;
        formula(cx, |_, [x, y]| (x - y).abs().less(tolerance))
    }),
    op("Angle", "REAL, IMAG, ATAN2", |cx| formula(cx, |_, [x]| x.imag().atan2(x.real()))),
    op("Relu", "RELU", |cx| formula(cx, |dtype, [x]| if dtype.is_float() { x.clamped(0.0, f64::INFINITY) } else { x.maximum(0) })),
    op("Relu6", "RELU6", |cx| formula(cx, |dtype, [x]| if dtype.is_float() { x.clamped(0.0, 6.0) } else { x.maximum(0).minimum(6) })),
    op("LeakyRelu", "LEAKY_RELU", |cx| {
        let alpha = Float(cx.attr_or("alpha", 0.2f32.into())?);
        cx.direct(LeakyRelu { alpha })
    }),
    op("Selu", "ELU, PRELU, MUL", |cx| {
        let elu = cx.direct(UnaryFn::Elu)?;
        cx.emit(Expr::apply(LeakyRelu { alpha: Float(SELU_ALPHA) }, [elu.into()]) * SELU_SCALE)
    }),
    op("Softsign", "ABS, ADD, DIV", |cx| formula(cx, |_, [x]| x / (x.abs() + 1.0))),
    op("Cast", "CAST", cast).limits("no `Truncate` between floats"),
    op("Bitcast", "BITCAST", |cx| {
        let to = cx.attr("type")?;
        cx.direct(Bitcast { to })
    }),
    op("Bucketize", "BUCKETIZE", |cx| {
        let boundaries = cx.attr("boundaries")?;
        cx.direct(Bucketize { boundaries })
    }),
};

/// Emits a formula of the `N` operands, which is also told the first one's type.
fn formula<const N: usize>(cx: &mut Cx, formula: impl FnOnce(DType, [Value; N]) -> Expr) -> Result<Value> {
    let operands = cx.take()?;
    let formula = formula(cx.dtype(operands[0]), operands);
    cx.emit(formula)
}

fn equality(cx: &mut Cx, comparison: Comparison) -> Result<Value> {
    let [x, y] = cx.take()?;
    if !cx.attr_or("incompatible_shape_error", true)? && cx.shape(x).broadcast(cx.shape(y)).is_none() {
        return cx.scalar(DType::Bool, f64::from(comparison == Comparison::Ne));
    }
    cx.direct(comparison)
}

/// The first `Select` takes a vector to choose whole rows, where broadcasting would choose columns.
fn select_rows(cx: &mut Cx) -> Result<Value> {
    let [mut condition, x, y] = cx.take()?;
    if !cx.same_shape(condition, x) && cx.known_rank(condition)? == 1 {
        let rank = cx.rank(y).map_or_else(|| cx.known_rank(x), Ok)?;
        condition = cx.expand_dims(condition, 1..rank)?;
    }
    cx.emit(condition.select(x, y))
}

fn truncated_division(cx: &mut Cx) -> Result<Value> {
    let quotient = cx.direct(BinaryFn::Div)?;
    if cx.dtype(quotient).is_integer() {
        return Ok(quotient);
    }
    cx.emit(quotient.less(0).select(quotient.ceil(), quotient.floor()))
}

fn cast(cx: &mut Cx) -> Result<Value> {
    let ([x], to) = (cx.take()?, cx.attr::<DType>("DstT")?);
    let from = cx.dtype(x);
    let drops_bits =
        from.real().is_float() && to.real().is_float() && to.real().size() <= from.real().size() && to != from;
    ensure!(!(drops_bits && cx.flag("Truncate")?), "LiteRT can't cast {from} to {to} by truncation");
    cx.cast(x, to)
}
