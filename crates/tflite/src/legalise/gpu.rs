//! Equivalents that the GPU delegate runs. Shapes are fixed here.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Graph, Result, Value, require, rule};

use super::micro::one_hot_by_comparison;
use super::reduce::spelled_out_normalize;
use super::site::Site;

pub(super) const RULES: &[Rule] = &[
    rule!(squeeze_as_reshape: Squeeze),
    rule!(broadcast_as_tile: Broadcast),
    rule!(slice_or_pad_an_image: Slice | Pad | MirrorPad),
    rule!(gather_by_a_vector: Gather),
    rule!(select_among_whole_tensors: Select),
    rule!(one_hot_by_comparison: OneHot),
    rule!(spelled_out_log_softmax: Softmax),
    rule!(spelled_out_normalize: Normalize),
];

/// The least rank that the delegate slices and pads in.
const IMAGE_RANK: usize = 3;

/// A squeeze would be written as part of an UNPACK or of a slice that drops axes, and the delegate has neither.
fn squeeze_as_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let ((_, [x]), sizes) = (g.def::<Squeeze>(root)?, g.sizes(root)?);
    replace(move |b| {
        let shape = b.vector(sizes.to_vec())?;
        b.apply(Reshape {}, &[x, shape])
    })
}

fn broadcast_as_tile(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, _]) = g.def::<Broadcast>(root)?;
    let (from, to) = (g.sizes(x)?, g.sizes(root)?);
    require!(!g.is_const(x) && !to.contains(&0) && matches!(g.dtype(x), DType::F32 | DType::I32 | DType::Bool));
    replace(move |b| {
        let from = with_leading_ones(&from, to.len());
        let x = b.reshape(x, from.clone())?;
        b.tile(x, to.iter().zip(from).map(|(to, from)| to / from).collect::<Vec<_>>())
    })
}

fn with_leading_ones(sizes: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank.saturating_sub(sizes.len())], sizes].concat()
}

fn as_image(b: &mut Builder, x: Value) -> Result<Value> {
    b.expand_dims(x, 0..IMAGE_RANK.saturating_sub(b.known_rank(x)?))
}

fn slice_or_pad_an_image(g: &Graph, root: Value) -> Option<Edit> {
    let (mut site, sizes) = (Site::of(g, root)?, g.sizes(root)?);
    require!((1..IMAGE_RANK).contains(&sizes.len()) && g.is_const(site.operands[1]));
    let added = IMAGE_RANK - sizes.len();
    replace(move |b| {
        site.operands[0] = as_image(b, site.operands[0])?;
        let (leading, shape): (&[f64], _) =
            if site.op.kind() == OpKind::Slice { (&[0.0, 1.0, 1.0], vec![added]) } else { (&[0.0], vec![added, 2]) };
        for (operand, &number) in site.operands[1..].iter_mut().zip(leading) {
            let entries = b.full(b.dtype(*operand), number, shape.clone())?;
            *operand = b.concat(&[entries, *operand], 0)?;
        }
        let result = site.build(b)?[0];
        b.reshape(result, sizes.to_vec())
    })
}

fn gather_by_a_vector(g: &Graph, root: Value) -> Option<Edit> {
    let ((&Gather { axis, batch_dims }, [x, indices]), sizes) = (g.def::<Gather>(root)?, g.sizes(root)?);
    require!(batch_dims == 0 && g.rank(indices)? != 1);
    replace(move |b| {
        let indices = b.reshape(indices, [-1])?;
        let picked = b.gather(x, indices, axis)?;
        b.reshape(picked, sizes.to_vec())
    })
}

/// The delegate broadcasts only scalars, and takes no computed matrix.
fn select_among_whole_tensors(g: &Graph, root: Value) -> Option<Edit> {
    let (mut site, sizes) = (Site::of(g, root)?, g.sizes(root)?);
    let is_fit = |&x: &Value| g.rank(x) == Some(0) || g.same_shape(x, root) && (sizes.len() != 2 || g.is_const(x));
    require!(!site.operands[1..].iter().all(is_fit));
    replace(move |b| {
        for operand in &mut site.operands[1..] {
            if b.rank(*operand) != Some(0) {
                *operand = b.broadcast(*operand, with_leading_ones(&sizes, IMAGE_RANK))?;
            }
        }
        site.operands[0] = as_image(b, site.operands[0])?;
        let result = site.build(b)?[0];
        b.reshape(result, sizes.to_vec())
    })
}

fn spelled_out_log_softmax(g: &Graph, root: Value) -> Option<Edit> {
    let (softmax, [x]) = g.def::<Softmax>(root)?;
    require!(softmax.log);
    let last = g.rank(x)?.checked_sub(1)?;
    replace(move |b| {
        let greatest = b.reduce(Reduction::Max, x, [last], true)?;
        let shifted = b.emit(x - greatest)?;
        let powers = b.emit(shifted.exp())?;
        let sum = b.reduce(Reduction::Sum, powers, [last], true)?;
        b.emit(shifted - sum.log())
    })
}
