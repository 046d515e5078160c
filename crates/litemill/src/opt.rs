//! Chosen passes on a graph that is read and printed as MLIR text: what `litemill opt` does.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use litemill_ir::{Error, Graph, Result};
use litemill_mlir::write::{Encoding, Module};
use litemill_mlir::{PrintOptions, Source};

use crate::Options;
use crate::manager::{Event, PassManager};
use crate::output::{MODEL_EXTENSIONS, Output, Written};
use crate::registry::STABLEHLO_PASSES;

/// The passes to run, and how to read and print around them.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Opt {
    /// Treat the parts between `// -----` lines as separate modules
    #[cfg_attr(feature = "clap", arg(long))]
    pub split_input_file: bool,

    /// Print the source node of each operator
    #[cfg_attr(feature = "clap", arg(long, alias = "mlir-print-debuginfo"))]
    pub print_locations: bool,

    /// Leave out the elements of large constants; the text can then not be read back
    #[cfg_attr(feature = "clap", arg(long))]
    pub elide_constants: bool,

    #[cfg_attr(feature = "clap", command(flatten))]
    pub options: Options,

    #[cfg_attr(feature = "clap", command(flatten))]
    pub passes: PassList,
}

/// Passes in order, each by name and with its settings: `key=value` pairs between spaces, where a bare key is true.
#[derive(Debug, Clone, Default)]
pub struct PassList(pub Vec<(String, String)>);

impl Opt {
    /// Reads `input`, runs the passes, and gives the text. `input` is a model, MLIR text, or `-` for standard input.
    pub fn run(&self, input: &Path, observer: &(dyn Fn(Event) + Sync)) -> Result<String> {
        let manager = PassManager::new(&self.options, observer)?;
        let reading = |folders: Vec<PathBuf>| {
            let mut opt = self.clone();
            opt.options.assets.extend(folders);
            opt
        };
        let Some(text) = read_text(input)? else {
            let step = manager.start("read");
            let mut model = crate::read::read(input, &self.options)?;
            (model.check)()?;
            step.finish(&model.graph);
            reading(model.folders).transform(&mut model.graph, observer)?;
            return litemill_tf_passes::present(&mut model.graph).and_then(|()| self.text(&model.graph));
        };
        let Options { inputs, outputs, shapes, signatures, tags, .. } = &self.options;
        if !shapes.is_empty() || [inputs, outputs, signatures, tags].iter().any(|names| !names.is_empty()) {
            return Err(Error::new("inputs, outputs, shapes, signatures and tags can't be chosen in MLIR text")
                .help("change the functions in the text"));
        }
        let file = if input == "-" { "<stdin>".into() } else { input.to_string_lossy() };
        let source = Source::new(&file, &text);
        let parts = if self.split_input_file { source.split() } else { vec![source] };
        let module = |part| {
            let step = manager.start("read");
            let mut graph = litemill_mlir::parse(part).inspect(|graph| step.finish(graph))?;
            reading(litemill_source::folders_of(input)).transform(&mut graph, observer).and_then(|()| self.text(&graph))
        };
        let (modules, errors): (Vec<_>, Vec<_>) = itertools::Itertools::partition_result(parts.into_iter().map(module));
        Error::collect(errors)?;
        Ok(modules.join(&format!("\n{}\n\n", Source::SEPARATOR)))
    }

    /// As [`run`](Self::run), into the file `output`, which stays as it was on failure.
    pub fn run_to_file(&self, input: &Path, output: &Path, observer: &(dyn Fn(Event) + Sync)) -> Result<()> {
        let output = Output::new(output, input, &self.options)?;
        output.write_bytes(self.run(input, observer)?.into_bytes()).and_then(Written::commit)
    }

    /// Runs the passes, and verifies the graph before and after each.
    pub fn transform(&self, graph: &mut Graph, observer: &(dyn Fn(Event) + Sync)) -> Result<()> {
        graph.verify()?;
        verify_dialects(graph)?;
        let mut manager = PassManager::new(&self.options, observer)?;
        manager.verifies = true;
        self.passes.0.iter().try_for_each(|(name, settings)| {
            let pairs = settings.split_whitespace().map(|pair| pair.split_once('=').unwrap_or((pair, "true")));
            manager.run_with(graph, name, &pairs.collect::<Vec<_>>())?;
            verify_dialects(graph).map_err(|error| error.context(format!("after the pass `{name}`")))
        })
    }

