//! Work after a concatenation, done on its parts where they can do it for nothing.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{Graph, Result, Value, Values, require};

use super::activation::takes_activation;
use super::after::{absorb, absorbs};
use super::layer::Layer;
use super::step::Step;
use crate::constants::as_vector;
use crate::matching::{is_per_channel, last_dim};

/// concat(layer(x), layer(y)) * s  →  concat(layer(x) * s[:n], layer(y) * s[n:]), with each part of a step in its layer.
pub fn step_into_parts(g: &Graph, root: Value) -> Option<Edit> {
    let (joined, step, activation) = Step::with_activation(g, root)?;
    let (&Concat { axis }, parts) = g.sole_def::<Concat>(joined)?;
    require!(axis + 1 == g.rank(joined)? && step.constant().is_none_or(|constant| is_per_channel(g, constant, joined)));
    let absorber = |&part: &Value| {
        let layer = Layer::of(g, part).filter(|layer| g.has_one_use(part) && absorbs(g, layer, step))?;
        Some((layer, last_dim(g, part)?.size()?))
    };
    let layers: Vec<_> = parts.iter().map(absorber).collect::<Option<_>>()?;
    require!(!step.may_break_tie(g, root));
    replace(move |b| {
        let (step, mut parts, mut start) = (step.map(|constant| as_vector(b, constant))?, Values::new(), 0);
        for (layer, width) in layers {
            let own =
                |all| if b.rank(all) == Some(0) { Ok(all) } else { b.slice_axis(all, 0, start, start + width, 1) };
            let own = step.map(own)?;
            parts.push(absorb(b, layer, own)?);
            start += width;
        }
        let joined = b.concat(&parts, axis)?;
        b.activated(joined, activation)
    })
}

/// relu(concat(x, y))  →  concat(relu(x), relu(y)), if each part has that activation or can take it in.
pub fn activation_into_parts(g: &Graph, root: Value) -> Option<Edit> {
    let (clamp, [joined]) = g.def::<Clamp>(root)?;
    let (&Concat { axis }, parts) = g.def::<Concat>(joined)?;
    let activation = Activation::from_bounds(clamp.min.0, clamp.max.0)?;
    let is_within = |&part: &Value| {
        let (least, most) = g.bounds(part);
        clamp.min.0 <= least && most <= clamp.max.0
    };
    if parts.iter().all(is_within) {
        return replace_with(joined);
    }
    let can_take = |&part: &Value| {
        let is_free = |node| takes_activation(g, node) && g.op(node).activation() == Some(Activation::None);
        g.has_one_use(part) && g.node_of(part).is_some_and(is_free)
    };
    require!(g.has_one_use(joined) && parts.iter().all(|part| is_within(part) || can_take(part)));
    replace(move |b| {
        let parts = parts.iter().map(|&part| b.activated(part, activation)).collect::<Result<Values>>()?;
        b.concat(&parts, axis)
    })
}
