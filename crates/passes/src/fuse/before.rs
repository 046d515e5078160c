//! Work before a layer, moved into its weights and bias.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, Dim, Graph, Result, Value, require};

use super::layer::Layer;
use super::route::{Rearrangement, commutes_with_pooling};
use super::step::{MAX_SCALE, MAX_SHIFT, Step, is_moderate_scale};
use crate::axes::{constant_target, inverse, rebuilt};
use crate::constants::{as_vector, magnitude, magnitudes};
use crate::matching::*;

/// How many layers may share an input and still each take in a step on it.
const MAX_SHARERS: usize = 8;

/// Whether `x` would be unused once each layer that `accepts` has taken in the step that computes it.
fn feeds_only(g: &Graph, x: Value, accepts: impl Fn(&Layer) -> bool) -> bool {
    let is_taken = |node| {
        let layer = g.results(node).first().and_then(|&result| Layer::of(g, result));
        layer.is_some_and(|layer| layer.x == x && layer.owns_weights(g) && layer.groups(g).is_some() && accepts(&layer))
    };
    g.uses(x).len() <= MAX_SHARERS && g.uses(x).iter().all(|usage| is_taken(usage.node))
}

/// `value` as a step whose constant is one number for each channel.
fn channel_step(g: &Graph, value: Value) -> Option<(Value, Step)> {
    Step::of(g, value).filter(|&(x, step)| step.constant().is_none_or(|constant| is_per_channel(g, constant, x)))
}

/// layer(x * s, w, b)  →  layer(x, w * s, b)
pub fn scale_before_layer(g: &Graph, root: Value) -> Option<Edit> {
    let mut layer = Layer::of(g, root)?;
    let (x, step @ (Step::Scale(_) | Step::Negate)) = channel_step(g, layer.x)? else { return None };
    let most = step.constant().map_or(Some(1.0), |scale| magnitude(g, scale))?;
    require!(step.constant().is_none_or(|scale| is_moderate_scale(g, scale)));
    require!(feeds_only(g, layer.x, |_| true) && !step.may_break_tie(g, root));
    // Inside the weights, a large factor would be hidden from the rule that moves the shift next.
    if let Some((_, Step::Shift(shift))) = Step::of(g, x) {
        require!(magnitude(g, shift).is_some_and(|shift| shift > MAX_SHIFT || shift * most <= MAX_SHIFT));
    }
    replace(move |b| {
        let scale = step.constant().map_or_else(|| b.scalar(b.dtype(x), -1.0), Ok)?;
        layer.scale_inputs(b, scale)?;
        layer.x = x;
        layer.build(b)
    })
}

/// layer(x + c, w, b)  →  layer(x, w, b + layer(c, w)), if the layer reads no padding; so too for `(x + c) * s`.
pub fn shift_before_layer(g: &Graph, root: Value) -> Option<Edit> {
    let mut layer = Layer::of(g, root)?;
    let (shifted, scale) = match channel_step(g, layer.x)? {
        (shifted, Step::Scale(scale)) if g.has_one_use(shifted) => (shifted, Some(scale)),
        _ => (layer.x, None),
    };
    let (x, Step::Shift(shift)) = channel_step(g, shifted)? else { return None };
    let most = scale.map_or(Some(1.0), |scale| magnitude(g, scale))?;
    require!(scale.is_none_or(|scale| is_moderate_scale(g, scale)) && magnitude(g, shift)? * most <= MAX_SHIFT);
    require!(feeds_only(g, layer.x, |layer| layer.reads_no_padding(g)) && !feeds_step_function(g, root));
    replace(move |b| {
        let offset = scale.map_or(Ok(shift), |scale| b.emit(shift * scale))?;
        layer.shift_inputs(b, offset)?;
        if let Some(scale) = scale {
            layer.scale_inputs(b, scale)?;
        }
        layer.x = x;
        layer.build(b)
    })
}

/// conv(x * s + c, w)  →  conv(x + c / s, w * s), for a convolution whose padding keeps the shift out.
pub fn scale_past_shift(g: &Graph, root: Value) -> Option<Edit> {
    let mut layer = Layer::of(g, root)?;
    let (scaled, Step::Shift(shift)) = channel_step(g, layer.x)? else { return None };
    let (x, step @ Step::Scale(scale)) = channel_step(g, scaled)? else { return None };
    let (least, most) = magnitudes(g, scale)?;
    require!(least >= 1.0 / MAX_SCALE && most <= MAX_SCALE && magnitude(g, shift)? <= MAX_SHIFT);
    require!(g.has_one_use(scaled) && g.has_one_use(layer.x) && !step.may_break_tie(g, root));
    require!(feeds_only(g, layer.x, |layer| !layer.reads_no_padding(g)));
    replace(move |b| {
        layer.scale_inputs(b, scale)?;
        layer.x = b.emit(x + shift / scale)?;
        layer.build(b)
    })
}

