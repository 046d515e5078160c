//! Convolutions, transposed convolutions and matrix products.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Expr, Graph, Value, Values, exprs, require, rule};
use litemill_passes::decompose::{biased, slides};

use super::site::{Site, pad_axis_with};
use super::window::{Slide, named_padding, pad_image};
use crate::export::layers::groups;

pub(super) const RULES: &[Rule] = &[
    rule!(product_of_integers: MatMul | Dense),
    rule!(transposed_rows: MatMul),
    rule!(conv_without_window: Conv),
    rule!(conv_tap_by_tap: Conv),
    rule!(conv_with_explicit_padding: Conv),
    rule!(conv_that_skips: Conv),
    rule!(dilated_conv_transpose: ConvTranspose),
    rule!(padded_conv_transpose: ConvTranspose),
    rule!(conv_transpose_as_conv: ConvTranspose),
    rule!(conv_in_one_dimension: Conv | ConvTranspose),
    rule!(filter_layout: Conv | ConvTranspose),
    rule!(bias_as_vector: Conv | ConvTranspose | Dense),
];

/// Multiplies every row with every column, and sums.
fn product_of_integers(g: &Graph, root: Value) -> Option<Edit> {
    require!(g.dtype(root).is_integer());
    let node = g.node_of(root)?;
    let (matmul, operands) = (g.op(node).get::<MatMul>().cloned(), Values::from(g.operands(node)));
    replace(move |b| {
        let (mut x, mut y) = (operands[0], operands[1]);
        let (x_rank, y_rank) = (b.known_rank(x)?, b.known_rank(y)?);
        if let Some(MatMul { transpose_x, transpose_y }) = matmul {
            x = b.move_axis(x, x_rank - 1 - usize::from(transpose_x), x_rank - 1)?;
            y = b.move_axis(y, y_rank - 2 + usize::from(transpose_y), y_rank - 1)?;
            y = b.expand_dims(y, [y_rank - 2])?;
        }
        let rows = b.expand_dims(x, [x_rank - 1])?;
        let products = b.emit(rows * y)?;
        let sums = b.reduce(Reduction::Sum, products, [b.known_rank(products)? - 1], false)?;
        operands.get(2).map_or(Ok(sums), |&bias| b.emit(sums + bias))
    })
}

/// The BATCH_MATMUL of LiteRT 1.2 transposes only part of some first operands.
fn transposed_rows(g: &Graph, root: Value) -> Option<Edit> {
    let (&MatMul { transpose_x, transpose_y }, [x, y]) = g.def::<MatMul>(root)?;
    require!(transpose_x);
    replace(move |b| {
        let rank = b.known_rank(x)?;
        let x = b.move_axis(x, rank - 1, rank - 2)?;
        b.apply(MatMul { transpose_x: false, transpose_y }, &[x, y])
    })
}

/// With no spatial axis, each group is a matrix product.
fn conv_without_window(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias]) = g.def::<Conv>(root)?;
    require!(conv.strides.is_empty());
    let Conv { layout, activation, .. } = *conv;
    replace(move |b| {
        let w = b.transpose(w, layout.permutation_to(FilterLayout::OutWindowIn, 2))?;
        let groups = x.size(1).floor_div(w.size(1));
        let rows = b.reshape(x, exprs![x.size(0), groups.clone(), 1, w.size(1)])?;
        let matrices = b.reshape(w, [groups.clone(), w.size(0).floor_div(groups), w.size(1)])?;
        let products = b.apply(MatMul { transpose_x: false, transpose_y: true }, &[rows, matrices])?;
        let products = b.reshape(products, [x.size(0), w.size(0)])?;
        biased(b, products, bias, activation)
    })
}

