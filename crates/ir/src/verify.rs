//! Checks the invariants that every pass may rely on.

use crate::infer::infer;
use crate::{Graph, Node, OpKind, Region, Result, Role, ensure};

impl Graph {
    /// Checks that each value is defined before it is used, each region ends in its only `Yield`, and each node's
    /// operands and results have types that fit it.
    pub fn verify(&self) -> Result<()> {
        let mut is_visible = vec![false; self.value_capacity()];
        for function in self.functions() {
            if let Role::Entry { inputs, outputs } = &function.role {
                let counts = (self.arguments(function.body).len(), self.yielded(function.body).len());
                let has_names = (inputs.len(), outputs.len()) == counts;
                ensure!(has_names, "`{}` needs one name for each input and output", function.name);
            }
            self.verify_region(function.body, &mut is_visible)?;
        }
        Ok(())
    }

    fn verify_region(&self, region: Region, is_visible: &mut [bool]) -> Result<()> {
        let first_yield = self.nodes(region).find(|&node| self.kind(node) == OpKind::Yield);
        ensure!(first_yield.is_some() && first_yield == self.last(region), "a region must end in its only `yield`");
        self.arguments(region).iter().for_each(|argument| is_visible[argument.index()] = true);
        for node in self.nodes(region) {
            self.verify_node(node, is_visible).map_err(|error| error.at(self.origin(node)))?;
            self.results(node).iter().for_each(|result| is_visible[result.index()] = true);
        }
        for value in self.nodes(region).flat_map(|node| self.results(node)).chain(self.arguments(region)) {
            is_visible[value.index()] = false;
        }
        Ok(())
    }

    fn verify_node(&self, node: Node, is_visible: &mut [bool]) -> Result<()> {
        let kind = self.kind(node);
        for (slot, operand) in self.operands(node).iter().enumerate() {
            ensure!(is_visible[operand.index()], "operand {slot} of `{kind}` is not defined before it");
        }
        self.regions(node).iter().try_for_each(|&region| self.verify_region(region, is_visible))?;
        if kind != OpKind::Foreign {
            let facts = infer(self, self.op(node), self.operands(node), self.regions(node))?;
            ensure!(facts.len() == self.results(node).len(), "`{kind}` has {} results", facts.len());
            for (fact, &result) in facts.iter().zip(self.results(node)) {
                ensure!(fact.ty.is_compatible(self.ty(result)), "`{kind}` gives {}, not {}", fact.ty, self.ty(result));
            }
        }
        Ok(())
    }
}