/// pool(x * s + c)  →  pool(x) * s + c, which has fewer elements, and may meet a layer.
pub fn step_past_pool(g: &Graph, root: Value) -> Option<Edit> {
    let y = g.operands(g.node_of(root)?)[0];
    let (x, step) = channel_step(g, y).filter(|_| g.has_one_use(y))?;
    commutes_with_pooling(g, root, step)?;
    // An activation after the pool is free as it is.
    require!(!feeds_step_function(g, root) && sole_user(g, root).is_none_or(|user| g.kind(user) != OpKind::Clamp));
    replace(move |b| {
        let pooled = rebuilt(b, root, y, x)?;
        step.map(|constant| as_vector(b, constant))?.apply(b, pooled)
    })
}

/// dense(reshape(x + c))  →  dense(reshape(x) + c), from where the step moves into the layer.
pub fn step_past_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let y = reshaped_from(g, root)?;
    let (x, step @ (Step::Scale(constant) | Step::Shift(constant))) = Step::of(g, y)? else { return None };
    let is_shift = matches!(step, Step::Shift(_));
    require!(g.has_one_use(y) && fits_within(g, constant, x));
    require!(feeds_only(g, root, |layer| !is_shift || layer.reads_no_padding(g)));
    require!(magnitude(g, constant)? <= if is_shift { MAX_SHIFT } else { MAX_SCALE });
    let rearrangement = Rearrangement::across_reshape(g, &g.sizes(constant)?, y, root)?;
    replace(move |b| {
        let reshaped = rebuilt(b, root, y, x)?;
        step.map(|constant| rearrangement.apply(b, constant))?.apply(b, reshaped)
    })
}

/// conv(pad(x * s))  →  conv(pad(x) * s), from where the scale moves into the layer.
pub fn scale_past_pad(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [y, _, filler]) = g.def::<Pad>(root)?;
    let (x, Step::Scale(scale)) = channel_step(g, y)? else { return None };
    require!(g.has_one_use(y) && g.splat(filler)? == 0.0 && last_dim(g, root)? == last_dim(g, y)?);
    require!(is_moderate_scale(g, scale) && feeds_only(g, root, |_| true));
    replace(move |b| rebuilt(b, root, y, x).and_then(|padded| b.emit(padded * scale)))
}

/// dense(flatten(transpose(x)), w)  →  dense(flatten(x), w with its columns in another order)
pub fn transpose_into_dense(g: &Graph, root: Value) -> Option<Edit> {
    let mut layer = Layer::of(g, root).filter(|layer| g.has_one_use(layer.x))?;
    let turned = reshaped_from(g, layer.x)?;
    let (Transpose { permutation }, [x]) = g.sole_def::<Transpose>(turned)?;
    let (dims, channels) = (g.dims(turned)?, last_dim(g, layer.x)?);
    let first = (0..dims.len()).find(|&first| Dim::product(&dims[first..]) == *channels)?;
    require!(permutation[..first].iter().copied().eq(0..first) && layer.owns_weights(g));
    let target = constant_target(g.dims(layer.x)?)?;
    let columns: Vec<usize> = dims[first..].iter().map(Dim::size).collect::<Option<_>>()?;
    let order: Vec<usize> = inverse(permutation)[first..].iter().map(|axis| axis - first).collect();
    replace(move |b| {
        layer.weights = reorder_columns(b, layer.weights, &columns, &order)?;
        layer.x = b.reshape(x, target)?;
        layer.build(b)
    })
}

/// Views each row of `matrix` as a tensor of `sizes`, and transposes that by `order`.
fn reorder_columns(b: &mut Builder, matrix: Value, sizes: &[usize], order: &[usize]) -> Result<Value> {
    let (rows, columns) = (b.known_size(matrix, 0)?, b.known_size(matrix, 1)?);
    let unfolded = b.reshape(matrix, [&[rows], sizes].concat())?;
    let turned = b.transpose(unfolded, [0].into_iter().chain(order.iter().map(|axis| axis + 1)))?;
    b.reshape(turned, [rows, columns])
}
