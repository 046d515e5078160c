//! Variables. A handle is the foreign node that made it, which is dead once its users have been lowered.

use litemill_ir::{Graph, Name, Type};
use rustc_hash::FxHashSet;

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("VarHandleOp", "a constant, or VAR_HANDLE if it is written", |cx| handle(cx, RESOURCE)),
    op("Variable VariableV2", "a constant, or VAR_HANDLE if it is written", |cx| handle(cx, REFERENCE)),
    op("ReadVariableOp", "a constant, or READ_VARIABLE", |cx| {
        let [handle] = cx.take()?;
        cx.lowerer.variables.read(&mut cx.b, handle)
    }),
    op_many("AssignVariableOp", "ASSIGN_VARIABLE", |cx| {
        let [handle, value] = cx.take()?;
        cx.lowerer.variables.write(&mut cx.b, handle, value)?;
        Ok(Values::new())
    }),
    op("Assign", "ASSIGN_VARIABLE", |cx| {
        let [handle, value] = cx.take()?;
        cx.lowerer.variables.write(&mut cx.b, handle, value)?;
        Ok(handle)
    })
    .takes_references(1),
];

const RESOURCE: &str = "!tf_type.resource";
const REFERENCE: &str = "!tf_type.ref";

/// Which variables the signatures write. All others are constants.
#[derive(Default)]
pub(super) struct Variables {
    written: FxHashSet<Name>,
    /// A variable has turned out to be written since this round of lowering began.
    is_outdated: bool,
}

impl Variables {
    /// Whether the round that has ended knew of every write from its start.
    pub fn settle(&mut self) -> bool {
        !std::mem::take(&mut self.is_outdated)
    }

    pub fn drop_constants(&self, graph: &mut Graph) {
        graph.variables_mut().retain(|name, _| self.written.contains(name));
    }

    /// The tensor that a reference variable holds now; any other value is itself.
    pub fn dereference(&self, b: &mut Builder, value: Value) -> Result<Value> {
        let is_reference = matches!(&b.ty(value).kind, litemill_ir::Kind::Opaque(name) if **name == *REFERENCE);
        if is_reference { self.read(b, value) } else { Ok(value) }
    }

    fn read(&self, b: &mut Builder, handle: Value) -> Result<Value> {
        let variable = symbol(b, handle)?;
        if self.written.contains(&variable) {
            return b.apply(ReadVar { variable }, &[]);
        }
        let Some(initial) = b.variable(&variable)?.initial.clone() else {
            bail!("the variable `{variable}` has no value")
        };
        Ok(b.tensor(initial))
    }

    fn write(&mut self, b: &mut Builder, handle: Value, value: Value) -> Result<()> {
        let variable = symbol(b, handle)?;
        self.is_outdated |= self.written.insert(variable.clone());
        b.apply_many(AssignVar { variable }, &[value]).map(drop)
    }
}

fn handle(cx: &mut Cx, kind: &str) -> Result<Value> {
    let op = Foreign { name: "tf.Handle".into(), attributes: cx.attrs().clone(), has_effect: false };
    let node = cx.foreign(op, &[], &[], [Type::opaque(kind)]);
    Ok(cx.results(node)[0])
}

/// The name of the graph's symbol that `handle` stands for.
fn symbol(g: &Graph, handle: Value) -> Result<Name> {
    let Some((op, _)) = g.def::<Foreign>(handle) else { bail!("which variable it uses is known only at run time") };
    op.attributes.required("symbol")
}
