//! Builds a region's nodes again elsewhere, inferring afresh. Inlining, lowering and unrolling all work this way.

use rustc_hash::FxHashMap;

use super::{Builder, LoopPart};
use crate::{Graph, Node, Op, OpKind, Region, Result, Value, Values, ensure};

/// The new value for each old one. A value from outside the translated region stands for itself.
#[derive(Default)]
pub struct Mapping(FxHashMap<Value, Value>);

impl Mapping {
    pub fn get(&self, old: Value) -> Value {
        self.0.get(&old).copied().unwrap_or(old)
    }

    pub fn get_all(&self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.get(value)).collect()
    }

    pub fn insert_all(&mut self, old: &[Value], new: &[Value]) {
        self.0.extend(old.iter().copied().zip(new.iter().copied()));
    }
}

/// A way to rebuild nodes. The provided methods copy them, and an implementation changes [`node`](Self::node).
pub trait Translate: Sized {
    fn mapping(&mut self) -> &mut Mapping;

    /// Builds what `node` becomes, given what its operands became. It must give at least as many results.
    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        self.copy(b, node, operands)
    }

    /// Builds the nodes of `region` at `b`, on `arguments`, and gives what it yields.
    fn region(&mut self, b: &mut Builder, region: Region, arguments: &[Value]) -> Result<Values> {
        let parameters = b.arguments(region);
        ensure!(
            parameters.len() == arguments.len(),
            "expected {} arguments, found {}",
            parameters.len(),
            arguments.len()
        );
        self.mapping().insert_all(parameters, arguments);
        let mut inner = b.reborrow();
        let mut cursor = inner.first(region);
        while let Some(node) = cursor.filter(|&node| inner.kind(node) != OpKind::Yield) {
            let operands = self.mapping().get_all(inner.operands(node));
            inner.set_origin(inner.origin(node).clone());
            let results = self.node(&mut inner, node, &operands).map_err(|error| error.at(inner.origin(node)))?;
            let old = inner.results(node);
            ensure!(results.len() >= old.len(), "expected {} results, found {}", old.len(), results.len());
            self.mapping().insert_all(old, &results);
            cursor = inner.next(node);
        }
        Ok(self.mapping().get_all(b.yielded(region)))
    }

    /// Builds `node` itself again, and translates its regions.
    fn copy(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        let regions = b.regions(node).to_vec();
        match (b.op(node).clone(), &regions[..]) {
            (Op::Const(constant), _) => Ok([b.tensor(constant.value)].into_iter().collect()),
            (Op::If(_), &[then, otherwise]) => {
                b.if_else(operands[0], |b, holds| self.region(b, if holds { then } else { otherwise }, &[]))
            }
            (Op::While(_), &[test, body]) => b.loop_from_parts(operands, |b, part, carried| {
                self.region(b, if part == LoopPart::Test { test } else { body }, carried)
            }),
            (op @ Op::Composite(_), &[body]) => {
                let types: Vec<_> = operands.iter().map(|&operand| b.ty(operand).clone()).collect();
                let body = b.new_region(types, |b, arguments| self.region(b, body, arguments))?;
                let copy = b.node(op, operands, &[body])?;
                Ok(b.results(copy).into())
            }
            (Op::Foreign(op), _) => {
                let mut copy_region = |&region: &Region| {
                    let types = b.general_types(b.arguments(region));
                    b.new_region(types, |b, arguments| self.region(b, region, arguments))
                };
                let regions = regions.iter().map(&mut copy_region).collect::<Result<Vec<_>>>()?;
                let copy = b.foreign(op, operands, &regions, b.general_types(b.results(node)));
                Ok(b.results(copy).into())
            }
            (op @ (Op::ListGet(_) | Op::ListStack(_) | Op::ListConcat(_)), _) if b.ty(operands[0]).is_unset_list() => {
                // The writes that told the elements' shape may have been dropped as never happening.
                let (results, known) = (b.apply_many(op, operands)?, b.general_types(b.results(node)));
                b.graph.assume_type(results[0], &known[0]);
                Ok(results)
            }
            (op, _) => b.apply_many(op, operands),
        }
    }

    /// Gives the function `name` a body that is the translation of the one that it has.
    fn function(&mut self, graph: &mut Graph, name: &str) -> Result<()> {
        let old = graph.function(name)?.body;
        let body = self.detached(graph, old)?;
        graph.replace_body(name, body)
    }

    /// The translation of a function's `body`, as a region that nothing owns yet.
    fn detached(&mut self, graph: &mut Graph, body: Region) -> Result<Region> {
        let types: Vec<_> = graph.arguments(body).iter().map(|&argument| graph.ty(argument).clone()).collect();
        Builder::at_end(graph, body).new_region(types, |b, arguments| self.region(b, body, arguments))
    }
}

/// Copies nodes as they are.
#[derive(Default)]
pub struct Copier(Mapping);

impl Translate for Copier {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.0
    }
}

impl Builder<'_> {
    /// Copies the nodes of `region` here, on `arguments`, and gives what it yields.
    pub fn inline(&mut self, region: Region, arguments: &[Value]) -> Result<Values> {
        Copier::default().region(self, region, arguments)
    }
}

impl Graph {
    /// The types of `values` without their symbols, as they hold for another run of the same nodes.
    pub fn general_types(&self, values: &[Value]) -> Vec<crate::Type> {
        values.iter().map(|&value| self.ty(value).without_symbols()).collect()
    }
}
