//! Matrix products, sliding windows and transforms.

use super::*;
use crate::ops::*;

impl Infer for MatMul {
    fn infer(&self, cx: &Context, [x, y]: [Value; 2]) -> Result<Types> {
        let dtype = cx.common_dtype(&[x, y])?;
        cx.check_min_rank(x, 2)?;
        cx.check_min_rank(y, 2)?;
        let (Some([x_batch @ .., x0, x1]), Some([y_batch @ .., y0, y1])) = (cx.dims(x), cx.dims(y)) else {
            return tensor(dtype, Shape::Unranked);
        };
        let (rows, x_depth) = if self.transpose_x { (x1, x0) } else { (x0, x1) };
        let (y_depth, columns) = if self.transpose_y { (y1, y0) } else { (y0, y1) };
        unify(x_depth, y_depth)?;
        let batch = broadcast(&x_batch.iter().collect(), &y_batch.iter().collect())?;
        tensor(dtype, batch.dims().unwrap_or_default().iter().chain([rows, columns]).collect())
    }
}

fn check_bias(cx: &Context, bias: Value, outputs: &Dim) -> Result<()> {
    if cx.rank(bias) != Some(0) {
        unify(&cx.dims_of_rank(bias, 1)?[0], outputs)?;
    }
    Ok(())
}

impl Infer for Dense {
    fn infer(&self, cx: &Context, operands @ [x, w, bias]: [Value; 3]) -> Result<Types> {
        cx.common_dtype(&operands)?;
        cx.check_min_rank(x, 1)?;
        let weights = cx.dims_of_rank(w, 2)?;
        check_bias(cx, bias, &weights[0])?;
        cx.resized(x, |dims| {
            let last = dims.len() - 1;
            unify(&std::mem::replace(&mut dims[last], weights[0].clone()), &weights[1]).map(drop)
        })
    }
}

impl Infer for Lstm {
    fn infer(&self, cx: &Context, operands: [Value; 8]) -> Result<Types> {
        let [x, hidden, cell, input, recurrent, bias, projection, scales] = operands;
        let dtype = cx.common_dtype(&operands)?;
        cx.check_float(x)?;
        let (x, hidden, cell) = (cx.dims_of_rank(x, 3)?, cx.dims_of_rank(hidden, 2)?, cx.dims_of_rank(cell, 2)?);
        let batch = unify(&unify(&x[1], &hidden[0])?, &cell[0])?;
        let (rows, outputs, cells) = (cx.dims_of_rank(bias, 1)?.remove(0), &hidden[1], &cell[1]);
        let gates = rows.exact_div(cells).and_then(|gates| gates.fixed());
        ensure!(matches!(gates, Some(3 | 4)), "{rows} biases are not those of three or four gates of {cells} cells");
        let check = |weights, shape: &[&Dim]| unify_shapes(cx.shape(weights), &shape.iter().copied().collect());
        check(input, &[&rows, &x[2]])?;
        check(recurrent, &[&rows, outputs])?;
        match cx.size(projection, 0) {
            Some(0) => drop(unify(outputs, cells)?),
            _ => drop(check(projection, &[outputs, cells])?),
        }
        if cx.size(scales, 0) != Some(0) {
            check(scales, &[&rows])?;
        }
        let shapes = [Shape::from_iter([&x[0], &batch, outputs]), Shape::from_iter([&batch, cells])];
        Ok(shapes.into_iter().map(|shape| Type::tensor(dtype, shape)).collect())
    }
}

/// How a window moves over the spatial axes of an image.
struct Sliding<'a> {
    window: &'a [Dim],
    strides: &'a [usize],
    dilations: &'a [usize],
    padding: &'a Padding,
}

impl Sliding<'_> {
    /// The number of the window's positions along each of the `spatial` sizes.
    fn positions(&self, spatial: &[Dim]) -> Result<Dims> {
        let Self { window, strides, dilations, padding } = *self;
        let rank = spatial.len();
        let has_rank = window.len() == rank && dilations.len() == rank;
        ensure!(
            has_rank && !matches!(padding, Padding::Explicit(amounts) if amounts.len() != rank),
            "the window, strides, dilations and padding must each cover {rank} axes"
        );
        let is_zero = strides.contains(&0) || dilations.contains(&0) || window.contains(&Dim::ZERO);
        ensure!(!is_zero, "a window, stride or dilation can't be zero");
        let along = |axis: usize| {
            let (size, stride) = (&spatial[axis], strides[axis] as i64);
            let [before, after] = match padding {
                Padding::Same => return size.ceil_div(stride),
                Padding::Valid => [0, 0],
                Padding::Explicit(amounts) => amounts[axis],
            };
            (size + before + after - (&window[axis] - 1) * dilations[axis]).ceil_div(stride)
        };
        Ok((0..rank).map(along).collect())
    }
}

