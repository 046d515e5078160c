//! Attention.

use super::activations::{ZEROES_MASKED_WEIGHTS, masked_softmax};
use super::dense::project;
use super::merging::unless_masked;
use super::prelude::*;
use super::reshaping::repeat;
use super::structure::without_dropout;

const PROJECTIONS: &str = "query_dense/kernel query_dense/bias?use_bias key_dense/kernel key_dense/bias?use_bias \
    gate_dense/kernel?use_gate=true gate_dense/bias?use_gate=true?use_bias value_dense/kernel value_dense/bias?use_bias \
    output_dense/kernel output_dense/bias?use_bias";

pub const ROWS: &[Row] = &[
    row_any("MultiHeadAttention GroupQueryAttention GroupedQueryAttention", multi_head).weights(PROJECTIONS),
    row_any("Attention", single_head).weights("scale?use_scale=true concat_score_weight?score_mode=concat"),
    row_any("AdditiveAttention", single_head).weights("scale?use_scale"),
];

fn all_of(b: &mut Builder, masks: Vec<Expr>) -> Result<Option<Value>> {
    masks.into_iter().map(|mask| mask.cast(DType::Bool)).reduce(|a, b| a & b).map(|mask| b.emit(mask)).transpose()
}

/// For each step of `query`, how far each step of `value` lies before it.
fn distances(b: &mut Builder, query: Value, value: Value) -> Result<Expr> {
    let (rows, columns) = (b.iota(query.size(1))?, b.iota(value.size(1))?);
    Ok(b.expand_dims(rows, [0, 2])? - columns)
}

fn with_scores(cx: &Call, output: Masked, scores: Value) -> Result<Data> {
    Ok(if cx.flag("return_attention_scores")? {
        Data::List(vec![Data::Tensor(output), scores.into()])
    } else {
        Data::Tensor(output)
    })
}

/// The argument at `position`, with the mask that was passed as `{name}_mask` or came with it.
fn masked_argument(cx: &mut Call, position: usize, name: &str) -> Result<Option<Masked>> {
    let Data::Tensor(Masked { value, mask }) = *cx.argument(position, name) else { return Ok(None) };
    let given = cx.kwargs.get(&format!("{name}_mask")).tensors().first().map(|mask| mask.value);
    Ok(Some(Masked { value: cx.autocast(value)?, mask: given.or(mask) }))
}

fn multi_head(cx: &mut Call) -> Result<Data> {
    without_dropout(cx)?;
    let (Some(query), Some(value)) = (masked_argument(cx, 0, "query")?, masked_argument(cx, 1, "value")?) else {
        bail!("it takes a query and a value")
    };
    let key = masked_argument(cx, 2, "key")?.unwrap_or(value);
    let rank = cx.known_rank(query.value)?;
    ensure!((2..=8).contains(&rank), "its inputs can't have rank {rank}");
    let listed = cx.setting_or("attention_axes", (1..rank as i64 - 1).collect_vec())?;
    let axes = listed.into_iter().map(|axis| cx.axis(query.value, axis, 0)).collect::<Result<Vec<_>>>()?;

    let queries = project(cx, query.value, "query_dense/", 1)?;
    let (heads, depth) = (cx.known_size(queries, rank - 1)?, cx.known_size(queries, rank)?);
    let mut shared = |x, holder| {
        let projected = project(cx, x, holder, 1)?;
        let times = heads / cx.known_size(projected, rank - 1)?.max(1);
        repeat(cx, projected, rank - 1, times)
    };
    let (keys, values) = (shared(key.value, "key_dense/")?, shared(value.value, "value_dense/")?);
    let queries = cx.emit(queries * (depth as f64).sqrt().recip())?;

    // Small letters are the query's axes, with the heads and then the depth last; capitals are the attended axes.
    let target = ('a'..).take(rank + 1).collect_vec();
    let spell = |label: &dyn Fn(usize) -> Option<char>| (0..=rank).filter_map(label).collect::<String>();
    let attended = |axis: usize| axes.contains(&axis).then(|| target[axis].to_ascii_uppercase());
    let source = spell(&|axis| attended(axis).or(Some(target[axis])));
    let batch = spell(&|axis| (axis < rank && !axes.contains(&axis)).then(|| target[axis]));
    let scored = batch + &spell(&|axis| attended(axis).map(|_| target[axis])) + &spell(&attended);
    let target = String::from_iter(&target);

    let scores = cx.einsum(&format!("{target},{source}->{scored}"), &[queries, keys])?;
    let mask = attention_mask(cx, [query, value, key], scored.len(), axes.len())?;
    // Keras 3 has a second implementation for the plain case, which treats a wholly masked row as Keras 2 does.
    let is_plain = cx.setting_or("dropout", 0.0)? == 0.0 && !cx.flag("return_attention_scores")? && rank == 3;
    let zeroes_masked = cx.is_since(ZEROES_MASKED_WEIGHTS) && !is_plain;
    let weights =
        masked_softmax(cx, scores, &(scored.len() - axes.len()..scored.len()).collect_vec(), mask, zeroes_masked)?;
    let mut mixed = cx.einsum(&format!("{scored},{source}->{target}"), &[weights, values])?;
    if cx.flag("use_gate")? {
        let gate = project(cx, query.value, "gate_dense/", 1)?;
        mixed = cx.emit(mixed * gate.sigmoid())?;
    }
    let output = project(cx, mixed, "output_dense/", 2)?;
    with_scores(cx, Masked { value: output, mask: query.mask }, weights)
}

