//! Lowers `stablehlo.*` and `chlo.*` operators to core operators.
//!
//! Each entry function is built again with its calls inlined, so every lowering sees the sizes and constants of its
//! own call site. A node that fails stays foreign with its declared types, so that all failures are found at once.

mod bits;
mod context;
mod control;
mod custom_calls;
mod elementwise;
mod indexing;
mod layout;
mod linear;
mod narrow;
mod quantized;
mod raise;
mod random;
mod reductions;
mod regions;
mod scatter;
mod solvers;
mod sort;
mod special;
mod table;
mod windows;

use itertools::Itertools;
use litemill_ir::limits::Budget;
use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attrs, Builder, Error, Graph, Mapping, Name, Node, Op, Result, Role, Translate, Type, Value, Values, ensure,
};
use litemill_mlir::stablehlo::bare_name;
use rustc_hash::FxHashMap;

use crate::CallBack;
use context::{Cx, Spread};
pub(crate) use control::token;
use table::Manner;

/// What the files of lowerings have in common.
mod prelude {
    pub(super) use itertools::Itertools;
    pub(super) use litemill_ir::ops::*;
    pub(super) use litemill_ir::{Builder, DType, Expr, Name, Region, Result, Value, Values, bail, ensure, exprs};

    pub(super) use super::context::Cx;
    pub(super) use super::table::{Lowering, each, op, op_many};
}

const WAY_OUT: &str = "compute this part outside the model, or write it with other operations";

/// Replaces the StableHLO operators of every entry function. It leaves a graph without any as it is.
pub fn lower(graph: &mut Graph) -> Result<()> {
    let is_ours = |node| graph.op(node).get::<Foreign>().is_some_and(|op| bare_name(&op.name).is_some());
    if !graph.all_nodes().into_iter().any(is_ours) {
        return Ok(());
    }
    let entries = graph.functions().iter().filter(|function| function.is_entry()).cloned().collect_vec();
    let mut lowerer = Lowerer::new(None, Budget::of(graph, entries.iter().map(|entry| entry.body))?);
    let mut bodies = Vec::new();
    for entry in &entries {
        let types = graph.arguments(entry.body).iter().map(|&argument| quantized::stored_type(graph.ty(argument)));
        let types = types.collect_vec();
        bodies.push(Builder::at_end(graph, entry.body).new_region(types, |b, arguments| {
            let results = lowerer.region(b, entry.body, arguments)?;
            control::without_tuples(b, &results)
        })?);
    }
    for (entry, body) in entries.into_iter().zip(bodies) {
        graph.replace_body(&entry.name, body)?;
        let count = graph.yielded(body).len();
        if let Role::Entry { inputs, outputs } = entry.role
            && outputs.len() != count
        {
            let outputs = (0..count).map(|at| format!("output_{at}").into()).collect();
            graph.set_role(&entry.name, Role::Entry { inputs, outputs })?;
        }
    }
    graph.retain_functions(|function| function.role != Role::Internal);
    graph.erase_all_dead();
    lowerer.report(graph)
}

/// The TensorFlow functions that a module may call, and the way to lower a call of one.
type Host<'h> = (&'h [Name], &'h mut CallBack<'h>);

#[derive(Default)]
pub(crate) struct Lowerer<'h> {
    mapping: Mapping,
    host: Option<Host<'h>>,
    /// Why each node that stayed foreign did.
    failures: FxHashMap<Node, Error>,
    /// The values that are known to be broadcasts, even if they have been folded.
    spreads: FxHashMap<Value, Spread>,
    /// The axis along which each of these values counts from zero.
    iotas: FxHashMap<Value, usize>,
    /// The floats that these quantized values stand for exactly.
    exact: FxHashMap<Value, Value>,
    /// The means of the windows that these values are the sums of, and how many elements each has.
    means: FxHashMap<Value, [Value; 2]>,
    /// Whether a region that is written for scalars is being applied to whole tensors.
    is_vectorised: bool,
    budget: Budget,
}

