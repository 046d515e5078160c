//! Translates the protocol buffers' text format to the binary one, leaving out the fields that are not declared.

use litemill_ir::{Error, Result};
use prost::encoding::{WireType, encode_key, encode_varint};

use super::data_type;
use super::schema::{Field, Kind, Schema};

const MAX_DEPTH: usize = 100;

/// The binary form of `text`, which is a message of the type `schema`.
pub fn to_binary(text: &[u8], schema: &'static Schema) -> Result<Vec<u8>> {
    let mut parser = Parser { text, position: 0 };
    let mut binary = Vec::new();
    parser.fields(Some(schema), None, 0, &mut binary)?;
    Ok(binary)
}

struct Parser<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Parser<'a> {
    /// Reads fields up to the bracket `close`, or to the end of the text.
    fn fields(&mut self, schema: Option<&Schema>, close: Option<u8>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("at most {MAX_DEPTH} levels of nesting")));
        }
        while self.peek() != close {
            let field = self.field_name(schema.map_or(&[], |schema| schema.fields))?;
            self.eat(b':');
            if self.eat(b'[') {
                while !self.eat(b']') {
                    self.value(field, depth, out)?;
                    self.eat(b',');
                }
            } else {
                self.value(field, depth, out)?;
            }
            _ = self.eat(b',') || self.eat(b';');
        }
        self.position += usize::from(close.is_some());
        Ok(())
    }

    fn field_name(&mut self, fields: &'static [Field]) -> Result<Option<&'static Field>> {
        // An `Any` is written `[host/package.Type] { … }`.
        if self.eat(b'[') {
            let packed = self.word().rsplit('.').next();
            let holds_it =
                |field: &&Field| matches!(field.kind, Kind::Message(schema) if Some(schema().name) == packed);
            return if self.eat(b']') { Ok(fields.iter().find(holds_it)) } else { Err(self.error("`]`")) };
        }
        match self.word() {
            "" => Err(self.error("the name of a field")),
            name => Ok(fields.iter().find(|field| field.name.trim_start_matches("r#") == name)),
        }
    }

    fn value(&mut self, field: Option<&Field>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        let mut content = Vec::new();
        match (self.peek(), field.map(|field| field.kind)) {
            (Some(open @ (b'{' | b'<')), kind @ (None | Some(Kind::Message(_)))) => {
                self.position += 1;
                let schema = if let Some(Kind::Message(schema)) = kind { Some(schema()) } else { None };
                self.fields(schema, Some(if open == b'{' { b'}' } else { b'>' }), depth + 1, &mut content)?;
            }
            // An `Any` may also hold its message encoded, as a string.
            (Some(b'"' | b'\''), None | Some(Kind::Bytes | Kind::Message(_))) => {
                while let Some(quote @ (b'"' | b'\'')) = self.peek() {
                    self.string(quote, &mut content)?;
                }
            }
            _ => return self.scalar(field, out),
        }
        if let Some(field) = field {
            encode_key(field.tag, WireType::LengthDelimited, out);
            encode_varint(content.len() as u64, out);
            out.extend(content);
        }
        Ok(())
    }

    fn scalar(&mut self, field: Option<&Field>, out: &mut Vec<u8>) -> Result<()> {
        let word = self.word();
        let Some(&Field { name, tag, kind }) = field else {
            return if word.is_empty() { Err(self.error("a value")) } else { Ok(()) };
        };
        let mut fixed = |wire_type, bytes: &[u8]| {
            encode_key(tag, wire_type, out);
            out.extend(bytes);
            Ok(())
        };
        let mistake = || self.error(&format!("a value for `{}`", name.trim_start_matches("r#")));
        let number = match kind {
            Kind::Float => {
                return fixed(WireType::ThirtyTwoBit, &(real(word).ok_or_else(mistake)? as f32).to_le_bytes());
            }
            Kind::Double => return fixed(WireType::SixtyFourBit, &real(word).ok_or_else(mistake)?.to_le_bytes()),
            Kind::Integer => integer(word),
            Kind::DataType => data_type::from_enum_name(word).map(|number| number as u64).or_else(|| integer(word)),
            Kind::Bool if matches!(word, "true" | "True" | "t" | "1") => Some(1),
            Kind::Bool if matches!(word, "false" | "False" | "f" | "0") => Some(0),
            Kind::Bool | Kind::Bytes | Kind::Message(_) => None,
        };
        encode_key(tag, WireType::Varint, out);
        encode_varint(number.ok_or_else(mistake)?, out);
        Ok(())
    }

    fn string(&mut self, quote: u8, out: &mut Vec<u8>) -> Result<()> {
        self.position += 1;
        loop {
            match self.text.get(self.position) {
                None | Some(b'\n') => return Err(self.error("the end of the string")),
                Some(&byte) => {
                    self.position += 1;
                    match byte {
                        b'\\' => self.escape(out).ok_or_else(|| self.error("an escape sequence"))?,
                        _ if byte == quote => return Ok(()),
                        _ => out.push(byte),
                    }
                }
            }
        }
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Option<()> {
        let letter = *self.text.get(self.position)?;
        if letter.is_ascii_digit() {
            out.push(u8::try_from(self.digits(8, 3)?).ok()?);
            return Some(());
        }
        self.position += 1;
        match letter {
            b'x' | b'X' => out.push(self.digits(16, 2)? as u8),
            b'u' | b'U' => {
                let character = char::from_u32(self.digits(16, if letter == b'u' { 4 } else { 8 })?)?;
                out.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
            _ => out.push(b"\x07\x08\x0c\n\r\t\x0b\\?'\""[b"abfnrtv\\?'\"".iter().position(|&known| known == letter)?]),
        }
        Some(())
    }

    /// A number of one to `most` digits.
    fn digits(&mut self, radix: u32, most: usize) -> Option<u32> {
        let digits = self.text[self.position..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (count, number) = digits.fold((0, 0), |(count, number), digit| (count + 1, number * radix + digit));
        self.position += count;
        (count > 0).then_some(number)
    }

    /// A name or a number; empty if something else comes next.
    fn word(&mut self) -> &'a str {
        self.peek();
        let rest = &self.text[self.position..];
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_+-./".contains(byte)).count();
        self.position += length;
        str::from_utf8(&rest[..length]).unwrap_or_default()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    /// Skips space and comments.
    fn peek(&mut self) -> Option<u8> {
        let mut in_comment = false;
        while let Some(&byte) = self.text.get(self.position) {
            in_comment = byte == b'#' || (in_comment && byte != b'\n');
            if !in_comment && !byte.is_ascii_whitespace() {
                return Some(byte);
            }
            self.position += 1;
        }
        None
    }

    fn error(&self, expected: &str) -> Error {
        let line = 1 + self.text[..self.position].iter().filter(|&&byte| byte == b'\n').count();
        if self.position == self.text.len() {
            return Error::new(format!("the text is truncated at line {line}: expected {expected}"));
        }
        Error::new(format!("line {line}: expected {expected}"))
    }
}

/// An integer's 64 bits, as two's complement if it is negative.
fn integer(word: &str) -> Option<u64> {
    let (is_negative, digits) = word.strip_prefix('-').map_or((false, word), |digits| (true, digits));
    let magnitude = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', _, ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    magnitude.ok().map(|magnitude| if is_negative { magnitude.wrapping_neg() } else { magnitude })
}

fn real(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::super::{AnyList, AssetFileDef, Described, TensorProto, decode};
    use super::*;

    fn parse<M: Described>(text: &str) -> Result<M> {
        decode(&to_binary(text.as_bytes(), M::schema())?.into())
    }

    #[test]
    fn every_spelling_of_a_value_is_read() {
        let text = r#"dtype: DT_FLOAT_REF # a comment with a "quote
            float_val: [1.5f, -inf, 2e3], int_val: -0x10; int_val: 010 uint64_val: 18446744073709551615
            tensor_shape < dim { size: 3 name: "n" } > string_val: "a\001\x41\n" '\303\251\u00e9"'"#;
        let tensor: TensorProto = parse(text).unwrap();
        assert_eq!(tensor.dtype, 101);
        assert_eq!(tensor.float_val, [1.5, f32::NEG_INFINITY, 2000.0]);
        assert_eq!((tensor.int_val, tensor.uint64_val), (vec![-16, 8], vec![-1]));
        assert_eq!(tensor.tensor_shape.unwrap().dim[0].size, 3);
        assert_eq!(tensor.string_val, ["a\x01A\néé\"".as_bytes()]);
    }

    #[test]
    fn unknown_fields_are_skipped() {
        let tensor: TensorProto =
            parse(r#"new { a: B list: [{ x: "}" }, {}] [a.b/c.D] { e: 1 } } int_val: 7"#).unwrap();
        assert_eq!(tensor.int_val, [7]);
    }

    #[test]
    fn an_any_is_read_spelled_out_or_encoded() {
        let text = r#"value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "a" } }
            value { type_url: "type.googleapis.com/tensorflow.AssetFileDef" value: "\022\001b" }"#;
        let assets = parse::<AnyList>(text).unwrap().value;
        let names: Vec<_> = assets.iter().map(|any| decode::<AssetFileDef>(&any.value).unwrap().filename).collect();
        assert_eq!(names, ["a", "b"]);
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        let message = |text: &str| parse::<TensorProto>(text).unwrap_err().to_string();
        assert!(message("\nint_val: one ").contains("line 2: expected a value for `int_val`"));
        assert!(message("tensor_shape {\ndim {").contains("truncated at line 2"));
        assert!(message(&"a {".repeat(10_000)).contains("levels of nesting"));
    }
}
