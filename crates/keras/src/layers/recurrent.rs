//! Runs a cell over a sequence.

use litemill_ir::{Name, Tensor, Type, Variable};

use super::cells::{state_widths, step};
use super::convolution::convolve;
use super::merging::unless_masked;
use super::prelude::*;
use super::structure::without_dropout;

/// A stateful layer's state holds at most this many numbers.
const MAX_STATE: usize = 1 << 28;

/// From this version on, layers over time use a mask but do not hand it on.
pub const ENDS_MASKS: (u32, u32) = (3, 16);

pub const ROWS: &[Row] = &[
    row_any("SimpleRNN LSTM GRU ConvLSTM1D ConvLSTM2D ConvLSTM3D", recur)
        .weights("cell/kernel cell/recurrent_kernel cell/bias?use_bias"),
    row_any("RNN", recur),
    row_any("Bidirectional", bidirectional),
];

/// The initial states, which Keras 2 passes after the sequence.
fn given_states(cx: &Call) -> Vec<Masked> {
    [&cx.inputs()[cx.inputs().len().min(1)..], &cx.argument(1, "initial_state").tensors()].concat()
}

fn recur(cx: &mut Call) -> Result<Data> {
    without_dropout(cx)?;
    let (x, mask, is_time_major) = (cx.float_input()?, cx.mask(), cx.flag("time_major")?);
    // Steps go first, and channels last.
    let (time_axis, is_channels_first) = (usize::from(!is_time_major), cx.is_channels_first());
    let last = cx.axis(x, -1, 0)?;
    let x = if is_channels_first { cx.move_axis(x, 2, last)? } else { x };
    let mut by_step = |x| {
        let x = cx.move_axis(x, time_axis, 0)?;
        let backward = cx.flag("go_backwards")?.then_some(0);
        cx.reverse(x, backward)
    };
    let (steps, step_mask) = (by_step(x)?, mask.map(&mut by_step).transpose()?);
    let step_mask = step_mask.map(|mask| cx.cast(mask, DType::Bool)).transpose()?;

    let zeros = zero_states(cx, steps)?;
    let variables = if cx.flag("stateful")? { state_variables(cx, &zeros)? } else { Vec::new() };
    let mut initial = Values::new();
    for state in given_states(cx) {
        let state = cx.autocast(state.value)?;
        initial.push(if is_channels_first { cx.move_axis(state, 1, last - 1)? } else { state });
    }
    if initial.is_empty() {
        let read = variables.iter().map(|variable| cx.apply(ReadVar { variable: variable.clone() }, &[]));
        initial = if variables.is_empty() { zeros } else { read.collect::<Result<_>>()? };
    }
    let (sequence, last_output, states) = scan(cx, Masked { value: steps, mask: step_mask }, &initial)?;
    for (variable, &state) in variables.into_iter().zip(&states) {
        cx.apply_many(AssignVar { variable }, &[state])?;
    }

    let (gives_sequence, gives_states) = (cx.flag("return_sequences")?, cx.flag("return_state")?);
    let (sequence, mask) = (cx.move_axis(sequence, 0, time_axis)?, mask.filter(|_| !cx.is_since(ENDS_MASKS)));
    let mut restore =
        |x, channels| if is_channels_first { cx.b.move_axis(x, cx.b.known_rank(x)? - 1, channels) } else { Ok(x) };
    let output = match gives_sequence {
        true => Data::Tensor(Masked { value: restore(sequence, 2)?, mask }),
        false => restore(last_output, 1)?.into(),
    };
    let states = states.into_iter().map(|state| restore(state, 1).map(Data::from));
    if gives_states { [Ok(output)].into_iter().chain(states).collect() } else { Ok(output) }
}

fn zero_states(cx: &mut Call, steps: Value) -> Result<Values> {
    let mut lead = exprs![steps.size(1)];
    if cx.layer.class.starts_with("Conv") {
        let first = cx.emit(0).and_then(|first| cx.gather(steps, first, 0))?;
        let sums = convolve(cx, first, "kernel")?;
        lead = cx.size_exprs(sums)?;
        lead.pop();
    }
    let dtype = cx.dtype(steps);
    state_widths(cx.layer)?
        .into_iter()
        .map(|width| cx.full(dtype, 0.0, [&lead[..], &[width.into()]].concat()))
        .collect()
}

