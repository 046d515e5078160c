//! Finds the checkpoint entries of each variable and table, by following the model's own restore op.
//! Names are no guide, since a variable's name need not be its key.

use litemill_ir::{Error, Result, ensure};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::dataflow::{Body, NodeId, Port, Reached, Roots, Step, schedule};
use crate::proto::NodeDef;

const MAX_CALL_DEPTH: usize = 16;

/// A tensor of the checkpoint, or the `slice` of it if that is not empty.
#[derive(Debug, Clone)]
pub struct Stored {
    pub key: String,
    pub slice: String,
}

/// By [`resource_name`]: a variable's value, or a table's keys and values.
pub type Restored = FxHashMap<String, SmallVec<[Stored; 1]>>;

/// The kinds of state that a node can stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Variable,
    Table,
}

impl Resource {
    pub fn of(op: &str) -> Option<Self> {
        match op.strip_suffix("V2").unwrap_or(op) {
            "VarHandleOp" | "Variable" | "TemporaryVariable" => Some(Self::Variable),
            "HashTable" | "MutableHashTable" | "MutableHashTableOfTensors" | "MutableDenseHashTable" => {
                Some(Self::Table)
            }
            _ => None,
        }
    }
}

/// What identifies the variable or table that `node`, of the graph or else of `function`, stands for.
pub fn resource_name(node: &NodeDef, function: Option<&str>) -> Result<String> {
    /// The shared name that asks for a resource that is not shared.
    const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    let name = match (node.text("shared_name")?, function) {
        (shared, _) if !shared.is_empty() && shared != ANONYMOUS => shared,
        (_, Some(function)) => format!("{function}/{}", node.name),
        (_, None) => node.name.clone(),
    };
    let container = node.text("container")?;
    Ok(if container.is_empty() { name } else { format!("{container}:{name}") })
}

/// Follows the node `restore_op` of `graph`.
pub fn restored(graph: &Body, restore_op: NodeId) -> Result<Restored> {
    let mut tracer = Tracer { restored: Restored::default(), calls_left: 4 * graph.library.function_count() };
    tracer.run(graph, None, Roots { results: Vec::new(), effects: vec![restore_op] }, &[], 0)?;
    Ok(tracer.restored)
}

#[derive(Clone)]
enum Traced {
    Resource(String),
    Stored(Stored),
    Other,
}

type Results = SmallVec<[Traced; 1]>;

struct Tracer {
    restored: Restored,
    calls_left: usize,
}

impl Tracer {
    fn run(
        &mut self,
        body: &Body,
        function: Option<&str>,
        roots: Roots,
        arguments: &[Traced],
        depth: usize,
    ) -> Result<Results> {
        let reached = Reached::new(body, roots, &[])?;
        let block = schedule(&reached)?;
        let mut traced = vec![Results::new(); body.nodes.len()];
        let get = |traced: &[Results], port| {
            let found = match port {
                Port::Argument(position) => arguments.get(position),
                Port::Output(node, index) => traced[node].get(index),
            };
            found.cloned().unwrap_or(Traced::Other)
        };
        for step in block.steps {
            let Step::Node(id) = step else { continue };
            let node = &body.nodes[id];
            let inputs: Results = reached.edges[id].data.iter().map(|&port| get(&traced, port)).collect();
            traced[id] = match (&*node.op, &inputs[..]) {
                ("Identity" | "IdentityN", _) => inputs,
                ("RestoreV2", _) => {
                    let (keys, slices) = (strings(&reached, id, 1)?, strings(&reached, id, 2)?);
                    keys.into_iter().zip(slices).map(|(key, slice)| Traced::Stored(Stored { key, slice })).collect()
                }
                ("Assign" | "AssignVariableOp", [Traced::Resource(name), Traced::Stored(value)]) => {
                    self.restored.insert(name.clone(), smallvec![value.clone()]);
                    inputs
                }
                (
                    "LookupTableImport" | "LookupTableImportV2",
                    [Traced::Resource(name), Traced::Stored(keys), Traced::Stored(values)],
                ) => {
                    self.restored.insert(name.clone(), smallvec![keys.clone(), values.clone()]);
                    inputs
                }
                // Otherwise the table would pass for an empty one.
                ("LookupTableImport" | "LookupTableImportV2", _) => {
                    return Err(Error::new(format!(
                        "the restore op fills a table in an unknown way, at `{}`",
                        node.name
                    ))
                    .help("load the model in TensorFlow, and export it with a `tf.lookup.StaticHashTable`"));
                }
                ("PartitionedCall" | "StatefulPartitionedCall", _) => {
                    let callee = node.attribute("f")?.and_then(|value| value.func).unwrap_or_default().name;
                    self.call(body, &callee, &inputs, depth + 1)?
                }
                (op, _) if Resource::of(op).is_some() => smallvec![Traced::Resource(resource_name(node, function)?)],
                _ => Results::new(),
            };
        }
        Ok(block.results.iter().map(|&port| get(&traced, port)).collect())
    }

    fn call(&mut self, caller: &Body, callee: &str, arguments: &[Traced], depth: usize) -> Result<Results> {
        let function = caller.library.function(callee)?;
        ensure!(depth <= MAX_CALL_DEPTH && self.calls_left > 0, "the model's restore op makes too many calls");
        self.calls_left -= 1;
        let (body, roots) = Body::of_function(&function, caller.library)?;
        self.run(&body, Some(callee), roots, arguments, depth)
    }
}

/// The constant strings that `node` takes at `position`; none if they are computed.
fn strings(reached: &Reached, node: NodeId, position: usize) -> Result<Vec<String>> {
    let source = reached.input(node, position)?.node().map(|source| &reached.body.nodes[source]);
    let Some(source) = source.filter(|source| source.op == "Const") else { return Ok(Vec::new()) };
    let tensor = source.constant()?.into_tensor()?;
    Ok(tensor.strings()?.iter().map(|bytes| String::from_utf8_lossy(bytes).into()).collect())
}
