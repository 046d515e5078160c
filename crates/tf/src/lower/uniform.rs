//! TensorFlow's `Uniform` operators on quantized tensors, whose `qint` types are read as the integers that store them.

use itertools::Itertools;
use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::tensor::Bytes;
use litemill_ir::{ConvolutionAxes, Name};

use super::prelude::*;
use crate::proto::{self, ConvolutionDimensions};

const LAYER_LIMITS: &str = "no `batch_group_count`; with open sizes, no `lhs_dilation` beside `SAME` padding";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("UniformQuantize", "QUANTIZE", |cx| {
        let [x, scales, zero_points] = cx.take()?;
        Grid::of(cx, "", scales, zero_points)?.quantize(cx, x, "Tout")
    }),
    op("UniformDequantize", "DEQUANTIZE", |cx| {
        let [x, scales, zero_points] = cx.take()?;
        Grid::of(cx, "", scales, zero_points)?.dequantize(cx, x)
    }),
    op("UniformRequantize", "DEQUANTIZE, QUANTIZE", |cx| {
        let [x, scales, zero_points, new_scales, new_zero_points] = cx.take()?;
        let real = Grid::of(cx, "input_", scales, zero_points)?.dequantize(cx, x)?;
        Grid::of(cx, "output_", new_scales, new_zero_points)?.quantize(cx, real, "Tout")
    }),
    op("UniformQuantizedAdd", "arithmetic", add),
    op("UniformQuantizedClipByValue", "MAXIMUM, MINIMUM", |cx| {
        let [x, min, max, scales, zero_points] = cx.take()?;
        let grid = Grid::of(cx, "", scales, zero_points)?;
        let (min, max) = (grid.along(cx, min, x)?, grid.along(cx, max, x)?);
        cx.emit(x.maximum(min).minimum(max))
    }),
    op("UniformQuantizedDot", "FULLY_CONNECTED on floats", |cx| integer_layer(cx, dot)),
    op("UniformQuantizedDotHybrid", "FULLY_CONNECTED on floats", |cx| hybrid_layer(cx, 0, dot)),
    op("UniformQuantizedConvolution", "CONV_2D on floats", |cx| integer_layer(cx, convolution)).limits(LAYER_LIMITS),
    op("UniformQuantizedConvolutionHybrid", "CONV_2D on floats", |cx| {
        hybrid_layer(cx, convolution_axes(cx)?.input[0], convolution)
    })
    .limits(LAYER_LIMITS),
];

/// What one operand's or the result's integers mean.
#[derive(Clone, Copy)]
struct Grid {
    scales: Value,
    zero_points: Value,
    axis: Option<usize>,
    range: (i64, i64),
}

impl Grid {
    /// Its attributes start with `prefix`.
    fn of(cx: &Cx, prefix: &str, scales: Value, zero_points: Value) -> Result<Self> {
        let name = |name| format!("{prefix}quantization_{name}");
        let axis = usize::try_from(cx.attr_or::<i64>(&name("axis"), -1)?).ok();
        Ok(Self { scales, zero_points, axis, range: (cx.attr(&name("min_val"))?, cx.attr(&name("max_val"))?) })
    }

    /// The core form, if the scales and zero points are constants that have one.
    fn constant(&self, b: &Builder, dtype: DType) -> Option<Quantization> {
        let scales = b.constant(self.scales)?.values::<f32>().ok()?.into();
        let granularity = self.axis.map_or(Granularity::Tensor, Granularity::Axis);
        let zero_points = b.ints(self.zero_points)?.into();
        Some(Quantization { storage: Storage::of(dtype)?, granularity, scales, zero_points })
            .filter(|it| it.check(None).is_ok())
    }

    /// `each`, which has one element for each index of the axis, in a shape that broadcasts against `x`.
    fn along(&self, b: &mut Builder, each: Value, x: Value) -> Result<Value> {
        let Some(axis) = self.axis else { return Ok(each) };
        let rank = b.known_rank(x)?;
        ensure!(axis < rank, "a tensor of rank {rank} has no axis {axis} to quantize along");
        b.reshape(each, [vec![-1], vec![1; rank - axis - 1]].concat())
    }

    /// The same zero points with steps of one, which leaves whole numbers that floats add exactly.
    fn in_steps(self, b: &mut Builder) -> Result<Self> {
        let one = b.scalar(DType::F32, 1.0)?;
        Ok(Self { scales: b.broadcast_like(one, self.scales)?, ..self })
    }

    fn dequantize(&self, b: &mut Builder, x: Value) -> Result<Value> {
        if let Some(from) = self.constant(b, b.dtype(x)).filter(|from| from.storage != Storage::Int32) {
            return b.dequantize(x, from);
        }
        let (scales, zero_points) = (self.along(b, self.scales, x)?, self.along(b, self.zero_points, x)?);
        b.emit((x.cast(DType::I32) - zero_points).cast(DType::F32) * scales)
    }

