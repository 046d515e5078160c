//! A binary GraphDef or SavedModel.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use litemill_fuzz::{Model, SAVED_MODEL, mutate};

fuzz_target!(|input: &[u8]| Model::folder(&SAVED_MODEL, input).convert());
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(buffer, size, max_size, seed) });
