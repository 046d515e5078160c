//! Look-ups in tables of any types. The runtime's own map only string to int64, or int64 to string.

use itertools::Itertools;
use litemill_ir::ops::TableFind;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Expr, Graph, Name, Result, Table, Tensor, Value, ensure, require, rule};

pub(super) const RULES: &[Rule] = &[rule!(table_types: TableFind)];

/// Finds each key's row with the runtime's table or by a search, and then takes the value from that row.
fn table_types(g: &Graph, root: Value) -> Option<Edit> {
    let (TableFind { table: name }, [keys, default]) = g.def::<TableFind>(root)?;
    let (name, table) = (name.clone(), g.table(name).ok()?.clone());
    let types = (table.keys.dtype(), table.values.dtype());
    require!(table.keys.is_empty() || !matches!(types, (DType::Str, DType::I64) | (DType::I64, DType::Str)));
    replace(move |b| {
        if table.keys.is_empty() {
            return b.broadcast_like(default, keys);
        }
        let row_numbers = || Tensor::vector((0..table.keys.len() as i64).collect());
        let (rows, is_found) = match types {
            (DType::Str, _) => {
                let none = b.scalar(DType::I64, -1.0)?;
                let rows =
                    find(b, &name, "rows", Table { keys: table.keys.clone(), values: row_numbers() }, keys, none)?;
                if types.1 == DType::Str {
                    return find(b, &name, "strings", Table { keys: row_numbers(), ..table }, rows, default);
                }
                (b.emit(rows.maximum(0))?, rows.at_least(0))
            }
            (_, DType::Str) => {
                let wide = Tensor::vector(integer_keys(&table)?);
                let keys = b.cast(keys, DType::I64)?;
                return find(b, &name, "wide", Table { keys: wide, ..table }, keys, default);
            }
            _ => return search(b, &table, keys, default),
        };
        let values = b.tensor(table.values);
        value_or_default(b, values, rows, is_found, default)
    })
}

fn find(b: &mut Builder, parent: &str, part: &str, table: Table, keys: Value, default: Value) -> Result<Value> {
    let name = Name::from(format!("{parent}.{part}"));
    b.graph_mut().tables_mut().insert(name.clone(), table);
    b.apply(TableFind { table: name }, &[keys, default])
}

fn integer_keys(table: &Table) -> Result<Vec<i64>> {
    let dtype = table.keys.dtype();
    ensure!(dtype.is_signed_integer(), "a table's keys must be strings or signed integers, not {dtype}");
    Ok(table.keys.to_i64s()?)
}

/// Bisects the sorted keys, unless they are consecutive.
fn search(b: &mut Builder, table: &Table, keys: Value, default: Value) -> Result<Value> {
    let (sorted, order): (Vec<_>, Vec<i32>) = integer_keys(table)?.into_iter().zip(0..).sorted().unzip();
    let last = sorted.len() - 1;
    let is_consecutive = sorted[last].abs_diff(sorted[0]) == last as u64;
    let (values, order) = (b.tensor(table.values.clone()), b.tensor(Tensor::vector(order)));
    let values = b.gather(values, order, 0)?;
    let sorted = b.tensor(Tensor::from_i64s(table.keys.dtype(), &[last + 1], sorted)?);

    if is_consecutive {
        let (least, greatest) = (b.element(sorted, 0)?, b.element(sorted, last)?);
        let nearest = b.emit(keys.maximum(least).minimum(greatest))?;
        let rows = b.emit(nearest - least)?;
        return value_or_default(b, values, rows, nearest.equal(keys), default);
    }
    let mut rows = b.emit(0)?;
    for bit in (0..=last.ilog2()).rev() {
        let further = b.emit((rows + (1usize << bit)).minimum(last))?;
        let key_there = b.gather(sorted, further, 0)?;
        rows = b.emit(key_there.at_most(keys).select(further, rows))?;
    }
    let nearest = b.gather(sorted, rows, 0)?;
    value_or_default(b, values, rows, nearest.equal(keys), default)
}

fn value_or_default(b: &mut Builder, values: Value, rows: Value, is_found: Expr, default: Value) -> Result<Value> {
    let found = b.gather(values, rows, 0)?;
    b.emit(is_found.select(found, default))
}