    /// Stores `x` as the type in the attribute `dtype`.
    fn quantize(&self, cx: &mut Cx, x: Value, dtype: &str) -> Result<Value> {
        let dtype: DType = cx.attr(dtype)?;
        match self.constant(cx, dtype).filter(|to| to.storage != Storage::Int32) {
            Some(to) if to.storage.range() == self.range => cx.quantize(x, to),
            Some(to) => {
                let stored = cx.quantize(x, to)?;
                cx.emit(stored.cast(DType::I32).maximum(self.range.0).minimum(self.range.1).cast(dtype))
            }
            None => {
                let scales = self.along(cx, self.scales, x)?;
                let steps = cx.emit(x * (1.0 / scales))?;
                self.store(cx, steps).and_then(|stored| cx.cast(stored, dtype))
            }
        }
    }

    /// The int32 form of so many `steps` from zero.
    fn store(&self, b: &mut Builder, steps: Value) -> Result<Value> {
        let (zero_points, steps) = (self.along(b, self.zero_points, steps)?, nearest(b, steps)?);
        b.emit((steps + zero_points).maximum(self.range.0).minimum(self.range.1))
    }
}

/// The nearest int32, where a half goes up. Adding a half first would round large numbers wrongly.
fn nearest(b: &mut Builder, x: Value) -> Result<Value> {
    let limit = f64::from((i32::MAX as f32).next_down());
    let whole = b.emit(x.clamped(-limit, limit).floor())?;
    b.emit(whole.cast(DType::I32) + (x - whole).at_least(0.5).cast(DType::I32))
}

/// Each operand is rounded to the result's steps before they are added.
fn add(cx: &mut Cx) -> Result<Value> {
    let [x, y, x_scales, x_zero_points, y_scales, y_zero_points, scales, zero_points] = cx.take()?;
    let output = Grid::of(cx, "output_", scales, zero_points)?;
    let sum = cx.emit(x + y)?;
    let mut terms = Vec::new();
    for (operand, grid) in
        [(x, Grid::of(cx, "lhs_", x_scales, x_zero_points)?), (y, Grid::of(cx, "rhs_", y_scales, y_zero_points)?)]
    {
        let centred = operand - grid.along(cx, grid.zero_points, operand)?;
        let ratio = grid.along(cx, grid.scales, operand)? / output.along(cx, scales, sum)?;
        let ratio = cx.emit(ratio)?;
        terms.push(match cx.splat(ratio) {
            Some(1.0) => cx.emit(centred)?,
            _ => cx.emit(centred.cast(DType::F32) * ratio).and_then(|steps| nearest(cx, steps))?,
        });
    }
    let zero_points = output.along(cx, zero_points, sum)?;
    cx.emit((terms[0] + terms[1] + zero_points).maximum(output.range.0).minimum(output.range.1))
}

/// Multiplies two float tensors, and gives the axis of the result's channels too.
type Product = fn(&mut Cx, Value, Value) -> Result<(Value, usize)>;

fn integer_layer(cx: &mut Cx, product: Product) -> Result<Value> {
    let [x, w, x_scale, x_zero_point, w_scales, w_zero_points, scales, zero_points] = cx.take()?;
    let (input, weights) =
        (Grid::of(cx, "lhs_", x_scale, x_zero_point)?, Grid::of(cx, "rhs_", w_scales, w_zero_points)?);
    let output = Grid::of(cx, "output_", scales, zero_points)?;
    let (x, w) = (input.in_steps(cx)?.dequantize(cx, x)?, weights.in_steps(cx)?.dequantize(cx, w)?);
    let (sums, channels) = product(cx, x, w)?;
    let ratio = cx.emit(x_scale * w_scales / scales)?;
    let ratio = Grid { axis: Some(channels), ..output }.along(cx, ratio, sums)?;
    let steps = cx.emit(sums * ratio)?;
    output.store(cx, steps)
}

/// TensorFlow first rounds each slice along `batch_axis` to the int8 grid that spans it and zero.
fn hybrid_layer(cx: &mut Cx, batch_axis: usize, product: Product) -> Result<Value> {
    let [x, w, scales, zero_points] = cx.take()?;
    let w = Grid::of(cx, "rhs_", scales, zero_points)?.dequantize(cx, w)?;
    let rank = cx.known_rank(w)?;
    let (x, axes) = (cx.with_rank(x, rank)?, (0..rank).filter(|&axis| axis != batch_axis).collect_vec());
    let (low, high) = (cx.reduce(Reduction::Min, x, axes.clone(), true)?, cx.reduce(Reduction::Max, x, axes, true)?);
    let low = cx.emit(low.minimum(0))?;
    let span = cx.emit(high.maximum(0) - low)?;
    let step = cx.emit(span.equal(0).select(1, span / 255.0))?;
    let first = cx.emit((low / step).round())?;
    let rounded = cx.emit((x * (1.0 / step) + 0.5).floor().maximum(first).minimum(first + 255.0) * step)?;
    Ok(product(cx, rounded, w)?.0)
}

