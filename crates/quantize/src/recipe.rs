//! Settings in a TOML file.

use std::path::{Path, PathBuf};

use litemill_ir::{Error, Result, as_text};
use litemill_source::{mistaken, unreadable};
use serde::Deserialize;

use crate::{IoType, LayerRule, Precision};

/// A recipe file. Its keys are the command's flags, and each `[[layer]]` is a rule.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    pub quantize: Option<Precision>,
    /// In the file, it is relative to the recipe's folder.
    pub calibration: Option<PathBuf>,
    #[serde(alias = "io_type")]
    pub io_type: Option<IoType>,
    #[serde(alias = "per_tensor")]
    pub per_tensor: bool,
    #[serde(alias = "min_sqnr")]
    pub min_sqnr: Option<f64>,
    #[serde(alias = "integer_only")]
    pub integer_only: bool,
    #[serde(rename = "layer")]
    pub rules: Vec<LayerRule>,
}

impl Recipe {
    /// # Errors
    /// Names the file, and the line that is wrong.
    pub fn read(path: &Path) -> Result<Self> {
        let content = std::fs::read(path).map_err(|error| unreadable(path, &error))?;
        let named = |error: Error| mistaken(path, "a recipe").unwrap_or_else(|| error.context(path.display()));
        let mut recipe = as_text(&content).and_then(Self::parse).map_err(named)?;
        recipe.calibration = recipe.calibration.map(|data| path.with_file_name("").join(data));
        Ok(recipe)
    }

    fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Error::new(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "quantize = 'int16x8'\nmin-sqnr = 30\n\n[[layer]]\nmatch = 'head'\nprecision = 'weight-only'\n";

    #[test]
    fn a_recipe_reads_the_same_as_windows_saves_it() {
        let rules = vec![LayerRule { pattern: "head".parse().unwrap(), precision: Precision::WeightOnly }];
        let expected = Recipe { quantize: Some(Precision::Int16x8), min_sqnr: Some(30.0), rules, ..Recipe::default() };
        for text in [TEXT.to_owned(), format!("\u{feff}{}", TEXT.trim_end().replace('\n', "\r\n"))] {
            assert_eq!(Recipe::parse(&text).unwrap(), expected);
        }
    }

    #[test]
    fn a_slip_is_named_with_its_line() {
        let error = |from, to| Recipe::parse(&TEXT.replace(from, to)).unwrap_err().to_string();
        assert!(error("min-sqnr", "min-snr").starts_with("line 2: unknown field `min-snr`"));
        assert!(error("head", "head(").starts_with("line 5: `head(` is no regular expression"));
        assert!(error("weight-only", "int3").starts_with("line 6: unknown variant `int3`"));
    }
}
