//! `litemill verify`.

use std::path::PathBuf;

use litemill::{Calibration, Error, Result, VerifyOptions};

use crate::run::Part;

const EXAMPLES: &str = "\
Examples:
  litemill verify my_model my_model.tflite
  litemill verify my_model int8.tflite --data samples.npz";

/// Check a converted file against its source, on litemill's own kernels and not LiteRT's
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// The model that was converted
    source: PathBuf,

    /// The .tflite file
    converted: PathBuf,

    /// Inputs, first axis the sample: a .npz keyed by input name, a .npy, or a folder [default: seeded random numbers]
    #[arg(long, value_name = "DATA")]
    data: Option<Calibration>,

    /// The signal-to-noise ratio that each output needs [default: 70; 40 for float16 weights; 20 if quantized]
    #[arg(long, value_name = "DB", allow_negative_numbers = true)]
    min_sqnr: Option<f64>,

    #[command(flatten)]
    part: Part,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let options = VerifyOptions { source: self.part.into(), data: self.data, min_sqnr: self.min_sqnr };
        let verification = litemill::verify(&self.source, &self.converted, &options)?;
        crate::print(format!("{verification}\n").as_bytes())?;
        let error = Error::new("the converted file differs too much from its source");
        match verification.passed() {
            true => Ok(()),
            false if verification.is_seeded => {
                Err(error.help("a quantized file is best judged on real inputs: `--data`"))
            }
            false => Err(error),
        }
    }
}
