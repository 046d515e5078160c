//! Hash tables, whose contents are fixed when the model is converted.

use std::collections::hash_map::Entry;

use litemill_ir::{Error, Name, Table, Tensor, eval};
use rustc_hash::FxHashMap;

use super::prelude::*;
use super::state::{declaration, handle};
use super::vocabulary;

const AT_CONVERSION: &str = "done at conversion";
const ONLY_IN_INIT: &str = "only in the init op, from constants";

pub(super) const LOWERINGS: &[Lowering] = &[
    op(
        "HashTable HashTableV2 MutableHashTable MutableHashTableV2 MutableHashTableOfTensors MutableHashTableOfTensorsV2 \
         MutableDenseHashTable MutableDenseHashTableV2",
        "HASHTABLE, or constants",
        declare,
    )
    .limits("signatures may only read it; scalar keys"),
    op("LookupTableFind LookupTableFindV2", "HASHTABLE_FIND, or a binary search and GATHER", find),
    op("LookupTableSize LookupTableSizeV2", "a constant", |cx| {
        let size = contents(cx, cx.take::<1>()?[0])?.1.keys.len();
        Ok(cx.tensor(Tensor::scalar(size as i64)))
    }),
    op_many(
        "InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2 LookupTableInsert LookupTableInsertV2",
        AT_CONVERSION,
        |cx| {
            let [handle, keys, values] = cx.take()?;
            fill(cx, handle, Table { keys: constant(cx, keys)?, values: constant(cx, values)? })
        },
    )
    .limits(ONLY_IN_INIT),
    op_many("InitializeTableFromTextFile InitializeTableFromTextFileV2", AT_CONVERSION, |cx| {
        let [handle, path] = cx.take()?;
        let table = vocabulary::read(&constant(cx, path)?, cx.attrs(), element_types(cx, handle)?, &cx.lowerer.options.assets)?;
        fill(cx, handle, table)
    }),
];

fn constant(b: &Builder, value: Value) -> Result<Tensor> {
    let is_bounded = b.is_const(value) || b.shape(value).element_count().is_some_and(|count| count <= 1 << 26);
    let tensor = is_bounded.then(|| b.evaluate(value).ok()).flatten();
    tensor.ok_or_else(|| Error::new("LiteRT's tables are constant, but these contents are known only at run time"))
}

fn element_types(b: &Builder, handle: Value) -> Result<[DType; 2]> {
    let (attributes, _) = declaration(b, handle)?;
    Ok([attributes.required("key_dtype")?, attributes.required("value_dtype")?])
}

fn is_mutable(b: &Builder, handle: Value) -> Result<bool> {
    Ok(declaration(b, handle)?.1.trim_start_matches("tf.").starts_with("Mutable"))
}

/// A table begins with what the checkpoint holds. Otherwise a mutable one begins empty, and any other unfilled.
fn declare(cx: &mut Cx) -> Result<Value> {
    let (handle, name) = (handle(cx)?, cx.attr::<Name>("symbol")?);
    let stored = cx.graph_mut().tables_mut().remove(&name);
    if (stored.is_none() && !is_mutable(cx, handle)?) || cx.lowerer.state.tables.contains_key(&name) {
        return Ok(handle);
    }
    let [keys, values] = element_types(cx, handle)?;
    let stored = stored.unwrap_or(Table { keys: empty(keys)?, values: empty(values)? });
    // A dense table stores all its buckets, and its operands are the keys that mark the vacant ones.
    let marks = cx.inputs.iter().map(|&mark| constant(cx, mark)).collect::<Result<Vec<_>>>()?;
    ensure!(marks.iter().all(|mark| mark.rank() == 0), "only tables with scalar keys are supported");
    let stored = flattened(cx, handle, &stored)?;
    let is_taken = |&row: &usize| marks.iter().all(|mark| element(mark, 0) != element(&stored.keys, row));
    let table = select_rows(&stored, (0..stored.keys.len()).filter(is_taken))?;
    cx.lowerer.state.tables.insert(name, table);
    Ok(handle)
}

fn empty(dtype: DType) -> Result<Tensor> {
    Ok(if dtype == DType::Str { Tensor::from_strings(&[0], Vec::new()) } else { Tensor::from_i64s(dtype, &[0], []) }?)
}

/// The bytes of one element, by which it is compared.
fn element(tensor: &Tensor, index: usize) -> &[u8] {
    let size = tensor.dtype().size();
    tensor.strings().map_or_else(|_| &tensor.bytes()[index * size..][..size], |strings| &strings[index])
}

/// `table` with a vector of keys, and one value of the declared shape for each.
fn flattened(b: &Builder, handle: Value, table: &Table) -> Result<Table> {
    let (held, given) = (element_types(b, handle)?, [table.keys.dtype(), table.values.dtype()]);
    ensure!(held == given, "the table maps {} to {}, not {} to {}", held[0], held[1], given[0], given[1]);
    let declared = declaration(b, handle)?.0.optional::<litemill_ir::Shape>("value_shape")?;
    let shape = [&[table.keys.len()], &declared.and_then(|shape| shape.sizes()).unwrap_or_default()[..]].concat();
    Ok(Table { keys: table.keys.reshaped(&shape[..1])?, values: table.values.reshaped(&shape)? })
}

