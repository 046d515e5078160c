//! The `litemill` command.

fn main() {}
