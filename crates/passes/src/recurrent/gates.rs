//! A gate's sum as weights on a step's input and on the last output, however the source spells it.

use std::ops::Range;

use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Graph, Result, Value, require};

use crate::control::Loop;
use crate::matching::binary;

/// A sum is followed through at most this many values.
const MAX_STEPS: usize = 32;

/// `Σ operand · weights[rows, columns]ᵀ + Σ bias[rows]`
#[derive(Default)]
pub(super) struct Sum {
    pub products: Vec<Product>,
    biases: Vec<(Value, Range<usize>)>,
}

pub(super) struct Product {
    pub operand: Value,
    weights: Value,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Sum {
    /// `value`, a matrix with `width` columns, as such a sum.
    pub fn of(g: &Graph, value: Value, width: usize) -> Option<Self> {
        require!(g.size(value, 1)? == width);
        let (mut sum, mut pending) = (Self::default(), vec![(value, 0)]);
        for _ in 0..MAX_STEPS {
            let Some((value, start)) = pending.pop() else { return Some(sum) };
            let rows = start..start + width;
            if g.is_const(value) {
                require!(g.rank(value)? <= 2 && g.sizes(value)?.iter().rev().skip(1).all(|&size| size == 1));
                sum.biases.push((value, rows));
                continue;
            }
            require!(g.rank(value)? == 2 && g.size(value, 1)? >= rows.end);
            if let Some(terms) = binary(g, value, BinaryFn::Add) {
                require!(terms.iter().all(|&term| g.is_const(term) || g.size(term, 1) == g.size(value, 1)));
                pending.extend(terms.map(|term| (term, start)));
            } else if let Some((dense, [x, weights, bias])) = g.def::<Dense>(value) {
                require!(dense.activation.is_none() && g.is_const(weights) && g.is_const(bias));
                let joined = g.def::<Concat>(x).filter(|(concat, _)| concat.axis == 1);
                let mut columns = 0..0;
                for operand in joined.map_or([x][..].into(), |(_, parts)| parts) {
                    columns = columns.end..columns.end + g.size(operand, 1)?;
                    sum.products.push(Product { operand, weights, rows: rows.clone(), columns: columns.clone() });
                }
                pending.push((bias, start));
            } else {
                let (whole, first) = columns_of(g, value)?;
                pending.push((whole, first + start));
            }
        }
        None
    }

    /// The same sum, with its constants built at `b`, before the loop that may hold them.
    pub fn copied_out(mut self, b: &mut Builder, repeat: &Loop) -> Result<Self> {
        let weights = self.products.iter_mut().map(|product| &mut product.weights);
        for constant in weights.chain(self.biases.iter_mut().map(|(bias, _)| bias)) {
            *constant = repeat.copy_out(b, &[*constant])?[0];
        }
        Ok(self)
    }

    /// The `[width, size]` matrix that multiplies the operands that `is_wanted`.
    pub fn weights(&self, b: &mut Builder, shape: [usize; 2], is_wanted: impl Fn(Value) -> bool) -> Result<Value> {
        let mut blocks = Vec::new();
        for Product { weights, rows, columns, .. } in self.products.iter().filter(|term| is_wanted(term.operand)) {
            blocks.push(b.slice(*weights, [rows.start, columns.start], [rows.end, columns.end], [1, 1])?);
        }
        total(b, blocks, &shape)
    }

    pub fn bias(&self, b: &mut Builder, width: usize) -> Result<Value> {
        let mut runs = Vec::new();
        for (bias, rows) in &self.biases {
            let bias = b.reshape(*bias, [-1])?;
            runs.push(if b.size(bias, 0) == Some(1) { bias } else { b.slice_axis(bias, 0, rows.start, rows.end, 1)? });
        }
        total(b, runs, &[width])
    }
}

fn total(b: &mut Builder, terms: Vec<Value>, shape: &[usize]) -> Result<Value> {
    let zero = b.zero(DType::F32)?;
    let (&first, rest) = terms.split_first().unwrap_or((&zero, &[]));
    let sum = rest.iter().try_fold(first, |sum, &term| b.emit(sum + term))?;
    let sum = b.broadcast(sum, shape)?;
    b.force_constant(sum)
}

/// The matrix that `value` is a run of the columns of, and where the run starts.
fn columns_of(g: &Graph, value: Value) -> Option<(Value, usize)> {
    let node = g.node_of(value)?;
    let whole = *g.operands(node).first()?;
    require!(g.rank(whole)? == 2);
    let start = match g.op(node) {
        Op::Split(Split { axis: 1, .. }) => {
            let before = g.results(node).iter().take_while(|&&part| part != value);
            before.map(|&part| g.size(part, 1)).sum::<Option<usize>>()?
        }
        Op::Slice(_) | Op::DynamicSlice(_) => {
            require!(g.kind(node) == OpKind::DynamicSlice || g.splat(g.operands(node)[3])? == 1.0);
            require!(g.dims(whole)?[0] == g.dims(value)?[0]);
            usize::try_from(g.ints(g.operands(node)[1])?[1]).ok()?
        }
        _ => return None,
    };
    Some((whole, start))
}
