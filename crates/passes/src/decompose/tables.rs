//! Look-ups in tables whose keys are integers.

use itertools::Itertools;
use litemill_ir::{Builder, Expr, Result, Table, Tensor, Value, ensure};

/// The keys of `table`, if they are signed integers.
pub fn integer_keys(table: &Table) -> Result<Vec<i64>> {
    let dtype = table.keys.dtype();
    ensure!(dtype.is_signed_integer(), "a table's keys must be strings or signed integers, not {dtype}");
    Ok(table.keys.to_i64s()?)
}

/// `TableFind` in a table that is not empty. It bisects the sorted keys, unless they are consecutive.
pub fn search(b: &mut Builder, table: &Table, keys: Value, default: Value) -> Result<Value> {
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

/// The `rows` of `values`, where `is_found` holds.
pub fn value_or_default(b: &mut Builder, values: Value, rows: Value, is_found: Expr, default: Value) -> Result<Value> {
    let found = b.gather(values, rows, 0)?;
    b.emit(is_found.select(found, default))
}
