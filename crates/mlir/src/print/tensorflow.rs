//! The text of TensorFlow's dialects, as its own parser needs it.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Attrs, Function, Kind, Name, Node, Region, Type, Value};

use super::Printer;
use super::attribute::{quoted, single, type_name, word_or_quoted};
use crate::spelling::{
    PURE, SAVED_MODEL_SYMBOLS, TFG_CONTROL, TFG_DEVICE, TFG_NAME, TFG_SINK, TFG_SOURCE, TFG_VERSION, is_handle,
};

/// The type of a value. TensorFlow's handles are the elements of scalar tensors.
pub(super) fn value_type(ty: &Type) -> String {
    match &ty.kind {
        Kind::Opaque(name) if is_handle(name) => format!("tensor<{name}>"),
        _ => type_name(ty),
    }
}

/// `attr` with the number types that the operator `op` declares, which the IR does not keep.
pub(super) fn typed(op: &str, key: &str, attr: &Attr) -> Attr {
    let dialect = op.split('.').next().unwrap_or_default();
    let text = |text: String| Attr::Opaque(text.into());
    match attr {
        _ if !matches!(dialect, "tf" | "tf_device" | "tfg" | "tfl" | "builtin") => attr.clone(),
        Attr::Bool(true) if op == "tfl.no_value" => text("unit".into()),
        Attr::Int(_) if matches!(key, "squeeze_dims" | "seed" | "seed2") => attr.clone(),
        Attr::Float(number) => single(number.0).map_or_else(|| attr.clone(), text),
        Attr::Int(number) if (dialect == "tfl" || matches!(key, "n" | "tf.versions")) && dialect != "tf" => {
            i32::try_from(*number).map_or_else(|_| attr.clone(), |number| text(format!("{number} : i32")))
        }
        Attr::Symbol(name) if dialect == "tfg" => text(format!("#tf_type.func<@{}, {{}}>", word_or_quoted(name))),
        Attr::List(sizes) if key.ends_with("SegmentSizes") && sizes.iter().all(|size| matches!(size, Attr::Int(_))) => {
            let sizes = sizes.iter().filter_map(<i64 as litemill_ir::AttrValue>::from_attr).join(", ");
            text(format!("array<i32{}{sizes}>", if sizes.is_empty() { "" } else { ": " }))
        }
        Attr::List(items) => Attr::List(items.iter().map(|item| typed(op, key, item)).collect()),
        Attr::Dict(entries) => {
            Attr::Dict(entries.iter().map(|(name, it)| (name.clone(), typed(op, key, it))).collect())
        }
        _ => attr.clone(),
    }
}

/// What ends a region of the operator `owner`, and whether it has only the generic form.
pub(super) fn terminator(owner: &str) -> (&'static str, bool) {
    match owner.split_once('.') {
        Some(("tf_executor", "graph")) => ("tf_executor.fetch", false),
        Some(("tf_executor", _)) => ("tf_executor.yield", false),
        Some(("tf_device", _)) => ("tf_device.return", false),
        Some(("tf", _)) => ("tf.Yield", true),
        Some(("tfl", _)) => ("tfl.yield", true),
        _ => ("mill.yield", false),
    }
}

