//! Orders a subgraph's operators so that their tensors take little memory at once.

use itertools::Itertools;

use crate::schema::{BuiltinOperator as B, Operator, SubGraph};
use crate::view::present;

/// The search looks at about this many operators in all, so it keeps fewer orders for a larger subgraph.
const EFFORT: usize = 1 << 22;
const MAX_ORDERS: usize = 256;

/// Whether `builtin` may read or write state that is in none of its tensors.
pub(super) fn has_effect(builtin: B) -> bool {
    matches!(builtin, B::CALL_ONCE | B::READ_VARIABLE | B::ASSIGN_VARIABLE | B::IF | B::WHILE | B::CUSTOM)
}

/// Reorders the operators of `subgraph` if that lowers its peak. Those with an effect keep their order.
pub(super) fn minimise_peak(subgraph: &mut SubGraph, has_effect: impl Fn(&Operator) -> bool) {
    let count = subgraph.operators.len();
    let width = (EFFORT / count.saturating_mul(count).max(1)).min(MAX_ORDERS);
    if width == 0 {
        return;
    }
    let problem = Problem::new(subgraph, has_effect);
    let start = Order { sequence: Vec::new(), is_done: vec![false; count], live: problem.input_bytes, peak: 0 };
    let given = (0..count).fold(start.clone(), |order, next| problem.extended(&order, next));
    let mut orders = vec![start];
    for _ in 0..count {
        let choices = orders.iter().flat_map(|order| problem.ready(order).map(move |next| (order, next)));
        let best_first = choices.sorted_by_cached_key(|&(order, next)| problem.cost(order, next));
        let extended = best_first.map(|(order, next)| problem.extended(order, next));
        orders = extended.unique_by(|order| order.is_done.clone()).take(width).collect();
    }
    if let Some(best) = orders.first().filter(|best| best.peak < given.peak) {
        subgraph.operators = best.sequence.iter().map(|&at| std::mem::take(&mut subgraph.operators[at])).collect();
    }
}

struct Problem {
    operators: Vec<Step>,
    /// For each tensor, the operators that read it.
    readers: Vec<Vec<usize>>,
    input_bytes: u128,
}

struct Step {
    /// The operators that must run before it.
    after: Vec<usize>,
    written_bytes: u128,
    /// The tensors that it may be the last to need, with their sizes.
    touched: Vec<(usize, u128)>,
}

/// The first operators of an order.
#[derive(Clone)]
struct Order {
    sequence: Vec<usize>,
    is_done: Vec<bool>,
    live: u128,
    peak: u128,
}

impl Problem {
    fn new(subgraph: &SubGraph, has_effect: impl Fn(&Operator) -> bool) -> Self {
        let tensors = &subgraph.tensors;
        let bytes =
            |at: usize| if tensors[at].buffer != 0 || tensors[at].is_variable { 0 } else { tensors[at].bytes().into() };
        let (mut writers, mut readers) = (vec![None; tensors.len()], vec![Vec::new(); tensors.len()]);
        let (mut operators, mut last_effect) = (Vec::new(), None);
        for (at, operator) in subgraph.operators.iter().enumerate() {
            let touched = || present(&operator.inputs).chain(present(&operator.outputs));
            let mut after = present(&operator.inputs).filter_map(|tensor| writers[tensor]).collect_vec();
            if has_effect(operator) || touched().any(|tensor| tensors[tensor].is_variable) {
                after.extend(last_effect.replace(at));
            }
            present(&operator.inputs).for_each(|tensor| readers[tensor].push(at));
            present(&operator.outputs).for_each(|tensor| writers[tensor] = Some(at));
            let freed = touched().unique().filter(|&tensor| !subgraph.outputs.contains(&(tensor as i32)));
            let touched = freed.map(|tensor| (tensor, bytes(tensor))).filter(|&(_, size)| size > 0).collect();
            operators.push(Step { after, written_bytes: present(&operator.outputs).map(bytes).sum(), touched });
        }
        Self { operators, readers, input_bytes: present(&subgraph.inputs).map(bytes).sum() }
    }

    fn ready<'a>(&'a self, order: &'a Order) -> impl Iterator<Item = usize> + 'a {
        let can_run = |&at: &usize| !order.is_done[at] && self.operators[at].after.iter().all(|&it| order.is_done[it]);
        (0..self.operators.len()).filter(can_run)
    }

    /// The peak, and what is left live, once `next` has run too.
    fn cost(&self, order: &Order, next: usize) -> (u128, u128) {
        let step = &self.operators[next];
        let is_freed =
            |tensor: usize| self.readers[tensor].iter().all(|&reader| reader == next || order.is_done[reader]);
        let freed: u128 = step.touched.iter().filter(|(tensor, _)| is_freed(*tensor)).map(|(_, size)| size).sum();
        let running = order.live + step.written_bytes;
        (order.peak.max(running), running.saturating_sub(freed))
    }

    fn extended(&self, order: &Order, next: usize) -> Order {
        let (peak, live) = self.cost(order, next);
        let mut order = Order { peak, live, ..order.clone() };
        order.sequence.push(next);
        order.is_done[next] = true;
        order
    }
}
