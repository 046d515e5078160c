//! Finds the shape of what a loop writes, where the loop's own types lose it.
//!
//! A state of `m` rows that meets an input of `n` rows has their broadcast from the first trip on, so its type in the
//! loop is unknown. Yet every trip writes the same shape, as following two trips shows.

use litemill_ir::ops::ListSet;
use litemill_ir::{Builder, Graph, Mapping, Node, Region, Result, Shape, Translate, Type, Value, Values};
use rustc_hash::FxHashMap;

/// The shape that each `ListSet` in the `While` at `node` writes on all trips, if its types settle after the first.
pub(super) fn written_shapes(graph: &mut Graph, node: Node) -> Option<FxHashMap<Node, Shape>> {
    let mut recorder = Recorder::default();
    let initial = types(graph, graph.operands(node));
    let body = graph.regions(node)[1];
    let first = recorder.trip(graph, body, initial).ok()?;
    let second = recorder.trip(graph, body, first.clone()).ok()?;
    let is_settled = first == second;
    is_settled.then_some(recorder.written)
}

fn types(g: &Graph, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| g.ty(value).clone()).collect()
}

#[derive(Default)]
struct Recorder {
    mapping: Mapping,
    written: FxHashMap<Node, Shape>,
}

impl Recorder {
    /// The types that `body` yields for arguments of the `given` ones.
    fn trip(&mut self, graph: &mut Graph, body: Region, given: Vec<Type>) -> Result<Vec<Type>> {
        let scratch = Builder::at_end(graph, body).new_region(given, |b, arguments| self.region(b, body, arguments))?;
        let yielded = types(graph, graph.yielded(scratch));
        graph.clear_region(scratch);
        Ok(yielded)
    }
}

impl Translate for Recorder {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        if b.get::<ListSet>(node).is_some() {
            let shape = b.shape(operands[2]);
            self.written.entry(node).and_modify(|known| *known = known.join(shape)).or_insert_with(|| shape.clone());
        }
        self.copy(b, node, operands)
    }
}
