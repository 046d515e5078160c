//! Elementwise operators. StableHLO's don't broadcast.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use litemill_ir::Tensor;
use litemill_passes::decompose::special_function;

use super::prelude::*;

/// Adds `stablehlo.NAME` on `operands` that are stretched to the shape of `ty`.
pub(super) fn broadcasting(
    b: &mut Builder,
    name: &str,
    operands: &[Value],
    attributes: Attrs,
    ty: &Type,
) -> Result<Value> {
    let are_alike = operands.iter().all(|&x| b.same_shape(x, operands[0]));
    let mut stretched = Values::from(operands);
    for x in &mut stretched {
        if !are_alike && !b.shape(*x).is_same(&ty.shape) {
            let sizes = common_sizes(b, operands, dims(ty), 0);
            *x = stretch(b, *x, sizes)?;
        }
    }
    hlo(b, name, &stretched, attributes, ty)
}

/// Whether the formula for `function` is a fit that only float32's digits can trust.
pub(super) fn is_fitted(function: UnaryFn) -> bool {
    matches!(function, UnaryFn::Erf | UnaryFn::Erfc | UnaryFn::Erfinv | UnaryFn::Lgamma | UnaryFn::Digamma)
}

pub(super) fn unary(b: &mut Builder, function: UnaryFn, x: Value, ty: &Type) -> Result<Value> {
    use UnaryFn::*;
    let dtype = b.dtype(x);
    let name = match function {
        Abs if dtype.is_unsigned_integer() => return Ok(x),
        Sign if dtype.is_unsigned_integer() => return b.emit(x.minimum(1)),
        // Shape refinement folds neither `abs` nor `negate`.
        Abs if dtype.is_integer() => return b.emit(x.maximum(-x)),
        Neg if dtype.is_integer() => return b.emit(Expr::Int(0) - x),
        Imag if !dtype.is_complex() => return b.zeros_like(x),
        Abs => "abs",
        Neg => "negate",
        Sign => "sign",
        Sqrt => "sqrt",
        Rsqrt => "rsqrt",
        Exp => "exponential",
        Expm1 => "exponential_minus_one",
        Log => "log",
        Log1p => "log_plus_one",
        Sin => "sine",
        Cos => "cosine",
        Tanh => "tanh",
        Floor => "floor",
        Ceil => "ceil",
        Round => "round_nearest_even",
        Sigmoid => "logistic",
        Not => "not",
        Real => "real",
        Imag => "imag",
        _ => return formula(b, function, x).and_then(|formula| b.emit(formula)),
    };
    hlo(b, name, &[x], attrs![], ty)
}

fn formula(b: &mut Builder, function: UnaryFn, x: Value) -> Result<Expr> {
    use UnaryFn::*;
    let dtype = b.dtype(x);
    let times_i = |z: Expr, sign: f64| (z.clone().imag() * -sign).with_imag(z.real() * sign);
    let turned = |function| times_i(Expr::apply(function, [times_i(x.into(), 1.0)]), -1.0);
    Ok(match function {
        Square => x * x,
        Conj => x.real().with_imag(-x.imag()),
        IsNan => x.not_equal(x),
        IsInf => x.abs().equal(f64::INFINITY),
        IsFinite => x.abs().less(f64::INFINITY),
        Softplus => x.maximum(0.0) + (-x.abs()).exp().log1p(),
        Elu => x.less(0.0).select(x.expm1(), x),
        HardSwish => x * (x + 3.0).clamped(0.0, 6.0) / 6.0,
        Atanh => (x.log1p() - (-x).log1p()) * 0.5,
        Asinh if dtype.is_complex() => {
            // The left half plane is mirrored, since the sum would cancel there.
            let is_left = b.emit(x.real().less(0.0))?;
            let z = b.emit(is_left.select(-x, x))?;
            let y = b.emit((z + (z * z + 1.0).sqrt()).log())?;
            is_left.select(-y, y)
        }
        Acosh if dtype.is_complex() => (x + (x + 1.0).sqrt() * (x - 1.0).sqrt()).log(),
        Asin if dtype.is_complex() => turned(Asinh),
        Acos if dtype.is_complex() => std::f64::consts::FRAC_PI_2 - turned(Asinh),
        Atan if dtype.is_complex() => turned(Atanh),
        _ if is_fitted(function) && dtype != DType::F32 => {
            return Err(Error::new(format!(
                "StableHLO has no {function} of {dtype}, and litemill only one of float32"
            ))
            .help("compute it in float32 with `--demote-float64`"));
        }
        _ => match special_function(function) {
            Some(formula) => formula(b, x)?,
            None => bail!("StableHLO has no {function}"),
        },
    })
}

