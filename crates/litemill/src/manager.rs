//! Runs passes, and tells an observer of each.

use std::time::{Duration, Instant};

use litemill_ir::{Error, Graph, Origin, Result, ensure};
use litemill_quantize::{Report, Settings};

use crate::{Options, Pass};

/// What a conversion is doing.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// A step has begun: `read`, a pass, `export` or `write`.
    Started(&'a str),
    /// A step has ended, and left this graph. A pass that runs other passes ends after them.
    Finished { step: &'a str, took: Duration, graph: &'a Graph },
    /// So many calibration samples have been run. Each measurement runs some of them again.
    Calibrated { done: usize, total: usize },
    /// So many bytes of the file have been written.
    Written { done: u64, total: u64 },
}

pub(crate) type Observer<'a> = &'a (dyn Fn(Event) + Sync);

pub(crate) struct PassManager<'a> {
    pub options: Options,
    /// The source nodes to keep as Flex or custom operators, although they have a core form.
    pub kept: Vec<Origin>,
    /// Why they are kept.
    pub kept_for: Vec<Error>,
    /// Whether to check the graph after each pass.
    pub verifies: bool,
    pub observer: Observer<'a>,
    pub is_interrupted: &'a (dyn Fn() -> bool + Sync),
    pub quantization: Option<Settings>,
    /// What quantizing measured.
    pub report: Option<Report>,
}

impl<'a> PassManager<'a> {
    pub fn new(options: &Options, observer: Observer<'a>) -> Result<Self> {
        options.check()?;
        Ok(Self {
            // TensorFlow has all its own operators.
            options: Options { allow_flex: options.allow_flex || options.to.is_tensorflows(), ..options.clone() },
            kept: Vec::new(),
            kept_for: Vec::new(),
            verifies: cfg!(debug_assertions),
            observer,
            is_interrupted: &|| false,
            quantization: options.quantization.settings()?,
            report: None,
        })
    }

    /// Runs the passes with these names, in order.
    pub fn run(&mut self, graph: &mut Graph, names: &[&str]) -> Result<()> {
        names.iter().try_for_each(|name| self.run_with(graph, name, &[]))
    }

    /// Runs a pass with `settings` that hold for it alone.
    pub fn run_with(&mut self, graph: &mut Graph, name: &str, settings: &[(&str, &str)]) -> Result<()> {
        let (pass, outer_options) = (Pass::find(name)?, self.options.clone());
        for (key, value) in settings {
            ensure!(pass.options.contains(key), "the pass `{name}` has no option `{key}`, but {:?}", pass.options);
            self.options.set(key, value)?;
        }
        self.options.check()?;
        let step = self.start(name);
        let outcome = pass.run(graph, self);
        self.options = outer_options;
        outcome?;
        step.finish(graph);
        if self.verifies {
            graph.verify().map_err(|error| error.context(format!("after the pass `{name}`")))?;
        }
        Ok(())
    }

    pub fn start<'s>(&self, name: &'s str) -> Step<'s>
    where
        'a: 's,
    {
        (self.observer)(Event::Started(name));
        Step { name, began: Instant::now(), observer: self.observer }
    }
}

/// A step that is being timed.
pub(crate) struct Step<'a> {
    name: &'a str,
    began: Instant,
    observer: Observer<'a>,
}

impl Step<'_> {
    pub fn finish(self, graph: &Graph) {
        (self.observer)(Event::Finished { step: self.name, took: self.began.elapsed(), graph });
    }
}
