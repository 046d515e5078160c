//! The rules that may run on a legal graph: none makes an operator that a target may lack.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all, replace_with};
use litemill_ir::{DType, Graph, Value, Values, require, rule};

use crate::axes::{Reshaping, constant_target, moves_only_unit_axes};
use crate::canonicalise::{constant_reshape, merge_casts, merge_transposes};
use crate::fuse::fuse_activation;
use crate::matching::{fixed_amounts, reshaped_from};

/// In the order in which they are tried.
pub fn rules() -> &'static [Rule] {
    &[
        rule!(merge_transposes: Transpose),
        rule!(one_reshape: Reshape | ExpandDims | Squeeze | Transpose),
        rule!(drop_computed_shape: Reshape),
        rule!(cancel_casts: Cast),
        rule!(fuse_activation: Clamp),
        rule!(line_as_image: Unary | Binary | Clamp | LeakyRelu | Gelu | Prelu | Pad | Concat | Split),
    ]
}

/// Two reshapes, or a transpose of unit axes  →  a `Reshape`, which unlike its relatives takes every type and rank.
fn one_reshape(g: &Graph, root: Value) -> Option<Edit> {
    let x = match g.def::<Transpose>(root) {
        Some((transpose, [x])) => moves_only_unit_axes(g.dims(x)?, &transpose.permutation).then_some(x)?,
        None => reshaped_from(g, reshaped_from(g, root)?)?,
    };
    if g.same_shape(x, root) {
        return replace_with(x);
    }
    let reshaping = Reshaping::like(g, None, root)?;
    replace(move |b| reshaping.apply(b, x))
}

/// reshape(x, computed shape)  →  reshape(x, constant), if one size at most is open.
fn drop_computed_shape(g: &Graph, root: Value) -> Option<Edit> {
    constant_target(g.dims(root)?).and_then(|_| constant_reshape(g, root))
}

/// A cast to a wider type and back  →  nothing. Any other merged cast might have no kernel.
fn cancel_casts(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [middle]) = g.def::<Cast>(root)?;
    let (_, [x]) = g.def::<Cast>(middle)?;
    require!(g.dtype(x) == g.dtype(root) && merge_casts(g, root).is_some());
    replace_with(x)
}

/// The image of height one that the rank-3 `line` is a view of, if each other user may take that instead.
fn image_behind(g: &Graph, line: Value) -> Option<Value> {
    use OpKind::*;
    const MAX_USERS: usize = 8;
    let image = reshaped_from(g, line)?;
    let [batch, height, rest @ ..] = g.dims(image)? else { return None };
    require!(height.is_one() && g.dims(line)?.split_first()? == (batch, rest) && g.uses(line).len() <= MAX_USERS);
    let follows = |kind: OpKind| kind.is_reshape() || kind.is_elementwise() || matches!(kind, Pad | Concat | Split);
    g.uses(line).iter().all(|usage| follows(g.kind(usage.node))).then_some(image)
}

/// f(squeeze(image))  →  squeeze(f(image)), so that the reshapes between two 1-D convolutions meet and cancel.
fn line_as_image(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    require!(g.rank(root)? == 3 && g.dtype(root) == DType::F32);
    let is_data = |slot: usize| slot == 0 || !matches!(g.kind(node), OpKind::Pad | OpKind::Split);
    let lifted = |(slot, &operand): (usize, &Value)| {
        let stays = !is_data(slot) || g.is_const(operand) && g.rank(operand) < Some(3);
        if stays { Some(operand) } else { image_behind(g, operand) }
    };
    let mut operands: Values = g.operands(node).iter().enumerate().map(lifted).collect::<Option<_>>()?;
    require!(operands[..] != *g.operands(node));
    let amounts = if g.kind(node) == OpKind::Pad { Some(fixed_amounts(g, operands[1])?) } else { None };
    let mut op = g.op(node).clone();
    if let Op::Concat(Concat { axis }) | Op::Split(Split { axis, .. }) = &mut op {
        *axis += usize::from(*axis > 0);
    }
    replace_all(move |b| {
        if let Some(mut amounts) = amounts {
            amounts.insert(1, [0, 0]);
            operands[1] = b.amounts(amounts)?;
        }
        b.apply_many(op, &operands)?.into_iter().map(|image| b.squeeze(image, [1])).collect()
    })
}
