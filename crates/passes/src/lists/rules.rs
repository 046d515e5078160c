//! Lists that need no buffer of their own.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_with};
use litemill_ir::{Graph, Value, require, rule};

/// Rules that read through a list to the tensors that it was made of.
pub const RULES: &[Rule] = &[
    rule!(read_of_unstacked: ListGet),
    rule!(read_of_written: ListGet),
    rule!(stack_of_unstacked: ListStack),
    rule!(resize_to_same_length: ListResize),
];

/// get(from_tensor(x), i)  →  x[i]
fn read_of_unstacked(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [list, index]) = g.def::<ListGet>(root)?;
    let (_, [x]) = g.def::<ListFromTensor>(list)?;
    replace(move |b| b.gather(x, index, 0))
}

/// get(set(list, i, x), i)  →  x
fn read_of_written(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [list, index]) = g.def::<ListGet>(root)?;
    let (_, [_, written, x]) = g.def::<ListSet>(list)?;
    let place = g.scalar_dim(index);
    require!(written == index || place.is_known() && place == g.scalar_dim(written));
    replace_with(x)
}

/// stack(from_tensor(x))  →  x
fn stack_of_unstacked(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [list]) = g.def::<ListStack>(root)?;
    let (_, [x]) = g.def::<ListFromTensor>(list)?;
    replace_with(x)
}

/// resize(list, len(list))  →  list
fn resize_to_same_length(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [list, length]) = g.def::<ListResize>(root)?;
    require!(*g.ty(list).length()? == g.scalar_dim(length));
    replace_with(list)
}
