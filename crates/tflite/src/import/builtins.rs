//! The core form of each builtin: elementwise operators and reductions here, and the way to the others.

use litemill_ir::ops::*;
use litemill_ir::quant::Quantization;
use litemill_ir::{Builder, DType, Float, Result, Value};

use super::control::scalar;
use super::site::{Site, activation, axes, axis, known, known_number};
use super::{layers, layout, recurrent};
use crate::schema::{self as s, BuiltinOperator as B, BuiltinOptions};

/// The results of `site`. Their types may still have to be cast to those that the file gives.
pub(super) fn lower(b: &mut Builder, site: &Site) -> Result<Vec<Value>> {
    if let Some(op) = direct(site)? {
        return Ok(b.apply_many(op, &site.all())?.to_vec());
    }
    let ([x], options) = (site.take()?, site.options);
    Ok(vec![match site.builtin {
        B::DEQUANTIZE if b.dtype(x) == DType::F16 => b.dequantize(x, Quantization::float16())?,
        // Their work is done in reading the input and in storing the output.
        B::DEQUANTIZE | B::QUANTIZE | B::DENSIFY | B::CAST => x,
        B::ADD_N => site.all()[1..].iter().try_fold(x, |sum, &term| b.emit(sum + term))?,
        B::ZEROS_LIKE => b.zeros_like(x)?,
        B::SELECT => {
            let [condition, then, otherwise] = site.take()?;
            // A vector picks whole rows.
            let rank = if b.known_rank(condition)? == 1 { b.known_rank(then)? } else { 0 };
            let condition = b.expand_dims(condition, 1..rank)?;
            b.apply(Select {}, &[condition, then, otherwise])?
        }
        B::SUM => reduce(b, site, Reduction::Sum)?,
        B::MEAN => reduce(b, site, Reduction::Mean)?,
        B::REDUCE_PROD => reduce(b, site, Reduction::Prod)?,
        B::REDUCE_MAX => reduce(b, site, Reduction::Max)?,
        B::REDUCE_MIN => reduce(b, site, Reduction::Min)?,
        B::REDUCE_ANY => reduce(b, site, Reduction::Any)?,
        B::REDUCE_ALL => reduce(b, site, Reduction::All)?,
        B::ARG_MAX | B::ARG_MIN => {
            let extremum = if site.builtin == B::ARG_MAX { Extremum::Max } else { Extremum::Min };
            let axis = axis_operand(b, site)?;
            b.apply(ArgReduce { extremum, axis, dtype: site.result }, &[x])?
        }
        B::CUMSUM => {
            let (s::CumsumOptions { exclusive, reverse }, axis) =
                (s::CumsumOptions::of(options), axis_operand(b, site)?);
            b.apply(Cumulative { reduction: Reduction::Sum, axis, exclusive, reverse }, &[x])?
        }
        B::SEGMENT_SUM => {
            let [x, ids] = site.take()?;
            let last = b.reduce_all(Reduction::Max, ids)?;
            let count = b.emit(last.maximum(-1) + 1)?;
            b.apply(SegmentReduce { reduction: Reduction::Sum }, &[x, ids, count])?
        }
        B::UNSORTED_SEGMENT_SUM => segments(b, site, Reduction::Sum)?,
        B::UNSORTED_SEGMENT_PROD => segments(b, site, Reduction::Prod)?,
        B::UNSORTED_SEGMENT_MAX => segments(b, site, Reduction::Max)?,
        B::UNSORTED_SEGMENT_MIN => segments(b, site, Reduction::Min)?,
        B::TOPK_V2 => {
            let k = scalar(b, site.take::<2>()?[1])?;
            let k = b.cast(k, DType::I32)?;
            return Ok(b.apply_many(TopK {}, &[x, k])?.to_vec());
        }
        B::NON_MAX_SUPPRESSION_V4 => {
            let (given, sigma) = (site.take::<5>()?, b.scalar(DType::F32, 0.0)?);
            let [indices, _, count] = b.apply_n(Nms {}, &[&given[..], &[sigma]].concat())?;
            return Ok(vec![indices, count]);
        }
        B::LSTM | B::UNIDIRECTIONAL_SEQUENCE_LSTM => return recurrent::lstm(b, site),
        B::SPLIT | B::SPLIT_V | B::UNPACK => return Ok(layout::parts(b, site)?.to_vec()),
        _ => match layers::lower(b, site)? {
            Some(result) => result,
            None => layout::lower(b, site)?,
        },
    }])
}

