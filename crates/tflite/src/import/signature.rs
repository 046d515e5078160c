//! The ways into a file: its signatures, or else its first subgraph.

use std::collections::BTreeMap;

use itertools::Itertools;
use litemill_ir::quant::Quantization;
use litemill_ir::{Attr, AttrValue, Attrs, Builder, Error, Function, Graph, Name, Result, Role, bail, ensure};
use litemill_source::Selection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tensors::is_quantized;
use super::{Importer, Purpose, entry};
use crate::carried::TENSOR_NAMES;
use crate::schema::{Model, SignatureDef, SubGraph, TensorMap};

const DEFAULT_KEY: &str = "serving_default";
/// An entry's attributes: the grids of its quantized inputs and outputs, by name.
const GRIDS: [&str; 2] = ["tfl.input_grids", "tfl.output_grids"];

/// A name, and the number of its tensor.
type Port = (Name, i32);

pub(super) struct Entry {
    key: Name,
    subgraph: i32,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    /// Whether the inputs or outputs are not the file's own.
    is_cut: bool,
}

/// What the quantized inputs, and the quantized outputs, of a signature that was read for evaluation stand for.
pub fn signature_grids(function: &Function) -> [BTreeMap<Name, Quantization>; 2] {
    GRIDS.map(|key| {
        let grids = function.attributes.get(key).and_then(Attrs::from_attr).unwrap_or_default();
        grids.iter().filter_map(|(name, grid)| Some((name.clone(), Quantization::from_attr(grid)?))).collect()
    })
}

pub(super) fn entries(model: &Model, selection: &Selection) -> Result<Vec<Entry>> {
    ensure!(selection.tags.is_empty(), "a .tflite file has no tags");
    let mut signatures = model.signature_defs.clone();
    // The first subgraph is the one that runs by default, so it stays the first.
    signatures.sort_by_key(|signature| signature.subgraph_index != 0);
    if signatures.first().is_none_or(|first| first.subgraph_index != 0) {
        let is_taken = signatures.iter().any(|signature| signature.signature_key == DEFAULT_KEY);
        let signature_key = if is_taken { "main" } else { DEFAULT_KEY }.into();
        signatures.insert(0, SignatureDef { signature_key, ..Default::default() });
    }
    if !selection.signatures.is_empty() {
        let find = |key: &String| {
            signatures.iter().find(|signature| signature.signature_key == *key).cloned().ok_or_else(|| {
                let keys = signatures.iter().map(|signature| &signature.signature_key).join(", ");
                Error::new(format!("there is no signature `{key}`")).help(format!("the signatures are {keys}"))
            })
        };
        signatures = selection.signatures.iter().unique().map(find).collect::<Result<_>>()?;
    }
    let is_cut = !selection.inputs.is_empty() || !selection.outputs.is_empty();
    if is_cut && signatures.len() > 1 {
        return Err(Error::new("inputs and outputs are chosen in one signature").help("name it with `--signature`"));
    }

    let mut entries = Vec::new();
    for signature in &signatures {
        let subgraph = entry(&model.subgraphs, signature.subgraph_index, "subgraph")?;
        let inputs = chosen(subgraph, ports(subgraph, &subgraph.inputs, &signature.inputs)?, &selection.inputs)?;
        let outputs = chosen(subgraph, ports(subgraph, &subgraph.outputs, &signature.outputs)?, &selection.outputs)?;
        let (key, subgraph) = (signature.signature_key.as_str().into(), signature.subgraph_index as i32);
        entries.push(Entry { key, subgraph, inputs, outputs, is_cut });
    }
    let names = || entries.iter().flat_map(|entry| &entry.inputs).map(|(name, _)| name).unique();
    if let Some((name, _)) = selection.shapes.iter().find(|(name, _)| !names().any(|input| **input == **name)) {
        let names = names().join(", ");
        return Err(Error::new(format!("there is no input `{name}`")).help(format!("the inputs are {names}")));
    }
    Ok(entries)
}

