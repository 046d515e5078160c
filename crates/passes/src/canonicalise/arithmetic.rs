//! Algebraic identities. Each holds for NaN and infinities too, so `x * 0` and `x - x` stay.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{DType, Graph, Value, require};

use crate::constants::{is_private, numbers};
use crate::matching::*;

/// x + 0, x - 0, x * 1, x / 1, x ^ 1  →  x
pub fn neutral_operand(g: &Graph, root: Value) -> Option<Edit> {
    replace_with(beside_neutral(g, root).filter(|&(x, neutral)| fits_within(g, neutral, x))?.0)
}

fn is_signed(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_signed_integer()
}

/// x - c  →  x + (-c), so that other rules know one form.
pub fn subtract_constant(g: &Graph, root: Value) -> Option<Edit> {
    let [x, constant] = binary(g, root, BinaryFn::Sub)?;
    require!(is_signed(g.dtype(root)) && is_private(g, constant));
    replace(move |b| b.emit(x + -constant))
}

/// x / c  →  x * (1 / c), where the last digit can't matter.
pub fn divide_by_constant(g: &Graph, root: Value) -> Option<Edit> {
    const MAX_DIVISOR: f64 = 1e30;
    let [x, constant] = binary(g, root, BinaryFn::Div)?;
    require!(is_wide_float(g, root) && is_private(g, constant));
    let divisors = numbers(g, constant)?;
    require!(divisors.iter().all(|divisor| (1.0 / MAX_DIVISOR..MAX_DIVISOR).contains(&divisor.abs())));
    let is_exact = divisors.iter().all(|divisor| divisor.abs() == divisor.abs().log2().round().exp2());
    require!(is_exact || !feeds_step_function(g, root));
    replace(move |b| b.emit(x * (1.0 / constant)))
}

/// x ^ 2, 3, 4, ½, -½ and -1, as products and roots.
pub fn small_power(g: &Graph, root: Value) -> Option<Edit> {
    let [x, exponent] = binary(g, root, BinaryFn::Pow)?;
    require!(is_wide_float(g, root));
    let formula = match number_beside(g, exponent, x)? {
        2.0 => x.square(),
        3.0 => x.square() * x,
        4.0 => x.square().square(),
        0.5 => x.sqrt(),
        -0.5 => 1.0 / x.sqrt(),
        -1.0 => 1.0 / x,
        _ => return None,
    };
    replace(move |b| b.emit(formula))
}

/// x * x  →  x²
pub fn product_to_square(g: &Graph, root: Value) -> Option<Edit> {
    let [x, y] = binary(g, root, BinaryFn::Mul)?;
    require!(x == y && g.dtype(root).is_float());
    replace(move |b| b.emit(x.square()))
}

/// (x - y)²  →  squared_difference(x, y)
pub fn squared_difference(g: &Graph, root: Value) -> Option<Edit> {
    let difference = unary(g, root, UnaryFn::Square)?;
    let operands = binary(g, difference, BinaryFn::Sub)?;
    require!(g.dtype(root) == DType::F32 && g.has_one_use(difference));
    replace(move |b| b.apply(BinaryFn::SquaredDifference, &operands))
}

/// 1 / sqrt(x)  →  rsqrt(x), if `x` is positive: XNNPACK's inverse root of zero is NaN, not infinity.
pub fn reciprocal_root(g: &Graph, root: Value) -> Option<Edit> {
    let [one, square_root] = binary(g, root, BinaryFn::Div)?;
    let x = unary(g, square_root, UnaryFn::Sqrt)?;
    require!(is_wide_float(g, root) && number_beside(g, one, x)? == 1.0 && g.is_positive(x));
    require!(!feeds_step_function(g, root));
    replace(move |b| b.emit(x.rsqrt()))
}

