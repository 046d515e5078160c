//! What convolutions and pools share, and the pools themselves.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Expr, Graph, Result, Value, require, rule};

use super::site::{activated, combiner, neutral, pad_axis_with, product};

pub(super) const RULES: &[Rule] =
    &[rule!(pool_of_integers: Pool), rule!(pool_with_explicit_padding: Pool), rule!(pool_in_two_dimensions: Pool)];

/// How a window moves along one spatial axis.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Slide {
    /// How many elements the window spans.
    pub fn extent(self) -> usize {
        self.size.saturating_sub(1).saturating_mul(self.dilation).saturating_add(1)
    }

    /// Whether the window leaves elements out between its positions, so that SAME padding may be less than none.
    pub fn skips(self) -> bool {
        self.stride > self.extent()
    }

    /// What `padding` puts before and after the spatial axis `axis`, of `length` elements.
    pub fn amounts(self, g: &Graph, padding: &Padding, axis: usize, length: Expr) -> [Expr; 2] {
        match length.fixed(g) {
            None if *padding == Padding::Same && self.extent() > 1 => {
                let last_start = (length.clone() - 1).floor_div(self.stride) * self.stride;
                let total = (last_start + self.extent() - length).maximum(0);
                [total.clone().floor_div(2), (total + 1).floor_div(2)]
            }
            length => padding.amounts(axis, length.unwrap_or(1) as usize, self.extent(), self.stride).map(Expr::from),
        }
    }

    /// For each element of the window, what lies under it at all of the window's positions along `axis`.
    pub fn taps(self, b: &mut Builder, padded: Value, axis: usize) -> Result<Vec<Value>> {
        let tap = |position: usize| {
            let behind = ((self.size - 1 - position) * self.dilation) as i64;
            let end = if behind == 0 { Slice::END } else { -behind };
            b.slice_axis(padded, axis, position * self.dilation, end, self.stride as i64)
        };
        (0..self.size).map(tap).collect()
    }
}

/// The padding that the runtime knows by name, if `amounts` come to one on the `spatial` sizes.
pub(super) fn named_padding(
    amounts: &[[usize; 2]],
    slides: &[Slide],
    spatial: impl Fn(usize) -> Option<usize>,
) -> Option<Padding> {
    let is_same = |(axis, slide): (usize, &Slide)| {
        // With a stride of one, the amounts are the same for every size.
        let size = spatial(axis).or((slide.stride == 1).then_some(1));
        size.is_some_and(|size| Padding::Same.amounts(axis, size, slide.extent(), slide.stride) == amounts[axis])
    };
    if amounts.iter().all(|&amount| amount == [0, 0]) {
        return Some(Padding::Valid);
    }
    (slides.iter().enumerate().all(is_same) && !slides.iter().any(|slide| slide.skips())).then_some(Padding::Same)
}

/// `image` with `value` around its spatial axes.
pub(super) fn pad_image<T: Into<Expr> + Clone>(
    b: &mut Builder,
    image: Value,
    amounts: &[[T; 2]],
    value: Value,
) -> Result<Value> {
    let (spatial, none) = (amounts.iter().map(|pair| pair.clone().map(Into::into)), [[0, 0].map(Expr::from)]);
    b.pad(image, none.clone().into_iter().chain(spatial).chain(none), value)
}

fn slides(pool: &Pool) -> Vec<Slide> {
    pool.window.iter().zip(&pool.strides).map(|(&size, &stride)| Slide { size, stride, dilation: 1 }).collect()
}

