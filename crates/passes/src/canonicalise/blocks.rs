//! Slices and the parts of splits, seen alike: what they pick along each axis of a tensor.

use itertools::{Itertools, izip};
use litemill_ir::ops::*;
use litemill_ir::{Builder, Definition, Graph, Result, Value, require};

/// The parts of a longer split are not looked at one by one.
const MAX_PARTS: usize = 64;

/// What is picked along one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pick {
    All,
    /// `count` elements, at least one, whose places are known.
    Run {
        first: i64,
        step: i64,
        count: i64,
    },
    /// Python's `begin:end:step`, on an axis whose size is open.
    Bounds([i64; 3]),
}

impl Pick {
    fn of_bounds([begin, end, step]: [i64; 3], size: Option<i64>, count: Option<i64>) -> Option<Self> {
        require!((1..=Slice::END).contains(&step.saturating_abs()));
        let Some((size, count)) = size.zip(count) else {
            let is_all = begin == 0 && end >= Slice::END && step == 1;
            let bounds = [begin, end, step].map(|bound| bound.clamp(Slice::START, Slice::END));
            return Some(if is_all { Self::All } else { Self::Bounds(bounds) });
        };
        require!(count > 0);
        let first = if begin < 0 { begin + size } else { begin }.clamp(0, size - 1);
        Some(if count == size && (step == 1 || size == 1) { Self::All } else { Self::Run { first, step, count } })
    }

    /// This pick, and then `next` from its result.
    pub fn then(self, next: Self) -> Option<Self> {
        match (self, next) {
            (Self::All, pick) | (pick, Self::All) => Some(pick),
            (Self::Run { first: offset, step: stride, .. }, Self::Run { first, step, count }) => {
                let step = if count == 1 { 1 } else { step * stride };
                Some(Self::Run { first: offset + first * stride, step, count })
            }
            _ => None,
        }
    }

    /// The same elements, from the part of the axis that has `size` of them from `start` on, if it holds them all.
    pub fn within(self, start: i64, size: i64) -> Option<Self> {
        let Self::Run { first, step, count } = self else { return None };
        let is_inside = [first, first + (count - 1) * step].iter().all(|at| (start..start + size).contains(at));
        is_inside.then_some(Self::Run { first: first - start, step, count })
    }

    fn bounds(self) -> [i64; 3] {
        match self {
            Self::All => [0, Slice::END, 1],
            Self::Run { first, count: 1, .. } => [first, first + 1, 1],
            Self::Run { first, step, count } => {
                let end = first + (count - 1) * step + step.signum();
                [first, if end < 0 { Slice::START } else { end }, step]
            }
            Self::Bounds(bounds) => bounds,
        }
    }
}

/// Some elements of `source`.
pub struct Block {
    pub source: Value,
    pub picks: Vec<Pick>,
}

impl Block {
    /// `value` as a block, if it is a slice or a part of a split with constant bounds, and not empty.
    pub fn of(g: &Graph, value: Value) -> Option<Self> {
        let Definition::Result(node, index) = g.definition(value) else { return None };
        let operands = g.operands(node);
        let source = *operands.first()?;
        let ints = |slot: usize| g.ints(operands[slot]);
        let bounds = match g.op(node) {
            Op::Slice(_) => izip!(ints(1)?, ints(2)?, ints(3)?).map(<[i64; 3]>::from).collect_vec(),
            Op::DynamicSlice(_) => {
                let end = |begin: i64, size| if size == -1 { Slice::END } else { begin.saturating_add(size) };
                izip!(ints(1)?, ints(2)?).map(|(begin, size)| [begin, end(begin, size), 1]).collect()
            }
            &Op::Split(Split { axis, count: ..=MAX_PARTS }) => {
                let size = |part: Value| g.dims(part)?[axis].fixed();
                let begin = g.results(node)[..index].iter().map(|&part| size(part)).sum::<Option<i64>>()?;
                let mut bounds = vec![Pick::All.bounds(); g.rank(source)?];
                bounds[axis] = [begin, begin + size(value)?, 1];
                bounds
            }
            _ => return None,
        };
        let axes = izip!(bounds, g.dims(source)?, g.dims(value)?);
        let picks = axes.map(|(bounds, size, count)| Pick::of_bounds(bounds, size.fixed(), count.fixed()));
        Some(Self { source, picks: picks.collect::<Option<_>>()? })
    }

    pub fn build(self, b: &mut Builder) -> Result<Value> {
        let [begin, end, step] = [0, 1, 2].map(|at| self.picks.iter().map(|pick| pick.bounds()[at]).collect_vec());
        b.slice(self.source, begin, end, step)
    }
}
