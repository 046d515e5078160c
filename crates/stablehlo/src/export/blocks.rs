//! Neural-network blocks and random numbers, spelled out in simpler operators.

use litemill_ir::idioms::{arg_max, outputs};
use litemill_passes::decompose::{Slide, normalize};

use super::prelude::*;
use super::reductions::reduce_window;

pub(super) fn random(b: &mut Builder, distribution: Distribution, shape: Value, ty: &Type) -> Result<Value> {
    let sizes = result_sizes(b, shape, ty).and_then(|sizes| b.vector(sizes))?;
    let operands = [b.scalar(ty.dtype, 0.0)?, b.scalar(ty.dtype, 1.0)?, b.cast(sizes, DType::I64)?];
    hlo(b, "rng", &operands, attrs![rng_distribution: Name::from(distribution.to_string().to_uppercase())], ty)
}

/// The class whose logit is greatest after Gumbel noise is added.
pub(super) fn multinomial(b: &mut Builder, op: &Multinomial, logits: Value, count: Value) -> Result<Value> {
    let shape = b.vector(exprs![logits.size(0), count, logits.size(1)])?;
    let uniform = Random { distribution: Distribution::Uniform, dtype: DType::F32, seed: op.seed, seed2: op.seed2 };
    let (uniform, logits) = (b.apply(uniform, &[shape])?, b.expand_dims(logits, [1])?);
    let classes = arg_max(b, logits.cast(DType::F32) - (-uniform.log()).log(), 2)?;
    b.cast(classes, op.dtype)
}

pub(super) fn softmax(b: &mut Builder, x: Value, log: bool) -> Result<Value> {
    let last = [b.known_rank(x)? - 1];
    let greatest = b.reduce(Reduction::Max, x, last, true)?;
    let shifted = b.emit(x - greatest)?;
    let powers = b.emit(shifted.exp())?;
    let total = b.reduce(Reduction::Sum, powers, last, true)?;
    b.emit(if log { shifted - total.log() } else { powers / total })
}

pub(super) fn lrn(b: &mut Builder, op: &Lrn, x: Value) -> Result<Value> {
    let (last, squares) = (b.known_rank(x)? - 1, b.emit(x * x)?);
    let radius = op.radius.min(b.size(x, last).unwrap_or(usize::MAX));
    let slide = Slide { size: 2 * radius + 1, stride: 1, dilation: 1 };
    let sums = reduce_window(b, Reduction::Sum, squares, last, &[slide], &[[radius; 2]])?;
    b.emit(x / (sums * op.alpha.0 + op.bias.0).pow(op.beta.0))
}

/// Columns first, and with coordinates in float32, as TensorFlow does.
pub(super) fn resize(b: &mut Builder, op: &Resize, x: Value, size: Value) -> Result<Value> {
    let (dtype, is_nearest) = (b.dtype(x), op.interpolation == Interpolation::Nearest);
    let offset = if op.sampling == Sampling::HalfPixel { 0.5 } else { 0.0 };
    let mut image = if is_nearest { x } else { b.cast(x, DType::F32)? };
    for (axis, to) in izip!(1..3, entries(b, size)?).rev() {
        let corner = if op.sampling == Sampling::AlignCorners { (to.clone() - 1).minimum(1) } else { Expr::Int(0) };
        let scale = (x.size(axis) - corner.clone()).cast(DType::F32) / (to.clone() - corner).cast(DType::F32);
        let at = b.iota(to)?;
        let position = b.emit((at.cast(DType::F32) + offset) * scale)?;
        let pixels = move |b: &mut Builder, position: Expr| {
            let sources = b.emit(position.cast(DType::I32).maximum(0).minimum(x.size(axis) - 1))?;
            b.gather(image, sources, axis)
        };
        image = if is_nearest {
            pixels(b, if op.sampling == Sampling::AlignCorners { position + 0.5 } else { position.into() })?
        } else {
            let position = b.emit(position - offset)?;
            let share = b.emit(position - position.floor()).and_then(|share| along(b, share, axis, 4))?;
            let (first, second) = (pixels(b, position.floor())?, pixels(b, position.ceil())?);
            b.emit(first + (second - first) * share)?
        };
    }
    b.cast(image, dtype)
}

