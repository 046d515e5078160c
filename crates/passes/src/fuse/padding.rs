//! Padding that a convolution or a pool can do itself.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, Dim, Dims, Graph, Result, Value, require};

use crate::axes::extra_unit_axes;
use crate::matching::{fixed_amounts, reshaped_from};
use crate::windows::{extents, implicit_padding};

/// An image before its spatial axes are padded.
struct Unpadded {
    x: Value,
    /// The axes that make an image of `x`, as a 1-D layer adds them.
    unit_axes: Vec<usize>,
    dims: Dims,
    amounts: Vec<[usize; 2]>,
}

impl Unpadded {
    /// The input of a window that has `padding`. A `Pad` before it counts if its value `acts_as_padding` for its input.
    fn of(g: &Graph, image: Value, padding: &Padding, acts_as_padding: impl Fn(f64, Value) -> bool) -> Option<Self> {
        if let Padding::Explicit(amounts) = padding {
            return Some(Self {
                x: image,
                unit_axes: Vec::new(),
                dims: g.dims(image)?.into(),
                amounts: amounts.clone(),
            });
        }
        let padded = reshaped_from(g, image).unwrap_or(image);
        let (_, [x, amounts, filler]) = g.def::<Pad>(padded)?;
        require!(*padding == Padding::Valid && acts_as_padding(g.splat(filler)?, x));
        let unit_axes = extra_unit_axes(g.dims(image)?, g.dims(padded)?)?;
        let (mut dims, mut amounts) = (Dims::from(g.dims(x)?), fixed_amounts(g, amounts)?);
        for &axis in &unit_axes {
            dims.insert(axis, Dim::ONE);
            amounts.insert(axis, [0, 0]);
        }
        let [[0, 0], spatial @ .., [0, 0]] = &amounts[..] else { return None };
        Some(Self { x, unit_axes, dims, amounts: spatial.to_vec() })
    }

    fn padding(&self, extents: &[usize], strides: &[usize]) -> Option<Padding> {
        implicit_padding(&self.dims, &self.amounts, extents, strides)
    }

    fn build(self, b: &mut Builder) -> Result<Value> {
        b.expand_dims(self.x, self.unit_axes)
    }
}

/// conv(pad(x), valid)  →  conv(x, same), where that is the same.
pub fn pad_into_conv(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [padded, w, bias]) = g.def::<Conv>(root)?;
    let image = Unpadded::of(g, padded, &conv.padding, |filler, _| filler == 0.0)?;
    let conv = Conv { padding: image.padding(&extents(g, conv, w)?, &conv.strides)?, ..conv.clone() };
    replace(move |b| image.build(b).and_then(|x| b.apply(conv, &[x, w, bias])))
}

/// max_pool(pad(x), valid)  →  max_pool(x, same), where that is the same and the padding never wins.
pub fn pad_into_pool(g: &Graph, root: Value) -> Option<Edit> {
    let (pool, [padded]) = g.def::<Pool>(root)?;
    let never_wins = |filler, x| pool.function == PoolFn::Max && filler <= g.bounds(x).0;
    let image = Unpadded::of(g, padded, &pool.padding, never_wins)?;
    let pool = Pool { padding: image.padding(&pool.window, &pool.strides)?, ..pool.clone() };
    replace(move |b| image.build(b).and_then(|x| b.apply(pool, &[x])))
}
