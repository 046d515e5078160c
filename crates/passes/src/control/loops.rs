//! Loops that run too seldom to be loops, and values that they need not carry.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace_all, replace_with};
use litemill_ir::{Dim, Graph, LoopPart, Value, Values, ensure, require};
use rustc_hash::FxHashMap;

use super::view::{Identity, Loop, less_than};

/// x < a ∧ x < b  →  x < a, if a ≤ b
pub(super) fn redundant_bound(g: &Graph, root: Value) -> Option<Edit> {
    let (Binary { function: BinaryFn::And, .. }, [left, right]) = g.def::<Binary>(root)? else { return None };
    let ([x, a], [y, b]) = (less_than(g, left)?, less_than(g, right)?);
    require!(x == y);
    let is_at_most = |a: Value, b: Value| a == b || g.scalar_dim(a).is_at_most(&g.scalar_dim(b));
    require!(is_at_most(a, b) || is_at_most(b, a));
    replace_with(if is_at_most(a, b) { left } else { right })
}

/// A loop whose test fails on the initial values gives those.
pub(super) fn loop_never_runs(g: &Graph, root: Value) -> Option<Edit> {
    let Loop { test, initial, .. } = Loop::of(g, root)?;
    require!(!g.nodes(test).any(|node| g.has_effect(node) || !g.regions(node).is_empty()));
    replace_all(move |b| {
        let first = b.inline(test, &initial)?[0];
        ensure!(b.splat(first) == Some(0.0), "the loop may run");
        Ok(initial)
    })
}

/// A loop of one trip is its body.
pub(super) fn loop_runs_once(g: &Graph, root: Value) -> Option<Edit> {
    let repeat = Loop::of(g, root)?;
    require!(repeat.trips(g) == Dim::ONE);
    replace_all(move |b| b.inline(repeat.body, &repeat.initial))
}

/// Stops carrying a value that never changes, or that always equals another, as Keras's second counter does.
pub(super) fn redundant_loop_values(g: &Graph, root: Value) -> Option<Edit> {
    #[derive(PartialEq, Eq, Hash)]
    enum Change {
        Add(i64),
        Become(Identity),
    }
    let repeat = Loop::of(g, root)?;
    let (mut kept, mut positions) = (Vec::new(), FxHashMap::default());
    // For each slot, the position among the kept ones of the value that it has, unless that is the initial one.
    let mut sources = Vec::new();
    for slot in repeat.slots() {
        let (initial, next) = (Identity::of(g, repeat.initial[slot]), Identity::of(g, repeat.next[slot]));
        let is_constant = repeat.next[slot] == repeat.given[slot] || next == initial;
        let change = repeat.step(g, slot).map_or(Change::Become(next), Change::Add);
        sources.push((!is_constant).then(|| {
            *positions.entry((initial, change)).or_insert_with(|| {
                kept.push(slot);
                kept.len() - 1
            })
        }));
    }
    require!(kept.len() < sources.len());
    replace_all(move |b| {
        let pick = |all: &[Value]| kept.iter().map(|&slot| all[slot]).collect::<Values>();
        let spread = |carried: &[Value]| -> Values {
            sources.iter().zip(&repeat.initial).map(|(at, &initial)| at.map_or(initial, |at| carried[at])).collect()
        };
        let results = b.loop_from_parts(&pick(&repeat.initial), |b, part, carried| {
            let yielded = b.inline(repeat.region(part), &spread(carried))?;
            Ok(if part == LoopPart::Test { yielded } else { pick(&yielded) })
        })?;
        Ok(spread(&results))
    })
}
