//! The work of a cluster that its host does, and the transfers between the two.

use itertools::Itertools;
use litemill_ir::{Attr, Builder, DType, Graph, Name, Node, Region, Result, Tensor, Type, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ORDINAL, PROGRAM_KEY, REPLICA_CORE, REPLICA_HOST};
use crate::ops::*;

const OUTSIDE: &str = "_xla_outside_compilation";
const HOST_COMPUTE: &str = "tf._XlaHostComputeMlir";
const RECEIVE: &str = "tf._XlaRecvAtHostV2";
const SEND: &str = "tf._XlaSendFromHostV2";
const LOCAL: &str = "/job:localhost/replica:0/task:0/device";

fn replicate_of(g: &Graph, node: Node) -> Option<Node> {
    ancestors(g, node).find(|&owner| name(g, owner) == REPLICATE)
}

fn launch(device: &str) -> litemill_ir::ops::Foreign {
    op(LAUNCH, [("device", text(device))])
}

/// Moves the operators that are marked `_xla_outside_compilation` to a host launch that runs beside their cluster.
pub fn extract_outside_compilation(g: &mut Graph) -> Result<()> {
    let mut channels = 0..;
    for cluster in all_named(g, &[CLUSTER]) {
        let runs = marked_runs(g, g.regions(cluster)[0])?;
        if runs.is_empty() {
            continue;
        }
        let (host, replicate) = (g.add_region([]), replicate_of(g, cluster));
        let b = &mut Builder::at_end(g, host);
        let key = add_one(b, op(PROGRAM_KEY, []), &[], Type::tensor(DType::Str, [3usize][..].into()));
        let ordinal = match replicate.filter(|&replicate| attrs(b, replicate).get("devices").is_some()) {
            Some(_) => add_one(b, op(ORDINAL, [("logical_core", Attr::Int(0))]), &[], Type::scalar(DType::I64)),
            None => constant(b, Tensor::scalar(0i64)),
        };
        for (run, channel) in runs.iter().zip(channels.by_ref()) {
            move_to_host(g, cluster, run, host, [key, ordinal], channel)?;
        }
        Builder::at_end(g, host).finish(&[]);

        let device = replicate.map_or(format!("{LOCAL}:CPU:0"), |_| REPLICA_HOST.into());
        let (results, types) = (Values::from(g.results(cluster)), g.general_types(g.results(cluster)));
        let sides = [g.add_region([]), g.add_region([])];
        let b = &mut Builder::before(g, cluster);
        let parallel = b.foreign(op(PARALLEL, []), &[], &sides, types);
        let launched = b.within(sides[0]).foreign(launch(&device), &[], &[host], []);
        b.within(sides[0]).finish(&[]);
        results.iter().zip(Values::from(g.results(parallel))).for_each(|(&old, new)| g.replace_uses(old, new));
        g.place(cluster, sides[1], None);
        Builder::at_end(g, sides[1]).finish(&results);
        sink_constants(g, launched);
    }
    Ok(())
}

/// Each stretch of operators with one mark. Constants are copied to where they are used, so they don't count.
fn marked_runs(g: &mut Graph, region: Region) -> Result<Vec<Vec<Node>>> {
    let mark = |g: &Graph, node| optional::<Name>(g, node, OUTSIDE);
    for node in g.walk(region).into_iter().filter(|&node| mark(g, node).is_some()).collect_vec() {
        require!(g, node, mark(g, node).is_some_and(|mark| !mark.is_empty()), "its `{OUTSIDE}` is empty");
        if name(g, node) == CONST {
            set_attrs(g, node, |own| own.without(&[OUTSIDE]));
        } else if !ancestors(g, node).any(|it| g.parent(it) == Some(region) && mark(g, it).is_some()) {
            return Err(fault(g, node, "outside compilation within a branch or loop of a cluster is not supported")
                .help("mark the whole branch or loop"));
        }
    }
    let nodes = body(g, region).into_iter().filter(|&node| name(g, node) != CONST);
    let runs = nodes.chunk_by(|&node| mark(g, node));
    Ok(runs.into_iter().filter(|(mark, _)| mark.is_some()).map(|(_, run)| run.collect()).collect())
}

