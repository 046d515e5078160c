//! Variables and tables, which TensorFlow reaches through handles.

use litemill_ir::{Graph, Name, Region, Type};
use rustc_hash::FxHashMap;

use super::prelude::*;
use super::site::add_tf;
use crate::import::RESOURCE_TYPE;

/// The handles that stand at the start of a function's `body`.
pub(super) struct Handles {
    body: Region,
    variables: FxHashMap<Name, Value>,
    tables: FxHashMap<Name, Value>,
}

impl Handles {
    pub fn new(body: Region) -> Self {
        Self { body, variables: FxHashMap::default(), tables: FxHashMap::default() }
    }

    /// Makes the handle that `op` needs, if it needs a new one.
    pub fn prepare(&mut self, graph: &mut Graph, op: &Op) -> Result<()> {
        let Some(first) = graph.first(self.body) else { return Ok(()) };
        match op {
            Op::ReadVar(ReadVar { variable }) | Op::AssignVar(AssignVar { variable })
                if !self.variables.contains_key(variable) =>
            {
                let ty = &graph.variable(variable)?.ty;
                let attributes = [("dtype", ty.dtype.to_attr()), ("shape", ty.without_symbols().shape.to_attr())];
                let attributes = attributes.into_iter().chain([("shared_name", variable.to_attr())]);
                let handle = add_tf(&mut Builder::before(graph, first), "VarHandleOp", &[], attributes, handle_type());
                self.variables.insert(variable.clone(), handle[0]);
            }
            Op::TableFind(TableFind { table }) if !self.tables.contains_key(table) => {
                self.tables.insert(table.clone(), filled_table(&mut Builder::before(graph, first), table)?);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn raise(&self, cx: &mut Site, op: &Op) -> Option<Result<Values>> {
        Some(match op {
            Op::ReadVar(op) => cx.tf("ReadVariableOp -> dtype", &[*self.variables.get(&op.variable)?], []),
            Op::AssignVar(op) => {
                cx.tf("AssignVariableOp _ dtype", &[*self.variables.get(&op.variable)?, cx.operands[0]], [])
            }
            Op::TableFind(op) => {
                let (handle, [keys, default]) = (*self.tables.get(&op.table)?, cx.take());
                stored_keys(cx, keys)
                    .and_then(|keys| cx.tf("LookupTableFindV2 _ Tin Tout", &[handle, keys, default], []))
            }
            _ => return None,
        })
    }
}

fn handle_type() -> Vec<Type> {
    vec![Type::opaque(RESOURCE_TYPE)]
}

fn stored_keys(b: &mut Builder, keys: Value) -> Result<Value> {
    if b.dtype(keys).is_integer() { b.cast(keys, DType::I64) } else { Ok(keys) }
}

/// Every call imports the entries, which a table that has them ignores. So the graph needs no initialiser.
fn filled_table(b: &mut Builder, name: &str) -> Result<Value> {
    use DType::*;
    let table = b.table(name)?.clone();
    let (keys, values) = (b.tensor(table.keys), b.tensor(table.values));
    let keys = stored_keys(b, keys)?;
    let (from, to) = (b.dtype(keys), b.dtype(values));
    let has_kernel = matches!((from, to), (I64 | Str, F32 | F64 | I32 | I64 | Str) | (Str, Bool));
    ensure!(has_kernel, "TensorFlow has no table from {from} to {to}");
    let handle =
        add_tf(b, "HashTableV2", &[], [("key_dtype", from.to_attr()), ("value_dtype", to.to_attr())], handle_type());
    add_tf(b, "LookupTableImportV2 _ Tin Tout", &[handle[0], keys, values], [], Vec::new());
    Ok(handle[0])
}
