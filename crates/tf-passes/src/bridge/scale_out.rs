//! Makes of a graph for N replicas the program of one, which XLA runs on N devices.

use itertools::Itertools;
use litemill_ir::{
    Attr, AttrValue, Builder, DType, Definition, Error, Graph, Node, Result, Tensor, Type, Value, Values,
};
use litemill_mlir::NUM_REPLICAS;
use rustc_hash::FxHashSet;

use super::collective::{Collective, Exchange, mean};
use super::{METADATA, Replicate, simulate};
use crate::effects::{Effects, State, erase_unused, variable_of};
use crate::functions::{self, End, Signature};
use crate::ops::*;
use crate::{resources, shapes};

/// Whether `g` is marked for replicas, or has them already.
pub fn is_replicated(g: &Graph) -> bool {
    crate::has_operators(g, &[METADATA, REPLICATE])
}

/// Leaves the one entry with a replica's inputs and outputs, and with `collective` operators.
///
/// A variable that is written, mirrored or without a value becomes an input, and if written also an output.
pub fn scale_out(g: &mut Graph) -> Result<()> {
    // Those of a signature that was left out may be replicated too.
    functions::drop_orphans(g, &g.functions().iter().map(|function| function.name.clone()).collect());
    super::cluster_without_variables(g)?;
    simulate::open_devices(g)?;
    shapes::fold(g)?;
    let (mut entries, replicates) = (Signature::of_entries(g)?, all_named(g, &[REPLICATE]));
    let (Some(mut signature), true) = (entries.pop(), entries.is_empty()) else {
        return Err(Error::new("a replicated model must have one signature").help("choose it with `--signature`"));
    };
    let (mut count, mut mirrored) = (1, FxHashSet::default());
    if let Some(&node) = replicates.last() {
        let is_sole = replicates.len() == 1 && g.parent(node) == Some(signature.body);
        require!(g, node, is_sole, "a model must have one replicated computation, outside any branch or loop");
        let replicate = Replicate::of(g, node)?;
        for host in body(g, signature.body).into_iter().filter(|&host| host != node && !g.results(host).is_empty()) {
            require!(
                g,
                host,
                !Effects::of(g, host).may_vary(),
                "it runs once for all replicas, which can't each repeat it"
            );
        }
        keep_one_output(g, &mut signature, node, &replicate)?;
        keep_one_input(g, &mut signature, node, &replicate, &mut mirrored)?;
        count = replicate.count;
    }
    signature.store(g)?;
    g.all_nodes().into_iter().try_for_each(|node| rewrite_collective(g, node, count))?;
    erase_unused(g)?;
    resources::promote_chosen(g, |g, node| {
        let has_value = matches!(variable_of(g, node), State::Named(name) if g.variable(&name).is_ok_and(|it| it.initial.is_some()));
        !has_value || mirrored.contains(&node) || resources::is_written(g, g.results(node)[0])
    })?;
    g.set_attributes(g.attributes().with(NUM_REPLICAS, count.to_attr()));
    Ok(())
}

/// Keeps the first output for each value that the replicas yield, which is then each replica's own.
fn keep_one_output(g: &mut Graph, signature: &mut Signature, node: Node, replicate: &Replicate) -> Result<()> {
    let (end, mut seen) = (end(g, signature.body), FxHashSet::default());
    let outputs: Values = g.operands(end).iter().map(|&output| without_identities(g, output)).collect();
    let is_kept = |&output: &Value| match g.definition(output) {
        Definition::Result(source, slot) if source == node => seen.insert(slot / replicate.count),
        _ => true,
    };
    let kept = outputs.iter().map(is_kept).collect_vec();
    g.set_operands(end, &outputs);
    g.keep_operands(end, &kept);
    retain(&mut signature.outputs, &kept);
    erase_unused(g)?;
    // TensorFlow's bridge assigns the first replica's result to a shared variable.
    let is_own = |slot: usize, user| user == end || slot.is_multiple_of(replicate.count) && name(g, user) == ASSIGN;
    let uses =
        g.results(node).iter().enumerate().flat_map(|(slot, &it)| g.uses(it).iter().map(move |it| (slot, it.node)));
    match uses.filter(|&(slot, user)| !is_own(slot, user)).map(|(_, user)| user).min() {
        Some(user) => Err(fault(g, user, "it uses a replica's result on the host, which no replica can do")
            .help("name the replicas' own results with `--outputs`")),
        None => Ok(()),
    }
}