/// A convolution with no builtin is built of those that have one.
fn conv_tap_by_tap(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, _]) = g.def::<Conv>(root)?;
    let count = conv.strides.len();
    // LiteRT 1.2 reads memory that it has not written in a dilated CONV_3D.
    let is_dilated = conv.dilations.iter().any(|&dilation| dilation > 1);
    let may_be_grouped = groups(g, conv, x, w).is_none_or(|groups| groups > 1);
    require!(g.dtype(x).is_integer() || count > 3 || count == 3 && (may_be_grouped || is_dilated));
    sum_over_taps(g, root)
}

/// XNNPACK has no CONV_3D, and its CONV_2D is several times faster than the runtime's own.
pub(super) fn conv3d_by_planes(g: &Graph, root: Value) -> Option<Edit> {
    const MAX_TAPS: usize = 16;
    let (conv, [x, w, _]) = g.def::<Conv>(root)?;
    require!(conv.strides.len() == 3 && g.is_const(w) && g.is_worth_tuning(root));
    require!(
        g.size(w, conv.layout.window_axes(5).start)? <= MAX_TAPS
            && g.dims(x)?[1..].iter().all(|dim| dim.size() > Some(0))
    );
    sum_over_taps(g, root)
}

/// A convolution as a sum of ones over one axis less, which take that axis for part of the batch.
fn sum_over_taps(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias]) = g.def::<Conv>(root)?;
    let (conv, count) = (conv.clone(), conv.strides.len());
    replace(move |b| {
        let slide = slides(b, w, conv.layout, &conv.strides, &conv.dilations)?[0];
        let (x, zero) = (b.with_rank(x, count + 2)?, b.zero(b.dtype(x))?);
        let amounts = slide.amounts(b, &conv.padding, 0, x.size(1));
        let padded = pad_axis_with(b, x, 1, amounts, zero)?;
        let w = b.transpose(w, conv.layout.permutation_to(FilterLayout::WindowInOut, count + 2))?;
        let inner = Conv {
            layout: FilterLayout::WindowInOut,
            strides: conv.strides[1..].to_vec(),
            dilations: conv.dilations[1..].to_vec(),
            padding: match conv.padding {
                Padding::Explicit(amounts) => Padding::Explicit(amounts[1..].to_vec()),
                named => named,
            },
            activation: Activation::None,
        };
        let taps = slide.taps(b, padded, 1)?;
        let (leading, sizes) = ([x.size(0), taps[0].size(1)], b.size_exprs(x)?);
        let shape = b.vector([&[x.size(0) * taps[0].size(1)], &sizes[2..]].concat())?;
        let mut terms = Vec::new();
        for (position, tap) in taps.into_iter().enumerate() {
            let operands = [b.reshape(tap, shape)?, b.element(w, position)?, zero];
            terms.push(b.apply(inner.clone(), &operands)?);
        }
        let sum = terms[1..].iter().try_fold(terms[0], |sum, &term| b.emit(sum + term))?;
        let sum = biased(b, sum, bias, conv.activation)?;
        b.reshape(sum, [&leading, &b.size_exprs(sum)?[1..]].concat())
    })
}

fn conv_with_explicit_padding(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias]) = g.def::<Conv>(root)?;
    let Padding::Explicit(amounts) = conv.padding.clone() else { return None };
    let slides = slides(g, w, conv.layout, &conv.strides, &conv.dilations).ok();
    let named = slides.and_then(|slides| named_padding(&amounts, &slides, |axis| g.size(x, axis + 1)));
    let conv = conv.clone();
    replace(move |b| {
        let zero = b.zero(b.dtype(x))?;
        let x = if named.is_some() { x } else { pad_image(b, x, &amounts, zero)? };
        b.apply(Conv { padding: named.unwrap_or(Padding::Valid), ..conv }, &[x, w, bias])
    })
}

