//! The arena that holds a model's nodes, values, regions and symbols.

mod bounds;
mod edit;
mod foreign;
mod prune;
mod query;
mod symbols;
mod twins;

use std::sync::Arc;

use smallvec::SmallVec;
pub use symbols::{Function, Role, Table, Variable};
pub use twins::Twin;

use crate::{Dim, Op, OpKind, Origin, Type};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            /// A dense number for side tables. Later creations have higher ones, and none is used twice.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// One use of an operator.
    Node,
    /// A node's result or a region's argument.
    Value,
    /// Arguments, and a list of nodes that ends in a `Yield`.
    Region
}

pub type Values = SmallVec<[Value; 4]>;

/// Operand number `slot` of `node`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Use {
    pub node: Node,
    pub slot: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    Result(Node, usize),
    Argument(Region, usize),
}

/// All that inference knows of a value.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Fact {
    pub ty: Type,
    /// The elements of a small integer or boolean tensor that is computed from sizes.
    pub elements: Option<Arc<[Dim]>>,
    pub is_const: bool,
}

impl From<Type> for Fact {
    fn from(ty: Type) -> Self {
        Self { ty, elements: None, is_const: false }
    }
}

#[derive(Clone)]
struct NodeData {
    op: Op,
    operands: Values,
    /// Where each operand's list of uses has this node, which makes removal constant-time.
    use_positions: SmallVec<[u32; 4]>,
    results: Values,
    regions: SmallVec<[Region; 2]>,
    origin: Origin,
}

/// What a walk needs of a node. It stands apart from the rest, so that a large graph's fit in the processor's cache.
#[derive(Clone)]
struct Links {
    kind: OpKind,
    has_regions: bool,
    /// An operand has changed since its results were inferred.
    is_stale: bool,
    /// Nothing once it is erased.
    parent: Option<Region>,
    previous: Option<Node>,
    next: Option<Node>,
}

#[derive(Clone)]
struct ValueData {
    fact: Fact,
    definition: Definition,
    uses: SmallVec<[Use; 2]>,
}

#[derive(Clone, Default)]
struct RegionData {
    arguments: Values,
    first: Option<Node>,
    last: Option<Node>,
    owner: Option<Node>,
}

/// A model: functions over one arena, and the variables and tables that they share.
#[derive(Clone, Default)]
pub struct Graph {
    nodes: Vec<NodeData>,
    links: Vec<Links>,
    values: Vec<ValueData>,
    regions: Vec<RegionData>,
    symbols: symbols::Symbols,
    /// No node has moved or changed since the dead ones were erased.
    is_pruned: bool,
}

impl Graph {
    pub fn new() -> Self {
        Self::default()
    }

    /// One more than the highest [`Node::index`] so far.
    pub fn node_capacity(&self) -> usize {
        self.nodes.len()
    }

    /// One more than the highest [`Value::index`] so far.
    pub fn value_capacity(&self) -> usize {
        self.values.len()
    }

    pub fn op(&self, node: Node) -> &Op {
        &self.nodes[node.index()].op
    }

    pub fn kind(&self, node: Node) -> OpKind {
        self.links[node.index()].kind
    }

    pub fn operands(&self, node: Node) -> &[Value] {
        &self.nodes[node.index()].operands
    }

    pub fn results(&self, node: Node) -> &[Value] {
        &self.nodes[node.index()].results
    }

    pub fn regions(&self, node: Node) -> &[Region] {
        if self.links[node.index()].has_regions { &self.nodes[node.index()].regions } else { &[] }
    }

    pub fn origin(&self, node: Node) -> &Origin {
        &self.nodes[node.index()].origin
    }

    /// The region that holds `node`, unless it has been erased.
    pub fn parent(&self, node: Node) -> Option<Region> {
        self.links[node.index()].parent
    }

    pub fn next(&self, node: Node) -> Option<Node> {
        self.links[node.index()].next
    }

    pub fn previous(&self, node: Node) -> Option<Node> {
        self.links[node.index()].previous
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.fact(value).ty
    }

    pub fn definition(&self, value: Value) -> Definition {
        self.values[value.index()].definition
    }

    /// The uses of `value`, in no particular order.
    pub fn uses(&self, value: Value) -> &[Use] {
        &self.values[value.index()].uses
    }

    pub fn arguments(&self, region: Region) -> &[Value] {
        &self.regions[region.index()].arguments
    }

    /// The node that `region` belongs to; a function's body has none.
    pub fn owner(&self, region: Region) -> Option<Node> {
        self.regions[region.index()].owner
    }

    pub fn first(&self, region: Region) -> Option<Node> {
        self.regions[region.index()].first
    }

    /// A finished region's `Yield`.
    pub fn last(&self, region: Region) -> Option<Node> {
        self.regions[region.index()].last
    }

    /// The nodes directly in `region`, in order.
    pub fn nodes(&self, region: Region) -> impl Iterator<Item = Node> + '_ {
        std::iter::successors(self.first(region), |&node| self.next(node))
    }

    /// What a finished region yields.
    pub fn yielded(&self, region: Region) -> &[Value] {
        self.last(region).filter(|&last| self.kind(last) == OpKind::Yield).map_or(&[], |last| self.operands(last))
    }

    pub(crate) fn fact(&self, value: Value) -> &Fact {
        &self.values[value.index()].fact
    }
}
