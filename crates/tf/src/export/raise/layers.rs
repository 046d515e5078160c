//! Matrix products, and the blocks of neural networks.

use super::prelude::*;

/// What an LSTM adds to a gate's variance.
const GATE_EPSILON: f64 = 1e-8;

pub(super) fn raise(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let x = *cx.operands.first()?;
    Some(match op {
        Op::MatMul(op) => matmul(cx, op),
        Op::Dense(_) => one(dense(cx)),
        Op::Fft(op) if op.lengths.len() <= 3 => fft(cx, op),
        Op::Softmax(op) => cx.direct(if op.log { "LogSoftmax T" } else { "Softmax T" }, []),
        Op::Normalize(op) => one(normalize(cx, x, op)),
        Op::Lrn(op) if cx.rank(x).is_none_or(|rank| rank == 4) => {
            let factors =
                [("bias", op.bias), ("alpha", op.alpha), ("beta", op.beta)].map(|(key, it)| (key, it.to_attr()));
            cx.direct("LRN T", factors.into_iter().chain([("depth_radius", op.radius.to_attr())]))
        }
        Op::Resize(op) => resize(cx, op),
        Op::Lstm(op) => lstm(cx, op.cell_clip.0),
        Op::Nms(_) if cx.splat(cx.operands[5]) == Some(0.0) => suppress(cx),
        _ => return None,
    })
}

fn matmul(cx: &mut Site, op: &MatMul) -> Result<Values> {
    let [mut x, mut y] = cx.take();
    let [first, second] = [op.transpose_x, op.transpose_y].map(Attr::Bool);
    if cx.rank(x) == Some(2) && cx.rank(y) == Some(2) {
        return cx.direct("MatMul T", [("transpose_a", first), ("transpose_b", second)]);
    }
    // This one takes adjoints.
    for (operand, is_transposed) in [(&mut x, op.transpose_x), (&mut y, op.transpose_y)] {
        if is_transposed && cx.dtype(*operand).is_complex() {
            *operand = cx.emit(operand.conj())?;
        }
    }
    cx.tf("BatchMatMulV2 T", &[x, y], [("adj_x", first), ("adj_y", second)])
}

pub(super) fn add_bias(b: &mut Builder, y: Value, bias: Value) -> Result<Value> {
    if b.splat(bias) == Some(0.0) && !b.dtype(bias).is_complex() { Ok(y) } else { b.emit(y + bias) }
}

/// Applies `product` to `x` as a matrix of the rows along its last axis. `w` is `[outputs, inputs]`.
pub(super) fn on_rows(
    b: &mut Builder,
    [x, w]: [Value; 2],
    product: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    if b.rank(x) == Some(2) {
        return product(b, x);
    }
    let (shape, outputs) = (b.shape_of(x)?, b.vector([w.size(0)])?);
    let leading = b.slice_axis(shape, 0, 0, -1, 1)?;
    let count = b.reduce_all(Reduction::Prod, leading)?;
    let rows = b.reshape(x, exprs![count, w.size(1)])?;
    let (y, shape) = (product(b, rows)?, b.concat(&[leading, outputs], 0)?);
    b.reshape(y, shape)
}

fn dense(cx: &mut Site) -> Result<Value> {
    let [x, w, bias] = cx.take();
    let untransposed = cx.def::<Transpose>(w).filter(|(op, _)| op.permutation == [1, 0]).map(|(_, [source])| source);
    let op = MatMul { transpose_x: false, transpose_y: untransposed.is_none() };
    let product = |b: &mut Builder, x| b.apply(op, &[x, untransposed.unwrap_or(w)]).and_then(|y| add_bias(b, y, bias));
    if cx.rank(x) > Some(2) { product(cx, x) } else { on_rows(cx, [x, w], product) }
}

fn fft(cx: &mut Site, op: &Fft) -> Result<Values> {
    let axes = if op.lengths.len() == 1 { String::new() } else { format!("{}D", op.lengths.len()) };
    let form = match op.kind {
        FftKind::Forward => return cx.direct(&format!("FFT{axes} Tcomplex"), []),
        FftKind::Inverse => return cx.direct(&format!("IFFT{axes} Tcomplex"), []),
        FftKind::RealForward => format!("RFFT{axes} Treal -> Tcomplex"),
        FftKind::RealInverse => format!("IRFFT{axes} Tcomplex -> Treal"),
    };
    let lengths = cx.vector(&op.lengths[..])?;
    cx.tf(&form, &[cx.operands[0], lengths], [])
}

