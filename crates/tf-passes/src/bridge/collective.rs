//! The operators through which replicas exchange values.

use itertools::Itertools;
use litemill_ir::{Builder, Graph, Name, Node, Result, Tensor, Value};

use crate::ops::*;

pub(crate) fn is_collective(name: &str) -> bool {
    matches!(name, "tf.CrossReplicaSum" | "tf.XlaAllReduce" | "tf.AllToAll" | "tf.CollectivePermute")
}

pub(super) enum Exchange {
    /// Each replica gets its group's values combined by `Add`, `Mul`, `Min` or `Max`, and perhaps averaged.
    Reduce { combine: Name, is_mean: bool },
    /// Each replica cuts its value along `split`, and joins the parts meant for it along `concat`.
    AllToAll { split: i32, concat: i32 },
    /// The rows are pairs of a source and a target. A replica that is no target gets zeros.
    Permute,
}

pub(super) struct Collective {
    pub exchange: Exchange,
    /// Groups of replicas, all of one size.
    pub rows: Vec<Vec<usize>>,
}

impl Collective {
    /// What `node` does among `count` replicas, if it is a collective.
    pub fn of(g: &Graph, node: Node, count: usize) -> Result<Option<Self>> {
        let axis = |key| attr::<i64>(g, node, key).map(|axis| axis.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        let exchange = match name(g, node) {
            "tf.CrossReplicaSum" => Exchange::Reduce { combine: "Add".into(), is_mean: false },
            "tf.XlaAllReduce" => match &*attr::<Name>(g, node, "reduce_op")? {
                "Mean" => Exchange::Reduce { combine: "Add".into(), is_mean: true },
                known @ ("Add" | "Mul" | "Min" | "Max") => Exchange::Reduce { combine: known.into(), is_mean: false },
                other => return Err(fault(g, node, format!("there is no reduction `{other}`"))),
            },
            "tf.AllToAll" => Exchange::AllToAll { split: axis("split_dimension")?, concat: axis("concat_dimension")? },
            "tf.CollectivePermute" => Exchange::Permute,
            _ => return Ok(None),
        };
        let Some(table) = constant_of(g, g.operands(node)[1]).filter(|table| table.rank() == 2) else {
            return Err(fault(g, node, "its replicas must be given by a constant matrix"));
        };
        let ids = table.to_i64s()?.into_iter().map(|id| usize::try_from(id).unwrap_or(count)).collect_vec();
        let mut rows = ids.chunks(table.shape()[1].max(1)).map(<[usize]>::to_vec).collect_vec();
        if let Exchange::Permute = exchange {
            let are_pairs = table.shape()[1] == 2 && (0..2).all(|side| rows.iter().map(|pair| pair[side]).all_unique());
            let fits = are_pairs && ids.iter().all(|&id| id < count);
            require!(g, node, fits, "its pairs must name each of {count} replicas at most once as a source or target");
        } else if rows.is_empty() {
            rows.push((0..count).collect());
        } else {
            require!(
                g,
                node,
                ids.into_iter().sorted().eq(0..count),
                "its groups must hold each of {count} replicas once"
            );
        }
        let parts = optional::<usize>(g, node, "split_count");
        require!(
            g,
            node,
            parts.is_none_or(|parts| rows.iter().all(|row| row.len() == parts)),
            "`split_count` must be the size of a group"
        );
        Ok(Some(Self { exchange, rows }))
    }
}

/// `sum` divided by the number of its terms.
pub(super) fn mean(b: &mut Builder, sum: Value, count: usize) -> Result<Value> {
    let (count, ty) = (Tensor::from_f64s(b.dtype(sum), &[], [count as f64])?, type_of(b, sum));
    let count = constant(b, count);
    Ok(add_one(b, op("tf.Div", []), &[sum, count], ty))
}
