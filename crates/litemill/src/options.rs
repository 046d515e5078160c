//! What a conversion can be told. The command's flags are these fields.

use std::path::PathBuf;
use std::str::FromStr;

use litemill_ir::{Error, Result, bail, ensure};
use litemill_mlir::stablehlo::Version;

use crate::Format;
use crate::QuantizeOptions;
use crate::Target;
use crate::registry::rule_names;

/// Settings for a conversion. The default converts all of a model, as it is.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Options {
    /// The format to write
    #[cfg_attr(feature = "clap", arg(long, value_name = "FORMAT", value_enum, default_value_t))]
    pub to: Format,

    /// The oldest StableHLO that must read the portable artifact [default: 1.0.0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "VERSION", value_parser = stablehlo_version))]
    pub stablehlo_version: Option<Version>,

    /// The tensors to feed, as `node` or `node:1`, in this order [default: the signature's inputs, or the placeholders]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = trimmed))]
    pub inputs: Vec<String>,

    /// The tensors to compute, in this order [default: the signature's outputs, or the nodes that nothing reads]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = trimmed))]
    pub outputs: Vec<String>,

    /// An input's shape, as `x=1,224,224,3`; `?` or -1 leaves a size open, and `x=` is a scalar
    #[cfg_attr(feature = "clap", arg(long = "shape", value_name = "NAME=SIZES"))]
    pub shapes: Vec<InputShape>,

    /// A signature of the SavedModel to convert [default: all of them]
    #[cfg_attr(feature = "clap", arg(long = "signature", value_name = "KEY"))]
    pub signatures: Vec<String>,

    /// The tags of the SavedModel's graph to convert [default: serve]
    #[cfg_attr(feature = "clap", arg(long, value_name = "TAGS", value_delimiter = ',', value_parser = trimmed))]
    pub tags: Vec<String>,

    /// A folder outside the model's own from which it may read vocabulary files
    #[cfg_attr(feature = "clap", arg(long, value_name = "FOLDER"))]
    pub assets: Vec<PathBuf>,

    /// Suit the file to where it will run, and say which operators miss that runtime's delegate
    #[cfg_attr(feature = "clap", arg(long, value_parser = crate::quantize::one_of::<Target>()))]
    pub target: Option<Target>,

    /// Keep TensorFlow operators that have no builtin form, for a runtime with the Flex delegate
    #[cfg_attr(feature = "clap", arg(long))]
    pub allow_flex: bool,

    /// Keep unknown operators as custom operators, for kernels that you register
    #[cfg_attr(feature = "clap", arg(long))]
    pub allow_custom_ops: bool,

    /// Define operators in terms of others, with the `tfr.func`s of this file
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE.mlir"))]
    pub decompose: Vec<std::path::PathBuf>,

    /// Compute float64 arithmetic in float32, even where that loses precision
    #[cfg_attr(feature = "clap", arg(long))]
    pub demote_float64: bool,

    /// Write LSTM layers as UNIDIRECTIONAL_SEQUENCE_LSTM instead of as loops, where that computes the same
    #[cfg_attr(feature = "clap", arg(long))]
    pub fuse_lstm: bool,

    /// Turn an optimisation off, such as `scale-into-dense`
    #[cfg_attr(feature = "clap", arg(long = "disable-rule", value_name = "NAME", value_delimiter = ',', value_parser = known_rule))]
    pub disabled_rules: Vec<String>,

    /// Also write a page that shows the graph, and each layer's size and quantization error
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE.html"))]
    pub report: Option<PathBuf>,

    #[cfg_attr(feature = "clap", command(flatten))]
    pub quantization: QuantizeOptions,
}

impl Options {
    /// Sets the option that a pass calls `key`, as in `--lower-tf='allow-flex=true'`.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let flag = || value.parse().map_err(|_| Error::new(format!("`{key}` is true or false, not `{value}`")));
        match key {
            "allow-flex" => self.allow_flex = flag()?,
            "allow-custom-ops" => self.allow_custom_ops = flag()?,
            "demote-float64" => self.demote_float64 = flag()?,
            "disable-fuse-mul-and-fc" => self.disabled_rules.extend(flag()?.then(|| "scale-into-dense".into())),
            "runtime" => {
                self.target = Some(value.parse().map_err(|_| Error::new(format!("there is no target `{value}`")))?)
            }
            "disable" => self.disabled_rules.extend(value.split(',').map(String::from)),
            _ => bail!("there is no option `{key}`"),
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let known = Version::OLDEST..=Version::NEWEST;
        let is_known = self.stablehlo_version.is_none_or(|version| known.contains(&version));
        ensure!(is_known, "litemill writes the versions {} to {} of StableHLO", known.start(), known.end());
        self.disabled_rules.iter().try_for_each(|name| known_rule(name).map(drop))
    }

    pub(crate) fn is_enabled(&self, rule: &str) -> bool {
        !self.disabled_rules.iter().any(|disabled| disabled == rule)
    }
}

#[cfg(feature = "clap")]
fn trimmed(name: &str) -> Result<String> {
    ensure!(!name.trim().is_empty(), "a name is empty");
    Ok(name.trim().into())
}

#[cfg(feature = "clap")]
fn stablehlo_version(text: &str) -> Result<Version> {
    Version::parse(text.trim()).ok_or_else(|| Error::new("a version is written as 1.15.0"))
}

fn known_rule(name: &str) -> Result<String> {
    let names = rule_names();
    if !names.iter().any(|known| known == name) {
        return Err(
            Error::new(format!("there is no rule `{name}`")).help(format!("the rules are {}", names.join(", ")))
        );
    }
    Ok(name.into())
}

/// The shape to give an input. It parses from `x=1,?,3`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputShape {
    pub name: String,
    /// `None` leaves a size open.
    pub sizes: Vec<Option<usize>>,
}

impl FromStr for InputShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, sizes)) = text.rsplit_once('=').filter(|(name, _)| !name.trim().is_empty()) else {
            bail!("a shape is written as NAME=1,224,224,3");
        };
        // Shapes are often pasted from Python.
        let sizes = sizes.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']).trim();
        let size = |size: &str| match size.trim() {
            "?" | "-1" | "None" => Ok(None),
            size => match size.parse::<i32>().map(usize::try_from) {
                Ok(Ok(size)) => Ok(Some(size)),
                _ => bail!("`{size}` is no size: give a whole number below 2³¹, or `?` to leave it open"),
            },
        };
        Ok(Self { name: name.trim().into(), sizes: sizes.split_terminator(',').map(size).collect::<Result<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_parse_as_people_type_them() {
        let sizes = |text: &str| text.parse::<InputShape>().map(|shape| shape.sizes).ok();
        for text in ["x=?,3", "x=-1,3", "x = (None, 3)", "x=[-1, 3]", "x=?,3,"] {
            assert_eq!(sizes(text), Some(vec![None, Some(3)]), "{text}");
        }
        assert_eq!(sizes("x="), Some(vec![]));
        for text in ["x", "=1", "x=1,,2", "x=-2", "x=1.5", "x=1x2", "x=99999999999"] {
            assert_eq!(sizes(text), None, "{text}");
        }
    }
}
