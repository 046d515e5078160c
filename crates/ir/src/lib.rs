//! litemill's intermediate representation.
