//! Output for TensorFlow itself: the passes before it, and the folder that a SavedModel is.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use litemill_ir::{Error, Graph, Result, ensure};
use litemill_quantize::Precision;

use crate::formats::{Plan, Progress};
use crate::manager::PassManager;
use crate::{Format, Summary, Target, pipeline};

/// The oldest release that the files are tested on.
const TENSORFLOW_VERSION: &str = "2.22.1";
const GRAPH_FILE: &str = "saved_model.pb";

/// Takes a graph as it was read to TensorFlow's operators.
pub(crate) fn compile(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    if let Some(settings) = &manager.quantization
        && (settings.integer_only || matches!(settings.precision, Precision::Int16x8 | Precision::Int4))
    {
        let error = Error::new("TensorFlow has integer kernels only for layers, and only for int8");
        return Err(
            error.help("use `--quantize` with int8, dynamic or float16, and no `--integer-only` or `--io-type`")
        );
    }
    if manager.options.to == Format::GraphDef {
        let mut has_entry = false;
        graph.retain_functions(|function| !(function.is_entry() && std::mem::replace(&mut has_entry, true)));
    }
    ensure!(manager.options.target != Some(Target::Micro), "TFLite Micro runs only .tflite files");
    let is_for_gpu = manager.options.target == Some(Target::Gpu);
    if is_for_gpu {
        manager.kept.extend(litemill_tf::export::fusable_batch_norms(graph));
    }
    let quantizes = manager.quantization.is_some();
    let only_if = |wanted: bool, pass: &'static [&str]| if wanted { pass } else { &[] };
    pipeline::lower(graph, manager)?;
    manager.run(graph, only_if(quantizes, &["trained-ranges"]))?;
    pipeline::optimise(graph, manager)?;
    manager.run(graph, only_if(quantizes, &["quantize-graph"]))?;
    manager.run(graph, &["raise-tf"])?;
    manager.run(graph, only_if(is_for_gpu, &["tf-gpu-op-fusion"]))
}

impl Plan for litemill_tf::export::Plan<'_> {
    fn write_to_file(&self, file: &File, progress: Progress) -> Result<()> {
        self.write(BufWriter::with_capacity(1 << 18, file), |done| progress(done, self.size()))
    }

    fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size() as usize);
        self.write(&mut bytes, |_| {}).map(|()| bytes)
    }

    fn summary(&self, graph: &Graph) -> Summary {
        Summary::new(graph, self.operator_counts().clone(), self.size(), TENSORFLOW_VERSION.into())
    }
}

/// Where a SavedModel is to go. If this made the folder and nothing was put in it, dropping it leaves no trace.
pub(crate) struct Folder {
    path: PathBuf,
    is_new: bool,
}

impl Folder {
    /// Refuses a folder that holds anything but an earlier output, since other files would be taken for part of ours.
    pub fn new(path: &Path) -> Result<Self> {
        let failure = |cause: &dyn std::fmt::Display| Error::new(format!("can't write {}: {cause}", path.display()));
        let is_new = !path.exists();
        if is_new {
            fs::create_dir(path).map_err(|error| failure(&error))?;
        } else if !path.is_dir() {
            return Err(failure(&"it is a file, and a SavedModel is a folder").help("name a folder with `-o`"));
        }
        let folder = Self { path: path.into(), is_new };
        let mut names = fs::read_dir(path).map_err(|error| failure(&error))?.flatten().map(|entry| entry.file_name());
        match names.any(|name| name != GRAPH_FILE && !name.as_encoded_bytes().starts_with(b".")) {
            true => Err(failure(&"the folder holds other files").help("name a new or empty folder with `-o`")),
            false => Ok(folder),
        }
    }

    /// The only file of the SavedModel.
    pub fn file(&self) -> PathBuf {
        self.path.join(GRAPH_FILE)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_new {
            // This fails, as it should, once the file is there.
            let _ = fs::remove_dir(&self.path);
        }
    }
}
