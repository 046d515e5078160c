//! Functional and Sequential models: which layer is called on what.

use itertools::Itertools;
use litemill_ir::{Attrs, Builder, DType, Error, Function, Graph, Name, Result, Role, Shape, Type, bail, ensure};
use litemill_source::{Selection, positions};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::call::{Call, Env};
use crate::data::{Data, FromData, Masked};
use crate::layer::{Layer, dtype_named};

const SIGNATURE: &str = "serving_default";

/// The graph of `model`, as one signature.
pub fn build(env: &Env, model: &Layer, selection: &Selection) -> Result<Graph> {
    ensure!(selection.tags.is_empty(), "only a SavedModel has tags, and this is a Keras model");
    positions(&[SIGNATURE.into()], &selection.signatures, "signature")?;
    let (names, declared): (Vec<Name>, Vec<Type>) =
        inputs(model)?.into_iter().map(|(name, ty)| (name.into(), ty)).unzip();
    positions(&names, &selection.shapes.iter().map(|(name, _)| name.clone()).collect_vec(), "input")?;
    let taken = positions(&names, &selection.inputs, "input")?;
    ensure!(taken.len() == names.len(), "`--inputs` must name each of {}", names.join(", "));

    let mut graph = Graph::new();
    let types = taken.iter().map(|&at| selection.shaped(&names[at], &declared[at])).collect::<Result<Vec<_>>>()?;
    let body = graph.add_region(types);
    let arguments = taken.iter().zip(graph.arguments(body)).sorted().map(|(_, &argument)| argument).collect();
    let mut b = Builder::at_end(&mut graph, body);
    let results = env.call(&mut b, model, vec![arguments], Data::None)?;
    let tensors = results.tensors();
    let outputs: Vec<Name> = match results.entries() {
        entries if entries.len() == tensors.len() => entries.iter().map(|entry| entry.0.as_str().into()).collect(),
        _ => (0..tensors.len()).map(|at| format!("output_{at}").into()).collect(),
    };
    let given = positions(&outputs, &selection.outputs, "output")?;
    b.finish(&given.iter().map(|&at| tensors[at].value).collect_vec());

    let pick = |names: &[Name], positions: &[usize]| positions.iter().map(|&at| names[at].clone()).collect();
    let role = Role::Entry { inputs: pick(&names, &taken), outputs: pick(&outputs, &given) };
    graph.add_function(Function { name: SIGNATURE.into(), role, body, attributes: Attrs::default() })?;
    Ok(graph)
}

/// The names and types of a model's inputs.
fn inputs(model: &Layer) -> Result<Vec<(String, Type)>> {
    if model.class != "Sequential" {
        ensure!(model.is_model(), "the file holds a single {}, and not a model", model.class);
        let named = |reference: Reference| model.children.iter().find(|layer| layer.name == reference.layer);
        let layers = references(model.config.get("input_layers")).into_iter().map(named);
        return layers.map(|layer| input(layer.ok_or_else(|| Error::new("an input layer is missing"))?)).collect();
    }
    match model.children.first() {
        Some(first) if first.config.has("batch_shape") || first.config.has("batch_input_shape") => {
            Ok(vec![input(first)?])
        }
        Some(first) if first.is_model() => inputs(first),
        Some(first) if model.built_shape != Data::None => {
            Ok(vec![(format!("{}_input", first.name), typed(DType::F32, &model.built_shape)?)])
        }
        _ => Err(Error::new("the model was saved before it was built, so its input is unknown")
            .help("begin it with `keras.Input`")),
    }
}

fn input(layer: &Layer) -> Result<(String, Type)> {
    if layer.is_set("sparse") || layer.is_set("ragged") {
        return Err(Error::new("LiteRT has no sparse or ragged inputs")
            .at(&layer.origin())
            .help("make the input dense"));
    }
    let shape = layer.config.get(if layer.config.has("batch_shape") { "batch_shape" } else { "batch_input_shape" });
    let ty = typed(dtype_named(layer.config.get("dtype").text().unwrap_or("float32"))?, shape)?;
    Ok((if layer.class == "InputLayer" { layer.name.clone() } else { format!("{}_input", layer.name) }, ty))
}

