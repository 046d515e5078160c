//! Imports what the chosen signatures need into the IR, with a `Foreign` operator for each TensorFlow node.

mod attributes;
mod blocks;
mod nodes;
mod resources;
pub mod unordered;

use std::collections::VecDeque;
use std::path::Path;

use bytes::Bytes;
use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Attrs, Builder, Function, Graph, Name, Region, Result, Role, Type, Values, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use attributes::{RESOURCE_TYPE, result_types, shape, value_type};
use blocks::Emit;
use nodes::Emitter;

use crate::bundle::Checkpoint;
use crate::dataflow::{Body, NodeId, Port, Reached, Roots, schedule};
use crate::dialect::DEVICE_MARKS;
use crate::model::Definition;
use crate::proto::NodeDef;
use crate::registry::OpFacts;
use crate::restore::Restored;
use crate::signature::Signature;
use litemill_source as source;

const INIT_FUNCTION: &str = "__saved_model_init_op";

/// Whether `node` must be fed.
pub fn is_placeholder(node: &NodeDef) -> bool {
    matches!(&*node.op, "Placeholder" | "PlaceholderV2")
}

pub struct Importer<'m> {
    definition: &'m Definition,
    main: &'m Body<'m>,
    restored: &'m Restored,
    checkpoint: &'m mut Checkpoint,
    /// The paths that nodes of the main graph are fed.
    assets: FxHashMap<NodeId, Bytes>,
    has_resources: bool,
    /// What the main graph's variables and tables became, since each signature names them again.
    resources: FxHashMap<(NodeId, usize), Operator<'m>>,
    /// The functions asked for so far, by their names in the library, with their names in the IR.
    functions: FxHashMap<Name, Name>,
    pending_functions: VecDeque<Name>,
    entry_names: FxHashSet<Name>,
    names: FxHashSet<Name>,
}

/// A node, apart from its name and inputs.
#[derive(Clone)]
struct Operator<'m> {
    op: Foreign,
    types: SmallVec<[Type; 1]>,
    facts: Option<OpFacts<'m>>,
}

impl<'m> Importer<'m> {
    /// `folder` is where a SavedModel's `assets` are.
    pub fn new(
        definition: &'m Definition,
        main: &'m Body<'m>,
        restored: &'m Restored,
        checkpoint: &'m mut Checkpoint,
        folder: &Path,
    ) -> Result<Self> {
        let mut assets = FxHashMap::default();
        for asset in definition.saved.as_ref().map_or(Ok(Vec::new()), |saved| saved.assets())? {
            let name = Path::new(&asset.filename);
            ensure!(source::is_enclosed(name), "the asset `{}` lies outside the model's folder", asset.filename);
            let node = main.port(&asset.tensor_info.unwrap_or_default().name)?.and_then(Port::node);
            let path = folder.join("assets").join(name).into_os_string().into_encoded_bytes();
            assets.extend(node.map(|node| (node, path.into())));
        }
        Ok(Self {
            definition,
            main,
            restored,
            checkpoint,
            assets,
            has_resources: false,
            resources: FxHashMap::default(),
            functions: FxHashMap::default(),
            pending_functions: VecDeque::new(),
            entry_names: FxHashSet::default(),
            names: FxHashSet::default(),
        })
    }

    /// An entry for each signature, the functions that they call, and the init op if they have state.
    pub fn import(mut self, signatures: Vec<Signature>) -> Result<Graph> {
        let mut graph = Graph::new();
        self.entry_names = signatures.iter().map(|signature| Name::from(&*signature.key)).collect();
        for signature in signatures {
            let reached = signature.reached(self.main)?;
            let Signature { key, inputs, outputs } = signature;
            let (inputs, types): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
            let body = self.region(&mut graph, &reached, None, types)?;
            let [inputs, outputs] = [inputs, outputs].map(|side| side.into_iter().map(|end| end.name.into()).collect());
            let role = Role::Entry { inputs, outputs };
            graph.add_function(Function { name: key.into(), role, body, attributes: Attrs::default() })?;
        }
        self.import_functions(&mut graph)?;

        let effects = if self.has_resources { self.init_ops()? } else { Vec::new() };
        if !effects.is_empty() {
            let reached = Reached::new(self.main, Roots { results: Vec::new(), effects }, &[])?;
            let body = self.region(&mut graph, &reached, None, Vec::new())?;
            graph.add_function(Function {
                name: INIT_FUNCTION.into(),
                role: Role::Init,
                body,
                attributes: Attrs::default(),
            })?;
            self.import_functions(&mut graph)?;
        }
        Ok(graph)
    }

