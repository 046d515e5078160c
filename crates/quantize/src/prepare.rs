//! Brings a graph into the form that the quantizer works on.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::quant::{Flaw, Storage};
use litemill_ir::rewrite::{Edit, OnFailure, Rewriter, Rule, replace};
use litemill_ir::{Builder, DType, Graph, Node, Result, Tensor, Value, require, rule};
use rayon::prelude::*;

use crate::plan::computes;
use crate::{Settings, Target};

const FOR_INTEGERS: &[Rule] =
    &[rule!(unary_as_product: Unary), rule!(division_as_product: Binary), rule!(match_ranks: Binary)];

/// A graph that `will_run` has its constants computed now, and not once for each sample.
pub(crate) fn prepare(graph: &mut Graph, settings: &Settings, target: Target, will_run: bool) -> Result<()> {
    let for_integers = if settings.needs_ranges() { FOR_INTEGERS } else { &[] };
    Rewriter::new(for_integers.iter().chain(&[rule!(widen_float16: Dequantize)]), OnFailure::Skip).run(graph)?;
    for node in graph.all_nodes().into_iter().filter(|_| will_run && settings.integer_only) {
        let storage = settings.precision_of(graph, node).activations().filter(|_| graph.kind(node) == OpKind::Resize);
        let kernel = storage.and_then(|storage| (target.integer_kernel)(graph, node, storage));
        if kernel.and_then(|kernel| kernel.flaw).is_some_and(Flaw::is_unsound) {
            resize_by_layers(graph, node)?;
        }
    }
    if will_run { compute_constants(graph) } else { Ok(()) }
}

/// Weights that were stored as float16 are as good a source as any.
fn widen_float16(g: &Graph, root: Value) -> Option<Edit> {
    let (stored, from) = g.dequantized(root)?;
    require!(from.storage == Storage::Float16 && g.is_const(stored));
    replace(move |b| b.cast(stored, DType::F32))
}

/// x²  →  x * x;  -x  →  x * -1
fn unary_as_product(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [x]) = g.def::<Unary>(root)?;
    require!(g.dtype(x) == DType::F32);
    match unary.function {
        UnaryFn::Square => replace(move |b| b.emit(x * x)),
        UnaryFn::Neg => replace(move |b| b.emit(x * -1.0)),
        _ => None,
    }
}

/// x / c  →  x * (1 / c)
fn division_as_product(g: &Graph, root: Value) -> Option<Edit> {
    let (&Binary { function, activation }, [x, divisor]) = g.def::<Binary>(root)?;
    require!(function == BinaryFn::Div && g.dtype(x) == DType::F32 && g.is_const(divisor));
    replace(move |b| {
        let factor = b.emit(1.0 / divisor)?;
        b.apply(Binary { function: BinaryFn::Mul, activation }, &[x, factor])
    })
}

/// XNNPACK makes a table of an integer operator with a constant of one element, and then forgets that constant's rank.
fn match_ranks(g: &Graph, root: Value) -> Option<Edit> {
    let (binary, mut operands) = g.def::<Binary>(root)?;
    let at = operands.iter().position(|&operand| !g.is_const(operand))?;
    let (binary, other, added) = (binary.clone(), operands[1 - at], g.rank(root)? - g.rank(operands[at])?);
    require!(
        added > 0 && g.dtype(other) == DType::F32 && g.is_const(other) && g.shape(other).element_count() == Some(1)
    );
    replace(move |b| {
        operands[at] = b.expand_dims(operands[at], 0..added)?;
        b.apply(binary, &operands)
    })
}

/// Makes a dense layer along each axis of the resize `node`, if its sizes are fixed. The weights are what the resize
/// makes of an identity matrix.
fn resize_by_layers(graph: &mut Graph, node: Node) -> Result<()> {
    /// Beyond this size, the layers would outweigh a model.
    const LONGEST: usize = 2048;
    let (op, x, result) = (graph.op(node).clone(), graph.operands(node)[0], graph.results(node)[0]);
    let sizes = |axis| graph.size(x, axis).zip(graph.size(result, axis)).filter(|&(from, to)| from.max(to) <= LONGEST);
    let (Some(rows), Some(columns)) = (sizes(1), sizes(2)) else { return Ok(()) };
    let (mut b, mut y) = (Builder::before(graph, node), x);
    for (axis, (from, to)) in [(1, rows), (2, columns)].into_iter().filter(|(_, (from, to))| from != to) {
        let ones = (0..from * from).map(|at| f32::from(at % (from + 1) == 0)).collect();
        let (identity, size) = (b.tensor(Tensor::new(&[1, from, 1, from], ones)?), b.vector([to, 1])?);
        let resized = b.apply(op.clone(), &[identity, size])?;
        let resized = b.force_constant(resized)?;
        let (weights, bias) = (b.reshape(resized, [to, from])?, b.zero(DType::F32)?);
        let lines = b.move_axis(y, axis, 3)?;
        let lines = b.apply(Dense { activation: Activation::None }, &[lines, weights, bias])?;
        y = b.move_axis(lines, 3, axis)?;
    }
    graph.replace_uses(result, y);
    graph.erase(node);
    Ok(())
}

fn compute_constants(graph: &mut Graph) -> Result<()> {
    let users = graph.all_nodes().into_iter().filter(|&node| computes(graph, node));
    let operands = users.flat_map(|node| graph.operands(node)).copied();
    let constants = operands.filter(|&operand| graph.is_const(operand)).unique().collect_vec();
    let computed: Vec<Result<Tensor>> = constants.par_iter().map(|&value| aligned(graph.evaluate(value)?)).collect();
    for (old, tensor) in constants.into_iter().zip(computed) {
        if let Some(node) = graph.node_of(old) {
            let new = Builder::before(graph, node).tensor(tensor?);
            graph.replace_uses(old, new);
        }
    }
    graph.erase_all_dead();
    Ok(())
}

/// A tensor that kernels can read without copying it.
fn aligned(tensor: Tensor) -> Result<Tensor> {
    if tensor.dtype() != DType::F32 || tensor.bytes().as_ptr().cast::<f32>().is_aligned() {
        return Ok(tensor);
    }
    let copy = Tensor::new(tensor.shape(), tensor.values::<f32>()?.into_owned())?;
    tensor.release();
    Ok(copy)
}
