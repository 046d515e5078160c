//! The part of a model that the user asks for.

use itertools::Itertools;
use litemill_ir::{Error, Name, Result, Shape, Type, bail};

/// Which part of a model to read. Whatever is left empty takes its default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// Names of a signature's inputs or of the graph's tensors (`node` or `node:1`), in the order wanted.
    pub inputs: Vec<String>,
    /// Likewise for the outputs.
    pub outputs: Vec<String>,
    /// The shapes of inputs, by name, with `None` for a size that stays open.
    pub shapes: Vec<(String, Vec<Option<usize>>)>,
    /// The keys of a SavedModel's signatures; all by default.
    pub signatures: Vec<String>,
    /// The tags of a SavedModel's graph; `serve` by default.
    pub tags: Vec<String>,
}

impl Selection {
    /// The type of the input `name`, with the sizes that were given for those that are open in `declared`.
    pub fn shaped(&self, name: &str, declared: &Type) -> Result<Type> {
        let Some((_, sizes)) = self.shapes.iter().rfind(|(input, _)| input == name) else {
            return Ok(declared.clone());
        };
        let given: Shape = sizes.iter().copied().collect();
        let shape = given.unify(&declared.shape).ok_or_else(|| {
            Error::new(format!("the input `{name}` has the shape {}, so it can't be {given}", declared.shape))
                .help("--shape can only fix sizes that are open; export the model again to change others")
        })?;
        Ok(Type { shape, ..declared.clone() })
    }
}

/// Where each of `wanted` stands among `names`; all of them, if none is wanted.
pub fn positions(names: &[Name], wanted: &[String], what: &str) -> Result<Vec<usize>> {
    if let Some(twice) = wanted.iter().duplicates().next() {
        bail!("the {what} `{twice}` is named twice");
    }
    let position = |wanted: &String| {
        names.iter().position(|name| **name == **wanted).ok_or_else(|| {
            Error::new(format!("there is no {what} `{wanted}`")).help(format!("the {what}s are {}", names.join(", ")))
        })
    };
    if wanted.is_empty() { Ok((0..names.len()).collect()) } else { wanted.iter().map(position).collect() }
}
