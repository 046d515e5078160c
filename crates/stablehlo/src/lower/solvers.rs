//! Factorisations and triangular systems, as operators and as the LAPACK calls that JAX makes for a CPU.

use litemill_ir::Attrs;
use litemill_ir::idioms::{arg_max, outputs, rank_from, repeat, sum, widen};
use litemill_ir::matrices::*;

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("cholesky", |cx| {
        let ([x], is_lower) = (cx.operands()?, cx.attr_or_default("lower")?);
        factor(cx, x, is_lower)
    }),
    op("triangular_solve", |cx| {
        let turn: Name = cx.attr("transpose_a")?;
        let system = Triangular {
            is_left: cx.attr("left_side")?,
            is_lower: cx.attr("lower")?,
            has_unit_diagonal: cx.attr("unit_diagonal")?,
            is_transposed: &*turn != "NO_TRANSPOSE",
            is_conjugated: &*turn == "ADJOINT",
        };
        cx.operands().and_then(|operands| system.solve(cx, operands))
    }),
];

fn factor(b: &mut Builder, x: Value, is_lower: bool) -> Result<Value> {
    let turned = |b: &mut Builder, x| if is_lower { Ok(x) } else { adjoint(b, x) };
    let lower = turned(b, x).and_then(|x| cholesky(b, x))?;
    turned(b, lower)
}

fn transposed(b: &mut Builder, x: Value) -> Result<Value> {
    let rank = rank_from(b, x, 2)?;
    b.move_axis(x, rank - 1, rank - 2)
}

/// How a triangular matrix stands in a system of equations.
struct Triangular {
    is_left: bool,
    is_lower: bool,
    has_unit_diagonal: bool,
    is_transposed: bool,
    is_conjugated: bool,
}

impl Triangular {
    fn solve(&self, b: &mut Builder, [mut x, right]: [Value; 2]) -> Result<Value> {
        // A system on the right is the transpose of one on the left.
        let turns = self.is_transposed == self.is_left;
        let [rows, columns] = coordinates(b, x)?;
        if self.has_unit_diagonal {
            x = b.emit(rows.equal(columns).select(1, x))?;
        }
        if self.is_conjugated {
            x = b.emit(x.conj())?;
        }
        let x = if turns { transposed(b, x)? } else { x };
        let sided = |b: &mut Builder, y| if self.is_left { Ok(y) } else { transposed(b, y) };
        let solution = sided(b, right).and_then(|right| substitute(b, x, right, self.is_lower != turns))?;
        sided(b, solution)
    }
}

/// The results of the custom call `target`, if it is a routine of LAPACK's that has a builtin form.
pub(super) fn lapack(cx: &mut Cx, target: &str) -> Option<Result<Values>> {
    let lower = match target.strip_prefix("lapack_")?.strip_suffix("_ffi")?.get(1..)? {
        "potrf" => positive_definite,
        "trsm" => triangular,
        "getrf" => pivoted,
        "geqrf" => |cx: &mut Cx| cx.operands().and_then(|[x]| reflections(cx, x)).and_then(outputs),
        "orgqr" => |cx: &mut Cx| {
            let found = cx.operands()?;
            let [_, width] = matrix_sizes(cx, found[0])?;
            outputs([orthogonal(cx, found, width)?])
        },
        _ => return None,
    };
    Some(lower(cx))
}

/// LAPACK takes its options as letters.
fn letter(cx: &Cx, name: &str) -> Result<u8> {
    let holder =
        if cx.attributes.get("mhlo.backend_config").is_some() { "mhlo.backend_config" } else { "backend_config" };
    Ok(cx.attr::<Attrs>(holder)?.required::<i64>(name)? as u8)
}

fn triangular(cx: &mut Cx) -> Result<Values> {
    let inputs = cx.inputs.clone();
    let [x, right, ref scale @ ..] = inputs[..] else { bail!("expected two operands") };
    let system = Triangular {
        is_left: letter(cx, "side")? == b'L',
        is_lower: letter(cx, "uplo")? == b'L',
        has_unit_diagonal: letter(cx, "diag")? == b'U',
        is_transposed: letter(cx, "trans_x")? != b'N',
        is_conjugated: letter(cx, "trans_x")? == b'C',
    };
    let right = cx.emit(scale.iter().fold(right.into(), |right: Expr, &scale| right * scale))?;
    outputs([system.solve(cx, [x, right])?])
}

/// LAPACK's status for each matrix: the number, from 1, of the first element of its diagonal that `fails`, or 0.
fn status(b: &mut Builder, x: Value, fails: fn(Value) -> Expr) -> Result<Value> {
    let ([rows, columns], last) = (coordinates(b, x)?, rank_from(b, x, 2)? - 1);
    let diagonal = sum(b, rows.equal(columns).select(x, 0), last)?;
    let fails = b.emit(fails(diagonal))?;
    let (first, any) = (arg_max(b, fails, last - 1)?, b.reduce(Reduction::Any, fails, [last - 1], false)?);
    b.emit(any.select(first + 1, 0))
}

fn positive_definite(cx: &mut Cx) -> Result<Values> {
    let ([x], is_lower) = (cx.operands()?, letter(cx, "uplo")? == b'L');
    let factor = factor(cx, x, is_lower)?;
    outputs([factor, status(cx, factor, |pivot| !pivot.real().greater(0.0))?])
}

/// LAPACK gives the row that each row was swapped with in turn, counting from 1, in place of the rows' order.
fn pivoted(cx: &mut Cx) -> Result<Values> {
    let [x] = cx.operands()?;
    let axis = rank_from(cx, x, 2)? - 2;
    let count = cx.emit(x.size(axis).minimum(x.size(axis + 1)))?;
    let ([factors, order, _], numbers) = (eliminate(cx, x)?, cx.iota(x.size(axis))?);
    let start = cx.broadcast_like(numbers, order)?;
    let [_, swaps] = repeat(cx, count, [start, start], |b, k, [current, swaps]| {
        let at = widen(b, k, 1)?;
        let (wanted, displaced) = (b.gather(order, at, axis)?, b.gather(current, at, axis)?);
        let place = arg_max(b, current.equal(wanted), axis).and_then(|place| widen(b, place, axis + 1))?;
        let next = numbers.equal(k).select(wanted, numbers.equal(place).select(displaced, current));
        Ok([b.emit(next)?, b.emit(numbers.equal(k).select(place + 1, swaps))?])
    })?;
    let (swaps, top) = (cx.slice_axis(swaps, axis, 0, count, 1)?, cx.slice_axis(factors, axis, 0, count, 1)?);
    outputs([factors, swaps, status(cx, top, |pivot| pivot.equal(0))?])
}
