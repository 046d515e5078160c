//! Convolutions and pools. TensorFlow's take two or three spatial axes, and on a CPU not all of their attributes.

use itertools::Itertools;

use super::layers::add_bias;
use super::prelude::*;

pub(super) fn raise(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    Some(match op {
        Op::Conv(op) if (1..=3).contains(&op.strides.len()) => conv(cx, op),
        Op::ConvTranspose(op) if (1..=3).contains(&op.strides.len()) => conv_transpose(cx, op),
        Op::Pool(op) if (1..=3).contains(&op.strides.len()) => pool(cx, op),
        _ => return None,
    })
}

/// `spatial` with `edge` for the batch and for the channels.
fn framed<T: Clone>(edge: T, spatial: impl IntoIterator<Item = T>) -> Vec<T> {
    [edge.clone()].into_iter().chain(spatial).chain([edge]).collect()
}

fn sliding(strides: &[usize], padding: &Padding) -> [(&'static str, Attr); 2] {
    let padding = text(if *padding == Padding::Same { "SAME" } else { "VALID" });
    [("strides", framed(1, strides.iter().copied()).to_attr()), ("padding", padding)]
}

/// The sizes of one spatial axis, and of a new one of size one before it.
fn planar(sizes: &[usize]) -> Vec<usize> {
    [&[1], sizes].concat()
}

/// `w` in the layout `to`, and with a new first axis if its window has only one.
fn filter(b: &mut Builder, w: Value, from: FilterLayout, to: FilterLayout, spatial: usize) -> Result<Value> {
    let w = b.transpose(w, from.permutation_to(to, spatial + 2))?;
    if spatial == 1 { b.expand_dims(w, [0]) } else { Ok(w) }
}

fn conv(cx: &mut Site, op: &Conv) -> Result<Values> {
    const LAYOUT: FilterLayout = FilterLayout::WindowInOut;
    let ([x, w, bias], spatial) = (cx.take(), op.strides.len());
    let zero = cx.b.zero(cx.types[0].dtype)?;
    if let Padding::Explicit(amounts) = &op.padding {
        let x = cx.pad(x, framed([0, 0], amounts.iter().copied()), zero)?;
        return one(cx.apply(Conv { padding: Padding::Valid, ..op.clone() }, &[x, w, bias]));
    }
    if spatial == 1 {
        let (x, w) = (cx.expand_dims(x, [1])?, filter(cx, w, op.layout, LAYOUT, 1)?);
        let op = Conv { layout: LAYOUT, strides: planar(&op.strides), dilations: planar(&op.dilations), ..op.clone() };
        return one(cx.apply(op, &[x, w, bias]).and_then(|y| cx.squeeze(y, [1])));
    }
    if op.layout != LAYOUT || cx.splat(bias) != Some(0.0) {
        let w = filter(cx, w, op.layout, LAYOUT, spatial)?;
        return one(cx.apply(Conv { layout: LAYOUT, ..op.clone() }, &[x, w, zero]).and_then(|y| add_bias(cx, y, bias)));
    }
    let (channels, inputs) = (cx.size(x, spatial + 1), cx.size(w, spatial));
    let groups = channels.zip(inputs).and_then(|(channels, inputs)| channels.checked_div(inputs)).unwrap_or(1);
    let is_depthwise = spatial == 2 && groups > 1 && inputs == Some(1) && cx.dtype(x).is_float();
    let (is_dilated, attributes) = (op.dilations.iter().any(|&it| it > 1), sliding(&op.strides, &op.padding));
    if spatial == 2 && !is_depthwise {
        let dilations = ("dilations", framed(1, op.dilations.iter().copied()).to_attr());
        cx.tf("Conv2D T", &[x, w], attributes.into_iter().chain([dilations]))
    } else if is_dilated || (is_depthwise && !op.strides.iter().all_equal()) {
        one(in_unit_steps(cx, op, [x, w, zero]))
    } else if is_depthwise {
        let w = cx.reshape(w, exprs![w.size(0), w.size(1), groups, w.size(3).floor_div(groups)])?;
        cx.tf("DepthwiseConv2dNative T", &[x, w], attributes)
    } else if groups > 1 {
        let parts = cx.split(x, 4, groups)?.into_iter().zip(cx.split(w, 4, groups)?);
        let parts: Values = parts.map(|(x, w)| cx.apply(op.clone(), &[x, w, zero])).try_collect()?;
        one(cx.concat(&parts, 4))
    } else {
        cx.tf("Conv3D T", &[x, w], attributes)
    }
}

/// A convolution without dilations or strides: the first become batches, and the second a slice.
fn in_unit_steps(b: &mut Builder, op: &Conv, [x, w, zero]: [Value; 3]) -> Result<Value> {
    let (mut amounts, mut crops) = (Vec::new(), Vec::new());
    for (axis, (&stride, &dilation)) in op.strides.iter().zip(&op.dilations).enumerate() {
        let (size, extent) = (x.size(axis + 1), (w.size(axis) - 1) * dilation + 1);
        let reach = (size.clone() - 1).floor_div(stride) * stride + extent;
        let total = b.emit(if op.padding == Padding::Same { (reach - size.clone()).maximum(0) } else { 0.into() })?;
        let extra = b.emit((-(size + total)).floor_mod(dilation))?;
        amounts.push([total.floor_div(2), total - total.floor_div(2) + extra]);
        crops.push([Expr::from(0), extra.into()]);
    }
    let (block, amounts, crops) = (b.vector(&op.dilations[..])?, b.amounts(amounts)?, b.amounts(crops)?);
    let ones = vec![1; op.strides.len()];
    let plain = Conv { strides: ones.clone(), dilations: ones, padding: Padding::Valid, ..op.clone() };
    let x = b.apply(SpaceToBatch {}, &[x, block, amounts])?;
    let y = b.apply(plain, &[x, w, zero])?;
    let y = b.apply(BatchToSpace {}, &[y, block, crops])?;
    let steps = framed(1, op.strides.iter().copied());
    b.slice(y, vec![0; steps.len()], vec![Slice::END; steps.len()], steps)
}

fn conv_transpose(cx: &mut Site, op: &ConvTranspose) -> Result<Values> {
    const LAYOUT: FilterLayout = FilterLayout::WindowOutIn;
    let ([x, w, bias, shape], spatial) = (cx.take(), op.strides.len());
    let (zero, shape) = (cx.b.zero(cx.types[0].dtype)?, cx.cast(shape, DType::I32)?);
    if let Padding::Explicit(amounts) = &op.padding {
        let begin = cx.vector(framed(0, amounts.iter().map(|[before, _]| *before)))?;
        let added = cx.vector(framed(0, amounts.iter().map(|[before, after]| before + after)))?;
        let padded = cx.emit(shape + added)?;
        let y = cx.apply(ConvTranspose { padding: Padding::Valid, ..op.clone() }, &[x, w, bias, padded])?;
        return one(cx.dynamic_slice(y, begin, shape));
    }
    if spatial == 1 {
        let (x, w) = (cx.expand_dims(x, [1])?, filter(cx, w, op.layout, LAYOUT, 1)?);
        let sizes = [cx.element(shape, 0)?, cx.emit(1)?, cx.element(shape, 1)?, cx.element(shape, 2)?];
        let (shape, strides, dilations) = (cx.vector(sizes)?, planar(&op.strides), planar(&op.dilations));
        let op = ConvTranspose { layout: LAYOUT, strides, dilations, ..op.clone() };
        return one(cx.apply(op, &[x, w, bias, shape]).and_then(|y| cx.squeeze(y, [1])));
    }
    if op.layout != LAYOUT || cx.splat(bias) != Some(0.0) || op.dilations.iter().any(|&it| it > 1) {
        let w = filter(cx, w, op.layout, LAYOUT, spatial)?;
        let w = cx.apply(Dilate { factors: [&op.dilations[..], &[1, 1]].concat() }, &[w, zero])?;
        let op = ConvTranspose { layout: LAYOUT, dilations: vec![1; spatial], ..op.clone() };
        return one(cx.apply(op, &[x, w, zero, shape]).and_then(|y| add_bias(cx, y, bias)));
    }
    let form = if spatial == 2 { "Conv2DBackpropInput _ T" } else { "Conv3DBackpropInputV2 _ T" };
    cx.tf(form, &[shape, w, x], sliding(&op.strides, &op.padding))
}

fn pool(cx: &mut Site, op: &Pool) -> Result<Values> {
    let ([x], is_max) = (cx.take(), op.function == PoolFn::Max);
    if let Padding::Explicit(amounts) = &op.padding {
        let dtype = cx.dtype(x);
        let outside = if is_max { cx.neutral(Reduction::Max, dtype)? } else { cx.zero(dtype)? };
        let pooled = |b: &mut Builder, x| {
            let x = b.pad(x, framed([0, 0], amounts.iter().copied()), outside)?;
            b.apply(Pool { padding: Padding::Valid, ..op.clone() }, &[x])
        };
        let y = pooled(cx, x)?;
        if is_max {
            return cx.formula(y);
        }
        let inside = cx.full(dtype, 1.0, framed(Expr::from(1), (1..=amounts.len()).map(|axis| x.size(axis))))?;
        return pooled(cx, inside).and_then(|share| cx.formula(y / share));
    }
    if op.strides.len() == 1 {
        let (x, op) =
            (cx.expand_dims(x, [1])?, Pool { window: planar(&op.window), strides: planar(&op.strides), ..op.clone() });
        return one(cx.apply(op, &[x]).and_then(|y| cx.squeeze(y, [1])));
    }
    let form = format!("{}Pool{} T", if is_max { "Max" } else { "Avg" }, if op.strides.len() == 3 { "3D" } else { "" });
    let window = ("ksize", framed(1, op.window.iter().copied()).to_attr());
    cx.direct(&form, sliding(&op.strides, &op.padding).into_iter().chain([window]))
}
