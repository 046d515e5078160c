//! Inspects a `.tflite` file, or the file that a source model would convert to.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;
use litemill_inspect::{Analysis, Fit, Inspection, Noise, Obstacle, QuantizationError, SignatureInfo, TensorInfo};
use litemill_ir::{Error, Graph, Op, Result};
use litemill_source::{FileKind, Source};
use litemill_tflite::view::Tables;
use litemill_tflite::{Purpose, schema};

use crate::convert::compile_and_write;
use crate::formats::Plan;
use crate::output::Output;
use crate::read::read_source;
use crate::summary::signatures;
use crate::target::checked_fit;
use crate::{Converter, LayerError, Options, OutputError, Signature, Summary, TensorSpec};

/// Says what `model` holds and costs, as `litemill inspect` does, and writes [`Options::report`] if that is set.
///
/// `model` is a `.tflite` file, or anything that [`convert`](crate::convert()) takes. For the latter, the figures are
/// those of the file that `options` would give, and whatever would stop that is listed in [`Inspection::obstacles`].
///
/// ```
/// # let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits");
/// let inspection = litemill::inspect(model, &litemill::Options::default())?;
/// assert!(inspection.obstacles.is_empty());
/// assert!(inspection.to_json().contains(r#""multiply_adds":"#));
/// # Ok::<(), litemill::Error>(())
/// ```
///
/// # Errors
/// If the model can't be read at all, the options are at odds, or the report can't be written.
pub fn inspect(model: impl AsRef<Path>, options: &Options) -> Result<Inspection> {
    Converter::new(options).inspect(model.as_ref())
}

impl Converter<'_> {
    /// See [`inspect`].
    pub fn inspect(&self, model: &Path) -> Result<Inspection> {
        let report = ReportFile::new(self.options, model)?;
        let source = Source::find(model)?;
        let (page, target) = (self.options.report.clone(), self.options.target);
        let converts = *self.options != Options { report: page, target, ..Options::default() };
        let inspection = match source.kind {
            FileKind::Tflite if !converts => of_file(model, &source, self.options)?,
            _ => self.rehearse(model, source)?,
        };
        report.map(|report| report.write(&inspection)).transpose()?;
        Ok(inspection)
    }

    /// Converts `source` up to the point where weights would be written.
    fn rehearse(&self, path: &Path, source: Source) -> Result<Inspection> {
        let mut manager = self.manager(self.options)?;
        let model = match read_source(source, self.options, Purpose::Convert) {
            Ok(model) => model,
            Err(error) if error.operator_counts().is_empty() => return Err(error),
            Err(error) => return Ok(Inspection { obstacles: obstacles(&[error]), ..of_source(path, &Graph::new()) }),
        };
        manager.options.assets.extend(model.folders);
        let known = of_source(path, &model.graph);
        let analyse =
            |plan: &dyn Plan| Ok((with_plan(known.clone(), plan, self.options), checked_fit(plan, self.options).err()));
        let mut errors = Vec::from_iter((model.check)().err());
        let planned = compile_and_write(model.graph.clone(), &mut manager, None, analyse).or_else(|first| {
            errors.push(first);
            // A step that fails hides what later steps would refuse, unless its nodes are kept as they are.
            let mut lenient =
                self.manager(&Options { allow_flex: true, allow_custom_ops: true, ..manager.options.clone() })?;
            let planned = compile_and_write(model.graph, &mut lenient, None, analyse);
            errors.extend(lenient.kept_for.into_iter().filter(|_| !self.options.allow_flex));
            planned
        });
        let inspection = match planned {
            Ok(((inspection, refusal), summary)) => {
                errors.extend(refusal);
                with_noise(inspection, &summary)
            }
            Err(error) => {
                errors.push(error);
                known
            }
        };
        Ok(Inspection { obstacles: obstacles(&errors), ..inspection })
    }
}

