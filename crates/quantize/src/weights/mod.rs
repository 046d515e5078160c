//! Finds a graph's weights, and stores each once for each way in which it is wanted.

mod compensate;
mod scales;

use std::sync::{Arc, Mutex, OnceLock};

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::quant::{Granularity, Quantization, Rounding, Storage};
use litemill_ir::{DType, Graph, Node, Result, Tensor, Value, kernels};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use scales::recover;

use crate::calibrate::Statistics;
use crate::plan::computes;

/// Up to this many weights are rounded while they are at hand for their scales. A larger model's are read a second time
/// as the file is written, so that memory follows its largest tensor.
const KEPT_WEIGHTS: usize = 32 << 20;
/// A bias may take this many steps of its layer's accumulator, which leaves room for the products.
const BIAS_STEPS: f32 = (1 << 28) as f32;

/// Where a layer has its weights.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slot {
    pub operand: usize,
    /// The axis of the layer's output channels, or of a table's rows.
    pub axis: usize,
}

/// The constant float weights of `node`, if it has some.
pub(crate) fn slot(g: &Graph, node: Node) -> Option<Slot> {
    let rank_of = |operand: usize| g.rank(g.operands(node)[operand]);
    let (operand, axis) = match g.op(node) {
        Op::Dense(_) => (1, 0),
        Op::Conv(Conv { layout, .. }) | Op::ConvTranspose(ConvTranspose { layout, .. }) => {
            (1, layout.output_axis(rank_of(1)?))
        }
        Op::MatMul(matmul) => (1, rank_of(1)? - 1 - usize::from(matmul.transpose_y)),
        Op::Lstm(_) => (3, 0),
        Op::Gather(gather) if rank_of(0)? >= 2 => (0, gather.axis),
        _ => return None,
    };
    let weights = g.operands(node)[operand];
    let is_weights =
        g.is_const(weights) && g.dtype(weights) == DType::F32 && g.shape(weights).element_count() > Some(0);
    is_weights.then_some(Slot { operand, axis })
}

/// A way to store a constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scheme {
    pub storage: Storage,
    pub granularity: Granularity,
    /// This many consecutive scales are equal, as those of an LSTM's gate are.
    pub alike: usize,
}

impl Scheme {
    pub fn new(storage: Storage, granularity: Granularity) -> Self {
        Self { storage, granularity, alike: 1 }
    }
}

/// A constant that has been given a grid.
pub(crate) struct Stored {
    pub meaning: Quantization,
    pub rounding: Rounding,
    /// Nothing, if it is to be computed as the file is written.
    pub tensor: Option<Tensor>,
    floats: OnceLock<Result<Tensor>>,
}

impl Stored {
    /// What the stored tensor stands for, if it has been kept.
    pub fn floats(&self) -> Option<Result<Tensor>> {
        let tensor = self.tensor.as_ref()?;
        Some(self.floats.get_or_init(|| Ok(kernels::dequantize(tensor, &self.meaning)?)).clone())
    }
}

type Cache = FxHashMap<(Value, Scheme), Option<Arc<Stored>>>;

pub(crate) struct Weights<'a> {
    g: &'a Graph,
    statistics: &'a Statistics,
    /// The first value with the same elements, since signatures each have their own.
    originals: FxHashMap<Value, Value>,
    /// The layers that use each original.
    layers: FxHashMap<Value, Vec<Node>>,
    tables: FxHashSet<Value>,
    keeps_tensors: bool,
    stored: Mutex<Cache>,
}

impl<'a> Weights<'a> {
    pub fn new(g: &'a Graph, statistics: &'a Statistics) -> Self {
        let (mut by_elements, mut originals) = (FxHashMap::default(), FxHashMap::default());
        let mut layers: FxHashMap<Value, Vec<Node>> = FxHashMap::default();
        for node in g.all_nodes().into_iter().filter(|&node| computes(g, node)) {
            let Some(value) = slot(g, node).map(|slot| g.operands(node)[slot.operand]) else { continue };
            let first = || g.constant(value).map_or(value, |tensor| *by_elements.entry(tensor).or_insert(value));
            layers.entry(*originals.entry(value).or_insert_with(first)).or_default().push(node);
        }
        let count: usize = layers.keys().filter_map(|&value| g.shape(value).element_count()).sum();
        let looked_up = layers.iter().filter(|(_, layers)| layers.iter().any(|&layer| g.kind(layer) == OpKind::Gather));
        let tables = looked_up.map(|(&value, _)| value).collect();
        let keeps_tensors = count <= KEPT_WEIGHTS || !statistics.outputs.is_empty();
        Self { g, statistics, originals, layers, tables, keeps_tensors, stored: Mutex::default() }
    }

    fn original(&self, value: Value) -> Value {
        self.originals.get(&value).copied().unwrap_or(value)
    }

    fn layers(&self, value: Value) -> &[Node] {
        self.layers.get(&self.original(value)).map_or(&[], Vec::as_slice)
    }

    /// Whether rows of `value` are looked up.
    pub fn is_table(&self, value: Value) -> bool {
        self.tables.contains(&self.original(value))
    }

