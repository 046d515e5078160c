//! Keeps `docs/passes.md` and the file tests up with the registry. `UPDATE_DOCS=1 cargo test -p litemill` rewrites the page.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::{FAMILIES, PASSES};
use crate::manual::check_page;

const INTRODUCTION: &str = "\
# Passes

[`litemill opt`](ir.md#litemill-opt) runs these in the order given, as `--NAME` or `--NAME='option=value …'`.
[dialects.md](dialects.md) describes TensorFlow's dialects and the device bridge.

This page is generated from the registry by `UPDATE_DOCS=1 cargo test -p litemill`.
";

#[test]
fn the_list_of_passes_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for (heading, passes) in FAMILIES {
        page += &format!("\n## {heading}\n\n| Pass | Effect | Options |\n|---|---|---|\n");
        for pass in *passes {
            let options = pass.options.iter().map(|option| format!("`{option}`")).join(", ");
            page += &format!("| `{}` | {} | {options} |\n", pass.name, pass.summary);
        }
    }
    check_page("passes.md", &page);
}

#[test]
fn every_pass_has_a_file_test() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/mlir");
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect_vec();
    let texts =
        entries(&root).iter().flat_map(|area| entries(area)).map(|file| fs::read_to_string(file).unwrap()).join("");
    let runs = texts.lines().filter(|line| line.starts_with("// RUN:"));
    let flags = runs.flat_map(|line| line.split([' ', '='])).map(|word| word.trim_start_matches('-')).collect_vec();
    let untested = PASSES.iter().map(|pass| pass.name).filter(|name| !flags.contains(name)).collect_vec();
    assert!(untested.is_empty(), "no RUN line has {untested:?}");
}
