//! MLIR text for litemill's intermediate representation.
