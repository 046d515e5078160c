//! Groups lists into families, and picks each one's layout.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Definition, Dim, Error, Expr, Graph, Mapping, Node, Region, Result, Shape, Value};
use rustc_hash::FxHashMap;

use super::storage::Layout;
use super::{is_list, trips};

pub(super) struct Plan {
    /// The position in `layouts` of each list's family.
    families: FxHashMap<Value, usize>,
    layouts: Vec<Layout>,
    /// For each `ListNew`, the sizes of an element as far as they can be computed where it stands.
    first_sizes: FxHashMap<Node, Vec<Option<Expr>>>,
}

/// What the operators of one family say of its elements.
#[derive(Default)]
struct Family {
    /// The `ListNew` and `ListFromTensor` nodes.
    sources: Vec<Node>,
    /// The shapes of the elements that are put in.
    stored: Vec<Shape>,
    /// The shapes that readers expect, which outlive writes that have turned out never to happen.
    read: Vec<Shape>,
    is_changed: bool,
    may_be_empty: bool,
}

impl Plan {
    pub fn of(graph: &mut Graph, body: Region) -> Result<Self> {
        let nodes = graph.walk(body);
        Error::collect(nodes.iter().filter_map(|&node| escape(graph, node)))?;
        let written = written_in_loops(graph, &nodes);
        let g = &*graph;
        let (families, count) = number_families(g, &nodes);
        let mut facts: Vec<Family> = std::iter::repeat_with(Family::default).take(count).collect();
        for &node in &nodes {
            for (&list, &family) in g.results(node).iter().filter_map(|result| families.get_key_value(result)) {
                facts[family].note(g, node, list, &written);
            }
            if let Some(shape) = shape_read(g, node) {
                facts[families[&g.operands(node)[0]]].read.push(shape);
            }
        }
        let layouts = facts.iter().map(|family| family.layout(g)).collect::<Result<_>>()?;
        let mut plan = Self { families, layouts, first_sizes: FxHashMap::default() };
        plan.find_first_sizes(g, body, &mut FxHashMap::default());
        Ok(plan)
    }

    pub fn layout(&self, list: Value) -> &Layout {
        &self.layouts[self.families[&list]]
    }

    pub fn is_padded(&self, value: Value) -> bool {
        self.families.get(&value).is_some_and(|&family| self.layouts[family].is_padded)
    }

    /// The sizes of an element of the `ListNew` at `node`, in terms of the new values.
    pub fn first_sizes(&self, node: Node, mapping: &Mapping) -> Vec<Option<Expr>> {
        self.first_sizes[&node].iter().map(|size| size.as_ref().map(|size| remapped(size, mapping))).collect()
    }

    /// Walks `region` with the open sizes that its values show. A family with a size that can't be had is padded.
    fn find_first_sizes(&mut self, g: &Graph, region: Region, visible: &mut FxHashMap<Dim, Expr>) {
        let mut added = Vec::new();
        let mut show = |values: &[Value], visible: &mut FxHashMap<Dim, Expr>| {
            for &value in values.iter().filter(|&&value| g.ty(value).is_tensor()) {
                for (axis, dim) in g.dims(value).unwrap_or_default().iter().enumerate() {
                    if dim.fixed().is_none() && !visible.contains_key(dim) {
                        visible.insert(dim.clone(), value.size(axis));
                        added.push(dim.clone());
                    }
                }
            }
        };
        show(g.arguments(region), visible);
        for node in g.nodes(region) {
            g.regions(node).iter().for_each(|&inner| self.find_first_sizes(g, inner, visible));
            if g.kind(node) == OpKind::ListNew {
                let layout = &mut self.layouts[self.families[&g.results(node)[0]]];
                let size = |dim: &Dim| {
                    let formula = dim.formula(&|part| visible.get(part).cloned())?;
                    Some(if dim.is_non_negative() || visible.contains_key(dim) { formula } else { formula.maximum(0) })
                };
                let sizes = layout.element.dims().unwrap_or_default().iter().map(size).collect_vec();
                layout.is_padded |= sizes.iter().any(Option::is_none);
                self.first_sizes.insert(node, sizes);
            }
            show(g.results(node), visible);
        }
        for dim in added {
            visible.remove(&dim);
        }
    }
}

