//! What is known of an op apart from its meaning: its outputs, and whether it has state.
//!
//! `ops.tsv` holds this for TensorFlow's own ops; `tools/derive_tf_ops.py` writes it and describes its columns.

use std::cmp::Ordering;

use litemill_ir::{Error, Result};
use smallvec::SmallVec;

use crate::proto::{NodeDef, OpDef};

const TABLE: &str = include_str!("ops.tsv");
const MAX_OUTPUTS: usize = 1 << 16;

/// One row of the table.
#[derive(Debug, Clone, Copy)]
pub struct OpFacts<'a> {
    state: &'a str,
    references: &'a str,
    outputs: &'a str,
    defaults: &'a str,
    inputs: &'a str,
}

/// The `DataType` numbers of a node's results.
pub type Outputs = SmallVec<[i32; 4]>;

impl<'a> OpFacts<'a> {
    /// Finds one of TensorFlow's own ops, by bisecting the text of the table.
    pub fn builtin(op: &str) -> Option<OpFacts<'static>> {
        let mut rows = TABLE;
        while !rows.is_empty() {
            let start = rows[..rows.len() / 2].rfind('\n').map_or(0, |end| end + 1);
            let (row, after) = rows[start..].split_once('\n')?;
            let (name, columns) = row.split_once('\t').unwrap_or((row, ""));
            rows = match op.cmp(name) {
                Ordering::Less => &rows[..start],
                Ordering::Equal => return Some(OpFacts::parse(columns)),
                Ordering::Greater => after,
            };
        }
        None
    }

    pub fn builtin_names() -> impl Iterator<Item = &'static str> {
        TABLE.lines().filter_map(|row| row.split('\t').next())
    }

    /// Reads the columns that follow the name.
    pub fn parse(columns: &'a str) -> Self {
        let mut columns = columns.split('\t');
        let [state, references, outputs, defaults, inputs] =
            std::array::from_fn(|_| columns.next().unwrap_or_default());
        Self { state, references, outputs, defaults, inputs }
    }

    /// Whether running the op reads or changes anything but its operands and results.
    pub fn is_stateful(self) -> bool {
        !self.state.is_empty() || !self.references.is_empty()
    }

    pub fn has_outputs(self) -> bool {
        !self.outputs.is_empty()
    }

    /// How each output's type is given: as `T`, `T*N`, `T[]` or a number.
    pub fn output_terms(self) -> impl Iterator<Item = &'a str> {
        pairs(self.outputs).map(|(_, description)| description.trim_start_matches('&'))
    }

    /// How each input's type is given, unless the outputs name the same attributes.
    pub fn input_terms(self) -> impl Iterator<Item = &'a str> {
        self.inputs.split_whitespace()
    }

    /// Whether the first output is a reference.
    pub fn gives_reference(self) -> bool {
        pairs(self.outputs).next().is_some_and(|(_, description)| description.starts_with('&'))
    }

    /// Whether the input at `position` takes a reference variable itself, and not its value.
    pub fn takes_reference(self, position: usize) -> bool {
        !self.references.is_empty() && self.references.split(' ').any(|listed| listed.parse() == Ok(position))
    }

    pub fn outputs(self, node: &NodeDef) -> Result<Outputs> {
        let mut outputs = Outputs::new();
        for (_, description) in pairs(self.outputs) {
            self.push_outputs(description, node, &mut outputs)?;
        }
        Ok(outputs)
    }

    /// How many results of `node` come before its output `name`.
    pub fn position(self, name: &str, node: &NodeDef) -> Result<usize> {
        if self.outputs.strip_prefix(name).is_some_and(|rest| rest.starts_with('=')) {
            return Ok(0);
        }
        let mut before = Outputs::new();
        for (output, description) in pairs(self.outputs) {
            if output == name {
                return Ok(before.len());
            }
            self.push_outputs(description, node, &mut before)?;
        }
        Err(Error::new(format!("the node `{}` has no output `{name}`", node.name)))
    }

    /// The name of the output that holds result `index` of `node`, and the result's position in it.
    pub fn output_at(self, index: usize, node: &NodeDef) -> Result<(&'a str, usize)> {
        let mut results = Outputs::new();
        for (output, description) in pairs(self.outputs) {
            let before = results.len();
            self.push_outputs(description, node, &mut results)?;
            if index < results.len() {
                return Ok((output, index - before));
            }
        }
        Err(Error::new(format!("the node `{}` has no output {index}", node.name)))
    }

    fn push_outputs(self, description: &str, node: &NodeDef, outputs: &mut Outputs) -> Result<()> {
        let description = description.trim_start_matches('&');
        if let Some(name) = description.strip_suffix("[]") {
            let list = node.attribute(name)?.and_then(|value| value.list);
            outputs.extend(list.iter().flat_map(|list| &list.r#type).copied());
            return Ok(());
        }
        let (kind, count) = description.split_once('*').unwrap_or((description, "1"));
        let count = usize::try_from(self.number(count, node)?).ok().filter(|&count| count <= MAX_OUTPUTS);
        let count = count.ok_or_else(|| Error::new(format!("`{}` has more than {MAX_OUTPUTS} outputs", node.name)))?;
        outputs.extend(std::iter::repeat_n(self.number(kind, node)? as i32, count));
        Ok(())
    }

    /// A number that is spelled out, or the value of the attribute that `term` names.
    fn number(self, term: &str, node: &NodeDef) -> Result<i64> {
        if let Ok(number) = term.parse() {
            return Ok(number);
        }
        let given = node.attribute(term)?.and_then(|value| value.r#type.map(i64::from).or(value.i));
        given
            .or_else(|| pairs(self.defaults).find(|&(name, _)| name == term)?.1.parse().ok())
            .ok_or_else(|| Error::new(format!("the node `{}` lacks the attribute `{term}`", node.name)))
    }
}

fn pairs(column: &str) -> impl Iterator<Item = (&str, &str)> {
    column.split(' ').filter_map(|pair| pair.split_once('='))
}

/// The columns for an op or a function that a model defines itself.
pub fn columns(op: &OpDef) -> String {
    let outputs = op.output_arg.iter().map(|arg| {
        let kind = if arg.type_attr.is_empty() { arg.r#type.to_string() } else { arg.type_attr.clone() };
        match (&*arg.type_list_attr, &*arg.number_attr) {
            ("", "") => format!("{}={kind} ", arg.name),
            ("", count) => format!("{}={kind}*{count} ", arg.name),
            (list, _) => format!("{}={list}[] ", arg.name),
        }
    });
    let defaults = op.attr.iter().filter_map(|attr| {
        let value = attr.default_value.as_ref()?;
        Some(format!("{}={} ", attr.name, value.r#type.map(i64::from).or(value.i)?))
    });
    let state = if op.is_stateful { "stateful" } else { "" };
    format!("{state}\t\t{}\t{}", outputs.collect::<String>(), defaults.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{AttrEntry, AttrValue};

    #[test]
    fn every_row_is_found() {
        for row in TABLE.lines() {
            assert!(OpFacts::builtin(row.split('\t').next().unwrap()).is_some(), "{row}");
        }
        assert!(["", "Conv2", "~"].iter().all(|op| OpFacts::builtin(op).is_none()));
    }

    #[test]
    fn outputs_follow_attributes_and_their_defaults() {
        let attr = vec![
            AttrEntry::new("T", &AttrValue { r#type: Some(2), ..Default::default() }),
            AttrEntry::new("num_split", &AttrValue { i: Some(3), ..Default::default() }),
        ];
        let node = NodeDef { attr, ..Default::default() };
        let types = |op| -> Vec<_> { OpFacts::builtin(op).unwrap().outputs(&node).unwrap().to_vec() };
        assert_eq!(types("TopKV2"), [2, 3]);
        assert_eq!(types("Split"), [2, 2, 2]);
        assert_eq!(OpFacts::builtin("SparseSplit").unwrap().position("output_shape", &node).unwrap(), 6);
    }
}
