//! complex64 as pairs of float32 tensors.
//!
//! The runtime can take a complex tensor apart, and BITCAST makes one from packed parts. Every other operator works on
//! the parts, and looks through the packing, so a chain of them packs only at its end.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, Rule, replace, replace_all, replace_with};
use litemill_ir::{Builder, DType, Expr, Graph, Result, Value, Values, bail, exprs, require, rule};

pub(super) const RULES: &[Rule] = &[
    rule!(part_of_packed_complex: Unary),
    rule!(pack_complex: Binary),
    rule!(cast_complex: Cast),
    rule!(complex_part_by_part),
    rule!(product_in_polar_form: Reduce),
    rule!(complex_arithmetic: Unary | Binary | Compare | MatMul),
];

/// The real and the imaginary part of a complex tensor, in one shape.
pub(super) type Parts = [Value; 2];

/// The parts that `z` was packed from.
fn packed_parts(g: &Graph, z: Value) -> Option<Parts> {
    let (_, [pairs]) = g.def::<Bitcast>(z)?;
    let (pack, parts) = g.def::<Pack>(pairs)?;
    require!(g.dtype(z) == DType::C64 && g.dtype(pairs) == DType::F32 && Some(pack.axis) == g.rank(z));
    parts[..].try_into().ok()
}

pub(super) fn parts(b: &mut Builder, z: Value) -> Result<Parts> {
    packed_parts(b, z).map_or_else(|| Ok([b.emit(z.real())?, b.emit(z.imag())?]), Ok)
}

/// The complex tensor with these parts, which broadcast.
pub(super) fn join(b: &mut Builder, re: impl Into<Expr>, im: impl Into<Expr>) -> Result<Value> {
    let (mut re, mut im) = (b.emit(re)?, b.emit(im)?);
    if !b.same_shape(re, im) {
        let shapes = [b.shape_of(re)?, b.shape_of(im)?];
        let shape = b.apply(BroadcastShapes {}, &shapes)?;
        (re, im) = (b.broadcast(re, shape)?, b.broadcast(im, shape)?);
    }
    let Some(rank) = b.rank(re) else {
        let (flat_re, flat_im) = (b.reshape(re, exprs![-1])?, b.reshape(im, exprs![-1])?);
        let pairs = b.pack(&[flat_re, flat_im], 1)?;
        let flat = b.apply(Bitcast { to: DType::C64 }, &[pairs])?;
        return b.reshape_like(flat, re);
    };
    let pairs = b.pack(&[re, im], rank)?;
    b.apply(Bitcast { to: DType::C64 }, &[pairs])
}

fn part_of_packed_complex(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [z]) = g.def::<Unary>(root)?;
    let [re, im] = packed_parts(g, z)?;
    match unary.function {
        UnaryFn::Real => replace_with(re),
        UnaryFn::Imag => replace_with(im),
        _ => None,
    }
}

fn pack_complex(g: &Graph, root: Value) -> Option<Edit> {
    let (binary, [re, im]) = g.def::<Binary>(root)?;
    require!(binary.function == BinaryFn::Complex && g.dtype(root) == DType::C64);
    replace(move |b| join(b, re, im))
}

fn cast_complex(g: &Graph, root: Value) -> Option<Edit> {
    let (&Cast { to }, [x]) = g.def::<Cast>(root)?;
    match (g.dtype(x), to) {
        (from, DType::C64) if !from.is_complex() => replace(move |b| join(b, x.cast(DType::F32), 0.0)),
        (DType::C64, to) if !to.is_complex() => replace(move |b| b.emit(x.real().cast(to))),
        _ => None,
    }
}

