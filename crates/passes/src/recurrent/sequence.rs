//! Loops that compute an LSTM over a sequence, found by their arithmetic and not by any mark.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace_all};
use litemill_ir::{Builder, DType, Dim, Expr, Float, Graph, Result, Value, Values, exprs, require};

use super::absent;
use super::gates::Sum;
use crate::control::{Collected, Loop};
use crate::matching::{binary, either, number_beside, unary};

/// One step: `c' = clip(f·c + i·tanh(g))` and `h' = project(o·tanh(c'))`.
struct Cell {
    /// The sums of `i` (unless it is `1 - f`), `f`, `g` and `o`.
    gates: Vec<Sum>,
    clip: f64,
    projection: Option<Value>,
    cell_slot: usize,
}

/// What one of the loop's results is.
#[derive(Clone, Copy)]
enum Outcome {
    Count,
    Hidden,
    Cell,
    EveryOutput,
    LastOutput,
}

/// A loop that only steps an LSTM cell through the rows of a tensor  →  lstm
pub(super) fn lstm_loop(g: &Graph, root: Value) -> Option<Edit> {
    let repeat = Loop::of(g, root)?;
    require!(!g.has_effect(repeat.node));
    let (hidden_slot, cell) =
        repeat.slots().find_map(|slot| Some((slot, Cell::giving(g, &repeat, repeat.next[slot])?)))?;
    let (hidden, output) = (repeat.given[hidden_slot], repeat.next[hidden_slot]);

    let mut rows = cell.gates.iter().flat_map(|sum| &sum.products).map(|term| term.operand).filter(|&x| x != hidden);
    let x = repeat.scanned(g, rows.next()?)?;
    require!(rows.all(|row| repeat.scanned(g, row) == Some(x)));
    let states = [repeat.initial[hidden_slot], repeat.initial[cell.cell_slot]];
    let [inputs, outputs, cells] = [g.size(x, 2)?, g.size(states[0], 1)?, g.size(states[1], 1)?];
    require!(g.dtype(x) == DType::F32 && [g.rank(x)? - 1, g.rank(states[0])?, g.rank(states[1])?] == [2; 3]);
    require!(g.size(hidden, 1)? == outputs && ![inputs, outputs, cells].contains(&0));

    let outcome = |slot: usize| match repeat.collected(g, slot) {
        _ if slot == hidden_slot => Some(Outcome::Hidden),
        _ if slot == cell.cell_slot => Some(Outcome::Cell),
        Some(Collected::Every(element)) if element == output => Some(Outcome::EveryOutput),
        Some(Collected::Last(element)) if element == output => {
            g.def::<ListNew>(repeat.initial[slot]).map(|_| Outcome::LastOutput)
        }
        _ => repeat.is_counter(g, repeat.given[slot]).then_some(Outcome::Count),
    };
    let outcomes: Vec<Outcome> = repeat.slots().map(outcome).collect::<Option<_>>()?;
    let has_steps = Dim::ONE.is_at_most(&repeat.trips(g));
    let batch = common_batch(g, x, states)?;

    replace_all(move |b| {
        let x = repeat.copy_out(b, &[x])?[0];
        let gates = cell.gates.into_iter().map(|sum| sum.copied_out(b, &repeat)).collect::<Result<Vec<_>>>()?;
        let operands = [
            b.broadcast(x, exprs![x.size(0), batch.clone(), inputs])?,
            b.broadcast(states[0], exprs![batch.clone(), outputs])?,
            b.broadcast(states[1], exprs![batch, cells])?,
            joined(b, &gates, |b, sum| sum.weights(b, [cells, inputs], |operand| operand != hidden))?,
            joined(b, &gates, |b, sum| sum.weights(b, [cells, outputs], |operand| operand == hidden))?,
            joined(b, &gates, |b, sum| sum.bias(b, cells))?,
            if let Some(projection) = cell.projection { repeat.copy_out(b, &[projection])?[0] } else { absent(b)? },
            absent(b)?,
        ];
        let [steps, last_cell] = b.apply_n(Lstm { cell_clip: Float(cell.clip) }, &operands)?;
        // The last output as a sequence of one, which is `before` if there are no steps.
        let last = |b: &mut Builder, before: Value| {
            let before = b.expand_dims(before, [0])?;
            let all = if has_steps { steps } else { b.concat(&[before, steps], 0)? };
            b.slice_axis(all, 0, -1, Slice::END, 1)
        };
        let result = |(outcome, &initial): (Outcome, &Value)| match outcome {
            Outcome::Count => b.emit(x.size(0).cast(b.dtype(initial))),
            Outcome::Hidden => last(b, operands[1]).and_then(|last| b.squeeze(last, [0])),
            Outcome::Cell => Ok(last_cell),
            Outcome::EveryOutput => b.apply(ListFromTensor {}, &[steps]),
            Outcome::LastOutput => {
                let unset = b.zeros_like(operands[1])?;
                last(b, unset).and_then(|last| b.apply(ListFromTensor {}, &[last]))
            }
        };
        outcomes.into_iter().zip(&repeat.initial).map(result).collect::<Result<Values>>()
    })
}

