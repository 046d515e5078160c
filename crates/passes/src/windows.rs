//! The padding of sliding windows.

use itertools::izip;
use litemill_ir::ops::*;
use litemill_ir::{Dim, Graph, Value};

/// With an open size, each remainder by the stride is tried.
const MAX_STRIDE: usize = 64;

/// How many elements the filter `w` of `conv` spans along each spatial axis.
pub fn extents(g: &Graph, conv: &Conv, w: Value) -> Option<Vec<usize>> {
    let dims = g.dims(w)?;
    let extent = |(size, &dilation): (&Dim, &usize)| ((size - 1) * dilation + 1).size();
    dims[conv.layout.window_axes(dims.len())].iter().zip(&conv.dilations).map(extent).collect()
}

/// Whether the filter `w` of `conv` reads one position, which is never padding.
pub fn is_single_tap(g: &Graph, conv: &Conv, w: Value) -> bool {
    !matches!(conv.padding, Padding::Explicit(_))
        && extents(g, conv, w).is_some_and(|extents| extents.iter().all(|&extent| extent == 1))
}

/// `Valid` or `Same` if one of them places every window on an image of `dims` as `amounts` do, whatever the open sizes.
pub fn implicit_padding(dims: &[Dim], amounts: &[[usize; 2]], extents: &[usize], strides: &[usize]) -> Option<Padding> {
    let spatial = dims.get(1..=amounts.len())?;
    let is_same = |(size, &amounts, &extent, &stride)| acts_as_same(size, amounts, extent, stride);
    if amounts.iter().all(|&pair| pair == [0, 0]) {
        Some(Padding::Valid)
    } else {
        izip!(spatial, amounts, extents, strides).all(is_same).then_some(Padding::Same)
    }
}

fn acts_as_same(size: &Dim, [before, after]: [usize; 2], extent: usize, stride: usize) -> bool {
    // Padding at the end that no window reaches makes no difference.
    let holds_for = |size: usize| {
        let span = size.saturating_add(before).saturating_add(after).saturating_add(1).saturating_sub(extent);
        Padding::Same.amounts(0, size, extent, stride)[0] == before && span.div_ceil(stride) == size.div_ceil(stride)
    };
    let remainder = || (size - size.floor_div(stride as i64) * stride).size();
    match size.size() {
        _ if stride > MAX_STRIDE => false,
        Some(size) => size > 0 && holds_for(size),
        None => remainder().map_or_else(|| (1..=stride).all(holds_for), |remainder| holds_for(stride + remainder)),
    }
}
