//! Quantized tensors and layers, as TensorFlow's `Uniform` operators.
//!
//! Those alone take `qint` types. All others see plain integers, and a `Bitcast`, which copies nothing, lies between.

use litemill_ir::quant::{Granularity, IntegerKernel, Quantization, Rounding, Scales, Storage};
use litemill_ir::{Graph, Node, Tensor, Type};
use prost::Message;

use super::layers::{add_bias, on_rows};
use super::prelude::*;
use super::site::add_tf;
use crate::proto::ConvolutionDimensions;

/// How TensorFlow computes `node` on activations in `storage`. It has such kernels for layers only.
pub fn integer_kernel(g: &Graph, node: Node, storage: Storage) -> Option<IntegerKernel> {
    let axis = output_axis(g, node).filter(|_| storage == Storage::Int8 && g.is_const(g.operands(node)[2]))?;
    let weights = g.operands(node)[1];
    let is_stored = g.is_const(weights) || g.dequantized(weights).is_some_and(|(stored, _)| g.is_const(stored));
    is_stored.then(|| IntegerKernel { slots: vec![0, 1], scales: Scales::Layer { axis, max_ratio: 255.0 }, flaw: None })
}

/// Whether TensorFlow computes the floats of `node` straight from such `weights`.
pub fn has_hybrid_kernel(g: &Graph, node: Node, weights: &Quantization) -> bool {
    output_axis(g, node).is_some_and(|axis| {
        let is_by_channel = [Granularity::Tensor, Granularity::Axis(axis)].contains(&weights.granularity);
        is_by_channel && weights.storage == Storage::Int8 && is_uniform(weights)
    })
}

/// The axis of a float32 layer's weights that counts its outputs.
fn output_axis(g: &Graph, node: Node) -> Option<usize> {
    let axis = match g.op(node) {
        Op::Dense(_) => 0,
        Op::Conv(op) => op.layout.output_axis(op.strides.len() + 2),
        _ => return None,
    };
    (g.dtype(g.operands(node)[0]) == DType::F32).then_some(axis)
}

fn is_uniform(grid: &Quantization) -> bool {
    matches!(grid.storage, Storage::Int8 | Storage::Uint8 | Storage::Int32)
        && !matches!(grid.granularity, Granularity::Blocks(_))
        && grid.scales.iter().all(|&scale| scale > 0.0)
}

pub(super) fn raise(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let x = *cx.operands.first()?;
    Some(match op {
        Op::Quantize(op) => match IntegerLayer::of(cx, x, &op.to) {
            Some(layer) => one(layer.build(cx, &op.to)),
            None => one(quantize(cx, x, &op.to)),
        },
        Op::Dequantize(op) => one(dequantize(cx, x, &op.from)),
        Op::Dense(Dense { activation: Activation::None }) | Op::Conv(Conv { activation: Activation::None, .. }) => {
            let [_, w, bias] = cx.take();
            let ((_, [x]), (stored, grid)) = (cx.def::<RoundDynamic>(x)?, cx.dequantized(w)?);
            let weights = Some((stored, grid.clone())).filter(|_| has_hybrid_kernel(cx, cx.node, grid))?;
            one(product(cx, op, x, None, weights).and_then(|y| add_bias(cx, y, bias)))
        }
        // It allows a layer to round, and does not oblige it to.
        Op::RoundDynamic(_) => cx.formula(x),
        _ => return None,
    })
}

fn qint(dtype: DType) -> Attr {
    let unsigned = if dtype.is_unsigned_integer() { "u" } else { "" };
    Attr::Opaque(format!("!tf_type.q{unsigned}int{}", dtype.size() * 8).into())
}

fn like(b: &Builder, x: Value, dtype: DType) -> Vec<Type> {
    vec![Type::tensor(dtype, b.shape(x).clone())]
}

fn as_qint(b: &mut Builder, x: Value) -> Value {
    let dtype = b.dtype(x);
    add_tf(b, "Bitcast T", &[x], [("type", qint(dtype))], like(b, x, dtype))[0]
}

fn as_integers(b: &mut Builder, x: Value) -> Value {
    let dtype = b.dtype(x);
    add_tf(b, "Bitcast -> type", &[x], [("T", qint(dtype))], like(b, x, dtype))[0]
}

/// The operands and attributes of a `Uniform` operator.
#[derive(Default)]
struct Uniform {
    operands: Vec<Value>,
    attributes: Vec<(String, Attr)>,
}

impl Uniform {
    fn new(operands: &[Value]) -> Self {
        Self { operands: operands.into(), attributes: Vec::new() }
    }

    fn set(&mut self, name: &str, attr: Attr) {
        self.attributes.push((name.into(), attr));
    }

