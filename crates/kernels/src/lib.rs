//! The arithmetic of litemill's operators, on plain tensors.
//!
//! Kernels check their arguments, refuse results above [`MAX_RESULT_BYTES`], and give the same bits on any number of
//! threads. They read their operands in place, aligned or not.

#[macro_use]
mod check;
#[macro_use]
mod wide;
#[macro_use]
mod gemm;

mod assemble;
mod balance;
mod binary;
mod blocks;
mod conv;
mod fft;
mod index;
mod join;
mod layout;
mod linear;
mod lstm;
mod nms;
mod noise;
mod normalize;
mod params;
mod quantize;
mod random;
mod range;
mod reduce;
mod resize;
mod special;
mod strided;
mod unary;
mod window;

pub use binary::*;
pub use blocks::*;
pub use check::{MAX_RESULT_BYTES, integers, naturals};
pub use conv::*;
pub use fft::*;
pub use index::*;
pub use join::*;
pub use layout::*;
pub use linear::*;
pub use lstm::*;
pub use nms::*;
pub use noise::*;
pub use normalize::*;
pub use params::*;
pub use quantize::*;
pub use random::*;
pub use range::*;
pub use reduce::*;
pub use resize::*;
pub use unary::*;
pub use window::*;

#[cfg(test)]
mod tests;
