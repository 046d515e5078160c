//! TensorFlow's attributes and types, as the IR's.

use std::sync::LazyLock;

use litemill_ir::{Attr, Attrs, Float, Name, Result, Shape, Type, bail};
use smallvec::SmallVec;

use super::Importer;
use crate::proto::{self, AttrEntry, AttrValue, ListValue, NameAttrList, NodeDef, TensorShapeProto, data_type};
use crate::registry::OpFacts;

/// The opaque type of a variable, a table or another resource.
pub const RESOURCE_TYPE: &str = "!tf_type.resource";
/// How deeply the attributes of function-valued attributes may nest.
const MAX_DEPTH: usize = 8;

pub fn shape(shape: &TensorShapeProto) -> Shape {
    shape.partial().map_or(Shape::Unranked, Shape::from_iter)
}

/// The type of a value of the `DataType` `number`, whose shape is not known.
pub fn value_type(number: i32) -> Type {
    match data_type::element(number) {
        Some(dtype) => Type::tensor(dtype, Shape::Unranked),
        None => Type::opaque(opaque_name(number)),
    }
}

fn opaque_name(number: i32) -> Name {
    static RESOURCE: LazyLock<Name> = LazyLock::new(|| RESOURCE_TYPE.into());
    if number == data_type::RESOURCE {
        RESOURCE.clone()
    } else {
        format!("!tf_type.{}", data_type::name(number)).into()
    }
}

/// The types of the results of `node`. An op of which there are no `facts` has as many as are `read`, or more.
pub fn result_types(node: &NodeDef, facts: Option<OpFacts>, read: usize) -> Result<SmallVec<[Type; 1]>> {
    if let Some(facts) = facts {
        return Ok(facts.outputs(node)?.into_iter().map(value_type).collect());
    }
    let list =
        |name| Ok::<_, litemill_ir::Error>(node.attribute(name)?.and_then(|value| value.list).unwrap_or_default());
    let (types, shapes) = (list("_output_types")?.r#type, list("_output_shapes")?.shape);
    let mut likely = None;
    for name in ["Tout", "out_type", "dtype", "T"] {
        likely = likely.or(node.attribute(name)?.and_then(|value| value.r#type));
    }
    let number = |index| types.get(index).copied().or(likely).unwrap_or(data_type::FLOAT);
    Ok((0..read.max(types.len()).max(shapes.len())).map(number).map(value_type).collect())
}

impl Importer<'_> {
    /// Converts those of `entries` whose names `keep` accepts, and asks for the functions that they name.
    pub(super) fn attributes(&mut self, entries: &[AttrEntry], keep: fn(&str) -> bool) -> Result<Vec<(Name, Attr)>> {
        self.nested_attributes(entries, keep, 0)
    }

    fn nested_attributes(
        &mut self,
        entries: &[AttrEntry],
        keep: fn(&str) -> bool,
        depth: usize,
    ) -> Result<Vec<(Name, Attr)>> {
        let mut attributes = Vec::with_capacity(entries.len());
        for entry in entries {
            if let Some(name) = str::from_utf8(&entry.key).ok().filter(|name| keep(name)) {
                let value: AttrValue = proto::decode(&entry.value)?;
                let attribute = match value.func {
                    // This names an operator and gives its options; it is not a function of the library.
                    Some(function) if name == "_implements" || depth > 0 => self.named_options(function, depth)?,
                    _ => self.attribute(value)?,
                };
                attributes.push((self.intern(name), attribute));
            }
        }
        Ok(attributes)
    }

    fn named_options(&mut self, named: NameAttrList, depth: usize) -> Result<Attr> {
        litemill_ir::ensure!(depth < MAX_DEPTH, "attributes are nested more than {MAX_DEPTH} deep");
        let options = Attrs::from_iter(self.nested_attributes(&named.attr, |_| true, depth + 1)?);
        Ok(Attr::Dict([("name", Attr::Str(named.name.into())), ("options", Attr::Dict(options))].into_iter().collect()))
    }

    fn attribute(&mut self, value: AttrValue) -> Result<Attr> {
        Ok(match value {
            AttrValue { s: Some(text), .. } => Attr::Str(text),
            AttrValue { i: Some(number), .. } => Attr::Int(number),
            AttrValue { f: Some(number), .. } => float(number),
            AttrValue { b: Some(flag), .. } => Attr::Bool(flag),
            AttrValue { r#type: Some(number), .. } => type_attribute(number),
            AttrValue { shape: Some(sizes), .. } => Attr::Shape(shape(&sizes).into()),
            AttrValue { tensor: Some(encoded), .. } => tensor(&encoded)?,
            AttrValue { func: Some(function), .. } => Attr::Symbol(self.require_function(&function.name)),
            AttrValue { placeholder: Some(name), .. } => bail!("the attribute `${name}` is left open"),
            AttrValue { list, .. } => {
                let ListValue { s, i, f, b, r#type, shape: shapes, tensor: tensors, func } = list.unwrap_or_default();
                let plain = (s.into_iter().map(Attr::Str))
                    .chain(i.into_iter().map(Attr::Int))
                    .chain(f.into_iter().map(float))
                    .chain(b.into_iter().map(Attr::Bool))
                    .chain(r#type.into_iter().map(type_attribute))
                    .chain(shapes.iter().map(|sizes| Attr::Shape(shape(sizes).into())))
                    .chain(func.iter().map(|function| Attr::Symbol(self.require_function(&function.name))));
                Attr::List(plain.map(Ok).chain(tensors.iter().map(tensor)).collect::<Result<_>>()?)
            }
        })
    }
}

fn float(number: f32) -> Attr {
    Attr::Float(Float(number.into()))
}

fn type_attribute(number: i32) -> Attr {
    data_type::element(number).map_or_else(|| Attr::Opaque(opaque_name(number)), Attr::Type)
}

fn tensor(encoded: &bytes::Bytes) -> Result<Attr> {
    Ok(Attr::Tensor(proto::constant(&proto::decode(encoded)?)?.into_tensor()?.into()))
}
