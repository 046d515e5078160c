//! Arithmetic with constants after a layer, moved into its weights and bias.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, Graph, Node, Result, Use, Value, require};

use super::layer::Layer;
use super::route::Route;
use super::step::{Step, is_moderate_scale};
use crate::constants::{is_private, magnitude, numbers};
use crate::matching::*;

/// Two biases up to this size are summed. A larger one, such as a mask's, would swallow the other.
const MAX_BIAS: f64 = 1024.0;

/// Whether `layer` can do `step` to its own result, given that the step's constant is one number for each channel.
pub(super) fn absorbs(g: &Graph, layer: &Layer, step: Step) -> bool {
    let adds = |shift| {
        let is_moderate = |bias| magnitude(g, bias).map(|most| most <= MAX_BIAS);
        g.splat(layer.bias) == Some(0.0)
            || (is_wide_float(g, shift) && is_moderate(shift) == Some(true) && is_moderate(layer.bias) != Some(false))
    };
    match (step, layer.activation) {
        (Step::Shift(shift), Activation::None) => adds(shift),
        (Step::From(shift), Activation::None) => adds(shift) && layer.owns_weights(g),
        (Step::Negate, Activation::None) => layer.owns_weights(g),
        (Step::Scale(scale), Activation::None) => {
            is_moderate_scale(g, scale) && (layer.owns_weights(g) || is_scaled_by_all(g, layer, scale))
        }
        (Step::Scale(scale), Activation::Relu) => {
            let is_positive = |factors: Vec<f64>| factors.iter().all(|&factor| factor > 0.0);
            numbers(g, scale).is_some_and(is_positive) && is_moderate_scale(g, scale) && layer.owns_weights(g)
        }
        _ => false,
    }
}

/// Whether every layer that shares the weights of `layer` is scaled alike, as in a twin network, so that they can go
/// on sharing. Those that have taken the scale in use the weights through a constant product.
fn is_scaled_by_all(g: &Graph, layer: &Layer, scale: Value) -> bool {
    const MAX_SHARERS: usize = 16;
    let factor_after = |user: Node| {
        let result = *g.results(user).first()?;
        if g.is_const(result) {
            return binary(g, result, BinaryFn::Mul).map(|[_, factor]| factor);
        }
        require!(Layer::of(g, result)?.weights == layer.weights && g.op(user) == layer.op(g));
        let (_, Step::Scale(factor), _) = Step::with_activation(g, *g.results(sole_user(g, result)?).first()?)? else {
            return None;
        };
        is_per_channel(g, factor, result).then_some(factor)
    };
    let (uses, wanted) = (g.uses(layer.weights), numbers(g, scale));
    let is_alike = |usage: &Use| factor_after(usage.node).is_some_and(|factor| numbers(g, factor) == wanted);
    g.is_const(layer.weights)
        && is_wide_float(g, scale)
        && (2..=MAX_SHARERS).contains(&uses.len())
        && uses.iter().all(is_alike)
}

pub(super) fn absorb(b: &mut Builder, mut layer: Layer, step: Step) -> Result<Value> {
    if let Step::From(_) | Step::Negate = step {
        let minus_one = b.scalar(b.dtype(layer.result), -1.0)?;
        layer.scale_outputs(b, minus_one)?;
    }
    match step {
        Step::Scale(scale) => layer.scale_outputs(b, scale)?,
        Step::Shift(shift) | Step::From(shift) => layer.shift_outputs(b, shift)?,
        Step::Negate => {}
    }
    layer.build(b)
}

fn step_into_layer(g: &Graph, root: Value, is_wanted: fn(Step, OpKind) -> bool) -> Option<Edit> {
    let (y, step, activation) = Step::with_activation(g, root)?;
    require!(step.constant().is_none_or(|constant| fits_within(g, constant, y)));
    let route = Route::find(g, y, step)?;
    require!(
        is_wanted(step, route.layer.op(g).kind()) && absorbs(g, &route.layer, step) && !step.may_break_tie(g, root)
    );
    replace(move |b| {
        let step = route.carry_back(b, step)?;
        let layer = absorb(b, route.layer.clone(), step)?;
        let y = route.rebuild(b, layer)?;
        b.activated(y, activation)
    })
}

/// layer(x, w, b) + c  →  layer(x, w, b + c)
pub fn bias_into_layer(g: &Graph, root: Value) -> Option<Edit> {
    step_into_layer(g, root, |step, _| matches!(step, Step::Shift(_)))
}

/// dense(x, w, b) * s  →  dense(x, w * s, b * s)
pub fn scale_into_dense(g: &Graph, root: Value) -> Option<Edit> {
    step_into_layer(g, root, |step, kind| !matches!(step, Step::Shift(_)) && kind == OpKind::Dense)
}

/// conv(x, w, b) * s  →  conv(x, w * s, b * s)
pub fn scale_into_conv(g: &Graph, root: Value) -> Option<Edit> {
    step_into_layer(g, root, |step, kind| !matches!(step, Step::Shift(_)) && kind != OpKind::Dense)
}

/// gather(table, i) * s  →  gather(table * s, i), and so for any step.
pub fn step_into_table(g: &Graph, root: Value) -> Option<Edit> {
    let (rows, step) = Step::of(g, root)?;
    let (&Gather { axis: 0, batch_dims: 0 }, [table, indices]) = g.sole_def::<Gather>(rows)? else { return None };
    let is_same_for_each_row = |c| g.rank(c) < g.rank(table) && fits_within(g, c, table) && fits_within(g, c, rows);
    require!(is_private(g, table) && step.constant().is_none_or(is_same_for_each_row));
    replace(move |b| {
        let table = step.apply(b, table)?;
        b.gather(table, indices, 0)
    })
}
