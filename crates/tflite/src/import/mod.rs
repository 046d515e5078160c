//! Reads a .tflite file into a graph of core operators.

mod builtins;
mod carry;
mod control;
mod layers;
mod layout;
mod metadata;
mod recurrent;
mod show;
mod signature;
mod site;
mod sparse;
mod subgraph;
mod tensors;

use litemill_ir::limits::Budget;
use litemill_ir::tensor::MappedFile;
use litemill_ir::{Builder, Error, Graph, Result, Value, Values};
use litemill_source::{COPY_AGAIN, Selection};
use rustc_hash::FxHashSet;
pub use show::to_dialect;
pub use signature::signature_grids;
pub(crate) use tensors::dtype;

use crate::schema::Model;

/// What a graph is read for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To be written again. An operator whose results could change on the way, as a quantized one's can by a step of
    /// its grid, stays exactly as it is.
    Convert,
    /// To be evaluated. Every operator gets a core form: a quantized one computes in float and rounds its results.
    Evaluate,
}

/// The graph of the .tflite `file`, whose weights stay mapped.
///
/// # Errors
/// If the file is damaged, if `selection` does not fit it, or if an operator can't be read for `purpose`.
pub fn import(file: &MappedFile, selection: &Selection, purpose: Purpose) -> Result<Graph> {
    let model = Model::decode(file.as_ref())?;
    let entries = signature::entries(&model, selection)?;
    let mut importer = Importer::new(&model, file, purpose);
    let attributes = importer.kept_attributes(selection)?;
    // A variable's type covers all that is assigned to it. When one grows, what read it before is built again.
    let mut graph = Graph::new();
    while !std::mem::replace(&mut importer.is_settled, true) {
        graph.retain_functions(|_| false);
        for entry in &entries {
            importer.add_entry(&mut graph, entry, selection, &attributes)?;
        }
    }
    graph.erase_all_dead();
    Ok(graph)
}

/// Builds the subgraph of some number on arguments, and gives its results.
type Call<'a> = &'a mut dyn FnMut(&mut Builder, i32, &[Value]) -> Result<Values>;

/// Lets `build` add subgraphs of `file` to a graph of its own, as core operators.
pub(crate) fn with_subgraphs(file: &MappedFile, build: impl FnOnce(Call) -> Result<()>) -> Result<()> {
    let model = Model::decode(file.as_ref())?;
    let mut importer = Importer::new(&model, file, Purpose::Evaluate);
    build(&mut |b, number, arguments| importer.call(b, number, arguments))
}

struct Importer<'m> {
    model: &'m Model,
    file: &'m MappedFile,
    purpose: Purpose,
    /// Whether the file's writer knew `has_rank`. In older files an empty shape is a scalar's.
    marks_ranks: bool,
    /// Whether the subgraph at hand runs once, before all others.
    is_initialising: bool,
    /// The subgraphs that have done so.
    initialisers: FxHashSet<i32>,
    is_settled: bool,
    budget: Budget,
}

impl<'m> Importer<'m> {
    fn new(model: &'m Model, file: &'m MappedFile, purpose: Purpose) -> Self {
        let mut tensors = model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
        Self {
            model,
            file,
            purpose,
            marks_ranks: model.description.starts_with("litemill") || tensors.any(|tensor| tensor.has_rank),
            is_initialising: false,
            initialisers: FxHashSet::default(),
            is_settled: false,
            budget: Budget::new(model.subgraphs.iter().map(subgraph::size).sum()),
        }
    }
}

/// The entry `index` of a list of the file's that holds `what`.
fn entry<'a, T>(list: &'a [T], index: impl Into<i64>, what: &str) -> Result<&'a T> {
    let index = index.into();
    let found = usize::try_from(index).ok().and_then(|index| list.get(index));
    found.ok_or_else(|| damaged(format!("it refers to {what} {index}, but has {}", list.len())))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the file is damaged: {cause}")).help(COPY_AGAIN)
}
