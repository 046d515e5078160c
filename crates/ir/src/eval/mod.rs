//! Computes values. The same kernels fold constants, transform weights and run whole functions.

mod bands;
mod constant;
mod interpreter;
mod kernel;
mod list;

pub use interpreter::{Interpreter, Observer};
pub use kernel::apply;

#[cfg(test)]
mod tests;
