//! Finds what JAX spells out at such length that it is best known by its values: `erfc`, and a bilinear resize.
//!
//! This happens while lowering, since the optimiser would merge their parts with what surrounds them.

use litemill_ir::{Graph, Tensor, eval, require};
use rustc_hash::FxHashMap;

use super::prelude::*;

/// An approximation has at most this many operators, one after another.
const MAX_STEPS: usize = 128;

/// A larger matrix of a resize is left to be computed at run time.
const MAX_ELEMENTS: usize = 1 << 22;

/// The `x` of a polynomial approximation of `erfc(x)`, which is one of two `branches` as `|x| < 1` holds or not.
pub(super) fn erfc_argument(g: &Graph, condition: Value, branches: [Value; 2]) -> Option<Value> {
    let (_, [size, bound]) = g.def::<Compare>(condition).filter(|(op, _)| op.comparison == Comparison::Lt)?;
    let (_, [x]) = g.def::<Unary>(size).filter(|(op, _)| op.function == UnaryFn::Abs)?;
    require!(g.splat(bound) == Some(1.0) && g.dtype(x) == DType::F32);
    // A grid, and the far ends of both tails.
    let near = (-640..=640).map(|step| f64::from(step) / 64.0);
    let far = (4..128).flat_map(|power| [2f64.powi(power), -2f64.powi(power)]);
    let points = near.chain(far).chain([f64::INFINITY, f64::NEG_INFINITY]).collect_vec();
    let points = Tensor::from_f64s(DType::F32, &[points.len()], points).ok()?;
    let mut known = FxHashMap::from_iter([(x, points.clone())]);
    let operands = [condition, branches[0], branches[1]].map(|value| sampled(g, value, &mut known, 0));
    let values = |op: litemill_ir::Op, operands: &[Tensor]| eval::apply(&op, operands).ok()?.first()?.to_f64s().ok();
    let got = values(Select {}.into(), &operands.into_iter().collect::<Option<Vec<_>>>()?)?;
    let is_close = |(got, wanted): (f64, f64)| (got - wanted).abs() <= 2e-5 * wanted + f64::from(f32::MIN_POSITIVE);
    got.into_iter().zip(values(UnaryFn::Erfc.into(), &[points])?).all(is_close).then_some(x)
}

/// What `value` is at the `known` points, if it is a formula of those and of scalars. It may change its form only at
/// a few bounds, so that nothing hides between the points.
fn sampled(g: &Graph, value: Value, known: &mut FxHashMap<Value, Tensor>, depth: usize) -> Option<Tensor> {
    if let Some(tensor) = known.get(&value).or(g.constant(value).filter(|tensor| tensor.rank() == 0)) {
        return Some(tensor.clone());
    }
    let node = g.node_of(value).filter(|&node| g.kind(node).is_elementwise() && depth.max(known.len()) < MAX_STEPS)?;
    if let Some((compare, [_, bound])) = g.get::<Compare>(node) {
        require!(compare.comparison == Comparison::Lt && g.splat(bound).is_some_and(|n| n.fract() == 0.0 || n < -80.0));
    }
    let operands = g.operands(node).iter().map(|&operand| sampled(g, operand, known, depth + 1));
    let tensor = eval::apply(g.op(node), &operands.collect::<Option<Vec<_>>>()?).ok()?.pop()?;
    known.insert(value, tensor.clone());
    Some(tensor)
}

/// The operands of a product, with the matrix of a resize computed now. It is made from a few numbers, so folding
/// would leave its forty operators to every run.
pub(super) fn with_stored_weights(b: &mut Builder, operands: [Value; 2]) -> [Value; 2] {
    let has_image = operands.iter().any(|&x| b.rank(x) > Some(2));
    operands.map(|x| {
        let is_small = b.rank(x) == Some(2) && b.shape(x).element_count().is_some_and(|count| count <= MAX_ELEMENTS);
        if has_image && is_small && b.def::<Select>(x).is_some() { b.force_constant(x).unwrap_or(x) } else { x }
    })
}

/// The product of an image and a matrix that interpolates its rows or columns, as a resize along that axis.
pub(super) fn resize(b: &mut Builder, operands: [Value; 2], summed: &[Vec<usize>; 2]) -> Option<Result<Value>> {
    const BILINEAR: Resize = Resize { interpolation: Interpolation::Bilinear, sampling: Sampling::HalfPixel };
    let side = (0..2).find(|&side| b.rank(operands[side]) == Some(4) && b.rank(operands[1 - side]) == Some(2))?;
    let (x, matrix, &[turned_axis], &[0]) =
        (operands[side], operands[1 - side], &summed[side][..], &summed[1 - side][..])
    else {
        return None;
    };
    // The first of two such products leaves the image transposed.
    let (image, order) =
        b.def::<Transpose>(x).map_or((x, vec![0, 1, 2, 3]), |(op, [image])| (image, op.permutation.clone()));
    let (axis, [from, to]) = (*order.get(turned_axis)?, b.sizes(matrix)?[..].try_into().ok()?);
    require!(matches!(axis, 1 | 2) && b.dtype(x) == DType::F32 && b.size(image, axis) == Some(from) && from != to);
    require!(
        (1..=MAX_ELEMENTS).contains(&from.checked_mul(to)?)
            && (b.is_const(matrix) || b.def::<Select>(matrix).is_some())
    );
    let weight = |at: usize| {
        let place = (((at % to) as f64 + 0.5) * from as f64 / to as f64 - 0.5).clamp(0.0, from as f64 - 1.0);
        (1.0 - (place - (at / to) as f64).abs()).max(0.0)
    };
    // Both JAX and the runtime find the places in float32.
    let slack = 4.0 * f64::from(f32::EPSILON) * from as f64;
    let weights = b.evaluate(matrix).ok()?.to_f64s().ok()?;
    require!(weights.into_iter().enumerate().all(|(at, given)| (given - weight(at)).abs() <= slack));

    let mut size = [image.size(1), image.size(2)];
    size[axis - 1] = to.into();
    let earlier =
        b.def::<Resize>(image).filter(|&(op, [source, _])| *op == BILINEAR && b.size(source, axis) == Some(from));
    let source = earlier.map_or(image, |(_, [source, _])| source);
    let mut order = order.into_iter().filter(|&own| own != axis).collect_vec();
    order.insert(if side == 0 { 3 } else { 0 }, axis);
    Some(b.vector(size).and_then(|size| b.apply(BILINEAR, &[source, size])).and_then(|y| b.transpose(y, order)))
}
