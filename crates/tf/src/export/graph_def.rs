//! A frozen graph, whose tensors have the names of the model's inputs and outputs.

use std::collections::BTreeMap;

use litemill_ir::{Error, Graph, Name, Result, Role, Value, bail};

use super::writer::{Scope, Writer};
use super::{Plan, names};

const USE_SAVED_MODEL: &str = "write a SavedModel instead, with `--to saved-model`";

/// For each node that names speak of, the value of each of its outputs that they name.
type Named<'a> = BTreeMap<&'a str, BTreeMap<u16, Value>>;

/// Lays out the first entry of a raised graph as a `GraphDef`.
pub fn graph_def(g: &Graph) -> Result<Plan<'_>> {
    let entry = g.functions().iter().find_map(|function| match &function.role {
        Role::Entry { inputs, outputs } => Some((function.body, inputs, outputs)),
        _ => None,
    });
    let Some((body, inputs, outputs)) = entry else { bail!("the model has no signature") };
    let (inputs, outputs) = (by_node(inputs, g.arguments(body))?, by_node(outputs, g.yielded(body))?);
    let (mut writer, mut main) = (Writer::new(g), Scope::default());
    inputs.keys().chain(outputs.keys()).for_each(|node| writer.names.reserve(node));

    for (node, fed) in &inputs {
        if let [value] = padded(fed)[..] {
            writer.placeholder(&mut main, node, value)?;
            continue;
        }
        for &value in fed.values() {
            let name = writer.names.fresh(node);
            writer.placeholder(&mut main, &name, value)?;
        }
        writer.identity(&mut main, node, &padded(fed))?;
        main.tensors.extend(fed.iter().map(|(index, &value)| (value, format!("{node}:{index}"))));
    }
    writer.region(&mut main, body)?;
    if let Some(variable) = writer.variables.keys().next() {
        let error = Error::new(format!("a frozen graph can't hold `{variable}`, a variable that the model writes"));
        return Err(error.help(USE_SAVED_MODEL));
    }
    for (node, fetched) in &outputs {
        match inputs.get(node) {
            None => writer.identity(&mut main, node, &padded(fetched))?,
            Some(fed) if fetched.iter().all(|(index, value)| fed.get(index) == Some(value)) => {}
            Some(_) => {
                return Err(Error::new(format!("`{node}` names both an input and an output")).help(USE_SAVED_MODEL));
            }
        }
    }
    let message = writer.finish(main);
    Plan::new(writer, message).checked(&format!("{USE_SAVED_MODEL}, or store the weights smaller with `--quantize`"))
}

fn by_node<'a>(names: &'a [Name], values: &[Value]) -> Result<Named<'a>> {
    let mut named = Named::new();
    for (name, &value) in names.iter().zip(values) {
        let indexed = name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
        let (node, index) = indexed.unwrap_or((name, 0));
        let earlier = named.entry(node).or_default().insert(index, value);
        if !names::is_valid(node) || earlier.is_some_and(|earlier| earlier != value) {
            return Err(Error::new(format!("a frozen graph can't name a tensor `{name}`")).help(USE_SAVED_MODEL));
        }
    }
    Ok(named)
}

/// A value for every output up to the last one that is named. The others repeat that.
fn padded(outputs: &BTreeMap<u16, Value>) -> Vec<Value> {
    let Some((&last, filler)) = outputs.last_key_value() else { return Vec::new() };
    (0..=last).map(|index| *outputs.get(&index).unwrap_or(filler)).collect()
}