fn remapped(formula: &Expr, mapping: &Mapping) -> Expr {
    match formula {
        Expr::Size(value, axis) => mapping.get(*value).size(*axis),
        Expr::Apply(op, operands) => Expr::Apply(op.clone(), operands.iter().map(|x| remapped(x, mapping)).collect()),
        _ => formula.clone(),
    }
}

/// The shape of the elements that `node` reads, if it reads any.
fn shape_read(g: &Graph, node: Node) -> Option<Shape> {
    let first = match g.kind(node) {
        OpKind::ListGet => return Some(g.shape(g.results(node)[0]).clone()),
        OpKind::ListStack => None,
        OpKind::ListConcat => Some(Dim::Unknown),
        _ => return None,
    };
    let dims = g.dims(g.results(node)[0]);
    Some(dims.map_or(Shape::Unranked, |dims| first.iter().chain(dims.iter().skip(1)).collect()))
}

/// The error for a `node` that hands a list to, or gets one from, something that can't be changed to suit.
fn escape(g: &Graph, node: Node) -> Option<Error> {
    let owner = g.parent(node).and_then(|region| g.owner(region));
    let is_outside = match g.kind(node) {
        OpKind::Yield => owner.is_none(),
        kind => matches!(kind, OpKind::Call | OpKind::Composite | OpKind::Foreign),
    };
    let is_input = |&value: &Value| match g.definition(value) {
        Definition::Argument(region, _) => {
            is_list(g, value) && g.owner(region).is_none_or(|owner| g.kind(owner) != OpKind::While)
        }
        Definition::Result(..) => false,
    };
    let gives_lists = g.results(node).iter().any(|&result| is_list(g, result));
    (is_outside && (g.takes_lists(node) || gives_lists) || g.operands(node).iter().any(is_input)).then(|| {
        Error::new("LiteRT has no lists, so one can't be an input or output of the model or of a custom operator")
            .help("pass the list's elements as one tensor, with `stack` and `unstack`")
            .at(g.origin(node))
    })
}

/// The shapes that `ListSet` nodes in loops write, where following the trips tells more than the types do.
fn written_in_loops(graph: &mut Graph, nodes: &[Node]) -> FxHashMap<Node, Shape> {
    let mut written = FxHashMap::default();
    for &node in nodes {
        let is_vague = |&result: &Value| {
            is_list(graph, result) && graph.dims(result).is_some_and(|dims| !dims.iter().all(Dim::is_known))
        };
        if graph.kind(node) == OpKind::While && graph.results(node).iter().any(is_vague) {
            let body = graph.regions(node)[1];
            let shapes = trips::written_shapes(graph, node).into_iter().flatten();
            written.extend(shapes.filter(|(set, _)| graph.parent(*set) == Some(body)));
        }
    }
    written
}

/// The number of each list's family, and how many families there are.
fn number_families(g: &Graph, nodes: &[Node]) -> (FxHashMap<Value, usize>, usize) {
    let mut neighbours: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut lists = Vec::new();
    for &node in nodes {
        for (slot, &result) in g.results(node).iter().enumerate().filter(|&(_, &result)| is_list(g, result)) {
            let kin = match (g.kind(node), g.regions(node)) {
                (OpKind::ListSet | OpKind::ListResize, _) => vec![g.operands(node)[0]],
                (OpKind::If, branches) => branches.iter().map(|&branch| g.yielded(branch)[slot]).collect(),
                (OpKind::While, &[test, body]) => {
                    [g.operands(node), g.arguments(test), g.arguments(body), g.yielded(body)].map(|of| of[slot]).into()
                }
                _ => Vec::new(),
            };
            kin.iter().for_each(|&other| neighbours.entry(other).or_default().push(result));
            neighbours.entry(result).or_default().extend(kin);
            lists.push(result);
        }
    }
    let (mut families, mut count) = (FxHashMap::default(), 0);
    for list in lists {
        let mut pending = vec![list];
        while let Some(member) = pending.pop() {
            families.entry(member).or_insert(count);
            pending.extend(neighbours.remove(&member).into_iter().flatten());
        }
        count += usize::from(families[&list] == count);
    }
    (families, count)
}

