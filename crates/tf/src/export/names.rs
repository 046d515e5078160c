//! Names that TensorFlow accepts for nodes, each given out once.

use rustc_hash::FxHashMap;

/// Each name in use, with the last number that was appended to it to make another.
#[derive(Default)]
pub(super) struct Names(FxHashMap<String, usize>);

fn may_start(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '.'
}

fn may_follow(c: char) -> bool {
    may_start(c) || matches!(c, '_' | '/' | '-')
}

pub(super) fn is_valid(name: &str) -> bool {
    name.starts_with(may_start) && name.chars().all(|c| may_follow(c) || c == '>')
}

impl Names {
    pub fn reserve(&mut self, name: &str) {
        self.0.entry(name.into()).or_default();
    }

    /// A new name that is as close to `hint` as it can be.
    pub fn fresh(&mut self, hint: &str) -> String {
        let hint = hint.trim_start_matches(|c| !may_start(c));
        let stem = if hint.is_empty() { "node".into() } else { hint.replace(|c| !may_follow(c), "_") };
        let mut name = stem.clone();
        while self.0.contains_key(&name) {
            let last = self.0.entry(stem.clone()).or_default();
            *last += 1;
            name = format!("{stem}_{last}");
        }
        self.reserve(&name);
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_valid_and_never_repeat() {
        let mut names = Names::default();
        names.reserve("a_1");
        let given = ["a", "a", "_a", "a_2", "é b:1", ""].map(|hint| names.fresh(hint));
        assert_eq!(given, ["a", "a_2", "a_3", "a_2_1", "b_1", "node"]);
        assert!(given.iter().all(|name| is_valid(name)));
    }
}
