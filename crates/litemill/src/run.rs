//! Runs a model on litemill's own kernels: what `litemill run` does.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use litemill_ir::eval::Interpreter;
use litemill_ir::tensor::write_npz;
use litemill_ir::{Builder, DType, Error, Function, Graph, Name, OpKind, Result, Role, Tensor, Type, Value};
use litemill_ir::{bail, ensure, kernels};
use litemill_tflite::Purpose;

use crate::manager::PassManager;
use crate::output::{Output, Written};
use crate::read::{Model, read_for};
use crate::{Options, Sample, pipeline};

/// The outputs of one call, by name and in the signature's order.
pub type Outputs = Vec<(String, Tensor)>;

/// Runs `model`, as it is and unoptimised, on each of `calls` in turn. Its state carries over from one to the next.
///
/// `model` is anything that [`convert`](crate::convert()) takes, and `options` choose its part and its shapes. A call
/// without a signature goes to the first one that has its inputs. An input may lack its batch axis, or have another
/// width of the right kind of number.
///
/// ```
/// # let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits");
/// let image = litemill::Tensor::new(&[1, 8, 8, 1], vec![0.5f32; 64])?;
/// let call = litemill::Sample { signature: None, inputs: vec![("image".into(), image)] };
/// let outputs = litemill::run(model, &Default::default(), &[call])?;
/// assert_eq!(outputs[0][0].1.shape(), [1, 10]);
/// # Ok::<(), litemill::Error>(())
/// ```
///
/// # Errors
/// If the model can't be read, if the inputs don't fit it, or if an operator has no kernel or fails.
pub fn run(model: impl AsRef<Path>, options: &Options, calls: &[Sample]) -> Result<Vec<Outputs>> {
    let mut model = load(model.as_ref(), options)?;
    compute_constants(&mut model.graph);
    let (g, mut interpreter) = (&model.graph, Interpreter::new(&model.graph));
    let call = |sample: &Sample| -> Result<Outputs> {
        let (entry, positions) = entry_for(g, sample)?;
        let inputs = positions.into_iter().zip(entry.inputs).zip(g.arguments(entry.function.body));
        let inputs = inputs.map(|((at, name), &argument)| {
            fitted(&sample.inputs[at].1, g.ty(argument)).map_err(|error| error.context(format!("the input `{name}`")))
        });
        let outputs = interpreter.call(&entry.function.name, &inputs.collect::<Result<Vec<_>>>()?)?;
        Ok(entry.outputs.iter().map(Name::to_string).zip(outputs).collect())
    };
    calls.iter().map(call).collect()
}

/// As [`run`], and writes each call's outputs to the `.npz` file at its place in `files`.
///
/// # Errors
/// As [`run`], or if a file can't be written. Whatever was there before is then still there.
pub fn run_to_files(model: &Path, options: &Options, calls: &[Sample], files: &[PathBuf]) -> Result<Vec<Outputs>> {
    ensure!(calls.len() == files.len(), "{} calls need as many output files, not {}", calls.len(), files.len());
    let files = files.iter().map(|file| Output::new(file, model, options)).collect::<Result<Vec<_>>>()?;
    let (results, mut written) = (run(model, options, calls)?, Vec::new());
    for (outputs, file) in results.iter().zip(&files) {
        let mut archive = Cursor::new(Vec::new());
        write_npz(&mut archive, outputs.iter().map(|(name, tensor)| (name.as_str(), tensor)))?;
        written.push(file.write_bytes(archive.into_inner())?);
    }
    written.into_iter().try_for_each(Written::commit)?;
    Ok(results)
}

/// A signature of a graph.
pub(crate) struct Entry<'g> {
    pub function: &'g Function,
    pub inputs: &'g [Name],
    pub outputs: &'g [Name],
}

pub(crate) fn entries(g: &Graph) -> impl Iterator<Item = Entry<'_>> {
    g.functions().iter().filter_map(|function| match &function.role {
        Role::Entry { inputs, outputs } => Some(Entry { function, inputs, outputs }),
        _ => None,
    })
}

/// The model at `path` in core operators, with no optimisation.
pub(crate) fn load(path: &Path, options: &Options) -> Result<Model> {
    let mut model = read_for(path, options, Purpose::Evaluate)?;
    (model.check)()?;
    let mut manager = PassManager::new(options, &|_| {})?;
    manager.options.assets.append(&mut model.folders);
    pipeline::lower(&mut model.graph, &mut manager)?;
    Ok(model)
}

/// Computes what depends on constants alone, so that no call and no trip of a loop does it again.
pub(crate) fn compute_constants(g: &mut Graph) {
    for node in g.all_nodes() {
        let is_fixed = |&value: &Value| g.is_const(g.dequantized(value).map_or(value, |(stored, _)| stored));
        if g.kind(node) == OpKind::Const || g.results(node).is_empty() || !g.results(node).iter().all(is_fixed) {
            continue;
        }
        for result in g.results(node).to_vec() {
            // What fails here may lie in a branch that never runs. If it does run, it fails there.
            if let Ok(tensor) = g.evaluate(result) {
                let constant = Builder::before(g, node).tensor(tensor);
                g.replace_uses(result, constant);
            }
        }
        g.erase_dead([node]);
    }
}

/// The signature that `sample` calls, and where it has each input.
fn entry_for<'g>(g: &'g Graph, sample: &Sample) -> Result<(Entry<'g>, Vec<usize>)> {
    let fitting = entries(g).filter_map(|entry| Some((sample.positions(&entry.function.name, entry.inputs)?, entry)));
    if let Some((positions, entry)) = fitting.min_by_key(|(positions, _)| std::cmp::Reverse(positions.len())) {
        return Ok((entry, positions));
    }
    let found = sample.inputs.iter().map(|(name, _)| name).join(", ");
    let whose = sample.signature.as_ref().map_or(String::new(), |key| format!(" of a signature `{key}`"));
    let takes =
        entries(g).map(|entry| format!("`{}` takes ({})", entry.function.name, entry.inputs.join(", "))).join("; ");
    Err(Error::new(format!("expected an array for each input{whose}, found ({found})")).help(takes))
}

fn fitted(array: &Tensor, ty: &Type) -> Result<Tensor> {
    let shapes = [array.shape().to_vec(), [&[1], array.shape()].concat()];
    let Some(shape) = shapes.iter().find(|shape| ty.shape.unify(&shape[..].into()).is_some()) else {
        let error = Error::new(format!("expected {}, found {}", ty.without_symbols(), Type::of(array)));
        return Err(error.help("give the inputs of one call; `litemill verify` takes many samples"));
    };
    let (array, found, expected) = (array.reshaped(shape)?, array.dtype(), ty.dtype);
    if found == expected {
        return Ok(array);
    }
    let kinds: [fn(DType) -> bool; 3] = [DType::is_float, DType::is_integer, DType::is_complex];
    if !kinds.iter().any(|is_kind| is_kind(found) && is_kind(expected)) {
        bail!("expected {expected}, found {found}");
    }
    let converted = kernels::cast(&array, expected)?;
    let is_whole = !expected.is_integer() || converted.to_i64s()? == array.to_i64s()?;
    ensure!(is_whole, "expected {expected}, found {found} beyond its range");
    Ok(converted)
}