/// A subgraph's inputs or outputs in its own order, under the names that `maps` give them or else their tensors'.
fn ports(subgraph: &SubGraph, tensors: &[i32], maps: &[TensorMap]) -> Result<Vec<Port>> {
    let mut names: FxHashMap<i32, Vec<&str>> = FxHashMap::default();
    for map in maps.iter().rev() {
        names.entry(map.tensor_index as i32).or_default().push(&map.name);
    }
    let mut named = tensors.iter().map(|&tensor| (names.get_mut(&tensor).and_then(Vec::pop), tensor)).collect_vec();
    for tensor in maps.iter().map(|map| map.tensor_index as i32) {
        named.extend(names.get_mut(&tensor).and_then(Vec::pop).map(|name| (Some(name), tensor)));
    }
    let mut taken = FxHashSet::default();
    let port = |(position, (name, tensor)): (usize, (Option<&str>, i32))| -> Result<Port> {
        let own = entry(&subgraph.tensors, tensor, "tensor")?.name.as_str();
        let mut name = name.unwrap_or(own).to_string();
        while name.is_empty() || !taken.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        Ok((name.into(), tensor))
    };
    named.into_iter().enumerate().map(port).collect()
}

/// The `wanted` ones of `ports`, or of all tensors.
fn chosen(subgraph: &SubGraph, ports: Vec<Port>, wanted: &[String]) -> Result<Vec<Port>> {
    let find = |name: &String| -> Result<Port> {
        let port = ports.iter().find(|(port, _)| **port == **name).map(|&(_, tensor)| tensor);
        match port.or_else(|| subgraph.tensors.iter().position(|tensor| tensor.name == *name).map(|at| at as i32)) {
            Some(tensor) => Ok((name.as_str().into(), tensor)),
            None => bail!("there is no tensor `{name}`"),
        }
    };
    if wanted.is_empty() { Ok(ports) } else { wanted.iter().unique().map(find).collect() }
}

impl Importer<'_> {
    pub(super) fn add_entry(
        &mut self,
        graph: &mut Graph,
        way_in: &Entry,
        selection: &Selection,
        shared: &Attrs,
    ) -> Result<()> {
        let subgraph = entry(&self.model.subgraphs, way_in.subgraph, "subgraph")?;
        let tensor = |index: i32| &subgraph.tensors[index as usize];
        let (input_names, inputs): (Vec<_>, Vec<_>) = way_in.inputs.iter().cloned().unzip();
        let (output_names, outputs): (Vec<_>, Vec<_>) = way_in.outputs.iter().cloned().unzip();
        let types =
            way_in.inputs.iter().map(|(name, input)| selection.shaped(name, &self.declared_type(tensor(*input))?));
        let types = types.collect::<Result<Vec<_>>>()?;
        let body = graph.add_region(types);
        let b = &mut Builder::at_end(graph, body);
        let arguments = b.arguments(body).to_vec();
        let mut results = self.part(b, way_in.subgraph, &inputs, &arguments, &outputs, way_in.is_cut)?;
        for (result, &output) in results.iter_mut().zip(&outputs) {
            // An output that comes from a loop or a variable has met no operator that knows its grid.
            if self.purpose == Purpose::Convert && is_quantized(tensor(output)) {
                *result = super::carry::labelled(b, *result, tensor(output));
            }
        }
        b.finish(&results);

        let names = inputs.iter().chain(&outputs).map(|&index| Name::from(tensor(index).name.as_str()));
        let mut attributes = shared.with(TENSOR_NAMES, names.collect_vec().to_attr());
        if self.purpose == Purpose::Evaluate {
            for (key, ports) in GRIDS.into_iter().zip([&way_in.inputs, &way_in.outputs]) {
                let mut grids = Vec::new();
                for (name, index) in ports {
                    grids.extend(self.grid(subgraph, tensor(*index))?.map(|grid| (name.clone(), grid.to_attr())));
                }
                attributes = attributes.with(key, Attr::Dict(grids.into_iter().collect()));
            }
        }
        let role = Role::Entry { inputs: input_names, outputs: output_names };
        graph.add_function(Function { name: way_in.key.clone(), role, body, attributes })
    }
}
