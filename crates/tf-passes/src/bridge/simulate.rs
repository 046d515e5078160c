//! Does the work of all devices on one, so that the device forms can be evaluated.

use itertools::Itertools;
use litemill_ir::{Builder, Copier, Graph, Node, Result, Tensor, Translate, Value, Values};

use super::collective::{Collective, Exchange, mean};
use super::{METADATA, ORDINAL, Replicate, partitions, rejoin};
use crate::ops::*;

/// Leaves no `tf_device` operator, and no replication.
pub(crate) fn run_on_one_device(g: &mut Graph) -> Result<()> {
    if !crate::has_operators(g, &["tf_device.", "tf.TPU"]) {
        return Ok(());
    }
    if !all_named(g, &[METADATA, CLUSTER]).is_empty() {
        super::cluster_without_variables(g)?;
    }
    open_devices(g)?;
    all_named(g, &[REPLICATE]).into_iter().rev().try_for_each(|node| unroll(g, node))
}

/// Leaves the operators of clusters and launches where those stood.
pub(super) fn open_devices(g: &mut Graph) -> Result<()> {
    crate::functions::inline(g)?;
    all_named(g, &[CLUSTER, LAUNCH]).into_iter().for_each(|node| dissolve(g, node));
    all_named(g, &[PARALLEL]).into_iter().rev().try_for_each(|node| rejoin::rejoin(g, node))?;
    g.verify()?;
    for copy in all_named(g, &["tf.TPUCopyWithDynamicShape"]) {
        require!(g, copy, g.operands(copy).len() >= g.results(copy).len(), "it needs an operand for each result");
        replace(g, copy, &Values::from(g.operands(copy)));
    }
    partitions::on_one_device(g)
}

/// Copies each operator for all replicas before the next, so that a collective finds the values of all.
fn unroll(g: &mut Graph, node: Node) -> Result<()> {
    let (replicate, operands) = (Replicate::of(g, node)?, Values::from(g.operands(node)));
    let mut replicas = (0..replicate.count).map(|_| Copier::default()).collect_vec();
    for (replica, copier) in replicas.iter_mut().enumerate() {
        copier.mapping().insert_all(g.arguments(replicate.region), &replicate.arguments(&operands, replica));
    }
    let b = &mut Builder::before(g, node);
    for inner in body(b, replicate.region) {
        crate::functions::check_growth(b)?;
        b.set_origin(b.origin(inner).clone());
        let (given, results) = (Values::from(b.operands(inner)), Values::from(b.results(inner)));
        let exchanged = match Collective::of(b, inner, replicate.count)? {
            Some(collective) => {
                let values = replicas.iter_mut().map(|copier| copier.mapping().get(given[0])).collect_vec();
                Some(exchange(b, &collective, &values)?)
            }
            None => None,
        };
        // The first replica goes last, since what it writes to a shared variable is what stays.
        for (replica, copier) in replicas.iter_mut().enumerate().rev() {
            let operands = copier.mapping().get_all(&given);
            let copies = match (&exchanged, name(b, inner)) {
                (Some(values), _) => values[replica..=replica].into(),
                (_, "tf.XlaReplicaId") => [constant(b, Tensor::scalar(replica as i32))][..].into(),
                (_, ORDINAL) => [constant(b, Tensor::scalar(replica as i64))][..].into(),
                _ => copier.copy(b, inner, &operands)?,
            };
            copier.mapping().insert_all(&results, &copies);
        }
    }
    let yielded = replicas.iter_mut().map(|copier| copier.mapping().get_all(g.yielded(replicate.region))).collect_vec();
    let by_value = (0..yielded[0].len()).cartesian_product(&yielded);
    replace(g, node, &by_value.map(|(slot, replica)| replica[slot]).collect_vec());
    Ok(())
}

/// What each replica gets, given the `values` of all.
fn exchange(b: &mut Builder, collective: &Collective, values: &[Value]) -> Result<Vec<Value>> {
    let (mut results, ty) = (values.to_vec(), unranked(b, values[0]));
    if let Exchange::Permute = collective.exchange {
        results = values.iter().map(|&value| add_one(b, op("tf.ZerosLike", []), &[value], ty.clone())).collect();
    }
    for row in &collective.rows {
        match &collective.exchange {
            Exchange::Permute => results[row[1]] = values[row[0]],
            Exchange::Reduce { combine, is_mean } => {
                let kind = format!(
                    "tf.{combine}{}",
                    if combine.starts_with("Mi") || combine.starts_with("Ma") { "imum" } else { "" }
                );
                let combine = |x, &replica: &usize| add_one(b, op(&kind, []), &[x, values[replica]], ty.clone());
                let all = row[1..].iter().fold(values[row[0]], combine);
                let all = if *is_mean { mean(b, all, row.len())? } else { all };
                row.iter().for_each(|&replica| results[replica] = all);
            }
            &Exchange::AllToAll { split: cut, concat: joined } => {
                let parts = row.iter().map(|&replica| split(b, values[replica], cut, row.len())).collect_vec();
                for (at, &replica) in row.iter().enumerate() {
                    results[replica] = concat(b, &parts.iter().map(|parts| parts[at]).collect_vec(), joined);
                }
            }
        }
    }
    Ok(results)
}
