//! Regions that are written for scalars, such as reducers and comparators: recognised, or applied to whole tensors.

use litemill_ir::{Attrs, Graph, Translate};
use litemill_mlir::stablehlo::bare_name;

use super::Lowerer;
use super::prelude::*;

/// Makes one list of values of two, element by element.
pub(super) type Join<'a> = dyn FnMut(&mut Builder, &[Value], &[Value]) -> Result<Values> + 'a;

/// The name, attributes and operands of the source operation that computes `value`.
pub(super) fn source_of(g: &Graph, value: Value) -> Option<(&str, &Attrs, Values)> {
    let (op, operands) = g.def::<Foreign>(value)?;
    Some((bare_name(&op.name)?, &op.attributes, operands))
}

/// The core reduction that result `at` of `region` is, of its own two arguments alone.
pub(super) fn reduction_of(g: &Graph, region: Region, at: usize) -> Option<Reduction> {
    let (results, arguments) = (g.yielded(region), g.arguments(region));
    let (name, _, operands) = source_of(g, *results.get(at)?)?;
    let own = [*arguments.get(at)?, *arguments.get(results.len() + at)?];
    if !operands.iter().copied().sorted().eq(own) {
        return None;
    }
    let ty = g.ty(own[0]);
    Some(match (name, ty.is_tensor() && ty.dtype == DType::Bool) {
        ("add" | "or" | "maximum", true) => Reduction::Any,
        ("multiply" | "and" | "minimum", true) => Reduction::All,
        ("add", _) => Reduction::Sum,
        ("multiply", _) => Reduction::Prod,
        ("maximum", _) if !ty.dtype.is_complex() => Reduction::Max,
        ("minimum", _) if !ty.dtype.is_complex() => Reduction::Min,
        _ => return None,
    })
}

/// The core reduction of each result, if all have one.
pub(super) fn reductions_of(g: &Graph, region: Region) -> Option<Vec<Reduction>> {
    (0..g.yielded(region).len()).map(|at| reduction_of(g, region, at)).collect()
}

/// Whether joining anything with the scalar `x` leaves it as it is.
pub(super) fn is_neutral(g: &Graph, reduction: Reduction, x: Value) -> bool {
    let range = g.dtype(x).integer_range();
    let is_end = |end: fn((i128, i128)) -> i128, infinity: f64| match range {
        Some(range) => g.ints(x) == Some(vec![end(range) as i64]),
        None => g.splat(x) == Some(infinity),
    };
    match reduction {
        Reduction::Max => is_end(|range| range.0, f64::NEG_INFINITY),
        Reduction::Min => is_end(|range| range.1, f64::INFINITY),
        Reduction::Prod | Reduction::All => g.splat(x) == Some(1.0),
        _ => g.splat(x) == Some(0.0),
    }
}

/// Joins two tensors element by element, as `reduction` does.
pub(super) fn joined(reduction: Reduction, x: Value, y: Value) -> Expr {
    match reduction {
        Reduction::Prod => x * y,
        Reduction::Max => x.maximum(y),
        Reduction::Min => x.minimum(y),
        Reduction::All => x & y,
        Reduction::Any => x | y,
        Reduction::Sum | Reduction::Mean => x + y,
    }
}

/// Gives each of `values` the type of the argument of `region` at its place, which may be wider.
pub(super) fn promoted(b: &mut Builder, region: Region, values: &[Value]) -> Result<Values> {
    let types = b.general_types(b.arguments(region));
    ensure!(types.len() == 2 * values.len(), "its region must take {} arguments", 2 * values.len());
    ensure!(b.yielded(region).len() == values.len(), "its region must give {} results", values.len());
    values.iter().zip(types).map(|(&x, ty)| if ty.is_tensor() { b.cast(x, ty.dtype) } else { Ok(x) }).collect()
}

impl Lowerer<'_> {
    /// Applies `region` at each place of `arguments`, which broadcast. A result has the shape of those that it uses.
    pub(super) fn vectorised(&mut self, b: &mut Builder, region: Region, arguments: &[Value]) -> Result<Values> {
        let parameters = b.general_types(b.arguments(region));
        let stored = arguments.iter().zip(&parameters).map(|(&x, ty)| super::quantized::store(b, x, ty));
        let stored = stored.collect::<Result<Values>>()?;
        let outer = std::mem::replace(&mut self.is_vectorised, true);
        let results = self.region(b, region, &stored);
        self.is_vectorised = outer;
        let types = b.general_types(b.yielded(region));
        results?.into_iter().zip(types).map(|(x, ty)| super::quantized::load(b, x, &ty)).collect()
    }

    /// Applies a reducer to `left` and `right`, and gives results of the shape of `left`.
    pub(super) fn join(&mut self, b: &mut Builder, region: Region, left: &[Value], right: &[Value]) -> Result<Values> {
        let results = self.vectorised(b, region, &[left, right].concat())?;
        results.into_iter().zip(left).map(|(result, &model)| b.broadcast_like(result, model)).collect()
    }
}

/// Joins the scalars `initial` and then the elements of `inputs` along `axes`, in their order.
pub(super) fn fold_axes(
    b: &mut Builder,
    inputs: &[Value],
    initial: &[Value],
    axes: &[usize],
    join: &mut Join,
) -> Result<Values> {
    let model = inputs[0];
    let kept = litemill_ir::other_axes(b.known_rank(model)?, axes)?;
    let (count, sizes) =
        (Expr::product(axes.iter().map(|&axis| model.size(axis))), kept.iter().map(|&axis| model.size(axis)));
    let (sizes, order) = (sizes.collect_vec(), [axes, &kept].concat());
    let shape = b.vector([exprs![count.clone()], sizes.clone()].concat())?;
    let mut rows = map(b, inputs, |b, x| b.transpose(x, order.clone()).and_then(|x| b.reshape(x, shape)))?;
    let initial = map(b, initial, |b, x| b.broadcast(x, &sizes[..]))?;
    // In half precision the order of joining shows, so it is XLA's: one element after another.
    let is_coarse = matches!(b.dtype(model), DType::F16 | DType::BF16);
    let Some(mut count) = count.fixed(b).filter(|&count| count == 0 || !is_coarse) else {
        let count = b.emit(count)?;
        return b.for_loop(count, &initial, |b, at, sofar| {
            let next = map(b, &rows, |b, x| b.gather(x, at, 0))?;
            join(b, sofar, &next)
        });
    };
    // Neighbours are joined until one row is left. An odd one out waits for the end, where it belongs.
    let mut waiting = Vec::new();
    while count > 0 {
        if count % 2 == 1 {
            let last = b.emit(count - 1)?;
            waiting.push(map(b, &rows, |b, x| b.gather(x, last, 0))?);
        }
        count /= 2;
        if count > 0 {
            let [left, right] = [0, 1].map(|first| map(b, &rows, |b, x| b.slice_axis(x, 0, first, 2 * count, 2)));
            rows = join(b, &left?, &right?)?;
        }
    }
    waiting.iter().rev().try_fold(initial, |sofar, next| join(b, &sofar, next))
}

/// Builds one value from each of `values`.
pub(super) fn map(
    b: &mut Builder,
    values: &[Value],
    mut build: impl FnMut(&mut Builder, Value) -> Result<Value>,
) -> Result<Values> {
    values.iter().map(|&x| build(b, x)).collect()
}
