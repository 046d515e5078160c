//! Elementwise functions, reductions and products.

use super::*;
use crate::layers::activations::{by_name, rectify};
use crate::layers::dense::contract;
use crate::layers::normalisation::unit_length;

/// Rows for the functions that are a core operator, with the function that applies each.
macro_rules! direct {
    ($($apply:ident { $($names:literal $op:expr),* })* @ $($others:expr,)*) => {
        &[$($(row($names, |cx| $apply(cx, $op.into())),)*)* $($others),*]
    };
}

const ACTIVATIONS: &str = "relu6 sigmoid softplus softsign silu swish logsigmoid leakyrelu hardsigmoid hardsilu \
    hardswish hardtanh elu selu celu gelu glu mish softmax logsoftmax tanhshrink softshrink hardshrink squareplus \
    sparseplus sparsesigmoid sparsemax";

pub const ROWS: &[Row] = direct! {
    unary {
        "abs absolute" UnaryFn::Abs, "negative" UnaryFn::Neg, "sign" UnaryFn::Sign, "square" UnaryFn::Square,
        "invert bitwiseinvert bitwisenot" UnaryFn::Not
    }
    of_floats {
        "sqrt" UnaryFn::Sqrt, "rsqrt" UnaryFn::Rsqrt, "exp" UnaryFn::Exp, "expm1" UnaryFn::Expm1, "log" UnaryFn::Log,
        "log1p" UnaryFn::Log1p, "sin" UnaryFn::Sin, "cos" UnaryFn::Cos, "tan" UnaryFn::Tan, "tanh" UnaryFn::Tanh,
        "sinh" UnaryFn::Sinh, "cosh" UnaryFn::Cosh, "asin arcsin" UnaryFn::Asin, "acos arccos" UnaryFn::Acos,
        "atan arctan" UnaryFn::Atan, "asinh arcsinh" UnaryFn::Asinh, "acosh arccosh" UnaryFn::Acosh,
        "atanh arctanh" UnaryFn::Atanh, "erf" UnaryFn::Erf, "erfinv" UnaryFn::Erfinv, "floor" UnaryFn::Floor,
        "ceil" UnaryFn::Ceil, "isnan" UnaryFn::IsNan, "isinf" UnaryFn::IsInf, "isfinite" UnaryFn::IsFinite
    }
    binary {
        "add addv2" BinaryFn::Add, "subtract" BinaryFn::Sub, "multiply" BinaryFn::Mul, "pow power" BinaryFn::Pow,
        "maximum" BinaryFn::Max, "minimum" BinaryFn::Min, "floordiv floordivide" BinaryFn::FloorDiv,
        "mod floormod" BinaryFn::FloorMod, "squareddifference" BinaryFn::SquaredDifference,
        "atan2 arctan2" BinaryFn::Atan2, "bitwiseand" BinaryFn::And, "bitwiseor" BinaryFn::Or, "bitwisexor" BinaryFn::Xor,
        "equal eq" Comparison::Eq, "notequal ne" Comparison::Ne, "less" Comparison::Lt, "lessequal" Comparison::Le,
        "greater" Comparison::Gt, "greaterequal" Comparison::Ge
    }
    logical { "logicaland" BinaryFn::And, "logicalor" BinaryFn::Or, "logicalxor" BinaryFn::Xor }
    reduce {
        "sum reducesum" Reduction::Sum, "prod reduceprod" Reduction::Prod, "mean reducemean" Reduction::Mean,
        "max amax reducemax" Reduction::Max, "min amin reducemin" Reduction::Min, "all reduceall" Reduction::All,
        "any reduceany" Reduction::Any
    }
    @
    row(ACTIVATIONS, activation),
    row("relu", |cx| first(cx).and_then(|x| floating(cx, x)).and_then(|x| rectify(cx, x))),
    row("divide truedivide truediv realdiv", |cx| float_formula(cx, |x, y| x / y)),
    row("dividenonan", |cx| float_formula(cx, |x, y| y.equal(0).select(0, x / y))),
    row("reciprocal", |cx| of_float(cx, |x| 1.0 / x)),
    row("log2", |cx| of_float(cx, |x| x.log() / std::f64::consts::LN_2)),
    row("log10", |cx| of_float(cx, |x| x.log() / std::f64::consts::LN_10)),
    row("round", |cx| {
        let unit = 10f64.powf(cx.setting_or("decimals", 0.0)?);
        let x = first(cx)?;
        if cx.dtype(x).is_integer() && unit >= 1.0 { Ok(x) } else { cx.emit((x * unit).round() / unit) }
    }),
    row("logicalnot", |cx| first(cx).and_then(|x| cx.emit(!x.cast(DType::Bool)))),
    row("cast", |cx| {
        let (x, dtype) = (first(cx)?, dtype_setting(cx, DType::F32)?);
        cx.cast(x, dtype)
    }),
    row("identity stopgradient copy converttotensor", |cx| {
        let x = first(cx)?;
        let dtype = dtype_setting(cx, cx.dtype(x))?;
        cx.cast(x, dtype)
    }),
    row("clip clipbyvalue", |cx| {
        let bounds = [cx.argument(0, FIRST), cx.named("x_min clip_value_min"), cx.named("x_max clip_value_max")].map(Data::clone);
        let values = promoted(cx, &bounds)?;
        cx.emit(values[0].maximum(values[1]).minimum(values[2]))
    }),
    row("where", |cx| {
        let (condition, choices) = (operand(cx, 0, "condition")?, [cx.argument(1, "x1 x"), cx.argument(2, "x2 y")].map(Data::clone));
        let choices = promoted(cx, &choices)?;
        cx.emit(condition.cast(DType::Bool).select(choices[0], choices[1]))
    }),
    row("biasadd", |cx| {
        ensure!(!cx.text_or("data_format", "")?.starts_with("NC"), "only channels-last is supported");
        binary(cx, BinaryFn::Add.into())
    }),
    row("addn", |cx| {
        let terms = cx.inputs().into_iter().map(|term| Expr::from(term.value));
        cx.emit(terms.reduce(|sum, term| sum + term).unwrap_or(Expr::Int(0)))
    }),
    row("var reducevariance", variance),
    row("std reducestd", |cx| variance(cx).and_then(|variance| cx.emit(variance.sqrt()))),
    row("logsumexp reducelogsumexp", log_sum_exp),
    row("argmax", |cx| arg_reduce(cx, Extremum::Max)),
    row("argmin", |cx| arg_reduce(cx, Extremum::Min)),
    row("cumsum", |cx| cumulative(cx, Reduction::Sum)),
    row("cumprod", |cx| cumulative(cx, Reduction::Prod)),
    row("l2normalize normalize", |cx| {
        ensure!(cx.setting_or("order", 2i64)? == 2, "only order 2 is supported");
        let x = first(cx)?;
        let epsilon = if cx.is_keras_2() { cx.setting_or("epsilon", 1e-12)? } else { cx.setting_or("epsilon", 1e-7f64)?.powi(2) };
        let axes = reduced_axes(cx, x)?;
        unit_length(cx, x, &axes, epsilon)
    }),
    row("matmul", matmul),
    row("einsum", |cx| {
        let (equation, operands) = (cx.setting::<String>("subscripts equation")?, cx.args.clone());
        cx.accept("optimize");
        let operands = promoted(cx, &operands)?;
        cx.einsum(&equation, &operands)
    }),
};

