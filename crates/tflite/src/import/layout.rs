//! The core forms of the builtins that move elements.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Error, Expr, Result, Value, Values, ensure, exprs};

use super::control::scalar;
use super::site::{Site, activation, axes, axis, known, known_number, natural};
use crate::schema::{self as s, BuiltinOperator as B};

pub(super) fn lower(b: &mut Builder, site: &Site) -> Result<Value> {
    let ([x], options) = (site.take()?, site.options);
    let second = || site.take::<2>().map(|[_, second]| second);
    match site.builtin {
        B::RESHAPE => match site.optional(1).filter(|&shape| b.rank(shape).is_none_or(|rank| rank == 1)) {
            Some(shape) => b.reshape(x, shape),
            None => {
                // Old files have the shape among the options, where `[0]` stands for a scalar's.
                let sizes = s::ReshapeOptions::of(options).new_shape;
                b.reshape(x, if sizes == [0] { Vec::new() } else { sizes })
            }
        },
        B::EXPAND_DIMS => {
            let axis = axis(b, x, known_number(b, second()?)?, 1)?;
            b.expand_dims(x, [axis])
        }
        B::SQUEEZE => {
            let listed = s::SqueezeOptions::of(options).squeeze_dims;
            let axes = match listed.is_empty() {
                true => {
                    let sizes = b.sizes(x).ok_or_else(|| Error::new("which axes go is known only at run time"))?;
                    sizes.into_iter().positions(|size| size == 1).collect()
                }
                false => axes(b, x, listed.into_iter().map(i64::from).collect())?,
            };
            b.squeeze(x, axes)
        }
        B::TRANSPOSE => match known(b, second()?) {
            Ok(order) => {
                let order = order.into_iter().map(|number| axis(b, x, number, 0)).collect::<Result<Vec<_>>>()?;
                b.transpose(x, order)
            }
            Err(_) => b.apply(DynamicTranspose {}, &[x, second()?]),
        },
        B::RANK => {
            let shape = b.shape_of(x)?;
            b.emit(shape.size(0))
        }
        B::FILL => b.broadcast(second()?, x),
        B::CONCATENATION => {
            let options = s::ConcatenationOptions::of(options);
            ensure!(activation(options.fused_activation_function)?.is_none(), "a concatenation has no activation");
            let axis = axis(b, x, options.axis, 0)?;
            b.concat(&site.all(), axis)
        }
        B::PACK => {
            let axis = axis(b, x, s::PackOptions::of(options).axis, 1)?;
            b.pack(&site.all(), axis)
        }
        B::PAD | B::PADV2 => {
            let dtype = b.dtype(x);
            let value = if let Some(value) = site.optional(2) { scalar(b, value)? } else { b.zero(dtype)? };
            b.apply(Pad {}, &[x, second()?, value])
        }
        B::MIRROR_PAD => {
            let reflects = s::MirrorPadOptions::of(options).mode == s::MirrorPadMode::REFLECT;
            b.apply(
                MirrorPad { mode: if reflects { MirrorMode::Reflect } else { MirrorMode::Symmetric } },
                &[x, second()?],
            )
        }
        B::DILATE => {
            let [x, factors, value] = site.take()?;
            let (factors, value) =
                (known(b, factors)?.into_iter().map(natural).collect::<Result<_>>()?, scalar(b, value)?);
            b.apply(Dilate { factors }, &[x, value])
        }
        B::REVERSE_V2 => {
            let axes = axes(b, x, known(b, second()?)?)?;
            b.reverse(x, axes)
        }
        B::REVERSE_SEQUENCE => {
            let options = s::ReverseSequenceOptions::of(options);
            let (axis, batch_axis) = (natural(options.seq_dim)?, natural(options.batch_dim)?);
            b.apply(ReverseSequence { axis, batch_axis }, &[x, second()?])
        }
        B::SPACE_TO_DEPTH => {
            b.apply(SpaceToDepth { block: natural(s::SpaceToDepthOptions::of(options).block_size)? }, &[x])
        }
        B::DEPTH_TO_SPACE => {
            b.apply(DepthToSpace { block: natural(s::DepthToSpaceOptions::of(options).block_size)? }, &[x])
        }
        B::STRIDED_SLICE => strided_slice(b, site),
        B::GATHER => {
            let (options, indices) = (s::GatherOptions::of(options), second()?);
            let (axis, batch_dims) = (axis(b, x, options.axis, 0)?, axis(b, indices, options.batch_dims, 0)?);
            b.apply(Gather { axis, batch_dims }, &[x, indices])
        }
        B::EMBEDDING_LOOKUP => b.gather(second()?, x, 0),
        B::ONE_HOT => {
            let [indices, depth, on, off] = site.take()?;
            let axis = axis(b, indices, s::OneHotOptions::of(options).axis, 1)?;
            let operands = [indices, scalar(b, depth)?, scalar(b, on)?, scalar(b, off)?];
            b.apply(OneHot { axis }, &operands)
        }
        B::MATRIX_DIAG => {
            let (mut sizes, dtype) = (b.size_exprs(x)?, b.dtype(x));
            sizes.extend(sizes.last().cloned());
            let zeros = b.full(dtype, 0.0, sizes)?;
            b.apply(SetDiag {}, &[zeros, x])
        }
        B::SPARSE_TO_DENSE => sparse_to_dense(b, site),
        _ => Err(Error::new("litemill has no kernel for this operator")
            .help("run the file on LiteRT, or choose tensors before this operator with `--outputs`")),
    }
}