    /// Each of `wanted` as it is stored, or nothing for one that can't be.
    pub fn store_all(&self, wanted: &[(Value, Scheme)]) -> Result<Vec<Option<Arc<Stored>>>> {
        let keys = wanted.iter().map(|&(value, scheme)| (self.original(value), scheme)).collect_vec();
        let cache = || self.stored.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let mut missing = keys.iter().copied().unique().filter(|key| !cache().contains_key(key)).collect_vec();
        // With the largest first, the threads finish together.
        missing.sort_by_key(|&(value, _)| std::cmp::Reverse(self.g.shape(value).element_count()));
        let made = missing.into_iter().par_bridge().map(|key| (key, self.store(key.0, key.1)));
        let mut made: Vec<_> = made.collect();
        made.sort_by_key(|((value, _), _)| *value);
        for (key, stored) in made {
            cache().insert(key, stored?.map(Arc::new));
        }
        Ok(keys.iter().map(|key| cache()[key].clone()).collect())
    }

    fn store(&self, value: Value, scheme: Scheme) -> Result<Option<Stored>> {
        let weights = self.g.evaluate(value)?;
        let Some(meaning) = scales::choose(&weights, scheme, &self.least_scales(value)?)? else {
            return Ok(None);
        };
        let rounding = if scheme.storage == Storage::Float16 { Rounding::Nearest } else { Rounding::Balanced };
        let tensor = match self.compensated(value, &weights, &meaning)? {
            None if self.keeps_tensors => Some(kernels::quantize(&weights, &meaning, rounding)?),
            compensated => compensated,
        };
        weights.release();
        Ok(Some(Stored { meaning, rounding, tensor, floats: OnceLock::new() }))
    }

    /// For each output channel, the scale below which its bias would overflow an integer kernel.
    fn least_scales(&self, value: Value) -> Result<Vec<f32>> {
        let (g, mut floors) = (self.g, Vec::new());
        for &layer in self.layers(value) {
            let &([x, _, bias] | [x, _, bias, _]) = g.operands(layer) else { continue };
            let (Some(spread), Some(bias)) = (self.statistics.spreads.get(&x), g.constant(bias)) else { continue };
            let step = Quantization::spanning(Storage::Int8, spread.min, spread.max).scales[0];
            floors.resize(floors.len().max(bias.len()), 0f32);
            for (floor, bias) in floors.iter_mut().zip(&*bias.values::<f32>()?) {
                *floor = floor.max(bias.abs() / step / BIAS_STEPS);
            }
        }
        Ok(floors)
    }

    /// Compensation suits a layer's sums, but would blur the rows of a table.
    fn compensated(&self, value: Value, weights: &Tensor, meaning: &Quantization) -> Result<Option<Tensor>> {
        let (g, Statistics { moments, correlations, .. }) = (self.g, self.statistics);
        let observed = self.layers(value).iter().find_map(|&layer| {
            let moments = moments.get(&g.operands(layer)[0]).filter(|it| it.rows > 0 && !it.products.is_empty())?;
            let reads_all = weights.shape().last() == Some(&moments.sums.len()) && slot(g, layer)?.axis == 0;
            (reads_all && matches!(g.kind(layer), OpKind::Dense | OpKind::Conv)).then_some((layer, moments))
        });
        match observed.filter(|_| meaning.storage != Storage::Float16 && !self.is_table(value)) {
            Some((layer, moments)) => compensate::round(weights, meaning, moments, correlations.get(&layer)),
            None => Ok(None),
        }
    }

    /// The bias with which `layer` keeps the mean of its outputs although its weights are `stored`, if that is known.
    pub fn corrected_bias(&self, layer: Node, stored: &Stored) -> Result<Option<Tensor>> {
        let g = self.g;
        let (&[x, w, bias], Some(Slot { axis, .. })) = (g.operands(layer), slot(g, layer)) else { return Ok(None) };
        let moments = self.statistics.moments.get(&x).filter(|moments| moments.rows > 0);
        let (Some(moments), Some(exact), Some(bias)) = (moments, g.constant(w), g.constant(bias)) else {
            return Ok(None);
        };
        let Some(rounded) = stored.floats().transpose()?.filter(|_| bias.rank() == 1) else { return Ok(None) };

        let (outputs, columns, channels) = (bias.len(), exact.shape()[exact.rank() - 1], moments.sums.len());
        let (exact, rounded, mut corrected) =
            (exact.values::<f32>()?, rounded.values::<f32>()?, bias.values()?.to_vec());
        let means = moments.sums.iter().map(|sum| sum / moments.rows as f32).collect_vec();
        for (row, (exact, rounded)) in exact.chunks(columns).zip(rounded.chunks(columns)).enumerate() {
            let errors = exact.iter().zip(rounded).map(|(exact, rounded)| exact - rounded);
            if axis == 0 {
                let output = row / (g.shape(w).element_count().unwrap_or(0) / columns / outputs);
                let group = output * (channels / columns) / outputs;
                corrected[output] +=
                    errors.zip(&means[group * columns..]).map(|(error, mean)| error * mean).sum::<f32>();
            } else {
                errors
                    .enumerate()
                    .for_each(|(output, error)| corrected[output] += error * means[output * channels / outputs]);
            }
        }
        Ok(corrected.iter().all(|bias: &f32| bias.is_finite()).then(|| Tensor::vector(corrected)))
    }
}
