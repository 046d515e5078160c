//! Reductions over whole axes, and the batch norms that are made of them.

use litemill_ir::{Graph, Node, OpKind, Tensor, other_axes};

use super::prelude::*;
use super::regions::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("reduce", |cx| {
        let ([region], axes) = (cx.bodies()?, cx.attr::<Vec<usize>>("dimensions")?);
        let [inputs, initial] = inputs_and_initial(cx, region)?;
        match arg_reduce(cx, region, &inputs, &initial, &axes)? {
            Some(results) => Ok(results),
            None => reduce(cx, region, &inputs, &initial, &axes.into_iter().sorted().collect_vec()),
        }
    }),
    op("map", |cx| {
        let [region] = cx.bodies()?;
        let results = cx.lowerer.vectorised(&mut cx.b, region, &cx.inputs)?;
        let (&[result], Some(&model)) = (&results[..], cx.inputs.first()) else { bail!("expected one result") };
        cx.broadcast_like(result, model)
    }),
    op("batch_norm_inference", |cx| {
        let [x, scale, offset, mean, variance] = cx.operands()?;
        normalise(cx, x, [scale, offset, mean, variance])
    }),
    op_many("batch_norm_training", |cx| {
        let [x, scale, offset] = cx.operands()?;
        let mean = per_feature(cx, Reduction::Mean, x.into(), x)?;
        let centred = x - along_features(cx, mean, x)?;
        let variance = per_feature(cx, Reduction::Mean, centred.square(), x)?;
        Ok([normalise(cx, x, [scale, offset, mean, variance])?, mean, variance][..].into())
    }),
    op_many("batch_norm_grad", batch_norm_gradient),
];

/// The two halves of the operands, in the types that `region` takes.
pub(super) fn inputs_and_initial(cx: &mut Cx, region: Region) -> Result<[Values; 2]> {
    let operands = cx.inputs.clone();
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    ensure!(!inputs.is_empty(), "it has no input");
    Ok([promoted(cx, region, inputs)?, promoted(cx, region, initial)?])
}

pub(super) fn reduce(
    cx: &mut Cx,
    region: Region,
    inputs: &[Value],
    initial: &[Value],
    axes: &[usize],
) -> Result<Values> {
    let Some(reductions) = reductions_of(cx, region) else {
        return fold_axes(&mut cx.b, inputs, initial, axes, &mut |b, left, right| {
            cx.lowerer.join(b, region, left, right)
        });
    };
    let one = |(reduction, &x, &initial)| {
        let mut total = cx.reduce(reduction, x, axes.iter().copied(), false)?;
        if may_drop_nan(cx, reduction, x) && !steadies_exponential(cx, cx.node) {
            let is_nan = cx.emit(x.not_equal(x))?;
            let has_nan = cx.reduce(Reduction::Any, is_nan, axes.iter().copied(), false)?;
            total = cx.emit(has_nan.select(f64::NAN, total))?;
        }
        with_initial(cx, reduction, total, initial)
    };
    itertools::izip!(reductions, inputs, initial).map(one).collect()
}

/// Whether the runtime's kernel for this `reduction` of `x` may pass over a NaN, which the specification spreads.
pub(super) fn may_drop_nan(g: &Graph, reduction: Reduction, x: Value) -> bool {
    matches!(reduction, Reduction::Max | Reduction::Min) && g.dtype(x).is_float()
}

/// Whether the source `node` is the maximum that a softmax subtracts before its exponential. That must stay plain to
/// be recognised, and a NaN reaches the sum of the exponentials without it.
fn steadies_exponential(g: &Graph, node: Node) -> bool {
    const MAX_STEPS: usize = 32;
    let users = |value: Value| g.uses(value).iter().take(MAX_STEPS).flat_map(|usage| g.results(usage.node).first());
    let name = |value: Value| source_of(g, value).map_or("", |(name, ..)| name);
    let mut pending = g.results(node).to_vec();
    for _ in 0..MAX_STEPS {
        for &user in pending.pop().into_iter().flat_map(users) {
            match name(user).trim_start_matches("dynamic_") {
                "subtract" if users(user).any(|&next| name(next) == "exponential") => return true,
                "broadcast_in_dim" | "reshape" | "transpose" | "maximum" | "convert" => pending.push(user),
                _ => {}
            }
        }
    }
    false
}

pub(super) fn with_initial(b: &mut Builder, reduction: Reduction, total: Value, initial: Value) -> Result<Value> {
    if is_neutral(b, reduction, initial) { Ok(total) } else { b.emit(joined(reduction, total, initial)) }
}

