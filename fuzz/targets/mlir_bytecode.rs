//! MLIR bytecode, and StableHLO's portable artifacts.
#![no_main]

use libfuzzer_sys::fuzz_target;
use litemill_fuzz::Model;

fuzz_target!(|input: &[u8]| Model::file("model.mlirbc", input).convert());
