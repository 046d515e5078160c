//! Writes a node back as TensorFlow's `NodeDef`, which is what a Flex operator carries.

use bytes::Bytes;
use litemill_ir::{Attr, Attrs, Shape, Tensor};
use prost::Message;

use crate::proto::{AttrEntry, AttrValue, Dim, ListValue, NodeDef, TensorProto, TensorShapeProto, data_type};

/// The encoded node, unless Flex could not run it: one that calls a function, or has quantized types.
pub fn encode(name: &str, op: &str, input_count: usize, attributes: &Attrs) -> Option<Bytes> {
    if op.starts_with("Quantized")
        || op.starts_with("UniformQuantize")
        || matches!(op.trim_start_matches("Uniform"), "QuantizeV2" | "Dequantize" | "Requantize")
    {
        return None;
    }
    let attr = own(attributes)
        .iter()
        .map(|(name, attribute)| Some(AttrEntry::new(name, &value(attribute)?)))
        .collect::<Option<_>>()?;
    let node = NodeDef { name: name.into(), op: op.into(), input: vec![String::new(); input_count], attr };
    Some(node.encode_to_vec().into())
}

/// Without the attributes that are TensorFlow's notes, or ours.
pub fn own(attributes: &Attrs) -> Attrs {
    attributes.iter().filter(|(name, _)| !name.starts_with('_') && **name != *"symbol").cloned().collect()
}

/// Nothing for a function or a dictionary.
pub fn value(attribute: &Attr) -> Option<AttrValue> {
    let mut encoded = AttrValue::default();
    match attribute {
        Attr::Bool(flag) => encoded.b = Some(*flag),
        Attr::Int(number) => encoded.i = Some(*number),
        Attr::Float(number) => encoded.f = Some(number.0 as f32),
        Attr::Str(text) => encoded.s = Some(text.clone()),
        Attr::Type(dtype) => encoded.r#type = Some(data_type::number(*dtype)),
        Attr::Opaque(name) => {
            encoded.r#type = Some(data_type::from_enum_name(&name.replace("!tf_type.", "DT_").to_uppercase())?);
        }
        Attr::Shape(sizes) => encoded.shape = Some(shape(sizes)),
        Attr::Tensor(elements) => encoded.tensor = Some(tensor(elements).encode_to_vec().into()),
        Attr::List(items) => {
            let mut list = ListValue::default();
            for item in items {
                let item = value(item)?;
                list.b.extend(item.b);
                list.i.extend(item.i);
                list.f.extend(item.f);
                list.s.extend(item.s);
                list.r#type.extend(item.r#type);
                list.shape.extend(item.shape);
                list.tensor.extend(item.tensor);
            }
            encoded.list = Some(list);
        }
        Attr::Symbol(_) | Attr::Dict(_) => return None,
    }
    Some(encoded)
}

pub fn shape(shape: &Shape) -> TensorShapeProto {
    let dim = shape.dims().into_iter().flatten().map(|dim| Dim { size: dim.fixed().unwrap_or(-1) }).collect();
    TensorShapeProto { dim, unknown_rank: shape.rank().is_none() }
}

pub fn tensor(tensor: &Tensor) -> TensorProto {
    TensorProto {
        dtype: data_type::number(tensor.dtype()),
        tensor_shape: Some(shape(&tensor.shape().into())),
        tensor_content: Bytes::copy_from_slice(tensor.bytes()),
        string_val: tensor.strings().unwrap_or_default().into(),
        ..TensorProto::default()
    }
}
