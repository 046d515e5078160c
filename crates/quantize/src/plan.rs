//! Which precision each node gets.

use std::collections::BTreeMap;

use litemill_ir::kernels::extent;
use litemill_ir::ops::*;
use litemill_ir::quant::{Flaw, Granularity, IntegerKernel, Quantization, Scales, Storage};
use litemill_ir::{DType, Error, Graph, Node, Result, Value};
use rustc_hash::FxHashSet;

use crate::calibrate::{Spread, Statistics};
use crate::flow::Hazards;
use crate::weights::{self, Scheme, Weights};
use crate::{Precision, Settings, Target};

/// Beside float activations, a smaller constant saves too little to be worth its error.
const LEAST_WEIGHTS: usize = 1024;
/// How many int4 weights share a scale.
const BLOCK: usize = 32;

/// Whether `node` runs with the model, as opposed to making a constant.
pub(crate) fn computes(g: &Graph, node: Node) -> bool {
    !g.results(node).first().is_some_and(|&result| g.is_const(result))
}

pub(crate) fn float_results(g: &Graph, node: Node) -> impl Iterator<Item = Value> {
    g.results(node).iter().copied().filter(|&result| g.dtype(result) == DType::F32)
}

/// The float graph, and all that is known of it.
pub(crate) struct Job<'a> {
    pub g: &'a Graph,
    pub settings: &'a Settings,
    pub statistics: &'a Statistics,
    pub weights: Weights<'a>,
    pub hazards: Hazards,
    target: Target,
}

impl<'a> Job<'a> {
    pub fn new(g: &'a Graph, settings: &'a Settings, target: Target, statistics: &'a Statistics) -> Self {
        let hazards = if settings.calibration.is_some() { Hazards::of(g) } else { Hazards::default() };
        Self { g, settings, statistics, weights: Weights::new(g, statistics), hazards, target }
    }

    /// What `value` was seen to hold, if a grid can span it.
    pub fn spread(&self, value: Value) -> Option<Spread> {
        let of_constant = || {
            let (min, max) = extent(&self.g.constant(value)?.values().ok()?);
            Some(Spread::whole(min, max))
        };
        self.statistics.spreads.get(&value).cloned().or_else(of_constant).filter(Spread::is_finite)
    }

    /// Whether a quantized table must give integers, since nothing may widen its rows.
    fn looks_up_integers(&self) -> bool {
        self.settings.integer_only || !self.target.widens_weights
    }

    /// The integer kernel of `node` at `precision`.
    pub fn kernel(&self, node: Node, precision: Precision) -> Option<IntegerKernel> {
        self.sound_kernel(node, precision.activations()?)
    }

    fn sound_kernel(&self, node: Node, storage: Storage) -> Option<IntegerKernel> {
        (self.target.integer_kernel)(self.g, node, storage).filter(|kernel| !kernel.flaw.is_some_and(Flaw::is_unsound))
    }

    /// The constant operands that `node` has stored as weights at `precision`.
    pub fn schemes(&self, node: Node, precision: Precision) -> Vec<(usize, Scheme)> {
        let (g, operands) = (self.g, self.g.operands(node));
        let is_large = |value: Value| g.shape(value).element_count() >= Some(LEAST_WEIGHTS);
        if g.kind(node) == OpKind::Lstm {
            return lstm_schemes(g, operands, precision);
        }
        if precision == Precision::Float16 {
            let may_narrow = weights::slot(g, node).is_some() || matches!(g.kind(node), OpKind::Binary | OpKind::Prelu);
            let is_wanted =
                |&at: &usize| g.is_const(operands[at]) && g.dtype(operands[at]) == DType::F32 && is_large(operands[at]);
            let slots = (0..operands.len().min(2)).filter(|_| may_narrow).filter(is_wanted);
            return slots.map(|at| (at, Scheme::new(Storage::Float16, Granularity::Tensor))).collect();
        }
        let Some(slot) = weights::slot(g, node) else { return Vec::new() };
        let value = operands[slot.operand];
        // An integer lookup hands the table's scale on to its result, so there can be only one.
        let has_one_scale = self.settings.per_tensor || self.looks_up_integers() && self.weights.is_table(value);
        let per_channel =
            Scheme::new(Storage::Int8, if has_one_scale { Granularity::Tensor } else { Granularity::Axis(slot.axis) });
        let scheme = match (precision, g.kind(node)) {
            (Precision::Float32, _) | (Precision::Int8 | Precision::Int16x8, OpKind::MatMul) => None,
            (Precision::Int16x8, OpKind::Gather) => None,
            (Precision::Int8 | Precision::Int16x8, _) => Some(per_channel),
            _ if !is_large(value) => None,
            (Precision::Int4, _) => {
                let fits = matches!(g.sizes(value).as_deref(), Some([_, columns]) if columns.is_multiple_of(BLOCK));
                (fits && !self.settings.per_tensor).then_some(Scheme::new(Storage::Int4, Granularity::Blocks(BLOCK)))
            }
            _ => Some(per_channel),
        };
        scheme.map(|scheme| (slot.operand, scheme)).into_iter().collect()
    }

