//! The custom calls that JAX and TensorFlow make for operators that StableHLO lacks.

use litemill_ir::{Attrs, Error, Tensor};

use super::prelude::*;
use super::reductions::inputs_and_initial;
use super::regions::{map, source_of};
use super::windows::{Slide, reduce_slides};

pub(super) const LOWERINGS: &[Lowering] = &[op_many("custom_call", custom_call).suiting_scalars()];

fn custom_call(cx: &mut Cx) -> Result<Values> {
    let target: Name = cx.attr("call_target_name")?;
    // With open sizes, JAX appends each result's shape, which follows from the other operands here.
    if let Some(shapes) = cx.attributes.optional::<Tensor>("indices_of_shape_operands")? {
        cx.inputs.truncate(cx.inputs.len().saturating_sub(shapes.len()));
    }
    match &*target {
        "Sharding" | "LayoutConstraint" | "annotate_device_placement" | "xla.sdy.FuncResultSharding" => {
            Ok(cx.inputs.clone())
        }
        "mhlo.erf" | "mhlo.tan" | "mhlo.topk" | "mhlo.acos" | "mhlo.acosh" | "mhlo.asin" | "mhlo.asinh"
        | "mhlo.atanh" | "mhlo.cosh" | "mhlo.sinh" => {
            let attributes: Attrs = cx.attr_or_default("mhlo.attributes")?;
            cx.lowerer.lower_as(&mut cx.b, cx.node, target.trim_start_matches("mhlo."), &attributes, &cx.inputs)
        }
        _ if cx.lowerer.is_vectorised => bail!("`{target}` can't be part of a comparator or a reducer"),
        "shape_assertion" => shape_assertion(cx),
        "stablehlo.dynamic_top_k" => {
            let [x, k] = cx.operands()?;
            let k = cx.cast(k, DType::I32)?;
            super::sort::top(cx, x, k, true)
        }
        "stablehlo.dynamic_reduce_window" => dynamic_reduce_window(cx),
        "ApproxTopK" | "stablehlo.dynamic_approx_top_k" => approximate_top(cx),
        "tf.call_tf_function" => call_tensorflow(cx),
        _ => super::solvers::lapack(cx, &target)
            .unwrap_or_else(|| bail!("litemill has no conversion for the custom call `{target}`")),
    }
}

/// Fails if the sizes that are known break it. Like TensorFlow's assertions, it is not checked at run time.
fn shape_assertion(cx: &mut Cx) -> Result<Values> {
    if cx.inputs.first().is_none_or(|&holds| cx.splat(holds) != Some(0.0)) {
        return Ok(Values::new());
    }
    let mut message = cx.attr_or_default::<Name>("error_message")?.to_string();
    for (at, &size) in cx.inputs[1..].iter().enumerate().take(32) {
        message = message.replace(&format!("{{{at}}}"), &cx.splat(size).map_or("?".into(), |size| size.to_string()));
    }
    Err(Error::new(message).help("give the inputs shapes that the model was exported for"))
}

fn called_region(cx: &Cx) -> Result<Region> {
    let [name] = &cx.attr::<Vec<Name>>("called_computations")?[..] else { bail!("expected one called function") };
    Ok(cx.function(name)?.body)
}

fn dynamic_reduce_window(cx: &mut Cx) -> Result<Values> {
    let (region, operands) = (called_region(cx)?, cx.inputs.clone());
    let Some((data, &[sizes, strides, spacings, dilations, padding])) = operands.split_last_chunk() else {
        bail!("expected five operands that describe the window")
    };
    cx.inputs = data.into();
    let halves = inputs_and_initial(cx, region)?;
    let rank = cx.known_rank(halves[0][0])?;
    let [strides, spacings, dilations] = [strides, spacings, dilations].map(|factors| {
        let positive = |factor: i64| (1..=i32::MAX.into()).contains(&factor).then_some(factor as usize);
        let factors = cx.ints(factors).filter(|factors| factors.len() == rank);
        let factors = factors.and_then(|factors| factors.into_iter().map(positive).collect::<Option<Vec<_>>>());
        factors.ok_or_else(|| Error::new("its strides and dilations must be positive constants"))
    });
    let padding = cx.sizes_in(padding, 2 * rank)?.into_iter().tuples().map(|(before, after)| [before, after]);
    let slides = itertools::izip!(cx.sizes_in(sizes, rank)?, strides?, dilations?, spacings?, padding);
    let slides =
        slides.map(|(size, stride, dilation, spacing, padding)| Slide { size, stride, dilation, spacing, padding });
    reduce_slides(cx, region, halves, &slides.collect_vec())
}

/// The exact top is as good as any approximation.
fn approximate_top(cx: &mut Cx) -> Result<Values> {
    let [x, labels, ..] = cx.inputs[..] else { bail!("expected values and their indices") };
    let (settings, region): (Attrs, _) = (cx.attr("mhlo.backend_config")?, called_region(cx)?);
    let Some(("compare", comparison, _)) = cx.yielded(region).first().and_then(|&result| source_of(cx, result)) else {
        bail!("its comparator must be one comparison")
    };
    let is_largest = super::elementwise::direction(comparison)? == Comparison::Gt;
    let (axis, last): (usize, _) = (settings.required("reduction_dim")?, cx.known_rank(x)?.saturating_sub(1));
    // Without `aggregate_to_topk` there are more than `top_k` candidates, and only the result's type tells how many.
    let declared = cx.declared.first().and_then(|ty| ty.shape.dims()?.get(axis)?.fixed());
    let k = match (declared, cx.inputs.get(4)) {
        (Some(count), _) => cx.emit(count)?,
        (None, Some(&k)) => cx.cast(k, DType::I32)?,
        (None, None) => cx.emit(settings.required::<usize>("top_k")?)?,
    };
    let rows = map(cx, &[x, labels], |b, x| b.move_axis(x, axis, last))?;
    let mut results = super::sort::top(cx, rows[0], k, is_largest)?;
    results[1] = super::sort::take_along_last(cx, rows[1], results[1])?;
    map(cx, &results, |b, x| b.move_axis(x, last, axis))
}

/// A TensorFlow function that JAX called with `call_tf_graph=True`. Tokens are for neither side to see.
fn call_tensorflow(cx: &mut Cx) -> Result<Values> {
    let index: usize = cx.attr::<Attrs>("tf.backend_config")?.required("called_index")?;
    let (tensors, tokens): (Values, Values) = cx.inputs.iter().copied().partition(|&x| cx.ty(x).is_tensor());
    let Some((functions, call_back)) = cx.lowerer.host.as_mut().filter(|(functions, _)| index < functions.len()) else {
        bail!("it calls a TensorFlow function, which only a SavedModel can hold")
    };
    Ok(tokens.into_iter().chain(call_back(&mut cx.b, &functions[index], &tensors)?).collect())
}