/// Joins the taps along each axis in turn.
fn pool_of_integers(g: &Graph, root: Value) -> Option<Edit> {
    let (pool, [x]) = g.def::<Pool>(root)?;
    let (pool, dtype) = (pool.clone(), g.dtype(x));
    require!(dtype.is_integer());
    replace(move |b| {
        let reduced = |b: &mut Builder, mut x: Value, reduction| {
            let neutral = neutral(b, reduction, b.dtype(x))?;
            for (axis, slide) in slides(&pool).into_iter().enumerate() {
                let amounts = slide.amounts(b, &pool.padding, axis, x.size(axis + 1));
                let padded = pad_axis_with(b, x, axis + 1, amounts, neutral)?;
                let taps = slide.taps(b, padded, axis + 1)?;
                x = taps[1..].iter().try_fold(taps[0], |all, &tap| b.apply(combiner(reduction), &[all, tap]))?;
            }
            Ok::<_, litemill_ir::Error>(x)
        };
        let x = b.with_rank(x, pool.window.len() + 2)?;
        if pool.function == PoolFn::Max {
            return reduced(b, x, Reduction::Max);
        }
        let wide = match dtype.size() {
            ..4 => DType::I32,
            4 => DType::I64,
            _ => dtype,
        };
        let (x, ones) = (b.cast(x, wide)?, ones_over(b, x, wide)?);
        let (sums, counts) = (reduced(b, x, Reduction::Sum)?, reduced(b, ones, Reduction::Sum)?);
        b.emit((sums / counts).cast(dtype))
    })
}

/// An image of ones with the spatial sizes of `image`, and a batch and a channel of one.
fn ones_over(b: &mut Builder, image: Value, dtype: DType) -> Result<Value> {
    let mut sizes = b.size_exprs(image)?;
    let last = sizes.len() - 1;
    (sizes[0], sizes[last]) = (1.into(), 1.into());
    b.full(dtype, 1.0, sizes)
}

fn pool_with_explicit_padding(g: &Graph, root: Value) -> Option<Edit> {
    let (pool, [x]) = g.def::<Pool>(root)?;
    let Padding::Explicit(amounts) = pool.padding.clone() else { return None };
    let named = named_padding(&amounts, &slides(pool), |axis| g.size(x, axis + 1));
    let pool = pool.clone();
    replace(move |b| {
        if let Some(padding) = named {
            return b.apply(Pool { padding, ..pool }, &[x]);
        }
        let (dtype, is_max) = (b.dtype(x), pool.function == PoolFn::Max);
        let pooled = |b: &mut Builder, x: Value, activation| {
            let value = neutral(b, if is_max { Reduction::Max } else { Reduction::Sum }, dtype)?;
            let padded = pad_image(b, x, &amounts, value)?;
            b.apply(Pool { padding: Padding::Valid, activation, ..pool.clone() }, &[padded])
        };
        if is_max {
            return pooled(b, x, pool.activation);
        }
        // The same average over ones gives the share of each window that is not padding.
        let x = b.with_rank(x, amounts.len() + 2)?;
        let ones = ones_over(b, x, dtype)?;
        let operands = [pooled(b, x, Activation::None)?, pooled(b, ones, Activation::None)?];
        b.apply(Binary { function: BinaryFn::Div, activation: pool.activation }, &operands)
    })
}

/// One axis gets a height of one. Of more than two, the last two are pooled first and then count as one.
fn pool_in_two_dimensions(g: &Graph, root: Value) -> Option<Edit> {
    let (pool, [x]) = g.def::<Pool>(root)?;
    let (pool, count) = (pool.clone(), pool.window.len());
    require!(count != 2);
    replace(move |b| {
        let over = |pick: &dyn Fn(&[usize]) -> Vec<usize>, activation| Pool {
            window: pick(&pool.window),
            strides: pick(&pool.strides),
            activation,
            ..pool.clone()
        };
        if count == 0 {
            return activated(b, x, pool.activation);
        }
        if count == 1 {
            let image = b.expand_dims(x, [1])?;
            let pooled = b.apply(over(&|all| vec![1, all[0]], pool.activation), &[image])?;
            return b.squeeze(pooled, [1]);
        }
        let sizes = (0..count + 2).map(|axis| x.size(axis)).collect_vec();
        let (leading, plane) = sizes.split_at(count - 1);
        let planes = b.reshape(x, [&[product(leading)], plane].concat())?;
        let planes = b.apply(over(&|all| all[count - 2..].to_vec(), Activation::None), &[planes])?;
        let [height, width, channels] = [1, 2, 3].map(|axis| planes.size(axis));
        let lines = b.reshape(planes, [leading, &[height.clone() * width.clone(), channels.clone()]].concat())?;
        let lines = b.apply(over(&|all| [&all[..count - 2], &[1]].concat(), pool.activation), &[lines])?;
        b.reshape(lines, (0..count - 1).map(|axis| lines.size(axis)).chain([height, width, channels]).collect_vec())
    })
}
