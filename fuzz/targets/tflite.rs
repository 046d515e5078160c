//! A .tflite file: inspected, read to be run, and converted again.
#![no_main]

use libfuzzer_sys::fuzz_target;
use litemill::Options;
use litemill_fuzz::Model;

fuzz_target!(|input: &[u8]| {
    let model = Model::file("model.tflite", input);
    if let Ok(inspection) = litemill::inspect(&model.path, &Options::default()) {
        drop((inspection.to_string(), inspection.to_json()));
    }
    let _ = litemill::run(&model.path, &Options::default(), &[]);
    model.convert();
});
