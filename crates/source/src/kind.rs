//! Tells what a file is from its content.

use litemill_ir::Error;
use prost::encoding::{WireType, decode_key, decode_varint};

/// The last bytes of every checkpoint's index.
pub const CHECKPOINT_INDEX_MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

/// How far into a file its kind is looked for, unless it is a protocol buffer.
const HEAD_BYTES: usize = 4096;

/// The two forms of a protocol buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    Text,
}

/// The models, and the things mistaken for models, that can be told apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    SavedModel(Encoding),
    GraphDef(Encoding),
    Zip,
    Gzip,
    Tar,
    /// A zip file with a Keras model at its top.
    Keras,
    /// The same, unpacked. The source is then its `config.json`.
    KerasFolder,
    Hdf5,
    Tflite,
    Mlir,
    MetaGraph,
    Checkpoint,
    Onnx,
    Safetensors,
    Json,
    NumpyArray,
    LfsPointer,
    WebPage,
    /// A binary file in which every line feed has become a carriage return and a line feed.
    ChangedLineEndings,
    /// As PowerShell redirects text.
    Utf16,
    /// As a download leaves a file that it had only made room for.
    Zeros,
    Empty,
    Unknown,
}

impl FileKind {
    /// What a file that holds `content` is.
    pub fn of(content: &[u8]) -> Self {
        let content = without_byte_order_mark(content);
        let head = &content[..content.len().min(HEAD_BYTES)];
        match head {
            [] => Self::Empty,
            [b'P', b'K', 3, 4, ..] if crate::archive::holds_keras_model(content) => Self::Keras,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x89, b'H', b'D', b'F', ..] => Self::Hdf5,
            [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Self::Tflite,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::NumpyArray,
            [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..] => Self::Utf16,
            _ if head.iter().all(|&byte| byte == 0) => Self::Zeros,
            [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => Self::Safetensors,
            [b'M', b'L', 0xef, b'R', ..] => Self::Mlir,
            _ if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => {
                Self::of_text(content)
            }
            _ if content.ends_with(&CHECKPOINT_INDEX_MAGIC) => Self::Checkpoint,
            [b'\r', b'\n', ..] => Self::ChangedLineEndings,
            [0x08 | 0x0a | 0x12 | 0x22, ..] => Self::of_protocol_buffer(content),
            _ if head.get(257..262) == Some(b"ustar") => Self::Tar,
            _ => Self::Unknown,
        }
    }

    fn of_text(content: &[u8]) -> Self {
        let start = content.trim_ascii_start();
        match (first_word(content), start.first()) {
            (_, None) => Self::Empty,
            _ if start.starts_with(b"version https://git-lfs") => Self::LfsPointer,
            ("node" | "library" | "versions" | "version", _) => Self::GraphDef(Encoding::Text),
            ("saved_model_schema_version" | "meta_graphs", _) => Self::SavedModel(Encoding::Text),
            ("meta_info_def" | "graph_def", _) => Self::MetaGraph,
            ("model_checkpoint_path", _) => Self::Checkpoint,
            ("module" | "func.func" | "mlir", _) => Self::Mlir,
            (_, Some(b'<')) => Self::WebPage,
            (_, Some(b'{')) => Self::Json,
            _ => Self::Unknown,
        }
    }

    fn of_protocol_buffer(content: &[u8]) -> Self {
        const ONNX_GRAPH: u32 = 7;
        let mut fields = Fields(content);
        match fields.next() {
            // A SavedModel and an ONNX model both begin with a version number.
            Some((1, None)) if fields.any(|(tag, _)| tag == ONNX_GRAPH) => Self::Onnx,
            Some((1, None)) => Self::SavedModel(Encoding::Binary),
            // Where a graph's first node names its op, a MetaGraph's description has a list of ops, or nothing.
            Some((1, Some(first))) => match Fields(first).find(|&(tag, _)| tag == 2) {
                Some((_, Some([letter, ..]))) if letter.is_ascii_graphic() => Self::GraphDef(Encoding::Binary),
                _ if fields.next().is_some_and(|(tag, _)| tag == 2) => Self::MetaGraph,
                _ => Self::GraphDef(Encoding::Binary),
            },
            Some((2, Some([0x0a, ..]))) if fields.all(|(tag, _)| tag == 2) => Self::SavedModel(Encoding::Binary),
            Some((2 | 4, Some(_))) => Self::GraphDef(Encoding::Binary),
            _ => Self::Unknown,
        }
    }

    /// Whether a reader takes it.
    pub fn is_model(self) -> bool {
        use FileKind::*;
        matches!(self, SavedModel(_) | GraphDef(_) | Keras | KerasFolder | Hdf5 | Tflite | Mlir)
    }

    /// Says that `name` is of this kind, which is not the kind wanted, and what to do about it.
    pub fn refusal(self, name: impl std::fmt::Display) -> Error {
        const RESTORE: &str =
            "restore it in TensorFlow, write a SavedModel with `tf.saved_model.save`, and convert that";
        const CHOOSE: &str = "give a SavedModel, a frozen GraphDef, a Keras file, a StableHLO module or a .tflite file";
        let (what, help) = match self {
            Self::SavedModel(_) => ("a SavedModel's graph", CHOOSE),
            Self::GraphDef(_) => ("a GraphDef", CHOOSE),
            Self::Zip | Self::Gzip | Self::Tar => ("an archive", "unpack it first"),
            Self::Keras | Self::KerasFolder => ("a Keras model", CHOOSE),
            Self::Hdf5 => ("an HDF5 file", CHOOSE),
            Self::Tflite => ("a .tflite file already", CHOOSE),
            Self::Mlir => ("an MLIR file", CHOOSE),
            Self::MetaGraph => ("the MetaGraph of a training checkpoint, which holds no weights", RESTORE),
            Self::Checkpoint => ("a training checkpoint, which holds weights but no model to run", RESTORE),
            Self::Onnx => ("an ONNX model", "convert the TensorFlow model that it came from, or export one from it"),
            Self::Safetensors => (
                "in the safetensors format, which holds weights but no model to run",
                "load it in Python, as with `transformers.TFAutoModel`, and call `litemill.convert(model)`",
            ),
            Self::Json => ("a JSON file", CHOOSE),
            Self::LfsPointer => ("a Git LFS pointer, not the file that it stands for", "run `git lfs pull`"),
            Self::WebPage => ("an HTML web page", "download the file itself; the link may need a sign-in"),
            Self::ChangedLineEndings => ("damaged: its line endings were changed", "copy it again, in binary mode"),
            Self::NumpyArray => ("a NumPy array", CHOOSE),
            Self::Utf16 => ("text in UTF-16", "save it as UTF-8"),
            Self::Zeros => ("damaged: it starts with nothing but zeros", super::COPY_AGAIN),
            Self::Empty => ("empty", super::COPY_AGAIN),
            Self::Unknown => ("not a valid model: it is of another kind, or its start is damaged", CHOOSE),
        };
        Error::new(format!("{name} is {what}")).help(help)
    }
}

/// The first name in `text` that is not in a `#` comment, or `mlir` for the other ways in which MLIR begins.
fn first_word(text: &[u8]) -> &str {
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    let line = lines.find(|line| line.first().is_some_and(|&first| first != b'#')).unwrap_or_default();
    let length = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte)).count();
    let is_mlir =
        ["//", "!", "\"builtin.module\"", "\"func.func\""].iter().any(|start| line.starts_with(start.as_bytes()));
    if is_mlir { "mlir" } else { str::from_utf8(&line[..length]).unwrap_or_default() }
}

