//! Changes to a graph that keep its lists of nodes and uses in step.

use super::{Definition, Fact, Graph, Links, Node, NodeData, Region, RegionData, Use, Value, ValueData};
use crate::ops::Yield;
use crate::{Op, OpKind, Origin, Type};

impl Graph {
    /// An empty region, which belongs to no node or function yet.
    pub fn add_region(&mut self, arguments: impl IntoIterator<Item = Type>) -> Region {
        let region = Region(self.regions.len() as u32);
        self.regions.push(RegionData::default());
        for ty in arguments {
            self.add_argument(region, ty);
        }
        region
    }

    pub fn add_argument(&mut self, region: Region, ty: Type) -> Value {
        let value = self.add_value(ty.into(), Definition::Argument(region, self.arguments(region).len()));
        self.regions[region.index()].arguments.push(value);
        value
    }

    pub(super) fn add_value(&mut self, fact: Fact, definition: Definition) -> Value {
        let fact = Fact { ty: fact.ty.with_symbols(), ..fact };
        make_room(&mut self.values);
        self.values.push(ValueData { fact, definition, uses: Default::default() });
        Value(self.values.len() as u32 - 1)
    }

    /// Adds a node that is in no region yet.
    pub(crate) fn add_node(
        &mut self,
        op: Op,
        operands: &[Value],
        regions: &[Region],
        facts: impl IntoIterator<Item = Fact>,
        origin: Origin,
    ) -> Node {
        let node = Node(self.nodes.len() as u32);
        let results =
            facts.into_iter().enumerate().map(|(at, fact)| self.add_value(fact, Definition::Result(node, at)));
        let results = results.collect();
        for region in regions {
            self.regions[region.index()].owner = Some(node);
        }
        let (kind, has_regions) = (op.kind(), !regions.is_empty());
        self.links.push(Links { kind, has_regions, is_stale: false, parent: None, previous: None, next: None });
        make_room(&mut self.nodes);
        self.nodes.push(NodeData {
            op,
            operands: Default::default(),
            use_positions: Default::default(),
            results,
            regions: regions.into(),
            origin,
        });
        self.set_operands(node, operands);
        node
    }

    /// Moves `node` into `region`, before `next` or else at its end.
    pub fn place(&mut self, node: Node, region: Region, next: Option<Node>) {
        self.unlink(node);
        let previous = next.map_or(self.last(region), |next| self.previous(next));
        self.connect(region, previous, Some(node));
        self.connect(region, Some(node), next);
        self.links[node.index()].parent = Some(region);
    }

    fn unlink(&mut self, node: Node) {
        if let Some(region) = self.links[node.index()].parent.take() {
            self.connect(region, self.previous(node), self.next(node));
        }
    }

    fn connect(&mut self, region: Region, left: Option<Node>, right: Option<Node>) {
        self.is_pruned = false;
        match left {
            Some(left) => self.links[left.index()].next = right,
            None => self.regions[region.index()].first = right,
        }
        match right {
            Some(right) => self.links[right.index()].previous = left,
            None => self.regions[region.index()].last = left,
        }
    }

    pub(super) fn add_use(&mut self, value: Value, usage: Use) -> u32 {
        let uses = &mut self.values[value.index()].uses;
        uses.push(usage);
        uses.len() as u32 - 1
    }

    fn remove_use(&mut self, node: Node, slot: usize) {
        self.is_pruned = false;
        let data = &self.nodes[node.index()];
        let position = data.use_positions[slot];
        let uses = &mut self.values[data.operands[slot].index()].uses;
        uses.swap_remove(position as usize);
        if let Some(moved) = uses.get(position as usize) {
            self.nodes[moved.node.index()].use_positions[moved.slot as usize] = position;
        }
    }

    /// Makes `value`, which must equal what was there, operand number `slot` of `node`.
    pub fn set_operand(&mut self, node: Node, slot: usize, value: Value) {
        self.remove_use(node, slot);
        let position = self.add_use(value, Use { node, slot: slot as u32 });
        let data = &mut self.nodes[node.index()];
        (data.operands[slot], data.use_positions[slot]) = (value, position);
        self.mark_stale(node);
    }

