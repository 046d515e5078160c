//! WHILE copies a tensor that its body writes a row of, whole and twice, on every trip.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace_all};
use litemill_ir::{Builder, Expr, Graph, Node, Result, Value, Values, require};

use crate::control::Loop;

/// Copying less than this takes no longer than the rest of an empty trip.
const MIN_BYTES: usize = 32 << 10;

/// A shorter block does not pay for starting a loop.
const MIN_BLOCK: usize = 4;

/// A carried tensor of which each trip writes its own row, and reads nothing.
struct Output {
    slot: usize,
    update: Node,
    sizes: Vec<usize>,
}

impl Output {
    fn at(g: &Graph, repeat: &Loop, slot: usize, trips: usize) -> Option<Self> {
        let (_, [whole, row, begin]) = g.sole_def::<UpdateSlice>(repeat.next[slot])?;
        require!(whole == repeat.given[slot] && g.has_one_use(whole));
        require!(g.uses(g.arguments(repeat.test)[slot]).is_empty());
        let (sizes, row_sizes) = (g.sizes(whole)?.to_vec(), g.sizes(row)?);
        require!(*sizes.first()? == trips && row_sizes[0] == 1 && row_sizes[1..] == sizes[1..]);
        require!(repeat.is_counter(g, *g.def::<Pack>(begin)?.1.first()?));
        Some(Self { slot, update: g.node_of(repeat.next[slot])?, sizes })
    }
}

/// A loop that fills a large tensor  →  a loop over blocks of rows, around one that fills a block.
pub fn loop_in_blocks(g: &Graph, root: Value) -> Option<Edit> {
    let repeat = Loop::of(g, root)?;
    let trips = repeat.trips(g).size()?;
    let outputs = repeat.slots().filter_map(|slot| Output::at(g, &repeat, slot, trips)).collect_vec();
    let bytes = outputs.iter().filter_map(|output| g.ty(repeat.given[output.slot]).byte_count());
    require!(bytes.max()? >= MIN_BYTES && i32::try_from(trips).is_ok());
    require!(repeat.given.iter().all(|&given| g.sizes(given).is_some()));
    let block = (MIN_BLOCK..=trips.isqrt()).rfind(|&block| trips.is_multiple_of(block))?;
    // What the inner loop captures is copied each time that it starts, so it gets only its own rows.
    let scanned = |node: Node| {
        let whole = repeat.scanned(g, *g.results(node).first()?)?;
        Some((node, whole, g.sizes(whole)?))
    };
    let inputs = g.nodes(repeat.body).filter_map(scanned).collect_vec();
    replace_all(move |b| {
        let mut blocked = Values::new();
        for (_, whole, sizes) in &inputs {
            let whole = repeat.copy_out(b, &[*whole])?[0];
            blocked.push(b.reshape(whole, [&[trips / block, block], &sizes[1..]].concat())?);
        }
        let (outer_trips, inner_trips) = (b.emit(trips / block)?, b.emit(block)?);
        b.for_loop(outer_trips, &repeat.initial, |b, outer, carried| {
            let rows = blocked.iter().map(|&all| b.gather(all, outer, 0)).collect::<Result<Values>>()?;
            let mut initial = Values::from(carried);
            for Output { slot, sizes, .. } in &outputs {
                let zero = b.zero(b.dtype(carried[*slot]))?;
                initial[*slot] = b.broadcast(zero, [&[block], &sizes[1..]].concat())?;
            }
            let mut next = b.for_loop(inner_trips, &initial, |b, inner, carried| {
                repeat.copy_body(b, carried, |b, node, operands| {
                    let result = match inputs.iter().position(|input| input.0 == node) {
                        Some(at) => b.gather(rows[at], inner, 0),
                        None if outputs.iter().any(|output| output.update == node) => {
                            with_rows(b, operands[0], operands[1], inner.into())
                        }
                        None => return None,
                    };
                    Some(result.map(|result| Values::from_elem(result, 1)))
                })
            })?;
            for &Output { slot, .. } in &outputs {
                next[slot] = with_rows(b, carried[slot], next[slot], outer * block)?;
            }
            Ok(next)
        })
    })
}

/// `whole` with `rows` in place of those from `first` on.
fn with_rows(b: &mut Builder, whole: Value, rows: Value, first: Expr) -> Result<Value> {
    let begin = b.on_axis(whole, 0, first, 0)?;
    b.update_slice(whole, rows, begin)
}
