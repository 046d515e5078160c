//! What a model's files say, before any of it is imported.

use bytes::Bytes;
use itertools::Itertools;
use litemill_ir::{Error, Result};

use crate::library::Library;
use crate::proto::{self, AssetFileDef, CollectionDef, Described, GraphDef, MetaGraphDef, NodeDef, SavedModel};
use litemill_source::{Encoding, FileKind, Source, damaged, is_truncated, truncated, without_byte_order_mark};

/// Not a signature, but the way in which TensorFlow 2 names the init op.
const INIT_SIGNATURE: &str = "__saved_model_init_op";

pub struct Definition {
    pub nodes: Vec<NodeDef>,
    pub library: Library,
    /// Whether the graph is so old that it writes an unknown shape as it does a scalar's.
    pub has_legacy_shapes: bool,
    /// What a SavedModel has besides its graph.
    pub saved: Option<MetaGraphDef>,
}

impl Definition {
    /// Reads a frozen graph, or the graph of a SavedModel that has exactly `tags`.
    pub fn read(source: &Source, tags: &[String]) -> Result<Self> {
        const LAST_LEGACY_PRODUCER: i32 = 21;
        let (graph, saved): (GraphDef, _) = match source.kind {
            FileKind::GraphDef(_) if !tags.is_empty() => {
                return Err(Error::new("a frozen graph has no tags").help("leave out --tags"));
            }
            FileKind::GraphDef(encoding) => (decode(source, encoding)?, None),
            FileKind::SavedModel(encoding) => {
                let saved = with_tags(decode(source, encoding)?, tags)?;
                (proto::decode(&saved.graph_def).map_err(|error| error.context(source.path.display()))?, Some(saved))
            }
            other => return Err(other.refusal(source.path.display())),
        };
        let description = saved.as_ref().and_then(|saved| saved.meta_info_def.as_ref());
        let op_list = description.map_or(Bytes::new(), |description| description.stripped_op_list.clone());
        Ok(Self {
            nodes: graph.node,
            library: Library::new(graph.library, op_list)?,
            has_legacy_shapes: graph.versions.is_none_or(|versions| versions.producer <= LAST_LEGACY_PRODUCER),
            saved,
        })
    }
}

fn with_tags(model: SavedModel, tags: &[String]) -> Result<MetaGraphDef> {
    let as_set = |tags: &[String]| tags.iter().sorted().dedup().join(",");
    let tags_of =
        |graph: &MetaGraphDef| as_set(graph.meta_info_def.as_ref().map_or(&[], |description| &description.tags));
    let wanted = if tags.is_empty() { "serve".into() } else { as_set(tags) };
    let present = model.meta_graphs.iter().map(|graph| format!("`{}`", tags_of(graph))).join(", ");
    model.meta_graphs.into_iter().find(|graph| tags_of(graph) == wanted).ok_or_else(|| match present.is_empty() {
        true => Error::new("the SavedModel holds no graph").help(litemill_source::COPY_AGAIN),
        false => Error::new(format!("the SavedModel has no graph with the tags `{wanted}`"))
            .help(format!("choose one with --tags: {present}")),
    })
}

impl MetaGraphDef {
    /// The node that fills tables and sets variables once the checkpoint is restored.
    pub fn init_op(&self) -> Result<Option<String>> {
        if let Some(signature) = self.signature_def.iter().find(|entry| entry.key == INIT_SIGNATURE) {
            let output = signature.value.iter().flat_map(|signature| &signature.outputs).next();
            return Ok(output.and_then(|output| output.value.as_ref()).map(|tensor| tensor.name.clone()));
        }
        let lists = [self.collection("saved_model_main_op")?, self.collection("legacy_init_op")?];
        Ok(lists.into_iter().filter_map(|collection| collection.node_list).flat_map(|list| list.value).next())
    }

    pub fn assets(&self) -> Result<Vec<AssetFileDef>> {
        if !self.asset_file_def.is_empty() {
            return Ok(self.asset_file_def.clone());
        }
        let packed = self.collection("saved_model_assets")?.any_list.unwrap_or_default().value;
        packed.iter().map(|asset| proto::decode(&asset.value)).collect()
    }

    fn collection(&self, key: &str) -> Result<CollectionDef> {
        let entry = self.collection_def.iter().find(|entry| entry.key == key);
        entry.map_or(Ok(CollectionDef::default()), |entry| proto::decode(&entry.value))
    }
}

/// The file's content, as the message that its kind says it is.
fn decode<M: Described>(source: &Source, encoding: Encoding) -> Result<M> {
    let content = source.file.bytes();
    let message = match encoding {
        Encoding::Binary => proto::decode(&content),
        Encoding::Text => proto::text::to_binary(without_byte_order_mark(&content), M::schema())
            .and_then(|binary| proto::decode(&Bytes::from(binary))),
    };
    source.file.release(&content);
    message.map_err(|error| match encoding {
        Encoding::Binary if is_truncated(&content) => truncated(&source.path),
        _ => damaged(&source.path, &error.diagnostics()[0].message),
    })
}
