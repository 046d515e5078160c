//! The common directives of LLVM's FileCheck.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use litemill_mlir::Source;
use regex_lite::{Regex, escape};

use crate::Outcome;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Later,
    Next,
    Same,
    Not,
    Dag,
    Label,
}

#[derive(Clone, Copy)]
struct Directive<'a> {
    kind: Kind,
    pattern: &'a str,
    line: usize,
}

impl Directive<'_> {
    fn failure(&self, what: &str) -> String {
        format!("line {}: `{}` {what}", self.line, self.pattern)
    }
}

fn directives<'a>(part: Source<'a>, prefixes: &[String]) -> Outcome<Vec<Directive<'a>>> {
    let form = Regex::new(&format!(r"// *(?:{})(?:-([A-Z]+)(?:-(\d+))?)?:(.*)", prefixes.join("|"))).unwrap();
    let mut all = Vec::new();
    for (found, line) in
        part.text.lines().zip(part.first_line..).filter_map(|(text, line)| Some((form.captures(text)?, line)))
    {
        let [suffix, count, pattern] = [1, 2, 3].map(|group| found.get(group).map_or("", |text| text.as_str().trim()));
        let (kind, count) = match (suffix, count.parse()) {
            _ if pattern.is_empty() => return Err(format!("line {line} has no pattern")),
            ("", _) => (Kind::Later, 1),
            ("COUNT", Ok(count @ 1..)) => (Kind::Later, count),
            ("NEXT", _) => (Kind::Next, 1),
            ("SAME", _) => (Kind::Same, 1),
            ("NOT", _) => (Kind::Not, 1),
            ("DAG", _) => (Kind::Dag, 1),
            ("LABEL", _) => (Kind::Label, 1),
            _ => return Err(format!("line {line} has the unknown directive `{suffix}`")),
        };
        all.extend(std::iter::repeat_n(Directive { kind, pattern, line }, count));
    }
    Ok(all)
}

/// Matches the directives of `part` that have one of `prefixes` against `output`, and says how many there were.
pub fn check(part: Source, prefixes: &[String], output: &str) -> Outcome<usize> {
    let all = directives(part, prefixes)?;
    let mut matcher = Matcher { output, variables: HashMap::new() };
    let mut start = 0;
    // Labels are found first, so that the directives between two of them can't match past the second.
    for block in all.split_inclusive(|directive| directive.kind == Kind::Label) {
        start = match block.split_last() {
            Some((label, inner)) if label.kind == Kind::Label => {
                let found = matcher.require(label, start..output.len())?;
                matcher.block(inner, start..found.start)?;
                found.end
            }
            _ => matcher.block(block, start..output.len()).map(|()| output.len())?,
        };
    }
    Ok(all.len())
}

struct Matcher<'a> {
    output: &'a str,
    variables: HashMap<String, &'a str>,
}

impl Matcher<'_> {
    fn block(&mut self, directives: &[Directive], Range { start: mut at, end }: Range<usize>) -> Outcome {
        let mut forbidden: &[Directive] = &[];
        for group in directives.chunk_by(|a, b| a.kind == b.kind && matches!(a.kind, Kind::Not | Kind::Dag)) {
            let found = match group[0].kind {
                Kind::Not => {
                    forbidden = group;
                    continue;
                }
                Kind::Dag => self.in_any_order(group, at..end)?,
                _ => self.require(&group[0], at..end)?,
            };
            match (group[0].kind, self.output[at..found.start].matches('\n').count()) {
                (Kind::Next, 0 | 2..) => return Err(group[0].failure("is not on the next line")),
                (Kind::Same, 1..) => return Err(group[0].failure("is not on the same line")),
                _ => self.forbid(std::mem::take(&mut forbidden), at..found.start)?,
            }
            at = found.end;
        }
        self.forbid(forbidden, at..end)
    }

    /// The span of one match for each of `group`, no two of which overlap.
    fn in_any_order(&mut self, group: &[Directive], within: Range<usize>) -> Outcome<Range<usize>> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for directive in group {
            let mut found = self.require(directive, within.clone())?;
            while let Some(other) = taken.iter().find(|other| other.start < found.end && found.start < other.end) {
                found = self.require(directive, other.end..within.end)?;
            }
            taken.push(found);
        }
        Ok(taken.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap())
    }

    fn forbid(&mut self, group: &[Directive], within: Range<usize>) -> Outcome {
        group.iter().try_for_each(|directive| match self.find(directive, within.clone())? {
            Some(_) => Err(directive.failure("must not occur")),
            None => Ok(()),
        })
    }

    fn require(&mut self, directive: &Directive, within: Range<usize>) -> Outcome<Range<usize>> {
        let line = 1 + self.output[..within.start].matches('\n').count();
        self.find(directive, within)?
            .ok_or_else(|| directive.failure(&format!("is not found from output line {line} on")))
    }

    fn find(&mut self, directive: &Directive, within: Range<usize>) -> Outcome<Option<Range<usize>>> {
        let regex = self.compile(directive)?;
        let Some(found) = regex.captures_at(&self.output[..within.end], within.start) else { return Ok(None) };
        for name in regex.capture_names().flatten() {
            self.variables.insert(name.into(), found.name(name).map_or("", |text| text.as_str()));
        }
        Ok(found.get(0).map(|whole| whole.range()))
    }

    /// `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]` are special, and any run of spaces matches any other.
    fn compile(&self, directive: &Directive) -> Outcome<Regex> {
        static PIECE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{(.+?\}*)\}\}|\[\[([A-Za-z_]\w*)(?::((?:\[[^\]]*\]|[^\]])+))?\]\]|(\s+)|.").unwrap()
        });
        let mut regex = String::from("(?m)");
        for piece in PIECE.captures_iter(directive.pattern) {
            regex += &match [1, 2, 3, 4].map(|group| piece.get(group).map(|text| text.as_str())) {
                [Some(inner), ..] => format!("(?:{inner})"),
                [_, Some(name), Some(inner), _] => format!("(?<{name}>{inner})"),
                [_, Some(name), ..] => {
                    escape(self.variables.get(name).ok_or_else(|| directive.failure(&format!("needs `{name}` set")))?)
                }
                [.., Some(_)] => " +".into(),
                _ => escape(&piece[0]),
            };
        }
        Regex::new(&regex).map_err(|error| directive.failure(&format!("is no pattern: {error}")))
    }
}
