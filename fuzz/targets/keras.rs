//! The files of a Keras folder with `config.json` first, or a whole `.keras` or `.h5` file.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use litemill_fuzz::{Model, mutate};

fuzz_target!(|input: &[u8]| match input.first() {
    Some(b'{') => Model::folder(&["config.json", "metadata.json", "model.weights.h5"], input).convert(),
    _ => Model::file("model", input).convert(),
});
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(buffer, size, max_size, seed) });
