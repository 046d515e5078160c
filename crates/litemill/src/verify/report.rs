//! What a comparison found.

use std::fmt;

use litemill_ir::{DType, Origin, Result, Tensor, Type, printable};

/// How far a converted file is from its source. It prints as a few lines.
#[derive(Debug, Clone, PartialEq)]
pub struct Verification {
    /// Those of every signature.
    pub outputs: Vec<OutputCheck>,
    /// The signal-to-noise ratio that each output had to reach, in decibels.
    pub min_sqnr: f64,
    /// How many calls were compared.
    pub calls: usize,
    /// Whether their inputs were random numbers.
    pub is_seeded: bool,
    /// What ran the source, and what ran the converted file.
    pub runtimes: [String; 2],
}

/// The error of one output, over all calls.
#[derive(Debug, Clone, PartialEq)]
pub struct OutputCheck {
    pub signature: String,
    pub name: String,
    pub passed: bool,
    /// The signal-to-noise ratio in decibels. Where the output is no float, each element that differs counts as an
    /// error as large as the signal.
    pub sqnr: f64,
    /// The largest difference between two real elements.
    pub max_error: f64,
    /// How the type or the shape differs, if it does.
    pub mismatch: Option<String>,
    /// The operator of the converted file at which an error that is too large starts.
    pub starts_at: Option<Origin>,
}

impl Verification {
    /// Whether every output is close enough.
    pub fn passed(&self) -> bool {
        self.outputs.iter().all(|output| output.passed)
    }
}

impl OutputCheck {
    pub(super) fn new(signature: &str, name: &str) -> Self {
        let (signature, name) = (signature.into(), name.into());
        Self { signature, name, passed: true, sqnr: f64::INFINITY, max_error: 0.0, mismatch: None, starts_at: None }
    }

    /// Takes note of one call, and says whether its tensors can be compared.
    pub(super) fn observe(&mut self, expected: &Tensor, found: &Tensor) -> Result<bool> {
        if (expected.dtype(), expected.shape()) != (found.dtype(), found.shape()) {
            self.mismatch = Some(format!("{}, but the source gives {}", Type::of(found), Type::of(expected)));
            return Ok(false);
        }
        if expected.dtype() != DType::Str {
            let errors = expected.to_f64s()?.into_iter().zip(found.to_f64s()?).map(|(a, b)| (a - b).abs());
            self.max_error = errors.fold(self.max_error, f64::max);
        }
        Ok(true)
    }
}

impl fmt::Display for OutputCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.passed { "ok" } else { "FAILED" };
        write!(f, "{verdict} {}/{}: ", printable(&self.signature), printable(&self.name))?;
        match &self.mismatch {
            Some(mismatch) => write!(f, "{mismatch}")?,
            None if self.sqnr == f64::INFINITY => write!(f, "equal")?,
            None => write!(f, "{:.1} dB, largest error {:.2e}", self.sqnr, self.max_error)?,
        }
        match self.starts_at.as_ref().filter(|origin| origin.is_known()) {
            Some(origin) => {
                write!(f, "\n  the error starts at {} `{}`", printable(origin.op()), printable(origin.name()))
            }
            None => Ok(()),
        }
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outputs.iter().try_for_each(|output| writeln!(f, "{output}"))?;
        let inputs = if self.is_seeded { "seeded random inputs" } else { "the given data" };
        let calls = if self.calls == 1 { "call" } else { "calls" };
        writeln!(f, "{} {calls} on {inputs}; each output needs {} dB", self.calls, self.min_sqnr)?;
        match &self.runtimes {
            [source, converted] if source == converted => write!(f, "Both models ran on {source}, not LiteRT's."),
            [source, converted] => write!(f, "The source ran on {source}, and the converted file on {converted}."),
        }
    }
}
