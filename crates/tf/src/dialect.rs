//! What passes on the `tf` dialect need to know of single operators.

use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Attrs, DType, Kind, Result, Shape, Type};

use crate::node_def;
use crate::proto::{AttrEntry, NodeDef};
use crate::registry::OpFacts;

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
    facts(op)?.output_terms().map(|term| (!term.contains(['*', '['])).then_some(1)).sum()
}

/// The attributes of `op`, and those that MLIR text leaves out because the types of its `results` imply them.
pub fn with_derived_attributes(op: &Foreign, results: &[Type]) -> Attrs {
    let element = |ty: &Type| match &ty.kind {
        Kind::Opaque(name) => Attr::Opaque(name.split('<').next().unwrap_or_default().into()),
        _ => Attr::Type(ty.dtype),
    };
    let terms: Vec<&str> = facts(op).into_iter().flat_map(OpFacts::output_terms).collect();
    let lists = terms.iter().filter(|term| term.contains(['*', '['])).count();
    let list_length = results.len().saturating_sub(terms.len() - lists) / lists.max(1);
    let (mut attributes, mut rest) = (op.attributes.clone(), results);
    for term in terms {
        let Some(own) = rest.split_off(..if term.contains(['*', '[']) { list_length } else { 1 }) else { break };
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
