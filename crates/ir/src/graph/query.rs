//! Questions about values and nodes. They change nothing, so rules can ask them freely.

use itertools::Itertools;
use litemill_tensor::Sizes;
use rustc_hash::FxHashSet;

use super::{Definition, Graph, Node, Region, Value, Values};
use crate::infer::MAX_TRACKED_ELEMENTS;
use crate::ops::{Const, OpVariant};
use crate::{DType, Dim, Dims, Error, Op, OpKind, Result, Shape, Tensor};

impl Graph {
    pub fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    pub fn shape(&self, value: Value) -> &Shape {
        &self.ty(value).shape
    }

    pub fn dims(&self, value: Value) -> Option<&[Dim]> {
        self.shape(value).dims()
    }

    pub fn rank(&self, value: Value) -> Option<usize> {
        self.shape(value).rank()
    }

    /// The sizes of `value`, if all are fixed.
    pub fn sizes(&self, value: Value) -> Option<Sizes> {
        self.shape(value).sizes()
    }

    /// The size of `value` along `axis`, if it is fixed.
    pub fn size(&self, value: Value, axis: usize) -> Option<usize> {
        self.dims(value)?.get(axis)?.size()
    }

    /// The rank of `value`, for work that can't do without it.
    pub fn known_rank(&self, value: Value) -> Result<usize> {
        self.rank(value).ok_or_else(|| Error::new("the rank of an operand is unknown").help(GIVE_SHAPES))
    }

    /// The size of `value` along `axis`, for work that can't do without it.
    pub fn known_size(&self, value: Value, axis: usize) -> Result<usize> {
        self.size(value, axis).ok_or_else(|| {
            let shape = self.shape(value);
            Error::new(format!("axis {axis} of an operand of shape {shape} must have a fixed size")).help(GIVE_SHAPES)
        })
    }

    /// Whether `value` is float32 and may be so large that the speed of a kernel counts for more than its call.
    pub fn is_worth_tuning(&self, value: Value) -> bool {
        const MIN_ELEMENTS: usize = 4096;
        // An open batch is most often 1.
        let size = |(axis, dim): (usize, &Dim)| dim.size().unwrap_or(if axis == 0 { 1 } else { MIN_ELEMENTS });
        let count = self.dims(value).map(|dims| dims.iter().enumerate().map(size).fold(1, usize::saturating_mul));
        self.dtype(value) == DType::F32 && count >= Some(MIN_ELEMENTS)
    }

    /// Whether `a` and `b` are certain to have one shape at run time.
    pub fn same_shape(&self, a: Value, b: Value) -> bool {
        a == b || self.shape(a).is_same(self.shape(b))
    }

    /// The node that computes `value`, unless it is a region's argument.
    pub fn node_of(&self, value: Value) -> Option<Node> {
        if let Definition::Result(node, _) = self.definition(value) { Some(node) } else { None }
    }

    /// The region that `value` is defined in.
    pub fn region_of(&self, value: Value) -> Option<Region> {
        match self.definition(value) {
            Definition::Result(node, _) => self.parent(node),
            Definition::Argument(region, _) => Some(region),
        }
    }

    /// The attributes and operands of `node`, if it is a `T`.
    pub fn get<T: OpVariant>(&self, node: Node) -> Option<(&T, T::Operands)> {
        Some((self.op(node).get()?, self.operands(node).try_into().ok()?))
    }

    /// The attributes and operands of the node that computes `value`, if it is a `T`.
    pub fn def<T: OpVariant>(&self, value: Value) -> Option<(&T, T::Operands)> {
        self.get(self.node_of(value)?)
    }

    /// As [`def`](Self::def), if `value` has one use, in its own region: a rewrite of that user then replaces it.
    pub fn sole_def<T: OpVariant>(&self, value: Value) -> Option<(&T, T::Operands)> {
        self.def(value).filter(|_| self.has_one_use(value))
    }

    /// Whether `value` has one use, and in its own region, so that moving its work there does not repeat it.
    pub fn has_one_use(&self, value: Value) -> bool {
        matches!(self.uses(value), [usage] if self.parent(usage.node) == self.region_of(value))
    }

    /// Whether `value` will be a constant in the output: it is a `Const`, or [`evaluate`](Self::evaluate) makes it one.
    pub fn is_const(&self, value: Value) -> bool {
        self.fact(value).is_const
    }

    /// The tensor of a `Const`. A large constant may instead be a subgraph that has not been evaluated.
    pub fn constant(&self, value: Value) -> Option<&Tensor> {
        self.def::<Const>(value).map(|(constant, [])| &constant.value)
    }