fn unary(cx: &mut Call, op: Op) -> Result<Value> {
    first(cx).and_then(|x| cx.apply(op, &[x]))
}

fn of_float(cx: &mut Call, formula: impl FnOnce(Value) -> Expr) -> Result<Value> {
    let x = first(cx).and_then(|x| floating(cx, x))?;
    cx.emit(formula(x))
}

fn of_floats(cx: &mut Call, op: Op) -> Result<Value> {
    of_float(cx, |x| Expr::apply(op, [x.into()]))
}

fn pair(cx: &mut Call) -> Result<Values> {
    let arguments = [cx.argument(0, "x x1 a value self").clone(), cx.argument(1, "y x2 b bias other").clone()];
    promoted(cx, &arguments)
}

fn binary(cx: &mut Call, op: Op) -> Result<Value> {
    pair(cx).and_then(|operands| cx.apply(op, &operands))
}

fn logical(cx: &mut Call, op: Op) -> Result<Value> {
    let operands = pair(cx)?;
    cx.emit(Expr::apply(op, [0, 1].map(|at| operands[at].cast(DType::Bool))))
}

fn float_formula(cx: &mut Call, formula: fn(Value, Value) -> Expr) -> Result<Value> {
    let operands = pair(cx)?;
    let (x, y) = (floating(cx, operands[0])?, floating(cx, operands[1])?);
    cx.emit(formula(x, y))
}

