//! Gives each replica its own operators and devices.

use itertools::Itertools;
use litemill_ir::{Attr, Builder, Graph, Name, Node, Result, Tensor, Value, Values};

use super::{ORDINAL, Replicate, devices};
use crate::executor::{self, island, token};
use crate::ops::*;

const REPLICA_ID: &str = "_xla_replica_id";
const DEVICE_ORDINAL: &str = "device_ordinal";

/// The number at the end of a name such as `/job:worker/task:0/device:TPU:1`.
fn ordinal(device: &str) -> Option<i64> {
    device.rsplit_once("TPU:")?.1.parse().ok()
}

/// Replaces each `tf_device.replicate` with an island for each replica.
pub fn to_islands(g: &mut Graph) -> Result<()> {
    executor::from_functional(g)?;
    executor::split(g)?;
    for node in all_named(g, &[REPLICATE]) {
        let Some(old) = ancestors(g, node).nth(1).filter(|&owner| name(g, owner) == ISLAND) else {
            return Err(fault(g, node, "it stands in a region, where there are no islands")
                .help("run `--tf-region-control-flow-to-functional` first"));
        };
        let (replicate, aliases) = (Replicate::of(g, node)?, devices(g, node)?);
        let (operands, controls) = (Values::from(g.operands(node)), Values::from(g.operands(old)));
        let (mut results, mut tokens) = (Vec::new(), Vec::new());
        for replica in 0..replicate.count {
            crate::functions::check_growth(g)?;
            let b = &mut Builder::before(g, old);
            let region =
                b.new_region([], |b, _| b.inline(replicate.region, &replicate.arguments(&operands, replica)))?;
            let types = [b.general_types(b.yielded(region)), vec![control()]].concat();
            let own = b.foreign(op(ISLAND, []), &controls, &[region], types);
            g.walk(region).into_iter().try_for_each(|inner| place(g, inner, replica, &aliases))?;
            results.push(Values::from(g.results(own)));
            tokens.push(token(g, own));
        }
        let by_value = (0..g.yielded(replicate.region).len()).cartesian_product(&results);
        let mut results: Vec<Value> = by_value.map(|(slot, replica)| replica[slot]).collect();
        if !g.uses(token(g, old)).is_empty() {
            let wait = Builder::before(g, old).foreign(op("tf.NoOp", []), &[], &[], []);
            let sink = island(g, &[wait], &[], &tokens, old);
            results.push(token(g, sink));
        }
        replace(g, old, &results);
    }
    Ok(())
}

/// Puts the replica's own devices and number in the place of what stood for them in `node`.
fn place(g: &mut Graph, node: Node, replica: usize, aliases: &[(Name, Vec<Name>)]) -> Result<()> {
    let device = |alias: &str| aliases.iter().find(|(name, _)| **name == *alias).map(|(_, devices)| &devices[replica]);
    if let Some(device) = optional::<Name>(g, node, "device").and_then(|alias| device(&alias)) {
        set_attrs(g, node, |own| own.with("device", text(device)));
    }
    if attrs(g, node).get(DEVICE_ORDINAL).is_some() || name(g, node).starts_with("tf.EnqueueTPUEmbedding") {
        set_attrs(g, node, |own| own.with(REPLICA_ID, Attr::Int(replica as i64)));
    }
    let known = match name(g, node) {
        "tf.XlaReplicaId" => Tensor::scalar(replica as i32),
        ORDINAL => {
            let core = format!("TPU_REPLICATED_CORE_{}", optional::<i64>(g, node, "logical_core").unwrap_or(0));
            let missing = || fault(g, node, format!("its `tf_device.replicate` must list TPU devices for `{core}`"));
            Tensor::scalar(device(&core).and_then(|device| ordinal(device)).ok_or_else(missing)?)
        }
        _ => return Ok(()),
    };
    let known = constant(&mut Builder::before(g, node), known);
    replace(g, node, &[known]);
    Ok(())
}

/// Sets the `device_ordinal` of each operator with a replica's number to that of the module's TPU of that number.
pub fn set_device_ordinals(g: &mut Graph) -> Result<()> {
    let names: Vec<Name> = match g.attributes().get("tf.devices") {
        Some(Attr::Dict(devices)) => devices.iter().map(|(name, _)| name.clone()).collect(),
        _ => g.attributes().optional("tf.devices")?.unwrap_or_default(),
    };
    // Names are ordered by their numbers, which puts `TPU:10` after `TPU:9`.
    let numbers = |name: &str| name.split([':', '/']).filter_map(|part| part.parse::<i64>().ok()).collect_vec();
    let ordinals = names.iter().sorted_by_key(|name| numbers(name)).filter_map(|name| ordinal(name)).collect_vec();
    for node in g.all_nodes() {
        if let Some(replica) = optional::<usize>(g, node, REPLICA_ID) {
            require!(g, node, replica < ordinals.len(), "the module's `tf.devices` has no TPU for replica {replica}");
            set_attrs(g, node, |own| own.with(DEVICE_ORDINAL, Attr::Int(ordinals[replica])));
        }
    }
    Ok(())
}
