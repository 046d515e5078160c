//! The indexing operators that have a core operator of their own.

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("Gather", "GATHER", |cx| cx.direct(Gather { axis: 0, batch_dims: 0 })),
    op("GatherV2", "GATHER", gather),
    op("GatherNd", "GATHER_ND", |cx| {
        check_index_policy(cx)?;
        cx.direct(GatherNd {})
    })
    .limits("indices out of range are an error"),
    op("ScatterNd", "SCATTER_ND", |cx| {
        check_index_policy(cx)?;
        cx.direct(ScatterNd {})
    })
    .limits("indices out of range are an error"),
    op("OneHot", "ONE_HOT", |cx| {
        let [indices, ..] = cx.take::<4>()?;
        let axis = cx.axis_of(indices, cx.attr_or("axis", -1)?, 1)?;
        cx.direct(OneHot { axis })
    }),
    op("Where", "WHERE", |cx| cx.direct(NonZero {})),
    op_many("TopK TopKV2", "TOPK_V2", top_k),
];

/// Refuses a node that asks for indices out of range to be skipped.
pub(super) fn check_index_policy(cx: &Cx) -> Result<()> {
    ensure!(&*cx.text_or("bad_indices_policy", "")? != "IGNORE", "LiteRT can't ignore indices that are out of range");
    Ok(())
}

fn gather(cx: &mut Cx) -> Result<Value> {
    let [x, indices, axis] = cx.take()?;
    let batch_dims = match cx.attr_or("batch_dims", 0)? {
        count @ 0.. => count as usize,
        from_end => cx.axis_of(indices, from_end, 0)?,
    };
    // An axis among the batch axes is no valid branch for an axis given at run time.
    let lowest = if cx.is_const(axis) { 0 } else { batch_dims };
    cx.one_along_axis(x, axis, |b, axis| b.apply(Gather { axis: axis.max(lowest), batch_dims }, &[x, indices]))
}

fn top_k(cx: &mut Cx) -> Result<Values> {
    let ([x], rest) = cx.take_first()?;
    let k = match rest.first() {
        Some(&k) => k.cast(DType::I32),
        None => cx.attr::<usize>("k")?.into(),
    };
    let k = cx.emit(k)?;
    let [values, indices] = cx.apply_n(TopK {}, &[x, k])?;
    Ok([values, cx.cast_to_attr(indices, "index_type", DType::I32)?].into_iter().collect())
}
