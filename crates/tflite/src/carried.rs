//! What passes from a .tflite file that is read to the one that is written, without the graph knowing its meaning.
//!
//! A carried operator is a `Foreign` named `tfl.BUILTIN`. Its attribute [`OPERATOR`] is a small model of its own, with
//! that operator and its tensors, whose `buffer` says where each comes from. With no operator, the model only labels
//! the one operand, which is also the result.

use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Graph, Node};

pub(crate) const DIALECT: &str = "tfl";
pub(crate) const OPERATOR: &str = "operator";
pub(crate) const LABEL: &str = "label";

/// The tensor is a result, an intermediate, or a state, which operators share by its name.
pub(crate) const OWN: u32 = 0;
/// The tensor is the next operand.
pub(crate) const OPERAND: u32 = 1;
/// The tensor is a constant, whose bytes as the file had them are the next operand.
pub(crate) const STORED: u32 = 2;

/// An entry's attribute: the names of the tensors behind its inputs, and then of those behind its outputs.
pub(crate) const TENSOR_NAMES: &str = "tfl.tensor_names";
/// An entry's attribute: the model's metadata, by name.
pub(crate) const METADATA: &str = "tfl.metadata";
/// An entry's attribute: the zip archive that follows the model.
pub(crate) const ATTACHED: &str = "tfl.attached";

pub(crate) const RUNTIME_METADATA: &str = "min_runtime_version";

/// Whether `graph` was read from a .tflite file, and so needs no lowering.
pub fn is_imported(graph: &Graph) -> bool {
    attribute(graph, TENSOR_NAMES).is_some()
}

/// The operators that are carried in `graph`, each with its builtin name or custom code.
pub fn carried_operators(graph: &Graph) -> impl Iterator<Item = (Node, &str)> {
    let nodes = if is_imported(graph) { graph.all_nodes() } else { Vec::new() };
    nodes.into_iter().filter_map(|node| {
        let name = graph.op(node).get::<Foreign>()?.name.strip_prefix(DIALECT)?.strip_prefix('.')?;
        (name != LABEL).then_some((node, name))
    })
}

pub(crate) fn attribute<'g>(graph: &'g Graph, name: &str) -> Option<&'g Attr> {
    graph.functions().iter().find_map(|function| function.attributes.get(name))
}
