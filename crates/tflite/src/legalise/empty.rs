//! Float reductions over axes that turn out to be empty at run time.
//!
//! The XNNPACK of LiteRT 1.2 then leaves a sum or a mean unwritten, and the runtime's own kernels give a finite maximum.
//! Those kernels also add up one element at a time, which loses accuracy, so the reduction stays and its result is
//! replaced.

use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Dim, Expr, Graph, Node, Region, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Follows each such reduction with a choice between its result and what it makes of nothing.
///
/// With `integer_activations` there is no number for a NaN or an infinity: a mean of nothing is zero, and an extreme is
/// the end of its range.
pub(super) fn guard_reductions(graph: &mut Graph, integer_activations: bool) -> Result<()> {
    let (mut occupied, mut conditions) = (FxHashSet::default(), FxHashMap::default());
    for node in graph.all_nodes() {
        let Some(region) = graph.parent(node) else { continue };
        occupied.extend(sliding_sizes(graph, node).into_iter().map(|size| (region, size)));
        let reduction = match reduction_of_floats(graph, node) {
            Some(Reduction::Mean) if integer_activations => Reduction::Sum,
            Some(Reduction::Max | Reduction::Min) if integer_activations => continue,
            Some(Reduction::Prod) | None => continue,
            Some(reduction) => reduction,
        };
        let axes = doubtful_axes(graph, node, region, &occupied);
        if axes.as_ref().is_none_or(|axes| !axes.is_empty()) {
            guard(graph, node, reduction, axes, &mut conditions)?;
        }
    }
    Ok(())
}

fn reduction_of_floats(g: &Graph, node: Node) -> Option<Reduction> {
    let (Op::Reduce(Reduce { reduction, .. }) | Op::DynamicReduce(DynamicReduce { reduction, .. })) = g.op(node) else {
        return None;
    };
    (g.dtype(g.operands(node)[0]) == DType::F32).then_some(*reduction)
}

/// The open sizes that a window slides over or gives. The runtime stops there if one is zero, so the pools and norms of
/// a network for images of any size need no guard.
fn sliding_sizes(g: &Graph, node: Node) -> Vec<Dim> {
    if !matches!(g.kind(node), OpKind::Conv | OpKind::ConvTranspose | OpKind::Pool) {
        return Vec::new();
    }
    let spatial = |image: Value| g.dims(image).and_then(|dims| dims.get(1..dims.len() - 1)).unwrap_or_default();
    let open = [g.operands(node)[0], g.results(node)[0]].map(spatial).into_iter();
    open.filter(|sizes| sizes.iter().any(|size| size.fixed().is_none()))
        .flat_map(|sizes| sizes.iter().cloned().chain([Dim::product(sizes)]))
        .collect()
}

/// The reduced axes that may be empty, or nothing if the rank is unknown.
fn doubtful_axes(g: &Graph, node: Node, region: Region, occupied: &FxHashSet<(Region, Dim)>) -> Option<Vec<usize>> {
    let dims = g.dims(g.operands(node)[0])?;
    let is_reduced = |axis: &usize| g.get::<Reduce>(node).is_none_or(|(reduce, _)| reduce.axes.contains(axis));
    let is_doubtful =
        |&axis: &usize| !Dim::ONE.is_at_most(&dims[axis]) && !occupied.contains(&(region, dims[axis].clone()));
    // A reduction of what is known to be empty becomes a constant.
    let is_settled = g.kind(node) == OpKind::Reduce && g.sizes(g.operands(node)[0]).is_some();
    Some((0..dims.len()).filter(|_| !is_settled).filter(is_reduced).filter(is_doubtful).collect())
}

/// `conditions` says of each count of elements that has been tested whether it is above zero.
fn guard(
    graph: &mut Graph,
    node: Node,
    reduction: Reduction,
    axes: Option<Vec<usize>>,
    conditions: &mut FxHashMap<(Region, Dim), Value>,
) -> Result<()> {
    let (x, result) = (graph.operands(node)[0], graph.results(node)[0]);
    let (uses, Some(next)) = (graph.uses(result).to_vec(), graph.next(node)) else { return Ok(()) };
    let origin = graph.origin(node).clone();
    let mut b = Builder::before(graph, next);
    b.set_origin(origin);
    // If an axis that is kept is empty, so is the result.
    let count = match axes {
        Some(axes) => b.emit(Expr::product(axes.into_iter().map(|axis| x.size(axis))))?,
        None => b.shape_of(x).and_then(|shape| b.reduce_all(Reduction::Prod, shape))?,
    };
    let has_elements = b.emit(count.greater(0))?;
    let has_elements = match b.scalar_dim(count) {
        Dim::Unknown => has_elements,
        count => *conditions.entry((b.region(), count)).or_insert(has_elements),
    };
    let of_nothing = b.neutral(reduction, DType::F32)?;
    let guarded = b.emit(has_elements.select(result, of_nothing))?;
    for usage in uses {
        graph.set_operand(usage.node, usage.slot as usize, guarded);
    }
    Ok(())
}