    /// `wanted`, or else the nearest precision above it that `node` can have.
    pub fn possible(&self, node: Node, mut wanted: Precision) -> Precision {
        while !self.allows(node, wanted) {
            wanted = wanted.raised();
        }
        wanted
    }

    fn allows(&self, node: Node, precision: Precision) -> bool {
        let (g, schemes) = (self.g, self.schemes(node, precision));
        let is_lookup = g.kind(node) == OpKind::Gather && weights::slot(g, node).is_some();
        let is_hybrid = |&(_, Scheme { storage, granularity, .. }): &(usize, Scheme)| {
            (self.target.has_hybrid_kernel)(g, node, &Quantization::symmetric(storage, granularity, [1.0, 2.0]))
        };
        let is_exact = || g.results(node).iter().any(|result| self.hazards.exact.contains(result));
        match precision {
            Precision::Float32 => true,
            // With a scale for each row, a table loses far less than through an integer lookup.
            Precision::Int8 | Precision::Int16x8 if is_lookup && !self.looks_up_integers() => false,
            Precision::Int8 | Precision::Int16x8 if is_exact() && !self.settings.integer_only => false,
            Precision::Int8 | Precision::Int16x8 => self.kernel(node, precision).is_some_and(|kernel| {
                let operands = kernel.slots.iter().map(|&slot| g.operands(node)[slot]);
                let has_range = |value: Value| match self.statistics.spreads.get(&value) {
                    Some(spread) => spread.is_finite(),
                    None => self.spread(value).is_some(),
                };
                operands.chain(float_results(g, node)).all(has_range)
            }),
            _ if !self.target.widens_weights => false,
            Precision::Dynamic if is_lookup => false,
            Precision::Int4 | Precision::Dynamic => schemes.iter().any(is_hybrid),
            Precision::WeightOnly => !schemes.is_empty(),
            // A constant that is no weight goes to float16 only if that was asked for.
            Precision::Float16 => {
                !schemes.is_empty()
                    && (weights::slot(g, node).is_some() || self.settings.precision_of(g, node) == precision)
            }
        }
    }

    /// Whether `node` has an integer kernel as it stands, in a model that was trained or stored so.
    fn is_integer_already(&self, node: Node) -> bool {
        let (g, operands) = (self.g, self.g.operands(node));
        let storage = operands.iter().find_map(|&operand| Some(g.dequantized(operand)?.1.storage));
        storage.and_then(|storage| self.sound_kernel(node, storage)).is_some_and(|kernel| {
            kernel.slots.iter().all(|&slot| g.dequantized(operands[slot]).is_some())
                && float_results(g, node).all(|result| g.only_quantized(result).is_some() || g.uses(result).is_empty())
        })
    }

    /// Whether `node` does arithmetic on floats, or moves them. Control flow and state only hand them on, and what a
    /// custom operator computes in is its own affair.
    fn is_open(&self, node: Node) -> bool {
        use OpKind::*;
        let g = self.g;
        let only_hands_on =
            matches!(g.kind(node), Yield | If | While | ReadVar | AssignVar | Quantize | Dequantize | Cast | Foreign);
        let has_floats = g.operands(node).iter().chain(g.results(node)).any(|&value| g.dtype(value) == DType::F32);
        computes(g, node) && has_floats && !only_hands_on && !self.is_integer_already(node)
    }
}

/// The precision of each node that does not stay in float32.
#[derive(Clone, Default)]
pub(crate) struct Plan(pub BTreeMap<Node, Precision>);

impl Plan {
    /// What the settings ask for, as far as the runtime has kernels for it.
    pub fn requested(job: &Job) -> Result<Self> {
        let (g, mut plan, mut failures) = (job.g, Self::default(), Vec::new());
        for node in g.all_nodes().into_iter().filter(|&node| job.is_open(node)) {
            let wanted = job.settings.precision_of(g, node);
            plan.set(node, job.possible(node, wanted));
            if job.settings.integer_only && plan.of(node).activations().is_none() {
                failures.push(not_integer(job, node, wanted).at(g.origin(node)));
            }
        }
        Error::collect(failures)?;
        plan.drop_idle_islands(job);
        Ok(plan)
    }

