//! Layers that make one tensor of several.

use super::normalisation::unit_length;
use super::prelude::*;

/// From this version on, a merged step is kept if any input keeps it, and a masked input takes no part in a product or
/// an extreme. Before, a step was kept only if all inputs kept it.
const KEEPS_ANY_STEP: (u32, u32) = (3, 4);

pub const ROWS: &[Row] = &[
    row_any("Add", |cx| merge(cx, BinaryFn::Add)),
    row_any("Subtract", |cx| merge(cx, BinaryFn::Sub)),
    row_any("Multiply", |cx| merge(cx, BinaryFn::Mul)),
    row_any("Maximum", |cx| merge(cx, BinaryFn::Max)),
    row_any("Minimum", |cx| merge(cx, BinaryFn::Min)),
    row_any("Average", |cx| {
        let (sum, count) = (merge(cx, BinaryFn::Add)?.tensors()[0], cx.inputs().len());
        Ok(Data::Tensor(Masked { value: cx.emit(sum.value / count)?, ..sum }))
    }),
    row_any("Concatenate", concatenate),
    row("Dot", dot),
];

/// The inputs in one type, each with the mask that was passed for it or came with it.
pub fn inputs(cx: &mut Call) -> Result<Vec<Masked>> {
    let mut inputs = cx.inputs();
    ensure!(!inputs.is_empty(), "it has no inputs");
    for (input, given) in inputs.iter_mut().zip(cx.kwargs.get("mask").items()) {
        input.mask = given.tensors().first().map(|mask| mask.value).or(input.mask);
    }
    let values = inputs.iter().map(|input| cx.autocast(input.value)).collect::<Result<Vec<_>>>()?;
    let dtype = values.iter().map(|&value| cx.dtype(value)).max().unwrap_or(DType::F32);
    inputs.iter().zip(values).map(|(input, value)| Ok(Masked { value: cx.cast(value, dtype)?, ..*input })).collect()
}

fn merge(cx: &mut Call, function: BinaryFn) -> Result<Data> {
    let mut inputs = inputs(cx)?;
    let rank = inputs.iter().filter_map(|input| cx.rank(input.value)).max().unwrap_or(0);
    for input in &mut inputs {
        // Keras lines up the batch axes, where broadcasting would line up the last ones.
        let missing = rank - cx.known_rank(input.value)?;
        input.value = cx.expand_dims(input.value, 1..=missing)?;
    }
    let keeps_any = cx.is_since(KEEPS_ANY_STEP);
    let skips_masked = keeps_any && matches!(function, BinaryFn::Mul | BinaryFn::Max | BinaryFn::Min);
    let mut merged = inputs[0];
    for next in &inputs[1..] {
        let (mut x, mut y) = (merged.value, next.value);
        if skips_masked && function == BinaryFn::Mul {
            (x, y) = (unless_masked(cx, merged, 1.into())?, unless_masked(cx, *next, 1.into())?);
        } else if skips_masked {
            y = unless_masked(cx, *next, x.into())?;
            x = unless_masked(cx, merged, y.into())?;
        }
        let mask = match (merged.mask, next.mask) {
            (Some(a), Some(b)) => Some(cx.emit(if keeps_any { a | b } else { a & b })?),
            (a, b) => a.or(b).filter(|_| !keeps_any),
        };
        merged = Masked { value: cx.apply(function, &[x, y])?, mask };
    }
    if skips_masked && function == BinaryFn::Mul {
        merged.value = unless_masked(cx, merged, 0.into())?;
    }
    Ok(Data::Tensor(merged))
}

/// `x`, with `otherwise` in its masked steps.
pub fn unless_masked(b: &mut Builder, x: Masked, otherwise: Expr) -> Result<Value> {
    let Some(mask) = x.mask else { return Ok(x.value) };
    let mask = b.expand_dims(mask, b.known_rank(mask)?..b.known_rank(x.value)?)?;
    b.emit(mask.select(x.value, otherwise))
}

fn concatenate(cx: &mut Call) -> Result<Data> {
    let inputs = inputs(cx)?;
    let axis = cx.axis(inputs[0].value, cx.setting_or("axis", -1)?, 0)?;
    let value = cx.concat(&inputs.iter().map(|input| input.value).collect_vec(), axis)?;
    if inputs.iter().all(|input| input.mask.is_none()) {
        return Ok(value.into());
    }
    let last = cx.axis(value, -1, 0)?;
    let mut spread = |input: &Masked| {
        let mask = input.mask.map_or_else(|| cx.scalar(DType::Bool, 1.0), Ok)?;
        let known = cx.known_rank(mask)?;
        let mask = cx.expand_dims(mask, known..=last)?;
        let sizes = (0..last).map(|axis| input.value.size(axis)).chain([Expr::Int(1)]);
        cx.broadcast(mask, sizes.collect_vec())
    };
    let masks = inputs.iter().map(&mut spread).collect::<Result<Values>>()?;
    let (masks, reduction) =
        (cx.concat(&masks, axis)?, if cx.is_since(KEEPS_ANY_STEP) { Reduction::Any } else { Reduction::All });
    Ok(Data::Tensor(Masked { value, mask: Some(cx.reduce(reduction, masks, [last], false)?) }))
}

fn dot(cx: &mut Call) -> Result<Value> {
    let [x, y] = inputs(cx)?[..] else { bail!("it takes two inputs") };
    let axes = cx.per_axis("axes", 2, -1i64)?;
    let mut term = |x: Value, axis: i64, first: char| -> Result<(Value, String)> {
        let axis = cx.axis(x, axis, 0)?;
        let x = if cx.flag("normalize")? { unit_length(cx, x, &[axis], 1e-12)? } else { x };
        let label = |(at, free)| {
            if at == 0 {
                'N'
            } else if at == axis {
                'K'
            } else {
                free
            }
        };
        Ok((x, (0..cx.known_rank(x)?).zip(first..).map(label).collect::<String>()))
    };
    let ((x, left), (y, right)) = (term(x.value, axes[0], 'a')?, term(y.value, axes[1], 'n')?);
    let free: String = left.chars().chain(right.chars()).filter(char::is_ascii_lowercase).collect();
    let product = cx.einsum(&format!("{left},{right}->N{free}"), &[x, y])?;
    cx.expand_dims(product, free.is_empty().then_some(1))
}
