//! A nearest-neighbour resize, spelled as gathering rows and then columns.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{DType, Graph, Value, require};

/// The image that `value` picks the pixels nearest to evenly spaced centres from, and along which axis.
fn nearest_pixels(g: &Graph, value: Value) -> Option<(Value, usize)> {
    let (&Gather { axis: axis @ (1 | 2), batch_dims: 0 }, [image, indices]) = g.def::<Gather>(value)? else {
        return None;
    };
    require!(g.rank(image) == Some(4) && g.rank(indices) == Some(1));
    let (from, to) = (g.size(image, axis)?, g.size(indices, 0).filter(|&to| to > 0)?);
    // The runtime's own arithmetic. A centre on a pixel's edge could fall on either side, unless that is exact.
    let nearest = (0..to).map(|at| ((at as f32 + 0.5) * (from as f32 / to as f32)).floor() as i64);
    let is_clear = (0..to as u128).all(|at| !((2 * at + 1) * from as u128).is_multiple_of(2 * to as u128));
    ((is_clear || from.is_multiple_of(to)) && g.ints(indices)?.into_iter().eq(nearest)).then_some((image, axis))
}

/// gather(gather(image, rows), columns)  →  resize(image)
pub fn gathered_resize(g: &Graph, root: Value) -> Option<Edit> {
    let (rows, second) = nearest_pixels(g, root)?;
    let (image, first) = nearest_pixels(g, rows)?;
    require!(first != second && g.has_one_use(rows) && g.dtype(image) == DType::F32);
    let size = [g.size(root, 1)?, g.size(root, 2)?];
    replace(move |b| {
        let size = b.vector(size)?;
        b.apply(Resize { interpolation: Interpolation::Nearest, sampling: Sampling::HalfPixel }, &[image, size])
    })
}
