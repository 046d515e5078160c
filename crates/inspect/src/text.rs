//! An inspection as text for a terminal.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use litemill_ir::printable;

use crate::{Analysis, Inspection, Layer, Obstacle, QuantizationError, TensorInfo, total};

/// How many items a ranking or a list of examples has.
const SHOWN: usize = 5;

impl Display for Inspection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut page = Page::default();
        page.0.push(self.model.clone());
        for signature in &self.signatures {
            page.heading(if signature.key.is_empty() {
                "No signature".into()
            } else {
                format!("Signature {}", signature.key)
            });
            signature.inputs.iter().for_each(|input| page.line(format!("in   {input}")));
            signature.outputs.iter().for_each(|output| page.line(format!("out  {output}")));
        }
        if let Some(operators) = self.source_operators.as_ref().filter(|operators| !operators.is_empty()) {
            page.heading(format!("Source operators: {}", operators.values().sum::<usize>()));
            page.counts(operators.iter().map(|(name, &count)| (name, count)));
        }
        page.obstacles(&self.obstacles);
        if let Some(file) = &self.file {
            let title = match (&self.source_operators, &self.obstacles[..]) {
                (None, _) => "File",
                (_, []) => "Converted file",
                _ => "With these kept as Flex or custom operators",
            };
            page.totals(title, file);
            if !file.operators.is_empty() {
                page.operators(file);
                page.ranking("Largest layers", file, |layer| layer.constant_bytes, bytes);
                page.ranking("Most multiply-adds", file, Layer::default_multiply_adds, amount);
                page.precisions(file);
            }
        }
        if let Some(fit) = &self.fit {
            page.heading(format!("Target: {}", fit.target));
            fit.to_string().lines().for_each(|line| page.line(line));
        }
        self.quantization_error.iter().for_each(|error| page.noise(error));
        write!(f, "{}", page.0.iter().map(|line| printable(line)).format("\n"))
    }
}

impl Display for TensorInfo {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let size = |size: &Option<usize>| size.map_or("?".into(), |size| size.to_string());
        let shape = self.shape.as_ref().map_or("*".into(), |sizes| sizes.iter().map(size).join(","));
        write!(f, "{}: {}[{shape}]", self.name, self.dtype)?;
        self.quantization
            .iter()
            .try_for_each(|grid| write!(f, ", scale {}, zero point {}", grid.scale, grid.zero_point))
    }
}

/// Lines that may still hold control characters from the model.
#[derive(Default)]
struct Page(Vec<String>);

impl Page {
    fn heading(&mut self, text: impl Into<String>) {
        self.0.extend([String::new(), text.into()]);
    }

    fn line(&mut self, text: impl Display) {
        self.0.push(format!("  {text}"));
    }

    /// Names with their counts, the commonest first, in lines of a readable length.
    fn counts(&mut self, counts: impl IntoIterator<Item = (impl Display + Ord + Copy, usize)>) {
        const WIDTH: usize = 100;
        let sorted = counts.into_iter().sorted_by_key(|&(name, count)| (Reverse(count), name));
        let lines = sorted.map(|(name, count)| format!("{count} {name}")).coalesce(|line, next| {
            if line.len() + next.len() < WIDTH { Ok(format!("{line}, {next}")) } else { Err((line + ",", next)) }
        });
        lines.for_each(|line| self.line(line));
    }

    /// The first few of `items`, and how many more there are.
    fn examples(&mut self, items: Vec<String>) {
        items.iter().take(SHOWN).for_each(|item| self.line(format!("  {item}")));
        if items.len() > SHOWN {
            self.line(format!("  and {} more", items.len() - SHOWN));
        }
    }

    fn obstacles(&mut self, obstacles: &[Obstacle]) {
        if obstacles.is_empty() {
            return;
        }
        self.heading("What stops its conversion");
        let groups = obstacles.iter().into_group_map_by(|it| (&it.operator, &it.cause));
        for ((operator, cause), group) in groups.into_iter().sorted_by_key(|(key, _)| *key) {
            self.line(if operator.is_empty() { cause.clone() } else { format!("{operator}: {cause}") });
            self.examples(
                group.iter().filter(|it| !it.place.is_empty()).map(|it| format!("at {}", it.place)).collect(),
            );
        }
        obstacles.iter().filter_map(|it| it.help.as_ref()).unique().for_each(|help| self.line(format!("help: {help}")));
    }

