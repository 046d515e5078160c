//! Changes in place to foreign operators, whose types nothing infers. The caller keeps regions and results in step.

use super::prune::retained;
use super::{Definition, Graph, Node, Region, Value};
use crate::Type;
use crate::ops::Foreign;

impl Graph {
    /// Gives the foreign `node` another name or other attributes.
    pub fn set_foreign(&mut self, node: Node, op: Foreign) {
        self.set_op(node, op.into());
    }

    /// Declares the type of an argument, or of a foreign operator's result.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.set_fact(value, ty.into());
    }

    pub fn add_operand(&mut self, node: Node, value: Value) {
        let position = self.add_use(value, super::Use { node, slot: self.operands(node).len() as u32 });
        let data = &mut self.nodes[node.index()];
        data.operands.push(value);
        data.use_positions.push(position);
    }

    pub fn add_result(&mut self, node: Node, ty: Type) -> Value {
        self.is_pruned = false;
        let value = self.add_value(ty.into(), Definition::Result(node, self.results(node).len()));
        self.nodes[node.index()].results.push(value);
        value
    }

    /// Drops the results that are not `kept`, which must be unused.
    pub fn keep_results(&mut self, node: Node, kept: &[bool]) {
        self.nodes[node.index()].results = retained(self.results(node), kept);
        for (slot, result) in self.nodes[node.index()].results.iter().enumerate() {
            self.values[result.index()].definition = Definition::Result(node, slot);
        }
    }

    /// Drops the arguments that are not `kept`, which must be unused.
    pub fn keep_arguments(&mut self, region: Region, kept: &[bool]) {
        self.regions[region.index()].arguments = retained(self.arguments(region), kept);
        for (slot, argument) in self.regions[region.index()].arguments.iter().enumerate() {
            self.values[argument.index()].definition = Definition::Argument(region, slot);
        }
    }
}