/// The XNNPACK of LiteRT 1.2 miscounts SAME padding where a stride is longer than the window.
fn conv_that_skips(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias]) = g.def::<Conv>(root)?;
    require!(conv.padding == Padding::Same);
    let slides = slides(g, w, conv.layout, &conv.strides, &conv.dilations).ok()?;
    require!(slides.iter().any(|slide| slide.skips()));
    let conv = Conv { padding: Padding::Valid, ..conv.clone() };
    replace(move |b| {
        let amounts =
            slides.iter().enumerate().map(|(axis, slide)| slide.amounts(b, &Padding::Same, axis, x.size(axis + 1)));
        let (amounts, zero) = (amounts.collect_vec(), b.zero(b.dtype(x))?);
        let padded = pad_image(b, x, &amounts, zero)?;
        b.apply(conv, &[padded, w, bias])
    })
}

/// The gaps go into the filter, as zeros.
fn dilated_conv_transpose(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias, shape]) = g.def::<ConvTranspose>(root)?;
    require!(conv.dilations.iter().any(|&dilation| dilation > 1));
    let (conv, count) = (conv.clone(), conv.strides.len());
    replace(move |b| {
        let mut factors = vec![1; count + 2];
        factors[conv.layout.window_axes(count + 2)].copy_from_slice(&conv.dilations);
        let zero = b.zero(b.dtype(w))?;
        let w = b.apply(Dilate { factors }, &[w, zero])?;
        b.apply(ConvTranspose { dilations: vec![1; count], ..conv }, &[x, w, bias, shape])
    })
}

/// Makes the result with its padding, and cuts that off. In three dimensions LiteRT 1.2 misplaces SAME padding too.
fn padded_conv_transpose(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias, shape]) = g.def::<ConvTranspose>(root)?;
    let conv = conv.clone();
    require!(conv.padding != Padding::Valid && (conv.padding != Padding::Same || conv.strides.len() == 3));
    let lengths = (1..=conv.strides.len()).map(|axis| g.size(root, axis)).collect_vec();
    replace(move |b| {
        let slides = slides(b, w, conv.layout, &conv.strides, &conv.dilations)?;
        if let Padding::Explicit(amounts) = &conv.padding
            && let Some(padding) = named_padding(amounts, &slides, |axis| lengths[axis])
        {
            return b.apply(ConvTranspose { padding, ..conv }, &[x, w, bias, shape]);
        }
        let (whole, begin) = if let Padding::Explicit(amounts) = &conv.padding {
            let amounts = [&[[0, 0]], &amounts[..], &[[0, 0]]].concat();
            let added = b.vector(amounts.iter().map(|[before, after]| before + after).collect_vec())?;
            (b.emit(shape + added)?, b.vector(amounts.iter().map(|amount| amount[0]).collect_vec())?)
        } else {
            let reach = |(axis, slide): (usize, &Slide)| (x.size(axis) - 1) * slide.stride + slide.extent();
            let reached = b.vector([exprs![0], (1..).zip(&slides).map(reach).collect(), exprs![0]].concat())?;
            let whole = b.emit(shape.maximum(reached))?;
            (whole, b.emit((whole - shape).floor_div(2))?)
        };
        let padded = b.apply(ConvTranspose { padding: Padding::Valid, ..conv }, &[x, w, bias, whole])?;
        b.dynamic_slice(padded, begin, shape)
    })
}

/// Where there is no builtin, the mirrored filter slides over the input with gaps for its strides.
fn conv_transpose_as_conv(g: &Graph, root: Value) -> Option<Edit> {
    let (conv, [x, w, bias, shape]) = g.def::<ConvTranspose>(root)?;
    let count = conv.strides.len();
    // The XNNPACK of LiteRT 1.2 crashes on a result that is shorter than a stride.
    let is_short = |(axis, &stride)| g.size(root, axis).is_some_and(|size| size < stride);
    require!(
        g.dtype(x).is_integer() || !(1..=3).contains(&count) || count < 3 && (1..).zip(&conv.strides).any(is_short)
    );
    let ConvTranspose { layout, strides, dilations, padding, activation } = conv.clone();
    replace(move |b| {
        let zero = b.zero(b.dtype(x))?;
        let mut x = b.apply(Dilate { factors: [&[1], &strides[..], &[1]].concat() }, &[x, zero])?;
        for (axis, slide) in slides(b, w, layout, &strides, &dilations)?.into_iter().enumerate() {
            let length = b.element(shape, axis + 1)?;
            let [cut, _] = slide.amounts(b, &padding, axis, length.into());
            let amounts = [Expr::from(slide.extent() - 1) - cut.clone(), length + cut - x.size(axis + 1)];
            x = pad_axis_with(b, x, axis + 1, amounts, zero)?;
        }
        let w = b.reverse(w, layout.window_axes(count + 2))?;
        b.apply(Conv { layout, strides: vec![1; count], dilations, padding: Padding::Valid, activation }, &[x, w, bias])
    })
}