/// The batch size that the sequence and the states broadcast to.
fn common_batch(g: &Graph, x: Value, [hidden, cell]: [Value; 2]) -> Option<Expr> {
    let sizes =
        [(x, 1), (hidden, 0), (cell, 0)].map(|(value, axis)| Some((g.dims(value)?[axis].clone(), value.size(axis))));
    let sizes: Vec<(Dim, Expr)> = sizes.into_iter().collect::<Option<_>>()?;
    let batch = sizes.iter().try_fold(Dim::ONE, |batch, (size, _)| batch.broadcast(size))?;
    batch.formula(&|part| sizes.iter().find(|(size, _)| size == part).map(|(_, formula)| formula.clone()))
}

impl Cell {
    /// The cell whose output is `output`.
    fn giving(g: &Graph, repeat: &Loop, output: Value) -> Option<Self> {
        let (gated, projection) = match g.def::<Dense>(output) {
            Some((dense, [gated, weights, bias])) => {
                require!(dense.activation.is_none() && g.is_const(weights) && g.splat(bias)? == 0.0);
                (gated, Some(weights))
            }
            None => (output, None),
        };
        let (output_gate, state) = gate_times(g, gated, |squashed| unary(g, squashed, UnaryFn::Tanh))?;
        let cell_slot = repeat.next.iter().position(|&next| next == state)?;
        let (update, clip) = match g.def::<Clamp>(state) {
            Some((Clamp { min, max }, [update])) if max.0 > 0.0 && min.0 == -max.0 => (update, max.0),
            _ => (state, 0.0),
        };
        let old = repeat.given[cell_slot];
        let sums = either(binary(g, update, BinaryFn::Add)?, |kept, added| {
            let (forget, ()) = gate_times(g, kept, |other| (other == old).then_some(()))?;
            either(binary(g, added, BinaryFn::Mul)?, |input, candidate| {
                let others = [forget, unary(g, candidate, UnaryFn::Tanh)?, output_gate];
                match binary(g, input, BinaryFn::Sub) {
                    Some([one, gate]) => {
                        require!(number_beside(g, one, gate)? == 1.0 && unary(g, gate, UnaryFn::Sigmoid)? == forget);
                        Some(others.to_vec())
                    }
                    None => Some([&[unary(g, input, UnaryFn::Sigmoid)?][..], &others].concat()),
                }
            })
        })?;
        let cells = g.size(old, 1)?;
        let gates = sums.into_iter().map(|sum| Sum::of(g, sum, cells)).collect::<Option<_>>()?;
        Some(Self { gates, clip, projection, cell_slot })
    }
}

/// What `part` makes of each gate, one below the other.
fn joined(b: &mut Builder, gates: &[Sum], mut part: impl FnMut(&mut Builder, &Sum) -> Result<Value>) -> Result<Value> {
    let parts = gates.iter().map(|sum| part(b, sum)).collect::<Result<Values>>()?;
    b.concat(&parts, 0)
}

/// `value` as `sigmoid(sum) · other`: the sum, and what `pattern` finds in the other factor.
fn gate_times<T>(g: &Graph, value: Value, pattern: impl Fn(Value) -> Option<T>) -> Option<(Value, T)> {
    either(binary(g, value, BinaryFn::Mul)?, |gate, other| Some((unary(g, gate, UnaryFn::Sigmoid)?, pattern(other)?)))
}
