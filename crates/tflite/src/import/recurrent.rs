//! The core form of the LSTM builtins. It serves evaluation alone, since operators with state are written as they are.

use litemill_ir::ops::Lstm;
use litemill_ir::{Builder, DType, Error, Float, Result, Value, ensure, exprs, kernels};

use super::site::Site;
use crate::schema::{self as s, ActivationFunctionType, BuiltinOperator as B};

const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
const PEEPHOLES: [usize; 3] = [9, 10, 11];
const BIASES: usize = 12;
const PROJECTION: usize = 16;
const PROJECTION_BIAS: usize = 17;
const HIDDEN: usize = 18;
const CELL: usize = 19;
const NORM_SCALES: usize = 20;

/// The output, and then the new hidden and cell states.
pub(super) fn lstm(b: &mut Builder, site: &Site) -> Result<Vec<Value>> {
    let (function, cell_clip, projection_clip, is_time_major) = if site.builtin == B::LSTM {
        let options = s::LSTMOptions::of(site.options);
        (options.fused_activation_function, options.cell_clip, options.proj_clip, true)
    } else {
        let options = s::UnidirectionalSequenceLSTMOptions::of(site.options);
        (options.fused_activation_function, options.cell_clip, options.proj_clip, options.time_major)
    };
    let has_extras = PEEPHOLES.into_iter().chain([PROJECTION_BIAS]).any(|slot| site.optional(slot).is_some());
    let is_clipped = projection_clip > 0.0 && site.optional(PROJECTION).is_some();
    ensure!(
        function == ActivationFunctionType::TANH && !has_extras && !is_clipped,
        "litemill's LSTM has tanh, and neither peepholes nor a bias or a bound on its projection"
    );
    let [given] = site.take()?;
    let x = match (site.builtin, is_time_major) {
        (B::LSTM, _) => b.expand_dims(given, [0])?,
        (_, true) => given,
        (_, false) => b.transpose(given, [1, 0, 2])?,
    };
    let mut operands = vec![x];
    for slot in [HIDDEN, CELL] {
        let state = site.optional(slot).ok_or_else(|| Error::new("an LSTM needs its two states"))?;
        operands.push(if b.rank(state) == Some(2) { state } else { b.reshape(state, exprs![x.size(1), -1])? });
    }
    let gates =
        [(INPUT_WEIGHTS, 4, 2), (RECURRENT_WEIGHTS, 4, 2), (BIASES, 4, 1), (PROJECTION, 1, 2), (NORM_SCALES, 4, 1)];
    for (first, count, rank) in gates {
        let parts: Vec<Value> = (first..first + count).filter_map(|slot| site.optional(slot)).collect();
        operands.push(match parts[..] {
            [] => b.tensor(kernels::zeros(DType::F32, &[0, 0][..rank])?),
            _ => b.concat(&parts, 0)?,
        });
    }
    let [outputs, cell] = b.apply_n(Lstm { cell_clip: Float(cell_clip.into()) }, &operands)?;
    // With no step at all, the hidden state stays as it was.
    let before = b.expand_dims(operands[1], [0])?;
    let (history, steps) = (b.concat(&[before, outputs], 0)?, b.emit(outputs.size(0))?);
    let hidden = b.gather(history, steps, 0)?;
    let output = match (site.builtin, is_time_major) {
        (B::LSTM, _) => hidden,
        (_, true) => outputs,
        (_, false) => b.transpose(outputs, [1, 0, 2])?,
    };
    let mut results = vec![output];
    for (state, old) in
        [hidden, cell].into_iter().zip([HIDDEN, CELL].into_iter().filter_map(|slot| site.optional(slot)))
    {
        results.push(b.reshape_like(state, old)?);
    }
    Ok(results)
}
