//! Branches and loops, whose regions become functions. What a region captures becomes further arguments.

use itertools::Itertools;
use litemill_ir::{Attr, AttrValue, Attrs, Graph, Node, Region, Result, Value};
use rustc_hash::FxHashSet;

use super::wire::Message;
use super::writer::{Scope, Writer, is_constant, is_large_constant, type_attr, type_number};

/// What the functions of `node` must be handed: values from outside, and large constants, which the main graph holds.
fn handed(g: &Graph, node: Node) -> Vec<Value> {
    let inner = g.regions(node).iter().flat_map(|&region| g.walk(region)).collect_vec();
    let regions: FxHashSet<Region> = inner.iter().filter_map(|&node| g.parent(node)).collect();
    let is_handed = |&value: &Value| match g.is_const(value) {
        true => is_large_constant(g, value),
        false => !g.region_of(value).is_some_and(|region| regions.contains(&region)),
    };
    let users = inner.iter().filter(|&&node| !is_constant(g, node));
    users.flat_map(|&node| g.operands(node)).copied().filter(is_handed).unique().collect()
}

impl Writer<'_> {
    pub(super) fn branch(&mut self, scope: &mut Scope, node: Node) -> Result<()> {
        let (g, handed) = (self.g, handed(self.g, node));
        let attributes = Attrs::from_iter([
            ("Tcond", type_attr(g.ty(g.operands(node)[0]))),
            ("Tin", self.types(&handed)),
            ("Tout", self.types(g.results(node))),
            ("output_shapes", self.shapes(g.results(node))),
            ("then_branch", self.function("then", g.regions(node)[0], &handed, &[])?),
            ("else_branch", self.function("else", g.regions(node)[1], &handed, &[])?),
        ]);
        let op = if g.has_effect(node) { "If" } else { "StatelessIf" };
        self.operator(scope, node, op, &[g.operands(node), &handed].concat(), &attributes)
    }

    pub(super) fn while_loop(&mut self, scope: &mut Scope, node: Node) -> Result<()> {
        let (g, handed) = (self.g, handed(self.g, node));
        let [test, body] = [0, 1].map(|at| g.regions(node)[at]);
        let carried = [g.arguments(body), &handed].concat();
        let attributes = Attrs::from_iter([
            ("T", self.types(&carried)),
            ("output_shapes", self.shapes(&carried)),
            ("cond", self.function("test", test, &handed, &[])?),
            ("body", self.function("body", body, &handed, &handed)?),
        ]);
        let op = if g.has_effect(node) { "While" } else { "StatelessWhile" };
        self.operator(scope, node, op, &[g.operands(node), &handed].concat(), &attributes)
    }

    fn shapes(&self, values: &[Value]) -> Attr {
        Attr::List(values.iter().map(|&value| self.g.shape(value).to_attr()).collect())
    }

    /// Adds `region` to the library. It takes `handed` after its own arguments, and gives `passed_on` after its results.
    fn function(&mut self, role: &str, region: Region, handed: &[Value], passed_on: &[Value]) -> Result<Attr> {
        let (g, name) = (self.g, self.names.fresh(&format!("litemill_{role}")));
        let declared =
            |name: &str, value| type_number(g.ty(value)).map(|ty| Message::default().text(1, name).number(3, ty));
        let pair = |key: &str, value: &str| Message::default().text(1, key).text(2, value);
        let mut scope = Scope { is_function: true, ..Scope::default() };
        let mut signature = Message::default().text(1, &name);
        for &value in g.arguments(region).iter().chain(handed) {
            let argument = self.names.fresh("argument");
            signature.push(2, declared(&argument, value)?);
            scope.tensors.insert(value, argument);
        }
        self.region(&mut scope, region)?;
        let results = [g.yielded(region), passed_on].concat();
        for (&value, source) in results.iter().zip(self.inputs(&mut scope, &results)?) {
            let result = self.names.fresh("result");
            signature.push(3, declared(&result, value)?);
            scope.message.push(4, pair(&result, &source));
        }
        if let Some(last) = &scope.last_effect {
            // `is_stateful`, and a control output, without which TensorFlow would prune the effects.
            signature = signature.number(17, 1).text(20, "effects");
            scope.message.push(6, pair("effects", last));
        }
        self.library.push(1, scope.message.nested(1, signature));
        Ok(Attr::Symbol(name.into()))
    }
}
