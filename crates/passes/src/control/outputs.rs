//! A loop's outputs for all trips, of which only the last is wanted.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace, replace_all, replace_with};
use litemill_ir::{Builder, Dim, Graph, Node, Result, Value, Values, require};

use super::view::{Collected, Loop};

/// A list with an element for each trip, of which only the last is read, needs room for just one.
pub(super) fn keep_only_last_element(g: &Graph, root: Value) -> Option<Edit> {
    let repeat = Loop::of(g, root)?;
    let (slot, readers) = repeat.slots().find_map(|slot| {
        require!(matches!(repeat.collected(g, slot)?, Collected::Every(_)));
        Some((slot, last_element_readers(g, repeat.results[slot])?))
    })?;
    let set = g.node_of(repeat.next[slot])?;
    replace_all(move |b| {
        let mut initial = repeat.initial.clone();
        let length = b.apply(ListLen {}, &[initial[slot]])?;
        let length = b.emit(length.minimum(1))?;
        initial[slot] = b.apply(ListResize {}, &[initial[slot], length])?;
        let mut results = repeat.rebuild(b, &initial, |b, node, operands| {
            (node == set)
                .then(|| b.emit(0).and_then(|zero| b.apply_many(ListSet {}, &[operands[0], zero, operands[2]])))
        })?;
        let last = readers.iter().try_fold(results[slot], |x, &(reader, axis)| read_again(b, reader, axis, x))?;
        let old = b.results(readers[readers.len() - 1].0)[0];
        b.graph_mut().replace_uses(old, last);
        // The old readers are dead now, and only need a list of the length that they had.
        results[slot] = repeat.initial[slot];
        Ok(results)
    })
}

/// The chain of nodes that alone uses `list` and ends by taking its last element, each with the list's axis in its
/// operand.
fn last_element_readers(g: &Graph, list: Value) -> Option<Vec<(Node, usize)>> {
    let last = g.ty(list).length()? - 1;
    let (mut chain, mut value, mut axis) = (Vec::new(), list, 0);
    loop {
        let &[usage] = g.uses(value) else { return None };
        require!(usage.slot == 0 && g.has_one_use(value));
        let operands = g.operands(usage.node);
        chain.push((usage.node, axis));
        let is_last = match g.op(usage.node) {
            Op::ListStack(_) => None,
            Op::Transpose(transpose) => {
                axis = transpose.permutation.iter().position(|&from| from == axis)?;
                None
            }
            Op::ListGet(_) => Some(g.scalar_dim(operands[1]) == last),
            Op::Gather(gather) => Some(gather.axis == axis && g.scalar_dim(operands[1]) == last),
            Op::Slice(_) => {
                let [begin, end, step] = [1, 2, 3].map(|slot| g.ints(operands[slot])?.get(axis).copied());
                let (begin, end) = (begin?, end?);
                let reaches_end = end >= Slice::END || last.fixed().is_some_and(|last| end > last);
                Some((begin == -1 || last.fixed() == Some(begin)) && reaches_end && step? == 1)
            }
            _ => return None,
        };
        value = g.results(usage.node)[0];
        if let Some(is_last) = is_last {
            return (is_last && !g.uses(value).is_empty()).then_some(chain);
        }
    }
}

/// What `reader` gives for an `x` that has only the last element along `axis`.
fn read_again(b: &mut Builder, reader: Node, axis: usize, x: Value) -> Result<Value> {
    let (op, mut operands) = (b.op(reader).clone(), Values::from(b.operands(reader)));
    operands[0] = x;
    for (slot, operand) in operands.iter_mut().enumerate().skip(1) {
        *operand = match b.ints(*operand).filter(|_| op.kind() == OpKind::Slice) {
            Some(mut bounds) => {
                bounds[axis] = [0, Slice::END, 1][slot - 1];
                b.vector(bounds)?
            }
            None => b.emit(0)?,
        };
    }
    b.apply(op, &operands)
}

/// A list that ends up with only the last trip's value, which the loop also carries, is that result.
pub(super) fn last_element_is_carried(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [list]) = g.def::<ListStack>(root)?;
    let repeat = Loop::of(g, list)?;
    let Collected::Last(element) = repeat.collected(g, repeat.slot_of(g, list)?)? else { return None };
    require!(Dim::ONE.is_at_most(&repeat.trips(g)));
    let result = repeat.results[repeat.next.iter().position(|&next| next == element)?];
    replace(move |b| b.expand_dims(result, [0]))
}

/// update_slice(x, y)  →  y, if it has the shape of x
pub(super) fn update_of_everything(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, update, _]) = g.def::<UpdateSlice>(root)?;
    require!(g.same_shape(x, update));
    replace_with(update)
}