/// A line is an image with a height of one.
fn conv_in_one_dimension(g: &Graph, root: Value) -> Option<Edit> {
    let mut site = Site::of(g, root)?;
    let (Op::Conv(Conv { layout, strides, dilations, .. })
    | Op::ConvTranspose(ConvTranspose { layout, strides, dilations, .. })) = &mut site.op
    else {
        return None;
    };
    require!(strides.len() == 1);
    strides.insert(0, 1);
    dilations.insert(0, 1);
    let height = layout.window_axes(4).start;
    replace(move |b| {
        site.operands[0] = b.expand_dims(site.operands[0], [1])?;
        site.operands[1] = b.expand_dims(site.operands[1], [height])?;
        if let Some(shape) = site.operands.get_mut(3) {
            let sizes = exprs![b.element(*shape, 0)?, 1, b.element(*shape, 1)?, b.element(*shape, 2)?];
            *shape = b.vector(sizes)?;
        }
        let image = site.build(b)?[0];
        b.squeeze(image, [1])
    })
}

/// Gives a filter the order of axes that its builtin wants.
fn filter_layout(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (mut op, mut operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    let (x, w) = (operands[0], operands[1]);
    let (wanted, rank, layout) = match &mut op {
        Op::Conv(conv) => {
            let rank = conv.strides.len() + 2;
            let is_depthwise = g.size(w, conv.layout.input_axis(rank)) == Some(1)
                && g.size(w, conv.layout.output_axis(rank)).is_some()
                && groups(g, conv, x, w).is_some_and(|groups| groups > 1);
            let wanted = match rank {
                5 => FilterLayout::WindowInOut,
                _ if is_depthwise => FilterLayout::InWindowOut,
                _ => FilterLayout::OutWindowIn,
            };
            (wanted, rank, &mut conv.layout)
        }
        Op::ConvTranspose(conv) => {
            let rank = conv.strides.len() + 2;
            (if rank == 5 { FilterLayout::WindowOutIn } else { FilterLayout::OutWindowIn }, rank, &mut conv.layout)
        }
        _ => return None,
    };
    require!(*layout != wanted);
    let permutation = std::mem::replace(layout, wanted).permutation_to(wanted, rank);
    replace(move |b| {
        operands[1] = b.transpose(w, permutation)?;
        b.apply(op, &operands)
    })
}

/// A scalar bias becomes a vector, unless it is zero and the builtin can do without one.
fn bias_as_vector(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (op, mut operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    let (w, bias) = (operands[1], operands[2]);
    require!(g.rank(bias) == Some(0) && (op.kind() == OpKind::Conv || g.splat(bias) != Some(0.0)));
    let output_axis = match &op {
        Op::Conv(Conv { layout, strides, .. }) | Op::ConvTranspose(ConvTranspose { layout, strides, .. }) => {
            layout.output_axis(strides.len() + 2)
        }
        _ => 0,
    };
    replace(move |b| {
        let vector = b.broadcast(bias, [w.size(output_axis)])?;
        // XNNPACK takes only a constant.
        operands[2] = if b.is_const(bias) && b.sizes(vector).is_some() { b.force_constant(vector)? } else { vector };
        b.apply(op, &operands)
    })
}
