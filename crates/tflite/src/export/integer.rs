//! Finds the integer or hybrid kernel that a float operator and the `Quantize`s and `Dequantize`s around it stand for.

use litemill_ir::ops::*;
use litemill_ir::quant::{Flaw, Granularity, IntegerKernel, Quantization, Scales, Storage};
use litemill_ir::{DType, Graph, Node, Tensor, Value, kernels, require};

use super::select::{Operand, Selection, select};
use crate::schema::{BuiltinOperator as B, BuiltinOptions};
use crate::table::quantized::{self, Integer};
use crate::target::Target;

/// How `target` computes the legal float operator `node` on activations in `storage`, if it can.
pub fn integer_kernel(g: &Graph, node: Node, storage: Storage, target: Target) -> Option<IntegerKernel> {
    if storage == Storage::Int8 && super::lstm_kernel::has_integer_form(g, node) {
        return Some(IntegerKernel { slots: vec![0, 1, 2], scales: Scales::Recurrent, flaw: None });
    }
    let selection = select(g, node).ok()?;
    let (kernel, slots) = kernel_and_slots(g, node, &selection, storage, target)?;
    Some(IntegerKernel { slots, scales: kernel.scales, flaw: flaw(g, node, selection.builtin, storage) })
}

fn flaw(g: &Graph, node: Node, builtin: B, storage: Storage) -> Option<Flaw> {
    match (builtin, storage) {
        (B::TANH | B::LOGISTIC, Storage::Int16) => Some(Flaw::OperandStep(1.0 / (3.0 * 4096.0))),
        (B::RESIZE_BILINEAR, _) => {
            let harmless = if storage == Storage::Int16 { 0.0 } else { 1.0 / 256.0 };
            let is_steady = |axis| drift(g, node, axis).is_some_and(|pixels| pixels <= harmless);
            (![1, 2].into_iter().all(is_steady)).then_some(Flaw::Unsound("shift the image"))
        }
        // XNNPACK shrinks the sums' scratch memory when it plans anew, and does not grow it back with the result.
        (B::MEAN | B::SUM, Storage::Int8) if g.sizes(g.results(node)[0]).is_none() && has_independent_sizes(g) => {
            Some(Flaw::Unsound("overrun its memory once one open size has shrunk while another grew"))
        }
        _ => None,
    }
}

/// Whether the inputs have several open sizes, other than a batch size each.
fn has_independent_sizes(g: &Graph) -> bool {
    g.functions().iter().filter(|function| function.is_entry()).any(|function| {
        let open_axes = g
            .arguments(function.body)
            .iter()
            .flat_map(|&input| (0..g.rank(input).unwrap_or(2)).filter(move |&axis| g.size(input, axis).is_none()));
        open_axes.clone().nth(1).is_some() && open_axes.max() > Some(0)
    })
}

/// How many pixels off the integer resize `node` is at the end of `axis`, since its stride has ten fractional bits.
fn drift(g: &Graph, node: Node, axis: usize) -> Option<f64> {
    const ONE: i64 = 1 << 10;
    let (resize, [x, _]) = g.get::<Resize>(node)?;
    let [from, to] = [g.dims(x)?.get(axis)?, g.dims(g.results(node)[0])?.get(axis)?];
    let ends = usize::from(resize.sampling == Sampling::AlignCorners);
    let Some((from, to)) = from.size().zip(to.size()) else {
        let factor = to.exact_div(from)?.fixed().filter(|_| ends == 0)?;
        return (ONE.checked_rem(factor)? == 0).then_some(0.0);
    };
    let [from, to] = [from, to].map(|size| size.saturating_sub(ends) as f64);
    let stride = (ONE as f64 * from / to.max(1.0)).round() / ONE as f64;
    Some(if to == 0.0 { 0.0 } else { (stride * to - from).abs() })
}

