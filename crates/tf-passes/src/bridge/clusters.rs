//! Gathers the operators that carry one replication mark into a cluster, within a `tf_device.replicate`.

use std::collections::BTreeMap;

use itertools::Itertools;
use litemill_ir::{Attr, Builder, Graph, Name, Node, Region, Result, Value, Values};
use rustc_hash::FxHashSet;

use super::partitions::PARTITIONED_INPUTS;
use super::{MAX_REPLICAS, METADATA, REPLICATED_INPUT, REPLICATED_OUTPUT};
use crate::effects::bring_together;
use crate::ops::*;
use crate::{control, executor, functions};

const REPLICATION: &str = "_replication_info";
const DEVICE_TYPE: &str = "_xla_compile_device_type";
/// Stands for both of the others.
const LEGACY: &str = "_tpu_replicate";

/// Forms the clusters of every function, after inlining calls, branches and loops.
pub fn form(g: &mut Graph) -> Result<()> {
    open_graphs(g)?;
    functions::inline(g)?;
    control::to_regions(g)?;
    // They only carried control edges, which the order has taken over.
    all_named(g, &["tf.NoOp"]).into_iter().for_each(|node| g.erase(node));
    functions::bodies(g).into_iter().try_for_each(|region| form_in(g, region))?;
    for node in all_named(g, &[REPLICATED_INPUT, REPLICATED_OUTPUT]).into_iter().rev() {
        let is_unused = g.results(node).iter().all(|&result| g.uses(result).is_empty());
        require!(g, node, is_unused, "it must connect to a replicated cluster, and to nothing else");
        g.erase(node);
    }
    Ok(())
}

/// Opens executor graphs, whose islands may run in any order: first those that wait for no marked operator.
pub(super) fn open_graphs(g: &mut Graph) -> Result<()> {
    for graph in all_named(g, &[GRAPH]) {
        let (region, mut later, mut is_later) = (g.regions(graph)[0], Vec::new(), FxHashSet::default());
        for node in body(g, region) {
            let mut inner = g.regions(node).iter().flat_map(|&region| g.walk(region));
            let mut sources = g.inputs(node).into_iter().filter_map(|value| g.node_of(value));
            if inner.any(|it| !device_marks(g, it).is_empty()) || sources.any(|it| is_later.contains(&it)) {
                later.push(node);
                is_later.insert(node);
            }
        }
        move_before(g, &later, end(g, region));
    }
    executor::to_functional(g)
}

/// The cluster that `node` is marked for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Replicated(Name),
    /// Compiled for one device of this type.
    Single(Name),
}

fn own_mark(g: &Graph, node: Node) -> Result<Option<Mark>> {
    let own = attrs(g, node);
    let read = |key| own.optional::<Name>(key).map_err(|error| error.at(g.origin(node)));
    Ok(match (read(LEGACY)?, read(REPLICATION)?, read(DEVICE_TYPE)?) {
        (Some(name), ..) | (_, Some(name), _) if name.is_empty() => {
            return Err(fault(
                g,
                node,
                format!("its `{}` is empty", if own.get(LEGACY).is_some() { LEGACY } else { REPLICATION }),
            ));
        }
        (Some(name), ..) | (_, Some(name), Some(_)) => Some(Mark::Replicated(name)),
        (_, Some(_), None) => return Err(fault(g, node, format!("it has `{REPLICATION}` but no `{DEVICE_TYPE}`"))),
        (_, _, device_type) => device_type.map(Mark::Single),
    })
}

/// A branch or loop that the importer put together has no mark but those of its nodes.
fn mark(g: &Graph, node: Node) -> Result<Option<Mark>> {
    let inner = g.regions(node).iter().flat_map(|&region| g.walk(region)).collect_vec();
    let marks: Vec<Mark> = inner.iter().filter_map(|&inner| own_mark(g, inner).transpose()).try_collect()?;
    let is_host = inner.iter().any(|&inner| name(g, inner) == METADATA);
    Ok(own_mark(g, node)?.or(marks.into_iter().find(|mark| !is_host && matches!(mark, Mark::Replicated(_)))))
}