    /// The elements of a constant integer tensor.
    pub fn ints(&self, value: Value) -> Option<Vec<i64>> {
        (self.is_const(value) && self.dtype(value).is_integer()).then(|| self.evaluate(value).ok()?.to_i64s().ok())?
    }

    /// The number that every element of `value` is, whatever its shape.
    pub fn splat(&self, mut value: Value) -> Option<f64> {
        const MAX_STEPS: usize = 8;
        for _ in 0..MAX_STEPS {
            let node = self.node_of(value)?;
            match self.op(node) {
                Op::Const(constant) => return constant.value.splat(),
                Op::Broadcast(_)
                | Op::Reshape(_)
                | Op::ExpandDims(_)
                | Op::Squeeze(_)
                | Op::Transpose(_)
                | Op::Tile(_) => {
                    value = self.operands(node)[0];
                }
                _ => return None,
            }
        }
        None
    }

    /// The elements of a small integer or boolean tensor of fixed shape, as far as they are known.
    pub fn elements(&self, value: Value) -> Option<Dims> {
        let fact = self.fact(value);
        let is_tracked = fact.ty.is_tensor() && (fact.ty.dtype.is_signed_integer() || fact.ty.dtype == DType::Bool);
        let count = fact.ty.shape.element_count().filter(|&count| is_tracked && count <= MAX_TRACKED_ELEMENTS)?;
        Some(match (&fact.elements, self.constant(value)) {
            (Some(elements), _) => elements.iter().cloned().collect(),
            (_, Some(tensor)) => tensor.to_i64s().ok()?.into_iter().map(Dim::Fixed).collect(),
            _ => Dims::from_elem(Dim::Unknown, count),
        })
    }

    /// What is known of an integer scalar.
    pub fn scalar_dim(&self, value: Value) -> Dim {
        let elements = self.elements(value).filter(|_| self.rank(value) == Some(0));
        elements.and_then(|mut elements| elements.pop()).unwrap_or(Dim::Unknown)
    }

    /// The nodes of `region` and of the regions within it, each before those that it holds.
    pub fn walk(&self, region: Region) -> Vec<Node> {
        fn visit(g: &Graph, region: Region, found: &mut Vec<Node>) {
            for node in g.nodes(region) {
                found.push(node);
                g.regions(node).iter().for_each(|&inner| visit(g, inner, found));
            }
        }
        let mut found = Vec::new();
        visit(self, region, &mut found);
        found
    }

    /// [`walk`](Self::walk) over every function.
    pub fn all_nodes(&self) -> Vec<Node> {
        self.functions().iter().flat_map(|function| self.walk(function.body)).collect()
    }

    /// The values from outside that the regions of `node` use, in the order of their first use.
    pub fn captures(&self, node: Node) -> Vec<Value> {
        let inner = self.regions(node).iter().flat_map(|&region| self.walk(region)).collect_vec();
        let regions: FxHashSet<Region> = inner.iter().filter_map(|&node| self.parent(node)).collect();
        let is_outside = |&value: &Value| self.region_of(value).is_some_and(|region| !regions.contains(&region));
        inner.iter().flat_map(|&node| self.operands(node)).copied().filter(is_outside).unique().collect()
    }

    /// The operands of `node`, and what it captures.
    pub fn inputs(&self, node: Node) -> Values {
        let mut inputs = Values::from_slice(self.operands(node));
        if !self.regions(node).is_empty() {
            inputs.extend(self.captures(node));
        }
        inputs
    }

    /// Whether an operand of `node` is a list.
    pub fn takes_lists(&self, node: Node) -> bool {
        self.operands(node).iter().any(|&operand| self.ty(operand).length().is_some())
    }

    /// Whether `node` reads or writes state, so that it can't be merged with its like or pass another such node.
    pub fn has_effect(&self, node: Node) -> bool {
        self.any_within(node, &|node| self.kind(node).has_effect() || self.itself_writes_state(node))
    }

    /// Whether `node` must run even if its results are unused.
    pub fn writes_state(&self, node: Node) -> bool {
        self.any_within(node, &|node| self.itself_writes_state(node))
    }

    fn itself_writes_state(&self, node: Node) -> bool {
        match self.kind(node) {
            OpKind::Foreign => matches!(self.op(node), Op::Foreign(foreign) if foreign.has_effect),
            kind => matches!(kind, OpKind::AssignVar | OpKind::Call),
        }
    }

    fn any_within(&self, node: Node, test: &impl Fn(Node) -> bool) -> bool {
        test(node)
            || self.regions(node).iter().any(|&region| self.nodes(region).any(|inner| self.any_within(inner, test)))
    }
}

const GIVE_SHAPES: &str = "give the inputs' shapes with `--shape NAME=1,2,3`";
