//! Work on each channel by itself, which no layer could take in.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, Values, require};

use crate::constants::as_vector;
use crate::fuse::{Layer, Step};
use crate::matching::{feeds_step_function, is_per_channel, last_dim};

/// XNNPACK calls its kernel once for each run of channels. With fewer than this, the call costs more than the work.
const MIN_RUN: usize = 8;

/// image + c[3]  →  image + c[width, 3], so that the kernel is called once for each row of pixels.
pub fn widen_short_constant(g: &Graph, root: Value) -> Option<Edit> {
    const MAX_ELEMENTS: usize = 2048;
    let (op, operands) = g.def::<Binary>(root)?;
    let slot = operands.iter().position(|&operand| g.is_const(operand))?;
    let (constant, x) = (operands[slot], operands[1 - slot]);
    let [_, .., width, channels] = g.dims(x)? else { return None };
    let (width, channels) = (width.size()?, channels.size()?);
    require!((2..MIN_RUN).contains(&channels) && (MIN_RUN..=MAX_ELEMENTS / channels).contains(&width));
    require!(is_per_channel(g, constant, x) && last_dim(g, constant)?.size()? == channels && g.is_worth_tuning(x));
    let (op, mut operands) = (op.clone(), Values::from_slice(&operands));
    replace(move |b| {
        operands[slot] = as_vector(b, constant).and_then(|pixel| b.broadcast(pixel, [width, channels]))?;
        b.apply(op, &operands)
    })
}

/// image * s + c  →  a depthwise convolution of one tap, which reads and writes the image once.
pub fn scale_and_shift_at_once(g: &Graph, root: Value) -> Option<Edit> {
    let (scaled, Step::Shift(shift), activation) = Step::with_activation(g, root)? else { return None };
    let (x, Step::Scale(scale)) = Step::of(g, scaled)? else { return None };
    require!(g.has_one_use(scaled) && is_per_channel(g, scale, x) && is_per_channel(g, shift, x));
    let channels = last_dim(g, x)?.size().filter(|&channels| channels >= MIN_RUN)?;
    require!(g.rank(x)? == 4 && last_dim(g, scale)?.size()? == channels);
    require!(g.is_worth_tuning(x) && !feeds_step_function(g, root));
    replace(move |b| {
        let operands = [x, b.reshape(scale, [1, 1, 1, channels])?, as_vector(b, shift)?];
        let (layout, padding) = (FilterLayout::InWindowOut, Padding::Valid);
        b.apply(Conv { layout, strides: vec![1; 2], dilations: vec![1; 2], padding, activation }, &operands)
    })
}

/// conv(average_pool(x))  →  average_pool(conv(x)), for a pool that keeps every position and a 1×1 convolution that
/// leaves it far fewer channels, as in Inception.
pub fn layer_before_smoothing(g: &Graph, root: Value) -> Option<Edit> {
    let (pool, [x]) = g.sole_def::<Pool>(g.operands(g.node_of(root)?)[0])?;
    let mut layer = Layer::of(g, root).filter(|layer| layer.is_pointwise(g))?;
    require!(pool.function == PoolFn::Average && pool.activation.is_none() && g.same_shape(x, layer.x));
    require!(2 * last_dim(g, root)?.size()? <= last_dim(g, x)?.size()?);
    require!(g.is_worth_tuning(x) && !feeds_step_function(g, root));
    let pool = Pool { activation: std::mem::take(&mut layer.activation), ..pool.clone() };
    replace(move |b| {
        layer.x = x;
        let mixed = layer.build(b)?;
        b.apply(pool, &[mixed])
    })
}
