//! Runs of operators that treat each row of a tensor alike, and so don't care how the rows are arranged.

use litemill_ir::{Builder, Graph, OpKind, Result, Value, require};

use crate::axes::rebuilt;
use crate::matching::is_per_channel;

const MAX_LENGTH: usize = 8;

/// Operators in a line, each with one run-time operand and one user. A row lies along the last axis.
pub struct RowRun {
    /// What the first of them works on.
    pub start: Value,
    /// Whether any tells the elements of a row apart.
    pub needs_rows: bool,
    /// Below this rank, a constant operand would raise it.
    pub least_rank: usize,
    /// Each one's result and operand, the last first.
    links: Vec<(Value, Value)>,
}

impl RowRun {
    /// The longest run whose result is `value`. It may be empty.
    pub fn ending_in(g: &Graph, value: Value) -> Self {
        let mut run = Self { start: value, needs_rows: false, least_rank: 1, links: Vec::new() };
        while run.links.len() < MAX_LENGTH && run.extend(g).is_some() {}
        run
    }

    fn extend(&mut self, g: &Graph) -> Option<()> {
        let node = g.node_of(self.start).filter(|_| g.has_one_use(self.start))?;
        let operands = g.operands(node);
        let x = *operands.iter().find(|&&operand| !g.is_const(operand))?;
        let constants = || operands.iter().copied().filter(|&operand| operand != x);
        match g.kind(node) {
            OpKind::Dense | OpKind::Softmax | OpKind::Normalize => {
                require!(x == operands[0] && !operands[1..].contains(&x));
                self.needs_rows = true;
            }
            kind => {
                require!(kind.is_elementwise() && constants().all(|constant| is_per_channel(g, constant, x)));
                self.needs_rows |= constants().any(|constant| g.shape(constant).element_count() != Some(1));
                self.least_rank = constants().filter_map(|constant| g.rank(constant)).fold(self.least_rank, usize::max);
            }
        }
        self.links.push((self.start, x));
        self.start = x;
        Some(())
    }

    /// Builds the operators again, on `x`.
    pub fn rebuild(&self, b: &mut Builder, x: Value) -> Result<Value> {
        self.links.iter().try_rfold(x, |new, &(result, operand)| rebuilt(b, result, operand, new))
    }
}
