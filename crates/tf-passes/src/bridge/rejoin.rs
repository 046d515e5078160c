//! Puts a host's work back among its device's, in the place of each transfer.

use itertools::Itertools;
use litemill_ir::{Graph, Name, Node, Region, Result, Value, Values};
use rustc_hash::FxHashMap;

use super::host::{HOST_COMPUTE, RECEIVE, SEND, SEND_TO_HOST};
use crate::ops::*;

/// The device's end of each channel.
type Channels = FxHashMap<Name, Node>;

/// Runs the regions of `parallel` as one.
pub(super) fn rejoin(g: &mut Graph, parallel: Node) -> Result<()> {
    let (regions, mut channels) = (g.regions(parallel).to_vec(), Channels::default());
    for node in regions.iter().flat_map(|&region| g.walk(region)) {
        let keys: &[&str] = match name(g, node) {
            HOST_COMPUTE => &["send_key", "recv_key"],
            SEND_TO_HOST => &["key"],
            _ => &[],
        };
        channels.extend(keys.iter().filter_map(|key| Some((optional(g, node, key)?, node))));
    }
    let is_host = |region: &Region| g.nodes(*region).any(|node| first_transfer(g, node).is_some());
    let (hosts, devices): (Vec<Region>, Vec<Region>) = regions.into_iter().partition(is_host);
    let work = hosts.iter().flat_map(|&region| body(g, region)).collect_vec();
    let start = devices.iter().flat_map(|&region| body(g, region)).next();
    dissolve(g, parallel);
    let Some(start) = start.filter(|_| !work.is_empty()) else { return Ok(()) };
    interleave(g, &work, start, &channels)?;
    for node in channels.into_values().sorted().dedup() {
        require!(g, node, g.results(node).iter().all(|&it| g.uses(it).is_empty()), "its host does not answer it");
        g.erase(node);
    }
    Ok(())
}

/// The first of the host's transfers that `node` is or holds.
fn first_transfer(g: &Graph, node: Node) -> Option<Node> {
    let inner = g.regions(node).iter().flat_map(|&region| g.walk(region));
    inner.chain([node]).find(|&node| matches!(name(g, node), RECEIVE | SEND))
}

/// Moves the host's `work` into the device's region that starts at `next`.
fn interleave(g: &mut Graph, work: &[Node], mut next: Node, channels: &Channels) -> Result<()> {
    let region = g.parent(next);
    for &node in work {
        let Some(transfer) = first_transfer(g, node) else {
            move_before(g, &[node], next);
            continue;
        };
        let other_end = channels.get(&attr::<Name>(g, transfer, "key")?);
        let twin = other_end.and_then(|&it| ancestors(g, it).find(|&owner| g.parent(owner) == region));
        let mismatch = |g: &Graph| fault(g, node, "it does not match what its device sends and receives");
        let twin = twin.ok_or_else(|| mismatch(g))?;
        let given = Values::from(g.operands(node));
        match name(g, node) {
            RECEIVE if Some(&twin) == other_end && g.results(node).len() == g.operands(twin).len() => {
                replace(g, node, &Values::from(g.operands(twin)));
                next = twin;
            }
            SEND if Some(&twin) == other_end && given.len() == g.results(twin).len() + 2 => {
                Values::from(g.results(twin)).into_iter().zip(given).for_each(|(old, new)| g.replace_uses(old, new));
                g.erase(node);
            }
            IF | CASE | WHILE if name(g, twin) == name(g, node) && follows(g, node, twin) => {
                for (&own, &theirs) in g.regions(node).to_vec().iter().zip(&g.regions(twin).to_vec()) {
                    interleave(g, &body(g, own), g.first(theirs).unwrap_or(twin), channels)?;
                }
                require!(g, node, condition(g, node) == condition(g, twin), "its device has another condition");
                g.erase(node);
                next = g.next(twin).unwrap_or(twin);
            }
            _ => return Err(mismatch(g)),
        }
    }
    Ok(())
}

/// Whether the host's branch or loop `node` has the parts of the device's `twin`, and no values of its own.
fn follows(g: &Graph, node: Node, twin: Node) -> bool {
    g.results(node).is_empty() && g.regions(node).len() == g.regions(twin).len()
}

fn condition(g: &Graph, node: Node) -> Value {
    if name(g, node) == WHILE { g.yielded(g.regions(node)[0])[0] } else { g.operands(node)[0] }
}
