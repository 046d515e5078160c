//! The small parsers. An input's first byte says which one the rest is for.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use litemill::{Calibration, DType, Options, Precision, QuantizeOptions, Sample};
use litemill_fuzz::{Model, SAVED_MODEL, mutate};
use litemill_ir::{Builder, Graph, Shape, Type};

const DENSE: &str = "func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}";

fuzz_target!(|input: &[u8]| {
    let [graph, index, data, vocabulary] = SAVED_MODEL;
    match input {
        [b'a', archive @ ..] => Model::file("model", archive).convert(),
        [b'e', equation @ ..] => einsum(&String::from_utf8_lossy(equation)),
        [b'n', array @ ..] => arrays(&Model::file("data.npy", array)),
        [b'z', archive @ ..] => arrays(&Model::file("data.npz", archive)),
        [b'r', recipe @ ..] => {
            let recipe = Model::file("recipe.toml", recipe);
            quantize(QuantizeOptions { recipe: Some(recipe.path.clone()), ..QuantizeOptions::default() });
        }
        [b'v', files @ ..] => Model::folder(&[vocabulary, graph, index, data], files).convert(),
        _ => {}
    }
});
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(buffer, size, max_size, seed) });

fn arrays(file: &Model) {
    if Sample::read(&file.path).is_ok() {
        let calibration = Some(Calibration::Path(file.path.clone()));
        quantize(QuantizeOptions { quantize: Some(Precision::Int8), calibration, ..QuantizeOptions::default() });
    }
}

fn quantize(quantization: QuantizeOptions) {
    let model = Model::file("model.mlir", DENSE.as_bytes());
    let _ = litemill::convert(&model.path, &Options { quantization, ..Options::default() });
}

/// `text` is an equation and, after a `;` each, its operands' shapes: a digit for each size, or else an open one.
fn einsum(text: &str) {
    let mut parts = text.split(';');
    let equation = parts.next().unwrap_or_default();
    let shape = |sizes: &str| sizes.chars().map(|size| size.to_digit(10).map(|size| size as usize)).collect::<Shape>();
    let mut graph = Graph::new();
    let body = graph.add_region(parts.map(|sizes| Type::tensor(DType::F32, shape(sizes))));
    let operands = graph.arguments(body).to_vec();
    let _ = Builder::at_end(&mut graph, body).einsum(equation, &operands);
}
