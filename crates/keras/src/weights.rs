//! Gives each layer its weights. A `.keras` file finds them by class and position, and an `.h5` file by order.

use std::collections::BTreeMap;

use itertools::Itertools;
use litemill_ir::{Error, Result, Tensor};
use rustc_hash::FxHashMap;

use crate::data::Data;
use crate::hdf5::Hdf5;
use crate::layer::Layer;
use crate::table;

const OTHER_MODEL: &str = "if the layer is a class of your own with a built-in one's name, load the model in Python and \
                           call `litemill.convert(model)`";

pub enum Store {
    /// By path, as in `layers/dense/vars/0`.
    ByPath(BTreeMap<String, Result<Tensor>>),
    ByOrder(Hdf5),
}

impl Store {
    pub fn by_path(hdf5: &Hdf5) -> Result<Self> {
        // Versions of Keras differ in whether attributes keep their underscores, and Windows has written backslashes.
        let uniform = |path: String| {
            let path = path.replace("_layer_checkpoint_dependencies", "layers");
            path.split(['/', '\\']).map(|part| part.trim_start_matches('_')).join("/")
        };
        Ok(Self::ByPath(
            hdf5.datasets("optimizer")?.into_iter().map(|(path, tensor)| (uniform(path), tensor)).collect(),
        ))
    }
}

/// One weight that a layer's settings call for.
struct Slot {
    /// After the attribute that holds it, if that is a sublayer: `cell/kernel`.
    name: &'static str,
    is_trainable: bool,
}

/// Reads a row's list of weights. `bias?use_bias` is there unless that setting is false, `x?key=a` if it is `a`, and
/// `x?key!=a` if it is not. Those after `|` are never trained.
fn slots(layer: &Layer) -> Vec<Slot> {
    let spelled = |key| match layer.config.get(key) {
        Data::None => "none",
        Data::Bool(true) => "true",
        Data::Bool(false) => "false",
        other => other.text().unwrap_or("other"),
    };
    let holds = |condition: &'static str| match (condition.split_once("!="), condition.split_once('=')) {
        (Some((key, value)), _) => spelled(key) != value,
        (None, Some((key, value))) => spelled(key) == value,
        (None, None) => spelled(condition) != "false",
    };
    let list = table::find(layer).map_or("", |row| row.weights);
    let parts = list
        .split('|')
        .zip([true, false])
        .flat_map(|(part, trained)| part.split_whitespace().map(move |slot| (slot, trained)));
    let slot = |(slot, is_trainable): (&'static str, bool)| {
        let mut parts = slot.split('?');
        let name = parts.next()?;
        parts.all(holds).then_some(Slot { name, is_trainable })
    };
    parts.filter_map(slot).collect()
}

pub fn bind(model: &mut Layer, store: &Store) -> Result<()> {
    match store {
        Store::ByPath(tensors) => bind_by_path(model, tensors, &mut FxHashMap::default()),
        Store::ByOrder(hdf5) => model.children.iter_mut().try_for_each(|layer| {
            let group = format!("model_weights/{}", layer.name);
            layer.path.clone_from(&layer.name);
            let tensors =
                hdf5.texts(&group, "weight_names")?.into_iter().map(|name| hdf5.tensor(&format!("{group}/{name}")));
            bind_by_order(layer, tensors.collect::<Result<_>>()?).map_err(|error| error.at(&layer.origin()))
        }),
    }
}

fn bind_by_path(
    layer: &mut Layer,
    tensors: &BTreeMap<String, Result<Tensor>>,
    shared: &mut FxHashMap<String, String>,
) -> Result<()> {
    if let Some(id) = &layer.shared_id {
        layer.path = shared.entry(id.clone()).or_insert_with(|| layer.path.clone()).clone();
    }
    let within = |parts: &[&str]| [&*layer.path].iter().chain(parts).filter(|part| !part.is_empty()).join("/");
    let mut weights = Vec::new();
    // Only training needs this wrapper's own weights, among which it stores its layer's kernel again.
    let own = if layer.class == "SpectralNormalization" { Vec::new() } else { slots(layer) };
    for (holder, slots) in &own.iter().chunk_by(|slot| slot.name.rsplit_once('/').map_or("", |split| split.0)) {
        let (slots, folder) = (slots.collect_vec(), within(&[holder, "vars/"]));
        let stored = tensors.range(folder.clone()..).take_while(|(path, _)| path.starts_with(&folder)).count();
        check_count(slots.len(), stored).map_err(|error| error.at(&layer.origin()))?;
        for (at, slot) in slots.into_iter().enumerate() {
            let tensor = tensors.get(&format!("{folder}{at}")).cloned();
            weights.push((slot.name, tensor.unwrap_or_else(|| Err(Error::new(format!("{folder}{at} is missing"))))?));
        }
    }
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    let mut path_of = |child: &Layer| match child.attribute {
        _ if child.is_operation() => String::new(),
        list @ ("layers" | "cells") => {
            let class = snake_case(&child.class);
            let count = counts.entry(class.clone()).and_modify(|count| *count += 1).or_default();
            within(&[list, &if *count == 0 { class } else { format!("{class}_{count}") }])
        }
        attribute => within(&[attribute]),
    };
    let paths = layer.children.iter().map(&mut path_of).collect_vec();
    layer.weights = weights;
    layer.children.iter_mut().zip(paths).try_for_each(|(child, path)| {
        child.path = path;
        bind_by_path(child, tensors, shared)
    })
}

/// A group holds all the weights of `layer` that are trained, and then all the others.
fn bind_by_order(layer: &mut Layer, tensors: Vec<Tensor>) -> Result<()> {
    fn assign(layer: &mut Layer, is_frozen: bool, wanted: bool, next: &mut impl FnMut() -> Option<Tensor>) {
        let is_frozen = is_frozen || *layer.config.get("trainable") == Data::Bool(false);
        for slot in slots(layer).into_iter().filter(|slot| (slot.is_trainable && !is_frozen) == wanted) {
            layer.weights.extend(next().map(|tensor| (slot.name, tensor)));
        }
        for (at, child) in layer.children.iter_mut().enumerate() {
            child.path = format!("{}/{at}", layer.path);
            assign(child, is_frozen, wanted, next);
        }
    }
    let (stored, mut asked, mut tensors) = (tensors.len(), 0, tensors.into_iter());
    for is_trainable in [true, false] {
        assign(layer, false, is_trainable, &mut || {
            asked += 1;
            tensors.next()
        });
    }
    check_count(asked, stored)
}

fn check_count(expected: usize, stored: usize) -> Result<()> {
    if expected == stored {
        return Ok(());
    }
    Err(Error::new(format!("its settings call for {expected} weights, but the file has {stored}")).help(OTHER_MODEL))
}

/// Keras's spelling: a word begins at a capital before a small letter, and at one after a small letter.
pub fn snake_case(class: &str) -> String {
    let letters = class.chars().collect_vec();
    let is_small = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
    let starts_word = |at: usize| at > 0 && letters[at].is_ascii_uppercase() && (is_small(at - 1) || is_small(at + 1));
    (0..letters.len())
        .flat_map(|at| starts_word(at).then_some('_').into_iter().chain([letters[at].to_ascii_lowercase()]))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn classes_are_spelled_as_keras_spells_them() {
        let spelled =
            ["Conv2DTranspose", "MaxPooling2D", "ReLU", "PReLU", "LSTMCell", "SimpleRNN"].map(super::snake_case);
        assert_eq!(spelled, ["conv2d_transpose", "max_pooling2d", "re_lu", "p_re_lu", "lstm_cell", "simple_rnn"]);
    }
}