    pub fn of(&self, node: Node) -> Precision {
        self.0.get(&node).copied().unwrap_or(Precision::Float32)
    }

    pub fn set(&mut self, node: Node, precision: Precision) {
        match precision {
            Precision::Float32 => self.0.remove(&node),
            _ => self.0.insert(node, precision),
        };
    }

    /// The nodes that compute on integers, in the graph's order.
    pub fn integer_nodes(&self, job: &Job) -> Vec<(Node, Storage, IntegerKernel)> {
        let with_kernel = |node| Some((node, self.of(node).activations()?, job.kernel(node, self.of(node))?));
        job.g.all_nodes().into_iter().filter_map(with_kernel).collect()
    }

    /// Returns to float the integer nodes that have only float nodes between them and any matrix product: converting
    /// there and back costs more time than they save, and accuracy too.
    pub fn drop_idle_islands(&mut self, job: &Job) {
        let g = job.g;
        let has_layer = || g.all_nodes().into_iter().any(|node| weights::slot(g, node).is_some());
        let nodes = self.integer_nodes(job);
        if job.settings.integer_only || nodes.is_empty() || !has_layer() {
            return;
        }
        let is_product = |(node, _, kernel): &&(Node, _, IntegerKernel)| {
            matches!(kernel.scales, Scales::Layer { .. } | Scales::Recurrent) || g.kind(*node) == OpKind::MatMul
        };
        let mut pending: Vec<Node> = nodes.iter().filter(is_product).map(|(node, ..)| *node).collect();
        let mut reached = FxHashSet::from_iter(pending.iter().copied());
        while let Some(node) = pending.pop() {
            let floats = g.operands(node).iter().filter(|&&operand| g.dtype(operand) == DType::F32);
            let users = float_results(g, node).flat_map(|result| g.uses(result)).map(|usage| usage.node);
            let neighbours = floats.filter_map(|&operand| g.node_of(operand)).chain(users);
            pending.extend(neighbours.filter(|&other| self.of(other).activations().is_some() && reached.insert(other)));
        }
        for (node, ..) in nodes.into_iter().filter(|(node, ..)| !reached.contains(node)) {
            self.set(node, Precision::Float32);
        }
    }
}

/// The kernel takes each gate's weights as a tensor with one scale, and needs all its matrices in one type.
fn lstm_schemes(g: &Graph, operands: &[Value], precision: Precision) -> Vec<(usize, Scheme)> {
    let gates = Scheme {
        alike: g.size(operands[2], 1).unwrap_or(1).max(1),
        ..Scheme::new(Storage::Int8, Granularity::Axis(0))
    };
    let schemes = match precision {
        Precision::Float32 | Precision::Int4 | Precision::WeightOnly => return Vec::new(),
        Precision::Float16 => [Scheme::new(Storage::Float16, Granularity::Tensor); 3],
        _ => [gates, gates, Scheme::new(Storage::Int8, Granularity::Tensor)],
    };
    let is_given = |&(slot, _): &(usize, Scheme)| g.is_const(operands[slot]) && g.size(operands[slot], 0) > Some(0);
    [3, 4, 6].into_iter().zip(schemes).filter(is_given).collect()
}

fn not_integer(job: &Job, node: Node, wanted: Precision) -> Error {
    const DROP: &str = "without `--integer-only` and `--io-type`, such nodes stay in float";
    match wanted.activations().and_then(|storage| (job.target.integer_kernel)(job.g, node, storage)) {
        Some(IntegerKernel { flaw: Some(Flaw::Unsound(harm)), .. }) => {
            let error =
                Error::new(format!("LiteRT's {wanted} kernel for its `{}` could {harm}", describe(job.g, node)));
            error.help(format!("fix the sizes with `--shape`; {DROP}"))
        }
        None => Error::new(format!("LiteRT has no {wanted} kernel for its `{}`", describe(job.g, node))).help(DROP),
        Some(_) if job.settings.calibration.is_none() => {
            Error::new("it has no trained range").help("give samples of the inputs with `--calibration FILE.npz`")
        }
        Some(_) => Error::new("no calibration sample gives it a finite range")
            .help(format!("add samples that reach it; {DROP}")),
    }
}

/// What `node` computes, in a word.
pub(crate) fn describe(g: &Graph, node: Node) -> String {
    match g.op(node) {
        Op::Unary(unary) => unary.function.to_string(),
        Op::Binary(binary) => binary.function.to_string(),
        op => op.kind().to_string(),
    }
}
