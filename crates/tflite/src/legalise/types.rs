//! Element types that a builtin has no kernel for, carried in one that it has.

use litemill_ir::DType::{self, *};
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all, replace_with};
use litemill_ir::{Builder, Graph, Result, Value, Values, require, rule};

use super::site::{Site, as_int32, fits_int32, holds, only_moves, reduction_with_gaps, within_type};
use crate::export::kernel::{builtin_of, data_slots, kernel_type};
use crate::export::select::int32_slots;
use crate::table::row;

pub(super) const RULES: &[Rule] = &[
    rule!(index_types),
    rule!(narrow_positions: ArgReduce | Multinomial),
    rule!(cast_of_uint64: Cast),
    rule!(bits_there_and_back: Bitcast),
    rule!(carried_in_another_type),
];

/// Casts indices and sizes to a type that the builtin reads.
fn index_types(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (kind, operands) = (g.kind(node), g.operands(node));
    let is_unreadable = |slot: &usize| !matches!(g.dtype(operands[*slot]), I32 | I64);
    let slot = match kind {
        OpKind::Gather | OpKind::GatherNd => Some(1).filter(is_unreadable),
        // ONE_HOT reads int64, but compares only the low half.
        OpKind::OneHot => Some(0).filter(|slot| is_unreadable(slot) || !fits_int32(g, operands[0])),
        _ => None,
    };
    let slot = slot.or(int32_slots(kind).iter().copied().find(|&slot| g.dtype(operands[slot]) != I32))?;
    // Elsewhere a number beyond int32 is an error.
    let may_be_huge = matches!((kind, slot), (OpKind::Slice, _) | (OpKind::OneHot, 0) | (OpKind::SegmentReduce, 1));
    let mut site = Site::of(g, root)?;
    replace_all(move |b| {
        let mut x = site.operands[slot];
        if may_be_huge && !fits_int32(b, x) {
            let above_least = if b.dtype(x).is_signed_integer() { x.maximum(Slice::START) } else { x.into() };
            x = b.emit(above_least.minimum(Slice::END))?;
        }
        site.operands[slot] = as_int32(b, x)?;
        site.build(b)
    })
}

/// Positions come as int32 or int64.
fn narrow_positions(g: &Graph, root: Value) -> Option<Edit> {
    let to = g.dtype(root);
    require!(!matches!(to, I32 | I64));
    let mut site = Site::of(g, root)?;
    let (Op::ArgReduce(ArgReduce { dtype, .. }) | Op::Multinomial(Multinomial { dtype, .. })) = &mut site.op else {
        return None;
    };
    *dtype = I32;
    replace(move |b| {
        let positions = site.build(b)?[0];
        b.cast(positions, to)
    })
}

/// CAST knows no uint64, so it goes through the int64 with the same bits.
fn cast_of_uint64(g: &Graph, root: Value) -> Option<Edit> {
    const HALF_RANGE: f64 = (1u64 << 63) as f64;
    let (&Cast { to }, [x]) = g.def::<Cast>(root)?;
    let from = g.dtype(x);
    require!(from == U64 || to == U64);
    let other = if from == U64 { to } else { from }.real();
    let float = other.is_float().then_some(if other == F64 { F64 } else { F32 });
    replace(move |b| {
        if to == U64 {
            let signed = match float {
                Some(float) => {
                    let x = b.cast(x, float)?;
                    b.emit(x.at_least(HALF_RANGE).select(x - 2.0 * HALF_RANGE, x).cast(I64))?
                }
                None => b.cast(x, I64)?,
            };
            return b.apply(Bitcast { to }, &[signed]);
        }
        let signed = b.apply(Bitcast { to: I64 }, &[x])?;
        let Some(float) = float else { return b.cast(signed, to) };
        let x = b.cast(signed, float)?;
        b.emit(signed.less(0).select(x + 2.0 * HALF_RANGE, x).cast(to))
    })
}

/// One operator's result often goes straight into the next one's carrier.
fn bits_there_and_back(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [carried]) = g.def::<Bitcast>(root)?;
    let (_, [x]) = g.def::<Bitcast>(carried)?;
    require!(g.dtype(x) == g.dtype(root));
    replace_with(x)
}

/// How data gets into the type that carries it, and out again.
#[derive(Clone, Copy, PartialEq)]
enum Passage {
    Cast,
    Bits,
    /// From uint64 to the int64 that is 2^63 less, which keeps the order.
    Shifted,
}

