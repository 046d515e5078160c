//! The table of the layers and operations that convert.

use std::sync::LazyLock;

use litemill_ir::{Error, Result, Value};
use rustc_hash::FxHashMap;

use crate::call::Call;
use crate::data::Data;
use crate::layer::Layer;
use crate::{layers, operations};

pub const PYTHON_ROUTE: &str = "load the model in Python and call `litemill.convert(model)`, which traces its code";

/// How some classes convert.
pub struct Row {
    /// Spaces separate them.
    names: &'static str,
    /// The weights in Keras's order, as `weights.rs` reads them.
    pub weights: &'static str,
    /// Whether the mask of its first input goes on to its output.
    pub keeps_mask: bool,
    build: Build,
}

enum Build {
    Tensor(fn(&mut Call) -> Result<Value>),
    Any(fn(&mut Call) -> Result<Data>),
}

/// A row for classes that give one tensor.
pub const fn row(names: &'static str, build: fn(&mut Call) -> Result<Value>) -> Row {
    Row { names, weights: "", keeps_mask: false, build: Build::Tensor(build) }
}

/// A row for classes that give several tensors, or masks of their own.
pub const fn row_any(names: &'static str, build: fn(&mut Call) -> Result<Data>) -> Row {
    Row { names, weights: "", keeps_mask: false, build: Build::Any(build) }
}

impl Row {
    pub const fn weights(self, weights: &'static str) -> Self {
        Self { weights, ..self }
    }

    pub const fn keeps_mask(self) -> Self {
        Self { keeps_mask: true, ..self }
    }

    pub fn build(&self, cx: &mut Call) -> Result<Data> {
        match self.build {
            Build::Tensor(build) => build(cx).map(Data::from),
            Build::Any(build) => build(cx),
        }
    }
}

type Index = LazyLock<FxHashMap<&'static str, &'static Row>>;

fn index(families: &[&'static [Row]]) -> FxHashMap<&'static str, &'static Row> {
    families
        .iter()
        .copied()
        .flatten()
        .flat_map(|row| row.names.split_whitespace().map(move |name| (name, row)))
        .collect()
}

static LAYERS: Index = LazyLock::new(|| index(layers::FAMILIES));
static OPERATIONS: Index = LazyLock::new(|| index(operations::FAMILIES));

pub fn find(layer: &Layer) -> Option<&'static Row> {
    match &*layer.class {
        _ if layer.is_custom() => None,
        "TFOpLambda" | "SlicingOpLambda" => operation(layer.config.get("function").text()?),
        class if layer.is_operation() => operation(class),
        class => LAYERS.get(class).copied(),
    }
}

/// The row for one of `keras.ops` or a TensorFlow function, which go by their last name in small letters alone.
pub fn operation(name: &str) -> Option<&'static Row> {
    let last = name.rsplit('.').next()?;
    OPERATIONS.get(&*last.replace('_', "").to_lowercase()).copied()
}

/// Lists every layer that has no row.
pub fn check_known(model: &Layer) -> Result<()> {
    fn unknown(layer: &Layer, errors: &mut Vec<Error>) {
        if find(layer).is_none() {
            let cause = match &*layer.class {
                "Lambda" => "it holds Python code, which litemill never runs",
                _ if layer.is_custom() || layer.module.is_none() && !layer.config.has("function") => {
                    "it is not built into Keras, so the file does not say what it computes"
                }
                _ => "litemill can't read it from a file",
            };
            errors.push(Error::new(cause).at(&layer.origin()).help(PYTHON_ROUTE));
        }
        layer.children.iter().for_each(|child| unknown(child, errors));
    }
    let mut errors = Vec::new();
    unknown(model, &mut errors);
    Error::collect(errors)
}
