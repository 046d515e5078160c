//! Layers that turn values into indices, and indices into vectors.

use litemill_ir::{Error, Name, Table, Tensor, printable};

use super::prelude::*;
use crate::call::constant;

pub const ROWS: &[Row] = &[
    row("CategoryEncoding", |cx| {
        let (x, depth, dtype) = (cx.raw_input()?, cx.setting("num_tokens max_tokens")?, cx.layer.compute_dtype()?);
        ensure!(!cx.kwargs.has("count_weights"), "`count_weights` is not supported");
        let indices = cx.cast(x, DType::I32)?;
        encode(cx, indices, depth, [DType::I64, dtype])
    }),
    row("Discretization", |cx| {
        let boundaries =
            cx.setting::<Vec<f64>>("bin_boundaries")?.into_iter().map(|x| Float(f64::from(x as f32))).collect_vec();
        let (x, depth, dtype) = (cx.raw_input()?, boundaries.len() + 1, cx.layer.compute_dtype()?);
        let indices = cx.apply(Bucketize { boundaries }, &[x])?;
        let index_type = if cx.is_keras_2() { DType::I64 } else { DType::I32 };
        encode(cx, indices, depth, [index_type, dtype])
    }),
    row("IntegerLookup", |cx| lookup(cx, DType::I64)),
    row("StringLookup", |cx| lookup(cx, DType::Str)),
];

/// What the setting `output_mode` makes of `indices` below `depth`. A negative one counts for nothing.
fn encode(cx: &mut Call, indices: Value, depth: usize, [index_type, dtype]: [DType; 2]) -> Result<Value> {
    ensure!(!cx.flag("sparse")?, "LiteRT has no sparse tensors");
    let mode = cx.text_or("output_mode", "int")?;
    if mode == "int" {
        return cx.cast(indices, if dtype.is_integer() { dtype } else { index_type });
    }
    let last = cx.axis(indices, -1, 0)?;
    let operands = [indices, cx.emit(depth)?, cx.scalar(dtype, 1.0)?, cx.zero(dtype)?];
    let hot = cx.apply(OneHot { axis: last + 1 }, &operands)?;
    match &*mode {
        "one_hot" if last > 0 && cx.size(indices, last) == Some(1) => cx.squeeze(hot, [last]),
        "one_hot" => Ok(hot),
        "multi_hot" | "binary" => cx.reduce(Reduction::Max, hot, [last], false),
        "count" => cx.reduce(Reduction::Sum, hot, [last], false),
        other => bail!("the output mode `{other}` is not supported"),
    }
}

/// The tokens of the vocabulary, without the mask and the unknown one.
fn vocabulary(cx: &Call, dtype: DType) -> Result<Vec<Data>> {
    let mut tokens = match cx.layer.config.get("vocabulary") {
        Data::List(tokens) => tokens.clone(),
        Data::Text(path) if cx.is_keras_2() => {
            let error = Error::new(format!("the file does not hold its vocabulary, only the path {}", printable(path)));
            return Err(error.help("give the layer its vocabulary as a list, and save the model again"));
        }
        _ => {
            let file = cx.env.container.asset(&cx.layer.path, "vocabulary.txt")?;
            let Ok(text) = str::from_utf8(&file) else { bail!("its vocabulary is not UTF-8") };
            let token = |line: &str| {
                line.parse().ok().filter(|_| dtype != DType::Str).map_or(Data::Text(line.into()), Data::Int)
            };
            text.lines().map(token).collect()
        }
    };
    tokens.retain(|token| token != cx.named("mask_token") && token != cx.named("oov_token"));
    ensure!(tokens.iter().map(|token| format!("{token:?}")).all_unique(), "its vocabulary repeats a token");
    Ok(tokens)
}

fn lookup(cx: &mut Call, dtype: DType) -> Result<Value> {
    let is_utf8 = ["utf-8", "utf8"].contains(&&*cx.text_or("encoding", "utf-8")?.to_lowercase());
    ensure!(is_utf8, "only UTF-8 strings are supported");
    let (mut tokens, unknown_count) = (vocabulary(cx, dtype)?, cx.setting_or("num_oov_indices", 1i64)?);
    let (mask, gives_indices) = (cx.named("mask_token").clone(), cx.text_or("output_mode", "int")? == "int");
    // The mask has index 0, but only where indices are the output. The unknown tokens' indices follow.
    let first_unknown = i64::from(mask != Data::None && gives_indices);
    let first_known = first_unknown + unknown_count;
    let mut indices = (first_known..).take(tokens.len()).collect_vec();
    let depth = match cx.flag("pad_to_max_tokens")? {
        true => cx.setting("max_tokens")?,
        false => first_known.unsigned_abs() as usize + tokens.len(),
    };
    if mask != Data::None {
        tokens.push(mask);
        indices.push(first_unknown - 1);
    }
    let (tokens, indices, x) = (constant(&Data::List(tokens), Some(dtype))?, Tensor::vector(indices), cx.raw_input()?);
    if cx.flag("invert")? {
        let unknown = cx.value_of(&cx.named("oov_token").clone(), Some(dtype))?;
        return find(cx, Table { keys: indices, values: tokens }, x, unknown);
    }
    let missing = cx.scalar(DType::I64, if unknown_count == 1 { first_unknown as f64 } else { -2.0 })?;
    let mut found = find(cx, Table { keys: tokens, values: indices }, x, missing)?;
    if unknown_count > 1 {
        let is_modulo = dtype == DType::I64 && cx.text_or("oov_method", "floormod")? == "floormod";
        ensure!(is_modulo, "it hashes unknown tokens, which LiteRT has no builtin for");
        found =
            cx.emit(found.equal(missing).select(x.cast(DType::I64).floor_mod(unknown_count) + first_unknown, found))?;
    }
    let encoded = if cx.is_keras_2() { cx.layer.compute_dtype()? } else { DType::I64 };
    encode(cx, found, depth, [DType::I64, encoded])
}

fn find(b: &mut Builder, table: Table, keys: Value, default: Value) -> Result<Value> {
    let keys = b.cast(keys, table.keys.dtype())?;
    let known = b.tables().iter().find(|(_, known)| **known == table).map(|(name, _)| name.clone());
    let name = known.unwrap_or_else(|| Name::from(format!("vocabulary_{}", b.tables().len())));
    b.graph_mut().tables_mut().insert(name.clone(), table);
    b.apply(TableFind { table: name }, &[keys, default])
}
