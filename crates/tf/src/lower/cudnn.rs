//! cuDNN's recurrent layers, which Keras 3 saves in place of loops on a machine with a GPU.

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] =
    &[op_many("CudnnRNN CudnnRNNV2 CudnnRNNV3", "WHILE", layer).limits("one LSTM or GRU layer, in one direction")];

/// The weights and biases for a step's input and for the last output.
struct Cell {
    is_lstm: bool,
    input: [Value; 2],
    recurrent: [Value; 2],
}

impl Cell {
    /// Takes apart `packed`, which holds both matrices and then both biases.
    fn new(b: &mut Builder, is_lstm: bool, packed: Value, inputs: usize, cells: usize) -> Result<Self> {
        let rows = Expr::from(cells) * if is_lstm { 4 } else { 3 };
        let sizes = b.vector([rows.clone() * inputs, rows.clone() * cells, rows.clone(), rows.clone()])?;
        let [input, recurrent, input_bias, recurrent_bias] =
            b.apply_n(Split { axis: 0, count: 4 }, &[packed, sizes])?;
        let (input, recurrent) = (b.reshape(input, exprs![-1, inputs])?, b.reshape(recurrent, exprs![-1, cells])?);
        Ok(Self { is_lstm, input: [input, input_bias], recurrent: [recurrent, recurrent_bias] })
    }

    /// The next output, and in an LSTM the next cell state.
    fn step(&self, b: &mut Builder, x: Value, states: &[Value]) -> Result<Values> {
        let mut dense =
            |x, [weights, bias]: [Value; 2]| b.apply(Dense { activation: Activation::None }, &[x, weights, bias]);
        let (own, past) = (dense(x, self.input)?, dense(states[0], self.recurrent)?);
        if self.is_lstm {
            let sums = b.emit(own + past)?;
            let sums = b.split(sums, 1, 4)?;
            let cell = b.emit(sums[1].sigmoid() * states[1] + sums[0].sigmoid() * sums[2].tanh())?;
            return Ok([b.emit(sums[3].sigmoid() * cell.tanh())?, cell][..].into());
        }
        let (own, past) = (b.split(own, 1, 3)?, b.split(past, 1, 3)?);
        let candidate = b.emit((own[2] + (own[0] + past[0]).sigmoid() * past[2]).tanh())?;
        Ok([b.emit((own[1] + past[1]).sigmoid() * (states[0] - candidate) + candidate)?][..].into())
    }
}

fn layer(cx: &mut Cx) -> Result<Values> {
    let ([x, hidden, cell, packed], lengths) = cx.take_first()?;
    let mode = cx.text_or("rnn_mode", "lstm")?;
    ensure!(matches!(&*mode, "lstm" | "gru"), "its cell must be an LSTM or a GRU, not `{mode}`");
    ensure!(&*cx.text_or("direction", "unidirectional")? == "unidirectional", "it must run in one direction");
    ensure!(&*cx.text_or("input_mode", "linear_input")? == "linear_input", "its input must have weights");
    ensure!(cx.attr_or("num_proj", 0i64)? == 0, "it must have no projection");
    let time_axis = usize::from(!cx.attr_or("time_major", true)?);
    ensure!(cx.known_size(hidden, time_axis)? == 1, "it must have one layer");

    let (inputs, cells) = (cx.known_size(x, 2)?, cx.known_size(hidden, 2)?);
    let (layer, x) = (Cell::new(cx, &*mode == "lstm", packed, inputs, cells)?, cx.move_axis(x, time_axis, 0)?);
    let (steps, shape) = (cx.emit(x.size(0))?, cx.vector(exprs![x.size(1), cells])?);
    let is_whole = |lengths: &Value| {
        let length = cx.def::<Broadcast>(*lengths).map(|(_, [length, _])| cx.scalar_dim(length));
        length.or(cx.splat(*lengths).map(|length| (length as i64).into())) == Some(cx.scalar_dim(steps))
    };
    let lengths = lengths.first().filter(|lengths| !is_whole(lengths)).copied();
    let lengths = lengths.map(|lengths| cx.expand_dims(lengths, [1])).transpose()?;

    let dtype = cx.dtype(x);
    let mut initial = vec![cx.apply(ListNew { dtype }, &[shape, steps])?, cx.reshape(hidden, shape)?];
    if layer.is_lstm {
        initial.push(cx.reshape(cell, shape)?);
    }
    let results = cx.for_loop(steps, &initial, |b, time, carried| {
        let row = b.gather(x, time, 0)?;
        let mut states = layer.step(b, row, &carried[1..])?;
        let mut output = states[0];
        // A sequence that has ended gives zeros, and keeps its states.
        if let Some(lengths) = lengths {
            let is_running = b.emit(time.less(lengths))?;
            output = b.emit(is_running.select(output, 0))?;
            for (state, &old) in states.iter_mut().zip(&carried[1..]) {
                *state = b.emit(is_running.select(*state, old))?;
            }
        }
        states.insert(0, b.apply(ListSet {}, &[carried[0], time, output])?);
        Ok(states)
    })?;

    let stacked = cx.apply(ListStack {}, &results[..1])?;
    let mut outputs = Values::from_elem(cx.move_axis(stacked, 0, time_axis)?, 1);
    for &state in &results[1..] {
        outputs.push(cx.expand_dims(state, [time_axis])?);
    }
    // The rest is a GRU's unused cell state, and what only the gradient reads.
    outputs.resize(5, cx.full(dtype, 0.0, [0])?);
    Ok(outputs)
}
