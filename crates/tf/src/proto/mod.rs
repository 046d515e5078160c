//! TensorFlow's protocol buffers.

pub mod data_type;
mod messages;
mod schema;
mod tensor;
pub mod text;

use std::hash::{Hash, Hasher};

use bytes::Bytes;
use litemill_ir::{Error, Result};

pub use messages::*;
pub use schema::Described;
pub use tensor::{Constant, constant, sizes, split_strings, string_lengths};

/// Decodes a message, whose byte fields stay slices of `bytes`.
pub fn decode<M: Described>(bytes: &Bytes) -> Result<M> {
    M::decode(bytes.clone()).map_err(|_| {
        Error::new(format!("the file holds a corrupt {}", M::schema().name)).help(litemill_source::COPY_AGAIN)
    })
}

impl NodeDef {
    pub fn attribute(&self, name: &str) -> Result<Option<AttrValue>> {
        self.attr.iter().rfind(|entry| entry.key == name).map(|entry| decode(&entry.value)).transpose()
    }

    /// A string attribute; empty if it is absent.
    pub fn text(&self, name: &str) -> Result<String> {
        let bytes = self.attribute(name)?.and_then(|value| value.s).unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// The value of a `Const` node.
    pub fn constant(&self) -> Result<Constant> {
        let tensor = self.attribute("value")?.and_then(|value| value.tensor);
        constant(&decode(&tensor.ok_or_else(|| Error::new("the constant has no value"))?)?)
    }
}

impl PartialEq for AttrEntry {
    fn eq(&self, other: &Self) -> bool {
        (&self.key, &self.value) == (&other.key, &other.value)
    }
}

impl Eq for AttrEntry {}

impl Hash for AttrEntry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl AttrEntry {
    pub fn new(key: &str, value: &AttrValue) -> Self {
        Self { key: key.to_owned().into(), value: prost::Message::encode_to_vec(value).into() }
    }
}

impl TensorShapeProto {
    /// The size of each axis where it is known, if the rank is.
    pub fn partial(&self) -> Option<Vec<Option<usize>>> {
        (!self.unknown_rank).then(|| self.dim.iter().map(|dim| dim.size.try_into().ok()).collect())
    }
}
