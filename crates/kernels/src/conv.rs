//! Convolutions and pools over any number of spatial axes.

use litemill_tensor::{Result, Tensor};

use crate::check::{filled, product, row_len, same_dtype};
use crate::gemm::{Linear, Matrix};
use crate::linear::add_bias;
use crate::reduce::{Reducible, fold_of};
use crate::wide::{load, store};
use crate::window::{Sliding, Window};
use crate::{FilterLayout, Padding, PoolFn, Reduction, transpose, zeros};

/// Elements of unfolded patches held at a time, which bounds a convolution's memory.
const PATCH_ELEMENTS: usize = 1 << 19;

/// A filter's sizes, by their meaning.
struct Filter<'a> {
    weights: &'a Tensor,
    layout: FilterLayout,
    window: &'a [usize],
    inputs: usize,
    outputs: usize,
}

impl<'a> Filter<'a> {
    fn new(x: &Tensor, weights: &'a Tensor, layout: FilterLayout) -> Result<Self> {
        same_dtype(x, weights)?;
        let (shape, rank) = (weights.shape(), weights.rank());
        ensure!(rank >= 2 && rank == x.rank(), "a filter of shape {shape:?} does not fit shape {:?}", x.shape());
        let (inputs, outputs) = (shape[layout.input_axis(rank)], shape[layout.output_axis(rank)]);
        Ok(Self { weights, layout, window: &shape[layout.window_axes(rank)], inputs, outputs })
    }

    fn arranged(&self, layout: FilterLayout) -> Result<Tensor> {
        transpose(self.weights, &self.layout.permutation_to(layout, self.weights.rank()))
    }
}

/// A convolution with `channels of x / inputs of w` groups, each making a consecutive run of the outputs.
pub fn conv(x: &Tensor, w: &Tensor, bias: &Tensor, layout: FilterLayout, sliding: Sliding) -> Result<Tensor> {
    let filter = Filter::new(x, w, layout)?;
    let (window, channels) = (Window::new(x.shape(), filter.window, sliding)?, row_len(x)?);
    let groups = channels.checked_div(filter.inputs).unwrap_or(1);
    let fits = groups > 0 && groups * filter.inputs == channels && filter.outputs.is_multiple_of(groups);
    ensure!(fits, "a filter from {} to {} channels does not fit {channels}", filter.inputs, filter.outputs);
    let shape = window.output_shape(filter.outputs);
    if x.is_empty() || shape.contains(&0) {
        return add_bias(zeros(x.dtype(), &shape)?, bias);
    }
    let result = with_linear!(x.dtype(), W => {
        let mut result = filled(num_traits::Zero::zero(), x.dtype(), &shape)?;
        let convolve = if filter.inputs == 1 && (groups > 1 || filter.outputs == 1) { depthwise::<W> } else { grouped::<W> };
        convolve(&W::elements(x)?, &filter, &window, groups, &mut result)?;
        W::tensor(x.dtype(), &shape, result)?
    });
    add_bias(result, bias)
}

fn depthwise<W: Linear>(x: &[W], filter: &Filter, window: &Window, channels: usize, result: &mut [W]) -> Result<()> {
    let weights = filter.arranged(FilterLayout::WindowInOut)?;
    let weights = W::elements(&weights)?;
    let (outputs, multiplier) = (filter.outputs, filter.outputs / channels);
    for (position, totals) in result.chunks_mut(outputs).enumerate() {
        window.for_taps(position, &mut |[pixel, tap]| {
            let (pixel, weights) = (&x[pixel * channels..], &weights[tap * outputs..]);
            let add = |((total, &b), &a): ((&mut W, &W), &W)| *total = total.plus_product(a, b);
            // Only the first form is vectorised.
            match multiplier {
                1 => totals.iter_mut().zip(weights).zip(pixel).for_each(add),
                _ => {
                    let repeated = pixel.iter().flat_map(|a| std::iter::repeat_n(a, multiplier));
                    totals.iter_mut().zip(weights).zip(repeated).for_each(add);
                }
            }
        });
    }
    Ok(())
}