impl Printer<'_> {
    /// The module's `tf_saved_model` operations.
    pub(super) fn saved_model_symbols(&mut self) {
        let symbols: Vec<Attrs> = self.g.attributes().optional(SAVED_MODEL_SYMBOLS).ok().flatten().unwrap_or_default();
        for (name, attributes) in symbols.iter().flat_map(Attrs::iter) {
            let attributes = self.options.attribute(attributes);
            self.line(1, &format!("{}() {attributes} : () -> ()", quoted(name.as_bytes())));
        }
    }

    /// The attributes of `op` but for those `left_out`, after a space.
    pub(super) fn foreign_attributes(&self, op: &Foreign, left_out: &[&str]) -> String {
        let own = op.attributes.iter().filter(|(key, _)| !left_out.contains(&&**key));
        let own = own.map(|(key, attr)| (&**key, typed(&op.name, key, attr)));
        self.suffix(own.chain((!op.has_effect).then_some((PURE, Attr::Bool(true)))))
    }

    /// Prints `node` after its results' names, if it has a syntax of its own and the form that this needs.
    pub(super) fn own_syntax(&mut self, node: Node, op: &Foreign, depth: usize) -> bool {
        let g = self.g;
        let &[region] = g.regions(node) else { return false };
        let (operands, arguments) = (g.operands(node), g.arguments(region));
        match &*op.name {
            "tf_executor.graph" | "tf_executor.island" if arguments.is_empty() => {
                self.text += &op.name;
                if !operands.is_empty() {
                    self.text += &format!("({})", self.uses(operands));
                }
                match g.nodes(region).take(3).collect_vec()[..] {
                    [only, _]
                        if op.name.ends_with("island")
                            && op.attributes.is_empty()
                            && g.op(only).get::<Foreign>().is_some_and(|inner| !inner.name.ends_with(".replicate"))
                            && g.results(only) == g.yielded(region) =>
                    {
                        self.text += " wraps ";
                        self.operation(only, depth);
                    }
                    _ => {
                        self.block(region, depth);
                        self.text += &self.foreign_attributes(op, &[]);
                        self.locate(node);
                    }
                }
            }
            "tf_device.replicate" => {
                let count = op.attributes.required::<usize>("n").unwrap_or_default();
                let Some(extra) = operands.len().checked_sub(arguments.len()).filter(|_| count > 1) else {
                    return false;
                };
                let Some((replicated, packed)) = operands.split_at_checked(extra / (count - 1) * count) else {
                    return false;
                };
                self.name_arguments(region);
                let inputs = replicated.chunks(count).map(|group| format!("[{}]", self.uses(group)));
                let inputs = inputs.chain(packed.iter().map(|&value| self.uses(&[value])));
                let inputs = inputs.zip(arguments).map(|(input, &it)| format!("{input} as {}", self.declared(&[it])));
                let inputs = if operands.is_empty() { String::new() } else { format!("({})", inputs.format(", ")) };
                self.text += &format!("{}{inputs}{}", op.name, self.foreign_attributes(op, &[]));
                self.block(region, depth);
                self.locate(node);
            }
            _ => return false,
        }
        true
    }

    fn block(&mut self, region: Region, depth: usize) {
        self.text += " {";
        self.g.nodes(region).for_each(|node| self.node(node, depth + 1));
        self.line(depth, "}");
    }

    /// The nodes of `function`, if it is in the `tfg` dialect.
    pub(super) fn tfg_nodes(&self, function: &Function) -> Option<Region> {
        let [graph, _] = self.g.nodes(function.body).take(3).collect_vec()[..] else { return None };
        let is_graph = self.g.op(graph).get::<Foreign>().is_some_and(|op| &*op.name == "tfg.graph");
        self.g.regions(graph).first().copied().filter(|_| is_graph)
    }

    /// Prints a function that was a `tfg.graph` as one again, and says whether it was.
    pub(super) fn tfg_graph(&mut self, function: &Function, nodes: Region) -> bool {
        let is_closed = self.g.arguments(function.body).is_empty() && self.g.yielded(function.body).is_empty();
        let Some(Attr::Opaque(version)) = function.attributes.get(TFG_VERSION).filter(|_| is_closed) else {
            return false;
        };
        self.line(1, &format!("tfg.graph {version} {{"));
        self.tfg_body(nodes, false);
        self.line(1, "}");
        true
    }

    pub(super) fn tfg_body(&mut self, region: Region, returns: bool) {
        let g = self.g;
        let is_data = |value: &Value| *g.ty(*value) != Type::opaque(TFG_CONTROL);
        let is_sink = |node| g.op(node).get::<Foreign>().is_some_and(|op| *op.name == *TFG_SINK);
        let nodes = g.nodes(region).filter(|&node| !is_sink(node)).map(|it| (it, self.name_results(it))).collect_vec();
        for (node, assigned) in nodes {
            let uses = g.results(node).first().into_iter().flat_map(|&result| g.uses(result));
            let sink = uses.into_iter().find(|usage| usage.slot == 0 && is_sink(usage.node));
            let operands = sink.map_or(g.operands(node), |sink| &g.operands(sink.node)[1..]);
            let (data, controls): (Vec<Value>, Vec<Value>) = operands.iter().copied().partition(is_data);
            let bracketed = |open: &str, text: String, close: &str| match text.is_empty() {
                true => text,
                false => format!("{open}{text}{close}"),
            };
            let inputs = bracketed("(", self.uses(&data), ")");
            let Some(op) = g.op(node).get::<Foreign>() else {
                let named = |(at, control): (usize, &Value)| {
                    format!("{} {{tfg.name = \"control_{at}\"}}", self.uses(&[*control]))
                };
                let controls = bracketed(" [", controls.iter().enumerate().map(named).join(", "), "]");
                if returns {
                    self.line(2, &format!("return{inputs}{controls}{}", bracketed(" : ", self.types(&data), "")));
                }
                continue;
            };
            let kind = if *op.name == *TFG_SOURCE { "NextIteration" } else { op.name.trim_start_matches("tfg.") };
            let mut text = assigned + kind + &inputs;
            text += &bracketed(" [", self.uses(&controls), "]");
            for (word, key) in [("device", TFG_DEVICE), ("name", TFG_NAME)] {
                if let Ok(Some(value)) = op.attributes.optional::<Name>(key) {
                    text += &format!(" {word}({})", quoted(value.as_bytes()));
                }
            }
            text += &self.foreign_attributes(op, &[TFG_DEVICE, TFG_NAME]);
            let results = g.results(node).iter().copied().filter(is_data).collect_vec();
            if !data.is_empty() || !results.is_empty() {
                text += &format!(" : ({}) -> ({})", self.types(&data), self.types(&results));
            }
            self.line(2, &text);
            self.locate(node);
        }
    }

    /// `items` with commas between them, each followed by its dictionary in the list `key` of `attributes`.
    pub(super) fn annotated(&self, items: impl Iterator<Item = String>, attributes: &Attrs, key: &str) -> String {
        let dictionaries: Vec<Attrs> = attributes.optional(key).ok().flatten().unwrap_or_default();
        let entries = |at: usize| dictionaries.get(at).into_iter().flat_map(Attrs::iter);
        items.enumerate().map(|(at, item)| item + &self.suffix(entries(at).map(|(k, v)| (&**k, v.clone())))).join(", ")
    }
}
