//! Models, wrappers, masks, and the layers that do nothing at inference.

use super::prelude::*;
use crate::network;

const TRAINING_ONLY: &str = "Dropout AlphaDropout GaussianDropout GaussianNoise SpatialDropout1D SpatialDropout2D \
                             SpatialDropout3D ActivityRegularization";

const AUGMENTATIONS: &str = "AugMix CutMix Equalization MixUp Mosaic RandAugment RandomBrightness RandomColorDegeneration \
    RandomColorJitter RandomContrast RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale \
    RandomHeight RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation RandomSaturation \
    RandomSharpness RandomShear RandomTranslation RandomWidth RandomZoom Solarization";

pub const ROWS: &[Row] = &[
    row_any("Functional Model", network::functional),
    row_any("Sequential Pipeline", network::sequential),
    row("InputLayer", |cx| {
        let (x, dtype) = (cx.raw_input()?, cx.layer.compute_dtype()?);
        cx.cast(x, dtype)
    })
    .keeps_mask(),
    row_any("Identity", |cx| Ok(cx.argument(0, "inputs").clone())),
    row(TRAINING_ONLY, |cx| at_inference(cx)?.input()).keeps_mask(),
    row(AUGMENTATIONS, |cx| at_inference(cx)?.float_input()),
    row_any("Masking", |cx| {
        let (x, masked) = (cx.input()?, cx.setting_or("mask_value", 0.0)?);
        let (differs, last) = (cx.emit(x.not_equal(masked))?, cx.axis(x, -1, 0)?);
        let kept = cx.reduce(Reduction::Any, differs, [last], true)?;
        Ok(Data::Tensor(Masked { value: cx.emit(kept.select(x, 0))?, mask: Some(cx.squeeze(kept, [last])?) }))
    }),
    row_any("SpectralNormalization", |cx| cx.call_inner(&cx.layer.children[0], cx.args.clone(), Data::None))
        .weights("| vector_u"),
    row_any("TimeDistributed", time_distributed),
    row_any("TensorFlowOpLayer", crate::operations::tensorflow_node),
];

/// Refuses a layer that the model always calls in training mode, as Monte Carlo dropout does.
pub fn at_inference<'c, 'a>(cx: &'c mut Call<'a>) -> Result<&'c mut Call<'a>> {
    ensure!(!cx.flag("training")?, "the model calls it with `training=True`, so its result is random");
    Ok(cx)
}

/// As [`at_inference`], for a layer that is random only if it has dropout.
pub fn without_dropout(cx: &mut Call) -> Result<()> {
    if cx.layer.has_dropout() { at_inference(cx).map(drop) } else { Ok(()) }
}

/// Applies a layer to every step at once, as if the steps were more of the batch.
fn time_distributed(cx: &mut Call) -> Result<Data> {
    let (first, mask) = (cx.raw_input()?, cx.mask());
    ensure!(cx.known_rank(first)? >= 2, "its input has no time axis");
    let mut merge = |x: Value| {
        let sizes = cx.size_exprs(x)?.into_iter().skip(2);
        cx.b.reshape(x, exprs![x.size(0) * x.size(1)].into_iter().chain(sizes).collect_vec())
    };
    let step = Masked { value: merge(first)?, mask: mask.map(&mut merge).transpose()? };
    let step = Masked { mask: step.mask.filter(|&mask| cx.rank(mask) > Some(1)), ..step };
    ensure!(cx.inputs().len() == 1, "it has several inputs");
    let outputs = cx.call_inner(&cx.layer.children[0], vec![Data::Tensor(step)], Data::None)?;
    let mask = mask.filter(|_| !cx.is_since(super::recurrent::ENDS_MASKS));
    outputs.try_map(&mut |part| {
        let Data::Tensor(Masked { value, .. }) = *part else { return Ok(None) };
        let sizes = exprs![first.size(0), first.size(1)].into_iter().chain(cx.size_exprs(value)?.into_iter().skip(1));
        Ok(Some(Data::Tensor(Masked { value: cx.reshape(value, sizes.collect_vec())?, mask })))
    })
}
