//! Simplifies branches and loops. [`Graph::erase_all_dead`](litemill_ir::Graph::erase_all_dead) drops their unused
//! values.

mod branches;
mod hoist;
mod loops;
mod outputs;
mod view;

use litemill_ir::rewrite::Rule;
use litemill_ir::rule;

use branches::*;
use hoist::*;
use loops::*;
use outputs::*;
pub(crate) use view::{Collected, Loop};

/// Rules that leave less to run, in any phase.
pub const RULES: &[Rule] = &[
    rule!(constant_condition: If),
    rule!(equal_branch_results: If),
    rule!(redundant_bound: Binary),
    rule!(loop_never_runs: While),
    rule!(loop_runs_once: While),
    rule!(redundant_loop_values: While),
    rule!(hoist_loop_invariants: While),
    rule!(keep_only_last_element: While),
    rule!(last_element_is_carried: ListStack),
    rule!(update_of_everything: UpdateSlice),
];

/// The rule that takes a recurrent layer apart, and so comes after those that recognise one.
pub const PROJECTION: &[Rule] = &[rule!(project_before_loop: While)];
