//! XNNPACK takes a transposed convolution only if the shape of its result is a constant, which an open batch prevents.

use itertools::{Itertools, izip};
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Graph, Value, require};

/// Its square is the most parts that XNNPACK joins at once.
const STRIDE: usize = 2;

/// A transposed convolution that doubles an image  →  depth_to_space of a convolution for each pixel of a 2×2 block.
///
/// Each tap reaches just one of those pixels, so the weights and the arithmetic stay the same.
pub fn transposed_conv_by_phases(g: &Graph, root: Value) -> Option<Edit> {
    let (op, [x, weights, bias, shape]) = g.def::<ConvTranspose>(root)?;
    require!(op.strides == [STRIDE; 2] && op.dilations == [1; 2] && g.is_worth_tuning(root));
    require!(!g.is_const(shape) && g.is_const(weights) && g.is_const(bias));
    let (layout, activation) = (op.layout, op.activation);
    let window = g.sizes(weights)?[layout.window_axes(4)].to_vec();
    let fills_block = |&taps: &usize| match op.padding {
        Padding::Same => taps >= STRIDE,
        Padding::Valid => taps == STRIDE,
        Padding::Explicit(_) => false,
    };
    require!(window.iter().all(fills_block));
    require!(izip!(g.dims(x)?.get(1..3)?, g.dims(root)?.get(1..3)?).all(|(from, to)| from * STRIDE == *to));
    replace(move |b| {
        let mut parts = Vec::new();
        for phases in [0..STRIDE, 0..STRIDE].into_iter().multi_cartesian_product() {
            let (mut own, mut amounts) = (weights, Vec::new());
            for (axis, &taps, phase) in izip!(layout.window_axes(4), &window, phases) {
                // Input `i` reaches this pixel of block `i` through the tap `centre`, and later inputs through earlier taps.
                let centre = phase + (taps - STRIDE) / 2;
                let (before, after) = ((taps - 1 - centre) / STRIDE, centre / STRIDE);
                own = b.slice_axis(own, axis, centre + before * STRIDE, Slice::START, -(STRIDE as i64))?;
                amounts.push([before, after]);
            }
            let padding = Padding::Explicit(amounts);
            let conv = Conv { layout, strides: vec![1; 2], dilations: vec![1; 2], padding, activation };
            parts.push(b.apply(conv, &[x, own, bias])?);
        }
        let blocks = b.concat(&parts, 3)?;
        b.apply(DepthToSpace { block: STRIDE }, &[blocks])
    })
}
