//! MLIR text: through the passes that its first line names as flags, or else through a conversion.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use litemill::{Opt, PASSES, PassList};
use litemill_fuzz::{Model, mutate};

fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let flags = text.lines().take(1).flat_map(|line| line.split(" --"));
    let passes = flags.filter(|flag| PASSES.iter().any(|pass| pass.name == *flag));
    let passes = PassList(passes.map(|name| (name.into(), String::new())).collect());
    let model = Model::file("model.mlir", input);
    if passes.0.is_empty() {
        model.convert();
    }
    let _ = Opt { passes, ..Opt::default() }.run(&model.path, &|_| {}).map_err(|error| error.to_string());
});
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(buffer, size, max_size, seed) });
