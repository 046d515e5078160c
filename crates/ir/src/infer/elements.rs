//! Follows sizes through the small integer tensors that graphs compute shapes with.

use std::sync::Arc;

use super::MAX_TRACKED_ELEMENTS;
use crate::ops::*;
use crate::{DType, Dim, Dims, Graph, Shape, Tensor, Type, Value, eval};

/// The elements of each result, if anything is known of them that folding would not tell.
pub(super) fn of_results(g: &Graph, op: &Op, operands: &[Value], types: &[Type]) -> Option<Vec<Arc<[Dim]>>> {
    let dtype = types.first()?.dtype;
    let is_small = |ty: &Type| ty.is_tensor() && ty.shape.element_count().is_some_and(|n| n <= MAX_TRACKED_ELEMENTS);
    if !matches!(dtype, DType::I32 | DType::I64 | DType::Bool)
        || !types.iter().all(is_small)
        || (op.kind() != OpKind::ShapeOf && operands.iter().all(|&operand| g.is_const(operand)))
    {
        return None;
    }
    let results = match data_operands(op, operands.len()) {
        Some(data) => moved(g, op, operands, data)?,
        None => vec![computed(g, op, operands, &types[0])?],
    };
    // What would wrap at run time is not what was computed here.
    let (least, greatest) = dtype.integer_range().unwrap_or((0, 1));
    let in_range =
        |dim: Dim| if dim.fixed().is_none_or(|n| (least..=greatest).contains(&n.into())) { dim } else { Dim::Unknown };
    let is_informative = results.iter().flatten().any(Dim::is_known) || results.iter().all(Dims::is_empty);
    is_informative.then(|| results.into_iter().map(|elements| elements.into_iter().map(in_range).collect()).collect())
}

/// The operands whose elements `op` only moves.
fn data_operands(op: &Op, count: usize) -> Option<std::ops::Range<usize>> {
    use OpKind::*;
    match op.kind() {
        Reshape | ExpandDims | Squeeze | Transpose | Broadcast | Tile | Split | Slice | DynamicSlice | Reverse => {
            Some(0..1)
        }
        Gather | GatherNd => Some(0..1),
        UpdateSlice => Some(0..2),
        Select => Some(1..3),
        Concat | Pack => Some(0..count),
        _ => None,
    }
}

/// Runs the operator's own kernel on the elements' positions.
fn moved(g: &Graph, op: &Op, operands: &[Value], data: std::ops::Range<usize>) -> Option<Vec<Dims>> {
    let mut pool = Vec::new();
    let mut argument = |(slot, &operand): (usize, &Value)| {
        if !data.contains(&slot) {
            return g.constant(operand).cloned();
        }
        let start = pool.len() as i32;
        pool.extend(g.elements(operand)?);
        Tensor::new(&g.sizes(operand)?, (start..pool.len() as i32).collect()).ok()
    };
    let arguments: Vec<Tensor> = operands.iter().enumerate().map(&mut argument).collect::<Option<_>>()?;
    let elements =
        |positions: &Tensor| positions.to_i64s().ok()?.iter().map(|&at| pool.get(at as usize).cloned()).collect();
    eval::apply(op, &arguments).ok()?.iter().map(elements).collect()
}

fn computed(g: &Graph, op: &Op, operands: &[Value], result: &Type) -> Option<Dims> {
    let x = *operands.first()?;
    let count = result.shape.element_count()?;
    let pairwise = |combine: &dyn Fn(&Dim, &Dim) -> Option<Dim>| {
        let spread = |operand| g.elements(operand).filter(|elements| elements.len() == count || elements.len() == 1);
        let (a, b) = (spread(x)?, spread(operands[1])?);
        Some(
            a.iter()
                .cycle()
                .zip(b.iter().cycle())
                .take(count)
                .map(|(a, b)| combine(a, b).unwrap_or(Dim::Unknown))
                .collect(),
        )
    };
    match op {
        Op::ShapeOf(_) => g.dims(x).map(Dims::from),
        Op::ListLen(_) => Some([g.ty(x).length()?.clone()].into_iter().collect()),
        Op::Cast(_) if result.dtype != DType::Bool => g.elements(x),
        Op::Unary(Unary { function: UnaryFn::Neg }) => Some(g.elements(x)?.iter().map(|dim| -dim).collect()),
        Op::Binary(Binary { function, activation: Activation::None }) => pairwise(&|a, b| arithmetic(*function, a, b)),
        Op::Compare(Compare { comparison }) => {
            pairwise(&|a, b| compare(*comparison, a, b).map(|holds| i64::from(holds).into()))
        }
        Op::Reduce(Reduce { reduction, .. }) if count == 1 => {
            let elements = g.elements(x)?;
            let total = match reduction {
                Reduction::Sum => elements.iter().fold(Dim::ZERO, |sum, dim| sum + dim),
                Reduction::Prod => Dim::product(&elements),
                _ => return None,
            };
            Some([total].into_iter().collect())
        }
        Op::BroadcastShapes(_) => {
            Shape::Ranked(g.elements(x)?).broadcast(&Shape::Ranked(g.elements(operands[1])?))?.dims().map(Dims::from)
        }
        _ => None,
    }
}

fn arithmetic(function: BinaryFn, a: &Dim, b: &Dim) -> Option<Dim> {
    Some(match function {
        BinaryFn::Add => a + b,
        BinaryFn::Sub => a - b,
        BinaryFn::Mul => a * b,
        BinaryFn::Min => a.minimum(b),
        BinaryFn::Max => a.maximum(b),
        BinaryFn::FloorDiv => a.exact_div(b).or_else(|| Some(a.floor_div(b.fixed()?)))?,
        BinaryFn::FloorMod => a - a.floor_div(b.fixed()?) * b,
        BinaryFn::Div => a.exact_div(b).or_else(|| Some(a.floor_div(b.fixed().filter(|_| a.is_non_negative())?)))?,
        _ => return None,
    })
}

fn compare(comparison: Comparison, a: &Dim, b: &Dim) -> Option<bool> {
    let at_least = |a: &Dim, b: &Dim| {
        let difference = a - b;
        if difference.is_non_negative() { Some(true) } else { (-&difference - 1).is_non_negative().then_some(false) }
    };
    let equal = || match (at_least(a, b), at_least(b, a)) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (one_way, other_way) => one_way.and(other_way),
    };
    match comparison {
        Comparison::Ge => at_least(a, b),
        Comparison::Le => at_least(b, a),
        Comparison::Lt => at_least(a, b).map(|holds| !holds),
        Comparison::Gt => at_least(b, a).map(|holds| !holds),
        Comparison::Eq => equal(),
        Comparison::Ne => equal().map(|holds| !holds),
    }
}
