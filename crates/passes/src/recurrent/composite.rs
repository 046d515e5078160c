//! Functions that are marked as Lingvo's `LSTMCellSimple` or `LayerNormalizedLSTMCellSimple`.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Builder, DType, Float, Graph, Result, Value, exprs, require};

use super::absent;

/// The bound that these cells put on their state.
const CELL_CLIP: f64 = 10.0;

/// The function takes `(x, weights, bias, projection)`, and the normalised one also `scales`. Its weights multiply
/// `[x, output]`, and a projection that is no matrix is unused. Having no state to take, it is one step from zeros.
pub(super) fn lstm_cell_function(g: &Graph, root: Value) -> Option<Edit> {
    let (composite, operands) = g.def::<Composite>(root)?;
    let mut words = composite.name.split(',').map(str::trim);
    let (x, weights, bias, projection, scales) = match (words.next()?, &operands[..]) {
        ("LSTMCellSimple", &[x, weights, bias, projection, ..]) => (x, weights, bias, projection, None),
        ("LayerNormalizedLSTMCellSimple", &[x, weights, bias, projection, scales, ..]) => {
            (x, weights, bias, projection, Some(scales))
        }
        _ => return None,
    };
    let gates = if words.any(|word| word == "CoupleInputForgetGates") { 3 } else { 4 };
    let projection = Some(projection).filter(|&projection| g.rank(projection) == Some(2));
    let is_stored = |value: Value| g.is_const(value) && g.dtype(value) == DType::F32;
    let node = g.node_of(root)?;
    require!([weights, bias].into_iter().chain(projection).chain(scales).all(is_stored));
    require!(g.rank(x) == Some(2) && g.results(node).len() == 1 && !g.has_effect(node));

    let [rows, columns] = g.sizes(weights)?[..] else { return None };
    let cells = columns / gates;
    let outputs = projection.map_or(Some(cells), |projection| g.size(projection, 1))?;
    let inputs = rows.checked_sub(outputs)?;
    let is_per_gate = |vector: Value| g.sizes(vector).is_some_and(|sizes| sizes[..] == [columns]);
    require!(cells > 0 && cells * gates == columns && is_per_gate(bias) && scales.is_none_or(is_per_gate));
    require!(g.dtype(root) == DType::F32 && g.rank(root).is_none_or(|rank| rank == 2));
    require!(g.size(root, 1).is_none_or(|size| size == outputs));
    require!(g.shape(root).dims().is_none_or(|dims| g.dims(x).is_some_and(|x| x[0].unify(&dims[0]).is_some())));

    replace(move |b| {
        let weights = b.transpose(weights, [1, 0])?;
        let weights = in_gate_order(b, weights, gates)?;
        let operands = [
            b.expand_dims(x, [0])?,
            b.full(DType::F32, 0.0, exprs![x.size(0), outputs])?,
            b.full(DType::F32, 0.0, exprs![x.size(0), cells])?,
            b.slice_axis(weights, 1, 0, inputs, 1)?,
            b.slice_axis(weights, 1, inputs, rows, 1)?,
            in_gate_order(b, bias, gates)?,
            if let Some(projection) = projection { b.transpose(projection, [1, 0])? } else { absent(b)? },
            if let Some(scales) = scales { in_gate_order(b, scales, gates)? } else { absent(b)? },
        ];
        let [steps, _] = b.apply_n(Lstm { cell_clip: Float(CELL_CLIP) }, &operands)?;
        b.squeeze(steps, [0])
    })
}

/// These cells have the candidate's rows first, and `Lstm` has them just before the output gate's.
fn in_gate_order(b: &mut Builder, rows: Value, gates: usize) -> Result<Value> {
    let mut parts = b.split(rows, 0, gates)?;
    parts[..gates - 1].rotate_left(1);
    b.concat(&parts, 0)
}
