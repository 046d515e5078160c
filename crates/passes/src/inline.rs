//! Replaces calls and composites with their bodies.

use litemill_ir::limits::Budget;
use litemill_ir::{Builder, Graph, Mapping, Name, Node, Op, OpKind, Result, Role, Translate, Value, Values};

/// Inlines every `Call` and `Composite`, and drops the internal functions, which nothing then uses.
pub fn inline(graph: &mut Graph) -> Result<()> {
    let has_calls = |body| graph.walk(body).iter().any(|&n| matches!(graph.kind(n), OpKind::Call | OpKind::Composite));
    let callers = graph.functions().iter().filter(|f| f.role != Role::Internal && has_calls(f.body));
    let (callers, bodies): (Vec<Name>, Vec<_>) = callers.map(|function| (function.name.clone(), function.body)).unzip();
    let mut inliner = Inliner { mapping: Mapping::default(), budget: Budget::of(graph, bodies)? };
    callers.iter().try_for_each(|name| inliner.function(graph, name))?;
    // A foreign operator may name a function in its attributes, and a graph with no entry is a library.
    let entries = || graph.functions().iter().filter(|function| function.role != Role::Internal);
    let has_foreign = |body| graph.walk(body).iter().any(|&node| graph.kind(node) == OpKind::Foreign);
    if entries().count() < graph.functions().len()
        && entries().next().is_some()
        && !entries().any(|function| has_foreign(function.body))
    {
        graph.retain_functions(|function| function.role != Role::Internal);
    }
    Ok(())
}

struct Inliner {
    mapping: Mapping,
    budget: Budget,
}

impl Translate for Inliner {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        self.budget.enter(1)?;
        let results = match (b.op(node), b.regions(node)) {
            (Op::Composite(_), &[body]) => self.region(b, body, operands),
            (Op::Call(call), _) => {
                let body = b.function(&call.callee)?.body;
                let callers = std::mem::take(&mut self.mapping);
                let results = self.region(b, body, operands);
                self.mapping = callers;
                results
            }
            _ => self.copy(b, node, operands),
        };
        self.budget.leave();
        results
    }
}