/// Unfolds each group's patches into the rows of a matrix, and multiplies that by the group's filters.
fn grouped<W: Linear>(x: &[W], filter: &Filter, window: &Window, groups: usize, result: &mut [W]) -> Result<()> {
    let weights = filter.arranged(FilterLayout::OutWindowIn)?;
    let weights = W::elements(&weights)?;
    let (inputs, outputs) = (filter.inputs, filter.outputs / groups);
    let patch = product(filter.window) * inputs;
    let filters = |group: usize| Matrix::new(&weights[group * outputs * patch..], outputs, patch).transposed();
    if groups == 1 && window.is_pointwise() {
        return W::multiply(Matrix::new(x, x.len() / inputs, inputs), filters(0), result);
    }
    let rows = PATCH_ELEMENTS.div_ceil(patch).min(result.len() / filter.outputs);
    let (mut patches, mut products) = (vec![W::zero(); rows * patch], vec![W::zero(); rows * outputs]);
    for (chunk, result) in result.chunks_mut(rows * filter.outputs).enumerate() {
        let count = result.len() / filter.outputs;
        for group in 0..groups {
            patches.fill(W::zero());
            for (row, patch) in patches.chunks_mut(patch).take(count).enumerate() {
                window.for_taps(chunk * rows + row, &mut |[pixel, tap]| {
                    patch[tap * inputs..][..inputs].copy_from_slice(&x[(pixel * groups + group) * inputs..][..inputs]);
                });
            }
            W::multiply(Matrix::new(&patches, count, patch), filters(group), &mut products[..count * outputs])?;
            for (pixel, products) in result.chunks_mut(filter.outputs).zip(products.chunks(outputs)) {
                pixel[group * outputs..][..outputs].copy_from_slice(products);
            }
        }
    }
    Ok(())
}

/// The gradient of an ungrouped [`conv`] for its input of `shape`. The filter's inputs are the channels of `x`.
pub fn conv_transpose(
    x: &Tensor,
    w: &Tensor,
    bias: &Tensor,
    shape: &[usize],
    layout: FilterLayout,
    sliding: Sliding,
) -> Result<Tensor> {
    let filter = Filter::new(x, w, layout)?;
    let window = Window::new(shape, filter.window, sliding)?;
    let fits = *window.output_shape(filter.inputs) == *x.shape() && shape.last() == Some(&filter.outputs);
    ensure!(fits, "a filter of shape {:?} does not take shape {shape:?} to {:?}", w.shape(), x.shape());
    if x.is_empty() || shape.contains(&0) {
        return add_bias(zeros(x.dtype(), shape)?, bias);
    }
    add_bias(with_linear!(x.dtype(), W => spread::<W>(x, &filter, &window, shape)?), bias)
}

/// Multiplies each pixel of `x` into a patch, and adds the patches where the window stands.
fn spread<W: Linear>(x: &Tensor, filter: &Filter, window: &Window, shape: &[usize]) -> Result<Tensor> {
    let weights = filter.arranged(FilterLayout::InWindowOut)?;
    let weights = W::elements(&weights)?;
    let (inputs, outputs) = (filter.inputs, filter.outputs);
    let patch = weights.len() / inputs;
    let rows = PATCH_ELEMENTS.div_ceil(patch);
    let mut result = filled(W::zero(), x.dtype(), shape)?;
    for (chunk, pixels) in W::elements(x)?.chunks(rows * inputs).enumerate() {
        let count = pixels.len() / inputs;
        let mut patches = vec![W::zero(); count * patch];
        W::multiply(Matrix::new(pixels, count, inputs), Matrix::new(&weights, inputs, patch), &mut patches)?;
        for (row, patch) in patches.chunks(patch).enumerate() {
            window.for_taps(chunk * rows + row, &mut |[pixel, tap]| {
                let pairs = result[pixel * outputs..][..outputs].iter_mut().zip(&patch[tap * outputs..]);
                pairs.for_each(|(total, &value)| *total = total.plus_product(value, W::one()));
            });
        }
    }
    W::tensor(x.dtype(), shape, result)
}

/// The greatest or the average of each `window`. Padding is ignored, not read as zero.
pub fn pool(function: PoolFn, x: &Tensor, window: &[usize], strides: &[usize], padding: &Padding) -> Result<Tensor> {
    let window = Window::new(x.shape(), window, Sliding { strides, dilations: &vec![1; window.len()], padding })?;
    with_wide!(x.dtype(), W => pool_in::<W>(function, x, &window))
}

fn pool_in<W: Reducible>(function: PoolFn, x: &Tensor, window: &Window) -> Result<Tensor> {
    let reduction = if function == PoolFn::Max { Reduction::Max } else { Reduction::Mean };
    let (identity, combine) = fold_of::<W>(reduction, x.dtype())?;
    let (values, channels) = (load::<W>(x)?, row_len(x)?);
    let shape = window.output_shape(channels);
    let mut result = filled(identity, x.dtype(), &shape)?;
    for (position, totals) in result.chunks_mut(channels.max(1)).enumerate().filter(|_| !x.is_empty()) {
        let mut count = 0;
        window.for_taps(position, &mut |[pixel, _]| {
            totals.iter_mut().zip(&values[pixel * channels..]).for_each(|(total, &x)| *total = combine(*total, x));
            count += 1;
        });
        if function == PoolFn::Average {
            totals.iter_mut().for_each(|total| *total = total.divided(count));
        }
    }
    store(x.dtype(), &shape, &result)
}