fn retain(ends: &mut Vec<End>, kept: &[bool]) {
    *ends = std::mem::take(ends).into_iter().zip(kept).filter(|(_, is_kept)| **is_kept).map(|(end, _)| end).collect();
}

/// Puts the body of `node` in its place. Of inputs that differ by replica, the first replica's stands for all.
fn keep_one_input(
    g: &mut Graph,
    signature: &mut Signature,
    node: Node,
    replicate: &Replicate,
    mirrored: &mut FxHashSet<Node>,
) -> Result<()> {
    let operands: Values = g.operands(node).iter().map(|&operand| without_identities(g, operand)).collect();
    g.set_operands(node, &operands);
    erase_unused(g)?;
    let mut dropped = FxHashSet::<Value>::default();
    for (inputs, argument) in replicate.inputs(&operands).zip(Values::from(g.arguments(replicate.region))) {
        let is_own = |&input: &Value| {
            let is_source = g.node_of(input).is_none() || made_by(g, input, &[HANDLE]).is_some();
            is_source && g.uses(input).len() == 1 && type_of(g, input) == type_of(g, inputs[0])
        };
        let is_separate = inputs.iter().all(is_own) && inputs.iter().map(|&it| g.node_of(it).is_some()).all_equal();
        let own = if inputs.iter().all_equal() {
            inputs[0]
        } else if is_separate {
            mirrored.extend(g.node_of(inputs[0]));
            dropped.extend(&inputs[1..]);
            inputs[0]
        } else {
            require!(g, node, !is_resource(g, argument), "the copies of a mirrored variable may have no other use");
            choose_by_replica(&mut Builder::before(g, node), inputs)
        };
        g.replace_uses(argument, own);
    }
    let results = splice(g, replicate.region, node);
    replace(g, node, &results.into_iter().flat_map(|result| vec![result; replicate.count]).collect_vec());
    let kept = g.arguments(signature.body).iter().map(|argument| !dropped.contains(argument)).collect_vec();
    g.keep_arguments(signature.body, &kept);
    retain(&mut signature.inputs, &kept);
    Ok(())
}

/// The current replica's one of `inputs`, all of which every replica computes.
fn choose_by_replica(b: &mut Builder, inputs: &[Value]) -> Value {
    let (ty, axis) = (unranked(b, inputs[0]), constant(b, Tensor::scalar(0i32)));
    let replica = add_one(b, op("tf.XlaReplicaId", []), &[], Type::scalar(DType::I32));
    let all = add_one(b, op("tf.Pack", []), inputs, ty.clone());
    add_one(b, op("tf.GatherV2", []), &[all, replica, axis], ty)
}

/// Spells an operator that involves other replicas with the `collective` ones, whose results are like their operands.
fn rewrite_collective(g: &mut Graph, node: Node, count: usize) -> Result<()> {
    let pure =
        |name, attributes: Vec<(&str, Attr)>| litemill_ir::ops::Foreign { has_effect: false, ..op(name, attributes) };
    if name(g, node) == "tf.XlaReplicaId" {
        g.set_foreign(node, pure("collective.replica_id", Vec::new()));
    }
    let Some(Collective { exchange, rows }) = Collective::of(g, node, count)? else { return Ok(()) };
    let (x, size) = (g.operands(node)[0], rows.first().map_or(0, Vec::len));
    let (ty, groups) = (unranked(g, x), ("groups", rows.to_attr()));
    let b = &mut Builder::before(g, node);
    let result = match exchange {
        Exchange::Permute => add_one(b, pure("collective.permute", vec![groups]), &[x], ty),
        Exchange::Reduce { combine, is_mean } => {
            let all = add_one(b, pure("collective.all_reduce", vec![groups, ("combine", text(&combine))]), &[x], ty);
            if is_mean { mean(b, all, size)? } else { all }
        }
        Exchange::AllToAll { split: cut, concat: joined } => {
            let parts = split(b, x, cut, size);
            let stacked = add_one(b, op("tf.Pack", []), &parts, ty.clone());
            let swapped = add_one(b, pure("collective.all_to_all", vec![groups]), &[stacked], ty.clone());
            let parts = add(b, op("tf.Unpack", []), &[swapped], vec![ty; size]);
            concat(b, &parts, joined)
        }
    };
    replace(g, node, &[result]);
    Ok(())
}
