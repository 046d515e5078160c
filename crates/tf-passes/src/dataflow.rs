//! Turns TensorFlow 1's `Switch`, `Merge`, `Enter` and their kin into branches and loops.

use itertools::Itertools;
use litemill_ir::{Attrs, Builder, Copier, Definition, Graph, Node, Result, Tensor, Translate, Value, Values};
use litemill_tf::dialect::{Tap, Unordered, structure};
use rustc_hash::FxHashMap;

use crate::ops::*;

/// The two halves of a loop's `NextIteration`, which keep values defined before they are used.
pub(crate) const SOURCE: &str = "tf_executor.NextIteration.Source";
pub(crate) const SINK: &str = "tf_executor.NextIteration.Sink";

/// Whether the executor `graph` has control flow, under which an island may not run at all, or many times.
pub(crate) fn has_control_flow(g: &Graph, graph: Node) -> bool {
    body(g, g.regions(graph)[0]).into_iter().any(|node| name(g, node) != ISLAND)
}

/// The other half of the `NextIteration` whose first is `source`.
pub(crate) fn sink_of(g: &Graph, source: Node) -> Option<Node> {
    let users = g.results(source).iter().flat_map(|&result| g.uses(result));
    users.filter(|usage| usage.slot == 0).map(|usage| usage.node).find(|&user| name(g, user).ends_with(".Sink"))
}

/// Leaves plain operators directly in the region of the executor `graph`, which then fetches no token.
pub(crate) fn open(g: &mut Graph, graph: Node) -> Result<()> {
    let (region, captures) = (g.regions(graph)[0], g.captures(graph));
    let (old, fetch) = (body(g, region), end(g, region));
    // Each value from outside comes first, as a node of its own.
    let members = old.iter().copied().filter(|&node| name(g, node) != SINK).collect_vec();
    let outer = captures.iter().zip(0..).map(|(&value, at)| (value, (at, 0)));
    let own = members
        .iter()
        .zip(captures.len()..)
        .flat_map(|(&node, at)| g.results(node).iter().zip(0..).map(move |(&result, slot)| (result, (at, slot))));
    let taps: FxHashMap<Value, Tap> = outer.chain(own).collect();
    let given = captures.iter().map(|_| Ok(Unordered { op: "Placeholder".into(), ..Unordered::default() }));
    let nodes: Vec<_> = given.chain(members.iter().map(|&node| describe(g, node, &taps))).try_collect()?;
    let results = g.operands(fetch)[..g.results(graph).len()].iter().map(|value| taps[value]).collect_vec();

    let mut add_node = |b: &mut Builder, at: usize, operands: &[Value]| {
        let Some(node) = at.checked_sub(captures.len()).map(|at| members[at]) else {
            return Ok(captures[at..=at].into());
        };
        let Some(&inner) = b.regions(node).first() else { return Ok(Values::new()) };
        let mut copier = Copier::default();
        copier.mapping().insert_all(&b.captures(node), operands);
        copier.region(b, inner, &[])
    };
    let results = structure(&mut Builder::before(g, fetch), &nodes, &results, &mut add_node);
    let results = results.map_err(|error| error.at(g.origin(graph)))?;
    g.set_operands(fetch, &results);
    old.into_iter().rev().for_each(|node| g.erase(node));
    crate::normalise::normalise(g)
}

fn describe(g: &Graph, node: Node, taps: &FxHashMap<Value, Tap>) -> Result<Unordered> {
    let mut op = name(g, node).trim_start_matches("tf_executor.").trim_end_matches(".Source");
    let (mut attributes, mut inputs) = (attrs(g, node), g.operands(node).to_vec());
    if name(g, node) == SOURCE {
        let sink = sink_of(g, node).ok_or_else(|| fault(g, node, format!("it needs a `{SINK}`")))?;
        inputs.extend(&g.operands(sink)[1..]);
    } else if let &[region] = g.regions(node) {
        inputs.extend(g.captures(node));
        // Conditions are followed through islands that are only an identity or a constant.
        let is_sole = |&inner: &Node| g.next(inner) == g.last(region) && g.results(inner) == g.yielded(region);
        match g.first(region).filter(is_sole).map(|inner| (name(g, inner), inner)) {
            Some((IDENTITY, _)) => op = "Identity",
            Some((CONST, inner)) => {
                let is_scalar = optional::<Tensor>(g, inner, "value").is_some_and(|value| value.rank() == 0);
                (op, attributes) = ("Const", if is_scalar { attrs(g, inner) } else { Attrs::default() });
            }
            _ => {}
        }
    }
    let is_token = |&value: &Value| matches!(g.definition(value), Definition::Result(..)) && *g.ty(value) == control();
    let (controls, data): (Vec<Value>, Vec<Value>) = inputs.into_iter().partition(is_token);
    let (data, control) = (data.iter().map(|it| taps[it]).collect(), controls.iter().map(|it| taps[it].0).collect());
    Ok(Unordered { op: op.into(), attributes, origin: g.origin(node).clone(), data, control })
}
