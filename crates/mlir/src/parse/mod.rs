//! A recursive-descent parser that reads characters directly, since MLIR's tokens depend on where they stand.

mod attribute;
mod elements;
mod operation;
mod types;

use hex::FromHex;
use litemill_ir::{Attr, Error, Name, Result};
use rustc_hash::FxHashMap;

use crate::constants::Constants;
use crate::source::{Lines, Source};
use crate::spelling::{is_word_part, is_word_start};
use crate::syntax::{Location, Written};

/// Regions, attributes, types and locations, counted together.
const MAX_DEPTH: usize = 100;

pub(crate) struct Parser<'a> {
    text: &'a str,
    /// Always at the start of a token, or at the end.
    offset: usize,
    /// The end of the last token.
    end: usize,
    lines: Lines,
    depth: usize,
    /// Each `#name`, with how many attributes it is made of.
    attribute_aliases: FxHashMap<&'a str, (Attr, usize)>,
    type_aliases: FxHashMap<&'a str, Written>,
    location_aliases: FxHashMap<&'a str, Location<'a>>,
    attributes_read: usize,
    constants: Constants,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(source: Source<'a>) -> Self {
        let mut parser = Self {
            text: source.text,
            offset: 0,
            end: 0,
            lines: Lines::new(source),
            depth: 0,
            attribute_aliases: FxHashMap::default(),
            type_aliases: FxHashMap::default(),
            location_aliases: FxHashMap::default(),
            attributes_read: 0,
            constants: Constants::default(),
        };
        parser.advance(0);
        parser
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Takes `length` bytes, and the spaces and comments after them.
    fn advance(&mut self, length: usize) -> &'a str {
        let (token, mut rest) = self.rest().split_at(length);
        self.end = self.offset + length;
        rest = rest.trim_start();
        while rest.starts_with("//") {
            rest = rest.split_once(['\n', '\r']).map_or("", |(_, next)| next.trim_start());
        }
        self.offset = self.text.len() - rest.len();
        token
    }

    /// The length of the run of characters that pass `test`, after the first `skip` bytes and including them.
    fn run(&self, skip: usize, test: impl Fn(char) -> bool) -> usize {
        self.rest().len() - self.rest()[skip..].trim_start_matches(test).len()
    }

    pub(crate) fn error_at(&self, offset: usize, message: impl Into<String>) -> Error {
        self.lines.locate(offset, Error::new(message))
    }

    pub(crate) fn expected<T>(&self, what: &str) -> Result<T> {
        let found: String = self.rest().chars().take_while(|c| !c.is_whitespace()).take(24).collect();
        let found = match found.len() {
            0 => "the end of the text".into(),
            length if length == self.rest().len() => format!("`{found}` at the end of the text"),
            _ => format!("`{found}`"),
        };
        Err(self.error_at(self.offset, format!("expected {what}, found {found}")))
    }

    pub(crate) fn at(&self, punctuation: &str) -> bool {
        self.rest().starts_with(punctuation)
    }

    pub(crate) fn eat(&mut self, punctuation: &str) -> bool {
        self.at(punctuation).then(|| self.advance(punctuation.len())).is_some()
    }

    pub(crate) fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(&format!("`{punctuation}`")) }
    }

    pub(crate) fn peek_word(&self) -> &'a str {
        if self.rest().starts_with(is_word_start) { &self.rest()[..self.run(0, is_word_part)] } else { "" }
    }

    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    pub(crate) fn word(&mut self, what: &str) -> Result<&'a str> {
        match self.peek_word() {
            "" => self.expected(what),
            word => Ok(self.advance(word.len())),
        }
    }

    /// The name after a `sigil` such as `%`.
    fn sigil_name(&mut self, sigil: &str) -> Result<&'a str> {
        let length = if self.at(sigil) { self.run(1, |c| is_word_part(c) || c == '-') } else { 0 };
        if length < 2 { self.expected(&format!("`{sigil}` and a name")) } else { Ok(&self.advance(length)[1..]) }
    }

    fn natural(&mut self) -> Result<usize> {
        let digits = &self.rest()[..self.run(0, |c| c.is_ascii_digit())];
        let Some(number) = digits.parse::<i64>().ok() else { return self.expected("a size") };
        self.advance(digits.len());
        Ok(number as usize)
    }

    /// A decimal integer, which may be negative.
    pub(crate) fn integer(&mut self) -> Result<i64> {
        let sign = if self.eat("-") { -1 } else { 1 };
        Ok(sign * self.natural()? as i64)
    }

    /// The length of the string literal that `text` starts with.
    fn string_length(text: &str) -> Option<usize> {
        let mut at = 1;
        loop {
            at += text.as_bytes().get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'\\' | b'\n'))?;
            match text.as_bytes()[at] {
                b'"' => return Some(at + 1),
                b'\\' => at += 2,
                _ => return None,
            }
        }
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.offset;
        let Some(length) = self.at("\"").then(|| Self::string_length(self.rest())).flatten() else {
            if self.at("\"") && !self.rest().contains('\n') {
                return Err(self.error_at(start, "this string runs to the end of the text"));
            }
            return self.expected("a string that ends on its line");
        };
        let mut rest = &self.advance(length).as_bytes()[1..length - 1];
        let mut bytes = Vec::with_capacity(rest.len());
        while let Some(at) = rest.iter().position(|&byte| byte == b'\\') {
            bytes.extend_from_slice(&rest[..at]);
            let (byte, length) = match rest[at + 1..] {
                [b'n', ..] => (b'\n', 2),
                [b't', ..] => (b'\t', 2),
                [byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [high, low, ..] if let Ok([byte]) = <[u8; 1]>::from_hex([high, low]) => (byte, 3),
                _ => return Err(self.error_at(start, "this string has an unknown escape")),
            };
            bytes.push(byte);
            rest = &rest[at + length..];
        }
        bytes.extend_from_slice(rest);
        Ok(bytes)
    }

    /// A word, or any text in quotes.
    pub(crate) fn name(&mut self) -> Result<Name> {
        if !self.at("\"") {
            return Ok(self.word("a name")?.into());
        }
        let start = self.offset;
        Ok(String::from_utf8(self.string()?).map_err(|_| self.error_at(start, "a name must be UTF-8"))?.into())
    }

    /// `@name`.
    pub(crate) fn symbol(&mut self) -> Result<Name> {
        self.expect("@")?;
        self.name()
    }

    /// Skips from `<` to its match, whatever a dialect has put between them.
    pub(crate) fn skip_angles(&mut self) -> Result<()> {
        if !self.at("<") {
            return self.expected("`<`");
        }
        let (rest, mut depth, mut at) = (self.rest(), 0, 0);
        while let Some(&byte) = rest.as_bytes().get(at) {
            match byte {
                b'"' => at += Self::string_length(&rest[at..]).unwrap_or(rest.len()) - 1,
                b'-' if rest[at..].starts_with("->") => at += 1,
                b'<' => depth += 1,
                b'>' if depth == 1 => {
                    self.advance(at + 1);
                    return Ok(());
                }
                b'>' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        Err(self.error_at(self.offset, "this `<` is never closed"))
    }

    /// The text from `start` through the last token, and through any `<…>` that touches that.
    fn verbatim_from(&mut self, start: usize) -> Result<Name> {
        if self.end == self.offset && self.at("<") {
            self.skip_angles()?;
        }
        Ok(self.text[start..self.end].replace("\r\n", "\n").into())
    }

    /// One or more items with commas between them.
    pub(crate) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items with commas between them, inside the two `brackets`.
    pub(crate) fn list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let items = if self.at(close) { Vec::new() } else { self.nested(|parser| parser.separated(item))? };
        self.expect(close)?;
        Ok(items)
    }

    pub(crate) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.error_at(self.offset, format!("the text nests deeper than the limit of {MAX_DEPTH}")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
