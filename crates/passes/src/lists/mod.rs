//! Turns lists into tensors, since LiteRT has none.
//!
//! Lists that meet in a loop's value or a branch's result form a family, which shares one layout.
//! `plan` picks the layouts, and `storage` builds each list operator for them.

mod plan;
mod rules;
mod storage;
mod trips;

use litemill_ir::ops::*;
use litemill_ir::{Builder, Graph, LoopPart, Mapping, Node, Region, Result, Translate, Value, Values};
use rustc_hash::FxHashMap;

use plan::Plan;
pub use rules::RULES;
use storage::Stored;

/// Replaces every list of every function with tensors.
pub fn lower(graph: &mut Graph) -> Result<()> {
    let has_lists = |g: &Graph, body| g.walk(body).into_iter().any(|node| g.takes_lists(node));
    for function in graph.functions().to_vec() {
        if has_lists(graph, function.body) {
            sink_new_lists(graph, function.body)?;
            let plan = Plan::of(graph, function.body)?;
            let mut lowering = Lowering { plan, mapping: Mapping::default(), sizes: FxHashMap::default() };
            lowering.function(graph, &function.name)?;
            graph.erase_all_dead();
        }
    }
    Ok(())
}

fn is_list(g: &Graph, value: Value) -> bool {
    g.ty(value).length().is_some()
}

/// Gives each user of a new list one of its own, made just before it, where most is known of the elements' sizes.
fn sink_new_lists(graph: &mut Graph, body: Region) -> Result<()> {
    for node in graph.walk(body) {
        for slot in 0..graph.operands(node).len() {
            let Some((new, [element_shape, length])) = graph.def::<ListNew>(graph.operands(node)[slot]) else {
                continue;
            };
            let (new, resized) = (new.clone(), graph.get::<ListResize>(node).map(|(_, [_, length])| length));
            let list = Builder::before(graph, node).apply(new, &[element_shape, resized.unwrap_or(length)])?;
            match resized {
                Some(_) => graph.replace_uses(graph.results(node)[0], list),
                None => graph.set_operand(node, slot, list),
            }
        }
    }
    graph.erase_all_dead();
    Ok(())
}

/// Maps each list to its buffer.
struct Lowering {
    plan: Plan,
    mapping: Mapping,
    /// The table of sizes for each old list that has one.
    sizes: FxHashMap<Value, Value>,
}

impl Translate for Lowering {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        let old = Values::from(b.operands(node));
        let (op, results) = (b.op(node).clone(), Values::from(b.results(node)));
        let stored = match (op, operands) {
            (Op::If(_), _) => return self.branch(b, node, operands[0]),
            (Op::While(_), _) => return self.repeat(b, node, operands),
            (Op::ListNew(_), &[declared, length]) => {
                let sizes = self.plan.first_sizes(node, &self.mapping);
                self.plan.layout(results[0]).create(b, length, sizes, declared)?
            }
            (Op::ListFromTensor(_), &[x]) => self.plan.layout(results[0]).unstack(b, x)?,
            (Op::ListSet(_), &[_, index, element]) => {
                self.plan.layout(old[0]).set(b, self.stored(old[0]), index, element)?
            }
            (Op::ListResize(_), &[_, length]) => {
                self.plan.layout(old[0]).resize(b, self.stored(old[0]), length, only_grows(b, old[0], old[1]))?
            }
            (Op::ListGet(_), &[_, index]) => return one(self.plan.layout(old[0]).get(b, self.stored(old[0]), index)),
            (Op::ListLen(_), &[buffer]) => return one(b.emit(self.plan.layout(old[0]).length(buffer))),
            (Op::ListStack(_), _) => return one(self.plan.layout(old[0]).stack(b, self.stored(old[0]))),
            (Op::ListConcat(_), _) => return Ok(self.plan.layout(old[0]).concat(b, self.stored(old[0]))?[..].into()),
            _ => return self.copy(b, node, operands),
        };
        self.sizes.extend(stored.sizes.map(|sizes| (results[0], sizes)));
        one(Ok(stored.buffer))
    }
}

impl Lowering {
    fn stored(&self, list: Value) -> Stored {
        Stored { buffer: self.mapping.get(list), sizes: self.sizes.get(&list).copied() }
    }

    /// `values`, followed by the tables of the `old` values that they stand for.
    fn with_tables(&self, mut values: Values, old: &[Value]) -> Values {
        values.extend(old.iter().filter_map(|list| self.sizes.get(list).copied()));
        values
    }

    /// Undoes [`with_tables`](Self::with_tables).
    fn without_tables(&mut self, values: &[Value], old: &[Value]) -> Values {
        let (own, tables) = values.split_at(old.len());
        let padded = old.iter().copied().filter(|&list| self.plan.is_padded(list));
        self.sizes.extend(padded.zip(tables.iter().copied()));
        own.into()
    }

    fn run(&mut self, b: &mut Builder, region: Region, arguments: &[Value]) -> Result<Values> {
        let arguments = self.without_tables(arguments, b.arguments(region));
        let results = self.region(b, region, &arguments)?;
        Ok(self.with_tables(results, b.yielded(region)))
    }

    fn branch(&mut self, b: &mut Builder, node: Node, condition: Value) -> Result<Values> {
        let results = b.if_else(condition, |b, holds| self.run(b, b.regions(node)[usize::from(!holds)], &[]))?;
        Ok(self.without_tables(&results, b.results(node)))
    }

    fn repeat(&mut self, b: &mut Builder, node: Node, initial: &[Value]) -> Result<Values> {
        let initial = self.with_tables(initial.into(), b.operands(node));
        let results = b.loop_from_parts(&initial, |b, part, carried| {
            self.run(b, b.regions(node)[usize::from(part == LoopPart::Body)], carried)
        })?;
        Ok(self.without_tables(&results, b.results(node)))
    }
}

fn one(value: Result<Value>) -> Result<Values> {
    Ok([value?].into_iter().collect())
}

/// Whether `length` is certain to be at least that of `list`.
fn only_grows(g: &Graph, list: Value, length: Value) -> bool {
    let suffices = |length: Value| g.ty(list).length().is_some_and(|held| held.is_at_most(&g.scalar_dim(length)));
    let is_greater_of =
        |(op, sides): (&Binary, [Value; 2])| op.function == BinaryFn::Max && sides.into_iter().any(suffices);
    suffices(length) || g.def::<Binary>(length).is_some_and(is_greater_of)
}
