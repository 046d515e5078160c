//! Which of the fused LSTM's kernels the `Quantize`s and `Dequantize`s around it stand for.

use litemill_ir::ops::*;
use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::{Graph, Node, Result, Tensor, Value, require};

use super::integer::integer_bias;

/// The steps that the integer kernel can keep its cell state in, as powers of two.
const CELL_EXPONENTS: std::ops::RangeInclusive<i32> = -15..=-9;

/// One gate's share of a constant, and what it means if it is quantized.
pub(super) type Gate = (Tensor, Option<Quantization>);

pub(super) enum LstmKernel {
    Float,
    Hybrid {
        symmetric: bool,
    },
    /// `output` is the grid of the output and of the state that it feeds.
    Integer {
        output: Quantization,
        biases: Vec<Gate>,
    },
}

impl LstmKernel {
    pub fn of(g: &Graph, node: Node) -> Self {
        Self::quantized(g, node).unwrap_or(Self::Float)
    }

    fn quantized(g: &Graph, node: Node) -> Option<Self> {
        let (_, [x, _, cell, input, recurrent, _, projection, _]) = g.get::<Lstm>(node)?;
        let cells = g.size(cell, 1)?;
        let is_int8 = |(weights, rows): (Value, usize)| {
            let is_fit = |meaning: &Quantization| meaning.storage == Storage::Int8 && meaning.is_symmetric();
            rows == 0
                || gates(g, weights, rows).is_ok_and(|gates| gates.iter().all(|it| it.1.as_ref().is_some_and(is_fit)))
        };
        require!(g.dequantized(input).is_some());
        require!([(input, cells), (recurrent, cells), (projection, g.size(projection, 0)?)].into_iter().all(is_int8));
        match g.def::<RoundDynamic>(x) {
            Some((rounding, _)) => Some(Self::Hybrid { symmetric: rounding.symmetric }),
            None => Self::integer(g, node),
        }
    }

    fn integer(g: &Graph, node: Node) -> Option<Self> {
        let ((_, [x, hidden, cell, input, _, bias, ..]), results) = (g.get::<Lstm>(node)?, g.results(node));
        let [from, output, state] = [x, hidden, cell].map(|value| g.dequantized(value).map(|(_, meaning)| meaning));
        let (from, output, state, cells) = (from?, output?, state?, g.size(cell, 1)?);
        let is_written_as =
            |result, grid| g.only_quantized(result).map_or(g.uses(result).is_empty(), |(_, to)| to == grid);
        require!(has_integer_form(g, node) && is_written_as(results[0], output) && is_written_as(results[1], state));
        require!([from, output].iter().all(|grid| grid.storage == Storage::Int8 && grid.uniform().is_some()));
        require!(
            CELL_EXPONENTS.into_iter().any(|it| *state == Quantization::per_tensor(Storage::Int16, 2f32.powi(it), 0))
        );
        let pairs = gates(g, bias, cells).ok()?.into_iter().zip(gates(g, input, cells).ok()?);
        let biases = pairs.map(|((bias, _), (_, weights))| integer_bias(&bias, from, &weights?));
        let biases = biases.map(|bias| bias.map(|(stored, meaning)| (stored, Some(meaning)))).collect::<Option<_>>()?;
        Some(Self::Integer { output: output.clone(), biases })
    }

    /// The value that the kernel writes for `result`.
    pub fn written(&self, g: &Graph, result: Value) -> Value {
        g.only_quantized(result).filter(|_| matches!(self, Self::Integer { .. })).map_or(result, |(stored, _)| stored)
    }
}

/// With a projection or normalised gates, the integer kernel needs ranges from inside the layer.
pub(super) fn has_integer_form(g: &Graph, node: Node) -> bool {
    g.get::<Lstm>(node).is_some_and(|(_, [.., bias, projection, scales])| {
        g.is_const(bias) && g.size(projection, 0) == Some(0) && g.size(scales, 0) == Some(0)
    })
}

/// `weights` in runs of `rows`. They stay as they are stored if each run has one scale, and become floats otherwise.
pub(super) fn gates(g: &Graph, weights: Value, rows: usize) -> Result<Vec<Gate>> {
    let count = g.known_size(weights, 0)? / rows.max(1);
    let meanings = g.dequantized(weights).filter(|_| g.rank(weights) == Some(2)).and_then(|(stored, from)| {
        let grids: Vec<_> = match from.granularity {
            Granularity::Tensor => vec![from.uniform()?; count * rows],
            Granularity::Axis(0) => from.grids().collect(),
            _ => return None,
        };
        require!(from.storage != Storage::Int4 && grids.chunks(rows).all(|run| run.iter().all(|grid| *grid == run[0])));
        let meaning =
            |&(scale, zero_point): &(f32, i64)| Some(Quantization::per_tensor(from.storage, scale, zero_point));
        Some((stored, grids.iter().step_by(rows).map(meaning).collect()))
    });
    let (source, meanings) = meanings.unwrap_or((weights, vec![None; count]));
    let all = g.evaluate(source)?;
    let shape = [&[rows], &all.shape()[1..]].concat();
    let run: usize = shape.iter().product();
    let gate = |(at, meaning)| Ok((all.flat_slice(at * run..(at + 1) * run)?.reshaped(&shape)?, meaning));
    meanings.into_iter().enumerate().map(gate).collect()
}
