//! The recurrent cells that TensorFlow has as single operators.

use litemill_ir::{AttrValue, Attrs, Name, Translate};

use super::Lowerer;
use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("LSTMBlockCell", "FULLY_CONNECTED and its gates", |cx| {
        let ([x, cell, hidden], weights) = cx.take_first()?;
        Ok(LstmCell::new(cx, &weights)?.step(cx, x, cell, hidden)?[..].into())
    }),
    op_many("BlockLSTM BlockLSTMV2", "WHILE", block_lstm),
    op_many("GRUBlockCell", "FULLY_CONNECTED and its gates", gru_cell),
];

impl Lowerer<'_> {
    /// Lowers the body of the function `name`: as a composite if it is marked as an LSTM cell, or else in place.
    pub(super) fn marked(&mut self, b: &mut Builder, name: &str, arguments: &[Value]) -> Result<Values> {
        let function = b.function(name)?;
        let (body, mark) = (function.body, function.attributes.get("_implements").and_then(Name::from_attr));
        let Some(name) = mark.filter(|mark| mark.contains("LSTMCellSimple")) else {
            return self.region(b, body, arguments);
        };
        // Weights that come as variables are read first. The region captures, so that constants stay constants.
        let read = |argument: &Value| self.state.read(b, *argument).unwrap_or(*argument);
        let operands: Values = arguments.iter().map(read).collect();
        let region = b.new_region(b.general_types(&operands), |b, _| self.region(b, body, arguments))?;
        let node = b.node(Composite { name, attributes: Attrs::default() }, &operands, &[region])?;
        Ok(b.results(node).into())
    }
}

/// `[x, state] · weights + bias`
fn affine(b: &mut Builder, x: Value, state: Value, weights: Value, bias: Value) -> Result<Value> {
    let (joined, weights) = (b.concat(&[x, state], 1)?, b.transpose(weights, [1, 0])?);
    b.apply(Dense { activation: Activation::None }, &[joined, weights, bias])
}

struct LstmCell {
    weights: Value,
    bias: Value,
    /// For the input, forget and output gates.
    peepholes: Option<[Value; 3]>,
    forget_bias: f64,
    clip: f64,
    /// Where the input, forget, candidate and output gates lie in the weights.
    order: [usize; 4],
}

impl LstmCell {
    const CELL: usize = 1;
    const HIDDEN: usize = 6;

    fn new(cx: &Cx, operands: &[Value]) -> Result<Self> {
        let &[weights, input, forget, output, bias] = operands else { bail!("expected five weights") };
        let (forget_bias, clip, order) =
            if cx.name() == "BlockLSTMV2" { (0.0, 0.0, [0, 1, 2, 3]) } else { (1.0, 3.0, [0, 2, 1, 3]) };
        Ok(Self {
            weights,
            bias,
            peepholes: cx.flag("use_peephole")?.then_some([input, forget, output]),
            forget_bias: cx.attr_or("forget_bias", forget_bias)?,
            clip: cx.attr_or("cell_clip", clip)?,
            order,
        })
    }

    /// The operator's seven outputs.
    fn step(&self, b: &mut Builder, x: Value, cell: Value, hidden: Value) -> Result<[Value; 7]> {
        let sums = affine(b, x, hidden, self.weights, self.bias)?;
        let sums = b.split(sums, 1, 4)?;
        let [input, forget, candidate, output] = self.order.map(|at| Expr::from(sums[at]));
        let gate = |b: &mut Builder, sum: Expr, at: usize, cell: Value| {
            b.emit(self.peepholes.map_or(sum.clone(), |peepholes| sum + cell * peepholes[at]).sigmoid())
        };
        let (input, forget) = (gate(b, input, 0, cell)?, gate(b, forget + self.forget_bias, 1, cell)?);
        let candidate = b.emit(candidate.tanh())?;
        let cell = input * candidate + forget * cell;
        let cell = b.emit(if self.clip > 0.0 { cell.clamped(-self.clip, self.clip) } else { cell })?;
        let (output, squashed) = (gate(b, output, 2, cell)?, b.emit(cell.tanh())?);
        Ok([input, cell, forget, output, candidate, squashed, b.emit(output * squashed)?])
    }
}

/// Steps from `seq_len_max` on give zeros.
fn block_lstm(cx: &mut Cx) -> Result<Values> {
    let ([steps, x, cell, hidden], weights) = cx.take_first()?;
    let lstm = LstmCell::new(cx, &weights)?;
    let (steps, x) = (cx.cast(steps, DType::I32)?, cx.with_rank(x, 3)?);
    // The operator does not broadcast, so the states have the batch size of `x`.
    let shape = cx.vector([x.size(1), cell.size(1)])?;
    let (dtype, length) = (cx.dtype(x), cx.emit(x.size(0))?);
    let outputs = cx.apply(ListNew { dtype }, &[shape, length])?;
    let initial = [&[cx.reshape(cell, shape)?, cx.reshape(hidden, shape)?][..], &[outputs; 7]].concat();
    let results = cx.for_loop(steps, &initial, |b, time, carried| {
        let row = b.gather(x, time, 0)?;
        let step = lstm.step(b, row, carried[0], carried[1])?;
        let lists = carried[2..].iter().zip(step).map(|(&list, value)| b.apply(ListSet {}, &[list, time, value]));
        [Ok(step[LstmCell::CELL]), Ok(step[LstmCell::HIDDEN])].into_iter().chain(lists).collect()
    })?;
    results[2..].iter().map(|&list| cx.apply(ListStack {}, &[list])).collect()
}

fn gru_cell(cx: &mut Cx) -> Result<Values> {
    let [x, hidden, gate_weights, candidate_weights, gate_bias, candidate_bias] = cx.take()?;
    let sums = affine(cx, x, hidden, gate_weights, gate_bias)?;
    let gates = cx.emit(sums.sigmoid())?;
    let gates = cx.split(gates, 1, 2)?;
    let (reset, update) = (gates[0], gates[1]);
    let kept = cx.emit(hidden * reset)?;
    let candidate = affine(cx, x, kept, candidate_weights, candidate_bias)?;
    let candidate = cx.emit(candidate.tanh())?;
    Ok([reset, update, candidate, cx.emit(update * (hidden - candidate) + candidate)?][..].into())
}
