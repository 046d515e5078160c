//! What convolutions and pools share, and the pools themselves.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Graph, Value, require, rule};
use litemill_passes::decompose::ones_over;
pub(super) use litemill_passes::decompose::{Slide, pad_image};

use super::site::{activated, combiner, pad_axis_with, product};

pub(super) const RULES: &[Rule] =
    &[rule!(pool_of_integers: Pool), rule!(pool_with_explicit_padding: Pool), rule!(pool_in_two_dimensions: Pool)];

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
            let neutral = b.neutral(reduction, b.dtype(x))?;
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
            let value = b.neutral(if is_max { Reduction::Max } else { Reduction::Sum }, dtype)?;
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