    /// Adds the scales and zero points of one tensor, and the attributes that start with its `prefix`.
    fn grid(&mut self, b: &mut Builder, prefix: &str, grid: &Quantization, (min, max): (i64, i64)) -> Result<()> {
        let (axis, shape) = match grid.granularity {
            Granularity::Axis(axis) => (axis as i64, vec![grid.scales.len()]),
            _ => (-1, Vec::new()),
        };
        self.operands.push(b.tensor(Tensor::new(&shape, grid.scales.to_vec())?));
        self.operands.push(b.tensor(Tensor::from_i64s(DType::I32, &shape, grid.grids().map(|(_, zero)| zero))?));
        for (name, number) in [("axis", axis), ("min_val", min), ("max_val", max)] {
            self.set(&format!("{prefix}quantization_{name}"), Attr::Int(number));
        }
        Ok(())
    }

    fn add(self, b: &mut Builder, form: &str, types: Vec<Type>) -> Value {
        let attributes = self.attributes.iter().map(|(name, attr)| (&**name, attr.clone()));
        add_tf(b, form, &self.operands, attributes, types)[0]
    }
}

fn quantize(b: &mut Builder, x: Value, to: &Quantization) -> Result<Value> {
    if !is_uniform(to) || to.storage == Storage::Int32 {
        return b.quantize_by_arithmetic(x, to);
    }
    let (mut op, dtype) = (Uniform::new(&[x]), to.storage.dtype());
    op.grid(b, "", to, to.storage.range())?;
    op.set("Tout", qint(dtype));
    let stored = op.add(b, "UniformQuantize Tin", like(b, x, dtype));
    Ok(as_integers(b, stored))
}

fn dequantize(b: &mut Builder, x: Value, from: &Quantization) -> Result<Value> {
    let floats = like(b, x, DType::F32);
    if !is_uniform(from) {
        // A core cast would be folded, and the file would hold floats.
        let wide = add_tf(b, "Cast SrcT -> DstT", &[x], [], floats)[0];
        return if from.storage == Storage::Float16 { Ok(wide) } else { b.dequantize_by_arithmetic(wide, from) };
    }
    let mut op = Uniform::new(&[as_qint(b, x)]);
    op.grid(b, "", from, from.storage.range())?;
    op.set("Tin", qint(from.storage.dtype()));
    Ok(op.add(b, "UniformDequantize -> Tout", floats))
}

/// A stored tensor, and what it means.
type Stored = (Value, Quantization);

/// `layer(Dequantize(x), Dequantize(w), bias)`, of which only the quantized result is wanted.
struct IntegerLayer {
    op: Op,
    x: Stored,
    w: Stored,
    bias: Value,
}

impl IntegerLayer {
    fn of(g: &Graph, y: Value, to: &Quantization) -> Option<Self> {
        let node = g.node_of(y).filter(|&node| g.has_one_use(y) && integer_kernel(g, node, to.storage).is_some())?;
        let stored = |slot: usize| g.dequantized(g.operands(node)[slot]).map(|(stored, grid)| (stored, grid.clone()));
        let is_plain =
            |it: &Quantization| it.storage == Storage::Int8 && it.granularity == Granularity::Tensor && is_uniform(it);
        let layer = Self { op: g.op(node).clone(), x: stored(0)?, w: stored(1)?, bias: g.operands(node)[2] };
        let sums = sum_grid(&layer.x.1, &layer.w.1, 0);
        let fits = is_plain(to) && is_plain(&layer.x.1) && has_hybrid_kernel(g, node, &layer.w.1) && is_uniform(&sums);
        fits.then_some(layer)
    }

    fn build(mut self, b: &mut Builder, to: &Quantization) -> Result<Value> {
        let ((x, input), weights) = (self.x, self.w.1.clone());
        let (low, high) = self.op.activation_mut().map(std::mem::take).unwrap_or_default().bounds();
        let sums = product(b, &self.op, x, Some(&input), self.w)?;
        let last = b.known_rank(sums)? - 1;
        let bias = b.broadcast(self.bias, [sums.size(last)])?;
        let bias = b.apply(Quantize { to: sum_grid(&input, &weights, 0), rounding: Rounding::Nearest }, &[bias])?;
        let sums = add_bias(b, sums, bias)?;

        // The activation is the range of the result.
        let ((least, greatest), scale, zero) = (to.storage.range(), f64::from(to.scales[0]), to.zero_points[0] as f64);
        let bound = |real: f64| (((real / scale).round() + zero) as i64).clamp(least, greatest);
        let mut op = Uniform::new(&[as_qint(b, sums)]);
        op.grid(b, "input_", &sum_grid(&input, &weights, last), Storage::Int32.range())?;
        op.grid(b, "output_", to, (bound(low), bound(high)))?;
        op.set("Tin", qint(DType::I32));
        op.set("Tout", qint(DType::I8));
        let stored = op.add(b, "UniformRequantize", like(b, sums, DType::I8));
        Ok(as_integers(b, stored))
    }
}

