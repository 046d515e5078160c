//! Finds the layer at which an output's error starts.
//!
//! A converted tensor is named after the source node that it came from, which is how the two are paired. Many pairs
//! differ for a good reason, such as a scale that moved into the next layer. So a layer is to blame only if no later
//! one on the way to the output agrees with the source again.

use std::collections::HashMap;

use litemill_ir::eval::Interpreter;
use litemill_ir::kernels::Noise;
use litemill_ir::{Graph, Node, Origin, Result, Tensor, Value};

use super::Pair;

/// A converted tensor's name has at least this much of the end of its source's.
const KEPT_NAME_BYTES: usize = 32;

/// For each output of the converted file, the node at which it departs from the source in the last of `calls`.
pub(super) fn starts(pair: &Pair, calls: &[Vec<Tensor>], min_sqnr: f64) -> Result<Vec<Option<Origin>>> {
    let (source, g) = (pair.source.g, pair.converted.g);
    let (mut reference, mut interpreter) = (Interpreter::new(source), Interpreter::new(g));
    let mut agrees: HashMap<Value, bool> = HashMap::new();
    for inputs in calls {
        let mut latest = HashMap::new();
        pair.source.call(&mut reference, inputs, &mut |value, tensor| {
            latest.extend(layer_name(source, value, tensor).map(|name| (value, (name, tensor.clone()))));
            Ok(())
        })?;
        let mut expected: HashMap<_, Vec<_>> = HashMap::new();
        for (name, tensor) in latest.values() {
            expected.entry(key(name, tensor)).or_default().push((*name, tensor));
        }
        pair.converted.call(&mut interpreter, &pair.converted_inputs(inputs)?, &mut |value, tensor| {
            let Some(names) = layer_name(g, value, tensor) else { return Ok(()) };
            // Other converters join the names of the nodes that they fuse.
            let candidates = names.split(';').flat_map(|name| {
                expected.get(&key(name, tensor)).into_iter().flatten().filter(move |(whole, _)| whole.ends_with(name))
            });
            let noises = candidates
                .filter_map(|(_, theirs)| Noise::between(&theirs.reshaped(tensor.shape()).ok()?, tensor).ok());
            agrees.extend(noises.map(|noise| noise.decibels() >= min_sqnr).max().map(|holds| (value, holds)));
            Ok(())
        })?;
    }

    let body = pair.converted.entry.function.body;
    let mut blamed: HashMap<Value, Node> = HashMap::new();
    for node in g.nodes(body) {
        let earlier = g.inputs(node).iter().filter_map(|input| blamed.get(input).copied()).min();
        for &result in g.results(node) {
            let culprit = match agrees.get(&result) {
                Some(true) => None,
                Some(false) => earlier.or(Some(node)),
                None => earlier,
            };
            blamed.extend(culprit.map(|culprit| (result, culprit)));
        }
    }
    let start = |output: &Value| blamed.get(output).copied().or(g.node_of(*output)).map(|node| g.origin(node).clone());
    Ok(g.yielded(body).iter().map(start).collect())
}

/// The name of the node that computed the floats `value`.
fn layer_name<'g>(g: &'g Graph, value: Value, tensor: &Tensor) -> Option<&'g str> {
    let stored = g.dequantized(value).map_or(value, |(stored, _)| stored);
    let name = g.origin(g.node_of(stored)?).name();
    (tensor.dtype().is_float() && !g.is_const(value) && !name.is_empty()).then_some(name)
}

/// What two tensors of one layer have in common: the end of the name, and the sizes other than one.
fn key(name: &str, tensor: &Tensor) -> (Vec<u8>, Vec<usize>) {
    let end = name.bytes().rev().take_while(|&byte| byte != b'/').take(KEPT_NAME_BYTES).collect();
    (end, tensor.shape().iter().copied().filter(|&size| size != 1).collect())
}