fn image(batch: &Dim, spatial: Dims, channels: &Dim) -> Shape {
    [batch].into_iter().chain(&spatial).chain([channels]).collect()
}

impl Infer for Pool {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        let rank = self.strides.len() + 2;
        let (dims, window) = (cx.dims_of_rank(x, rank)?, self.window.iter().map(|&size| size.into()).collect::<Dims>());
        let sliding =
            Sliding { window: &window, strides: &self.strides, dilations: &vec![1; rank - 2], padding: &self.padding };
        cx.like(x, image(&dims[0], sliding.positions(&dims[1..rank - 1])?, &dims[rank - 1]))
    }
}

impl Infer for Conv {
    fn infer(&self, cx: &Context, operands @ [x, w, bias]: [Value; 3]) -> Result<Types> {
        let Self { layout, strides, dilations, padding, .. } = self;
        cx.common_dtype(&operands)?;
        let rank = strides.len() + 2;
        let (dims, filter) = (cx.dims_of_rank(x, rank)?, cx.dims_of_rank(w, rank)?);
        let (inputs, outputs) = (&filter[layout.input_axis(rank)], &filter[layout.output_axis(rank)]);
        check_bias(cx, bias, outputs)?;
        if let (Some(channels), Some(inputs), Some(outputs)) = (dims[rank - 1].size(), inputs.size(), outputs.size()) {
            let fits = channels > 0 && channels.is_multiple_of(inputs) && outputs.is_multiple_of(channels / inputs);
            ensure!(fits, "a filter from {inputs} to {outputs} channels does not fit an input with {channels}");
        }
        let sliding = Sliding { window: &filter[layout.window_axes(rank)], strides, dilations, padding };
        cx.like(x, image(&dims[0], sliding.positions(&dims[1..rank - 1])?, outputs))
    }
}

impl Infer for ConvTranspose {
    fn infer(&self, cx: &Context, [x, w, bias, shape]: [Value; 4]) -> Result<Types> {
        let Self { layout, strides, dilations, padding, .. } = self;
        cx.common_dtype(&[x, w, bias])?;
        let rank = strides.len() + 2;
        let (dims, filter) = (cx.dims_of_rank(x, rank)?, cx.dims_of_rank(w, rank)?);
        let result = cx.int_vector_of(shape, rank)?;
        unify(&dims[rank - 1], &filter[layout.input_axis(rank)])?;
        let outputs = unify(&filter[layout.output_axis(rank)], &result[rank - 1])?;
        check_bias(cx, bias, &outputs)?;
        let sliding = Sliding { window: &filter[layout.window_axes(rank)], strides, dilations, padding };
        for (positions, size) in sliding.positions(&result[1..rank - 1])?.iter().zip(&dims[1..]) {
            unify(positions, size)?;
        }
        cx.like(x, image(&unify(&dims[0], &result[0])?, result[1..rank - 1].into(), &outputs))
    }
}

impl Infer for Fft {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        let Some(&last) = self.lengths.last() else { bail!("a Fourier transform needs an axis") };
        ensure!(!self.lengths.contains(&0), "a Fourier transform's length can't be zero");
        let (from, half) = (cx.dtype(x), last / 2 + 1);
        let (dtype, last_sizes) = match self.kind {
            FftKind::Forward | FftKind::Inverse => (from.is_complex().then_some(from), [last, last]),
            FftKind::RealForward => (from.complex(), [last, half]),
            FftKind::RealInverse => (from.is_complex().then(|| from.real()), [half, last]),
        };
        let Some(dtype) = dtype else { bail!("there is no Fourier transform `{}` of {from}", self.kind) };
        cx.check_min_rank(x, self.lengths.len())?;
        let mut shape = cx.shape(x).clone();
        if let Shape::Ranked(dims) = &mut shape {
            let sizes = [last_sizes].into_iter().chain(self.lengths.iter().rev().skip(1).map(|&length| [length; 2]));
            for (dim, [before, after]) in dims.iter_mut().rev().zip(sizes) {
                unify(&std::mem::replace(dim, after.into()), &before.into())?;
            }
        }
        tensor(dtype, shape)
    }
}

impl Infer for Resize {
    fn infer(&self, cx: &Context, [x, size]: [Value; 2]) -> Result<Types> {
        let dims = cx.dims_of_rank(x, 4)?;
        cx.like(x, image(&dims[0], cx.int_vector_of(size, 2)?, &dims[3]))
    }
}
