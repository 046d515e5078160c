//! Nearest-neighbour upsampling, spelled as repeating each row and column.

use itertools::{Itertools, izip};
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, DType, Dim, Graph, Result, Value, require};

use crate::axes::Reshaping;
use crate::matching::{broadcast_from, reshaped_from};

/// Sampling at pixel centres is far from every tie, so it repeats pixels exactly for any whole factor.
const REPEAT: Resize = Resize { interpolation: Interpolation::Nearest, sampling: Sampling::HalfPixel };

/// `value` as copies of one tensor along some axes, where that had size one: the tensor, and those axes.
fn repetition(g: &Graph, value: Value) -> Option<(Value, Vec<usize>)> {
    let node = g.node_of(value)?;
    let x = *g.operands(node).first()?;
    match *g.op(node) {
        Op::Pack(Pack { axis }) if g.operands(node).iter().all_equal() => Some((x, vec![axis])),
        Op::Concat(Concat { axis }) if g.operands(node).iter().all_equal() && g.size(x, axis) == Some(1) => {
            Some((x, vec![axis]))
        }
        _ => {
            let x = broadcast_from(g, value)?;
            let (narrow, wide) = (g.dims(x)?, g.dims(value)?);
            (narrow.len() == wide.len()).then(|| (x, izip!(narrow, wide).positions(|(a, b)| a != b).collect()))
        }
    }
}

fn upsample(b: &mut Builder, image: Value, [down, across]: [usize; 2]) -> Result<Value> {
    let size = b.vector([image.size(1) * down, image.size(2) * across])?;
    b.apply(REPEAT, &[image, size])
}

/// reshape(tile(expand_dims(image)))  →  resize(image), and so with `broadcast`, `pack` or `concat`.
pub fn nearest_upsampling(g: &Graph, root: Value) -> Option<Edit> {
    let repeated = reshaped_from(g, root).filter(|&repeated| g.has_one_use(repeated))?;
    let (x, axes) = repetition(g, repeated)?;
    let image = reshaped_from(g, x).filter(|&image| g.rank(image) == Some(4)).unwrap_or(x);
    let (Some(dims @ [batch, height, width, channels]), wide) = (g.dims(image), g.dims(repeated)?) else { return None };
    require!(g.dtype(image) == DType::F32 && !axes.is_empty() && !wide.contains(&Dim::ZERO));
    let mut factors = [1usize; 2];
    for &axis in &axes {
        let before = Dim::product((0..axis).filter(|axis| !axes.contains(axis)).map(|axis| &wide[axis]));
        let factor = &mut factors[(2..=3).position(|count| Dim::product(&dims[..count]) == before)?];
        *factor = factor.checked_mul(wide[axis].size()?)?;
    }
    let resized = [batch.clone(), height * factors[0], width * factors[1], channels.clone()];
    // Other repeats, such as of keys for grouped attention, are better left as they are.
    require!(g.dims(root)?.last() == Some(channels) && g.dims(root)?.first() == Some(batch));
    let reshaping = Reshaping::like(g, Some(&resized), root)?;
    replace(move |b| upsample(b, image, factors).and_then(|resized| reshaping.apply(b, resized)))
}

/// The image whose pixels `value` repeats, and how often.
fn upsampled(g: &Graph, value: Value) -> Option<(Value, [usize; 2])> {
    let (_, [image, _]) = g.def::<Resize>(value).filter(|(resize, _)| **resize == REPEAT)?;
    let factor = |axis: usize| g.dims(value)?[axis].exact_div(&g.dims(image)?[axis])?.size();
    Some((image, [factor(1)?, factor(2)?]))
}

/// Two upsamplings by whole factors  →  one
pub fn merge_upsamplings(g: &Graph, root: Value) -> Option<Edit> {
    let (middle, second) = upsampled(g, root)?;
    let (image, first) = upsampled(g, middle)?;
    let factors = [first[0].checked_mul(second[0])?, first[1].checked_mul(second[1])?];
    replace(move |b| upsample(b, image, factors))
}