/// Each node's first failure, and each other failure once.
fn obstacles(errors: &[Error]) -> Vec<Obstacle> {
    let diagnostics = errors.iter().flat_map(Error::diagnostics);
    diagnostics.unique_by(|it| (&it.origin, (!it.origin.is_known()).then_some(&it.message))).map_into().collect()
}

fn named_after(model: &Path) -> Inspection {
    // `saved_model` says nothing without its folder.
    let depth = if model.file_stem().is_some_and(|stem| stem == "saved_model") { 2 } else { 1 };
    Inspection { model: model.iter().tail(depth).map(|part| part.to_string_lossy()).join("/"), ..Inspection::default() }
}

fn of_file(path: &Path, source: &Source, options: &Options) -> Result<Inspection> {
    let bytes: &[u8] = source.file.as_ref();
    let model = schema::Model::decode(bytes).map_err(|error| error.context(path.display()))?;
    let tables = Tables::of_file(&model, bytes);
    Ok(with_file(
        named_after(path),
        &tables.map_err(|error| litemill_source::damaged(path, &error.to_string()))?,
        options,
    ))
}

/// What is known of a model that has only been read.
pub(crate) fn of_source(path: &Path, graph: &Graph) -> Inspection {
    let mut counted = HashSet::new();
    let operators = graph.all_nodes().into_iter().filter_map(|node| match (graph.op(node), graph.origin(node)) {
        (Op::Foreign(foreign), origin) if origin.op().is_empty() => Some(foreign.name.to_string()),
        (Op::Foreign(_), origin) => Some(origin.op().into()),
        // A reader may make several core operators of one source node.
        (_, origin) => (!origin.op().is_empty() && counted.insert(origin)).then(|| origin.op().into()),
    });
    let tensors = |specs: Vec<TensorSpec>| {
        let info = |TensorSpec { name, dtype, shape }| TensorInfo {
            name,
            dtype: dtype.to_string(),
            shape,
            quantization: None,
            stored_bytes: 0,
        };
        specs.into_iter().map(info).collect()
    };
    let signature =
        |Signature { key, inputs, outputs }| SignatureInfo { key, inputs: tensors(inputs), outputs: tensors(outputs) };
    Inspection {
        source_operators: Some(operators.counts().into_iter().collect()),
        signatures: signatures(graph).into_iter().map(signature).collect(),
        ..named_after(path)
    }
}

pub(crate) fn with_plan(inspection: Inspection, plan: &dyn Plan, options: &Options) -> Inspection {
    plan.tables().iter().fold(inspection, |inspection, tables| with_file(inspection, tables, options))
}

fn with_file(inspection: Inspection, tables: &Tables, options: &Options) -> Inspection {
    let fit = Some(Fit::new(tables, options.target.unwrap_or_default()));
    Inspection { fit, signatures: SignatureInfo::all(tables), file: Some(Analysis::new(tables)), ..inspection }
}

/// Adds what quantizing measured.
pub(crate) fn with_noise(inspection: Inspection, summary: &Summary) -> Inspection {
    let output = |it: &OutputError| Noise::new(&it.name, it.signature.clone(), it.decibels);
    let layer = |it: &LayerError| {
        let raised = it.raised_from.map_or(String::new(), |precision| format!(", raised from {precision}"));
        Noise::new(&it.name, format!("{} in {}{raised}", it.operator, it.precision), it.decibels)
    };
    let quantization_error = summary.quantization.as_ref().map(|report| QuantizationError {
        target_decibels: report.min_sqnr,
        outputs: report.outputs.iter().map(output).collect(),
        layers: report.layers.iter().map(layer).collect(),
    });
    Inspection { quantization_error, ..inspection }
}

/// Where the page that [`Options::report`] asks for is to go.
pub(crate) struct ReportFile(Output);

impl ReportFile {
    pub fn new(options: &Options, model: &Path) -> Result<Option<Self>> {
        options.report.as_deref().map(|path| Output::named_by("--report", path, model, options).map(Self)).transpose()
    }

    pub fn write(&self, inspection: &Inspection) -> Result<()> {
        self.0.write_bytes(inspection.to_html().into_bytes())?.commit()
    }
}
