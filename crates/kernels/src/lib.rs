//! The arithmetic of litemill's operators, on plain tensors.

mod params;

pub use params::*;