/// A loop that computes what [`litemill_ir::kernels::lstm`] does.
pub(super) fn lstm(b: &mut Builder, op: &Lstm, operands: &[Value]) -> Result<Values> {
    const EPSILON: f64 = 1e-8;
    let &[x, hidden, cell, input, recurrent, bias, projection, scales] = operands else { bail!("expected 8 operands") };
    let (dtype, cells) = (b.dtype(x), b.known_size(cell, 1)?);
    let (gates, zero) = (b.known_size(bias, 0)? / cells.max(1), b.zero(dtype)?);
    let product = |b: &mut Builder, x, w| b.apply(Dense { activation: Activation::None }, &[x, w, zero]);
    let (steps, projected) = (b.emit(x.size(0))?, product(b, x, input)?);
    let all = b.full(dtype, 0.0, exprs![steps, x.size(1), hidden.size(1)])?;
    let last = b.for_loop(steps, &[all, cell, hidden], |b, step, carried| {
        let (row, fed_back) = (b.gather(projected, step, 0)?, product(b, carried[2], recurrent)?);
        let mut sums = b.emit(row + fed_back)?;
        if b.size(scales, 0) != Some(0) {
            let apart = b.reshape(sums, exprs![sums.size(0), gates, cells])?;
            let normal = normalize(b, apart, NormKind::Layer, EPSILON).and_then(|it| b.reshape_like(it, sums))?;
            sums = b.emit(normal * scales)?;
        }
        let sums = b.emit(sums + bias).and_then(|sums| b.split(sums, 1, gates))?;
        let forget = b.emit(sums[gates - 3].sigmoid())?;
        let admitted = if gates == 4 { sums[0].sigmoid() } else { 1.0 - forget };
        let (cell, clip) = (forget * carried[1] + admitted * sums[gates - 2].tanh(), op.cell_clip.0);
        let cell = b.emit(if clip > 0.0 { cell.clamped(-clip, clip) } else { cell })?;
        let hidden = b.emit(sums[gates - 1].sigmoid() * cell.tanh())?;
        let hidden = if b.size(projection, 0) == Some(0) { hidden } else { product(b, hidden, projection)? };
        let row = b.expand_dims(hidden, [0])?;
        outputs([b.update_slice(carried[0], row, exprs![step, 0, 0])?, cell, hidden])
    })?;
    Ok(last[..2].into())
}

/// Each trip keeps the best box that is left, and drops or weakens those that it overlaps.
pub(super) fn nms(b: &mut Builder, operands: &[Value]) -> Result<Values> {
    const DROPPED: f64 = f64::NEG_INFINITY;
    let &[boxes, scores, limit, most_overlap, least_score, sigma] = operands else { bail!("expected 6 operands") };
    let (dtype, limit) = (b.dtype(scores), b.cast(limit, DType::I32)?);
    // A spare box is the best once none is left.
    let (boxes, dropped) = (b.pad_axis(boxes, 0, 0, 1)?, b.scalar(dtype, DROPPED)?);
    let live =
        b.emit(scores.greater(least_score).select(scores, DROPPED)).and_then(|it| b.pad(it, [[0, 1]], dropped))?;
    let (first, second) = (b.slice_axis(boxes, 1, 0, 2, 1)?, b.slice_axis(boxes, 1, 2, 4, 1)?);
    let (low, high) = (b.emit(first.minimum(second))?, b.emit(first.maximum(second))?);
    let area = |b: &mut Builder, sides: Expr| {
        b.emit(sides.maximum(0.0)).and_then(|sides| b.reduce(Reduction::Prod, sides, [1], false))
    };
    let (areas, numbers, places) = (area(b, high - low)?, b.iota(live.size(0))?, b.iota(limit)?);
    let initial = [b.full(DType::I32, 0.0, [limit])?, b.full(dtype, 0.0, [limit])?, b.emit(0)?, live];
    let last = b.for_loop(limit, &initial, |b, trip, carried| {
        let best = arg_max(b, carried[3], 0)?;
        let (score, own_area) = (b.gather(carried[3], best, 0)?, b.gather(areas, best, 0)?);
        let (own_low, own_high) = (b.gather(low, best, 0)?, b.gather(high, best, 0)?);
        let shared = area(b, high.minimum(own_high) - low.maximum(own_low))?;
        let overlap = b.emit(shared.greater(0.0).select(shared / (areas + own_area - shared), 0.0))?;
        let weakened = carried[3] * (-0.5 / sigma * overlap * overlap).exp();
        let next =
            b.emit(sigma.greater(0.0).select(weakened, overlap.greater(most_overlap).select(DROPPED, carried[3])))?;
        let is_found = b.emit(score.greater(least_score))?;
        let is_set = b.emit(places.equal(trip) & is_found)?;
        outputs([
            b.emit(is_set.select(best, carried[0]))?,
            b.emit(is_set.select(score, carried[1]))?,
            b.emit(carried[2] + is_found.cast(DType::I32))?,
            b.emit((next.greater(least_score) & numbers.not_equal(best)).select(next, DROPPED))?,
        ])
    })?;
    Ok(last[..3].into())
}