fn typed(dtype: DType, shape: &Data) -> Result<Type> {
    let Some(sizes) = Vec::<Option<usize>>::from_data(shape) else { bail!("an input's shape is malformed") };
    Ok(Type::tensor(dtype, sizes.into_iter().collect::<Shape>()))
}

/// Calls the layers one after the other.
pub fn sequential(cx: &mut Call) -> Result<Data> {
    let first = match &cx.inputs()[..] {
        [input] => Data::Tensor(Masked { mask: cx.mask(), ..*input }),
        _ => cx.argument(0, "inputs").clone(),
    };
    cx.layer.children.iter().try_fold(first, |x, layer| cx.call_inner(layer, vec![x], Data::None))
}

/// Output `output` of call `call` of a layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Reference<'a> {
    layer: &'a str,
    call: usize,
    output: usize,
}

fn reference(data: &Data) -> Option<Reference<'_>> {
    let history = if data.class() == "__keras_tensor__" { data.get("config").get("keras_history") } else { data };
    let ([layer, call, output] | [layer, call, output, Data::Dict(_)]) = history.items() else { return None };
    Some(Reference { layer: layer.text()?, call: usize::from_data(call)?, output: usize::from_data(output)? })
}

/// The references within `data`, and within the keyword arguments that Keras 2 puts inside them.
fn references(data: &Data) -> Vec<Reference<'_>> {
    let inner = data.items().iter().chain(data.entries().iter().map(|entry| &entry.1));
    let is_leaf = data.class() == "__keras_tensor__";
    reference(data).into_iter().chain(inner.filter(|_| !is_leaf).flat_map(references)).collect()
}

/// The state of evaluating a Functional model.
struct Network<'a> {
    layers: FxHashMap<&'a str, &'a Layer>,
    /// The nested models whose calls are counted from 1 in the arguments of other layers.
    counted_from_one: FxHashSet<&'a str>,
    results: FxHashMap<(&'a str, usize), Vec<Masked>>,
}

/// Calls the layers that the outputs need, each after those that it needs.
pub fn functional(cx: &mut Call) -> Result<Data> {
    let model = cx.layer;
    let (inputs, outputs) = (references(model.config.get("input_layers")), model.config.get("output_layers"));
    let mut network = Network::new(model, cx.is_keras_2());
    let mut given = cx.inputs();
    ensure!(given.len() == inputs.len(), "it takes {} inputs, not {}", inputs.len(), given.len());
    if let [only] = &mut given[..] {
        only.mask = cx.mask();
    }
    for (input, tensor) in inputs.into_iter().zip(given) {
        let result = cx.env.call(&mut cx.b, network.layer(input.layer)?, vec![Data::Tensor(tensor)], Data::None)?;
        network.results.insert((input.layer, input.call), result.tensors());
    }
    for output in references(outputs) {
        network.compute(cx, network.call_of(output, true))?;
    }
    Ok(match network.resolve(outputs, true)? {
        Data::List(mut only) if only.len() == 1 => only.remove(0),
        results => results,
    })
}

impl<'a> Network<'a> {
    fn new(model: &'a Layer, is_keras_2: bool) -> Self {
        let calls = model.children.iter().flat_map(|layer| &layer.calls).chain([model.config.get("output_layers")]);
        let from_zero: FxHashSet<&str> =
            calls.flat_map(references).filter(|to| to.call == 0).map(|to| to.layer).collect();
        let nested = model.children.iter().filter(|layer| is_keras_2 && layer.is_model()).map(|layer| &*layer.name);
        Self {
            layers: model.children.iter().map(|layer| (&*layer.name, layer)).collect(),
            counted_from_one: nested.filter(|name| !from_zero.contains(name)).collect(),
            results: FxHashMap::default(),
        }
    }

