//! The operators through which replicas exchange values, as the device bridge leaves them.

use litemill_ir::rewrite::{Edit, replace};

use super::prelude::*;

/// What the operator does, if it is a collective.
pub(super) fn kind(op: &Foreign) -> Option<&str> {
    op.name.strip_prefix("collective.")
}

pub(super) fn collective_to_stablehlo(g: &Graph, root: Value) -> Option<Edit> {
    let (op, operands) = g.def::<Foreign>(root)?;
    let (kind, attributes, ty) = (kind(op)?.to_owned(), op.attributes.clone(), g.ty(root).clone());
    replace(move |b| {
        if kind == "replica_id" {
            let id = hlo(b, "replica_id", &[], attrs![], &Type::scalar(DType::U32))?;
            return b.cast(id, ty.dtype);
        }
        let groups: Vec<Vec<usize>> = attributes.required("groups")?;
        match &*kind {
            "permute" => hlo(b, "collective_permute", &operands, attrs![source_target_pairs: groups], &ty),
            "all_to_all" => {
                let (axis, count) = (0usize, groups.first().map_or(0, Vec::len));
                let attributes =
                    attrs![split_dimension: axis, concat_dimension: axis, split_count: count, replica_groups: groups];
                hlo(b, "all_to_all", &operands, attributes, &ty)
            }
            _ => {
                let reduction = match &*attributes.required::<Name>("combine")? {
                    "Mul" => Reduction::Prod,
                    "Min" => Reduction::Min,
                    "Max" => Reduction::Max,
                    _ => Reduction::Sum,
                };
                hlo_reducing(b, "all_reduce", reduction, &operands, attrs![replica_groups: groups], &ty)
            }
        }
    })
}
