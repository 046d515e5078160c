//! Chooses a model's signatures, and their inputs and outputs.

mod call;
mod frozen;
mod names;

use itertools::Itertools;
use litemill_ir::{Error, Result, Shape, Type, bail, ensure};

pub use call::add_call_signature;
use names::{listed, natural_key, near};

use crate::dataflow::{Body, Port, Reached, Roots};
use crate::import::{result_types, shape};
use crate::model::Definition;
use crate::proto::{MetaGraphDef, NodeDef, SignatureEntry, TensorInfoEntry};
use litemill_source::Selection;

const DEFAULT_KEY: &str = "serving_default";

pub struct Signature {
    pub key: String,
    pub inputs: Vec<(Endpoint, Type)>,
    pub outputs: Vec<Endpoint>,
}

/// A tensor of the graph, under the name that it has in the converted model.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub name: String,
    pub port: Port,
}

/// The signatures that `selection` asks for, with the default one first, and the keys of those that are left out.
pub fn select(definition: &Definition, graph: &Body, selection: &Selection) -> Result<(Vec<Signature>, Vec<String>)> {
    let chooser = Chooser { graph, selection, has_legacy_shapes: definition.has_legacy_shapes };
    let mut signatures = match &definition.saved {
        Some(saved) => chosen(saved, selection)?.into_iter().map(|entry| chooser.saved(entry)).try_collect()?,
        None => vec![chooser.frozen()?],
    };
    let left_out =
        if selection.signatures.is_empty() { drop_example_parsers(&mut signatures, graph)? } else { Vec::new() };
    let inputs = || signatures.iter().flat_map(|signature| &signature.inputs).map(|(input, _)| input);
    if let Some((name, _)) = selection.shapes.iter().find(|(name, _)| !inputs().any(|input| chooser.names(name, input)))
    {
        return Err(Error::new(format!("--shape names `{name}`, which is not an input"))
            .help(format!("the inputs are {}", listed(inputs().map(|input| &*input.name).unique()))));
    }
    Ok((signatures, left_out))
}

/// TensorFlow 1's exporters add signatures that take serialised `tf.Example`s, for TensorFlow Serving's classify and
/// regress requests. No builtin parses those, so they are dropped if the model has others. This gives their keys.
fn drop_example_parsers(signatures: &mut Vec<Signature>, graph: &Body) -> Result<Vec<String>> {
    let is_parser = |node: &NodeDef| node.op.starts_with("Parse") && node.op.contains("Example");
    if signatures.len() < 2 || !graph.nodes.iter().any(is_parser) {
        return Ok(Vec::new());
    }
    let mut keys = Vec::new();
    for signature in signatures.iter() {
        if signature.reached(graph)?.nodes.iter().any(|&node| is_parser(&graph.nodes[node])) {
            keys.push(signature.key.clone());
        }
    }
    if keys.len() == signatures.len() {
        keys.clear();
    }
    signatures.retain(|signature| !keys.contains(&signature.key));
    Ok(keys)
}

impl Signature {
    /// The part of `graph` between the inputs and the outputs.
    pub fn reached<'a>(&self, graph: &'a Body) -> Result<Reached<'a>> {
        let roots = Roots { results: self.outputs.iter().map(|output| output.port).collect(), effects: Vec::new() };
        Reached::new(graph, roots, &self.inputs.iter().map(|(input, _)| input.port).collect_vec())
    }
}

impl MetaGraphDef {
    /// The signatures that are meant to be called.
    pub fn signatures(&self) -> impl Iterator<Item = &SignatureEntry> {
        self.signature_def.iter().filter(|entry| !entry.key.starts_with("__saved_model_"))
    }
}

fn chosen<'a>(saved: &'a MetaGraphDef, selection: &Selection) -> Result<Vec<&'a SignatureEntry>> {
    static NO_SIGNATURE: std::sync::LazyLock<SignatureEntry> =
        std::sync::LazyLock::new(|| SignatureEntry { key: DEFAULT_KEY.into(), value: None });
    let all =
        saved.signatures().sorted_by_key(|entry| (entry.key != DEFAULT_KEY, natural_key(&entry.key))).collect_vec();
    let choose = || format!("choose with --signature from {}", listed(all.iter().map(|entry| &*entry.key)));
    let find = |key: &String| {
        let found = all.iter().copied().find(|entry| entry.key == *key);
        found.ok_or_else(|| Error::new(format!("the model has no signature `{key}`")).help(choose()))
    };
    let names_tensors = !selection.inputs.is_empty() || !selection.outputs.is_empty();
    match (&selection.signatures[..], &all[..]) {
        ([], []) if !selection.outputs.is_empty() => Ok(vec![&NO_SIGNATURE]),
        ([], []) => Err(Error::new("the SavedModel has no signature and no `__call__` function")
            .help("save it with `signatures=`, or name the graph's tensors with --inputs and --outputs")),
        ([], [default, _, ..]) if names_tensors && default.key == DEFAULT_KEY => Ok(vec![default]),
        ([], [_, _, ..]) | ([_, _, ..], _) if names_tensors => {
            Err(Error::new("--inputs and --outputs apply to one signature").help(choose()))
        }
        ([], _) => Ok(all),
        (keys, _) => keys.iter().unique().map(find).collect(),
    }
}

struct Chooser<'a> {
    graph: &'a Body<'a>,
    selection: &'a Selection,
    has_legacy_shapes: bool,
}

