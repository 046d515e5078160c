//! The way back from a step of arithmetic to a layer, across operators that the step can pass.

use litemill_ir::ops::*;
use litemill_ir::tensor::Sizes;
use litemill_ir::{Builder, Dim, Graph, Result, Value, require};

use super::layer::Layer;
use super::step::{MAX_SCALE, MAX_SHIFT, Step};
use crate::axes::{inverse, permuted, raised, rebuilt};
use crate::constants::{as_vector, magnitude, numbers};
use crate::matching::{is_wide_float, last_dim};

const MAX_HOPS: usize = 5;

/// How a constant must change to do on one side of an operator what it did on the other.
#[derive(Clone)]
pub enum Rearrangement {
    /// It varies along the channels at most, and they stay.
    AsVector,
    Transposed(Vec<usize>),
    /// These last axes become the channels.
    Flattened(Sizes),
}

impl Rearrangement {
    /// For a constant of `sizes` that meets `from`, and is to meet `to`, which has the same elements in another shape.
    pub fn across_reshape(g: &Graph, sizes: &[usize], from: Value, to: Value) -> Option<Self> {
        if sizes.iter().all(|&size| size == 1) || (is_row(sizes) && last_dim(g, from)? == last_dim(g, to)?) {
            return Some(Self::AsVector);
        }
        let (dims, channels) = (g.dims(from)?, last_dim(g, to)?);
        let varying = sizes.iter().skip_while(|&&size| size == 1).count();
        let first = (0..=dims.len().checked_sub(varying)?).rfind(|&first| Dim::product(&dims[first..]) == *channels)?;
        dims[first..].iter().map(Dim::size).collect::<Option<_>>().map(Self::Flattened)
    }

    fn sizes(&self, sizes: &[usize]) -> Sizes {
        match self {
            Self::AsVector => Sizes::from_slice(&[sizes.iter().product()]),
            Self::Transposed(order) => {
                let full: Sizes = std::iter::repeat_n(&1, order.len() - sizes.len()).chain(sizes).copied().collect();
                permuted(&full, order).into()
            }
            Self::Flattened(last) => Sizes::from_slice(&[last.iter().product()]),
        }
    }

    pub fn apply(&self, b: &mut Builder, constant: Value) -> Result<Value> {
        match self {
            Self::AsVector => as_vector(b, constant),
            Self::Transposed(order) => {
                let full = raised(b, constant, order.len())?;
                b.transpose(full, order.iter().copied())
            }
            Self::Flattened(last) => {
                let trimmed = b.squeeze(constant, 0..b.known_rank(constant)?.saturating_sub(last.len()))?;
                let full = b.broadcast(trimmed, &last[..])?;
                b.reshape(full, [-1])
            }
        }
    }
}

fn is_row(sizes: &[usize]) -> bool {
    sizes.iter().rev().skip(1).all(|&size| size == 1)
}

/// Whether `step`, with one number for each channel, may as well be done before the pool or mean that gives `value`.
pub fn commutes_with_pooling(g: &Graph, value: Value, step: Step) -> Option<()> {
    let is_max = match g.op(g.node_of(value)?) {
        Op::Pool(Pool { function, activation: Activation::None, padding: Padding::Valid | Padding::Same, .. }) => {
            *function == PoolFn::Max
        }
        Op::Reduce(Reduce { reduction: reduction @ (Reduction::Mean | Reduction::Max), axes, .. }) => {
            let (_, [x]) = g.def::<Reduce>(value)?;
            require!(axes.last()? + 1 < g.rank(x)?);
            *reduction == Reduction::Max
        }
        _ => return None,
    };
    require!(is_wide_float(g, value));
    let commutes = match step {
        Step::Scale(scale) => numbers(g, scale)?.iter().all(|&n| n.abs() <= MAX_SCALE && (n > 0.0 || !is_max)),
        Step::Shift(shift) => magnitude(g, shift)? <= MAX_SHIFT,
        Step::From(_) | Step::Negate => false,
    };
    commutes.then_some(())
}

/// Whether `step` may as well be done on one operand of `binary`: `(x + y) + c`, `(x * y) * c`.
fn commutes_with(g: &Graph, binary: &Binary, step: Step) -> bool {
    let is_small = |c| is_wide_float(g, c) && magnitude(g, c).is_some_and(|most| most <= MAX_SHIFT);
    match (binary.function, step) {
        (BinaryFn::Add, Step::Shift(c)) | (BinaryFn::Mul, Step::Scale(c)) => binary.activation.is_none() && is_small(c),
        _ => false,
    }
}

/// An operator on the way: its result, and its operand that leads to the layer.
struct Hop {
    result: Value,
    operand: Value,
    rearrangement: Rearrangement,
}

/// A layer, and the operators after it, the first first. Nothing else uses any of them.
pub struct Route {
    pub layer: Layer,
    hops: Vec<Hop>,
}

impl Route {
    /// The layer behind `value` on whose channels `step` can be done instead. The step must not widen `value`.
    pub fn find(g: &Graph, value: Value, step: Step) -> Option<Self> {
        let sizes = step.constant().map_or(Some(Sizes::new()), |constant| g.sizes(constant))?;
        Self::search(g, value, step, &sizes, MAX_HOPS)
    }

    fn search(g: &Graph, result: Value, step: Step, sizes: &[usize], hops_left: usize) -> Option<Self> {
        let node = g.node_of(result).filter(|_| g.has_one_use(result))?;
        if let Some(layer) = Layer::of(g, result) {
            return is_row(sizes).then(|| Self { layer, hops: Vec::new() });
        }
        let operands = g.operands(node);
        let is_one_factor = matches!(step, Step::Scale(_) | Step::Negate) && sizes.iter().all(|&size| size == 1);
        let (ways, rearrangement) = match g.op(node) {
            Op::Transpose(Transpose { permutation }) => (1, Rearrangement::Transposed(inverse(permutation))),
            Op::MatMul(_) if is_one_factor => (2, Rearrangement::AsVector),
            Op::Binary(binary) if is_row(sizes) && commutes_with(g, binary, step) => (2, Rearrangement::AsVector),
            Op::Pool(_) | Op::Reduce(_) if is_row(sizes) => {
                commutes_with_pooling(g, result, step).map(|()| (1, Rearrangement::AsVector))?
            }
            op if op.kind().is_reshape() => (1, Rearrangement::across_reshape(g, sizes, result, operands[0])?),
            _ => return None,
        };
        let (sizes, hops_left) = (rearrangement.sizes(sizes), hops_left.checked_sub(1)?);
        let keeps_channels =
            |&&operand: &&Value| g.kind(node) != OpKind::Binary || last_dim(g, operand) == last_dim(g, result);
        operands[..ways].iter().filter(keeps_channels).find_map(|&operand| {
            let mut route = Self::search(g, operand, step, &sizes, hops_left)?;
            route.hops.push(Hop { result, operand, rearrangement: rearrangement.clone() });
            Some(route)
        })
    }

    /// `step`, as it would be done on the layer's result.
    pub fn carry_back(&self, b: &mut Builder, step: Step) -> Result<Step> {
        step.map(|constant| self.hops.iter().try_rfold(constant, |c, hop| hop.rearrangement.apply(b, c)))
    }

    /// Builds the operators on the way again, after a new `layer`.
    pub fn rebuild(&self, b: &mut Builder, layer: Value) -> Result<Value> {
        self.hops.iter().try_fold(layer, |new, hop| rebuilt(b, hop.result, hop.operand, new))
    }
}
