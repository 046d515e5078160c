//! Calibration data: read, checked against the model's inputs, and cut into calls.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use litemill_ir::tensor::{read_npy, read_npz};
use litemill_ir::{DType, Dim, Error, Function, Graph, Name, Result, Role, Shape, Tensor, Type, bail, ensure, kernels};
use litemill_source::mistaken;

/// Typical inputs of a model.
#[derive(Debug, Clone, PartialEq)]
pub enum Calibration {
    /// A `.npz` file keyed by input name, a `.npy` file for a model with one input, or a folder of either. The first
    /// axis counts the samples. A key `SIGNATURE/NAME` serves that signature alone.
    Path(PathBuf),
    Samples(Arc<[Sample]>),
}

/// The inputs of one call.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sample {
    /// By default, every signature that has these inputs.
    pub signature: Option<String>,
    /// By name or, if the names are empty, in the signature's order.
    pub inputs: Vec<(String, Tensor)>,
}

impl Sample {
    /// The arrays of a `.npz` or `.npy` file, as one call.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { signature: None, inputs: read(path)? })
    }

    /// Where it has each of a signature's inputs, if it has all.
    pub fn positions(&self, signature: &str, names: &[Name]) -> Option<Vec<usize>> {
        positions(self, signature, names)
    }
}

impl From<OsString> for Calibration {
    fn from(path: OsString) -> Self {
        Self::Path(path.into())
    }
}

/// The calls of one signature, each with its inputs in order.
pub struct Calls {
    pub signature: Name,
    pub inputs: Vec<Vec<Tensor>>,
    /// When each call comes among those of all signatures: the number of its file or sample, and its row in that.
    pub turns: Vec<(usize, usize)>,
}

impl Calibration {
    /// The calls of each signature of `g`.
    pub fn fitted_to(&self, g: &Graph) -> Result<Vec<Calls>> {
        let mut fitter = Fitter::new(g);
        match self {
            Self::Path(path) => {
                for file in files(path).map_err(|error| error.context(path.display()))? {
                    fitter.add(&Sample::read(&file)?, true).map_err(|error| error.context(file.display()))?;
                }
                fitter.finish().map_err(|error| error.context(path.display()))
            }
            Self::Samples(samples) => {
                let added = samples.iter().try_for_each(|sample| fitter.add(sample, false));
                added.and_then(|()| fitter.finish()).map_err(|error| error.context("calibration data"))
            }
        }
    }
}

fn failure(error: std::io::Error) -> Error {
    Error::new(format!("cannot read the data: {error}"))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries =
        path.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).collect::<Result<Vec<_>, _>>());
    let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_data = |file: &PathBuf| !is_hidden(file) && (has_extension(file, "npy") || has_extension(file, "npz"));
    let files = entries.map_err(failure)?.into_iter().filter(is_data).sorted().collect_vec();
    ensure!(!files.is_empty(), "the folder holds no .npy or .npz file");
    Ok(files)
}

fn read(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let named = |error: Error| mistaken(path, "NumPy data").unwrap_or_else(|| error.context(path.display()));
    arrays(path).map_err(named)
}

fn arrays(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let mut file = BufReader::new(File::open(path).map_err(failure)?);
    let mut arrays = match file.fill_buf().map_err(failure)? {
        [0x93, ..] => return Ok(vec![(String::new(), read_npy(file)?)]),
        [b'P', b'K', ..] => read_npz(file)?,
        _ => return Err(Error::new("it is no .npy or .npz file").help("write it with `numpy.save` or `numpy.savez`")),
    };
    // These are the names that `numpy.savez` gives to arrays without one.
    if arrays.iter().enumerate().all(|(at, (name, _))| *name == format!("arr_{at}")) {
        arrays.iter_mut().for_each(|(name, _)| name.clear());
    }
    Ok(arrays)
}

/// A signature, the names of its inputs, and its calls so far.
type Entry<'g> = (&'g Function, &'g [Name], Calls);