/// x * (1 / y)  →  x / y, where `y` is as large as the product.
pub fn product_with_reciprocal(g: &Graph, root: Value) -> Option<Edit> {
    let (x, y) = either(binary(g, root, BinaryFn::Mul)?, |x, reciprocal| {
        let [one, y] = binary(g, reciprocal, BinaryFn::Div)?;
        (g.has_one_use(reciprocal) && number_beside(g, one, y)? == 1.0 && g.same_shape(y, root)).then_some((x, y))
    })?;
    require!(is_wide_float(g, root) && !feeds_step_function(g, root));
    replace(move |b| b.emit(x / y))
}

/// x + (-y)  →  x - y, x - (-y)  →  x + y, and 0 - x  →  -x
pub fn absorb_negation(g: &Graph, root: Value) -> Option<Edit> {
    require!(is_signed(g.dtype(root)));
    let negated = |value| unary(g, value, UnaryFn::Neg);
    let formula = match binary(g, root, BinaryFn::Sub) {
        Some([x, y]) => match negated(y) {
            Some(y) => x + y,
            None => (number_beside(g, x, y)? == 0.0 && !feeds_division(g, root)).then(|| -y)?,
        },
        None => either(binary(g, root, BinaryFn::Add)?, |x, y| Some(x - negated(y)?))?,
    };
    replace(move |b| b.emit(formula))
}

/// Whether the sign of a zero in `value` shows at once.
fn feeds_division(g: &Graph, value: Value) -> bool {
    let shows_sign = |op: &Op| matches!(op, Op::Binary(Binary { function: BinaryFn::Div | BinaryFn::Atan2, .. }));
    g.uses(value).iter().any(|usage| shows_sign(g.op(usage.node)))
}

/// -(-x)  →  x, |(|x|)|  →  |x|, (-x)²  →  x², and their like.
pub fn merge_unaries(g: &Graph, root: Value) -> Option<Edit> {
    use UnaryFn::*;
    let (&Unary { function: outer }, [y]) = g.def::<Unary>(root)?;
    require!(!g.dtype(y).is_complex());
    if outer == Neg
        && g.has_one_use(y)
        && let Some([a, b]) = binary(g, y, BinaryFn::Sub)
    {
        require!(!feeds_division(g, root) && !g.is_const(a));
        return replace(move |builder| builder.emit(b - a));
    }
    let (&Unary { function: inner }, [x]) = g.def::<Unary>(y)?;
    require!(!g.dtype(x).is_complex());
    match (outer, inner) {
        (Neg, Neg) | (Not, Not) => replace_with(x),
        (Abs, Abs) | (Sign, Sign) | (Floor | Ceil | Round, Floor | Ceil | Round) => replace_with(y),
        (Abs | Square | Cos, Neg) | (Square | Cos, Abs) => replace(move |b| b.apply(outer, &[x])),
        _ => None,
    }
}

/// Whether `to` holds every value of `from`.
fn holds_all(to: DType, from: DType) -> bool {
    let digits = |float| match float {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        _ => 53,
    };
    match (from.integer_range(), to.integer_range()) {
        (Some(from), Some(to)) => to.0 <= from.0 && from.1 <= to.1,
        (Some((_, most)), None) => to.is_float() && most < 1 << digits(to),
        (None, _) => from == DType::Bool || (from.is_float() && to.is_float() && to.size() > from.size()),
    }
}

/// cast(cast(x))  →  cast(x), if the first loses nothing.
pub fn merge_casts(g: &Graph, root: Value) -> Option<Edit> {
    let (&Cast { to }, [middle]) = g.def::<Cast>(root)?;
    let (&Cast { to: via }, [x]) = g.def::<Cast>(middle)?;
    let from = g.dtype(x);
    // An integer that is out of range wraps, but a float saturates or is undefined.
    let changes_overflow = from.is_integer() && via.is_float() && to.is_integer() && from != to && !holds_all(to, from);
    require!(holds_all(via, from) && !changes_overflow);
    replace(move |b| b.cast(x, to))
}
