//! Sorts, which are always stable, and the top of an axis.

use litemill_ir::{Attrs, Definition, Graph, Translate};

use super::elementwise::{direction, ordered, totally_ordered};
use super::prelude::*;
use super::regions::{map, source_of};

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("sort", sort),
    op_many("top_k topk", |cx| {
        let ([x], k) = (cx.operands()?, cx.attr::<usize>("k")?);
        let is_largest = cx.attributes.optional("largest")?.unwrap_or(true);
        let k = cx.emit(k)?;
        top(cx, x, k, is_largest)
    }),
];

/// A comparator that is not one of keys is tried on every pair, which may be at most so many along an axis.
const MAX_PAIRED: usize = 2048;

/// How many of a comparator's values are looked at to find its keys.
const MAX_STEPS: usize = 4096;

/// The `k` greatest or least elements along the last axis, and their indices.
pub(super) fn top(b: &mut Builder, x: Value, k: Value, is_largest: bool) -> Result<Values> {
    let key = totally_ordered(b, x).and_then(|key| descending_key(b, key, is_largest))?;
    let [values, indices] = b.apply_n(TopK {}, &[key, k])?;
    Ok([if key == x { values } else { take_along_last(b, x, indices)? }, indices][..].into())
}

pub(super) fn take_along_last(b: &mut Builder, x: Value, indices: Value) -> Result<Value> {
    let axis = b.known_rank(x)?.saturating_sub(1);
    b.apply(Gather { axis, batch_dims: axis }, &[x, indices])
}

/// Numbers of a type that the runtime ranks, which fall as `x` does, or else as it rises.
fn descending_key(b: &mut Builder, x: Value, falls: bool) -> Result<Value> {
    let key = match b.dtype(x) {
        DType::U32 => b.emit(x.cast(DType::I32) + i32::MIN)?,
        DType::U64 => b.emit(x.cast(DType::I64) + i64::MIN)?,
        dtype if dtype.size() < 4 && !dtype.is_float() => b.cast(x, DType::I32)?,
        _ => x,
    };
    match b.dtype(key) {
        _ if falls => Ok(key),
        dtype if dtype.is_float() => b.emit(-key),
        _ => b.emit(Expr::Int(-1) - key),
    }
}

/// One thing that a comparator orders by.
struct Key {
    /// In the comparator, as a function of one element.
    value: Value,
    falls: bool,
    /// Those of the comparison.
    attributes: Attrs,
}

/// Whether `right` is the same function of a comparator's arguments on one side as `left` is of those on the other,
/// which are the even ones if `side` is 0.
fn mirrors(g: &Graph, region: Region, [left, right]: [Value; 2], side: usize, steps: &mut usize) -> bool {
    *steps += 1;
    match (g.definition(left), g.definition(right)) {
        _ if *steps > MAX_STEPS => false,
        _ if g.region_of(left) != Some(region) => left == right,
        (Definition::Argument(_, at), Definition::Argument(owner, other)) => {
            owner == region && at % 2 == side && other == at ^ 1
        }
        (Definition::Result(ours, at), Definition::Result(theirs, other)) => {
            let (operands, others) = (g.operands(ours), g.operands(theirs));
            // Charging each level more also bounds the depth.
            *steps += 8;
            (at, g.op(ours), g.ty(left), operands.len()) == (other, g.op(theirs), g.ty(right), others.len())
                && g.regions(ours).is_empty()
                && operands.iter().zip(others).all(|(&left, &right)| mirrors(g, region, [left, right], side, steps))
        }
        _ => false,
    }
}

/// The keys of a comparator of the form `a₀ < b₀ || a₀ == b₀ && (…)`, most significant first.
fn keys(g: &Graph, region: Region) -> Option<Vec<Key>> {
    let key = |comparison: Value| {
        let ("compare", attributes, operands) = source_of(g, comparison)? else { return None };
        let pair: [Value; 2] = operands[..].try_into().ok()?;
        let side = (0..2).find(|&side| mirrors(g, region, pair, side, &mut 0))?;
        let falls = match direction(attributes).ok()? {
            Comparison::Lt | Comparison::Le => side == 1,
            Comparison::Gt | Comparison::Ge => side == 0,
            _ => return None,
        };
        let is_plain = g.ty(pair[0]).is_tensor() && !g.dtype(pair[0]).is_complex();
        is_plain.then(|| (Key { value: pair[0], falls, attributes: attributes.clone() }, pair))
    };
    let (mut keys, mut rest) = (Vec::new(), *g.yielded(region).first()?);
    while let Some(("or", _, either)) = source_of(g, rest) {
        let ((first, pair), ("and", _, both)) = (key(*either.first()?)?, source_of(g, *either.get(1)?)?) else {
            return None;
        };
        let ("compare", attributes, tied) = source_of(g, *both.first()?)? else { return None };
        let is_strict = matches!(direction(&first.attributes), Ok(Comparison::Lt | Comparison::Gt));
        let is_tie = direction(attributes) == Ok(Comparison::Eq) && tied[..] == pair;
        litemill_ir::require!(
            is_strict && is_tie && attributes.get("compare_type") == first.attributes.get("compare_type")
        );
        keys.push(first);
        rest = *both.get(1)?;
    }
    keys.push(key(rest)?.0);
    Some(keys)
}