struct Fitter<'g> {
    g: &'g Graph,
    signatures: Vec<Entry<'g>>,
    added: usize,
}

impl<'g> Fitter<'g> {
    fn new(g: &'g Graph) -> Self {
        let entries = g.functions().iter().filter_map(|function| match &function.role {
            Role::Entry { inputs, .. } => {
                let calls = Calls { signature: function.name.clone(), inputs: Vec::new(), turns: Vec::new() };
                Some((function, &inputs[..], calls))
            }
            _ => None,
        });
        Self { g, signatures: entries.collect(), added: 0 }
    }

    /// Adds the calls that `sample` holds: one or, if it `is_stacked`, any number.
    fn add(&mut self, sample: &Sample, is_stacked: bool) -> Result<()> {
        let mut is_used = vec![false; sample.inputs.len()];
        for (function, names, calls) in &mut self.signatures {
            let Some(positions) = positions(sample, &function.name, names).filter(|_| !names.is_empty()) else {
                continue;
            };
            let mut columns = Vec::new();
            for ((&at, name), &argument) in positions.iter().zip(*names).zip(self.g.arguments(function.body)) {
                is_used[at] = true;
                let input = Input { name, ty: self.g.ty(argument), first: calls.inputs.len() };
                columns.push(input.samples(&sample.inputs[at].1, is_stacked)?);
            }
            if !columns.iter().map(Vec::len).all_equal() {
                let counts = names.iter().zip(&columns).map(|(name, column)| format!("{} of `{name}`", column.len()));
                bail!("the inputs need as many samples each, but there are {}", counts.format(" and "));
            }
            for row in 0..columns[0].len() {
                calls.inputs.push(columns.iter().map(|column| column[row].clone()).collect());
                calls.turns.push((self.added, row));
            }
        }
        self.added += 1;
        if is_used.contains(&true) {
            return Ok(());
        }
        let found = match &sample.inputs[..] {
            [] => "no array".into(),
            inputs if inputs.iter().all(|(name, _)| name.is_empty()) => format!("{} without a name", inputs.len()),
            inputs => quoted(inputs.iter().map(|(name, _)| name)),
        };
        let whose = sample.signature.as_ref().map_or(String::new(), |key| format!(" for the signature `{key}`"));
        Err(Error::new(format!("expected an array for each input, found {found}{whose}")).help(self.expectation()))
    }

    fn expectation(&self) -> String {
        let takes =
            |(function, names, _): &(&Function, &[Name], _)| format!("`{}` takes {}", function.name, quoted(*names));
        self.signatures.iter().filter(|(_, names, _)| !names.is_empty()).map(takes).join("; ")
    }

    fn finish(self) -> Result<Vec<Calls>> {
        let lacking = self.signatures.iter().find(|(_, names, calls)| calls.inputs.is_empty() && !names.is_empty());
        if let Some((function, names, _)) = lacking {
            let error =
                Error::new(format!("there is no sample of {} for the signature `{}`", quoted(*names), function.name));
            let is_partial = self.signatures.iter().any(|(.., calls)| !calls.inputs.is_empty());
            let help = "add arrays named SIGNATURE/INPUT, or choose the signatures with `--signature`";
            return Err(if is_partial { error.help(help) } else { error });
        }
        let calls = |(_, names, calls): Entry| match names {
            [] => Calls { inputs: vec![Vec::new()], turns: vec![(0, 0)], ..calls },
            _ => calls,
        };
        Ok(self.signatures.into_iter().map(calls).collect())
    }
}

fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).join(", ")
}

