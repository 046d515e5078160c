//! Resampling of images. Coordinates are found in float32, as in TensorFlow, since they decide which pixel is taken.

use litemill_tensor::{Result, Tensor};

use crate::blocks::image_sizes;
use crate::check::{result_len, room_for};
use crate::gemm::Linear;
use crate::{Interpolation, Sampling, gather, zeros};

/// Resamples an image of rank 4 to `[height, width]`. The element type stays.
pub fn resize(x: &Tensor, size: [usize; 2], interpolation: Interpolation, sampling: Sampling) -> Result<Tensor> {
    let [batch, height, width, channels] = image_sizes(x)?;
    let shape = [batch, size[0], size[1], channels];
    if result_len(x.dtype(), &shape)? == 0 {
        return zeros(x.dtype(), &shape);
    }
    ensure!(!x.is_empty(), "cannot resize an empty image of shape {:?}", x.shape());
    let [rows, columns] = [(height, size[0]), (width, size[1])].map(|(from, to)| Ruler { from, to, sampling });
    match interpolation {
        Interpolation::Nearest => gather(&gather(x, &rows.nearest(), 1, 0)?, &columns.nearest(), 2, 0),
        Interpolation::Bilinear => {
            ensure!(!x.dtype().is_complex(), "cannot interpolate complex numbers");
            let (values, columns) = (f32::elements(x)?, columns.neighbours().collect::<Vec<_>>());
            let mut result = room_for(x.dtype(), &shape)?;
            let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
            for image in values.chunks(height * width * channels) {
                let at = |row: usize, column: usize, channel: usize| image[(row * width + column) * channels + channel];
                for (top, bottom, down) in rows.neighbours() {
                    for &(left, right, across) in &columns {
                        let on = |row, channel| mix(at(row, left, channel), at(row, right, channel), across);
                        result.extend((0..channels).map(|channel| mix(on(top, channel), on(bottom, channel), down)));
                    }
                }
            }
            f32::tensor(x.dtype(), &shape, result)
        }
    }
}

/// Maps one axis of the result onto the input's.
#[derive(Clone, Copy)]
struct Ruler {
    from: usize,
    to: usize,
    sampling: Sampling,
}

impl Ruler {
    /// Where output pixel `at` lies, measured from the input's edge.
    fn position(self, at: usize) -> f32 {
        let corner = usize::from(self.sampling == Sampling::AlignCorners && self.to > 1);
        let offset = if self.sampling == Sampling::HalfPixel { 0.5 } else { 0.0 };
        (at as f32 + offset) * ((self.from - corner) as f32 / (self.to - corner) as f32)
    }

    fn pixel(self, position: f32) -> usize {
        (position as usize).min(self.from - 1)
    }

    fn nearest(self) -> Tensor {
        let snap = if self.sampling == Sampling::AlignCorners { f32::round } else { f32::floor };
        Tensor::vector((0..self.to).map(|at| self.pixel(snap(self.position(at))) as i64).collect())
    }

    /// For each output pixel, the input pixels on either side and the second one's share.
    fn neighbours(self) -> impl Iterator<Item = (usize, usize, f32)> {
        (0..self.to).map(move |at| {
            let position = self.position(at) - if self.sampling == Sampling::HalfPixel { 0.5 } else { 0.0 };
            (self.pixel(position.floor()), self.pixel(position.ceil()), position - position.floor())
        })
    }
}
