//! Computes values. The same kernels fold constants, transform weights and run whole functions.

mod constant;
mod kernel;

pub use kernel::apply;