impl Family {
    /// Takes in `node`, which gives `list`.
    fn note(&mut self, g: &Graph, node: Node, list: Value, written: &FxHashMap<Node, Shape>) {
        self.may_be_empty |= !g.ty(list).length().is_some_and(|length| Dim::ONE.is_at_most(length));
        match g.kind(node) {
            OpKind::ListNew => self.sources.push(node),
            OpKind::ListFromTensor => {
                self.sources.push(node);
                self.stored.push(g.shape(list).clone());
            }
            OpKind::ListSet => {
                self.is_changed = true;
                self.stored.push(written.get(&node).unwrap_or(g.shape(g.operands(node)[2])).clone());
            }
            OpKind::ListResize => self.is_changed = true,
            _ => {}
        }
    }

    fn layout(&self, g: &Graph) -> Result<Layout> {
        let list = g.results(self.sources[0])[0];
        let element = self.element_shape(g).map_err(|error| error.at(g.origin(self.sources[0])))?;
        let is_padded = element.dims().is_some_and(|dims| !dims.iter().all(Dim::is_known));
        Ok(Layout { dtype: g.dtype(list), element, is_padded, may_be_empty: self.is_changed && self.may_be_empty })
    }

    /// The sizes that all elements share. It is unranked only if the family is one tensor's slices, unchanged.
    fn element_shape(&self, g: &Graph) -> Result<Shape> {
        let new = self.sources.iter().filter(|&&source| g.kind(source) == OpKind::ListNew).collect_vec();
        let declared = new.iter().map(|&&source| g.shape(g.results(source)[0])).collect_vec();
        let held = if self.stored.is_empty() { &self.read } else { &self.stored };
        let ranks = || held.iter().chain(declared.iter().copied()).map(Shape::rank);
        let rank = match ranks().flatten().all_equal_value() {
            Ok(rank) => rank,
            Err(None) if new.is_empty() && !self.is_changed => return Ok(Shape::Unranked),
            // Only the length of such a list matters.
            Err(None) if held.is_empty() => 0,
            Err(None) => {
                return Err(Error::new("the rank of a list's elements is unknown").help(
                    "give the `TensorArray` an `element_shape`, or the inputs' shapes with `--shape NAME=1,2,3`",
                ));
            }
            Err(Some((one, other))) => {
                return Err(Error::new(format!("a list holds elements of rank {one} and of rank {other}"))
                    .help("give the elements one rank, or keep them in separate lists"));
            }
        };
        let along = |shape: &Shape, axis: usize| shape.dims().map_or(Dim::Unknown, |dims| dims[axis].clone());
        let size = |axis: usize| {
            let promised = declared.iter().map(|shape| along(shape, axis));
            let is_run_time = |new: &&Node| {
                let vector = Some(g.operands(**new)[0]).filter(|&shape| g.rank(shape) == Some(1));
                vector.and_then(|vector| g.elements(vector)).is_some_and(|sizes| !sizes[axis].is_known())
            };
            match promised.clone().all_equal_value() {
                // Writing any other size is an error.
                Ok(size) if size.is_known() && new.len() == self.sources.len() => size,
                _ if new.iter().any(is_run_time) => Dim::Unknown,
                _ => {
                    let sizes = held.iter().map(|shape| along(shape, axis));
                    sizes.chain(promised.filter(Dim::is_known)).all_equal_value().unwrap_or(Dim::Unknown)
                }
            }
        };
        Ok((0..rank).map(size).collect())
    }
}
