//! `// expected-error@+1 {{text}}`.

use litemill_ir::{Diagnostic, Result};
use litemill_mlir::Source;
use regex_lite::Regex;

use crate::Outcome;

struct Expectation<'a> {
    text: &'a str,
    /// Nothing for a comment that has a line to itself and no offset, which fits an error anywhere.
    line: Option<usize>,
}

impl Expectation<'_> {
    fn fits(&self, diagnostic: &Diagnostic) -> bool {
        let line = diagnostic.origin.position().map(|position| position.line as usize);
        [&diagnostic.message].into_iter().chain(&diagnostic.help).any(|said| said.contains(self.text))
            && self.line.is_none_or(|expected| line == Some(expected))
    }
}

fn expectations(part: Source<'_>) -> Outcome<Vec<Expectation<'_>>> {
    let form = Regex::new(r"// *expected-error *(?:@([+-]\d+))? *\{\{(.+)\}\}").unwrap();
    let marked = part.text.lines().zip(part.first_line..).filter(|(line, _)| line.contains("expected-error"));
    let read = |(line, number): (_, usize)| {
        let found = form.captures(line).ok_or(format!("line {number} is no `expected-error@+1 {{{{text}}}}`"))?;
        let offset = found.get(1).and_then(|offset| offset.as_str().parse().ok());
        let offset = offset.or((!line.trim_start().starts_with("//")).then_some(0));
        let line = offset.map(|offset| number.saturating_add_signed(offset));
        Ok(Expectation { text: found.get(2).unwrap().as_str(), line })
    };
    marked.map(read).collect()
}

/// The value of `outcome`, or nothing if it failed with exactly the errors that `part` expects.
pub fn as_expected<T>(part: Source, outcome: Result<T>) -> Outcome<Option<T>> {
    let expected = expectations(part)?;
    let found = outcome.as_ref().err().map_or(&[][..], |error| error.diagnostics());
    let missing = expected.iter().find(|expectation| !found.iter().any(|diagnostic| expectation.fits(diagnostic)));
    let has_stray = found.iter().any(|diagnostic| !expected.iter().any(|expectation| expectation.fits(diagnostic)));
    match (missing, outcome) {
        (Some(missing), Ok(_)) => Err(format!("expected the error `{}`, found none", missing.text)),
        (Some(missing), Err(error)) => {
            Err(format!("expected the error `{}` at its line, found: {error}", missing.text))
        }
        (None, Err(error)) if has_stray => Err(error.to_string()),
        (None, outcome) => Ok(outcome.ok()),
    }
}
