//! Format-independent passes and rewrite rules. `docs/optimisations.md` describes each by name.
//!
//! The lists of rules run on a [`Rewriter`](litemill_ir::rewrite::Rewriter); the passes take a whole graph.

mod axes;
pub mod canonicalise;
pub mod cleanup;
mod constants;
pub mod control;
mod cse;
pub mod decompose;
pub mod fuse;
mod inline;
pub mod lists;
pub mod matching;
pub mod recognise;
pub mod recurrent;
mod rows;
mod scoped;
mod shapes;
pub mod spare;
mod transposes;
pub mod tune;
mod windows;

pub use cse::cse;
pub use inline::inline;
pub use shapes::{shapes, share_sizes};
pub use transposes::transposes;

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn each_rule_has_a_name_of_its_own_and_is_documented() {
        let manual = include_str!("../../../docs/optimisations.md");
        let early = [canonicalise::rules(), recognise::rules(), fuse::rules()].concat();
        assert!(early.iter().map(|rule| rule.name()).all_unique());
        let loops = [control::RULES, control::PROJECTION, lists::RULES, recurrent::RULES].concat();
        let late = [&loops, spare::RULES, tune::RULES, cleanup::rules()];
        for name in early.iter().chain(late.concat().iter()).map(|rule| rule.name()) {
            assert!(manual.contains(&format!("`{name}`")), "`{name}` is not in docs/optimisations.md");
        }
    }
}
