//! Orders names, and finds the one that was meant.

use itertools::Itertools;

/// A sort key that puts `output_2` before `output_10`.
pub fn natural_key(name: &str) -> Vec<(usize, String)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_utf8_lossy);
    let key = |run: std::borrow::Cow<str>| match run.starts_with(|c: char| c.is_ascii_digit()) {
        true => (run.trim_start_matches('0').len(), run.trim_start_matches('0').into()),
        false => (usize::MAX, run.into()),
    };
    runs.map(key).chain([(0, String::new()), (0, name.into())]).collect()
}

/// The first few of `names`, quoted.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).join(", ");
    match names.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Those of `names` that `wrong` may be a slip for, likeliest first.
pub fn near<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const MIN_LIKENESS: f64 = 0.6;
    const MAX_COMPARED_BYTES: usize = 256;
    let likeness = |name: &str| match name.split('/').any(|part| part.eq_ignore_ascii_case(wrong)) {
        true => MIN_LIKENESS,
        false if name.len().abs_diff(wrong.len()) > wrong.len() || name.len() > MAX_COMPARED_BYTES => 0.0,
        false => strsim::normalized_damerau_levenshtein(name, wrong),
    };
    let scored = names.into_iter().map(|name| (likeness(name), name)).filter(|&(score, _)| score >= MIN_LIKENESS);
    scored.k_largest_by(3, |a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_sort_by_value() {
        let sorted = ["2x", "a", "a_2", "a_2b", "a_10", "ab", "b"];
        assert_eq!(sorted.into_iter().rev().sorted_by_key(|name| natural_key(name)).collect_vec(), sorted);
    }

    #[test]
    fn slips_and_missing_scopes_are_recognised() {
        assert_eq!(near("scroes", ["image", "scores"]), ["scores"]);
        assert_eq!(near("softmax", ["net/head/Softmax", "net/head/Relu"]), ["net/head/Softmax"]);
    }
}
