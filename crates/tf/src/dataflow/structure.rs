//! Finds the conditionals and loops in TensorFlow 1's `Switch`, `Merge`, `Enter`, `Exit` and `NextIteration` nodes.
//!
//! Every tensor exists in one scope: the whole body, a branch of a predicate, or a loop. A node runs in the innermost
//! scope of its inputs. `Switch` and `Enter` lead into a scope, `Merge` and `Exit` out of it.

use itertools::Itertools;
use litemill_ir::order::{self, Needs};
use litemill_ir::{Error, Result};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{NodeId, Port, Reached};

/// How deeply conditionals and loops may nest.
const MAX_DEPTH: usize = 64;
const MAX_BRANCHES: usize = 1024;

pub type ScopeId = usize;
pub const ROOT: ScopeId = 0;
/// The scope of what never runs, behind a constant predicate.
pub const DEAD: ScopeId = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Each output is the data input at this position.
    Forward(usize),
    /// The `Merge` that stands for a loop variable inside its loop.
    Carried,
    /// A `Merge` that is a result of `conds[i]`.
    CondResult(usize),
    /// An `Exit` of `loops[i]`.
    LoopResult(usize),
}

#[derive(Debug, Clone)]
pub struct Cond {
    /// A boolean, whose branches are for false and for true, or else the number of a branch.
    pub selector: Port,
    pub is_numbered: bool,
    pub(super) scopes: Vec<ScopeId>,
    /// Each `Merge`, and the position of its input from each branch.
    pub merges: Vec<(NodeId, Vec<usize>)>,
}

#[derive(Debug, Clone, Default)]
pub struct Loop {
    pub(super) scope: ScopeId,
    pub(super) condition: Option<Port>,
    pub variables: Vec<LoopVariable>,
}

#[derive(Debug, Clone)]
pub struct LoopVariable {
    pub merge: NodeId,
    pub initial: Port,
    pub(super) next: Port,
    pub exits: Vec<NodeId>,
}

