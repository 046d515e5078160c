//! Format-independent passes and rewrite rules. `docs/optimisations.md` describes each by name.
//!
//! The lists of rules run on a [`Rewriter`](litemill_ir::rewrite::Rewriter); the passes take a whole graph.

mod axes;
pub mod canonicalise;
pub mod cleanup;
mod constants;
pub mod control;
mod cse;
pub mod fuse;
mod inline;
pub mod lists;
mod matching;
pub mod recognise;
pub mod recurrent;
mod rows;
mod scoped;
mod shapes;
mod transposes;
mod windows;

pub use cse::cse;
pub use inline::inline;
pub use shapes::shapes;
pub use transposes::transposes;
