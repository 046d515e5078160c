//! StableHLO, with CHLO and MHLO: their operators' layouts, and the one form that all their spellings are read into.

pub mod attributes;
mod layouts;
mod quantized;
pub(crate) mod syntax;

use litemill_ir::{Attr, AttrValue, DType, Name, Result, Tensor, ensure};

pub use layouts::{Field, Kind, Layout, Version};
pub use quantized::Quantized;

use crate::syntax::Operation;

/// A list that is written as a tensor may have this many elements.
const MAX_LIST: usize = 1 << 16;

/// The name of a StableHLO or CHLO operator without its dialect.
pub fn bare_name(name: &str) -> Option<&str> {
    name.strip_prefix("stablehlo.").or_else(|| name.strip_prefix("chlo."))
}

/// Gives an MHLO operator StableHLO's name, and the attributes of either the form that [`Layout`] describes.
pub(crate) fn normalise(operation: &mut Operation) -> Result<()> {
    if let Some(name) = operation.name.strip_prefix("mhlo.") {
        operation.name = format!("stablehlo.{name}");
    }
    match bare_name(&operation.name).and_then(Layout::of) {
        Some(layout) => flatten(layout, &mut operation.attributes),
        None => Ok(()),
    }
}

pub(crate) fn flatten(layout: &Layout, attributes: &mut Vec<(Name, Attr)>) -> Result<()> {
    for (name, attr) in std::mem::take(attributes) {
        match attr {
            Attr::Dict(members) if layout.fields().any(|field| field.group.is_some() && field.holder() == &*name) => {
                attributes.extend(members.iter().cloned());
            }
            attr => attributes.push((name, attr)),
        }
    }
    for (name, attr) in attributes {
        if let Some(field) = layout.fields().find(|field| field.name == &**name) {
            normalise_value(field.kind, attr).map_err(|error| error.context(name))?;
        }
    }
    Ok(())
}

fn normalise_value(kind: Kind, attr: &mut Attr) -> Result<()> {
    match (kind, &mut *attr) {
        (Kind::Ints | Kind::Bools | Kind::Rows, Attr::Tensor(tensor)) => *attr = listed(tensor, kind)?,
        (Kind::Bools, Attr::Int(number)) => *attr = Attr::Bool(*number != 0),
        (Kind::Symbol | Kind::Symbols, Attr::Str(_)) => {
            *attr = Attr::Symbol(Name::from_attr(attr).unwrap_or_default());
        }
        (Kind::Bools | Kind::Symbols, Attr::List(items)) => {
            items.iter_mut().try_for_each(|item| normalise_value(kind, item))?;
        }
        _ => {}
    }
    Ok(())
}

fn listed(tensor: &Tensor, kind: Kind) -> Result<Attr> {
    ensure!(tensor.len() <= MAX_LIST, "it has more than {MAX_LIST} elements");
    let item = |number: i64| if tensor.dtype() == DType::Bool { Attr::Bool(number != 0) } else { Attr::Int(number) };
    let items: Vec<Attr> = tensor.to_i64s()?.into_iter().map(item).collect();
    Ok(Attr::List(match (kind, tensor.shape()) {
        (Kind::Rows, &[_, width]) if width > 0 => items.chunks(width).map(|row| Attr::List(row.into())).collect(),
        _ => items,
    }))
}
