//! Evaluates the constant subgraphs that were too large to fold when they were built.

use rustc_hash::FxHashMap;

use super::apply;
use crate::{Error, Graph, Node, Result, Tensor, Value};

impl Graph {
    /// Computes a value that depends on constants alone, as every [`is_const`](Self::is_const) one does.
    ///
    /// Each tensor on the way is freed, or its mapped pages released, after its last use.
    pub fn evaluate(&self, value: Value) -> Result<Tensor> {
        if let Some(tensor) = self.constant(value) {
            return Ok(tensor.clone());
        }
        let order = self.dependencies(value)?;
        let mut uses_left: FxHashMap<Value, usize> = FxHashMap::from_iter([(value, 1)]);
        for &operand in order.iter().flat_map(|&node| self.operands(node)) {
            *uses_left.entry(operand).or_default() += 1;
        }
        let mut known: FxHashMap<Value, Tensor> = FxHashMap::default();
        for node in order {
            let arguments: Vec<Tensor> = self.operands(node).iter().map(|operand| known[operand].clone()).collect();
            let results = match self.results(node).first().and_then(|&result| self.constant(result)) {
                Some(tensor) => vec![tensor.clone()],
                None => apply(self.op(node), &arguments).map_err(|error| error.at(self.origin(node)))?,
            };
            known.extend(self.results(node).iter().copied().zip(results));
            for operand in self.operands(node) {
                let left = uses_left.entry(*operand).and_modify(|left| *left -= 1).or_default();
                if *left == 0
                    && let Some(tensor) = known.remove(operand)
                {
                    tensor.release();
                }
            }
        }
        known.remove(&value).ok_or_else(not_constant)
    }

    /// The nodes that `value` needs, each after those that it needs.
    fn dependencies(&self, value: Value) -> Result<Vec<Node>> {
        let node_of =
            |value| self.node_of(value).filter(|&node| self.kind(node).is_foldable()).ok_or_else(not_constant);
        let mut order = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        let mut stack = vec![(node_of(value)?, 0)];
        while let Some((node, slot)) = stack.pop() {
            let Some(&operand) = self.operands(node).get(slot) else {
                order.push(node);
                continue;
            };
            stack.push((node, slot + 1));
            let needed = node_of(operand)?;
            if seen.insert(needed) {
                stack.push((needed, 0));
            }
        }
        Ok(order)
    }
}

fn not_constant() -> Error {
    Error::new("an operand that must be a constant is known only at run time")
}
