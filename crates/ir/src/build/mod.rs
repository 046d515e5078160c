//! Adds nodes to a graph, inferring and folding as it goes.

mod control;
mod copy;
mod einsum;
mod expr;
mod fold;
mod gather;
mod general;
pub mod idioms;
mod layout;
pub mod matrices;

use std::ops::Deref;

pub use control::LoopPart;
pub use copy::{Copier, Mapping, Translate};
pub use expr::Expr;
pub use gather::GatherAxes;
pub use general::{ConvolutionAxes, other_axes};
pub use layout::IntVector;

use crate::graph::Fact;
use crate::infer::infer;
use crate::ops::{Const, Foreign, Reduction, Yield};
use crate::{DType, Graph, Node, Op, Origin, Region, Result, Tensor, Type, Value, Values, bail};

/// A place in a graph at which to add nodes. It answers all that the [`Graph`] does.
pub struct Builder<'g> {
    graph: &'g mut Graph,
    region: Region,
    before: Option<Node>,
    origin: Origin,
}

impl Deref for Builder<'_> {
    type Target = Graph;
    fn deref(&self) -> &Graph {
        self.graph
    }
}

impl<'g> Builder<'g> {
    /// Appends to `region`.
    pub fn at_end(graph: &'g mut Graph, region: Region) -> Self {
        Self { graph, region, before: None, origin: Origin::default() }
    }

    /// Inserts before `node`, with its origin.
    ///
    /// # Panics
    /// If `node` has been erased.
    pub fn before(graph: &'g mut Graph, node: Node) -> Self {
        let region = graph.parent(node).expect("a node to insert before is in a region");
        Self { origin: graph.origin(node).clone(), graph, region, before: Some(node) }
    }

    /// A builder with the same origin that appends to another region.
    pub fn within(&mut self, region: Region) -> Builder<'_> {
        Builder { graph: self.graph, region, before: None, origin: self.origin.clone() }
    }

    /// Lends this builder for a shorter time.
    pub fn reborrow(&mut self) -> Builder<'_> {
        Builder { graph: self.graph, region: self.region, before: self.before, origin: self.origin.clone() }
    }

    pub fn graph_mut(&mut self) -> &mut Graph {
        self.graph
    }

    /// The region that nodes are added to.
    pub fn region(&self) -> Region {
        self.region
    }

    /// Sets the origin of the nodes added from now on.
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    /// Computes `op`: as a constant or as one of its operands if it can, or else with a new node.
    pub fn apply_many(&mut self, op: impl Into<Op>, operands: &[Value]) -> Result<Values> {
        let op = op.into();
        let mut facts = infer(self, &op, operands, &[])?;
        if let Some(results) = self.fold(&op, operands, &facts) {
            return Ok(results);
        }
        fold::mark_constant(self, &op, operands, &mut facts);
        let node = self.insert(op, operands, &[], facts);
        Ok(self.results(node).into())
    }

    /// [`apply_many`](Self::apply_many) for an operator with one result.
    pub fn apply(&mut self, op: impl Into<Op>, operands: &[Value]) -> Result<Value> {
        let [result] = self.apply_n(op, operands)?;
        Ok(result)
    }

    /// [`apply_many`](Self::apply_many) for an operator with `N` results.
    pub fn apply_n<const N: usize>(&mut self, op: impl Into<Op>, operands: &[Value]) -> Result<[Value; N]> {
        let results = self.apply_many(op, operands)?;
        let Ok(results) = results[..].try_into() else { bail!("expected {N} results, found {}", results.len()) };
        Ok(results)
    }

    /// Adds exactly this node, without folding it. Its `regions` must be finished.
    pub fn node(&mut self, op: impl Into<Op>, operands: &[Value], regions: &[Region]) -> Result<Node> {
        let op = op.into();
        let mut facts = infer(self, &op, operands, regions)?;
        fold::mark_constant(self, &op, operands, &mut facts);
        Ok(self.insert(op, operands, regions, facts))
    }

    /// Adds an operator of another dialect, whose result types are taken on trust.
    pub fn foreign(
        &mut self,
        op: Foreign,
        operands: &[Value],
        regions: &[Region],
        types: impl IntoIterator<Item = Type>,
    ) -> Node {
        self.insert(op.into(), operands, regions, types.into_iter().map(Fact::from))
    }

    /// Ends the region, with `results`.
    pub fn finish(&mut self, results: &[Value]) {
        self.insert(Yield {}.into(), results, &[], []);
    }

    pub fn tensor(&mut self, value: Tensor) -> Value {
        let fact = Fact { is_const: true, ..Type::of(&value).into() };
        let node = self.insert(Const { value }.into(), &[], &[], [fact]);
        self.results(node)[0]
    }

    pub fn scalar(&mut self, dtype: DType, number: f64) -> Result<Value> {
        Ok(self.tensor(Tensor::from_f64s(dtype, &[], [number])?))
    }

    /// The scalar that pads and fills a tensor of `dtype`: zero, false or the empty string.
    pub fn zero(&mut self, dtype: DType) -> Result<Value> {
        match dtype {
            DType::Str => Ok(self.tensor(Tensor::from_strings(&[], vec![Default::default()])?)),
            _ => self.scalar(dtype, 0.0),
        }
    }

    /// The scalar that `reduction` makes of no elements.
    pub fn neutral(&mut self, reduction: Reduction, dtype: DType) -> Result<Value> {
        let integer = match (reduction, dtype.integer_range()) {
            (Reduction::Max, Some((least, _))) => least,
            (Reduction::Min, Some((_, greatest))) => greatest,
            (Reduction::Max, None) => return self.scalar(dtype, f64::NEG_INFINITY),
            (Reduction::Min, None) => return self.scalar(dtype, f64::INFINITY),
            (Reduction::Mean, None) => return self.scalar(dtype, f64::NAN),
            (Reduction::Prod | Reduction::All, _) => 1,
            (Reduction::Sum | Reduction::Mean | Reduction::Any, _) => 0,
        };
        Ok(self.tensor(Tensor::from_i64s(dtype, &[], [integer as i64])?))
    }

    /// Makes a `Const` of a value that depends on constants alone, even one that is too large to have been folded.
    pub fn force_constant(&mut self, value: Value) -> Result<Value> {
        if self.is_const(value) {
            return Ok(value);
        }
        let tensor = self.evaluate(value)?;
        Ok(self.tensor(tensor))
    }

    fn insert(
        &mut self,
        op: Op,
        operands: &[Value],
        regions: &[Region],
        facts: impl IntoIterator<Item = Fact>,
    ) -> Node {
        let node = self.graph.add_node(op, operands, regions, facts, self.origin.clone());
        self.graph.place(node, self.region, self.before);
        node
    }

    /// Runs `build`, and erases the nodes that it added here if it fails.
    pub fn attempt<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let first_new = self.node_capacity();
        build(self).inspect_err(|_| {
            while let Some(node) = self.latest().filter(|node| node.index() >= first_new) {
                self.graph.erase(node);
            }
        })
    }

    /// The node just before the builder's place.
    fn latest(&self) -> Option<Node> {
        self.before.map_or(self.last(self.region), |node| self.previous(node))
    }
}
