//! Products, convolutions and Fourier transforms.

use litemill_passes::decompose::{Slide, biased, pad_image, slides};

use super::prelude::*;

/// How many scalings of a layer's weights are looked through.
const MAX_WEIGHT_STEPS: usize = 4;

/// `stablehlo.dot_general` with `batch` leading axes that both share.
fn dot(b: &mut Builder, operands: [Value; 2], batch: usize, [left, right]: [usize; 2], ty: &Type) -> Result<Value> {
    let shared = (0..batch).collect_vec();
    let attributes = attrs![
        lhs_batching_dimensions: shared,
        rhs_batching_dimensions: shared,
        lhs_contracting_dimensions: vec![left],
        rhs_contracting_dimensions: vec![right],
    ];
    hlo(b, "dot_general", &operands, attributes, ty)
}

pub(super) fn matmul(b: &mut Builder, op: &MatMul, given: [Value; 2], ty: &Type) -> Result<Value> {
    let (rank, mut operands) = (dims(ty).len(), given);
    let batch = if b.known_rank(given[1])? == 2 { 0 } else { rank - 2 };
    for x in operands.iter_mut().filter(|_| batch > 0) {
        let (own, sizes) = (dims(b.ty(*x)), b.size_exprs(*x)?);
        if own.len() < rank || own[..batch] != dims(ty)[..batch] {
            let sizes = [&common_sizes(b, &given, dims(ty), 2)[..], &sizes[sizes.len() - 2..]].concat();
            *x = stretch(b, *x, sizes)?;
        }
    }
    dot(b, operands, batch, [rank - 1 - usize::from(op.transpose_x), batch + usize::from(op.transpose_y)], ty)
}

/// The transpose of the matrix `w`, if `w` is one itself but for up to `steps` scalings. Weights are then written in
/// the order in which they were read.
fn before_transpose(b: &mut Builder, w: Value, steps: usize) -> Option<Result<Value>> {
    if let Some(&[source]) = hlo_operands(b, w, "transpose") {
        return Some(Ok(source));
    } else if let Some((_, [source])) = b.def::<Transpose>(w).filter(|(op, _)| op.permutation == [1, 0]) {
        return Some(Ok(source));
    }
    let (op, [matrix, other]) = b.def::<Binary>(w).filter(|_| b.is_const(w))?;
    let (op, rank) = (op.clone(), b.rank(other)?);
    litemill_ir::require!(b.rank(matrix) == Some(2));
    Some(before_transpose(b, matrix, steps.checked_sub(1)?)?.and_then(|source| {
        let other = b.expand_dims(other, 0..2 - rank).and_then(|other| b.transpose(other, [1, 0]))?;
        b.apply(op, &[source, other])
    }))
}

pub(super) fn dense(b: &mut Builder, [x, w, bias]: [Value; 3], ty: &Type) -> Result<Value> {
    let (w, inputs) = before_transpose(b, w, MAX_WEIGHT_STEPS).transpose()?.map_or((w, 1), |source| (source, 0));
    let product = dot(b, [x, w], 0, [dims(ty).len() - 1, inputs], ty)?;
    biased(b, product, bias, Activation::None)
}

/// The image, and the amounts that remain to pad it with. Those that depend on an open size are added here.
pub(super) fn fixed_padding(
    b: &mut Builder,
    x: Value,
    slides: &[Slide],
    padding: &Padding,
    value: Value,
) -> Result<(Value, Vec<[usize; 2]>)> {
    let amounts = |(axis, slide): (usize, &Slide)| {
        // With a stride of one, the amounts are the same for every size.
        slide.amounts(b, padding, axis, if slide.stride == 1 { Expr::Int(1) } else { x.size(axis + 1) })
    };
    let amounts = slides.iter().enumerate().map(amounts).collect_vec();
    let fixed = |[before, after]: &[Expr; 2]| Some([before.fixed(b)? as usize, after.fixed(b)? as usize]);
    match amounts.iter().map(fixed).collect::<Option<Vec<_>>>() {
        Some(amounts) => Ok((x, amounts)),
        None => Ok((pad_image(b, x, &amounts, value)?, vec![[0, 0]; slides.len()])),
    }
}

