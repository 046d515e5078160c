//! Evaluates a large constant a few rows at a time.
//!
//! A band stays in the processor's cache from one operator to the next, and reuses the memory of the band before it.
//! That is several times as fast as filling fresh pages with each whole tensor on the way.

use std::ops::Range;

use super::apply;
use crate::ops::{Concat, Op};
use crate::tensor::Sizes;
use crate::{Graph, Node, Result, Tensor, Value, kernels};

const BAND_BYTES: usize = 256 << 10;
/// Transposing reads a band as a strip of columns, which should be a few cache lines wide.
const ROW_MULTIPLE: usize = 64;
/// Beyond this many operators, operands are evaluated whole.
const MAX_STEPS: usize = 32;

/// How to compute some rows of a tensor, along one of its axes.
enum Step<'g> {
    /// An operand that broadcasts along the axis.
    Whole(Tensor),
    Cut(Tensor, usize),
    Apply(&'g Op, Vec<Step<'g>>),
    /// Parts that follow each other along `axis`, each with its size there.
    Join {
        parts: Vec<(Step<'g>, usize)>,
        axis: usize,
    },
    /// A reshape to `sizes`, in which every `ours` rows along `axis` are `theirs` rows of the operand.
    Reshape {
        operand: Box<Step<'g>>,
        sizes: Sizes,
        axis: usize,
        ours: usize,
        theirs: usize,
    },
}

impl Graph {
    /// Calls `take` with consecutive parts of what [`evaluate`](Self::evaluate) would give.
    pub fn evaluate_in_bands(&self, value: Value, mut take: impl FnMut(&Tensor) -> Result<()>) -> Result<()> {
        let (sizes, bytes) = (self.sizes(value).unwrap_or_default(), self.ty(value).byte_count().unwrap_or(0));
        let Some(axis) = sizes.iter().position(|&size| size > 1).filter(|_| bytes > BAND_BYTES) else {
            return take(&self.evaluate(value)?);
        };
        let rows = (BAND_BYTES / (bytes / sizes[axis])).max(1).next_multiple_of(ROW_MULTIPLE);
        let step = Planner { g: self, rows, steps_left: MAX_STEPS }.plan(value, axis)?;
        for start in (0..sizes[axis]).step_by(rows) {
            take(&step.rows(start..sizes[axis].min(start + rows))?)?;
        }
        step.release();
        Ok(())
    }
}

struct Planner<'g> {
    g: &'g Graph,
    rows: usize,
    steps_left: usize,
}

impl<'g> Planner<'g> {
    fn plan(&mut self, value: Value, axis: usize) -> Result<Step<'g>> {
        let (g, has_room) = (self.g, self.steps_left > 0);
        self.steps_left = self.steps_left.saturating_sub(1);
        match g.node_of(value).zip(g.sizes(value)).filter(|_| has_room) {
            Some((node, sizes)) => self.through(node, sizes, axis),
            None => None,
        }
        .unwrap_or_else(|| Ok(Step::Cut(g.evaluate(value)?, axis)))
    }

    /// The step for the result of `node`, if its rows can be had from its operands' rows.
    fn through(&mut self, node: Node, sizes: Sizes, axis: usize) -> Option<Result<Step<'g>>> {
        let (g, op) = (self.g, self.g.op(node));
        let operands = g.operands(node);
        let axes: Vec<Option<usize>> = match op {
            Op::Transpose(transpose) => vec![Some(transpose.permutation[axis])],
            Op::Concat(concat) if concat.axis == axis => {
                let part = |&part| Ok((self.plan(part, axis)?, g.known_size(part, axis)?));
                return Some(operands.iter().map(part).collect::<Result<_>>().map(|parts| Step::Join { parts, axis }));
            }
            Op::Concat(_) => vec![Some(axis); operands.len()],
            _ if op.kind().is_reshape() => return self.reshape(operands[0], sizes, axis),
            _ if op.kind().is_elementwise() => {
                let own_axis = |&operand| {
                    let own = (axis + g.rank(operand)?).checked_sub(sizes.len())?;
                    (g.size(operand, own)? == sizes[axis]).then_some(own)
                };
                operands.iter().map(own_axis).collect()
            }
            _ => return None,
        };
        let step = |(&operand, axis): (&Value, Option<usize>)| match axis {
            Some(axis) => self.plan(operand, axis),
            None => g.evaluate(operand).map(Step::Whole),
        };
        Some(operands.iter().zip(axes).map(step).collect::<Result<_>>().map(|operands| Step::Apply(op, operands)))
    }

    fn reshape(&mut self, operand: Value, sizes: Sizes, axis: usize) -> Option<Result<Step<'g>>> {
        let (before, outer) = (self.g.sizes(operand)?, sizes[..axis].iter().product::<usize>());
        let matching = (0..before.len()).rfind(|&at| before[..at].iter().product::<usize>() == outer)?;
        let coarser = sizes[axis].min(before[matching]);
        let (ours, theirs) = (sizes[axis] / coarser, before[matching] / coarser);
        let is_aligned = ours * coarser == sizes[axis] && theirs * coarser == before[matching];
        // A band that is a small part of one of the operand's rows would compute that row again and again.
        (is_aligned && ours <= self.rows && self.g.constant(operand).is_none())
            .then(|| Ok(Step::Reshape { operand: Box::new(self.plan(operand, matching)?), sizes, axis, ours, theirs }))
    }
}

