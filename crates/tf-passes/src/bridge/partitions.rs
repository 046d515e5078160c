//! Tensors and variables that are split over the cores of one replica.

use itertools::Itertools;
use litemill_ir::tensor::Bytes;
use litemill_ir::{Attr, Builder, Error, Graph, Node, Result, Shape, Type, Value, Values};

use super::{MAX_REPLICAS, REPLICATED_INPUT};
use crate::ops::*;
use crate::resources::contents_type;

pub(super) const PARTITIONED_INPUTS: [&str; 2] = ["tf.TPUPartitionedInput", "tf.TPUPartitionedInputV2"];
const PARTITIONED_OUTPUTS: [&str; 2] = ["tf.TPUPartitionedOutput", "tf.TPUPartitionedOutputV2"];

/// Each axis that `node` cuts, with its number of parts. With none, every core has the whole tensor.
fn cuts(g: &Graph, node: Node) -> Result<Vec<(i32, usize)>> {
    let parts = g.operands(node).len().max(g.results(node).len());
    if !name(g, node).ends_with("V2") {
        let axis = optional::<i64>(g, node, "partition_dim").unwrap_or(0);
        return Ok(i32::try_from(axis).ok().filter(|&axis| axis >= 0).map(|axis| (axis, parts)).into_iter().collect());
    }
    let counts: Vec<usize> = attr(g, node, "partition_dims")?;
    let total = counts.iter().fold(1usize, |total, &count| total.saturating_mul(count));
    let fits = counts.is_empty() || total == parts || flag(g, node, "is_packed") && (1..=MAX_REPLICAS).contains(&total);
    require!(g, node, fits, "`partition_dims` makes {total} parts, but it has {parts}");
    Ok((0..).zip(counts).filter(|&(_, count)| count > 1).collect())
}

/// Turns a replicated input of partitioned ones into a partitioned input of replicated ones.
pub fn reorder_inputs(g: &mut Graph) -> Result<()> {
    for node in all_named(g, &[REPLICATED_INPUT]) {
        let sources = g.operands(node).iter().filter_map(|&it| made_by(g, it, &PARTITIONED_INPUTS)).collect_vec();
        let Some(&first) = sources.first() else { continue };
        require!(g, node, sources.len() == g.operands(node).len(), "all of its inputs must be partitioned, or none");
        let layout =
            |it| Ok::<_, Error>((g.operands(it).len(), cuts(g, it)?, optional::<Bytes>(g, it, "_XlaSharding")));
        for &source in &sources {
            require!(g, source, layout(source)? == layout(first)?, "it is not partitioned as the other replicas' are");
        }
        let replicated = op_with(REPLICATED_INPUT, attrs(g, node).without(&["_output_shapes"]));
        let (partitioned, ty) = (op_with(name(g, first), attrs(g, first)), type_of(g, g.results(node)[0]));
        let b = &mut Builder::before(g, node);
        let mut cores = Vec::new();
        for core in 0..b.operands(first).len() {
            let inputs = sources.iter().map(|&source| b.operands(source)[core]).collect_vec();
            let ty = type_of(b, inputs[0]);
            cores.push(add_one(b, replicated.clone(), &inputs, ty));
        }
        let whole = add_one(b, partitioned, &cores, ty);
        replace(g, node, &[whole]);
        sources.into_iter().unique().for_each(|source| erase_if_unused(g, source));
    }
    Ok(())
}

fn erase_if_unused(g: &mut Graph, node: Node) {
    if g.uses(g.results(node)[0]).is_empty() {
        g.erase(node);
    }
}

/// Reads and assigns a partitioned variable part by part.
pub fn partition_variables(g: &mut Graph) -> Result<()> {
    for node in all_named(g, &PARTITIONED_INPUTS) {
        let (handles, whole) = (Values::from(g.operands(node)), g.results(node)[0]);
        let Some(contents) = contents_type(g, whole) else { continue };
        let open = Type { shape: Shape::Unranked, ..contents };
        let types = handles.iter().map(|&handle| declared_contents(g.ty(handle)).unwrap_or(open.clone())).collect_vec();
        let (own, is_whole) = (attrs(g, node).without(&["T", "N", "_output_shapes"]), cuts(g, node)?.is_empty());
        let (input, output) = (op_with(name(g, node), own.clone()), name(g, node).replace("Input", "Output"));
        for user in g.uses(whole).iter().map(|usage| usage.node).sorted().collect_vec() {
            let b = &mut Builder::before(g, user);
            if name(b, user) == READ {
                let read = |(&handle, ty): (&Value, &Type)| add_one(b, op(READ, []), &[handle], ty.clone());
                let parts = handles.iter().zip(&types).map(read).collect_vec();
                let ty = type_of(b, b.results(user)[0]);
                let joined = add_one(b, input.clone(), &parts, ty);
                replace(g, user, &[joined]);
            } else if name(b, user) == ASSIGN {
                require!(
                    b,
                    user,
                    is_whole || !flag(b, node, "is_packed"),
                    "a packed variable that is cut can't be assigned"
                );
                let value = b.operands(user)[1];
                let attributes = own.without(&["is_packed"]).with("num_splits", Attr::Int(handles.len() as i64));
                let parts = add(b, op_with(&output, attributes), &[value], types.clone());
                handles.iter().zip(parts).for_each(|(&handle, part)| _ = add(b, op(ASSIGN, []), &[handle, part], []));
                g.erase(user);
            }
        }
        erase_if_unused(g, node);
    }
    Ok(())
}

/// Joins and cuts partitioned tensors on one device.
pub(super) fn on_one_device(g: &mut Graph) -> Result<()> {
    partition_variables(g)?;
    for node in all_named(g, &[PARTITIONED_INPUTS, PARTITIONED_OUTPUTS].concat()) {
        let (cuts, count, mut parts) = (cuts(g, node)?, g.results(node).len(), g.operands(node).to_vec());
        require!(g, node, g.ty(parts[0]).is_tensor(), "a partitioned variable may only be read and assigned");
        let b = &mut Builder::before(g, node);
        if PARTITIONED_OUTPUTS.contains(&name(b, node)) {
            for &(axis, count) in &cuts {
                parts = parts.into_iter().flat_map(|part| split(b, part, axis, count)).collect();
            }
        } else {
            parts = parts.into_iter().cycle().take(cuts.iter().map(|(_, count)| count).product()).collect();
            for &(axis, count) in cuts.iter().rev() {
                parts = parts.chunks(count).map(|row| concat(b, row, axis)).collect();
            }
        }
        replace(g, node, &parts.into_iter().cycle().take(count).collect_vec());
    }
    Ok(())
}
