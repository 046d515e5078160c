//! Output for TensorFlow itself: the passes before it, and the folder that a SavedModel is.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Read};
use std::path::{Path, PathBuf};

use litemill_ir::{Error, Graph, Result, ensure};
use litemill_quantize::Precision;
use litemill_source::Scratch;
use litemill_tf::export::{KEY_PREFIX, Plan as TensorFlowPlan};

use crate::formats::{Plan, Progress};
use crate::manager::PassManager;
use crate::{Format, Summary, Target, pipeline};

/// The oldest release that the files are tested on.
const TENSORFLOW_VERSION: &str = "2.22.1";
const GRAPH_FILE: &str = "saved_model.pb";
const CHECKPOINT_FOLDER: &str = "variables";
const INDEX_FILE: &str = "variables.index";
const DATA_FILE: &str = "variables.data-00000-of-00001";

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

impl Plan for TensorFlowPlan<'_> {
    fn write_to_file(&self, file: &File, progress: Progress) -> Result<()> {
        self.write(BufWriter::with_capacity(1 << 18, file), |done| progress(done, self.size()))
    }

    fn to_vec(&self) -> Result<Vec<u8>> {
        ensure!(
            !self.has_checkpoint(),
            "a SavedModel above 2 GiB has several files, so it must be written to a folder"
        );
        let mut bytes = Vec::with_capacity(self.size() as usize);
        self.write(&mut bytes, |_| {}).map(|()| bytes)
    }

    fn with_checkpoint(&self) -> Option<&TensorFlowPlan<'_>> {
        Some(self).filter(|plan| plan.has_checkpoint())
    }

    fn summary(&self, graph: &Graph) -> Summary {
        Summary::new(graph, self.operator_counts().clone(), self.size(), TENSORFLOW_VERSION.into())
    }
}

/// Where a SavedModel is to go. If this made the folder and nothing was put in it, dropping it leaves no trace.
pub(crate) struct Folder {
    path: PathBuf,
    /// Removing it fails, as it should, once the file is there.
    _made: Option<Scratch>,
}

impl Folder {
    /// Refuses a folder that holds anything but an earlier output, since other files would be taken for part of ours.
    pub fn new(path: &Path) -> Result<Self> {
        let failure = |cause: &dyn Display| failure(path, cause);
        let make = || Scratch::new(|| Ok((fs::create_dir(path)?, path.into())), |path| fs::remove_dir(path));
        let made = (!path.exists()).then(make).transpose().map_err(|error| failure(&error))?;
        if !path.is_dir() {
            return Err(failure(&"it is a file, and a SavedModel is a folder").help("name a folder with `-o`"));
        }
        let folder = Self { path: path.into(), _made: made.map(|((), made)| made) };
        let mut names = fs::read_dir(path).map_err(|error| failure(&error))?.flatten().map(|entry| entry.file_name());
        let is_ours = |name: &OsString| name == GRAPH_FILE || name == CHECKPOINT_FOLDER && folder.has_own_checkpoint();
        match names.any(|name| !is_ours(&name) && !name.as_encoded_bytes().starts_with(b".")) {
            true => Err(failure(&"the folder holds other files").help("name a new or empty folder with `-o`")),
            false => Ok(folder),
        }
    }

    fn has_own_checkpoint(&self) -> bool {
        // The first key follows the index's short header.
        let (index, mut start) = (self.path.join(CHECKPOINT_FOLDER).join(INDEX_FILE), Vec::new());
        File::open(index).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
            && String::from_utf8_lossy(&start).contains(KEY_PREFIX)
    }

    /// The file of the SavedModel's graph.
    pub fn file(&self) -> PathBuf {
        self.path.join(GRAPH_FILE)
    }

    /// Writes the checkpoint of `plan`, if it has one, into a folder that is not in its place yet.
    pub fn write_checkpoint(&self, plan: &dyn Plan, progress: Progress) -> Result<Option<Scratch>> {
        let Some(plan) = plan.with_checkpoint() else { return Ok(None) };
        let failed = |error| failure(&self.path, &error);
        let scratch = Scratch::folder_in(&self.path).map_err(failed)?;
        let data = scratch.change(|folder| File::create_new(folder.join(DATA_FILE))).map_err(failed)?;
        let index = plan.write_checkpoint(data, |done| progress(done, plan.size()))?;
        scratch.change(|folder| fs::write(folder.join(INDEX_FILE), index)).map_err(failed)?;
        Ok(Some(scratch))
    }

    /// Puts what [`write_checkpoint`](Self::write_checkpoint) gave in the place of an earlier output's.
    pub fn commit(&self, checkpoint: Option<Scratch>) -> Result<()> {
        let (place, files) = (self.path.join(CHECKPOINT_FOLDER), [DATA_FILE, INDEX_FILE]);
        let done = match checkpoint {
            Some(scratch) => scratch.change(|folder| {
                fs::create_dir_all(&place)?;
                files.into_iter().try_for_each(|it| fs::rename(folder.join(it), place.join(it)))
            }),
            None if self.has_own_checkpoint() => fs::remove_dir_all(&place),
            None => Ok(()),
        };
        done.map_err(|error| failure(&place, &error))
    }
}

fn failure(path: &Path, cause: &dyn Display) -> Error {
    Error::new(format!("can't write {}: {cause}", path.display()))
}
