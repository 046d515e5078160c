//! The options for quantizing, and the passes that act on them.

use std::ops::ControlFlow;
use std::path::PathBuf;

use litemill_ir::{Error, Graph, Result, Value, ensure};
use litemill_quantize::{Calibration, IoType, LayerRule, Pattern, Precision, Recipe, Settings, Target, trained};
use litemill_tflite::schema::BuiltinOperator;

use crate::Format;
use crate::manager::{Event, PassManager};

const LITERT: Target = Target {
    integer_kernel: |g, node, storage| litemill_tflite::integer_kernel(g, node, storage, crate::Target::Cpu),
    has_hybrid_kernel: litemill_tflite::has_hybrid_kernel,
    widens_weights: true,
};

const MICRO: Target = Target {
    integer_kernel: |g, node, storage| litemill_tflite::integer_kernel(g, node, storage, crate::Target::Micro),
    has_hybrid_kernel: |_, _, _| false,
    widens_weights: false,
};

const STABLEHLO: Target = Target {
    integer_kernel: litemill_stablehlo::integer_kernel,
    has_hybrid_kernel: |_, _, _| false,
    widens_weights: true,
};

const TENSORFLOW: Target = Target {
    integer_kernel: litemill_tf::export::integer_kernel,
    has_hybrid_kernel: litemill_tf::export::has_hybrid_kernel,
    widens_weights: true,
};

/// How to quantize a model. The default leaves it as it is.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Quantization"))]
pub struct QuantizeOptions {
    /// Store weights, and for `int8` and `int16x8` activations too, in fewer bits
    #[cfg_attr(feature = "clap", arg(long, value_name = "MODE", value_parser = one_of::<Precision>()))]
    pub quantize: Option<Precision>,

    /// Typical inputs, first axis the sample: a .npz keyed by input name, a .npy, or a folder of either
    #[cfg_attr(feature = "clap", arg(long, value_name = "DATA"))]
    pub calibration: Option<Calibration>,

    /// Give the float inputs and outputs this type; implies `--integer-only`
    #[cfg_attr(feature = "clap", arg(long, value_name = "TYPE", value_parser = one_of::<IoType>()))]
    pub io_type: Option<IoType>,

    /// Give only the float inputs this type
    #[cfg_attr(feature = "clap", arg(long, value_name = "TYPE", value_parser = one_of::<IoType>()))]
    pub input_type: Option<IoType>,

    /// Give only the float outputs this type
    #[cfg_attr(feature = "clap", arg(long, value_name = "TYPE", value_parser = one_of::<IoType>()))]
    pub output_type: Option<IoType>,

    /// Give each weight tensor one scale, for hardware that has none for each channel
    #[cfg_attr(feature = "clap", arg(long))]
    pub per_tensor: bool,

    /// Raise the precision of the most damaging layers until each output has this signal-to-noise ratio [default: 20]
    #[cfg_attr(feature = "clap", arg(long, value_name = "DB", allow_negative_numbers = true))]
    pub min_sqnr: Option<f64>,

    /// Let no operator compute in float
    #[cfg_attr(feature = "clap", arg(long))]
    pub integer_only: bool,

    /// Keep the layers whose names match in float32
    #[cfg_attr(feature = "clap", arg(long, value_name = "REGEX"))]
    pub keep_float: Vec<Pattern>,

    /// A TOML file with these options, and precisions for single layers
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub recipe: Option<PathBuf>,
}

#[cfg(feature = "clap")]
pub(crate) fn one_of<T>() -> impl clap::builder::TypedValueParser<Value = T>
where
    T: strum::VariantNames + std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