fn dot(cx: &mut Cx, x: Value, w: Value) -> Result<(Value, usize)> {
    let (x, w) = (cx.with_rank(x, 2)?, cx.with_rank(w, 2)?);
    Ok((cx.matmul(x, w)?, 1))
}

fn convolution_axes(cx: &Cx) -> Result<ConvolutionAxes> {
    let encoded: Bytes = cx.attr_or("dimension_numbers", Bytes::new())?;
    if encoded.is_empty() {
        let rank = cx.inputs.iter().take(2).find_map(|&operand| cx.rank(operand)).unwrap_or(0);
        ensure!(rank >= 2, "its operands need a known rank of 2 or more");
        let image = || [0].into_iter().chain(2..rank).chain([1]).collect();
        return Ok(ConvolutionAxes { input: image(), filter: (2..rank).chain([1, 0]).collect(), output: image() });
    }
    let it: ConvolutionDimensions = proto::decode(&encoded)?;
    let axes = |parts: [&[i64]; 3]| parts.concat().into_iter().map(|axis| axis as usize).collect_vec();
    let axes = ConvolutionAxes {
        input: axes([&[it.input_batch_dimension], &it.input_spatial_dimensions, &[it.input_feature_dimension]]),
        filter: axes([
            &it.kernel_spatial_dimensions,
            &[it.kernel_input_feature_dimension],
            &[it.kernel_output_feature_dimension],
        ]),
        output: axes([&[it.output_batch_dimension], &it.output_spatial_dimensions, &[it.output_feature_dimension]]),
    };
    for listed in [&axes.input, &axes.filter, &axes.output] {
        let is_order = listed.iter().copied().sorted().eq(0..axes.input.len());
        ensure!(is_order, "its `dimension_numbers` do not name each axis once");
    }
    Ok(axes)
}

fn convolution(cx: &mut Cx, x: Value, w: Value) -> Result<(Value, usize)> {
    ensure!(cx.attr_or::<i64>("batch_group_count", 1)? == 1, "`batch_group_count` must be 1");
    let axes = convolution_axes(cx)?;
    let (rank, channels) = (axes.input.len(), axes.output[axes.input.len() - 1]);
    let (x, w) = (cx.with_rank(x, rank)?, cx.with_rank(w, rank)?);
    let [strides, spacing, dilations] = ["window_strides", "lhs_dilation", "rhs_dilation"].map(|name| {
        let given: Vec<usize> = cx.attr_or(name, Vec::new())?;
        let each = if given.is_empty() { vec![1; rank - 2] } else { given };
        ensure!(each.len() == rank - 2 && !each.contains(&0), "`{name}` needs a positive number for each spatial axis");
        Ok(each)
    });
    let (strides, spacing, dilations) = (strides?, spacing?, dilations?);
    let padding: Vec<[i64; 2]> = match &*cx.attr::<Name>("padding")? {
        "VALID" => vec![[0, 0]; rank - 2],
        "EXPLICIT" => cx.attr::<Vec<i64>>("explicit_padding")?.as_chunks().0.to_vec(),
        "SAME" if spacing.iter().all(|&factor| factor == 1) => {
            let operands = [cx.transpose(x, axes.input)?, cx.transpose(w, axes.filter)?, cx.zero(DType::F32)?];
            let (layout, padding, activation) = (FilterLayout::WindowInOut, Padding::Same, Activation::None);
            let y = cx.apply(Conv { layout, strides, dilations, padding, activation }, &operands)?;
            return Ok((cx.put_axes(y, &axes.output)?, channels));
        }
        "SAME" => {
            let same = |at: usize| {
                let spanned =
                    |size: usize, factor: usize| size.saturating_sub(1).saturating_mul(factor).min(1 << 40) + 1;
                let size = spanned(cx.known_size(x, axes.input[at + 1])?, spacing[at]);
                let extent = spanned(cx.known_size(w, axes.filter[at])?, dilations[at]);
                Ok(Padding::Same.amounts(at, size, extent, strides[at]).map(|amount| amount as i64))
            };
            (0..rank - 2).map(same).collect::<Result<_>>()?
        }
        other => bail!("there is no padding `{other}`"),
    };
    ensure!(padding.len() == rank - 2, "`explicit_padding` needs two numbers for each spatial axis");
    Ok((cx.conv_general([x, w], axes, &padding, &spacing, strides, dilations)?, channels))
}
