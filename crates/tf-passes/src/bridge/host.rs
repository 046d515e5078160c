//! The work of a cluster that its host does, and the transfers between the two.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Builder, DType, Graph, Name, Node, Region, Result, Tensor, Type, Value, Values};
use rustc_hash::FxHashSet;

use super::{ORDINAL, PROGRAM_KEY, REPLICA_CORE, REPLICA_HOST};
use crate::ops::*;

const OUTSIDE: &str = "_xla_outside_compilation";
/// The device's ends of transfers.
pub(super) const HOST_COMPUTE: &str = "tf._XlaHostComputeMlir";
pub(super) const SEND_TO_HOST: &str = "tf.XlaSendToHost";
/// The host's.
pub(super) const RECEIVE: &str = "tf._XlaRecvAtHostV2";
pub(super) const SEND: &str = "tf._XlaSendFromHostV2";
const LOCAL: &str = "/job:localhost/replica:0/task:0/device";

fn replicate_of(g: &Graph, node: Node) -> Option<Node> {
    ancestors(g, node).find(|&owner| name(g, owner) == REPLICATE)
}

fn launch(device: &str) -> Foreign {
    op(LAUNCH, [("device", text(device))])
}

/// Moves the operators that are marked `_xla_outside_compilation` to a host launch that runs beside their cluster.
pub fn extract_outside_compilation(g: &mut Graph) -> Result<()> {
    let mut channels = 0;
    for cluster in all_named(g, &[CLUSTER]) {
        check_marks(g, cluster)?;
        if !holds_mark(g, cluster) {
            continue;
        }
        let (host, replicate) = (g.add_region([]), replicate_of(g, cluster));
        let b = &mut Builder::at_end(g, host);
        let key = add_one(b, op(PROGRAM_KEY, []), &[], Type::tensor(DType::Str, [3usize][..].into()));
        let ordinal = match replicate.filter(|&replicate| attrs(b, replicate).get("devices").is_some()) {
            Some(_) => add_one(b, op(ORDINAL, [("logical_core", Attr::Int(0))]), &[], Type::scalar(DType::I64)),
            None => constant(b, Tensor::scalar(0i64)),
        };
        Extraction { cluster, address: [key, ordinal], channels: &mut channels }.region(
            g,
            g.regions(cluster)[0],
            host,
        )?;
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

fn mark(g: &Graph, node: Node) -> Option<Name> {
    optional(g, node, OUTSIDE)
}

fn holds_mark(g: &Graph, node: Node) -> bool {
    g.regions(node).iter().flat_map(|&region| g.walk(region)).any(|inner| mark(g, inner).is_some())
}

/// Constants are copied to where they are used, so they lose their marks.
fn check_marks(g: &mut Graph, cluster: Node) -> Result<()> {
    for node in g.walk(g.regions(cluster)[0]) {
        require!(g, node, mark(g, node).is_none_or(|mark| !mark.is_empty()), "its `{OUTSIDE}` is empty");
        if name(g, node) == CONST {
            set_attrs(g, node, |own| own.without(&[OUTSIDE]));
        }
    }
    Ok(())
}

/// Builds the host's side of one cluster.
struct Extraction<'a> {
    cluster: Node,
    /// The program's key and the device's ordinal, which each of the host's transfers takes.
    address: [Value; 2],
    /// How many channels the module has so far.
    channels: &'a mut usize,
}

impl Extraction<'_> {
    /// Moves each stretch of operators with one mark from `device` to the end of `host`.
    fn region(&mut self, g: &mut Graph, device: Region, host: Region) -> Result<()> {
        let nodes = body(g, device).into_iter().filter(|&node| name(g, node) != CONST).chunk_by(|&node| mark(g, node));
        let runs = nodes.into_iter().map(|(mark, run)| (mark.is_some(), run.collect_vec())).collect_vec();
        drop(nodes);
        for (is_marked, run) in runs {
            if is_marked {
                self.move_to_host(g, &run, host)?;
                continue;
            }
            for node in run.into_iter().filter(|&node| holds_mark(g, node)).collect_vec() {
                self.follow(g, node, host)?;
            }
        }
        Ok(())
    }

    /// Gives the host a branch or loop like `node`, and has the device tell it each condition.
    fn follow(&mut self, g: &mut Graph, node: Node, host: Region) -> Result<()> {
        let (kind, regions, channel) = (name(g, node).to_owned(), g.regions(node).to_vec(), self.channel());
        require!(g, node, matches!(&*kind, IF | CASE | WHILE), "outside compilation can't stand within it");
        let own = regions.iter().map(|_| g.add_region([])).collect_vec();
        let mut operands = Values::new();
        if kind != WHILE {
            let (condition, key) = (g.operands(node)[0], text(&format!("if_predicate_channel_{channel}")));
            add(&mut Builder::before(g, node), host_compute(&key, channel), &[condition], []);
            operands = self.receive(g, host, &key, &[condition]);
        }
        for (at, (&device, &part)) in regions.iter().zip(&own).enumerate() {
            self.region(g, device, part)?;
            let mut results = Values::new();
            if kind == WHILE && at == 0 {
                let (condition, key) = (g.yielded(device)[0], text(&format!("while_condition_channel_{channel}")));
                add(
                    &mut Builder::before(g, end(g, device)),
                    op(SEND_TO_HOST, [("key", key.clone())]),
                    &[condition],
                    [],
                );
                results = self.receive(g, part, &key, &[condition]);
            }
            Builder::at_end(g, part).finish(&results);
        }
        set_attrs(g, node, |own| own.with("is_stateless", Attr::Bool(false)));
        Builder::at_end(g, host).foreign(op(&kind, [("is_stateless", Attr::Bool(false))]), &operands, &own, []);
        Ok(())
    }

    fn move_to_host(&mut self, g: &mut Graph, run: &[Node], host: Region) -> Result<()> {
        let (device, members) = (g.regions(self.cluster)[0], run.iter().copied().collect::<FxHashSet<_>>());
        let is_sent = |&value: &Value| {
            let is_own = g.node_of(value).is_some_and(|source| members.contains(&source) || name(g, source) == CONST);
            let first = g.region_of(value).and_then(|region| g.first(region));
            !is_own && first.is_some_and(|first| is_within(g, first, device))
        };
        let inputs = run.iter().flat_map(|&it| g.inputs(it)).filter(is_sent).unique().collect_vec();
        let outputs = escaping(g, run);
        let are_tensors = inputs.iter().chain(&outputs).all(|&value| g.ty(value).is_tensor());
        require!(g, run[0], are_tensors, "only tensors can pass between a device and its host");

        let (channel, types) = (self.channel(), g.general_types(&outputs));
        let key = text(&format!("host_compute_channel_{channel}_args"));
        let computed = add(&mut Builder::before(g, run[0]), host_compute(&key, channel), &inputs, types);
        let received = self.receive(g, host, &key, &inputs);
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
        let send = self.transfer(g, SEND, &answer_key(channel));
        add(&mut Builder::at_end(g, host), send, &[&outputs[..], &self.address].concat(), []);
        Ok(())
    }

    fn channel(&mut self) -> usize {
        *self.channels += 1;
        *self.channels - 1
    }

    /// What the end of `host` gets of the device's `values`.
    fn receive(&self, g: &mut Graph, host: Region, key: &Attr, values: &[Value]) -> Values {
        let (receive, types) = (self.transfer(g, RECEIVE, key), g.general_types(values));
        add(&mut Builder::at_end(g, host), receive, &self.address, types)
    }

    fn transfer(&self, g: &Graph, name: &str, key: &Attr) -> Foreign {
        let device_type = text(&optional(g, self.cluster, "_xla_compile_device_type").unwrap_or(Name::from("TPU")));
        op(name, [("device_type", device_type), ("key", key.clone()), ("_xla_has_host_transfer", Attr::Bool(true))])
    }
}

fn answer_key(channel: usize) -> Attr {
    text(&format!("host_compute_channel_{channel}_retvals"))
}

fn host_compute(key: &Attr, channel: usize) -> Foreign {
    op(HOST_COMPUTE, [("host_mlir_module", text("")), ("recv_key", answer_key(channel)), ("send_key", key.clone())])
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
