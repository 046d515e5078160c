//! Dense layers and embeddings.

use super::prelude::*;

pub const ROWS: &[Row] = &[
    row("Dense", |cx| dense(cx, |_, kernel| Ok(kernel))).weights("kernel bias?use_bias").keeps_mask(),
    row("TernaryDense", |cx| dense(cx, ternary)).weights("kernel bias?use_bias").keeps_mask(),
    row("EinsumDense", einsum_dense).weights("kernel bias?bias_axes!=none"),
    row_any("Embedding", embed).weights("embeddings"),
    row_any("ReversibleEmbedding", |cx| if cx.flag("reverse")? { unembed(cx).map(Data::from) } else { embed(cx) })
        .weights("embeddings reverse_embeddings?tie_weights=false"),
];

/// `x` times the weight `holder/kernel`, whose first `summed` axes meet the last of `x`, plus the bias if there is one.
pub fn project(cx: &mut Call, x: Value, holder: &str, summed: usize) -> Result<Value> {
    let kernel = cx.weight(&format!("{holder}kernel"), cx.dtype(x))?;
    let y = contract(cx, x, kernel, summed)?;
    cx.plus_weight(y, &format!("{holder}bias"))
}

pub fn contract(b: &mut Builder, x: Value, kernel: Value, summed: usize) -> Result<Value> {
    let (sizes, kernel_sizes) = (b.size_exprs(x)?, b.size_exprs(kernel)?);
    ensure!(
        summed <= sizes.len().min(kernel_sizes.len()),
        "a kernel {} does not fit an input {}",
        b.shape(kernel),
        b.shape(x)
    );
    let (lead, (inputs, outputs)) = (&sizes[..sizes.len() - summed], kernel_sizes.split_at(summed));
    let merged = |sizes: &[Expr]| vec![Expr::product(sizes.to_vec())];
    let rows = if lead.is_empty() { exprs![1] } else { lead.to_vec() };
    let x = b.reshape(x, [rows, merged(&sizes[lead.len()..])].concat())?;
    let kernel = b.reshape(kernel, [merged(inputs), merged(outputs)].concat())?;
    let y = b.matmul(x, kernel)?;
    b.reshape(y, [lead, outputs].concat())
}

fn dense(cx: &mut Call, prepare: fn(&mut Call, Value) -> Result<Value>) -> Result<Value> {
    let x = cx.float_input()?;
    let kernel = cx.weight("kernel", cx.dtype(x)).and_then(|kernel| prepare(cx, kernel))?;
    let y = contract(cx, x, kernel, 1)?;
    let y = cx.plus_weight(y, "bias")?;
    activate(cx, y, "activation")
}

/// Rounds the weights to -1, 0 and 1; without a set threshold, in units of their mean magnitude.
fn ternary(cx: &mut Call, kernel: Value) -> Result<Value> {
    let magnitudes = cx.emit(kernel.abs())?;
    let mean = cx.reduce_all(Reduction::Mean, magnitudes)?;
    let rounded = |threshold: Expr| magnitudes.greater(threshold).select(kernel.sign(), 0);
    let formula = cx.setting::<Option<f64>>("threshold")?.map_or(rounded(mean * 0.5) * mean, |set| rounded(set.into()));
    cx.emit(formula)
}

fn einsum_dense(cx: &mut Call) -> Result<Value> {
    let (x, equation) = (cx.float_input()?, cx.setting::<String>("equation")?);
    let dtype = cx.dtype(x);
    let kernel = cx.weight("kernel", dtype)?;
    let y = cx.einsum(&equation, &[x, kernel])?;
    // The bias is stored with axes of size 1 where it broadcasts.
    let y = cx.plus_weight(y, "bias")?;
    activate(cx, y, "activation")
}

fn embed(cx: &mut Call) -> Result<Data> {
    let (ids, dtype) = (cx.raw_input()?, cx.layer.compute_dtype()?);
    let table = cx.weight("embeddings", if dtype.is_float() { dtype } else { DType::F32 })?;
    let mut indices = if cx.dtype(ids) == DType::I64 { ids } else { cx.cast(ids, DType::I32)? };
    if !cx.is_keras_2() {
        let rows = table.size(0).cast(cx.dtype(indices));
        indices = cx.emit(indices.less(0).select(indices + rows, indices))?;
    }
    let mask = cx.flag("mask_zero")?.then(|| cx.emit(ids.not_equal(0))).transpose()?;
    Ok(Data::Tensor(Masked { value: cx.gather(table, indices, 0)?, mask }))
}

fn unembed(cx: &mut Call) -> Result<Value> {
    let x = cx.float_input()?;
    let dtype = cx
        .setting::<Option<String>>("reverse_dtype")?
        .map_or(Ok(cx.dtype(x)), |name| crate::layer::dtype_named(&name))?;
    let kernel = match cx.optional_weight("reverse_embeddings", dtype)? {
        Some(kernel) => kernel,
        None => cx.weight("embeddings", dtype).and_then(|table| cx.transpose(table, [1, 0]))?,
    };
    let x = cx.cast(x, dtype)?;
    let logits = contract(cx, x, kernel, 1)?;
    cx.setting::<Option<f64>>("logit_soft_cap")?.map_or(Ok(logits), |cap| cx.emit((logits / cap).tanh() * cap))
}
