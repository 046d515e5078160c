//! `litemill inspect`.

use std::path::PathBuf;

use litemill::{Converter, Event, Options, Result};

use crate::print;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  litemill inspect model.tflite
  litemill inspect my_model --json
  litemill inspect my_model --quantize int8 --calibration samples.npz --report report.html";

/// Show a model's signatures, operators and costs, and what would stop its conversion
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A .tflite file, or anything that `convert` takes
    model: PathBuf,

    /// Print one JSON object, with every layer and tensor
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: Options,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let progress = Progress::start();
        let observer = |event: Event| progress.show(event);
        let inspection = Converter::new(&self.options).observed_by(&observer).inspect(&self.model)?;
        drop(progress);
        let text = if self.json { inspection.to_json() } else { inspection.to_string() };
        print((text + "\n").as_bytes())
    }
}