/// What an operator needs of the integers that it is given.
#[derive(PartialEq)]
enum Need {
    /// Only their low bits, as long as the result's are taken too.
    Bits,
    Order,
    Value,
}

fn need(op: &Op) -> Option<Need> {
    use {BinaryFn::*, UnaryFn::*};
    let of_reduction = |reduction: &Reduction| match reduction {
        Reduction::Sum | Reduction::Prod => Need::Bits,
        Reduction::Max | Reduction::Min => Need::Order,
        _ => Need::Value,
    };
    Some(match op {
        op if only_moves(op) => Need::Bits,
        // A shift's count is clamped to the width of its type.
        Op::Cast(_) | Op::Bitcast(_) | Op::Binary(Binary { function: ShiftLeft | ShiftRight, .. }) => return None,
        Op::Unary(Unary { function: Neg | Square | Not })
        | Op::Binary(Binary { function: Add | Sub | Mul | SquaredDifference | And | Or | Xor, .. })
        | Op::Compare(Compare { comparison: Comparison::Eq | Comparison::Ne })
        | Op::ScatterNd(_)
        | Op::Unique(_)
        | Op::NonZero(_) => Need::Bits,
        Op::Binary(Binary { function: Max | Min, .. }) | Op::Compare(_) | Op::TopK(_) | Op::ArgReduce(_) => Need::Order,
        Op::Reduce(Reduce { reduction, .. })
        | Op::DynamicReduce(DynamicReduce { reduction, .. })
        | Op::Cumulative(Cumulative { reduction, .. })
        | Op::SegmentReduce(SegmentReduce { reduction, .. }) => of_reduction(reduction),
        Op::Unary(_) | Op::Binary(_) => Need::Value,
        _ => return None,
    })
}

/// The type to compute `op` in, given those that its builtin `accepts`. Arithmetic goes to int32 or int64 even if
/// that is not among them, since the rules for integers start from there.
fn carrier(op: &Op, dtype: DType, accepts: impl Fn(DType) -> bool) -> Option<(DType, Passage)> {
    let is_integral = dtype.is_integer() || dtype == Bool;
    if only_moves(op) {
        let by_cast =
            [I8, I16, I32, I64].into_iter().find(|&to| is_integral && to.size() >= dtype.size() && accepts(to));
        let by_bits =
            [I16, I32, I64, F32].into_iter().find(|&to| dtype != Str && to.size() == dtype.size() && accepts(to));
        return by_cast.map(|to| (to, Passage::Cast)).or(by_bits.map(|to| (to, Passage::Bits)));
    }
    if op.kind() == OpKind::Bucketize {
        return is_integral.then_some((F32, Passage::Cast));
    }
    require!(is_integral && !matches!(dtype, I32 | I64));
    match need(op)? {
        Need::Bits => Some((if dtype == U64 { I64 } else { I32 }, Passage::Cast)),
        Need::Order if dtype == U64 => Some((I64, Passage::Shifted)),
        _ => [I32, I64].into_iter().find(|&to| holds(to, dtype)).map(|to| (to, Passage::Cast)),
    }
}

fn carried_in_another_type(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (dtype, builtin) = (kernel_type(g, node)?, builtin_of(g, node));
    let accepts = |dtype| builtin.is_some_and(|builtin| row(builtin).accepts(dtype));
    require!(!accepts(dtype) && (builtin.is_some() || dtype != Bool));
    let (to, passage) = carrier(g.op(node), dtype, accepts)?;
    let slots = data_slots(g, node).chain((g.kind(node) == OpKind::Pad).then_some(2));
    let (mut site, old) = (Site::of(g, root)?, Values::from(g.results(node)));
    replace_all(move |b| {
        for slot in slots {
            site.operands[slot] = pass(b, site.operands[slot], to, passage)?;
        }
        let reduction = reduction_with_gaps(&site.op).filter(|_| passage == Passage::Cast);
        let mut results = site.build(b)?;
        if let Some(reduction) = reduction {
            results[0] = within_type(b, results[0], reduction, dtype)?;
        }
        results.into_iter().zip(old).map(|(new, old)| pass(b, new, b.dtype(old), passage)).collect()
    })
}

fn pass(b: &mut Builder, x: Value, to: DType, passage: Passage) -> Result<Value> {
    match passage {
        _ if b.dtype(x) == to => Ok(x),
        Passage::Cast => b.cast(x, to),
        Passage::Bits => b.apply(Bitcast { to }, &[x]),
        Passage::Shifted => b.emit((x.cast(I64) + i64::MIN).cast(to)),
    }
}
