//! Converts TensorFlow, Keras and JAX models to `.tflite` files for the stock LiteRT runtime, without TensorFlow.
//!
//! [`convert_to_file`] does what `litemill convert` does, and [`convert`] gives the file's bytes instead:
//!
//! ```
//! # let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits");
//! let options = litemill::Options { shapes: vec!["image=1,8,8,1".parse()?], ..Default::default() };
//! let (bytes, summary) = litemill::convert(model, &options)?;
//! assert_eq!(&bytes[4..8], b"TFL3");
//! assert_eq!(summary.signatures[0].outputs[0].shape, Some(vec![Some(1), Some(10)]));
//! # Ok::<(), litemill::Error>(())
//! ```
//!
//! An [`Error`] lists every node that failed, each with its cause and the way out.

mod c_array;
mod convert;
mod decompose;
mod formats;
mod inspect;
mod manager;
#[cfg(test)]
mod manual;
mod opt;
mod options;
mod output;
mod pipeline;
mod quantize;
mod read;
mod registry;
mod run;
mod summary;
mod target;
mod tensorflow;
mod tensorflow_output;
mod tfl;
mod verify;

pub use convert::{Converter, convert, convert_to_file};
pub use formats::{Allocate, Format};
pub use inspect::inspect;
pub use litemill_inspect::{self as inspection, Inspection};
pub use litemill_ir::{DType, Diagnostic, Error, Origin, Result, Tensor, printable};
pub use litemill_mlir::stablehlo::Version as StablehloVersion;
pub use litemill_quantize::{Calibration, IoType, LayerError, OutputError, Pattern, Precision, Report, Sample};
pub use litemill_source::remove_temporary_files;
pub use litemill_tflite::target::Target;
pub use manager::Event;
pub use opt::{Opt, PassList};
pub use options::{InputShape, Options};
pub use output::{default_output, is_same_file};
pub use quantize::QuantizeOptions;
pub use registry::{PASSES, Pass, rule_names};
pub use run::{Outputs, run, run_to_files};
pub use summary::{Signature, Summary, TensorSpec};
pub use verify::{OutputCheck, Runtime, Verification, VerifyOptions, verify, verify_on};