    /// Gives a `Yield` or a foreign operator other operands.
    pub fn set_operands(&mut self, node: Node, operands: &[Value]) {
        for slot in 0..self.operands(node).len() {
            self.remove_use(node, slot);
        }
        let positions =
            operands.iter().zip(0..).map(|(&value, slot)| self.add_use(value, Use { node, slot })).collect();
        let data = &mut self.nodes[node.index()];
        (data.operands, data.use_positions) = (operands.into(), positions);
    }

    /// Makes every user of `old` use `new`, which must equal it.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        while let Some(&Use { node, slot }) = self.uses(old).last().filter(|_| old != new) {
            self.set_operand(node, slot as usize, new);
        }
    }

    /// Erases `node`, whose results must be unused.
    pub fn erase(&mut self, node: Node) {
        self.unlink(node);
        self.set_operands(node, &[]);
        // Frees a constant's tensor.
        self.set_op(node, Yield {}.into());
        for region in std::mem::take(&mut self.nodes[node.index()].regions) {
            self.clear_region(region);
        }
    }

    pub(super) fn set_op(&mut self, node: Node, op: Op) {
        self.is_pruned = false;
        self.links[node.index()].kind = op.kind();
        self.nodes[node.index()].op = op;
    }

    /// Erases every node of `region`.
    pub fn clear_region(&mut self, region: Region) {
        while let Some(last) = self.last(region) {
            self.erase(last);
        }
    }

    /// Whether nothing would change if `node` were erased.
    pub fn is_dead(&self, node: Node) -> bool {
        self.parent(node).is_some()
            && self.kind(node) != OpKind::Yield
            && self.results(node).iter().all(|&result| self.uses(result).is_empty())
            && !self.writes_state(node)
    }

    /// Erases those of `candidates` that are dead, and then whatever only they used.
    pub fn erase_dead(&mut self, candidates: impl IntoIterator<Item = Node>) {
        let mut pending: Vec<Node> = candidates.into_iter().collect();
        while let Some(node) = pending.pop() {
            if self.is_dead(node) {
                pending.extend(self.inputs(node).iter().filter_map(|&value| self.node_of(value)));
                self.erase(node);
            }
        }
    }

    /// Takes on trust the rank and the fixed sizes of `ty` that inference has left open in the type of `value`.
    pub fn assume_type(&mut self, value: Value, ty: &Type) {
        let fact = self.fact(value).clone();
        self.set_fact(value, Fact { ty: fact.ty.completed_by(ty), ..fact });
    }

    /// Records more precise knowledge of `value`, which its users will draw on when they are next visited.
    pub(crate) fn set_fact(&mut self, value: Value, fact: Fact) {
        let fact = Fact { ty: fact.ty.with_symbols(), ..fact };
        if *self.fact(value) != fact {
            self.values[value.index()].fact = fact;
            for at in 0..self.uses(value).len() {
                self.mark_stale(self.uses(value)[at].node);
            }
        }
    }

    /// Has the next rewrite infer `node` again, and fold it if it can.
    pub fn mark_stale(&mut self, node: Node) {
        let is_yield = self.kind(node) == OpKind::Yield;
        let affected = if is_yield { self.parent(node).and_then(|region| self.owner(region)) } else { Some(node) };
        if let Some(node) = affected {
            self.links[node.index()].is_stale = true;
        }
    }

    /// Whether an operand of `node` has changed since the last call.
    pub(crate) fn take_stale(&mut self, node: Node) -> bool {
        std::mem::take(&mut self.links[node.index()].is_stale)
    }
}

/// Room that is never used costs nothing, but each move fills fresh pages. So an arena of ordinary size grows fourfold.
fn make_room<T>(arena: &mut Vec<T>) {
    const ORDINARY: usize = 1 << 20;
    if arena.len() == arena.capacity() && arena.len() < ORDINARY {
        arena.reserve(3 * arena.len());
    }
}
