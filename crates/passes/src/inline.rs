//! Replaces calls and composites with their bodies.

use litemill_ir::{Builder, Error, Graph, Mapping, Name, Node, Op, OpKind, Result, Role, Translate, Value, Values};

/// How deeply calls may nest, which is what ends a recursion.
const MAX_DEPTH: usize = 64;

/// How many nodes inlining may copy. Functions that each call the next twice grow exponentially.
const MAX_COPIES: usize = 1 << 21;

/// Inlines every `Call` and `Composite`, and drops the internal functions, which nothing then uses.
pub fn inline(graph: &mut Graph) -> Result<()> {
    let has_calls = |body| graph.walk(body).iter().any(|&n| matches!(graph.kind(n), OpKind::Call | OpKind::Composite));
    let callers = graph.functions().iter().filter(|f| f.role != Role::Internal && has_calls(f.body));
    let callers: Vec<Name> = callers.map(|function| function.name.clone()).collect();
    let mut inliner = Inliner::default();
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

#[derive(Default)]
struct Inliner {
    mapping: Mapping,
    depth: usize,
    copies: usize,
}

impl Translate for Inliner {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        self.copies += usize::from(self.depth > 0);
        if self.copies > MAX_COPIES {
            return Err(Error::new(format!("the model's calls expand to more than {MAX_COPIES} operators"))
                .help("write repeated calls as a loop"));
        }
        match (b.op(node), b.regions(node)) {
            (Op::Composite(_), &[body]) => self.region(b, body, operands),
            (Op::Call(call), _) if self.depth == MAX_DEPTH => {
                Err(Error::new(format!("`{}` is recursive, or calls nest more than {MAX_DEPTH} deep", call.callee))
                    .help("write the recursion as a loop"))
            }
            (Op::Call(call), _) => {
                let body = b.function(&call.callee)?.body;
                let callers = std::mem::take(&mut self.mapping);
                self.depth += 1;
                let results = self.region(b, body, operands);
                self.depth -= 1;
                self.mapping = callers;
                results
            }
            _ => self.copy(b, node, operands),
        }
    }
}