/// Whether LiteRT computes the legal float operator `node` straight from such `weights`, without a float copy of them.
pub fn has_hybrid_kernel(g: &Graph, node: Node, weights: &Quantization) -> bool {
    let builtin = match g.op(node) {
        Op::Gather(Gather { axis: 0, batch_dims: 0 }) if g.rank(g.operands(node)[0]) >= Some(2) => B::EMBEDDING_LOOKUP,
        Op::Lstm(_) => return weights.storage == Storage::Int8 && weights.is_symmetric(),
        Op::Dense(_) => B::FULLY_CONNECTED,
        Op::Conv(conv) if conv.layout == FilterLayout::OutWindowIn => {
            let [x, w] = [0, 1].map(|slot| g.operands(node)[slot]);
            // In LiteRT 1.2, XNNPACK makes room for more images' scales only when the whole input grows.
            if g.size(x, 0).is_none() && (1..4).any(|axis| g.size(x, axis).is_none()) {
                return false;
            }
            // The kernel takes equal scales for a single one, and then knows no groups.
            let differ = || weights.scales.iter().any(|&scale| scale != weights.scales[0]);
            if super::layers::groups(g, conv, x, w) == Some(1) || differ() { B::CONV_2D } else { return false }
        }
        _ => return false,
    };
    quantized::hybrid(builtin, weights).is_some()
}

fn kernel_and_slots(
    g: &Graph,
    node: Node,
    selection: &Selection,
    storage: Storage,
    target: Target,
) -> Option<(Integer, Vec<usize>)> {
    let (kernel, operands) = (quantized::integer(selection.builtin, storage)?, g.operands(node));
    require!(target.has_integer_kernel(selection.builtin, super::body::tensor_type(storage.dtype())));
    let is_within_rank = |&value: &Value| g.rank(value).unwrap_or(usize::MAX) <= kernel.max_rank;
    require!(operands.iter().chain(g.results(node)).all(is_within_rank));
    let slots: Vec<usize> = match (kernel.scales, selection.builtin) {
        (Scales::Layer { .. }, _) => {
            require!(g.dtype(operands[0]) == DType::F32 && is_fixed(g, operands[1]) && is_fixed(g, operands[2]));
            vec![0, 1]
        }
        (_, B::PAD) if g.dtype(operands[0]) == DType::F32 => vec![0],
        _ => (0..operands.len()).filter(|&slot| g.dtype(operands[slot]) == DType::F32).collect(),
    };
    (!slots.is_empty()).then_some((kernel, slots))
}

fn is_fixed(g: &Graph, value: Value) -> bool {
    g.is_const(g.dequantized(value).map_or(value, |(stored, _)| stored))
}

/// `selection` with the quantized kernel that the surroundings of `node` call for, or else as it is.
pub(super) fn refine(g: &Graph, node: Node, mut selection: Selection, target: Target) -> Selection {
    let is_quantized = |&operand: &Value| g.dequantized(operand).is_some();
    if g.operands(node).iter().any(is_quantized)
        && make_integer(g, node, &mut selection, target).is_none()
        && target.widens_weights()
    {
        make_hybrid(g, node, &mut selection);
    }
    selection
}

