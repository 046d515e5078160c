//! `verify`, with runtimes that Python supplies.

use std::path::PathBuf;
use std::sync::OnceLock;

use litemill::{Error, Runtime, Tensor, VerifyOptions};
use litemill_tensor::{read_npy, write_npy};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::options::{self, Keywords, Samples};

/// A name, and a function from a signature, its named inputs and its outputs' names to the outputs, all as `.npy` files.
type Supplied = (String, Py<PyAny>);

struct PythonRuntime<'a> {
    supplied: Supplied,
    raised: &'a OnceLock<PyErr>,
}

impl Runtime for PythonRuntime<'_> {
    fn name(&self) -> &str {
        &self.supplied.0
    }

    fn call(&self, signature: &str, inputs: &[(&str, &Tensor)], outputs: &[&str]) -> litemill::Result<Vec<Tensor>> {
        let encode = |&(name, tensor)| {
            let mut file = Vec::new();
            write_npy(&mut file, tensor).map(|()| (name, file))
        };
        let inputs: Vec<(&str, Vec<u8>)> = inputs.iter().map(encode).collect::<Result<_, _>>()?;
        let files = Python::attach(|py| self.supplied.1.call1(py, (signature, inputs, outputs))?.extract(py));
        let files: Vec<PyBackedBytes> = files.map_err(|error| {
            self.raised.get_or_init(|| error);
            Error::new(format!("{} failed", self.name()))
        })?;
        files.iter().map(|file| Ok(read_npy(&file[..])?)).collect()
    }
}

type Output = (String, String, bool, f64, f64);

#[pyfunction]
pub fn verify(
    py: Python,
    source: PathBuf,
    converted: PathBuf,
    keywords: Keywords,
    samples: Option<Samples>,
    on_source: Option<Supplied>,
    on_converted: Option<Supplied>,
) -> PyResult<(Vec<Output>, (String, String), String)> {
    let (mut selection, raised) = (options::parse(keywords, samples)?, OnceLock::new());
    let measuring = std::mem::take(&mut selection.quantization);
    let options = VerifyOptions { source: selection, data: measuring.calibration, min_sqnr: measuring.min_sqnr };
    let outcome = py.detach(|| {
        let supplied =
            [on_source, on_converted].map(|it| it.map(|supplied| PythonRuntime { supplied, raised: &raised }));
        let runtimes = supplied.each_ref().map(|runtime| runtime.as_ref().map(|runtime| runtime as &dyn Runtime));
        litemill::verify_on(&source, &converted, &options, runtimes)
    });
    let verification =
        outcome.map_err(|error| raised.into_inner().unwrap_or_else(|| crate::converter_error(&error)))?;
    let text = verification.to_string();
    let outputs = verification.outputs.into_iter().map(|it| (it.signature, it.name, it.passed, it.sqnr, it.max_error));
    Ok((outputs.collect(), verification.runtimes.into(), text))
}
