//! Look-ups in tables of any types. The runtime's own map only string to int64, or int64 to string.

use litemill_ir::ops::TableFind;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{Builder, DType, Graph, Name, Result, Table, Tensor, Value, require, rule};
use litemill_passes::decompose::{integer_keys, search, value_or_default};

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
