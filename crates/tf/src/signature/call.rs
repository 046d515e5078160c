//! Makes a signature of the `__call__` function of a SavedModel that has none.

use itertools::Itertools;
use litemill_ir::{Error, Result, bail};

use super::DEFAULT_KEY;
use crate::bundle::Checkpoint;
use crate::library::Library;
use crate::model::Definition;
use crate::proto::{
    self, AttrEntry, AttrValue, MetaGraphDef, NodeDef, SavedConcreteFunction, SavedObject, SavedObjectGraph,
    SignatureDef, SignatureEntry, StructuredValue, TensorInfo, TensorInfoEntry, TrackableObjectGraph, data_type,
};
use crate::restore::{Resource, Restored, resource_name};

/// Keeps the added nodes' names apart from the model's.
const SCOPE: &str = "__call__";

/// Adds to the graph what saving `__call__` as a signature would have: placeholders, a call, and the signature.
pub fn add_call_signature(definition: &mut Definition, restored: &Restored, checkpoint: &mut Checkpoint) -> Result<()> {
    let Some(saved) = &mut definition.saved else { return Ok(()) };
    let objects: SavedObjectGraph = proto::decode(&saved.object_graph_def)?;
    let Some((name, concrete)) = inference_trace(&objects)? else { return Ok(()) };
    let function = definition.library.function(name)?.signature.unwrap_or_default();

    let specs = leaves(concrete.canonicalized_input_signature.as_ref());
    let specs = specs.iter().filter_map(|(_, leaf)| leaf.tensor_spec_value.as_ref()).collect_vec();
    let output_keys = leaves(concrete.output_signature.as_ref());
    let output_keys =
        output_keys.iter().filter(|(_, leaf)| leaf.tensor_spec_value.is_some()).map(|&(key, _)| key).collect_vec();
    if specs.len() + concrete.bound_inputs.len() != function.input_arg.len()
        || output_keys.len() != function.output_arg.len()
    {
        return Err(Error::new("the model's `__call__` takes or returns more than plain tensors").help(SAVE_SIGNATURE));
    }

    let mut added = Vec::new();
    let mut signature = SignatureDef::default();
    for (argument, spec) in function.input_arg.iter().zip(&specs) {
        let is_named = !spec.name.is_empty() && specs.iter().filter(|other| other.name == spec.name).count() == 1;
        let name = format!("{SCOPE}/inputs/{}", argument.name);
        signature.inputs.push(entry(if is_named { &spec.name } else { &argument.name }, &name));
        let attr = vec![
            AttrEntry::new("dtype", &AttrValue { r#type: Some(argument.r#type), ..Default::default() }),
            AttrEntry::new("shape", &AttrValue { shape: spec.shape.clone(), ..Default::default() }),
        ];
        added.push(NodeDef { name, op: "Placeholder".into(), input: Vec::new(), attr });
    }
    let mut input = added.iter().map(|node| node.name.clone()).collect_vec();
    let captures = Captures::new(&definition.nodes, saved, &objects, restored, checkpoint)?;
    for &object in &concrete.bound_inputs {
        input.push(captures.tensor(object as usize, &definition.library, &mut added)?);
    }
    added.push(NodeDef { name: format!("{SCOPE}/call"), op: name.into(), input, attr: Vec::new() });

    let has_keys = output_keys.iter().all(Option::is_some) && output_keys.iter().all_unique();
    for (index, key) in output_keys.iter().enumerate() {
        let key = key.filter(|_| has_keys).map_or(format!("output_{index}"), String::from);
        signature.outputs.push(entry(&key, &format!("{SCOPE}/call:{index}")));
    }
    saved.signature_def.push(SignatureEntry { key: DEFAULT_KEY.into(), value: Some(signature) });
    definition.nodes.extend(added);
    Ok(())
}

const SAVE_SIGNATURE: &str = "save the model with `signatures=`, giving the function to convert";

fn entry(key: &str, tensor: &str) -> TensorInfoEntry {
    TensorInfoEntry { key: key.into(), value: Some(TensorInfo { name: tensor.into() }) }
}

/// The traces of the function that is the attribute `name` of `object`.
fn traces<'a>(objects: &'a SavedObjectGraph, object: &SavedObject, name: &str) -> Vec<&'a str> {
    let child = object.children.iter().find(|child| child.local_name == name);
    let Some(child) = child.and_then(|child| objects.nodes.get(child.node_id as usize)) else { return Vec::new() };
    let bare = child.bare_concrete_function.iter().map(|function| &function.concrete_function_name);
    child.function.iter().flat_map(|function| &function.concrete_functions).chain(bare).map(|name| &**name).collect()
}

