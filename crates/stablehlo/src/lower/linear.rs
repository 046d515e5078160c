//! Products, convolutions and Fourier transforms.

use litemill_ir::ConvolutionAxes;

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op("dot", |cx| {
        product(cx, |cx, operands| {
            let last = cx.known_rank(operands[0])?.saturating_sub(1);
            cx.dot_general(operands, [vec![], vec![]], [vec![last], vec![0]])
        })
    }),
    op("dot_general", |cx| {
        product(cx, |cx, operands| {
            let batch =
                [cx.attr_or_default("lhs_batching_dimensions")?, cx.attr_or_default("rhs_batching_dimensions")?];
            let summed =
                [cx.attr_or_default("lhs_contracting_dimensions")?, cx.attr_or_default("rhs_contracting_dimensions")?];
            let resized = batch.iter().all(Vec::is_empty).then(|| super::raise::resize(cx, operands, &summed));
            resized.flatten().unwrap_or_else(|| {
                let operands = super::raise::with_stored_weights(cx, operands);
                cx.dot_general(operands, batch, summed)
            })
        })
    }),
    op("einsum", |cx| {
        product(cx, |cx, operands| cx.attr::<Name>("einsum_config").and_then(|it| cx.einsum(&it, &operands)))
    }),
    op("unary_einsum", |cx| cx.attr::<Name>("einsum_config").and_then(|equation| cx.b.einsum(&equation, &cx.inputs))),
    op("convolution dynamic_conv", |cx| product(cx, convolution)),
    op("fft", |cx| {
        let kind = match &*cx.attr::<Name>("fft_type")? {
            "FFT" => FftKind::Forward,
            "IFFT" => FftKind::Inverse,
            "RFFT" => FftKind::RealForward,
            "IRFFT" => FftKind::RealInverse,
            other => bail!("`{other}` is no Fourier transform"),
        };
        let lengths = cx.attr("fft_length")?;
        cx.direct(Fft { kind, lengths })
    }),
];

/// Computes sums of products of the first two operands in the result's type, or in a wider one if theirs is.
fn product(cx: &mut Cx, build: fn(&mut Cx, [Value; 2]) -> Result<Value>) -> Result<Value> {
    let [x, y, ..] = cx.inputs[..] else { bail!("expected two operands") };
    let result = cx.declared_dtype()?;
    let dtype = match [cx.dtype(x), cx.dtype(y)].into_iter().filter(|own| own.is_float()).max() {
        Some(own) if own != result && !result.is_complex() => own.max(result).max(DType::F32),
        _ if result == DType::Bool => DType::I32,
        _ => result,
    };
    let operands = [cx.cast(x, dtype)?, cx.cast(y, dtype)?];
    let total = build(cx, operands)?;
    cx.cast(total, result)
}

fn convolution_axes(cx: &Cx) -> Result<ConvolutionAxes> {
    let axis = |name: &str| cx.attr_or_default(&format!("{name}_dimension")).map(|axis: usize| vec![axis]);
    let spatial = |of: &str| cx.attr_or_default::<Vec<usize>>(&format!("{of}_spatial_dimensions"));
    Ok(ConvolutionAxes {
        input: [axis("input_batch")?, spatial("input")?, axis("input_feature")?].concat(),
        filter: [spatial("kernel")?, axis("kernel_input_feature")?, axis("kernel_output_feature")?].concat(),
        output: [axis("output_batch")?, spatial("output")?, axis("output_feature")?].concat(),
    })
}

fn convolution(cx: &mut Cx, [x, filter]: [Value; 2]) -> Result<Value> {
    // A window that is larger than its image fits nowhere. The core operator calls that an error.
    if let Some(sizes) = cx.declared_sizes().ok().filter(|sizes| sizes.contains(&0)) {
        return cx.b.full(cx.b.dtype(x), 0.0, sizes);
    }
    let mut axes = convolution_axes(cx)?;
    let (rank, count) = (axes.input.len(), axes.input.len() - 2);
    ensure!(axes.filter.len() == rank, "its input and its filter differ in their spatial axes");
    let reversed = cx.per_axis("window_reversal", count, false)?.into_iter().positions(|is_reversed| is_reversed);
    let filter = cx.reverse(filter, reversed.map(|at| axes.filter[at]))?;
    let mut x = cx.transpose(x, std::mem::replace(&mut axes.input, (0..rank).collect()))?;

    // Groups of the batch are groups of channels, once they stand side by side.
    let groups: usize = cx.attributes.optional("batch_group_count")?.unwrap_or(1);
    if groups > 1 {
        let (batch, spatial) = (x.size(0).floor_div(groups), (1..=count).map(|axis| x.size(axis)).collect_vec());
        let split =
            cx.reshape(x, [exprs![groups, batch.clone()], spatial.clone(), exprs![x.size(rank - 1)]].concat())?;
        let beside = cx.move_axis(split, 0, rank - 1)?;
        x = cx.reshape(beside, [vec![batch], spatial, vec![x.size(rank - 1) * groups]].concat())?;
    }

    let (mut padding, mut spacing) = (cx.padding(count)?, cx.factors("lhs_dilation", count)?);
    if let Some(&amounts) = cx.inputs.get(2) {
        let amounts = cx.sizes_in(amounts, 2 * count)?;
        match amounts.iter().map(|amount| amount.fixed(cx)).collect::<Option<Vec<_>>>() {
            Some(fixed) => padding = fixed.as_chunks().0.into(),
            None => {
                let (zero, none) = (cx.b.zero(cx.b.dtype(x))?, [[Expr::Int(0), Expr::Int(0)]]);
                x = cx.apply(Dilate { factors: [&[1], &spacing[..], &[1]].concat() }, &[x, zero])?;
                x = super::layout::pad_or_crop(cx, x, zero, [&none[..], amounts.as_chunks().0, &none].concat())?;
                (padding, spacing) = (vec![[0, 0]; count], vec![1; count]);
            }
        }
    }
    let (strides, dilations) = (cx.factors("window_strides", count)?, cx.factors("rhs_dilation", count)?);
    cx.conv_general([x, filter], axes, &padding, &spacing, strides, dilations)
}
