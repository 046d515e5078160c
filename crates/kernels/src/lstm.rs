//! A long short-term memory layer over a whole sequence.

use litemill_tensor::{Result, Tensor};

use crate::{BinaryFn, NormKind, UnaryFn, binary, clamp, dense, gather, normalize, pack, split, unary, zeros};

/// What LiteRT adds to a gate's variance.
const EPSILON: f64 = 1e-8;

/// The gates lie one after another in the order input, forget, candidate, output. With three, there is no input gate
/// but one minus the forget gate.
pub struct LstmWeights<'a> {
    /// `[gates * cells, inputs]`.
    pub input: &'a Tensor,
    /// `[gates * cells, outputs]`.
    pub recurrent: &'a Tensor,
    pub bias: &'a Tensor,
    /// `[outputs, cells]`, or empty.
    pub projection: &'a Tensor,
    /// What multiplies each gate's normalised sum before the bias is added, or empty if they are not normalised.
    pub scales: &'a Tensor,
    /// The bound on the cell state, if it is positive.
    pub cell_clip: f64,
}

/// The output of each step of the time-major `x`, and the last cell state.
pub fn lstm(x: &Tensor, hidden: &Tensor, cell: &Tensor, weights: &LstmWeights) -> Result<[Tensor; 2]> {
    let (&[steps, batch, _], &[_, outputs], &[_, cells]) = (x.shape(), hidden.shape(), cell.shape()) else {
        return Err(litemill_tensor::Error("an LSTM takes an input of rank 3 and states of rank 2".into()));
    };
    let gates = weights.bias.len().checked_div(cells).unwrap_or(0);
    ensure!(gates == 3 || gates == 4, "an LSTM has three or four gates, not {gates}");
    let (zero, one) = (zeros(x.dtype(), &[])?, Tensor::from_f64s(x.dtype(), &[], [1.0])?);
    let add = |a: &Tensor, b: &Tensor| binary(BinaryFn::Add, a, b);
    let mul = |a: &Tensor, b: &Tensor| binary(BinaryFn::Mul, a, b);
    let projected = dense(x, weights.input, &zero)?;
    let (mut hidden, mut cell, mut all) = (hidden.clone(), cell.clone(), Vec::new());
    for step in 0..steps {
        let row = gather(&projected, &Tensor::scalar(step as i64), 0, 0)?;
        let mut sums = add(&row, &dense(&hidden, weights.recurrent, &zero)?)?;
        if !weights.scales.is_empty() {
            let normal = normalize(NormKind::Layer, &sums.reshaped(&[batch, gates, cells])?, EPSILON)?;
            sums = mul(&normal.reshaped(sums.shape())?, weights.scales)?;
        }
        let sums = split(&add(&sums, weights.bias)?, &vec![cells as i64; gates], 1)?;
        let sigmoid = |gate: usize| unary(UnaryFn::Sigmoid, &sums[gate]);
        let forget = sigmoid(gates - 3)?;
        let input = if gates == 4 { sigmoid(0)? } else { binary(BinaryFn::Sub, &one, &forget)? };
        cell = add(&mul(&forget, &cell)?, &mul(&input, &unary(UnaryFn::Tanh, &sums[gates - 2])?)?)?;
        if weights.cell_clip > 0.0 {
            cell = clamp(&cell, -weights.cell_clip, weights.cell_clip)?;
        }
        hidden = mul(&sigmoid(gates - 1)?, &unary(UnaryFn::Tanh, &cell)?)?;
        if !weights.projection.is_empty() {
            hidden = dense(&hidden, weights.projection, &zero)?;
        }
        all.push(hidden.clone());
    }
    Ok([if all.is_empty() { zeros(x.dtype(), &[0, batch, outputs])? } else { pack(&all, 0)? }, cell])
}
