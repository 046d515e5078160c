//! Runs the float graph on the samples, and gathers what choosing ranges and rounding weights need.

mod masks;
mod moments;
mod reach;
mod runner;
mod spread;

use litemill_ir::ops::*;
use litemill_ir::{DType, Graph, Node, Result, Tensor, Value};
pub(crate) use moments::{Correlation, Moments};
use rayon::prelude::*;
pub(crate) use runner::{Call, Runner};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use spread::Spread;

use crate::{Precision, Settings, weights};

/// How neighbouring pixels are alike varies little, so this many samples of a signature tell.
const CORRELATED_SAMPLES: usize = 6;

#[derive(Default)]
pub(crate) struct Statistics {
    /// Of each float value that was computed, and of the constants that are masks.
    pub spreads: FxHashMap<Value, Spread>,
    /// Of each layer's input.
    pub moments: FxHashMap<Value, Moments>,
    /// Of each convolution's input.
    pub correlations: FxHashMap<Node, Correlation>,
    /// What each call gave.
    pub outputs: FxHashMap<Call, Vec<Tensor>>,
    /// The products that a call takes on average, as a measure of its cost that is the same on every machine.
    pub work: f64,
}

/// What one call showed.
#[derive(Default)]
struct Observation {
    spreads: FxHashMap<Value, Spread>,
    rows: FxHashMap<Value, Vec<f32>>,
    correlations: FxHashMap<Node, Correlation>,
    work: f64,
}

/// Which values to look at.
struct Watch<'g> {
    g: &'g Graph,
    needs_ranges: bool,
    masked: FxHashSet<Value>,
    readers: FxHashMap<Value, LayerInput>,
}

struct LayerInput {
    layers: Vec<Node>,
    channels: usize,
    /// Whether it is the first to meet some weights, which are then rounded to suit it.
    is_first: bool,
}

impl Statistics {
    pub fn gather(g: &Graph, runner: &Runner, settings: &Settings) -> Result<Self> {
        let watch = Watch::new(g, settings);
        let moments = watch.readers.iter().map(|(&value, input)| (value, Moments::new(input.channels, input.is_first)));
        let mut statistics = Self { moments: moments.collect(), ..Self::default() };
        let calls = runner.calls(usize::MAX);
        let observe = |session: &mut runner::Session<1>, call: Call| {
            let mut seen = Observation::default();
            let outputs =
                session.run(0, call, &mut |value, tensor| watch.observe(&mut seen, runner, call, value, tensor))?;
            Ok((seen, outputs))
        };
        runner.for_each([&runner.reference], &calls, observe, |call, (seen, outputs)| {
            statistics.outputs.insert(call, outputs);
            statistics.work += seen.work / calls.len() as f64;
            statistics.merge(seen)
        })?;
        statistics.moments.par_iter_mut().try_for_each(|(_, moments)| moments.flush())?;
        masks::tame(g, &watch.masked, &mut statistics.spreads);
        Ok(statistics)
    }

    fn merge(&mut self, seen: Observation) -> Result<()> {
        for (value, spread) in seen.spreads {
            self.spreads.entry(value).or_default().merge(&spread);
        }
        for (node, correlation) in seen.correlations {
            self.correlations.entry(node).or_default().merge(&correlation);
        }
        let add =
            |(value, moments): (&Value, &mut Moments)| seen.rows.get(value).map_or(Ok(()), |rows| moments.add(rows));
        self.moments.par_iter_mut().try_for_each(add)
    }
}

impl<'g> Watch<'g> {
    fn new(g: &'g Graph, settings: &Settings) -> Self {
        let (mut readers, mut met) = (FxHashMap::default(), FxHashSet::default());
        for node in g.all_nodes() {
            let is_layer = matches!(g.kind(node), OpKind::Dense | OpKind::Conv) && weights::slot(g, node).is_some();
            if is_layer && settings.precision_of(g, node) < Precision::Float16 {
                let x = g.operands(node)[0];
                if let Some(channels) = g.dims(x).and_then(|dims| dims.last()?.size()).filter(|&size| size > 0) {
                    let input =
                        readers.entry(x).or_insert(LayerInput { layers: Vec::new(), channels, is_first: false });
                    input.layers.push(node);
                    input.is_first |= met.insert(g.operands(node)[1]);
                }
            }
        }
        Self { g, needs_ranges: settings.needs_ranges(), masked: masks::find(g), readers }
    }

    fn observe(
        &self,
        seen: &mut Observation,
        runner: &Runner,
        call: Call,
        value: Value,
        tensor: &Tensor,
    ) -> Result<()> {
        let g = self.g;
        if tensor.dtype() != DType::F32 || g.is_const(value) {
            return Ok(());
        }
        seen.work += tensor.len() as f64 * products_per_element(g, value);
        let values = tensor.values::<f32>()?;
        if self.needs_ranges {
            let spread = if self.masked.contains(&value) { masks::spread(&values) } else { Spread::of(&values) };
            seen.spreads.entry(value).or_default().merge(&spread);
        }
        let Some(LayerInput { layers, channels, .. }) = self.readers.get(&value) else { return Ok(()) };
        moments::pick_rows(&values, *channels, call.index, runner.count(call), seen.rows.entry(value).or_default());
        for &layer in layers.iter().filter(|_| call.index < CORRELATED_SAMPLES) {
            if let Some((conv, [_, w, _])) = g.get::<Conv>(layer)
                && let Some(correlation) =
                    g.sizes(w).and_then(|filter| Correlation::of(&values, tensor.shape(), &filter, conv))
            {
                seen.correlations.entry(layer).or_default().merge(&correlation);
            }
        }
        Ok(())
    }
}

fn products_per_element(g: &Graph, value: Value) -> f64 {
    /// Any operator takes about as long for an element as a layer does for this many products.
    const PASS: usize = 64;
    let depth = || {
        let node = g.node_of(value)?;
        let slot = weights::slot(g, node).filter(|_| g.kind(node) != OpKind::Gather)?;
        let weights = g.operands(node)[slot.operand];
        g.shape(weights).element_count()?.checked_div(g.size(weights, slot.axis)?)
    };
    (PASS + depth().unwrap_or(0)) as f64
}