impl QuantizeOptions {
    /// These options over those of the recipe, unless there is nothing to do.
    pub(crate) fn settings(&self) -> Result<Option<Settings>> {
        if *self == Self::default() {
            return Ok(None);
        }
        let recipe = self.recipe.as_deref().map(Recipe::read).transpose()?.unwrap_or_default();
        let io_type = self.io_type.or(recipe.io_type);
        let integer_only = self.integer_only || recipe.integer_only || io_type.is_some();
        let implied = match io_type {
            Some(IoType::Int16) => Some(Precision::Int16x8),
            _ if integer_only => Some(Precision::Int8),
            _ => (!recipe.rules.is_empty()).then_some(Precision::Float32),
        };
        let Some(precision) = self.quantize.or(recipe.quantize).or(implied) else {
            let error = Error::new("options for quantizing are given, but no mode");
            return Err(error.help("add `--quantize` with float16, dynamic, int8, int16x8 or int4"));
        };
        let kept = self.keep_float.iter().map(|it| LayerRule { pattern: it.clone(), precision: Precision::Float32 });
        let settings = Settings {
            precision,
            rules: kept.chain(recipe.rules).collect(),
            calibration: self.calibration.clone().or(recipe.calibration.map(Calibration::Path)),
            input_type: self.input_type.or(io_type),
            output_type: self.output_type.or(io_type),
            per_tensor: self.per_tensor || recipe.per_tensor,
            min_sqnr: self.min_sqnr.or(recipe.min_sqnr),
            integer_only,
        };
        let floating = settings.precisions().find(|precision| precision.activations().is_none());
        if let (Some(floating), true) = (floating, integer_only) {
            let error = Error::new(format!("`--integer-only` and `--io-type` allow no layer to be {floating}"));
            return Err(error.help("use int8 or int16x8 throughout"));
        }
        let has_integer_ends = settings.input_type.or(settings.output_type).is_some();
        ensure!(
            !has_integer_ends || precision.activations().is_some(),
            "integer inputs and outputs need int8 or int16x8"
        );
        ensure!(settings.min_sqnr.is_none_or(f64::is_finite), "`--min-sqnr` must be a finite number of decibels");
        let can_measure = settings.min_sqnr.is_none() || settings.calibration.is_some();
        ensure!(can_measure, "`--min-sqnr` needs samples to measure on: give them with `--calibration`");
        Ok(Some(settings))
    }
}

/// Completes what training quantized, and then does what the options ask.
pub(crate) fn quantize(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    let target = match (manager.options.to, manager.options.target) {
        (Format::Stablehlo, _) => STABLEHLO,
        (Format::GraphDef | Format::SavedModel, _) => TENSORFLOW,
        (_, Some(crate::Target::Micro)) => MICRO,
        _ => LITERT,
    };
    trained::complete(graph, target)?;
    let Some(settings) = &manager.quantization else { return Ok(()) };
    let narrows_only_weights = |it: &Precision| it.activations().is_none() && *it != Precision::Float32;
    if let Some(precision) = settings.precisions().find(narrows_only_weights).filter(|_| !target.widens_weights) {
        let error = Error::new(format!("TFLite Micro has no kernels for {precision} quantization"));
        return Err(error.help("use `--quantize int8` or `int16x8`, with `--calibration`"));
    }
    if settings.integer_only {
        refuse_carried_floats(graph)?;
    }
    let (observer, is_interrupted) = (manager.observer, manager.is_interrupted);
    let progress = |done, total| {
        observer(Event::Calibrated { done, total });
        if is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    manager.report = litemill_quantize::quantize(graph, settings, target, &progress)?;
    manager.run(graph, &["clean-up", "cse"])
}

/// A builtin of a .tflite input that is carried as it is can't be made an integer one.
fn refuse_carried_floats(graph: &Graph) -> Result<()> {
    let has_float = |values: &[Value]| values.iter().any(|&value| graph.dtype(value).is_float());
    let floats = litemill_tflite::carried_operators(graph).filter(|&(node, name)| {
        BuiltinOperator::named(name).is_some() && has_float(graph.operands(node)) && has_float(graph.results(node))
    });
    let refusal = |(node, name)| {
        let error = Error::new(format!("its {name} computes in float, and can only be kept as it is"));
        error.at(graph.origin(node)).help("convert the model that the file was made from")
    };
    Error::collect(floats.map(refusal).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::{Converter, Options, Sample, Tensor};

    #[test]
    fn samples_come_from_memory_and_calibrating_can_be_interrupted() {
        let model = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits"));
        let image = |seed: usize| Tensor::new(&[8, 8, 1], (0..64).map(|at| (at * seed % 17) as f32 / 16.0).collect());
        let sample = |seed| Sample { signature: None, inputs: vec![(String::new(), image(seed).unwrap())] };
        let calibration = Some(Calibration::Samples((1..=6).map(sample).collect()));
        let quantization = QuantizeOptions { quantize: Some(Precision::Int8), calibration, ..Default::default() };
        let options = Options { quantization, ..Default::default() };

        let report = Converter::new(&options).to_bytes(&model).unwrap().1.quantization.unwrap();
        assert!(report.samples == 6 && report.meets_target());
        assert!(report.layers.iter().any(|layer| layer.operator == "conv" && layer.precision == Precision::Int8));

        let asked = AtomicUsize::new(0);
        let is_interrupted = || asked.fetch_add(1, Ordering::Relaxed) == 1;
        let error = Converter::new(&options).interrupted_by(&is_interrupted).to_bytes(&model).unwrap_err();
        assert_eq!((error.to_string().as_str(), asked.into_inner()), ("the calibration was interrupted", 2));
    }
}