    /// A SavedModel names its init op. A frozen graph has at most the nodes that fill its tables.
    fn init_ops(&self) -> Result<Vec<NodeId>> {
        let Some(saved) = &self.definition.saved else {
            let fills_table = |op: &str| op.starts_with("InitializeTable") || op.starts_with("LookupTableImport");
            let nodes = self.main.nodes;
            let is_static = |node: &NodeDef| {
                let table = node.input.first().and_then(|input| self.main.port(input).ok()??.node());
                table.is_some_and(|table| nodes[table].op.starts_with("HashTable"))
            };
            return Ok((0..nodes.len()).filter(|&id| fills_table(&nodes[id].op) && is_static(&nodes[id])).collect());
        };
        let Some(name) = saved.init_op()? else { return Ok(Vec::new()) };
        let node = self.main.port(&name)?.and_then(Port::node);
        ensure!(node.is_some(), "the init op `{name}` is not in the graph");
        Ok(node.into_iter().collect())
    }

    fn import_functions(&mut self, graph: &mut Graph) -> Result<()> {
        let library = &self.definition.library;
        while let Some(name) = self.pending_functions.pop_front() {
            let function = library.function(&name)?;
            let (body, roots) = Body::of_function(&function, library)?;
            let arguments = function.signature.iter().flat_map(|signature| &signature.input_arg);
            let types = arguments.map(|argument| attributes::value_type(argument.r#type)).collect();
            let body = self.region(graph, &Reached::new(&body, roots, &[])?, Some(name.clone()), types)?;
            let is_kept = |name: &str| name == "_implements" || !name.starts_with('_');
            let attributes = self.attributes(&function.attr, is_kept)?.into_iter().collect();
            graph.add_function(Function {
                name: self.functions[&name].clone(),
                role: Role::Internal,
                body,
                attributes,
            })?;
        }
        Ok(())
    }

    fn region(
        &mut self,
        graph: &mut Graph,
        reached: &Reached,
        function: Option<Name>,
        types: Vec<Type>,
    ) -> Result<Region> {
        let block = schedule(reached)?;
        let region = graph.add_region(types);
        let arguments = Values::from(graph.arguments(region));
        let mut builder = Builder::at_end(graph, region);
        let results = Emitter::new(self, reached, function, arguments).block(&mut builder, &block)?;
        builder.finish(&results);
        Ok(region)
    }

    /// The name in the IR of the library's function `name`, which will be imported.
    fn require_function(&mut self, name: &str) -> Name {
        let name = self.intern(name);
        let symbol = self.functions.entry(name.clone()).or_insert_with(|| {
            self.pending_functions.push_back(name.clone());
            if self.entry_names.contains(&name) { format!("{name}.function").into() } else { name }
        });
        symbol.clone()
    }

    /// What `node` becomes, if `outputs_read` of its outputs are. A function that is used as an op is a call.
    fn operator(&mut self, node: &NodeDef, outputs_read: usize) -> Result<Operator<'m>> {
        let library = &self.definition.library;
        let facts = library.facts(&node.op);
        let has_effect = facts.is_some_and(OpFacts::is_stateful);
        let (op, attributes) = if library.has_function(&node.op) {
            let callee = (self.intern("f"), Attr::Symbol(self.require_function(&node.op)));
            (if has_effect { "StatefulPartitionedCall" } else { "PartitionedCall" }, vec![callee])
        } else {
            let is_kept =
                |name: &str| !name.starts_with('_') || name == "_output_shapes" || DEVICE_MARKS.contains(&name);
            (&*node.op, self.attributes(&node.attr, is_kept)?)
        };
        let op = Foreign {
            name: self.intern(&["tf.", op].concat()),
            attributes: attributes.into_iter().collect(),
            has_effect,
        };
        Ok(Operator { op, types: result_types(node, facts, outputs_read)?, facts })
    }

    fn intern(&mut self, name: &str) -> Name {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Name::from(name);
            self.names.insert(name.clone());
            name
        })
    }
}
