//! XNNPACK's depthwise kernels take one output for each channel, and up to 25 taps. For anything else it runs a matrix
//! product for each channel, which is several times slower.

use itertools::{Itertools, izip};
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, Dim, Graph, Result, Value, require};

use crate::axes::constant_target;
use crate::matching::last_dim;
use crate::windows::extents;

const MAX_TAPS: usize = 25;

/// A filter beyond this would become too many operators.
const MAX_SPLIT_TAPS: usize = 1024;

/// With fewer channels, the kernels' vectors are mostly empty.
const MIN_CHANNELS: usize = 8;

/// A convolution whose outputs each read one channel.
struct Depthwise {
    conv: Conv,
    x: Value,
    weights: Value,
    bias: Value,
    /// The taps along each spatial axis.
    window: Vec<usize>,
    channels: usize,
    /// The outputs for each channel.
    multiplier: usize,
}

impl Depthwise {
    fn of(g: &Graph, value: Value) -> Option<Self> {
        let (conv, [x, weights, bias]) = g.def::<Conv>(value)?;
        let (sizes, channels) = (g.sizes(weights)?, last_dim(g, x)?.size()?);
        require!(matches!(conv.strides.len(), 1 | 2) && sizes[conv.layout.input_axis(sizes.len())] == 1);
        require!(channels >= MIN_CHANNELS && g.is_const(weights) && g.is_const(bias) && g.is_worth_tuning(value));
        let window = sizes[conv.layout.window_axes(sizes.len())].to_vec();
        let multiplier = sizes[conv.layout.output_axis(sizes.len())] / channels;
        Some(Self { conv: conv.clone(), x, weights, bias, window, channels, multiplier })
    }

    fn with_large_window(g: &Graph, value: Value) -> Option<Self> {
        let taps = |layer: &Self| layer.window.iter().product::<usize>();
        Self::of(g, value)
            .filter(|layer| layer.multiplier == 1 && (MAX_TAPS + 1..=MAX_SPLIT_TAPS).contains(&taps(layer)))
    }

    /// The axis of the weights for a spatial axis.
    fn weights_axis(&self, axis: usize) -> usize {
        self.conv.layout.window_axes(self.window.len() + 2).start + axis
    }

    /// The sum of `conv` on each input with its weights, with the layer's bias and activation.
    fn sum(&self, b: &mut Builder, conv: Conv, parts: &[[Value; 2]]) -> Result<Value> {
        let (conv, zero) = (Conv { activation: Activation::None, ..conv }, b.zero(b.dtype(self.x))?);
        let mut sum = b.apply(conv.clone(), &[parts[0][0], parts[0][1], self.bias])?;
        for (at, &[x, weights]) in parts.iter().enumerate().skip(1) {
            let activation = if at + 1 == parts.len() { self.conv.activation } else { Activation::None };
            let term = b.apply(conv.clone(), &[x, weights, zero])?;
            sum = b.apply(Binary { function: BinaryFn::Add, activation }, &[sum, term])?;
        }
        Ok(sum)
    }
}

/// A depthwise convolution with a few outputs for each channel  →  as many with one, interleaved.
pub fn split_depthwise_multiplier(g: &Graph, root: Value) -> Option<Edit> {
    /// XNNPACK joins no more at once.
    const MAX_MULTIPLIER: usize = 4;
    let Depthwise { conv, x, weights, bias, window, channels, multiplier } = Depthwise::of(g, root)?;
    require!((2..=MAX_MULTIPLIER).contains(&multiplier));
    let (target, rank) = (constant_target(g.dims(root)?)?, window.len() + 2);
    replace(move |b| {
        let (bias, step) = (b.broadcast(bias, [channels * multiplier])?, multiplier as i64);
        let part = |first: usize| {
            let weights = b.slice_axis(weights, conv.layout.output_axis(rank), first, Slice::END, step)?;
            let bias = b.slice_axis(bias, 0, first, Slice::END, step)?;
            b.apply(conv.clone(), &[x, weights, bias])
        };
        let parts = (0..multiplier).map(part).collect::<Result<Vec<_>>>()?;
        let joined = b.concat(&parts, rank - 1)?;
        let by_part = b.reshape(joined, [-1, step, channels as i64])?;
        let by_channel = b.transpose(by_part, [0, 2, 1])?;
        b.reshape(by_channel, target)
    })
}

