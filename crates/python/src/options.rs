//! Turns Python's keyword arguments into [`Options`], through the command's own parser, so that both accept the same.

use std::ffi::OsString;

use clap::{ArgAction, Args, Command, FromArgMatches};
use litemill::{Calibration, Options, Sample};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// A keyword and its values, each as it would follow its flag. A flag that is set has one value, of any text.
pub type Keywords = Vec<(String, Vec<OsString>)>;

/// For each call, its signature if it names one, and its inputs by name (or `""`), each as a `.npy` file.
pub type Samples = Vec<(Option<String>, Vec<(String, PyBackedBytes)>)>;

fn command() -> Command {
    Options::augment_args(Command::new("litemill").no_binary_name(true).disable_help_flag(true))
}

/// The keywords that there are.
pub fn names() -> Vec<String> {
    command().get_arguments().map(|argument| argument.get_id().to_string()).collect()
}

pub fn parse(keywords: Keywords, samples: Option<Samples>) -> PyResult<Options> {
    let (command, mut words) = (command(), Vec::new());
    for (keyword, values) in keywords {
        let Some(argument) = command.get_arguments().find(|argument| argument.get_id() == &*keyword) else {
            return Err(PyTypeError::new_err(format!(
                "there is no option `{keyword}`; they are {}",
                names().join(", ")
            )));
        };
        for value in values {
            let mut word = OsString::from(format!("--{}", argument.get_long().unwrap_or_default()));
            if !matches!(argument.get_action(), ArgAction::SetTrue) {
                word.extend(["=".into(), value]);
            } else if value != "True" {
                return Err(PyTypeError::new_err(format!("`{keyword}` is True or False")));
            }
            words.push(word);
        }
    }
    let parsed = command.try_get_matches_from(words).and_then(|matches| Options::from_arg_matches(&matches));
    let mut options = parsed
        .map_err(|error| PyValueError::new_err(error.to_string().trim_start_matches("error: ").trim().to_owned()))?;
    if let Some(samples) = samples {
        options.quantization.calibration = Some(Calibration::Samples(read_samples(samples)?.into()));
    }
    Ok(options)
}

fn read_samples(samples: Samples) -> PyResult<Vec<Sample>> {
    let sample = |(signature, inputs): (_, Vec<(String, PyBackedBytes)>)| {
        let inputs = inputs.into_iter().map(|(name, file)| Ok((name, litemill_tensor::read_npy(&file[..])?)));
        Ok(Sample { signature, inputs: inputs.collect::<litemill_tensor::Result<_>>()? })
    };
    let samples = samples.into_iter().map(sample).collect::<litemill_tensor::Result<_>>();
    samples.map_err(|error| PyValueError::new_err(error.to_string()))
}
