//! Functions that rearrange, index or make tensors.

use litemill_ir::Attr;

use super::*;
use crate::layers::images::resize;
use crate::layers::reshaping::repeat;

pub const ROWS: &[Row] = &[
    row("getitem", index),
    row("shape", |cx| {
        let shape = first(cx).and_then(|x| cx.shape_of(x))?;
        in_index_type(cx, shape, "out_type")
    }),
    row("reshape", |cx| with_sizes(cx, "newshape shape", Reshape {}.into())),
    row("broadcastto", |cx| with_sizes(cx, "shape", Broadcast {}.into())),
    row("tile", |cx| {
        let (x, multiples) = (first(cx)?, sizes(cx, "repeats multiples")?);
        let (rank, count) = (cx.known_rank(x)?, cx.known_size(multiples, 0)?);
        let (x, ones) = (
            cx.expand_dims(x, 0..count.saturating_sub(rank))?,
            cx.full(DType::I32, 1.0, [rank.saturating_sub(count)])?,
        );
        let multiples = cx.concat(&[ones, multiples], 0)?;
        cx.tile(x, multiples)
    }),
    row("ravel", |cx| first(cx).and_then(|x| cx.reshape(x, [-1]))),
    row("expanddims", |cx| {
        let (x, axes) = (first(cx)?, cx.setting::<Vec<i64>>("axis")?);
        let axes = axes.iter().map(|&axis| cx.axis(x, axis, axes.len())).collect::<Result<Vec<_>>>()?;
        cx.expand_dims(x, axes)
    }),
    row("squeeze", |cx| {
        let (x, axes) = (first(cx)?, cx.setting_or("axis squeeze_dims", Vec::<i64>::new())?);
        cx.tensorflow("Squeeze", [("squeeze_dims", axes.to_attr())], &[x])
    }),
    row("transpose", |cx| {
        let x = first(cx)?;
        let order = cx.setting_or("axes perm", (0..cx.known_rank(x)? as i64).rev().collect_vec())?;
        let order = order.into_iter().map(|axis| cx.axis(x, axis, 0)).collect::<Result<Vec<_>>>()?;
        cx.transpose(x, order)
    }),
    row("swapaxes", |cx| {
        let x = first(cx)?;
        let (mut order, [a, b]) =
            ((0..cx.known_rank(x)?).collect_vec(), [axis(cx, x, "axis1", 0)?, axis(cx, x, "axis2", 0)?]);
        order.swap(a, b);
        cx.transpose(x, order)
    }),
    row("moveaxis", |cx| {
        let x = first(cx)?;
        let (from, to) = (axis(cx, x, "source", 0)?, axis(cx, x, "destination", 0)?);
        cx.move_axis(x, from, to)
    }),
    row("flip reverse", |cx| {
        let x = first(cx)?;
        let axes = cx.axes(x, &(0..cx.known_rank(x)? as i64).collect_vec())?;
        cx.reverse(x, axes)
    }),
    row("repeat", |cx| {
        let (x, times) = (first(cx)?, cx.setting("repeats")?);
        let axis = axis(cx, x, "axis", 0)?;
        repeat(cx, x, axis, times)
    }),
    row("concatenate concat", |cx| parts(cx, 0).and_then(|(parts, axis)| cx.concat(&parts, axis))),
    row("stack", |cx| parts(cx, 1).and_then(|(parts, axis)| cx.pack(&parts, axis))),
    row_any("split", split),
    row_any("unstack", |cx| {
        let x = first(cx)?;
        let axis = cx.axis(x, cx.setting_or("axis", 0)?, 0)?;
        let count = cx.known_size(x, axis)?;
        cx.accept("num");
        Ok(cx.unpack(x, axis, count)?.into_iter().collect())
    }),
    row("pad", pad),
    row("zeroslike", |cx| filled_like(cx, 0.0)),
    row("oneslike", |cx| filled_like(cx, 1.0)),
    row("take gather", |cx| {
        let (x, mut indices) = (first(cx)?, operand(cx, 1, "indices")?);
        let (batch_dims, is_flat) =
            (cx.setting_or("batch_dims", 0usize)?, !cx.is_keras_2() && *cx.named("axis") == Data::None);
        let x = if is_flat { cx.reshape(x, [-1])? } else { x };
        let axis = cx.axis(x, cx.setting_or("axis", batch_dims as i64)?, 0)?;
        if !cx.is_keras_2() {
            indices = cx.emit(indices.cast(DType::I32).floor_mod(x.size(axis)))?;
        }
        cx.accept("validate_indices");
        cx.apply(Gather { axis, batch_dims }, &[x, indices])
    }),
    row("onehot", |cx| {
        let (x, depth, dtype) = (first(cx)?, cx.setting::<usize>("num_classes depth")?, dtype_setting(cx, DType::F32)?);
        let (axis, on, off) = (
            cx.axis(x, cx.setting_or("axis", -1)?, 1)?,
            cx.setting_or("on_value", 1.0)?,
            cx.setting_or("off_value", 0.0)?,
        );
        let operands = [cx.cast(x, DType::I32)?, cx.emit(depth)?, cx.scalar(dtype, on)?, cx.scalar(dtype, off)?];
        cx.apply(OneHot { axis }, &operands)
    }),
    row_any("topk", |cx| {
        let (x, count) = (first(cx)?, cx.setting_or("k", 1usize)?);
        let count = cx.emit(count)?;
        let [values, indices] = cx.apply_n(TopK {}, &[x, count])?;
        cx.accept("sorted is_stable");
        Ok([values, in_index_type(cx, indices, "index_type")?].into_iter().collect())
    }),
    row("resize", |cx| {
        let changes_frame =
            ["preserve_aspect_ratio", "crop_to_aspect_ratio", "pad_to_aspect_ratio"].map(|name| cx.flag(name));
        ensure!(changes_frame.into_iter().all(|flag| flag == Ok(false)), "keeping the aspect ratio is not supported");
        cx.accept("fill_mode fill_value");
        let (x, size) = (operand(cx, 0, "images")?, sizes(cx, "size")?);
        let (method, antialias) = (cx.text_or("method interpolation", "bilinear")?, cx.flag("antialias")?);
        let size = exprs![cx.element(size, 0)?, cx.element(size, 1)?];
        cx.in_channels_last(x, |cx, x| resize(cx, x, size, &method, antialias))
    }),
    row("depthtospace", |cx| rearrange_blocks(cx, "DepthToSpace")),
    row("spacetodepth", |cx| rearrange_blocks(cx, "SpaceToDepth")),
];