/// The core operator that takes the builtin's inputs just as they are, if there is one.
#[rustfmt::skip]
fn direct(site: &Site) -> Result<Option<Op>> {
    use {BinaryFn as Two, UnaryFn as One};
    let (options, dtype) = (site.options, site.result);
    let fused = |function| -> Result<Op> {
        let named = match options {
            BuiltinOptions::Add(options) => options.fused_activation_function,
            BuiltinOptions::Sub(options) => options.fused_activation_function,
            BuiltinOptions::Mul(options) => options.fused_activation_function,
            BuiltinOptions::Div(options) => options.fused_activation_function,
            _ => s::ActivationFunctionType::NONE,
        };
        Ok(Binary { function, activation: activation(named)? }.into())
    };
    let clamp = |min, max| Op::from(Clamp { min: Float(min), max: Float(max) });
    let s::RandomOptions { seed, seed2 } = s::RandomOptions::of(options);
    Ok(Some(match site.builtin {
        B::ABS | B::COMPLEX_ABS => One::Abs.into(), B::NEG => One::Neg.into(), B::SIGN => One::Sign.into(),
        B::SQUARE => One::Square.into(), B::SQRT => One::Sqrt.into(), B::RSQRT => One::Rsqrt.into(),
        B::EXP => One::Exp.into(), B::LOG => One::Log.into(), B::SIN => One::Sin.into(), B::COS => One::Cos.into(),
        B::FLOOR => One::Floor.into(), B::CEIL => One::Ceil.into(), B::ROUND => One::Round.into(),
        B::TANH => One::Tanh.into(), B::LOGISTIC => One::Sigmoid.into(), B::ELU => One::Elu.into(),
        B::HARD_SWISH => One::HardSwish.into(), B::LOGICAL_NOT => One::Not.into(),
        B::REAL => One::Real.into(), B::IMAG => One::Imag.into(),

        B::ADD => fused(Two::Add)?, B::SUB => fused(Two::Sub)?, B::MUL => fused(Two::Mul)?, B::DIV => fused(Two::Div)?,
        B::FLOOR_DIV => Two::FloorDiv.into(), B::FLOOR_MOD => Two::FloorMod.into(), B::POW => Two::Pow.into(),
        B::MAXIMUM => Two::Max.into(), B::MINIMUM => Two::Min.into(), B::ATAN2 => Two::Atan2.into(),
        B::SQUARED_DIFFERENCE => Two::SquaredDifference.into(), B::RIGHT_SHIFT => Two::ShiftRight.into(),
        B::LOGICAL_AND => Two::And.into(), B::LOGICAL_OR => Two::Or.into(), B::BITWISE_XOR => Two::Xor.into(),

        B::EQUAL => Comparison::Eq.into(), B::NOT_EQUAL => Comparison::Ne.into(),
        B::LESS => Comparison::Lt.into(), B::LESS_EQUAL => Comparison::Le.into(),
        B::GREATER => Comparison::Gt.into(), B::GREATER_EQUAL => Comparison::Ge.into(),

        B::RELU => clamp(0.0, f64::INFINITY), B::RELU6 => clamp(0.0, 6.0),
        B::RELU_N1_TO_1 => clamp(-1.0, 1.0), B::RELU_0_TO_1 => clamp(0.0, 1.0),
        B::LEAKY_RELU => LeakyRelu { alpha: Float(s::LeakyReluOptions::of(options).alpha.into()) }.into(),
        B::PRELU => Prelu {}.into(),
        B::GELU => Gelu { approximate: s::GeluOptions::of(options).approximate }.into(),
        B::LOG_SOFTMAX => Softmax { log: true }.into(),
        B::SELECT_V2 => Select {}.into(),
        B::BITCAST => Bitcast { to: dtype }.into(),
        B::BUCKETIZE => {
            let boundaries = s::BucketizeOptions::of(options).boundaries.into_iter().map(|it| Float(it.into()));
            Bucketize { boundaries: boundaries.collect() }.into()
        }
        B::BATCH_MATMUL => {
            let options = s::BatchMatMulOptions::of(options);
            MatMul { transpose_x: options.adj_x, transpose_y: options.adj_y }.into()
        }

        B::SHAPE => ShapeOf {}.into(), B::RANGE => Range {}.into(), B::TILE => Tile {}.into(),
        B::BROADCAST_TO => Broadcast {}.into(), B::BROADCAST_ARGS => BroadcastShapes {}.into(),
        B::SLICE => DynamicSlice {}.into(), B::DYNAMIC_UPDATE_SLICE => UpdateSlice {}.into(),
        B::SPACE_TO_BATCH_ND => SpaceToBatch {}.into(), B::BATCH_TO_SPACE_ND => BatchToSpace {}.into(),
        B::GATHER_ND => GatherNd {}.into(), B::SCATTER_ND => ScatterNd {}.into(), B::WHERE => NonZero {}.into(),
        B::UNIQUE => Unique {}.into(), B::MATRIX_SET_DIAG => SetDiag {}.into(),
        B::NON_MAX_SUPPRESSION_V5 => Nms {}.into(),

        B::RANDOM_UNIFORM => Random { distribution: Distribution::Uniform, dtype, seed, seed2 }.into(),
        B::RANDOM_STANDARD_NORMAL => Random { distribution: Distribution::Normal, dtype, seed, seed2 }.into(),
        B::MULTINOMIAL => Multinomial { dtype, seed, seed2 }.into(),
        _ => return Ok(None),
    }))
}

fn axis_operand(b: &Builder, site: &Site) -> Result<usize> {
    let [x, number] = site.take()?;
    axis(b, x, known_number(b, number)?, 0)
}

fn reduce(b: &mut Builder, site: &Site, reduction: Reduction) -> Result<Value> {
    let ([x, listed], keep_dims) = (site.take()?, s::ReducerOptions::of(site.options).keep_dims);
    match known(b, listed).and_then(|numbers| axes(b, x, numbers)) {
        Ok(_) if b.rank(x) == Some(0) => Ok(x),
        Ok(axes) => b.apply(Reduce { reduction, axes, keep_dims }, &[x]),
        Err(_) => b.apply(DynamicReduce { reduction, keep_dims }, &[x, listed]),
    }
}

fn segments(b: &mut Builder, site: &Site, reduction: Reduction) -> Result<Value> {
    let [x, ids, count] = site.take()?;
    let count = scalar(b, count)?;
    b.apply(SegmentReduce { reduction }, &[x, ids, count])
}
