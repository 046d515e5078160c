//! Lowers `tf.*` operators to core operators.
//!
//! Each entry function is built again, node by node, with its calls inlined, so every lowering sees the types and
//! constants of its own call site. A node that fails stays foreign, and is reported only if something still needs it.

mod arithmetic;
mod colour;
mod context;
mod control;
mod cudnn;
mod diagonals;
mod distributions;
mod escape;
mod gradients;
mod indexing;
mod layers;
mod layout;
mod linear_algebra;
mod lists;
mod open_fft;
mod optimisers;
mod patches;
mod quantization;
mod ragged;
mod reductions;
mod report;
mod resampling;
mod rnn_cells;
mod scatter;
mod search;
mod segments;
mod signal;
mod slices;
mod sparse;
mod state;
mod suppression;
mod table;
mod tables;
mod tensor_arrays;
mod text;
mod uniform;
mod variables;
mod vocabulary;
mod warping;
mod window_gradients;
mod windows;
mod xla;

use std::path::PathBuf;

use litemill_ir::idioms;
use litemill_ir::limits::Budget;
use litemill_ir::ops::{Foreign, Split};
use litemill_ir::{Attrs, Type};
use litemill_ir::{
    Builder, Error, Graph, Mapping, Name, Node, Op, Origin, Result, Role, Shape, Translate, Value, Values, ensure,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub use table::{Lowering, lowerings};

/// What the files of lowerings have in common.
mod prelude {
    pub(super) use litemill_ir::ops::*;
    pub(super) use litemill_ir::{Builder, DType, Expr, Result, Value, Values, bail, ensure, exprs};

    pub(super) use super::context::Cx;
    pub(super) use super::table::{Lowering, op, op_many};
}

/// What to do with operators that have no core form.
#[derive(Debug, Clone, Default)]
pub struct LowerOptions {
    pub allow_flex: bool,
    pub allow_custom_ops: bool,
    /// Nodes to keep as they are, because the target turned out to have no kernel for their core form.
    pub kept: FxHashSet<Origin>,
    /// What an error offers for a node that can't be lowered, which depends on the output's format.
    pub ways_out: &'static str,
    /// The way to lower `XlaCallModule`, whose operators are another crate's.
    pub lower_module: Option<LowerModule>,
    /// The folders from which vocabulary files may be read.
    pub assets: Vec<PathBuf>,
}

/// Lowers an `XlaCallModule` with these attributes and operands. The last argument lowers a call of a function of ours.
pub type LowerModule = fn(
    &mut Builder,
    &litemill_ir::Attrs,
    &[Value],
    &mut dyn FnMut(&mut Builder, &Name, &[Value]) -> Result<Values>,
) -> Result<Values>;

/// Replaces the `tf.*` operators of every entry function, and drops the other functions.
pub fn lower(graph: &mut Graph, options: &LowerOptions) -> Result<()> {
    let entries: Vec<_> = graph.functions().iter().filter(|function| function.is_entry()).cloned().collect();
    let roots = graph.functions().iter().filter(|function| function.role != Role::Internal);
    let mut lowerer = Lowerer::new(Budget::of(graph, roots.map(|function| function.body))?, options);
    lowerer.initialise(graph)?;
    // Variables count as constants until a write shows otherwise, which calls for another round.
    let bodies = loop {
        let bodies = entries.iter().map(|entry| {
            lowerer.state.begin_signature();
            lowerer.detached(graph, entry.body)
        });
        let bodies = bodies.collect::<Result<Vec<_>>>()?;
        if lowerer.state.settle() {
            break bodies;
        }
        bodies.into_iter().for_each(|body| graph.clear_region(body));
    };
    for (entry, body) in entries.iter().zip(bodies) {
        graph.replace_body(&entry.name, body)?;
    }
    graph.retain_functions(|function| function.is_entry());
    graph.erase_all_dead();
    state::State::drop_constants(graph);
    report::remaining_failures(graph, lowerer.failures, options.ways_out)
}

/// Builds one operator, such as `StridedSlice`, that has `count` results and uses no function, variable or table.
pub fn lower_one(b: &mut Builder, name: &str, attributes: Attrs, operands: &[Value], count: usize) -> Result<Values> {
    let (op, options) =
        (Foreign { name: format!("tf.{name}").into(), attributes, has_effect: false }, LowerOptions::default());
    ensure!(count <= Split::MAX_PARTS, "it can't have {count} results");
    let node = b.foreign(op.clone(), operands, &[], vec![Type::opaque("!unknown"); count]);
    let results = Lowerer::new(Budget::new(1), &options).lower_node(b, node, &op, operands);
    b.graph_mut().erase(node);
    results
}

struct Lowerer<'a> {
    options: &'a LowerOptions,
    mapping: Mapping,
    /// The functions that are being inlined, outermost first.
    calls: Vec<Name>,
    /// Those that were found to call themselves. Following them again would try every order of their calls.
    recursive: FxHashSet<Name>,
    /// Why each node that stayed foreign did.
    failures: FxHashMap<Node, Error>,
    budget: Budget,
    state: state::State,
}

