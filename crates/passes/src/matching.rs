//! Questions that many rules ask about a value and its neighbours.

use litemill_ir::ops::*;
use litemill_ir::{DType, Dim, Graph, Node, Value, require};

/// The operands of `value`, if it is `function` of them with no activation.
pub fn binary(g: &Graph, value: Value, function: BinaryFn) -> Option<[Value; 2]> {
    let (op, operands) = g.def::<Binary>(value)?;
    (op.function == function && op.activation.is_none()).then_some(operands)
}

/// The operand of `value`, if it is `function` of it.
pub fn unary(g: &Graph, value: Value, function: UnaryFn) -> Option<Value> {
    let (op, [x]) = g.def::<Unary>(value)?;
    (op.function == function).then_some(x)
}

/// The first match of `pattern` on the two operands, in either order.
pub fn either<T>([a, b]: [Value; 2], pattern: impl Fn(Value, Value) -> Option<T>) -> Option<T> {
    pattern(a, b).or_else(|| pattern(b, a))
}

/// `value` as the commutative `function` of a run-time value and a constant.
pub fn with_constant(g: &Graph, value: Value, function: BinaryFn) -> Option<(Value, Value)> {
    either(binary(g, value, function)?, |x, constant| (g.is_const(constant) && !g.is_const(x)).then_some((x, constant)))
}

/// `value` as the commutative `function` of a tensor of the same shape and one number.
pub fn with_number(g: &Graph, value: Value, function: BinaryFn) -> Option<(Value, f64)> {
    either(binary(g, value, function)?, |x, other| Some((x, number_beside(g, other, x)?)))
}

/// The tensor that `value` compares with `number`, if it does so by `comparison`.
pub fn compared(g: &Graph, value: Value, comparison: Comparison, number: f64) -> Option<Value> {
    let (op, [x, other]) = g.def::<Compare>(value)?;
    (op.comparison == comparison && number_beside(g, other, x)? == number).then_some(x)
}

/// The number that every element of `value` is, if broadcasting it against `x` leaves the shape of `x`.
pub fn number_beside(g: &Graph, value: Value, x: Value) -> Option<f64> {
    g.splat(value).filter(|_| fits_within(g, value, x))
}

/// Whether broadcasting `small` against `x` is certain to leave the shape of `x`.
pub fn fits_within(g: &Graph, small: Value, x: Value) -> bool {
    match (g.dims(small), g.dims(x)) {
        (Some([]), _) => true,
        (Some(small), Some(large)) => {
            let fits = |(a, b): (&Dim, &Dim)| a.is_one() || a == b || b.fixed().is_some_and(|size| size != 1);
            small.len() <= large.len() && small.iter().rev().zip(large.iter().rev()).all(fits)
        }
        _ => false,
    }
}

/// Whether `value` is a constant that varies only along the last axis of `x`, and does not widen it.
pub fn is_per_channel(g: &Graph, value: Value, x: Value) -> bool {
    let is_row = |dims: &[Dim]| dims.iter().rev().skip(1).all(Dim::is_one);
    g.is_const(value) && g.dims(value).is_some_and(is_row) && fits_within(g, value, x)
}

/// The size of the last axis of `value`.
pub fn last_dim(g: &Graph, value: Value) -> Option<&Dim> {
    g.dims(value)?.last()
}

/// The tensor that `value` only gives another shape.
pub fn reshaped_from(g: &Graph, value: Value) -> Option<Value> {
    let node = g.node_of(value)?;
    g.kind(node).is_reshape().then(|| g.operands(node)[0])
}

/// The one node that uses `value`, if it is in the same region.
pub fn sole_user(g: &Graph, value: Value) -> Option<Node> {
    g.has_one_use(value).then(|| g.uses(value)[0].node)
}

/// Whether arithmetic on `value` has digits and range to spare for another order of rounding.
pub fn is_wide_float(g: &Graph, value: Value) -> bool {
    matches!(g.dtype(value), DType::F32 | DType::F64)
}

