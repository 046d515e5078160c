//! Branches that need not be taken at run time.

use litemill_ir::ops::If;
use litemill_ir::rewrite::{Edit, replace_all};
use litemill_ir::{Graph, Value, Values, require};
use rustc_hash::FxHashMap;

use super::view::Identity;

/// if(true, a, b)  →  a
pub(super) fn constant_condition(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [condition]) = g.def::<If>(root)?;
    let taken = g.regions(g.node_of(root)?)[usize::from(g.splat(condition)? == 0.0)];
    replace_all(move |b| b.inline(taken, &[]))
}

/// Takes out a result that both branches give alike, or that repeats another.
pub(super) fn equal_branch_results(g: &Graph, root: Value) -> Option<Edit> {
    enum Source {
        Outside(Value),
        Result(usize),
    }
    let (node, (_, [condition])) = (g.node_of(root)?, g.def::<If>(root)?);
    let &[then, otherwise] = g.regions(node) else { return None };
    let (mut kept, mut positions, mut sources) = (Vec::new(), FxHashMap::default(), Vec::new());
    for (slot, (&a, &b)) in g.yielded(then).iter().zip(g.yielded(otherwise)).enumerate() {
        let pair = [Identity::of(g, a), Identity::of(g, b)];
        sources.push(match pair[0] == pair[1] {
            true => Source::Outside(a),
            false => Source::Result(*positions.entry(pair).or_insert_with(|| {
                kept.push(slot);
                kept.len() - 1
            })),
        });
    }
    require!(kept.len() < sources.len());
    replace_all(move |b| {
        let results = b.if_else(condition, |b, holds| {
            let all = b.inline(if holds { then } else { otherwise }, &[])?;
            Ok(kept.iter().map(|&slot| all[slot]).collect::<Values>())
        })?;
        let value = |source: Source| match source {
            Source::Outside(value) => b.constant(value).cloned().map_or(value, |tensor| b.tensor(tensor)),
            Source::Result(at) => results[at],
        };
        Ok(sources.into_iter().map(value).collect())
    })
}