fn activation(cx: &mut Call) -> Result<Value> {
    let class =
        cx.layer.config.get("function").text().and_then(|path| path.rsplit('.').next()).unwrap_or(&cx.layer.class);
    let settings = if cx.layer.config.has("function") { cx.kwargs.clone() } else { cx.layer.config.clone() };
    let x = first(cx).and_then(|x| floating(cx, x))?;
    cx.accept("alpha negative_slope threshold b axis approximate");
    by_name(cx, x, &crate::weights::snake_case(class), &settings)
}

/// The axes in the setting `axis`, or else all.
fn reduced_axes(cx: &Call, x: Value) -> Result<Vec<usize>> {
    cx.axes(x, &(0..cx.known_rank(x)? as i64).collect_vec())
}

fn reduced(cx: &mut Call, reduction: Reduction, x: Value) -> Result<Value> {
    let (axes, keep_dims) = (reduced_axes(cx, x)?, cx.setting_or("keepdims keep_dims", false)?);
    cx.reduce(reduction, x, axes, keep_dims)
}

fn reduce(cx: &mut Call, reduction: Reduction) -> Result<Value> {
    ensure!(*cx.named("initial") == Data::None, "`initial` is not supported");
    let x = first(cx)?;
    let x = match reduction {
        Reduction::All | Reduction::Any => cx.cast(x, DType::Bool)?,
        Reduction::Mean if !cx.is_keras_2() => floating(cx, x)?,
        Reduction::Sum | Reduction::Prod if cx.dtype(x) < DType::I32 && !cx.is_keras_2() => cx.cast(x, DType::I32)?,
        _ => x,
    };
    reduced(cx, reduction, x)
}

fn variance(cx: &mut Call) -> Result<Value> {
    let x = first(cx).and_then(|x| floating(cx, x))?;
    let axes = reduced_axes(cx, x)?;
    let mean = cx.reduce(Reduction::Mean, x, axes, true)?;
    let squares = cx.apply(BinaryFn::SquaredDifference, &[x, mean])?;
    reduced(cx, Reduction::Mean, squares)
}

fn log_sum_exp(cx: &mut Call) -> Result<Value> {
    let x = first(cx)?;
    let axes = reduced_axes(cx, x)?;
    let top = cx.reduce(Reduction::Max, x, axes, true)?;
    let top = cx.emit(Expr::apply(UnaryFn::IsFinite, [top.into()]).select(top, 0))?;
    let sum = cx.emit((x - top).exp()).and_then(|powers| reduced(cx, Reduction::Sum, powers))?;
    let top = cx.reshape_like(top, sum)?;
    cx.emit(sum.log() + top)
}

/// The first argument and the axis to work along. Without one, NumPy flattens, and TensorFlow takes the first.
fn along_axis(cx: &mut Call) -> Result<(Value, usize)> {
    let (x, axis) = (first(cx)?, cx.setting::<Option<i64>>("axis dimension")?);
    let x = if axis.is_none() && !cx.is_keras_2() { cx.reshape(x, [-1])? } else { x };
    Ok((x, cx.axis(x, axis.unwrap_or(0), 0)?))
}

fn arg_reduce(cx: &mut Call, extremum: Extremum) -> Result<Value> {
    let ((x, axis), default) = (along_axis(cx)?, if cx.is_keras_2() { "int64" } else { "int32" });
    let dtype = crate::layer::dtype_named(&cx.text_or("output_type", default)?)?;
    let (found, kept) = (cx.apply(ArgReduce { extremum, axis, dtype }, &[x])?, cx.flag("keepdims")?.then_some(axis));
    cx.expand_dims(found, kept)
}

fn cumulative(cx: &mut Call, reduction: Reduction) -> Result<Value> {
    let ((x, axis), exclusive, reverse) = (along_axis(cx)?, cx.flag("exclusive")?, cx.flag("reverse")?);
    let dtype = dtype_setting(cx, if cx.dtype(x) == DType::Bool { DType::I32 } else { cx.dtype(x) })?;
    let x = cx.cast(x, dtype)?;
    cx.apply(Cumulative { reduction, axis, exclusive, reverse }, &[x])
}

fn matmul(cx: &mut Call) -> Result<Value> {
    let operands = pair(cx)?;
    if cx.rank(operands[1]) == Some(1) {
        return contract(cx, operands[0], operands[1], 1);
    }
    let transpose_x = cx.flag("transpose_a")? || cx.flag("adjoint_a")?;
    let transpose_y = cx.flag("transpose_b")? || cx.flag("adjoint_b")?;
    cx.apply(MatMul { transpose_x, transpose_y }, &operands)
}