/// The variables that carry a stateful layer's states from call to call.
fn state_variables(cx: &mut Call, zeros: &[Value]) -> Result<Vec<Name>> {
    let declare = |(at, &zero): (usize, &Value)| {
        let sizes = cx
            .sizes(zero)
            .filter(|sizes| litemill_ir::tensor::element_count(sizes).is_some_and(|count| count <= MAX_STATE));
        let Some(sizes) = sizes else { bail!("a stateful layer needs a fixed batch size") };
        let initial = Tensor::from_f64s(cx.dtype(zero), &sizes, std::iter::repeat_n(0.0, sizes.iter().product()))?;
        let name = Name::from(format!("{}/state_{at}", cx.layer.path));
        cx.graph_mut()
            .variables_mut()
            .insert(name.clone(), Variable { ty: Type::of(&initial), initial: Some(initial) });
        Ok(name)
    };
    zeros.iter().enumerate().map(declare).collect()
}

/// Every step's output, the last of them, and the final states. A masked step keeps the states, and repeats the output
/// before it or gives zeros.
fn scan(cx: &mut Call, steps: Masked, initial: &[Value]) -> Result<(Value, Value, Values)> {
    let (env, layer, zeroes_masked) = (cx.env, cx.layer, cx.flag("zero_output_for_mask")?);
    let (count, dtype, first) = (cx.emit(steps.value.size(0))?, cx.dtype(steps.value), cx.emit(0)?);
    let (inputs, unknown) = (cx.apply(ListFromTensor {}, &[steps.value])?, cx.emit(-1)?);
    let outputs = cx.apply(ListNew { dtype }, &[unknown, count])?;
    // A step that nothing uses tells the shape of the output.
    let sample = cx.gather(steps.value, first, 0).and_then(|x| step(cx, x, initial))?.0;
    let no_output = cx.zeros_like(sample)?;
    let results = cx.for_loop(count, &[&[outputs, no_output], initial].concat(), |b, at, carried| {
        let x = b.apply(ListGet {}, &[inputs, at])?;
        let (output, states) = step(&mut Call::new(env, layer, b), x, &carried[2..])?;
        let mask = steps.mask.map(|mask| b.gather(mask, at, 0)).transpose()?;
        let output =
            unless_masked(b, Masked { value: output, mask }, if zeroes_masked { 0.into() } else { carried[1].into() })?;
        let mut next = Values::from_slice(&[b.apply(ListSet {}, &[carried[0], at, output])?, output]);
        for (value, &before) in states.into_iter().zip(&carried[2..]) {
            next.push(unless_masked(b, Masked { value, mask }, before.into())?);
        }
        Ok(next)
    })?;
    Ok((cx.apply(ListStack {}, &results[..1])?, results[1], results[2..].into()))
}

fn bidirectional(cx: &mut Call) -> Result<Data> {
    let (x, states) = (Masked { value: cx.raw_input()?, mask: cx.mask() }, given_states(cx));
    let gives_sequence = cx.layer.children[0].is_set("return_sequences");
    let (mut outputs, mut last_states) = (Values::new(), Vec::new());
    for (layer, states) in cx.layer.children.iter().zip(<[_; 2]>::from(states.split_at(states.len() / 2))) {
        let states = states.iter().map(|state| state.value).collect();
        let kwargs = Data::dict([("initial_state", states), ("zero_output_for_mask", Data::Bool(gives_sequence))]);
        let results = cx.call_inner(layer, vec![Data::Tensor(x)], kwargs)?.tensors();
        let Some((output, states)) = results.split_first() else { bail!("its layer gives no output") };
        outputs.push(output.value);
        last_states.extend(states.iter().copied().map(Data::Tensor));
    }
    let time_axis = usize::from(!cx.layer.children[0].is_set("time_major"));
    let (forward, backward) = (outputs[0], cx.reverse(outputs[1], gives_sequence.then_some(time_axis))?);
    let merged = match cx.setting::<Option<String>>("merge_mode")?.as_deref() {
        Some("concat") => vec![cx.axis(forward, -1, 0).and_then(|last| cx.concat(&[forward, backward], last))?],
        Some("sum") => vec![cx.emit(forward + backward)?],
        Some("mul") => vec![cx.emit(forward * backward)?],
        Some("ave") => vec![cx.emit((forward + backward) / 2.0)?],
        None => vec![forward, backward],
        Some(other) => bail!("there is no merge mode `{other}`"),
    };
    let mask = x.mask.filter(|_| gives_sequence && !cx.is_since(ENDS_MASKS));
    let results = merged.into_iter().map(|value| Data::Tensor(Masked { value, mask })).chain(last_states);
    Ok(results.exactly_one().unwrap_or_else(Iterator::collect))
}