fn form_in(g: &mut Graph, region: Region) -> Result<()> {
    let (mut metadata, mut clusters) = (BTreeMap::new(), BTreeMap::<Mark, Vec<Node>>::new());
    for node in body(g, region).into_iter().filter(|&node| !name(g, node).starts_with("tf_device.")).collect_vec() {
        match (mark(g, node)?, name(g, node)) {
            (Some(mark @ Mark::Replicated(_)), METADATA) => {
                require!(
                    g,
                    node,
                    metadata.insert(mark, node).is_none(),
                    "another `{METADATA}` has its `{REPLICATION}`"
                );
            }
            (_, METADATA) => return Err(fault(g, node, format!("its `{REPLICATION}` is missing"))),
            // Each cluster gets copies of the constants that it uses.
            (_, CONST) => unmark(g, node),
            (Some(mark), _) => clusters.entry(mark).or_default().push(node),
            (None, _) => g.regions(node).to_vec().into_iter().try_for_each(|inner| form_in(g, inner))?,
        }
    }
    for (mark, members) in clusters {
        let (attributes, count) = match (&mark, metadata.get(&mark)) {
            (Mark::Single(device_type), _) => {
                let is_lost = &**device_type == "TPU" && !metadata.is_empty();
                require!(g, members[0], !is_lost, "its `{REPLICATION}` is missing");
                (litemill_ir::Attrs::default().with(DEVICE_TYPE, text(device_type)), 1)
            }
            (Mark::Replicated(cluster), Some(&node)) => {
                let count: usize = attr(g, node, "num_replicas")?;
                require!(
                    g,
                    node,
                    (1..=MAX_REPLICAS).contains(&count),
                    "it must have from 1 to {MAX_REPLICAS} replicas"
                );
                let device_type = optional(g, node, DEVICE_TYPE).unwrap_or(Name::from("TPU"));
                let own = attrs(g, node).without(&[LEGACY, "num_replicas", "name", "_output_shapes"]);
                (own.with(REPLICATION, text(cluster)).with(DEVICE_TYPE, text(&device_type)), count)
            }
            (Mark::Replicated(cluster), None) => {
                return Err(fault(g, members[0], format!("no `{METADATA}` describes its cluster `{cluster}`")));
            }
        };
        // Forming an earlier cluster may have changed the order.
        let is_member: FxHashSet<Node> = members.into_iter().collect();
        let members = g.nodes(region).filter(|node| is_member.contains(node)).collect_vec();
        bring_together(g, &members).map_err(|between| {
            fault(g, between, "it is not marked for the cluster, but must run between two operators that are")
                .help("wrap it in `outside_compilation`, or move it out of the replicated function")
        })?;
        let cluster = enclose(g, &members, &escaping(g, &members), op_with(CLUSTER, attributes), members[0]);
        g.walk(g.regions(cluster)[0]).into_iter().for_each(|node| unmark(g, node));
        sink_constants(g, cluster);
        replicate(g, cluster, count)?;
    }
    metadata.into_values().for_each(|node| g.erase(node));
    Ok(())
}

fn unmark(g: &mut Graph, node: Node) {
    let is_alias = optional::<Name>(g, node, "device").is_some_and(|device| device.contains("TPU_REPLICATED_CORE"));
    set_attrs(g, node, |own| own.without(&[LEGACY, REPLICATION, DEVICE_TYPE, if is_alias { "device" } else { "" }]));
}

/// Wraps `cluster` for `count` replicas, whose inputs and outputs replace the operators that named them.
fn replicate(g: &mut Graph, cluster: Node, count: usize) -> Result<()> {
    let is_replicated = |g: &Graph, value: &Value| made_by(g, *value, &[REPLICATED_INPUT]).is_some();
    let partitioned = g.captures(cluster).into_iter().filter_map(|value| made_by(g, value, &PARTITIONED_INPUTS));
    let mut moved = partitioned.filter(|&node| g.operands(node).iter().any(|it| is_replicated(g, it))).collect_vec();
    moved.push(cluster);
    let inputs = moved.iter().flat_map(|&node| g.inputs(node)).filter_map(|it| made_by(g, it, &[REPLICATED_INPUT]));
    let inputs = inputs.unique().sorted_by_key(|&input| (flag(g, input, "is_packed"), input)).collect_vec();
    for &input in &inputs {
        let (expected, found) = (if flag(g, input, "is_packed") { 1 } else { count }, g.operands(input).len());
        require!(g, input, found == expected, "it needs {expected} inputs for {count} replicas, but has {found}");
    }
    let (results, mut outputs) = (Values::from(g.results(cluster)), Vec::new());
    for (slot, &result) in results.iter().enumerate() {
        for user in g.uses(result).iter().map(|usage| usage.node) {
            if name(g, user) == REPLICATED_OUTPUT {
                let found = g.results(user).len();
                require!(g, user, found == count, "it needs {count} outputs for {count} replicas, but has {found}");
                outputs.push((user, slot));
            } else {
                let place = if g.origin(user).is_known() { user } else { cluster };
                require!(g, place, count == 1, "a replicated value is used without a `{REPLICATED_OUTPUT}`");
            }
        }
    }
    if count == 1 {
        let ends = inputs.into_iter().chain(outputs.into_iter().map(|(output, _)| output));
        ends.for_each(|node| replace(g, node, &Values::from(g.operands(node))));
        return Ok(());
    }
    for &node in &moved[..moved.len() - 1] {
        let is_private = g.uses(g.results(node)[0]).iter().all(|usage| is_within(g, usage.node, g.regions(cluster)[0]));
        require!(g, node, is_private, "it is replicated, so only its cluster may use it");
    }

    let given: Values = inputs.iter().map(|&input| g.results(input)[0]).collect();
    let region = g.add_region(g.general_types(&given));
    let operands = inputs.iter().flat_map(|&input| g.operands(input)).copied().collect_vec();
    let types = g.general_types(&results).into_iter().flat_map(|ty| vec![ty; count]).collect_vec();
    let op = op(REPLICATE, [("n", Attr::Int(count as i64))]);
    let replicate = Builder::before(g, cluster).foreign(op, &operands, &[region], types);
    moved.into_iter().for_each(|node| g.place(node, region, None));
    Builder::at_end(g, region).finish(&results);
    for (input, argument) in given.into_iter().zip(Values::from(g.arguments(region))) {
        replace_some_uses(g, input, argument, |g, user| is_within(g, user, region));
    }
    for (output, slot) in outputs {
        replace(g, output, &Values::from(&g.results(replicate)[slot * count..][..count]));
    }
    Ok(())
}
