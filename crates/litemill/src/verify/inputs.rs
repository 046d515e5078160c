//! Seeded inputs, for a comparison without data.

use litemill_ir::kernels::{self, Distribution, Generator};
use litemill_ir::tensor::element_count;
use litemill_ir::{DType, Error, Result, Tensor, ensure};

use super::Pair;

const SEED: u64 = 1;
/// What an open size becomes: on the first axis, and on the others.
const OPEN_SIZES: [usize; 2] = [1, 32];
const MAX_ELEMENTS: usize = 1 << 28;

/// Two calls of the source, so that state shows too. Floats lie in `0..1`, where most functions are defined and most
/// grids reach; if `may_be_negative`, those of the second call are normal instead.
pub(super) fn seeded(pair: &Pair, may_be_negative: bool) -> Result<Vec<Vec<Tensor>>> {
    let (source, converted, mut generator) = (&pair.source, &pair.converted, Generator::new(SEED));
    let arguments = source.g.arguments(source.entry.function.body);
    let mut types: Vec<_> = arguments.iter().map(|&argument| source.g.ty(argument).clone()).collect();
    for (&at, &argument) in pair.inputs.iter().zip(converted.g.arguments(converted.entry.function.body)) {
        if let Some(both) = types[at].shape.unify(converted.g.shape(argument)) {
            types[at].shape = both;
        }
    }
    let mut calls = Vec::new();
    for distribution in
        [Distribution::Uniform, if may_be_negative { Distribution::Normal } else { Distribution::Uniform }]
    {
        let mut inputs = Vec::new();
        for (ty, name) in types.iter().zip(source.entry.inputs) {
            let Some(dims) = ty.shape.dims() else {
                let error = Error::new(format!("the input `{name}` has no known rank"));
                return Err(error.help("give its shape with `--shape`, or inputs with `--data`"));
            };
            let sizes: Vec<_> =
                dims.iter().enumerate().map(|(axis, dim)| dim.size().unwrap_or(OPEN_SIZES[axis.min(1)])).collect();
            inputs.push(draw(&mut generator, ty.dtype, &sizes, distribution, source.input_grids.contains_key(name))?);
        }
        calls.push(inputs);
    }
    Ok(calls)
}

fn draw(
    generator: &mut Generator,
    dtype: DType,
    sizes: &[usize],
    distribution: Distribution,
    is_quantized: bool,
) -> Result<Tensor> {
    let count = element_count(sizes).unwrap_or(usize::MAX);
    ensure!(count <= MAX_ELEMENTS, "an input of shape {sizes:?} is too large to make up");
    if dtype.is_float() || dtype.is_complex() {
        return Ok(kernels::cast(&generator.floats(distribution, DType::F32, sizes)?, dtype)?);
    }
    // Other integers are mostly indices, lengths or masks, for which only the least values are sure to be valid.
    let (least, greatest) = dtype.integer_range().filter(|_| is_quantized || dtype == DType::U8).unwrap_or((0, 1));
    let span = usize::try_from(greatest - least + 1).unwrap_or(usize::MAX);
    let numbers = (0..count).map(|_| (least + generator.below(span) as i128) as i64);
    Ok(match dtype {
        DType::Str => Tensor::from_strings(sizes, numbers.map(|number| number.to_string().into()).collect())?,
        _ => Tensor::from_i64s(dtype, sizes, numbers)?,
    })
}
