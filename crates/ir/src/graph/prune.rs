//! Erases what no result and no write of state depends on, down to single values of branches and loops.

use super::{Definition, Graph, Node, Value};
use crate::OpKind;

/// Which nodes must run and which values are needed.
struct Liveness<'g> {
    g: &'g Graph,
    nodes: Vec<bool>,
    values: Vec<bool>,
    pending: Vec<Value>,
}

impl Graph {
    /// Erases every dead node of every function, and the results of branches and loops that nothing needs.
    pub fn erase_all_dead(&mut self) {
        if self.is_pruned {
            return;
        }
        let all = self.all_nodes();
        let Liveness { nodes, values, .. } = Liveness::of(self, &all);
        for &node in all.iter().rev() {
            if !nodes[node.index()] && self.kind(node) != OpKind::Yield {
                self.erase(node);
            } else if self.is_branch_or_loop(node) {
                let kept: Vec<bool> = self.results(node).iter().map(|result| values[result.index()]).collect();
                if kept.contains(&false) {
                    self.retain_results(node, &kept);
                }
            }
        }
        self.is_pruned = true;
    }

    fn is_branch_or_loop(&self, node: Node) -> bool {
        matches!(self.kind(node), OpKind::If | OpKind::While)
    }

    fn retain_results(&mut self, node: Node, kept: &[bool]) {
        let is_loop = self.kind(node) == OpKind::While;
        if is_loop {
            self.keep_operands(node, kept);
        }
        for (at, region) in self.regions(node).to_vec().into_iter().enumerate() {
            if let Some(end) = self.last(region).filter(|_| !is_loop || at == 1) {
                self.keep_operands(end, kept);
            }
            self.keep_arguments(region, kept);
        }
        self.keep_results(node, kept);
    }

    /// Drops the operands of a `Yield`, a loop or a foreign operator that are not `kept`.
    pub fn keep_operands(&mut self, node: Node, kept: &[bool]) {
        self.set_operands(node, &retained(self.operands(node), kept));
    }
}

pub(super) fn retained(values: &[Value], kept: &[bool]) -> super::Values {
    values.iter().zip(kept).filter(|(_, is_kept)| **is_kept).map(|(&value, _)| value).collect()
}

impl<'g> Liveness<'g> {
    fn of(g: &'g Graph, all: &[Node]) -> Self {
        let pending = g.functions().iter().flat_map(|function| g.yielded(function.body)).copied().collect();
        let mut live =
            Self { g, nodes: vec![false; g.node_capacity()], values: vec![false; g.value_capacity()], pending };
        all.iter().filter(|&&node| g.writes_state(node)).for_each(|&node| live.run(node));
        while let Some(value) = live.pending.pop() {
            if !std::mem::replace(&mut live.values[value.index()], true) {
                live.need(value);
            }
        }
        live
    }

    fn need(&mut self, value: Value) {
        let g = self.g;
        match g.definition(value) {
            Definition::Argument(region, slot) => {
                let owner = g.owner(region).filter(|&owner| g.kind(owner) == OpKind::While);
                self.pending.extend(owner.map(|owner| g.results(owner)[slot]));
            }
            Definition::Result(node, slot) => {
                self.run(node);
                match (g.kind(node), g.regions(node)) {
                    (OpKind::If, branches) => self.pending.extend(branches.iter().map(|&side| g.yielded(side)[slot])),
                    (OpKind::While, &[_, body]) => self.pending.extend([g.operands(node)[slot], g.yielded(body)[slot]]),
                    _ => {}
                }
            }
        }
    }

    /// Marks what `node` needs, whichever of its results are wanted.
    fn run(&mut self, node: Node) {
        let g = self.g;
        if std::mem::replace(&mut self.nodes[node.index()], true) {
            return;
        }
        match (g.kind(node), g.regions(node)) {
            (OpKind::If, _) => self.pending.extend(g.operands(node)),
            (OpKind::While, &[test, _]) => self.pending.extend(g.yielded(test)),
            (_, regions) => {
                self.pending.extend(g.operands(node));
                self.pending.extend(regions.iter().flat_map(|&region| g.yielded(region)));
            }
        }
    }
}