/// The trace of `__call__`. Where several differ only in flags such as `training`, it is the one with none set.
fn inference_trace(objects: &SavedObjectGraph) -> Result<Option<(&str, SavedConcreteFunction)>> {
    let names = objects.nodes.first().map(|root| traces(objects, root, "__call__")).unwrap_or_default();
    let entries = objects.concrete_functions.iter().filter(|entry| names.contains(&&*entry.key));
    let entries = entries.sorted_by_key(|entry| &entry.key);
    let mut traces: Vec<(&str, SavedConcreteFunction)> =
        entries.map(|entry| Ok::<_, Error>((&*entry.key, proto::decode(&entry.value)?))).try_collect()?;
    if traces.len() > 1 {
        let arguments = |trace: &SavedConcreteFunction| {
            let leaves = leaves(trace.canonicalized_input_signature.as_ref());
            leaves.into_iter().map(|(_, leaf)| leaf.clone()).collect_vec()
        };
        traces.retain(|(_, trace)| arguments(trace).iter().all(|leaf| leaf.bool_value != Some(true)));
        // Keras traces each call twice, under different names for its inputs.
        let unnamed = |mut leaf: StructuredValue| {
            leaf.tensor_spec_value.iter_mut().for_each(|spec| spec.name.clear());
            prost::Message::encode_to_vec(&leaf)
        };
        let kinds = traces.iter().map(|(_, trace)| arguments(trace).into_iter().map(unnamed).collect_vec());
        if kinds.unique().count() != 1 {
            return Err(Error::new(
                "the model has no signature, and its `__call__` was traced for several kinds of input",
            )
            .help(SAVE_SIGNATURE));
        }
    }
    Ok(traces.into_iter().next())
}

/// The leaves of a nest in TensorFlow's order, each with its key if it has one.
fn leaves(nest: Option<&StructuredValue>) -> Vec<(Option<&str>, &StructuredValue)> {
    let mut pending = Vec::from_iter(nest.map(|nest| (None, nest)));
    let mut leaves = Vec::new();
    while let Some((key, value)) = pending.pop() {
        let fields = match (&value.dict_value, &value.named_tuple_value) {
            (Some(dictionary), _) => Some(dictionary.fields.iter().sorted_by_key(|field| &field.key).collect_vec()),
            (_, tuple) => tuple.as_ref().map(|tuple| tuple.values.iter().collect()),
        };
        match (fields, value.list_value.as_ref().or(value.tuple_value.as_ref())) {
            (Some(fields), _) => {
                pending
                    .extend(fields.iter().rev().filter_map(|field| Some((Some(&*field.key), field.value.as_ref()?))));
            }
            (_, Some(list)) => pending.extend(list.values.iter().rev().map(|item| (None, item))),
            _ => leaves.push((key, value)),
        }
    }
    leaves
}

/// Finds the graph's tensor for each object that a function captured.
struct Captures<'a> {
    saved: &'a MetaGraphDef,
    objects: &'a SavedObjectGraph,
    /// The same objects, with their checkpoint keys.
    checkpointed: TrackableObjectGraph,
    variables_by_key: rustc_hash::FxHashMap<&'a str, &'a str>,
}

impl<'a> Captures<'a> {
    fn new(
        nodes: &'a [NodeDef],
        saved: &'a MetaGraphDef,
        objects: &'a SavedObjectGraph,
        restored: &'a Restored,
        checkpoint: &mut Checkpoint,
    ) -> Result<Self> {
        let mut variables_by_key = rustc_hash::FxHashMap::default();
        for node in nodes.iter().filter(|node| Resource::of(&node.op) == Some(Resource::Variable)) {
            let stored = restored.get(&resource_name(node, None)?).into_iter().flatten();
            variables_by_key.extend(stored.map(|stored| (&*stored.key, &*node.name)));
        }
        let mut checkpointed = TrackableObjectGraph::default();
        if !variables_by_key.is_empty() {
            let encoded = checkpoint.read("_CHECKPOINTABLE_OBJECT_GRAPH", "")?;
            checkpointed = proto::decode(&encoded.strings()?.first().cloned().unwrap_or_default())?;
        }
        Ok(Self { saved, objects, checkpointed, variables_by_key })
    }

    fn tensor(&self, id: usize, library: &Library, added: &mut Vec<NodeDef>) -> Result<String> {
        let Some(object) = self.objects.nodes.get(id) else { bail!("`__call__` captures an object that is missing") };
        let found = match object {
            SavedObject { variable: Some(_), .. } => {
                let mut stored = self.checkpointed.nodes.get(id).into_iter().flat_map(|object| &object.attributes);
                stored.find_map(|stored| self.variables_by_key.get(&*stored.checkpoint_key)).map(|&name| name.into())
            }
            SavedObject { constant: Some(constant), .. } => Some(constant.operation.clone()),
            SavedObject { asset: Some(asset), .. } => {
                let file = self.saved.asset_file_def.get(asset.asset_file_def_index as usize);
                file.and_then(|file| file.tensor_info.as_ref()).map(|tensor| tensor.name.clone())
            }
            _ => traces(self.objects, object, "_create_resource").first().and_then(|&creator| {
                let outputs = library.function(creator).ok()?.signature?.output_arg;
                let name = format!("{SCOPE}/resources/{}", added.len());
                added.push(NodeDef { name: name.clone(), op: creator.into(), ..Default::default() });
                matches!(&outputs[..], [handle] if handle.r#type == data_type::RESOURCE).then_some(name)
            }),
        };
        found.ok_or_else(|| Error::new("`__call__` captures an object that can't be restored").help(SAVE_SIGNATURE))
    }
}