fn cut(tensor: &Tensor, axis: usize, rows: Range<usize>) -> Result<Tensor> {
    let (mut begin, mut sizes) = (vec![0; tensor.rank()], tensor.shape().to_vec());
    (begin[axis], sizes[axis]) = (rows.start, rows.len());
    Ok(kernels::block(tensor, &begin, &sizes)?)
}

impl Step<'_> {
    fn rows(&self, rows: Range<usize>) -> Result<Tensor> {
        let first = |op: &Op, operands: &[Tensor]| Ok(apply(op, operands)?.swap_remove(0));
        match self {
            Self::Whole(tensor) => Ok(tensor.clone()),
            Self::Cut(tensor, axis) => cut(tensor, *axis, rows),
            Self::Apply(op, steps) => {
                let operands = steps.iter().map(|step| step.rows(rows.clone())).collect::<Result<Vec<_>>>()?;
                let result = first(op, &operands);
                steps
                    .iter()
                    .zip(operands)
                    .filter(|(step, _)| !matches!(step, Self::Whole(_)))
                    .for_each(|(_, used)| used.release());
                result
            }
            Self::Join { parts, axis } => {
                let (mut start, mut pieces) = (0, Vec::new());
                for (part, size) in parts {
                    let own = rows.start.saturating_sub(start)..rows.end.saturating_sub(start).min(*size);
                    pieces.extend((!own.is_empty()).then(|| part.rows(own)).transpose()?);
                    start += size;
                }
                if pieces.len() == 1 {
                    Ok(pieces.swap_remove(0))
                } else {
                    first(&Concat { axis: *axis }.into(), &pieces)
                }
            }
            Self::Reshape { operand, sizes, axis, ours, theirs } => {
                let (low, high, mut sizes) = (rows.start / ours, rows.end.div_ceil(*ours), sizes.clone());
                sizes[*axis] = (high - low) * ours;
                let covering = operand.rows(low * theirs..high * theirs)?.reshaped(&sizes)?;
                cut(&covering, *axis, rows.start - low * ours..rows.end - low * ours)
            }
        }
    }

    fn release(&self) {
        match self {
            Self::Whole(tensor) | Self::Cut(tensor, _) => tensor.release(),
            Self::Apply(_, steps) => steps.iter().for_each(Self::release),
            Self::Join { parts, .. } => parts.iter().for_each(|(part, _)| part.release()),
            Self::Reshape { operand, .. } => operand.release(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, DType};

    fn counting(b: &mut Builder, shape: &[usize]) -> Value {
        b.tensor(Tensor::from_i64s(DType::F32, shape, 0..shape.iter().product::<usize>() as i64).unwrap())
    }

    #[test]
    fn bands_add_up_to_the_whole() {
        let builds: [fn(&mut Builder) -> Result<Value>; 4] = [
            |b| {
                let scaled = counting(b, &[3, 3, 90, 201]) * counting(b, &[201]) + counting(b, &[90, 1]);
                b.emit(scaled).and_then(|filter| b.transpose(filter, [3, 0, 1, 2]))
            },
            |b| {
                let heads = counting(b, &[500, 30, 7]) * counting(b, &[30, 1]);
                let merged = b.emit(heads).and_then(|heads| b.reshape(heads, [500, 210]))?;
                let parts = [merged, counting(b, &[500, 45]), merged];
                b.concat(&parts, 1).and_then(|joined| b.transpose(joined, [1, 0]))
            },
            |b| {
                let (flat, other) = (counting(b, &[900, 200]), counting(b, &[1, 300, 2, 200]));
                let split = b.emit(-flat).and_then(|flat| b.reshape(flat, [1, 300, 3, 200]))?;
                b.concat(&[split, other], 2)
            },
            |b| {
                let x = counting(b, &[700, 300]);
                b.reverse(x, [0]).and_then(|reversed| b.cast(reversed, DType::F64))
            },
        ];
        for build in builds {
            let mut graph = Graph::new();
            let region = graph.add_region([]);
            let value = build(&mut Builder::at_end(&mut graph, region)).unwrap();
            let mut bands = Vec::new();
            let take = |band: &Tensor| {
                bands.push(band.bytes().to_vec());
                Ok(())
            };
            graph.evaluate_in_bands(value, take).unwrap();
            assert!(bands.len() > 1);
            assert!(bands.concat() == graph.evaluate(value).unwrap().bytes());
        }
    }
}