pub(super) fn binary(b: &mut Builder, function: BinaryFn, [x, mut y]: [Value; 2], ty: &Type) -> Result<Value> {
    use BinaryFn::*;
    let dtype = b.dtype(x);
    if matches!(function, ShiftLeft | ShiftRight) {
        y = b.emit(y.maximum(0).minimum(8 * dtype.size() - 1))?;
    }
    let is_natural = dtype.is_unsigned_integer() || [x, y].iter().all(|&it| b.scalar_dim(it).is_non_negative());
    let name = match function {
        FloorDiv if is_natural => "divide",
        FloorMod if is_natural => "remainder",
        FloorDiv if dtype.is_float() => return b.emit((x / y).floor()),
        FloorDiv | FloorMod => {
            let remainder = b.apply(Rem, &[x, y])?;
            let signs_differ = (remainder * y.sign()).less(0);
            if function == FloorMod {
                return b.emit(signs_differ.select(remainder + y, remainder));
            }
            let quotient = b.emit(x / y)?;
            return b.emit(signs_differ.select(quotient - 1, quotient));
        }
        SquaredDifference => {
            let difference = b.emit(x - y)?;
            return b.emit(difference * difference.conj());
        }
        Add => "add",
        Sub => "subtract",
        Mul => "multiply",
        Div => "divide",
        Rem => "remainder",
        Pow => "power",
        Max => "maximum",
        Min => "minimum",
        Atan2 => "atan2",
        And => "and",
        Or => "or",
        Xor => "xor",
        ShiftLeft => "shift_left",
        ShiftRight if dtype.is_signed_integer() => "shift_right_arithmetic",
        ShiftRight => "shift_right_logical",
        Complex => "complex",
    };
    broadcasting(b, name, &[x, y], attrs![], ty)
}

pub(super) fn compare(b: &mut Builder, comparison: Comparison, operands: [Value; 2], ty: &Type) -> Result<Value> {
    let direction = Name::from(comparison.to_string().to_uppercase());
    broadcasting(b, "compare", &operands, attrs![comparison_direction: direction], ty)
}

pub(super) fn clamp(b: &mut Builder, x: Value, [min, max]: [f64; 2]) -> Result<Value> {
    if max == f64::INFINITY {
        return b.emit(x.maximum(min));
    }
    let ty = b.ty(x).clone();
    let operands = [b.scalar(ty.dtype, min)?, x, b.scalar(ty.dtype, max)?];
    hlo(b, "clamp", &operands, attrs![], &ty)
}

pub(super) fn cast(b: &mut Builder, x: Value, ty: &Type) -> Result<Value> {
    let (from, to) = (b.dtype(x), ty.dtype);
    match to {
        DType::Bool => b.emit(x.not_equal(0)),
        _ if from.is_complex() && !to.is_complex() => b.emit(x.real().cast(to)),
        // Narrow integers wrap, where `convert` may saturate.
        _ if from.is_float() && to.is_integer() && to.size() < 4 => b.emit(x.cast(DType::I32).cast(to)),
        _ => hlo(b, "convert", &[x], attrs![], ty),
    }
}

/// `bitcast_convert` takes no booleans, and turns complex numbers only into their like.
pub(super) fn bitcast(b: &mut Builder, x: Value, ty: &Type) -> Result<Value> {
    let (from, to, rank) = (b.dtype(x), ty.dtype, b.known_rank(x)?);
    let as_type = |x: Expr, to| Expr::apply(Bitcast { to }, [x]);
    if from == DType::Bool {
        return b.emit(as_type(x.cast(DType::U8), to));
    } else if to == DType::Bool {
        return b.emit(as_type(x.into(), DType::U8).cast(to));
    } else if !from.is_complex() && !to.is_complex() {
        if from.size() != to.size() {
            // Shape refinement does not follow a change of width.
            (0..rank).try_for_each(|axis| b.known_size(x, axis).map(drop))?;
        }
        return hlo(b, "bitcast_convert", &[x], attrs![], ty);
    }
    let parts = if from.is_complex() { vec![b.emit(x.real())?, b.emit(x.imag())?] } else { vec![x] };
    let parts = b.pack(&parts, rank)?;
    let bytes = b.apply(Bitcast { to: DType::U8 }, &[parts])?;
    let size = |(axis, dim): (usize, &Dim)| dim.fixed().map_or(x.size(axis), Expr::Int);
    let mut sizes = dims(ty).iter().enumerate().map(size).collect_vec();
    sizes.extend(to.is_complex().then_some(Expr::Int(2)));
    sizes.extend((to.size() > 1).then(|| to.real().size().into()));
    let bytes = b.reshape(bytes, sizes)?;
    let reals = b.apply(Bitcast { to: to.real() }, &[bytes])?;
    if to.is_complex() {
        b.unpack(reals, dims(ty).len(), 2).and_then(|it| b.emit(it[0].with_imag(it[1])))
    } else {
        Ok(reals)
    }
}

pub(super) fn gelu(b: &mut Builder, x: Value, approximate: bool) -> Result<Value> {
    let signed_share = match approximate {
        true => ((x * x * x * 0.044715 + x) * FRAC_2_PI.sqrt()).tanh(),
        false => Expr::apply(UnaryFn::Erf, [x * FRAC_1_SQRT_2]),
    };
    b.emit(x * 0.5 * (signed_share + 1.0))
}

pub(super) fn bucketize(b: &mut Builder, x: Value, Bucketize { boundaries }: &Bucketize) -> Result<Value> {
    let are_singles = boundaries.iter().all(|boundary| f64::from(boundary.0 as f32) == boundary.0);
    let dtype = if are_singles && b.dtype(x) == DType::F32 { DType::F32 } else { DType::F64 };
    let boundaries = b.tensor(Tensor::from_f64s(dtype, &[boundaries.len()], boundaries.iter().map(|it| it.0))?);
    let rank = b.known_rank(x)?;
    let x = b.expand_dims(x, [rank])?;
    let passed = b.emit((!x.cast(dtype).less(boundaries)).cast(DType::I32))?;
    b.reduce(Reduction::Sum, passed, [rank], false)
}
