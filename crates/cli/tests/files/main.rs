//! Runs every `tests/mlir/**/*.mlir` as its `RUN` lines say, in this process. `docs/ir.md` describes the directives.

mod command;
mod errors;
mod filecheck;
mod own_tests;
mod values;

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use libtest_mimic::{Arguments, Trial};
use litemill_mlir::Source;

type Outcome<T = ()> = Result<T, String>;

const OTHER_TESTS: [(&str, fn()); 4] = [
    ("harness::directives", own_tests::directives),
    ("harness::changed_values", own_tests::changed_values),
    ("command::passes_run_in_order", command::passes_run_in_order),
    ("command::failures_have_their_status", command::failures_have_their_status),
];

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/mlir");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_string_lossy().into_owned();
        Trial::test(name.clone(), move || Ok(run_file(&format!("tests/mlir/{name}"), &fs::read_to_string(path)?)?))
    };
    let other = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = files_under(&root).into_iter().map(trial).chain(OTHER_TESTS.map(other)).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return path.extension().filter(|extension| *extension == "mlir").map(|_| path.into()).into_iter().collect();
    }
    let mut files: Vec<_> = fs::read_dir(path).unwrap().flat_map(|entry| files_under(&entry.unwrap().path())).collect();
    files.sort();
    files
}

/// What follows `name:` in each comment of `text` that starts so.
fn directives<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let value =
        |line: &'a str| Some(line.trim().strip_prefix("//")?.trim().strip_prefix(name)?.strip_prefix(':')?.trim());
    text.lines().filter_map(value).collect()
}

/// `litemill opt %s FLAGS [| FileCheck %s [--check-prefix=PREFIX]]`
#[derive(Parser)]
struct RunLine {
    #[command(flatten)]
    opt: litemill::Opt,
    #[arg(long, alias = "check-prefixes", value_delimiter = ',', default_value = "CHECK")]
    check_prefix: Vec<String>,
}

impl RunLine {
    fn read(line: &str) -> Outcome<Self> {
        let words = line.strip_prefix("litemill opt ").and_then(shlex::split);
        let words = words.ok_or(format!("a RUN line starts with `litemill opt`, unlike `{line}`"))?;
        let flags = words.iter().map(String::as_str).filter(|word| !matches!(*word, "%s" | "|" | "FileCheck"));
        Self::try_parse_from(["RUN:"].into_iter().chain(flags)).map_err(|error| error.to_string())
    }
}

fn run_file(file: &str, text: &str) -> Outcome {
    let source = Source::new(file, text);
    let runs = directives(source.text, "RUN").into_iter().map(RunLine::read).collect::<Outcome<Vec<_>>>()?;
    if runs.is_empty() {
        return Err(format!("{file} has no RUN line"));
    }
    let header = source.text.lines().take_while(|line| line.starts_with("//")).collect::<Vec<_>>().join("\n");
    let mut failures = Vec::new();
    for run in &runs {
        for part in source.split() {
            let failure = run_part(run, part, &header).err();
            failures.extend(failure.map(|cause| format!("in the part at {file}:{}: {cause}", part.first_line)));
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n\n")) }
}

fn run_part(run: &RunLine, part: Source, header: &str) -> Outcome {
    let graphs = litemill_mlir::parse(part).and_then(|before| {
        let mut after = before.clone();
        run.opt.transform(&mut after, &|_| {}).map(|()| (before, after))
    });
    let Some((before, after)) = errors::as_expected(part, graphs)? else { return Ok(()) };
    let printed = run.opt.print(&after);
    let check = || {
        let checks = filecheck::check(part, &run.check_prefix, &printed)?;
        let settings = values::Settings::read(part.text, header)?;
        let lower = |graph: &litemill_ir::Graph| match settings.is_evaluated {
            true => run.opt.evaluable(graph).map_err(|error| format!("can't be evaluated: {error}")),
            false => Ok(graph.clone()),
        };
        let comparisons = values::compare(&lower(&before)?, &lower(&after)?, &settings)?;
        if checks + comparisons == 0 {
            return Err("nothing is checked".into());
        }
        reads_back(&after)
    };
    check().map_err(|cause| format!("{cause}\n\nafter the passes:\n{printed}"))
}

/// Whatever the passes make must print as text that parses to the same.
fn reads_back(graph: &litemill_ir::Graph) -> Outcome {
    let print = |graph| litemill_mlir::print(graph, Default::default());
    let text = print(graph);
    let read = litemill_mlir::parse(Source::new("the output", &text)).map_err(|error| error.to_string())?;
    // Inference may now know more sizes, so only the operators are compared.
    let ops = |g: &litemill_ir::Graph| g.all_nodes().into_iter().map(|node| g.op(node).clone()).collect::<Vec<_>>();
    if ops(&read) == ops(graph) { Ok(()) } else { Err(format!("the output reads back as\n{}", print(&read))) }
}
