//! Comparisons and selections.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{DType, Graph, Value, require};

use crate::matching::{number_beside, unary};

/// not(x < y)  →  x ≥ y, where no NaN can tell them apart.
pub fn negated_comparison(g: &Graph, root: Value) -> Option<Edit> {
    use Comparison::*;
    let (compare, operands) = g.sole_def::<Compare>(unary(g, root, UnaryFn::Not)?)?;
    require!(matches!(compare.comparison, Eq | Ne) || g.dtype(operands[0]).is_integer());
    let opposite = match compare.comparison {
        Eq => Ne,
        Ne => Eq,
        Lt => Ge,
        Le => Gt,
        Gt => Le,
        Ge => Lt,
    };
    replace(move |b| b.apply(opposite, &operands))
}

/// select(not(c), x, y)  →  select(c, y, x)
pub fn negated_condition(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition, x, y]) = g.def::<Select>(root)?;
    let condition = unary(g, condition, UnaryFn::Not)?;
    replace(move |b| b.emit(condition.select(y, x)))
}

/// What every element of `condition` is, if that can be told. An index that counts up from zero is never below it.
fn outcome(g: &Graph, condition: Value) -> Option<bool> {
    let Some((compare, [x, limit])) = g.def::<Compare>(condition) else { return g.splat(condition).map(|n| n != 0.0) };
    require!(g.dtype(x).is_integer() && g.bounds(x).0 >= number_beside(g, limit, x)?);
    matches!(compare.comparison, Comparison::Lt | Comparison::Ge).then_some(compare.comparison == Comparison::Ge)
}

/// select(true, x, y)  →  x, and select(c, x, x)  →  x
pub fn decided_select(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition, x, y]) = g.def::<Select>(root)?;
    let chosen = if x == y || outcome(g, condition)? { x } else { y };
    require!(g.same_shape(chosen, root));
    replace_with(chosen)
}

/// cast(b) ≠ 0  →  b, for booleans `b`.
pub fn boolean_round_trip(g: &Graph, root: Value) -> Option<Edit> {
    let (compare, [number, zero]) = g.def::<Compare>(root)?;
    let (_, [x]) = g.def::<Cast>(number)?;
    require!(g.dtype(x) == DType::Bool && number_beside(g, zero, x)? == 0.0);
    require!(matches!(compare.comparison, Comparison::Ne | Comparison::Gt));
    replace_with(x)
}

/// x or x  →  x, and so for `and`, maxima and minima. Keras joins a mask with itself at each residual sum.
pub fn same_operands(g: &Graph, root: Value) -> Option<Edit> {
    use BinaryFn::*;
    let (&Binary { function: And | Or | Max | Min, activation: Activation::None }, [x, y]) = g.def::<Binary>(root)?
    else {
        return None;
    };
    require!(x == y);
    replace_with(x)
}
