//! What passes on the `tf` dialect need to know of single operators.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Attrs, DType, Kind, Result, Shape, Tensor, Type, bail};

pub use crate::import::unordered::{Tap, Unordered, structure};
use crate::node_def;
use crate::proto::{self, AttrEntry, Described, NodeDef, TensorProto};
use crate::registry::OpFacts;
use crate::restore::Resource;

/// The attributes that mark a node for a device. The importer keeps them, unlike TensorFlow's other notes.
pub const DEVICE_MARKS: [&str; 4] =
    ["_tpu_replicate", "_replication_info", "_xla_compile_device_type", "_xla_outside_compilation"];

fn facts(op: &Foreign) -> Option<OpFacts<'static>> {
    OpFacts::builtin(op.name.strip_prefix("tf.")?)
}

/// Whether TensorFlow registers `op` as having state, if it is one of its own.
pub fn is_stateful(op: &Foreign) -> Option<bool> {
    facts(op).map(OpFacts::is_stateful)
}

/// How many results `op` has, if that is known and depends on no attribute.
pub fn result_count(op: &Foreign) -> Option<usize> {
    facts(op)?.output_terms().map(|term| (!is_list(term)).then_some(1)).sum()
}

/// The attributes of `op`, and those that MLIR text leaves out because the types of its operands and results imply them.
pub fn with_derived_attributes(op: &Foreign, operands: &[Type], results: &[Type]) -> Attrs {
    let Some(facts) = facts(op) else { return op.attributes.clone() };
    let attributes = derive(op.attributes.clone(), &facts.output_terms().collect_vec(), results);
    let inputs = facts.input_terms().collect_vec();
    // Several lists may differ in length.
    let lengths = inputs.iter().filter(|term| is_list(term)).map(|term| term.rsplit('*').next());
    if lengths.unique().count() > 1 { attributes } else { derive(attributes, &inputs, operands) }
}

fn is_list(term: &str) -> bool {
    term.contains(['*', '['])
}

/// Adds to `attributes` those that `terms` name, from the `types` that these describe.
fn derive(mut attributes: Attrs, terms: &[&str], mut types: &[Type]) -> Attrs {
    let lists = terms.iter().filter(|term| is_list(term)).count();
    let list_length = types.len().saturating_sub(terms.len() - lists) / lists.max(1);
    for &term in terms {
        let Some(own) = types.split_off(..if is_list(term) { list_length } else { 1 }) else { break };
        let derived = match (term.strip_suffix("[]"), term.split_once('*')) {
            (Some(list), _) => vec![(list, Some(Attr::List(own.iter().map(element).collect())))],
            (_, Some((kind, count))) => {
                vec![(kind, own.first().map(element)), (count, Some(Attr::Int(own.len() as i64)))]
            }
            _ => vec![(term, own.first().map(element))],
        };
        for (name, attr) in derived {
            if let Some(attr) = attr.filter(|_| name.parse::<i64>().is_err() && attributes.get(name).is_none()) {
                attributes = attributes.with(name, attr);
            }
        }
    }
    attributes
}

/// The attribute that names the elements of `ty`: `!tf_type.qint8` for a `tensor<2x!tf_type.qint8>`.
fn element(ty: &Type) -> Attr {
    let Kind::Opaque(name) = &ty.kind else { return Attr::Type(ty.dtype) };
    let name = name.find('!').map_or(&**name, |start| &name[start..]);
    Attr::Opaque(name.split(['<', '>']).next().unwrap_or_default().into())
}

/// The tensor of a `#tf_type<tensor_proto : "0x…">`, which is how MLIR holds constants of TensorFlow's own types.
pub fn mangled_tensor(attribute: &str) -> Result<Tensor> {
    let bytes = attribute.split('"').nth(1).and_then(|digits| hex::decode(digits.strip_prefix("0x")?).ok());
    let Some(text) = bytes.as_deref().and_then(|bytes| bytes.strip_prefix(b"tftensor$")) else {
        bail!("its value is not a tensor that litemill can read");
    };
    let binary = proto::text::to_binary(text, TensorProto::schema())?;
    proto::constant(&proto::decode(&binary.into())?)?.into_tensor()
}

/// Whether `op` gives the handle of a table.
pub fn is_table(op: &Foreign) -> bool {
    Resource::of(op.name.trim_start_matches("tf.")) == Some(Resource::Table)
}

/// Marks an operator that was made without the attributes that name its operands' types. It can be lowered, not kept.
pub const LACKS_TYPES: &str = "_lacks_types";

/// The names of TensorFlow's own operators, sorted.
pub fn operator_names() -> impl Iterator<Item = &'static str> {
    OpFacts::builtin_names()
}

/// The result types that the registry gives `op` on operands of `dtype`. An unknown operator has `count` like those.
pub fn result_types(op: &Foreign, dtype: DType, count: usize) -> Result<Vec<Type>> {
    let Some(facts) = facts(op) else { return Ok(vec![Type::tensor(dtype, Shape::Unranked); count]) };
    let implied = ["T", "Tparams"].map(|name| (name.into(), Attr::Type(dtype)));
    let attributes = implied.iter().chain(op.attributes.iter()).filter(|(_, it)| !matches!(it, Attr::Tensor(_)));
    let attr = attributes.filter_map(|(name, it)| Some(AttrEntry::new(name, &node_def::value(it)?))).collect();
    let node = NodeDef { name: op.name.to_string(), attr, ..NodeDef::default() };
    Ok(facts.outputs(&node)?.into_iter().map(crate::import::value_type).collect())
}
