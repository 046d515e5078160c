//! Changes an input so that it often still parses, and what lies behind the parser is reached too.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::split_first;

const EDGES: &str = "0 1 2 3 7 -1 -2 -9 255 65536 1000000000 2147483647 -2147483648 4294967296 4611686018427387904 \
                     9223372036854775807 -9223372036854775808 1e38 0.5";

/// Changes the first file of the input `buffer[..size]`, and gives the new size.
pub fn mutate(buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (first, rest) = split_first(&buffer[..size]);
    let (length, rest, room) = (first.len(), rest.to_vec(), max_size.saturating_sub(rest.len()));
    if room < length.max(1) {
        return libfuzzer_sys::fuzzer_mutate(buffer, size, max_size);
    }
    let length = match str::from_utf8(first).ok().and_then(|text| with_another_word(text, seed)) {
        Some(text) if text.len() <= room => {
            buffer[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(buffer, length, room),
    };
    buffer[length..][..rest.len()].copy_from_slice(&rest);
    length + rest.len()
}

/// `text` with a number set to an edge case, a word swapped for another of its words, or a line dropped or doubled.
/// For one seed in four it is nothing, which leaves the change to libFuzzer.
fn with_another_word(text: &str, seed: u32) -> Option<String> {
    let mut random = DefaultHasher::new();
    let mut below = |bound: usize| {
        seed.hash(&mut random);
        (random.finish() as usize).checked_rem(bound)
    };
    let (place, new) = match below(8)? {
        0..=2 => {
            let (numbers, edges) = (runs(text, |c| c.is_ascii_digit() || c == '-'), Vec::from_iter(EDGES.split(' ')));
            (numbers[below(numbers.len())?].clone(), edges[below(edges.len())?].to_owned())
        }
        3..=4 => {
            let words = runs(text, |c| c.is_ascii_alphanumeric() || c == '_');
            (words[below(words.len())?].clone(), text[words[below(words.len())?].clone()].to_owned())
        }
        5 => {
            let lines = runs(text, |c| c != '\n');
            let line = lines[below(lines.len())?].clone();
            (line.clone(), format!("{}\n", &text[line]).repeat(2 * below(2)?))
        }
        _ => return None,
    };
    Some([&text[..place.start], &new, &text[place.end..]].concat())
}

/// Where the longest runs of such characters are.
fn runs(text: &str, is_part: fn(char) -> bool) -> Vec<Range<usize>> {
    let place = |run: &str| run.as_ptr().addr() - text.as_ptr().addr();
    text.split(|c| !is_part(c)).filter(|run| !run.is_empty()).map(|run| place(run)..place(run) + run.len()).collect()
}
