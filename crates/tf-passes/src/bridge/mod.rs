//! From replication marks on `tf` operators to `tf_device` form, and on to islands or to one replica's program.

pub mod clusters;
mod collective;
pub mod host;
pub mod partitions;
mod rejoin;
pub mod replicas;
mod scale_out;
mod simulate;

use litemill_ir::{Attr, AttrValue, Attrs, Graph, Name, Node, Region, Result, Value};

pub(crate) use collective::is_collective;
pub use scale_out::{is_replicated, scale_out};
pub(crate) use simulate::run_on_one_device;

use crate::ops::*;
use crate::{decompose, effects, executor, resources, shapes};

pub(crate) const METADATA: &str = "tf.TPUReplicateMetadata";
pub(crate) const PROGRAM_KEY: &str = "tf._XlaCompileMlirPlaceholderProgramKey";
pub(crate) const ORDINAL: &str = "tf._TPUDeviceOrdinalPlaceholder";
const REPLICATED_INPUT: &str = "tf.TPUReplicatedInput";
const REPLICATED_OUTPUT: &str = "tf.TPUReplicatedOutput";
/// What the devices of the current replica are called in a `tf_device.replicate`.
const REPLICA_CORE: &str = "TPU_REPLICATED_CORE_0";
const REPLICA_HOST: &str = "TPU_REPLICATED_HOST_0";

const MAX_REPLICAS: usize = 1 << 14;

/// Forms clusters and replicas, takes variables out of them, and moves outside compilation to the host.
pub fn cluster_for_devices(g: &mut Graph) -> Result<()> {
    cluster_without_variables(g)?;
    shapes::infer(g)?;
    effects::erase_unused(g)?;
    host::extract_outside_compilation(g)
}

fn cluster_without_variables(g: &mut Graph) -> Result<()> {
    executor::prune(g)?;
    clusters::open_graphs(g)?;
    partitions::reorder_inputs(g)?;
    clusters::form(g)?;
    decompose::decompose(g)?;
    resources::lift(g)?;
    partitions::partition_variables(g)
}

/// A `tf_device.replicate`. Its operands are a value for each replica of each replicated input, and then one for each
/// packed input. Each value that it yields is a result for each replica.
pub(crate) struct Replicate {
    pub region: Region,
    pub count: usize,
    replicated_inputs: usize,
}

impl Replicate {
    pub fn of(g: &Graph, node: Node) -> Result<Self> {
        let count: usize = attr(g, node, "n")?;
        require!(g, node, (2..=MAX_REPLICAS).contains(&count), "it must have from 2 to {MAX_REPLICAS} replicas");
        let &[region] = g.regions(node) else { return Err(fault(g, node, "it must have one region")) };
        let (operands, arguments) = (g.operands(node).len(), g.arguments(region).len());
        let replicated_inputs = operands.saturating_sub(arguments) / (count - 1);
        let fits = replicated_inputs <= arguments && operands == arguments + replicated_inputs * (count - 1);
        require!(g, node, fits, "{operands} operands don't fit {arguments} inputs for {count} replicas");
        Ok(Self { region, count, replicated_inputs })
    }

    /// The operands for each argument: one for each replica, or one for all.
    pub fn inputs<'v>(&self, operands: &'v [Value]) -> impl Iterator<Item = &'v [Value]> + use<'v> {
        let (replicated, packed) = operands.split_at(self.replicated_inputs * self.count);
        replicated.chunks(self.count).chain(packed.chunks(1))
    }

    /// What the arguments are in one replica.
    fn arguments(&self, operands: &[Value], replica: usize) -> Vec<Value> {
        self.inputs(operands).map(|input| input[replica % input.len()]).collect()
    }
}

/// Each alias of a `tf_device.replicate`, with the device that it means in each replica.
pub(crate) fn devices(g: &Graph, node: Node) -> Result<Vec<(Name, Vec<Name>)>> {
    let listed = |(alias, list): &(Name, Attr)| {
        let devices = Vec::from_attr(list).ok_or_else(|| fault(g, node, format!("`{alias}` must list devices")))?;
        Ok((alias.clone(), devices))
    };
    optional::<Attrs>(g, node, "devices").unwrap_or_default().iter().map(listed).collect()
}