fn in_index_type(cx: &mut Call, x: Value, setting: &str) -> Result<Value> {
    let dtype = crate::layer::dtype_named(&cx.text_or(setting, "int32")?)?;
    cx.cast(x, dtype)
}

fn axis(cx: &Call, x: Value, name: &str, added: usize) -> Result<usize> {
    cx.axis(x, cx.setting(name)?, added)
}

/// An int32 vector of a second argument whose entries may be tensors.
fn sizes(cx: &mut Call, names: &str) -> Result<Value> {
    let data = cx.argument(1, names).clone();
    let sizes = cx.value_of(&data, Some(DType::I32))?;
    cx.reshape(sizes, [-1])
}

fn with_sizes(cx: &mut Call, names: &str, op: Op) -> Result<Value> {
    let operands = [first(cx)?, sizes(cx, names)?];
    cx.apply(op, &operands)
}

/// The tensors to join, and the axis among theirs and `added` new ones.
fn parts(cx: &mut Call, added: usize) -> Result<(Values, usize)> {
    let listed = cx.argument(0, "xs x values").items().to_vec();
    let parts = promoted(cx, &listed)?;
    let Some(&part) = parts.first() else { bail!("it has nothing to join") };
    Ok((parts, cx.axis(part, cx.setting_or("axis", 0)?, added)?))
}

fn split(cx: &mut Call) -> Result<Data> {
    let x = first(cx)?;
    let (axis, how) = (cx.axis(x, cx.setting_or("axis", 0)?, 0)?, "indices_or_sections num_or_size_splits");
    cx.accept("num");
    let parts = match cx.setting::<usize>(how) {
        Ok(count) => cx.split(x, axis, count)?,
        // TensorFlow lists the parts' sizes, and NumPy the places to cut.
        Err(_) if cx.is_keras_2() => {
            let sizes = sizes(cx, how)?;
            let count = cx.known_size(sizes, 0)?;
            cx.apply_many(Split { axis, count }, &[x, sizes])?
        }
        Err(_) => {
            let cuts = [0].into_iter().chain(cx.setting::<Vec<i64>>(how)?).chain([Slice::END]).tuple_windows();
            cuts.map(|(begin, end): (i64, i64)| cx.slice_axis(x, axis, begin, end, 1)).collect::<Result<_>>()?
        }
    };
    Ok(parts.into_iter().collect())
}

