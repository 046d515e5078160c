//! Puts the needed nodes in order, with conditionals and loops as nested blocks.

use litemill_ir::order::{self, Needs};
use litemill_ir::{Error, Result};
use rustc_hash::FxHashMap;

use super::structure::{DEAD, ROOT, Role, ScopeId, Structure};
use super::{Cond, Loop, NodeId, Port, Reached};

pub struct Block {
    pub steps: Vec<Step>,
    pub results: Vec<Port>,
}

pub enum Step {
    Node(NodeId),
    /// The node only passes on its data input at this position.
    Forward(NodeId, usize),
    /// With the block of each branch.
    If(Box<(Cond, Vec<Block>)>),
    /// With the blocks of the condition and of the body.
    While(Box<(Loop, [Block; 2])>),
}

/// Orders nodes after their data and control inputs, and otherwise as in the file.
pub fn schedule(reached: &Reached) -> Result<Block> {
    let structure = Structure::of(reached)?;
    for &port in &reached.roots.results {
        match (structure.port_scope(port), port.node()) {
            (ROOT, _) | (_, None) => {}
            (DEAD, Some(node)) => {
                let name = &reached.body.nodes[node].name;
                return Err(Error::new(format!("the output `{name}` lies in a branch that is never taken")));
            }
            (_, Some(node)) => return Err(structure.unstructured(node)),
        }
    }
    // Each node of a loop can be in its condition and in its body, but no more often.
    let mut scheduler = Scheduler { reached, structure: &structure, steps_left: 4 * reached.nodes.len().max(1 << 16) };
    scheduler.block(ROOT, reached.roots.results.clone(), &reached.roots.effects, &mut Vec::new())
}

/// The nodes that stand in no conditional and no loop.
pub fn outermost(reached: &Reached) -> Result<Vec<NodeId>> {
    let structure = Structure::of(reached)?;
    Ok(reached.nodes.iter().copied().filter(|&node| structure.scope(node) == ROOT).collect())
}

struct Scheduler<'a> {
    reached: &'a Reached<'a>,
    structure: &'a Structure<'a>,
    steps_left: usize,
}

impl Scheduler<'_> {
    /// The steps in `scope` that `results` and `effects` need. What they need from outside is added to `captured`.
    fn block(
        &mut self,
        scope: ScopeId,
        results: Vec<Port>,
        effects: &[NodeId],
        captured: &mut Vec<NodeId>,
    ) -> Result<Block> {
        let structure = self.structure;
        let mut members = Vec::new();
        let mut positions = FxHashMap::default();
        let mut admit = |needed: &[NodeId], members: &mut Vec<NodeId>| {
            let mut needs = Needs::new();
            for &node in needed {
                match (structure.scope(node), structure.role(node)) {
                    (DEAD, _) => {}
                    (outer, _) if structure.depth(outer) < structure.depth(scope) => captured.push(node),
                    (other, _) if other != scope => return Err(structure.unstructured(node)),
                    (_, Role::Carried) => {}
                    (_, role) => {
                        let member = match role {
                            Role::CondResult(index) => structure.conds[index].merges[0].0,
                            Role::LoopResult(index) => structure.loops[index].first_exit().unwrap_or(node),
                            _ => node,
                        };
                        needs.push(*positions.entry(member).or_insert_with(|| {
                            members.push(member);
                            members.len() - 1
                        }));
                    }
                }
            }
            Ok(needs)
        };

        let mut needed: Vec<_> = results.iter().filter_map(|port| port.node()).chain(effects.iter().copied()).collect();
        admit(&needed, &mut members)?;
        let (mut steps, mut needs) = (Vec::new(), Vec::new());
        while let Some(&node) = members.get(steps.len()) {
            needed.clear();
            steps.push(Some(self.step(node, &mut needed)?));
            needs.push(admit(&needed, &mut members)?);
        }
        let order = order::topological(&needs, |position| members[position]);
        let order = order.map_err(|position| self.reached.body.cycle(members[position]))?;
        Ok(Block { steps: order.into_iter().filter_map(|position| steps[position].take()).collect(), results })
    }

    /// The step that computes `node`. The nodes that must come before it are added to `needed`.
    fn step(&mut self, node: NodeId, needed: &mut Vec<NodeId>) -> Result<Step> {
        let (structure, edges) = (self.structure, &self.reached.edges);
        self.steps_left = self.steps_left.checked_sub(1).ok_or_else(|| structure.unstructured(node))?;
        Ok(match structure.role(node) {
            Role::Plain | Role::Carried => {
                needed.extend(edges[node].nodes());
                Step::Node(node)
            }
            Role::Forward(position) => {
                needed.extend(self.reached.input(node, position)?.node().iter().chain(&edges[node].control));
                Step::Forward(node, position)
            }
            Role::CondResult(index) => {
                let cond = &structure.conds[index];
                needed.extend(cond.selector.node());
                // A `Merge` may wait for effects in its branches, of which only one runs.
                let awaited = || cond.merges.iter().flat_map(|&(merge, _)| &edges[merge].control).copied();
                needed.extend(awaited().filter(|&before| !cond.scopes.contains(&structure.scope(before))));
                let branch = |side: usize| {
                    let results = cond.merges.iter().map(|(merge, positions)| edges[*merge].data[positions[side]]);
                    let effects: Vec<_> =
                        awaited().filter(|&before| structure.scope(before) == cond.scopes[side]).collect();
                    self.block(cond.scopes[side], results.collect(), &effects, needed)
                };
                Step::If(Box::new((cond.clone(), (0..cond.scopes.len()).map(branch).collect::<Result<_>>()?)))
            }
            Role::LoopResult(index) => {
                let found = &structure.loops[index];
                let condition = found.condition.ok_or_else(|| structure.unstructured(node))?;
                needed.extend(found.variables.iter().filter_map(|variable| variable.initial.node()));
                let condition = self.block(found.scope, vec![condition], &[], needed)?;
                let next = found.variables.iter().map(|variable| variable.next).collect();
                let body = self.block(found.scope, next, &[], needed)?;
                Step::While(Box::new((found.clone(), [condition, body])))
            }
        })
    }
}

impl Loop {
    /// The node that stands for the whole loop.
    pub fn first_exit(&self) -> Option<NodeId> {
        self.variables.iter().find_map(|variable| variable.exits.first().copied())
    }
}