/// Where `sample` has each of a signature's inputs, if it has all.
fn positions(sample: &Sample, signature: &str, names: &[Name]) -> Option<Vec<usize>> {
    if sample.signature.as_ref().is_some_and(|wanted| wanted != signature) {
        return None;
    }
    if sample.inputs.iter().all(|(name, _)| name.is_empty()) {
        return (sample.inputs.len() == names.len()).then(|| (0..names.len()).collect());
    }
    let find = |key: &str| sample.inputs.iter().position(|(name, _)| name == key);
    names.iter().map(|name| find(&format!("{signature}/{name}")).or_else(|| find(name))).collect()
}

struct Input<'a> {
    name: &'a str,
    ty: &'a Type,
    /// The number of the next sample.
    first: usize,
}

impl Input<'_> {
    fn samples(&self, array: &Tensor, is_stacked: bool) -> Result<Vec<Tensor>> {
        let Self { name, ty, first } = *self;
        let Some(samples) = self.cut(array, is_stacked)? else {
            let (expected, found) = (ty.without_symbols().shape, Shape::from(array.shape()));
            bail!("sample {first} of `{name}`: expected shape {expected}, found an array of shape {found}");
        };
        let convert =
            |(sample, at)| self.convert(sample).map_err(|error| error.context(format!("sample {at} of `{name}`")));
        samples.iter().zip(first..).map(convert).collect()
    }

    fn fits(&self, shape: &[usize]) -> bool {
        self.ty.shape.unify(&shape.into()).is_some()
    }

    /// The tensors of the input's shape that `array` holds.
    fn cut(&self, array: &Tensor, is_stacked: bool) -> Result<Option<Vec<Tensor>>> {
        let batch = self.ty.shape.dims().and_then(|dims| Dim::size(dims.first()?)).unwrap_or(1).max(1);
        if let (true, Some((&count, rest))) = (is_stacked, array.shape().split_first()) {
            let batched = [&[batch], rest].concat();
            if let Some((shape, rows)) =
                [(&batched[..], batch), (rest, 1)].into_iter().find(|(shape, _)| self.fits(shape))
            {
                // A last batch that is short is filled up from the start.
                let sample = |start: usize| {
                    if start + rows <= count {
                        let run = array.len() / count;
                        return Ok(array.flat_slice(start * run..(start + rows) * run)?.reshaped(shape)?);
                    }
                    let rows = Tensor::vector((start..start + rows).map(|row| (row % count) as i64).collect());
                    Ok(kernels::gather(array, &rows, 0, 0)?.reshaped(shape)?)
                };
                return (0..count).step_by(rows).map(sample).collect::<Result<_>>().map(Some);
            }
        }
        if is_stacked && array.shape().first() == Some(&0) {
            return Ok(Some(Vec::new()));
        }
        let shape = [array.shape().to_vec(), [&[1], array.shape()].concat()].into_iter().find(|shape| self.fits(shape));
        Ok(shape.map(|shape| array.reshaped(&shape)).transpose()?.map(|sample| vec![sample]))
    }

    fn convert(&self, sample: &Tensor) -> Result<Tensor> {
        let (found, expected) = (sample.dtype(), self.ty.dtype);
        let is_alike = |test: fn(DType) -> bool| test(found) && test(expected);
        let is_convertible = is_alike(DType::is_float) || is_alike(DType::is_integer) || is_alike(DType::is_complex);
        if found != expected && !is_convertible {
            let help = format!("preprocess the samples as the model's inputs will be, and save them as {expected}");
            return Err(Error::new(format!("expected {expected}, found {found}")).help(help));
        }
        let converted = if found == expected { sample.clone() } else { kernels::cast(sample, expected)? };
        if expected.is_float() {
            let floats = kernels::cast(&converted, DType::F32)?;
            if let Some(at) = floats.values::<f32>()?.iter().position(|x| !x.is_finite()) {
                bail!("expected finite {expected} numbers, found {} at element {at}", sample.to_f64s()?[at]);
            }
        } else if found != expected && expected.is_integer() {
            ensure!(converted.to_i64s()? == sample.to_i64s()?, "expected {expected}, found {found} beyond its range");
        }
        Ok(converted)
    }
}
