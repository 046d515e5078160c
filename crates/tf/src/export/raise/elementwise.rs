//! Elementwise operators, and the sources of values.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use itertools::Itertools;

use super::prelude::*;

/// Kernels broadcast over this many runs of axes, where the axes of a run are broadcast alike.
const MAX_BROADCAST_RUNS: usize = 5;

/// Takes a fused activation out of its operator. TensorFlow fuses again as it loads the graph.
pub(super) fn split_activation(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let mut plain = op.clone();
    let (min, max) = Some(std::mem::take(plain.activation_mut()?)).filter(|it| !it.is_none())?.bounds();
    Some(cx.b.apply(plain, &cx.operands).and_then(|y| match cx.dtype(y).is_float() {
        true => cx.formula(y.clamped(min, max)),
        false => between(cx, y, min, max),
    }))
}

pub(super) fn raise(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let x = *cx.operands.first()?;
    Some(match op {
        Op::Unary(op) => unary(cx, op.function),
        Op::Binary(op) => check_broadcast(cx).and_then(|()| binary(cx, op.function)),
        Op::Compare(op) => check_broadcast(cx).and_then(|()| cx.direct(comparison(op.comparison), [])),
        Op::Select(_) => check_broadcast(cx).and_then(|()| cx.direct("SelectV2 _ T", [])),
        Op::Clamp(op) => match Activation::from_bounds(op.min.0, op.max.0) {
            Some(Activation::Relu) => cx.direct("Relu T", []),
            Some(Activation::Relu6) => cx.direct("Relu6 T", []),
            _ => between(cx, x, op.min.0, op.max.0),
        },
        Op::Cast(Cast { to: DType::Bool }) if cx.dtype(x).is_complex() => cx.formula(x.real().not_equal(0)),
        Op::Cast(_) => cx.direct("Cast SrcT -> DstT", []),
        Op::Bitcast(op) if op.to != DType::Bool && cx.dtype(x) != DType::Bool => cx.direct("Bitcast T -> type", []),
        Op::LeakyRelu(op) if (0.0..=1.0).contains(&op.alpha.0) => {
            cx.direct("LeakyRelu T", [("alpha", op.alpha.to_attr())])
        }
        // Beyond that range, the kernels that TensorFlow fuses it into take a maximum, which is something else.
        Op::LeakyRelu(op) => cx.formula(x.greater(0).select(x, x * op.alpha.0)),
        Op::Prelu(_) => cx.formula(x.greater(0).select(x, x * cx.operands[1])),
        Op::Gelu(Gelu { approximate: true }) => {
            cx.formula(x * 0.5 * ((x * (x.square() * 0.044715 + 1.0) * FRAC_2_PI.sqrt()).tanh() + 1.0))
        }
        Op::Gelu(_) => cx.formula(x * 0.5 * Expr::apply(UnaryFn::Erfc, [x * -FRAC_1_SQRT_2])),
        Op::Bucketize(op) => cx.direct("Bucketize T", [("boundaries", op.boundaries.to_attr())]),
        Op::Range(_) => range(cx),
        Op::Random(op) => {
            let form = match op.distribution {
                Distribution::Uniform => "RandomUniform T -> dtype",
                Distribution::Normal => "RandomStandardNormal T -> dtype",
            };
            cx.direct(form, seeds(op.seed, op.seed2))
        }
        Op::Multinomial(op) => {
            cx.b.cast(cx.operands[1], DType::I32)
                .and_then(|count| cx.tf("Multinomial T -> output_dtype", &[x, count], seeds(op.seed, op.seed2)))
        }
        _ => return None,
    })
}

