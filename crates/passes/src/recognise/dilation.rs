//! Dilated convolutions, which TensorFlow writes as a plain one between `SpaceToBatch` and `BatchToSpace`.

use itertools::izip;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

use crate::axes::extra_unit_axes;
use crate::matching::reshaped_from;
use crate::rows::RowRun;
use crate::windows::{extents, implicit_padding};

/// batch_to_space(conv(space_to_batch(x)))  →  conv(x), dilated. A bias or an activation may lie in between, and the
/// convolution may have unit axes that `x` has not, as a 1-D one does.
pub fn dilated_conv(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [y, block, crops]) = g.def::<BatchToSpace>(root)?;
    let after = RowRun::ending_in(g, y);
    let convolved = reshaped_from(g, after.start).unwrap_or(after.start);
    let (conv, [image, w, bias]) = g.sole_def::<Conv>(convolved).filter(|_| g.has_one_use(after.start))?;
    let batched = reshaped_from(g, image).unwrap_or(image);
    let (_, [x, inner_block, amounts]) = g.def::<SpaceToBatch>(batched)?;
    let block = g.ints(block).filter(|block| Some(block) == g.ints(inner_block).as_ref())?;
    require!(conv.strides.iter().all(|&stride| stride == 1) && block.len() + 2 == g.rank(x)?);

    let (mut spans, rank) = (extents(g, conv, w)?, conv.strides.len() + 2);
    let added = unit_axes(g, [image, batched], [convolved, after.start], &spans)?;
    let mut conv = conv.clone();
    let mut padding = vec![[0, 0]; spans.len()];
    let axes = (0..rank - 2).filter(|axis| !added.contains(&(axis + 1)));
    let (amounts, crops) = (g.elements(amounts)?, g.elements(crops)?);
    for (axis, block, amounts, crops) in izip!(axes, block, amounts.chunks(2), crops.chunks(2)) {
        let (block, own) = (usize::try_from(block).ok()?, conv.padding.amounts(axis, 1, spans[axis], 1));
        // What is padded only to fill the last block is cropped again, so that open sizes cancel.
        let net = |side: usize| (&amounts[side] - &crops[side] + own[side].checked_mul(block)?).size();
        padding[axis] = [net(0)?, net(1)?];
        conv.dilations[axis] = conv.dilations[axis].checked_mul(block)?;
        spans[axis] = (spans[axis] - 1).checked_mul(block)? + 1;
    }
    require!(!matches!(conv.padding, Padding::Explicit(_)) || added.is_empty());
    replace(move |b| {
        let image = b.expand_dims(x, added.iter().copied())?;
        conv.padding = b
            .dims(image)
            .and_then(|dims| implicit_padding(dims, &padding, &spans, &conv.strides))
            .unwrap_or(Padding::Explicit(padding));
        let convolved = b.apply(conv, &[image, w, bias])?;
        let y = b.squeeze(convolved, added)?;
        after.rebuild(b, y)
    })
}

/// The spatial axes of size one that come before a convolution and go after it, and that its window does not span.
/// Each pair is a tensor with them and without.
fn unit_axes(g: &Graph, before: [Value; 2], after: [Value; 2], extents: &[usize]) -> Option<Vec<usize>> {
    let removed = |[with, without]: [Value; 2]| extra_unit_axes(g.dims(with)?, g.dims(without)?);
    let added = removed(before)?;
    let is_unspanned = |&axis: &usize| axis.checked_sub(1).and_then(|spatial| extents.get(spatial)) == Some(&1);
    let kept = g.dims(after[0])?.iter().enumerate().filter(|(axis, _)| !added.contains(axis)).map(|(_, dim)| dim);
    (added.iter().all(is_unspanned) && kept.eq(g.dims(after[1])?)).then_some(added)
}
