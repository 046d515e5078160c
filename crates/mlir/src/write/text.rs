//! StableHLO's text, with operators in the generic form, which every release parses.

use itertools::Itertools;
use litemill_ir::{Attr, AttrValue, Attrs, Error, Function, Graph, Name, Region, Result, Tensor, Value};
use litemill_stream::Payload;

use super::{Operation, annotations, is_streamed, operations, replicas};
use crate::NUM_REPLICAS;
use crate::print::{PrintOptions, type_name, word_or_quoted};
use crate::stablehlo::attributes::{CONV, CONV_PARTS, Group};
use crate::stablehlo::{Field, Kind};

pub(super) fn lay_out(g: &Graph) -> Result<Vec<Payload>> {
    let names = vec![String::new(); g.value_capacity()];
    let attributes = replicas(g)?.map(|count| format!("attributes {{{NUM_REPLICAS} = {count} : i32}} "));
    let text = format!("module {}{{", attributes.unwrap_or_default());
    let mut writer = Writer { g, payloads: Vec::new(), text, names, results: 0, arguments: 0 };
    g.functions().iter().try_for_each(|function| writer.function(function))?;
    writer.line(0, "}\n");
    writer.payloads.push(Payload::bytes(writer.text.into()));
    Ok(writer.payloads)
}

struct Writer<'g> {
    g: &'g Graph,
    payloads: Vec<Payload>,
    /// What follows the payloads.
    text: String,
    /// By value.
    names: Vec<String>,
    /// How many names of each kind the current function has used.
    results: usize,
    arguments: usize,
}

impl Writer<'_> {
    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("\n{}{text}", "  ".repeat(depth));
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        (self.results, self.arguments) = (0, 0);
        let annotated = |items: Vec<String>, list: Vec<Attrs>| {
            let dictionary = |at: usize| list.get(at).map(|entries| PrintOptions::default().dictionary(entries));
            items
                .into_iter()
                .enumerate()
                .map(|(at, item)| [item].into_iter().chain(dictionary(at)).join(" "))
                .join(", ")
        };
        let arguments = annotated(self.declare(function.body), annotations(function, "arg_attrs")?);
        let results = self.g.yielded(function.body).iter().map(|&result| type_name(self.g.ty(result))).collect();
        let results = annotated(results, annotations(function, "res_attrs")?);
        self.line(1, &format!("func.func public @{}({arguments}) -> ({results}) {{", word_or_quoted(&function.name)));
        self.body(function.body, 2)?;
        self.line(1, "}");
        Ok(())
    }

    /// Names the arguments of `region`, and gives each with its type.
    fn declare(&mut self, region: Region) -> Vec<String> {
        let g = self.g;
        let declare = |&argument: &Value| {
            self.names[argument.index()] = format!("%arg{}", self.arguments);
            self.arguments += 1;
            format!("{}: {}", self.names[argument.index()], type_name(g.ty(argument)))
        };
        g.arguments(region).iter().map(declare).collect()
    }

    fn body(&mut self, region: Region, depth: usize) -> Result<()> {
        let g = self.g;
        let types = |values: &[Value]| values.iter().map(|&value| type_name(g.ty(value))).join(", ");
        for operation in operations(g, region)? {
            let Operation { layout, operands, results, .. } = operation;
            let dialect = if layout.name == "return" && g.owner(region).is_none() { "func" } else { "stablehlo" };
            let assigned = self.define(results);
            let uses = operands.iter().map(|operand| &self.names[operand.index()]).join(", ");
            self.line(depth, &format!("{assigned}\"{dialect}.{}\"({uses})", layout.name));
            for (at, &inner) in operation.regions.iter().enumerate() {
                self.text += if at == 0 { " ({" } else { ", {" };
                if let arguments @ [_, ..] = &self.declare(inner)[..] {
                    self.line(depth, &format!("^bb0({}):", arguments.join(", ")));
                }
                self.body(inner, depth + 1)?;
                self.line(depth, if at + 1 == operation.regions.len() { "})" } else { "}" });
            }
            match operation.value {
                Some(value) => self.constant(value)?,
                None => self.text += &attributes(&operation)?,
            }
            let [open, close] = if results.len() == 1 { ["", ""] } else { ["(", ")"] };
            self.text += &format!(" : ({}) -> {open}{}{close}", types(operands), types(results));
        }
        Ok(())
    }

    /// Names `results`, and gives what stands before their operator.
    fn define(&mut self, results: &[Value]) -> String {
        let names = (self.results..).zip(results).map(|(number, result)| {
            self.names[result.index()] = format!("%{number}");
            format!("%{number}")
        });
        let names = names.collect_vec();
        self.results += names.len();
        if names.is_empty() { String::new() } else { names.join(", ") + " = " }
    }

    fn constant(&mut self, value: Value) -> Result<()> {
        self.text += " {value = ";
        if is_streamed(self.g, value) {
            self.text += "dense<\"0x";
            let digits = Payload::Digits { value, size: 2 * Payload::of(self.g, value).size() };
            self.payloads.extend([Payload::bytes(std::mem::take(&mut self.text).into()), digits]);
            self.text += &format!("\"> : {}", type_name(self.g.ty(value)));
        } else {
            self.text += &PrintOptions::default().dense(&self.g.evaluate(value)?);
        }
        self.text += "}";
        Ok(())
    }
}