impl Translate for Lowerer<'_> {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        self.budget.enter(1)?;
        let results = self.rebuild(b, node, operands);
        self.budget.leave();
        results
    }
}

impl<'a> Lowerer<'a> {
    fn new(budget: Budget, options: &'a LowerOptions) -> Self {
        Self {
            options,
            mapping: Mapping::default(),
            calls: Vec::new(),
            recursive: FxHashSet::default(),
            failures: FxHashMap::default(),
            budget,
            state: state::State::default(),
        }
    }

    fn rebuild(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        let foreign = match b.op(node) {
            // These stay for the target to write, and give what their operand is, if they have one.
            Op::Foreign(foreign) if foreign.name.starts_with("collective.") => {
                let types = b.general_types(if operands.is_empty() { b.results(node) } else { operands });
                let kept = b.foreign(foreign.clone(), operands, &[], types);
                return Ok(b.results(kept).into());
            }
            Op::Foreign(foreign) => foreign.clone(),
            Op::Call(call) => {
                let callee = call.callee.clone();
                return self.call(b, &callee, operands);
            }
            _ => return self.copy(b, node, operands),
        };
        // A node that can't be kept is lowered again, so that the target reports what is really wrong with it.
        if !self.options.kept.is_empty()
            && self.options.kept.contains(b.origin(node))
            && let Some(results) = self.escape(b, node, &foreign, operands)
        {
            return Ok(results);
        }
        let lowered = b.attempt(|b| self.lower_node(b, node, &foreign, operands));
        if self.budget.is_spent() {
            return lowered;
        }
        lowered.or_else(|cause| self.escape(b, node, &foreign, operands).ok_or(cause)).or_else(|error| {
            let error = error.at(b.origin(node));
            self.state.note_failure(b, operands, &error);
            let kept = b.foreign(foreign, operands, &[], b.general_types(b.results(node)));
            self.failures.insert(kept, error);
            Ok(b.results(kept).into())
        })
    }

    fn lower_node(&mut self, b: &mut Builder, node: Node, op: &Foreign, operands: &[Value]) -> Result<Values> {
        let lowering = table::find(&op.name).ok_or_else(report::no_lowering)?;
        let mut results = lowering.apply(&mut context::Cx::new(b.reborrow(), self, node, op, operands.into()))?;
        let needed = b.results(node).len();
        ensure!(results.len() >= needed, "it has {} outputs, but output {} is used", results.len(), needed - 1);
        results.truncate(needed);
        recover_ranks(b, op, &mut results)?;
        Ok(results)
    }

    /// Lowers the body of the function `name` in place.
    fn call(&mut self, b: &mut Builder, name: &Name, arguments: &[Value]) -> Result<Values> {
        if self.calls.contains(name) {
            self.recursive.insert(name.clone());
        }
        ensure!(!self.recursive.contains(name), "the function `{name}` calls itself, which LiteRT can't do");
        self.calls.push(name.clone());
        let results =
            self.implemented(b, name, arguments).transpose().unwrap_or_else(|| self.marked(b, name, arguments));
        self.calls.pop();
        results
    }
}

/// Where inference loses a rank, takes the one that TensorFlow recorded, which the author may have declared.
/// Recorded sizes are not trusted: they go stale when a graph is edited or its inputs are given other shapes.
fn recover_ranks(b: &mut Builder, op: &Foreign, results: &mut [Value]) -> Result<()> {
    for (at, result) in results.iter_mut().enumerate() {
        if b.ty(*result).is_tensor()
            && b.rank(*result).is_none()
            && let Ok(Some(shapes)) = op.attributes.optional::<Vec<Shape>>("_output_shapes")
            && let Some(rank) = shapes.get(at).and_then(Shape::rank)
        {
            *result = b.with_rank(*result, rank)?;
        }
    }
    Ok(())
}
