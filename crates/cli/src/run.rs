//! `litemill run`.

use std::io::{Write, stderr};
use std::path::PathBuf;

use litemill::{Error, InputShape, Options, Result, Sample, printable};

const EXAMPLES: &str = "\
Examples:
  litemill run model.tflite --data in.npz -o out.npz
  litemill run frozen.pb --outputs conv1/Relu --data in.npz -o out.npz
  litemill run stateful --data first.npz -o 1.npz --data second.npz -o 2.npz";

/// Run a model on litemill's own kernels
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Any model that `convert` reads, or a .tflite file
    model: PathBuf,

    /// One call's inputs: a .npz keyed by input name, or a .npy. Repeat it for calls that share the model's state
    #[arg(long, value_name = "FILE")]
    data: Vec<PathBuf>,

    /// The .npz file for a call's outputs, one for each `--data`
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Vec<PathBuf>,

    /// The signature that a call goes to, one for each `--data` [default: the first that has its inputs]
    #[arg(long, value_name = "KEY")]
    call: Vec<String>,

    #[command(flatten)]
    part: Part,
}

/// The flags of `convert` that choose a part of a model.
#[derive(clap::Args)]
#[command(next_help_heading = "Choosing a part, as for `convert`")]
pub struct Part {
    /// The tensors to feed
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    inputs: Vec<String>,

    /// The tensors to compute
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    outputs: Vec<String>,

    /// An input's shape, as `x=1,224,224,3`
    #[arg(long = "shape", value_name = "NAME=SIZES")]
    shapes: Vec<InputShape>,

    /// A signature to read [default: all of them]
    #[arg(long = "signature", value_name = "KEY")]
    signatures: Vec<String>,

    /// The tags of the SavedModel's graph [default: serve]
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<String>,

    /// A folder outside the model's own from which it may read vocabulary files
    #[arg(long, value_name = "FOLDER")]
    assets: Vec<PathBuf>,
}

impl From<Part> for Options {
    fn from(Part { inputs, outputs, shapes, signatures, tags, assets }: Part) -> Self {
        let trimmed = |names: Vec<String>| names.iter().map(|name| name.trim().into()).collect();
        let (inputs, outputs, tags) = (trimmed(inputs), trimmed(outputs), trimmed(tags));
        Self { inputs, outputs, shapes, signatures, tags, assets, ..Self::default() }
    }
}

impl Run {
    pub fn run(self) -> Result<()> {
        let is_data = |path: &&PathBuf| self.data.iter().any(|data| litemill::is_same_file(data, path));
        if let Some(path) = self.output.iter().find(is_data) {
            let error = Error::new(format!("can't write {}: it holds the inputs", path.display()));
            return Err(error.help("name another file with `-o`"));
        }
        let mut calls = self.data.iter().map(|path| Sample::read(path)).collect::<Result<Vec<_>>>()?;
        if calls.is_empty() {
            calls.push(Sample::default());
        }
        if !self.call.is_empty() && self.call.len() != calls.len() {
            return Err(Error::new("give one `--call` for each `--data`, or none"));
        }
        calls.iter_mut().zip(self.call).for_each(|(call, key)| call.signature = Some(key));
        let results = litemill::run_to_files(&self.model, &self.part.into(), &calls, &self.output)?;
        for (outputs, path) in results.iter().zip(&self.output) {
            let listed: Vec<_> =
                outputs.iter().map(|(name, it)| format!("{name}: {}{:?}", it.dtype(), it.shape())).collect();
            // The files are written, so a closed stream is no failure.
            let _ = writeln!(stderr(), "{}", printable(&format!("wrote {}: {}", path.display(), listed.join(", "))));
        }
        Ok(())
    }
}
