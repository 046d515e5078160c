//! Turns TensorFlow's unordered nodes into ordered, nested blocks. Nothing here knows the IR.

mod body;
mod reach;
mod schedule;
mod structure;

pub use body::{Body, NodeId, Port};
pub use reach::{Reached, Roots};
pub use schedule::{Block, Step, outermost, schedule};
pub use structure::{Cond, Loop};