/// The results of a builtin that cuts a tensor apart.
pub(super) fn parts(b: &mut Builder, site: &Site) -> Result<Values> {
    let count = site.result_count;
    ensure!(count > 0, "there is no output");
    match site.builtin {
        B::SPLIT => {
            let [number, x] = site.take()?;
            let axis = axis(b, x, known_number(b, number)?, 0)?;
            b.split(x, axis, count)
        }
        B::SPLIT_V => {
            let [x, sizes, number] = site.take()?;
            let axis = axis(b, x, known_number(b, number)?, 0)?;
            b.apply_many(Split { axis, count }, &[x, sizes])
        }
        _ => {
            let [x] = site.take()?;
            let axis = axis(b, x, s::UnpackOptions::of(site.options).axis, 0)?;
            b.unpack(x, axis, count)
        }
    }
}

/// A dense tensor with `values` at `indices`, if those are distinct.
fn sparse_to_dense(b: &mut Builder, site: &Site) -> Result<Value> {
    let [indices, shape, values, default] = site.take()?;
    let (indices, shape) = (b.reshape(indices, exprs![-1, shape.size(0)])?, b.cast(shape, DType::I32)?);
    let (values, ones) = (b.broadcast(values, [indices.size(0)])?, b.full(DType::I32, 1.0, [indices.size(0)])?);
    let (placed, hits) =
        (b.apply(ScatterNd {}, &[indices, values, shape])?, b.apply(ScatterNd {}, &[indices, ones, shape])?);
    b.emit(hits.greater(0).select(placed, default))
}

fn strided_slice(b: &mut Builder, site: &Site) -> Result<Value> {
    let ([x, begin, end, step], masks) = (site.take()?, s::StridedSliceOptions::of(site.options));
    let end = if masks.offset { b.emit(begin + end)? } else { end };
    let (rank, count) = (b.known_rank(x)?, b.known_size(begin, 0)?);
    let all = masks.begin_mask | masks.end_mask | masks.ellipsis_mask | masks.new_axis_mask | masks.shrink_axis_mask;
    if all == 0 && count == rank {
        return b.apply(Slice {}, &[x, begin, end, step]);
    }
    ensure!(count < 32, "an index has at most 31 entries, not {count}");
    let has = |mask: i32, at: usize| mask >> at & 1 == 1;
    let named = (0..count).filter(|&at| !has(masks.ellipsis_mask | masks.new_axis_mask, at)).count();
    let mut spare = rank.checked_sub(named).ok_or_else(|| Error::new("there are more indices than axes"))?;
    let whole = [0, Slice::END, 1].map(Expr::Int);
    let (mut ranges, mut picked, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for at in 0..count {
        if has(masks.ellipsis_mask, at) {
            ranges.extend(std::iter::repeat_n(whole.clone(), std::mem::take(&mut spare)));
        } else if has(masks.new_axis_mask, at) {
            added.push(ranges.len() - picked.len() + added.len());
        } else if has(masks.shrink_axis_mask, at) {
            let index = if has(masks.begin_mask, at) { b.emit(0)? } else { b.element(begin, at)? };
            picked.push((ranges.len(), index));
            let limit = index.equal(-1).select(Slice::END, index + 1);
            ranges.push(if b.is_const(index) { [index.into(), limit, Expr::Int(1)] } else { whole.clone() });
        } else {
            let step = b.element(step, at)?;
            let mut bound = |mask, given, forward: i64, backward: i64| match has(mask, at) {
                true => Ok(step.greater(0).select(forward, backward)),
                false => b.element(given, at).map(Expr::Value),
            };
            let (first, last) =
                (bound(masks.begin_mask, begin, 0, -1)?, bound(masks.end_mask, end, Slice::END, Slice::START)?);
            ranges.push([first, last, step.into()]);
        }
    }
    ranges.resize(rank, whole);
    let [begin, end, step] = [0, 1, 2].map(|part| ranges.iter().map(|range| range[part].clone()).collect_vec());
    let mut result = b.slice(x, begin, end, step)?;
    for (axis, index) in picked.into_iter().rev() {
        result = if b.is_const(index) {
            b.squeeze(result, [axis])?
        } else {
            let index = b.emit(index.floor_mod(x.size(axis)))?;
            b.gather(result, index, axis)?
        };
    }
    b.expand_dims(result, added)
}
