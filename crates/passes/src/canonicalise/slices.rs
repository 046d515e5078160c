//! Taking tensors apart, and putting them together again.

use itertools::{Itertools, izip};
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_all, replace_with};
use litemill_ir::{Dim, Graph, Value, Values, require};

use super::blocks::{Block, Pick};
use crate::matching::{fixed_amounts, reshaped_from};

/// slice(slice(x))  →  slice(x)
pub fn merge_slices(g: &Graph, root: Value) -> Option<Edit> {
    let inner = Block::of(g, g.operands(g.node_of(root)?)[0])?;
    let picks = izip!(inner.picks, Block::of(g, root)?.picks).map(|(first, next)| first.then(next));
    let block = Block { source: inner.source, picks: picks.collect::<Option<_>>()? };
    replace(move |b| block.build(b))
}

/// slice(concat(x, y))  →  slice(x), if it lies within one part; so too after `pack`.
pub fn slice_of_join(g: &Graph, root: Value) -> Option<Edit> {
    const MAX_PARTS: usize = 256;
    let join = g.node_of(g.operands(g.node_of(root)?)[0])?;
    let (axis, parts) = match (g.op(join), g.operands(join)) {
        (&Op::Concat(Concat { axis }), parts) if parts.len() <= MAX_PARTS => (axis, parts),
        (&Op::Pack(Pack { axis }), parts) => {
            let mut picks = Block::of(g, root)?.picks;
            let Pick::Run { first, count: 1, .. } = picks.remove(axis) else { return None };
            let block = Block { source: parts[first as usize], picks };
            require!(block.picks.iter().all(|&pick| pick == Pick::All));
            return replace(move |b| b.expand_dims(block.source, [axis]));
        }
        _ => return None,
    };
    let mut block = Block::of(g, root)?;
    let mut start = 0;
    for &part in parts {
        let size = g.dims(part)?[axis].fixed()?;
        if let Some(pick) = block.picks[axis].within(start, size) {
            (block.source, block.picks[axis]) = (part, pick);
            return replace(move |b| block.build(b));
        }
        start += size;
    }
    None
}

/// slice(pad(x))  →  slice(x), if it holds none of the padding.
pub fn slice_of_pad(g: &Graph, root: Value) -> Option<Edit> {
    let pad = g.node_of(g.operands(g.node_of(root)?)[0])?;
    require!(matches!(g.kind(pad), OpKind::Pad | OpKind::MirrorPad));
    let (source, amounts) = (g.operands(pad)[0], fixed_amounts(g, g.operands(pad)[1])?);
    let unpadded = |(pick, [before, after], size): (Pick, [usize; 2], &Dim)| match before + after {
        0 => Some(pick),
        _ => pick.within(before as i64, size.fixed()?),
    };
    let picks = izip!(Block::of(g, root)?.picks, amounts, g.dims(source)?).map(unpadded).collect::<Option<_>>()?;
    replace(move |b| Block { source, picks }.build(b))
}

/// concat(split(x))  →  x, and concat(x[a:b], x[b:c])  →  x[a:c]
pub fn join_of_slices(g: &Graph, root: Value) -> Option<Edit> {
    let (&Concat { axis }, parts) = g.def::<Concat>(root)?;
    if let Some((split, [x, _])) = g.def::<Split>(parts[0])
        && split.axis == axis
        && g.results(g.node_of(parts[0])?) == &parts[..]
    {
        return replace_with(x);
    }
    let mut block = Block::of(g, parts[0])?;
    for &part in &parts[1..] {
        let mut next = Block::of(g, part)?;
        let (Pick::Run { first, step: 1, count }, Pick::Run { first: start, step: 1, count: more }) =
            (block.picks[axis], next.picks[axis])
        else {
            return None;
        };
        block.picks[axis] = Pick::Run { first, step: 1, count: count + more };
        next.picks[axis] = block.picks[axis];
        require!(start == first + count && next.source == block.source && next.picks == block.picks);
    }
    replace(move |b| block.build(b))
}

/// split(concat(x, y))  →  x, y, if the sizes agree; so too after `pack`.
pub fn split_of_join(g: &Graph, root: Value) -> Option<Edit> {
    let (&Split { axis, count }, [whole, _]) = g.def::<Split>(root)?;
    let (join, pieces) = (g.node_of(whole)?, g.results(g.node_of(root)?));
    require!(g.operands(join).len() == count);
    let parts = Values::from(g.operands(join));
    if *g.op(join) == Op::from(Pack { axis }) {
        require!(pieces.iter().all(|&piece| g.size(piece, axis) == Some(1)));
        return replace_all(move |b| parts.into_iter().map(|part| b.expand_dims(part, [axis])).collect());
    }
    require!(*g.op(join) == Op::from(Concat { axis }) && izip!(&parts, pieces).all(|(&a, &b)| g.same_shape(a, b)));
    replace_all(move |_| Ok(parts))
}

