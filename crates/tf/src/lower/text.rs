//! Operators on the bytes of strings. No builtin reads or writes those, so these rows only explain their refusal.

use litemill_ir::Error;

use super::prelude::*;

const NONE: &str = "none";

pub(super) const LOWERINGS: &[Lowering] = &[
    op(
        "AsString DecodeRaw ReduceJoin RegexFullMatch RegexReplace StaticRegexFullMatch StaticRegexReplace StringFormat \
         StringJoin StringLength StringLower StringNGrams StringSplit StringSplitV2 StringStrip StringToHashBucket \
         StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Substr UnicodeDecode UnicodeEncode",
        NONE,
        |_| refuse("whole strings can be moved, compared and looked up, but their bytes can't be read or made", "process the text"),
    )
    .limits("needs Flex"),
    op("ParseExample ParseExampleV2 ParseSingleExample ParseSequenceExample ParseSequenceExampleV2", NONE, |_| {
        refuse("serialised `Example` records can't be parsed", "parse the records")
    })
    .limits("needs Flex"),
    op("DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng DecodeWav", NONE, |_| {
        refuse("files can't be decoded", "decode the file")
    })
    .limits("needs Flex"),
];

fn refuse(cause: &str, work: &str) -> Result<Value> {
    let way_out = format!(
        "{work} in the app and start the model after this node with `--inputs`; a .tflite file can also keep the node \
         with `--allow-flex`, for a runtime with the Flex delegate"
    );
    Err(Error::new(cause).help(way_out))
}
