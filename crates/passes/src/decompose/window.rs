//! What convolutions and pools share.

use itertools::izip;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Expr, Graph, Result, Value};

/// How a window moves along one spatial axis.
#[derive(Clone, Copy)]
pub struct Slide {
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

/// `image` with `value` around its spatial axes.
pub fn pad_image<T: Into<Expr> + Clone>(
    b: &mut Builder,
    image: Value,
    amounts: &[[T; 2]],
    value: Value,
) -> Result<Value> {
    let (spatial, none) = (amounts.iter().map(|pair| pair.clone().map(Into::into)), [[0, 0].map(Expr::from)]);
    b.pad(image, none.clone().into_iter().chain(spatial).chain(none), value)
}

/// An image of ones with the spatial sizes of `image`, and a batch and a channel of one.
pub fn ones_over(b: &mut Builder, image: Value, dtype: DType) -> Result<Value> {
    let mut sizes = b.size_exprs(image)?;
    let last = sizes.len() - 1;
    (sizes[0], sizes[last]) = (1.into(), 1.into());
    b.full(dtype, 1.0, sizes)
}

/// How the filter `w` moves along each spatial axis.
pub fn slides(g: &Graph, w: Value, layout: FilterLayout, strides: &[usize], dilations: &[usize]) -> Result<Vec<Slide>> {
    let slide = |(axis, &stride, &dilation)| Ok(Slide { size: g.known_size(w, axis)?, stride, dilation });
    izip!(layout.window_axes(strides.len() + 2), strides, dilations).map(slide).collect()
}