fn make_integer(g: &Graph, node: Node, selection: &mut Selection, target: Target) -> Option<()> {
    let operands = g.operands(node);
    let first = g.dequantized(*operands.iter().find(|&&operand| g.dtype(operand) == DType::F32)?)?.1;
    let (kernel, slots) = kernel_and_slots(g, node, selection, first.storage, target)?;
    require!(!flaw(g, node, selection.builtin, first.storage).is_some_and(Flaw::is_unsound));
    let inputs = slots.iter().map(|&slot| Some(g.dequantized(operands[slot])?.1)).collect::<Option<Vec<_>>>()?;
    let floats = selection.results.iter().filter(|&&result| g.dtype(result) == DType::F32);
    // A part of a split that nothing reads takes whatever the others have.
    let used = floats.filter(|&&result| kernel.scales != Scales::Shared || !g.uses(result).is_empty());
    let outputs = used.map(|&result| Some(g.only_quantized(result)?.1)).collect::<Option<Vec<_>>>()?;

    let activations = if matches!(kernel.scales, Scales::Layer { .. }) { &inputs[..1] } else { &inputs };
    let is_activation = |it: &&Quantization| {
        let is_centred = it.storage != Storage::Int16 || it.is_symmetric();
        it.storage == first.storage && it.uniform().is_some_and(|(scale, _)| scale > 0.0) && is_centred
    };
    require!(activations.iter().chain(&outputs).all(is_activation));
    let (mut version, mut bias) = (kernel.version, None);
    match kernel.scales {
        Scales::Shared => {
            let rescales = selection.builtin == B::CONCATENATION && first.storage == Storage::Uint8;
            require!(rescales || inputs.iter().chain(&outputs).all(|&other| other == first));
        }
        Scales::Free { max_ratio } => {
            let limit = outputs.first()?.scales[0] * max_ratio;
            require!(inputs.iter().all(|input| input.scales[0] <= limit));
        }
        Scales::Result { scale, zero_point } => require!(outputs.first()?.uniform() == Some((scale, zero_point))),
        Scales::Recurrent => return None,
        Scales::Layer { axis, max_ratio } => {
            version = version.join(quantized::integer_weights(selection.builtin, first.storage, inputs[1], axis)?);
            let limit = outputs.first()?.scales[0] * max_ratio;
            require!(inputs[1].scales.iter().all(|&scale| scale > 0.0 && scale * first.scales[0] <= limit));
            if g.rank(operands[2]) == Some(1) {
                bias = Some(integer_bias(&g.evaluate(operands[2]).ok()?, first, inputs[1])?);
            }
        }
    }

    for operand in &mut selection.operands {
        let Operand::Value(value) = *operand else { continue };
        if let Some((tensor, meaning)) = bias.take_if(|_| value == operands[2]) {
            *operand = Operand::Bias(tensor, meaning);
        } else if g.dequantized(value).is_some() {
            *operand = Operand::Stored(value);
        }
    }
    for result in &mut selection.results {
        *result = g.only_quantized(*result).map_or(*result, |(stored, _)| stored);
    }
    selection.unused_results = Some(first.clone());
    selection.version = selection.version.join(version);
    match &mut selection.options {
        BuiltinOptions::Add(options) => options.pot_scale_int16 = first.storage != Storage::Int16,
        BuiltinOptions::Sub(options) => options.pot_scale_int16 = first.storage != Storage::Int16,
        _ => {}
    }
    Some(())
}

/// A layer's bias in the steps of its accumulator, unless it is too large for that.
pub(super) fn integer_bias(
    bias: &Tensor,
    input: &Quantization,
    weights: &Quantization,
) -> Option<(Tensor, Quantization)> {
    let storage = if input.storage == Storage::Int16 { Storage::Int64 } else { Storage::Int32 };
    let granularity =
        if weights.granularity == Granularity::Tensor { Granularity::Tensor } else { Granularity::Axis(0) };
    let scales: Vec<f32> = weights.scales.iter().map(|scale| scale * input.scales[0]).collect();
    let meaning = Quantization::symmetric(storage, granularity, scales);
    let stored = kernels::quantize(bias, &meaning, kernels::Rounding::Nearest).ok()?;
    // The int16 kernels keep 48 bits of their accumulator.
    let limit = storage.range().1.min(1 << 47);
    let fits = stored.to_i64s().ok()?.iter().all(|steps| steps.saturating_abs() < limit);
    (fits && meaning.scales.iter().all(|scale| scale.is_normal())).then_some((stored, meaning))
}

fn make_hybrid(g: &Graph, node: Node, selection: &mut Selection) -> Option<()> {
    let (is_lookup, operands) = (g.kind(node) == OpKind::Gather, g.operands(node));
    let weights = *operands.get(usize::from(!is_lookup))?;
    let (stored, meaning) = g.dequantized(weights)?;
    require!(g.is_const(stored) && has_hybrid_kernel(g, node, meaning));
    if is_lookup {
        require!(g.rank(operands[1]) == Some(1) && g.dtype(operands[1]) == DType::I32);
        selection.operands = vec![Operand::Value(operands[1]), Operand::Stored(weights)];
        (selection.builtin, selection.options) = (B::EMBEDDING_LOOKUP, BuiltinOptions::None);
    } else {
        let (rounding, _) = g.def::<RoundDynamic>(operands[0])?;
        selection.operands[1] = Operand::Stored(weights);
        if let BuiltinOptions::FullyConnected(options) = &mut selection.options {
            options.asymmetric_quantize_inputs = !rounding.symmetric;
        }
    }
    selection.version = selection.version.join(quantized::hybrid(selection.builtin, meaning)?);
    Some(())
}
