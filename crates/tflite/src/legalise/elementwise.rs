//! Elementwise operators on floats that have no builtin, or one that means something else.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{DType, Expr, Graph, Tensor, Value, Values, require, rule};

use super::site::{Site, activated};
use crate::export::kernel::{builtin_of, clamp_builtin};
use crate::schema::BuiltinOperator as B;
use crate::table::row;

/// These come before all others, which then need not think of activations.
pub(super) const ACTIVATION_RULES: &[Rule] =
    &[rule!(separate_activation: Binary | Pool | Dense | Conv | ConvTranspose)];

pub(super) const RULES: &[Rule] = &[
    rule!(general_clamp: Clamp),
    rule!(negated_zero: Unary),
    rule!(float_unary: Unary),
    rule!(sigmoid_of_mask: Unary),
    rule!(float_division: Binary),
    rule!(general_prelu: Prelu),
    rule!(float_range: Range),
];

fn separate_activation(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let can_fuse =
        g.kind(node) != OpKind::Binary || matches!(builtin_of(g, node), Some(B::ADD | B::SUB | B::MUL | B::DIV));
    require!(!can_fuse || g.dtype(root) != DType::F32);
    let mut site = Site::of(g, root)?;
    let activation = std::mem::take(site.op.activation_mut()?);
    require!(!activation.is_none());
    replace(move |b| {
        let result = site.build(b)?[0];
        activated(b, result, activation)
    })
}

/// XNNPACK negates +0 to +0, so where the sign of a zero shows, it must multiply.
fn negated_zero(g: &Graph, root: Value) -> Option<Edit> {
    let x = litemill_passes::matching::unary(g, root, UnaryFn::Neg).filter(|&x| g.dtype(x) == DType::F32)?;
    require!(g.uses(root).iter().any(|usage| match g.op(usage.node) {
        Op::Bitcast(_) | Op::Binary(Binary { function: BinaryFn::Atan2 | BinaryFn::Complex, .. }) => true,
        Op::Binary(Binary { function: BinaryFn::Div, .. }) => usage.slot == 1,
        _ => false,
    }));
    replace(move |b| b.emit(x * -1.0))
}

fn general_clamp(g: &Graph, root: Value) -> Option<Edit> {
    let (clamp, [x]) = g.def::<Clamp>(root)?;
    require!(clamp_builtin(clamp).is_none());
    let (min, max) = (clamp.min.0, clamp.max.0);
    // The kernels hand on a NaN only from their second operand.
    let above = match min {
        f64::NEG_INFINITY => x.into(),
        0.0 => x.clamped(0.0, f64::INFINITY),
        _ => Expr::Float(min).maximum(x),
    };
    replace(move |b| b.emit(if max == f64::INFINITY { above } else { Expr::Float(max).minimum(above) }))
}

fn float_unary(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [x]) = g.def::<Unary>(root)?;
    let formula = match (unary.function, g.dtype(x)) {
        (UnaryFn::Imag, dtype) if !dtype.is_complex() => return replace(move |b| b.zeros_like(x)),
        // XNNPACK's RSQRT of zero is NaN, not infinity.
        (UnaryFn::Rsqrt, DType::F32) if !g.is_positive(x) => 1.0 / x.sqrt(),
        (UnaryFn::IsNan, DType::F32) => x.not_equal(x),
        (UnaryFn::IsInf, DType::F32) => x.abs().equal(f64::INFINITY),
        (UnaryFn::IsFinite, DType::F32) => x.abs().less(f64::INFINITY),
        (UnaryFn::IsNan, DType::F64) => Expr::apply(UnaryFn::IsNan, [x.cast(DType::F32)]),
        (UnaryFn::IsInf, DType::F64) => magnitude_bits(x).equal(f64::INFINITY.to_bits() as i64),
        (UnaryFn::IsFinite, DType::F64) => magnitude_bits(x).less(f64::INFINITY.to_bits() as i64),
        (UnaryFn::Sign, DType::F32) => x.greater(0.0).select(1.0, x.less(0.0).select(-1.0, x)),
        (UnaryFn::Sign, DType::F64) => {
            // The bits, read as an integer, have the sign of a number that float32 would round to zero.
            let nudge = x.cast(DType::Bool).select(bits(x).cast(DType::F32), 0.0);
            (x.cast(DType::F32) + nudge).sign().cast(DType::F64)
        }
        _ => return None,
    };
    replace(|b| b.emit(formula))
}

