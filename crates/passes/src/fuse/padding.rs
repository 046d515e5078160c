//! Padding that a convolution or a pool can do itself.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

use crate::matching::{bounds, fixed_amounts};
use crate::windows::{extents, implicit_padding};

/// The image that `padded` surrounds along its spatial axes alone, the amounts there, and the number that fills them.
fn spatial_padding(g: &Graph, padded: Value) -> Option<(Value, Vec<[usize; 2]>, f64)> {
    let (_, [x, amounts, value]) = g.def::<Pad>(padded)?;
    let amounts = fixed_amounts(g, amounts)?;
    let [[0, 0], spatial @ .., [0, 0]] = &amounts[..] else { return None };
    Some((x, spatial.to_vec(), g.splat(value)?))
}

/// conv(pad(x), valid)  →  conv(x, same), where that is the same.
pub fn pad_into_conv(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [padded, w, bias]) = g.def::<Conv>(root)?;
    let (x, amounts) = match &conv.padding {
        Padding::Valid => spatial_padding(g, padded).filter(|found| found.2 == 0.0).map(|(x, all, _)| (x, all))?,
        Padding::Explicit(amounts) => (padded, amounts.clone()),
        Padding::Same => return None,
    };
    let padding = implicit_padding(g, x, &amounts, &extents(g, conv, w)?, &conv.strides)?;
    let conv = Conv { padding, ..conv.clone() };
    replace(move |b| b.apply(conv, &[x, w, bias]))
}

/// max_pool(pad(x), valid)  →  max_pool(x, same), where that is the same and the padding never wins.
pub fn pad_into_pool(g: &Graph, root: Value) -> Option<Edit> {
    let (pool, [padded]) = g.def::<Pool>(root)?;
    let (x, amounts) = match (&pool.padding, pool.function) {
        (Padding::Valid, PoolFn::Max) => {
            let (x, amounts, filler) = spatial_padding(g, padded)?;
            require!(filler <= bounds(g, x).0);
            (x, amounts)
        }
        (Padding::Explicit(amounts), _) => (padded, amounts.clone()),
        _ => return None,
    };
    let pool = Pool { padding: implicit_padding(g, x, &amounts, &pool.window, &pool.strides)?, ..pool.clone() };
    replace(move |b| b.apply(pool, &[x]))
}
