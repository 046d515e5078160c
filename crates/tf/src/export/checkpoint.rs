//! The weights of a SavedModel that are too large for its graph: variables, and the checkpoint that restores them.

use std::io::Write;

use litemill_ir::{Attr, AttrValue, Attrs, DType, Graph, Name, Result, Tensor, Value};
use litemill_source::CHECKPOINT_INDEX_MAGIC;
use prost::Message as _;
use prost::encoding::encode_varint;

use super::wire::{Message, failure};
use super::writer::{Scope, Writer, type_attr};
use crate::bundle::{FOOTER_BYTES, masked};
use crate::node_def;
use crate::proto::{BundleEntryProto, data_type};

/// What every key starts with, which tells our checkpoints from others.
pub const KEY_PREFIX: &str = "litemill/weight_";

/// A constant that is kept as a variable.
pub(super) struct Weight {
    value: Value,
    /// The name of its handle, and its key.
    name: String,
    /// The node that reads it.
    read: String,
}

impl Writer<'_> {
    /// Adds a variable for the constant `value` to the `main` graph, and gives the node that reads it.
    pub(super) fn store(&mut self, main: &mut Scope, value: Value) -> Result<String> {
        // Keys must be in the order of their bytes.
        let (ty, name) = (self.g.ty(value), self.names.fresh(&format!("{KEY_PREFIX}{:010}", self.weights.len())));
        let (typed, read) = (Attrs::from_iter([("dtype", type_attr(ty))]), self.names.fresh(&format!("{name}/read")));
        let declared = typed.with("shape", ty.shape.to_attr()).with("shared_name", Name::from(&*name).to_attr());
        main.add(&name, "VarHandleOp", Vec::new(), &declared)?;
        main.add(&read, "ReadVariableOp", vec![name.clone()], &typed)?;
        self.weights.push(Weight { value, name, read: read.clone() });
        Ok(read)
    }

    /// Adds the nodes that save and restore the weights, and tells `meta_graph` of them.
    pub(super) fn saver(&mut self, main: &mut Scope, meta_graph: Message) -> Result<Message> {
        let mut add = |hint: &str, op, inputs: &[&String], attributes: Vec<(&str, Attr)>| {
            let (name, inputs) = (self.names.fresh(hint), inputs.iter().map(|&input| input.clone()).collect());
            main.add(&name, op, inputs, &attributes.into_iter().collect()).map(|_| name)
        };
        let strings = |shape: &[usize], texts: Vec<String>| {
            let value = Tensor::from_strings(shape, texts.into_iter().map(Into::into).collect())?;
            Ok::<_, litemill_ir::Error>(vec![("dtype", DType::Str.to_attr()), ("value", value.to_attr())])
        };
        let (count, weights) = (self.weights.len(), self.weights.iter());
        let path = add("save/path", "Const", &[], strings(&[], vec!["model".into()])?)?;
        let keys =
            add("save/keys", "Const", &[], strings(&[count], weights.clone().map(|it| it.name.clone()).collect())?)?;
        let slices = add("save/slices", "Const", &[], strings(&[count], vec![String::new(); count])?)?;
        let types = ("dtypes", Attr::List(weights.clone().map(|it| type_attr(self.g.ty(it.value))).collect()));
        let restore = add("save/restore", "RestoreV2", &[&path, &keys, &slices], vec![types.clone()])?;
        let (mut definitions, mut assignments) = (Message::default(), Vec::new());
        for (at, Weight { value, name, read }) in weights.clone().enumerate() {
            let typed = vec![("dtype", type_attr(self.g.ty(*value)))];
            let assign = add("save/assign", "AssignVariableOp", &[name, &format!("{restore}:{at}")], typed)?;
            definitions.push(1, super::saved_model::variable_def(name, &assign, read));
            assignments.push(format!("^{assign}"));
        }
        let restored = add("save/restore_all", "NoOp", &assignments.iter().collect::<Vec<_>>(), Vec::new())?;
        let saved: Vec<_> = [&path, &keys, &slices].into_iter().chain(weights.map(|it| &it.read)).collect();
        let save = format!("^{}", add("save/save", "SaveV2", &saved, vec![types])?);
        let saved = add("save/saved", "Identity", &[&path, &save], vec![("T", DType::Str.to_attr())])?;
        // A `SaverDef`, for checkpoints of version 2.
        let saver = Message::default().text(1, &format!("{path}:0")).text(2, &format!("{saved}:0"));
        let meta_graph = meta_graph.nested(3, saver.text(3, &restored).number(7, 2));
        Ok(meta_graph.entry(4, "variables", Message::default().nested(2, definitions)))
    }
}

pub(super) fn size(g: &Graph, weights: &[Weight]) -> u64 {
    weights.iter().filter_map(|weight| g.ty(weight.value).byte_count()).map(|bytes| bytes as u64).sum()
}

/// Writes the one shard into `data`, a weight at a time, and gives the index.
pub(super) fn write(g: &Graph, weights: &[Weight], mut data: impl Write, progress: impl Fn(u64)) -> Result<Vec<u8>> {
    // A `BundleHeaderProto`: one shard, of version 1.
    let mut entries = vec![("", vec![0x08, 1, 0x1a, 2, 0x08, 1])];
    let mut offset = 0;
    for weight in weights {
        let tensor = g.evaluate(weight.value)?;
        let entry = BundleEntryProto {
            dtype: data_type::number(tensor.dtype()),
            shape: Some(node_def::shape(&tensor.shape().into())),
            offset,
            size: tensor.bytes().len() as i64,
            crc32c: masked(crc_fast::crc32_iscsi(tensor.bytes())),
            ..Default::default()
        };
        data.write_all(tensor.bytes()).map_err(failure)?;
        tensor.release();
        offset += entry.size;
        progress(offset as u64);
        entries.push((&weight.name, entry.encode_to_vec()));
    }
    data.flush().map_err(failure)?;
    entries.sort();
    Ok(table(&entries))
}

/// A table in LevelDB's format, with all of the sorted `entries` in one block.
fn table(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut file = Vec::new();
    let last_key = entries.last().map_or("", |(key, _)| key);
    let data = add_block(&mut file, entries);
    let mut footer = [add_block(&mut file, &[]), add_block(&mut file, &[(last_key, data)])].concat();
    footer.resize(FOOTER_BYTES - CHECKPOINT_INDEX_MAGIC.len(), 0);
    [&file[..], &footer, &CHECKPOINT_INDEX_MAGIC].concat()
}

/// Appends an uncompressed block whose keys share no prefixes, and gives its handle.
fn add_block(file: &mut Vec<u8>, entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let (start, mut restarts) = (file.len(), Vec::new());
    for (key, value) in entries {
        restarts.push((file.len() - start) as u32);
        [0, key.len(), value.len()].into_iter().for_each(|number| encode_varint(number as u64, file));
        file.extend([key.as_bytes(), value].concat());
    }
    restarts.resize(restarts.len().max(1), 0);
    file.extend(restarts.iter().chain(&[restarts.len() as u32]).flat_map(|number| number.to_le_bytes()));
    let mut handle = Vec::new();
    [start, file.len() - start].into_iter().for_each(|number| encode_varint(number as u64, &mut handle));
    file.push(0);
    file.extend(masked(crc_fast::crc32_iscsi(&file[start..])).to_le_bytes());
    handle
}