/// XNNPACK's sigmoid for AVX-512 gives NaN for finite numbers as large as a mask's, so those are clamped first.
fn sigmoid_of_mask(g: &Graph, root: Value) -> Option<Edit> {
    /// The sigmoid is 0 or 1 long before this.
    const SATURATED: f64 = 1e4;
    let (unary, [x]) = g.def::<Unary>(root)?;
    require!(unary.function == UnaryFn::Sigmoid && g.dtype(x) == DType::F32 && may_be_masked(g, x));
    replace(move |b| b.emit(Expr::apply(UnaryFn::Sigmoid, [x.clamped(-SATURATED, SATURATED)])))
}

/// Whether a huge constant reaches `value` through a few selections, sums and products.
fn may_be_masked(g: &Graph, value: Value) -> bool {
    const MAX_VISITS: usize = 16;
    const MAX_ELEMENTS: usize = 1 << 16;
    const HUGE: f32 = 1e15;
    let has_huge = |all: &[f32]| all.iter().any(|n| n.is_finite() && n.abs() > HUGE);
    let is_mask = |tensor: &Tensor| {
        tensor.shape().iter().product::<usize>() <= MAX_ELEMENTS && tensor.values().is_ok_and(|all| has_huge(&all))
    };
    let mut pending = Values::from_elem(value, 1);
    for visit in 0..MAX_VISITS {
        let Some(&value) = pending.get(visit) else { break };
        let Some(node) = g.node_of(value).filter(|_| g.dtype(value) == DType::F32) else { continue };
        match g.op(node) {
            Op::Const(Const { value }) if is_mask(value) => return true,
            Op::Binary(Binary { function: BinaryFn::Add | BinaryFn::Sub | BinaryFn::Mul, .. })
            | Op::Select(_)
            | Op::Broadcast(_)
            | Op::Transpose(_) => pending.extend_from_slice(g.operands(node)),
            op if op.kind().is_reshape() => pending.push(g.operands(node)[0]),
            _ => {}
        }
    }
    false
}

fn bits(float64: Value) -> Expr {
    Expr::apply(Bitcast { to: DType::I64 }, [float64.into()])
}

fn magnitude_bits(float64: Value) -> Expr {
    bits(float64).less(0).select(bits(float64) + i64::MIN, bits(float64))
}

fn float_division(g: &Graph, root: Value) -> Option<Edit> {
    let (binary, [x, y]) = g.def::<Binary>(root)?;
    require!(g.dtype(x) == DType::F32);
    match binary.function {
        BinaryFn::FloorDiv => replace(move |b| b.emit((x / y).floor())),
        BinaryFn::Rem => replace(move |b| {
            let magnitude = b.emit(x.abs().floor_mod(y.abs()))?;
            b.emit(x.less(0.0).select(-magnitude, magnitude))
        }),
        _ => None,
    }
}

/// PRELU does not broadcast its input.
fn general_prelu(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x, alpha]) = g.def::<Prelu>(root)?;
    require!(!g.same_shape(x, root) || g.rank(x).is_none_or(|rank| rank > row(B::PRELU).max_rank));
    replace(move |b| b.emit(x.greater(0.0).select(x, alpha * x)))
}

/// RANGE adds its step again and again, and so gathers rounding errors unless all its numbers are whole.
fn float_range(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [start, limit, step]) = g.def::<Range>(root)?;
    let is_whole = |value| g.splat(value).is_some_and(|number| number.fract() == 0.0);
    require!(g.dtype(root) == DType::F32 && !(is_whole(start) && is_whole(step)));
    replace(move |b| {
        let positions = b.iota(((limit - start) / step).ceil())?;
        b.emit(positions.cast(DType::F32) * step + start)
    })
}