/// An extreme with its first index, if that is what a reduction of values and an iota comes to.
fn arg_reduce(
    cx: &mut Cx,
    region: Region,
    inputs: &[Value],
    initial: &[Value],
    axes: &[usize],
) -> Result<Option<Values>> {
    let (&[x, indices], &[start, first_index], &[axis]) = (inputs, initial, axes) else { return Ok(None) };
    let (dtype, index_type) = (cx.dtype(x), cx.dtype(indices));
    let is_candidate = cx.lowerer.iotas.get(&indices) == Some(&axis)
        && cx.splat(first_index) == Some(0.0)
        && matches!(index_type, DType::I32 | DType::I64 | DType::U32)
        && cx.size(x, axis) != Some(0)
        && (dtype.is_float() || dtype.is_integer())
        && only_chooses(cx, region);
    let extremes = [(Extremum::Max, Reduction::Max), (Extremum::Min, Reduction::Min)];
    let found = extremes.into_iter().find(|&(_, reduction)| is_candidate && is_neutral(cx, reduction, start));
    let Some((extremum, reduction)) = found else { return Ok(None) };
    if !picks_first_extreme(cx, region, extremum, [dtype, index_type])? {
        return Ok(None);
    }
    let mut index = cx.apply(ArgReduce { extremum, axis, dtype: DType::I32 }, &[x])?;
    let mut extreme = cx.reduce(reduction, x, [axis], false)?;
    if dtype.is_float() {
        // The runtime passes over a NaN, which wins here.
        let is_nan = cx.emit(x.not_equal(x))?;
        let first_nan = cx.apply(ArgReduce { extremum: Extremum::Max, axis, dtype: DType::I32 }, &[is_nan])?;
        let has_nan = cx.reduce(Reduction::Any, is_nan, [axis], false)?;
        index = cx.emit(has_nan.select(first_nan, index))?;
        extreme = cx.emit(has_nan.select(f64::NAN, extreme))?;
    }
    Ok(Some([extreme, cx.cast(index, index_type)?][..].into()))
}

/// Whether `region` only compares its arguments and chooses among them, so that nothing but their order matters.
fn only_chooses(g: &Graph, region: Region) -> bool {
    let chooses = |result| match source_of(g, result) {
        Some(("compare", attributes, _)) => {
            attributes.optional::<Name>("compare_type") != Ok(Some("TOTALORDER".into()))
        }
        Some((name, ..)) => matches!(name, "select" | "and" | "or" | "not" | "maximum" | "minimum"),
        None => false,
    };
    g.nodes(region).all(|node| {
        g.operands(node).iter().all(|&operand| g.region_of(operand) == Some(region))
            && (g.kind(node) == OpKind::Yield || g.results(node).first().copied().is_some_and(chooses))
    })
}

/// Tries `region` on every order that two values and their indices can be in. However it is spelled, it must take NaN
/// before the extreme, and the earlier of equals. Of two NaNs, the one on the left is the earlier.
fn picks_first_extreme(
    cx: &mut Cx,
    region: Region,
    extremum: Extremum,
    [dtype, index_type]: [DType; 2],
) -> Result<bool> {
    let numbers = &[2.0, 3.0, f64::NAN][..if dtype.is_float() { 3 } else { 2 }];
    let cases = itertools::iproduct!(numbers, numbers, [0.0, 1.0]).map(|(&x, &y, at)| [x, at, y, 1.0 - at]);
    let cases = cases.filter(|[x, at, y, _]| !(x.is_nan() && y.is_nan() && *at == 1.0)).collect_vec();
    let mut arguments = Values::new();
    for (slot, dtype) in [dtype, index_type, dtype, index_type].into_iter().enumerate() {
        arguments.push(cx.tensor(Tensor::from_f64s(dtype, &[cases.len()], cases.iter().map(|case| case[slot]))?));
    }
    let results = cx.lowerer.vectorised(&mut cx.b, region, &arguments)?;
    let (values, indices) = (cx.evaluate(results[0])?.to_f64s()?, cx.evaluate(results[1])?.to_f64s()?);
    Ok(values.len() == cases.len()
        && indices.len() == cases.len()
        && itertools::izip!(cases, values, indices).all(|([x, i, y, j], value, index)| {
            let is_better = if extremum == Extremum::Max { x > y } else { x < y };
            let (best, at) = if x.is_nan() || is_better || x == y && i < j { (x, i) } else { (y, j) };
            index == at && (value == best || value.is_nan() && best.is_nan())
        }))
}

/// A vector with one element for each feature of `x`, ready to broadcast against it.
fn along_features(cx: &mut Cx, vector: Value, x: Value) -> Result<Value> {
    let (axis, rank) = (cx.attr("feature_index")?, cx.known_rank(x)?);
    super::layout::align(cx, vector, &[axis], rank)
}

/// Reduces `terms`, which have the shape of `x`, over all axes but the features'.
fn per_feature(cx: &mut Cx, reduction: Reduction, terms: Expr, x: Value) -> Result<Value> {
    let (axes, terms) = (other_axes(cx.known_rank(x)?, &[cx.attr("feature_index")?])?, cx.emit(terms)?);
    cx.reduce(reduction, terms, axes, false)
}

fn normalise(cx: &mut Cx, x: Value, vectors: [Value; 4]) -> Result<Value> {
    let epsilon: f64 = cx.attr("epsilon")?;
    let [scale, offset, mean, variance] = vectors.map(|vector| along_features(cx, vector, x));
    cx.emit((x - mean?) * (scale? / (variance? + epsilon).sqrt()) + offset?)
}

fn batch_norm_gradient(cx: &mut Cx) -> Result<Values> {
    let ([x, scale, mean, variance, gradient], epsilon) = (cx.operands()?, cx.attr::<f64>("epsilon")?);
    let [scale, mean, variance] = [scale, mean, variance].map(|vector| along_features(cx, vector, x));
    let deviation = cx.emit((variance? + epsilon).sqrt())?;
    let normal = cx.emit((x - mean?) / deviation)?;
    let [drift, stretch] = [gradient.into(), gradient * normal]
        .map(|terms| per_feature(cx, Reduction::Mean, terms, x).and_then(|mean| along_features(cx, mean, x)));
    let of_input = cx.emit((gradient - drift? - normal * stretch?) * (scale? / deviation))?;
    let [of_scale, of_offset] =
        [gradient * normal, gradient.into()].map(|terms| per_feature(cx, Reduction::Sum, terms, x));
    Ok([of_input, of_scale?, of_offset?][..].into())
}
