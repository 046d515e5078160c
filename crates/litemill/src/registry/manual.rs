//! Keeps `docs/passes.md` equal to the registry. `UPDATE_DOCS=1 cargo test -p litemill` rewrites it.

use itertools::Itertools;

use super::FAMILIES;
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
