//! Operators that arrange elements in ways, or in types, that no builtin does.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all};
use litemill_ir::{DType, Expr, Graph, Value, exprs, require, rule};
use litemill_passes::decompose::move_blocks;

use super::site::{Site, only_moves, pad_axis_with, product};
use crate::export::kernel::{builtin_of, data_slots};
use crate::export::select::is_image_with_blocks;
use crate::export::shapes::constant_shape;
use crate::schema::BuiltinOperator as B;
use crate::table::{MAX_DELEGATED_RANK, row};

pub(super) const RULES: &[Rule] = &[
    rule!(unit_axes_as_reshape: ExpandDims | Squeeze),
    rule!(pack_of_one: Pack),
    rule!(update_of_scalar: UpdateSlice),
    rule!(block_of_open_shape: DynamicSlice),
    rule!(reverse_adjacent_axes: Reverse),
    rule!(dilate_by_padding: Dilate),
    rule!(general_space_to_batch: SpaceToBatch | BatchToSpace),
    rule!(space_to_depth_of_open_batch: SpaceToDepth),
    rule!(select_whole_strings: Select),
    rule!(move_by_positions),
];

/// EXPAND_DIMS adds one axis, and not to strings; SQUEEZE has a highest rank.
fn unit_axes_as_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let x = g.operands(node)[0];
    require!(constant_shape(g.shape(root)).is_none());
    match g.op(node).clone() {
        Op::Squeeze(Squeeze { axes }) => {
            let rank = g.rank(x).filter(|&rank| rank > row(B::SQUEEZE).max_rank)?;
            replace(move |b| {
                b.reshape(x, (0..rank).filter(|axis| !axes.contains(axis)).map(|axis| x.size(axis)).collect_vec())
            })
        }
        Op::ExpandDims(ExpandDims { axes })
            if !row(B::EXPAND_DIMS).accepts(g.dtype(x)) || g.rank(root) > Some(MAX_DELEGATED_RANK) =>
        {
            replace(move |b| {
                let mut sizes = b.size_exprs(x)?;
                axes.iter().for_each(|&axis| sizes.insert(axis, Expr::Int(1)));
                b.reshape(x, sizes)
            })
        }
        Op::ExpandDims(ExpandDims { axes }) if axes.len() > 1 => {
            replace(move |b| axes.iter().try_fold(x, |x, &axis| b.expand_dims(x, [axis])))
        }
        _ => None,
    }
}

/// It works for strings too, and XNNPACK runs it.
fn pack_of_one(g: &Graph, root: Value) -> Option<Edit> {
    let (&Pack { axis }, parts) = g.def::<Pack>(root)?;
    let &[part] = &parts[..] else { return None };
    require!(g.dtype(part) != DType::I32);
    replace(move |b| b.expand_dims(part, [axis]))
}

fn update_of_scalar(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, update, _]) = g.def::<UpdateSlice>(root)?;
    require!(g.rank(x) == Some(0));
    replace(move |_| Ok(update))
}

/// SLICE would give a dynamic result, which keeps XNNPACK from the whole model.
fn block_of_open_shape(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, begin, size]) = g.def::<DynamicSlice>(root)?;
    require!(g.sizes(root).is_none());
    let (begin, size) = (g.ints(begin)?, g.ints(size)?);
    let end = |(begin, &size): (&i64, &i64)| if size == -1 { Slice::END } else { begin.saturating_add(size) };
    let end = begin.iter().zip(&size).map(end).collect_vec();
    replace(move |b| b.slice(x, begin, end, vec![1; size.len()]))
}

fn reverse_adjacent_axes(g: &Graph, root: Value) -> Option<Edit> {
    let (reverse, [x]) = g.def::<Reverse>(root)?;
    let runs = reverse.axes.chunk_by(|a, b| a + 1 == *b).map(<[usize]>::to_vec).collect_vec();
    require!(runs.len() > 1);
    replace(move |b| runs.into_iter().try_fold(x, |x, run| b.reverse(x, run)))
}

/// Each element is followed by its gap, and the last gap is cut off. The DILATE builtin is recent and slow.
fn dilate_by_padding(g: &Graph, root: Value) -> Option<Edit> {
    let (dilate, [x, value]) = g.def::<Dilate>(root)?;
    let factors = dilate.factors.clone();
    replace(move |b| {
        let mut x = b.with_rank(x, factors.len())?;
        let mut sizes = b.size_exprs(x)?;
        for (axis, factor) in factors.into_iter().enumerate().filter(|&(_, factor)| factor > 1) {
            let (before, size, after) = (product(&sizes[..axis]), sizes[axis].clone(), product(&sizes[axis + 1..]));
            x = b.reshape(x, exprs![before.clone(), size.clone(), 1, after.clone()])?;
            x = pad_axis_with(b, x, 2, [0, factor - 1].map(Expr::from), value)?;
            x = b.reshape(x, [before, size * factor, after])?;
            x = b.slice_axis(x, 1, 0, 1 - factor as i64, 1)?;
            sizes[axis] = x.size(1);
        }
        b.reshape(x, sizes)
    })
}

fn general_space_to_batch(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    require!(!is_image_with_blocks(g, node));
    let ([x, block, amounts], kind) = (g.operands(node).try_into().ok()?, g.kind(node));
    replace(move |b| move_blocks(b, kind, [x, block, amounts]))
}

/// XNNPACK leaves the shape of the result unset if the batch is empty. Its kernel is this transposition.
fn space_to_depth_of_open_batch(g: &Graph, root: Value) -> Option<Edit> {
    let (&SpaceToDepth { block }, [x]) = g.def::<SpaceToDepth>(root)?;
    require!(g.dtype(x) == DType::F32 && g.size(x, 0).is_none());
    replace(move |b| {
        let [height, width] = [1, 2].map(|axis| x.size(axis).floor_div(block));
        let runs = b.reshape(x, exprs![x.size(0) * height.clone(), block, width.clone(), x.size(3) * block])?;
        let blocks = b.transpose(runs, [0, 2, 1, 3])?;
        b.reshape(blocks, [x.size(0), height, width, x.size(3) * block * block])
    })
}

/// No builtin takes strings from two tensors, but a branch can pick one of the two.
fn select_whole_strings(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition, x, y]) = g.def::<Select>(root)?;
    require!(g.dtype(x) == DType::Str && g.rank(condition) == Some(0) && g.same_shape(x, y));
    replace_all(move |b| b.if_else(condition, |_, holds| Ok([if holds { x } else { y }].into_iter().collect())))
}

/// Where no type can carry the data, the operator moves the elements' positions, which then pick the elements.
fn move_by_positions(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (dtype, kind) = (g.dtype(root), g.kind(node));
    require!(matches!(dtype, DType::Str | DType::F64 | DType::I64 | DType::U64 | DType::C64) && only_moves(g.op(node)));
    let adds_elements = matches!(kind, OpKind::Pad | OpKind::SpaceToBatch | OpKind::Concat | OpKind::Pack);
    require!(data_slots(g, node) == (0..1) && !adds_elements);
    let is_string_matrix = kind == OpKind::Gather && dtype == DType::Str && g.rank(g.operands(node)[0]) != Some(1);
    require!(is_string_matrix || !row(builtin_of(g, node)?).accepts(dtype));
    let mut site = Site::of(g, root)?;
    replace_all(move |b| {
        let x = site.operands[0];
        let flat = b.reshape(x, [-1])?;
        let positions = b.iota(flat.size(0))?;
        site.operands[0] = b.reshape_like(positions, x)?;
        site.build(b)?.into_iter().map(|moved| b.gather(flat, moved, 0)).collect()
    })
}