fn select_rows(table: &Table, rows: impl IntoIterator<Item = usize>) -> Result<Table> {
    let rows = Tensor::vector(rows.into_iter().map(|row| row as i64).collect());
    let select = |all: &Tensor| compute(Gather { axis: 0, batch_dims: 0 }, [all.clone(), rows.clone()]);
    Ok(Table { keys: select(&table.keys)?, values: select(&table.values)? })
}

fn compute(op: impl Into<Op>, operands: [Tensor; 2]) -> Result<Tensor> {
    Ok(eval::apply(&op.into(), &operands)?.swap_remove(0))
}

/// Gives a table its contents, or adds to them. A signature may do that only to a table that can be filled but once.
fn fill(cx: &mut Cx, handle: Value, table: Table) -> Result<Values> {
    let (name, is_mutable) = (cx.lowerer.state.usable(cx, handle)?, is_mutable(cx, handle)?);
    if is_mutable && !cx.lowerer.state.runs_once(cx) {
        return Err(Error::new(format!("LiteRT's tables are constant, but the model changes the table `{name}`"))
            .help("fill the table before saving, and choose signatures that only read it with --signature"));
    }
    let mut table = flattened(cx, handle, &table)?;
    let earlier = cx.lowerer.state.tables.get(&name);
    if let Some(earlier) = earlier.filter(|_| cx.name().starts_with("LookupTableInsert")) {
        let join = |earlier: &Tensor, later| compute(Concat { axis: 0 }, [earlier.clone(), later]);
        table = Table { keys: join(&earlier.keys, table.keys)?, values: join(&earlier.values, table.values)? };
    }
    let table = select_rows(&table, distinct_rows(&table, is_mutable)?)?;
    ensure!(is_mutable || earlier.is_none_or(|earlier| *earlier == table), "the table `{name}` is filled in two ways");
    cx.lowerer.state.tables.insert(name, table);
    Ok(Values::new())
}

/// One row for each key. Where a key recurs, the last value wins if it `may_change`, and otherwise must be the same.
fn distinct_rows(table: &Table, may_change: bool) -> Result<Vec<usize>> {
    let (mut rows, mut positions) = (Vec::new(), FxHashMap::default());
    for row in 0..table.keys.len() {
        match positions.entry(element(&table.keys, row)) {
            Entry::Vacant(position) => {
                position.insert(rows.len());
                rows.push(row);
            }
            Entry::Occupied(position) => {
                let earlier = std::mem::replace(&mut rows[*position.get()], row);
                if !may_change
                    && table.values.flat_slice(earlier..earlier + 1)? != table.values.flat_slice(row..row + 1)?
                {
                    let message =
                        format!("entries {} and {} of the table have one key but two values", earlier + 1, row + 1);
                    return Err(Error::new(message).help("remove one of them; TensorFlow refuses this table too"));
                }
            }
        }
    }
    Ok(rows)
}

fn contents(cx: &Cx, handle: Value) -> Result<(Name, Table)> {
    let name = cx.lowerer.state.usable(cx, handle)?;
    let Some(table) = cx.lowerer.state.tables.get(&name) else {
        return Err(Error::new(format!("nothing fills the table `{name}`"))
            .help("export the model with its tables' initializer, as `main_op` in TensorFlow 1"));
    };
    Ok((name, table.clone()))
}

fn find(cx: &mut Cx) -> Result<Value> {
    let [handle, keys, default] = cx.take()?;
    let (name, table) = contents(cx, handle)?;
    let row_shape = table.values.shape()[1..].to_vec();
    if row_shape.is_empty() && (cx.rank(default) == Some(0) || !is_mutable(cx, handle)?) {
        let default = cx.as_scalar(default)?;
        return look_up(cx, format!("{name}.values"), table, keys, default);
    }

    // Values are rows, or each key has a default of its own: find the row's number first. One more row means "none".
    let count = table.keys.len();
    let numbers = Table { keys: table.keys, values: Tensor::vector((0..count as i64).collect()) };
    let none = cx.tensor(Tensor::scalar(count as i64));
    let rows = look_up(cx, format!("{name}.rows"), numbers, keys, none)?;
    let (zero, values) = (cx.zero(table.values.dtype())?, cx.tensor(table.values));
    let spare = cx.broadcast(zero, [&[1], &row_shape[..]].concat())?;
    let values = cx.concat(&[values, spare], 0)?;
    let found = cx.gather(values, rows, 0)?;
    let rank = cx.known_rank(keys)?;
    let rows = cx.expand_dims(rows, rank..rank + row_shape.len())?;
    cx.emit(rows.less(none).select(found, default))
}

fn look_up(b: &mut Builder, name: String, table: Table, keys: Value, default: Value) -> Result<Value> {
    let name = Name::from(name);
    b.graph_mut().tables_mut().insert(name.clone(), table);
    b.apply(TableFind { table: name }, &[keys, default])
}
