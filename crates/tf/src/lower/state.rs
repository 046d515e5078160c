//! What lowering knows of variables and tables. A handle is a foreign node, which is dead once its users are lowered.

use litemill_ir::{Error, Graph, Name, Region, Table, Translate, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowerer;
use super::prelude::*;
use crate::import::RESOURCE_TYPE;

const HANDLE: &str = "tf.Handle";
const FREEZE: &str =
    "freeze the graph with `convert_variables_to_constants`, or convert a SavedModel that has a checkpoint";

#[derive(Default)]
pub(super) struct State {
    /// The region that the init function is being lowered into.
    initialising: Option<Region>,
    /// Why the init function could not give some variables and tables their contents.
    spoiled: FxHashMap<Name, Error>,
    /// The variables that signatures write. All others are constants.
    written: FxHashSet<Name>,
    /// The variables that some signature writes before it reads them, which therefore need no initial value.
    overwritten: FxHashSet<Name>,
    /// The variables that the current signature has used so far.
    used: FxHashSet<Name>,
    /// One of those sets has grown since this round of lowering began.
    is_outdated: bool,
    /// The contents of tables, whose values may be rows.
    pub tables: FxHashMap<Name, Table>,
}

impl Lowerer<'_> {
    /// Runs the init function, if there is one, on the initial values of variables and tables.
    pub(super) fn initialise(&mut self, graph: &mut Graph) -> Result<()> {
        let init = graph.functions().iter().find(|function| function.role == litemill_ir::Role::Init);
        let Some(body) = init.map(|function| function.body) else { return Ok(()) };
        let scratch = graph.add_region([]);
        self.state.initialising = Some(scratch);
        self.region(&mut Builder::at_end(graph, scratch), body, &[])?;
        self.state.initialising = None;
        graph.clear_region(scratch);
        Ok(())
    }
}

impl State {
    pub fn begin_signature(&mut self) {
        self.used.clear();
    }

    /// Whether the round that has ended knew of every write from its start.
    pub fn settle(&mut self) -> bool {
        !std::mem::take(&mut self.is_outdated)
    }

    pub fn drop_constants(graph: &mut Graph) {
        let used = graph.all_nodes().into_iter().filter_map(|node| match graph.op(node) {
            Op::ReadVar(ReadVar { variable }) | Op::AssignVar(AssignVar { variable }) => Some(variable.clone()),
            _ => None,
        });
        let used: FxHashSet<Name> = used.collect();
        graph.variables_mut().retain(|name, _| used.contains(name));
    }

    pub fn is_initialising(&self) -> bool {
        self.initialising.is_some()
    }

    /// Whether `b` adds to the part of the init function that is certain to run once.
    pub fn runs_once(&self, b: &Builder) -> bool {
        self.initialising == Some(b.region())
    }

    /// Keeps a failure of the init function for when a signature uses one of the `operands` that it may have changed.
    pub fn note_failure(&mut self, g: &Graph, operands: &[Value], error: &Error) {
        for symbol in operands.iter().filter_map(|&operand| symbol(g, operand).ok()) {
            if self.initialising.is_some() {
                self.spoiled.entry(symbol).or_insert_with(|| error.clone());
            }
        }
    }

    /// The name of what `handle` stands for, unless the init function failed on that.
    pub fn usable(&self, g: &Graph, handle: Value) -> Result<Name> {
        let symbol = symbol(g, handle)?;
        self.spoiled.get(&symbol).cloned().map_or(Ok(symbol), Err)
    }

    pub fn read(&mut self, b: &mut Builder, handle: Value) -> Result<Value> {
        let variable = self.usable(b, handle)?;
        self.used.insert(variable.clone());
        match b.variable(&variable)?.initial.clone() {
            None if !self.overwritten.contains(&variable) => {
                Err(Error::new(format!("the variable `{variable}` gets no value from a checkpoint or an init op"))
                    .help(FREEZE))
            }
            Some(initial) if !self.written.contains(&variable) => Ok(b.tensor(initial)),
            _ => b.apply(ReadVar { variable }, &[]),
        }
    }

    pub fn write(&mut self, b: &mut Builder, handle: Value, value: Value) -> Result<()> {
        let variable = symbol(b, handle)?;
        if self.is_initialising() {
            return self.set_initial(b, variable, value);
        }
        // Keras on JAX writes every variable that is not trained back as it read it, which changes nothing.
        let is_initial = b
            .constant(value)
            .is_some_and(|given| b.variable(&variable).is_ok_and(|it| it.initial.as_ref() == Some(given)));
        if is_initial && !self.written.contains(&variable) {
            return Ok(());
        }
        self.is_outdated |= self.written.insert(variable.clone());
        if self.used.insert(variable.clone()) {
            self.is_outdated |= self.overwritten.insert(variable.clone());
        }
        b.apply_many(AssignVar { variable }, &[value]).map(drop)
    }

    fn set_initial(&mut self, b: &mut Builder, name: Name, value: Value) -> Result<()> {
        const MAX_BYTES: usize = 1 << 30;
        let is_bounded = b.ty(value).byte_count().is_some_and(|bytes| bytes <= MAX_BYTES);
        let Some(initial) = (self.runs_once(b) && is_bounded).then(|| b.evaluate(value).ok()).flatten() else {
            return Err(Error::new(format!("the init op gives the variable `{name}` a value that is not constant"))
                .help("export the model with an init op that leaves restored variables alone"));
        };
        let (declared, given) = (&b.variable(&name)?.ty, Type::of(&initial));
        ensure!(declared.is_compatible(&given), "the variable `{name}` is {declared}, not {given}");
        self.spoiled.remove(&name);
        b.graph_mut().variables_mut().entry(name).and_modify(|variable| variable.initial = Some(initial));
        Ok(())
    }
}

/// The handle of the variable or table that the node stands for.
pub(super) fn handle(cx: &mut Cx) -> Result<Value> {
    let op = Foreign { name: HANDLE.into(), attributes: cx.attrs().clone(), has_effect: false };
    let node = cx.foreign(op, &[], &[], [Type::opaque(RESOURCE_TYPE)]);
    Ok(cx.results(node)[0])
}

/// The attributes of the node that made `handle`, and its operator.
pub(super) fn declaration(g: &Graph, handle: Value) -> Result<(&litemill_ir::Attrs, &str)> {
    match (g.def::<Foreign>(handle), g.node_of(handle)) {
        (Some((op, _)), Some(node)) if *op.name == *HANDLE => Ok((&op.attributes, g.origin(node).op())),
        _ => bail!("its operand is not a variable or table that is known before the model runs"),
    }
}

fn symbol(g: &Graph, handle: Value) -> Result<Name> {
    declaration(g, handle)?.0.required("symbol")
}