pub fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Whether the last field of the binary protocol buffer `content` reaches past its end.
pub fn is_truncated(content: &[u8]) -> bool {
    let end = content.as_ptr_range().end;
    let mut fields = Fields(content);
    loop {
        let mut field = fields.0;
        match fields.next() {
            Some((_, Some(payload))) if payload.as_ptr_range().end == end => {
                return decode_key(&mut field).and_then(|_| decode_varint(&mut field)) != Ok(payload.len() as u64);
            }
            Some(_) => {}
            None => return !field.is_empty() && fields.0.is_empty(),
        }
    }
}

/// The tags of a message's fields, each with what there is of its payload if it has a length.
struct Fields<'a>(&'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Option<&'a [u8]>);

    fn next(&mut self) -> Option<Self::Item> {
        let (tag, wire_type) = decode_key(&mut self.0).ok()?;
        let number = decode_varint(&mut self.0).ok()?;
        match wire_type {
            WireType::Varint => Some((tag, None)),
            WireType::LengthDelimited => Some((tag, self.0.split_off(..number.min(self.0.len() as u64) as usize))),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAPH: &[u8] = b"\n\x09\n\x01x\x12\x04NoOp";

    #[test]
    fn files_are_told_apart_by_content() {
        let cases: [(&[u8], _); 10] = [
            (GRAPH, FileKind::GraphDef(Encoding::Binary)),
            (b"\xef\xbb\xbf# A graph.\r\nnode {", FileKind::GraphDef(Encoding::Text)),
            (b"\x08\x01\x12\x02\n\x00", FileKind::SavedModel(Encoding::Binary)),
            (b"\x08\x07\x12\x02pt\x3a\x00", FileKind::Onnx),
            (b"\x08\x01\0\0\0\0\0\0{\"w\"", FileKind::Safetensors),
            (b"\n\x04\x12\x02\n\x00\x12\x00", FileKind::MetaGraph),
            (b"version https://git-lfs.github.com/spec/v1\n", FileKind::LfsPointer),
            (b"\n<!DOCTYPE html>", FileKind::WebPage),
            (b"\x1c\0\0\0TFL3", FileKind::Tflite),
            (b"\xff\x00", FileKind::Unknown),
        ];
        for (content, kind) in cases {
            assert_eq!(FileKind::of(content), kind);
        }
    }

    #[test]
    fn a_cut_anywhere_in_a_field_is_noticed() {
        assert!(!is_truncated(GRAPH));
        assert!((1..GRAPH.len()).all(|length| is_truncated(&GRAPH[..length])));
    }
}
