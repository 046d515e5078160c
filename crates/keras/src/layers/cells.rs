//! One step of each kind of recurrent layer.

use super::convolution::{convolve, convolve_in_place};
use super::dense::contract;
use super::prelude::*;
use super::structure::without_dropout;
use crate::layer::Layer;

const WEIGHTS: &str = "kernel recurrent_kernel bias?use_bias";

pub const ROWS: &[Row] =
    &[row_any("SimpleRNNCell LSTMCell GRUCell", on_its_own).weights(WEIGHTS), row_any("StackedRNNCells", on_its_own)];

/// A step's output, and the states that it hands on.
pub type Step = (Value, Values);

fn on_its_own(cx: &mut Call) -> Result<Data> {
    without_dropout(cx)?;
    let (x, states) = (cx.float_input()?, cx.argument(1, "states").tensors());
    let (output, states) = step(cx, x, &states.iter().map(|state| state.value).collect_vec())?;
    Ok(Data::List(vec![output.into(), states.into_iter().collect()]))
}

/// The cell that a layer runs: the layer itself, unless it only holds one.
fn cell_of(layer: &Layer) -> &Layer {
    layer.children.first().filter(|_| layer.class == "RNN").unwrap_or(layer)
}

/// The width of each of a layer's states.
pub fn state_widths(layer: &Layer) -> Result<Vec<usize>> {
    let cell = cell_of(layer);
    if cell.class == "StackedRNNCells" {
        return cell.children.iter().map(state_widths).flatten_ok().collect();
    }
    let Some(width) = usize::from_data(cell.config.get("units")).or(usize::from_data(cell.config.get("filters")))
    else {
        bail!("`{}` is not a recurrent cell", cell.name)
    };
    Ok(vec![width; if cell.class.contains("LSTM") { 2 } else { 1 }])
}

pub fn step(cx: &mut Call, x: Value, states: &[Value]) -> Result<Step> {
    let (env, cell) = (cx.env, cell_of(cx.layer));
    let expected = state_widths(cell)?.len();
    ensure!(states.len() == expected, "it has {expected} states, not {}", states.len());
    let cx = &mut Call::new(env, cell, cx);
    let output = match &*cell.class {
        "StackedRNNCells" => return stacked(cx, x, states),
        class if class.contains("LSTM") => return lstm(cx, x, states[0], states[1]),
        class if class.contains("GRU") => gru(cx, x, states[0])?,
        _ => gates(cx, x, states[0]).and_then(|sum| activate(cx, sum, "activation"))?,
    };
    Ok((output, [output].into_iter().collect()))
}

fn stacked(cx: &mut Call, mut x: Value, mut states: &[Value]) -> Result<Step> {
    let mut next = Values::new();
    for cell in &cx.layer.children {
        let own;
        (own, states) = states.split_at(state_widths(cell)?.len());
        let (output, own) = step(&mut Call::new(cx.env, cell, cx), x, own)?;
        x = output;
        next.extend(own);
    }
    Ok((x, next))
}

fn times(cx: &mut Call, x: Value, name: &str) -> Result<Value> {
    let kernel = cx.weight(name, cx.dtype(x))?;
    contract(cx, x, kernel, 1)
}

/// The weighted sum of the input and the last output, with the bias.
fn gates(cx: &mut Call, x: Value, last: Value) -> Result<Value> {
    let (from_input, from_last) = match cx.layer.class.starts_with("Conv") {
        true => (convolve(cx, x, "kernel")?, convolve_in_place(cx, last, "recurrent_kernel")?),
        false => (times(cx, x, "kernel")?, times(cx, last, "recurrent_kernel")?),
    };
    let from_input = cx.plus_weight(from_input, "bias")?;
    cx.emit(from_input + from_last)
}

fn split<const N: usize>(cx: &mut Call, x: Value) -> Result<[Value; N]> {
    let last = cx.axis(x, -1, 0)?;
    let parts = cx.split(x, last, N)?;
    Ok(std::array::from_fn(|at| parts[at]))
}

fn lstm(cx: &mut Call, x: Value, last: Value, memory: Value) -> Result<Step> {
    let [input, forget, candidate, output] = gates(cx, x, last).and_then(|sums| split(cx, sums))?;
    let [input, forget, output] = [input, forget, output].map(|sum| activate(cx, sum, "recurrent_activation"));
    let candidate = activate(cx, candidate, "activation")?;
    let memory = cx.emit(forget? * memory + input? * candidate)?;
    let squashed = activate(cx, memory, "activation")?;
    let hidden = cx.emit(output? * squashed)?;
    Ok((hidden, [hidden, memory].into_iter().collect()))
}

fn gru(cx: &mut Call, x: Value, last: Value) -> Result<Value> {
    let (dtype, resets_after) = (cx.dtype(x), cx.flag("reset_after")?);
    let biases = match cx.optional_weight("bias", dtype)? {
        Some(both) if resets_after => cx.unpack(both, 0, 2)?,
        one => [one.map_or_else(|| cx.zero(dtype), Ok)?, cx.zero(dtype)?].into_iter().collect(),
    };
    let from_input = times(cx, x, "kernel")? + biases[0];
    let [update, reset, candidate] = cx.emit(from_input).and_then(|sums| split(cx, sums))?;
    let kernel = cx.weight("recurrent_kernel", dtype)?;
    let recurrent = match resets_after {
        true => {
            contract(cx, last, kernel, 1).and_then(|sums| cx.emit(sums + biases[1])).and_then(|sums| split(cx, sums))?
        }
        false => {
            let [update, reset, candidate] = split(cx, kernel)?;
            [contract(cx, last, update, 1)?, contract(cx, last, reset, 1)?, candidate]
        }
    };
    let mut gate = |sum: Expr| cx.emit(sum).and_then(|sum| activate(cx, sum, "recurrent_activation"));
    let (update, reset) = (gate(update + recurrent[0])?, gate(reset + recurrent[1])?);
    let recalled = match resets_after {
        true => reset * recurrent[2],
        false => cx.emit(reset * last).and_then(|kept| contract(cx, kept, recurrent[2], 1))?.into(),
    };
    let candidate = cx.emit(candidate + recalled).and_then(|sum| activate(cx, sum, "activation"))?;
    cx.emit(update * last + (1.0 - update) * candidate)
}
