//! The arithmetic of litemill's operators, on plain tensors.
//!
//! Kernels check their arguments, refuse results above [`MAX_RESULT_BYTES`], and give the same bits on any number of
//! threads. They read their operands in place, aligned or not.

#[macro_use]
mod check;
#[macro_use]
mod wide;

mod assemble;
mod binary;
mod blocks;
mod index;
mod join;
mod layout;
mod params;
mod range;
mod reduce;
mod special;
mod strided;
mod unary;

pub use binary::*;
pub use blocks::*;
pub use check::{MAX_RESULT_BYTES, integers, naturals};
pub use index::*;
pub use join::*;
pub use layout::*;
pub use params::*;
pub use range::*;
pub use reduce::*;
pub use unary::*;