impl Translate for Lowerer<'_> {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        self.budget.enter(1)?;
        let results = match b.op(node).clone() {
            Op::Call(call) => self.call(b, &call.callee, operands),
            Op::Foreign(op) if !op.name.starts_with("tf.") => self.foreign(b, node, op, operands),
            _ => self.copy(b, node, operands),
        };
        self.budget.leave();
        results
    }
}

impl<'h> Lowerer<'h> {
    pub(crate) fn new(host: Option<Host<'h>>, budget: Budget) -> Self {
        Self { host, budget, ..Self::default() }
    }

    /// Lowers the body of the function `name` in place.
    pub(crate) fn call(&mut self, b: &mut Builder, name: &str, arguments: &[Value]) -> Result<Values> {
        let body = b.function(name)?.body;
        self.region(b, body, arguments)
    }

    fn foreign(&mut self, b: &mut Builder, node: Node, op: Foreign, operands: &[Value]) -> Result<Values> {
        let name = bare_name(&op.name).unwrap_or(&op.name);
        let error = match b.attempt(|b| self.lower_as(b, node, name, &op.attributes, operands)) {
            Err(error) if !self.is_vectorised && !self.budget.is_spent() => error,
            outcome => return outcome,
        };
        let declared = b.results(node).iter().map(|&result| quantized::stored_type(b.ty(result))).collect_vec();
        let has_effect = declared.is_empty()
            || !declared.iter().all(Type::is_tensor)
            || op.attributes.optional("has_side_effect")? == Some(true);
        let kept = b.foreign(Foreign { has_effect, ..op }, operands, &[], declared);
        self.failures.insert(kept, error.help(WAY_OUT).at(b.origin(node)));
        Ok(b.results(kept).into())
    }

    /// Lowers `node` as the operator `name` with these `attributes`, which need not be its own.
    fn lower_as(
        &mut self,
        b: &mut Builder,
        node: Node,
        name: &str,
        attributes: &Attrs,
        operands: &[Value],
    ) -> Result<Values> {
        let row = table::find(name).ok_or_else(|| Error::new("litemill has no conversion for this operator"))?;
        let fits_region = row.manner == Manner::Elementwise || row.suits_scalars;
        ensure!(fits_region || !self.is_vectorised, "`{name}` can't be part of a comparator or a reducer");
        let declared = b.general_types(b.results(node));
        let mut cx = Cx { b: b.reborrow(), lowerer: self, node, name, attributes, inputs: operands.into(), declared };
        let mut results = narrow::in_holders(&mut cx, |cx| match row.manner {
            Manner::Stored => row.apply(cx),
            Manner::Whole => quantized::in_floats(cx, |cx| row.apply(cx)),
            Manner::Elementwise => quantized::in_floats(cx, |cx| cx.before_broadcasts(|cx| row.apply(cx))),
        })?;
        let declared = b.results(node).iter().map(|&result| quantized::stored_type(b.ty(result))).collect_vec();
        ensure!(results.len() == declared.len(), "it has {} results, not {}", results.len(), declared.len());
        for (result, ty) in results.iter_mut().zip(declared).filter(|(_, ty)| ty.is_tensor()) {
            ensure!(b.dtype(*result) == ty.dtype, "it gives {}, but is declared to give {ty}", b.ty(*result));
            if !self.is_vectorised {
                *result = b.with_shape(*result, &ty.shape)?;
            }
        }
        Ok(results)
    }

    /// Fails with the failures that are still in `graph`.
    pub(crate) fn report(self, graph: &Graph) -> Result<()> {
        let remaining = self.failures.into_iter().filter(|(node, _)| graph.parent(*node).is_some());
        Error::collect(remaining.sorted_by_key(|(node, _)| *node).map(|(_, error)| error))
    }
}
