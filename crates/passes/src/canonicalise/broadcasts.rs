//! Broadcasts that the next operator can do itself, or that can wait until after it.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_with};
use litemill_ir::{Graph, Shape, Value, require};

use crate::axes::rebuilt;
use crate::matching::broadcast_from;

/// Above this rank, old runtimes don't broadcast in every operator.
const MAX_RANK: usize = 4;

/// x + broadcast(y)  →  x + y, if the result has the same shape. A constant of equal elements becomes a scalar.
pub fn implicit_broadcast(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let cannot_broadcast = |op: &Binary| matches!(op.function, BinaryFn::Atan2 | BinaryFn::Complex);
    require!(g.rank(root)? <= MAX_RANK && !g.op(node).get().is_some_and(cannot_broadcast));
    let operands = g.operands(node);
    operands.iter().find_map(|&wide| {
        let keeps_shape = |narrow: &Shape| {
            let mut others = operands.iter().filter(|&&operand| operand != wide);
            let shape = others.try_fold(narrow.clone(), |shape, &operand| shape.broadcast(g.shape(operand)));
            shape.is_some_and(|shape| shape.is_same(g.shape(root)))
        };
        if let Some(number) = g.splat(wide).filter(|_| g.rank(wide) != Some(0) && keeps_shape(&Shape::scalar())) {
            return replace(move |b| b.scalar(b.dtype(wide), number).and_then(|scalar| rebuilt(b, root, wide, scalar)));
        }
        let narrow = broadcast_from(g, wide).filter(|&narrow| keeps_shape(g.shape(narrow)))?;
        replace(move |b| rebuilt(b, root, wide, narrow))
    })
}

/// f(broadcast(x), scalars)  →  broadcast(f(x, scalars))
pub fn broadcast_last(g: &Graph, root: Value) -> Option<Edit> {
    let operands = g.operands(g.node_of(root)?);
    let wide = *operands.iter().find(|&&operand| g.rank(operand) != Some(0))?;
    let (_, [x, shape]) = g.sole_def::<Broadcast>(wide)?;
    require!(operands.iter().all(|&operand| operand == wide || g.rank(operand) == Some(0)));
    // Dividing integers can fail, but not if there are none.
    require!(!g.dtype(wide).is_integer() || g.def::<Binary>(root).is_none() || operands[0] == wide);
    replace(move |b| rebuilt(b, root, wide, x).and_then(|y| b.broadcast(y, shape)))
}

/// broadcast(broadcast(x))  →  broadcast(x), and a broadcast that only adds unit axes  →  expand_dims
pub fn merge_broadcasts(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [y, shape]) = g.def::<Broadcast>(root)?;
    if let Some(x) = broadcast_from(g, y) {
        return replace(move |b| b.broadcast(x, shape));
    }
    let added = g.dims(root)?.strip_suffix(g.dims(y)?)?;
    require!(added.iter().all(|dim| dim.is_one()));
    let count = added.len();
    replace(move |b| b.expand_dims(y, 0..count))
}

/// gather(table, fill(i))  →  broadcast(table[i])
pub fn gather_of_fill(g: &Graph, root: Value) -> Option<Edit> {
    let (&Gather { axis: 0, batch_dims: 0 }, [table, indices]) = g.def::<Gather>(root)? else { return None };
    let ((_, [_, shape]), index, sizes) = (g.def::<Broadcast>(indices)?, g.splat(indices)?, g.sizes(table)?);
    require!(g.is_const(table) && (0.0..sizes[0] as f64).contains(&index));
    replace(move |b| {
        let row = b.element(table, index as usize)?;
        let row_shape = b.vector(&sizes[1..])?;
        let row_shape = b.cast(row_shape, b.dtype(shape))?;
        let shape = b.concat(&[shape, row_shape], 0)?;
        b.broadcast(row, shape)
    })
}

/// shape(broadcast(x, s))  →  s
pub fn shape_of_broadcast(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [wide]) = g.def::<ShapeOf>(root)?;
    let (_, [_, shape]) = g.def::<Broadcast>(wide)?;
    require!(g.dtype(shape) == g.dtype(root));
    replace_with(shape)
}