/// pack(squeeze(x), squeeze(y))  →  concat(x, y), and pack(x)  →  expand_dims(x)
pub fn pack_to_concat(g: &Graph, root: Value) -> Option<Edit> {
    let (&Pack { axis }, parts) = g.def::<Pack>(root)?;
    if let [only] = parts[..] {
        return replace(move |b| b.expand_dims(only, [axis]));
    }
    let wholes: Values = parts.iter().map(|&part| reshaped_from(g, part)).collect::<Option<_>>()?;
    let has_unit_axis = |at: &usize| {
        izip!(&wholes, &parts).all(|(&whole, &part)| match (g.dims(whole), g.dims(part)) {
            (Some(whole), Some(part)) => whole.iter().eq(part[..*at].iter().chain([&Dim::ONE]).chain(&part[*at..])),
            _ => false,
        })
    };
    let are_ours = parts.iter().all(|&part| g.has_one_use(part));
    let unit_axis = [axis].into_iter().chain((0..g.rank(root)?).filter(|_| are_ours)).find(has_unit_axis)?;
    replace(move |b| {
        let joined = b.concat(&wholes, unit_axis)?;
        b.move_axis(joined, unit_axis, axis)
    })
}

/// pack(gather(x, 2), gather(x, 0))  →  gather(x, [2, 0])
pub fn pack_of_gathers(g: &Graph, root: Value) -> Option<Edit> {
    let (&Pack { axis }, parts) = g.def::<Pack>(root)?;
    let (_, [source, _]) = g.def::<Gather>(parts[0])?;
    let index = |&part: &Value| {
        let (gather, [x, index]) = g.def::<Gather>(part)?;
        require!(*gather == Gather { axis, batch_dims: 0 } && x == source && g.rank(index) == Some(0));
        g.ints(index)?.pop().filter(|&index| i32::try_from(index).is_ok())
    };
    let indices: Vec<i64> = parts.iter().map(index).collect::<Option<_>>()?;
    replace(move |b| b.vector(indices).and_then(|indices| b.gather(source, indices, axis)))
}

/// concat(concat(x, y), z)  →  concat(x, y, z), without the parts that are empty.
pub fn merge_concats(g: &Graph, root: Value) -> Option<Edit> {
    /// XNNPACK joins no more at once.
    const MAX_PARTS: usize = 4;
    let (concat, parts) = g.def::<Concat>(root)?;
    let (axis, mut merged) = (concat.axis, Values::new());
    for &part in parts.iter().filter(|&&part| g.size(part, axis) != Some(0)) {
        match g.sole_def::<Concat>(part) {
            Some((inner, more)) if inner == concat && merged.len() + more.len() <= MAX_PARTS => merged.extend(more),
            _ => merged.push(part),
        }
    }
    require!(!merged.is_empty() && merged != parts && merged.len() <= parts.len().max(MAX_PARTS));
    replace(move |b| b.concat(&merged, axis))
}

/// pad(pad(x))  →  pad(x), if both fill with one value.
pub fn merge_pads(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [padded, outer, value]) = g.def::<Pad>(root)?;
    let (_, [x, inner, inner_value]) = g.sole_def::<Pad>(padded)?;
    require!(value == inner_value || g.splat(value)? == g.splat(inner_value)?);
    let amounts = izip!(fixed_amounts(g, inner)?, fixed_amounts(g, outer)?).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
    replace(move |b| b.pad(x, amounts, value))
}

/// reverse(reverse(x))  →  reverse(x), without the axes that are reversed twice or have one element.
pub fn merge_reverses(g: &Graph, root: Value) -> Option<Edit> {
    let (outer, [y]) = g.def::<Reverse>(root)?;
    let (inner, x) = g.def::<Reverse>(y).map_or((&[][..], y), |(inner, [x])| (&inner.axes, x));
    let counts = [inner, &outer.axes].concat().into_iter().sorted().dedup_with_count();
    let axes =
        counts.filter(|&(count, axis)| count == 1 && g.size(x, axis) != Some(1)).map(|(_, axis)| axis).collect_vec();
    require!(x != y || axes != outer.axes);
    replace(move |b| b.reverse(x, axes))
}

/// gather(x, [0, 1, … n - 1])  →  x, and gather(pack(x, y), 1)  →  y
pub fn needless_gather(g: &Graph, root: Value) -> Option<Edit> {
    let (&Gather { axis, batch_dims: 0 }, [x, indices]) = g.def::<Gather>(root)? else { return None };
    if let Some((_, parts)) = g.def::<Pack>(x).filter(|(pack, _)| pack.axis == axis && g.rank(indices) == Some(0)) {
        return replace_with(*parts.get(usize::try_from(g.ints(indices)?[0]).ok()?)?);
    }
    require!(g.same_shape(root, x) && g.rank(indices) == Some(1));
    require!(g.ints(indices)?.into_iter().zip(0..).all(|(index, place)| index == place));
    replace_with(x)
}
