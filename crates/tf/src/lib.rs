//! Reads TensorFlow models and lowers them to core operators.

mod lower;

pub use lower::{LowerOptions, Lowering, lower, lowerings};