fn pad(cx: &mut Call) -> Result<Value> {
    let (x, amounts) = (first(cx)?, cx.named("pad_width paddings").clone());
    let (rank, amounts) = (cx.known_rank(x)?, cx.value_of(&amounts, Some(DType::I32))?);
    cx.accept("constant_values");
    let amounts = cx.broadcast(amounts, [rank, 2])?;
    let mode = match &*cx.text_or("mode", "constant")?.to_lowercase() {
        "reflect" => MirrorMode::Reflect,
        "symmetric" => MirrorMode::Symmetric,
        "constant" => {
            let fill = Some(cx.argument(1, "constant_values").clone()).filter(|fill| *fill != Data::None);
            let fill = cx.value_of(&fill.unwrap_or(Data::Int(0)), Some(cx.dtype(x)))?;
            return cx.apply(Pad {}, &[x, amounts, fill]);
        }
        other => bail!("the mode `{other}` is not supported"),
    };
    cx.apply(MirrorPad { mode }, &[x, amounts])
}

fn filled_like(cx: &mut Call, number: f64) -> Result<Value> {
    let x = first(cx)?;
    cx.accept("optimize");
    let (dtype, shape) = (dtype_setting(cx, cx.dtype(x))?, cx.shape_of(x)?);
    cx.full(dtype, number, shape)
}

fn rearrange_blocks(cx: &mut Call, op: &str) -> Result<Value> {
    ensure!(
        ["NHWC", "channels_last"].contains(&&*cx.text_or("data_format", "NHWC")?),
        "only channels-last is supported"
    );
    let (x, block) = (first(cx)?, cx.setting::<i64>("block_size")?);
    cx.tensorflow(op, [("block_size", Attr::Int(block))], &[x])
}

/// Python's `x[key]`, spelled as TensorFlow's `StridedSlice`.
fn index(cx: &mut Call) -> Result<Value> {
    const MASKS: [&str; 5] = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
    let (x, key) = (first(cx)?, cx.argument(1, "key slice_spec").clone());
    let entries = if let Data::List(entries) = key { entries } else { vec![key] };
    ensure!(entries.len() < 32, "an index has fewer than 32 entries");
    let (mut bounds, mut masks): ([Vec<Data>; 3], _) = (Default::default(), [0; 5]);
    for (at, entry) in entries.into_iter().enumerate() {
        let range = if entry.class() == "__slice__" { entry.get("config") } else { &entry };
        let is_ellipsis = entry.class() == "__ellipsis__";
        let is_range = matches!(range, Data::Dict(_)) && !is_ellipsis;
        let is_index = !is_range && !is_ellipsis && entry != Data::None;
        let is_scalar = |tensor: &Masked| cx.rank(tensor.value) == Some(0);
        ensure!(
            !matches!(entry, Data::List(_)) && entry.tensors().iter().all(is_scalar),
            "indexing by an array is not supported"
        );
        let flags = [!range.has("start"), !range.has("stop"), is_ellipsis, entry == Data::None, is_index];
        masks.iter_mut().zip(flags).for_each(|(mask, flag)| *mask |= i64::from(flag) << at);
        let given = [if is_index { &entry } else { range.get("start") }, range.get("stop"), range.get("step")];
        for ((bounds, bound), default) in bounds.iter_mut().zip(given).zip([0, 0, 1]) {
            bounds.push(if *bound == Data::None { Data::Int(default) } else { bound.clone() });
        }
    }
    let mut operands = vec![x];
    for bounds in bounds {
        operands.push(cx.value_of(&Data::List(bounds), Some(DType::I32))?);
    }
    cx.tensorflow("StridedSlice", std::array::from_fn::<_, 5, _>(|at| (MASKS[at], Attr::Int(masks[at]))), &operands)
}