/// All that hides a key from a query, shaped to broadcast against scores of `rank`.
fn attention_mask(
    cx: &mut Call,
    [query, value, key]: [Masked; 3],
    rank: usize,
    attended: usize,
) -> Result<Option<Value>> {
    let mut masks = cx.named("attention_mask").tensors().iter().map(|mask| Expr::from(mask.value)).collect_vec();
    for (mask, axis) in [(query.mask, -1), (value.mask, -2), (key.mask, -2)].into_iter().unique() {
        if let Some(mask) = mask {
            let axis = cx.axis(mask, axis, 1)?;
            masks.push(cx.expand_dims(mask, [axis])?.into());
        }
    }
    if cx.flag("use_causal_mask")? {
        masks.push(distances(cx, query.value, value.value)?.at_least(0));
    }
    if let Some(reach) = cx.setting::<Option<usize>>("sliding_window")? {
        masks.push(distances(cx, query.value, value.value)?.abs().less(reach));
    }
    let Some(mask) = all_of(cx, masks)? else { return Ok(None) };
    let known = cx.known_rank(mask)?;
    let first_new = known.saturating_sub(2 * attended);
    cx.expand_dims(mask, first_new..first_new + rank.saturating_sub(known)).map(Some)
}

fn single_head(cx: &mut Call) -> Result<Data> {
    without_dropout(cx)?;
    let inputs = super::merging::inputs(cx)?;
    let ([query, value @ key] | [query, value, key]) = inputs[..] else {
        bail!("it takes a query, a value and maybe a key")
    };
    let dtype = cx.dtype(query.value);
    let scale = cx.optional_weight("scale", dtype)?.map_or(Expr::Float(1.0), Expr::from);
    // A class of the user's own with this name would lack this setting.
    cx.setting::<bool>("use_scale")?;
    let is_additive = cx.layer.class == "AdditiveAttention";
    let scores = if is_additive || cx.text_or("score_mode", "dot")? == "concat" {
        let rank = cx.known_rank(query.value)?.max(2);
        let sums = cx.expand_dims(query.value, [rank - 1])? + cx.expand_dims(key.value, [rank - 2])?;
        let weight = cx.optional_weight("concat_score_weight", dtype)?.map_or(Expr::Float(1.0), Expr::from);
        let terms = cx.emit(if is_additive { sums.tanh() * scale } else { (sums * scale).tanh() })?;
        cx.reduce(Reduction::Sum, terms, [rank], false)? * weight
    } else {
        cx.apply(MatMul { transpose_x: false, transpose_y: true }, &[query.value, key.value])? * scale
    };
    let (scores, mut masks) = (cx.emit(scores)?, Vec::new());
    if let Some(mask) = value.mask {
        let axis = cx.axis(mask, -2, 1)?;
        masks.push(cx.expand_dims(mask, [axis])?.into());
    }
    if cx.flag("use_causal_mask")? || cx.flag("causal")? {
        masks.push(distances(cx, query.value, value.value)?.at_least(0));
    }
    let (mask, last, zeroes_masked) = (all_of(cx, masks)?, cx.axis(scores, -1, 0)?, cx.is_since((3, 16)));
    let weights = masked_softmax(cx, scores, &[last], mask, zeroes_masked)?;
    let mixed = Masked { value: cx.matmul(weights, value.value)?, mask: query.mask };
    let output = Masked { value: unless_masked(cx, mixed, 0.into())?, ..mixed };
    with_scores(cx, output, weights)
}
