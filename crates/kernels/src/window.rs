//! Where a sliding window meets its input.

use litemill_tensor::{Result, Sizes};

use crate::Padding;
use crate::strided::{Axis, walk};

/// How a window moves over the spatial axes of an image.
#[derive(Debug, Clone, Copy)]
pub struct Sliding<'a> {
    pub strides: &'a [usize],
    pub dilations: &'a [usize],
    pub padding: &'a Padding,
}

/// Sizes, steps and amounts stay below this, so that arithmetic on them cannot overflow.
const MAX_SIZE: usize = i32::MAX as usize;

struct WindowAxis {
    input: usize,
    window: usize,
    output: usize,
    stride: usize,
    dilation: usize,
    before: usize,
}

/// A window on a batch of images. Pixels, positions of the window and its taps are numbered in row-major order.
pub(crate) struct Window {
    batch: usize,
    axes: Vec<WindowAxis>,
}

impl Window {
    pub(crate) fn new(image: &[usize], window: &[usize], sliding: Sliding) -> Result<Self> {
        let Sliding { strides, dilations, padding } = sliding;
        let explicit = if let Padding::Explicit(amounts) = padding { &amounts[..] } else { &[] };
        let fits = image.len() == window.len() + 2
            && (strides.len(), dilations.len()) == (window.len(), window.len())
            && (explicit.len() == window.len() || !matches!(padding, Padding::Explicit(_)))
            && [window, strides, dilations].concat().iter().all(|size| (1..=MAX_SIZE).contains(size))
            && explicit.as_flattened().iter().chain(image).all(|&size| size <= MAX_SIZE);
        ensure!(
            fits,
            "a window of {window:?} with strides {strides:?} and dilations {dilations:?} does not fit shape {image:?}"
        );
        let axis = |axis: usize| {
            let (input, window, stride, dilation) = (image[1 + axis], window[axis], strides[axis], dilations[axis]);
            let extent = (window - 1) * dilation + 1;
            let [before, after] = padding.amounts(axis, input, extent, stride);
            let output = match (before + input + after + stride).checked_sub(extent) {
                _ if *padding == Padding::Same => input.div_ceil(stride),
                Some(room) => room / stride,
                None => bail!("a window that spans {extent} does not fit a size of {input}"),
            };
            Ok(WindowAxis { input, window, output, stride, dilation, before })
        };
        Ok(Self { batch: image[0], axes: (0..window.len()).map(axis).collect::<Result<_>>()? })
    }

    /// The shape of an image with one pixel for each position.
    pub(crate) fn output_shape(&self, channels: usize) -> Sizes {
        [self.batch].into_iter().chain(self.axes.iter().map(|axis| axis.output)).chain([channels]).collect()
    }

    /// Whether each position covers exactly the pixel of its own number.
    pub(crate) fn is_pointwise(&self) -> bool {
        self.axes.iter().all(|axis| axis.window == 1 && axis.stride == 1 && axis.output == axis.input)
    }

    /// Calls `visit` with `[pixel, tap]` for each tap that is not on padding when the window is at `position`.
    pub(crate) fn for_taps(&self, mut position: usize, visit: &mut dyn FnMut([usize; 2])) {
        let mut inside = Vec::with_capacity(self.axes.len());
        let ([mut pixel, mut tap], [mut pixels, mut taps]) = ([0, 0], [1usize, 1usize]);
        for axis in self.axes.iter().rev() {
            let origin = position % axis.output * axis.stride;
            position /= axis.output;
            let first = axis.before.saturating_sub(origin).div_ceil(axis.dilation);
            let end = (axis.before + axis.input).saturating_sub(origin).div_ceil(axis.dilation).min(axis.window);
            if first >= end {
                return;
            }
            inside.insert(
                0,
                Axis { size: end - first, strides: [pixels.wrapping_mul(axis.dilation) as isize, taps as isize] },
            );
            pixel += (origin + first * axis.dilation - axis.before) * pixels;
            // A pool's window can have more taps than a number holds, but only a filter's are looked up.
            tap = first.wrapping_mul(taps).wrapping_add(tap);
            (pixels, taps) = (pixels * axis.input, taps.wrapping_mul(axis.window));
        }
        walk(&inside, [position * pixels + pixel, tap], visit);
    }
}