    /// `graph` with core operators in the place of those of TensorFlow's dialects, so that it can be evaluated.
    pub fn evaluable(&self, graph: &Graph) -> Result<Graph> {
        let mut lowered = graph.clone();
        if graph.functions().iter().any(litemill_tf_passes::tfr::is_tfr) {
            PassManager::new(&self.options, &|_| {})?.run(&mut lowered, &["tfr-decompose"])?;
        }
        if litemill_tf_passes::has_operators(graph, &["tfrt"]) {
            litemill_tf_passes::tfrt::restore(&mut lowered)?;
        }
        let mut manager = PassManager::new(&self.options, &|_| {})?;
        manager.run(&mut lowered, &["lower-stablehlo"])?;
        crate::tfl::lower(&mut lowered, &mut manager, litemill_tflite::Purpose::Evaluate).map(|()| lowered)
    }

    /// An exported graph is written as other programs read it, unless one of our own ways to print is asked for.
    fn text(&self, graph: &Graph) -> Result<String> {
        let is_exported = self.passes.0.last().is_some_and(|(name, _)| STABLEHLO_PASSES.contains(&&**name));
        if !is_exported || self.print_locations || self.elide_constants {
            return Ok(self.print(graph));
        }
        Ok(String::from_utf8_lossy(&Module::new(graph, Encoding::Text)?.stream().to_vec()?).into())
    }

    pub fn print(&self, graph: &Graph) -> String {
        let options = PrintOptions { locations: self.print_locations, elide_constants: self.elide_constants };
        litemill_mlir::print(graph, options)
    }
}

fn verify_dialects(graph: &Graph) -> Result<()> {
    litemill_tf_passes::tfrt::verify(graph)?;
    litemill_tf_passes::verify(graph).and_then(|()| crate::tfl::verify(graph))
}

/// The text of `input`, unless it is a model.
fn read_text(input: &Path) -> Result<Option<String>> {
    let name = input.to_string_lossy();
    let is_model = MODEL_EXTENSIONS.iter().any(|extension| name.ends_with(extension)) && !name.ends_with(".mlir");
    if input.is_dir() || is_model {
        return Ok(None);
    }
    let mut text = String::new();
    let read = if input == "-" {
        io::stdin().read_to_string(&mut text)
    } else {
        fs::File::open(input).and_then(|mut file| file.read_to_string(&mut text))
    };
    match read {
        Ok(_) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData && input != "-" && !name.ends_with(".mlir") => {
            Ok(None)
        }
        Err(error) => Err(Error::new(format!("can't read {name}: {error}"))),
    }
}

/// Each pass is a flag of its own, and their order counts.
#[cfg(feature = "clap")]
mod flags {
    use clap::{Arg, ArgAction, ArgMatches, Command};
    use itertools::Itertools;

    use super::PassList;
    use crate::{PASSES, Pass};

    /// A pass's name may also be that of a field of the options, as `shapes` is.
    fn id(pass: &Pass) -> &'static str {
        pass.summary
    }

    fn flag(pass: &Pass) -> Arg {
        let keys =
            if pass.options.is_empty() { String::new() } else { format!(" [options: {}]", pass.options.join(", ")) };
        Arg::new(id(pass))
            .long(pass.name)
            .help(format!("{}{keys}", pass.summary))
            .help_heading("Passes, run in the order given")
            .value_name("OPTIONS")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("")
            .action(ArgAction::Append)
    }

    impl clap::Args for PassList {
        fn augment_args(command: Command) -> Command {
            command.args(PASSES.iter().map(flag))
        }

        fn augment_args_for_update(command: Command) -> Command {
            Self::augment_args(command)
        }
    }

    impl clap::FromArgMatches for PassList {
        fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
            let uses = |pass: &'static Pass| {
                let settings = matches.get_many::<String>(id(pass)).into_iter().flatten();
                let calls = settings.map(|settings| (pass.name.to_owned(), settings.clone()));
                matches.indices_of(id(pass)).into_iter().flatten().zip(calls)
            };
            Ok(Self(PASSES.iter().flat_map(uses).sorted().map(|(_, call)| call).collect()))
        }

        fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
            Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
        }
    }
}