fn sort(cx: &mut Cx) -> Result<Values> {
    let ([region], inputs) = (cx.bodies()?, cx.inputs.clone());
    let Some(&model) = inputs.first() else { bail!("it has no input") };
    let (rank, axis) = (cx.known_rank(model)?, cx.attributes.optional::<i64>("dimension")?.unwrap_or(-1));
    ensure!((-(rank as i64)..rank as i64).contains(&axis), "axis {axis} is out of range for rank {rank}");
    let (axis, last) = (axis.rem_euclid(rank as i64) as usize, rank - 1);
    if cx.shape(model).element_count() == Some(0) {
        return Ok(inputs);
    }
    let rows = map(cx, &inputs, |b, x| b.move_axis(x, axis, last))?;
    let order = match keys(cx, region) {
        Some(keys) => order_by_keys(cx, region, &rows, keys)?,
        None => order_by_pairs(cx, region, &rows)?,
    };
    let sorted = inputs.iter().zip(rows).map(|(input, row)| {
        let is_count = cx.lowerer.iotas.get(input) == Some(&axis);
        let sorted = if is_count { cx.b.cast(order, cx.b.dtype(row))? } else { take_along_last(cx, row, order)? };
        cx.move_axis(sorted, last, axis)
    });
    sorted.collect()
}

/// The order in which the last axis of `key` falls. Equal ones keep theirs.
fn falling_order(b: &mut Builder, key: Value) -> Result<Value> {
    let length = b.emit(key.size(b.known_rank(key)? - 1))?;
    Ok(b.apply_n::<2>(TopK {}, &[key, length])?[1])
}

/// Sorts by each key in turn, the most significant last.
fn order_by_keys(cx: &mut Cx, region: Region, rows: &[Value], keys: Vec<Key>) -> Result<Value> {
    cx.lowerer.vectorised(&mut cx.b, region, &rows.iter().flat_map(|&row| [row, row]).collect_vec())?;
    let mut order = None;
    for Key { value, falls, attributes } in keys.into_iter().rev() {
        let key = cx.lowerer.mapping().get(value);
        let key = ordered(cx, key, &attributes).and_then(|key| descending_key(cx, key, falls))?;
        let key = cx.broadcast_like(key, rows[0])?;
        order = Some(match order {
            None => falling_order(cx, key)?,
            Some(order) => {
                let step = take_along_last(cx, key, order).and_then(|key| falling_order(cx, key))?;
                take_along_last(cx, order, step)?
            }
        });
    }
    order.ok_or_else(|| litemill_ir::Error::new("its comparator has no key"))
}

/// Ranks each element by how many must come before it.
fn order_by_pairs(cx: &mut Cx, region: Region, rows: &[Value]) -> Result<Value> {
    let last = cx.known_rank(rows[0])? - 1;
    let length = cx.size(rows[0], last).filter(|&length| length <= MAX_PAIRED);
    let Some(length) = length else {
        bail!("a comparator that is not one of keys sorts at most {MAX_PAIRED} elements")
    };
    let (own, other) =
        (map(cx, rows, |b, x| b.expand_dims(x, [last + 1]))?, map(cx, rows, |b, x| b.expand_dims(x, [last]))?);
    let mut precedes = |left: &Values, right: &Values| {
        let arguments = left.iter().interleave(right).copied().collect_vec();
        let [holds] = cx.lowerer.vectorised(&mut cx.b, region, &arguments)?[..] else { bail!("expected one result") };
        Ok(holds)
    };
    let (other_wins, own_wins) = (precedes(&other, &own)?, precedes(&own, &other)?);
    let places = cx.iota(length)?;
    let is_earlier = places.less(cx.expand_dims(places, [1])?);
    let is_before = cx.emit(other_wins.equal(own_wins).select(is_earlier, other_wins).cast(DType::I32))?;
    let others = cx.known_rank(is_before)? - 1;
    let ranks = cx.reduce(Reduction::Sum, is_before, [others], false)?;
    let key = cx.emit(-ranks).and_then(|key| cx.broadcast_like(key, rows[0]))?;
    falling_order(cx, key)
}
