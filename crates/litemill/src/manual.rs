//! Keeps `docs/operators.md` equal to the table of lowerings. `UPDATE_DOCS=1 cargo test -p litemill` rewrites it.

use std::path::Path;
use std::{env, fs};

use itertools::Itertools;
use litemill_tf::lowerings;

const INTRODUCTION: &str = "\
# Operators

The TensorFlow operators that convert to LiteRT's builtins, with the form that each usually takes. Optimisation may fuse
or remove it, and a type or rank that a kernel lacks adds casts or reshapes around it; see [output.md](output.md).
An operator that is not listed is refused, unless [`--allow-flex` or `--allow-custom-ops`](command.md#ways-out) keeps it.

This page is generated from the table of lowerings by `UPDATE_DOCS=1 cargo test -p litemill`.

| TensorFlow operator | Builtin form | Limits |
|---|---|---|
";

#[test]
fn the_list_of_operators_is_current() {
    let rows = lowerings().flat_map(|row| row.names().map(move |name| (name, row.form, row.limits))).sorted();
    let page = rows.fold(INTRODUCTION.to_owned(), |page, (name, form, limits)| {
        page + &format!("| `{name}` | {form} | {limits} |\n")
    });
    check_page("operators.md", &page);
}

/// Fails unless `docs/{name}` is `page`, or makes it so if asked to.
pub(crate) fn check_page(name: &str, page: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 cargo test -p litemill`");
}