/// A space and a dictionary, unless that is empty.
fn attributes(operation: &Operation) -> Result<String> {
    let present = operation.layout.fields().filter_map(|field| Some((field, operation.get(field.name)?)));
    let mut entries = Vec::new();
    for (field, attr) in present.unique_by(|(field, _)| field.holder()) {
        let spelled = match field.group {
            Some((_, group)) => members(operation, group)?,
            None => spell(field, attr)?,
        };
        entries.push(format!("{} = {spelled}", field.holder()));
    }
    Ok(if entries.is_empty() { String::new() } else { format!(" {{{}}}", entries.join(", ")) })
}

fn spell(field: &Field, attr: &Attr) -> Result<String> {
    let plain = |attr: &Attr| PrintOptions::default().attribute(attr);
    Ok(match (field.kind, attr) {
        (Kind::Ints | Kind::Bools, Attr::List(items)) => {
            let element = if matches!(field.kind, Kind::Ints) { "i64" } else { "i1" };
            let colon = if items.is_empty() { "" } else { ": " };
            format!("array<{element}{colon}{}>", items.iter().map(plain).join(", "))
        }
        (Kind::Rows, _) => plain(&matrix(attr)?.to_attr()),
        (Kind::Choice(choices), _) => {
            format!("#stablehlo<{} {}>", choices.mnemonic, Name::from_attr(attr).unwrap_or_default())
        }
        (Kind::I64, _) => plain(attr) + " : i64",
        _ => plain(attr),
    })
}

/// A list of rows of one length, as the tensor that stores it.
pub(super) fn matrix(attr: &Attr) -> Result<Tensor> {
    let rows = Vec::<Vec<i64>>::from_attr(attr).ok_or_else(|| Error::new("expected a list of rows"))?;
    Ok(Tensor::new(&[rows.len(), rows.first().map_or(2, Vec::len)], rows.concat())?)
}

fn members(operation: &Operation, group: &Group) -> Result<String> {
    let spelled = match operation.attributes {
        Some(attributes) if group.mnemonic == CONV.mnemonic => convolution_axes(attributes)?,
        _ => {
            let member = |field: &Field| {
                let attr = operation.get(field.name).filter(|attr| **attr != Attr::List(Vec::new()))?;
                Some(format!("{} = {}", field.name, PrintOptions::default().attribute(attr)))
            };
            group.members().filter_map(member).join(", ")
        }
    };
    Ok(format!("#stablehlo.{}<{spelled}>", group.mnemonic))
}

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`.
fn convolution_axes(attributes: &Attrs) -> Result<String> {
    let mut text = String::new();
    for ((special, spatial), separator) in CONV_PARTS.into_iter().zip(["x", "->", ""]) {
        let numbers = (0..).map(|number: usize| number.to_string());
        let mut axes = attributes.required::<Vec<usize>>(spatial)?.into_iter().zip(numbers).collect_vec();
        for (letter, name) in special {
            axes.push((attributes.required(name)?, letter.into()));
        }
        text += &format!("[{}]{separator}", axes.into_iter().sorted().map(|(_, label)| label).join(", "));
    }
    Ok(text)
}