fn move_to_host(
    g: &mut Graph,
    cluster: Node,
    run: &[Node],
    host: Region,
    address: [Value; 2],
    channel: usize,
) -> Result<()> {
    let (device, members) = (g.regions(cluster)[0], run.iter().copied().collect::<FxHashSet<_>>());
    let is_sent = |&value: &Value| {
        g.node_of(value)
            .is_some_and(|it| g.parent(it) == Some(device) && !members.contains(&it) && name(g, it) != CONST)
    };
    let (inputs, outputs) =
        (run.iter().flat_map(|&it| g.inputs(it)).filter(is_sent).unique().collect_vec(), escaping(g, run));
    let are_tensors = inputs.iter().chain(&outputs).all(|&value| g.ty(value).is_tensor());
    require!(g, run[0], are_tensors, "only tensors can pass between a device and its host");

    let [args, retvals] = ["args", "retvals"].map(|side| text(&format!("host_compute_channel_{channel}_{side}")));
    let device_type = text(&optional(g, cluster, "_xla_compile_device_type").unwrap_or(Name::from("TPU")));
    let transfer = |name, key: &Attr| {
        op(
            name,
            [("device_type", device_type.clone()), ("key", key.clone()), ("_xla_has_host_transfer", Attr::Bool(true))],
        )
    };
    let keys = [("host_mlir_module", text("")), ("recv_key", retvals.clone()), ("send_key", args.clone())];
    let (input_types, output_types) = (g.general_types(&inputs), g.general_types(&outputs));
    let b = &mut Builder::before(g, run[0]);
    let computed = add(b, op(HOST_COMPUTE, keys), &inputs, output_types);
    let received = add(&mut b.within(host), transfer(RECEIVE, &args), &address, input_types);
    for &node in run {
        g.place(node, host, None);
        let inner = g.regions(node).iter().flat_map(|&region| g.walk(region)).chain([node]).collect_vec();
        inner.into_iter().for_each(|node| set_attrs(g, node, |own| own.without(&[OUTSIDE])));
    }
    for (&input, received) in inputs.iter().zip(received) {
        replace_some_uses(g, input, received, |g, user| is_within(g, user, host));
    }
    for (&output, computed) in outputs.iter().zip(computed) {
        replace_some_uses(g, output, computed, |g, user| !is_within(g, user, host));
    }
    add(&mut Builder::at_end(g, host), transfer(SEND, &retvals), &[&outputs[..], &address].concat(), []);
    Ok(())
}

/// Runs the regions of `parallel` as one, with the host's work in the place of each transfer.
pub(super) fn rejoin(g: &mut Graph, parallel: Node) -> Result<()> {
    let nodes = g.regions(parallel).iter().flat_map(|&region| body(g, region)).collect_vec();
    let transfers = nodes.iter().enumerate().filter(|&(_, &node)| matches!(name(g, node), RECEIVE | SEND));
    let places: FxHashMap<Name, usize> =
        transfers.filter_map(|(at, &it)| Some((optional(g, it, "key")?, at))).collect();
    dissolve(g, parallel);
    for (at, &compute) in nodes.iter().enumerate().filter(|&(_, &node)| name(g, node) == HOST_COMPUTE).collect_vec() {
        let place = |key| Ok::<_, litemill_ir::Error>(places.get(&attr::<Name>(g, compute, key)?).copied());
        let (Some(first), Some(last)) = (place("send_key")?, place("recv_key")?) else { continue };
        let (receive, send) = (nodes[first], nodes[last]);
        let fits = first < last
            && last < at
            && (name(g, receive), name(g, send)) == (RECEIVE, SEND)
            && g.results(receive).len() == g.operands(compute).len()
            && g.operands(send).len() == g.results(compute).len() + 2;
        require!(g, compute, fits, "it does not match what its host receives and sends");
        let work = nodes[first + 1..last].iter().copied().filter(|&node| g.parent(node).is_some()).collect_vec();
        move_before(g, &work, compute);
        replace(g, receive, &Values::from(g.operands(compute)));
        replace(g, compute, &Values::from(g.operands(send)));
        g.erase(send);
    }
    Ok(())
}

/// Moves each copy of a host's tensors to the device out of the host's launch, into one on the device.
pub fn extract_host_copies(g: &mut Graph) -> Result<()> {
    for copy in all_named(g, &["tf.TPUCopyWithDynamicShape"]) {
        let is_host = |device: Name| device.contains(":CPU:") || device.starts_with("TPU_REPLICATED_HOST");
        let owner = ancestors(g, copy).nth(1).filter(|&owner| name(g, owner) == LAUNCH);
        let Some(host) = owner.filter(|&owner| optional(g, owner, "device").is_some_and(is_host)) else {
            return Err(fault(g, copy, "a copy from the host must stand in a `tf_device.launch` on a CPU"));
        };
        let (region, next) = (g.regions(host)[0], g.next(host).unwrap_or(host));
        let (end, results) = (end(g, region), Values::from(g.results(copy)));
        let is_last = results.iter().flat_map(|&result| g.uses(result)).all(|usage| usage.node == end);
        require!(g, copy, is_last, "its results are on the device, so its launch may only return them");

        for (slot, operand) in Values::from(g.operands(copy)).into_iter().enumerate() {
            if g.region_of(operand) == Some(region) {
                g.add_operand(end, operand);
                let outer = g.add_result(host, type_of(g, operand));
                g.set_operand(copy, slot, outer);
            }
        }
        let kept = g.yielded(region).iter().map(|value| !results.contains(value)).collect_vec();
        for slot in kept.iter().positions(|is_kept| !is_kept) {
            g.replace_uses(g.results(host)[slot], g.yielded(region)[slot]);
        }
        g.keep_operands(end, &kept);
        g.keep_results(host, &kept);
        let device = replicate_of(g, host).map_or(format!("{LOCAL}:TPU:0"), |_| REPLICA_CORE.into());
        enclose(g, &[copy], &results, launch(&device), next);
    }
    Ok(())
}