fn seeds(seed: i64, seed2: i64) -> [(&'static str, Attr); 2] {
    [("seed", Attr::Int(seed)), ("seed2", Attr::Int(seed2))]
}

/// TensorFlow fails on a limit that lies behind the start, where the core operator gives nothing.
fn range(cx: &mut Site) -> Result<Values> {
    let [start, limit, step] = cx.take();
    let limit = match cx.splat(step) {
        Some(step) if step > 0.0 => limit.maximum(start),
        Some(_) => limit.minimum(start),
        None => step.greater(0).select(limit.maximum(start), limit.minimum(start)),
    };
    let limit = cx.emit(limit)?;
    cx.tf("Range Tidx", &[start, limit, step], [])
}

fn between(cx: &mut Site, x: Value, min: f64, max: f64) -> Result<Values> {
    let is_bound = min > f64::NEG_INFINITY && !(min < 0.0 && cx.dtype(x).is_unsigned_integer());
    let raised = if is_bound { x.maximum(min) } else { x.into() };
    cx.formula(if max < f64::INFINITY { raised.minimum(max) } else { raised })
}

fn check_broadcast(cx: &Site) -> Result<()> {
    let rank = cx.types[0].shape.rank().unwrap_or(0);
    if rank <= MAX_BROADCAST_RUNS {
        return Ok(());
    }
    let is_one = |operand: Value, from_end: usize| {
        cx.dims(operand).is_some_and(|dims| dims.iter().nth_back(from_end).is_none_or(|dim| dim.is_one()))
    };
    let patterns = (0..rank).map(|axis| cx.operands.iter().map(|&operand| is_one(operand, axis)).collect_vec());
    let runs = patterns.filter(|ones| ones.contains(&false)).dedup().count();
    ensure!(runs <= MAX_BROADCAST_RUNS, "TensorFlow broadcasts over at most {MAX_BROADCAST_RUNS} runs of axes");
    Ok(())
}

fn unary(cx: &mut Site, function: UnaryFn) -> Result<Values> {
    use UnaryFn::*;
    let [x] = cx.take();
    let dtype = cx.dtype(x);
    let form = match function {
        Abs if dtype.is_complex() => "ComplexAbs T -> Tout",
        Abs if dtype.is_unsigned_integer() => return cx.formula(x),
        Neg if dtype.is_unsigned_integer() => return cx.formula(0.0 - x),
        Sign if dtype.is_unsigned_integer() => return cx.formula(x.minimum(1)),
        Floor | Ceil | Round if dtype.is_integer() => return cx.formula(x),
        Real | Conj if !dtype.is_complex() => return cx.formula(x),
        Imag if !dtype.is_complex() => return one(cx.zeros_like(x)),
        Real => "Real T -> Tout",
        Imag => "Imag T -> Tout",
        HardSwish => return cx.formula(x * (x + 3.0).clamped(0.0, 6.0) * (1.0 / 6.0)),
        Not if dtype == DType::Bool => "LogicalNot",
        Not => "Invert T",
        // The others have TensorFlow's names.
        _ => return cx.direct(&format!("{function:?} T"), []),
    };
    cx.direct(form, [])
}

fn binary(cx: &mut Site, function: BinaryFn) -> Result<Values> {
    use BinaryFn::*;
    let [x, y] = cx.take();
    let dtype = cx.dtype(x);
    let form = match function {
        Add if is_bias(cx, x, y) => "BiasAdd T",
        Add if dtype == DType::Str => "Add T",
        Add => "AddV2 T",
        Div if !dtype.is_integer() => "RealDiv T",
        Rem if dtype.is_unsigned_integer() => "FloorMod T",
        Rem => "TruncateMod T",
        Max => "Maximum T",
        Min => "Minimum T",
        And if dtype == DType::Bool => "LogicalAnd",
        Or if dtype == DType::Bool => "LogicalOr",
        Xor if dtype == DType::Bool => "NotEqual T",
        And => "BitwiseAnd T",
        Or => "BitwiseOr T",
        Xor => "BitwiseXor T",
        ShiftLeft => "LeftShift T",
        ShiftRight => "RightShift T",
        Complex => "Complex T -> Tout",
        Sub | Mul | Div | FloorDiv | FloorMod | Pow | SquaredDifference | Atan2 => {
            return cx.direct(&format!("{function:?} T"), []);
        }
    };
    cx.direct(form, [])
}

/// TensorFlow fuses a `BiasAdd` into the layer before it, and not an `AddV2`.
fn is_bias(cx: &Site, x: Value, bias: Value) -> bool {
    let is_layer = cx.node_of(x).is_some_and(|node| matches!(cx.kind(node), OpKind::Conv | OpKind::MatMul));
    // Its constant folding swaps a bias with a constant that is added next, even one that is no vector.
    let may_fold = |&value: &Value| {
        cx.node_of(value).is_some_and(|node| cx.b.operands(node).iter().all(|&operand| cx.is_const(operand)))
            || cx.is_const(value)
    };
    let mut users = cx.uses(cx.results(cx.node)[0]).iter().map(|usage| usage.node);
    let adds_constant = |user| {
        cx.get::<Foreign>(user).is_some_and(|(op, operands)| *op.name == *"tf.AddV2" && operands.iter().any(may_fold))
    };
    is_layer
        && !users.any(adds_constant)
        && cx.dtype(x).is_float()
        && matches!((cx.dims(x), cx.sizes(bias).as_deref()), (Some([_, .., last]), Some(&[size])) if last.size() == Some(size))
}

fn comparison(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "Equal T",
        Comparison::Ne => "NotEqual T",
        Comparison::Lt => "Less T",
        Comparison::Le => "LessEqual T",
        Comparison::Gt => "Greater T",
        Comparison::Ge => "GreaterEqual T",
    }
}
