//! Operators that the stock runtime lacks: TensorFlow's own through Flex, and the user's.

use flexbuffers::{Blob, Builder, MapBuilder, Reader, VectorBuilder};
use litemill_ir::ops::Foreign;
use litemill_ir::tensor::Bytes;
use litemill_ir::{Attr, Attrs, DType, Error, Node, Result, bail, ensure};

use super::body::{Body, tensor_type};
use super::kernel::{WAY_OUT, version};
use crate::schema::{BuiltinOperator, Operator};

impl Body<'_, '_> {
    pub(super) fn add_custom(&mut self, node: Node, foreign: &Foreign) -> Result<()> {
        let (code, options) = match foreign.name.split_once('.') {
            Some(("flex", op)) => {
                (format!("Flex{op}"), flex_options(op, &foreign.attributes.required::<Bytes>("node_def")?))
            }
            Some((crate::carried::DIALECT, _)) => return self.add_carried(node, foreign),
            Some(("custom", name)) => (name.to_string(), custom_options(&foreign.attributes)?),
            _ => return Err(Error::new(format!("LiteRT has no operator `{}`", foreign.name)).help(WAY_OUT)),
        };
        ensure!(self.g.regions(node).is_empty(), "a custom operator can't hold other operators");
        let builtin = BuiltinOperator::CUSTOM;
        let operator = Operator {
            opcode_index: self.file.code(builtin, Some(code), version(builtin, DType::Bool, &[])?),
            inputs: self.tensors_of(self.g.operands(node))?,
            outputs: self.define_all(self.g.results(node))?,
            custom_options: Some(options),
            ..Operator::default()
        };
        self.subgraph.operators.push(operator);
        Ok(())
    }
}

/// A vector of two strings: the operator's name and its serialised `NodeDef`.
fn flex_options(op: &str, node_def: &[u8]) -> Vec<u8> {
    // The builder takes only UTF-8 for a string, so the bytes go in afterwards, where a filler held their place.
    let mut builder = Builder::default();
    let mut vector = builder.start_vector();
    vector.push(op);
    vector.push("\u{1}".repeat(node_def.len()).as_str());
    vector.end_vector();
    let mut bytes = builder.take_buffer();
    let root = Reader::get_root(&bytes[..]).expect("the builder makes a valid buffer");
    let start = root.as_vector().idx(1).as_str().as_ptr().addr() - bytes.as_ptr().addr();
    bytes[start..][..node_def.len()].copy_from_slice(node_def);
    bytes
}

fn custom_options(attributes: &Attrs) -> Result<Vec<u8>> {
    let mut builder = Builder::default();
    fill_map(builder.start_map(), attributes)?;
    Ok(builder.take_buffer())
}

/// Adds an attribute to a map, under a key, or to a vector, which are builders with no trait in common.
macro_rules! push {
    ($builder:ident, $attr:ident $(, $key:expr)?) => {
        match $attr {
            Attr::Bool(flag) => $builder.push($($key,)? *flag),
            Attr::Int(number) => $builder.push($($key,)? *number),
            Attr::Float(number) => $builder.push($($key,)? number.0 as f32),
            Attr::Str(bytes) => match str::from_utf8(bytes) {
                Ok(text) => $builder.push($($key,)? text),
                Err(_) => $builder.push($($key,)? Blob(&bytes[..])),
            },
            Attr::Symbol(text) | Attr::Opaque(text) => $builder.push($($key,)? &**text),
            Attr::Type(dtype) => $builder.push($($key,)? tensor_type(*dtype).0),
            Attr::Shape(shape) => {
                let sizes = shape.dims().unwrap_or_default().iter().map(|dim| Attr::Int(dim.fixed().unwrap_or(-1)));
                fill_vector($builder.start_vector($($key)?), &sizes.collect::<Vec<_>>())?;
            }
            Attr::List(items) => fill_vector($builder.start_vector($($key)?), items)?,
            Attr::Dict(entries) => fill_map($builder.start_map($($key)?), entries)?,
            Attr::Tensor(_) => bail!("a custom operator's attribute can't be a tensor"),
        }
    };
}

fn fill_map(mut map: MapBuilder, attributes: &Attrs) -> Result<()> {
    let mut previous = None;
    for (name, attr) in attributes.iter() {
        let is_key = !name.contains('\0') && previous.replace(name) != Some(name);
        ensure!(is_key, "`{name}` can't name a custom operator's attribute");
        push!(map, attr, name);
    }
    Ok(())
}

fn fill_vector(mut vector: VectorBuilder, items: &[Attr]) -> Result<()> {
    for attr in items {
        push!(vector, attr);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use flexbuffers::FlexBufferType;
    use litemill_ir::Float;

    use super::*;

    #[test]
    fn a_node_def_is_a_string_though_it_is_not_text() {
        let node_def: Vec<u8> = (0..=255).cycle().take(700).collect();
        let options = flex_options("Svd", &node_def);
        let vector = Reader::get_root(&options[..]).unwrap().as_vector();
        let (name, stored) = (vector.idx(0), vector.idx(1));
        assert_eq!((name.as_str(), stored.flexbuffer_type()), ("Svd", FlexBufferType::String));
        assert_eq!(stored.length(), node_def.len());
        assert!(options.windows(702).any(|bytes| bytes[..2] == 700u16.to_le_bytes() && bytes[2..] == node_def));
    }

    #[test]
    fn attributes_become_a_map() {
        let list = Attr::List((1..6).map(Attr::Int).collect());
        let attributes = [("scale", Attr::Float(Float(0.5))), ("sizes", list), ("mode", Attr::Str("fast".into()))];
        let options = custom_options(&attributes.into_iter().collect()).unwrap();
        let map = Reader::get_root(&options[..]).unwrap().as_map();
        assert_eq!((map.idx("scale").as_f32(), map.idx("mode").as_str()), (0.5, "fast"));
        assert_eq!(map.idx("sizes").as_vector().idx(4).as_i64(), 5);
    }
}