/// A large window with `SAME` padding  →  its even taps plus its odd ones, each twice as dilated.
///
/// Along an axis with an odd number of taps both have the window's centre, so they read the input as it is.
pub fn interleave_large_depthwise(g: &Graph, root: Value) -> Option<Edit> {
    let layer = Depthwise::with_large_window(g, root)?;
    require!(layer.conv.padding == Padding::Same && layer.conv.strides.iter().all(|&stride| stride == 1));
    let can_halve = |&axis: &usize| layer.window[axis] > 1 && !layer.window[axis].is_multiple_of(2);
    let axis = (0..layer.window.len()).filter(can_halve).max_by_key(|&axis| layer.window[axis])?;
    let mut conv = layer.conv.clone();
    conv.dilations[axis] = conv.dilations[axis].checked_mul(2).filter(|&dilation| dilation <= MAX_SPLIT_TAPS)?;
    replace(move |b| {
        let [even, odd] =
            [0, 1].map(|first| b.slice_axis(layer.weights, layer.weights_axis(axis), first, Slice::END, 2));
        layer.sum(b, conv, &[[layer.x, even?], [layer.x, odd?]])
    })
}

/// Any other large window  →  the sum of its tiles, each on its own slice of the padded input.
pub fn tile_large_depthwise(g: &Graph, root: Value) -> Option<Edit> {
    let layer = Depthwise::with_large_window(g, root)?;
    let spatial = g.dims(layer.x)?.get(1..=layer.window.len())?;
    let padding = |(axis, size, extent, &stride): (usize, &Dim, usize, &usize)| {
        let is_same_for_all_sizes = stride == 1 || layer.conv.padding != Padding::Same;
        Some(layer.conv.padding.amounts(axis, size.size().or(is_same_for_all_sizes.then_some(1))?, extent, stride))
    };
    let extents = extents(g, &layer.conv, layer.weights)?;
    let amounts: Vec<_> = izip!(0.., spatial, extents, &layer.conv.strides).map(padding).collect::<Option<_>>()?;
    let tile = best_tile(&layer.window)?;
    replace(move |b| {
        let zero = b.zero(b.dtype(layer.x))?;
        let padded = b.pad(layer.x, [&[[0, 0]], &amounts[..], &[[0, 0]]].concat(), zero)?;
        let corners = izip!(&layer.window, &tile).map(|(&taps, &size)| (0..taps).step_by(size));
        let mut parts = Vec::new();
        for corner in corners.multi_cartesian_product() {
            let rank = corner.len() + 2;
            let (mut weights, mut begin, mut end) = (layer.weights, vec![0; rank], vec![Slice::END; rank]);
            for (axis, first) in corner.into_iter().enumerate() {
                let (limit, dilation) = (layer.window[axis].min(first + tile[axis]), layer.conv.dilations[axis]);
                weights = b.slice_axis(weights, layer.weights_axis(axis), first, limit, 1)?;
                begin[axis + 1] = first * dilation;
                if limit < layer.window[axis] {
                    end[axis + 1] = -(((layer.window[axis] - limit) * dilation) as i64);
                }
            }
            parts.push([b.slice(padded, begin, end, vec![1; rank])?, weights]);
        }
        layer.sum(b, Conv { padding: Padding::Valid, ..layer.conv.clone() }, &parts)
    })
}

/// The sizes of the tile that the kernels take, and that covers `window` in the fewest pieces.
fn best_tile(window: &[usize]) -> Option<Vec<usize>> {
    let tiles = window.iter().map(|&taps| 1..=taps.min(MAX_TAPS)).multi_cartesian_product();
    let pieces = |tile: &Vec<usize>| izip!(window, tile).map(|(taps, &size)| taps.div_ceil(size)).product::<usize>();
    tiles.filter(|tile| tile.iter().product::<usize>() <= MAX_TAPS).min_by_key(pieces)
}