fn normalize(b: &mut Builder, x: Value, op: &Normalize) -> Result<Value> {
    let (dtype, last) = (b.dtype(x), b.vector([-1])?);
    let along_last = |reduction, x: Expr| Expr::apply(DynamicReduce { reduction, keep_dims: true }, [x, last.into()]);
    // The squares of 16-bit floats overflow early.
    let x = if dtype.size() < 4 { b.cast(x, DType::F32)? } else { x };
    let y = match op.kind {
        NormKind::L2 => x * along_last(Reduction::Sum, x.square()).maximum(op.epsilon.0).rsqrt(),
        NormKind::Layer => {
            let centred = b.emit(x - along_last(Reduction::Mean, x.into()))?;
            centred * (along_last(Reduction::Mean, centred.square()) + op.epsilon.0).rsqrt()
        }
    };
    b.emit(y.cast(dtype))
}

fn resize(cx: &mut Site, op: &Resize) -> Result<Values> {
    let [x, size] = cx.take();
    let (dtype, size) = (cx.dtype(x), cx.cast(size, DType::I32)?);
    let form = match op.interpolation {
        Interpolation::Nearest => "ResizeNearestNeighbor T",
        Interpolation::Bilinear if dtype == DType::F32 => "ResizeBilinear T",
        Interpolation::Bilinear => {
            return cx.formula(Expr::apply(op.clone(), [x.cast(DType::F32), size.into()]).cast(dtype));
        }
    };
    let flags = [("align_corners", Sampling::AlignCorners), ("half_pixel_centers", Sampling::HalfPixel)];
    cx.tf(form, &[x, size], flags.map(|(key, sampling)| (key, Attr::Bool(op.sampling == sampling))))
}

/// The core operator suppresses a box at the threshold and TensorFlow only above it, so it gets the float just below.
fn suppress(cx: &mut Site) -> Result<Values> {
    let [boxes, scores, limit, overlap, least_score, sigma] = cx.take();
    let bits = Expr::apply(Bitcast { to: DType::I32 }, [overlap.into()]);
    let overlap = cx.emit(Expr::apply(Bitcast { to: DType::F32 }, [bits.maximum(1) - 1]))?;
    let operands = [boxes, scores, cx.cast(limit, DType::I32)?, overlap, least_score, sigma];
    cx.tf("NonMaxSuppressionV5 T", &operands, [("pad_to_max_output_size", Attr::Bool(true))])
}

/// A loop over the steps, as the layer was before it was fused.
fn lstm(cx: &mut Site, clip: f64) -> Result<Values> {
    let [x, hidden, cell, input_weights, recurrent_weights, bias, projection, scales] = cx.take();
    let (cells, zero) = (cx.known_size(cell, 1)?, cx.b.zero(cx.types[0].dtype)?);
    let gates = cx.known_size(bias, 0)?.checked_div(cells).unwrap_or(0);
    ensure!(gates == 3 || gates == 4, "an LSTM has three or four gates, not {gates}");
    let product = |x: Expr, w: Value| Expr::apply(Dense { activation: Activation::None }, [x, w.into(), zero.into()]);
    let (projected, steps) = (cx.emit(product(x.into(), input_weights))?, cx.emit(x.size(0))?);
    let all = cx.broadcast(zero, [x.size(0), hidden.size(0), hidden.size(1)])?;
    let carried = cx.for_loop(steps, &[all, cell, hidden], |b, step, carried| {
        let row = b.gather(projected, step, 0)?;
        let mut sums = b.emit(row + product(carried[2].into(), recurrent_weights))?;
        if b.shape(scales).element_count() != Some(0) {
            let by_gate = b.reshape(sums, exprs![sums.size(0), gates, cells])?;
            let normal =
                b.apply(Normalize { kind: NormKind::Layer, epsilon: litemill_ir::Float(GATE_EPSILON) }, &[by_gate])?;
            sums = b.reshape_like(normal, sums).and_then(|normal| b.emit(normal * scales))?;
        }
        let sums = b.emit(sums + bias).and_then(|sums| b.split(sums, 1, gates))?;
        let forget = b.emit(sums[gates - 3].sigmoid())?;
        let input = if gates == 4 { sums[0].sigmoid() } else { 1.0 - forget };
        let cell = forget * carried[1] + input * sums[gates - 2].tanh();
        let cell = b.emit(if clip > 0.0 { cell.clamped(-clip, clip) } else { cell })?;
        let hidden = sums[gates - 1].sigmoid() * cell.tanh();
        let is_projected = b.shape(projection).element_count() != Some(0);
        let hidden = b.emit(if is_projected { product(hidden, projection) } else { hidden })?;
        let latest = b.expand_dims(hidden, [0])?;
        Ok([b.update_slice(carried[0], latest, exprs![step, 0, 0])?, cell, hidden][..].into())
    })?;
    Ok(carried[..2].into())
}
