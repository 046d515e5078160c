//! Writes a graph as text that parses back to the same graph.

mod attribute;
mod tensorflow;

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, AttrValue, Attrs, Function, Graph, Name, Node, Op, Origin, Region, Role, Value};

use attribute::quoted;
pub use attribute::type_name;
pub(crate) use attribute::{element_name, sizes, word_or_quoted};
use tensorflow::{terminator, typed, value_type};

use crate::spelling::{INIT, INPUTS, OUTPUTS, SAVED_MODEL_SYMBOLS, default_outputs, is_word, spell};

/// What [`print()`] shows.
#[derive(Debug, Clone, Copy, Default)]
pub struct PrintOptions {
    /// Follow each operator with the source node that it came from.
    pub locations: bool,
    /// Leave out the elements of large constants. The text can then be read, but not parsed.
    pub elide_constants: bool,
}

/// The module as MLIR text.
pub fn print(graph: &Graph, options: PrintOptions) -> String {
    let names = vec![String::new(); graph.value_capacity()];
    let mut printer = Printer { g: graph, options, text: String::new(), names, results: 0, arguments: 0 };
    printer.module();
    printer.text
}

struct Printer<'g> {
    g: &'g Graph,
    options: PrintOptions,
    text: String,
    /// By value.
    names: Vec<String>,
    /// How many names of each kind the current function has used.
    results: usize,
    arguments: usize,
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, text: &str) {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n("  ", depth));
        self.text += text;
    }

    fn module(&mut self) {
        let attributes = self.g.attributes().without(&[SAVED_MODEL_SYMBOLS]);
        let attributes = attributes.iter().map(|(key, attr)| (&**key, typed("builtin.module", key, attr)));
        let attributes = self.suffix(attributes);
        self.text += &format!("module{}{attributes} {{", if attributes.is_empty() { "" } else { " attributes" });
        self.saved_model_symbols();
        for (name, variable) in self.g.variables() {
            let initial = self.suffix(variable.initial.iter().map(|initial| ("initial", initial.to_attr())));
            self.line(1, &format!("mill.variable @{}{initial} : {}", word_or_quoted(name), type_name(&variable.ty)));
        }
        for (name, table) in self.g.tables() {
            let contents = self.suffix([("keys", table.keys.to_attr()), ("values", table.values.to_attr())]);
            self.line(1, &format!("mill.table @{}{contents}", word_or_quoted(name)));
        }
        self.g.functions().iter().for_each(|function| self.function(function));
        self.line(0, "}\n");
    }

    fn function(&mut self, function: &Function) {
        (self.results, self.arguments) = (0, 0);
        let (arguments, results) = (self.g.arguments(function.body), self.g.yielded(function.body));
        self.name_arguments(function.body);
        let tfg_nodes = self.tfg_nodes(function);
        if tfg_nodes.is_some_and(|nodes| self.tfg_graph(function, nodes)) {
            return;
        }
        let mut attributes = function.attributes.without(&["arg_attrs", "res_attrs"]);
        let from_tensorflow = attributes.optional::<Attrs>("tf.entry_function").ok().flatten().unwrap_or_default();
        let is_listed =
            |key, names: &[Name]| from_tensorflow.required::<Name>(key).is_ok_and(|it| *it == names.join(","));
        match &function.role {
            Role::Entry { inputs, outputs } if is_listed("inputs", inputs) && is_listed("outputs", outputs) => {}
            Role::Entry { inputs, outputs } => {
                let is_usable = |name: &Name| is_word(name) && !name.starts_with("arg");
                if inputs.iter().all(is_usable) && inputs.iter().all_unique() {
                    arguments
                        .iter()
                        .zip(inputs)
                        .for_each(|(value, name)| self.names[value.index()] = format!("%{name}"));
                } else if !arguments.iter().zip(inputs).all(|(value, name)| self.names[value.index()][1..] == **name) {
                    attributes = attributes.with(INPUTS, inputs.to_attr());
                }
                if *outputs != default_outputs(results.len()) {
                    attributes = attributes.with(OUTPUTS, outputs.to_attr());
                }
            }
            Role::Init => attributes = attributes.with(INIT, Attr::Bool(true)),
            Role::Internal => {}
        }
        let visibility = if function.is_entry() { "" } else { "private " };
        let name = word_or_quoted(&function.name);
        let declared = arguments.iter().map(|&argument| self.declared(&[argument]));
        let declared = self.annotated(declared, &function.attributes, "arg_attrs");
        let dialect = if tfg_nodes.is_some() { "tfg" } else { "func" };
        self.line(1, &format!("{dialect}.func {visibility}@{name}({declared})"));
        if function.attributes.get("res_attrs").is_some() || tfg_nodes.is_some() {
            let types = results.iter().map(|&result| self.types(&[result]));
            self.text += &format!(" -> ({})", self.annotated(types, &function.attributes, "res_attrs"));
        } else if !results.is_empty() {
            self.text += &format!(" -> {}", self.result_types(results));
        }
        if !attributes.is_empty() {
            self.text += &format!(" attributes {}", self.options.dictionary(&attributes));
        }
        self.text += " {";
        match tfg_nodes {
            Some(nodes) => self.tfg_body(nodes, true),
            None => self.g.nodes(function.body).for_each(|node| self.node(node, 2)),
        }
        self.line(1, "}");
    }

    fn name_arguments(&mut self, region: Region) {
        for argument in self.g.arguments(region) {
            self.names[argument.index()] = format!("%arg{}", self.arguments);
            self.arguments += 1;
        }
    }

    /// Names the results of `node`, and gives what stands before its name.
    fn name_results(&mut self, node: Node) -> String {
        let (results, name) = (self.g.results(node), format!("%{}", self.results));
        self.results += usize::from(!results.is_empty());
        for (index, result) in results.iter().enumerate() {
            self.names[result.index()] = if results.len() == 1 { name.clone() } else { format!("{name}#{index}") };
        }
        match results.len() {
            0 => String::new(),
            1 => format!("{name} = "),
            count => format!("{name}:{count} = "),
        }
    }

    fn node(&mut self, node: Node, depth: usize) {
        let assigned = self.name_results(node);
        self.line(depth, &assigned);
        self.operation(node, depth);
    }

    /// All of `node` but the names of its results.
    fn operation(&mut self, node: Node, depth: usize) {
        let g = self.g;
        if g.op(node).get::<Foreign>().is_some_and(|op| self.own_syntax(node, op, depth)) {
            return;
        }
        let (operands, results) = (g.operands(node), g.results(node));
        let uses = self.uses(operands);
        let signature =
            |printer: &Self| format!(" : ({}) -> {}", printer.types(operands), printer.result_types(results));
        let (head, tail) = match g.op(node) {
            Op::Const(op) => (format!("mill.const {}", self.options.dense(&op.value)), String::new()),
            Op::Yield(_) => {
                let owner = g.parent(node).and_then(|region| g.owner(region));
                let dialect_of = |owner| g.op(owner).get::<Foreign>().map_or("", |op| &*op.name);
                match owner.map(dialect_of).map_or(("return", false), terminator) {
                    (name, true) => (format!("\"{name}\"({uses})"), signature(self)),
                    (name, false) if uses.is_empty() => (name.into(), uses),
                    (name, false) => (name.into(), format!(" {uses} : {}", self.types(operands))),
                }
            }
            Op::Call(op) => (format!("func.call @{}({uses})", word_or_quoted(&op.callee)), signature(self)),
            Op::Foreign(op) => {
                (format!("{}({uses})", quoted(op.name.as_bytes())), self.foreign_attributes(op, &[]) + &signature(self))
            }
            op => {
                let (name, attributes) = spell(op);
                let types = if results.is_empty() { String::new() } else { format!(" : {}", self.types(results)) };
                (format!("mill.{name}({uses})"), self.suffix(attributes) + &types)
            }
        };
        self.text += &head;
        self.regions(g.regions(node), depth);
        self.text += &tail;
        self.locate(node);
    }

    fn locate(&mut self, node: Node) {
        if self.options.locations {
            self.text += &location(self.g.origin(node));
        }
    }

    fn uses(&self, values: &[Value]) -> String {
        values.iter().map(|value| &self.names[value.index()]).join(", ")
    }

    fn regions(&mut self, regions: &[Region], depth: usize) {
        for (index, &region) in regions.iter().enumerate() {
            self.text += if index == 0 { " ({" } else { ", {" };
            self.name_arguments(region);
            if let arguments @ [_, ..] = self.g.arguments(region) {
                self.line(depth, &format!("^bb0({}):", self.declared(arguments)));
            }
            self.g.nodes(region).for_each(|node| self.node(node, depth + 1));
            self.line(depth, if index + 1 == regions.len() { "})" } else { "}" });
        }
    }

    /// A space and a dictionary, unless that is empty.
    fn suffix<'n>(&self, attributes: impl IntoIterator<Item = (&'n str, Attr)>) -> String {
        let attributes: Attrs = attributes.into_iter().collect();
        if attributes.is_empty() { String::new() } else { format!(" {}", self.options.dictionary(&attributes)) }
    }

    fn declared(&self, arguments: &[Value]) -> String {
        arguments.iter().map(|&it| format!("{}: {}", self.names[it.index()], value_type(self.g.ty(it)))).join(", ")
    }

    fn types(&self, values: &[Value]) -> String {
        values.iter().map(|&value| value_type(self.g.ty(value))).join(", ")
    }

    fn result_types(&self, values: &[Value]) -> String {
        let types = self.types(values);
        if values.len() == 1 && !types.starts_with('(') { types } else { format!("({types})") }
    }
}

fn location(origin: &Origin) -> String {
    let name = origin.function().map_or(origin.name().into(), |function| format!("{}@{function}", origin.name()));
    match origin.op() {
        _ if name.is_empty() => String::new(),
        "" => format!(" loc({})", quoted(name.as_bytes())),
        op => format!(" loc(fused[{}, {}])", quoted(format!("{op}:").as_bytes()), quoted(name.as_bytes())),
    }
}
