//! The passes on TensorFlow's dialects, under TensorFlow's names where they do the same job.

use litemill_ir::{Graph, Result};
use litemill_tf_passes::bridge::{self, clusters, host, partitions, replicas};
use litemill_tf_passes::{control, dataset, decompose, executor, functions, resources, shapes, tfg};

use crate::registry::{Pass, Work};

const fn pass(name: &'static str, run: fn(&mut Graph) -> Result<()>, summary: &'static str) -> Pass {
    Pass { name, summary, options: &[], work: Work::TensorFlow(run) }
}

/// Passes on graphs for any device.
pub(crate) const GRAPH_PASSES: &[Pass] = &[
    pass("tfe-legalize-tfg", tfg::to_executor, "Turns TFG graphs and functions into executor graphs"),
    pass("tf-executor-to-tfg", tfg::from_executor, "Turns each function into a TFG one, with a node for each operator"),
    pass("tf-executor-island-coarsening", executor::coarsen, "Merges the islands that always run together"),
    pass("tf-executor-break-up-islands", executor::split, "Splits islands, with control edges from side effects"),
    pass("tf-executor-split-into-island-per-op", executor::split, "The same as `tf-executor-break-up-islands`"),
    pass("tf-executor-graph-pruning", executor::prune, "Erases the islands that no fetch depends on"),
    pass(
        "tf-executor-to-functional-conversion",
        executor::to_functional,
        "Replaces graphs with their operators, and Switch and Merge with branches and loops",
    ),
    pass("tf-functional-to-executor-conversion", executor::from_functional, "Wraps each function in one island"),
    pass("tf-functional-control-flow-to-regions", control::to_regions, "Gives If, Case and While regions"),
    pass("tf-region-control-flow-to-functional", control::to_functional, "Moves their regions into functions"),
    pass("tf-merge-control-flow", control::merge_branches, "Merges the IfRegions that share a condition"),
    pass("tf-inline", functions::inline, "Inlines TensorFlow's calls, and hands on their device marks"),
    pass("tf-shape-inference", shapes::infer, "Refines the types of tf operators, through calls, branches and loops"),
    pass("tf-fold", shapes::fold, "Folds constant tf operators and branches, and erases unused ones"),
    pass("tf-standard-pipeline", standard, "Leaves plain tf operators, inlined, folded and with inferred shapes"),
    pass(
        "tf-device-decompose-resource-ops",
        decompose::decompose,
        "Rewrites as reads and assignments: AssignAdd, AssignSub, VariableShape, gathers, scatters but Mul and Div, \
         and the dense steps of gradient descent, momentum, Adagrad, Adadelta, RMSProp, Adam, AdaMax, FTRL and the \
         proximal optimisers",
    ),
    pass("tf-resource-op-lifting", resources::lift, "Reads a cluster's variables before it, and assigns them after it"),
    pass("tf-promote-resources-to-args", resources::promote, "Makes an entry's variables arguments and results"),
    pass("tf-decompose-reduce-dataset", dataset::reduce_to_loop, "Turns ReduceDataset into a loop over an iterator"),
    pass("tf-flatten", litemill_tf_passes::flatten, "Brings TensorFlow's dialects to the form that `lower-tf` takes"),
];

/// Passes on graphs that are marked for replicas.
pub(crate) const BRIDGE_PASSES: &[Pass] = &[
    pass("tf-tpu-cluster-formation", clusters::form, "Makes clusters and tf_device.replicate of replication marks"),
    pass(
        "tf-tpu-reorder-replicate-partitioned-inputs",
        partitions::reorder_inputs,
        "Turns a replicated input of partitioned ones into a partitioned input of replicated ones",
    ),
    pass("tf-tpu-resource-partition", partitions::partition_variables, "Reads and assigns variables part by part"),
    pass("tf-extract-outside-compilation", host::extract_outside_compilation, "Moves marked operators to the host"),
    pass(
        "tf-extract-tpu-copy-with-dynamic-shape-op",
        host::extract_host_copies,
        "Moves a copy to the device out of the host's launch",
    ),
    pass(
        "tf-replicated-clustering-bridge-v2",
        bridge::cluster_for_devices,
        "Forms clusters, lifts and partitions their variables, infers shapes, and extracts outside compilation",
    ),
    pass("tf-replicate-to-island", replicas::to_islands, "Gives each replica an island, and its own devices"),
    pass("tf-replica-id-to-device-ordinal", replicas::set_device_ordinals, "Sets device ordinals from `tf.devices`"),
    pass("tf-scale-out", bridge::scale_out, "Leaves one replica's program, as `--to stablehlo` does first"),
];

fn standard(graph: &mut Graph) -> Result<()> {
    [executor::prune, functions::inline, shapes::fold, shapes::infer].iter().try_for_each(|pass| pass(graph))
}
