//! `TensorFlowOpLayer`, in which TensorFlow 2.0 to 2.3 saved a graph's node as it was.

use litemill_ir::{Attr, Attrs, Name};

use crate::layers::prelude::*;

/// TensorFlow's names for the types that such nodes use.
const TYPES: [(&str, DType); 7] = [
    ("DT_FLOAT", DType::F32),
    ("DT_HALF", DType::F16),
    ("DT_DOUBLE", DType::F64),
    ("DT_INT32", DType::I32),
    ("DT_INT64", DType::I64),
    ("DT_UINT8", DType::U8),
    ("DT_BOOL", DType::Bool),
];

pub fn tensorflow_node(cx: &mut Call) -> Result<Data> {
    let node = cx.layer.config.get("node_def");
    let attributes = node.get("attr").entries().iter().filter_map(|(name, value)| Some((&**name, attribute(value)?)));
    let (attributes, mut tensors): (Attrs, _) = (attributes.collect(), cx.inputs().into_iter());
    let data_type = attributes.optional::<DType>("T")?;
    let mut operands = Values::new();
    for at in 0..node.get("input").items().len() {
        operands.push(match cx.layer.config.get("constants").get(&at.to_string()) {
            Data::None => match tensors.next() {
                Some(tensor) => tensor.value,
                None => bail!("it lacks input {at}"),
            },
            // The file does not keep a constant's type, but JSON tells floats from integers.
            constant => {
                let is_float = crate::call::constant(constant, None)?.dtype().is_float();
                cx.value_of(constant, data_type.filter(|_| is_float))?
            }
        });
    }
    let count = attributes.optional("num_split")?.or(attributes.optional("num")?).unwrap_or(1);
    let results =
        (cx.env.tensorflow_op)(&mut cx.b, node.get("op").text().unwrap_or_default(), attributes, &operands, count)?;
    Ok(results.into_iter().map(Data::from).exactly_one().unwrap_or_else(Iterator::collect))
}

/// An `AttrValue` in protobuf's JSON form. Lowering reports any that it needs and that is left out here.
fn attribute(value: &Data) -> Option<Attr> {
    let [(kind, value)] = value.entries() else { return None };
    let scalar = |kind: &str, value: &Data| match kind {
        "b" => bool::from_data(value).map(Attr::Bool),
        "i" => value.text().map_or(i64::from_data(value), |digits| digits.parse().ok()).map(Attr::Int),
        "f" => f64::from_data(value).map(|number| number.to_attr()),
        "type" => TYPES.iter().find(|(name, _)| value.text() == Some(name)).map(|(_, dtype)| dtype.to_attr()),
        "s" => Some(
            Name::from(String::from_utf8(data_encoding::BASE64.decode(value.text()?.as_bytes()).ok()?).ok()?).to_attr(),
        ),
        _ => None,
    };
    match (&**kind, value.entries()) {
        ("list", []) => Some(Attr::List(Vec::new())),
        ("list", [(kind, items)]) => {
            items.items().iter().map(|item| scalar(kind, item)).collect::<Option<_>>().map(Attr::List)
        }
        _ => scalar(kind, value),
    }
}
