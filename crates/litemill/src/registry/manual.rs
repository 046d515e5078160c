//! Keeps `docs/passes.md` equal to the registry. `UPDATE_DOCS=1 cargo test -p litemill` rewrites it.

use std::path::Path;
use std::{env, fs};

use itertools::Itertools;

use super::FAMILIES;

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
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/passes.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 cargo test -p litemill`");
}
