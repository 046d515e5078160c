//! `litemill._native`: the library as Python sees it. The package in `python/` gives it a friendly face.

mod content;
mod options;
mod verify;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use litemill::{Converter, Error, Options, Report, Summary, TensorSpec};
use options::{Keywords, Samples};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

pyo3::import_exception!(litemill.errors, ConverterError);

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("OPTIONS", options::names())?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(convert, module)?)?;
    module.add_function(wrap_pyfunction!(inspect, module)?)?;
    module.add_function(wrap_pyfunction!(verify::verify, module)?)?;
    module.add_function(wrap_pyfunction!(convert_to_file, module)?)
}

/// Runs the `litemill` command, and gives its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| litemill_cli::run(arguments))
}

#[pyfunction]
fn convert(
    py: Python,
    model: PathBuf,
    keywords: Keywords,
    samples: Option<Samples>,
) -> PyResult<(Py<PyBytes>, Described)> {
    let (options, content) = (options::parse(keywords, samples)?, content::Content::default());
    let summary = converting(py, &options, |converter| converter.to_memory(&model, &|size| content.allocate(size)))?;
    Ok((content.into_bytes(py), summary.into()))
}

#[pyfunction]
fn convert_to_file(
    py: Python,
    model: PathBuf,
    output: PathBuf,
    keywords: Keywords,
    samples: Option<Samples>,
) -> PyResult<Described> {
    converting(py, &options::parse(keywords, samples)?, |converter| converter.to_file(&model, &output)).map(Into::into)
}

#[pyfunction]
fn inspect(py: Python, model: PathBuf, keywords: Keywords, samples: Option<Samples>) -> PyResult<String> {
    converting(py, &options::parse(keywords, samples)?, |converter| Ok(converter.inspect(&model)?.to_json()))
}

/// Does `work` while other Python threads run, and lets a signal such as Ctrl-C stop it.
fn converting<T: Send>(
    py: Python,
    options: &Options,
    work: impl FnOnce(Converter) -> litemill::Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let is_interrupted = || Python::attach(|py| py.check_signals()).map_err(|error| raised.set(error)).is_err();
    let outcome = py.detach(|| work(Converter::new(options).interrupted_by(&is_interrupted)));
    outcome.map_err(|error| raised.into_inner().unwrap_or_else(|| converter_error(&error)))
}

fn converter_error(error: &Error) -> PyErr {
    let failures = error.diagnostics().iter().map(|failure| {
        let origin = &failure.origin;
        (
            origin.op().to_owned(),
            origin.name().to_owned(),
            origin.to_string(),
            failure.message.clone(),
            failure.help.clone(),
        )
    });
    ConverterError::new_err((error.to_string(), failures.collect::<Vec<_>>()))
}

type Spec = (String, String, Option<Vec<Option<usize>>>);

/// A [`Summary`], which arrives as a dict.
#[derive(IntoPyObject)]
struct Described {
    text: String,
    size: u64,
    signatures: Vec<(String, Vec<Spec>, Vec<Spec>)>,
    operators: std::collections::BTreeMap<String, usize>,
    sqnr: Vec<(String, String, f64)>,
    misses_target: bool,
}

impl From<Summary> for Described {
    fn from(summary: Summary) -> Self {
        let specs = |specs: Vec<TensorSpec>| {
            specs.into_iter().map(|spec| (spec.name, spec.dtype.to_string(), spec.shape)).collect()
        };
        let (text, report) = (summary.to_string(), summary.quantization);
        let misses_target = !report.as_ref().is_none_or(Report::meets_target);
        let outputs = report.into_iter().flat_map(|report| report.outputs);
        Self {
            text,
            size: summary.bytes,
            signatures: summary
                .signatures
                .into_iter()
                .map(|it| (it.key, specs(it.inputs), specs(it.outputs)))
                .collect(),
            operators: summary.operators,
            sqnr: outputs.map(|output| (output.signature, output.name, output.decibels)).collect(),
            misses_target,
        }
    }
}