/// What the sums of a layer mean, if their channels lie along `axis`.
fn sum_grid(input: &Quantization, weights: &Quantization, axis: usize) -> Quantization {
    let granularity =
        if weights.granularity == Granularity::Tensor { Granularity::Tensor } else { Granularity::Axis(axis) };
    let scales: Vec<f32> = weights.scales.iter().map(|scale| scale * input.scales[0]).collect();
    Quantization::symmetric(Storage::Int32, granularity, scales)
}

/// A layer without its bias: the int32 sums if `x` is stored on the grid `input`, and else floats.
fn product(b: &mut Builder, layer: &Op, x: Value, input: Option<&Quantization>, (w, weights): Stored) -> Result<Value> {
    let Op::Conv(conv) = layer else {
        let granularity =
            if weights.granularity == Granularity::Tensor { Granularity::Tensor } else { Granularity::Axis(1) };
        let columns = (b.transpose(w, [1, 0])?, Quantization { granularity, ..weights });
        return on_rows(b, [x, w], |b, rows| {
            let shape = [b.size(rows, 0), b.size(w, 0)].into_iter().collect();
            uniform_layer(b, "Dot", rows, input, columns, Vec::new(), shape)
        });
    };
    let rank = conv.strides.len() + 2;
    let (spatial, last): (Vec<i64>, i64) = ((1..rank as i64 - 1).collect(), rank as i64 - 1);
    let dimensions = ConvolutionDimensions {
        input_batch_dimension: 0,
        input_feature_dimension: last,
        input_spatial_dimensions: spatial.clone(),
        kernel_input_feature_dimension: conv.layout.input_axis(rank) as i64,
        kernel_output_feature_dimension: conv.layout.output_axis(rank) as i64,
        kernel_spatial_dimensions: conv.layout.window_axes(rank).map(|axis| axis as i64).collect(),
        output_batch_dimension: 0,
        output_feature_dimension: last,
        output_spatial_dimensions: spatial,
    };
    let groups = b.known_size(x, rank - 1)? / b.known_size(w, conv.layout.input_axis(rank))?.max(1);
    let (padding, amounts) = match &conv.padding {
        Padding::Valid => ("VALID", Vec::new()),
        Padding::Same => ("SAME", Vec::new()),
        Padding::Explicit(amounts) => ("EXPLICIT", amounts.concat()),
    };
    let attributes = vec![
        ("dimension_numbers", Attr::Str(dimensions.encode_to_vec().into())),
        ("window_strides", conv.strides.to_attr()),
        ("rhs_dilation", conv.dilations.to_attr()),
        ("feature_group_count", groups.to_attr()),
        ("padding", text(padding)),
        ("explicit_padding", amounts.to_attr()),
    ];
    // The core operator is built only for its shape, and erased as dead.
    let floats = [b.cast(x, DType::F32)?, b.dequantize(w, weights.clone())?, b.zero(DType::F32)?];
    let shape = b.apply(conv.clone(), &floats).map(|y| b.shape(y).clone())?;
    uniform_layer(b, "Convolution", x, input, (w, weights), attributes, shape)
}

fn uniform_layer(
    b: &mut Builder,
    kind: &str,
    x: Value,
    input: Option<&Quantization>,
    (w, weights): Stored,
    attributes: Vec<(&str, Attr)>,
    shape: litemill_ir::Shape,
) -> Result<Value> {
    let mut op = Uniform::new(&[if input.is_some() { as_qint(b, x) } else { x }, as_qint(b, w)]);
    attributes.into_iter().for_each(|(name, attr)| op.set(name, attr));
    let Some(input) = input else {
        op.grid(b, "rhs_", &weights, Storage::Int8.range())?;
        op.set("Trhs", qint(DType::I8));
        return Ok(op.add(
            b,
            &format!("UniformQuantized{kind}Hybrid Tlhs -> Tout"),
            vec![Type::tensor(DType::F32, shape)],
        ));
    };
    op.grid(b, "lhs_", input, Storage::Int8.range())?;
    op.grid(b, "rhs_", &weights, Storage::Int8.range())?;
    op.grid(b, "output_", &sum_grid(input, &weights, shape.rank().unwrap_or(1) - 1), Storage::Int32.range())?;
    op.set("Tin", qint(DType::I8));
    op.set("Tout", qint(DType::I32));
    let sums = op.add(b, &format!("UniformQuantized{kind}"), vec![Type::tensor(DType::I32, shape)]);
    Ok(as_integers(b, sums))
}