/// Whether `value` soon reaches a step function, where an error in the last digit becomes a whole step:
/// `floor(x / 49)` is not `floor(x * (1 / 49))`.
pub fn feeds_step_function(g: &Graph, value: Value) -> bool {
    const MAX_VISITS: usize = 24;
    let mut pending = litemill_ir::Values::from_elem(value, 1);
    let mut visits = 0;
    while visits < pending.len().min(MAX_VISITS) {
        for usage in g.uses(pending[visits]).iter().take(MAX_VISITS) {
            match g.op(usage.node) {
                Op::Unary(Unary { function: UnaryFn::Floor | UnaryFn::Ceil | UnaryFn::Round | UnaryFn::Sign })
                | Op::Binary(Binary { function: BinaryFn::FloorDiv | BinaryFn::FloorMod | BinaryFn::Rem, .. })
                | Op::Compare(_)
                | Op::Range(_)
                | Op::Bitcast(_)
                | Op::Bucketize(_) => return true,
                Op::Cast(Cast { to }) if !to.is_float() => return true,
                op if passes_digits_on(op) => pending.extend_from_slice(g.results(usage.node)),
                _ => {}
            }
        }
        visits += 1;
    }
    false
}

/// Whether `op` can give exact results from exact operands, as arithmetic and moving elements do.
fn passes_digits_on(op: &Op) -> bool {
    use OpKind::*;
    match op {
        Op::Unary(unary) => matches!(unary.function, UnaryFn::Neg | UnaryFn::Abs | UnaryFn::Sqrt | UnaryFn::Square),
        _ => {
            let kind = op.kind();
            kind.is_reshape()
                || matches!(kind, Binary | Clamp | Cast | Select | Transpose | Concat | Pack | Slice | Split | Gather)
                || matches!(kind, Broadcast | Tile | Reduce)
        }
    }
}

/// The rows of a `[rows, 2]` matrix of fixed amounts that are not negative.
pub fn fixed_amounts(g: &Graph, amounts: Value) -> Option<Vec<[usize; 2]>> {
    let elements = g.elements(amounts)?;
    require!(elements.len().is_multiple_of(2));
    elements.chunks_exact(2).map(|pair| Some([pair[0].size()?, pair[1].size()?])).collect()
}

/// The tensor that `value` only repeats along axes that were of size one, or missing.
pub fn broadcast_from(g: &Graph, value: Value) -> Option<Value> {
    let node = g.node_of(value)?;
    let x = *g.operands(node).first()?;
    match g.kind(node) {
        OpKind::Broadcast => Some(x),
        OpKind::Binary => beside_neutral(g, value).map(|(x, _)| x),
        OpKind::Tile => {
            g.dims(x)?.iter().zip(g.dims(value)?).all(|(from, to)| from.is_one() || from == to).then_some(x)
        }
        _ => None,
    }
}

/// `value` as an operand that stays as it is but for broadcasting, and the neutral one: `x + 0`, `x * 1`.
pub fn beside_neutral(g: &Graph, value: Value) -> Option<(Value, Value)> {
    use BinaryFn::*;
    let (&Binary { function, activation: Activation::None }, [x, y]) = g.def::<Binary>(value)? else { return None };
    let (neutral, commutes) = match function {
        Add | Or | Xor => (0.0, true),
        Sub | ShiftLeft | ShiftRight => (0.0, false),
        Mul => (1.0, true),
        Div | Pow => (1.0, false),
        FloorDiv if g.dtype(value).is_integer() => (1.0, false),
        And if g.dtype(value) == DType::Bool => (1.0, true),
        Max => (f64::NEG_INFINITY, true),
        Min => (f64::INFINITY, true),
        _ => return None,
    };
    let kept = |x, y| (g.splat(y)? == neutral).then_some((x, y));
    if commutes { either([x, y], kept) } else { kept(x, y) }
}
