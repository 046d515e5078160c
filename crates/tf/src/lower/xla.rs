//! The operators that mirror XLA's, which JAX and quantization tools leave in TensorFlow graphs.

use bytes::Bytes;
use litemill_ir::{ConvolutionAxes, Error, GatherAxes};
use prost::Message;

use super::idioms::*;
use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("XlaCallModule", "the operators of its StableHLO module", |cx| {
        let Some(lower) = cx.lowerer.options.lower_module else { bail!("there is no way to lower its module") };
        let attributes = cx.attrs();
        lower(&mut cx.b, attributes, &cx.inputs, &mut |b, name, arguments| cx.lowerer.call(b, name, arguments))
    }),
    op("XlaDot XlaDotV2", "FULLY_CONNECTED or BATCH_MATMUL, with TRANSPOSE", dot),
    op("XlaConv XlaConvV2", "PAD and a convolution", convolution)
        .limits("constant strides and padding, one batch group"),
    op("XlaGather", "GATHER", gather),
    op("XlaPad", "PADV2, SLICE", |cx| {
        let [x, value, before, after, between] = cx.take()?;
        let (before, after) = (cx.const_ints(before, "padding")?, cx.const_ints(after, "padding")?);
        let between = counts(&cx.const_ints(between, "padding")?)?;
        cx.pad_general(x, value, &before, &after, &between)
    })
    .limits("constant padding"),
    op("XlaDynamicSlice", "SLICE", |cx| {
        let ([x, start, size], b) = (cx.take()?, &mut cx.b);
        let (shape, size) = (b.shape_of(x)?, b.cast(size, DType::I32)?);
        let start = b.emit(start.minimum((shape - size).cast(b.dtype(start))).maximum(0).cast(DType::I32))?;
        b.dynamic_slice(x, start, size)
    }),
    op("XlaDynamicUpdateSlice", "DYNAMIC_UPDATE_SLICE", |cx| cx.direct(UpdateSlice {})),
    op_many("XlaSharding XlaOptimizationBarrier", "nothing", |cx| Ok(cx.inputs.clone())),
    op("XlaSort", "TOPK_V2", |cx| cx.take().and_then(|[keys]| sort_by(cx, keys, &[keys])).map(|sorted| sorted[0])),
    op_many("XlaKeyValueSort", "TOPK_V2, GATHER", |cx| cx.take().and_then(|both @ [keys, _]| sort_by(cx, keys, &both))),
];

#[derive(Message)]
struct DotNumbers {
    #[prost(int64, repeated, tag = "1")]
    lhs_contracting: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    rhs_contracting: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    lhs_batch: Vec<i64>,
    #[prost(int64, repeated, tag = "4")]
    rhs_batch: Vec<i64>,
}

#[derive(Message)]
struct ConvolutionNumbers {
    #[prost(int64, tag = "3")]
    kernel_input: i64,
    #[prost(int64, tag = "4")]
    kernel_output: i64,
    #[prost(int64, repeated, tag = "6")]
    kernel_spatial: Vec<i64>,
    #[prost(int64, tag = "7")]
    input_batch: i64,
    #[prost(int64, tag = "8")]
    input_feature: i64,
    #[prost(int64, tag = "9")]
    output_batch: i64,
    #[prost(int64, tag = "10")]
    output_feature: i64,
    #[prost(int64, repeated, tag = "11")]
    input_spatial: Vec<i64>,
    #[prost(int64, repeated, tag = "12")]
    output_spatial: Vec<i64>,
}

#[derive(Message)]
struct GatherNumbers {
    #[prost(int64, repeated, tag = "1")]
    offset: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    collapsed: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    start_index_map: Vec<i64>,
    #[prost(int64, tag = "4")]
    index_vector: i64,
    #[prost(int64, repeated, tag = "5")]
    operand_batching: Vec<i64>,
    #[prost(int64, repeated, tag = "6")]
    indices_batching: Vec<i64>,
}

fn dimension_numbers<T: Message + Default>(cx: &Cx) -> Result<T> {
    T::decode(cx.attr::<Bytes>("dimension_numbers")?).map_err(|_| Error::new("its `dimension_numbers` are damaged"))
}

/// Axes, strides and the like, which are small and not negative.
fn counts(numbers: &[i64]) -> Result<Vec<usize>> {
    let count = |&n: &i64| u16::try_from(n).map(usize::from).map_err(|_| Error::new(format!("{n} is out of range")));
    numbers.iter().map(count).collect()
}

/// The first two operands, in the type of the result.
fn factors(cx: &mut Cx) -> Result<[Value; 2]> {
    let ([x, y], _) = cx.take_first()?;
    let dtype = cx.attr_or("preferred_element_type", cx.dtype(x))?;
    Ok([cx.cast(x, dtype)?, cx.cast(y, dtype)?])
}

fn dot(cx: &mut Cx) -> Result<Value> {
    let (operands, numbers) = (factors(cx)?, dimension_numbers::<DotNumbers>(cx)?);
    let batch = [counts(&numbers.lhs_batch)?, counts(&numbers.rhs_batch)?];
    cx.dot_general(operands, batch, [counts(&numbers.lhs_contracting)?, counts(&numbers.rhs_contracting)?])
}

fn convolution(cx: &mut Cx) -> Result<Value> {
    let ([_, _, strides, padding, spacing, dilations, _], [x, filter]) = (cx.take()?, factors(cx)?);
    ensure!(cx.attr_or::<i64>("batch_group_count", 1)? == 1, "batch groups have no builtin form");
    let n: ConvolutionNumbers = dimension_numbers(cx)?;
    let axes = ConvolutionAxes {
        input: counts(&[&[n.input_batch], &n.input_spatial[..], &[n.input_feature]].concat())?,
        filter: counts(&[&n.kernel_spatial[..], &[n.kernel_input, n.kernel_output]].concat())?,
        output: counts(&[&[n.output_batch], &n.output_spatial[..], &[n.output_feature]].concat())?,
    };
    let [strides, spacing, dilations] =
        [strides, spacing, dilations].map(|x| counts(&cx.const_ints(x, "strides and dilations")?));
    let padding = cx.const_ints(padding, "padding")?;
    cx.conv_general([x, filter], axes, padding.as_chunks().0, &spacing?, strides?, dilations?)
}

fn gather(cx: &mut Cx) -> Result<Value> {
    let ([x, indices, sizes], n) = (cx.take()?, dimension_numbers::<GatherNumbers>(cx)?);
    let axes = GatherAxes {
        offset: counts(&n.offset)?,
        collapsed: counts(&n.collapsed)?,
        indexed: counts(&n.start_index_map)?,
        batching: [counts(&n.operand_batching)?, counts(&n.indices_batching)?],
        index_vector: counts(&[n.index_vector])?[0],
    };
    let sizes = entries(cx, sizes)?;
    cx.gather_general(x, indices, &sizes, &axes)
}

/// Puts each of `operands` in the order that makes `keys` ascend along the last axis.
fn sort_by(b: &mut Builder, keys: Value, operands: &[Value]) -> Result<Values> {
    let axis = rank_from(b, keys, 1)? - 1;
    let reversed = [b.emit(if b.dtype(keys).is_integer() { !keys } else { -keys })?, b.emit(keys.size(axis))?];
    let [_, order] = b.apply_n(TopK {}, &reversed)?;
    operands.iter().map(|&x| b.apply(Gather { axis, batch_dims: axis }, &[x, order])).collect()
}