/// An operator that only moves or adds elements does so to each part.
fn complex_part_by_part(g: &Graph, root: Value) -> Option<Edit> {
    use OpKind as K;
    require!(g.dtype(root) == DType::C64);
    let node = g.node_of(root)?;
    require!(match g.op(node) {
        Op::Unary(unary) => unary.function == UnaryFn::Neg,
        Op::Binary(binary) => matches!(binary.function, BinaryFn::Add | BinaryFn::Sub),
        Op::Reduce(Reduce { reduction, .. })
        | Op::DynamicReduce(DynamicReduce { reduction, .. })
        | Op::Cumulative(Cumulative { reduction, .. })
        | Op::SegmentReduce(SegmentReduce { reduction, .. }) => matches!(reduction, Reduction::Sum | Reduction::Mean),
        // The runtime reshapes any type, and `join` relies on that where the rank is unknown.
        op if op.kind().is_reshape() => g.rank(root).is_some() && packed_parts(g, g.operands(node)[0]).is_some(),
        op => [
            K::Select,
            K::Transpose,
            K::DynamicTranspose,
            K::Broadcast,
            K::Tile,
            K::Concat,
            K::Split,
            K::Pack,
            K::Slice,
            K::DynamicSlice,
            K::UpdateSlice,
            K::Pad,
            K::MirrorPad,
            K::Dilate,
            K::Reverse,
            K::ReverseSequence,
            K::SpaceToBatch,
            K::BatchToSpace,
            K::SpaceToDepth,
            K::DepthToSpace,
            K::Gather,
            K::GatherNd,
            K::ScatterNd,
            K::OneHot,
            K::SetDiag,
        ]
        .contains(&op.kind()),
    });
    let (op, operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    replace_all(move |b| {
        let split = operands.iter().map(|&x| if b.dtype(x) == DType::C64 { parts(b, x) } else { Ok([x, x]) });
        let (re, im): (Values, Values) = split.collect::<Result<Vec<_>>>()?.into_iter().map(<(_, _)>::from).unzip();
        let (re, im) = (b.apply_many(op.clone(), &re)?, b.apply_many(op, &im)?);
        re.into_iter().zip(im).map(|(re, im)| join(b, re, im)).collect()
    })
}

fn product_in_polar_form(g: &Graph, root: Value) -> Option<Edit> {
    let (reduce, [z]) = g.def::<Reduce>(root)?;
    require!(g.dtype(z) == DType::C64 && reduce.reduction == Reduction::Prod);
    let (product, sum) = (reduce.clone(), Reduce { reduction: Reduction::Sum, ..reduce.clone() });
    replace(move |b| {
        let size = b.emit(Expr::apply(product, [z.abs()]))?;
        let angle = b.emit(Expr::apply(sum, [z.imag().atan2(z.real())]))?;
        join(b, size * angle.cos(), size * angle.sin())
    })
}

fn complex_arithmetic(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (op, x, y) = (g.op(node).clone(), *g.operands(node).first()?, *g.operands(node).last()?);
    require!(g.dtype(x) == DType::C64);
    require!(!matches!(op, Op::Unary(Unary { function: UnaryFn::Real | UnaryFn::Imag | UnaryFn::Abs })));
    replace(move |b| match op {
        Op::Unary(unary) => function_of_complex(b, unary.function, x),
        Op::MatMul(_) | Op::Binary(Binary { function: BinaryFn::Mul, .. }) => product(b, &op, x, y),
        Op::Binary(Binary { function: BinaryFn::Div, .. }) => quotient(b, x, y),
        Op::Binary(Binary { function: BinaryFn::Pow, .. }) => {
            let (zero, one) = (b.scalar(DType::C64, 0.0)?, b.scalar(DType::C64, 1.0)?);
            b.emit(x.equal(zero).select(y.equal(zero).select(one, zero), (x.log() * y).exp()))
        }
        Op::Binary(Binary { function: BinaryFn::SquaredDifference, .. }) => {
            b.emit((x - y).abs().square().cast(DType::C64))
        }
        Op::Compare(Compare { comparison: Comparison::Ne }) => b.emit(!x.equal(y)),
        Op::Compare(Compare { comparison: Comparison::Eq }) => {
            b.emit(x.real().equal(y.real()) & x.imag().equal(y.imag()))
        }
        _ => bail!("complex numbers have no order"),
    })
}

/// `op`, which is linear in each operand. A real operand saves half of the work.
fn product(b: &mut Builder, op: &Op, x: Value, y: Value) -> Result<Value> {
    let ([x_re, x_im], [y_re, y_im]) = (parts(b, x)?, parts(b, y)?);
    let times = |x: Value, y: Value| Expr::apply(op.clone(), [x.into(), y.into()]);
    if b.splat(x_im) == Some(0.0) {
        join(b, times(x_re, y_re), times(x_re, y_im))
    } else if b.splat(y_im) == Some(0.0) {
        join(b, times(x_re, y_re), times(x_im, y_re))
    } else {
        join(b, times(x_re, y_re) - times(x_im, y_im), times(x_re, y_im) + times(x_im, y_re))
    }
}

/// Divides by the magnitude twice, since its square may overflow.
fn quotient(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let [y_re, y_im] = parts(b, y)?;
    if b.splat(y_im) == Some(0.0) {
        return join(b, x.real() / y_re, x.imag() / y_re);
    }
    let size = b.emit(y.abs())?;
    let turn = join(b, y_re / size, -y_im / size)?;
    let turned = b.emit(x * turn)?;
    join(b, turned.real() / size, turned.imag() / size)
}

fn function_of_complex(b: &mut Builder, function: UnaryFn, z: Value) -> Result<Value> {
    let [re, im] = parts(b, z)?;
    let of = |function: UnaryFn, x: Value| Expr::apply(function, [x.into()]);
    let (sinh, cosh) = (|x| of(UnaryFn::Sinh, x), |x| of(UnaryFn::Cosh, x));
    match function {
        UnaryFn::Conj => join(b, re, -im),
        UnaryFn::Square => join(b, (re - im) * (re + im), re * im * 2.0),
        UnaryFn::Sign => {
            let size = b.emit(z.abs())?;
            let size = b.emit(size.equal(0.0).select(1.0, size))?;
            join(b, re / size, im / size)
        }
        UnaryFn::Exp => {
            let size = b.emit(re.exp())?;
            join(b, size * im.cos(), size * im.sin())
        }
        UnaryFn::Expm1 => join(b, re.expm1() * im.cos() - (im * 0.5).sin().square() * 2.0, re.exp() * im.sin()),
        UnaryFn::Log => join(b, z.abs().log(), im.atan2(re)),
        UnaryFn::Log1p => {
            let near_one = (re * (re + 2.0) + im.square()).log1p() * 0.5;
            join(b, z.abs().less(0.5).select(near_one, (z + 1.0).abs().log()), im.atan2(re + 1.0))
        }
        UnaryFn::Sqrt => {
            let (size, angle) = (b.emit(z.abs().sqrt())?, b.emit(im.atan2(re) * 0.5)?);
            join(b, size * angle.cos(), size * angle.sin())
        }
        UnaryFn::Rsqrt => b.emit(1.0 / z.sqrt()),
        UnaryFn::Sin => join(b, re.sin() * cosh(im), re.cos() * sinh(im)),
        UnaryFn::Cos => join(b, re.cos() * cosh(im), -re.sin() * sinh(im)),
        UnaryFn::Sinh => join(b, sinh(re) * im.cos(), cosh(re) * im.sin()),
        UnaryFn::Cosh => join(b, cosh(re) * im.cos(), sinh(re) * im.sin()),
        // The addition theorems, whose terms stay bounded.
        UnaryFn::Tanh | UnaryFn::Tan => {
            let is_circular = function == UnaryFn::Tan;
            let [along, across] =
                if is_circular { [UnaryFn::Tan, UnaryFn::Tanh] } else { [UnaryFn::Tanh, UnaryFn::Tan] };
            let (along, across) = (b.emit(of(along, re))?, b.emit(of(across, im))?);
            let cross = if is_circular { -(along * across) } else { along * across };
            let (numerator, denominator) = (join(b, along, across)?, join(b, 1.0, cross)?);
            quotient(b, numerator, denominator)
        }
        // Kahan's formulas. Those with a logarithm cancel for large arguments. A product keeps the sign of a zero.
        UnaryFn::Asin | UnaryFn::Acos | UnaryFn::Acosh => {
            let [below, above] = [join(b, 1.0 - re, im * -1.0)?, join(b, 1.0 + re, im)?].map(|w| b.emit(w.sqrt()));
            let ([below_re, below_im], [above_re, above_im]) = (parts(b, below?)?, parts(b, above?)?);
            let height = b.emit(Expr::apply(UnaryFn::Asinh, [below_re * above_im - below_im * above_re]))?;
            let angle = below_re.atan2(above_re) * 2.0;
            match function {
                UnaryFn::Asin => join(b, re.atan2(below_re * above_re - below_im * above_im), height),
                UnaryFn::Acos => join(b, angle, -height),
                _ => join(b, height.abs(), angle * im.less(0.0).select(-1.0, 1.0)),
            }
        }
        UnaryFn::Asinh | UnaryFn::Atan => {
            let other = if function == UnaryFn::Asinh { UnaryFn::Asin } else { UnaryFn::Atanh };
            let turned = join(b, -im, re).and_then(|turned| b.apply(other, &[turned]))?;
            join(b, turned.imag(), -turned.real())
        }
        UnaryFn::Atanh => b.emit((z.log1p() - (-z).log1p()) * 0.5),
        UnaryFn::Sigmoid => b.emit((z * 0.5).tanh() * 0.5 + 0.5),
        _ => bail!("`{function}` of complex numbers has no builtin form"),
    }
}
