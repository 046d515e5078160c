//! The part of a tensor that its users read, and the operators that can compute that part alone.

use itertools::{Itertools, izip};
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Dim, Graph, Node, Result, Use, Value, Values, require};

use crate::matching::last_dim;
use crate::windows::{extents, is_single_tap};

/// Which elements are read. It always includes every channel.
#[derive(Clone, PartialEq)]
pub enum Part {
    /// `begin:end:step` on the axis that has `behind` axes after it.
    Run { behind: usize, bounds: [i64; 3] },
    /// Every so many positions along each spatial axis of an image.
    Strided(Vec<usize>),
}

impl Part {
    /// What `usage` reads, if that is much less than everything.
    pub fn read_by(g: &Graph, usage: &Use) -> Option<Self> {
        require!(usage.slot == 0);
        let operands = g.operands(usage.node);
        let bound = |slot: usize, axis: usize| g.elements(operands[slot])?.get(axis)?.fixed();
        let kind = match g.op(usage.node) {
            Op::Conv(conv) => {
                let skips = conv.strides.len() <= 2 && conv.strides.iter().any(|&stride| stride > 1);
                require!(skips && is_single_tap(g, conv, operands[1]) && g.dtype(operands[0]) == DType::F32);
                return Some(Self::Strided(conv.strides.clone()));
            }
            op @ (Op::Slice(_) | Op::DynamicSlice(_)) => op.kind(),
            _ => return None,
        };
        let (whole, part) = (g.dims(operands[0])?, g.dims(g.results(usage.node)[0])?);
        let axis = izip!(whole, part).positions(|(whole, part)| whole != part).exactly_one().ok()?;
        let bounds = match (kind, bound(1, axis)?, bound(2, axis)?) {
            (OpKind::Slice, begin, end) => {
                require!((0..whole.len()).all(|axis| bound(3, axis).is_some_and(|step| step > 0)));
                [begin, end, bound(3, axis)?]
            }
            (_, begin, -1) => [begin, Slice::END, 1],
            (_, begin, size) => [begin, begin.checked_add(size)?, 1],
        };
        let is_little = match (whole[axis].size(), part[axis].size(), bounds) {
            (Some(whole), Some(part), _) => part <= whole.div_ceil(2),
            (.., [begin, end, step]) => step > 1 || begin < 0 || (0..Slice::END).contains(&end),
        };
        let behind = whole.len() - 1 - axis;
        (is_little && behind > 0).then_some(Self::Run { behind, bounds })
    }

    /// The sizes of `value` along the axes that the part is taken on, as broadcasting sees them.
    fn sizes(&self, g: &Graph, value: Value) -> Option<Vec<Dim>> {
        let axes = match self {
            Self::Run { behind, .. } => *behind..=*behind,
            Self::Strided(strides) => 1..=strides.len(),
        };
        let dims = g.dims(value)?;
        Some(axes.map(|behind| dims.iter().nth_back(behind).unwrap_or(&Dim::ONE).clone()).collect())
    }

    /// The operands of which `node` needs only this part to compute this part of its result. It needs all of the others.
    pub fn slots_of(&self, g: &Graph, node: Node) -> Option<Vec<usize>> {
        let (&[result], operands) = (g.results(node), g.operands(node)) else { return None };
        let slots = match (g.op(node), self) {
            (Op::Dense(_) | Op::Softmax(_) | Op::Normalize(_), _) => vec![0],
            (Op::Reduce(reduce), _) if reduce.keep_dims && reduce.axes == [g.rank(result)?.checked_sub(1)?] => vec![0],
            (Op::Conv(conv), Self::Strided(_)) => {
                require!(conv.strides.iter().chain(&conv.dilations).all(|&factor| factor == 1));
                extents(g, conv, operands[1])?;
                if is_single_tap(g, conv, operands[1]) { vec![0] } else { Vec::new() }
            }
            (op, _) if op.kind().is_elementwise() => {
                let varies = |&operand: &Value| self.sizes(g, operand).is_none_or(|all| !all.iter().all(Dim::is_one));
                operands.iter().positions(varies).collect()
            }
            _ => return None,
        };
        let can_be_taken = |x: Value| {
            let is_image = g.rank(x) == g.rank(result) && g.dtype(x) == DType::F32;
            self.sizes(g, x).is_some_and(|sizes| Some(sizes) == self.sizes(g, result))
                && (matches!(self, Self::Run { .. }) || is_image && last_dim(g, x).and_then(Dim::size) > Some(0))
        };
        slots.iter().all(|&slot| can_be_taken(operands[slot])).then_some(slots)
    }

    /// This part of `x`.
    pub fn take(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let rank = b.known_rank(x)?;
        match self {
            &Self::Run { behind, bounds: [begin, end, step] } => b.slice_axis(x, rank - 1 - behind, begin, end, step),
            // Delegates take neither a slice with steps nor a pool of one element, but all take this.
            Self::Strided(strides) => {
                let sizes = [vec![1; rank - 1], vec![b.known_size(x, rank - 1)?]].concat();
                let operands = [x, b.full(DType::F32, 1.0, sizes)?, b.zero(DType::F32)?];
                let (layout, dilations) = (FilterLayout::WindowInOut, vec![1; strides.len()]);
                let (padding, activation) = (Padding::Valid, Activation::None);
                b.apply(Conv { layout, strides: strides.clone(), dilations, padding, activation }, &operands)
            }
        }
    }

    /// This part of what `conv` computes from whole `operands`.
    pub fn convolve(&self, b: &mut Builder, conv: &Conv, operands: &Values) -> Result<Value> {
        let (Self::Strided(strides), Some(extents)) = (self, extents(b, conv, operands[1])) else {
            return b.apply(conv.clone(), operands).and_then(|whole| self.take(b, whole));
        };
        // With a stride of one, the amounts are the same for every size.
        let amounts = extents.iter().enumerate().map(|(axis, &extent)| conv.padding.amounts(axis, 1, extent, 1));
        let padding = Padding::Explicit(amounts.collect());
        b.apply(Conv { strides: strides.clone(), padding, ..conv.clone() }, operands)
    }
}
