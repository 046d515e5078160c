//! Text with a name, and places in it.

use litemill_ir::{Error, Name, Origin, Position};

/// MLIR text: a whole file, or one part of it.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    /// The name that errors show.
    pub file: &'a str,
    pub text: &'a str,
    /// The line of the file on which `text` starts.
    pub first_line: usize,
}

impl<'a> Source<'a> {
    /// The line that parts a file into independent modules.
    pub const SEPARATOR: &'static str = "// -----";

    pub fn new(file: &'a str, text: &'a str) -> Self {
        Self { file, text: text.strip_prefix('\u{feff}').unwrap_or(text), first_line: 1 }
    }

    /// The parts between [separator](Self::SEPARATOR) lines.
    pub fn split(self) -> Vec<Self> {
        let mut parts = Vec::new();
        let (mut start, mut end, mut first_line) = (0, 0, self.first_line);
        for (line, number) in self.text.split_inclusive('\n').zip(self.first_line..) {
            if line.trim() == Self::SEPARATOR {
                parts.push(Self { text: &self.text[start..end], first_line, ..self });
                (start, first_line) = (end + line.len(), number + 1);
            }
            end += line.len();
        }
        parts.push(Self { text: &self.text[start..], first_line, ..self });
        parts
    }
}

/// Turns offsets into lines and columns. As in MLIR, a column counts bytes.
pub(crate) struct Lines {
    file: Name,
    first_line: usize,
    starts: Vec<usize>,
}

impl Lines {
    pub(crate) fn new(source: Source) -> Self {
        let starts = [0].into_iter().chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { file: source.file.into(), first_line: source.first_line, starts }
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let index = self.starts.partition_point(|&start| start <= offset) - 1;
        let (line, column) = (self.first_line + index, offset - self.starts[index] + 1);
        Position { file: self.file.clone(), line: line as u32, column: column as u32 }
    }

    /// Places `error` at `offset`, unless it has a place.
    pub(crate) fn locate(&self, offset: usize, error: Error) -> Error {
        error.at(&Origin::default().with_position(self.position(offset)))
    }
}
