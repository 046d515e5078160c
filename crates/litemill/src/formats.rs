//! The formats that a conversion writes. Each picks its passes, its file's extension and its writer.

use std::fs::File;
use std::path::Path;

use litemill_ir::{Graph, Result, ensure};
use litemill_mlir::stablehlo::Version;
use litemill_mlir::write::{Encoding, Module};
use litemill_tflite::view::Tables;

use crate::manager::PassManager;
use crate::{Options, Summary, pipeline};

/// What a conversion writes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Format {
    /// A .tflite file for LiteRT
    #[default]
    Tflite,
    /// StableHLO: text, or a portable artifact if the file ends in .mlirbc or `--stablehlo-version` is given
    Stablehlo,
    /// A frozen graph for TensorFlow
    #[cfg_attr(feature = "clap", value(name = "graphdef"))]
    GraphDef,
    /// A SavedModel folder for TensorFlow
    SavedModel,
}

/// Hears how many bytes have been written, and of how many.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Gives exactly as many zeros as it is asked for.
pub type Allocate<'a, 'memory> = &'a dyn Fn(usize) -> Result<&'memory mut [u8]>;

/// A file that is ready to be written.
pub(crate) trait Plan {
    /// Writes into the empty `file`.
    fn write_to_file(&self, file: &File, progress: Progress) -> Result<()>;

    /// The whole file in memory.
    fn to_vec(&self) -> Result<Vec<u8>>;

    /// Writes into the zeros that `allocate` gives for the file's size.
    fn write_to_memory(&self, allocate: Allocate) -> Result<()> {
        let bytes = self.to_vec()?;
        allocate(bytes.len())?.copy_from_slice(&bytes);
        Ok(())
    }

    /// Describes the file that was made of `graph`.
    fn summary(&self, graph: &Graph) -> Summary;

    /// The plan itself, if it is that of a SavedModel with a checkpoint.
    fn with_checkpoint(&self) -> Option<&litemill_tf::export::Plan<'_>> {
        None
    }

    /// The tables of a .tflite file, for inspecting it.
    fn tables(&self) -> Option<Tables<'_>> {
        None
    }
}

impl Options {
    /// What the output's name ends in, unless one is given.
    pub(crate) fn extension(&self) -> &'static str {
        match self.to {
            Format::Tflite => ".tflite",
            Format::Stablehlo if self.stablehlo_version.is_some() => ".mlirbc",
            Format::Stablehlo => ".mlir",
            Format::GraphDef => ".frozen.pb",
            Format::SavedModel => ".saved_model",
        }
    }

    /// The version of StableHLO that artifacts are written for. Since 1.0, each is read for five years.
    pub(crate) fn artifact_version(&self) -> Version {
        self.stablehlo_version.unwrap_or(Version(1, 0))
    }

    fn stablehlo_encoding(&self, output: Option<&Path>) -> Result<Encoding> {
        let is_named = |extension| output.is_some_and(|path| path.extension().is_some_and(|it| it == extension));
        let has_version = self.stablehlo_version.is_some();
        ensure!(!(has_version && is_named("mlir")), "text has no `--stablehlo-version`: name a .mlirbc file instead");
        Ok(if has_version || is_named("mlirbc") { Encoding::Artifact(self.artifact_version()) } else { Encoding::Text })
    }
}

impl Format {
    /// Takes a graph as it was read to one that can be exported.
    pub(crate) fn compile(self, graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
        match self {
            Self::Tflite => pipeline::compile_twins_once(graph, manager),
            Self::Stablehlo => pipeline::compile_for_stablehlo(graph, manager),
            Self::GraphDef | Self::SavedModel => crate::tensorflow_output::compile(graph, manager),
        }
    }

    /// What can be done about a TensorFlow node that has no conversion.
    pub(crate) fn ways_out(self) -> &'static str {
        match self {
            Self::Tflite => {
                "cut the node off with `--inputs` or `--outputs`, define its operator in terms of others with \
                 `--decompose FILE.mlir`, or keep it with `--allow-flex` (a TensorFlow operator, for a runtime with \
                 the Flex delegate) or `--allow-custom-ops` (for a kernel of your own)"
            }
            Self::Stablehlo => {
                "StableHLO can't keep a TensorFlow operator: cut the node off with `--inputs` or `--outputs`, or \
                 define its operator in terms of others with `--decompose FILE.mlir`"
            }
            Self::GraphDef | Self::SavedModel => {
                "cut the node off with `--inputs` or `--outputs`, define its operator in terms of others with \
                 `--decompose FILE.mlir`, or keep it with `--allow-custom-ops` (for a kernel of your own)"
            }
        }
    }

    pub(crate) fn is_tensorflows(self) -> bool {
        matches!(self, Self::GraphDef | Self::SavedModel)
    }
}

/// Lays out the file for a compiled graph. The name of the `output`, if it has one, may pick among a format's encodings.
pub(crate) fn export<'g>(graph: &'g Graph, options: &Options, output: Option<&Path>) -> Result<Box<dyn Plan + 'g>> {
    Ok(match options.to {
        Format::Tflite => Box::new(litemill_tflite::export_for(graph, options.target.unwrap_or_default())?),
        Format::Stablehlo => Box::new(Module::new(graph, options.stablehlo_encoding(output)?)?),
        Format::GraphDef => Box::new(litemill_tf::export::graph_def(graph)?),
        Format::SavedModel => Box::new(litemill_tf::export::saved_model(graph)?),
    })
}

impl Plan for litemill_tflite::Plan<'_> {
    fn write_to_file(&self, file: &File, progress: Progress) -> Result<()> {
        self.stream().write_to_file(file, progress)
    }

    fn to_vec(&self) -> Result<Vec<u8>> {
        self.stream().to_vec()
    }

    fn write_to_memory(&self, allocate: Allocate) -> Result<()> {
        self.stream().write_to_slice(allocate(self.stream().size().try_into().unwrap_or(usize::MAX))?)
    }

    fn summary(&self, graph: &Graph) -> Summary {
        let min_runtime_version = self.min_runtime_version().to_string();
        Summary::new(graph, self.operator_counts().clone(), self.stream().size(), min_runtime_version)
    }

    fn tables(&self) -> Option<Tables<'_>> {
        Some(self.tables())
    }
}

impl Plan for Module<'_> {
    fn write_to_file(&self, file: &File, progress: Progress) -> Result<()> {
        self.stream().write_to_file(file, progress)
    }

    fn to_vec(&self) -> Result<Vec<u8>> {
        self.stream().to_vec()
    }

    fn summary(&self, graph: &Graph) -> Summary {
        let version = self.version().map(|version| version.to_string());
        Summary::new(graph, self.operator_counts(), self.stream().size(), version.unwrap_or_default())
    }
}