#[derive(Debug, Clone, Copy)]
struct Scope {
    parent: ScopeId,
    depth: usize,
    kind: ScopeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum ScopeKind {
    Outermost,
    Branch(Selector, usize),
    Loop(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Selector {
    port: Port,
    /// How many branches it chooses among by their number, unless it is a boolean.
    count: Option<usize>,
}

#[derive(Debug, Clone)]
struct Placement {
    role: Role,
    scope: ScopeId,
    /// The scope of each output, for a node that leads into others than its own.
    output_scopes: SmallVec<[ScopeId; 2]>,
    /// The tensor that the node only passes on, in the same scope.
    copy_of: Option<Port>,
    /// The constant boolean that it gives.
    constant: Option<bool>,
}

pub struct Structure<'a> {
    reached: &'a Reached<'a>,
    /// Empty if there is no control flow.
    placements: Vec<Placement>,
    scopes: Vec<Scope>,
    children: FxHashMap<(ScopeId, ScopeKind), ScopeId>,
    /// For the `Merge` of each loop variable, its position in its loop.
    carried: FxHashMap<NodeId, usize>,
    pub conds: Vec<Cond>,
    pub loops: Vec<Loop>,
}

impl Placement {
    fn new(role: Role, scope: ScopeId) -> Self {
        Self { role, scope, output_scopes: SmallVec::new(), copy_of: None, constant: None }
    }
}

impl<'a> Structure<'a> {
    pub fn of(reached: &'a Reached<'a>) -> Result<Self> {
        let mut structure = Self {
            reached,
            placements: Vec::new(),
            scopes: vec![Scope { parent: ROOT, depth: 0, kind: ScopeKind::Outermost }; 2],
            children: FxHashMap::default(),
            carried: FxHashMap::default(),
            conds: Vec::new(),
            loops: Vec::new(),
        };
        if reached.nodes.iter().any(|&node| matches!(structure.op(node), "Switch" | "Merge" | "Enter")) {
            structure.place_nodes()?;
            structure.join_conds();
        }
        Ok(structure)
    }

    pub fn role(&self, node: NodeId) -> Role {
        self.placements.get(node).map_or(Role::Plain, |placement| placement.role)
    }

    pub fn scope(&self, node: NodeId) -> ScopeId {
        self.placements.get(node).map_or(ROOT, |placement| placement.scope)
    }

    pub fn port_scope(&self, port: Port) -> ScopeId {
        match port {
            Port::Argument(_) => ROOT,
            Port::Output(node, index) => {
                let own = self.placements.get(node).and_then(|placement| placement.output_scopes.get(index));
                own.copied().unwrap_or(self.scope(node))
            }
        }
    }

    pub fn depth(&self, scope: ScopeId) -> usize {
        self.scopes[scope].depth
    }

    pub fn unstructured(&self, node: NodeId) -> Error {
        let node = &self.reached.body.nodes[node];
        Error::new(format!("the control flow at `{}` ({}) is no `tf.cond` or `tf.while_loop`", node.name, node.op))
            .help("choose --inputs and --outputs outside conditionals and loops, or export with TensorFlow 2")
    }

    /// The op of `node`, with its variants taken for the plain one.
    fn op(&self, node: NodeId) -> &'a str {
        match &*self.reached.body.nodes[node].op {
            op @ ("RefSwitch" | "RefMerge" | "RefEnter" | "RefExit" | "RefNextIteration" | "RefIdentity") => &op[3..],
            "_SwitchN" => "Switch",
            op => op,
        }
    }

    fn comes_from(&self, port: Port, op: &str) -> bool {
        port.node().is_some_and(|node| self.op(node) == op)
    }

    fn original(&self, port: Port) -> Port {
        port.node().and_then(|node| self.placements[node].copy_of).unwrap_or(port)
    }

    fn constant(&self, port: Port) -> Option<bool> {
        self.placements[port.node()?].constant
    }

    /// Visits the nodes in order, entering a loop only when all its `Enter` nodes are placed.
    fn place_nodes(&mut self) -> Result<()> {
        let (reached, count) = (self.reached, self.reached.body.nodes.len());
        // After the nodes comes one item for each loop, which stands between its `Enter` nodes and their users.
        let mut needs = vec![Needs::new(); count];
        let mut frames = FxHashMap::default();
        let mut item_of: Vec<_> = (0..count).collect();
        for &node in reached.nodes.iter().filter(|&&node| self.op(node) == "Enter") {
            item_of[node] = *frames.entry(reached.body.nodes[node].text("frame_name")?).or_insert(needs.len());
            needs.resize(count + frames.len(), Needs::new());
            needs[item_of[node]].push(node);
        }
        for &node in &reached.nodes {
            let is_back_edge = |input| self.op(node) == "Merge" && self.op(input) == "NextIteration";
            needs[node] = reached.edges[node].nodes().filter(|&n| !is_back_edge(n)).map(|n| item_of[n]).collect();
        }
        let culprit = |item: usize| if item < count { item } else { needs[item][0] };
        let order = order::topological(&needs, |item| item);
        let order = order.map_err(|item| reached.body.cycle(culprit(item)))?;

        self.placements = vec![Placement::new(Role::Plain, ROOT); count];
        for item in order {
            if item >= count {
                self.enter_loop(&needs[item])?;
            } else if reached.nodes.binary_search(&item).is_ok() {
                self.placements[item] = self.place(item)?;
            }
        }
        Ok(())
    }

    fn enter_loop(&mut self, enters: &[NodeId]) -> Result<()> {
        let outer = enters.iter().try_fold(ROOT, |scope, &enter| self.innermost(scope, self.scope(enter), enter))?;
        let scope = self.child(outer, ScopeKind::Loop(self.loops.len()))?;
        self.loops.push(Loop { scope, ..Loop::default() });
        enters.iter().for_each(|&enter| self.placements[enter].output_scopes = smallvec![scope]);
        Ok(())
    }

    fn place(&mut self, node: NodeId) -> Result<Placement> {
        let (reached, op) = (self.reached, self.op(node));
        if op == "Merge" {
            return self.place_merge(node);
        }
        let edges = &reached.edges[node];
        let after = |&before: &NodeId| match self.op(before) {
            "Enter" => self.port_scope(Port::Output(before, 0)),
            _ => self.scope(before),
        };
        let mut scopes = edges.data.iter().map(|&port| self.port_scope(port)).chain(edges.control.iter().map(after));
        let scope = scopes.try_fold(ROOT, |scope, other| self.innermost(scope, other, node))?;
        let (plain, forward) = (Placement::new(Role::Plain, scope), Placement::new(Role::Forward(0), scope));
        let definition = &reached.body.nodes[node];
        let input = |position| reached.input(node, position);
        Ok(match op {
            _ if scope == DEAD => plain,
            "Const" => {
                let value = definition.constant().ok().filter(|value| value.shape.is_empty());
                Placement { constant: value.and_then(|value| value.leading.splat()).map(|value| value != 0.0), ..plain }
            }
            "Identity" | "PlaceholderWithDefault" => {
                Placement { copy_of: Some(self.original(input(0)?)), constant: self.constant(input(0)?), ..plain }
            }
            "Enter" => {
                let is_constant = definition.attribute("is_constant")?.and_then(|value| value.b) == Some(true);
                Placement { constant: self.constant(input(0)?).filter(|_| is_constant), ..forward }
            }
            "NextIteration" => forward,
            "LoopCond" => {
                let index = self.loop_of(scope, node)?;
                if self.loops[index].condition.replace(input(0)?).is_some() {
                    return Err(self.unstructured(node));
                }
                forward
            }
            "Switch" if self.comes_from(self.original(input(1)?), "LoopCond") => {
                Placement { copy_of: Some(self.original(input(0)?)), ..forward }
            }
            "Switch" => {
                let count = definition.attribute("num_outs")?.and_then(|value| value.i).map(|count| count as usize);
                let selector = Selector { port: self.original(input(1)?), count };
                let output_scopes = match (self.constant(input(1)?), count) {
                    (Some(true), None) => smallvec![DEAD, scope],
                    (Some(false), None) => smallvec![scope, DEAD],
                    (_, Some(0 | MAX_BRANCHES..)) => return Err(self.unstructured(node)),
                    _ => (0..count.unwrap_or(2))
                        .map(|at| self.child(scope, ScopeKind::Branch(selector, at)))
                        .try_collect()?,
                };
                Placement { output_scopes, constant: self.constant(input(0)?), ..forward }
            }
            "Exit" => {
                let (index, outer) = (self.loop_of(scope, node)?, self.scopes[scope].parent);
                let position = self.original(input(0)?).node().and_then(|merge| self.carried.get(&merge));
                match position.and_then(|&position| self.loops[index].variables.get_mut(position)) {
                    Some(variable) => variable.exits.push(node),
                    None => return Err(self.unstructured(node)),
                }
                Placement::new(Role::LoopResult(index), outer)
            }
            _ => plain,
        })
    }

    fn place_merge(&mut self, node: NodeId) -> Result<Placement> {
        let inputs = &self.reached.edges[node].data;
        let placed = |role, scope| Ok(Placement::new(role, scope));
        if inputs.len() == 2
            && let Some(back) = inputs.iter().position(|&input| self.comes_from(input, "NextIteration"))
        {
            let (initial, next) = (inputs[1 - back], inputs[back]);
            let scope = self.port_scope(initial);
            if scope != DEAD {
                let index = self.loop_of(scope, node)?;
                self.carried.insert(node, self.loops[index].variables.len());
                self.loops[index].variables.push(LoopVariable { merge: node, initial, next, exits: Vec::new() });
            }
            return placed(Role::Carried, scope);
        }

        let live: Vec<_> =
            inputs.iter().map(|&port| self.port_scope(port)).zip(0..).filter(|&(s, _)| s != DEAD).collect();
        match live[..] {
            [] => placed(Role::Plain, DEAD),
            [(scope, position)] => placed(Role::Forward(position), scope),
            [(first, _), ..] => {
                let cond = self.cond_of(node, &live).ok_or_else(|| self.unstructured(node))?;
                self.conds.push(cond);
                placed(Role::CondResult(self.conds.len() - 1), self.scopes[first].parent)
            }
        }
    }

    /// The conditional that ends in `merge`, if its `inputs`, as scopes and positions, are one from each branch.
    fn cond_of(&self, merge: NodeId, inputs: &[(ScopeId, usize)]) -> Option<Cond> {
        let Scope { parent, kind: ScopeKind::Branch(selector, _), .. } = self.scopes[inputs[0].0] else { return None };
        let from_branch = |at| {
            let scope = self.children.get(&(parent, ScopeKind::Branch(selector, at)))?;
            inputs.iter().copied().find(|input| input.0 == *scope)
        };
        let (scopes, positions): (Vec<_>, _) =
            (0..selector.count.unwrap_or(2)).map(from_branch).collect::<Option<_>>()?;
        let (is_numbered, merges) = (selector.count.is_some(), vec![(merge, positions)]);
        (scopes.len() == inputs.len()).then_some(Cond { selector: selector.port, is_numbered, scopes, merges })
    }

    fn loop_of(&self, scope: ScopeId, node: NodeId) -> Result<usize> {
        if let ScopeKind::Loop(index) = self.scopes[scope].kind { Ok(index) } else { Err(self.unstructured(node)) }
    }

    fn child(&mut self, parent: ScopeId, kind: ScopeKind) -> Result<ScopeId> {
        let depth = self.depth(parent) + 1;
        if depth > MAX_DEPTH {
            return Err(Error::new(format!("conditionals and loops are nested more than {MAX_DEPTH} deep")));
        }
        if parent == DEAD {
            return Ok(DEAD);
        }
        Ok(*self.children.entry((parent, kind)).or_insert_with(|| {
            self.scopes.push(Scope { parent, depth, kind });
            self.scopes.len() - 1
        }))
    }

    /// Whichever of two scopes lies inside the other.
    fn innermost(&self, a: ScopeId, b: ScopeId, node: NodeId) -> Result<ScopeId> {
        if a == DEAD || b == DEAD {
            return Ok(DEAD);
        }
        let (inner, outer) = if self.depth(a) > self.depth(b) { (a, b) } else { (b, a) };
        let ancestor = (self.depth(outer)..self.depth(inner)).fold(inner, |scope, _| self.scopes[scope].parent);
        if ancestor == outer { Ok(inner) } else { Err(self.unstructured(node)) }
    }

    /// Makes one conditional of those whose branches share work. Others stay apart even if they have one predicate,
    /// since one may need the result of another.
    fn join_conds(&mut self) {
        let mut leaders: Vec<usize> = (0..self.conds.len()).collect();
        let mut owners = FxHashMap::default();
        for (index, cond) in self.conds.iter().enumerate() {
            let merge = cond.merges[0].0;
            let depth = self.depth(self.scope(merge));
            let mut pending: Vec<_> = self.reached.edges[merge].nodes().collect();
            while let Some(node) = pending.pop() {
                if self.depth(self.scope(node)) <= depth || self.is_free_to_repeat(node) {
                    continue;
                }
                match owners.insert((node, depth), index) {
                    None => pending.extend(self.reached.edges[node].nodes()),
                    Some(owner) => {
                        let leader = leader(&mut leaders, owner);
                        if self.conds[leader].scopes == cond.scopes {
                            leaders[leader] = index;
                        }
                    }
                }
            }
        }
        for index in 0..self.conds.len() {
            let (leader, merge) = (leader(&mut leaders, index), self.conds[index].merges[0].clone());
            self.placements[merge.0].role = Role::CondResult(leader);
            if leader != index {
                self.conds[leader].merges.push(merge);
            }
        }
    }

    /// Whether `node` is a branch's pivot or one of its constants, which graph optimisers share among conditionals.
    fn is_free_to_repeat(&self, node: NodeId) -> bool {
        let inputs = |node: NodeId| self.reached.edges[node].nodes();
        let is_pivot = |node| self.op(node) == "Identity" && inputs(node).all(|input| self.op(input) == "Switch");
        is_pivot(node) || (self.op(node) == "Const" && inputs(node).all(is_pivot))
    }
}

/// The representative of a set in a union-find forest.
fn leader(leaders: &mut [usize], mut member: usize) -> usize {
    while leaders[member] != member {
        leaders[member] = leaders[leaders[member]];
        member = leaders[member];
    }
    member
}
