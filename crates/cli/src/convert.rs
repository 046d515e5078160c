//! `litemill convert`.

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::time::Instant;

use indicatif::DecimalBytes;
use litemill::{Converter, Event, Options, Result, printable};

use crate::progress::{Progress, print_time};

const EXAMPLES: &str = "\
Examples:
  litemill convert my_model
  litemill convert my_model -o model.tflite --signature serving_default --shape image=1,224,224,3
  litemill convert my_model --quantize int8 --calibration samples.npz
  litemill convert my_model --target micro -o model.cc
  litemill convert frozen.pb --inputs image --outputs boxes,scores";

/// Convert a model to a .tflite file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    /// A SavedModel (or an archive of one), a frozen graph, a Keras file, a StableHLO module or a .tflite file
    model: PathBuf,

    /// The file to write; a .cc file gets a C++ array and its header
    /// [default: MODEL's name with the format's extension, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print how long each step took
    #[arg(long)]
    timing: bool,

    #[command(flatten)]
    options: Options,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let began = Instant::now();
        let output = self.output.unwrap_or_else(|| litemill::default_output(&self.model, &self.options));
        let progress = Progress::start();
        let observer = |event: Event| {
            progress.show(event);
            if self.timing {
                print_time(event);
            }
        };
        let summary = Converter::new(&self.options).observed_by(&observer).to_file(&self.model, &output)?;
        drop(progress);

        let (path, size) = (printable(&output.to_string_lossy()), DecimalBytes(summary.bytes));
        let report = format!("{summary}\nwrote {path}: {size} in {:.3} s\n", began.elapsed().as_secs_f64());
        // A model that goes to a pipe must not be followed by text. The file is written, so a closed pipe is no failure.
        let is_piped = !output.is_file() || output.starts_with("/dev");
        let _ = if is_piped { stderr().write_all(report.as_bytes()) } else { stdout().write_all(report.as_bytes()) };
        Ok(())
    }
}
