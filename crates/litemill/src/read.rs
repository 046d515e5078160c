//! Hands a model to the reader of its format.

use std::path::{Path, PathBuf};

use litemill_ir::{Graph, Result};
use litemill_source::{FileKind, Selection, Source};
use litemill_tflite::Purpose;

use crate::Options;

/// A model in its source dialect.
pub(crate) struct Model {
    pub graph: Graph,
    /// Checks the weights against their checksums. Reading does not, so that it can be done beside other work.
    pub check: Box<dyn Fn() -> Result<()> + Send + Sync>,
    /// About how many bytes `check` reads.
    pub checked_bytes: usize,
    /// See [`Summary::left_out`](crate::Summary::left_out).
    pub left_out: Vec<String>,
    /// Where the files that its nodes name may lie.
    pub folders: Vec<PathBuf>,
    /// Keeps an archive's files unpacked.
    _source: Source,
}

pub(crate) fn read(path: &Path, options: &Options) -> Result<Model> {
    read_for(path, options, Purpose::Convert)
}

pub(crate) fn read_for(path: &Path, options: &Options, purpose: Purpose) -> Result<Model> {
    read_source(Source::find(path)?, options, purpose)
}

pub(crate) fn read_source(source: Source, options: &Options, purpose: Purpose) -> Result<Model> {
    let selection = selection(options);
    let unchecked = |graph, source: Source| Model {
        graph,
        check: Box::new(|| Ok(())),
        checked_bytes: 0,
        left_out: Vec::new(),
        folders: litemill_source::folders_of(&source.path),
        _source: source,
    };
    match source.kind {
        FileKind::SavedModel(_) | FileKind::GraphDef(_) => {
            let litemill_tf::Model { graph, checksums, left_out } = litemill_tf::read(&source, &selection)?;
            let checked_bytes = checksums.size();
            Ok(Model {
                check: Box::new(move || checksums.verify()),
                checked_bytes,
                left_out,
                ..unchecked(graph, source)
            })
        }
        FileKind::Keras | FileKind::KerasFolder | FileKind::Hdf5 => {
            let litemill_keras::Model { graph, checksum } =
                litemill_keras::read(&source, &selection, litemill_tf::lower_one)?;
            let checked_bytes = source.file.as_ref().len();
            Ok(Model { check: Box::new(move || checksum.verify()), checked_bytes, ..unchecked(graph, source) })
        }
        FileKind::Mlir => Ok(unchecked(crate::tfl::read_module(&source, &selection, purpose)?, source)),
        FileKind::Tflite => {
            let graph = litemill_tflite::import(&source.file, &selection, purpose);
            Ok(unchecked(graph.map_err(|error| error.context(source.path.display()))?, source))
        }
        other => Err(other.refusal(source.path.display())),
    }
}

fn selection(options: &Options) -> Selection {
    let Options { inputs, outputs, shapes, signatures, tags, .. } = options.clone();
    let shapes = shapes.into_iter().map(|shape| (shape.name, shape.sizes)).collect();
    Selection { inputs, outputs, shapes, signatures, tags }
}