    fn layer(&self, name: &str) -> Result<&'a Layer> {
        self.layers.get(name).copied().ok_or_else(|| Error::new(format!("it has no layer `{name}`")))
    }

    /// A nested model's first call is the one that defined it. Keras 2 counts that everywhere, and Keras 3 only among
    /// the outputs, and only for a Functional model.
    fn call_of<'r>(&self, reference: Reference<'r>, is_output: bool) -> (&'r str, usize) {
        let is_functional = self.layers.get(reference.layer).is_some_and(|layer| layer.class == "Functional");
        let counts_definition = self.counted_from_one.contains(reference.layer) || is_output && is_functional;
        (reference.layer, reference.call.saturating_sub(counts_definition.into()))
    }

    fn compute(&mut self, cx: &mut Call, wanted: (&'a str, usize)) -> Result<()> {
        let (mut pending, mut entered) = (vec![wanted], FxHashSet::default());
        while let Some(&(name, at)) = pending.last() {
            if self.results.contains_key(&(name, at)) {
                pending.pop();
                continue;
            }
            let layer = self.layer(name)?;
            let Some(call) = layer.calls.get(at) else { bail!("the layer `{name}` has no call {at}") };
            let needed = references(call).into_iter().map(|reference| self.call_of(reference, false));
            let missing = needed.filter(|needed| !self.results.contains_key(needed)).collect_vec();
            if missing.is_empty() {
                let (args, kwargs) = self.arguments(layer, call)?;
                self.results.insert((name, at), cx.call_inner(layer, args, kwargs)?.tensors());
            } else {
                ensure!(entered.insert((name, at)), "the layer `{name}` is part of a cycle");
                pending.extend(missing.into_iter().rev());
            }
        }
        Ok(())
    }

    fn arguments(&self, layer: &Layer, call: &Data) -> Result<(Vec<Data>, Data)> {
        if matches!(call.get("args"), Data::List(_)) && matches!(call.get("kwargs"), Data::Dict(_)) {
            return Ok((
                self.resolve(call.get("args"), false)?.items().to_vec(),
                self.resolve(call.get("kwargs"), false)?,
            ));
        }
        // Keras 2 repeats the keyword arguments with each part of the first argument, and wraps a lone one in a list.
        fn keywords(part: &Data) -> Option<&Data> {
            match part.items() {
                [Data::Text(_), Data::Int(_), _, keywords] => Some(keywords),
                items => items.iter().chain(part.entries().iter().map(|entry| &entry.1)).find_map(keywords),
            }
        }
        let first = match self.resolve(call, false)? {
            Data::List(mut only) if only.len() == 1 && !layer.config.has("function") => only.remove(0),
            first => first,
        };
        Ok((vec![first], self.resolve(keywords(call).unwrap_or(&Data::None), false)?))
    }

    /// `data` with a tensor for each reference.
    fn resolve(&self, data: &Data, is_output: bool) -> Result<Data> {
        data.try_map(&mut |part| match (part.items(), reference(part)) {
            ([Data::Text(marker), _, constant, ..], _) if marker == "_CONSTANT_VALUE" => Ok(Some(constant.clone())),
            (_, Some(reference)) => {
                let results = self.result(self.call_of(reference, is_output));
                let tensor = results.and_then(|tensors| tensors.get(reference.output));
                let Some(tensor) = tensor else {
                    bail!("the layer `{}` has no output {}", reference.layer, reference.output)
                };
                Ok(Some(Data::Tensor(*tensor)))
            }
            _ => Ok(None),
        })
    }

    fn result(&self, (name, call): (&str, usize)) -> Option<&Vec<Masked>> {
        self.results.get(&(self.layers.get_key_value(name)?.0, call))
    }
}