impl Chooser<'_> {
    fn saved(&self, entry: &SignatureEntry) -> Result<Signature> {
        let (inputs, outputs) =
            entry.value.as_ref().map_or((&[][..], &[][..]), |value| (&value.inputs, &value.outputs));
        let outputs = self.endpoints(&self.selection.outputs, outputs, "output")?;
        let inputs = match entry.value {
            None if self.selection.inputs.is_empty() => self.needed_placeholders(&outputs)?,
            _ => self.endpoints(&self.selection.inputs, inputs, "input")?,
        };
        self.signature(&entry.key, inputs, outputs)
    }

    /// The tensors that are `given` by their names in the signature or in the graph, or else all the `declared` ones.
    fn endpoints(&self, given: &[String], declared: &[TensorInfoEntry], side: &str) -> Result<Vec<Endpoint>> {
        let of_signature = |entry: &TensorInfoEntry| {
            let name = entry.key.clone();
            match entry.value.as_ref().map_or("", |tensor| &tensor.name) {
                "" => Err(Error::new(format!("the {side} `{name}` is a sparse or ragged tensor"))
                    .help("export a signature that has its parts as dense tensors")),
                tensor => Ok(Endpoint { name, port: self.tensor(tensor, String::new)?.port }),
            }
        };
        let declared = declared.iter().sorted_by_cached_key(|entry| natural_key(&entry.key)).collect_vec();
        if given.is_empty() {
            return declared.into_iter().map(of_signature).collect();
        }
        let hint = || format!("the signature's {side}s are {}", listed(declared.iter().map(|entry| &*entry.key)));
        let endpoint = |name: &String| match declared.iter().find(|entry| entry.key == *name) {
            Some(entry) => of_signature(entry),
            None => self.tensor(name, hint),
        };
        given.iter().map(endpoint).collect()
    }

    /// The graph's tensor `name`. If there is none, `hint` says what there is.
    fn tensor(&self, name: &str, hint: impl FnOnce() -> String) -> Result<Endpoint> {
        let Some(port @ Port::Output(id, index)) = self.graph.port(name)? else {
            let near = near(name, self.graph.nodes.iter().map(|node| &*node.name));
            let guess = if near.is_empty() { String::new() } else { format!("did you mean {}? ", listed(near)) };
            return Err(Error::new(format!("the graph has no tensor `{name}`")).help(guess + &hint()));
        };
        let node = &self.graph.nodes[id];
        let count = result_types(node, self.graph.library.facts(&node.op), index + 1)?.len();
        ensure!(
            index < count,
            "`{name}` is out of range: the node `{}` ({}) has {count} output{}",
            node.name,
            node.op,
            if count == 1 { "" } else { "s" }
        );
        Ok(Endpoint { name: name.strip_suffix(":0").unwrap_or(name).into(), port })
    }

    fn signature(&self, key: &str, inputs: Vec<Endpoint>, outputs: Vec<Endpoint>) -> Result<Signature> {
        if let Some(twice) = inputs.iter().duplicates_by(|input| input.port).next() {
            bail!("the tensor `{}` is an input twice", twice.name);
        }
        let types: Vec<_> = inputs.iter().map(|input| self.input_type(input)).try_collect()?;
        Ok(Signature { key: key.into(), inputs: inputs.into_iter().zip(types).collect(), outputs })
    }

    /// Whether `name`, from the command line, stands for `input`.
    fn names(&self, name: &str, input: &Endpoint) -> bool {
        name.strip_suffix(":0").unwrap_or(name) == input.name
            || self.graph.port(name).ok().flatten() == Some(input.port)
    }

    fn input_type(&self, input: &Endpoint) -> Result<Type> {
        let Port::Output(id, index) = input.port else { bail!("`{}` is not a tensor of the graph", input.name) };
        let node = &self.graph.nodes[id];
        let ty = result_types(node, self.graph.library.facts(&node.op), index + 1)?.swap_remove(index);
        ensure!(ty.is_tensor(), "the input `{}` has the type {ty}, which can't be fed", input.name);

        let mut shapes = self.selection.shapes.iter();
        let exact = shapes.clone().rfind(|(name, _)| *name == input.name);
        let given = exact.or_else(|| shapes.rfind(|(name, _)| self.names(name, input)));
        let shape = match (given.map(|(_, sizes)| sizes.iter().copied().collect::<Shape>()), self.declared_shape(node)?)
        {
            (None, Shape::Unranked) => recorded_shape(node, index)?,
            (None, declared) => declared,
            (Some(given), declared) => given.unify(&declared).ok_or_else(|| {
                Error::new(format!("the input `{}` has the shape {declared}, so it can't be {given}", input.name))
                    .help("--shape can only fix sizes that are open; export the model again to change others")
            })?,
        };
        ensure!(
            shape.dims().into_iter().flatten().all(|dim| dim.size().is_none_or(|size| size <= i32::MAX as usize)),
            "the input `{}` has the shape {shape}, which is too large",
            input.name
        );
        Ok(Type { shape, ..ty })
    }

    /// The shape that a placeholder insists on.
    fn declared_shape(&self, node: &NodeDef) -> Result<Shape> {
        let declared =
            node.attribute("shape")?.and_then(|value| value.shape).filter(|_| node.op.starts_with("Placeholder"));
        Ok(match declared.as_ref().map(shape) {
            Some(shape) if !(self.has_legacy_shapes && node.op == "Placeholder" && shape.rank() == Some(0)) => shape,
            _ => Shape::Unranked,
        })
    }
}

/// What TensorFlow had inferred of an output when it wrote the graph.
fn recorded_shape(node: &NodeDef, index: usize) -> Result<Shape> {
    let shapes = node.attribute("_output_shapes")?.and_then(|value| value.list).unwrap_or_default().shape;
    Ok(shapes.get(index).map_or(Shape::Unranked, shape))
}