    fn totals(&mut self, title: &str, file: &Analysis) {
        self.heading(format!("{title}: {}", bytes(file.bytes)));
        let rest = file.bytes.saturating_sub(total(file.constant_bytes.values().copied()));
        let constants = file.constant_bytes.iter().sorted_by_key(|&(_, size)| Reverse(size));
        let parts = constants.map(|(dtype, &size)| format!("{} {dtype}", bytes(size)));
        self.line(format!(
            "bytes             {}",
            parts.chain([format!("{} graph and metadata", bytes(rest))]).join(", ")
        ));
        self.line(format!("multiply-adds     {}", amount(file.multiply_adds)));
        if let Some(peak) = file.layers().find(|layer| layer.live_bytes == file.peak_activation_bytes) {
            self.line(format!("peak activations  {}, at {}", bytes(peak.live_bytes), label(peak)));
        }
        if file.has_open_sizes {
            self.line("Open sizes count as 1.");
        }
        if file.subgraphs.len() > 1 {
            self.line("Multiply-adds are the default signature's, with each loop's body counted once.");
        }
    }

    fn operators(&mut self, file: &Analysis) {
        let title = format!("Operators: {}", file.layers().count());
        let width = file.operators.iter().map(|it| it.operator.len()).fold(title.len(), usize::max).min(60);
        self.heading(format!("{title:width$}    count  constants  multiply-adds"));
        for it in &file.operators {
            let (size, work) = (bytes(it.constant_bytes), amount(it.multiply_adds));
            self.line(format!("{:width$}  {:5}  {size:>9}  {work:>13}", it.operator, it.count));
        }
    }

    fn ranking(&mut self, title: &str, file: &Analysis, figure: fn(&Layer) -> u64, unit: fn(u64) -> String) {
        let whole = total(file.layers().map(figure));
        if whole > 0 {
            self.heading(title);
        }
        for layer in file.layers().filter(|layer| figure(layer) > 0).k_largest_by_key(SHOWN, |layer| figure(layer)) {
            let share = 100.0 * figure(layer) as f64 / whole as f64;
            self.line(format!("{:>9}  {share:3.0}%  {}", unit(figure(layer)), label(layer)));
        }
    }

    fn precisions(&mut self, file: &Analysis) {
        self.heading(if file.is_quantized { "Precision: quantized" } else { "Precision" });
        self.counts(file.layers().map(|layer| &layer.precision).filter(|precision| !precision.is_empty()).counts());
        let left = file.layers().filter(|layer| layer.is_left_in_float).map(label).collect_vec();
        if !left.is_empty() {
            self.line("left in float:");
            self.examples(left);
        }
    }

    fn noise(&mut self, error: &QuantizationError) {
        self.heading(format!("Signal to noise, with a target of {} dB", error.target_decibels));
        for output in &error.outputs {
            let ratio = output.decibels.map_or("exact".into(), |decibels| format!("{decibels:.1} dB"));
            self.line(format!("{ratio:>9}  output {} of {}", output.name, output.detail));
        }
        let noisy = error.layers.iter().filter_map(|layer| Some((layer.decibels?, layer)));
        for (decibels, layer) in noisy.k_smallest_by(SHOWN, |a, b| a.0.total_cmp(&b.0)) {
            self.line(format!("{decibels:6.1} dB  layer {} ({})", layer.name, layer.detail));
        }
    }
}

fn label(layer: &Layer) -> String {
    format!("{} {}", layer.operator, layer.name)
}

fn bytes(count: u64) -> String {
    scaled(count, [" B", " kB", " MB", " GB", " TB"])
}

fn amount(count: u64) -> String {
    scaled(count, ["", " k", " M", " G", " T"])
}

/// `count` to three digits, in the one of `units` that suits it. Each is a thousand times the last.
fn scaled(count: u64, units: [&str; 5]) -> String {
    let power = (count.checked_ilog10().unwrap_or(0) / 3).min(4);
    let value = count as f64 / 1000_f64.powi(power as i32);
    let decimals = if power == 0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$}{}", units[power as usize])
}
