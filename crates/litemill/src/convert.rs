//! A whole conversion: read, compile, export, write.

use std::path::Path;
use std::thread;

use litemill_ir::{Error, Graph, Result, ensure};

use crate::c_array::CArray;
use crate::formats::{self, Plan};
use crate::inspect::{self, ReportFile};
use crate::manager::{Event, Observer, PassManager};
use crate::output::Output;
use crate::read::{Model, read};
use crate::tensorflow_output::Folder;
use crate::{Format, Options, Summary, target};

/// Fewer weights are checked sooner than a thread starts.
const BYTES_WORTH_A_THREAD: usize = 2 << 20;

/// Converts `model`, and gives the bytes of the file: a `.tflite` one, unless [`Options::to`] says otherwise.
///
/// `model` is in any of the formats that `litemill convert` takes.
///
/// # Errors
/// If the model can't be read, or can't be converted faithfully.
pub fn convert(model: impl AsRef<Path>, options: &Options) -> Result<(Vec<u8>, Summary)> {
    Converter::new(options).to_bytes(model.as_ref())
}

/// Converts `model` into the file `output`, with little memory whatever its size.
///
/// An `output` that ends in `.cc` or `.cpp` gets the file as a C++ array, and a header beside it.
///
/// # Errors
/// As [`convert`], or if the file can't be written. Whatever was at `output` is then still there.
pub fn convert_to_file(model: impl AsRef<Path>, output: impl AsRef<Path>, options: &Options) -> Result<Summary> {
    Converter::new(options).to_file(model.as_ref(), output.as_ref())
}

/// A conversion that can report its progress.
pub struct Converter<'a> {
    pub(crate) options: &'a Options,
    observer: Observer<'a>,
    is_interrupted: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Converter<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, observer: &|_| {}, is_interrupted: &|| false }
    }

    /// Tells `observer` of each step, from any thread.
    pub fn observed_by(self, observer: &'a (dyn Fn(Event) + Sync)) -> Self {
        Self { observer, ..self }
    }

    /// Asks `is_interrupted` between calibration samples, on the calling thread, and fails as soon as it says so.
    pub fn interrupted_by(self, is_interrupted: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { is_interrupted, ..self }
    }

    /// See [`convert`].
    pub fn to_bytes(&self, model: &Path) -> Result<(Vec<u8>, Summary)> {
        self.run(model, None, |plan| plan.to_vec())
    }

    /// As [`to_bytes`](Self::to_bytes), but straight into memory of the caller's, which saves a copy.
    pub fn to_memory(&self, model: &Path, allocate: formats::Allocate) -> Result<Summary> {
        self.run(model, None, |plan| plan.write_to_memory(allocate)).map(|((), summary)| summary)
    }

    /// See [`convert_to_file`].
    pub fn to_file(&self, model: &Path, path: &Path) -> Result<Summary> {
        let folder = (self.options.to == Format::SavedModel).then(|| Folder::new(path)).transpose()?;
        let path = &folder.as_ref().map_or(path.into(), Folder::file);
        let output = Output::new(path, model, self.options)?;
        let is_report = self.options.report.as_deref().is_some_and(|report| output.is_at(report));
        ensure!(!is_report, "the report and the converted model need a file each");
        if let Some(array) = CArray::new(path, model, self.options)? {
            let (bytes, summary) = self.to_bytes(model)?;
            return array.write(&bytes, summary.fit.as_ref()).map(|()| summary);
        }
        let progress = |done, total| (self.observer)(Event::Written { done, total });
        let ((written, checkpoint), summary) = self.run(model, Some(path), |plan| {
            let written = output.write(plan, &progress)?;
            Ok((written, folder.as_ref().map(|folder| folder.write_checkpoint(plan, &progress)).transpose()?))
        })?;
        folder.iter().zip(checkpoint).try_for_each(|(folder, checkpoint)| folder.commit(checkpoint))?;
        written.commit()?;
        Ok(summary)
    }

    fn run<T>(
        &self,
        model: &Path,
        output: Option<&Path>,
        write: impl Fn(&dyn Plan) -> Result<T>,
    ) -> Result<(T, Summary)> {
        let report = ReportFile::new(self.options, model)?;
        let mut manager = self.manager(self.options)?;
        let step = manager.start("read");
        let Model { graph, check, checked_bytes, left_out, folders, .. } = &mut read(model, self.options)?;
        manager.options.assets.append(folders);
        step.finish(graph);
        let source = report.as_ref().map(|_| inspect::of_source(model, graph));
        let write = |plan: &dyn Plan| {
            let fit = target::checked_fit(plan, self.options)?;
            Ok((write(plan)?, fit, source.clone().map(|known| inspect::with_plan(known, plan, self.options))))
        };
        let ((written, fit, inspection), summary) = thread::scope(|scope| {
            let checking = (*checked_bytes >= BYTES_WORTH_A_THREAD).then(|| scope.spawn(&*check));
            let converted = compile_and_write(std::mem::take(graph), &mut manager, output, write);
            // Damaged weights may well be why a conversion failed, so they are reported first.
            checking.map_or_else(&*check, |it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))?;
            converted
        })?;
        if let Some((report, inspection)) = report.zip(inspection) {
            report.write(&inspect::with_noise(inspection, &summary))?;
        }
        Ok((written, Summary { left_out: std::mem::take(left_out), fit, ..summary }))
    }

    pub(crate) fn manager(&self, options: &Options) -> Result<PassManager<'a>> {
        Ok(PassManager { is_interrupted: self.is_interrupted, ..PassManager::new(options, self.observer)? })
    }
}

pub(crate) fn compile_and_write<T>(
    mut source: Graph,
    manager: &mut PassManager,
    output: Option<&Path>,
    write: impl Fn(&dyn Plan) -> Result<T>,
) -> Result<(T, Summary)> {
    loop {
        let mut graph = if manager.options.allow_flex { source.clone() } else { std::mem::take(&mut source) };
        let planned = manager.options.to.compile(&mut graph, manager).and_then(|()| {
            let step = manager.start("export");
            formats::export(&graph, &manager.options, output).inspect(|_| step.finish(&graph))
        });
        match planned {
            Ok(plan) => {
                let step = manager.start("write");
                let written = write(&*plan)?;
                step.finish(&graph);
                let mut summary = Summary { quantization: manager.report.take(), ..plan.summary(&graph) };
                for (_, name) in litemill_tflite::carried_operators(&graph).filter(|_| manager.quantization.is_some()) {
                    *summary.not_quantized.entry(name.into()).or_default() += 1;
                }
                return Ok((written, summary));
            }
            Err(error) => keep_failed_nodes(manager, error)?,
        }
    }
}

/// That the runtime has no kernel for a node shows only once its source form is gone. With Flex allowed, this notes
/// such nodes, so that the next attempt keeps them as they are; if there are no new ones, it fails with `error`.
fn keep_failed_nodes(manager: &mut PassManager, error: Error) -> Result<()> {
    let origins = error.diagnostics().iter().map(|diagnostic| &diagnostic.origin);
    let new: Vec<_> = origins.filter(|origin| origin.is_known() && !manager.kept.contains(origin)).cloned().collect();
    if !manager.options.allow_flex || new.is_empty() {
        return Err(error);
    }
    manager.kept.extend(new);
    manager.kept_for.push(error);
    Ok(())
}
