//! Checks each operation of each definition, whether or not a model needs it.

use litemill_ir::{Error, Graph, Kind, Name, Node, OpKind, Result, Value, bail, ensure};

use super::library::{Library, Parameter, is_tfr};
use crate::ops::{attr, name};

/// The kinds of each operation's operands and results: `t` a tensor, `l` a list, `a` an attribute and `.` any of them.
const FORMS: &[(&str, &str, &str)] = &[
    ("tfr.cast shape.to_extent_tensor tfr.get_shape", "t", "t"),
    ("tfr.get_element_type", "t", "a"),
    ("tfr.constant arith.constant", "", "a"),
    ("tf.Const", "", "t"),
    ("tfr.constant_tensor", "a", "t"),
    ("tfr.get_element", "la", "t"),
    ("tfr.get_length", "l", "a"),
    ("tfr.equal arith.cmpi arith.cmpf arith.addi arith.subi arith.muli arith.divsi arith.andi arith.ori", "aa", "a"),
    ("arith.addf arith.subf arith.mulf arith.divf", "aa", "a"),
    ("arith.index_cast arith.extsi arith.sitofp arith.extf", "a", "a"),
    ("tfr.quant_act_range", "aaa", "tt"),
    ("tfr.quant_rescale", "tta", "t"),
    ("tfr.quant_raw_data", ".", "."),
    ("tfr.quant_qparam", "t", "tt"),
    ("tfr.quant_scale_factor", "al", "t"),
];

fn kinds(g: &Graph, values: &[Value]) -> String {
    let kind = |&value: &Value| match &g.ty(value).kind {
        Kind::Opaque(name) if name.starts_with("!tfr.tensor_list") => 'l',
        Kind::Opaque(name) if !["!tfr.tensor", "tensor<", "!shape."].iter().any(|it| name.starts_with(it)) => 'a',
        _ => 't',
    };
    values.iter().map(kind).collect()
}

fn kind_of(parameter: &Parameter) -> char {
    match parameter {
        Parameter::Data { is_list: true, .. } => 'l',
        Parameter::Data { .. } => 't',
        Parameter::Attribute { .. } => 'a',
    }
}

fn expect(what: &str, found: &str, wanted: &str) -> Result<()> {
    let spelled = |kinds: &str| {
        let word = |kind| {
            [('t', "tensor"), ('l', "list"), ('a', "attribute")].iter().find(|it| it.0 == kind).map_or("any", |it| it.1)
        };
        kinds.chars().map(word).collect::<Vec<_>>().join(", ")
    };
    let fits = found.len() == wanted.len() && found.chars().zip(wanted.chars()).all(|(a, b)| a == b || b == '.');
    ensure!(fits, "its {what} must be ({}), not ({})", spelled(wanted), spelled(found));
    Ok(())
}

pub(super) fn verify(library: &Library) -> Result<()> {
    let g = library.g;
    let nodes = g.functions().iter().filter(|function| is_tfr(function)).flat_map(|function| g.walk(function.body));
    Error::collect(nodes.filter_map(|node| operation(library, node).err().map(|error| error.at(g.origin(node)))))
}

fn operation(library: &Library, node: Node) -> Result<()> {
    let g = library.g;
    let (operands, results, regions) = (kinds(g, g.operands(node)), kinds(g, g.results(node)), g.regions(node));
    let yields = |count: usize| {
        ensure!(regions.len() == count, "it needs {count} regions");
        regions.iter().try_for_each(|&region| expect("yielded values", &kinds(g, g.yielded(region)), &results))
    };
    match name(g, node) {
        "" if g.kind(node) == OpKind::Yield => Ok(()),
        "tfr.call" => call(library, &attr::<Name>(g, node, "callee")?, &operands, &results),
        "tfr.build_list" if results == "l" => expect("operands", &operands, &"t".repeat(operands.len())),
        "tfr.build_list" => {
            expect("operands", &operands, &"a".repeat(operands.len())).and(expect("results", &results, "a"))
        }
        "scf.if" => expect("operands", &operands, "a").and(yields(2)),
        "scf.for" => {
            expect("operands", &operands, &format!("aaa{results}")).and(yields(1))?;
            expect("region's arguments", &kinds(g, g.arguments(regions[0])), &format!("a{results}"))
        }
        other if other.starts_with("tf.") => expect("operands", &operands, &"t".repeat(operands.len())).and(yields(0)),
        other => match FORMS.iter().find(|(names, ..)| names.split(' ').any(|name| name == other)) {
            Some((_, taken, given)) => expect("operands", &operands, taken).and(expect("results", &results, given)),
            None => bail!("a `tfr.func` can't hold this operation"),
        },
    }
}

fn call(library: &Library, callee: &str, operands: &str, results: &str) -> Result<()> {
    let Some(signature) = library.definition(callee).or(library.declaration(callee)) else {
        ensure!(
            library.operator(callee).is_some(),
            "`@{callee}` is neither defined here nor one of TensorFlow's operators"
        );
        let error = Error::new(format!("nothing names the attribute arguments of `@{callee}`"));
        let help =
            format!("declare `tfr.func @{callee}_(…)`, or give them by name: `tfr.call @{callee}(%x) {{name = 1}}`");
        return if operands.contains('a') { Err(error.help(help)) } else { Ok(()) };
    };
    // Attributes at the end may be left to their defaults.
    let wanted: String = signature.arguments.iter().map(kind_of).collect();
    let given = operands.len().clamp(wanted.trim_end_matches('a').len(), wanted.len());
    let is_declared = library.definition(callee).is_none();
    let promoted = |(at, kind)| if is_declared && kind == 'a' && wanted.get(at..=at) == Some("t") { 't' } else { kind };
    expect("operands", &operands.char_indices().map(promoted).collect::<String>(), &wanted[..given])?;
    expect("results", results, &signature.results.iter().map(kind_of).collect::<String>())
}
