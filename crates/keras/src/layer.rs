//! The tree of layers that a model's configuration describes.

use litemill_ir::{DType, Origin, Result, Tensor, bail, ensure};

use crate::data::{Data, FromData};

#[derive(Debug, Clone)]
pub struct Layer {
    pub class: String,
    pub name: String,
    /// The Python module of its class, where the file says.
    pub module: Option<String>,
    pub config: Data,
    /// One entry for each time that its model calls it.
    pub calls: Vec<Data>,
    /// Layers that have the same one are one layer.
    pub shared_id: Option<String>,
    /// The input shape that it was built with, where the file says.
    pub built_shape: Data,
    pub children: Vec<Layer>,
    /// The attribute of its parent that holds it, or a list that holds it.
    pub attribute: &'static str,
    /// Tells it from every other layer. In a `.keras` file, its weights and assets are there.
    pub path: String,
    pub weights: Vec<(&'static str, Tensor)>,
}

impl Layer {
    pub fn parse(data: &Data) -> Result<Self> {
        Self::parse_as(data, "", None)
    }

    fn parse_as(data: &Data, attribute: &'static str, parent: Option<&str>) -> Result<Self> {
        let class = data.class().to_owned();
        ensure!(!class.is_empty(), "the configuration of `{}` lacks a layer", parent.unwrap_or("the model"));
        // Before Keras 2.2.3, a Sequential's configuration was the bare list of its layers.
        let config = match data.get("config") {
            list @ Data::List(_) => Data::dict([("layers", list.clone())]),
            config => config.clone(),
        };
        let name = data.get("name").text().or(config.get("name").text()).unwrap_or(&class).to_owned();
        let shared_id = [data, &config].iter().find_map(|data| match data.get("shared_object_id") {
            Data::None => None,
            id => Some(format!("{id:?}")),
        });
        let shapes = [data.get("build_config").get("input_shape"), config.get("build_input_shape")];
        let built_shape = shapes.into_iter().find(|shape| **shape != Data::None).cloned().unwrap_or_default();
        let mut layer = Self {
            // A class that the user registered keeps its own name, even if Keras has a class of that name too.
            module: match (data.get("module"), data.get("registered_name").text()) {
                (Data::Text(module), _) => Some(module.clone()),
                (_, registered) => registered.map(str::to_owned),
            },
            calls: data.get("inbound_nodes").items().to_vec(),
            built_shape,
            children: Vec::new(),
            path: String::new(),
            weights: Vec::new(),
            class,
            name,
            config,
            shared_id,
            attribute,
        };
        layer.children = layer.parse_children()?;
        layer.config.set("layers", Data::None);
        Ok(layer)
    }

    fn parse_children(&self) -> Result<Vec<Self>> {
        let child = |data: &Data, attribute| Self::parse_as(data, attribute, Some(&self.name));
        let list = |key| self.config.get(key).items().iter().map(move |data| child(data, key)).collect();
        match &*self.class {
            _ if self.is_custom() => Ok(Vec::new()),
            "Functional" | "Model" | "Sequential" | "Pipeline" => list("layers"),
            "StackedRNNCells" => list("cells"),
            "TimeDistributed" | "SpectralNormalization" => Ok(vec![child(self.config.get("layer"), "layer")?]),
            "RNN" => Ok(vec![child(self.config.get("cell"), "cell")?]),
            "Bidirectional" => {
                let forward = child(self.config.get("layer"), "forward_layer")?;
                // Each level would double the layers.
                ensure!(!forward.holds("Bidirectional"), "`{}` nests one Bidirectional in another", self.name);
                let backward = match self.config.get("backward_layer") {
                    Data::None => {
                        let mut backward = Self { attribute: "backward_layer", shared_id: None, ..forward.clone() };
                        backward.config.set("go_backwards", Data::Bool(!forward.is_set("go_backwards")));
                        backward
                    }
                    given => child(given, "backward_layer")?,
                };
                Ok(vec![forward, backward])
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether it, or a layer within it, is of `class`.
    fn holds(&self, class: &str) -> bool {
        self.class == class || self.children.iter().any(|child| child.holds(class))
    }

    /// How many layers one call of it calls, itself included.
    pub fn call_count(&self) -> usize {
        let calls = self.children.iter().map(|child| child.call_count().saturating_mul(child.calls.len().max(1)));
        calls.fold(1, usize::saturating_add)
    }

    /// Whether its class is the user's own.
    pub fn is_custom(&self) -> bool {
        self.module.as_deref().is_some_and(|module| !is_builtin(module))
    }

    pub fn is_model(&self) -> bool {
        matches!(&*self.class, "Functional" | "Model" | "Sequential")
    }

    /// Whether it is one of `keras.ops`, which have no weights and may share a layer's name.
    pub fn is_operation(&self) -> bool {
        match &self.module {
            Some(module) => module.split('.').any(|part| part == "ops"),
            None => {
                !self.config.has("trainable")
                    && !self.config.has("dtype")
                    && self.children.is_empty()
                    && !self.calls.is_empty()
            }
        }
    }

    /// Whether it stands for a function: one of `keras.ops`, or in Keras 2 one of TensorFlow's.
    pub fn is_function(&self) -> bool {
        self.config.has("function") || self.is_operation()
    }

    /// Whether it, or a cell or layer that it holds, drops values in training.
    pub fn has_dropout(&self) -> bool {
        let is_positive = |key| f64::from_data(self.config.get(key)) > Some(0.0);
        is_positive("dropout") || is_positive("recurrent_dropout") || self.children.iter().any(Self::has_dropout)
    }

    /// Whether a flag is true.
    pub fn is_set(&self, key: &str) -> bool {
        bool::from_data(self.config.get(key)) == Some(true)
    }

    /// The type that it computes in.
    pub fn compute_dtype(&self) -> Result<DType> {
        let policy = self.config.get("dtype");
        let name = policy.text().or(policy.get("config").get("name").text());
        match (name, policy) {
            (None, Data::None) => Ok(DType::F32),
            (Some(name), _) if !policy.get("config").has("mode") => dtype_named(name.trim_start_matches("mixed_")),
            _ => bail!("its weights were quantized by Keras, which is not supported"),
        }
    }

    pub fn origin(&self) -> Origin {
        Origin::new(&*self.name, self.config.get("function").text().unwrap_or(&self.class), None)
    }
}

/// Whether a Python module is part of Keras or TensorFlow.
pub fn is_builtin(module: &str) -> bool {
    matches!(module.split('.').next(), Some("keras" | "tf_keras" | "tensorflow"))
}

pub fn dtype_named(name: &str) -> Result<DType> {
    let Ok(dtype) = name.parse() else { bail!("the type `{name}` is not supported") };
    Ok(dtype)
}
