//! `litemill opt`.

use std::ffi::OsString;
use std::io::{Write, stderr};
use std::path::PathBuf;

use litemill::{Event, PASSES, Result};

const EXAMPLES: &str = "\
Examples:
  litemill opt graph.mlir --canonicalise --fuse='disable=scale-into-dense'
  litemill opt my_model --lower-tf --optimise --elide-constants --print-locations";

/// Run passes on a graph, and print it as MLIR text
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Optimise {
    /// MLIR text, `-` for MLIR text on standard input, or any model that `convert` takes
    #[arg(required_unless_present = "list_passes")]
    file: Option<PathBuf>,

    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print how long each pass took
    #[arg(long)]
    timing: bool,

    /// Print the graph after each pass to standard error, without its large constants
    #[arg(long, alias = "mlir-print-ir-after-all")]
    print_after_all: bool,

    /// List the passes, and the rules that can be turned off
    #[arg(long)]
    list_passes: bool,

    #[command(flatten)]
    opt: litemill::Opt,
}

impl Optimise {
    pub fn run(self) -> Result<()> {
        let dump = litemill::Opt { elide_constants: true, ..self.opt.clone() };
        let observer = |event: Event| {
            if self.timing {
                crate::progress::print_time(event);
            }
            if let (true, Event::Finished { step, graph, .. }) = (self.print_after_all, event) {
                let _ = writeln!(stderr(), "// After {step}:\n{}", dump.print(graph));
            }
        };
        let text = match (self.file.filter(|_| !self.list_passes), self.output.filter(|output| output != "-")) {
            (None, _) => pass_list(),
            (Some(file), None) => self.opt.run(&file, &observer)?,
            (Some(file), Some(output)) => return self.opt.run_to_file(&file, &output, &observer),
        };
        crate::print(text.as_bytes())
    }
}

fn pass_list() -> String {
    let width = PASSES.iter().map(|pass| pass.name.len()).max().unwrap_or(0);
    let passes: String = PASSES.iter().map(|pass| format!("  --{:width$}  {}\n", pass.name, pass.summary)).collect();
    format!("Passes:\n{passes}\nRules, for --disable-rule:\n  {}\n", litemill::rule_names().join("\n  "))
}

/// The program's `arguments`, with a second dash for each long flag of `opt` that has one, as LLVM's tools allow.
pub fn with_long_flags(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if let [_, command, rest @ ..] = &mut arguments[..]
        && command == "opt"
    {
        let flags = <Optimise as clap::Args>::augment_args(clap::Command::new("opt"));
        let is_long = |name: &str| {
            let mut names = flags
                .get_arguments()
                .flat_map(|flag| flag.get_all_aliases().into_iter().flatten().chain(flag.get_long()));
            names.any(|known| known == name)
        };
        for argument in rest.iter_mut().take_while(|argument| *argument != "--") {
            let text = argument.to_string_lossy();
            if text.strip_prefix('-').and_then(|flag| flag.split('=').next()).is_some_and(is_long) {
                *argument = format!("-{text}").into();
            }
        }
    }
    arguments
}
