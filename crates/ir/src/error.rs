//! Diagnostics that name the source node, the cause and the way out.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use crate::Name;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format!($($message)*))) };
}

/// Returns an [`Error`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($message)*);
        }
    }};
}

/// A place in a text file. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: Name,
    pub line: u32,
    pub column: u32,
}

/// The source node that an operator came from. Rewrites hand it on to the operators that they make.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin(Option<Arc<Source>>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Source {
    name: Name,
    op: Name,
    function: Option<Name>,
    position: Option<Position>,
}

impl Origin {
    /// The node `name` of type `op`, as its format spells them.
    pub fn new(name: impl Into<Name>, op: impl Into<Name>, function: Option<Name>) -> Self {
        Self(Some(Arc::new(Source { name: name.into(), op: op.into(), function, position: None })))
    }

    pub fn with_position(self, position: Position) -> Self {
        let source = self.0.map(Arc::unwrap_or_clone).unwrap_or_default();
        Self(Some(Arc::new(Source { position: Some(position), ..source })))
    }

    pub fn is_known(&self) -> bool {
        self.0.is_some()
    }

    /// The node's name, or nothing.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("", |source| &source.name)
    }

    /// The node's operator type, or nothing.
    pub fn op(&self) -> &str {
        self.0.as_ref().map_or("", |source| &source.op)
    }

    pub fn function(&self) -> Option<&str> {
        self.0.as_ref()?.function.as_deref()
    }

    pub fn position(&self) -> Option<&Position> {
        self.0.as_ref()?.position.as_ref()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.position().map(|Position { file, line, column }| format!("{file}:{line}:{column}")),
            (!self.name().is_empty()).then(|| format!("node `{}`", self.name())),
            self.function().map(|function| format!("in `{function}`")),
        ];
        write!(f, "{}", parts.into_iter().flatten().join(" "))
    }
}

/// One thing that went wrong.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// The cause.
    pub message: String,
    /// The way out.
    pub help: Option<String>,
    pub origin: Origin,
}

/// Why a model can't be converted: one diagnostic, or all that a step found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(vec![Diagnostic { message: message.into(), help: None, origin: Origin::default() }])
    }

    /// Fails with all of `errors`, if there are any. A node that failed in several calls of its function counts once.
    pub fn collect(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let diagnostics = errors.into_iter().flat_map(|error| error.0).unique().collect_vec();
        if diagnostics.is_empty() { Ok(()) } else { Err(Self(diagnostics)) }
    }

    /// Gives the way out, where none is known yet.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        let help = help.into();
        for diagnostic in &mut self.0 {
            diagnostic.help.get_or_insert_with(|| help.clone());
        }
        self
    }

    /// Names the source node, where none is known yet.
    pub fn at(mut self, origin: &Origin) -> Self {
        for diagnostic in self.0.iter_mut().filter(|diagnostic| !diagnostic.origin.is_known()) {
            diagnostic.origin = origin.clone();
        }
        self
    }

    /// Puts `context`, such as a file's path, before each message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.message = format!("{context}: {}", diagnostic.message);
        }
        self
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }

    /// How many nodes of each source operator type failed, by name.
    pub fn operator_counts(&self) -> Vec<(&str, usize)> {
        let ops = self.0.iter().map(|diagnostic| diagnostic.origin.op()).filter(|op| !op.is_empty());
        ops.sorted().dedup_with_count().map(|(count, op)| (op, count)).collect()
    }
}

/// The text that `content` holds, or the line at which it stops being text.
pub fn as_text(content: &[u8]) -> Result<&str> {
    str::from_utf8(content).map_err(|error| {
        let line = 1 + content[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        Error::new(format!("line {line} is damaged, or not in UTF-8")).help("copy the file again, or save it as UTF-8")
    })
}

/// Whether `c` is a control character, or one that turns the direction of the text after it.
pub fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with control characters escaped, so that a name from a model can't steer a terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

impl fmt::Display for Error {
    /// Diagnostics with one operator type and cause share an entry.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PLACES_SHOWN: usize = 3;
        let groups = self.0.iter().into_group_map_by(|diagnostic| (diagnostic.origin.op(), &diagnostic.message));
        let mut lines = Vec::new();
        if groups.len() > 1 {
            lines.push(format!("{} nodes can't be converted", self.0.len()));
        }
        let indent = if groups.len() > 1 { "  " } else { "" };
        for ((op, message), group) in groups.into_iter().sorted_by_key(|(key, _)| *key) {
            lines.push(match (op, group.len()) {
                ("", _) => format!("{indent}{message}"),
                (_, 1) => format!("{indent}{op}: {message}"),
                (_, count) => format!("{indent}{op} ({count} nodes): {message}"),
            });
            let places = group.iter().map(|diagnostic| diagnostic.origin.to_string()).filter(|place| !place.is_empty());
            lines.extend(places.take(PLACES_SHOWN).map(|place| format!("{indent}  at {place}")));
            if group.len() > PLACES_SHOWN {
                lines.push(format!("{indent}  and {} more", group.len() - PLACES_SHOWN));
            }
        }
        let helps = self.0.iter().filter_map(|diagnostic| diagnostic.help.as_ref()).unique();
        lines.extend(helps.map(|help| format!("help: {help}")));
        write!(f, "{}", lines.iter().map(|line| printable(line)).join("\n"))
    }
}

impl std::error::Error for Error {}

impl From<litemill_tensor::Error> for Error {
    fn from(error: litemill_tensor::Error) -> Self {
        Self::new(error.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_grouped_by_operator_and_cause() {
        let failure = |name: &str, op: &str| Error::new("no kernel").help("try this").at(&Origin::new(name, op, None));
        let error = Error::collect([failure("a", "Svd"), failure("b\x1b", "Qr"), failure("c", "Svd")]).unwrap_err();
        assert_eq!(error.operator_counts(), [("Qr", 1), ("Svd", 2)]);
        assert_eq!(
            error.to_string(),
            "3 nodes can't be converted\n  Qr: no kernel\n    at node `b\\u{1b}`\n  Svd (2 nodes): no kernel\n    \
             at node `a`\n    at node `c`\nhelp: try this"
        );
    }
}