/// The attributes of a `stablehlo.convolution` of one group, without padding or strides.
fn convolution(layout: FilterLayout, dilations: &[usize]) -> Attrs {
    let (count, rank) = (dilations.len(), dilations.len() + 2);
    let (spatial, ones) = ((1..=count).collect_vec(), vec![1usize; count]);
    attrs![
        window_strides: ones, lhs_dilation: ones, rhs_dilation: dilations.to_vec(), window_reversal: vec![false; count],
        padding: vec![[0usize; 2]; count], feature_group_count: 1usize, batch_group_count: 1usize,
        input_batch_dimension: 0usize, input_spatial_dimensions: spatial, input_feature_dimension: rank - 1,
        output_batch_dimension: 0usize, output_spatial_dimensions: spatial, output_feature_dimension: rank - 1,
        kernel_input_feature_dimension: layout.input_axis(rank),
        kernel_output_feature_dimension: layout.output_axis(rank),
        kernel_spatial_dimensions: layout.window_axes(rank).collect_vec(),
    ]
}

pub(super) fn conv(b: &mut Builder, op: &Conv, [x, w, bias]: [Value; 3], ty: &Type) -> Result<Value> {
    let (rank, slides) = (dims(ty).len(), slides(b, w, op.layout, &op.strides, &op.dilations)?);
    let groups = b.known_size(x, rank - 1)? / b.known_size(w, op.layout.input_axis(rank))?.max(1);
    let zero = b.zero(ty.dtype)?;
    let (x, amounts) = fixed_padding(b, x, &slides, &op.padding, zero)?;
    let attributes = convolution(op.layout, &op.dilations)
        .with("window_strides", op.strides.to_attr())
        .with("padding", amounts.to_attr())
        .with("feature_group_count", groups.to_attr());
    let product = hlo(b, "convolution", &[x, w], attributes, ty)?;
    biased(b, product, bias, Activation::None)
}

/// The mirrored filter slides over the input with gaps for its strides.
pub(super) fn conv_transpose(b: &mut Builder, op: &ConvTranspose, operands: [Value; 4], ty: &Type) -> Result<Value> {
    let [mut x, w, bias, shape] = operands;
    let (sizes, mut margins) = (result_sizes(b, shape, ty)?, Vec::new());
    for (axis, slide) in slides(b, w, op.layout, &op.strides, &op.dilations)?.into_iter().enumerate() {
        let length = sizes[axis + 1].clone();
        let [cut, _] = slide.amounts(b, &op.padding, axis, length.clone());
        let spread = (x.size(axis + 1) - 1) * slide.stride + 1;
        margins.push((Expr::from(slide.extent() - 1) - cut.clone(), length + cut - spread, slide.stride - 1));
    }
    let mut attributes = convolution(op.layout, &op.dilations);
    let fixed = |(before, after, _): &Margins| Some(vec![before.fixed(b)?, after.fixed(b)?]);
    match margins.iter().map(fixed).collect::<Option<Vec<_>>>() {
        Some(amounts) => {
            attributes = attributes.with("padding", amounts.to_attr()).with("lhs_dilation", op.strides.to_attr());
        }
        None => {
            let zero = b.zero(ty.dtype)?;
            x = pad(b, x, zero, [vec![no_margins()], margins, vec![no_margins()]].concat())?;
        }
    }
    let w = b.reverse(w, op.layout.window_axes(sizes.len()))?;
    let product = hlo(b, "convolution", &[x, w], attributes, ty)?;
    biased(b, product, bias, Activation::None)
}

pub(super) fn fft(b: &mut Builder, op: &Fft, x: Value, ty: &Type) -> Result<Value> {
    const MAX_AXES: usize = 3;
    ensure!(op.lengths.len() <= MAX_AXES, "StableHLO has no Fourier transform over more than {MAX_AXES} axes");
    let kind = match op.kind {
        FftKind::Forward => "FFT",
        FftKind::Inverse => "IFFT",
        FftKind::RealForward => "RFFT",
        FftKind::RealInverse => "IRFFT",
    };
    hlo(b, "fft", &[x], attrs![fft_type: Name::from(kind), fft_length: op.lengths], ty)
}
