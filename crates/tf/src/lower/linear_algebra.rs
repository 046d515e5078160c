//! Inverses, determinants, factorisations and solvers.

use litemill_ir::matrices::*;

use super::idioms::*;
use super::prelude::*;

const PIVOTED: &str = "elimination with pivoting, in WHILE";
const REGULAR: &str = "a singular matrix gives infinities, not an error";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("MatrixInverse", PIVOTED, |cx| {
        let [x] = cx.take()?;
        let (x, b) = (adjoint_if_asked(cx, x)?, &mut cx.b);
        let identity = identity(b, x)?;
        let identity = b.broadcast_like(identity, x)?;
        solve(b, x, identity)
    })
    .limits(REGULAR),
    op("MatrixSolve", PIVOTED, |cx| {
        let [x, right] = cx.take()?;
        let x = adjoint_if_asked(cx, x)?;
        solve(cx, x, right)
    })
    .limits(REGULAR),
    op("MatrixTriangularSolve", "substitution, in WHILE", |cx| {
        let ([x, right], is_lower) = (cx.take()?, cx.attr_or("lower", true)? != cx.flag("adjoint")?);
        let x = adjoint_if_asked(cx, x)?;
        substitute(cx, x, right, is_lower)
    }),
    op("MatrixSolveLs", "the normal equations", least_squares).limits("`fast`, and fixed sizes"),
    op("MatrixDeterminant", PIVOTED, |cx| {
        let [x] = cx.take()?;
        let ([pivots, sign], axis) = (pivots(cx, x)?, cx.known_rank(x)? - 2);
        let product = cx.reduce(Reduction::Prod, pivots, [axis], false)?;
        cx.emit(product * sign)
    }),
    op_many("LogMatrixDeterminant", PIVOTED, |cx| {
        let [x] = cx.take()?;
        let ([pivots, sign], axis) = (pivots(cx, x)?, cx.known_rank(x)? - 2);
        let signs = cx.emit(pivots.sign())?;
        let product = cx.reduce(Reduction::Prod, signs, [axis], false)?;
        let log = sum(cx, pivots.abs().log(), axis)?;
        outputs([cx.emit(product * sign)?, cx.b.cast(log, cx.b.dtype(x))?])
    }),
    op_many("Lu", PIVOTED, |cx| {
        let [x] = cx.take()?;
        let [factors, order, _] = eliminate(cx, x)?;
        outputs([factors, cx.cast_to_attr(order, "output_idx_type", DType::I32)?])
    }),
    op("Cholesky", "elimination, in WHILE", |cx| cx.take().and_then(|[x]| cholesky(cx, x))),
    op_many("Qr", "Householder reflections, in WHILE", householder).limits("real numbers"),
    op("Cross", "GATHER, MUL, SUB", |cx| {
        let ([x, y], b) = (cx.take()?, &mut cx.b);
        let (axis, next) = (rank_from(b, x, 1)? - 1, b.vector([1, 2, 0])?);
        let rotated = x * b.gather(y, next, axis)? - b.gather(x, next, axis)? * y;
        let rotated = b.emit(rotated)?;
        b.gather(rotated, next, axis)
    }),
];

fn adjoint_if_asked(cx: &mut Cx, x: Value) -> Result<Value> {
    if cx.flag("adjoint")? { adjoint(cx, x) } else { Ok(x) }
}

/// The pivots of each matrix, and the sign that their product lacks to be its determinant.
fn pivots(b: &mut Builder, x: Value) -> Result<[Value; 2]> {
    let ([factors, _, sign], [rows, columns]) = (eliminate(b, x)?, coordinates(b, x)?);
    Ok([sum(b, rows.equal(columns).select(factors, 0), b.known_rank(x)? - 1)?, sign])
}

fn solve(b: &mut Builder, x: Value, right: Value) -> Result<Value> {
    let ([size, _], last) = (matrix_sizes(b, x)?, b.known_rank(x)? - 1);
    let both = b.concat(&[x, right], last)?;
    let [factors, ..] = eliminate(b, both)?;
    let sizes = b.vector([size, right.size(last)])?;
    let [upper, right] = b.apply_n(Split { axis: last, count: 2 }, &[factors, sizes])?;
    substitute(b, upper, right, false)
}

fn least_squares(cx: &mut Cx) -> Result<Value> {
    ensure!(cx.attr_or("fast", true)?, "only the `fast` method has a builtin form");
    let ([x, right, ridge], b) = (cx.take()?, &mut cx.b);
    let (rank, turned) = (rank_from(b, x, 2)?, adjoint(b, x)?);
    let is_tall = b.known_size(x, rank - 2)? >= b.known_size(x, rank - 1)?;
    let gram = if is_tall { b.matmul(turned, x)? } else { b.matmul(x, turned)? };
    let identity = identity(b, gram)?;
    let gram = b.emit(gram + identity * ridge.cast(b.dtype(x)))?;
    if is_tall {
        b.matmul(turned, right).and_then(|right| solve(b, gram, right))
    } else {
        solve(b, gram, right).and_then(|solution| b.matmul(turned, solution))
    }
}

fn householder(cx: &mut Cx) -> Result<Values> {
    let ([x], is_full, b) = (cx.take()?, cx.flag("full_matrices")?, &mut cx.b);
    let ([rows, columns], [height, width], found) = (coordinates(b, x)?, matrix_sizes(b, x)?, reflections(b, x)?);
    let (axis, kept) = (b.known_rank(x)? - 2, if is_full { height } else { height.minimum(width) });
    let r = b.emit(rows.greater(columns).select(0, found[0]))?;
    outputs([orthogonal(b, found, kept.clone())?, b.slice_axis(r, axis, 0, kept, 1)?])
}
