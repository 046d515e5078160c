//! An operation's own attributes, which newer bytecode stores without their names, in the order of those names.

use itertools::Itertools;
use litemill_ir::{Attr, Error, Name, Result, bail, ensure};

use super::entries::Entries;
use super::stream::Stream;
use super::tables::OperationName;
use crate::stablehlo::{Field, Layout};

/// A name, and whether the attribute may be absent.
type Slot = (&'static str, bool);

/// The layouts that MLIR's own operations have had, with a `?` after each optional name.
const MLIR_LAYOUTS: [(&str, &str); 6] = [
    ("module", "sym_name? sym_visibility?"),
    ("func", "arg_attrs? function_type res_attrs? sym_name sym_visibility?"),
    ("func", "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?"),
    ("call", "callee"),
    ("call", "arg_attrs? callee res_attrs?"),
    ("call", "arg_attrs? callee no_inline? res_attrs?"),
];

/// The layout and the revision of a VHLO operation such as `gather_v2`.
pub(super) fn revision_of(name: &str) -> Result<(&'static Layout, usize)> {
    let known = name.rsplit_once("_v").and_then(|(name, revision)| Some((Layout::of(name)?, revision.parse().ok()?)));
    known.filter(|(layout, revision)| (1..=layout.revisions.len()).contains(revision)).ok_or_else(|| {
        Error::new(format!("`vhlo.{name}` is newer than litemill knows"))
            .help("serialise it for an older version of StableHLO, or update litemill")
    })
}

/// The ways in which the properties of `operation` may be laid out. Their lengths tell them apart.
fn candidates(&OperationName { dialect, name, .. }: &OperationName) -> Result<Vec<Vec<Slot>>> {
    let slots = |fields: &mut dyn Iterator<Item = Slot>| fields.sorted().dedup_by(|a, b| a.0 == b.0).collect_vec();
    Ok(match (dialect, Layout::of(name)) {
        ("vhlo", _) => {
            let (layout, revision) = revision_of(name)?;
            vec![slots(&mut layout.fields_of(revision).map(|field| (field.name, false)))]
        }
        ("stablehlo" | "chlo", Some(layout)) => {
            let slot = |field: &Field| (field.holder(), field.is_optional);
            [1, 2].map(|revision| slots(&mut layout.fields_of(revision).map(slot))).into()
        }
        ("builtin" | "func", _) => {
            let slot = |word: &'static str| (word.trim_end_matches('?'), word.ends_with('?'));
            let layouts = MLIR_LAYOUTS.iter().filter(|layout| layout.0 == name);
            layouts.map(|layout| layout.1.split(' ').map(slot).collect()).collect()
        }
        _ => Vec::new(),
    })
}

pub(super) fn read(entries: &mut Entries, operation: &OperationName, mut stream: Stream) -> Result<Vec<(Name, Attr)>> {
    let OperationName { dialect, name, is_registered } = *operation;
    if dialect == "sdy" {
        // Shardings say nothing about values.
        return Ok(Vec::new());
    } else if !is_registered {
        let Attr::Dict(attributes) = entries.attribute(&mut stream)? else { bail!("properties are no dictionary") };
        return Ok(attributes.iter().cloned().collect());
    }
    let candidates = candidates(operation)?;
    let most = candidates.iter().map(Vec::len).max().unwrap_or(0);
    let mut indices = Vec::new();
    while !stream.is_empty() && indices.len() <= most {
        indices.push(stream.index()?);
    }
    let slots = candidates.into_iter().find(|slots| slots.len() == indices.len());
    ensure!(slots.is_some(), "the properties of `{dialect}.{name}` have an unknown layout; save it as text or as VHLO");
    let present =
        slots.into_iter().flatten().zip(indices).filter_map(|((name, is_optional), index)| match is_optional {
            true => (index & 1 == 1).then_some((name, index >> 1)),
            false => Some((name, index)),
        });
    present.map(|(name, index)| Ok((name.into(), entries.attribute_at(index)?))).collect()
}
