//! Applies rules until none matches.

use strum::EnumCount;

use super::{Edit, Rule};
use crate::graph::Fact;
use crate::{Builder, Error, Graph, Node, OpKind, Region, Result, Value, Values, ensure};

/// A rewrite can make an earlier node's rule match, by taking away a second user. Such chains are short.
const MAX_SWEEPS: usize = 16;

/// Rules that undo each other run out of this many edits for each node.
const FUEL_PER_NODE: usize = 1000;

/// What an edit that fails means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// The rules only optimise: the node stays as it is.
    Skip,
    /// The rules are needed: every such node is reported.
    Report,
}

/// Sweeps over a graph in order. At each node it infers and folds again if an operand has changed, tries the rules in
/// their order, and goes on from the first node that an edit made. Constant subgraphs are left alone.
pub struct Rewriter {
    by_root: Vec<Vec<Rule>>,
    on_failure: OnFailure,
}

struct Run<'a> {
    rewriter: &'a Rewriter,
    graph: &'a mut Graph,
    fuel: usize,
    has_changed: bool,
    failures: Vec<Error>,
}

impl Rewriter {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a Rule>, on_failure: OnFailure) -> Self {
        let mut by_root = vec![Vec::new(); OpKind::COUNT];
        for rule in rules {
            if rule.roots.is_empty() {
                by_root.iter_mut().for_each(|rules| rules.push(*rule));
            }
            rule.roots.iter().for_each(|&root| by_root[root as usize].push(*rule));
        }
        Self { by_root, on_failure }
    }

    /// Rewrites every function, and says whether anything changed.
    pub fn run(&self, graph: &mut Graph) -> Result<bool> {
        graph.erase_all_dead();
        let bodies: Vec<Region> = graph.functions().iter().map(|function| function.body).collect();
        let fuel = FUEL_PER_NODE * (graph.node_capacity() + 1);
        let mut run = Run { rewriter: self, graph, fuel, has_changed: false, failures: Vec::new() };
        for _ in 0..MAX_SWEEPS {
            run.failures.clear();
            bodies.iter().try_for_each(|&body| run.sweep(body))?;
            if !std::mem::take(&mut run.has_changed) {
                break;
            }
        }
        Error::collect(run.failures)?;
        Ok(run.fuel < fuel)
    }
}

impl Run<'_> {
    fn sweep(&mut self, region: Region) -> Result<()> {
        let mut cursor = self.graph.first(region);
        while let Some(node) = cursor {
            for at in 0..self.graph.regions(node).len() {
                self.sweep(self.graph.regions(node)[at])?;
            }
            let first_new = self.graph.node_capacity();
            cursor = self.graph.next(node);
            let Some(results) = self.visit(node)? else { continue };
            self.replace(node, &results, first_new);
            while let Some(new) =
                cursor.and_then(|next| self.graph.previous(next)).filter(|new| new.index() >= first_new)
            {
                cursor = Some(new);
            }
        }
        Ok(())
    }

    /// The values that should replace the results of `node`.
    fn visit(&mut self, node: Node) -> Result<Option<Values>> {
        // Operands that turn out not to fit belong to a node that fails if it ever runs; it keeps the types that it has.
        if self.graph.take_stale(node)
            && let Ok(Some(folded)) = self.graph.refresh(node)
        {
            return Ok(Some(folded));
        }
        let rules = &self.rewriter.by_root[self.graph.kind(node) as usize];
        let root = rules.first().and_then(|_| self.graph.results(node).first());
        let Some(&root) = root.filter(|&&root| !self.graph.is_const(root)) else { return Ok(None) };
        for rule in rules {
            let Some(Edit(build)) = (rule.find)(self.graph, root) else { continue };
            match Builder::before(self.graph, node).attempt(|b| build(b)) {
                Ok(results) => {
                    self.check(rule, node, &results).map_err(|error| {
                        error.at(self.graph.origin(node)).help("this is a fault in litemill; please report it")
                    })?;
                    return Ok(Some(results));
                }
                Err(error) if self.rewriter.on_failure == OnFailure::Report => {
                    self.failures.push(error.at(self.graph.origin(node)));
                    break;
                }
                Err(_) => {}
            }
        }
        Ok(None)
    }

    fn check(&mut self, rule: &Rule, node: Node, results: &[Value]) -> Result<()> {
        ensure!(self.fuel > 0, "the rule `{}` never settles", rule.name());
        self.fuel -= 1;
        let old = self.graph.results(node);
        ensure!(old.len() == results.len(), "the rule `{}` changed the number of results", rule.name());
        for (&old, &new) in old.iter().zip(results) {
            let (old, new) = (self.graph.ty(old), self.graph.ty(new));
            ensure!(old.is_compatible(new), "the rule `{}` changed a type from {old} to {new}", rule.name());
        }
        Ok(())
    }

    fn replace(&mut self, node: Node, results: &[Value], first_new: usize) {
        let graph = &mut *self.graph;
        for (old, &new) in Values::from(graph.results(node)).into_iter().zip(results) {
            if graph.node_of(new).is_some_and(|made| made.index() >= first_new) && !graph.is_const(new) {
                // What was known of the old value holds for the new one, and later nodes' types are in its terms.
                let (known, made) = (graph.fact(old), graph.fact(new));
                let ty = known.ty.clone().completed_by(&made.ty);
                let elements = made.elements.clone().or_else(|| known.elements.clone());
                graph.set_fact(new, Fact { ty, elements, is_const: false });
            }
            graph.replace_uses(old, new);
        }
        let made = std::iter::successors(graph.previous(node), |&node| graph.previous(node));
        let mut candidates: Vec<Node> = made.take_while(|made| made.index() >= first_new).collect();
        candidates.extend(graph.inputs(node).iter().filter_map(|&input| graph.node_of(input)));
        graph.erase(node);
        graph.erase_dead(candidates);
        self.has_changed = true;
    }
}
